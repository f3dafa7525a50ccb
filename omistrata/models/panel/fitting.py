"""Fit a panel: select and weigh in each inner fold, calibrate on those, settle the size, and refit on everyone."""

from dataclasses import dataclass, replace

import numpy as np

from omistrata.models.covariates import CovariateModel
from omistrata.models.fusion.missing_omics import maskings_for
from omistrata.models.fusion.pooling import Pool, fit_pool
from omistrata.models.linear import Linear
from omistrata.models.outcome import Outcome
from omistrata.models.panel.candidates import Candidates
from omistrata.models.panel.model import LinearPanel, PanelModel
from omistrata.models.panel.selection import Teacher
from omistrata.models.predictor import MethodFit
from omistrata.models.training_set import PatientData, TrainingSet
from omistrata.preprocessing.feature_selection import Ranking, ScoreRanking, ranking_targets, take_turns
from omistrata.preprocessing.projection import ModelInputs
from omistrata.tune_spaces.panel import NEGLIGIBLE_GAIN, TeacherSpace


@dataclass
class SizePath:
    """The covariate model of some training patients, and their panel of each size."""

    covariate_model: CovariateModel
    panels: list[LinearPanel]


def fit_panel(training_set: TrainingSet, sizes: list[int], space: TeacherSpace, coverage: float) -> MethodFit:
    """Fit the smallest panel that is as good as the best.

    Parameters
    ----------
    training_set : TrainingSet
        With the rankings of each inner fold, and the values of the features that lead them.
    sizes : list of int
        Those to try, in rising order.
    space : TeacherSpace
    coverage : float
        Of the conformal thresholds.

    Returns
    -------
    MethodFit
        With a `PanelModel`; and, of several sizes, the `panel_search` table of their inner losses.
    """
    patients, outcome = training_set.patients, training_set.outcome
    final = _fit_path(training_set, np.arange(patients.size), None, sizes, space)
    inner = InnerPanels.fit(training_set, sizes, space)
    held_out = [inner.scores(position, patients.present) for position in range(len(sizes))]
    pools = [fit_pool([], inner.offsets, scores[None], outcome, coverage) for scores in held_out]
    calibrated = [pool.scores(inner.offsets, scores[None]) for pool, scores in zip(pools, held_out)]
    chosen = smallest_as_good(calibrated, inner.offsets, outcome)
    panels = [_calibrated(panel, pool) for panel, pool in zip(final.panels, pools)]

    by_pattern = []
    used = {projection.omics: patients.present[projection.omics] for projection in panels[chosen].projections}
    for masking in maskings_for(used, training_set.seed):
        scores = pools[chosen].scores(inner.offsets, inner.scores(chosen, patients.present | masking.kept)[None])
        thresholds = outcome.take(masking.rows).conformal_thresholds(scores[masking.rows], coverage)
        by_pattern.append(replace(pools[chosen], omics=masking.omics, n_omics=masking.n_omics, thresholds=thresholds))
    model = PanelModel(final.covariate_model, panels[chosen], by_pattern)
    if len(sizes) == 1:
        return MethodFit(model, calibrated[chosen])
    rows = [
        {"size": size, "inner_loss": outcome.loss(scores)[0] / patients.size, "chosen": size == sizes[chosen]}
        for size, scores in zip(sizes, calibrated)
    ]
    other_sizes = {size_label(size): panel for size, panel in zip(sizes, panels)}
    return MethodFit(replace(model, other_sizes=other_sizes), calibrated[chosen], {"panel_search": rows})


def size_label(size: int) -> str:
    """What the results call the panel of one of the sizes that were tried."""
    return f"size {size}"


def smallest_as_good(scores: list[np.ndarray], offsets: np.ndarray, outcome: Outcome) -> int:
    """The first of some held-out `scores` whose loss is within a standard error of the least, or negligibly above it.

    The error is that of the difference, over patients. Cox's loss is no sum over patients, so each one's part in a
    difference is taken along the line between the two scores, by the trapezoid rule.

    Parameters
    ----------
    scores : list of ndarray of shape (n_patients, n_outputs)
    offsets : ndarray of the same shape
        The covariate model's scores. What the best gains over these tells which differences are negligible.
    outcome : Outcome
    """
    losses, gradients = zip(*map(outcome.loss, scores))
    best = int(np.argmin(losses))
    negligible = NEGLIGIBLE_GAIN * (outcome.loss(offsets)[0] - losses[best])
    for position in range(best):
        parts = ((gradients[position] + gradients[best]) / 2 * (scores[position] - scores[best])).sum(axis=1)
        if losses[position] - losses[best] <= max(parts.std() * np.sqrt(len(parts)), negligible):
            return position
    return best


@dataclass
class InnerPanels:
    """The panels of each inner fold, with what they read of the patients whom it holds out.

    Attributes
    ----------
    offsets : ndarray of shape (n_patients, n_outputs)
        The covariate model's held-out scores.
    folds : list of (ndarray of int, list of LinearPanel, ModelInputs)
    """

    offsets: np.ndarray
    folds: list[tuple[np.ndarray, list[LinearPanel], ModelInputs]]

    @classmethod
    def fit(cls, training_set: TrainingSet, sizes: list[int], space: TeacherSpace) -> "InnerPanels":
        """Select and weigh anew in each inner fold, from its own ranking."""
        patients = training_set.patients
        offsets = np.zeros((patients.size, training_set.outcome.outputs))
        folds = []
        for fold, (rows, unseen) in enumerate(training_set.folds()):
            rankings = {name: by_fold[fold] for name, by_fold in training_set.rankings_by_omics.items()}
            path = _fit_path(training_set, rows, rankings, sizes, space)
            inputs = patients.take(unseen).inputs(path.panels)
            offsets[unseen] = path.covariate_model.scores(inputs.covariates, inputs.size)
            folds.append((unseen, path.panels, inputs))
        return cls(offsets, folds)

    def scores(self, position: int, kept: dict[str, np.ndarray]) -> np.ndarray:
        """What the panels of one size add to the `offsets`, if each patient has only the omics that are `kept`."""
        scores = np.zeros_like(self.offsets)
        for unseen, panels, inputs in self.folds:
            panel = panels[position]
            values = {one: inputs.values[one] * kept[one.omics][unseen, None] for one in panel.projections}
            scores[unseen] = panel.scores(replace(inputs, values=values))
        return scores


def _fit_path(
    training_set: TrainingSet,
    rows: np.ndarray,
    rankings: dict[str, Ranking] | None,
    sizes: list[int],
    space: TeacherSpace,
) -> SizePath:
    """Fit on the patients at `rows`. Without `rankings`, they rank all the features whose values are at hand."""
    covariate_model = CovariateModel.fit(training_set.patients.covariates, training_set.outcome, rows)
    patients, outcome = training_set.patients.take(rows), training_set.outcome.take(rows)
    offset = covariate_model.scores(patients.covariates, patients.size)
    rankings = rankings or _ranked(patients, outcome, offset)
    candidates = Candidates.of(patients, rankings, training_set.seed)
    parts = [(_best_values(patients, rankings, count), penalty) for count, penalty in space.penalties.items()]
    teacher = Teacher.fit(parts, outcome, offset, space.softening)
    values = candidates.values
    if (members := _strata_members(outcome)) is not None:  # only the variance within strata is evidence
        values = values - members.T @ (members @ values / members.sum(axis=1, keepdims=True))
    order = teacher.forward_selection(values, sizes[-1] + candidates.n_spare)
    panels = []
    for size in sizes:
        projections = candidates.panel(order, size)
        x = np.hstack([patients.omics[projection.omics].read(projection) for projection in projections])
        panels.append(LinearPanel(projections, teacher.weights(x)))
    return SizePath(covariate_model, panels)


def _strata_members(outcome: Outcome) -> np.ndarray | None:
    """Of shape (n_strata, n_patients), if patients are compared only within strata."""
    names = outcome.stratum_names
    return None if names is None else (names == np.unique(names)[:, None]).astype(np.float32)


def _best_values(patients: PatientData, rankings: dict[str, Ranking], count: int) -> np.ndarray:
    return np.hstack([patients.omics[name].columns(best) for name, best in take_turns(rankings, count).items()])


def _ranked(patients: PatientData, outcome: Outcome, offset: np.ndarray) -> dict[str, Ranking]:
    residuals, members = outcome.loss(offset)[1], _strata_members(outcome)
    rankings = {}
    for name, data in patients.omics.items():
        ranking = ScoreRanking(len(data.features), ranking_targets(residuals, data.present), members)
        scores = ranking.scores(data.values.T)
        rankings[name] = Ranking(np.broadcast_to(data.features, scores.shape), scores)
    return rankings


def _calibrated(panel: LinearPanel, pool: Pool) -> LinearPanel:
    factor, linear = pool.weights[0], panel.linear
    return replace(panel, linear=Linear(factor * linear.weights, factor * linear.intercept + pool.intercept))
