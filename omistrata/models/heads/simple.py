"""Linear and naive Bayes heads."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from omistrata.models.heads.head import Head, HeadData
from omistrata.models.linear import Linear, fit_ridge, total_variance
from omistrata.storage.records import stored


@stored("linear-head", fields="linear")
@dataclass
class LinearHead(Head):
    """A linear model. Its columns are centred, so their terms are their SHAP values."""

    linear: Linear

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.linear.scores(np.nan_to_num(x))

    def shap(self, x: np.ndarray) -> np.ndarray:
        return np.nan_to_num(x)[:, :, None] * self.linear.weights


def fit_linear(data: HeadData, settings: dict[str, Any]) -> Head:
    """Logistic, Cox or ridge regression, according to the outcome."""
    x = data.filled
    return LinearHead(fit_ridge(x, data.outcome, settings["penalty"] * total_variance(x), data.offset))


@stored("naive-bayes-head", fields="means variances")
@dataclass
class NaiveBayesHead(Head):
    """Independent Gaussians, with means and variances of shape (n_classes, n_columns). NaN is left out."""

    means: np.ndarray
    variances: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        terms = [(x - mean) ** 2 / variance + np.log(variance) for mean, variance in zip(self.means, self.variances)]
        logits = -np.nansum(terms, axis=2).T / 2
        return logits - logits.mean(axis=1, keepdims=True)


def fit_naive_bayes(data: HeadData, settings: dict[str, Any]) -> Head:
    """Gaussian naive Bayes. A class without patients gets the distribution of all."""
    x = data.filled
    parts = [x[data.labels == label] if count else x for label, count in enumerate(data.counts)]
    variances = np.array([part.var(axis=0) for part in parts]) + settings["smoothing"] * x.var(axis=0).mean() + 1e-9
    return NaiveBayesHead(np.array([part.mean(axis=0) for part in parts]), variances)
