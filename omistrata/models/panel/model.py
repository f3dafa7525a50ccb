"""A panel's score: the covariate model's, plus a weighted sum of a few scaled features."""

from dataclasses import dataclass, field

import numpy as np

from omistrata.models.covariates import CovariateModel
from omistrata.models.fusion.late_fusion import choose_pools
from omistrata.models.fusion.pooling import Pool
from omistrata.models.linear import Linear
from omistrata.models.predictor import Predictor
from omistrata.preprocessing.projection import Attribution, LinearProjection, ModelInputs
from omistrata.storage.records import stored


@stored("panel", fields="projections linear")
@dataclass
class LinearPanel:
    """Some features and their weights. A feature of an omics that a patient lacks counts as average.

    Attributes
    ----------
    projections : list of LinearProjection
        The features of each omics that has any, without weights.
    linear : Linear
        On those features, side by side.
    """

    projections: list[LinearProjection]
    linear: Linear

    @property
    def size(self) -> int:
        """The number of features."""
        return len(self.linear.weights)

    def weights_by_omics(self) -> list[tuple[LinearProjection, np.ndarray]]:
        """Each projection, with its weights of shape (n_features, n_outputs)."""
        edges = np.cumsum([projection.n_columns for projection in self.projections])[:-1]
        return list(zip(self.projections, np.split(self.linear.weights, edges)))

    def scores(self, inputs: ModelInputs) -> np.ndarray:
        """What the features add to the covariate model's scores, of shape (n_patients, n_outputs)."""
        return self.linear.scores(inputs.joined(self.projections))


@stored("panel-model", fields="covariate_model panel pools other_sizes")
@dataclass
class PanelModel(Predictor):
    """The covariate model's scores plus the panel's.

    Attributes
    ----------
    covariate_model : CovariateModel
    panel : LinearPanel
    pools : list of Pool
        For each pattern of missing omics. Only their conformal thresholds are used.
    other_sizes : dict of str to LinearPanel
        Where the size was chosen, the panel of each size that was tried. A saved model has none.
    """

    covariate_model: CovariateModel
    panel: LinearPanel
    pools: list[Pool]
    other_sizes: dict[str, LinearPanel] = field(default_factory=dict)

    def scores(self, inputs: ModelInputs) -> np.ndarray:
        return self.covariate_model.scores(inputs.covariates, inputs.size) + self.panel.scores(inputs)

    def thresholds(self, inputs: ModelInputs) -> np.ndarray | None:
        return np.array([pool.thresholds for pool in self.pools])[choose_pools(self.pools, inputs)]

    def explain(self, inputs: ModelInputs) -> list[Attribution]:
        return [
            Attribution(projection, inputs.values[projection][:, :, None] * weights, direct=True)
            for projection, weights in self.panel.weights_by_omics()
        ]

    def members(self, inputs: ModelInputs) -> dict[str, np.ndarray]:
        offset = self.covariate_model.scores(inputs.covariates, inputs.size)
        return {name: offset + panel.scores(inputs) for name, panel in self.other_sizes.items()}
