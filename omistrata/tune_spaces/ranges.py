"""A range of numbers, which a study may give for a setting in place of a list."""

import math
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

DIGITS = 3  # significant ones in a drawn value, so that it can be read and typed


class Range(BaseModel):
    """Every number from `low` to `high`, both included. If they are of type int, every whole number.

    Attributes
    ----------
    low, high : int or float
    log : bool
        Whether values are spread evenly in their logarithm.

    Examples
    --------
    >>> Range(low=0.01, high=1.0, log=True).quantile(0.5), Range(low=1, high=3).quantile(0.7)
    (0.1, 3)
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _spans_something(self) -> Self:
        if self.low >= self.high:
            raise ValueError("`low` must be below `high`; to fix a setting, give one value")
        if self.log and self.low <= 0:
            raise ValueError("with `log`, `low` must be above 0")
        return self

    @property
    def is_whole(self) -> bool:
        """Whether it holds only whole numbers."""
        return isinstance(self.low, int) and isinstance(self.high, int)

    @property
    def size(self) -> float:
        """The number of its values, which is infinite unless they are whole."""
        return self.high - self.low + 1 if self.is_whole else math.inf

    def nearest(self, value: float) -> float:
        """The nearest value in the range, rounded."""
        rounded = round(value) if self.is_whole else float(f"{value:.{DIGITS}g}")
        return min(max(rounded, self.low), self.high)

    def quantile(self, share: float) -> float:
        """The value that has this share of the range below it."""
        margin = 0.5 if self.is_whole else 0  # so that rounding gives the ends their full share
        low, high = self.low - margin, self.high + margin
        return self.nearest(low * (high / low) ** share if self.log else low + share * (high - low))
