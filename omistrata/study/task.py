"""A task of the study file."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, SerializeAsAny, field_validator, model_validator

from omistrata.errors import examples, suggest
from omistrata.methods import METHODS
from omistrata.methods.auto import Auto
from omistrata.methods.method import Method
from omistrata.study.fields import ColumnNames, OneOrMany, Section
from omistrata.tasks import TASK_TYPES
from omistrata.tasks.task_type import TaskParams, TaskType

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
    event : str, optional
        The column that tells an event from censoring.
    event_value : list of str, optional
        The values that mean an event, where the column does not say so plainly.
    follow_up : float, optional
        Everyone is censored at this time.
    times : list of float
        The times at which to give survival probabilities.
    groups : int, optional
        The number of risk groups, 2 (the default) or 3; or of clusters, by default chosen from the data.
    covariates : list of str
        Clinical columns that every model gets, and that the omics must add to.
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
    event: str | None = None
    event_value: ColumnNames | None = None
    follow_up: PositiveFloat | None = None
    times: Annotated[list[PositiveFloat], OneOrMany] = []
    groups: Annotated[int, Field(ge=2, le=20)] | None = None
    covariates: ColumnNames = []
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
        return TaskParams(self.task_type, self.groups, self.coverage, tuple(self.times), self.calls)

    @property
    def outcome_columns(self) -> list[str]:
        """The clinical columns that hold the outcome."""
        return [name for name in (self.target, *(self.time or ()), self.event) if name]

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
        if extra := given - needed - allowed - {"type", "methods", "omics_alone"}:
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


def as_method(entry: Any) -> Method:
    """The method that an entry of `methods` stands for: a name, or a mapping of options."""
    if isinstance(entry, Method):
        return entry
    options = dict(entry) if isinstance(entry, Mapping) else {"method": entry}
    name = options.setdefault("method", options.get("name"))
    if not isinstance(name, str) or name not in METHODS:
        raise ValueError(f"{name!r} is not a method. {suggest(str(name), METHODS)}")
    return METHODS[name].model_validate(options)
