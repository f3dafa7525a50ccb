"""Encoders, then a head, a clustering or both: the shape of every published method."""

from dataclasses import dataclass

import numpy as np

from omistrata.explain.shapley import kernel_shap, through_encoders
from omistrata.models.clustering.hierarchical import ClusterModel
from omistrata.models.covariates import CovariateModel
from omistrata.models.heads.head import Head
from omistrata.models.heads.networks import StackedHead
from omistrata.models.multi_omics_encoder import MultiOmicsEncoder
from omistrata.models.predictor import Predictor
from omistrata.preprocessing.projection import Attribution, ModelInputs
from omistrata.storage.records import stored


@stored("encoder-and-head", fields="encoder_model base head grouping axes", covariate_model="base", directions="axes")
@dataclass
class EncoderHeadModel(Predictor):
    """A predictor whose scores are the covariate model's plus those of a head on encoded omics.

    Attributes
    ----------
    encoder_model : MultiOmicsEncoder
    covariate_model : CovariateModel
    head : Head
    grouping : ClusterModel or None
    directions : ndarray of shape (n_columns, n_directions)
        Along which kernel SHAP varies the head's columns.
    """

    exact = False
    encoder_model: MultiOmicsEncoder
    covariate_model: CovariateModel
    head: Head
    grouping: ClusterModel | None
    directions: np.ndarray

    def _columns(self, inputs: ModelInputs) -> np.ndarray:
        return self.encoder_model.columns(self.encoder_model.codes(inputs))

    def scores(self, inputs: ModelInputs) -> np.ndarray:
        return self.covariate_model.scores(inputs.covariates, inputs.size) + self.head.scores(self._columns(inputs))

    def groups(self, inputs: ModelInputs) -> np.ndarray | None:
        return None if self.grouping is None else self.grouping.name(self._columns(inputs))

    @property
    def group_names(self) -> list[str]:
        return self.grouping.names if self.grouping else []

    def members(self, inputs: ModelInputs) -> dict[str, np.ndarray]:
        if not isinstance(self.head, StackedHead):
            return {}
        offset = self.covariate_model.scores(inputs.covariates, inputs.size)
        x = self._columns(inputs)
        return {name: offset + member.scores(x) for name, member in self.head.members.items()}

    def embed(self, inputs: ModelInputs) -> dict[str, np.ndarray]:
        encoder_model = self.encoder_model
        codes = encoder_model.codes(inputs)
        embeddings = {}
        for encoder, part in zip(encoder_model.encoders, np.split(codes, np.cumsum(encoder_model.widths)[:-1], axis=1)):
            if encoder.latent:
                embeddings[f"code_{encoder.projection.omics}"] = part[:, : part.shape[1] - encoder.n_reconstructed]
        if encoder_model.factor_projection is not None:
            embeddings["factor"] = encoder_model.columns(codes)
        return embeddings

    def explain(self, inputs: ModelInputs) -> list[Attribution]:
        x = self._columns(inputs)
        values = self.head.shap(x)
        values = kernel_shap(self.head, np.nan_to_num(x), self.directions) if values is None else values
        return through_encoders(self.encoder_model, inputs, values)
