"""What the pipeline needs of a method. Each step is a plain function of its arguments."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from omistrata.models.encoders import EncoderConfig
from omistrata.models.fusion.late_fusion import InnerFits
from omistrata.models.fusion.learners import LearnerConfig
from omistrata.models.heads.search import Candidate, EncodedTrainingSet, Report, Trial
from omistrata.models.multi_omics_encoder import MultiOmicsEncoder
from omistrata.models.predictor import MethodFit
from omistrata.models.training_set import TrainingSet
from omistrata.tasks import TASK_TYPES
from omistrata.tasks.task_type import TaskParams, TaskType


@dataclass(frozen=True)
class OmicsShape:
    """An omics' number of features, its kind of values, and the number of training patients who have it."""

    n_features: int
    kind: str
    patients: int


@dataclass
class SearchResult:
    """What the steps before `Method.fit` made, for a method that has encoders.

    Attributes
    ----------
    encoder_model : MultiOmicsEncoder
    encoded : EncodedTrainingSet
    trials : list of Trial
        Of all candidates.
    """

    encoder_model: MultiOmicsEncoder
    encoded: EncodedTrainingSet
    trials: list[Trial]

    @classmethod
    def of(cls, prepared: "Prepared") -> "SearchResult":
        """What `Method.fit` is given, for a method that has encoders."""
        assert isinstance(prepared, cls)
        return prepared


Prepared = SearchResult | InnerFits | None


class Method(BaseModel):
    """A method's options in the study file, and the steps that fit it. A subclass needs only `fit`.

    In each split the pipeline fits the `encoder_configs`, runs a `trial` of each candidate that `propose` gives for
    each of the `waves`, and calls `fit`.

    Attributes
    ----------
    method : str
        Its key in `omistrata.methods.METHODS`.
    name : str or None
        A label for the results, in place of `method`.
    omics : list of str or None
        The omics to use; None for all.
    inner_folds : int
        Folds within each training set, for searching, pooling and calibration.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)
    is_conformal: ClassVar[bool] = False  # whether it gives prediction sets and intervals

    method: str
    name: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    omics: Annotated[list[str], Field(min_length=1)] | None = None
    inner_folds: Annotated[int, Field(ge=2, le=20)] = 3

    @property
    def label(self) -> str:
        """What the results call it."""
        return self.name or self.method

    def anonymous(self) -> "Method":
        """The method without what cannot change its result, so that renaming it costs nothing."""
        return self.model_copy(update={"name": None, "omics": None})

    def supports(self, task_type: TaskType) -> bool:
        """Whether the method can do this type of task."""
        return task_type.supervised

    def for_task(self, task_type: TaskType) -> "Method":
        """The method that serves this type of task.

        Raises
        ------
        ValueError
            If none does, or if an option that it would ignore differs from its default.
        """
        if not self.supports(task_type):
            supported = ", ".join(name for name, other in TASK_TYPES.items() if self.supports(other))
            raise ValueError(f"{self.method} does not do {task_type.name}; it does {supported}")
        faults = [
            f"`{option}` does not apply to {self.label}: {reason}"
            for option, reason in self.ignored_options(task_type)
            if self._differs_from_default(option)
        ]
        if faults:
            raise ValueError("; ".join(faults))
        return self

    def ignored_options(self, task_type: TaskType) -> Iterator[tuple[str, str]]:
        """Each option that could change nothing in this type of task, and why. Nested ones are joined by dots."""
        return iter(())

    def _differs_from_default(self, option: str) -> bool:
        """A dumped study spells out every default, and must read back."""
        name, *inner = option.split(".")
        default = type(self).model_fields[name].default
        return reduce(getattr, inner, getattr(self, name)) != reduce(getattr, inner, default)

    def learner_configs(self, task_type: TaskType, omics: list[str]) -> list[LearnerConfig]:
        """Learners to fit in each inner fold, each as a job of its own, on the features that that fold ranks best."""
        return []

    def encoder_configs(self, shapes: dict[str, OmicsShape]) -> list[EncoderConfig]:
        """The encoders to fit."""
        return []

    @property
    def joint_attention(self) -> str | None:
        """The order of the gates in a CBAM block on the joined codes of all omics, or None for no such block."""
        return None

    def waves(self, params: TaskParams) -> list[int]:
        """The number of candidates in each wave of the search, whatever the data. Empty if there is no search."""
        return []

    def propose(self, params: TaskParams, wave: int, earlier: list[Trial], seed: int) -> list[Candidate]:
        """The candidates of one wave, each of which goes to `trial` as a job of its own.

        Parameters
        ----------
        params : TaskParams
        wave : int
            A position in `waves`, which gives their number.
        earlier : list of Trial
            All that `trial` returned in the earlier waves of this split, in the order of the candidates.
        seed : int
            The training set's.

        Returns
        -------
        list of Candidate
        """
        return []

    def trial(
        self, encoded: EncodedTrainingSet, candidate: Candidate, params: TaskParams, report: Report
    ) -> list[Trial]:
        """Judge one candidate on the inner folds.

        Parameters
        ----------
        encoded : EncodedTrainingSet
        candidate : Candidate
        params : TaskParams
        report : callable
            Is given the loss so far, after each inner fold that has one. The last is the candidate's loss.

        Returns
        -------
        list of Trial
            The candidate's own, then those of any parts that were tried within it.
        """
        return []

    def fit(self, training_set: TrainingSet, params: TaskParams, prepared: Prepared) -> MethodFit:
        """Fit on all patients of a training set.

        Parameters
        ----------
        training_set : TrainingSet
        params : TaskParams
        prepared : SearchResult, InnerFits or None
            The first for a method with encoders, and the second for one with learners.

        Returns
        -------
        MethodFit
        """
        raise NotImplementedError
