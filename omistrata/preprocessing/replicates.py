"""Find samples that are copies or replicates of one patient, from their values alone.

Profiles are standardised, and their leading principal components shrunk. Two samples' distance is then
1 − their cosine, which is read from the Gram matrix, a strip at a time.

A few samples are copies if each finds the others much nearer than anyone else, by a gap that chance
does not explain. Where points fall at random in any number of dimensions, the scaled gaps
`k log(d[k + 1] / d[k])` between a point's sorted distances are independent exponentials of one mean
(Levina and Bickel, "Maximum likelihood estimation of intrinsic dimension", NIPS 2004). So the gaps
further out say how large the first may be, and narrow or low-rank omics need a larger one.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from omistrata.preprocessing.pca import eigendecomposition
from omistrata.preprocessing.top_k import top_k
from omistrata.storage.matrix import OmicsMatrix
from omistrata.threads import cores, in_order

PROBE_BLOCKS = 3
PROBE_VALUES = 2**22
FEWEST_PROBED, MOST_PROBED = 256, 1024  # features; the more samples, the fewer
FEWEST_FEATURES = 5
GRAM_VALUES = 2**22  # in memory at once by each thread

LARGEST_EIGENVALUE = 2  # times the mean; larger ones are shrunk to it
GAP = 0.5  # the distance between copies, as a share of that to the nearest other sample, at most
FALSE_RATE = 0.01  # of a chance gap anywhere in an omics
RESOLUTION = 1e-4  # smaller distances are rounding
REFERENCE_GAPS = 24
MOST_REPLICATES = 4  # a larger set of alike samples is a subtype, unless:
MOST_COPIES = 12  # ... they are identical, or the cohort is made of such sets:
MANY_SETS = 20
TIGHT_GAP = 0.3  # as GAP, for a set of more than MOST_REPLICATES
FEWEST_TELLING = 6  # independent features in which copies differ from both the median and their nearest other sample
LEAST_TELLING_SHARE = 0.002  # of a profile's sum of squares; less is the noise on a flat profile
FEWEST_FOR_CENTRING = 50  # features; the level of fewer says more of the patient than of the platform
LARGEST_Z = 5

Members = tuple[int, ...]
Proposal = tuple[Members, int]  # a set that one of its members sees as standing apart, and the nearest other sample


@dataclass
class Probe:
    """A few of an omics' features, prepared for comparing its samples.

    Attributes
    ----------
    n_samples : int
    usable : ndarray of int, of shape (n_usable,)
        The samples that say anything of whose they are. There are none, or at least two.
    values : ndarray of shape (n_features, n_usable)
    scores, profiles : ndarray of shape (n_usable, n_features)
        The values standardised; and then of length 1, with the leading principal components shrunk.
    is_discrete : bool
    """

    n_samples: int
    usable: np.ndarray
    values: np.ndarray
    scores: np.ndarray
    profiles: np.ndarray
    is_discrete: bool = False

    @classmethod
    def of(cls, omics: OmicsMatrix, columns: np.ndarray) -> "Probe":
        """Read and prepare the omics' samples at `columns`."""
        if len(columns) > 1 and len(values := _probe(omics, columns)) >= FEWEST_FEATURES:
            discrete = _is_discrete(values)
            scores = _standardised(values, centre_samples=not discrete)
            if len(usable := np.flatnonzero(_is_informative(values, scores))) > 1:
                return cls(
                    len(columns), usable, values[:, usable], scores[usable], _flattened(scores[usable]), discrete
                )
        return cls(len(columns), np.empty(0, int), *np.empty((3, 0, 0)))


def find_copies(omics: OmicsMatrix, columns: np.ndarray) -> np.ndarray:
    """Which samples one omics shows to be of one patient.

    Time grows with the square of the samples, and memory with their number. Neither grows with the
    number of features, since a bounded number of features is used.

    Parameters
    ----------
    omics : OmicsMatrix
    columns : ndarray of shape (samples,)
        The omics' samples to compare.

    Returns
    -------
    ndarray of shape (samples,)
        A number from 0 for each sample, which it shares with its copies.
    """
    probe = Probe.of(omics, columns)
    return copies_among(
        probe, list(in_order(lambda share: propose_sets(probe, share, cores()), range(cores()), cores()))
    )


def propose_sets(probe: Probe, share: int, n_shares: int) -> list[Proposal]:
    """Compare one of `n_shares` shares of the samples with all the others. This is the part that takes the time."""
    count = len(probe.profiles)
    step = max(1, GRAM_VALUES // max(count, 1))
    starts = np.array_split(np.arange(0, count, step), n_shares)[share]
    return [one for start in starts for one in _proposals(probe.profiles, np.arange(start, min(start + step, count)))]


def copies_among(probe: Probe, shares: list[list[Proposal]]) -> np.ndarray:
    """The result of `find_copies`, from all the shares of `propose_sets` in order."""
    sets: list[Members] = []  # one may lie within another
    if len(probe.usable):
        sets += _beyond_coincidence(_isolated_sets(shares), probe.scores, probe.profiles)
        sets += _identical_calls(probe.values) if probe.is_discrete else _identical_sets(probe.values)
    pairs = np.array([(members[0], other) for members in sets for other in members[1:]], int).reshape(-1, 2)
    graph = coo_array((np.ones(len(pairs)), tuple(probe.usable[pairs].T)), shape=(probe.n_samples, probe.n_samples))
    return connected_components(graph, directed=False)[1]


def _probe(omics: OmicsMatrix, columns: np.ndarray) -> np.ndarray:
    """Features × samples: some of the more variable features of a few blocks, with counts as logarithms."""
    count = min(PROBE_BLOCKS, len(omics.blocks))
    wanted = int(np.clip(PROBE_VALUES // len(columns), FEWEST_PROBED, MOST_PROBED))
    per_block = -(-wanted // count)
    parts = []
    for index in np.linspace(0, len(omics.blocks) - 1, count).astype(int).tolist():
        block = omics.block(index).take(columns, axis=1)
        varying = np.flatnonzero(np.fmax.reduce(block, axis=1) > np.fmin.reduce(block, axis=1))
        if len(varying) > per_block:
            thinned = np.nan_to_num(block[varying, :: max(1, len(columns) // 256)]).astype(float)
            sparse = (thinned == 0).mean() > 0.9  # then few features tell anything, and all of those are needed
            pool = per_block if sparse else max(per_block, len(varying) // 2)
            better = np.sort(varying[np.argsort(-thinned.std(axis=1), kind="stable")[:pool]])
            varying = better[np.linspace(0, len(better) - 1, per_block).astype(int)]
        parts.append(block[varying])
    return np.vstack(parts)


def _is_discrete(values: np.ndarray) -> bool:
    """Whether features take so few values, or one so often, that different patients may coincide."""
    ordered = np.sort(values[:: max(1, len(values) // 64)], axis=1)
    distinct = 1 + (np.diff(ordered, axis=1) > 0).sum(axis=1)
    commonest = (ordered == _medians(ordered)).sum(axis=1) / np.isfinite(ordered).sum(axis=1)
    return bool(np.median(distinct) <= 10 or np.median(commonest) > 0.5)


def _medians(values: np.ndarray) -> np.ndarray:
    """Each row's lower median, as a column. It is much quicker than `nanmedian`."""
    middle = (np.isfinite(values).sum(axis=1, keepdims=True) - 1) // 2
    return np.take_along_axis(np.sort(values, axis=1), middle, axis=1)


def _standardised(values: np.ndarray, centre_samples: bool) -> np.ndarray:
    """Samples × features, without a sample's depth or overall level. A missing value is the mean."""
    x = values.astype(float)
    centre_samples = centre_samples and len(x) >= FEWEST_FOR_CENTRING
    if np.nanmin(x) >= 0 and np.nanmax(x) > 50 and np.nanmean(x) > 2 * np.nanmedian(x):
        depth = np.nan_to_num(x).sum(axis=0) if centre_samples else np.ones(1)
        x = np.log1p(x * (depth.mean() / np.where(depth > 0, depth, 1)))
    seen = ~np.isnan(x)
    if centre_samples:  # by medians, which a few altered chromosome arms do not move
        deviations = np.where(seen, x - _medians(x), 0)
        x -= np.median(deviations, axis=0)
    x = np.where(seen, x - np.nanmean(x, axis=1, keepdims=True), 0)
    spread = np.sqrt((x**2).sum(axis=1) / seen.sum(axis=1))
    x /= np.where(spread > 0, spread, 1)[:, None]
    return np.ascontiguousarray(np.clip(x, -LARGEST_Z, LARGEST_Z).T, np.float32)


def _is_informative(values: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Flat samples, nearly empty ones and those filled in with the mean say nothing about whose they are."""
    sizes = np.linalg.norm(profiles, axis=1)
    seen = np.isfinite(values).sum(axis=0)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    return varies & (seen >= max(FEWEST_FEATURES, np.median(seen) / 4)) & (sizes > np.median(sizes) / 4)


def _flattened(x: np.ndarray) -> np.ndarray:
    """Profiles of length 1, with the leading principal components shrunk.

    Those hold what patients share, such as subtype, purity and batch. What is left is their own.
    """
    wide = x.shape[1] > len(x)
    eigenvalues, vectors = eigendecomposition(x @ x.T if wide else x.T @ x)
    largest = LARGEST_EIGENVALUE * eigenvalues.mean()
    leading = eigenvalues > largest
    vectors = vectors[:, leading]
    excess = 1 - np.sqrt(largest / eigenvalues[leading])
    x = x - ((vectors * excess) @ (vectors.T @ x) if wide else (x @ vectors * excess) @ vectors.T)
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def _identical_sets(values: np.ndarray) -> list[Members]:
    """Samples with the very same values, provided that far more profiles are possible than there are pairs."""
    distinct = 1 + (np.diff(np.sort(values[:64], axis=1), axis=1) > 0).sum(axis=1)
    if np.log(distinct).sum() < 4 * np.log(values.shape[1]):
        return []
    return [members for members in _by_profile(values) if 1 < len(members) <= MOST_COPIES]


def _identical_calls(values: np.ndarray) -> list[Members]:
    """Samples with the very same discrete values, such as mutations, in too many rare features for chance.

    Each departure from a feature's median is as surprising as it is rare in the other profiles. Features that
    go together in those, such as one arm's genes, share their surprise; all that no other profile has count as one.
    """
    alike = _by_profile(values)
    repeated = [index for index, members in enumerate(alike) if 1 < len(members) <= MOST_COPIES]
    if not repeated or len(alike) < 2:
        return []
    distinct = values[:, [members[0] for members in alike]]
    departs = (np.abs(distinct - _medians(values)) > 0).astype(np.float32)
    together = departs @ departs.T
    copies = []
    for index in repeated:
        features = np.flatnonzero(departs[:, index])
        joint = (together[np.ix_(features, features)].astype(float) - 1) / (len(alike) - 1)  # in the other profiles
        rates = joint.diagonal()
        covariance = joint - np.outer(rates, rates)
        variance = np.maximum(covariance.diagonal(), 1e-12)
        redundancy = covariance**2 / np.outer(variance, variance) + np.outer(rates == 0, rates == 0)
        shares = 1 / np.maximum(redundancy.sum(axis=1), 1)
        surprise = -shares @ np.log(np.minimum(rates + 1 / len(alike), 1))
        if surprise > 2 * np.log(values.shape[1]) - np.log(FALSE_RATE):
            copies.append(alike[index])
    return copies


def _by_profile(values: np.ndarray) -> list[Members]:
    """For each different column of `values`, the samples that have it."""
    alike: dict[bytes, list[int]] = {}
    for sample, profile in enumerate(np.ascontiguousarray(values.T)):
        alike.setdefault(profile.tobytes(), []).append(sample)
    return [tuple(members) for members in alike.values()]


def _isolated_sets(shares: list[list[Proposal]]) -> dict[Members, int]:
    """The sets that each of their members sees as standing apart, each with a sample that is nearest to it."""
    votes: dict[Members, list[int]] = {}
    for proposed in shares:
        for members, outsider in proposed:
            votes.setdefault(members, []).append(outsider)
    agreed = {members: outsiders[0] for members, outsiders in votes.items() if len(outsiders) == len(members)}
    many = sum(len(members) > MOST_REPLICATES for members in agreed) >= MANY_SETS
    return {members: outsider for members, outsider in agreed.items() if many or len(members) <= MOST_REPLICATES}


def _proposals(profiles: np.ndarray, rows: np.ndarray) -> Iterable[Proposal]:
    """For each of `rows`: itself with the neighbours that lie before a gap, and the first one beyond it."""
    count = len(profiles)
    cosines = profiles[rows] @ profiles.T
    cosines[np.arange(len(rows)), rows] = -np.inf
    nearest = np.maximum(1 - cosines.max(axis=1), RESOLUTION)
    close = np.count_nonzero(cosines > (1 - nearest / GAP)[:, None], axis=1)
    kept = min(MOST_COPIES + REFERENCE_GAPS, count - 1)
    for row in np.flatnonzero(close < MOST_COPIES):  # most samples have no gap, and need no sorting
        neighbours = top_k(cosines[row], kept)
        neighbours = neighbours[np.argsort(-cosines[row, neighbours], kind="stable")]
        distances = np.maximum(1 - cosines[row, neighbours], RESOLUTION)
        for others in _gaps(distances, FALSE_RATE / count):
            yield tuple(sorted([int(rows[row]), *neighbours[:others].tolist()])), int(neighbours[others])


def _gaps(distances: np.ndarray, level: float) -> Iterable[int]:
    """After how many of the sorted `distances` there is a gap that is both wide and significant."""
    ratios = distances[:-1] / distances[1:]
    scaled = -np.log(ratios) * np.arange(1, len(distances))
    for others in (np.flatnonzero(ratios[: MOST_COPIES - 1] <= GAP) + 1).tolist():
        reference = np.sort(scaled[others : others + REFERENCE_GAPS])
        if len(reference) < 5 or (others >= MOST_REPLICATES and ratios[others - 1] > TIGHT_GAP):
            continue
        total = reference[:-1].sum() + reference[-2]  # the largest may be the edge of a subtype, and is censored
        p = (1 + scaled[others - 1] / max(total, RESOLUTION)) ** (1 - len(reference))
        if p < level:
            yield others


def _beyond_coincidence(sets: dict[Members, int], scores: np.ndarray, profiles: np.ndarray) -> list[Members]:
    """The sets that stand apart in many independent features.

    Two patients with the same two mutations, or with the loss of one arm's 300 genes, are no copies.
    Features with weights w and correlations r count as (Σ w)² / Σ w_i w_j r_ij² independent ones, which is
    the participation ratio of their weighted correlation matrix.
    """
    if not sets:
        return []
    step = max(1, len(profiles) // 1000)
    centred = profiles[::step] - profiles[::step].mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    redundancy = (centred.T @ centred) ** 2
    median = np.median(scores[::step], axis=0)
    np.fill_diagonal(redundancy, 1)
    weights = np.empty((len(sets), scores.shape[1]), np.float32)
    for row, (members, outsider) in enumerate(sets.items()):
        low, high = scores[list(members)].min(axis=0), scores[list(members)].max(axis=0)
        above = low - np.maximum(median, scores[outsider])
        below = np.minimum(median, scores[outsider]) - high
        weights[row] = np.maximum(np.maximum(above, below), 0) ** 2
    enough = weights.sum(axis=1) ** 2 > FEWEST_TELLING * (weights @ redundancy * weights).sum(axis=1)
    enough &= weights.sum(axis=1) > LEAST_TELLING_SHARE * (scores[[members[0] for members in sets]] ** 2).sum(axis=1)
    return [members for members, kept in zip(sets, enough) if kept]
