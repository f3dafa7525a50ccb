"""From an estimator's X to a study's omics, and from a fit's importances back to the columns of X."""

import numpy as np
import polars as pl

from omistrata.cohort import ids
from omistrata.cohort.gene_ids import Aliases, rows_among
from omistrata.estimators.inputs import EstimatorInput
from omistrata.explain.importance import ImportanceAccumulator
from omistrata.pipelines.cohorts.matrices import TRAINING, StudyOmics, study_omics
from omistrata.study.schema import Study


def prepared_omics(study: Study, data: EstimatorInput) -> dict[str, StudyOmics]:
    """Each of the study's omics, with its `features`, `lengths` and `gene_ids` applied."""
    return {
        name: study_omics(
            study, name, {"": data.stream(name).matrix()}, {TRAINING: None} if study.gene_ids or entry.features else {}
        )
        for name, entry in study.omics.items()
    }


def tissues_of(data: EstimatorInput) -> ids.Tissue:
    """The narrowest `samples` that keeps all of these, so that a saved model is given the same kinds of tissue."""
    samples = list(map(str, data.patients))
    narrower: tuple[ids.Tissue, ...] = ("primary", "tumour")
    return next((tissue for tissue in narrower if not any(ids.choose(samples, tissue)[1].values())), "all")


def feature_table(
    data: EstimatorInput, omics: dict[str, StudyOmics], importances: ImportanceAccumulator | None
) -> pl.DataFrame:
    """`omics`, `feature` and any `importance` of each omics column of X. One that the model never saw has 0."""
    tables = []
    for name, frame in data.omics.items():
        features = [str(feature).strip() for feature in frame.columns]
        table = pl.DataFrame({"omics": name, "feature": features})
        if importances:
            table = table.with_columns(importance=_mean_shap(importances, name, features, omics.get(name)))
        tables.append(table)
    return pl.concat(tables)


def _mean_shap(
    importances: ImportanceAccumulator, name: str, features: list[str], omics: StudyOmics | None
) -> np.ndarray:
    if omics is None or name not in importances.size:
        return np.zeros(len(features))
    of_model = importances.size[name].mean(axis=1, dtype=float) / importances.patients
    if features == omics.training.features:
        return of_model
    by_gene = rows_among((omics.aliases or Aliases([], [])).rename(features), omics.training.features)
    by_id = {feature: row for row, feature in enumerate(omics.training.features)}
    rows = np.array([by_id.get(feature, row) for feature, row in zip(features, by_gene)])
    return np.where(rows >= 0, of_model[rows], 0)
