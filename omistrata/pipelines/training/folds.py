"""What the stages hand on: each split's omics, and each model to be fitted on each split.

`FoldViews` and `FitPlan` are known before the shards are read. `FoldData` and `FoldFit` add what was read.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from omistrata.evaluation.splits import Split
from omistrata.models.encoders import EncoderConfig
from omistrata.models.fusion.learners import LearnerConfig
from omistrata.models.multi_omics_encoder import MultiOmicsEncoder
from omistrata.models.training_set import ModalityData, PatientData, TrainingSet
from omistrata.pipelines.experiment import ModelSpec
from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.sample_space import SampleSpacePCA

DENSE_IN_MEMORY = 2**25  # values of one omics; a dense solver streams a larger one

Features = dict[str, np.ndarray]  # positions of features, by omics
Streamed = dict[str, dict[str, np.ndarray]]  # (n_columns, n_outputs), by omics and then by a projection's digest
NO_FEATURES = np.empty(0, int)


@dataclass(frozen=True, eq=False)
class FoldViews:
    """How one split sees each omics that has enough training patients.

    Attributes
    ----------
    split : Split
    seed : int
    views : dict of str to SplitView
    rows : dict of str to ndarray of shape (n_columns,)
        The patient behind each of a view's columns.
    """

    split: Split
    seed: int
    views: dict[str, SplitView]
    rows: dict[str, np.ndarray]

    def columns(self, omics: str, patients: np.ndarray) -> np.ndarray:
        """Each patient's column in a view, or −1."""
        columns = np.full(len(self.split.train) + len(self.split.test), -1)
        columns[self.rows[omics]] = np.arange(len(self.rows[omics]))
        return columns[patients]

    def streams(self, config: EncoderConfig) -> bool:
        """Whether an encoder reads all features of an omics that is too large to hold."""
        view = self.views[config.omics[0]]
        return config.dense and view.omics.n_features * view.training > DENSE_IN_MEMORY

    def encoder_features(self, config: EncoderConfig, by_variance: Features) -> Features:
        """The features whose values an encoder needs in memory."""
        if config.dense and not self.streams(config):
            return {name: np.arange(self.views[name].omics.n_features) for name in config.omics}
        return most_variable(config, by_variance)


@dataclass(frozen=True)
class GatheredFeatures:
    """Some features of a view, in rising order, and their scaled values of shape (n_columns, n_features)."""

    features: np.ndarray
    values: np.ndarray

    def take(self, features: np.ndarray) -> np.ndarray:
        """The values of some of these features."""
        return self.values.take(np.searchsorted(self.features, features), axis=1)


@dataclass(frozen=True, eq=False)
class FoldData(FoldViews):
    """One split's omics in memory.

    Attributes
    ----------
    pcas : dict of str to SampleSpacePCA
    by_variance : dict of str to ndarray of int
        The most variable features first, for the omics of which an encoder needs them.
    gathered : dict of str to GatheredFeatures
        All features that some model of this split reads.
    """

    pcas: dict[str, SampleSpacePCA]
    by_variance: Features
    gathered: dict[str, GatheredFeatures]

    def patients(self, rows: np.ndarray, features: Features, streamed: Streamed | None = None) -> PatientData:
        """The patients at `rows`, with the omics that `features` names and only the features that it lists."""
        omics = {
            name: self._modality(name, rows, wanted, (streamed or {}).get(name, {}))
            for name, wanted in features.items()
        }
        return PatientData(len(rows), omics)

    def _modality(
        self, name: str, rows: np.ndarray, features: np.ndarray, streamed: Mapping[str, np.ndarray]
    ) -> ModalityData:
        view, pca = self.views[name], self.pcas[name]
        columns = self.columns(name, rows)

        def by_patient(by_column: np.ndarray) -> np.ndarray:
            picked = by_column[columns]
            picked[columns < 0] = 0
            return picked

        no_values = np.empty((len(rows), 0), np.float32)
        return ModalityData(
            n_features=view.omics.n_features,
            kind=view.normalisation.kind,
            present=columns >= 0,
            coordinates=by_patient(pca.coordinates),
            squares=by_patient(pca.squares),
            n_components=pca.n_components(view.omics.n_features),
            features=features,
            values=by_patient(self.gathered[name].take(features)) if len(features) else no_values,
            streamed={key: by_patient(values) for key, values in streamed.items()},
        )


@dataclass(frozen=True, eq=False)
class FitPlan:
    """One model to be fitted on one split.

    Attributes
    ----------
    spec : ModelSpec
    fold : FoldViews
    rows : ndarray of int
        The split's training patients who have the outcome.
    training_set : TrainingSet
        Their outcomes, covariates and inner folds, without omics.
    encoder_configs : list of EncoderConfig
    """

    spec: ModelSpec
    fold: FoldViews
    rows: np.ndarray
    training_set: TrainingSet
    encoder_configs: list[EncoderConfig]

    def __str__(self) -> str:
        return f"{self.spec.label} of task {self.spec.task}, fold {self.fold.split.fold}"

    @property
    def omics(self) -> list[str]:
        """Those of the model's omics that this split can use."""
        return [name for name in self.spec.omics if name in self.fold.views]

    @property
    def learner_configs(self) -> list[LearnerConfig]:
        """The learners that select features."""
        return self.spec.method.learner_configs(self.spec.params.type, self.omics)


@dataclass(frozen=True)
class FittedEncoders:
    """A model's encoders on one split.

    Attributes
    ----------
    model : MultiOmicsEncoder
    curves : list of dict
        Rows of the table of training losses.
    streamed : dict of str to dict of str to ndarray
        The output of each of its first layers that spans a streamed omics.
    """

    model: MultiOmicsEncoder
    curves: list[dict[str, Any]]
    streamed: Streamed


@dataclass(frozen=True, eq=False)
class FoldFit(FitPlan):
    """A `FitPlan` with its data in memory. Its `training_set` has the rankings of features.

    Attributes
    ----------
    fold : FoldData
    features : dict of str to ndarray of int
        For each of its omics, the features whose values it reads, in rising order.
    encoders : FittedEncoders or None
        In what `fit_encoders` returns, for a method that has any.
    """

    fold: FoldData
    features: Features
    encoders: FittedEncoders | None = field(default=None, kw_only=True)

    def patients(self, rows: np.ndarray) -> PatientData:
        """All that the model reads of these patients, and nothing that only other models read."""
        patients = self.fold.patients(rows, self.features, self.encoders.streamed if self.encoders else None)
        return replace(patients, covariates=self.spec.covariates_of(rows))


def most_variable(config: EncoderConfig, by_variance: Features) -> Features:
    """As many of each omics' most variable features as an encoder is set to use, in rising order."""
    if not config.features:
        return dict.fromkeys(config.omics, NO_FEATURES)
    return {name: np.sort(by_variance[name][: config.features]) for name in config.omics}
