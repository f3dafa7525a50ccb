"""The units of a run: each split's omics, and each method on each split."""

from dataclasses import dataclass, field, replace

import numpy as np

from omistrata.methods.method import Shape
from omistrata.models.encoders import Plan
from omistrata.models.frame import Frame
from omistrata.models.late_fusion import base_scores
from omistrata.models.learners import Recipe
from omistrata.models.patients import Held, Lesson, Patients
from omistrata.models.predictor import standardised
from omistrata.models.scan import View
from omistrata.models.screening import Screen, screen_targets
from omistrata.models.seeds import derive
from omistrata.models.splits import Split, deal
from omistrata.pipelines.design import Entry

SCREENED = 500  # places in a ranking
DENSE_IN_MEMORY = 2**25  # values of one omics; a dense solver streams a larger one

Features = dict[str, np.ndarray]


@dataclass(eq=False)
class Fold:
    """One split's omics."""

    split: Split
    seed: int
    views: dict[str, View]
    rows: dict[str, np.ndarray]  # the patients behind each view's columns
    frames: dict[str, Frame] = field(default_factory=dict)
    variable: Features = field(default_factory=dict)  # most variable first
    gathered: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # features, and their values
    streamed: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)

    def streams(self, plan: Plan) -> bool:
        view = self.views[plan.omics[0]]
        return plan.dense and view.omics.width * view.training > DENSE_IN_MEMORY

    def chosen(self, plan: Plan) -> Features:
        """The most variable features that a plan asks for."""
        return {
            name: np.sort(self.variable[name][: plan.features]) if plan.features else np.empty(0, int)
            for name in plan.omics
        }

    def needed(self, plan: Plan) -> Features:
        if plan.dense and not self.streams(plan):
            return {name: np.arange(self.views[name].omics.width) for name in plan.omics}
        return self.chosen(plan)

    def columns(self, name: str, patients: np.ndarray) -> np.ndarray:
        """Each patient's column in a view, or −1."""
        columns = np.full(len(self.split.train) + len(self.split.test), -1)
        columns[self.rows[name]] = np.arange(len(self.rows[name]))
        return columns[patients]

    def patients(self, rows: np.ndarray, features: Features, covariates: Features | None = None) -> Patients:
        """These patients, with the omics that `features` names and no more of them than it lists."""
        return Patients(
            len(rows),
            {name: self._held(name, rows, some) for name, some in features.items()},
            {name: column[rows] for name, column in (covariates or {}).items()},
        )

    def _held(self, name: str, rows: np.ndarray, features: np.ndarray) -> Held:
        view, frame, columns = self.views[name], self.frames[name], self.columns(name, rows)

        def pick(array: np.ndarray) -> np.ndarray:
            picked = array[columns]
            picked[columns < 0] = 0
            return picked

        values = np.empty((len(rows), 0), np.float32)
        if len(features):
            values = pick(self.gathered[name][1].take(np.searchsorted(self.gathered[name][0], features), axis=1))
        width, streamed = view.omics.width, {key: pick(part) for key, part in self.streamed.get(name, {}).items()}
        return Held(
            width,
            view.preparation.kind,
            columns >= 0,
            pick(frame.coordinates),
            pick(frame.squares),
            frame.stable_rank(width),
            features,
            values,
            streamed,
        )


@dataclass(eq=False)
class Unit:
    """One entry on one split."""

    entry: Entry
    fold: Fold
    rows: np.ndarray  # its labelled training patients
    lesson: Lesson  # without omics, which are added when it is taught
    plans: list[Plan]
    features: Features  # for each omics that it uses, those whose values it reads

    @classmethod
    def of(cls, entry: Entry, fold: Fold, groups: np.ndarray) -> "Unit":
        rows = fold.split.train[entry.labels.known[fold.split.train]]
        outcome, seed = standardised(entry.labels.outcome.take(rows)), derive(fold.seed, "task")
        inner = deal(outcome.strata(), groups[rows], entry.method.inner_folds, seed)
        views = {name: fold.views[name] for name in entry.omics if name in fold.views}
        plans = entry.method.plans({n: Shape(v.omics.width, v.preparation.kind, v.training) for n, v in views.items()})
        lesson = Lesson(fold.patients(rows, {}, entry.covariates), outcome, inner, seed)
        return cls(entry, fold, rows, lesson, plans, {name: np.empty(0, int) for name in views})

    def __str__(self) -> str:
        return f"{self.entry.label} of task {self.entry.task}, fold {self.fold.split.fold}"

    def patients(self, rows: np.ndarray) -> Patients:
        return self.fold.patients(rows, self.features, self.entry.covariates)

    def taught(self) -> Lesson:
        return replace(self.lesson, patients=self.patients(self.rows))

    @property
    def recipes(self) -> list[Recipe]:
        return self.entry.method.recipes(self.entry.aims.type, list(self.features))

    def screens(self) -> dict[str, Screen]:
        """For each omics: what the covariates leave unexplained, within each inner fold's training rows."""
        outcome, residuals = self.lesson.outcome, []
        for (rows, _), scores in zip(self.lesson.folds(), base_scores(self.lesson)):
            residuals.append(np.zeros_like(scores))
            residuals[-1][rows] = outcome.take(rows).loss(scores[rows])[1]
        found = {}
        for name in self.features:
            columns = self.fold.columns(name, self.rows)
            parts = [
                screen_targets(part, (columns >= 0) & (self.lesson.inner != k))
                for k, part in zip(np.unique(self.lesson.inner), residuals)
            ]
            targets = np.zeros((len(parts) * outcome.outputs, self.fold.views[name].training), np.float32)
            targets[:, columns[columns >= 0]] = np.vstack(parts)[:, columns >= 0]
            found[name] = Screen(SCREENED, targets)
        return found

    def choose_features(self) -> None:
        wanted = [self.features, *map(self.fold.needed, self.plans)]
        for rankings in zip(*self.lesson.screens.values()):
            wanted += [recipe.select(dict(zip(self.lesson.screens, rankings))) for recipe in self.recipes]
        self.features = union(wanted)


def union(parts: list[Features]) -> Features:
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: np.unique(np.concatenate([part[name] for part in parts if name in part])) for name in names}
