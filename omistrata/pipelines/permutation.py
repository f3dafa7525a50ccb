"""The permutation test: shuffle the outcomes, and refit every step that uses them."""

from dataclasses import replace

import numpy as np

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.evaluation.permutation import permutation_p_value, shuffle_within_folds
from omistrata.evaluation.predictions import HeldOut, repeats
from omistrata.evaluation.splits import Split
from omistrata.evaluation.task_results import ScoredCohort
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.experiment import Experiment, ModelSpec
from omistrata.pipelines.training.rounds import ROUND_BYTES, HeldOutBySplit, cross_validate, split_bytes
from omistrata.seeds import derive

MOST_AT_ONCE = 50  # permutations that share the passes over the shards


def permutation_test(
    experiment: Experiment, observed: HeldOutBySplit, count: int, runner: Runner
) -> dict[ModelSpec, dict[str, float]]:
    """Test each requested, supervised model against shuffled outcomes, on the first repeat.

    Parameters
    ----------
    experiment : Experiment
    observed : dict of ModelSpec to dict of Split to Deferred of HeldOut
        The held-out predictions with the real outcomes.
    count : int
        The number of permutations. With 0, nothing is tested.
    runner : Runner

    Returns
    -------
    dict of ModelSpec to dict of str to float
        "permutations", and the p-value of each of the task type's `permutation_statistics`.
    """
    specs = [spec for spec in observed if spec.requested and spec.params.type.supervised]
    if not count or not specs:
        return {}
    splits = [split for split in experiment.splits if split.repeat == 1]
    room = ROUND_BYTES / (len(splits) * split_bytes(experiment, specs) + 1)
    at_once = MOST_AT_ONCE if runner.engine.is_distributed else int(np.clip(room, 1, MOST_AT_ONCE))
    permuted: dict[ModelSpec, list[dict[str, float]]] = {spec: [] for spec in specs}
    for first in range(0, count, at_once):
        draws = range(first, min(first + at_once, count))
        originals = {shuffled(spec, experiment, splits, draw): spec for spec in specs for draw in draws}
        held_out = cross_validate(experiment, list(originals), splits, runner)
        for copy, statistics in runner.compute(
            {copy: _score(copy, experiment, held_out[copy]) for copy in held_out}
        ).items():
            permuted[originals[copy]].append(statistics)
    results = {}
    for spec, real in runner.compute({spec: _score(spec, experiment, observed[spec]) for spec in specs}).items():
        p_values = {name: permutation_p_value(real[name], [draw[name] for draw in permuted[spec]]) for name in real}
        results[spec] = {"permutations": count, **p_values}
    return results


def shuffled(spec: ModelSpec, experiment: Experiment, splits: list[Split], draw: int) -> ModelSpec:
    """A model with the outcomes of one permutation. Covariates move with them, so only the omics are tested."""
    random = np.random.default_rng(derive(experiment.seed, spec.task, draw))
    patients = experiment.groups if experiment.patients is None else experiment.patients
    source = shuffle_within_folds(spec.labels, splits, patients, experiment.groups, random)
    labels = replace(spec.labels, outcome=spec.labels.outcome.take(source))
    return replace(spec, labels=labels, covariates=spec.covariates_of(source), requested=False)


def _score(spec: ModelSpec, experiment: Experiment, folds: dict[Split, Deferred[HeldOut]]) -> Job[dict[str, float]]:
    first_repeat = {split: held_out for split, held_out in folds.items() if split.repeat == 1}
    return Job(
        "permute", f"the scores of {spec.label}", Call(_statistics, experiment.scored_cohort(spec), first_repeat)
    )


def _statistics(cohort: ScoredCohort, folds: dict[Split, HeldOut]) -> dict[str, float]:
    scorer = cohort.scorer(np.ones((1, len(cohort.labels.known)), np.float32), {})
    return cohort.task_type.permutation_statistics(scorer, repeats(folds)[0])
