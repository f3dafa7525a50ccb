"""The `validation` section of a study file."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from omistrata.errors import examples
from omistrata.study.fields import Section

DEFAULT_FOLDS = 5


class Validation(Section):
    """Who is held out. Choose one of the first five keys, which all tasks then share.

    Attributes
    ----------
    folds : int, default 5
        Folds that omistrata draws, stratified by the tasks' outcomes.
    fold_column : str, optional
        The clinical column that holds your own folds.
    site_column : str, optional
        Each of this column's values is held out in turn.
    split_column : str, optional
        One split, from a column of "train" and "test".
    test_fraction : float, optional
        One drawn split with this share held out, to the nearest 0.05.
    repeats : int, default 1
        How often the `folds` are drawn anew.
    group_column : str, optional
        Samples with one value stay in one fold. Samples of one patient always do.
    batch_column : str, optional
        Also predict the outcome from this column alone, and warn if that works.
    permutations : int, default 0
        Shuffle the outcomes this often, and refit every step that uses them, for p-values.
    """

    folds: Annotated[int, Field(ge=2, le=100)] = DEFAULT_FOLDS
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    fold_column: str | None = None
    site_column: str | None = None
    split_column: str | None = None
    test_fraction: Annotated[float, Field(ge=0.05, le=0.5)] | None = None
    group_column: str | None = None
    batch_column: str | None = None
    permutations: Annotated[int, Field(ge=0, le=100_000)] = 0

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        schemes = [key for key in ("fold_column", "site_column", "split_column", "test_fraction") if getattr(self, key)]
        if self.folds != DEFAULT_FOLDS:
            schemes.append("folds")
        if len(schemes) > 1:
            raise ValueError(f"choose one of {examples(schemes)}")
        if self.repeats > 1 and schemes and schemes != ["folds"]:
            raise ValueError(f"`repeats` needs folds that omistrata draws, and not {schemes[0]!r}")
        return self
