"""Score the candidate settings of a method that has encoders, on its inner folds."""

from itertools import chain
from typing import Any

import numpy as np

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.methods.method import Method, SearchResult
from omistrata.models.heads.search import EncodedTrainingSet, Trial
from omistrata.models.multi_omics_encoder import MultiOmicsEncoder
from omistrata.models.training_set import PatientData, TrainingSet
from omistrata.pipelines.training.folds import FittedEncoders, FoldFit
from omistrata.tasks.task_type import TaskParams


def search_candidates(fold_fit: FoldFit, encoders: FittedEncoders) -> Deferred[SearchResult]:
    """Encode a model's training patients, and try each of its candidates on them."""
    method, params = fold_fit.spec.method.anonymous(), fold_fit.spec.params
    patients = fold_fit.patients(fold_fit.rows)
    encode = Call(_encode, encoders.model, patients, fold_fit.training_set, fold_fit.offsets)
    encoded = Job("join", f"the codes of {fold_fit}", encode)
    trials = [
        Job(
            "search",
            str(fold_fit),
            Call(_try, method, encoded, candidate, params),
            kind="trial",
            stored=True,
            settings=Call(dict, candidate),
        )
        for candidate in method.candidates(params)
    ]
    return Call(SearchResult, encoders.model, encoded, Call(_joined, trials))


def _encode(
    encoder: MultiOmicsEncoder, patients: PatientData, training_set: TrainingSet, offsets: list[np.ndarray]
) -> EncodedTrainingSet:
    return EncodedTrainingSet(
        encoder.columns(encoder.codes(patients.inputs(encoder))),
        [] if encoder.factor_projection else encoder.widths,
        training_set.outcome,
        training_set.folds(),
        offsets,
        training_set.seed,
    )


def _try(method: Method, encoded: EncodedTrainingSet, candidate: dict[str, Any], params: TaskParams) -> list[Trial]:
    return method.trial(encoded, candidate, params)


def _joined(trials: list[list[Trial]]) -> list[Trial]:
    return list(chain(*trials))
