"""Know a training sample again by its values, whatever its id, without saving those values."""

import numpy as np

from omistrata.cohort import ids
from omistrata.cohort.cohort import Cohort
from omistrata.storage.matrix import OmicsMatrix
from omistrata.storage.records import digest

SIGNED_FEATURES = 32


def signatures(omics: OmicsMatrix, columns: np.ndarray) -> list[str]:
    """A hash of each sample's first values, by which to know it again; empty if they are too plain for that.

    Parameters
    ----------
    omics : OmicsMatrix
    columns : ndarray of int, of shape (n_samples,)

    Returns
    -------
    list of str
    """
    values = np.nan_to_num(omics.block(0)[:SIGNED_FEATURES, columns].T)
    return [digest(row)[:16] if len(set(row)) >= SIGNED_FEATURES // 4 else "" for row in values]


def public_signatures(cohort: Cohort) -> list[str]:
    """A hash of each sample's patient, if that has a public accession such as a TCGA barcode; else empty."""
    keys = [key.removeprefix("=") for key in cohort.patients()]
    return [digest(ids.patient(key))[:16] if ids.is_public(key) else "" for key in keys]
