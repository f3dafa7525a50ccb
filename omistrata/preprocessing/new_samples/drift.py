"""Whether new samples are measured as the training samples were.

Two things are read from a fixed set of probe features: each kind of shift, and the residual outside the
training patients' principal components (the Q statistic of Jackson and Mudholkar, 1979). Their limits come from
cross-validation, since a model lies closer to its own training patients than to any others. A cohort's limits
come from groups of similar held-out patients, so that a cohort of one subtype is ordinary.
"""

from dataclasses import dataclass

import numpy as np

from omistrata.preprocessing.new_samples.probabilistic_pca import Posterior, ProbabilisticPCA
from omistrata.preprocessing.new_samples.shifts import BEFORE_LOG, FACTOR, Corrections, Shift, possible_shifts
from omistrata.preprocessing.normalisation import Normalisation
from omistrata.preprocessing.steps.scaling import Scaler
from omistrata.storage.records import stored

FEWEST_FEATURES = 20
FEWEST_PATIENTS = 16  # in training; with fewer of either, the limits would be noise
FOLDS = 4
GROUP = 5  # patients: a neighbourhood in training, and the least that counts as a cohort
MARGIN = 1.5  # a limit, over the most that cross-validation saw
SHIFT_SDS = 6.0
NEGLIGIBLE_SHIFT = 0.1  # in SDs of a feature
NEGLIGIBLE_OFFSETS = 0.05  # as a share of a feature's variance
NUDGE = 0.05  # spreads, for a numerical derivative
WIDEST_CORRECTED = 0.25  # where the estimate's SD is greater, the level is a trait of the patient

UNLIKE = "their features do not vary together as in training, as on another platform"
OWN_OFFSETS = "the samples share an offset of each feature's own, as from another platform or batch"


@dataclass
class Review:
    """For each patient: what to correct, and why the sample cannot be used (empty if it can)."""

    corrections: Corrections
    faults: np.ndarray

    @property
    def usable(self) -> np.ndarray:
        """Which patients have no fault."""
        return self.faults == ""

    def take(self, patients: np.ndarray) -> "Review":
        """That of some patients."""
        return Review(self.corrections.take(patients), self.faults[patients])


@stored(
    "drift-limits",
    fields="shifts shift_sd patient_shift cohort_shift residual patient_residual cohort_residual cohort_offsets "
    "patients",
)
@dataclass
class DriftLimits:
    """How far ordinary new patients lie from the training patients, on the probe features.

    Attributes
    ----------
    shifts : list of Shift
    shift_sd, patient_shift, cohort_shift : ndarray of shape (shifts,)
        The SD of each shift's estimate, its limit for one patient, and its limit for a cohort's median.
    residual, patient_residual : float
        The mean squared residual of a typical patient, and its limit.
    cohort_residual : ndarray of shape (2,)
        The least and the most for a cohort's median.
    cohort_offsets : float
        The limit on the mean product of two patients' residuals.
    patients : int
        How many training patients these come from.
    """

    shifts: list[Shift]
    shift_sd: np.ndarray
    patient_shift: np.ndarray
    cohort_shift: np.ndarray
    residual: float
    patient_residual: float
    cohort_residual: np.ndarray
    cohort_offsets: float
    patients: int

    @classmethod
    def fit(cls, values: np.ndarray, scaler: Scaler, normalisation: Normalisation) -> "DriftLimits | None":
        """Cross-validate on training `values` of shape (features, patients), before scaling. None if too few."""
        features, patients = values.shape
        if features < FEWEST_FEATURES or patients < FEWEST_PATIENTS or normalisation.kind == "binary":
            return None
        shifts = possible_shifts(values, scaler)
        estimates = np.empty((len(shifts), patients))
        squares = np.empty(patients)  # each held-out patient's mean squared residual
        shared = np.empty(patients)  # the mean product of their residuals with those of a near neighbour
        training_share = 1.0  # of new patients' residual, in the training patients, who must pass too
        folds = np.random.default_rng(0).permutation(patients) % FOLDS
        for fold in range(FOLDS):
            held_out = folds == fold
            z = values.take(np.argsort(held_out, kind="stable"), axis=1)  # training patients first
            training = int((~held_out).sum())
            Scaler.fit_scale(z, training, normalisation)
            subspace = ProbabilisticPCA.fit(z[:, :training])
            residuals = Posterior(subspace, np.zeros(z.shape, bool)).residuals(z).astype(np.float32)
            posterior = Posterior(subspace, np.zeros((features, patients - training), bool))
            estimates[:, held_out] = _estimates(shifts, z[:, training:], posterior)
            products = residuals[:, training:].T @ residuals / features
            squares[held_out] = products[:, training:].diagonal()
            shared[held_out] = np.sort(products, axis=1)[:, -GROUP]
            training_share = min(training_share, posterior.noise / max(squares[held_out].mean(), 1e-9))
        groups = _neighbourhoods(scaler.transform(values.copy()))
        sd = np.quantile(np.abs(estimates), 0.8, axis=1) / 1.28  # robust, and exact for a normal distribution
        typical = float(np.median(squares))
        group_squares = np.median(squares[groups], axis=1)
        return cls(
            shifts=shifts,
            shift_sd=sd,
            patient_shift=np.maximum(SHIFT_SDS * sd, MARGIN * np.abs(estimates).max(axis=1)).clip(NEGLIGIBLE_SHIFT),
            cohort_shift=np.abs(np.median(estimates[:, groups], axis=2)).max(axis=1).clip(NEGLIGIBLE_SHIFT),
            residual=typical,
            patient_residual=float(typical + max(2.5 * (squares.max() - typical), typical)),
            cohort_residual=np.array([training_share * group_squares.min() / MARGIN, group_squares.max() * MARGIN]),
            cohort_offsets=float(max(shared.max(), NEGLIGIBLE_OFFSETS)),
            patients=patients,
        )

    def review(
        self, values: np.ndarray, missing: np.ndarray, scaler: Scaler, subspace: ProbabilisticPCA, kinds: list[str]
    ) -> Review:
        """Judge each patient alone. A shift of one of these `kinds` is corrected, if that leaves an ordinary sample.

        `values` (before scaling) and `missing` have the shape (features, patients).
        """
        faults = self._faults(scaler.transform(values.copy()), Posterior(subspace, missing))
        review = Review(Corrections.none(len(faults)), faults)
        if not len(suspects := np.flatnonzero((faults != "") & (faults != UNLIKE))):
            return review
        values = values[:, suspects]
        posterior = Posterior(subspace, missing[:, suspects])
        best = np.full(len(suspects), np.inf)
        for shift, sd in zip(self.shifts, self.shift_sd):
            if shift.kind not in kinds or sd > WIDEST_CORRECTED:
                continue
            tried = Corrections(np.full(len(suspects), shift.kind, object), shift.size(values, scaler, posterior))
            z = scaler.transform(tried.apply(values, scaler))
            nudged = scaler.transform(tried.apply(values + NUDGE * scaler.spread[:, None], scaler))
            misfit = _misfit(z, (nudged - z) / NUDGE, (values != 0) & ~np.isnan(values), posterior)
            better = (misfit < best) & (self._faults(z, posterior) == "")
            best[better] = misfit[better]
            patients = suspects[better]
            review.corrections.kinds[patients] = shift.kind
            review.corrections.sizes[patients] = tried.sizes[better]
            review.faults[patients] = ""
        return review

    def depth(self, values: np.ndarray, missing: np.ndarray, scaler: Scaler, subspace: ProbabilisticPCA) -> np.ndarray:
        """The log2 of the factor by which each patient's log counts per million are too high."""
        for shift in self.shifts:
            if shift.kind == BEFORE_LOG:
                return shift.size(values, scaler, Posterior(subspace, missing))
        return np.zeros(values.shape[1])

    def cohort_fault(self, z: np.ndarray, missing: np.ndarray, subspace: ProbabilisticPCA, review: Review) -> str:
        """What patients have in common that is too slight to show in each alone; empty if nothing.

        `z` (scaled, after any corrections) and `missing` have the shape (features, patients).
        """
        usable = review.usable
        if usable.sum() < GROUP:
            return ""
        posterior = Posterior(subspace, missing)
        observed = ~missing[:, usable]
        residuals = posterior.residuals(z)[:, usable]
        counts = observed.sum(axis=1)
        squares = np.square(residuals).sum(axis=0)
        shared = (np.square(residuals.sum(axis=1)).sum() - squares.sum()) / max(counts @ (counts - 1), 1)
        square = np.median(squares / np.maximum(observed.sum(axis=0), 1))
        allowance = np.sqrt(observed.size / max(counts.sum(), 1))
        if shared > 0.75 * square and square - shared < self.residual / 4:
            return ""  # replicates of one sample are no cohort
        # Where training patients are few, the components hold their noise, and new patients all differ from that.
        leverage = np.square(posterior.factors(z)[usable].mean(axis=0)).sum() / self.patients
        uncorrected = ~review.corrections.made  # with the unusable, or the median would be low
        if uncorrected.sum() >= GROUP:
            medians = np.abs(np.median(_estimates(self.shifts, z, posterior)[:, uncorrected], axis=1))
            limits = (1 + 2 * leverage) * self.cohort_shift + 3 * self.shift_sd / np.sqrt(uncorrected.sum())
            excess = medians / (allowance * limits)
            if excess.max() > 1:
                return f"the samples share a shift, such as {self.shifts[excess.argmax()].kind}"
        if shared > allowance * self.cohort_offsets + 2 * leverage * max(square - shared, self.residual):
            return OWN_OFFSETS
        least, most = self.cohort_residual
        if not least / allowance <= square <= most * allowance:
            return f"the samples vary far {'more' if square > most else 'less'} than in training, as under {FACTOR}"
        return ""

    def _faults(self, z: np.ndarray, posterior: Posterior) -> np.ndarray:
        observed = np.maximum((~posterior.missing).sum(axis=0), 1)
        allowance = np.sqrt(len(z) / observed)
        excess = np.abs(_estimates(self.shifts, z, posterior)) / self.patient_shift[:, None] / allowance
        named = np.array([f"they show a shift, such as {shift.kind}" for shift in self.shifts], object)
        unlike = np.square(posterior.residuals(z)).sum(axis=0) / observed > allowance * self.patient_residual
        return np.where(excess.max(axis=0) > 1, named[excess.argmax(axis=0)], np.where(unlike, UNLIKE, ""))


def _estimates(shifts: list[Shift], z: np.ndarray, posterior: Posterior) -> np.ndarray:
    """Shifts × patients, in SDs of a feature."""
    return np.array([(shift.weights(posterior) * z).sum(axis=0) for shift in shifts])


def _misfit(z: np.ndarray, slopes: np.ndarray, continuous: np.ndarray, posterior: Posterior) -> np.ndarray:
    """Each patient's negative log likelihood for each feature, up to a constant and with their own variance.

    The Jacobian (`slopes`, of `z` on the `continuous` values) keeps a correction from winning by shrinking the noise.
    """
    observed = np.maximum((~posterior.missing).sum(axis=0), 1)
    distance = np.maximum((z * posterior.residuals(z)).sum(axis=0), 1e-9)
    return np.log(distance) / 2 - (np.log(np.maximum(slopes, 0.1)) * continuous).sum(axis=0) / observed


def _neighbourhoods(z: np.ndarray) -> np.ndarray:
    """Each patient with the most similar others, by cosine: patients × GROUP."""
    directions = z / np.maximum(np.linalg.norm(z, axis=0), 1e-9)
    return np.argsort(-(directions.T @ directions), axis=1, kind="stable")[:, :GROUP]


def one_sided(z: np.ndarray) -> str:
    """For a model saved without limits: a cohort's fault if nearly every feature has moved the same way."""
    if z.shape[1] < GROUP or len(means := z.mean(axis=1)[z.any(axis=1)]) < FEWEST_FEATURES:
        return ""
    least = 0.3 if len(means) >= 100 else 0.45  # SDs; one subtype may well move most of a small panel a little
    moved = abs(np.median(means)) > least and abs(np.sign(means).mean()) > 0.9
    return "nearly every feature is shifted the same way" if moved else ""
