"""Whether there are clusters at all. Two statistics are compared with those of simulated cohorts that have none.

One is a weighted mean of the fused graph's leading eigenvalues, which sees many clusters even if they touch. The other
is the widest gap between groups of patients in the leading components, which is how a few clusters show best.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from omistrata.models.clustering.continuum import LEADING, Continuum, JointComponents
from omistrata.models.clustering.gaps import widest_gap
from omistrata.models.clustering.graph import fused_graph, normalised
from omistrata.models.clustering.scores import OmicsScores
from omistrata.tune_spaces.discovery import GAP_SHARE, GRAPH_SHARE, LEVEL, MOST_CLUSTERS, NULL_DRAWS, NULL_PATIENTS

TESTED_EIGENVALUES = 10  # after the first, which is always 1
TAIL = 2  # SDs, at which curves level off
OUTLIER_MADS = 7  # above the median squared length of a patient
LEAST_WEIGHT = 0.3  # of the greatest, for an omics to be tested
DOUBTFUL_P = (0.002, 0.15)
FEWEST_TESTED = 8  # patients
SEPARATED_PATIENTS = 400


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
        """Of the weighted mean of the leading eigenvalues."""
        return _graph_p(self.eigenvalues, self.null)

    @property
    def p_by_k(self) -> np.ndarray:
        """Of each eigenvalue, without adjustment for their number."""
        return _p_above(self.eigenvalues, self.null)

    @property
    def p(self) -> float:
        """Of both tests, by Bonferroni's rule with weights."""
        return min(1.0, self.graph_p / GRAPH_SHARE, self.gap_p / GAP_SHARE)

    @property
    def only_gaps(self) -> bool:
        """Whether the graph alone would not show clusters."""
        return self.graph_p >= GRAPH_SHARE * LEVEL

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
    eigenvalues, null = _beside_null(_eigenvalues, _graph_p, _drawn(complete, usual, NULL_PATIENTS, random), random)
    everyone = _drawn(complete, np.arange(len(rows)), SEPARATED_PATIENTS, random)  # a rare cluster looks like outliers
    is_settled = _graph_p(eigenvalues, null) < GRAPH_SHARE * LEVEL
    gap_p = _gap_p(*_beside_null(_leading_separation, None if is_settled else _gap_p, everyone, random))
    return ClusterTest(min(len(usual), NULL_PATIENTS), eigenvalues, null, gap_p)


def _drawn(omics: list[OmicsScores], rows: np.ndarray, most: int, random: np.random.Generator) -> list[OmicsScores]:
    rows = np.sort(random.permutation(rows)[:most])
    return [one.take(rows) for one in omics]


def _beside_null(
    statistic: Callable[[list[OmicsScores]], np.ndarray],
    p_value: Callable[[np.ndarray, np.ndarray], float] | None,
    omics: list[OmicsScores],
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """A statistic of these patients, and of each cohort that is simulated like them: more, if `p_value` is close."""
    components = JointComponents(omics)
    bounded = np.average([one.is_bounded for one in omics], weights=[one.weight for one in omics])
    continuum = Continuum(components.standardised, float(bounded))
    observed = statistic(components.scores(components.standardised))
    null: list[np.ndarray] = []
    for count in NULL_DRAWS:
        null += [statistic(components.scores(continuum.draw(random))) for _ in range(count - len(null))]
        if not p_value or not DOUBTFUL_P[0] < p_value(observed, np.array(null)) < DOUBTFUL_P[1]:
            break
    return observed, np.array(null)


def _graph_p(eigenvalues: np.ndarray, null: np.ndarray) -> float:
    if len(eigenvalues) < FEWEST_TESTED:
        return 1.0
    count = min(TESTED_EIGENVALUES, len(eigenvalues) // 3)
    weights = np.arange(count, 0, -1)  # a few clusters raise only the first few
    return float(_p_above(eigenvalues[1 : count + 1] @ weights, null[:, 1 : count + 1] @ weights))


def _gap_p(separation: np.ndarray, null: np.ndarray) -> float:
    beyond = (separation - null.mean()) / (null.std(ddof=1) + 1e-9)
    gumbel_p = np.exp(-max(beyond * np.pi / 6**0.5 + np.euler_gamma, 0))  # the widest gap has a maximum's long tail
    return float(max(special.ndtr(-separation), gumbel_p))


def _most_informative(omics: list[OmicsScores]) -> np.ndarray:
    """The omics to test, on patients who have them all. So the pattern of missing omics is never evidence.

    Nor is an omics that has too little weight to shape the clusters.
    """
    weights = np.array([one.weight for one in omics])
    present = np.array([one.present for one in omics]).T & (weights >= LEAST_WEIGHT * weights.max())
    patterns, counts = np.unique(present[present.any(axis=1)], axis=0, return_counts=True)
    candidates = np.vstack([patterns[np.argsort(-counts, kind="stable")[:100]], np.eye(len(omics), dtype=bool)])
    patients = np.array([present[:, pattern].all(axis=1).sum() for pattern in candidates])
    information = (candidates @ weights) * np.minimum(patients, NULL_PATIENTS)
    return np.flatnonzero(candidates[information.argmax()])


def _is_outlier(squares: np.ndarray) -> np.ndarray:
    excess = squares - np.median(squares)
    return excess > max(OUTLIER_MADS * np.median(np.abs(excess)), np.median(squares))


def _eigenvalues(omics: list[OmicsScores]) -> np.ndarray:
    unlifted = [replace(one, values=100 * one.values) for one in omics]  # plain cosines give the test more power
    return np.linalg.eigvalsh(normalised(fused_graph(unlifted)).toarray())[::-1][:MOST_CLUSTERS].astype(float)


def _leading_separation(omics: list[OmicsScores]) -> np.ndarray:
    components = JointComponents(omics)
    return np.array(widest_gap((components.standardised * np.linalg.norm(components.loadings, axis=1))[:, :LEADING]))


def _p_above(observed: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """By the prediction interval of normal `draws`, which has finer steps than their ranks."""
    spread = draws.std(axis=0, ddof=1) * np.sqrt(1 + 1 / len(draws)) + 1e-9
    return special.stdtr(len(draws) - 1, (draws.mean(axis=0) - observed) / spread)
