"""The pass that compares groups of patients on every feature, and keeps the values of the leading markers."""

from dataclasses import dataclass

import numpy as np

from omistrata.explain.association import abundance_of
from omistrata.explain.markers.groups import Grouping
from omistrata.explain.markers.statistics import Contrast, GroupSums
from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView

SHOWN_FEATURES = 24  # of each omics, which the groups share; each group has at least one
MOST_SHOWN_PER_GROUP = 10
WEIGHT_OF_LOW = 0.6  # a gain in one group is a slight loss in the others, and a deletion a slight gain


@dataclass
class LeadingMarkers:
    """For each group, the features that most clearly set it apart, the best first. They add up over blocks.

    Attributes
    ----------
    features, groups : ndarray of int, of shape (n_leading,)
    t : ndarray of shape (n_leading,)
        The size of the smaller t statistic, discounted where the feature is low in the group.
    values : ndarray of shape (n_leading, n_shown_patients)
    per_group : int
    """

    features: np.ndarray
    groups: np.ndarray
    t: np.ndarray
    values: np.ndarray
    per_group: int

    def __add__(self, other: "LeadingMarkers") -> "LeadingMarkers":
        """The best of both."""
        names = ("features", "groups", "t", "values")
        features, groups, t, values = (np.concatenate([getattr(self, name), getattr(other, name)]) for name in names)
        kept = _best_of_each(groups, t, self.per_group)
        return LeadingMarkers(features[kept], groups[kept], t[kept], values[kept], self.per_group)


@dataclass
class OmicsMarkers:
    """What one omics shows of one grouping.

    Attributes
    ----------
    leading : LeadingMarkers
    statistics : dict of str to ndarray of shape (n_groups, n_features)
        By their column in the `markers` table. Empty if only the leading markers were wanted.
    abundance : ndarray of shape (n_features,)
        As in `Association`. Empty if it was not wanted.
    """

    leading: LeadingMarkers
    statistics: dict[str, np.ndarray]
    abundance: np.ndarray


BlockPart = tuple[LeadingMarkers, list[dict[str, np.ndarray]]]


@dataclass
class CompareGroups(BlockAggregator):
    """Gives the `OmicsMarkers` of each of several groupings, which share the work on a block. Make one with `of`.

    Attributes
    ----------
    members : list of ndarray of float32, of shape (n_groups, n_columns)
    shown : list of ndarray of int
        The view's column of each patient in the heatmap, or −1.
    tested : list of bool
        Whether a grouping gets every feature's statistics.
    with_abundance : bool
    """

    members: list[np.ndarray]
    shown: list[np.ndarray]
    tested: list[bool]
    with_abundance: bool

    @classmethod
    def of(
        cls, groupings: list[Grouping], tested: list[bool], columns: np.ndarray, with_abundance: bool
    ) -> "CompareGroups":
        """`columns` has the view's column of each of the cohort's samples, or −1."""
        members = []
        for grouping in groupings:
            present = columns[grouping.rows] >= 0
            members.append(np.zeros((len(grouping.names), columns.max() + 1), np.float32))
            members[-1][grouping.labels[present], columns[grouping.rows[present]]] = 1
        return cls(members, [columns[grouping.shown().rows] for grouping in groupings], tested, with_abundance)

    def map(self, block: Block) -> tuple[tuple[BlockPart, ...], list[np.ndarray]]:
        sums = GroupSums.of(block.unscaled(), np.vstack(self.members), _is_binary(block.view))
        parts, start = [], 0
        for members, shown, tested in zip(self.members, self.shown, self.tested):
            contrast = Contrast(sums.take(slice(start, start + len(members))))
            parts.append((_leading(contrast, block, shown), [_statistics(contrast, block.view) if tested else {}]))
            start += len(members)
        return tuple(parts), [abundance_of(block, block.z) if self.with_abundance else np.empty(0)]

    def finalize(self, total: tuple[tuple[BlockPart, ...], list[np.ndarray]], view: SplitView) -> list[OmicsMarkers]:
        abundance = np.concatenate(total[1])
        return [
            OmicsMarkers(leading, {name: np.hstack([part[name] for part in parts]) for name in parts[0]}, abundance)
            for leading, parts in total[0]
        ]


def _is_binary(view: SplitView) -> bool:
    return view.normalisation.kind == "binary" and view.normalisation.transform == "none" and view.moments is None


def _statistics(contrast: Contrast, view: SplitView) -> dict[str, np.ndarray]:
    group, rest = contrast.group, contrast.rest
    binary = _is_binary(view)
    sizes = {"mean": group.mean + group.centre, "mean_rest": rest.mean + group.centre}
    sizes["difference"] = group.mean - rest.mean
    sizes["effect_size"] = contrast.cohens_h() if binary else contrast.cohens_d
    if binary:
        sizes["log2_fold_change"] = contrast.log2_frequency_ratio()
    p = contrast.fisher_p() if binary else contrast.t_test_p()
    return {name: size.astype(np.float32) for name, size in sizes.items()} | {"patients": group.n.astype("i4"), "p": p}


def _leading(contrast: Contrast, block: Block, shown: np.ndarray) -> LeadingMarkers:
    """A feature stands for one group: where it is most clearly high, unless it is far more clearly low in another."""
    by_group = np.minimum(np.abs(contrast.student), np.abs(contrast.welch))
    by_group[contrast.student < 0] *= WEIGHT_OF_LOW
    groups, t = by_group.argmax(axis=0), by_group.max(axis=0)
    per_group = min(-(-SHOWN_FEATURES // len(by_group)), MOST_SHOWN_PER_GROUP)
    kept = _best_of_each(groups, t, per_group)
    kept = kept[t[kept] > 0]
    rising = np.sort(kept)
    values = block.only(block.features[rising])[1].unscaled()[np.searchsorted(rising, kept)][:, shown]
    values[:, shown < 0] = np.nan
    return LeadingMarkers(block.features[kept], groups[kept], t[kept], values, per_group)


def _best_of_each(groups: np.ndarray, t: np.ndarray, count: int) -> np.ndarray:
    order = np.lexsort((-t, groups))
    place = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order[place < count]
