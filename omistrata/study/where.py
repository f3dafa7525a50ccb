"""A task's `where`: the patients whom it is about."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from omistrata.cohort.clinical import ClinicalTable, category_key
from omistrata.cohort.cohort import Cohort
from omistrata.errors import InputError, suggest
from omistrata.study.fields import Section


class NumberRange(Section):
    """The numbers from `min` to `max`, both included. One end may be open."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _holds_some_number(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a range needs `min`, `max` or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self

    def __str__(self) -> str:
        ends = {"at least": self.min, "at most": self.max}
        return " and ".join(f"{words} {end:g}" for words, end in ends.items() if end is not None)

    def holds(self, numbers: np.ndarray) -> np.ndarray:
        """False for NaN."""
        lowest = -np.inf if self.min is None else self.min
        highest = np.inf if self.max is None else self.max
        return (lowest <= numbers) & (numbers <= highest)


def _as_texts(given: Any) -> list[Any]:
    values = given if isinstance(given, list | tuple) else [given]
    return [str(value) if isinstance(value, bool) else value for value in values]


Condition = Annotated[
    Annotated[NumberRange, Tag("range")]
    | Annotated[list[str], Field(min_length=1), BeforeValidator(_as_texts), Tag("values")],
    Discriminator(lambda given: "range" if isinstance(given, Mapping | NumberRange) else "values"),
]


def meets(where: Mapping[str, Condition], cohort: Cohort) -> np.ndarray:
    """Whether each sample meets every condition. A missing value meets none."""
    kept = np.ones(len(cohort.samples), bool)
    for column, condition in where.items():
        if isinstance(condition, NumberRange):
            kept &= condition.holds(cohort.clinical.numbers(column, cohort.samples))
        else:
            values = np.array([category_key(value) for value in cohort.clinical.categories(column).tolist()])
            kept &= np.isin(values, [category_key(value) for value in condition]) & (values != "")
    return kept


def describe(where: Mapping[str, Condition]) -> str:
    """The conditions in words.

    Examples
    --------
    >>> describe({"stage": ["I", "II"], "age": NumberRange(min=50)})
    'stage is I or II, and age is at least 50'
    """
    return ", and ".join(
        f"{column} is {condition if isinstance(condition, NumberRange) else ' or '.join(condition)}"
        for column, condition in where.items()
    )


def check_held(key: str, column: str, values: list[str], clinical: ClinicalTable) -> None:
    """Refuse a value of the task's `key` that the column never holds, as it is probably misspelt."""
    held = sorted(set(clinical.categories(column).tolist()) - {""})
    for value in values:
        if category_key(value) not in map(category_key, held):
            raise InputError(
                f"{clinical.place}, column {column!r} never holds the `{key}` value {value!r}. {suggest(value, held)}"
            )
