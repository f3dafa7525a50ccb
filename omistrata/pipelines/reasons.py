"""Why a new patient got their prediction."""

from dataclasses import replace

import numpy as np

from omistrata.models.attribution import Attribution, Reasons
from omistrata.models.lens import Inputs
from omistrata.models.predictor import Model
from omistrata.pipelines.newcomers import Newcomers

REASONS_AT_A_TIME = 128  # patients


def top_reasons(model: Model, inputs: Inputs, newcomers: Newcomers, count: int) -> list[list[str]]:
    """Each patient's largest SHAP values, toward their predicted class, their risk or their value."""
    found: list[list[tuple[float, str]]] = [[] for _ in range(inputs.size)]
    for rows in np.array_split(np.arange(inputs.size), -(-inputs.size // REASONS_AT_A_TIME)):
        part, asks, patients = inputs.take(rows), {}, {}
        output = model.predictor.scores(part).argmax(axis=1)
        credits = [
            replace(c, values=np.take_along_axis(c.values, output[:, None, None], 2))
            for c in model.predictor.explain(part)
        ]
        for name, view in newcomers.views.items():
            has, own = np.flatnonzero(part.present[name]), [credit for credit in credits if credit.lens.omics == name]
            if len(has) and own:
                columns = np.cumsum(inputs.present[name])[rows[has]] - 1
                asks[name], patients[name] = (
                    (view, Reasons(count, Attribution.of(own, has, columns, None))),
                    rows[has],
                )
        for name, (features, values) in newcomers.runner.scan("reasons", asks, keep=lambda _: False).items():
            names = newcomers.views[name].omics.features
            for row, some, sizes in zip(patients[name], features, values * model.spread):
                found[row] += [
                    (-abs(size), f"{name}:{names[at]} ({size:+.3g})") for at, size in zip(some, sizes) if size
                ]
    return [[text for _, text in sorted(own)[:count]] for own in found]
