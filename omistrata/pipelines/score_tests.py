"""Which patients, outcome and covariates each final fit's features are tested against."""

import numpy as np

from omistrata.models.association import ScoreTest
from omistrata.models.outcomes import Classes, Outcome
from omistrata.models.splits import Split
from omistrata.pipelines.design import Design, Entry
from omistrata.pipelines.folds import Unit
from omistrata.pipelines.held_out import HeldOut
from omistrata.pipelines.runner import Ask
from omistrata.pipelines.select import Trained


def score_tests(
    design: Design, trained: dict[Unit, Trained], held_out: dict[Entry, dict[Split, HeldOut]]
) -> dict[tuple[Unit, str], Ask]:
    """The tests of the final fits among `trained`, by unit and omics.

    A task's methods share one test of each omics, except in a clustering, where each has its own clusters.
    """
    asks: dict[tuple[Unit, str], Ask] = {}
    shared: dict[tuple[object, str], ScoreTest] = {}
    for unit, one in trained.items():
        entry, fold = unit.entry, unit.fold
        if not (entry.requested and fold.split.final):
            continue
        outcome, clustering = entry.labels.outcome, entry.aims.type == "clustering"
        if clustering:
            names, clusters = one.model.classes, held_out[entry][fold.split].columns["cluster"]
            outcome = Classes(np.array([names.index(cluster) for cluster in clusters]), names)
        for name in unit.features:
            key = (entry if clustering else entry.task, name)
            if key not in shared:
                shared[key] = _test(design, unit, name, outcome)
            asks[unit, name] = fold.views[name], shared[key]
    return asks


def _test(design: Design, unit: Unit, name: str, outcome: Outcome) -> ScoreTest:
    """On the patients who have both the omics and the outcome."""
    columns = unit.fold.columns(name, unit.rows)
    rows = unit.rows[columns >= 0]
    covariates = {covariate: values[rows] for covariate, values in unit.entry.covariates.items()}
    training = np.array([np.isin(rows, split.train) for split in design.splits if split.repeat < 2])
    return ScoreTest.of(columns[columns >= 0], outcome.take(rows), covariates, design.groups[rows], training)
