"""The default: late fusion of quick learners where there is an outcome, and stable clusters where not."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from omistrata.methods.encoder_method import EncoderMethod
from omistrata.methods.method import Method, OmicsShape, Prepared, SearchResult
from omistrata.models.encoders import EncoderConfig
from omistrata.models.fusion.late_fusion import InnerFits, pool_learners
from omistrata.models.fusion.learners import LearnerConfig
from omistrata.models.fusion.missing_omics import EVERY_PATTERN_UP_TO
from omistrata.models.multi_omics_encoder import principal_projection
from omistrata.models.predictor import MethodFit
from omistrata.models.training_set import TrainingSet
from omistrata.tasks.task_type import TaskParams, TaskType
from omistrata.tune_spaces import Spaces
from omistrata.tune_spaces.auto import CLUSTER_COMPONENTS, PRESETS
from omistrata.tune_spaces.tensor import GroupsSpace


class Auto(Method):
    """`auto`, which searches nothing. Its learners are those of `omistrata.tune_spaces.auto`."""

    is_conformal = True

    method: Literal["auto"] = "auto"
    inner_folds: Annotated[int, Field(ge=2, le=20)] = 5

    def for_task(self, task_type: TaskType) -> Method:
        return self if task_type.supervised else PrincipalClusters(**self.model_dump())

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


class PrincipalClusters(EncoderMethod):
    """Ward's clustering on the principal components of all omics, weighted equally."""

    encoder: Literal["pca"] = "pca"
    search: Spaces = Spaces(groups=GroupsSpace(distance=["euclidean"]))

    def supports(self, task_type: TaskType) -> bool:
        return not task_type.supervised

    def encoder_configs(self, shapes: dict[str, OmicsShape]) -> list[EncoderConfig]:
        return [self.encoder_config(name, shape, ()) for name, shape in shapes.items()]

    def fit(self, training_set: TrainingSet, params: TaskParams, prepared: Prepared) -> MethodFit:
        search = SearchResult.of(prepared)
        factor_projection = principal_projection(search.encoded.x, CLUSTER_COMPONENTS)
        encoded = replace(search.encoded, x=factor_projection.factors(search.encoded.x))
        encoder_model = replace(search.encoder_model, factor_projection=factor_projection)
        return self.compose(training_set, SearchResult(encoder_model, encoded, self.group_trials(encoded, params)))
