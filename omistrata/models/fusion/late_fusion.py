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


@stored("late-fusion", fields="base learners pools")
@dataclass
class LateFusion(Predictor):
    base: CovariateModel
    learners: list[Learner]
    pools: list[Pool]  # the first is that of all omics

    def scores(self, inputs: ModelInputs) -> np.ndarray:
        scores = self.base.scores(inputs.covariates, inputs.size)
        for pool, rows, part in _assign(self.pools, inputs):
            learners = [learner.scores(part) for learner in self.learners]
            scores[rows] = pool.scores(scores[rows], np.reshape(learners, (-1, *scores[rows].shape)))
        return scores

    def thresholds(self, inputs: ModelInputs) -> np.ndarray | None:
        return np.array([pool.thresholds for pool in self.pools])[_choose(self.pools, inputs)]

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


def _choose(pools: list[Pool], inputs: ModelInputs) -> np.ndarray:
    """Each patient's pool: that of their pattern; failing that, of their number of omics; failing that, the first."""
    names = pools[0].omics
    by_pattern = {tuple(pool.omics): at for at, pool in enumerate(pools) if pool.n_omics is None}
    by_number = {pool.n_omics: at for at, pool in enumerate(pools)}
    rows, row_of = np.unique(np.array([inputs.present[name] for name in names]).T, axis=0, return_inverse=True)
    patterns = [tuple(compress(names, row)) for row in rows]
    return np.array([by_pattern.get(pattern, by_number.get(len(pattern), 0)) for pattern in patterns])[row_of]


def _assign(pools: list[Pool], inputs: ModelInputs) -> Iterator[tuple[Pool, np.ndarray, ModelInputs]]:
    chosen = _choose(pools, inputs)
    for at in np.unique(chosen):
        rows = np.flatnonzero(chosen == at)
        yield pools[at], rows, inputs.take(rows)


def base_scores(training_set: TrainingSet) -> list[np.ndarray]:
    """For each inner fold, every patient's scores from the covariate model that it fits."""
    covariates, size = training_set.patients.covariates, training_set.patients.size
    return [
        CovariateModel.fit(covariates, training_set.outcome, rows).scores(covariates, size)
        for rows, _ in training_set.folds()
    ]


def fit_late_fusion(training_set: TrainingSet, learner_configs: list[LearnerConfig], coverage: float) -> MethodFit:
    """Nothing is refitted at the end: each learner is the mean of its fits on the inner folds."""
    patients, outcome = training_set.patients, training_set.outcome
    present = {name: held.present for name, held in patients.omics.items()}
    maskings = maskings_for(present, training_set.seed)
    base = np.zeros((patients.size, outcome.outputs))
    held_out = np.zeros((len(maskings), len(learner_configs), *base.shape), np.float32)
    fitted = []
    for k, ((rows, unseen), offset) in enumerate(zip(training_set.folds(), base_scores(training_set))):
        rankings_by_omics = {name: rankings[k] for name, rankings in training_set.rankings_by_omics.items()}
        examples = patients.take(rows), outcome.take(rows), offset[rows]
        fitted.append(
            [
                learner_config.fit(*examples, rankings_by_omics, derive(training_set.seed, k))
                for learner_config in learner_configs
            ]
        )
        base[unseen], inputs = offset[unseen], patients.take(unseen).inputs(fitted[-1])
        for at, masking in enumerate(maskings):
            masked = masking.apply(inputs, unseen)
            for which, learner in enumerate(fitted[-1]):
                if learner.omics & set(masking.omics):
                    held_out[at, which, unseen] = learner.scores(masked)
    pools = []
    for masking, scores in zip(maskings, held_out):
        rows = masking.rows
        pool = fit_pool(masking.omics, base[rows], scores[:, rows].astype(float), outcome.take(rows), coverage)
        pools.append(replace(pool, n_omics=masking.n_omics))
    chosen = _choose(pools, ModelInputs(patients.size, {}, present))
    pooled = np.array([pool.scores(base, scores) for pool, scores in zip(pools, held_out)])
    everyone = CovariateModel.fit(patients.covariates, outcome, np.arange(patients.size))
    weights = [
        {"learner": learner_config.name, "omics": " + ".join(learner_config.omics), "weight": float(weight)}
        for learner_config, weight in zip(learner_configs, pools[0].weights)
    ]
    fusion = LateFusion(everyone, [bag(list(fits)) for fits in zip(*fitted)], pools)
    return MethodFit(fusion, pooled[chosen, np.arange(patients.size)], {"weights": weights})


def fit_plain(training_set: TrainingSet, learner_configs: list[LearnerConfig]) -> MethodFit:
    """The covariate model plus each recipe, fitted once on all training patients, with nothing tuned."""
    patients, outcome = training_set.patients, training_set.outcome
    base = CovariateModel.fit(patients.covariates, outcome, np.arange(patients.size))
    offset = base.scores(patients.covariates, patients.size)
    plain = AdditiveModel(
        base,
        [learner_config.fit(patients, outcome, offset, {}, training_set.seed) for learner_config in learner_configs],
    )
    return MethodFit(plain, plain.scores(patients.inputs(plain)))


@stored("additive-model", fields="base learners")
@dataclass
class AdditiveModel(Predictor):
    base: CovariateModel
    learners: list[Learner]

    def scores(self, inputs: ModelInputs) -> np.ndarray:
        base = self.base.scores(inputs.covariates, inputs.size)
        return base + sum(learner.scores(inputs) for learner in self.learners)
