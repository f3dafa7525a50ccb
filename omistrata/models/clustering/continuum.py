"""Simulated cohorts with the covariance of a real one, and no clusters.

A Gaussian, as SigClust and M3C use, is not enough: skewed values, counts, proportions and calls bend a continuum, so
that later components are curved functions of the leading ones. These cohorts keep that curvature.
"""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from omistrata.models.clustering.scores import OmicsScores

LEADING = 5  # components, of which the others may be curved functions
SATURATION = 2
TAIL = 2  # SDs, at which curves level off


class JointComponents:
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
        """Each omics' scores, of patients with these `standardised` ones."""
        ends = np.cumsum([one.values.shape[1] for one in self.omics])[:-1]
        parts = np.split(standardised @ self.loadings / self.gains, ends, axis=1)
        return [replace(one, values=part) for one, part in zip(self.omics, parts)]


class Continuum:
    """Each component is a polynomial of the leading ones before it, plus Gaussian noise.

    Proportions and calls saturate, which bends them more than a cubic can follow. So the curves are made stronger, with
    the share of the weight that such `bounded` omics have.
    """

    def __init__(self, scores: np.ndarray, bounded: float) -> None:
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
            boost = 1 + SATURATION * bounded  # of the ratio of a component's curved variance to the rest
            weights *= np.sqrt(boost / (1 + (boost - 1) * (weights**2).sum(axis=0) / n_patients))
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
