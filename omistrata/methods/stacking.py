"""Five base classifiers on encoded expression and plain other omics, under a small meta-network."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from omistrata.methods.encoded import Encoded, HeadName, search_rows
from omistrata.methods.method import Aims, Search, Shape
from omistrata.models.composition import Composition
from omistrata.models.encoders import Plan
from omistrata.models.heads.networks import Stack, fit_meta, meta_features
from omistrata.models.patients import Lesson
from omistrata.models.predictor import Fit
from omistrata.models.search import Coded, Trial, best, refit_head, try_head
from omistrata.models.shapley import telling_axes
from omistrata.tune_spaces.encoders import STACKING_DROPOUT, STACKING_WIDTHS

PLAIN_FEATURES = 500  # of an omics that is not encoded: the most variable


class Stacking(Encoded):
    types = ("classification",)
    method: Literal["stacking"] = "stacking"
    members: Annotated[list[HeadName], Field(min_length=1)] = ["knn", "forest", "svm", "cnn", "dense"]
    balance: Literal["downsample", "smote", "none"] = "downsample"
    trials: PositiveInt = 2

    @property
    def heads(self) -> list[HeadName]:
        return [self.head] if self.head else list(dict.fromkeys(self.members))

    def plans(self, shapes: dict[str, Shape]) -> list[Plan]:
        """As published, only expression is encoded. Any other encoder takes every omics."""
        if self.encoder != "sae":
            return self.together([self.plan(name, shape, (64,)) for name, shape in shapes.items()])
        widths = (*STACKING_WIDTHS[:-1], self.latent or STACKING_WIDTHS[-1])
        return [
            replace(self.plan(name, shape, ()), widths=(widths,), dropout=STACKING_DROPOUT)
            if shape.kind in ("counts", "continuous") and shape.width > PLAIN_FEATURES
            else Plan((name,), "features", ((PLAIN_FEATURES,),), PLAIN_FEATURES)
            for name, shape in shapes.items()
        ]

    def candidates(self, aims: Aims) -> list[dict[str, Any]]:
        return [candidate for head in self.heads for candidate in self.head_candidates(head)]

    def trial(self, coded: Coded, candidate: dict[str, Any], aims: Aims) -> list[Trial]:
        return [try_head(coded, candidate["head"], candidate["settings"], self.balance)]

    def fit(self, lesson: Lesson, aims: Aims, search: Search | None) -> Fit:
        assert search is not None
        chosen, prior = [best(search.trials, head) for head in self.heads], lesson.outcome.prior()
        base, sample = self.sample(lesson, search.coded.x)
        held_out = meta_features([trial.held_out for trial in chosen if trial.held_out is not None], prior)
        members = {trial.part: refit_head(sample, trial, self.balance) for trial in chosen}
        stack = Stack(members, fit_meta(replace(sample, x=held_out)), prior)
        predictor = Composition(search.codebook, base, stack, None, telling_axes(sample.x, lesson.outcome))
        scores = search.coded.base + stack.meta.scores(held_out)
        return Fit(predictor, scores, {"search": search_rows(search.trials, chosen)})
