"""A task of the study file."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, SerializeAsAny, field_validator, model_validator

from omistrata.cohort.clinical import ClinicalTable, category_key
from omistrata.cohort.cohort import Cohort
from omistrata.cohort.covariates import MOST_LEVELS
from omistrata.cohort.labels import Labels, check_distinct
from omistrata.errors import InputError, examples, suggest
from omistrata.methods import METHODS
from omistrata.methods.auto import Auto
from omistrata.methods.method import Method
from omistrata.models.outputs import Outputs
from omistrata.study.fields import ColumnNames, OneOrMany, Section
from omistrata.study.where import Condition, check_held, describe, meets
from omistrata.tasks import TASK_TYPES
from omistrata.tasks.task_type import TaskParams, TaskType
from omistrata.tune_spaces.discovery import MOST_CLUSTERS

REFERENCES = (
    "baseline",
    "no omics",
    "batch",
    "missing omics",
)  # labels that no method may take


class Task(Section):
    """One outcome to predict, or one clustering. A key that its type or its methods would ignore is an error.

    Attributes
    ----------
    type : str
        "classification", "regression", "survival" or "clustering": a name in `omistrata.tasks.TASK_TYPES`.
    target : str, optional
        The clinical column to predict.
    threshold : float, optional
        Makes classes of a number: "high" at or above it, and "low" below.
    classes : list of str, optional
        The classes to keep.
    time : list of str, optional
        The column of survival times. Of several, the first that is filled counts.
    start : str, optional
        The column of the dates at which follow-up starts. With it, `time` holds the dates at which it ends.
    time_unit : {"days", "weeks", "months", "years"}, optional
        Of the times, `follow_up` and `times`. By default, what the name of `time` states, or days for dates.
    event : str, optional
        The column that tells an event from censoring.
    event_value : list of str, optional
        The values that mean an event, where the column does not say so plainly.
    follow_up : float, optional
        Everyone is censored at this time.
    times : list of float
        The times at which to give survival probabilities.
    groups : int, optional
        The number of risk groups, 2 (the default) or 3; or of clusters, up to 30, by default chosen from the data.
    covariates : list of str
        Clinical columns that every model gets, and that the omics must add to.
    reference : dict of str to str
        For some covariates, the level that hazard ratios are given against. By default, the commonest.
    strata : list of str
        Clinical columns. Each combination of their values has its own baseline hazard, and patients are compared
        only within one.
    where : dict of str to list of str or NumberRange
        The task is about the patients who have one of these values in each of these clinical columns.
    subgroups : list of str
        Clinical columns, for each value of which the held-out scores are also given.
    annotate : list of str, optional
        The clinical columns that clusters are tested against, once they are found. By default, every usable one.
    coverage : float, default 0.9
        Of the prediction sets and intervals, which only `auto` and `panel` give.
    calls : {"likeliest", "balanced"}
        "balanced" calls as if the classes were equally common.
    methods : list of Method, default ["auto"]
        Names, or sets of options. The first is the one that the report sums up and `predict` uses.
    omics_alone : bool, default False
        Also fit each method on each omics by itself.
    """

    type: str
    target: str | None = None
    threshold: float | None = None
    classes: ColumnNames | None = None
    time: ColumnNames | None = None
    start: str | None = None
    time_unit: Literal["days", "weeks", "months", "years"] | None = None
    event: str | None = None
    event_value: ColumnNames | None = None
    follow_up: PositiveFloat | None = None
    times: Annotated[list[PositiveFloat], OneOrMany] = []
    groups: Annotated[int, Field(ge=1, le=MOST_CLUSTERS)] | None = None
    covariates: ColumnNames = []
    reference: dict[str, str] = {}
    strata: ColumnNames = []
    where: dict[str, Condition] = {}
    subgroups: ColumnNames = []
    annotate: ColumnNames | None = None
    coverage: Annotated[float, Field(ge=0.5, lt=1)] = 0.9
    calls: Literal["likeliest", "balanced"] = "likeliest"
    methods: Annotated[list[SerializeAsAny[Method]], OneOrMany, Field(min_length=1)] = [Auto()]
    omics_alone: bool = False

    @property
    def task_type(self) -> TaskType:
        """What the pipeline does for a task of this `type`."""
        return TASK_TYPES[self.type]

    @property
    def params(self) -> TaskParams:
        """The settings that bear on fitting."""
        return TaskParams(
            self.task_type, self.groups, self.coverage, tuple(self.times), self.calls, strata=tuple(self.strata)
        )

    @property
    def outcome_columns(self) -> list[str]:
        """The clinical columns that hold the outcome."""
        return [name for name in (self.target, *(self.time or ()), self.start, self.event) if name]

    @property
    def scored_columns(self) -> list[str]:
        """Those that an external cohort must have. A clustering's `time` and `event` only describe it."""
        return self.outcome_columns if self.task_type.supervised else []

    @property
    def durations(self) -> list[str]:
        """The columns that hold lengths of time, and not dates."""
        return [] if self.start else self.time or []

    @property
    def clinical_columns(self) -> list[str]:
        """Every clinical column that it reads."""
        named = (self.outcome_columns, self.covariates, self.strata, self.where, self.subgroups, self.annotate or ())
        return [column for columns in named for column in columns]

    def check_clinical(self, clinical: ClinicalTable) -> None:
        """Raise InputError for what the training patients' clinical table shows before any omics is read."""
        check_distinct([*self.outcome_columns, *self.covariates, *self.strata], clinical)
        for column, condition in self.where.items():
            if isinstance(condition, list):
                check_held("where", column, condition, clinical)
        for column, level in self.reference.items():
            check_held("reference", column, [level], clinical)
        for column in self.subgroups:
            if (count := clinical.text(column).n_unique()) > MOST_LEVELS:
                raise InputError(
                    f"The column {column!r} has {count:,} values; `subgroups` takes {MOST_LEVELS} at most."
                )
        self.task_type.check_clinical(self, clinical)

    def read_labels(self, cohort: Cohort) -> Labels:
        """Every sample's outcome. Those outside `where` have none, and their cells are not read."""
        return self._labels(cohort, lambda chosen: self.task_type.read_labels(self, chosen))

    def read_external_labels(self, trained_as: "Task", cohort: Cohort, outputs: Outputs) -> Labels:
        """As `read_labels`, in the terms of a model with these `outputs` that was `trained_as` a task."""
        if absent := [column for column in self.where if not cohort.clinical.find(column)]:
            raise InputError(
                f"The model is for patients whose {describe(self.where)}, and {cohort.clinical.place} has no column "
                f"{examples(absent)}. Add it, so that only such patients are scored."
            )
        return self._labels(
            cohort, lambda chosen: self.task_type.read_external_labels(self, trained_as, chosen, outputs)
        )

    def _labels(self, cohort: Cohort, read: Callable[[Cohort], Labels]) -> Labels:
        labels = self._where(cohort, read) if self.where else read(cohort)
        clinical = cohort.clinical
        subgroups = {name: clinical.categories(name) for name in self.subgroups if clinical.find(name)}
        levels = {name: category_key(level) for name, level in self.reference.items()}
        return replace(labels, subgroups=labels.subgroups | subgroups, reference_levels=levels)

    def _where(self, cohort: Cohort, read: Callable[[Cohort], Labels]) -> Labels:
        kept, condition = meets(self.where, cohort), describe(self.where)
        if not kept.any():
            raise InputError(f"{cohort.clinical.place}: no patient with omics is left by `where`: {condition}.")
        labels = read(cohort.take(np.flatnonzero(kept))).spread(kept)
        left_out = [] if kept.all() else [f"`where` leaves {(~kept).sum():,} patients out of a task ({condition})"]
        note = f"`where` keeps the {kept.sum():,} patients whose {condition}"
        return replace(labels, notes=[note, *labels.notes], left_out=[*left_out, *labels.left_out])

    @field_validator("type")
    @classmethod
    def _is_a_type(cls, name: str) -> str:
        if name not in TASK_TYPES:
            raise ValueError(f"{name!r} is not a type of task. {suggest(name, TASK_TYPES)}")
        return name

    @field_validator("methods", mode="before")
    @classmethod
    def _by_name(cls, entries: Any) -> list[Method]:
        return [as_method(entry) for entry in (entries if isinstance(entries, list | tuple) else [entries])]

    @model_validator(mode="after")
    def _suits_its_type(self) -> Self:
        needed = self.task_type.required_keys
        allowed = self.task_type.optional_keys
        given = {key for key, field in Task.model_fields.items() if getattr(self, key) != field.default}
        if missing := needed - given:
            raise ValueError(f"a {self.type} task needs {examples(sorted(missing))}")
        for_any = {"type", "methods", "omics_alone", "where", *(["subgroups"] if self.task_type.supervised else [])}
        if extra := given - needed - allowed - for_any:
            raise ValueError(f"{examples(sorted(extra))} does not apply to a {self.type} task")
        self.task_type.check_settings(self)
        return self

    @model_validator(mode="after")
    def _suits_its_methods(self) -> Self:
        labels = Counter([*REFERENCES, *(method.for_task(self.task_type).label for method in self.methods)])
        if twice := [label for label, count in labels.items() if count > 1]:
            raise ValueError(f"the method name {examples(twice)} is taken; give each method its own `name`")
        coverage_is_set = self.coverage != Task.model_fields["coverage"].default
        if coverage_is_set and not any(method.is_conformal for method in self.methods):
            raise ValueError(
                "`coverage` is that of prediction sets and intervals, which only `auto` and `panel` give; "
                "add one to the methods, or remove `coverage`"
            )
        return self


def with_columns(settings: Mapping[str, Any], columns: Mapping[str, Any]) -> dict[str, Any]:
    """A saved task's settings with another cohort's `columns`. What described the old `time` goes with it.

    Examples
    --------
    >>> with_columns({"time": ["os"], "time_unit": "days"}, {"time": "os_months"})
    {'time': 'os_months'}
    """
    renamed = "time" in columns and np.ravel(columns["time"]).tolist() != settings.get("time")
    stale = ("start", "time_unit") if renamed else ()
    return {key: value for key, value in settings.items() if key not in stale} | dict(columns)


def as_method(entry: Any) -> Method:
    """The method that an entry of `methods` stands for: a name, or a mapping of options."""
    if isinstance(entry, Method):
        return entry
    options = dict(entry) if isinstance(entry, Mapping) else {"method": entry}
    name = options.setdefault("method", options.get("name"))
    if not isinstance(name, str) or name not in METHODS:
        raise ValueError(f"{name!r} is not a method. {suggest(str(name), METHODS)}")
    return METHODS[name].model_validate(options)
