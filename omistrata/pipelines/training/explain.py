"""SHAP values of every feature, for the predictions of held-out patients and for the final latents.

Jobs attribute a model's outputs to its projections, and one pass over the shards carries that back to the features.
"""

from dataclasses import replace
from operator import getitem
from typing import Any

import numpy as np
import polars as pl

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.explain.association import Association
from omistrata.explain.attribution import AttributionSummary, FeatureAttribution, Importance, Reasons
from omistrata.explain.biomarkers import latent_table
from omistrata.explain.importance import ImportanceAccumulator
from omistrata.explain.shapley import KERNEL_FEATURES, explain_latents
from omistrata.models.encoders import AUTOENCODERS
from omistrata.models.multi_omics_encoder import Encoder
from omistrata.models.predictor import Model
from omistrata.models.training_set import PatientData
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.training.folds import FoldFit
from omistrata.preprocessing.assay import omics_behind
from omistrata.preprocessing.blocks import BlockAggregator, Nothing
from omistrata.preprocessing.projection import Attribution
from omistrata.preprocessing.sample_space import SampleSpacePCA
from omistrata.storage.matrix import OmicsMatrix
from omistrata.storage.records import find

# Patients explained in each fold
EXACT_PATIENTS = 64
APPROXIMATE_PATIENTS = 24
LATENT_PATIENTS = 12
# More patients than those get reasons, where the SHAP values are exact and the omics are not too wide
FEWEST_WITH_REASONS, MOST_WITH_REASONS = 96, 250
REASON_VALUES = 20_000_000  # patients × features
REASONS = 3  # for each patient

# "attributions", a list of Attribution; "explained", the positions of their patients; for an encoder, "latents"; and
# for a model, "calls", an Explanation of each patient's own call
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
    reasons = []
    if len(candidates):
        supervised = fold_fit.spec.params.type.supervised
        with_reasons = supervised and fold_fit.fold.split.repeat == 1
        drawn = _drawn(candidates, len(candidates) if with_reasons else EXACT_PATIENTS)
        rows = np.sort(drawn)
        counts = _most_with_reasons(fold_fit), APPROXIMATE_PATIENTS if supervised else EXACT_PATIENTS
        call = Call(_attribute_outputs, model, fold_fit.patients(rows), np.searchsorted(rows, drawn), *counts)
        explanation = Job("explain", f"explaining {fold_fit}", call, stored=True)
        summaries = {name: _summary(fold_fit, name, explanation, rows) for name in fold_fit.omics}
        reasons = [_reasons(fold_fit, name, explanation, rows) for name in fold_fit.omics if with_reasons]
    call_of_all = Call(_importances, model, explanation, summaries, tests, latents, reasons)
    return Job("collect", f"the importances of {fold_fit}", call_of_all)


def _explained_rows(fold_fit: FoldFit) -> np.ndarray:
    """The task's held-out patients. Clusters are numbered anew in each fold, so there it is the final model's own."""
    split = fold_fit.fold.split
    if fold_fit.spec.params.type.supervised:
        return split.test[fold_fit.spec.labels.known[split.test]]
    return fold_fit.rows if split.final else split.train[:0]


def _most_with_reasons(fold_fit: FoldFit) -> int:
    n_features = sum(fold_fit.fold.views[name].omics.n_features for name in fold_fit.omics)
    return int(np.clip(REASON_VALUES // n_features, FEWEST_WITH_REASONS, MOST_WITH_REASONS))


def _drawn(rows: np.ndarray, count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows)[:count]


def _summary(
    fold_fit: FoldFit, omics: str, explanation: Deferred[Explanation], rows: np.ndarray, n_reasons: int = 0
) -> Deferred[Any]:
    """An `AttributionSummary`, or with `n_reasons` what `Reasons` gives. None if the model does not use the omics."""
    fold = fold_fit.fold
    call = Call(_to_features, omics, explanation, fold.columns(omics, rows), fold.pcas[omics], n_reasons)
    return Aggregate("attribute", fold.views[omics], Job("attribute", f"explaining {fold_fit}", call), stored=True)


def _reasons(
    fold_fit: FoldFit, omics: str, explanation: Deferred[Explanation], rows: np.ndarray
) -> Deferred[pl.DataFrame]:
    fold = fold_fit.fold
    calls: Deferred[Any] = Call(getitem, explanation, "calls")
    largest = _summary(fold_fit, omics, calls, rows, REASONS)
    patients = np.where(fold.columns(omics, rows) >= 0, rows, -1)
    return Call(_reason_table, omics, fold.views[omics].omics, patients, calls, largest)


def _reason_table(
    name: str, omics: OmicsMatrix, patients: np.ndarray, calls: Explanation, largest: tuple[np.ndarray, ...] | None
) -> pl.DataFrame:
    """A row for each reason of the explained `patients`, among whom -1 stands for one who lacks this omics."""
    if largest is None:
        return pl.DataFrame()
    features, values = largest
    explained = patients[calls["explained"]]
    columns = {
        "patient": np.repeat(explained[explained >= 0], features.shape[1]),
        "omics": omics_behind(name),
        "feature": [omics.features[feature] for feature in features.ravel()],
        "shap": values.ravel().astype(np.float32),
    }
    return pl.DataFrame(columns)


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


def _attribute_outputs(model: Model, patients: PatientData, order: np.ndarray, most: int, fewer: int) -> Explanation:
    """The outputs of the first patients in a random `order`, and the calls of those and of others, up to `most`.

    Among classes, those others are the closest calls. A model that needs kernel SHAP explains `fewer`, and no others.
    """
    exact = model.predictor.exact
    averaged, others = (order[:EXACT_PATIENTS], order[EXACT_PATIENTS:]) if exact else (order[:fewer], order[:0])
    room = most - len(averaged)
    if len(others) > room and len(model.outputs.names) > 1:
        scores = np.sort(model.predictor.scores(patients.take(others).inputs(model)), axis=1)
        others = others[np.argsort(scores[:, -1] - scores[:, -2], kind="stable")]
    explained = np.union1d(averaged, others[:room])
    inputs = patients.take(explained).inputs(model)
    attributions = model.predictor.explain(inputs)
    called = model.outputs.called(model.predictor.scores(inputs))[:, None, None]
    unit, kept = model.outputs.score_unit, np.isin(explained, averaged)
    of_calls = [replace(one, values=unit * np.take_along_axis(one.values, called, 2)) for one in attributions]
    return {
        "attributions": [replace(one, values=one.values[kept]) for one in attributions],
        "explained": explained[kept],
        "calls": {"attributions": of_calls, "explained": explained},
    }


def _attribute_latents(model: Model, patients: PatientData, omics: str) -> Explanation:
    encoder = next(encoder for encoder in find(model, Encoder) if encoder.projection.omics == omics)
    modality = patients.omics[omics]
    few_features = encoder.projection.features is not None and modality.n_features <= KERNEL_FEATURES
    inputs = PatientData(patients.size, {omics: modality}).inputs(encoder)
    latents, attribution = explain_latents(encoder, inputs, modality.values if few_features else None)
    return {"attributions": [attribution], "explained": np.arange(patients.size), "latents": latents}


def _to_features(
    omics: str, explanation: Explanation, columns: np.ndarray, pca: SampleSpacePCA, n_reasons: int
) -> BlockAggregator:
    """The pass for one omics, if it is attributed to and some of the explained patients have it."""
    attributions: list[Attribution] = [one for one in explanation["attributions"] if one.projection.omics == omics]
    columns = columns[explanation["explained"]]
    present = np.flatnonzero(columns >= 0)
    if not attributions or not len(present):
        return Nothing()
    by_feature = FeatureAttribution.of(attributions, present, columns[present], pca.dual)
    return Reasons(n_reasons, by_feature) if n_reasons else Importance(by_feature)


def _importances(
    model: Model,
    explanation: Explanation | None,
    summaries: dict[str, AttributionSummary | None],
    associations: dict[str, Association],
    latents: list[pl.DataFrame],
    reasons: list[pl.DataFrame],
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
        reasons=[_largest(pl.concat(listed))] if (listed := [one for one in reasons if one.height]) else [],
    )


def _largest(reasons: pl.DataFrame) -> pl.DataFrame:
    """Each patient's largest reasons over all omics."""
    ordered = reasons.filter(pl.col("shap") != 0).sort("patient", -pl.col("shap").abs(), maintain_order=True)
    return ordered.group_by("patient", maintain_order=True).head(REASONS)
