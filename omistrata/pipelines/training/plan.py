"""Decide how each split sees the omics, and what is to be fitted on it."""

from dataclasses import replace

import numpy as np

from omistrata.actors.graph import Call, Job
from omistrata.cohort.labels import Labels
from omistrata.evaluation.splits import Split, assign_folds
from omistrata.methods.method import OmicsShape
from omistrata.models.fusion.late_fusion import covariate_scores_by_fold
from omistrata.models.training_set import PatientData, TrainingSet
from omistrata.pipelines.execution.runner import Runner
from omistrata.pipelines.experiment import Experiment, ModelSpec
from omistrata.pipelines.training.batches import with_batches
from omistrata.pipelines.training.folds import FitPlan, FoldData, FoldViews
from omistrata.pipelines.training.views import with_sample_statistics
from omistrata.seeds import derive


def normalise_splits(experiment: Experiment, splits: list[Split], runner: Runner) -> list[FoldViews]:
    """Choose each omics' normalisation and batch correction from each split's training patients."""
    factories = experiment.view_factories
    usable = {split: [name for name, factory in factories.items() if factory.usable(split)] for split in splits}
    views = {(split, name): factories[name].view(split) for split in splits for name in usable[split]}
    views = with_batches(with_sample_statistics(views, runner), experiment, runner)
    return [
        FoldViews(
            split=split,
            seed=derive(experiment.seed, split.repeat, split.fold),
            views={name: views[split, name] for name in usable[split]},
            rows={name: factories[name].rows(split) for name in usable[split]},
        )
        for split in splits
    ]


def plan_fits(specs: list[ModelSpec], folds: list[FoldData], groups: np.ndarray) -> list[FitPlan]:
    """Assign the inner folds, and list the encoders, of each model on each split.

    Parameters
    ----------
    specs : list of ModelSpec
        Those with the same labels and number of inner folds share one assignment.
    folds : list of FoldData
    groups : ndarray of int, of shape (n_patients,)
        Patients with the same value go to the same inner fold.

    Returns
    -------
    list of FitPlan
        By model, then by split. The final split has only the models that are saved.
    """
    plans = []
    shared: dict[tuple[int, int, FoldViews], TrainingSet] = {}
    for spec in specs:
        for fold in folds:
            if fold.split.final and not spec.saved:
                continue
            rows = fold.split.train[spec.labels.known[fold.split.train]]
            key = (id(spec.labels), spec.method.inner_folds, fold)  # not by task: a permutation has its own labels
            if key not in shared:
                shared[key] = _with_inner_folds(spec.labels, rows, groups, spec.method.inner_folds, fold.seed)
            patients = PatientData(len(rows), {}, spec.covariates_of(rows))
            training_set = replace(shared[key], patients=patients, is_final=fold.split.final)
            encoder_configs = spec.method.encoder_configs(_shapes(fold, spec.omics))
            offsets = Job(
                "project", f"the covariates of task {spec.task}", Call(covariate_scores_by_fold, training_set)
            )
            plans.append(FitPlan(spec, fold, rows, training_set, offsets, encoder_configs))
    return plans


def _with_inner_folds(
    labels: Labels, rows: np.ndarray, groups: np.ndarray, n_folds: int, fold_seed: int
) -> TrainingSet:
    outcome = labels.outcome.take(rows).standardised()
    seed = derive(fold_seed, "task")
    inner = assign_folds(outcome.strata(), groups[rows], n_folds, seed)
    return TrainingSet(PatientData(len(rows), {}), outcome, inner, seed)


def _shapes(fold: FoldViews, omics: list[str]) -> dict[str, OmicsShape]:
    views = {name: fold.views[name] for name in omics if name in fold.views}
    return {
        name: OmicsShape(view.omics.n_features, view.normalisation.kind, view.training) for name, view in views.items()
    }
