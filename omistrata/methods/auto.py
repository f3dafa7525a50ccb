"""The default: late fusion of quick learners where there is an outcome, and fused neighbour graphs where not."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from omistrata.methods.method import Method, Prepared
from omistrata.models.clustering.diagnostics import diagnostic_tables
from omistrata.models.clustering.discovery import Discovery
from omistrata.models.fusion.late_fusion import InnerFits, pool_learners
from omistrata.models.fusion.learners import LearnerConfig
from omistrata.models.fusion.missing_omics import EVERY_PATTERN_UP_TO
from omistrata.models.predictor import MethodFit
from omistrata.models.training_set import TrainingSet
from omistrata.tasks.clustering import NoOutcome
from omistrata.tasks.task_type import TaskParams, TaskType
from omistrata.tune_spaces.auto import PRESETS


class Auto(Method):
    """`auto`, which searches nothing. Its learners are those of `omistrata.tune_spaces.auto`."""

    is_conformal = True

    method: Literal["auto"] = "auto"
    inner_folds: Annotated[int, Field(ge=2, le=20)] = 5

    def for_task(self, task_type: TaskType) -> Method:
        return self if task_type.supervised else GraphClusters(**self.model_dump())

    def learner_configs(self, task_type: TaskType, omics: list[str]) -> list[LearnerConfig]:
        each: list[tuple[str, ...]] = [(name,) for name in omics]
        together = [tuple(omics)]
        joined = together if len(omics) > 1 else []
        many = together if len(omics) > EVERY_PATTERN_UP_TO else []
        scopes = {"each": each, "joined": joined, "both": each + joined, "all": together, "many": many}
        return [
            LearnerConfig(space.kind, names, n_selected, strength, space.boosting)
            for space in PRESETS[task_type.learners].learners
            for names in scopes[space.scope]
            for n_selected, strength in space.strengths.items()
        ]

    def fit(self, training_set: TrainingSet, params: TaskParams, prepared: Prepared) -> MethodFit:
        assert isinstance(prepared, InnerFits)
        learner_configs = self.learner_configs(params.type, list(training_set.patients.omics))
        return pool_learners(training_set, learner_configs, prepared, params.coverage)


class GraphClusters(Method):
    """Spectral clustering of fused neighbour graphs, with the settings of `omistrata.tune_spaces.discovery`."""

    def supports(self, task_type: TaskType) -> bool:
        return not task_type.supervised

    def fit(self, training_set: TrainingSet, params: TaskParams, prepared: Prepared) -> MethodFit:
        outcome = training_set.outcome
        assert isinstance(outcome, NoOutcome)
        found = Discovery.of(training_set.patients, outcome.nuisances, outcome.patients, training_set.seed)
        k, tables = params.groups, {}
        if k is None or training_set.is_final:
            test = found.test()
            k = k or found.choose(test)
            tables = diagnostic_tables(found, test, k, outcome.patients) if training_set.is_final else {}
        return MethodFit(found.predictor(k, training_set.inner), np.zeros((len(outcome.patients), 1)), tables)
