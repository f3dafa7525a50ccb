"""Judge a head's or a clustering's settings on the inner folds of one split."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from omistrata.models.clustering.hierarchical import ClusteringConfig, fit_clusters
from omistrata.models.clustering.stability import placed_as_in, stability_by_cluster
from omistrata.models.early_stopping import stopping_split
from omistrata.models.heads import HEADS
from omistrata.models.heads.head import Head, HeadData
from omistrata.models.heads.networks import CalibratedHead
from omistrata.models.heads.resampling import balance
from omistrata.models.heads.trees import GbdtHead
from omistrata.models.linear import fit_temperature
from omistrata.models.multi_omics_encoder import FactorProjection
from omistrata.models.outcome import Outcome
from omistrata.storage.records import stored
from omistrata.tune_spaces.discovery import MIN_STABILITY
from omistrata.tune_spaces.heads import GBDT_REFIT_ROUNDS
from omistrata.tune_spaces.tensor import MIN_CLUSTER_SHARE

MIN_TEMPERATURE = 0.02  # a head that shows no skill still ranks patients

Report = Callable[[float], None]  # hears a trial's loss so far, after each inner fold


@dataclass
class EncodedTrainingSet:
    """A training set whose patients have been encoded.

    Attributes
    ----------
    x : ndarray of shape (n_patients, n_columns)
        NaN where an omics is absent.
    widths : list of int
        The columns of each omics; empty if the encoder itself gives factors.
    outcome : Outcome
    folds : list of (ndarray, ndarray)
        For each inner fold, the rows to fit on and the rows to judge on.
    offsets : list of ndarray of shape (n_patients, n_outputs)
        Everyone's scores from the covariate model of each inner fold.
    seed : int
    """

    x: np.ndarray
    widths: list[int]
    outcome: Outcome
    folds: list[tuple[np.ndarray, np.ndarray]]
    offsets: list[np.ndarray]
    seed: int

    @property
    def held_out_offsets(self) -> np.ndarray:
        """Each patient's scores from the covariate model of the inner fold that held them out."""
        held_out = np.zeros_like(self.offsets[0])
        for (_, unseen), offset in zip(self.folds, self.offsets):
            held_out[unseen] = offset[unseen]
        return held_out


@stored("candidate", fields="part settings cutoffs")
@dataclass
class Candidate:
    """Settings to try on the inner folds.

    Attributes
    ----------
    part : str
        What the settings are for: a head's name, or "factors".
    settings : dict
    cutoffs : list of float
        For each of the first inner folds, the loss so far above which it is dropped. Empty if it never is.
    """

    part: str
    settings: dict[str, Any]
    cutoffs: list[float] = field(default_factory=list)


@stored(
    "trial", fields="part settings loss notes held_out temperature factor_projection within eligible losses dropped"
)
@dataclass
class Trial:
    """One candidate's result on the inner folds.

    Attributes
    ----------
    part : str
        What the settings are for: a head's name, "factors" or "groups".
    settings : dict
    loss : float
        Lower is better, among trials of one part.
    notes : dict
        More columns for the `search` table. A head's replace its settings when it is refitted.
    held_out : ndarray of shape (n_patients, n_outputs), or None
        A head's calibrated scores, without the offset.
    temperature : float
        The factor that calibrated them.
    factor_projection : FactorProjection or None
        A decomposition's result.
    within : dict or None
        The settings of the decomposition that a clustering was tried on.
    eligible : bool
        Whether `best` may choose it.
    losses : list of float
        A head's loss so far, after each inner fold that it was fitted in. The last is `loss`.
    dropped : bool
        Whether it stopped before the last inner fold. Its `loss` is then of fewer patients, and it is never chosen.
    """

    part: str
    settings: dict[str, Any]
    loss: float
    notes: dict[str, Any] = field(default_factory=dict)
    held_out: np.ndarray | None = None
    temperature: float = 1.0
    factor_projection: FactorProjection | None = None
    within: dict[str, Any] | None = None
    eligible: bool = True
    losses: list[float] = field(default_factory=list)
    dropped: bool = False


def best(trials: list[Trial], part: str) -> Trial:
    """The eligible trial of one part with the least loss; the first, if several tie."""
    finished = (trial for trial in trials if trial.part == part and trial.eligible and not trial.dropped)
    return min(finished, key=lambda trial: trial.loss)


def try_head(
    encoded: EncodedTrainingSet, candidate: Candidate, balancing: str = "none", report: Report | None = None
) -> Trial:
    """Fit a head in each inner fold, and judge it on the patients held out so far, until it passes a cut-off.

    Parameters
    ----------
    encoded : EncodedTrainingSet
    candidate : Candidate
        Its `part` is a key of `HEADS`.
    balancing : {"none", "downsample", "smote"}
    report : callable, optional
        Is given the loss so far, after each inner fold.

    Returns
    -------
    Trial
        The loss is per patient, after calibration. Boosting stops early, and its trial notes the rounds to refit.
    """
    head, settings = candidate.part, candidate.settings
    scores = np.zeros_like(encoded.offsets[0])
    judged = np.zeros(len(scores), bool)
    rounds, losses = [], []
    for number, ((rows, unseen), offset) in enumerate(zip(encoded.folds, encoded.offsets)):
        fitted = _fit_in_fold(HeadData(encoded.x, encoded.outcome, offset, encoded.seed), rows, candidate, balancing)
        scores[unseen] = fitted.scores(encoded.x[unseen])
        judged[unseen] = True
        if isinstance(fitted, GbdtHead):
            rounds.append(fitted.boosted.rounds)
        temperature, loss = _calibrate(encoded, scores, np.flatnonzero(judged))
        losses.append(loss)
        if report:
            report(loss)
        if number < len(candidate.cutoffs) and loss > candidate.cutoffs[number]:
            return Trial(head, settings, loss, losses=losses, dropped=True)
    notes = {"rounds": round(GBDT_REFIT_ROUNDS * np.mean(rounds))} if rounds else {}
    return Trial(head, settings, loss, notes, held_out=temperature * scores, temperature=temperature, losses=losses)


def _fit_in_fold(everyone: HeadData, rows: np.ndarray, candidate: Candidate, balancing: str) -> Head:
    validation = None
    if candidate.part == "gbdt":
        rows, validation_rows = stopping_split(rows, everyone.outcome, everyone.seed)
        validation = everyone.take(validation_rows)
    data = replace(balance(everyone.take(rows), balancing), validation=validation)
    return HEADS[candidate.part](data, candidate.settings)


def _calibrate(encoded: EncodedTrainingSet, scores: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """The temperature of the held-out scores at `rows`, and the loss per patient that it gives them."""
    scores, outcome, offsets = scores[rows], encoded.outcome.take(rows), encoded.held_out_offsets[rows]
    temperature = max(fit_temperature(scores, outcome, offsets), MIN_TEMPERATURE / (1 + scores.std()))
    return temperature, outcome.loss(offsets + temperature * scores)[0] / len(scores)


def refit_head(data: HeadData, trial: Trial, balancing: str = "none") -> Head:
    """Fit a trial's head to all of `data`, with the rounds and the calibration that the trial found."""
    return CalibratedHead(HEADS[trial.part](balance(data, balancing), trial.settings | trial.notes), trial.temperature)


def try_groups(encoded: EncodedTrainingSet, config: ClusteringConfig) -> Trial:
    """Judge a clustering on the inner folds.

    Risk groups are judged by their held-out likelihood. Other clusterings are judged by the stability that a run
    reports, taken on the inner folds, and among the stable ones, more groups are better.
    """
    x, outcome = encoded.x, encoded.outcome
    if outcome.events is not None:
        levels = np.zeros((len(x), 1))
        for rows, unseen in encoded.folds:
            grouping = fit_clusters(x[rows], config, outcome.take(rows))
            levels[unseen, 0] = grouping.assign(x[unseen]) / max(len(grouping.names) - 1, 1) - 0.5
        return Trial("groups", vars(config), outcome.loss(fit_temperature(levels, outcome) * levels)[0] / len(x))
    final = fit_clusters(x, config).assign(x)
    held_out = np.zeros_like(final)
    for rows, unseen in encoded.folds:
        held_out[unseen] = placed_as_in(final, fit_clusters(x[rows], config).assign(x), np.isin(range(len(x)), unseen))
    stability = float(stability_by_cluster(held_out, final, np.ones((1, len(x)))).mean())
    sizes = np.bincount(final, minlength=config.groups)
    sound = stability >= MIN_STABILITY and sizes.min() >= MIN_CLUSTER_SHARE * sizes.sum()
    return Trial("groups", vars(config), -stability - config.groups * sound, {"stability": stability})
