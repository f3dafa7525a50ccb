"""What the stages hand on: each split's omics, and each model to be fitted on each split.

They hold who is in each split, and deferred values for all that is read from the shards.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from omistrata.actors.graph import Call, Deferred
from omistrata.evaluation.splits import Split
from omistrata.models.encoders import EncoderConfig
from omistrata.models.fusion.learners import LearnerConfig
from omistrata.models.multi_omics_encoder import MultiOmicsEncoder
from omistrata.models.predictor import Model
from omistrata.models.training_set import ModalityData, PatientData, TrainingSet
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.experiment import ModelSpec
from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.feature_selection import GatherFeatures, MostVariable, Ranking
from omistrata.preprocessing.sample_space import SampleSpacePCA

DENSE_IN_MEMORY = 2**25  # values of one omics; a dense solver streams a larger one
RANKED_BY_VARIANCE = 2000  # features of each omics

Features = dict[str, Deferred[np.ndarray] | None]  # by omics: positions of features in rising order, or None for none
Streamed = dict[str, Deferred[dict[str, np.ndarray]]]  # (n_columns, n_outputs), by omics and a projection's digest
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

    def most_variable(self, config: EncoderConfig) -> dict[str, Deferred[np.ndarray]]:
        """As many of each omics' most variable features as an encoder is set to use, in rising order."""
        if not config.features:
            return {name: Call(np.arange, 0) for name in config.omics}
        rankings: dict[str, Aggregate[Ranking]] = {
            name: Aggregate("project", self.views[name], MostVariable(RANKED_BY_VARIANCE), stored=True)
            for name in config.omics
        }
        return {name: Call(_leading, ranking, config.features) for name, ranking in rankings.items()}

    def encoder_features(self, config: EncoderConfig) -> Features:
        """The features whose values an encoder needs in memory."""
        if config.dense and not self.streams(config):
            return {name: Call(np.arange, self.views[name].omics.n_features) for name in config.omics}
        return dict(self.most_variable(config)) if config.features else dict.fromkeys(config.omics)


@dataclass(frozen=True, eq=False)
class FoldData(FoldViews):
    """One split's omics, with the `pcas` of each."""

    pcas: dict[str, Deferred[SampleSpacePCA]]

    def patients(
        self,
        rows: np.ndarray,
        features: Features,
        streamed: Streamed | None = None,
        covariates: dict[str, np.ndarray] | None = None,
    ) -> Call[PatientData]:
        """The patients at `rows`, with the omics that `features` names and only the features that it lists."""
        omics = {}
        for name, wanted in features.items():
            view = self.views[name]
            values: Deferred[np.ndarray] | None = wanted and Aggregate("gather", view, Call(GatherFeatures, wanted))
            parts = (self.pcas[name], wanted, values, (streamed or {}).get(name, Call(dict)))
            omics[name] = Call(
                _modality, view.omics.n_features, view.normalisation.kind, self.columns(name, rows), *parts
            )
        return Call(PatientData, len(rows), omics, covariates or {})


@dataclass(frozen=True, eq=False)
class FitPlan:
    """One model to be fitted on one split.

    Attributes
    ----------
    spec : ModelSpec
    fold : FoldData
    rows : ndarray of int
        The split's training patients who have the outcome.
    training_set : TrainingSet
        Their outcomes, covariates and inner folds, without omics.
    offsets : Deferred of list of ndarray
        Their scores from the covariate model of each inner fold.
    encoder_configs : list of EncoderConfig
    """

    spec: ModelSpec
    fold: FoldData
    rows: np.ndarray
    training_set: TrainingSet
    offsets: Deferred[list[np.ndarray]]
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
    model : Deferred of MultiOmicsEncoder
    curves : Deferred of list of dict
        Rows of the table of training losses.
    streamed : dict
        The output of each of its first layers that spans a streamed omics.
    """

    model: Deferred[MultiOmicsEncoder]
    curves: Deferred[list[dict[str, Any]]]
    streamed: Streamed


@dataclass(frozen=True, eq=False)
class FoldFit(FitPlan):
    """A `FitPlan` with what it reads.

    Attributes
    ----------
    rankings : dict of str to Deferred of list of Ranking
        For a method with learners, each omics' features as each inner fold ranks them.
    features : dict
        For each of its omics, the features whose values it reads.
    encoders : FittedEncoders or None
        In what `fit_encoders` returns, for a method that has any.
    """

    rankings: dict[str, Deferred[list[Ranking]]]
    features: Features
    encoders: FittedEncoders | None = field(default=None, kw_only=True)

    def patients(self, rows: np.ndarray) -> Call[PatientData]:
        """All that the model reads of these patients, and nothing that only other models read."""
        streamed = self.encoders.streamed if self.encoders else None
        return self.fold.patients(rows, self.features, streamed, self.spec.covariates_of(rows))

    def tables(self, model: Deferred[Model]) -> dict[str, Deferred[list[dict[str, Any]]]]:
        """Rows for the run's tables, by table, other than those that the method's own `fit` gives."""
        return {"curves": self.encoders.curves} if self.encoders else {}


def _leading(ranking: Ranking, count: int) -> np.ndarray:
    return np.sort(ranking.features[0, :count])


def _modality(
    n_features: int,
    kind: str,
    columns: np.ndarray,
    pca: SampleSpacePCA,
    features: np.ndarray | None,
    values: np.ndarray | None,
    streamed: dict[str, np.ndarray],
) -> ModalityData:
    """From arrays with a row for each of a view's columns, to the patients at `columns`, which is −1 for none."""

    def by_patient(by_column: np.ndarray) -> np.ndarray:
        picked = by_column[columns]
        picked[columns < 0] = 0
        return picked

    return ModalityData(
        n_features=n_features,
        kind=kind,
        present=columns >= 0,
        coordinates=by_patient(pca.coordinates),
        squares=by_patient(pca.squares),
        n_components=pca.n_components(n_features),
        features=NO_FEATURES if features is None else features,
        values=np.empty((len(columns), 0), np.float32) if values is None else by_patient(values),
        streamed={key: by_patient(output) for key, output in streamed.items()},
    )
