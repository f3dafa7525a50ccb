"""A score test of every feature against the outcome, adjusted for covariates, a block at a time.

The score is Σ xᵢ rᵢ. Here r holds the residuals of the outcome's model on the covariates alone (for each class
against the rest, for a number's normal scores, or Cox's martingale residuals), and x is what the covariates
and any strata leave of the feature. Its variance is the largest of that under permutation, and those which let
the residuals' spread follow the covariates or the length of follow-up. Its tail is a saddlepoint
approximation.

Samples of one group are not independent, so they are compared on two levels: between the groups' means, and,
where the outcome varies inside groups, within those groups. Bonferroni's rule joins levels and classes.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import linalg, special

from omistrata.explain.saddlepoint import ScoreTail, value_histograms
from omistrata.models.covariates import CovariateModel
from omistrata.models.outcome import Outcome
from omistrata.preprocessing.blocks import Block, BlockAggregator, SplitView
from omistrata.storage.records import stored

NORMAL_UP_TO = 1.6  # standard deviations; a smaller score is no evidence by any approximation
FEWEST_DEGREES = 3  # of freedom, for a level to be tested
NO_VARIANCE = 1e-9


@stored("association", fields="log_p sign retained abundance")
@dataclass
class Association:
    """The tests of one omics' features. Two classes make one test, which is that of the second.

    Attributes
    ----------
    log_p : ndarray of shape (n_features, n_tests)
        Natural logarithms of two-sided p-values.
    sign : ndarray of shape (n_features, n_tests)
        1 where higher values go with the class, a higher number or a higher hazard, and −1 for lower.
    retained : ndarray of shape (n_features, n_folds)
        The standardised score of the feature's best test in each fold's training patients, over that in all.
    abundance : ndarray of shape (n_features,)
        What gives a feature power whatever it does: its total count, or the samples in which it is above its least.
    """

    log_p: np.ndarray
    sign: np.ndarray
    retained: np.ndarray
    abundance: np.ndarray

    @classmethod
    def join(cls, parts: list["Association"]) -> "Association":
        """The features of several blocks or omics, one after the other."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def overall_log_p(self) -> np.ndarray:
        """Each feature's best test, corrected for the number of tests."""
        return np.minimum(self.log_p.min(axis=1).astype(float) + np.log(self.log_p.shape[1]), 0)


@dataclass
class GroupContrast:
    """How samples become the observations of one level: the means of groups, or the deviations from them."""

    samples: np.ndarray  # in the order of their groups
    sizes: np.ndarray  # of the groups
    within: bool

    @property
    def starts(self) -> np.ndarray:
        """Where each group begins in `samples`."""
        return np.cumsum(self.sizes) - self.sizes

    def transform(self, values: np.ndarray) -> np.ndarray:
        """From rows × samples to rows × observations, as a new array."""
        values = values.take(self.samples, axis=1)
        if len(self.sizes) == len(self.samples):
            return values
        means = np.add.reduceat(values, self.starts, axis=1) / self.sizes.astype(values.dtype)
        return values - np.repeat(means, self.sizes, axis=1) if self.within else means

    def describe(self, values: np.ndarray) -> np.ndarray:
        """Like `transform`, for properties of the samples, which are not centred."""
        return values.take(self.samples, axis=1) if self.within else self.transform(values)


@dataclass
class NullModel:
    """The outcome given the covariates alone. Each array has a column for each sample."""

    residuals: np.ndarray  # (tests, samples)
    unadjusted: np.ndarray  # the residuals without covariates: equal where outcomes are equal
    covariates: np.ndarray  # (terms, samples)
    expected_events: np.ndarray | None  # (1, samples), for survival

    @classmethod
    def fit(cls, outcome: Outcome, covariates: dict[str, np.ndarray], size: int) -> "NullModel":
        """Fit to `size` samples. Covariates' squares are among the terms, so that a curved effect is removed too."""
        outcome = outcome.robust()
        covariate_model = CovariateModel.fit(covariates, outcome, np.arange(size))
        residuals = -outcome.loss(covariate_model.scores(covariates, size))[1].T
        unadjusted = -outcome.loss(np.tile(outcome.prior(), (size, 1)))[1].T
        if outcome.outputs == 2:
            residuals, unadjusted = residuals[1:], unadjusted[1:]
        terms = covariate_model.design(covariates, size).T
        expected = None if outcome.events is None else outcome.events - residuals
        strata = outcome.within_strata(np.zeros(size))
        indicators = strata == np.arange(1, strata.max() + 1)[:, None]  # none for a single stratum
        return cls(residuals, unadjusted, np.vstack([terms, terms**2, indicators]), expected)


@dataclass
class Level:
    """The observations of one level, with all that the test needs of the outcome."""

    contrast: GroupContrast
    basis: np.ndarray  # (observations, rank): orthonormal, and spanning the covariates
    residuals: np.ndarray  # (observations, tests), of unit variance; 0 for a test that cannot be made
    variances: np.ndarray  # (estimates, observations, tests): what is expected of each residual's square
    training: np.ndarray  # (observations, folds): 1 for those in a fold's training set
    tails: list[ScoreTail | None]

    @classmethod
    def fit(cls, contrast: GroupContrast, null: NullModel, training: np.ndarray) -> "Level | None":
        """None if the level has too few observations, or if the outcome does not vary on it."""
        residuals = contrast.transform(null.residuals).T
        covariates = contrast.transform(null.covariates)
        count = len(residuals)
        sizes = np.repeat(contrast.sizes, contrast.sizes) if contrast.within else contrast.sizes
        basis = _orthonormal(covariates if contrast.within else np.vstack([np.ones(count), 1 / sizes, covariates]))
        degrees = count - basis.shape[1] - contrast.within * len(contrast.sizes)
        residuals = residuals - basis @ (basis.T @ residuals)
        varies = np.minimum(residuals.var(axis=0), contrast.transform(null.unadjusted).var(axis=1)) > NO_VARIANCE
        if degrees < FEWEST_DEGREES or not varies.any():
            return None
        residuals = residuals * varies / np.sqrt(np.maximum((residuals**2).sum(axis=0) / degrees, NO_VARIANCE))
        smoother = _orthonormal(np.vstack([np.ones(count), 1 / sizes, contrast.describe(null.covariates)]))
        variances = np.maximum(smoother @ (smoother.T @ residuals**2), 0)[None]
        if null.expected_events is not None:
            variances = np.stack([variances[0], contrast.describe(null.expected_events).T])
        variances = variances * count / np.maximum(variances.sum(axis=1, keepdims=True), NO_VARIANCE)
        tails = [ScoreTail.fit(column) if tested else None for column, tested in zip(residuals.T, varies)]
        arrays = (basis, residuals, variances, contrast.describe(training).T)
        basis, residuals, variances, training = (np.ascontiguousarray(part, np.float32) for part in arrays)
        return cls(contrast, basis=basis, residuals=residuals, variances=variances, training=training, tails=tails)

    def test(self, z: np.ndarray, abundance: np.ndarray) -> Association:
        """Test scaled values of shape (n_features, n_samples)."""
        x = self.contrast.transform(z)
        x -= np.dot(x @ self.basis, self.basis.T)
        squares = x * x
        scores = x @ self.residuals
        variance = np.maximum((squares @ self.variances).max(axis=0), squares.sum(axis=1, keepdims=True))
        scores[variance < NO_VARIANCE * x.shape[1]] = 0
        standard = scores / np.sqrt(variance + 1e-30)
        log_p = np.log(special.erfc(np.minimum(np.abs(standard), NORMAL_UP_TO) / np.float32(np.sqrt(2))))
        retained = np.zeros((len(x), self.training.shape[1]), np.float32)
        if len(far := np.flatnonzero(np.abs(standard).max(axis=1) > NORMAL_UP_TO)):
            x = x[far]
            log_p[far] = self._tail_log_p(x, standard[far], log_p[far])
            retained[far] = self._retained(x, log_p[far].argmin(axis=1), scores[far])
        return Association(log_p, np.sign(scores).astype(np.int8), retained, abundance)

    def _tail_log_p(self, x: np.ndarray, standard: np.ndarray, central: np.ndarray) -> np.ndarray:
        """A group's deviations add up to 0, so one of each group is no independent term."""
        histograms = value_histograms(np.delete(x, self.contrast.starts, axis=1) if self.contrast.within else x)
        log_p = central.copy()
        for test, tail in enumerate(self.tails):
            if tail and len(rows := np.flatnonzero(np.abs(standard[:, test]) > NORMAL_UP_TO)):
                log_p[rows, test] = tail.log_p(standard[rows, test], histograms[rows])
        return log_p

    def _retained(self, x: np.ndarray, best: np.ndarray, scores: np.ndarray) -> np.ndarray:
        partial = (x * self.residuals.T[best]) @ self.training
        whole = scores[np.arange(len(x)), best][:, None] * np.sqrt(self.training.mean(axis=0))
        return np.divide(partial, whole, out=np.zeros_like(partial), where=whole != 0)


@dataclass
class ScoreTest(BlockAggregator):
    """Tests every block of a view, and gives the omics' `Association`. Make one with `of`.

    Attributes
    ----------
    columns : ndarray of int
        The view's samples that are tested.
    levels : list of Level
        Between groups, within groups, both or neither.
    tests, folds : int
        The numbers of columns of `Association.log_p` and `Association.retained`.
    """

    columns: np.ndarray
    levels: list[Level]
    tests: int
    folds: int

    @classmethod
    def of(
        cls,
        columns: np.ndarray,
        outcome: Outcome,
        covariates: dict[str, np.ndarray],
        groups: np.ndarray,
        training: np.ndarray,
    ) -> "ScoreTest":
        """Fit the null model.

        Parameters
        ----------
        columns : ndarray of shape (n_samples,)
            The view's columns to test: those of the patients whose outcome is known.
        outcome : Outcome
            Of those samples.
        covariates : dict of str to ndarray of shape (n_samples,)
        groups : ndarray of shape (n_samples,)
            Samples with one value are not independent.
        training : ndarray of bool, of shape (n_folds, n_samples)
            Each fold's training set, for `Association.retained`.
        """
        levels = []
        if len(columns) > FEWEST_DEGREES:
            null = NullModel.fit(outcome, covariates, len(columns))
            for contrast in _contrasts(groups, null.unadjusted):
                if level := Level.fit(contrast, null, training.astype(float)):
                    levels.append(level)
        return cls(columns, levels, 1 if outcome.outputs == 2 else outcome.outputs, len(training))

    def map(self, block: Block) -> list[Association]:
        z = block.z if np.array_equal(self.columns, np.arange(block.z.shape[1])) else block.z[:, self.columns]
        if not self.levels:
            nothing = np.zeros((len(z), self.tests), np.float32)
            return [Association(nothing, nothing.astype(np.int8), np.zeros((len(z), self.folds)), np.zeros(len(z)))]
        abundance = abundance_of(block, z)
        associations = [level.test(z, abundance) for level in self.levels]
        return associations if len(associations) == 1 else [_better_of(*associations)]

    def finalize(self, total: Any, view: SplitView) -> Association:
        return Association.join(total)


def abundance_of(block: Block, z: np.ndarray) -> np.ndarray:
    """`Association.abundance` of a block, of which `z` holds the scaled values of the tested samples."""
    if block.view.normalisation.kind == "counts":
        return np.nansum(block.raw(), axis=1, dtype=float)
    return np.count_nonzero(z > z.min(axis=1, keepdims=True), axis=1).astype(float)


def _contrasts(groups: np.ndarray, outcomes: np.ndarray) -> list[GroupContrast]:
    """Between all groups, and within those in which the outcomes (tests × samples) differ."""
    order = np.argsort(groups, kind="stable")
    between = GroupContrast(order, np.unique(groups, return_counts=True)[1], within=False)
    highest, lowest = (end.reduceat(outcomes[:, order], between.starts, axis=1) for end in (np.maximum, np.minimum))
    mixed = (highest - lowest).max(axis=0) > NO_VARIANCE
    within = GroupContrast(order[np.repeat(mixed, between.sizes)], between.sizes[mixed], within=True)
    return [between, within] if mixed.any() else [between]


def _better_of(between: Association, within: Association) -> Association:
    first = between.log_p <= within.log_p
    first_overall = between.overall_log_p <= within.overall_log_p
    return Association(
        np.minimum(np.minimum(between.log_p, within.log_p) + np.float32(np.log(2)), 0),
        np.where(first, between.sign, within.sign),
        np.where(first_overall[:, None], between.retained, within.retained),
        between.abundance,
    )


def _orthonormal(terms: np.ndarray) -> np.ndarray:
    """A basis, observations × rank, of the span of terms × observations."""
    terms = terms[np.abs(terms).max(axis=1) > NO_VARIANCE]
    return linalg.orth(terms.T, rcond=1e-7) if len(terms) else terms.T
