"""Gather what should not decide a clustering, from the clinical table and the omics. Nothing here is fitted."""

from dataclasses import replace

import numpy as np

from omistrata.cohort.cohort import Cohort, Modality
from omistrata.cohort.feature_ids import feature_keys
from omistrata.cohort.labels import Labels
from omistrata.models.clustering.nuisances import Nuisance
from omistrata.pipelines.training.views import ViewFactory
from omistrata.tasks.clustering import NoOutcome

# Genes that men express in most tissues, as symbols, Ensembl ids and former symbols
Y_GENES = (
    *("RPS4Y1", "DDX3Y", "KDM5D", "EIF1AY", "UTY", "USP9Y", "ZFY", "JARID1D", "SMCY"),
    *("ENSG00000129824", "ENSG00000067048", "ENSG00000012817", "ENSG00000198692"),
    *("ENSG00000183878", "ENSG00000114374", "ENSG00000067646"),
)
XIST = ("XIST", "ENSG00000229807")


def with_nuisances(
    labels: Labels,
    cohort: Cohort,
    factories: dict[str, ViewFactory],
    batch_column: str | None = None,
    keep_batches: bool = False,
) -> Labels:
    """A clustering's labels, with the batch, cohort, sex, depths and missing omics of its patients.

    Parameters
    ----------
    labels : Labels
        Those of a task with an outcome are returned as they are.
    cohort : Cohort
    factories : dict of str to ViewFactory
        By omics.
    batch_column : str, optional
    keep_batches : bool
        Whether the batches' differences are to stay in the omics.

    Returns
    -------
    Labels
    """
    if not isinstance(labels.outcome, NoOutcome):
        return labels
    clinical, every_omics = cohort.clinical, list(factories)
    columns = {"batch": batch_column, "sex": clinical.find("sex", "gender"), "cohort": clinical.find("cohort")}
    removed = {"sex": True, "batch": not keep_batches, "cohort": False}  # cohorts are left to `align`
    nuisances = [
        Nuisance(
            name,
            clinical.categories(column),
            "category",
            every_omics if removed[name] else [],
            is_batch=name != "sex" and not keep_batches,
        )
        for name, column in columns.items()
        if column
    ]
    for name, factory in factories.items():
        modality = factory.modality
        if (maleness := _maleness(modality)) is not None:
            nuisances.append(Nuisance(f"sex (by the sex genes of {name})", maleness, "two groups", every_omics))
        if factory.ranges.take(modality.columns[modality.present]).kind == "counts":
            depths = _by_patient(np.log1p(factory.ranges.total.clip(0)), modality)
            nuisances.append(Nuisance(f"the sequencing depth of {name}", depths, "log", [name]))
    present = np.array([factory.modality.present for factory in factories.values()]).T
    pattern = np.unique(present, axis=0, return_inverse=True)[1].astype(str)
    nuisances.append(Nuisance("which omics a patient lacks", pattern, "category", []))
    return replace(labels, outcome=replace(labels.outcome, patients=np.arange(len(present)), nuisances=nuisances))


def _maleness(modality: Modality) -> np.ndarray | None:
    """Each patient's Y genes less their XIST, on a log scale. None if the omics has no Y gene."""
    omics = modality.omics
    keys = feature_keys(omics.features)
    if not keys.is_in(Y_GENES).any():
        return None
    signs = keys.is_in(Y_GENES).to_numpy().astype(int) - keys.is_in(XIST).to_numpy()
    total = np.zeros(len(omics.samples))
    for position in np.flatnonzero(signs):
        block, row = divmod(int(position), omics.rows_per_block)
        total += signs[position] * np.arcsinh(omics.block(block)[row])
    return _by_patient(total, modality)


def _by_patient(by_column: np.ndarray, modality: Modality) -> np.ndarray:
    return np.where(modality.present, by_column[modality.columns], np.nan)
