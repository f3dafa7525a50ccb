"""SHAP values of every feature, for the predictions of held-out patients and for the final latents.

Jobs attribute a model's outputs to its projections, and one pass over the shards carries that back to the features.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omistrata.actors.engine import Job
from omistrata.explain.attribution import FeatureAttribution, Importance
from omistrata.explain.biomarkers import latent_table
from omistrata.explain.importance import ImportanceAccumulator
from omistrata.explain.shapley import KERNEL_FEATURES, explain_latents
from omistrata.models.multi_omics_encoder import Encoder
from omistrata.models.predictor import Model
from omistrata.models.training_set import PatientData
from omistrata.pipelines.experiment import ModelSpec
from omistrata.pipelines.runner import BlockRequest, Runner
from omistrata.pipelines.training.fit import FittedModel
from omistrata.pipelines.training.folds import FoldData, FoldFit
from omistrata.preprocessing.projection import Attribution
from omistrata.storage.records import find

# Patients explained in each fold
EXACT_PATIENTS = 64
APPROXIMATE_PATIENTS = 24
LATENT_PATIENTS = 12


@dataclass(frozen=True, eq=False)
class _Autoencoder:
    """One omics' autoencoder in a final fit, and the patients on whom its latents are explained."""

    fold_fit: FoldFit
    omics: str
    encoder: Encoder
    rows: np.ndarray


def explain_models(
    fitted: dict[FoldFit, FittedModel],
    tests: dict[tuple[FoldFit, str], BlockRequest],
    earlier: dict[ModelSpec, ImportanceAccumulator],
    runner: Runner,
) -> dict[ModelSpec, ImportanceAccumulator]:
    """Explain the requested models of the first repeat and of the final split.

    Parameters
    ----------
    fitted : dict of FoldFit to FittedModel
    tests : dict
        From `plan_score_tests`. They share the pass over the shards.
    earlier : dict of ModelSpec to ImportanceAccumulator
        The totals of earlier rounds.
    runner : Runner

    Returns
    -------
    dict of ModelSpec to ImportanceAccumulator
        The totals with these fits added.
    """
    models = {
        fold_fit: fit.model
        for fold_fit, fit in fitted.items()
        if fold_fit.spec.requested and fold_fit.fold.split.repeat < 2
    }
    rows = {fold_fit: _explained_rows(fold_fit, model) for fold_fit, model in models.items()}
    explained = [fold_fit for fold_fit in models if len(rows[fold_fit])]
    autoencoders = [autoencoder for fold_fit in models for autoencoder in _autoencoders(fold_fit, models[fold_fit])]

    jobs: dict[object, Job] = {}
    for fold_fit in explained:
        arguments = (models[fold_fit], fold_fit.patients(rows[fold_fit]))
        jobs[fold_fit] = Job(f"explaining {fold_fit}", _attribute_outputs, arguments)
    jobs |= {autoencoder: _latent_job(autoencoder) for autoencoder in autoencoders}
    attributions = runner.jobs("explain", jobs)

    requests: dict[tuple[str, Any, str], BlockRequest] = {}
    for fold_fit in explained:
        by_omics = _importance_requests(fold_fit.fold, attributions[fold_fit], rows[fold_fit])
        requests |= {("output", fold_fit, name): request for name, request in by_omics.items()}
    for autoencoder in autoencoders:
        _, attribution = attributions[autoencoder]
        by_omics = _importance_requests(autoencoder.fold_fit.fold, [attribution], autoencoder.rows)
        requests["latent", autoencoder, autoencoder.omics] = by_omics[autoencoder.omics]
    requests |= {("test", fold_fit, name): request for (fold_fit, name), request in tests.items()}
    summaries: dict[tuple[str, Any], dict[str, Any]] = {}  # by kind and owner, then by omics
    for (kind, owner, name), summary in runner.scan("attribute", requests).items():
        summaries.setdefault((kind, owner), {})[name] = summary

    totals = dict(earlier)
    for fold_fit, model in models.items():
        total = totals.get(fold_fit.spec) or ImportanceAccumulator(model.outputs.names, model.predictor.exact)
        if fold_fit in explained:
            total = total.with_fold(model.outputs.names, summaries.get(("output", fold_fit), {}), len(rows[fold_fit]))
        totals[fold_fit.spec] = replace(total, associations=total.associations | summaries.get(("test", fold_fit), {}))
    for autoencoder in autoencoders:
        fold_fit, name = autoencoder.fold_fit, autoencoder.omics
        latents, _ = attributions[autoencoder]
        features = fold_fit.fold.views[name].omics.features
        table = latent_table(name, features, latents, summaries["latent", autoencoder][name], len(autoencoder.rows))
        totals[fold_fit.spec] = replace(totals[fold_fit.spec], latents=[*totals[fold_fit.spec].latents, table])
    return totals


def _explained_rows(fold_fit: FoldFit, model: Model) -> np.ndarray:
    """Held-out patients. Clusters are numbered anew in each fold, so there it is the final model's own."""
    split = fold_fit.fold.split
    if not fold_fit.spec.params.type.supervised:
        return _sample(split.train, EXACT_PATIENTS if split.final else 0)
    return _sample(split.test, EXACT_PATIENTS if model.predictor.exact else APPROXIMATE_PATIENTS)


def _sample(rows: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def _autoencoders(fold_fit: FoldFit, model: Model) -> list[_Autoencoder]:
    if not fold_fit.fold.split.final:
        return []
    by_omics = {
        encoder.projection.omics: encoder
        for encoder in find(model, Encoder)
        if encoder.network and encoder.network.kind == "autoencoder"
    }
    return [
        _Autoencoder(fold_fit, name, encoder, _sample(fold_fit.fold.rows[name], LATENT_PATIENTS))
        for name, encoder in by_omics.items()
    ]


def _latent_job(autoencoder: _Autoencoder) -> Job:
    patients = autoencoder.fold_fit.patients(autoencoder.rows)
    patients = PatientData(patients.size, {autoencoder.omics: patients.omics[autoencoder.omics]})
    return Job(f"explaining the latents of {autoencoder.fold_fit}", _attribute_latents, (autoencoder.encoder, patients))


def _attribute_outputs(model: Model, patients: PatientData) -> list[Attribution]:
    return model.predictor.explain(patients.inputs(model))


def _attribute_latents(encoder: Encoder, patients: PatientData) -> tuple[np.ndarray, Attribution]:
    modality = patients.omics[encoder.projection.omics]
    few_features = encoder.projection.features is not None and modality.n_features <= KERNEL_FEATURES
    return explain_latents(encoder, patients.inputs(encoder), modality.values if few_features else None)


def _importance_requests(fold: FoldData, attributions: list[Attribution], rows: np.ndarray) -> dict[str, BlockRequest]:
    """A request for each omics that is attributed to, and that some of the patients at `rows` have."""
    requests: dict[str, BlockRequest] = {}
    for name in dict.fromkeys(attribution.projection.omics for attribution in attributions):
        columns = fold.columns(name, rows)
        present = np.flatnonzero(columns >= 0)
        if len(present):
            of_omics = [attribution for attribution in attributions if attribution.projection.omics == name]
            to_features = FeatureAttribution.of(of_omics, present, columns[present], fold.pcas[name].dual)
            requests[name] = fold.views[name], Importance(to_features)
    return requests
