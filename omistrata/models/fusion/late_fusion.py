"""Covariates first, then many small learners on the omics, pooled for each pattern of missing omics."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from omistrata.models.covariates import CovariateModel
from omistrata.models.fusion.learners import Learner, LearnerConfig, bag
from omistrata.models.fusion.missing_omics import maskings_for
from omistrata.models.fusion.pooling import Pool, fit_pool
from omistrata.models.predictor import MethodFit, Predictor
from omistrata.models.training_set import TrainingSet
from omistrata.preprocessing.projection import Attribution, ModelInputs
from omistrata.seeds import derive
from omistrata.storage.records import stored


@stored("late-fusion", fields="base learners pools", covariate_model="base")
@dataclass
class LateFusion(Predictor):
    """The covariate model's scores plus a weighted sum of learners.

    Attributes
    ----------
    covariate_model : CovariateModel
    learners : list of Learner
    pools : list of Pool
        The learners' weights for each pattern of missing omics. The first is for patients who have all.
    """

    covariate_model: CovariateModel
    learners: list[Learner]
    pools: list[Pool]

    def scores(self, inputs: ModelInputs) -> np.ndarray:
        scores = self.covariate_model.scores(inputs.covariates, inputs.size)
        for pool, rows, part in _assign(self.pools, inputs):
            learners = [learner.scores(part) for learner in self.learners]
            scores[rows] = pool.scores(scores[rows], np.reshape(learners, (-1, *scores[rows].shape)))
        return scores

    def thresholds(self, inputs: ModelInputs) -> np.ndarray | None:
        return np.array([pool.thresholds for pool in self.pools])[choose_pools(self.pools, inputs)]

    def explain(self, inputs: ModelInputs) -> list[Attribution]:
        attributions: dict[int, Attribution] = {}
        for pool, rows, part in _assign(self.pools, inputs):
            for learner, weight in zip(self.learners, pool.weights):
                for attribution in learner.explain(part, np.full(part.size, weight)) if weight else ():
                    if attribution.direct or attribution.projection.omics in pool.omics:
                        blank = np.zeros((inputs.size, *attribution.values.shape[1:]), np.float32)
                        whole = attributions.setdefault(
                            id(attribution.projection), Attribution(attribution.projection, blank, attribution.direct)
                        )
                        whole.values[rows] = attribution.values
        return list(attributions.values())


def choose_pools(pools: list[Pool], inputs: ModelInputs) -> np.ndarray:
    """Each patient's pool: that of their pattern; failing that, of their number of omics; failing that, the first."""
    names = pools[0].omics
    by_pattern = {tuple(pool.omics): index for index, pool in enumerate(pools) if pool.n_omics is None}
    by_number = {pool.n_omics: index for index, pool in enumerate(pools)}
    rows, row_of = np.unique(np.array([inputs.present[name] for name in names]).T, axis=0, return_inverse=True)
    patterns = [tuple(compress(names, row)) for row in rows]
    return np.array([by_pattern.get(pattern, by_number.get(len(pattern), 0)) for pattern in patterns])[row_of]


def _assign(pools: list[Pool], inputs: ModelInputs) -> Iterator[tuple[Pool, np.ndarray, ModelInputs]]:
    """Each pool that serves any of the patients, with their rows and inputs."""
    chosen = choose_pools(pools, inputs)
    for index in np.unique(chosen):
        rows = np.flatnonzero(chosen == index)
        yield pools[index], rows, inputs.take(rows)


def covariate_scores_by_fold(training_set: TrainingSet) -> list[np.ndarray]:
    """For each inner fold, every patient's scores from the covariate model that it fits."""
    covariates, size = training_set.patients.covariates, training_set.patients.size
    return [
        CovariateModel.fit(covariates, training_set.outcome, rows).scores(covariates, size)
        for rows, _ in training_set.folds()
    ]


@dataclass
class InnerFit:
    """One learner, fitted in one inner fold.

    Attributes
    ----------
    learner : Learner
    scores : ndarray of shape (n_maskings, n_held_out, n_outputs)
        Of the fold's held-out patients, under each pattern of missing omics.
    """

    learner: Learner
    scores: np.ndarray


@dataclass
class InnerFits:
    """All that `pool_learners` takes from the inner folds.

    Attributes
    ----------
    offsets : list of ndarray
        From `covariate_scores_by_fold`.
    fits : list of list of InnerFit
        By inner fold, then by learner.
    """

    offsets: list[np.ndarray]
    fits: list[list[InnerFit]]


def fit_learners(
    training_set: TrainingSet, offsets: list[np.ndarray], fold: int, learner_configs: list[LearnerConfig]
) -> list[InnerFit]:
    """Fit some learners in one inner fold, and score its held-out patients. No learner depends on another."""
    patients = training_set.patients
    rows, unseen = training_set.folds()[fold]
    rankings = {name: by_fold[fold] for name, by_fold in training_set.rankings_by_omics.items()}
    examples = patients, training_set.outcome, offsets[fold], rows
    learners = [config.fit(*examples, rankings, derive(training_set.seed, fold)) for config in learner_configs]
    maskings = maskings_for(patients.present, training_set.seed)
    scores = np.zeros((len(learners), len(maskings), len(unseen), training_set.outcome.outputs), np.float32)
    inputs = patients.take(unseen).inputs(learners)
    for position, masking in enumerate(maskings):
        masked = masking.apply(inputs, unseen)
        for index, learner in enumerate(learners):
            if learner.omics & set(masking.omics):
                scores[index, position] = learner.scores(masked)
    return list(map(InnerFit, learners, scores))


def pool_learners(
    training_set: TrainingSet, learner_configs: list[LearnerConfig], inner: InnerFits, coverage: float
) -> MethodFit:
    """Pool the learners' held-out scores, as in stacking (Wolpert, 1992).

    Nothing is refitted at the end: each learner is the mean of its fits on the inner folds.

    Parameters
    ----------
    training_set : TrainingSet
        Of its omics, only who has each is read.
    learner_configs : list of LearnerConfig
    inner : InnerFits
    coverage : float
        Of the conformal thresholds.

    Returns
    -------
    MethodFit
        With a `LateFusion`, and the `weights` table of the pool for all omics.
    """
    patients, outcome = training_set.patients, training_set.outcome
    present = patients.present
    maskings = maskings_for(present, training_set.seed)
    offsets = np.zeros((patients.size, outcome.outputs))  # held out, like the learners' scores
    held_out = np.zeros((len(maskings), len(learner_configs), *offsets.shape), np.float32)
    for (_, unseen), offset, fits in zip(training_set.folds(), inner.offsets, inner.fits):
        offsets[unseen] = offset[unseen]
        held_out[:, :, unseen] = np.stack([fit.scores for fit in fits], axis=1)
    pools = []
    for masking, scores in zip(maskings, held_out):
        rows = masking.rows
        pool = fit_pool(masking.omics, offsets[rows], scores[:, rows].astype(float), outcome.take(rows), coverage)
        pools.append(replace(pool, n_omics=masking.n_omics))
    chosen = choose_pools(pools, ModelInputs(patients.size, {}, present))
    pooled = np.array([pool.scores(offsets, scores) for pool, scores in zip(pools, held_out)])
    covariate_model = CovariateModel.fit(patients.covariates, outcome, np.arange(patients.size))
    weights = [
        {"learner": config.name, "omics": " + ".join(config.omics), "weight": float(weight)}
        for config, weight in zip(learner_configs, pools[0].weights)
    ]
    fusion = LateFusion(covariate_model, [bag([fit.learner for fit in fits]) for fits in zip(*inner.fits)], pools)
    return MethodFit(fusion, pooled[chosen, np.arange(patients.size)], {"weights": weights})


def fit_plain(training_set: TrainingSet, learner_configs: list[LearnerConfig]) -> MethodFit:
    """The covariate model plus each learner, fitted once on all training patients, with nothing tuned.

    There are no inner folds, so the fit's `held_out` scores are in fact those of patients whom it saw.
    """
    patients, outcome = training_set.patients, training_set.outcome
    everyone = np.arange(patients.size)
    covariate_model = CovariateModel.fit(patients.covariates, outcome, everyone)
    offset = covariate_model.scores(patients.covariates, patients.size)
    learners = [config.fit(patients, outcome, offset, everyone, {}, training_set.seed) for config in learner_configs]
    plain = AdditiveModel(covariate_model, learners)
    return MethodFit(plain, plain.scores(patients.inputs(plain)))


@stored("additive-model", fields="base learners", covariate_model="base")
@dataclass
class AdditiveModel(Predictor):
    """The covariate model's scores plus those of each learner, unweighted."""

    covariate_model: CovariateModel
    learners: list[Learner]

    def scores(self, inputs: ModelInputs) -> np.ndarray:
        offset = self.covariate_model.scores(inputs.covariates, inputs.size)
        return offset + sum(learner.scores(inputs) for learner in self.learners)
