"""Each feature's centre and scale, from the training patients.

    beta, binary    z = (x − mean) / √(variance + floor²)
    minmax          z = (x − mean) / (max − min)
    other values    u = asinh((x − median) / spread), z = (u − mean u) / sd u

The floors keep nearly constant probes and rare mutations small; asinh tames outliers. z is cut at ±5.
A missing value becomes 0, the training mean. A feature that is constant in training is 0 for everyone.
"""

from dataclasses import dataclass

import numpy as np

from omistrata.preprocessing.normalisation import Normalisation
from omistrata.storage.records import stored

CLIP = 5.0
FLOORS = {"beta": 0.05, "binary": 0.25}
QUANTILE_PATIENTS = 1024
WILD = 1e4  # spreads; a value this far out is a fault or a code for missing, and must not set its feature's scale


@stored("scaler", fields="steps variance")
@dataclass
class Scaler:
    steps: np.ndarray  # (1 or 2 steps, centre and gain, features); asinh lies between two steps
    variance: np.ndarray  # of each feature before scaling

    def take(self, features: np.ndarray | slice) -> "Scaler":
        return Scaler(self.steps[:, :, features], self.variance[features])

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """The first step alone: distances from the centre, in spreads. NaN stays NaN."""
        return _shift(values.copy(), self.steps[0])

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Scale features × patients in place."""
        _shift(values, self.steps[0])
        if len(self.steps) == 2:
            _shift(_asinh(values), self.steps[1])
        return _finish(values)


def fit_scale(values: np.ndarray, training: int, normalisation: Normalisation) -> Scaler:
    """Fit on the first `training` columns of features × patients, and scale all of them in place."""
    known = values[:, :training]
    plain = normalisation.transform == "none" and normalisation.scaling == "feature"
    if (floor := FLOORS.get(normalisation.kind) if plain else None) or normalisation.scaling == "minmax":
        mean, variance = _centre(values, training)
        spread = np.sqrt(variance + floor**2) if floor else np.fmax.reduce(known, 1) - np.fmin.reduce(known, 1)
        values *= (gain := _gain(np.where(np.sqrt(variance) > 1e-5 * np.abs(mean), spread, 0)))[:, None]
        steps = [(mean, gain)]
    else:
        low, median, high = _quantiles(known[:, :: -(-training // QUANTILE_PATIENTS)])
        values -= median[:, None]
        variance = _centre(known.copy(), training)[1]
        spread, floor = (high - low) / 2.56, 0.1 * np.sqrt(variance)
        wild = (spread > 0) & (floor / WILD > spread)
        with np.errstate(over="ignore"):  # `_asinh` cuts an infinity back
            values *= (gain := _gain(np.where(wild, spread, np.maximum(spread, floor))))[:, None]
        mean, soft_variance = _centre(_asinh(values), training)
        values *= (soft_gain := _gain(np.sqrt(soft_variance)))[:, None]
        steps = [(median, gain), (mean, soft_gain)]
    _finish(values)
    return Scaler(np.array(steps, np.float32), variance)


def _centre(values: np.ndarray, training: int) -> tuple[np.ndarray, np.ndarray]:
    """Subtract the training mean in place. Gives that mean and the training variance."""
    known = values[:, :training]
    total, count = np.einsum("ij->i", known), np.full(len(known), training, np.float32)
    mean = total / count
    if len(odd := np.flatnonzero(~np.isfinite(total))):  # gaps, or a sum too large for float32
        missing = np.isnan(part := known[odd])
        np.copyto(part, 0, where=missing)
        count[odd] = np.maximum(training - missing.sum(axis=1), 1)
        mean[odd] = part.sum(axis=1, dtype=float) / count[odd]
    values -= mean[:, None]
    squares = np.einsum("ij,ij->i", known, known).astype(float)
    if len(odd := np.flatnonzero(~((squares > 1e-30) & (squares < np.inf)))):  # gaps, or squares beyond float32
        part = known[odd].astype(float)
        np.copyto(part, 0, where=np.isnan(part))
        squares[odd] = np.einsum("ij,ij->i", part, part)
    return mean, squares / count


def _quantiles(known: np.ndarray) -> np.ndarray:
    """The 10th, 50th and 90th percentile of each row. Sorting is far quicker than `nanquantile`."""
    ordered = np.sort(known, axis=1)
    last = np.maximum(ordered.shape[1] - np.isnan(ordered).sum(axis=1) - 1, 0)
    places = np.rint(np.outer([0.1, 0.5, 0.9], last)).astype(int)
    return np.nan_to_num(ordered[np.arange(len(ordered)), places])


def _gain(spread: np.ndarray) -> np.ndarray:
    return np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 1e-38).astype(np.float32)


def _shift(values: np.ndarray, step: np.ndarray) -> np.ndarray:
    values -= step[0][:, None]
    with np.errstate(over="ignore"):  # an infinity is cut back later
        values *= step[1][:, None]
    return values


def _asinh(values: np.ndarray) -> np.ndarray:
    """In place. NumPy vectorises these steps on every processor, and `arcsinh` on few."""
    size = np.minimum(np.abs(values), WILD)
    root = size * size
    root += 1
    size += np.sqrt(root, out=root)
    return np.copysign(np.log(size, out=size), values, out=values)


def _finish(values: np.ndarray) -> np.ndarray:
    np.copyto(values, 0, where=np.isnan(values))
    return np.clip(values, -CLIP, CLIP, out=values)
