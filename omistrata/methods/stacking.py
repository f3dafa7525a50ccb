"""Five base classifiers on encoded expression and plain other omics, under a small meta-network."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from omistrata.explain.shapley import shap_directions
from omistrata.methods.encoder_head_model import EncoderHeadModel
from omistrata.methods.encoder_method import EncoderMethod, HeadName, search_rows
from omistrata.methods.method import OmicsShape, Prepared, SearchResult
from omistrata.models.encoders import EncoderConfig
from omistrata.models.heads.networks import StackedHead, fit_meta, meta_features
from omistrata.models.heads.search import Candidate, EncodedTrainingSet, Report, Trial, best, refit_head, try_head
from omistrata.models.predictor import MethodFit
from omistrata.models.training_set import TrainingSet
from omistrata.tasks.task_type import TaskParams, TaskType
from omistrata.tune_spaces.encoders import DEFAULT_LATENT_SIZE, STACKING_DROPOUT, STACKING_WIDTHS, UNENCODED_FEATURES


class Stacking(EncoderMethod):
    """`stacking`. The meta-network learns from the members' inner held-out probabilities (Wolpert, 1992).

    Attributes
    ----------
    members : list of str
        The heads under the meta-network. `head` makes one the only member.
    balance : {"downsample", "smote", "none"}
        How each member's training patients are resampled.
    """

    method: Literal["stacking"] = "stacking"
    members: Annotated[list[HeadName], Field(min_length=1)] = ["knn", "forest", "svm", "cnn", "dense"]
    balance: Literal["downsample", "smote", "none"] = "downsample"
    trials: PositiveInt = 2

    def supports(self, task_type: TaskType) -> bool:
        return task_type.categorical

    @property
    def named_heads(self) -> list[HeadName]:
        return [self.head] if self.head else list(dict.fromkeys(self.members))

    def ignored_options(self, task_type: TaskType) -> Iterator[tuple[str, str]]:
        yield from super().ignored_options(task_type)
        if self.head:
            yield "members", f"`head` makes {self.head} the only member"

    def encoder_configs(self, shapes: dict[str, OmicsShape]) -> list[EncoderConfig]:
        """As published, only expression is encoded. Any other encoder takes every omics."""
        if self.encoder != "sae":
            return self.merge_for_mofa(
                [self.encoder_config(name, shape, (DEFAULT_LATENT_SIZE,)) for name, shape in shapes.items()]
            )
        return [self._published_config(name, shape) for name, shape in shapes.items()]

    def _published_config(self, name: str, shape: OmicsShape) -> EncoderConfig:
        if shape.kind not in ("counts", "continuous") or shape.n_features <= UNENCODED_FEATURES:
            return EncoderConfig((name,), "features", widths=((UNENCODED_FEATURES,),), features=UNENCODED_FEATURES)
        widths = (*STACKING_WIDTHS[:-1], self.latent or STACKING_WIDTHS[-1])
        return replace(self.encoder_config(name, shape, ()), widths=(widths,), dropout=STACKING_DROPOUT)

    def trial(
        self, encoded: EncodedTrainingSet, candidate: Candidate, params: TaskParams, report: Report
    ) -> list[Trial]:
        return [try_head(encoded, candidate, self.balance, report)]

    def fit(self, training_set: TrainingSet, params: TaskParams, prepared: Prepared) -> MethodFit:
        search = SearchResult.of(prepared)
        chosen = [best(search.trials, head) for head in self.heads(params.type)]
        prior = training_set.outcome.prior()
        covariate_model, data = self.head_data(training_set, search.encoded.x)
        held_out = meta_features([trial.held_out for trial in chosen if trial.held_out is not None], prior)
        members = {trial.part: refit_head(data, trial, self.balance) for trial in chosen}
        stack = StackedHead(members, fit_meta(replace(data, x=held_out)), prior)
        predictor = EncoderHeadModel(
            encoder_model=search.encoder_model,
            covariate_model=covariate_model,
            head=stack,
            grouping=None,
            directions=shap_directions(data.x, training_set.outcome),
        )
        scores = search.encoded.held_out_offsets + stack.meta.scores(held_out)
        return MethodFit(predictor, scores, {"search": search_rows(search.trials, chosen)})
