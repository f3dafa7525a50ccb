"""What the published methods share: a choice of encoder, attention and head, and a search over settings."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from itertools import zip_longest
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, field_validator, model_validator

from omistrata.explain.shapley import shap_directions
from omistrata.methods.encoder_head_model import EncoderHeadModel
from omistrata.methods.method import Method, OmicsShape, SearchResult
from omistrata.models.clustering.hierarchical import ClusteringConfig, fit_clusters
from omistrata.models.covariates import CovariateModel
from omistrata.models.encoders import AUTOENCODERS, EncoderConfig
from omistrata.models.heads import ANY_OUTCOME, HEADS
from omistrata.models.heads.head import HeadData
from omistrata.models.heads.search import (
    Candidate,
    EncodedTrainingSet,
    Report,
    Trial,
    best,
    refit_head,
    try_groups,
    try_head,
)
from omistrata.models.heads.waves import PartSearch
from omistrata.models.predictor import MethodFit
from omistrata.models.training_set import TrainingSet
from omistrata.preprocessing.sample_space import MOST_ENCODER_COMPONENTS
from omistrata.tasks.classification import ClassLabels
from omistrata.tasks.task_type import TaskParams, TaskType
from omistrata.tune_spaces import Spaces, encoders
from omistrata.tune_spaces.budget import SMALL_BUDGET
from omistrata.tune_spaces.heads import SAMPLED_HEADS
from omistrata.tune_spaces.tensor import CLUSTER_MARKER_PENALTY, MAX_CLUSTERS, MAX_RISK_GROUPS

EncoderName = Literal["sae", "vae", "cae", "pca", "nmf", "mofa"]
Attention = Literal["channel-spatial", "spatial-channel", "none"]
HeadName = Literal["gbdt", "forest", "adaboost", "linear", "naive-bayes", "knn", "svm", "cnn", "dense"]


class EncoderMethod(Method):
    """A method that encodes each omics, and fits a head or a clustering to the codes.

    Attributes
    ----------
    encoder : {"sae", "vae", "cae", "pca", "nmf", "mofa"}
        A stacked, variational or convolutional autoencoder, or a factor model.
    attention : {"channel-spatial", "spatial-channel", "none"}
        The order of CBAM's gates on an autoencoder's code.
    head : str or None
        One of `omistrata.models.heads.HEADS`; None leaves it to the method.
    solver : {"auto", "sample-space", "dense"}
        Whether an autoencoder trains on principal components or on features. "auto" takes features if they are few.
    latent : int or None
        The size of each omics' code; None leaves it to the method.
    epochs : int
        The most epochs of an autoencoder, or iterations of MOFA.
    trials : int
        The most candidates for each part that is searched; see `part_search`.
    search : Spaces
    """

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

    @model_validator(mode="after")
    def _ranges_for_a_large_budget(self) -> Self:
        """They are written into `search`, as a dumped study no longer shows which settings were given."""
        if self.trials > SMALL_BUDGET and "gbdt" in self.named_heads:
            widened = self.search.model_copy(update={"gbdt": self.search.gbdt.widened()})
            object.__setattr__(self, "search", widened)  # the model is frozen
        return self

    @property
    def named_heads(self) -> list[HeadName]:
        """The heads that its options name, whatever the task."""
        return [self.head] if self.head else []

    def for_task(self, task_type: TaskType) -> Method:
        only_classifies = self.head is not None and self.head not in ANY_OUTCOME
        if only_classifies and task_type.supervised and not task_type.categorical:
            raise ValueError(f"the {self.head} head only classifies; for {task_type.name} choose gbdt or linear")
        if self.encoder == "mofa" and not find_spec("mofapy2"):
            raise ValueError("`encoder: mofa` needs the `mofa` extra: pip install '.[mofa]'")
        return super().for_task(task_type)

    def heads(self, task_type: TaskType) -> list[HeadName]:
        """The heads that it fits in this type of task."""
        return self.named_heads if task_type.supervised else []

    def searched_parts(self, task_type: TaskType) -> list[str]:
        """The keys of `search` that it reads in this type of task."""
        return [_search_key(head) for head in self.heads(task_type)]

    def ignored_options(self, task_type: TaskType) -> Iterator[tuple[str, str]]:
        if self.encoder not in AUTOENCODERS:
            yield "solver", f"only autoencoders have a solver, and the encoder is {self.encoder}"
        if self.encoder in ("pca", "nmf"):
            yield "epochs", f"the {self.encoder} encoder is not trained in epochs"
        if not task_type.supervised:
            yield "head", f"a {task_type.name} task has no outcome for a head to predict"
        searched = self.searched_parts(task_type)
        if set(searched) <= {"groups"}:
            yield "trials", "it has no head or decomposition to search, and every setting of `groups` is tried"
        for part in Spaces.model_fields:
            if part not in searched:
                yield f"search.{part}", f"in this {task_type.name} task it searches only {', '.join(searched)}"
        if "groups" in searched and not task_type.supervised:
            yield "search.groups.factors", f"factors are chosen by their link to survival, which {task_type.name} lacks"

    def encoder_config(self, name: str, shape: OmicsShape, sizes: tuple[int, ...]) -> EncoderConfig:
        """The encoder of one omics, with these latent sizes to choose from unless the study gives one."""
        if self.encoder not in AUTOENCODERS:
            features = encoders.FACTOR_MODEL_FEATURES if self.encoder != "pca" else 0
            return EncoderConfig(
                (name,),
                self.encoder,
                widths=((self.latent or encoders.LINEAR_SIZE,),),
                features=features,
                epochs=self.epochs,
            )
        widths = tuple(map(encoders.stacked, (self.latent,) if self.latent else sizes))
        narrow = shape.n_features <= min(
            MOST_ENCODER_COMPONENTS, shape.patients // 2
        )  # principal components would save nothing
        return EncoderConfig(
            (name,),
            self.encoder,
            (encoders.convolutional(shape.n_features),) if self.encoder == "cae" else widths,
            dense=self.solver == "dense" or (self.solver == "auto" and narrow),
            attention=None if self.attention == "none" else self.attention,
            epochs=self.epochs,
        )

    def merge_for_mofa(self, encoder_configs: list[EncoderConfig]) -> list[EncoderConfig]:
        """The encoders of single omics as they are fitted: for MOFA, as one."""
        if self.encoder != "mofa":
            return encoder_configs
        return [replace(encoder_configs[0], omics=tuple(config.omics[0] for config in encoder_configs))]

    def part_search(self, part: str) -> PartSearch:
        """The search of one head, or of "factors", with `trials` as its budget.

        A small `trials` spares the lists of the parts that are quick to try, if it is the default or is there for
        one of the `SAMPLED_HEADS`. Those lists are then tried whole.
        """
        space = getattr(self.search, _search_key(part))
        is_for_sampled_heads = self.trials <= SMALL_BUDGET and (
            not self._differs_from_default("trials") or any(head in SAMPLED_HEADS for head in self.named_heads)
        )
        is_tried_whole = is_for_sampled_heads and part not in SAMPLED_HEADS and not space.has_range
        return PartSearch(part, space, None if is_tried_whole else self.trials)

    def searches(self, params: TaskParams) -> list[PartSearch]:
        """The searches that run before `fit`, side by side."""
        return [self.part_search(head) for head in self.heads(params.type)]

    def waves(self, params: TaskParams) -> list[int]:
        return [sum(sizes) for sizes in zip_longest(*(search.waves for search in self.searches(params)), fillvalue=0)]

    def propose(self, params: TaskParams, wave: int, earlier: list[Trial], seed: int) -> list[Candidate]:
        return [candidate for search in self.searches(params) for candidate in search.propose(wave, earlier, seed)]

    def trial(
        self, encoded: EncodedTrainingSet, candidate: Candidate, params: TaskParams, report: Report
    ) -> list[Trial]:
        return [try_head(encoded, candidate, report=report)]

    def group_trials(self, encoded: EncodedTrainingSet, params: TaskParams) -> list[Trial]:
        """Judge each setting of the clustering, with each number of groups."""
        survival = encoded.outcome.events is not None
        counts = [params.groups] if params.groups else range(2, (MAX_RISK_GROUPS if survival else MAX_CLUSTERS) + 1)
        grid = self.search.groups.draw()
        if not survival:
            grid = [settings | {"factors": 0} for settings in grid]
        configs = dict.fromkeys(ClusteringConfig(count, **settings) for count in counts for settings in grid)
        return [try_groups(encoded, config) for config in configs]

    def head_data(self, training_set: TrainingSet, x: np.ndarray) -> tuple[CovariateModel, HeadData]:
        """The covariate model of all training patients, and those patients with the columns `x`, for a head."""
        patients = training_set.patients
        covariate_model = CovariateModel.fit(patients.covariates, training_set.outcome, np.arange(patients.size))
        offset = covariate_model.scores(patients.covariates, patients.size)
        return covariate_model, HeadData(x, training_set.outcome, offset, training_set.seed)

    def compose(self, training_set: TrainingSet, search: SearchResult, head: str | None = None) -> MethodFit:
        """Refit the best settings of `head`, and the best clustering if any was tried, on all training patients."""
        x, outcome, trials = search.encoded.x, training_set.outcome, search.trials
        tried = {trial.part for trial in trials}
        chosen = {part: best(trials, part) for part in ("factors", "groups", head) if part and part in tried}
        grouping = None
        if "groups" in chosen:
            survival = None if outcome.events is None else outcome
            grouping = fit_clusters(x, ClusteringConfig(**chosen["groups"].settings), survival)
        if head:
            covariate_model, data = self.head_data(training_set, x)
            fitted = refit_head(data, chosen[head])
            held_out = search.encoded.held_out_offsets + chosen[head].held_out
        else:  # a linear model of the clusters gives their markers
            assert grouping is not None
            outcome = ClassLabels(grouping.assign(x), grouping.names)
            covariate_model, data = self.head_data(replace(training_set, outcome=outcome), x)
            fitted = HEADS["linear"](data, {"penalty": CLUSTER_MARKER_PENALTY})
            held_out = np.zeros((len(x), 1))
        predictor = EncoderHeadModel(
            encoder_model=search.encoder_model,
            covariate_model=covariate_model,
            head=fitted,
            grouping=grouping,
            directions=shap_directions(x, outcome),
        )
        return MethodFit(predictor, held_out, {"search": search_rows(trials, list(chosen.values()))})


def search_rows(trials: list[Trial], chosen: list[Trial]) -> list[dict[str, Any]]:
    """The rows of the `search` table: one for each trial, marked if it is among the `chosen`.

    A dropped trial has no `loss`, as its loss so far is of other patients than the rest's.
    """
    return [
        {
            "part": trial.part,
            "settings": ", ".join(f"{name}={value}" for name, value in trial.settings.items()),
            "loss": None if trial.dropped else trial.loss,
            "chosen": any(trial is other for other in chosen),
            "dropped": trial.dropped,
        }
        | ({"dropped_after": len(trial.losses)} if trial.dropped else {})
        | trial.notes
        for trial in trials
    ]


def _search_key(head: str) -> str:
    return head.replace("-", "_")
