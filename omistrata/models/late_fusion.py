"""Covariates first, then many small learners on the omics, pooled for each pattern of missing omics."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from omistrata.models.covariates import Base
from omistrata.models.learners import Learner, Recipe, bag
from omistrata.models.lens import Credit, Inputs
from omistrata.models.missing_omics import maskings_for
from omistrata.models.patients import Lesson
from omistrata.models.pooling import Pool, fit_pool
from omistrata.models.predictor import Fit, Predictor
from omistrata.models.records import stored
from omistrata.models.seeds import derive


@stored("late-fusion", fields="base learners pools")
@dataclass
class LateFusion(Predictor):
    base: Base
    learners: list[Learner]
    pools: list[Pool]  # the first is that of all omics

    def scores(self, inputs: Inputs) -> np.ndarray:
        scores = self.base.scores(inputs.covariates, inputs.size)
        for pool, rows, part in _assign(self.pools, inputs):
            learners = [learner.scores(part) for learner in self.learners]
            scores[rows] = pool.scores(scores[rows], np.reshape(learners, (-1, *scores[rows].shape)))
        return scores

    def cutoffs(self, inputs: Inputs) -> np.ndarray | None:
        return np.array([pool.thresholds for pool in self.pools])[_choose(self.pools, inputs)]

    def explain(self, inputs: Inputs) -> list[Credit]:
        credits: dict[int, Credit] = {}
        for pool, rows, part in _assign(self.pools, inputs):
            for learner, weight in zip(self.learners, pool.weights):
                for credit in learner.explain(part, np.full(part.size, weight)) if weight else ():
                    if credit.direct or credit.lens.omics in pool.omics:
                        blank = np.zeros((inputs.size, *credit.values.shape[1:]), np.float32)
                        whole = credits.setdefault(id(credit.lens), Credit(credit.lens, blank, credit.direct))
                        whole.values[rows] = credit.values
        return list(credits.values())


def _choose(pools: list[Pool], inputs: Inputs) -> np.ndarray:
    """Each patient's pool: that of their pattern; failing that, of their number of omics; failing that, the first."""
    names = pools[0].omics
    by_pattern = {tuple(pool.omics): at for at, pool in enumerate(pools) if pool.n_omics is None}
    by_number = {pool.n_omics: at for at, pool in enumerate(pools)}
    rows, row_of = np.unique(np.array([inputs.present[name] for name in names]).T, axis=0, return_inverse=True)
    patterns = [tuple(compress(names, row)) for row in rows]
    return np.array([by_pattern.get(pattern, by_number.get(len(pattern), 0)) for pattern in patterns])[row_of]


def _assign(pools: list[Pool], inputs: Inputs) -> Iterator[tuple[Pool, np.ndarray, Inputs]]:
    chosen = _choose(pools, inputs)
    for at in np.unique(chosen):
        rows = np.flatnonzero(chosen == at)
        yield pools[at], rows, inputs.take(rows)


def base_scores(lesson: Lesson) -> list[np.ndarray]:
    """For each inner fold, every patient's scores from the covariate model that it fits."""
    covariates, size = lesson.patients.covariates, lesson.patients.size
    return [Base.fit(covariates, lesson.outcome, rows).scores(covariates, size) for rows, _ in lesson.folds()]


def fit_late_fusion(lesson: Lesson, recipes: list[Recipe], coverage: float) -> Fit:
    """Nothing is refitted at the end: each learner is the mean of its fits on the inner folds."""
    patients, outcome = lesson.patients, lesson.outcome
    present = {name: held.present for name, held in patients.omics.items()}
    maskings = maskings_for(present, lesson.seed)
    base = np.zeros((patients.size, outcome.outputs))
    held_out = np.zeros((len(maskings), len(recipes), *base.shape), np.float32)
    fitted = []
    for k, ((rows, unseen), offset) in enumerate(zip(lesson.folds(), base_scores(lesson))):
        screens = {name: rankings[k] for name, rankings in lesson.screens.items()}
        examples = patients.take(rows), outcome.take(rows), offset[rows]
        fitted.append([recipe.fit(*examples, screens, derive(lesson.seed, k)) for recipe in recipes])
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
    chosen = _choose(pools, Inputs(patients.size, {}, present))
    pooled = np.array([pool.scores(base, scores) for pool, scores in zip(pools, held_out)])
    everyone = Base.fit(patients.covariates, outcome, np.arange(patients.size))
    weights = [
        {"learner": recipe.name, "omics": " + ".join(recipe.omics), "weight": float(weight)}
        for recipe, weight in zip(recipes, pools[0].weights)
    ]
    fusion = LateFusion(everyone, [bag(list(fits)) for fits in zip(*fitted)], pools)
    return Fit(fusion, pooled[chosen, np.arange(patients.size)], {"weights": weights})


def fit_plain(lesson: Lesson, recipes: list[Recipe]) -> Fit:
    """The covariate model plus each recipe, fitted once on all training patients, with nothing tuned."""
    patients, outcome = lesson.patients, lesson.outcome
    base = Base.fit(patients.covariates, outcome, np.arange(patients.size))
    offset = base.scores(patients.covariates, patients.size)
    plain = Plain(base, [recipe.fit(patients, outcome, offset, {}, lesson.seed) for recipe in recipes])
    return Fit(plain, plain.scores(patients.inputs(plain)))


@stored("additive-model", fields="base learners")
@dataclass
class Plain(Predictor):
    base: Base
    learners: list[Learner]

    def scores(self, inputs: Inputs) -> np.ndarray:
        base = self.base.scores(inputs.covariates, inputs.size)
        return base + sum(learner.scores(inputs) for learner in self.learners)
