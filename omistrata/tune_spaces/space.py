"""The values that each setting of one part of a method may take, and draws from them that need no results."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationInfo, field_validator

from omistrata.tune_spaces.ranges import Range

MOST_REDRAWS = 1000  # in search of settings that are new; a very narrow range may have none left

Settings = dict[str, Any]


class Space(BaseModel):
    """A list of values for each setting, or a `Range` where its type allows. One value stands for a list of one."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @field_validator("*", mode="before")
    @classmethod
    def _list_or_range(cls, values: Any, info: ValidationInfo) -> Any:
        """Check the form that was given, and no other, so that a fault gets one message."""
        annotation = cls.model_fields[str(info.field_name)].annotation
        takes_range = Range in get_args(annotation)
        list_type: Any = get_args(annotation)[0] if takes_range else annotation
        if isinstance(values, Mapping | Range):
            if not takes_range:
                raise ValueError("this setting takes a list of values, and no range")
            return _checked_range(dict(values), get_args(list_type)[0])
        if values == []:
            raise ValueError("give at least one value")
        return TypeAdapter(list_type).validate_python(values if isinstance(values, list) else [values])

    @property
    def has_range(self) -> bool:
        """Whether any setting is a range."""
        return any(isinstance(values, Range) for _, values in self)

    @property
    def size(self) -> float:
        """The number of combinations, which is infinite with a range of fractions."""
        return math.prod(values.size if isinstance(values, Range) else len(values) for _, values in self)

    @property
    def first(self) -> Settings:
        """The first value of each list, and the value of each range that is nearest to the published one."""
        defaults = type(self)()
        return {
            name: values.nearest(getattr(defaults, name)[0]) if isinstance(values, Range) else values[0]
            for name, values in self
        }

    def draw(self, count: int | None = None, seed: int = 0) -> list[Settings]:
        """Settings to try: `first`, then others that differ from it and from each other.

        Parameters
        ----------
        count : int, optional
            The most to draw. By default, every combination, which needs a finite `size`.
        seed : int
            Of the draws from a space with a range. Those from a grid of lists have one fixed order.

        Returns
        -------
        list of dict

        Examples
        --------
        >>> from omistrata.tune_spaces.heads import AdaBoostSpace
        >>> AdaBoostSpace(trees=50).draw()
        [{'trees': 50, 'depth': 1}, {'trees': 50, 'depth': 3}]
        >>> AdaBoostSpace(trees={"low": 10, "high": 80}).draw(3)[0]
        {'trees': 80, 'depth': 1}
        """
        if count is None or count >= self.size:
            return self._grid()
        if not self.has_range:
            first, *others = self._grid()
            return [first, *(others[index] for index in np.random.default_rng(0).permutation(len(others))[: count - 1])]
        random = np.random.default_rng(seed)
        drawn = [self.first]
        for settings in self._latin_hypercube(count - 1, random):
            drawn.append(self.unless_tried(settings, drawn, random))
        return drawn

    def sample(self, random: np.random.Generator) -> Settings:
        """One combination at random."""
        return self._at(random.random(len(type(self).model_fields)))

    def unless_tried(self, settings: Settings, tried: list[Settings], random: np.random.Generator) -> Settings:
        """These settings if they are new, and otherwise new ones at random."""
        for _ in range(MOST_REDRAWS):
            if settings not in tried:
                break
            settings = self.sample(random)
        return settings

    def _grid(self) -> list[Settings]:
        lists = self.model_dump()
        for name, values in self:
            if isinstance(values, Range):
                first = self.first[name]
                every = range(int(values.low), int(values.high) + 1)
                lists[name] = [first, *(value for value in every if value != first)]
        return [dict(zip(lists, values)) for values in product(*lists.values())]

    def _latin_hypercube(self, count: int, random: np.random.Generator) -> Iterator[Settings]:
        """Combinations in which each setting falls once in each of `count` equal parts of its values."""
        shares = [(random.permutation(count) + random.random(count)) / count for _ in type(self).model_fields]
        return map(self._at, np.transpose(shares))

    def _at(self, shares: np.ndarray) -> Settings:
        return {
            name: values.quantile(share) if isinstance(values, Range) else values[int(share * len(values))]
            for (name, values), share in zip(self, shares.tolist())
        }


def _checked_range(given: dict[str, Any], value_type: Any) -> Range:
    """A range whose ends have the type of the setting's values, and lie within its bounds."""
    if not {"low", "high"} <= set(given) <= set(Range.model_fields):
        raise ValueError("a range has `low`, `high` and perhaps `log`, as in {low: 1, high: 8, log: true}")
    ends = TypeAdapter(dict[str, value_type], config=ConfigDict(allow_inf_nan=False))
    return Range(**given | ends.validate_python({end: given[end] for end in ("low", "high")}))
