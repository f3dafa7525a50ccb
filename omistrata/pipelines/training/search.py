"""Search the settings of each method that has encoders, on its inner folds."""

from omistrata.actors.engine import Job
from omistrata.methods.method import Method, SearchResult
from omistrata.models.fusion.late_fusion import covariate_scores_by_fold
from omistrata.models.heads.search import Candidate, EncodedTrainingSet, Trial
from omistrata.models.multi_omics_encoder import MultiOmicsEncoder
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.training.fit import anonymous
from omistrata.pipelines.training.folds import FoldFit
from omistrata.tasks.task_type import TaskParams
from omistrata.threads import cores, in_order


def search_candidates(fold_fits: list[FoldFit], runner: Runner) -> dict[FoldFit, SearchResult]:
    """Score each fit's candidates, a wave at a time. A fit's proposals follow from its own trials alone."""
    encoders = {fold_fit: fold_fit.encoders.model for fold_fit in fold_fits if fold_fit.encoders}
    encoded = dict(zip(encoders, in_order(lambda item: _encode_training_set(*item), encoders.items(), cores())))
    n_waves = {fold_fit: len(fold_fit.spec.method.waves(fold_fit.spec.params)) for fold_fit in encoders}
    trials: dict[FoldFit, list[Trial]] = {fold_fit: [] for fold_fit in encoders}
    for wave in range(max(n_waves.values(), default=0)):
        jobs = {
            (fold_fit, number): job
            for fold_fit in encoders
            if wave < n_waves[fold_fit]
            for number, job in enumerate(_wave_jobs(fold_fit, encoded[fold_fit], wave, trials[fold_fit]))
        }
        for (fold_fit, _), of_candidate in runner.jobs("search", jobs, runner.engine.tune).items():
            trials[fold_fit] += of_candidate
    return {fold_fit: SearchResult(encoders[fold_fit], encoded[fold_fit], trials[fold_fit]) for fold_fit in encoders}


def _encode_training_set(fold_fit: FoldFit, encoder: MultiOmicsEncoder) -> EncodedTrainingSet:
    training_set = fold_fit.training_set
    codes = encoder.codes(fold_fit.patients(fold_fit.rows).inputs(encoder))
    return EncodedTrainingSet(
        encoder.columns(codes),
        [] if encoder.factor_projection else encoder.widths,
        training_set.outcome,
        training_set.folds(),
        covariate_scores_by_fold(training_set),
        training_set.seed,
    )


def _wave_jobs(fold_fit: FoldFit, encoded: EncodedTrainingSet, wave: int, earlier: list[Trial]) -> list[Job]:
    method, params = anonymous(fold_fit.spec.method), fold_fit.spec.params
    return [
        Job(
            f"the {candidate.part} candidate {candidate.settings} for {fold_fit}",
            _try_candidate,
            (method, encoded, candidate, params),
        )
        for candidate in method.propose(params, wave, earlier, encoded.seed)
    ]


def _try_candidate(
    method: Method, encoded: EncodedTrainingSet, candidate: Candidate, params: TaskParams
) -> list[Trial]:
    return method.trial(encoded, candidate, params, lambda loss: None)
