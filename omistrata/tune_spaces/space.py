"""A grid of settings. Candidates are drawn before any is tried, so a search is the same on any engine."""

from itertools import product
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, field_validator


class Space(BaseModel):
    """A list of values for each setting. A single value stands for a list of one."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @field_validator("*", mode="before")
    @classmethod
    def _listed(cls, values: Any) -> Any:
        if values == []:
            raise ValueError("give at least one value")
        return values if isinstance(values, list) else [values]

    def draw(self, count: int | None = None) -> list[dict[str, Any]]:
        """Settings to try: the first value of every setting, then other combinations in a fixed random order.

        Parameters
        ----------
        count : int, optional
            The most to draw. By default, the whole grid, in its own order.

        Returns
        -------
        list of dict

        Examples
        --------
        >>> from omistrata.tune_spaces.heads import AdaBoostSpace
        >>> AdaBoostSpace(trees=50).draw()
        [{'trees': 50, 'depth': 1}, {'trees': 50, 'depth': 3}]
        """
        settings = self.model_dump()
        grid = [dict(zip(settings, values)) for values in product(*settings.values())]
        if count is None or count >= len(grid):
            return grid
        return [
            grid[0],
            *(grid[index + 1] for index in np.random.default_rng(0).permutation(len(grid) - 1)[: count - 1]),
        ]
