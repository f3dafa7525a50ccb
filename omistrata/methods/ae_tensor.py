"""Stacked autoencoders, a CP decomposition of their codes, then risk groups and a head on the factors."""

from dataclasses import replace
from typing import Any, Literal

from omistrata.methods.encoder_method import EncoderMethod
from omistrata.methods.method import OmicsShape, SearchResult
from omistrata.models.encoders import EncoderConfig
from omistrata.models.heads.search import EncodedTrainingSet, Trial, best, try_head
from omistrata.models.predictor import MethodFit
from omistrata.models.tensor import factorise
from omistrata.models.training_set import TrainingSet
from omistrata.tasks.task_type import TaskParams, TaskType
from omistrata.tune_spaces.encoders import LATENT_SIZES
from omistrata.tune_spaces.tensor import MIN_CORE_CONSISTENCY


class AeTensor(EncoderMethod):
    method: Literal["ae-tensor"] = "ae-tensor"
    rank_by: Literal["validation", "corcondia"] = "validation"

    def supports(self, task_type: TaskType) -> bool:
        return True

    def encoder_configs(self, shapes: dict[str, OmicsShape]) -> list[EncoderConfig]:
        return self.together([self.encoder_config(name, shape, LATENT_SIZES) for name, shape in shapes.items()])

    def candidates(self, params: TaskParams) -> list[dict[str, Any]]:
        return [{}] if self.encoder == "mofa" else self.search.factors.draw()

    def trial(self, coded: EncodedTrainingSet, candidate: dict[str, Any], params: TaskParams) -> list[Trial]:
        """A decomposition is judged by a linear model on its factors, or by its clusters.

        Each clustering setting is tried on each decomposition, and notes which one that was.
        """
        factors = Trial("factors", candidate, 0.0)
        if coded.widths:
            factors.factor_projection, consistency = factorise(coded.x, coded.widths, **candidate)
            factors.notes = {"rank": candidate["rank"], "corcondia": consistency}
            coded = replace(coded, x=factors.factor_projection.factors(coded.x))
        groups = self.group_trials(coded, params) if "groups" in params.type.optional_keys else []
        spaces = self.search.linear.draw() if params.type.supervised else []
        factors.loss = min(trial.loss for trial in [try_head(coded, "linear", one) for one in spaces] or groups)
        return [factors, *(replace(trial, within=candidate) for trial in groups)]

    def fit(self, training_set: TrainingSet, params: TaskParams, search: SearchResult | None) -> MethodFit:
        assert search is not None
        encoder_model, coded = search.encoder_model, search.coded
        trials = [trial for trial in search.trials if trial.part == "factors"]
        if self.rank_by == "corcondia":
            sound = [t.notes["rank"] for t in trials if t.notes.get("corcondia", 0) >= MIN_CORE_CONSISTENCY]
            rank = max(sound, default=min(t.notes.get("rank", 0) for t in trials))
            trials = [replace(trial, eligible=trial.notes.get("rank", 0) == rank) for trial in trials]
        factors = best(trials, "factors")
        if factors.factor_projection:
            encoder_model = replace(encoder_model, factor_projection=factors.factor_projection)
            coded = replace(coded, x=factors.factor_projection.factors(coded.x))
        trials += [trial for trial in search.trials if trial.within == factors.settings]
        head = self.head or ("forest" if params.type.categorical else "linear")
        if params.type.supervised:
            trials += [try_head(coded, head, option["settings"]) for option in self.head_candidates(head)]
        return self.compose(training_set, SearchResult(encoder_model, coded, trials), head)
