"""What the published methods share: a choice of encoder, attention and head, and a search over settings."""

from dataclasses import replace
from importlib.util import find_spec
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, field_validator, model_validator

from omistrata.explain.shapley import shap_directions
from omistrata.methods.encoder_head_model import EncoderHeadModel
from omistrata.methods.method import Method, OmicsShape, SearchResult
from omistrata.models.clustering import ClusteringConfig, fit_grouping
from omistrata.models.covariates import CovariateModel
from omistrata.models.encoders import AUTOENCODERS, EncoderConfig
from omistrata.models.heads import ANY_OUTCOME, HEADS
from omistrata.models.heads.head import HeadData
from omistrata.models.heads.search import EncodedTrainingSet, Trial, best, refit_head, try_groups, try_head
from omistrata.models.predictor import MethodFit
from omistrata.models.training_set import TrainingSet
from omistrata.preprocessing.sample_space import ENCODER_AXES
from omistrata.tasks.classification import ClassLabels
from omistrata.tasks.task_type import TaskParams, TaskType
from omistrata.tune_spaces import Spaces, encoders
from omistrata.tune_spaces.heads import SAMPLED_HEADS
from omistrata.tune_spaces.tensor import CLUSTER_MARKER_PENALTY, MAX_CLUSTERS, MAX_RISK_GROUPS

EncoderName = Literal["sae", "vae", "cae", "pca", "nmf", "mofa"]
Attention = Literal["channel-spatial", "spatial-channel", "none"]
HeadName = Literal["gbdt", "forest", "adaboost", "linear", "naive-bayes", "knn", "svm", "cnn", "dense"]


class EncoderMethod(Method):
    encoder: EncoderName = "sae"
    attention: Attention = "none"
    head: HeadName | None = None
    solver: Literal["auto", "sample-space", "dense"] = "auto"
    latent: Annotated[int, Field(ge=1, le=2048)] | None = None
    epochs: PositiveInt = 100
    trials: PositiveInt = 5
    search: Spaces = Spaces()

    @field_validator("head", mode="before")
    @classmethod
    def _by_any_name(cls, head: Any) -> Any:
        return "linear" if head in ("logistic", "cox", "ridge") else head

    @field_validator("attention", mode="before")
    @classmethod
    def _on_or_off(cls, attention: Any) -> Any:
        switches = {"none": "none", "false": "none", "true": "channel-spatial", "cbam": "channel-spatial"}
        return switches.get(str(attention).lower(), attention)

    @model_validator(mode="before")
    @classmethod
    def _attention_only_on_autoencoders(cls, options: Any) -> Any:
        return {"attention": "none"} | options if options.get("encoder") in ("pca", "nmf", "mofa") else options

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.encoder not in AUTOENCODERS and self.attention != "none":
            raise ValueError(f"attention needs an autoencoder, and {self.encoder} is none")
        if self.latent and self.encoder == "cae":
            raise ValueError("a convolutional code is always 16 × 4; remove `latent`")
        if self.latent and self.latent % 4 and self.attention != "none":
            raise ValueError("with attention, `latent` must be a multiple of 4")
        return self

    def for_task(self, task_type: TaskType) -> Method:
        if self.head and not task_type.categorical and self.head not in ANY_OUTCOME:
            raise ValueError(f"the {self.head} head only classifies; for {task_type.name} choose gbdt or linear")
        if self.encoder == "mofa" and not find_spec("mofapy2"):
            raise ValueError("`encoder: mofa` needs the `mofa` extra: pip install '.[mofa]'")
        return super().for_task(task_type)

    def encoder_config(self, name: str, shape: OmicsShape, sizes: tuple[int, ...]) -> EncoderConfig:
        """The encoder of one omics, with these latent sizes to choose from unless the study gives one."""
        if self.encoder not in AUTOENCODERS:
            features = encoders.FACTOR_MODEL_FEATURES if self.encoder != "pca" else 0
            return EncoderConfig(
                (name,), self.encoder, ((self.latent or encoders.LINEAR_SIZE,),), features, epochs=self.epochs
            )
        widths = tuple(map(encoders.stacked, (self.latent,) if self.latent else sizes))
        narrow = shape.n_features <= min(ENCODER_AXES, shape.patients // 2)  # a basis would save nothing
        return EncoderConfig(
            (name,),
            self.encoder,
            (encoders.convolutional(shape.n_features),) if self.encoder == "cae" else widths,
            dense=self.solver == "dense" or (self.solver == "auto" and narrow),
            attention=None if self.attention == "none" else self.attention,
            epochs=self.epochs,
        )

    def together(self, encoder_configs: list[EncoderConfig]) -> list[EncoderConfig]:
        """MOFA is one fit for all omics."""
        return (
            [replace(encoder_configs[0], omics=tuple(encoder_config.omics[0] for encoder_config in encoder_configs))]
            if self.encoder == "mofa"
            else encoder_configs
        )

    def head_candidates(self, head: str) -> list[dict[str, Any]]:
        space = getattr(self.search, head.replace("-", "_"))
        count = self.trials if head in SAMPLED_HEADS else None
        return [{"head": head, "settings": settings} for settings in space.draw(count)]

    def trial(self, coded: EncodedTrainingSet, candidate: dict[str, Any], params: TaskParams) -> list[Trial]:
        return [try_head(coded, candidate["head"], candidate["settings"])]

    def group_trials(self, coded: EncodedTrainingSet, params: TaskParams) -> list[Trial]:
        survival = coded.outcome.events is not None
        counts = [params.groups] if params.groups else range(2, (MAX_RISK_GROUPS if survival else MAX_CLUSTERS) + 1)
        ways = [way if survival else way | {"factors": 0} for way in self.search.groups.draw()]
        return [
            try_groups(coded, how) for how in dict.fromkeys(ClusteringConfig(k, **way) for k in counts for way in ways)
        ]

    def sample(self, training_set: TrainingSet, x: np.ndarray) -> tuple[CovariateModel, HeadData]:
        """The covariate model of all training patients, and those patients as a head gets them."""
        patients = training_set.patients
        base = CovariateModel.fit(patients.covariates, training_set.outcome, np.arange(patients.size))
        return base, HeadData(
            x, training_set.outcome, base.scores(patients.covariates, patients.size), training_set.seed
        )

    def compose(self, training_set: TrainingSet, search: SearchResult, head: str) -> MethodFit:
        """Refit the best head, and the best grouping if any was tried, on all training patients."""
        x, outcome, trials = search.coded.x, training_set.outcome, search.trials
        chosen = [best(trials, part) for part in ("factors", "groups", head) if any(t.part == part for t in trials)]
        how = next((ClusteringConfig(**trial.settings) for trial in chosen if trial.part == "groups"), None)
        grouping = None if how is None else fit_grouping(x, how, None if outcome.events is None else outcome)
        if grouping and chosen[-1].part != head:  # a linear model of the clusters gives their markers
            outcome = ClassLabels(grouping.assign(x), grouping.names)
            base, sample = self.sample(replace(training_set, outcome=outcome), x)
            fitted, held_out = HEADS["linear"](sample, {"penalty": CLUSTER_MARKER_PENALTY}), np.zeros((len(x), 1))
        else:
            base, sample = self.sample(training_set, x)
            fitted, held_out = refit_head(sample, chosen[-1]), search.coded.base + chosen[-1].held_out
        predictor = EncoderHeadModel(search.encoder_model, base, fitted, grouping, shap_directions(x, outcome))
        return MethodFit(predictor, held_out, {"search": search_rows(trials, chosen)})


def search_rows(trials: list[Trial], chosen: list[Trial]) -> list[dict[str, Any]]:
    return [
        {
            "part": trial.part,
            "settings": ", ".join(f"{name}={value}" for name, value in trial.settings.items()),
            "loss": trial.loss,
            "chosen": any(trial is other for other in chosen),
        }
        | trial.notes
        for trial in trials
    ]
