"""Gradient-boosted trees for any outcome, kept in LightGBM's own text format."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.outcome import Outcome
from omistrata.storage.records import stored
from omistrata.tune_spaces.heads import GBDT_PATIENCE

lightgbm = lazy_import("lightgbm")

_FIXED = {"verbosity": -1, "num_threads": 1, "deterministic": True, "force_col_wise": True}
_FIXED |= {"feature_pre_filter": False, "enable_bundle": False}


class BoostingData(NamedTuple):
    """Patients' columns (n_patients, n_columns), outcome, and the scores to start from (n_patients, n_outputs)."""

    x: np.ndarray
    outcome: Outcome
    offset: np.ndarray


@stored("boosted-trees", fields="text rounds")
@dataclass
class BoostedTrees:
    """What trees add to the scores they started from.

    Attributes
    ----------
    text : str
        LightGBM's model file.
    rounds : int
        The rounds that were kept.
    """

    text: str
    rounds: int

    @cached_property
    def _booster(self) -> Any:
        return lightgbm.Booster(model_str=self.text)

    def __getstate__(self) -> dict[str, Any]:
        return {"text": self.text, "rounds": self.rounds}

    def scores(self, x: np.ndarray) -> np.ndarray:
        """From the shape (n_patients, n_columns) to (n_patients, n_outputs)."""
        return self._booster.predict(x, raw_score=True, num_threads=1).reshape(len(x), -1)

    def shap(self, x: np.ndarray) -> np.ndarray:
        """Tree SHAP values (Lundberg et al., 2020), of shape (n_patients, n_columns, n_outputs)."""
        values = self._booster.predict(x, pred_contrib=True, num_threads=1)
        return values.reshape(len(x), -1, x.shape[1] + 1)[:, :, :-1].transpose(0, 2, 1)


def fit_boosted(
    examples: BoostingData, settings: dict[str, Any], seed: int, validation: BoostingData | None = None
) -> BoostedTrees:
    """Boost trees with LightGBM (Ke et al., 2017), on one thread and repeatably.

    Parameters
    ----------
    examples : BoostingData
    settings : dict
        LightGBM's parameters, and `rounds`.
    seed : int
    validation : BoostingData, optional
        Training stops once these patients' loss no longer falls.

    Returns
    -------
    BoostedTrees
    """
    settings = _FIXED | examples.outcome.boosting_objective() | settings | {"seed": seed}
    rounds = settings.pop("rounds")
    data = lightgbm.Dataset(**_dataset_arguments(examples, examples), params=settings)
    booster = lightgbm.train(
        settings,
        data,
        rounds,
        valid_sets=validation and [data.create_valid(**_dataset_arguments(validation, examples))],
        callbacks=validation and [lightgbm.early_stopping(GBDT_PATIENCE, verbose=False)],
        keep_training_booster=True,
    )
    return BoostedTrees(booster.model_to_string(), booster.best_iteration or rounds)


def _dataset_arguments(examples: BoostingData, training: BoostingData) -> dict[str, Any]:
    return {"data": examples.x} | examples.outcome.boosting_targets(examples.offset, training.outcome, training.offset)
