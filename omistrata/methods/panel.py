"""A few features and a linear score, for an assay that a lab can run."""

from typing import Annotated, Literal

from pydantic import Field

from omistrata.methods.method import Method, Prepared
from omistrata.models.panel.candidates import fewest_for_panel
from omistrata.models.panel.fitting import fit_panel
from omistrata.models.predictor import MethodFit
from omistrata.models.training_set import TrainingSet
from omistrata.tasks.task_type import TaskParams
from omistrata.tune_spaces.panel import LARGEST_SIZE, SIZES, TEACHERS


class Panel(Method):
    """`panel`, whose settings are those of `omistrata.tune_spaces.panel`.

    Attributes
    ----------
    size : int or None
        The most features, over all omics. None for the smallest size that is as good as the best.
    """

    is_conformal = True

    method: Literal["panel"] = "panel"
    inner_folds: Annotated[int, Field(ge=2, le=20)] = 5
    size: Annotated[int, Field(ge=1, le=LARGEST_SIZE)] | None = None

    def fit(self, training_set: TrainingSet, params: TaskParams, prepared: Prepared) -> MethodFit:
        omics = training_set.patients.omics.values()
        fewest, most = min(map(fewest_for_panel, omics)), sum(data.n_features for data in omics)
        sizes = [self.size] if self.size else sorted({min(max(size, fewest), most) for size in SIZES})
        return fit_panel(training_set, sizes, TEACHERS[params.type.learners], params.coverage)
