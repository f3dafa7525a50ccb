"""Two-sample tests of many features in many groups, from sums that one matrix product gives.

Each t-test fails in its own way on a small group. Welch's is misled by a gene that happens to be 0 in all of the group,
and Student's by one outlier in it. Neither is misled by the other's case, so the larger p-value is taken.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

FEWEST_VALUES = 3  # in the group and in the rest, for a test
ROUNDING = 1e-5  # of float32 sums of squares; a feature that varies less than this is constant
TIED = 1e-7  # between the log probabilities of two tables, as in R's fisher.test


@dataclass
class GroupSums:
    """Sums over the patients of each group who have a value. Arrays have the shape (n_groups, n_features).

    Attributes
    ----------
    n : ndarray
    total, squares : ndarray
        Of the values less `centre`, and of their squares.
    centre : ndarray of shape (n_features,)
    """

    n: np.ndarray
    total: np.ndarray
    squares: np.ndarray
    centre: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, members: np.ndarray, binary: bool) -> "GroupSums":
        """Sum a block of values, which is overwritten.

        Parameters
        ----------
        values : ndarray of float32, of shape (n_features, n_samples)
            NaN where missing.
        members : ndarray of float32, of shape (n_groups, n_samples)
            1 for a group's samples, and otherwise 0.
        binary : bool
            Whether the values are 0 or 1, and the ones are to be counted.
        """
        n = np.broadcast_to(members.sum(axis=1, dtype=float)[:, None], (len(members), len(values))).copy()
        ones = np.ones(values.shape[1], np.float32)
        sums = values @ ones
        gapped = np.flatnonzero(np.isnan(sums))
        filled = values[gapped]
        known = ~np.isnan(filled)
        filled[~known] = 0
        n[:, gapped] = members @ known.T
        centre = sums / len(ones)
        centre[gapped] = filled @ ones / np.maximum(known.sum(axis=1), 1)
        if binary:
            count = (members @ (values > 0.5).T).astype(float)
            return cls(n, count, count, np.zeros(len(values)))
        values -= centre[:, None]
        values[gapped] = (filled - centre[gapped, None]) * known
        total = members @ values.T
        values *= values
        return cls(n, total.astype(float), (members @ values.T).astype(float), centre)

    def take(self, groups: slice) -> "GroupSums":
        """Those of some groups."""
        return GroupSums(self.n[groups], self.total[groups], self.squares[groups], self.centre)

    def rest(self) -> "GroupSums":
        """For each group, the sums over all the others."""
        others = 1 - np.eye(len(self.n))
        return GroupSums(others @ self.n, others @ self.total, others @ self.squares, self.centre)

    @cached_property
    def mean(self) -> np.ndarray:
        """Less `centre`, and NaN without a value."""
        return self.total / np.where(self.n > 0, self.n, np.nan)

    @cached_property
    def deviance(self) -> np.ndarray:
        """The sum of squares about the mean."""
        return np.maximum(self.squares - self.total * self.mean, 0)


class Contrast:
    """Each group against the rest. Arrays have the shape (n_groups, n_features).

    Parameters
    ----------
    group : GroupSums

    Attributes
    ----------
    group, rest : GroupSums
    tested : ndarray of bool
        Whether the feature varies, and both sides have enough values. Otherwise the effect is 0, and p is 1.
    cohens_d, student, welch : ndarray
        The difference in pooled standard deviations, and the two t statistics.

    Examples
    --------
    >>> values, members = np.float32([[5, 6, 7, 1, 2, 3]]), np.float32([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]])
    >>> contrast = Contrast(GroupSums.of(values, members, binary=False))
    >>> contrast.cohens_d.round(3).tolist(), contrast.t_test_p().round(3).tolist()
    ([[4.0], [-4.0]], [[0.008], [0.008]])
    """

    def __init__(self, group: GroupSums) -> None:
        rest = group.rest()
        self.group, self.rest = group, rest
        squares = group.squares.sum(axis=0)
        spread = squares - group.total.sum(axis=0) ** 2 / np.maximum(group.n.sum(axis=0), 1)
        self.tested = (np.minimum(group.n, rest.n) >= FEWEST_VALUES) & (spread > ROUNDING * squares)
        with np.errstate(divide="ignore", invalid="ignore"):
            difference = group.mean - rest.mean
            least = squares * 1e-12  # so that groups that are each constant have a finite effect
            self._student_df = group.n + rest.n - 2
            own, other = ((side.deviance + least) / (side.n * (side.n - 1)) for side in (group, rest))
            self._welch_df = (own + other) ** 2 / (own**2 / (group.n - 1) + other**2 / (rest.n - 1))
            pooled = (group.deviance + rest.deviance + least) / self._student_df
            self.cohens_d = np.where(self.tested, difference / np.sqrt(pooled), 0)
            self.student = np.where(self.tested, self.cohens_d / np.sqrt(1 / group.n + 1 / rest.n), 0)
            self.welch = np.where(self.tested, difference / np.sqrt(own + other), 0)

    def t_test_p(self) -> np.ndarray:
        """The larger two-sided p-value of Welch's test and Student's."""
        p = np.ones(self.tested.shape)
        p[self.tested] = 2 * special.stdtr(self._welch_df[self.tested], -np.abs(self.welch[self.tested]))
        rival = np.abs(self.student) < np.abs(self.welch)  # elsewhere Welch's, with its fewer degrees, is the larger
        p[rival] = np.maximum(p[rival], 2 * special.stdtr(self._student_df[rival], -np.abs(self.student[rival])))
        return p

    def fisher_p(self) -> np.ndarray:
        """The two-sided p-value of Fisher's exact test, for counts of binary values."""
        group, rest = self.group, self.rest
        tables = np.stack([group.total, group.n, group.total + rest.total, group.n + rest.n], axis=1).astype(int)
        return np.where(self.tested, [_fisher(of_group) for of_group in tables], 1)

    def cohens_h(self) -> np.ndarray:
        """The effect size of two frequencies, which reads like Cohen's d."""
        own, other = (2 * np.arcsin(np.sqrt(side.mean)) for side in (self.group, self.rest))
        return np.where(self.tested, own - other, 0)

    def log2_frequency_ratio(self) -> np.ndarray:
        """With one patient's worth of the overall frequency added to each side, so that it is finite."""
        group, rest = self.group, self.rest
        overall = np.maximum((group.total + rest.total) / np.maximum(group.n + rest.n, 1), 1e-30)
        return np.log2((group.total + overall) / (group.n + 1) / ((rest.total + overall) / (rest.n + 1)))


def _fisher(tables: np.ndarray) -> np.ndarray:
    """The rows of `tables` are the group's carriers, its size, all carriers and all patients. Many columns repeat."""
    shifted = tables - tables.min(axis=1, keepdims=True)
    codes = np.ravel_multi_index(tuple(shifted), tuple(shifted.max(axis=1) + 1))
    _, first, case = np.unique(codes, return_index=True, return_inverse=True)
    seen, size, carriers, patients = tables[:, first, None]
    fewest, most = np.maximum(size + carriers - patients, 0), np.minimum(size, carriers)
    counts = fewest + np.arange((most - fewest).max() + 1)
    log_factorial = special.gammaln(np.arange(patients.max() + 1) + 1)
    inside = np.minimum(counts, most)
    cells = (inside, size - inside, carriers - inside, patients - size - carriers + inside)
    log_weight = np.where(counts <= most, -sum(log_factorial[cell] for cell in cells), -np.inf)
    weight = np.exp(log_weight - log_weight.max(axis=1, keepdims=True))
    as_rare = log_weight <= np.take_along_axis(log_weight, seen - fewest, axis=1) + TIED
    return ((weight * as_rare).sum(axis=1) / weight.sum(axis=1))[case]
