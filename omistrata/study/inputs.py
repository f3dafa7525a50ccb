"""The entries of a study file that name its omics and its clinical table."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from omistrata.preprocessing.normalisation import Scaling, Transform
from omistrata.readers.containers import is_mudata
from omistrata.readers.options import MatrixOptions, TableOptions
from omistrata.study.fields import OneOrMany, Path, Section, Source

PREPARING_KEYS = ("transform", "scaling", "lengths", "genes", "features")  # of an omics; the others say how to read it


class OmicsEntry(MatrixOptions, Section):
    """One omics of a study. It also takes the reading keys of `MatrixOptions`.

    Attributes
    ----------
    path : str or InMemory
        A file, or a folder with a file for each sample. In Python, also a data frame, an AnnData or a MuData.
    sequenced : str, optional
        A list of every sequenced sample, for a MAF, which omits those without mutations.
    transform : {"auto", "none", "log", "cpm", "tpm"}
        "auto" chooses from the training patients' values.
    scaling : {"feature", "sample", "minmax"}
        "sample" first standardises each sample over its features. "minmax" divides each centred feature by its range.
    lengths : str, optional
        A table of feature and length. It turns on TPM.
    genes : str, optional
        A table of feature and gene symbol, for enrichment, and to match probes with another cohort's genes.
    features : str or list of str, optional
        The only features to use: their ids, or a file with one on each line.
    """

    path: Source
    sequenced: Path | None = None
    transform: Transform = "auto"
    scaling: Scaling = "feature"
    lengths: Path | None = None
    genes: Path | None = None
    features: Annotated[list[str], Field(min_length=1)] | Path | None = None

    @property
    def annotation_files(self) -> dict[str, str]:
        """The files that describe its features, by key."""
        given = {key: getattr(self, key) for key in ("lengths", "genes", "features")}
        return {key: uri for key, uri in given.items() if isinstance(uri, str)}

    @model_validator(mode="after")
    def _tpm_has_lengths(self) -> Self:
        if self.transform == "tpm" and not self.lengths:
            raise ValueError("TPM needs gene lengths: set `lengths` to a table of feature and length, or use cpm")
        if self.lengths and self.transform not in ("auto", "tpm"):
            raise ValueError("`lengths` is only for `transform: tpm`")
        return self


class ClinicalEntry(TableOptions, Section):
    """The clinical table. It also takes the reading keys of `TableOptions`.

    Attributes
    ----------
    path : list of str or InMemory
        One table, or several that are joined on their shared id. In Python, each may be a data frame, or an AnnData
        or a MuData, which stands for its `obs`.
    id_column : str, optional
        The column of sample or patient ids. By default it is detected.
    """

    path: Annotated[list[Source], OneOrMany, Field(min_length=1)]
    id_column: str | None = None


def unpack_mudata(keys: Any) -> Any:
    """A cohort's keys, where a MuData as `omics` stands for its modalities, and by default its `obs` for `clinical`."""
    if not isinstance(keys, Mapping) or not is_mudata(keys.get("omics")):
        return keys
    mudata = keys["omics"]
    clinical = {"clinical": mudata.obs} if len(mudata.obs.columns) else {}
    return clinical | dict(keys) | {"omics": dict(mudata.mod)}
