"""One prediction for each patient, from a model's predictions for several imputations of them (Rubin, 1987)."""

from collections import Counter
from statistics import NormalDist
from typing import Any

import numpy as np

from omistrata.models.lens import Inputs
from omistrata.models.predictor import Model

Columns = dict[str, Any]


def pooled_columns(model: Model, imputed: Inputs, draws: int, coverage: float) -> Columns:
    """The model's output columns, with the uncertainty of the imputation in them.

    Probabilities and risks are means over the imputations, and groups are the commonest. An interval widens by
    the variance between imputations. A prediction set holds every class that more than ``1 - coverage`` of the
    imputations' sets hold.

    Parameters
    ----------
    model : Model
    imputed : Inputs
        Of patients × `draws` rows, with each patient's imputations together.
    draws : int
    coverage : float
        Of the prediction sets and intervals.
    """

    def by_patient(values: Any) -> np.ndarray:
        return np.reshape(values, (-1, draws, *np.shape(values)[1:]))

    groups = model.predictor.groups(imputed)
    commonest = None if groups is None else np.array([Counter(own).most_common(1)[0][0] for own in by_patient(groups)])
    if model.type == "clustering":
        return {"cluster": commonest}
    scores, cutoffs = model.predictor.scores(imputed), model.predictor.cutoffs(imputed)
    each, cutoffs = model.describe(scores, groups, cutoffs), None if cutoffs is None else cutoffs[::draws]
    if model.type == "regression" and cutoffs is not None:
        between = by_patient(scores).std(axis=1)
        cutoffs = np.hypot(cutoffs, NormalDist().inv_cdf((1 + coverage) / 2) * between)
    if model.type != "classification":
        curve = {name: by_patient(alive).mean(axis=1) for name, alive in each.items() if name.startswith("survival_")}
        return model.describe(by_patient(scores).mean(axis=1), commonest, cutoffs) | curve
    probabilities = by_patient(np.array([each[f"p_{name}"] for name in model.classes]).T).mean(axis=1)
    columns = model.describe(np.log(np.maximum(probabilities, 1e-300)), commonest, cutoffs)
    for patient, own in enumerate(columns.get("prediction_set", [])):
        votes = Counter(name for one in each["prediction_set"][patient * draws : (patient + 1) * draws] for name in one)
        ranked = [model.classes[at] for at in np.argsort(-probabilities[patient], kind="stable")]
        columns["prediction_set"][patient] = [
            name for name in ranked if name in own or votes[name] > (1 - coverage) * draws
        ]
    return columns
