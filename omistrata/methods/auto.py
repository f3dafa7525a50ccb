"""The default: late fusion of quick learners where there is an outcome, and stable clusters where not."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from omistrata.methods.encoded import Encoded
from omistrata.methods.method import Aims, Method, Search, Shape
from omistrata.models.codebook import principal_projection
from omistrata.models.encoders import Plan
from omistrata.models.late_fusion import fit_late_fusion
from omistrata.models.learners import Recipe
from omistrata.models.missing_omics import EVERY_PATTERN_UP_TO
from omistrata.models.patients import Lesson
from omistrata.models.predictor import Fit
from omistrata.tune_spaces import Spaces
from omistrata.tune_spaces.tensor import Groups

CLUSTER_AXES = 10


class Auto(Method):
    method: Literal["auto"] = "auto"
    inner_folds: Annotated[int, Field(ge=2, le=20)] = 5

    def for_task(self, type: str) -> Method:
        return PrincipalClusters(**self.model_dump()) if type == "clustering" else self

    def recipes(self, type: str, omics: list[str]) -> list[Recipe]:
        each: list[tuple[str, ...]] = [(name,) for name in omics]
        together = tuple(omics)
        joined, trees = [together] if len(omics) > 1 else [], Recipe("trees", together, 500)
        if type == "classification":
            wide = [(some, None) for some in each + joined]
            screened = [(some, size) for some in each for size in (200, 30)]
            screened += [(some, size) for some in joined for size in (400, 60)]
            return [
                *(Recipe("ridge", *view, 0.003) for view in wide),
                *(Recipe("ridge", *view, 0.03) for view in screened),
                *(Recipe("discriminant", some, None, 1.0) for some in each),
                *(Recipe("discriminant", *view, 3.0) for view in screened),
                *([Recipe("discriminant", together, None, 20.0)] if len(omics) > EVERY_PATTERN_UP_TO else []),
                trees,
            ]
        if type == "survival":
            ridges = [Recipe("ridge", some, None, 0.5) for some in each + joined]
            return [*ridges, Recipe("ridge", together, 200, 1.5), trees]
        sizes = {None: 0.1, 200: 0.3, 30: 0.1}
        return [*(Recipe("ridge", some, *size) for some in each + joined for size in sizes.items()), trees]

    def fit(self, lesson: Lesson, aims: Aims, search: Search | None) -> Fit:
        return fit_late_fusion(lesson, self.recipes(aims.type, list(lesson.patients.omics)), aims.coverage)


class PrincipalClusters(Encoded):
    """Ward's clustering on the principal axes of all omics, weighted equally."""

    types = ("clustering",)
    encoder: Literal["pca"] = "pca"
    search: Spaces = Spaces(groups=Groups(distance=["euclidean"]))

    def plans(self, shapes: dict[str, Shape]) -> list[Plan]:
        return [self.plan(name, shape, ()) for name, shape in shapes.items()]

    def fit(self, lesson: Lesson, aims: Aims, search: Search | None) -> Fit:
        assert search is not None
        projection = principal_projection(search.coded.x, CLUSTER_AXES)
        coded = replace(search.coded, x=projection.factors(search.coded.x))
        found = Search(replace(search.codebook, projection=projection), coded, self.group_trials(coded, aims))
        return self.compose(lesson, found, "linear")
