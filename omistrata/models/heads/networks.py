"""Network heads, and the stack whose meta-network reads other heads' probabilities."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.models.hardware import CPU
from omistrata.models.heads.head import Head, HeadData
from omistrata.models.neural.network import Network
from omistrata.models.outcome import softmax
from omistrata.storage.records import stored
from omistrata.tune_spaces.networks import HEAD_SCHEDULE, META_MIN_EPOCHS, META_NETWORK, META_STEPS, Schedule

modules = lazy_import("omistrata.models.neural.modules")
training = lazy_import("omistrata.models.neural.training")


@stored("network-head", fields="network prior")
@dataclass
class NetworkHead(Head):
    """A classifier network's logits, less the `prior` logits of the classes that it was trained on."""

    network: Network
    prior: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        logits = self.network.encode(np.nan_to_num(x)) - self.prior
        return logits - logits.mean(axis=1, keepdims=True)


def fit_network(data: HeadData, settings: dict[str, Any], schedule: Schedule = HEAD_SCHEDULE) -> Head:
    """Train a `Classifier` with these `settings`: dense, or convolutional if they have `filters`."""
    settings = settings | {"inputs": data.x.shape[1], "outputs": data.outcome.outputs}
    module = modules.build("classifier", settings, data.seed)
    examples = training.InMemory([data.filled.astype(np.float32), data.labels.astype(np.int64)], data.seed)
    training.train(module, examples, schedule, data.seed, CPU)
    return NetworkHead(Network.of("classifier", settings, module), data.outcome.prior())


@stored("calibrated-head", fields="head temperature")
@dataclass
class CalibratedHead(Head):
    """A head whose confidence was set on held-out patients."""

    head: Head
    temperature: float

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.temperature * self.head.scores(x)

    def shap(self, x: np.ndarray) -> np.ndarray | None:
        values = self.head.shap(x)
        return None if values is None else self.temperature * values


@stored("stacked-head", fields="members meta prior")
@dataclass
class StackedHead(Head):
    """A `meta` head on the `meta_features` of its `members`, which need the classes' `prior` logits."""

    members: dict[str, Head]
    meta: Head
    prior: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.meta.scores(meta_features([member.scores(x) for member in self.members.values()], self.prior))


def meta_features(scores: list[np.ndarray], prior: np.ndarray) -> np.ndarray:
    """The members' probabilities, less those of a patient about whom nothing is known.

    Parameters
    ----------
    scores : list of ndarray of shape (n_patients, n_classes)
    prior : ndarray of shape (n_classes,)

    Returns
    -------
    ndarray of shape (n_patients, n_members × n_classes)
    """
    return 3 * np.hstack([softmax(prior + part) - softmax(prior[None]) for part in scores])


def fit_meta(data: HeadData) -> Head:
    """Train the meta-network on held-out `meta_features`. A small cohort gets as many steps as a large one."""
    steps_per_epoch = -(-len(data.x) // HEAD_SCHEDULE.batch_size)
    epochs = max(META_MIN_EPOCHS, META_STEPS // steps_per_epoch)
    return fit_network(data, META_NETWORK, replace(HEAD_SCHEDULE, epochs=epochs, patience=max(3, epochs // 6)))
