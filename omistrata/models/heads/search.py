"""Judge a head's or a clustering's settings on the inner folds of one split."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from omistrata.models.clustering import ClusteringConfig, fit_grouping, match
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
from omistrata.tune_spaces.heads import GBDT_REFIT_ROUNDS
from omistrata.tune_spaces.tensor import MIN_CLUSTER_SHARE, MIN_STABILITY

MIN_TEMPERATURE = 0.02  # a head that shows no skill still ranks patients


@dataclass
class EncodedTrainingSet:
    """A lesson whose patients have been encoded."""

    x: np.ndarray
    widths: list[int]  # of each omics' codes; empty once they are factors
    outcome: Outcome
    folds: list[tuple[np.ndarray, np.ndarray]]
    offsets: list[np.ndarray]  # the base scores under each inner fold
    seed: int

    @property
    def held_out_offsets(self) -> np.ndarray:
        """Each patient's scores from the covariate model of the inner fold that held them out."""
        held_out = np.zeros_like(self.offsets[0])
        for (_, unseen), offset in zip(self.folds, self.offsets):
            held_out[unseen] = offset[unseen]
        return held_out


@stored("trial", fields="part settings loss notes held_out temperature factor_projection within eligible")
@dataclass
class Trial:
    part: str  # what the settings are for: a head's name, "factors" or "groups"
    settings: dict[str, Any]
    loss: float  # lower is better, among trials of one part
    notes: dict[str, Any] = field(default_factory=dict)
    held_out: np.ndarray | None = None
    temperature: float = 1.0
    factor_projection: FactorProjection | None = None
    within: dict[str, Any] | None = None  # the settings of the decomposition that it was tried on
    eligible: bool = True


def best(trials: list[Trial], part: str) -> Trial:
    return min((trial for trial in trials if trial.part == part and trial.eligible), key=lambda trial: trial.loss)


def try_head(coded: EncodedTrainingSet, head: str, settings: dict[str, Any], balancing: str = "none") -> Trial:
    """The loss is per patient, after calibration. Boosting stops early, and its trial notes when."""
    scores, rounds = np.zeros_like(coded.offsets[0]), []
    for (rows, unseen), offset in zip(coded.folds, coded.offsets):
        everyone = HeadData(coded.x, coded.outcome, offset, coded.seed)
        watched = None
        if head == "gbdt":
            rows, watched_rows = stopping_split(rows, coded.outcome, coded.seed)
            watched = everyone.take(watched_rows)
        fitted = HEADS[head](replace(balance(everyone.take(rows), balancing), watched=watched), settings)
        scores[unseen] = fitted.scores(coded.x[unseen])
        rounds += [fitted.boosted.rounds] if isinstance(fitted, GbdtHead) else []
    temperature = max(
        fit_temperature(scores, coded.outcome, coded.held_out_offsets), MIN_TEMPERATURE / (1 + scores.std())
    )
    loss = coded.outcome.loss(coded.held_out_offsets + temperature * scores)[0] / len(scores)
    notes = {"rounds": round(GBDT_REFIT_ROUNDS * np.mean(rounds))} if rounds else {}
    return Trial(head, settings, loss, notes, temperature * scores, temperature)


def refit_head(sample: HeadData, trial: Trial, balancing: str = "none") -> Head:
    return CalibratedHead(
        HEADS[trial.part](balance(sample, balancing), trial.settings | trial.notes), trial.temperature
    )


def try_groups(coded: EncodedTrainingSet, how: ClusteringConfig) -> Trial:
    """Risk groups are judged by their held-out likelihood; others by how many of them are stable."""
    x, outcome = coded.x, coded.outcome
    if outcome.events is not None:
        levels = np.zeros((len(x), 1))
        for rows, unseen in coded.folds:
            grouping = fit_grouping(x[rows], how, outcome.take(rows))
            levels[unseen, 0] = grouping.assign(x[unseen]) / max(len(grouping.names) - 1, 1) - 0.5
        return Trial("groups", vars(how), outcome.loss(fit_temperature(levels, outcome) * levels)[0] / len(x))
    overlaps = []  # of the least reproduced cluster, between two clusterings that share no patient
    for rows, unseen in coded.folds:
        theirs, own = (fit_grouping(x[part], how).assign(x[unseen]) for part in (rows, unseen))
        overlaps.append(min(match(theirs, own)[1].values()))
    stability, sizes = float(np.mean(overlaps)), np.bincount(fit_grouping(x, how).labels, minlength=how.groups)
    sound = stability >= MIN_STABILITY and sizes.min() >= MIN_CLUSTER_SHARE * sizes.sum()
    return Trial("groups", vars(how), -stability - how.groups * sound, {"stability": stability})
