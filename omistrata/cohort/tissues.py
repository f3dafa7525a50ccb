"""Whether the default of primary tumours suits a cohort. Most of TCGA's melanomas, for one, are metastases."""

from collections.abc import Mapping

from omistrata.cohort import ids
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.join import find_id_column
from omistrata.errors import InputError
from omistrata.storage.matrix import OmicsMatrix

FEWEST_LOST = 5  # patients, before it is worth asking


def loss_to_primary(
    omics: Mapping[str, OmicsMatrix], clinical: ClinicalTable | None, id_column: str | None = None
) -> str | None:
    """Say which omics would lose most of its patients to `samples: primary`, if any would.

    Parameters
    ----------
    omics : dict of str to OmicsMatrix
    clinical : ClinicalTable or None
        Only its patients count.
    id_column : str, optional
    """
    listed = clinical and clinical.text(id_column or find_id_column(clinical, omics)).drop_nulls().to_list()
    tissues: tuple[ids.Tissue, ...] = ("primary", "tumour")
    in_table = {tissue: set(ids.choose(listed, tissue)[0]) for tissue in tissues} if listed else {}
    for name, matrix in omics.items():
        in_omics = {tissue: set(ids.choose(matrix.samples, tissue)[0]) for tissue in tissues}
        n_primary, n_tumour = (len(keys & in_table.get(tissue, keys)) for tissue, keys in in_omics.items())
        if (n_lost := n_tumour - n_primary) > n_primary and n_lost >= FEWEST_LOST:
            return f"{n_lost:,} of the {n_tumour:,} patients with {name} have only a metastasis or a recurrence"
    return None


def check_mostly_primary(
    omics: Mapping[str, OmicsMatrix], clinical: ClinicalTable | None, id_column: str | None = None
) -> None:
    """Refuse to leave out most of a cohort by default. The arguments are as for `loss_to_primary`."""
    if loss := loss_to_primary(omics, clinical, id_column):
        raise InputError(
            f"{loss}, and by default only primary tumours are used. "
            "Set `samples: tumour` in the study to use those too, or `samples: primary` to leave them out."
        )
