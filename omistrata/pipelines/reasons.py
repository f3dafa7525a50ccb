"""Why a new patient got their prediction."""

from dataclasses import replace

import numpy as np

from omistrata.models.attribution import Attribution, Reasons
from omistrata.models.lens import Inputs
from omistrata.models.predictor import Model
from omistrata.pipelines.newcomers import Aligned, Newcomers

REASONS_AT_A_TIME = 128  # patients
SPARE = 3  # candidates for each reason, since trees credit imputed features too


def top_reasons(model: Model, inputs: Inputs, newcomers: Newcomers, count: int) -> list[list[str]]:
    """Each patient's largest SHAP values, toward their predicted class, their risk or their value.

    A feature that was not measured is no reason.
    """
    found: list[list[tuple[float, str]]] = [[] for _ in range(inputs.size)]
    for rows in np.array_split(np.arange(inputs.size), -(-inputs.size // REASONS_AT_A_TIME)):
        part, asks, patients = inputs.take(rows), {}, {}
        output = (model.predictor.scores(part) + np.log(np.maximum(model.call_weights or 1, 1e-300))).argmax(axis=1)
        credits = [
            replace(c, values=np.take_along_axis(c.values, output[:, None, None], 2))
            for c in model.predictor.explain(part)
        ]
        for name, view in newcomers.views.items():
            has, own = np.flatnonzero(part.present[name]), [credit for credit in credits if credit.lens.omics == name]
            if len(has) and own:
                columns = np.cumsum(inputs.present[name])[rows[has]] - 1
                asks[name], patients[name] = (
                    (
                        replace(view, imputation=None),
                        Reasons(SPARE * count + 20, Attribution.of(own, has, columns, None)),
                    ),
                    rows[has],
                )
        for name, (features, values) in newcomers.runner.scan("reasons", asks, keep=lambda _: False).items():
            omics, columns = newcomers.views[name].omics, newcomers.cohort.layers[name].columns
            assert isinstance(omics, Aligned)
            names, measured = omics.features, ~np.isnan(omics.values[features, columns[patients[name], None]])
            for row, some, sizes in zip(patients[name], features, values * measured * model.spread):
                found[row] += [
                    (-abs(size), f"{name}:{names[at]} ({size:+.3g})") for at, size in zip(some, sizes) if size
                ]
    return [[text for _, text in sorted(own)[:count]] for own in found]
