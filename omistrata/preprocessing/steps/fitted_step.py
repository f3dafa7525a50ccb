"""What a preprocessing step must do to be fitted in each split, saved with a model and applied to new patients."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

if TYPE_CHECKING:
    from omistrata.preprocessing.blocks import SplitView


@dataclass
class FittedStep(ABC):
    """A transform with parameters for each feature, which are learned from training samples.

    A subclass is a `stored` dataclass that defines `fit` and `transform`. A feature's parameters must depend on that
    feature alone, since the step is fitted on one block of features at a time. The last axis of every array field
    is the features; a step with another layout overrides `take` and `concatenate`.

    Drift limits are cross-validated on this step's output, with the step as it was fitted on all training samples.
    After a change to what a released step computes, raise `PREPROCESSING_VERSION`.

    Examples
    --------
    >>> @dataclass
    ... class Centring(FittedStep):
    ...     mean: np.ndarray
    ...     @classmethod
    ...     def fit(cls, training, view):
    ...         return cls(np.nanmean(training, axis=1))
    ...     def transform(self, values, view):
    ...         return values - self.mean[:, None]
    >>> blocks = [Centring.fit(np.array([[1.0, 3.0]]), None), Centring.fit(np.array([[4.0, 6.0]]), None)]
    >>> Centring.concatenate(blocks).take(np.array([1])).transform(np.array([[7.0]]), None)
    array([[2.]])
    """

    @classmethod
    def applies_to(cls, view: "SplitView") -> bool:
        """Whether an omics gets this step. It may depend on the view's training samples, and on no others."""
        return True

    @classmethod
    @abstractmethod
    def fit(cls, training: np.ndarray, view: "SplitView") -> Self:
        """Learn the parameters of some features.

        Parameters
        ----------
        training : ndarray of float32, of shape (n_features, view.training)
            NaN where missing. It must not be changed.
        view : SplitView
            Says which samples these are, and how they were normalised.
        """

    @abstractmethod
    def transform(self, values: np.ndarray, view: "SplitView") -> np.ndarray:
        """Apply the step to each sample, without regard to the others.

        Parameters
        ----------
        values : ndarray of float32, of shape (n_features, len(view.columns))
            A scratch array, which may be overwritten.
        view : SplitView

        Returns
        -------
        ndarray of float32, of the same shape
            Missing values must stay NaN until `Scaler`, so that they can be imputed.
        """

    @classmethod
    def fit_transform(cls, values: np.ndarray, view: "SplitView") -> tuple[Self, np.ndarray]:
        """The step as fitted on the view's training columns, and all of the scratch array `values` transformed."""
        step = cls.fit(values[:, : view.training], view)
        return step, step.transform(values, view)

    def take(self, features: np.ndarray | slice) -> Self:
        """The step for some of its features, by position."""
        return replace(self, **{name: array[..., features] for name, array in self._arrays().items()})

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """One step from those of consecutive blocks of features."""
        names = parts[0]._arrays()
        joined = {name: np.concatenate([getattr(part, name) for part in parts], axis=-1) for name in names}
        return replace(parts[0], **joined)

    def _arrays(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
