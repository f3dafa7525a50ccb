"""Stacked autoencoders, a CP decomposition of their codes, then risk groups and a head on the factors."""

from dataclasses import replace
from typing import Any, Literal

from omistrata.methods.encoded import Encoded
from omistrata.methods.method import Aims, Search, Shape
from omistrata.models.cp import factorise
from omistrata.models.encoders import Plan
from omistrata.models.patients import Lesson
from omistrata.models.predictor import Fit
from omistrata.models.search import Coded, Trial, best, try_head
from omistrata.tune_spaces.encoders import LATENT_SIZES

CONSISTENT = 50  # percent, the usual least core consistency of a sound CP model


class AeTensor(Encoded):
    types = ("classification", "regression", "survival", "clustering")
    method: Literal["ae-tensor"] = "ae-tensor"
    rank_by: Literal["validation", "corcondia"] = "validation"

    def plans(self, shapes: dict[str, Shape]) -> list[Plan]:
        return self.together([self.plan(name, shape, LATENT_SIZES) for name, shape in shapes.items()])

    def candidates(self, aims: Aims) -> list[dict[str, Any]]:
        return [{}] if self.encoder == "mofa" else self.search.factors.draw()

    def trial(self, coded: Coded, candidate: dict[str, Any], aims: Aims) -> list[Trial]:
        """A decomposition is judged by a linear model on its factors, or by its clusters.

        Each clustering setting is tried on each decomposition, and notes which one that was.
        """
        factors = Trial("factors", candidate, 0.0)
        if coded.widths:
            factors.projection, consistency = factorise(coded.x, coded.widths, **candidate)
            factors.notes = {"rank": candidate["rank"], "corcondia": consistency}
            coded = replace(coded, x=factors.projection.factors(coded.x))
        groups = self.group_trials(coded, aims) if aims.type in ("survival", "clustering") else []
        spaces = [] if aims.type == "clustering" else self.search.linear.draw()
        factors.loss = min(trial.loss for trial in [try_head(coded, "linear", one) for one in spaces] or groups)
        return [factors, *(replace(trial, within=candidate) for trial in groups)]

    def fit(self, lesson: Lesson, aims: Aims, search: Search | None) -> Fit:
        assert search is not None
        codebook, coded = search.codebook, search.coded
        trials = [trial for trial in search.trials if trial.part == "factors"]
        if self.rank_by == "corcondia":
            sound = [t.notes["rank"] for t in trials if t.notes.get("corcondia", 0) >= CONSISTENT]
            rank = max(sound, default=min(t.notes.get("rank", 0) for t in trials))
            trials = [replace(trial, eligible=trial.notes.get("rank", 0) == rank) for trial in trials]
        factors = best(trials, "factors")
        if factors.projection:
            codebook = replace(codebook, projection=factors.projection)
            coded = replace(coded, x=factors.projection.factors(coded.x))
        trials += [trial for trial in search.trials if trial.within == factors.settings]
        head = self.head or ("forest" if aims.type == "classification" else "linear")
        if aims.type != "clustering":
            trials += [try_head(coded, head, option["settings"]) for option in self.head_candidates(head)]
        return self.compose(lesson, Search(codebook, coded, trials), head)
