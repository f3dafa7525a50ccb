"""The checks of one omics of new patients, in order, and what the user is told of each."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omistrata.errors import InputError, examples
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.training.views import with_sample_statistics
from omistrata.preprocessing.blocks import BlockAggregator, SplitView
from omistrata.preprocessing.new_samples.distribution import Unscaled
from omistrata.preprocessing.new_samples.drift import Review
from omistrata.preprocessing.new_samples.profiles import Profiles
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.preprocessing.new_samples.review import MissingCounts, ProbeValues
from omistrata.preprocessing.new_samples.shifts import Corrections
from omistrata.storage.matrix import InMemoryMatrix

WAY_FORWARD = (
    "Give it in the units of the training file and processed in the same way, train on data like it, "
    "or leave this omics out."
)


@dataclass
class SampleCheck:
    """Decides whose samples of one omics can be used, and with which corrections and imputations.

    Attributes
    ----------
    name : str
    omics : InMemoryMatrix
        With the model's features, in its order.
    reference : OmicsReference
    sample_ids : ndarray of str, of shape (the omics' samples,)
        The id by which to name each sample.
    runner : Runner
    warn : callable
    """

    name: str
    omics: InMemoryMatrix
    reference: OmicsReference
    sample_ids: np.ndarray
    runner: Runner
    warn: Callable[[str], None]

    def view(self, columns: np.ndarray) -> SplitView | None:
        """The usable samples among `columns`, in order; None if there are none.

        A sample's corrections and imputation depend on that sample alone. Raises InputError if most samples, or
        the cohort as a whole, are on another scale.
        """
        missing = MissingCounts.of(self.omics, self.reference)
        columns = self._with_enough_features(columns, missing.n_missing)
        if not len(columns):
            return None
        views = {self.name: self.reference.view(self.omics, columns)}
        view = with_sample_statistics(views, self.runner, {self.name: missing.library_share})[self.name]

        values = self._aggregate(view, Unscaled(self.reference.probe))
        probe = ProbeValues(self.reference, values, missing.unusual[columns], missing.library_share[columns])
        review = probe.review()
        view = replace(view, corrections=review.corrections if review.corrections.made.any() else None)
        review = self._with_range_faults(view, review)

        z = probe.scaled(review.corrections)
        if fault := probe.cohort_fault(z, review):
            raise InputError(f"{self.name} is on another scale than in training: {fault}. {WAY_FORWARD}")

        view = view.take(review.usable)
        self._report_corrections(view.columns, review.corrections.take(review.usable))
        return replace(view, imputation=probe.imputation(z, review.usable))

    def _aggregate(self, view: SplitView, aggregator: BlockAggregator) -> Any:
        return self.runner.scan("check", {self.name: (view, aggregator)})[self.name]

    def _with_enough_features(self, columns: np.ndarray, n_missing: np.ndarray) -> np.ndarray:
        """A sample without any value just lacks this omics, and is not remarked on."""
        n_features = self.omics.n_features
        fewest = self.reference.missingness.fewest
        columns = columns[n_missing[columns] < n_features]
        n_measured = n_features - n_missing[columns]
        too_few = n_measured < fewest
        if too_few.any():
            text = (
                f"{self.name} has values for at most {n_measured[too_few].max():,.0f} of the {n_features:,} "
                f"features that the model has, and needs {np.ceil(fewest):,.0f}."
            )
            if too_few.all():
                raise InputError(f"{text} Train on the features that these patients have, or leave this omics out.")
            self.warn(f"For {examples(self.sample_ids[columns[too_few]])}, {text} It was not used for them.")
        return columns[~too_few]

    def _with_range_faults(self, view: SplitView, review: Review) -> Review:
        """The review, with the samples whose range is evidently wrong even in the corrected `view`."""
        profile = self._aggregate(view, Profiles())
        evident = self.reference.off_scale(profile)
        faults = np.where(evident != "", evident, review.faults)
        faulty = faults != ""
        if faulty.any():
            span = f"{profile.ranges.low[faulty].min():.4g} to {profile.ranges.high[faulty].max():.4g}"
            commonest = Counter(faults[faulty]).most_common(1)[0][0]
            text = f"{self.name} is on another scale than in training, with values from {span}: {commonest}."
            if 2 * faulty.sum() >= len(faulty):
                raise InputError(f"{text} {WAY_FORWARD}")
            self.warn(f"For {examples(self.sample_ids[view.columns[faulty]])}, {text} It was not used for them.")
        return Review(review.corrections, faults)

    def _report_corrections(self, columns: np.ndarray, corrections: Corrections) -> None:
        if self.reference.normalisation.needs_totals:  # there a correction only estimates a library's size
            return
        for kind in dict.fromkeys(corrections.kinds[corrections.made]):
            shifted = self.sample_ids[columns[corrections.kinds == kind]]
            self.warn(f"{self.name} was corrected for {examples(shifted)}, who show a shift such as {kind}.")
