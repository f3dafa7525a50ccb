"""Clinical covariates as numbers, and the model of the outcome from them alone."""

from dataclasses import dataclass

import numpy as np

from omistrata.models.linear import Linear, fit_ridge
from omistrata.models.outcome import Outcome
from omistrata.storage.records import stored

PENALTY = 2.0  # ridge, on standardised columns
CLIP = 5.0  # standard deviations
FEWEST_FOR_CODE = 15  # patients
FEW_CODES = 12  # so few different whole numbers may well be categories
MOST_CODES = 50  # and more are not


@stored("covariate-encoding", fields="name levels mean spread")
@dataclass
class CovariateEncoding:
    """A number is standardised; a category gets a column for each level. Missing and unseen are average.

    Attributes
    ----------
    name : str
    levels : list of str, or None for a number
    mean : ndarray of shape (n_columns,)
        A number's mean, or each level's share.
    spread : float
        A number's standard deviation; infinite if it is constant, so that it counts for nothing.
    """

    name: str
    levels: list[str] | None
    mean: np.ndarray
    spread: float

    @classmethod
    def fit(cls, name: str, column: np.ndarray) -> "CovariateEncoding":
        """Learn from a training column: floats with NaN for missing, or text with "" for missing."""
        if column.dtype.kind == "f":
            known = column[~np.isnan(column)] if not np.isnan(column).all() else np.zeros(1)
            return cls(name, None, known.mean(keepdims=True), float(known.std()) or np.inf)
        levels, counts = np.unique(column[column != ""], return_counts=True)
        return cls(name, levels.tolist(), counts / max(counts.sum(), 1), 1.0)

    def encode(self, column: np.ndarray) -> np.ndarray:
        """Centred columns, of shape (n_patients, n_columns)."""
        if self.levels is None:
            return np.nan_to_num((column[:, None] - self.mean) / self.spread).clip(-CLIP, CLIP)
        member = column[:, None] == np.array(self.levels, str)
        return (member - self.mean) * member.any(axis=1, keepdims=True)

    def unfamiliar_values(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values that are there, and those of them that are unlike any in training."""
        if self.levels is None:
            known = column[~np.isnan(column)]
            return known, known[np.abs(known - self.mean) > CLIP * self.spread]
        known = column[column != ""]
        return known, known[~np.isin(known, self.levels)]


@stored("covariate-codes", fields="name codes shares")
@dataclass
class CodeIndicators:
    """A column for each value of a covariate of whole numbers, which may be codes for categories.

    They stand beside the covariate's linear term, so that grades and site numbers are both fitted well.
    """

    name: str
    codes: np.ndarray
    shares: np.ndarray

    @classmethod
    def fit(cls, name: str, column: np.ndarray) -> "CodeIndicators | None":
        """None if the column cannot be codes."""
        if column.dtype.kind != "f":
            return None
        codes, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if not 3 <= len(codes) <= min(MOST_CODES, counts.sum() / 3) or (codes % 1).any():
            return None
        return cls(name, codes, counts / counts.sum())

    def encode(self, column: np.ndarray) -> np.ndarray:
        """Centred indicators, of shape (n_patients, n_codes)."""
        member = column[:, None] == self.codes
        return (member - self.shares) * member.any(axis=1, keepdims=True)


@stored("covariate-model", fields="codings linear")
@dataclass
class CovariateModel:
    """The scores that omics learners start from. Without covariates, it is the outcome's prior.

    Attributes
    ----------
    codings : list of CovariateEncoding or CodeIndicators
    linear : Linear
        On their columns, side by side.
    """

    codings: list[CovariateEncoding | CodeIndicators]
    linear: Linear

    @classmethod
    def fit(cls, covariates: dict[str, np.ndarray], outcome: Outcome, rows: np.ndarray) -> "CovariateModel":
        """Fit the outcome on the covariates of the patients at `rows`.

        Whole numbers are also fitted as categories if they are few, or if that lowers the AIC.

        Parameters
        ----------
        covariates : dict of str to ndarray of shape (n_patients,)
        outcome : Outcome
            Of all those patients.
        rows : ndarray of int

        Returns
        -------
        CovariateModel
        """
        known = {name: column[rows] for name, column in covariates.items()}
        outcome = outcome.take(rows)
        encodings = [CovariateEncoding.fit(name, column) for name, column in known.items()]
        candidates = list(filter(None, (CodeIndicators.fit(name, column) for name, column in known.items())))
        few = [indicators for indicators in candidates if len(indicators.codes) <= FEW_CODES]
        model = cls._of([*encodings, *few], known, outcome)
        for indicators in candidates:
            if len(indicators.codes) > FEW_CODES:
                wider = cls._of([*model.codings, indicators], known, outcome)
                before, after = (outcome.loss(fit.scores(known, len(rows)))[0] for fit in (model, wider))
                if before - after > len(indicators.codes) - 2:  # the parameters added to an intercept and a slope
                    model = wider
        return model

    @classmethod
    def _of(
        cls, codings: list[CovariateEncoding | CodeIndicators], known: dict[str, np.ndarray], outcome: Outcome
    ) -> "CovariateModel":
        prior = outcome.prior()
        if not codings:
            return cls([], Linear(np.zeros((0, len(prior))), prior))
        linear = fit_ridge(
            np.hstack([coding.encode(known[coding.name]) for coding in codings]), outcome, PENALTY, prior
        )
        return cls(codings, Linear(linear.weights, linear.intercept + prior))

    def design(self, covariates: dict[str, np.ndarray], size: int) -> np.ndarray:
        """The design matrix of `size` patients, of shape (size, n_columns)."""
        return np.hstack([np.empty((size, 0)), *(code.encode(covariates[code.name]) for code in self.codings)])

    def scores(self, covariates: dict[str, np.ndarray], size: int) -> np.ndarray:
        """The scores of `size` patients, of shape (size, n_outputs)."""
        return self.linear.scores(self.design(covariates, size))


def may_be_codes(column: np.ndarray) -> bool:
    """Whether a test should adjust for these numbers as categories: they are whole, and few or each common."""
    indicators = CodeIndicators.fit("", column)
    return indicators is not None and len(indicators.codes) <= max(FEW_CODES, len(column) / FEWEST_FOR_CODE)


def acts_as_codes(column: np.ndarray, outcome: Outcome) -> bool:
    """Whether these numbers `may_be_codes`, or `CovariateModel` fits them as categories although each is rare.

    A test that took them for a number would then credit the omics with what the covariate model knows.
    """
    if CodeIndicators.fit("", column) is None:
        return False
    if may_be_codes(column):
        return True
    model = CovariateModel.fit({"": column}, outcome.standardised(), np.arange(len(column)))
    return any(isinstance(coding, CodeIndicators) for coding in model.codings)
