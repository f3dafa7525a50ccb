"""Where the final models place each patient, and a map of that in two dimensions."""

import numpy as np

from omistrata.actors.engine import Job
from omistrata.models.multi_omics_encoder import principal_projection
from omistrata.models.predictor import Model
from omistrata.models.training_set import PatientData
from omistrata.pipelines.experiment import ModelSpec
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.fit import FittedModel
from omistrata.pipelines.training.folds import FoldFit
from omistrata.preprocessing.pca import principal_components
from omistrata.threads import IMPORTING

AXES = 10
MOST_MAPPED = 1000  # patients


def embed(trained: dict[FoldFit, FittedModel], runner: Runner) -> dict[ModelSpec, dict[str, np.ndarray]]:
    """`trained` holds the units of the final split. Each array has a row for every patient of the study."""
    trained = {fold_fit: one for fold_fit, one in trained.items() if fold_fit.spec.requested}
    found = {
        fold_fit.spec: _latents(one.model, fold_fit.patients(fold_fit.fold.split.train))
        for fold_fit, one in trained.items()
    }
    jobs = {spec: Job(f"the map of {spec.label}", _map, (_mapped(latents),)) for spec, latents in found.items()}
    return {spec: found[spec] | {"tsne": places} for spec, places in runner.jobs("map", jobs).items()}


def _latents(model: Model, patients: PatientData) -> dict[str, np.ndarray]:
    """A model without latents of its own gets the principal axes of its omics, weighted equally."""
    inputs = patients.inputs(model)
    latents = model.predictor.embed(inputs)
    if not latents:
        parts = [
            np.where(held.present[:, None], held.coordinates[:, :AXES], np.nan) for held in patients.omics.values()
        ]
        codes = np.hstack([part / (np.sqrt(np.nanmean(part**2) * part.shape[1]) + 1e-12) for part in parts])
        latents = {"factor": principal_projection(codes, AXES).factors(codes)}
    groups = model.predictor.groups(inputs)
    return latents if groups is None else latents | {"cluster": groups}


def _mapped(latents: dict[str, np.ndarray]) -> np.ndarray:
    codes = [part for name, part in latents.items() if name.startswith("code")]
    return latents["factor"] if "factor" in latents else np.nan_to_num(np.hstack(codes))


def _map(x: np.ndarray) -> np.ndarray:
    """t-SNE of an even sample of the patients. The others get NaN."""
    with IMPORTING:
        from sklearn.manifold import TSNE

    rows, places = np.arange(0, len(x), -(-len(x) // MOST_MAPPED)), np.full((len(x), 2), np.nan, np.float32)
    x = np.pad(x[rows] @ principal_components(x[rows], 30), [(0, 0), (0, 1)])
    start = 1e-4 * (x[:, :2] / (x[:, 0].std() + 1e-12) + np.random.default_rng(0).normal(0, 0.01, (len(x), 2)))
    places[rows] = TSNE(
        perplexity=min(20, (len(x) - 1) / 3), init=start, max_iter=350, angle=0.8, random_state=0
    ).fit_transform(x)
    return places
