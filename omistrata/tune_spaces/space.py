"""A grid of settings. Candidates are drawn before any is tried, so a search is the same on any engine."""

from itertools import product
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, field_validator


class Space(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @field_validator("*", mode="before")
    @classmethod
    def _listed(cls, values: Any) -> Any:
        if values == []:
            raise ValueError("give at least one value")
        return values if isinstance(values, list) else [values]

    def draw(self, count: int | None = None) -> list[dict[str, Any]]:
        """The first value of every setting, then others in a fixed random order."""
        settings = self.model_dump()
        grid = [dict(zip(settings, values)) for values in product(*settings.values())]
        if count is None or count >= len(grid):
            return grid
        return [grid[0], *(grid[at + 1] for at in np.random.default_rng(0).permutation(len(grid) - 1)[: count - 1])]
