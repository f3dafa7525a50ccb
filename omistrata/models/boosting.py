"""Gradient-boosted trees for any outcome, kept in LightGBM's own text format."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.outcome import Outcome
from omistrata.storage.records import stored
from omistrata.tune_spaces.heads import GBDT_PATIENCE

lightgbm = lazy_import("lightgbm")

_FIXED = {"verbosity": -1, "num_threads": 1, "deterministic": True, "force_col_wise": True}
_FIXED |= {"feature_pre_filter": False, "enable_bundle": False}

Examples = tuple[np.ndarray, Outcome, np.ndarray]  # columns, outcome, and the scores to start from


@stored("boosted-trees", fields="text rounds")
@dataclass
class BoostedTrees:
    """What trees add to the scores they started from."""

    text: str
    rounds: int

    @cached_property
    def _booster(self) -> Any:
        return lightgbm.Booster(model_str=self.text)

    def __getstate__(self) -> dict[str, Any]:
        return {"text": self.text, "rounds": self.rounds}

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self._booster.predict(x, raw_score=True, num_threads=1).reshape(len(x), -1)

    def shap(self, x: np.ndarray) -> np.ndarray:
        """Tree SHAP values: patients × columns × outputs."""
        values = self._booster.predict(x, pred_contrib=True, num_threads=1)
        return values.reshape(len(x), -1, x.shape[1] + 1)[:, :, :-1].transpose(0, 2, 1)


def fit_boosted(
    examples: Examples, settings: dict[str, Any], seed: int, watched: Examples | None = None
) -> BoostedTrees:
    """With `watched` patients, training stops once their loss no longer falls."""
    settings = _FIXED | examples[1].boosting_objective() | settings | {"seed": seed}
    rounds = settings.pop("rounds")
    data = lightgbm.Dataset(**_columns(examples, examples), params=settings)
    booster = lightgbm.train(
        settings,
        data,
        rounds,
        valid_sets=watched and [data.create_valid(**_columns(watched, examples))],
        callbacks=watched and [lightgbm.early_stopping(GBDT_PATIENCE, verbose=False)],
        keep_training_booster=True,
    )
    return BoostedTrees(booster.model_to_string(), booster.best_iteration or rounds)


def _columns(examples: Examples, training: Examples) -> dict[str, Any]:
    x, outcome, scores = examples
    return {"data": x} | outcome.boosting_targets(scores, training[1], training[2])
