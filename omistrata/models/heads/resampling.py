"""Balance classes. Only the rows that a head is fitted on are ever resampled."""

from dataclasses import replace

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.heads.head import HeadData
from omistrata.tune_spaces.heads import DOWNSAMPLE_MIN_KEPT, SMOTE_NEIGHBOURS

over_sampling = lazy_import("imblearn.over_sampling")


def balance(sample: HeadData, how: str) -> HeadData:
    if how == "none":
        return sample
    counts = {label: int(count) for label, count in enumerate(sample.counts) if count}
    if how == "downsample":
        most, order = (
            max(min(counts.values()), DOWNSAMPLE_MIN_KEPT),
            np.random.default_rng(sample.seed).permutation(len(sample.x)),
        )
        return sample.take(np.sort(np.concatenate([order[sample.labels[order] == label][:most] for label in counts])))
    grown = {label: max(counts.values()) for label, count in counts.items() if count > 1}
    if len(counts) < 2 or not grown:
        return sample
    neighbours = min(SMOTE_NEIGHBOURS, *(counts[label] - 1 for label in grown))
    smote = over_sampling.SMOTE(sampling_strategy=grown, k_neighbors=neighbours, random_state=sample.seed)
    x, labels = smote.fit_resample(sample.filled, sample.labels)
    one_of_each = {label: row for row, label in enumerate(sample.labels)}
    outcome = sample.outcome.take(np.array([one_of_each[label] for label in labels]))
    return replace(sample, x=x, outcome=outcome, offset=np.tile(outcome.prior(), (len(x), 1)))
