"""The plain models that every result stands beside."""

from omistrata.methods.method import Method, Prepared
from omistrata.models.fusion.late_fusion import fit_plain
from omistrata.models.fusion.learners import LearnerConfig
from omistrata.models.predictor import MethodFit
from omistrata.models.training_set import TrainingSet
from omistrata.tasks.task_type import TaskParams
from omistrata.tune_spaces.auto import PRESETS


class Baseline(Method):
    """Logistic, ridge or Cox regression on all features joined, added to the covariates."""

    method: str = "baseline"

    def fit(self, training_set: TrainingSet, params: TaskParams, prepared: Prepared) -> MethodFit:
        penalty = PRESETS[params.type.learners].baseline_penalty
        return fit_plain(training_set, [LearnerConfig("ridge", tuple(training_set.patients.omics), strength=penalty)])


class NoOmics(Method):
    """The covariates alone; without any, the same answer for everyone."""

    method: str = "no omics"

    def fit(self, training_set: TrainingSet, params: TaskParams, prepared: Prepared) -> MethodFit:
        return fit_plain(training_set, [])
