"""Technical shifts that move all of a sample's features together, and how each is undone.

Each kind has one parameter, which is estimated from one sample alone by generalised least squares under the
training covariance. So variation along the training patients' principal components counts for little, and a
shift that no training patient shows counts in full.
"""

from dataclasses import dataclass

import numpy as np

from omistrata.preprocessing.new_samples.probabilistic_pca import Posterior
from omistrata.preprocessing.normalisation import LARGEST_LOG
from omistrata.preprocessing.steps.scaling import Scaler
from omistrata.storage.records import stored

OFFSET = "a constant added to every value"
BEFORE_LOG = "a factor before log(1 + x), as between FPKM and TPM"
FACTOR = "a factor on every value, as from another base of logarithm"
BY_SPREAD = "a shift in proportion to each feature's spread"

LARGEST_FACTOR = 4.0  # log2 and log10 differ by 3.3
DIRECTION_PATIENTS = 128
HALVINGS = 12


def undo(kind: str, values: np.ndarray, size: np.ndarray | float, scaler: Scaler) -> np.ndarray:
    """Remove a shift.

    Parameters
    ----------
    kind : str
        `OFFSET`, `BEFORE_LOG`, `FACTOR` or `BY_SPREAD`.
    values : ndarray of shape (features, patients)
        Before scaling.
    size : float or ndarray of shape (patients,)
        The constant, the log2 of the factor, the natural log of the factor or the number of spreads, by `kind`.
    scaler : Scaler
        Of these features.

    Returns
    -------
    ndarray of shape (features, patients)
    """
    amount = np.asarray(size, values.dtype)
    if kind == OFFSET:
        return values - amount
    if kind == BY_SPREAD:
        return values - amount * scaler.spread[:, None]
    if kind == FACTOR:
        return values * np.exp(-amount)
    linear = np.exp2(np.clip(values, 0, LARGEST_LOG)) - 1
    return np.log2(1 + linear * np.exp2(-amount)) + np.minimum(values, 0)


@stored("shift", fields="kind direction step reach")
@dataclass
class Shift:
    """One kind of shift, as it acts on some features of one omics.

    Attributes
    ----------
    kind : str
    direction : ndarray of shape (features,)
        How it moves the scaled values, with a root mean square of 1.
    step : float
        The size that moves a typical feature by half of its spread.
    reach : float
        The largest size that is looked for.
    """

    kind: str
    direction: np.ndarray
    step: float
    reach: float

    def weights(self, posterior: Posterior) -> np.ndarray:
        """The weights (features, patients) whose product with scaled values estimates the shift, in SDs."""
        outside = posterior.residuals(np.broadcast_to(self.direction[:, None], posterior.missing.shape))
        return outside / np.maximum(self.direction @ outside, 1e-9)

    def size(self, values: np.ndarray, scaler: Scaler, posterior: Posterior) -> np.ndarray:
        """For each patient, the size whose undoing leaves no shift.

        Scaled values saturate far from the centre, so an unweighted search comes near before the weighted one.
        """
        size = np.zeros(values.shape[1])
        for weights, reach in ((self.direction[:, None], self.reach), (self.weights(posterior), 4 * self.step)):
            for halving in range(1, HALVINGS + 1):
                z = scaler.transform(undo(self.kind, values, size, scaler))
                size = size + np.sign((weights * z).sum(axis=0)) * reach / 2**halving
        return size


def possible_shifts(values: np.ndarray, scaler: Scaler) -> list[Shift]:
    """The shifts that can be told from training `values` of shape (features, patients), before scaling."""
    values = values[:, :: -(-values.shape[1] // DIRECTION_PATIENTS)]
    step = float(np.median(scaler.spread)) / 2
    level = float(np.median(np.abs(scaler.centre)))
    sizes = {OFFSET: (step, 128 * step), BY_SPREAD: (0.5, 4.0)}
    if level > 2 * step:  # a factor does not move centred features
        sizes[FACTOR] = step / level, float(np.log(LARGEST_FACTOR))
    if np.nanmin(values) >= 0 and 1 < np.nanmax(values) < LARGEST_LOG:
        sizes[BEFORE_LOG] = step, 20.0
    shifts = []
    for kind, (size, reach) in sizes.items():
        higher, lower = (scaler.transform(undo(kind, values, sign * size, scaler)) for sign in (-1, 1))
        if (direction := (higher - lower).mean(axis=1)).any():
            shifts.append(Shift(kind, direction / np.sqrt(np.mean(direction**2)), size, reach))
    return shifts


@dataclass
class Corrections:
    """For each patient, the kind of shift to undo (empty for none) and its size."""

    kinds: np.ndarray
    sizes: np.ndarray

    @classmethod
    def none(cls, patients: int) -> "Corrections":
        """Corrections that change nothing."""
        return cls(np.full(patients, "", object), np.zeros(patients))

    @property
    def made(self) -> np.ndarray:
        """Which patients are corrected."""
        return self.kinds != ""

    def take(self, patients: np.ndarray) -> "Corrections":
        """Those of some patients."""
        return Corrections(self.kinds[patients], self.sizes[patients])

    def apply(self, values: np.ndarray, scaler: Scaler) -> np.ndarray:
        """A corrected copy of `values`, of shape (features, patients)."""
        kinds = set(self.kinds)
        if len(kinds) == 1 and "" not in kinds:
            return undo(kinds.pop(), values, self.sizes, scaler)
        corrected = values.copy()
        for kind in kinds - {""}:
            patients = self.kinds == kind
            corrected[:, patients] = undo(kind, values[:, patients], self.sizes[patients], scaler)
        return corrected
