"""What the pipeline asks of a method. Each step is a plain function of its arguments."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from omistrata.models.codebook import Codebook
from omistrata.models.encoders import Plan
from omistrata.models.learners import Recipe
from omistrata.models.patients import Lesson
from omistrata.models.predictor import Fit
from omistrata.models.search import Coded, Trial


@dataclass(frozen=True)
class Aims:
    """A task's settings that bear on fitting."""

    type: str
    groups: int | None = None
    coverage: float = 0.9
    times: tuple[float, ...] = ()
    calls: str = "likeliest"


@dataclass(frozen=True)
class Shape:
    width: int
    kind: str
    patients: int  # in training


@dataclass
class Search:
    """What the earlier steps made, for methods that have encoders."""

    codebook: Codebook
    coded: Coded
    trials: list[Trial]


class Method(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    types: ClassVar[tuple[str, ...]] = ("classification", "regression", "survival")

    method: str
    name: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    omics: Annotated[list[str], Field(min_length=1)] | None = None
    inner_folds: Annotated[int, Field(ge=2, le=20)] = 3

    @property
    def label(self) -> str:
        return self.name or self.method

    def for_task(self, type: str) -> "Method":
        """The method that serves this type of task, or a ValueError that says why none does."""
        if type not in self.types:
            raise ValueError(f"{self.method} does not do {type}; it does {', '.join(self.types)}")
        return self

    def recipes(self, type: str, omics: list[str]) -> list[Recipe]:
        """Learners that read features. They get a ranking of features for each inner fold."""
        return []

    def plans(self, shapes: dict[str, Shape]) -> list[Plan]:
        """The encoders to fit."""
        return []

    @property
    def joint_attention(self) -> str | None:
        return None

    def candidates(self, aims: Aims) -> list[dict[str, Any]]:
        return []

    def trial(self, coded: Coded, candidate: dict[str, Any], aims: Aims) -> list[Trial]:
        return []

    def fit(self, lesson: Lesson, aims: Aims, search: Search | None) -> Fit:
        raise NotImplementedError
