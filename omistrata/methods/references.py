"""The plain models that every result stands beside."""

from omistrata.methods.method import Aims, Method, Search
from omistrata.models.late_fusion import fit_plain
from omistrata.models.learners import Recipe
from omistrata.models.patients import Lesson
from omistrata.models.predictor import Fit

PENALTIES = {"classification": 0.003, "regression": 0.1, "survival": 0.5}


class Baseline(Method):
    """Logistic, ridge or Cox regression on all features joined, added to the covariates."""

    method: str = "baseline"

    def fit(self, lesson: Lesson, aims: Aims, search: Search | None) -> Fit:
        return fit_plain(lesson, [Recipe("ridge", tuple(lesson.patients.omics), None, PENALTIES[aims.type])])


class NoOmics(Method):
    """The covariates alone; without any, the same answer for everyone."""

    method: str = "no omics"

    def fit(self, lesson: Lesson, aims: Aims, search: Search | None) -> Fit:
        return fit_plain(lesson, [])
