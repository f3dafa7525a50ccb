"""SHAP values of every feature, for the predictions of held-out patients and for the final latents.

Jobs attribute a model's outputs to its projections, and one pass over the shards carries that back to the features.
"""

from operator import getitem
from typing import Any

import numpy as np
import polars as pl

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.explain.association import Association
from omistrata.explain.attribution import AttributionSummary, FeatureAttribution, Importance
from omistrata.explain.biomarkers import latent_table
from omistrata.explain.importance import ImportanceAccumulator
from omistrata.explain.shapley import KERNEL_FEATURES, explain_latents
from omistrata.models.encoders import AUTOENCODERS
from omistrata.models.multi_omics_encoder import Encoder
from omistrata.models.predictor import Model
from omistrata.models.training_set import PatientData
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.training.folds import FoldFit
from omistrata.preprocessing.blocks import BlockAggregator, Nothing
from omistrata.preprocessing.projection import Attribution
from omistrata.preprocessing.sample_space import SampleSpacePCA
from omistrata.storage.matrix import OmicsMatrix
from omistrata.storage.records import find

# Patients explained in each fold
EXACT_PATIENTS = 64
APPROXIMATE_PATIENTS = 24
LATENT_PATIENTS = 12

# "attributions", a list of Attribution; "explained", the positions of their patients; and for an encoder, "latents"
Explanation = dict[str, Any]


def explain_model(
    fold_fit: FoldFit, model: Deferred[Model], tests: dict[str, Deferred[Association]]
) -> Deferred[ImportanceAccumulator]:
    """What one fit adds to its method's importances.

    Parameters
    ----------
    fold_fit : FoldFit
    model : Deferred of Model
    tests : dict
        From `plan_score_tests`, for a fit on all patients. They share the pass over the shards.
    """
    autoencoded = [config.omics[0] for config in fold_fit.encoder_configs if config.kind in AUTOENCODERS]
    latents = [_latents(fold_fit, model, name) for name in autoencoded if fold_fit.fold.split.final]
    return _explain(fold_fit, model, _explained_rows(fold_fit), tests, latents)


def explain_on_training(fold_fit: FoldFit, model: Deferred[Model]) -> Deferred[ImportanceAccumulator]:
    """The importances of a fit that holds nobody out, from its own training patients."""
    return _explain(fold_fit, model, fold_fit.rows, {}, [])


def _explain(
    fold_fit: FoldFit,
    model: Deferred[Model],
    candidates: np.ndarray,
    tests: dict[str, Deferred[Association]],
    latents: list[Deferred[pl.DataFrame]],
) -> Deferred[ImportanceAccumulator]:
    explanation = None
    summaries = {}
    if len(candidates):
        rows = np.sort(_drawn(candidates, EXACT_PATIENTS))
        fewer = np.isin(rows, _drawn(candidates, APPROXIMATE_PATIENTS)) | (not fold_fit.spec.params.type.supervised)
        call = Call(_attribute_outputs, model, fold_fit.patients(rows), np.flatnonzero(fewer))
        explanation = Job("explain", f"explaining {fold_fit}", call, stored=True)
        summaries = {name: _summary(fold_fit, name, explanation, rows) for name in fold_fit.omics}
    call_of_all = Call(_importances, model, explanation, summaries, tests, latents)
    return Job("collect", f"the importances of {fold_fit}", call_of_all)


def _explained_rows(fold_fit: FoldFit) -> np.ndarray:
    """The task's held-out patients. Clusters are numbered anew in each fold, so there it is the final model's own."""
    split = fold_fit.fold.split
    if fold_fit.spec.params.type.supervised:
        return split.test[fold_fit.spec.labels.known[split.test]]
    return fold_fit.rows if split.final else split.train[:0]


def _drawn(rows: np.ndarray, count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows)[:count]


def _summary(
    fold_fit: FoldFit, omics: str, explanation: Deferred[Explanation], rows: np.ndarray
) -> Deferred[AttributionSummary | None]:
    fold = fold_fit.fold
    call = Call(_to_features, omics, explanation, fold.columns(omics, rows), fold.pcas[omics])
    return Aggregate("attribute", fold.views[omics], Job("attribute", f"explaining {fold_fit}", call), stored=True)


def _latents(fold_fit: FoldFit, model: Deferred[Model], omics: str) -> Deferred[pl.DataFrame]:
    fold = fold_fit.fold
    rows = np.sort(_drawn(fold.rows[omics], LATENT_PATIENTS))
    call = Call(_attribute_latents, model, fold_fit.patients(rows), omics)
    explanation = Job("explain", f"explaining the latents of {fold_fit}", call, stored=True)
    summary = _summary(fold_fit, omics, explanation, rows)
    features = Call(_feature_ids, fold.views[omics].omics)
    return Call(latent_table, omics, features, Call(getitem, explanation, "latents"), summary, len(rows))


def _feature_ids(omics: OmicsMatrix) -> list[str]:
    return omics.features


def _attribute_outputs(model: Model, patients: PatientData, fewer: np.ndarray) -> Explanation:
    """A model that needs kernel SHAP explains only the patients at `fewer`."""
    explained = np.arange(patients.size) if model.predictor.exact else fewer
    return {"attributions": model.predictor.explain(patients.take(explained).inputs(model)), "explained": explained}


def _attribute_latents(model: Model, patients: PatientData, omics: str) -> Explanation:
    encoder = next(encoder for encoder in find(model, Encoder) if encoder.projection.omics == omics)
    modality = patients.omics[omics]
    few_features = encoder.projection.features is not None and modality.n_features <= KERNEL_FEATURES
    inputs = PatientData(patients.size, {omics: modality}).inputs(encoder)
    latents, attribution = explain_latents(encoder, inputs, modality.values if few_features else None)
    return {"attributions": [attribution], "explained": np.arange(patients.size), "latents": latents}


def _to_features(omics: str, explanation: Explanation, columns: np.ndarray, pca: SampleSpacePCA) -> BlockAggregator:
    """The pass for one omics, if it is attributed to and some of the explained patients have it."""
    attributions: list[Attribution] = [one for one in explanation["attributions"] if one.projection.omics == omics]
    columns = columns[explanation["explained"]]
    present = np.flatnonzero(columns >= 0)
    if not attributions or not len(present):
        return Nothing()
    return Importance(FeatureAttribution.of(attributions, present, columns[present], pca.dual))


def _importances(
    model: Model,
    explanation: Explanation | None,
    summaries: dict[str, AttributionSummary | None],
    associations: dict[str, Association],
    latents: list[pl.DataFrame],
) -> ImportanceAccumulator:
    found = {name: summary for name, summary in summaries.items() if summary}
    return ImportanceAccumulator(
        outputs=model.outputs.names,
        exact=model.predictor.exact,
        size={name: summary.size for name, summary in found.items()},
        trend={name: summary.trend for name, summary in found.items()},
        associations=associations,
        patients=len(explanation["explained"]) if explanation else 0,
        latents=latents,
    )
