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
    linear: Linear

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.linear.scores(np.nan_to_num(x))

    def shap(self, x: np.ndarray) -> np.ndarray:
        return np.nan_to_num(x)[:, :, None] * self.linear.weights


def fit_linear(sample: HeadData, settings: dict[str, Any]) -> Head:
    """Logistic, Cox or ridge regression, as the outcome asks."""
    x = sample.filled
    return LinearHead(fit_ridge(x, sample.outcome, settings["penalty"] * total_variance(x), sample.offset))


@stored("naive-bayes-head", fields="means variances")
@dataclass
class NaiveBayesHead(Head):
    means: np.ndarray  # (classes, columns)
    variances: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        terms = [(x - mean) ** 2 / variance + np.log(variance) for mean, variance in zip(self.means, self.variances)]
        logits = -np.nansum(terms, axis=2).T / 2
        return logits - logits.mean(axis=1, keepdims=True)


def fit_naive_bayes(sample: HeadData, settings: dict[str, Any]) -> Head:
    x = sample.filled
    parts = [x[sample.labels == label] if count else x for label, count in enumerate(sample.counts)]
    variances = np.array([part.var(axis=0) for part in parts]) + settings["smoothing"] * x.var(axis=0).mean() + 1e-9
    return NaiveBayesHead(np.array([part.mean(axis=0) for part in parts]), variances)
