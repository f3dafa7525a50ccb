"""Score the candidate settings of a method that has encoders, on its inner folds."""

from itertools import chain
from operator import getitem
from typing import Any

import numpy as np

from omistrata.actors.graph import Call, Deferred, Job
from omistrata.actors.monitor import report
from omistrata.methods.method import Method, SearchResult
from omistrata.models.heads.search import Candidate, EncodedTrainingSet, Trial
from omistrata.models.multi_omics_encoder import MultiOmicsEncoder
from omistrata.models.training_set import PatientData, TrainingSet
from omistrata.pipelines.training.folds import FittedEncoders, FoldFit
from omistrata.tasks.task_type import TaskParams


def search_candidates(fold_fit: FoldFit, encoders: FittedEncoders) -> Deferred[SearchResult]:
    """Encode a model's training patients, and try its candidates on them, a wave at a time.

    Each wave is proposed from the earlier trials of this one model and split, so no outer fold informs another.
    """
    method, params = fold_fit.spec.method.anonymous(), fold_fit.spec.params
    patients = fold_fit.patients(fold_fit.rows)
    encode = Call(_encode, encoders.model, patients, fold_fit.training_set, fold_fit.offsets)
    encoded = Job("join", f"the codes of {fold_fit}", encode)
    trials: list[Job[list[Trial]]] = []
    for wave, size in enumerate(method.waves(params)):
        proposal = Call(_propose, method, params, wave, Call(_joined, list(trials)), fold_fit.training_set.seed)
        candidates = Job("search", f"the candidates of {fold_fit}", proposal, kind="light")
        for candidate in (Call(getitem, candidates, position) for position in range(size)):
            call = Call(_try, method, encoded, candidate, params)
            trials.append(
                Job("search", str(fold_fit), call, kind="trial", stored=True, settings=Call(_config, candidate))
            )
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


def _propose(method: Method, params: TaskParams, wave: int, earlier: list[Trial], seed: int) -> list[Candidate]:
    return method.propose(params, wave, earlier, seed)


def _try(method: Method, encoded: EncodedTrainingSet, candidate: Candidate, params: TaskParams) -> list[Trial]:
    try:
        return method.trial(encoded, candidate, params, report)
    except Exception as error:
        error.add_note(f"in the candidate {_config(candidate)}")
        raise


def _config(candidate: Candidate) -> dict[str, Any]:
    return {"part": candidate.part} | candidate.settings


def _joined(trials: list[list[Trial]]) -> list[Trial]:
    return list(chain(*trials))
