"""SHAP values of every feature, for the predictions of held-out patients and for the final latents."""

import numpy as np
import polars as pl

from omistrata.actors.engine import Job
from omistrata.explain.attribution import AttributionSummary, FeatureAttribution, Importance
from omistrata.explain.importance import ImportanceAccumulator
from omistrata.explain.shapley import KERNEL_FEATURES, explain_latents
from omistrata.models.multi_omics_encoder import Encoder
from omistrata.models.predictor import Model
from omistrata.models.training_set import PatientData
from omistrata.pipelines.experiment import ModelSpec
from omistrata.pipelines.runner import BlockRequest, Runner
from omistrata.pipelines.training.fit import FittedModel
from omistrata.pipelines.training.folds import FoldFit
from omistrata.preprocessing.projection import Attribution
from omistrata.preprocessing.top_k import top_k
from omistrata.storage.records import find

EXACT_PATIENTS, APPROXIMATE_PATIENTS, LATENT_PATIENTS = 64, 24, 12  # explained in each fold
LATENT_FEATURES = 20


def explain(
    trained: dict[FoldFit, FittedModel],
    tests: dict[tuple[FoldFit, str], BlockRequest],
    accumulators: dict[ModelSpec, ImportanceAccumulator],
    runner: Runner,
) -> None:
    """Add these units to their entries' tallies. `tests` are asked in the same pass, by unit and omics."""
    models = {
        fold_fit: one.model
        for fold_fit, one in trained.items()
        if fold_fit.spec.requested and fold_fit.fold.split.repeat < 2
    }
    rows = {fold_fit: some for fold_fit, model in models.items() if len(some := _explained(fold_fit, model))}
    jobs: dict[object, Job] = {
        fold_fit: Job(f"explaining {fold_fit}", _credits, (models[fold_fit], fold_fit.patients(some)))
        for fold_fit, some in rows.items()
    }
    latents = {
        (fold_fit, encoder.projection.omics): (
            encoder,
            _some(fold_fit.fold.rows[encoder.projection.omics], LATENT_PATIENTS),
        )
        for fold_fit, model in models.items()
        for encoder in (find(model, Encoder) if fold_fit.fold.split.final else ())
        if encoder.network and encoder.network.kind == "autoencoder"
    }
    for (fold_fit, name), (encoder, some) in latents.items():
        patients = fold_fit.fold.patients(some, {name: fold_fit.features[name]})
        jobs[fold_fit, name] = Job(f"explaining the latents of {fold_fit}", _latent_credits, (encoder, patients))
    attributions = runner.jobs("explain", jobs)
    requests = {
        (fold_fit, name, "output"): request
        for fold_fit in rows
        for name, request in _requests(fold_fit, attributions[fold_fit], rows[fold_fit]).items()
    }
    for (fold_fit, name), (_, some) in latents.items():
        requests[fold_fit, name, "latent"] = _requests(fold_fit, attributions[fold_fit, name][1:], some)[name]
    requests |= {(fold_fit, name, "test"): request for (fold_fit, name), request in tests.items()}
    summaries = runner.scan("attribute", requests)
    for fold_fit, model in models.items():
        outputs = model.outputs.names
        importances = accumulators.setdefault(fold_fit.spec, ImportanceAccumulator(outputs, model.predictor.exact))
        if fold_fit in rows:
            importances.outputs = outputs
            found = {
                name: summary
                for (owner, name, kind), summary in summaries.items()
                if owner is fold_fit and kind == "output"
            }
            importances.add(found, len(rows[fold_fit]))
    for fold_fit, name in tests:
        accumulators[fold_fit.spec].associations[name] = summaries[fold_fit, name, "test"]
    for (fold_fit, name), (_, some) in latents.items():
        table = _latent_table(
            fold_fit, name, attributions[fold_fit, name][0], summaries[fold_fit, name, "latent"], len(some)
        )
        accumulators[fold_fit.spec].latents.append(table)


def _explained(fold_fit: FoldFit, model: Model) -> np.ndarray:
    """Held-out patients. Clusters are numbered anew in each fold, so there it is the final model's own."""
    split = fold_fit.fold.split
    rows = split.test if fold_fit.spec.params.type.supervised else split.train[: len(split.train) * split.final]
    return _some(rows, EXACT_PATIENTS if model.predictor.exact or split.final else APPROXIMATE_PATIENTS)


def _some(rows: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def _credits(model: Model, patients: PatientData) -> list[Attribution]:
    return model.predictor.explain(patients.inputs(model))


def _latent_credits(encoder: Encoder, patients: PatientData) -> tuple[np.ndarray, Attribution]:
    held = patients.omics[encoder.projection.omics]
    narrow = encoder.projection.features is not None and held.n_features <= KERNEL_FEATURES
    return explain_latents(encoder, patients.inputs(encoder), held.values if narrow else None)


def _requests(fold_fit: FoldFit, attributions: list[Attribution], rows: np.ndarray) -> dict[str, BlockRequest]:
    requests: dict[str, BlockRequest] = {}
    for name in dict.fromkeys(attribution.projection.omics for attribution in attributions):
        columns, own = (
            fold_fit.fold.columns(name, rows),
            [attribution for attribution in attributions if attribution.projection.omics == name],
        )
        if len(has := np.flatnonzero(columns >= 0)):
            requests[name] = (
                fold_fit.fold.views[name],
                Importance(FeatureAttribution.of(own, has, columns[has], fold_fit.fold.pcas[name].dual)),
            )
    return requests


def _latent_table(
    fold_fit: FoldFit, name: str, latents: np.ndarray, summary: AttributionSummary, patients: int
) -> pl.DataFrame:
    count, features = min(LATENT_FEATURES, len(summary.size)), fold_fit.fold.views[name].omics.features
    best = top_k(summary.size.T, count)
    at = best.ravel(), np.repeat(np.arange(len(latents)), count)
    columns = {"omics": name, "latent": latents[at[1]] + 1, "feature": [features[row] for row in at[0]]}
    columns |= {"importance": summary.size[at] / patients, "direction": np.sign(summary.trend[at]).astype(np.int8)}
    return pl.DataFrame(columns).sort("latent", "importance", descending=[False, True])
