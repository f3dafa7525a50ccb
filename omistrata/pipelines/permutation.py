"""The permutation test: shuffle the outcomes, and refit every step that uses them."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from omistrata.models.outcomes import Survival
from omistrata.models.seeds import derive
from omistrata.models.shuffling import shuffle_blocks
from omistrata.models.splits import Split
from omistrata.pipelines.claims import Adjustment
from omistrata.pipelines.design import Design, Entry
from omistrata.pipelines.evaluate import Folds, repeats
from omistrata.pipelines.held_out import predict_held_out
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.scoring import Scorer, primary_score
from omistrata.pipelines.training import ROUND_BYTES, fit_rounds, split_bytes

MOST_AT_ONCE = 50


def permutation_test(
    design: Design, observed: dict[Entry, Folds], count: int, runner: Runner
) -> dict[Entry, dict[str, Any]]:
    """For each entry, the p-value of its primary score, and of its adjusted risk groups, on the first repeat."""
    splits = [split for split in design.splits if split.repeat == 1]
    entries = [entry for entry in observed if entry.requested and entry.aims.type != "clustering"]
    real = {
        entry: _statistics(entry, design.groups, {s: one for s, one in observed[entry].items() if s in splits})
        for entry in entries
    }
    beaten = {entry: dict.fromkeys(real[entry], 0) for entry in entries}
    step = int(np.clip(ROUND_BYTES / (len(splits) * split_bytes(design, entries) + 1), 1, MOST_AT_ONCE))
    for first in range(0, count if entries else 0, step):
        copies = {
            shuffled(entry, design, splits, draw): entry
            for entry in entries
            for draw in range(first, min(first + step, count))
        }
        found: dict[Entry, Folds] = {}
        for trained in fit_rounds(design, list(copies), splits, runner):
            for unit, held_out in predict_held_out(trained, runner).items():
                found.setdefault(unit.entry, {})[unit.fold.split] = held_out
        for copy, entry in copies.items():
            for name, value in _statistics(copy, design.groups, found[copy]).items():
                beaten[entry][name] += not value < real[entry][name]
    return {
        entry: {"permutations": count} | {name: (times + 1) / (count + 1) for name, times in beaten[entry].items()}
        for entry in entries
    }


def _statistics(entry: Entry, groups: np.ndarray, folds: Folds) -> dict[str, float]:
    outcome, (found,) = entry.labels.outcome, repeats(folds)
    scores = Scorer(outcome, np.ones((1, len(entry.labels.known)), np.float32)).headline([found])
    statistics = {"p": float(scores[primary_score(outcome.take(np.flatnonzero(entry.labels.known)))][0])}
    if isinstance(outcome, Survival):
        statistics["log_rank_p"] = -Adjustment(outcome, entry.covariates, groups).groups_differ_p(found)
    return statistics


def shuffled(entry: Entry, design: Design, splits: list[Split], draw: int) -> Entry:
    """Outcomes move with their covariates, within a fold, and the samples of a patient or group move together."""
    random, known = np.random.default_rng(derive(design.seed, entry.task, draw)), entry.labels.known
    source, outcome = np.arange(len(known)), entry.labels.outcome
    patients = design.groups if design.patients is None else design.patients
    columns = [values for field in fields(outcome) if isinstance(values := getattr(outcome, field.name), np.ndarray)]
    outcomes = np.unique(np.array(columns), axis=1, return_inverse=True)[1].ravel()
    for part in [split.test for split in splits] + [splits[0].train] * (len(splits) == 1):
        rows = part[known[part]]
        source[rows] = rows[shuffle_blocks(patients[rows], design.groups[rows], outcomes[rows], random)]
    labels = replace(entry.labels, outcome=outcome.take(source))
    return replace(
        entry, labels=labels, covariates={name: x[source] for name, x in entry.covariates.items()}, requested=False
    )
