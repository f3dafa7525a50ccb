"""Why a new patient got their prediction."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from omistrata.explain.attribution import FeatureAttribution, Reasons
from omistrata.models.predictor import Model
from omistrata.pipelines.inference.cohort import InferenceCohort
from omistrata.preprocessing.assay import omics_behind
from omistrata.preprocessing.projection import ModelInputs

PATIENTS_AT_A_TIME = 128
SPARE = 3  # candidates for each reason, since trees attribute to imputed features too


def top_reasons(model: Model, inputs: ModelInputs, inference: InferenceCohort, count: int) -> list[list[str]]:
    """Each patient's largest SHAP values, toward their predicted class, their risk or their value.

    Parameters
    ----------
    model : Model
    inputs : ModelInputs
        Of the whole cohort.
    inference : InferenceCohort
    count : int
        The most reasons for a patient. A feature that was not measured is no reason.

    Returns
    -------
    list of list of str
        For each patient, texts such as ``rna:ESR1 (+0.42)``, largest first.
    """
    reasons: list[list[tuple[float, str]]] = [[] for _ in range(inputs.size)]
    for batch in np.array_split(np.arange(inputs.size), -(-inputs.size // PATIENTS_AT_A_TIME)):
        for patient, feature, value in _candidates(model, inputs, inference, batch, SPARE * count + 20):
            reasons[patient].append((-abs(value), f"{feature} ({value:+.3g})"))
    return [[text for _, text in sorted(candidates)[:count]] for candidates in reasons]


def _candidates(
    model: Model, inputs: ModelInputs, inference: InferenceCohort, batch: np.ndarray, count: int
) -> Iterator[tuple[int, str, float]]:
    """(patient, feature, SHAP value) for up to `count` measured features of each omics of each patient in `batch`."""
    batch_inputs = inputs.take(batch)
    called = model.outputs.called(model.predictor.scores(batch_inputs))[:, None, None]
    attributions = [
        replace(attribution, values=np.take_along_axis(attribution.values, called, 2))
        for attribution in model.predictor.explain(batch_inputs)
    ]
    requests = {}
    for name, checked in inference.checked.items():
        of_omics = [attribution for attribution in attributions if attribution.projection.omics == name]
        rows = np.flatnonzero(batch_inputs.present[name])
        if of_omics and len(rows):
            by_feature = FeatureAttribution.of(of_omics, rows, checked.positions[batch[rows]], None)
            requests[name] = replace(checked.view, imputation=None), Reasons(count, by_feature)
    for name, (features, values) in inference.runner.scan("reasons", requests).items():
        checked = inference.checked[name]
        patients = batch[batch_inputs.present[name]]
        values = values * checked.is_measured(patients, features) * model.outputs.score_unit
        for row, rank in zip(*np.nonzero(values)):
            yield (
                patients[row],
                f"{omics_behind(name)}:{checked.matrix.features[features[row, rank]]}",
                values[row, rank],
            )
