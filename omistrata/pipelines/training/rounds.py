"""The order of the training stages.

All splits go through them together, and share each pass over the shards. Only in-process, where their data take this
process's memory, do they go in rounds of as many as fit.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from omistrata.actors.engine import Engine
from omistrata.actors.graph import Call, Deferred, Job
from omistrata.evaluation.predictions import HeldOut
from omistrata.evaluation.splits import Split
from omistrata.explain.importance import ImportanceAccumulator
from omistrata.methods.panel import Panel
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.experiment import Experiment, ModelSpec
from omistrata.pipelines.training.embed import embed_patients
from omistrata.pipelines.training.encoders.encode import fit_encoders
from omistrata.pipelines.training.explain import explain_model
from omistrata.pipelines.training.export import ExportedModels, export
from omistrata.pipelines.training.features import fit_pcas, select_features
from omistrata.pipelines.training.fit import FittedModels, TableRows, fit_model
from omistrata.pipelines.training.folds import FoldViews
from omistrata.pipelines.training.held_out import predict_held_out
from omistrata.pipelines.training.panels import select_candidates
from omistrata.pipelines.training.plan import normalise_splits, plan_fits
from omistrata.pipelines.training.score_tests import plan_score_tests

ROUND_BYTES = 1.5e9
GATHERED_FEATURES = 1500  # about what one method reads of one omics

HeldOutBySplit = dict[ModelSpec, dict[Split, Deferred[HeldOut]]]


@dataclass
class TrainingResults:
    """What is kept of the fits. Each dict is by model, and each list has an item for each split.

    Attributes
    ----------
    held_out : dict of ModelSpec to dict of Split to Deferred of HeldOut
    tables : dict of ModelSpec to list of Deferred of dict
        Rows of the tables that the requested models' fits write, such as those of the search.
    importances : dict of ModelSpec to list of Deferred of ImportanceAccumulator
        Empty without explanations.
    embeddings : dict of ModelSpec to Deferred of dict of str to ndarray
    exported : ExportedModels
        The fits on all patients.
    final : FoldViews or None
        How those fits see the omics.
    """

    held_out: HeldOutBySplit = field(default_factory=dict)
    tables: dict[ModelSpec, list[Deferred[TableRows]]] = field(default_factory=dict)
    importances: dict[ModelSpec, list[Deferred[ImportanceAccumulator]]] = field(default_factory=dict)
    embeddings: dict[ModelSpec, Deferred[dict[str, np.ndarray]]] = field(default_factory=dict)
    exported: ExportedModels = field(default_factory=lambda: ExportedModels({}, {}))
    final: FoldViews | None = None


def train(experiment: Experiment, runner: Runner, explain: bool) -> TrainingResults:
    """Cross-validate every model of an experiment, and fit it on all patients.

    Parameters
    ----------
    experiment : Experiment
    runner : Runner
        It computes every round but the last, which is left for whatever takes these results.
    explain : bool
        Whether to attribute predictions to features, and to test the features.

    Returns
    -------
    TrainingResults
    """
    results = TrainingResults()
    for splits in plan_rounds(experiment, experiment.specs, [*experiment.splits, experiment.final], runner.engine):
        so_far = runner.persist((results.held_out, results.tables, results.importances))
        results = TrainingResults(*so_far)
        _add_round(results, experiment, fit_round(experiment, experiment.specs, splits, runner), explain)
    return results


def cross_validate(
    experiment: Experiment, specs: list[ModelSpec], splits: list[Split], runner: Runner
) -> HeldOutBySplit:
    """The held-out predictions of these models on these splits, and nothing else. The last round is not computed."""
    held_out: HeldOutBySplit = {}
    for in_round in plan_rounds(experiment, specs, splits, runner.engine):
        held_out = runner.persist(held_out)
        for fold_fit, predicted in predict_held_out(fit_round(experiment, specs, in_round, runner)).items():
            held_out.setdefault(fold_fit.spec, {})[fold_fit.fold.split] = predicted
    return held_out


def fit_round(experiment: Experiment, specs: list[ModelSpec], splits: list[Split], runner: Runner) -> FittedModels:
    """Describe the fits of these models on these splits."""
    folds = normalise_splits(experiment, splits, runner)
    with_pcas = [fit_pcas(fold, experiment.basis, runner.engine.hardware) for fold in folds]
    plans = plan_fits(specs, with_pcas, experiment.groups)
    fold_fits = [
        select_candidates(plan) if isinstance(plan.spec.method, Panel) else fit_encoders(select_features(plan), runner)
        for plan in plans
    ]
    return {fold_fit: fit_model(fold_fit) for fold_fit in fold_fits}


def plan_rounds(
    experiment: Experiment, specs: list[ModelSpec], splits: list[Split], engine: Engine
) -> list[list[Split]]:
    """The splits in order: all at once on Ray, and otherwise in the fewest even rounds of about `ROUND_BYTES`."""
    if engine.is_distributed:
        return [splits]
    n_rounds = min(len(splits), int(np.ceil(len(splits) * split_bytes(experiment, specs) / ROUND_BYTES)))
    return [[splits[number] for number in numbers] for numbers in np.array_split(np.arange(len(splits)), n_rounds)]


def split_bytes(experiment: Experiment, specs: list[ModelSpec]) -> int:
    """About the memory that one split takes while these models are fitted on it."""
    n_patients = len(experiment.groups)
    n_components = n_patients if n_patients <= experiment.basis.exact_up_to else experiment.basis.rank
    values_per_patient = 0
    for name, view_factory in experiment.view_factories.items():
        n_features = view_factory.modality.omics.n_features
        users = [spec for spec in specs if name in spec.omics]
        values_per_patient += min(n_components, n_features) * (3 + len(users))
        values_per_patient += min(GATHERED_FEATURES, n_features) * (1 + sum(spec.requested for spec in users))
    return 4 * n_patients * values_per_patient


def _add_round(results: TrainingResults, experiment: Experiment, fitted: FittedModels, explain: bool) -> None:
    predictions = predict_held_out(fitted)
    for fold_fit, fit in fitted.items():
        spec, split = fold_fit.spec, fold_fit.fold.split
        if fold_fit in predictions:
            results.held_out.setdefault(spec, {})[split] = predictions[fold_fit]
        if not spec.requested:
            continue
        origin = {"method": spec.label, "repeat": split.repeat, "fold": str(split.fold)}
        rows = Job("collect", f"the tables of {fold_fit}", Call(_with_origin, origin, fit.tables))
        results.tables.setdefault(spec, []).append(rows)
        if explain and split.repeat < 2:
            tests = plan_score_tests(experiment, fold_fit, fit.model, predictions.get(fold_fit)) if split.final else {}
            results.importances.setdefault(spec, []).append(explain_model(fold_fit, fit.model, tests))
        if split.final:
            results.embeddings[spec] = embed_patients(fold_fit, fit.model)
    if final := {fold_fit: fit for fold_fit, fit in fitted.items() if fold_fit.fold.split.final}:
        results.exported = export(final)
        results.final = next(iter(final)).fold


def _with_origin(origin: dict[str, Any], tables: TableRows) -> TableRows:
    return {name: [origin | row for row in rows] for name, rows in tables.items()}
