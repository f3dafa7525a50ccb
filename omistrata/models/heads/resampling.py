"""Balance classes. Only the rows that a head is fitted on are ever resampled."""

from dataclasses import replace

import numpy as np

from omistrata.models.heads.head import HeadData
from omistrata.threads import IMPORTING

FEWEST_KEPT = 100  # one tiny class must not cost the others nearly all their patients


def balance(sample: HeadData, how: str) -> HeadData:
    if how == "none":
        return sample
    counts = {label: int(count) for label, count in enumerate(sample.counts) if count}
    if how == "downsample":
        most, order = (
            max(min(counts.values()), FEWEST_KEPT),
            np.random.default_rng(sample.seed).permutation(len(sample.x)),
        )
        return sample.take(np.sort(np.concatenate([order[sample.labels[order] == label][:most] for label in counts])))
    with IMPORTING:
        from imblearn.over_sampling import SMOTE

    grown = {label: max(counts.values()) for label, count in counts.items() if count > 1}
    if len(counts) < 2 or not grown:
        return sample
    neighbours = min(5, *(counts[label] - 1 for label in grown))
    smote = SMOTE(sampling_strategy=grown, k_neighbors=neighbours, random_state=sample.seed)
    x, labels = smote.fit_resample(sample.filled, sample.labels)
    one_of_each = {label: row for row, label in enumerate(sample.labels)}
    outcome = sample.outcome.take(np.array([one_of_each[label] for label in labels]))
    return replace(sample, x=x, outcome=outcome, offset=np.tile(outcome.prior(), (len(x), 1)))
