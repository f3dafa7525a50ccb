"""A cohort of the study file."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from omistrata.preprocessing.cohort_effects.aligner import Align
from omistrata.study.fields import Name, OrJustPath, Section
from omistrata.study.inputs import ClinicalEntry, OmicsEntry, unpack_mudata

COHORT_COLUMN = "cohort"  # which the clinical table gains
MOST_OMICS = 20

OmicsEntries = Annotated[dict[Name, Annotated[OmicsEntry, OrJustPath]], Field(max_length=MOST_OMICS)]


class CohortEntry(Section):
    """One cohort, with its own files and its own words.

    Attributes
    ----------
    omics : dict of str to OmicsEntry or path
        Those of one name are matched across the cohorts. A cohort may lack some.
    clinical : ClinicalEntry or path, optional
    role : {"train", "external"}
        Training cohorts are pooled. An external one gives training its feature names, and nothing else.
    columns : dict of str to str
        For a column that the study names, this cohort's name for it.
    classes : dict of str to str or None
        For a class of this cohort, the study's name for it, or None to leave its patients out of the task.
    time_unit : {"days", "weeks", "months", "years"}, optional
        Of this cohort's survival times, where their column's name does not say.
    align : {"auto", "cohort", "sample", "none"}, optional
        For an external cohort, in place of the study's.
    case_mix : {"same"}, optional
        Vouches that the cohort holds the same kinds of patient as the training cohorts, so that it is not checked.
    """

    omics: Annotated[OmicsEntries, Field(min_length=1)]
    clinical: Annotated[ClinicalEntry, OrJustPath] | None = None
    role: Literal["train", "external"] = "train"
    columns: dict[str, str] = {}
    classes: dict[str, str | None] = {}
    time_unit: Literal["days", "weeks", "months", "years"] | None = None
    align: Align | None = None
    case_mix: Literal["same"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_mudata(cls, keys: Any) -> Any:
        return unpack_mudata(keys)

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        if self.align and self.role == "train":
            raise ValueError("`align` of one cohort is for `role: external`; training cohorts follow the study's")
        if self.clinical is None and (self.columns or self.classes or self.time_unit):
            raise ValueError("`columns`, `classes` and `time_unit` need a `clinical` table")
        return self
