"""The scale on which a regression is fitted, and the way back to the target's own units."""

from dataclasses import dataclass, replace

import numpy as np

from omistrata.storage.records import stored

SKEWED = 1.0  # skewness from which logarithms are considered


@stored("target-scale", fields="mean spread log_shift log_bias lowest highest")
@dataclass
class TargetScale:
    """Standardises a target, after taking logarithms if it is skewed and never negative.

    Attributes
    ----------
    mean, spread : float
        Of the training values, or of their logarithms.
    log_shift : float or None
        What is added before taking logarithms. None if none are taken.
    log_bias : float
        The factor that turns a geometric mean into an arithmetic one.
    lowest, highest : float
        The bounds of a prediction. A target that is never negative stays so, and a share stays at most 1.
    """

    mean: float
    spread: float
    log_shift: float | None = None
    log_bias: float = 1.0
    lowest: float = -np.inf
    highest: float = np.inf

    @classmethod
    def fit(cls, y: np.ndarray) -> "TargetScale":
        """Choose the scale from the training patients' values, of shape (n_patients,)."""
        if y.min() < 0 or not y.any():
            return cls(float(y.mean()), float(y.std()) or 1.0)
        scale = cls(
            float(y.mean()), float(y.std()) or 1.0, lowest=float(y.min() / 2), highest=1.0 if y.max() <= 1 else np.inf
        )
        shift = 0.0 if y.min() > 0 else float(np.quantile(y[y > 0], 0.1))
        logs = np.log(y + shift)
        if _skewness(y) > max(SKEWED, abs(_skewness(logs))):
            # The exponential would turn one far patient into an absurd value.
            highest = min(scale.highest, 10 * float(y.max()))
            return replace(scale, mean=float(logs.mean()), spread=float(logs.std()), log_shift=shift, highest=highest)
        return scale

    def calibrated(self, y: np.ndarray, scores: np.ndarray) -> "TargetScale":
        """The same scale, on which the predictions from held-out `scores` have the mean of `y`."""
        if self.log_shift is None:
            return self
        return replace(self, log_bias=float((y + self.log_shift).sum() / (self.bound(scores) + self.log_shift).sum()))

    def transform(self, y: np.ndarray) -> np.ndarray:
        """The values as learners get them."""
        return ((y if self.log_shift is None else np.log(y + self.log_shift)) - self.mean) / self.spread

    def bound(self, scores: np.ndarray) -> np.ndarray:
        """The inverse of `transform`, for the end of an interval."""
        return self._inverse(scores, 1.0)

    def expected(self, scores: np.ndarray) -> np.ndarray:
        """The expected value of patients with these scores."""
        return self._inverse(scores, self.log_bias)

    def _inverse(self, scores: np.ndarray, bias: float) -> np.ndarray:
        y = self.mean + self.spread * scores
        if self.log_shift is not None:
            y = bias * np.exp(np.minimum(y, 700)) - self.log_shift
        return y.clip(self.lowest, self.highest)


def _skewness(y: np.ndarray) -> float:
    return float((((y - y.mean()) / (y.std() or 1.0)) ** 3).mean())
