"""The permutation test: shuffle the outcomes, and refit every step that uses them."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from omistrata.evaluation.predictions import Folds, repeats
from omistrata.evaluation.shuffling import shuffle_blocks
from omistrata.evaluation.splits import Split
from omistrata.pipelines.experiment import Experiment, ModelSpec
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.held_out import predict_held_out
from omistrata.pipelines.training.rounds import ROUND_BYTES, fit_rounds, split_bytes
from omistrata.seeds import derive

MOST_AT_ONCE = 50


def permutation_test(
    experiment: Experiment, observed: dict[ModelSpec, Folds], count: int, runner: Runner
) -> dict[ModelSpec, dict[str, Any]]:
    """For each entry, the p-value of its primary score, and of its adjusted risk groups, on the first repeat."""
    splits = [split for split in experiment.splits if split.repeat == 1]
    specs = [spec for spec in observed if spec.requested and spec.params.type.supervised]
    real = {
        spec: _statistics(spec, experiment, {s: one for s, one in observed[spec].items() if s in splits})
        for spec in specs
    }
    beaten = {spec: dict.fromkeys(real[spec], 0) for spec in specs}
    step = int(np.clip(ROUND_BYTES / (len(splits) * split_bytes(experiment, specs) + 1), 1, MOST_AT_ONCE))
    for first in range(0, count if specs else 0, step):
        copies = {
            shuffled(spec, experiment, splits, draw): spec
            for spec in specs
            for draw in range(first, min(first + step, count))
        }
        found: dict[ModelSpec, Folds] = {}
        for trained in fit_rounds(experiment, list(copies), splits, runner):
            for fold_fit, held_out in predict_held_out(trained, runner).items():
                found.setdefault(fold_fit.spec, {})[fold_fit.fold.split] = held_out
        for copy, spec in copies.items():
            for name, value in _statistics(copy, experiment, found[copy]).items():
                beaten[spec][name] += not value < real[spec][name]
    return {
        spec: {"permutations": count} | {name: (times + 1) / (count + 1) for name, times in beaten[spec].items()}
        for spec in specs
    }


def _statistics(spec: ModelSpec, experiment: Experiment, folds: Folds) -> dict[str, float]:
    scorer = experiment.scored_cohort(spec).scorer(np.ones((1, len(spec.labels.known)), np.float32), {})
    return spec.params.type.permutation_statistics(scorer, repeats(folds)[0])


def shuffled(spec: ModelSpec, experiment: Experiment, splits: list[Split], draw: int) -> ModelSpec:
    """Outcomes move with their covariates, within a fold, and the samples of a patient or group move together."""
    random, known = np.random.default_rng(derive(experiment.seed, spec.task, draw)), spec.labels.known
    source, outcome = np.arange(len(known)), spec.labels.outcome
    patients = experiment.groups if experiment.patients is None else experiment.patients
    columns = [values for field in fields(outcome) if isinstance(values := getattr(outcome, field.name), np.ndarray)]
    outcomes = np.unique(np.array(columns), axis=1, return_inverse=True)[1].ravel()
    for part in [split.test for split in splits] + [splits[0].train] * (len(splits) == 1):
        rows = part[known[part]]
        source[rows] = rows[shuffle_blocks(patients[rows], experiment.groups[rows], outcomes[rows], random)]
    labels = replace(spec.labels, outcome=outcome.take(source))
    return replace(
        spec, labels=labels, covariates={name: x[source] for name, x in spec.covariates.items()}, requested=False
    )
