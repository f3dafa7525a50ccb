"""The checks of one omics of new patients, in order, and what the user is told of each."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from omistrata.errors import InputError, examples
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.training.views import with_sample_statistics
from omistrata.preprocessing.blocks import BlockAggregator, SplitView
from omistrata.preprocessing.new_samples.alignment import AlignedMatrix
from omistrata.preprocessing.new_samples.distribution import Unscaled
from omistrata.preprocessing.new_samples.drift import Review
from omistrata.preprocessing.new_samples.profiles import Profiles
from omistrata.preprocessing.new_samples.reference import OmicsReference
from omistrata.preprocessing.new_samples.review import MissingCounts, ProbeValues
from omistrata.preprocessing.new_samples.shifts import Corrections

WAY_FORWARD = (
    "Give it in the units of the training file and processed in the same way, or leave this omics out. If it is from "
    "another platform or batch, set `align: cohort` (`--align cohort`) for a cohort with the training case mix, or "
    "`align: sample` (`--align sample`) for any other."
)


@dataclass
class SampleCheck:
    """Decides whose samples of one omics can be used, and with which corrections and imputations.

    Attributes
    ----------
    name : str
    omics : AlignedMatrix
        With the model's features, in its order.
    reference : OmicsReference
    sample_ids : ndarray of str, of shape (the omics' samples,)
        The id by which to name each sample.
    runner : Runner
    warn : callable
    """

    name: str
    omics: AlignedMatrix
    reference: OmicsReference
    sample_ids: np.ndarray
    runner: Runner
    warn: Callable[[str], None]

    def view(self, columns: np.ndarray) -> SplitView | None:
        """The usable samples among `columns`, in order; None if there are none.

        A sample's corrections and imputation depend on that sample alone. Raises InputError if most samples, or
        the cohort as a whole, are on another scale.
        """
        missing = self._missing
        columns = self.with_enough_features(columns, self.reference.missingness.fewest)
        if not len(columns):
            return None
        views = {self.name: self.reference.view(self.omics, columns)}
        view = with_sample_statistics(views, self.runner, {self.name: missing.library_share})[self.name]
        view = self._in_likeliest_batches(view)

        values = self.aggregate(view, Unscaled(self.reference.probe))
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

    @cached_property
    def _missing(self) -> MissingCounts:
        return MissingCounts.of(self.omics, self.reference)

    def _in_likeliest_batches(self, view: SplitView) -> SplitView:
        """Where the training batches were corrected, each new sample gets the correction of the one it resembles."""
        if not (correction := self.reference.batches):
            return view
        probe = self.reference.probe
        batches = correction.take(probe).likeliest(
            self.aggregate(view, Unscaled(probe)), self.reference.scaler.take(probe)
        )
        return replace(view, batches=batches)

    def aggregate(self, view: SplitView, aggregator: BlockAggregator) -> Any:
        """One pass over the omics."""
        return self.runner.scan("check", {self.name: (view, aggregator)})[self.name]

    def with_enough_features(self, columns: np.ndarray, fewest: float) -> np.ndarray:
        """Those of `columns` that have the `fewest` features. One without any value just lacks this omics."""
        n_features, n_missing = self.omics.n_features, self._missing.n_missing
        columns = columns[n_missing[columns] < n_features]
        n_measured = n_features - n_missing[columns]
        too_few = n_measured < fewest
        if too_few.any():
            text = (
                f"{self.name} has values for at most {n_measured[too_few].max():,.0f} of the {n_features:,} "
                f"features that the model has, and needs {np.ceil(fewest):,.0f}."
            )
            if too_few.all():
                raise InputError(
                    f"{text} Train on the features that these patients have, leave this omics out, or set "
                    "`align: auto` (`--align auto`), which needs fewer."
                )
            self.warn(f"For {examples(self.sample_ids[columns[too_few]])}, {text} It was not used for them.")
        return columns[~too_few]

    def _with_range_faults(self, view: SplitView, review: Review) -> Review:
        """The review, with the samples whose range is evidently wrong even in the corrected `view`."""
        profile = self.aggregate(view, Profiles())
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
