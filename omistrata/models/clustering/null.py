"""Whether there are clusters at all. Two tests share the level.

One compares the fused graph with those of simulated cohorts that have the same covariance and no clusters, as SigClust
and M3C do. Their Gaussian null is not enough: skewed values, counts, proportions and calls bend a continuum, so that
later components are curved functions of the leading ones. The simulated cohorts keep that curvature.
The other looks for a gap between groups of patients in the leading components, which is how a few clusters show best.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy import special

from omistrata.lazy import lazy_import
from omistrata.models.clustering.graph import fused_graph, normalised
from omistrata.models.clustering.scores import OmicsScores
from omistrata.models.outcome import rows_of_each
from omistrata.tune_spaces.discovery import LEVEL, MOST_CLUSTERS, NULL_DRAWS, NULL_PATIENTS

hierarchy = lazy_import("scipy.cluster.hierarchy")

LEADING = 5  # components, of which the others may be curved functions, and in which gaps are sought
TESTED_EIGENVALUES = 10  # after the first, which is always 1
TAIL = 2  # SDs, at which curves level off
OUTLIER_MADS = 7  # above the median squared length of a patient
FEWEST_TESTED = 8  # patients
SEPARATED_PATIENTS = 400
MOST_SEPARATED = 8  # clusters
FEWEST_SEPARATED = 4  # patients in each
GRADIENT_RATIO = 1.8  # a little over √3, which the two halves of a uniform density have
NO_SEPARATION = -10.0


@dataclass
class ClusterTest:
    """The evidence that a cohort has clusters.

    Attributes
    ----------
    patients : int
        In the test of the graph.
    eigenvalues : ndarray of shape (n_leading,)
        Of their graph, largest first.
    null : ndarray of shape (n_draws, n_leading)
        The same of each simulated cohort.
    gap_p : float
        Of the widest gap, against the simulated cohorts or a uniform gradient, whichever gives more.
    """

    patients: int
    eigenvalues: np.ndarray
    null: np.ndarray
    gap_p: float

    @property
    def graph_p(self) -> float:
        """Of the mean of the leading eigenvalues."""
        if self.patients < FEWEST_TESTED:
            return 1.0
        tested = slice(1, 1 + min(TESTED_EIGENVALUES, self.patients // 4))
        return float(_p_above(self.eigenvalues[tested].mean(), self.null[:, tested].mean(axis=1)))

    @property
    def p_by_k(self) -> np.ndarray:
        """Of each eigenvalue, without adjustment for their number."""
        return _p_above(self.eigenvalues, self.null)

    @property
    def p(self) -> float:
        """Of both tests, by Bonferroni's rule."""
        return min(1.0, 2 * min(self.graph_p, self.gap_p))

    @property
    def only_gaps(self) -> bool:
        """Whether the graph alone would not show clusters."""
        return 2 * self.graph_p >= LEVEL

    @property
    def has_clusters(self) -> bool:
        """Whether `p` is below the level."""
        return self.p < LEVEL


def look_for_clusters(omics: list[OmicsScores], squares: list[np.ndarray], seed: int) -> ClusterTest:
    """Test whether the patients fall into clusters.

    Parameters
    ----------
    omics : list of OmicsScores
    squares : list of ndarray of shape (n_patients,)
        For each omics, the squared length of each patient's scaled values, by which outliers are known.
    seed : int

    Returns
    -------
    ClusterTest
    """
    random = np.random.default_rng(seed)
    used = _most_informative(omics)
    rows = np.flatnonzero(np.all([omics[number].present for number in used], axis=0))
    complete = [omics[number].take(rows) for number in used]
    usual = np.flatnonzero(~np.any([_is_outlier(squares[number][rows]) for number in used], axis=0))
    eigenvalues, null = _beside_null(_eigenvalues, complete, usual, NULL_PATIENTS, random)
    everyone = np.arange(len(rows))  # a rare cluster looks like outliers
    separation, null_separations = _beside_null(_leading_separation, complete, everyone, SEPARATED_PATIENTS, random)
    beyond = (separation - null_separations.mean()) / (null_separations.std(ddof=1) + 1e-9)
    gumbel_p = np.exp(-max(beyond * np.pi / 6**0.5 + np.euler_gamma, 0))  # the widest gap has a maximum's long tail
    gap_p = float(max(special.ndtr(-separation), gumbel_p))
    return ClusterTest(min(len(usual), NULL_PATIENTS), eigenvalues, null, gap_p)


def _beside_null(
    statistic: Callable[[list[OmicsScores]], np.ndarray],
    omics: list[OmicsScores],
    rows: np.ndarray,
    most: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """A statistic of up to `most` of the patients at `rows`, and of each cohort that is simulated like them."""
    rows = np.sort(random.permutation(rows)[:most])
    components = _Components([one.take(rows) for one in omics])
    continuum = _Continuum(components.standardised)
    null = [statistic(components.scores(continuum.draw(random))) for _ in range(NULL_DRAWS)]
    return statistic(components.scores(components.standardised)), np.array(null)


def _most_informative(omics: list[OmicsScores]) -> np.ndarray:
    """The omics to test, on patients who have them all. So the pattern of missing omics is never evidence."""
    present = np.array([one.present for one in omics]).T
    patterns, counts = np.unique(present[present.any(axis=1)], axis=0, return_counts=True)
    candidates = np.vstack([patterns[np.argsort(-counts, kind="stable")[:100]], np.eye(len(omics), dtype=bool)])
    patients = np.array([present[:, pattern].all(axis=1).sum() for pattern in candidates])
    information = (candidates @ [one.weight for one in omics]) * np.minimum(patients, NULL_PATIENTS)
    return np.flatnonzero(candidates[information.argmax()])


def _is_outlier(squares: np.ndarray) -> np.ndarray:
    excess = squares - np.median(squares)
    return excess > max(OUTLIER_MADS * np.median(np.abs(excess)), np.median(squares))


def _eigenvalues(omics: list[OmicsScores]) -> np.ndarray:
    unlifted = [replace(one, values=100 * one.values) for one in omics]  # plain cosines give the test more power
    return np.linalg.eigvalsh(normalised(fused_graph(unlifted)).toarray())[::-1][:MOST_CLUSTERS].astype(float)


def _leading_separation(omics: list[OmicsScores]) -> np.ndarray:
    components = _Components(omics)
    return np.array(_separation((components.standardised * np.linalg.norm(components.loadings, axis=1))[:, :LEADING]))


def _p_above(observed: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """By the prediction interval of normal `draws`, which has finer steps than their ranks."""
    spread = draws.std(axis=0, ddof=1) * np.sqrt(1 + 1 / len(draws)) + 1e-9
    return special.stdtr(len(draws) - 1, (draws.mean(axis=0) - observed) / spread)


class _Components:
    """The principal components of all omics together. `standardised` holds the patients' scores, with variance 1."""

    def __init__(self, omics: list[OmicsScores]) -> None:
        self.omics = omics
        self.gains = np.concatenate([np.full(one.values.shape[1], one.weight**0.5) for one in omics])
        joined = np.hstack([one.values for one in omics]) * self.gains
        left, sizes, right = np.linalg.svd(joined - joined.mean(axis=0), full_matrices=False)
        rank = max(int((sizes > 1e-5 * sizes[0]).sum()), 1)
        self.standardised = left[:, :rank] * len(joined) ** 0.5
        self.loadings = sizes[:rank, None] * right[:rank] / len(joined) ** 0.5

    def scores(self, standardised: np.ndarray) -> list[OmicsScores]:
        ends = np.cumsum([one.values.shape[1] for one in self.omics])[:-1]
        parts = np.split(standardised @ self.loadings / self.gains, ends, axis=1)
        return [replace(one, values=part) for one, part in zip(self.omics, parts)]


class _Continuum:
    """Each component is a polynomial of the leading ones before it, plus Gaussian noise."""

    def __init__(self, scores: np.ndarray) -> None:
        self.shape = n_patients, rank = scores.shape
        counts = [count for count in range(1, min(LEADING + 1, rank)) if 1.25 * count * (count + 3) < n_patients]
        self.curves: list[tuple[int, np.ndarray]] = []
        for count in counts:
            later = scores[:, count:] if count == counts[-1] else scores[:, count : count + 1]
            terms, degrees = _polynomials(scores[:, :count])
            weights = terms.T @ later
            noise = (n_patients - (weights**2).sum(axis=0)) / (n_patients - len(weights))
            weights[degrees < 2] = 0
            for degree in np.unique(degrees[degrees >= 2]):  # keep the variance that they explain beyond chance
                explained = (weights[degrees == degree] ** 2).mean(axis=0) + 1e-12
                weights[degrees == degree] *= np.sqrt(np.clip(1 - noise / explained, 0, 1))
            self.curves.append((count, weights))

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """Scores with exactly the covariance of the real ones."""
        scores = _whitened(random.standard_normal(self.shape))
        for count, weights in self.curves:
            later = scores[:, count : count + weights.shape[1]]
            later *= np.sqrt(np.maximum(1 - (weights**2).sum(axis=0) / len(scores), 0))
            later += _polynomials(TAIL * np.tanh(scores[:, :count] / TAIL))[0] @ weights
        return _whitened(scores)


def _whitened(x: np.ndarray) -> np.ndarray:
    """The nearest centred, uncorrelated columns with variance 1."""
    left, _, right = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    return left @ right * len(x) ** 0.5


def _polynomials(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal polynomials of the columns, and their degrees: up to 3, or 2 if patients are few."""
    products = [list(combinations_with_replacement(range(x.shape[1]), degree)) for degree in range(4)]
    kept = [term for terms in products[: 4 if 4 * len(products[3]) < len(x) else 3] for term in terms]
    basis, triangle = np.linalg.qr(np.column_stack([x[:, list(term)].prod(axis=1) for term in kept]))
    return basis * np.where(triangle.diagonal() < 0, -1, 1), np.array([len(term) for term in kept])


def _separation(scores: np.ndarray) -> float:
    """By how many standard errors the widest gap between Ward's clusters exceeds that of a cut through a gradient."""
    tree = hierarchy.linkage(scores, "ward")
    widest = -np.inf
    for count in range(2, MOST_SEPARATED + 1):
        labels = hierarchy.fcluster(tree, count, "maxclust")
        groups = [scores[rows] for rows in rows_of_each(labels) if len(rows) >= FEWEST_SEPARATED]
        if len(groups) > 1:  # the widest gap that no third cluster bridges is the last of single linkage
            gaps = np.array([_gap(*pair) for pair in combinations(groups, 2)])
            widest = max(widest, hierarchy.linkage(gaps - gaps.min(), "single")[-1, 2] + gaps.min())
    return max(widest, NO_SEPARATION)


def _gap(a: np.ndarray, b: np.ndarray) -> float:
    """On the line between two groups' centres, their distance over the sum of their SDs, as a z-score of its log."""
    line = a.mean(axis=0) - b.mean(axis=0)
    along = np.r_[a, b] @ line
    upper = along > (along[: len(a)].mean() + along[len(a) :].mean()) / 2
    a, b = along[upper], along[~upper]
    if min(len(a), len(b)) < FEWEST_SEPARATED:
        return NO_SEPARATION
    ratio = (a.mean() - b.mean()) / (a.std(ddof=1) + b.std(ddof=1) + 1e-3 * along.std())
    return float(3 * np.log(ratio / GRADIENT_RATIO) / np.sqrt(1 / len(a) + 1 / len(b)))
