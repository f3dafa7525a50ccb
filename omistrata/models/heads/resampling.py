"""Balance classes. Only the rows that a head is fitted on are ever resampled."""

from dataclasses import replace

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.heads.head import HeadData
from omistrata.tune_spaces.heads import DOWNSAMPLE_MIN_KEPT, SMOTE_NEIGHBOURS

over_sampling = lazy_import("imblearn.over_sampling")


def balance(data: HeadData, how: str) -> HeadData:
    """Make the classes about equally common.

    Parameters
    ----------
    data : HeadData
    how : {"none", "downsample", "smote"}
        Drop patients of the larger classes, or interpolate new ones of the smaller (Chawla et al., 2002).

    Returns
    -------
    HeadData
        After SMOTE, everyone's offset is the prior, as made-up patients have no covariates.
    """
    if how == "none":
        return data
    counts = {label: int(count) for label, count in enumerate(data.counts) if count}
    if how == "downsample":
        most = max(min(counts.values()), DOWNSAMPLE_MIN_KEPT)
        order = np.random.default_rng(data.seed).permutation(len(data.x))
        return data.take(np.sort(np.concatenate([order[data.labels[order] == label][:most] for label in counts])))
    grown = {label: max(counts.values()) for label, count in counts.items() if count > 1}
    if len(counts) < 2 or not grown:
        return data
    neighbours = min(SMOTE_NEIGHBOURS, *(counts[label] - 1 for label in grown))
    smote = over_sampling.SMOTE(sampling_strategy=grown, k_neighbors=neighbours, random_state=data.seed)
    x, labels = smote.fit_resample(data.filled, data.labels)
    one_of_each = {label: row for row, label in enumerate(data.labels)}
    outcome = data.outcome.take(np.array([one_of_each[label] for label in labels]))
    return replace(data, x=x, outcome=outcome, offset=np.tile(outcome.prior(), (len(x), 1)))
