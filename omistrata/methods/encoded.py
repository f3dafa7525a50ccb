"""What the published methods share: a choice of encoder, attention and head, and a search over settings."""

from dataclasses import replace
from importlib.util import find_spec
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, field_validator, model_validator

from omistrata.methods.method import Aims, Method, Search, Shape
from omistrata.models.composition import Composition
from omistrata.models.covariates import Base
from omistrata.models.encoders import AUTOENCODERS, Plan
from omistrata.models.frame import ENCODER_AXES
from omistrata.models.grouping import Clustering, fit_grouping
from omistrata.models.heads import ANY_OUTCOME, HEADS
from omistrata.models.heads.head import Sample
from omistrata.models.outcomes import Classes, Survival
from omistrata.models.patients import Lesson
from omistrata.models.predictor import Fit
from omistrata.models.search import Coded, Trial, best, refit_head, try_groups, try_head
from omistrata.models.shapley import telling_axes
from omistrata.tune_spaces import Spaces, encoders

EncoderName = Literal["sae", "vae", "cae", "pca", "nmf", "mofa"]
Attention = Literal["channel-spatial", "spatial-channel", "none"]
HeadName = Literal["gbdt", "forest", "adaboost", "linear", "naive-bayes", "knn", "svm", "cnn", "dense"]
SCREENED_FEATURES = 2000  # the most variable ones, for NMF and MOFA
MOST_CLUSTERS = 6


class Encoded(Method):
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

    def for_task(self, type: str) -> Method:
        if self.head and type != "classification" and self.head not in ANY_OUTCOME:
            raise ValueError(f"the {self.head} head only classifies; for {type} choose gbdt or linear")
        if self.encoder == "mofa" and not find_spec("mofapy2"):
            raise ValueError("`encoder: mofa` needs the `mofa` extra: pip install '.[mofa]'")
        return super().for_task(type)

    def plan(self, name: str, shape: Shape, sizes: tuple[int, ...]) -> Plan:
        """The encoder of one omics, with these latent sizes to choose from unless the study gives one."""
        if self.encoder not in AUTOENCODERS:
            features = SCREENED_FEATURES if self.encoder != "pca" else 0
            return Plan((name,), self.encoder, ((self.latent or encoders.LINEAR_SIZE,),), features, epochs=self.epochs)
        widths = tuple(map(encoders.stacked, (self.latent,) if self.latent else sizes))
        narrow = shape.width <= min(ENCODER_AXES, shape.patients // 2)  # a basis would save nothing
        return Plan(
            (name,),
            self.encoder,
            (encoders.convolutional(shape.width),) if self.encoder == "cae" else widths,
            dense=self.solver == "dense" or (self.solver == "auto" and narrow),
            attention=None if self.attention == "none" else self.attention,
            epochs=self.epochs,
        )

    def together(self, plans: list[Plan]) -> list[Plan]:
        """MOFA is one fit for all omics."""
        return [replace(plans[0], omics=tuple(plan.omics[0] for plan in plans))] if self.encoder == "mofa" else plans

    def head_candidates(self, head: str) -> list[dict[str, Any]]:
        space = getattr(self.search, head.replace("-", "_"))
        count = self.trials if head in ("gbdt", "cnn", "dense") else None  # other grids are small and quick
        return [{"head": head, "settings": settings} for settings in space.draw(count)]

    def trial(self, coded: Coded, candidate: dict[str, Any], aims: Aims) -> list[Trial]:
        return [try_head(coded, candidate["head"], candidate["settings"])]

    def group_trials(self, coded: Coded, aims: Aims) -> list[Trial]:
        survival = isinstance(coded.outcome, Survival)
        counts = [aims.groups] if aims.groups else range(2, 4 if survival else MOST_CLUSTERS + 1)
        ways = [way if survival else way | {"factors": 0} for way in self.search.groups.draw()]
        return [try_groups(coded, how) for how in dict.fromkeys(Clustering(k, **way) for k in counts for way in ways)]

    def sample(self, lesson: Lesson, x: np.ndarray) -> tuple[Base, Sample]:
        """The covariate model of all training patients, and those patients as a head gets them."""
        patients = lesson.patients
        base = Base.fit(patients.covariates, lesson.outcome, np.arange(patients.size))
        return base, Sample(x, lesson.outcome, base.scores(patients.covariates, patients.size), lesson.seed)

    def compose(self, lesson: Lesson, search: Search, head: str) -> Fit:
        """Refit the best head, and the best grouping if any was tried, on all training patients."""
        x, outcome, trials = search.coded.x, lesson.outcome, search.trials
        chosen = [best(trials, part) for part in ("factors", "groups", head) if any(t.part == part for t in trials)]
        how = next((Clustering(**trial.settings) for trial in chosen if trial.part == "groups"), None)
        grouping = None if how is None else fit_grouping(x, how, outcome if isinstance(outcome, Survival) else None)
        if grouping and outcome.type == "clustering":  # a linear model of the clusters gives their markers
            outcome = Classes(grouping.assign(x), grouping.names)
            base, sample = self.sample(replace(lesson, outcome=outcome), x)
            fitted, held_out = HEADS["linear"](sample, {"penalty": 0.3}), np.zeros((len(x), 1))
        else:
            base, sample = self.sample(lesson, x)
            fitted, held_out = refit_head(sample, chosen[-1]), search.coded.base + chosen[-1].held_out
        predictor = Composition(search.codebook, base, fitted, grouping, telling_axes(x, outcome))
        return Fit(predictor, held_out, {"search": search_rows(trials, chosen)})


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
