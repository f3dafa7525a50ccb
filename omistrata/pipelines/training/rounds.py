"""The order of the training stages. Splits go through them together, in rounds of as many as memory allows."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from omistrata.evaluation.predictions import Folds
from omistrata.evaluation.splits import Split
from omistrata.explain.importance import ImportanceAccumulator
from omistrata.pipelines.experiment import Experiment, ModelSpec
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.embed import embed_patients
from omistrata.pipelines.training.encode import fit_encoders
from omistrata.pipelines.training.explain import explain_models
from omistrata.pipelines.training.export import ExportedModels, export
from omistrata.pipelines.training.features import fit_pcas_and_rankings, gather_features, select_features
from omistrata.pipelines.training.fit import FittedModel, fit_models
from omistrata.pipelines.training.folds import FoldFit
from omistrata.pipelines.training.held_out import predict_held_out, with_predictions
from omistrata.pipelines.training.plan import normalise_splits, plan_fits
from omistrata.pipelines.training.score_tests import plan_score_tests
from omistrata.pipelines.training.search import search_candidates

ROUND_BYTES = 1.5e9
GATHERED_FEATURES = 1500  # about what one method reads of one omics

TableRows = dict[str, list[dict[str, Any]]]  # by the table's name


@dataclass(frozen=True)
class TrainingResults:
    """What is kept of the rounds. Each dict is by model.

    Attributes
    ----------
    held_out : dict of ModelSpec to Folds
    tables : dict of ModelSpec to dict of str to list of dict
        Rows of the tables that the fits write, such as those of the search.
    importances : dict of ModelSpec to ImportanceAccumulator
        Empty without explanations.
    embeddings : dict of ModelSpec to dict of str to ndarray
    exported : ExportedModels
        The fits on all patients.
    """

    held_out: dict[ModelSpec, Folds] = field(default_factory=dict)
    tables: dict[ModelSpec, TableRows] = field(default_factory=dict)
    importances: dict[ModelSpec, ImportanceAccumulator] = field(default_factory=dict)
    embeddings: dict[ModelSpec, dict[str, np.ndarray]] = field(default_factory=dict)
    exported: ExportedModels = field(default_factory=lambda: ExportedModels({}, {}))


def train(experiment: Experiment, runner: Runner, explain: bool) -> TrainingResults:
    """Cross-validate every model of an experiment, then fit it on all patients.

    Parameters
    ----------
    experiment : Experiment
    runner : Runner
    explain : bool
        Whether to attribute predictions to features, and to test the features.

    Returns
    -------
    TrainingResults
    """
    results = TrainingResults()
    for splits in plan_rounds(experiment, experiment.specs, [*experiment.splits, experiment.final]):
        results = _after_round(results, experiment, splits, runner, explain)
    return results


def cross_validate(
    experiment: Experiment, specs: list[ModelSpec], splits: list[Split], runner: Runner
) -> dict[ModelSpec, Folds]:
    """The held-out predictions of these models on these splits, and nothing else."""
    held_out: dict[ModelSpec, Folds] = {}
    for in_round in plan_rounds(experiment, specs, splits):
        # The fits get no name, so that they are released before the next round.
        held_out = with_predictions(held_out, predict_held_out(fit_round(experiment, specs, in_round, runner), runner))
    return held_out


def fit_round(
    experiment: Experiment, specs: list[ModelSpec], splits: list[Split], runner: Runner
) -> dict[FoldFit, FittedModel]:
    """Fit these models on these splits, with each pass over the shards shared by all of them.

    Returns
    -------
    dict of FoldFit to FittedModel
        The keys hold the splits' data, which stay in memory for as long as they do.
    """
    folds = normalise_splits(experiment, splits, runner)
    plans = plan_fits(specs, folds, experiment.groups)
    summaries = fit_pcas_and_rankings(folds, plans, experiment.basis, runner)
    selected = select_features(plans, summaries)
    fold_fits = gather_features(selected, summaries, runner)
    fold_fits = fit_encoders(fold_fits, runner)
    searches = search_candidates(fold_fits, runner)
    return fit_models(fold_fits, searches, runner)


def plan_rounds(experiment: Experiment, specs: list[ModelSpec], splits: list[Split]) -> list[list[Split]]:
    """The splits in order, in the fewest even rounds that take about `ROUND_BYTES` each."""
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


def _after_round(
    earlier: TrainingResults, experiment: Experiment, splits: list[Split], runner: Runner, explain: bool
) -> TrainingResults:
    """The results with one more round's. None of them refers to the round's data, which are released on return."""
    fitted = fit_round(experiment, experiment.specs, splits, runner)
    predictions = predict_held_out(fitted, runner)
    results = replace(
        earlier, held_out=with_predictions(earlier.held_out, predictions), tables=_with_rows(earlier.tables, fitted)
    )
    if explain:
        tests = plan_score_tests(experiment, fitted, predictions)
        results = replace(results, importances=explain_models(fitted, tests, earlier.importances, runner))
    if final := {fold_fit: fit for fold_fit, fit in fitted.items() if fold_fit.fold.split.final}:
        results = replace(results, embeddings=embed_patients(final, runner), exported=export(final, runner))
    return results


def _with_rows(earlier: dict[ModelSpec, TableRows], fitted: dict[FoldFit, FittedModel]) -> dict[ModelSpec, TableRows]:
    tables = {spec: dict(by_name) for spec, by_name in earlier.items()}
    for fold_fit, fit in fitted.items():
        split = fold_fit.fold.split
        origin = {"method": fold_fit.spec.label, "repeat": split.repeat, "fold": str(split.fold)}
        by_name = tables.setdefault(fold_fit.spec, {})
        for name, rows in fit.tables.items():
            by_name[name] = [*by_name.get(name, ()), *(origin | row for row in rows)]
    return tables
