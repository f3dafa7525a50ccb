"""What `transform` gives: a method's codes and factors, or else each omics' principal components."""

import numpy as np

from omistrata.explain.embedding import N_COMPONENTS
from omistrata.models.predictor import Model
from omistrata.pipelines.inference.cohort import InferenceCohort
from omistrata.preprocessing.assay import omics_behind
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.preprocessing.projection import LinearProjection, ModelInputs, projections_of

References = dict[str, OmicsReference]


def latent_values(model: Model, references: References, inference: InferenceCohort) -> np.ndarray:
    """Of shape (n_patients, n_latents). The codes of an omics that a patient lacks are NaN."""
    if _own_widths(model, references):
        inputs = inference.inputs(model, list(references))
        return np.where(inputs.has_omics[:, None], np.hstack(list(model.predictor.embed(inputs).values())), np.nan)
    components = _components(references)
    inputs = inference.project(components, list(references))
    return np.hstack([np.where(inputs.present[one.omics][:, None], inputs.values[one], np.nan) for one in components])


def latent_names(model: Model, references: References) -> list[str]:
    """The names of the columns of `latent_values`: a method's own are those of the table `embeddings`."""
    widths = _own_widths(model, references)
    widths = widths or {f"pc_{omics_behind(one.omics)}": one.n_columns for one in _components(references)}
    return [f"{name}_{number}" for name, width in widths.items() for number in range(1, width + 1)]


def _own_widths(model: Model, references: References) -> dict[str, int]:
    values = {projection: np.zeros((1, projection.n_columns)) for projection in projections_of(model)}
    average_patient = ModelInputs(1, values, {name: np.ones(1, bool) for name in references})
    return {name: latents.shape[1] for name, latents in model.predictor.embed(average_patient).items()}


def _components(references: References) -> list[LinearProjection]:
    """The leading principal axes of each omics' scaled training values."""
    projections = []
    for name, reference in references.items():
        loadings = reference.subspace.loadings[:, :N_COMPONENTS].astype(float)
        axes = loadings / np.maximum(np.linalg.norm(loadings, axis=0), 1e-12)
        projections.append(LinearProjection(name, weights=axes))
    return projections
