"""The order of the training stages. Splits go through them together, as many as memory allows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from omistrata.evaluation.predictions import HeldOut
from omistrata.evaluation.splits import Split
from omistrata.explain.importance import ImportanceAccumulator
from omistrata.pipelines.experiment import Experiment, ModelSpec
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.embed import embed
from omistrata.pipelines.training.encode import encode
from omistrata.pipelines.training.explain import explain
from omistrata.pipelines.training.export import ExportedModels, export
from omistrata.pipelines.training.features import project
from omistrata.pipelines.training.fit import FittedModel, select
from omistrata.pipelines.training.folds import FoldFit
from omistrata.pipelines.training.held_out import predict_held_out
from omistrata.pipelines.training.score_tests import score_tests

ROUND_BYTES = 1.5e9
GATHERED_FEATURES = 1500  # about what one method reads of one omics


@dataclass
class TrainingResults:
    held_out: dict[ModelSpec, dict[Split, HeldOut]] = field(default_factory=dict)
    tables: dict[ModelSpec, dict[str, list[dict[str, Any]]]] = field(default_factory=dict)
    accumulators: dict[ModelSpec, ImportanceAccumulator] = field(default_factory=dict)
    embeddings: dict[ModelSpec, dict[str, np.ndarray]] = field(default_factory=dict)
    exported: ExportedModels = field(default_factory=lambda: ExportedModels({}, {}))


def split_bytes(experiment: Experiment, specs: list[ModelSpec]) -> int:
    """About the memory that one split takes while it is trained."""
    patients, total = len(experiment.groups), 0
    axes = patients if patients <= experiment.basis.exact_up_to else experiment.basis.rank
    for name, view_factory in experiment.view_factories.items():
        width, users = view_factory.modality.omics.n_features, [spec for spec in specs if name in spec.omics]
        requested = sum(spec.requested for spec in users)
        total += min(axes, width) * (3 + len(users)) + min(GATHERED_FEATURES, width) * (1 + requested)
    return 4 * patients * total


def fit_rounds(
    experiment: Experiment, specs: list[ModelSpec], splits: list[Split], runner: Runner
) -> Iterator[dict[FoldFit, FittedModel]]:
    rounds = min(len(splits), int(np.ceil(len(splits) * split_bytes(experiment, specs) / ROUND_BYTES)))
    for some in np.array_split(np.arange(len(splits)), rounds):
        fold_fits = project(experiment, specs, [splits[at] for at in some], runner)
        trained = select(fold_fits, encode(fold_fits, runner), runner)
        del fold_fits
        yield trained
        trained.clear()  # or this round would be held while the next is made


def train(experiment: Experiment, runner: Runner, explained: bool) -> TrainingResults:
    trained_results = TrainingResults()
    for trained in fit_rounds(experiment, experiment.specs, [*experiment.splits, experiment.final], runner):
        _collect(experiment, trained, trained_results, runner, explained)
    return trained_results


def _collect(
    experiment: Experiment,
    trained: dict[FoldFit, FittedModel],
    trained_results: TrainingResults,
    runner: Runner,
    explained: bool,
) -> None:
    for fold_fit, held_out in predict_held_out(trained, runner).items():
        trained_results.held_out.setdefault(fold_fit.spec, {})[fold_fit.fold.split] = held_out
    for fold_fit, one in trained.items():
        where = {
            "method": fold_fit.spec.label,
            "repeat": fold_fit.fold.split.repeat,
            "fold": str(fold_fit.fold.split.fold),
        }
        for name, rows in one.tables.items():
            trained_results.tables.setdefault(fold_fit.spec, {}).setdefault(name, []).extend(
                where | row for row in rows
            )
    if explained:
        explain(
            trained, score_tests(experiment, trained, trained_results.held_out), trained_results.accumulators, runner
        )
    if final := {fold_fit: one for fold_fit, one in trained.items() if fold_fit.fold.split.final}:
        trained_results.embeddings, trained_results.exported = embed(final, runner), export(final, runner)
