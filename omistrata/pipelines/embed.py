"""Where the final models place each patient, and a map of that in two dimensions."""

import numpy as np

from omistrata.actors.engine import Job
from omistrata.models.codebook import principal_axes, principal_projection
from omistrata.models.patients import Patients
from omistrata.models.predictor import Model
from omistrata.pipelines.design import Entry
from omistrata.pipelines.folds import Unit
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.select import Trained
from omistrata.threads import IMPORTING

AXES = 10
MOST_MAPPED = 1000  # patients


def embed(trained: dict[Unit, Trained], runner: Runner) -> dict[Entry, dict[str, np.ndarray]]:
    """`trained` holds the units of the final split. Each array has a row for every patient of the study."""
    trained = {unit: one for unit, one in trained.items() if unit.entry.requested}
    found = {unit.entry: _latents(one.model, unit.patients(unit.fold.split.train)) for unit, one in trained.items()}
    jobs = {entry: Job(f"the map of {entry.label}", _map, (_mapped(latents),)) for entry, latents in found.items()}
    return {entry: found[entry] | {"tsne": places} for entry, places in runner.jobs("map", jobs).items()}


def _latents(model: Model, patients: Patients) -> dict[str, np.ndarray]:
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
    x = np.pad(x[rows] @ principal_axes(x[rows], 30), [(0, 0), (0, 1)])
    start = 1e-4 * (x[:, :2] / (x[:, 0].std() + 1e-12) + np.random.default_rng(0).normal(0, 0.01, (len(x), 2)))
    places[rows] = TSNE(
        perplexity=min(20, (len(x) - 1) / 3), init=start, max_iter=350, angle=0.8, random_state=0
    ).fit_transform(x)
    return places
