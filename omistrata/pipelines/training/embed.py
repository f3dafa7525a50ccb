"""Where the final models place each patient, and a map of that in two dimensions."""

import numpy as np

from omistrata.actors.engine import Job
from omistrata.explain.embedding import latent_coordinates, map_input, tsne_map
from omistrata.pipelines.experiment import ModelSpec
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.fit import FittedModel
from omistrata.pipelines.training.folds import FoldFit


def embed_patients(final: dict[FoldFit, FittedModel], runner: Runner) -> dict[ModelSpec, dict[str, np.ndarray]]:
    """Embed all patients with each requested model.

    Parameters
    ----------
    final : dict of FoldFit to FittedModel
        The fits on all patients.
    runner : Runner

    Returns
    -------
    dict of ModelSpec to dict of str to ndarray
        The arrays of `latent_coordinates`, and "tsne". Each has a row for every patient of the study.
    """
    latents = {
        fold_fit.spec: latent_coordinates(fit.model, fold_fit.patients(fold_fit.fold.split.train))
        for fold_fit, fit in final.items()
        if fold_fit.spec.requested
    }
    jobs = {spec: Job(f"the map of {spec.label}", tsne_map, (map_input(latents[spec]),)) for spec in latents}
    return {spec: latents[spec] | {"tsne": positions} for spec, positions in runner.jobs("map", jobs).items()}
