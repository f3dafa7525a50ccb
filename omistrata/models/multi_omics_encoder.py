"""From linear projections to the columns that a head sees: encoders, attention on their joined codes, and factors."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.neural.network import Network
from omistrata.preprocessing.pca import principal_components
from omistrata.preprocessing.projection import LinearProjection, ModelInputs
from omistrata.storage.records import stored

torch = lazy_import("torch")

FULL_SHARE_FROM = 1000  # features, from which an omics gets a full share of the columns' variance


@stored("encoder", fields="projection network latent")
@dataclass
class Encoder:
    """The encoder of one omics.

    Attributes
    ----------
    projection : LinearProjection
    network : Network or None
        Without one, the projected values are the code.
    latent : bool
        False where the code is no embedding, but just the features or a step on the way to factors.
    """

    projection: LinearProjection
    network: Network | None = None
    latent: bool = True

    @property
    def n_reconstructed(self) -> int:
        """The number of features that its decoder gives; 0 without one."""
        return self.network.settings.get("outputs", 0) if self.network else 0


@stored("factor-projection", fields="loadings ridge")
@dataclass
class FactorProjection:
    """Codes ≈ factors @ loadingsᵀ. A patient's factors are one ridge solve on the codes that they have.

    Attributes
    ----------
    loadings : ndarray of shape (n_codes, n_factors)
    ridge : float, or ndarray of shape (n_factors,)
    """

    loadings: np.ndarray
    ridge: float | np.ndarray

    def solvers(self, codes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each pattern of NaN: its patients, and the matrix that takes their codes to factors."""
        known = ~np.isnan(codes)
        # Whole omics are absent, so one column of each run of like columns tells the patterns apart.
        edges = np.flatnonzero(np.r_[True, (known[:, 1:] != known[:, :-1]).any(axis=0)])
        _, first, pattern = np.unique(known[:, edges], axis=0, return_index=True, return_inverse=True)
        for index, row in enumerate(first):
            loadings = self.loadings * known[row][:, None]
            gram = loadings.T @ loadings + self.ridge * np.eye(loadings.shape[1])
            yield np.flatnonzero(pattern == index), np.linalg.solve(gram, loadings.T).T

    def factors(self, codes: np.ndarray) -> np.ndarray:
        """From codes of shape (n_patients, n_codes), NaN where absent, to (n_patients, n_factors)."""
        factors = np.empty((len(codes), self.loadings.shape[1]))
        for rows, solver in self.solvers(codes):
            factors[rows] = np.nan_to_num(codes[rows]) @ solver
        return factors


def principal_projection(codes: np.ndarray, count: int) -> FactorProjection:
    """The projection onto the first `count` principal components of centred `codes`, in which NaN counts as 0."""
    return FactorProjection(principal_components(np.nan_to_num(codes), count), 0.05)


@stored("multi-omics-encoder", fields="encoders joint reconstruct factor_projection widths mean gain")
@dataclass
class MultiOmicsEncoder:
    """The encoders of all omics, and what is done to their codes before a head sees them.

    Attributes
    ----------
    encoders : list of Encoder
    joint : Network or None
        Attention on the joined codes.
    reconstruct : bool
        Whether each code is followed by its decoder's output.
    factor_projection : FactorProjection or None
    widths : list of int
        Each encoder's number of columns.
    mean, gain : ndarray of shape (sum(widths),)
        Codes are (raw codes − mean) × gain. See `standardised`.
    """

    encoders: list[Encoder]
    joint: Network | None = None
    reconstruct: bool = False
    factor_projection: FactorProjection | None = None
    widths: list[int] = field(default_factory=list)
    mean: np.ndarray = field(default_factory=lambda: np.zeros(1))
    gain: np.ndarray = field(default_factory=lambda: np.ones(1))

    @property
    def neural(self) -> bool:
        """Whether encoding needs PyTorch."""
        return any(encoder.network for encoder in self.encoders)

    def present(self, inputs: ModelInputs) -> np.ndarray:
        """Who has each encoder's omics, of shape (n_patients, n_encoders)."""
        return np.array([inputs.present[encoder.projection.omics] for encoder in self.encoders]).T

    def forward(self, values: list[Any], present: Any) -> list[Any]:
        """As `raw_codes`, on tensors, so that gradients can be taken."""
        codes = [
            encoder.network.module.encode(x) if encoder.network else x for encoder, x in zip(self.encoders, values)
        ]
        if self.joint:
            codes = self.joint.module.attend(torch.stack(codes, 1), present).unbind(1)
        if self.reconstruct:
            decoders = [encoder.network.module for encoder in self.encoders if encoder.network]
            codes = [torch.cat([code, decoder.decode(code)], 1) for decoder, code in zip(decoders, codes)]
        return codes

    def raw_codes(self, inputs: ModelInputs) -> list[np.ndarray]:
        """Each encoder's columns before they are standardised, of shape (n_patients, its width)."""
        values = [inputs.values[encoder.projection].astype(np.float32) for encoder in self.encoders]
        if not self.neural:
            return values
        codes = self.forward([torch.from_numpy(x) for x in values], torch.tensor(self.present(inputs)))
        return [code.numpy() for code in codes]

    def standardised(self, training: ModelInputs, n_features: list[int]) -> Self:
        """A copy whose columns are centred on the `training` patients, with a variance of 1 on average.

        Wide omics get the same total variance, and those with few `n_features` (one number for each encoder) less.
        The codes of a model that already has factors stay as they are.
        """
        parts = [code[present] for code, present in zip(self.raw_codes(training), self.present(training).T)]
        widths = [part.shape[1] for part in parts]
        if self.factor_projection is not None:
            return replace(self, widths=widths)
        shares = np.minimum(n_features, FULL_SHARE_FROM)
        variances = np.array([max(part.var(axis=0).sum(), 1e-9) for part in parts])
        mean = np.concatenate([part.mean(axis=0) for part in parts])
        gain = np.repeat(np.sqrt(sum(widths) * shares / shares.sum() / variances), widths)
        return replace(self, widths=widths, mean=mean, gain=gain)

    def codes(self, inputs: ModelInputs) -> np.ndarray:
        """Standardised codes of shape (n_patients, sum(widths)), NaN for an absent omics."""
        codes = (np.hstack(self.raw_codes(inputs)) - self.mean) * self.gain
        return np.where(np.repeat(self.present(inputs), self.widths, axis=1), codes, np.nan).astype(np.float32)

    def columns(self, codes: np.ndarray) -> np.ndarray:
        """What a head sees: the factors of these codes if there are any, and otherwise the codes."""
        return codes if self.factor_projection is None else self.factor_projection.factors(codes)
