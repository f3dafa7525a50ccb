"""Why a new patient got their prediction."""

from dataclasses import replace

import numpy as np

from omistrata.explain.attribution import FeatureAttribution, Reasons
from omistrata.models.predictor import Model
from omistrata.pipelines.inference.cohort import AlignedMatrix, InferenceCohort
from omistrata.preprocessing.projection import ModelInputs

REASONS_AT_A_TIME = 128  # patients
SPARE = 3  # candidates for each reason, since trees credit imputed features too


def top_reasons(model: Model, inputs: ModelInputs, inference: InferenceCohort, count: int) -> list[list[str]]:
    """Each patient's largest SHAP values, toward their predicted class, their risk or their value.

    A feature that was not measured is no reason.
    """
    found: list[list[tuple[float, str]]] = [[] for _ in range(inputs.size)]
    for rows in np.array_split(np.arange(inputs.size), -(-inputs.size // REASONS_AT_A_TIME)):
        part, requests, patients = inputs.take(rows), {}, {}
        output = model.outputs.called(model.predictor.scores(part))
        attributions = [
            replace(c, values=np.take_along_axis(c.values, output[:, None, None], 2))
            for c in model.predictor.explain(part)
        ]
        for name, view in inference.views.items():
            has, own = (
                np.flatnonzero(part.present[name]),
                [attribution for attribution in attributions if attribution.projection.omics == name],
            )
            if len(has) and own:
                columns = np.cumsum(inputs.present[name])[rows[has]] - 1
                requests[name], patients[name] = (
                    (
                        replace(view, imputation=None),
                        Reasons(SPARE * count + 20, FeatureAttribution.of(own, has, columns, None)),
                    ),
                    rows[has],
                )
        for name, (features, values) in inference.runner.scan("reasons", requests).items():
            omics, columns = inference.views[name].omics, inference.cohort.modalities[name].columns
            assert isinstance(omics, AlignedMatrix)
            names, measured = omics.features, ~np.isnan(omics.values[features, columns[patients[name], None]])
            for row, some, sizes in zip(patients[name], features, values * measured * model.outputs.score_unit):
                found[row] += [
                    (-abs(size), f"{name}:{names[at]} ({size:+.3g})") for at, size in zip(some, sizes) if size
                ]
    return [[text for _, text in sorted(own)[:count]] for own in found]
