"""One omics of new patients, checked: whose samples can be used, and with which corrections and imputations."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omistrata.errors import InputError, examples
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.views import complete
from omistrata.preprocessing.blocks import BlockAggregator, SplitView
from omistrata.preprocessing.new_samples.drift import Review, one_sided
from omistrata.preprocessing.new_samples.imputation import Imputation
from omistrata.preprocessing.new_samples.probabilistic_pca import Posterior
from omistrata.preprocessing.new_samples.reference import OmicsReference, Profiles, Unscaled
from omistrata.preprocessing.new_samples.shifts import BEFORE_LOG, Corrections
from omistrata.storage.matrix import InMemoryMatrix

PATIENTS_AT_A_TIME = 1000
WHOLE_LIBRARY = 0.75  # with less of a library measured, its size is estimated feature by feature
WAY_FORWARD = (
    "Give it in the units of the training file and processed in the same way, train on data like it, "
    "or leave this omics out."
)


@dataclass
class SampleCheck:
    """The checks of one omics.

    Attributes
    ----------
    name : str
    omics : InMemoryMatrix
        With the model's features, in its order.
    reference : OmicsReference
    patients : ndarray of str, of shape (the omics' samples,)
        The id by which to name each sample.
    runner : Runner
    warn : callable
    """

    name: str
    omics: InMemoryMatrix
    reference: OmicsReference
    patients: np.ndarray
    runner: Runner
    warn: Callable[[str], None]

    def view(self, columns: np.ndarray) -> SplitView | None:
        """The usable samples among `columns`, in order; None if there are none.

        A sample's corrections and imputation depend on that sample alone. Raises InputError if most samples, or
        the cohort as a whole, are on another scale.
        """
        missing, unseen, library = self._count_missing()
        if not len(columns := self._covered(columns, missing)):
            return None
        reference, unusual = self.reference, self.reference.missingness.unusual(missing, unseen)
        library = np.where(unusual, library, 1)
        view = SplitView(self.omics, columns, 0, reference.normalisation, reference.lengths, scaler=reference.scaler)
        complete({self.name: view}, self.runner, {self.name: library})
        values = self._aggregate(view, Unscaled(reference.probe))
        hidden = np.isnan(values) & unusual[columns]
        review = self._on_scale(view, self._review(values, hidden, library[columns] < WHOLE_LIBRARY))
        scaler, subspace = reference.scaler.take(reference.probe), reference.subspace.take(reference.probe)
        z = scaler.apply(review.corrections.apply(values, scaler))
        self._check_cohort(z, hidden, review)
        usable = review.faults == ""
        view, corrections = _take(view, usable, review.corrections), review.corrections.take(usable)
        if not reference.normalisation.needs_totals:
            for kind in Counter(corrections.kinds[corrections.kinds != ""]):
                shifted = self.patients[view.columns[corrections.kinds == kind]]
                self.warn(f"{self.name} was corrected for {examples(shifted)}, who show a shift such as {kind}.")
        if (imputed := unusual[view.columns]).any():
            posterior = Posterior(subspace, hidden[:, usable])
            view.imputation = Imputation.of(reference.subspace, reference.missingness, imputed, z[:, usable], posterior)
        return view

    def _aggregate(self, view: SplitView, aggregator: BlockAggregator) -> Any:
        return self.runner.scan("check", {self.name: (view, aggregator)})[self.name]

    def _count_missing(self) -> np.ndarray:
        """Three rows, by sample: missing features; those never missing in training; the library's measured share."""
        reference, counts = self.reference, np.zeros((3, len(self.omics.samples)))
        rates, typical = reference.missingness.rates, np.zeros(self.omics.n_features)
        if reference.normalisation.needs_totals and reference.normalisation.scaling != "sample":
            typical = np.exp2(reference.scaler.steps[0, 0].astype(float)) - 1
            typical /= typical @ (1 - rates.astype(float)) + 1e-9
        for index in self.omics.blocks:
            span = self.omics.span(index)
            if (missing := np.isnan(self.omics.values[span])).any():
                weights = np.array([np.ones(len(missing)), rates[span] == 0, typical[span]], np.float32)
                counts += weights @ missing.astype(np.float32)
        counts[2] = np.maximum(typical.sum() - counts[2], 1e-3) if typical.any() else 1
        return counts

    def _covered(self, columns: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """The samples with enough features. One without any value just lacks this omics."""
        width, fewest = self.omics.n_features, self.reference.missingness.fewest
        columns = columns[missing[columns] < width]
        if (sparse := width - missing[columns] < fewest).any():
            text = (
                f"{self.name} has values for at most {width - missing[columns[sparse]].min():,.0f} of the {width:,} "
                f"features that the model has, and needs {np.ceil(fewest):,.0f}."
            )
            if sparse.all():
                raise InputError(f"{text} Train on the features that these patients have, or leave this omics out.")
            self.warn(f"For {examples(self.patients[columns[sparse]])}, {text} It was not used for them.")
        return columns[~sparse]

    def _review(self, values: np.ndarray, hidden: np.ndarray, partial: np.ndarray) -> Review:
        """Each sample's correction and fault. `partial` marks those with too little of a library to sum."""
        reference, count = self.reference, values.shape[1]
        corrections, faults = Corrections.none(count), np.full(count, "", object)
        if reference.distribution is None or (limits := reference.distribution.limits) is None:
            return Review(corrections, faults)
        scaler, subspace = reference.scaler.take(reference.probe), reference.subspace.take(reference.probe)
        for part in np.array_split(np.arange(count), -(-count // PATIENTS_AT_A_TIME)):
            if len(own := part[partial[part]]):
                corrections.kinds[own] = BEFORE_LOG
                corrections.sizes[own] = limits.depth(values[:, own], hidden[:, own], scaler, subspace)
            levelled = corrections.take(part).apply(values[:, part], scaler)
            review = limits.review(levelled, hidden[:, part], scaler, subspace, reference.correctable)
            faults[part], shifted = review.faults, review.corrections.kinds != ""
            corrections.kinds[part[shifted]] = review.corrections.kinds[shifted]
            corrections.sizes[part[shifted]] = review.corrections.sizes[shifted]
        return Review(corrections, faults)

    def _on_scale(self, view: SplitView, review: Review) -> Review:
        """The review, with the samples whose range is evidently wrong even when corrected."""
        profile = self._aggregate(_take(view, np.ones(len(view.columns), bool), review.corrections), Profiles())
        evident = self.reference.off_scale(profile)
        reasons = np.where(evident != "", evident, review.faults)
        if (odd := reasons != "").any():
            span = f"{profile.ranges.low[odd].min():.4g} to {profile.ranges.high[odd].max():.4g}"
            commonest = Counter(reasons[odd]).most_common(1)[0][0]
            text = f"{self.name} is on another scale than in training, with values from {span}: {commonest}."
            if 2 * odd.sum() >= len(odd):
                raise InputError(f"{text} {WAY_FORWARD}")
            self.warn(f"For {examples(self.patients[view.columns[odd]])}, {text} It was not used for them.")
        return Review(review.corrections, reasons)

    def _check_cohort(self, z: np.ndarray, hidden: np.ndarray, review: Review) -> None:
        distribution, some = self.reference.distribution, np.arange(0, z.shape[1], -(-z.shape[1] // PATIENTS_AT_A_TIME))
        fault = ""
        if distribution and distribution.limits:
            subspace = distribution.subspace.take(distribution.probe)
            fault = distribution.limits.cohort_fault(z[:, some], hidden[:, some], subspace, review.take(some))
        elif self.reference.normalisation.kind in ("continuous", "counts"):
            fault = one_sided(z[:, review.faults == ""])
        if fault:
            raise InputError(f"{self.name} is on another scale than in training: {fault}. {WAY_FORWARD}")


def _take(view: SplitView, samples: np.ndarray, corrections: Corrections) -> SplitView:
    return replace(
        view,
        columns=view.columns[samples],
        totals=None if view.totals is None else view.totals[samples],
        moments=None if view.moments is None else view.moments[:, samples],
        corrections=corrections.take(samples) if (corrections.kinds[samples] != "").any() else None,
    )
