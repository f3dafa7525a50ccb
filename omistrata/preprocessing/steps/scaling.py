"""Each feature's centre and scale, from the training patients.

    beta, binary    z = (x − mean) / √(variance + floor²)
    minmax          z = (x − mean) / (max − min)
    other values    u = asinh((x − median) / spread), z = (u − mean u) / sd u

The floors keep nearly constant probes and rare mutations small; asinh tames outliers. z is cut at ±5.
A missing value becomes 0, the training mean. A feature that is constant in training is 0 for everyone.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from omistrata.preprocessing.normalisation import Normalisation
from omistrata.preprocessing.steps.fitted_step import FittedStep
from omistrata.storage.records import stored

if TYPE_CHECKING:
    from omistrata.preprocessing.blocks import SplitView

CLIP = 5.0
FLOORS = {"beta": 0.05, "binary": 0.25}
QUANTILE_PATIENTS = 1024
WILD = 1e4  # spreads; a value this far out is a fault or a code for missing, and must not set its feature's scale


@stored("scaler", fields="steps variance", stages="steps")
@dataclass
class Scaler(FittedStep):
    """The last step, which standardises each feature and replaces its missing values by 0.

    Attributes
    ----------
    stages : ndarray of shape (1 or 2, 2, n_features)
        The centre and the gain (1 / spread) of each affine stage. Between two stages lies asinh.
    variance : ndarray of shape (n_features,)
        Of the training samples, before scaling.

    Examples
    --------
    >>> values = np.array([[0.0, 2.0, 4.0, np.nan]], np.float32)
    >>> scaler = Scaler.fit_scale(values, 2, Normalisation("continuous", "none", "minmax"))
    >>> values.tolist(), scaler.centre.tolist()
    ([[-0.5, 0.5, 1.5, 0.0]], [1.0])
    """

    stages: np.ndarray
    variance: np.ndarray

    @classmethod
    def fit(cls, training: np.ndarray, view: "SplitView") -> Self:
        return cls.fit_scale(training.copy(), training.shape[1], view.normalisation)

    @classmethod
    def fit_transform(cls, values: np.ndarray, view: "SplitView") -> tuple[Self, np.ndarray]:
        return cls.fit_scale(values, view.training, view.normalisation), values

    @classmethod
    def fit_scale(cls, values: np.ndarray, n_training: int, normalisation: Normalisation) -> Self:
        """Fit, and scale in place on the way. This is the hot loop of every pass, so the work is done once.

        Parameters
        ----------
        values : ndarray of float32, of shape (n_features, n_samples)
            A scratch array. It holds the scaled values afterwards.
        n_training : int
            How many of the first samples to fit on.
        normalisation : Normalisation
            Decides between the module's three formulas.
        """
        untransformed = normalisation.transform == "none" and normalisation.scaling == "feature"
        floor = FLOORS.get(normalisation.kind) if untransformed else None
        if floor or normalisation.scaling == "minmax":
            stages, variance = _fit_linear(values, n_training, floor)
        else:
            stages, variance = _fit_robust(values, n_training)
        _fill_and_clip(values)
        return cls(stages, variance)

    def transform(self, values: np.ndarray, view: "SplitView | None" = None) -> np.ndarray:
        """Scale `values` of shape (n_features, n_samples) in place, and return them."""
        _affine(values, self.stages[0])
        if not self.is_linear:
            _affine(_asinh(values), self.stages[1])
        return _fill_and_clip(values)

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """Distances of `values` (n_features, n_samples) from their centres, in spreads. NaN stays NaN."""
        return _affine(values.copy(), self.stages[0])

    @property
    def is_linear(self) -> bool:
        """Whether there is one affine stage, and no asinh."""
        return len(self.stages) == 1

    @property
    def centre(self) -> np.ndarray:
        """Each feature's training mean or median."""
        return self.stages[0, 0]

    @property
    def gain(self) -> np.ndarray:
        """One over each feature's spread, and 0 for a constant feature."""
        return self.stages[0, 1]

    @property
    def scaled_variance(self) -> np.ndarray:
        """Each feature's variance in training, after scaling."""
        return self.variance * self.gain**2 if self.is_linear else (self.gain > 0).astype(float)

    @property
    def spread(self) -> np.ndarray:
        """Each feature's spread in training, and 0 for a constant feature."""
        return np.divide(1, self.gain, out=np.zeros_like(self.gain), where=self.gain > 0)


def _fit_linear(values: np.ndarray, n_training: int, floor: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Scale in place by the floored SD, or else by the range. Gives the stages and the variance."""
    training = values[:, :n_training]
    mean, variance = _centre(values, n_training)
    spread = np.sqrt(variance + floor**2) if floor else np.fmax.reduce(training, 1) - np.fmin.reduce(training, 1)
    gain = _gain(np.where(np.sqrt(variance) > 1e-5 * np.abs(mean), spread, 0))  # less is float32's rounding
    values *= gain[:, None]
    return np.array([(mean, gain)], np.float32), variance


def _fit_robust(values: np.ndarray, n_training: int) -> tuple[np.ndarray, np.ndarray]:
    """Scale in place by quantiles, asinh and the SD. Gives the stages and the variance."""
    training = values[:, :n_training]
    low, median, high = _quantiles(training[:, :: -(-n_training // QUANTILE_PATIENTS)])
    values -= median[:, None]
    variance = _centre(training.copy(), n_training)[1]
    spread = (high - low) / 2.56  # the SD, for a normal distribution
    floor = 0.1 * np.sqrt(variance)
    wild = (spread > 0) & (floor / WILD > spread)
    with np.errstate(over="ignore"):  # `_asinh` cuts an infinity back
        gain = _gain(np.where(wild, spread, np.maximum(spread, floor)))
        values *= gain[:, None]
    soft_mean, soft_variance = _centre(_asinh(values), n_training)
    soft_gain = _gain(np.sqrt(soft_variance))
    values *= soft_gain[:, None]
    return np.array([(median, gain), (soft_mean, soft_gain)], np.float32), variance


def _centre(values: np.ndarray, n_training: int) -> tuple[np.ndarray, np.ndarray]:
    """Subtract the training mean in place. Gives that mean and the training variance."""
    training = values[:, :n_training]
    total = np.einsum("ij->i", training)
    count = np.full(len(training), n_training, np.float32)
    mean = total / count
    if len(odd := np.flatnonzero(~np.isfinite(total))):  # gaps, or a sum too large for float32
        part = training[odd]
        missing = np.isnan(part)
        np.copyto(part, 0, where=missing)
        count[odd] = np.maximum(n_training - missing.sum(axis=1), 1)
        mean[odd] = part.sum(axis=1, dtype=float) / count[odd]
    values -= mean[:, None]
    squares = np.einsum("ij,ij->i", training, training).astype(float)
    if len(odd := np.flatnonzero(~((squares > 1e-30) & (squares < np.inf)))):  # gaps, or squares beyond float32
        part = training[odd].astype(float)
        np.copyto(part, 0, where=np.isnan(part))
        squares[odd] = np.einsum("ij,ij->i", part, part)
    return mean, squares / count


def _quantiles(training: np.ndarray) -> np.ndarray:
    """The 10th, 50th and 90th percentile of each row. Sorting is far quicker than `nanquantile`."""
    ordered = np.sort(training, axis=1)
    last = np.maximum(ordered.shape[1] - np.isnan(ordered).sum(axis=1) - 1, 0)
    places = np.rint(np.outer([0.1, 0.5, 0.9], last)).astype(int)
    return np.nan_to_num(ordered[np.arange(len(ordered)), places])


def _gain(spread: np.ndarray) -> np.ndarray:
    return np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 1e-38).astype(np.float32)


def _affine(values: np.ndarray, stage: np.ndarray) -> np.ndarray:
    values -= stage[0][:, None]
    with np.errstate(over="ignore"):  # an infinity is cut back later
        values *= stage[1][:, None]
    return values


def _asinh(values: np.ndarray) -> np.ndarray:
    """In place. NumPy vectorises these steps on every processor, and `arcsinh` on few."""
    size = np.minimum(np.abs(values), WILD)
    root = size * size
    root += 1
    size += np.sqrt(root, out=root)
    return np.copysign(np.log(size, out=size), values, out=values)


def _fill_and_clip(values: np.ndarray) -> np.ndarray:
    np.copyto(values, 0, where=np.isnan(values))
    return np.clip(values, -CLIP, CLIP, out=values)
