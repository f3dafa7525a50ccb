"""A codebook, then a head, a grouping or both: the shape of every published method."""

from dataclasses import dataclass

import numpy as np

from omistrata.models.codebook import Codebook
from omistrata.models.covariates import Base
from omistrata.models.grouping import Grouping
from omistrata.models.heads.head import Head
from omistrata.models.heads.networks import Stack
from omistrata.models.lens import Credit, Inputs
from omistrata.models.predictor import Predictor
from omistrata.models.records import stored
from omistrata.threads import IMPORTING


@stored("encoder-and-head", fields="codebook base head grouping axes")
@dataclass
class Composition(Predictor):
    exact = False
    codebook: Codebook
    base: Base
    head: Head
    grouping: Grouping | None
    axes: np.ndarray  # the directions, among the head's columns, along which kernel SHAP varies them

    def _columns(self, inputs: Inputs) -> np.ndarray:
        return self.codebook.columns(self.codebook.codes(inputs))

    def scores(self, inputs: Inputs) -> np.ndarray:
        return self.base.scores(inputs.covariates, inputs.size) + self.head.scores(self._columns(inputs))

    def groups(self, inputs: Inputs) -> np.ndarray | None:
        return None if self.grouping is None else self.grouping.name(self._columns(inputs))

    def members(self, inputs: Inputs) -> dict[str, np.ndarray]:
        if not isinstance(self.head, Stack):
            return {}
        base, x = self.base.scores(inputs.covariates, inputs.size), self._columns(inputs)
        return {name: base + member.scores(x) for name, member in self.head.members.items()}

    def embed(self, inputs: Inputs) -> dict[str, np.ndarray]:
        book, codes = self.codebook, self.codebook.codes(inputs)
        found = {}
        for encoder, part in zip(book.encoders, np.split(codes, np.cumsum(book.widths)[:-1], axis=1)):
            decoded = encoder.network.settings.get("outputs", 0) if encoder.network else 0
            if encoder.latent:
                found[f"code_{encoder.lens.omics}"] = part[:, : part.shape[1] - decoded]
        return found if book.projection is None else found | {"factor": book.columns(codes)}

    def explain(self, inputs: Inputs) -> list[Credit]:
        with IMPORTING:
            from omistrata.models.shapley import kernel_shap, through_codebook

        x = self._columns(inputs)
        values = self.head.shap(x)
        values = kernel_shap(self.head, np.nan_to_num(x), self.axes) if values is None else values
        return through_codebook(self.codebook, inputs, values)
