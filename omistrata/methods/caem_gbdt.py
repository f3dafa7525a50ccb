"""Convolutional autoencoders with CBAM, then boosted trees on codes and reconstructions."""

from dataclasses import replace
from typing import Literal

from omistrata.methods.encoder_method import Attention, EncoderMethod, EncoderName, HeadName
from omistrata.methods.method import OmicsShape, Prepared, SearchResult
from omistrata.models.encoders import AUTOENCODERS, EncoderConfig
from omistrata.models.predictor import MethodFit
from omistrata.models.training_set import TrainingSet
from omistrata.tasks.task_type import TaskParams
from omistrata.tune_spaces.encoders import DEFAULT_LATENT_SIZE, RECONSTRUCTED_FEATURES


class CaemGbdt(EncoderMethod):
    """`caem-gbdt`. Attention acts on each omics' code, and again on the joined codes."""

    method: Literal["caem-gbdt"] = "caem-gbdt"
    encoder: EncoderName = "cae"
    attention: Attention = "channel-spatial"
    head: HeadName = "gbdt"

    def encoder_configs(self, shapes: dict[str, OmicsShape]) -> list[EncoderConfig]:
        configs = [self.encoder_config(name, shape, (DEFAULT_LATENT_SIZE,)) for name, shape in shapes.items()]
        return self.merge_for_mofa(
            [
                replace(config, features=RECONSTRUCTED_FEATURES) if config.kind in AUTOENCODERS else config
                for config in configs
            ]
        )

    @property
    def joint_attention(self) -> str | None:
        return None if self.attention == "none" else self.attention

    def fit(self, training_set: TrainingSet, params: TaskParams, prepared: Prepared) -> MethodFit:
        search = SearchResult.of(prepared)
        return self.compose(training_set, search, self.head)
