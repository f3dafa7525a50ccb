"""Stacked autoencoders, a CP decomposition of their codes, then risk groups and a head on the factors."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

from omistrata.methods.encoder_method import EncoderMethod, HeadName
from omistrata.methods.method import OmicsShape, Prepared, SearchResult
from omistrata.models.encoders import EncoderConfig
from omistrata.models.heads.search import Candidate, EncodedTrainingSet, Report, Trial, best, try_head
from omistrata.models.heads.waves import PartSearch
from omistrata.models.predictor import MethodFit
from omistrata.models.tensor import factorise
from omistrata.models.training_set import TrainingSet
from omistrata.tasks.task_type import TaskParams, TaskType
from omistrata.tune_spaces.budget import JUDGE_TRIALS
from omistrata.tune_spaces.encoders import LATENT_SIZES
from omistrata.tune_spaces.space import Space
from omistrata.tune_spaces.tensor import MIN_CORE_CONSISTENCY


class AeTensor(EncoderMethod):
    """`ae-tensor`. Its head is a random forest for classes and linear otherwise, unless `head` is given.

    Attributes
    ----------
    rank_by : {"validation", "corcondia"}
        Choose the CP rank by held-out loss, or as the largest with a core consistency of 50% or more.
    """

    method: Literal["ae-tensor"] = "ae-tensor"
    rank_by: Literal["validation", "corcondia"] = "validation"

    def supports(self, task_type: TaskType) -> bool:
        return True

    def heads(self, task_type: TaskType) -> list[HeadName]:
        if not task_type.supervised:
            return []
        return [self.head or ("forest" if task_type.categorical else "linear")]

    def searched_parts(self, task_type: TaskType) -> list[str]:
        parts = super().searched_parts(task_type)
        if task_type.supervised and "linear" not in parts:  # it judges the decompositions
            parts.append("linear")
        if self.encoder != "mofa":
            parts.append("factors")
        if "groups" in task_type.optional_keys:
            parts.append("groups")
        return parts

    def ignored_options(self, task_type: TaskType) -> Iterator[tuple[str, str]]:
        yield from super().ignored_options(task_type)
        if self.encoder == "mofa":
            yield "rank_by", "mofa's own factors replace the CP decomposition, so no rank is chosen"

    def encoder_configs(self, shapes: dict[str, OmicsShape]) -> list[EncoderConfig]:
        return self.merge_for_mofa([self.encoder_config(name, shape, LATENT_SIZES) for name, shape in shapes.items()])

    def searches(self, params: TaskParams) -> list[PartSearch]:
        """Only the decomposition. The head is searched in `fit`, on the factors that were chosen."""
        return [PartSearch("factors", Space(), None) if self.encoder == "mofa" else self.part_search("factors")]

    def trial(
        self, encoded: EncodedTrainingSet, candidate: Candidate, params: TaskParams, report: Report
    ) -> list[Trial]:
        """A decomposition is judged by a linear model on its factors, or by its clusters.

        Each clustering setting is tried on each decomposition, and notes which one that was. No decomposition is
        dropped, since it is made once for all the inner folds.
        """
        projection = None
        notes = {}
        if encoded.widths:  # MOFA's columns are factors already
            projection, consistency = factorise(encoded.x, encoded.widths, **candidate.settings)
            notes = {"rank": candidate.settings["rank"], "corcondia": consistency}
            encoded = replace(encoded, x=projection.factors(encoded.x))
        groups = self.group_trials(encoded, params) if "groups" in params.type.optional_keys else []
        judges = groups
        if params.type.supervised:
            linear = self.search.linear
            grid = linear.draw(JUDGE_TRIALS if linear.has_range else None)
            judges = [try_head(encoded, Candidate("linear", settings)) for settings in grid]
        judge = min(judges, key=lambda trial: trial.loss)
        for loss in judge.losses or [judge.loss]:
            report(loss)
        factors = Trial("factors", candidate.settings, judge.loss, notes=notes, factor_projection=projection)
        return [factors, *(replace(trial, within=candidate.settings) for trial in groups)]

    def fit(self, training_set: TrainingSet, params: TaskParams, prepared: Prepared) -> MethodFit:
        search = SearchResult.of(prepared)
        encoder_model = search.encoder_model
        encoded = search.encoded
        trials = [trial for trial in search.trials if trial.part == "factors"]
        if self.rank_by == "corcondia":
            ranks = [trial.notes["rank"] for trial in trials]
            sound = [trial.notes["rank"] for trial in trials if trial.notes["corcondia"] >= MIN_CORE_CONSISTENCY]
            rank = max(sound, default=min(ranks))
            trials = [replace(trial, eligible=trial.notes["rank"] == rank) for trial in trials]
        factors = best(trials, "factors")
        if factors.factor_projection:
            encoder_model = replace(encoder_model, factor_projection=factors.factor_projection)
            encoded = replace(encoded, x=factors.factor_projection.factors(encoded.x))
        trials += [trial for trial in search.trials if trial.within == factors.settings]
        heads = self.heads(params.type)
        for head in heads:
            trials += self.part_search(head).run(partial(try_head, encoded), encoded.seed)
        return self.compose(training_set, SearchResult(encoder_model, encoded, trials), *heads)
