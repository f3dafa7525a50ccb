"""Where the final models place each patient, and a map of that in two dimensions."""

import numpy as np

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.explain.embedding import latent_coordinates, map_input, tsne_map
from omistrata.models.predictor import Model
from omistrata.models.training_set import PatientData
from omistrata.pipelines.training.folds import FoldFit


def embed_patients(final: FoldFit, model: Deferred[Model]) -> Deferred[dict[str, np.ndarray]]:
    """The arrays of `latent_coordinates`, and "tsne", from a fit on all patients. The rows are `spec.embedded`."""
    call = Call(_embed, model, final.patients(final.spec.embedded))
    return Job("map", f"the map of {final.spec.label}", call, stored=True)


def _embed(model: Model, patients: PatientData) -> dict[str, np.ndarray]:
    latents = latent_coordinates(model, patients)
    return latents | {"tsne": tsne_map(map_input(latents))}
