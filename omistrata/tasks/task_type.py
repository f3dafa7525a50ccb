"""What the pipeline needs of a type of task. Other packages test a trait, such as `supervised`, and never a type."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np

from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.labels import Labels
from omistrata.evaluation import assessment
from omistrata.evaluation.assessment import Assessment, Details
from omistrata.evaluation.boundaries import Support
from omistrata.evaluation.metrics import Draws
from omistrata.evaluation.predictions import Folds, Predictions
from omistrata.evaluation.residuals import LeastSquaresResiduals, Residuals
from omistrata.evaluation.scoring import Scorer
from omistrata.models.outcome import Outcome
from omistrata.models.outputs import Columns, Outputs
from omistrata.models.predictor import MethodFit

if TYPE_CHECKING:
    from omistrata.evaluation.task_results import TaskResults
    from omistrata.study.task import Task

OutcomeT = TypeVar("OutcomeT", bound=Outcome)


@dataclass(frozen=True)
class TaskParams:
    """A task's settings that bear on fitting. They are the study file's keys of the same names."""

    type: "TaskType"
    groups: int | None = None
    coverage: float = 0.9
    times: tuple[float, ...] = ()
    calls: str = "likeliest"
    strata: tuple[str, ...] = ()


@dataclass(frozen=True)
class TaskType(ABC, Generic[OutcomeT]):
    """A type of task. A subclass needs `read_labels`, `fit_outputs` and `headline_scores`.

    Attributes
    ----------
    name : str
        Its `type` in a study file.
    required_keys, optional_keys : set of str
        The other keys that such a task must and may have.
    primary : str
        The score that it leads with, where higher is better.
    learners : str
        Which of the presets in `omistrata.tune_spaces.auto` suits its loss.
    residuals : type of Residuals
        How to test whether the omics add to the covariates.
    supervised : bool
        Whether it has an outcome. Without one there are no references, and the final model is the result.
    categorical : bool
        Whether its outcome's strata are classes, as the heads that only classify need.
    group_column : str or None
        The predicted column that puts patients into groups, which are then described by their markers.
    """

    name: ClassVar[str]
    required_keys: ClassVar[set[str]] = {"target"}
    optional_keys: ClassVar[set[str]] = {"covariates"}
    primary: ClassVar[str]
    learners: ClassVar[str] = "regression"
    residuals: ClassVar[type[Residuals]] = LeastSquaresResiduals
    supervised: ClassVar[bool] = True
    categorical: ClassVar[bool] = False
    group_column: ClassVar[str | None] = None

    # Reading the outcome

    def check_settings(self, task: "Task") -> None:
        """Raise ValueError if the task's keys do not go together."""

    def check_clinical(self, task: "Task", clinical: ClinicalTable) -> None:
        """Raise InputError for what the clinical table shows before any omics is read."""

    @abstractmethod
    def read_labels(self, task: "Task", cohort: Cohort) -> Labels:
        """Every sample's outcome, from the clinical table."""

    def read_external_labels(self, task: "Task", trained_as: "Task", cohort: Cohort, outputs: Any) -> Labels:
        """An external cohort's outcome, in the terms of a model with these `outputs` that was `trained_as` a task."""
        return self.read_labels(task, cohort)

    def check_outcome(self, name: str, outcome: OutcomeT, n_folds: int) -> None:
        """Raise InputError if the outcome of all patients of the task `name` cannot be split into `n_folds`."""

    def check_training(self, name: str, outcome: OutcomeT, where: str) -> None:
        """Raise InputError if nothing can be learnt from one training set, which `where` names in the message."""

    def counts(self, outcome: OutcomeT) -> dict[str, Any]:
        """What metrics.json says of the outcome."""
        return {}

    def outcome_columns(self, outcome: OutcomeT) -> Columns:
        """The columns of the `outcomes` table."""
        return {}

    # Predicting

    @abstractmethod
    def fit_outputs(self, fit: MethodFit, outcome: OutcomeT, params: TaskParams) -> Outputs:
        """The rule from scores to columns, from the training patients' `outcome` and inner held-out scores."""

    # Scoring. `weights` has the shape (1 + n_draws, n_held_out), and `truth` is of the held-out patients.

    def primary_score(self, outcome: OutcomeT) -> str:
        """The score to lead with for this outcome."""
        return self.primary

    @abstractmethod
    def headline_scores(self, weights: np.ndarray, truth: OutcomeT, predictions: Predictions) -> Draws:
        """The scores by which methods are compared, the primary one among them."""

    def all_scores(self, weights: np.ndarray, truth: OutcomeT, predictions: Predictions) -> Draws:
        """Every score. Draws with a second axis, such as one for each class, go only to `details`."""
        return self.headline_scores(weights, truth, predictions)

    def support(self, score: str, truth: OutcomeT, groups: np.ndarray) -> Support | None:
        """The bounds of a score, and how many independent patients it rests on; None if it has no bounds."""
        return None

    def gain_over_chance(self, weights: np.ndarray, truth: OutcomeT, headline: Draws) -> np.ndarray:
        """Draws that are above 0 where the `headline` scores beat knowing nothing."""
        return headline[self.primary]

    def signal(self, truth: OutcomeT, predictions: Predictions) -> np.ndarray:
        """The predictions as numbers of about unit size, of shape (n_held_out, n_outputs)."""
        return predictions.columns["predicted"][:, None]

    def details(self, scorer: Scorer, predictions: Predictions, draws: Draws) -> Details:
        """What else to report of a method, from its first repeat and the `draws` of `all_scores`."""
        return Details()

    def permutation_statistics(self, scorer: Scorer, predictions: Predictions) -> dict[str, float]:
        """The statistics that a permutation test compares, by the name of their p-value. Higher is more extreme."""
        return {"p": float(scorer.headline([predictions])[scorer.primary][0])}

    def assess_method(self, scorer: Scorer, folds: Folds) -> Assessment:
        """All that is reported of a method that the study lists."""
        return assessment.assess_method(scorer, folds)

    def assess_reference(self, scorer: Scorer, label: str) -> Assessment:
        """All that is reported of one of the scorer's references."""
        return assessment.assess_reference(scorer, label)

    def conclude(self, results: "TaskResults") -> "TaskResults":
        """A task's results, with whatever the tables of its fits add to its metrics."""
        return results
