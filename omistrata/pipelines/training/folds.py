"""The units of a run: each split's omics, and each method on each split."""

from dataclasses import dataclass, field, replace

import numpy as np

from omistrata.evaluation.splits import Split, assign_folds
from omistrata.methods.method import OmicsShape
from omistrata.models.encoders import EncoderConfig
from omistrata.models.fusion.late_fusion import base_scores
from omistrata.models.fusion.learners import LearnerConfig
from omistrata.models.training_set import ModalityData, PatientData, TrainingSet
from omistrata.pipelines.experiment import ModelSpec
from omistrata.preprocessing.blocks import SplitView
from omistrata.preprocessing.feature_selection import ScoreRanking, ranking_targets
from omistrata.preprocessing.sample_space import SampleSpacePCA
from omistrata.seeds import derive

SCREENED = 500  # places in a ranking
DENSE_IN_MEMORY = 2**25  # values of one omics; a dense solver streams a larger one

Features = dict[str, np.ndarray]


@dataclass(eq=False)
class FoldData:
    """One split's omics."""

    split: Split
    seed: int
    views: dict[str, SplitView]
    rows: dict[str, np.ndarray]  # the patients behind each view's columns
    pcas: dict[str, SampleSpacePCA] = field(default_factory=dict)
    variable: Features = field(default_factory=dict)  # most variable first
    gathered: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # features, and their values
    streamed: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)

    def streams(self, encoder_config: EncoderConfig) -> bool:
        view = self.views[encoder_config.omics[0]]
        return encoder_config.dense and view.omics.n_features * view.training > DENSE_IN_MEMORY

    def chosen(self, encoder_config: EncoderConfig) -> Features:
        """The most variable features that a plan asks for."""
        return {
            name: np.sort(self.variable[name][: encoder_config.features])
            if encoder_config.features
            else np.empty(0, int)
            for name in encoder_config.omics
        }

    def needed(self, encoder_config: EncoderConfig) -> Features:
        if encoder_config.dense and not self.streams(encoder_config):
            return {name: np.arange(self.views[name].omics.n_features) for name in encoder_config.omics}
        return self.chosen(encoder_config)

    def columns(self, name: str, patients: np.ndarray) -> np.ndarray:
        """Each patient's column in a view, or −1."""
        columns = np.full(len(self.split.train) + len(self.split.test), -1)
        columns[self.rows[name]] = np.arange(len(self.rows[name]))
        return columns[patients]

    def patients(self, rows: np.ndarray, features: Features, covariates: Features | None = None) -> PatientData:
        """These patients, with the omics that `features` names and no more of them than it lists."""
        return PatientData(
            len(rows),
            {name: self._held(name, rows, some) for name, some in features.items()},
            {name: column[rows] for name, column in (covariates or {}).items()},
        )

    def _held(self, name: str, rows: np.ndarray, features: np.ndarray) -> ModalityData:
        view, pca, columns = self.views[name], self.pcas[name], self.columns(name, rows)

        def pick(array: np.ndarray) -> np.ndarray:
            picked = array[columns]
            picked[columns < 0] = 0
            return picked

        values = np.empty((len(rows), 0), np.float32)
        if len(features):
            values = pick(self.gathered[name][1].take(np.searchsorted(self.gathered[name][0], features), axis=1))
        width, streamed = view.omics.n_features, {key: pick(part) for key, part in self.streamed.get(name, {}).items()}
        return ModalityData(
            width,
            view.normalisation.kind,
            columns >= 0,
            pick(pca.coordinates),
            pick(pca.squares),
            pca.n_components(width),
            features,
            values,
            streamed,
        )


@dataclass(eq=False)
class FoldFit:
    """One entry on one split."""

    spec: ModelSpec
    fold: FoldData
    rows: np.ndarray  # its labelled training patients
    training_set: TrainingSet  # without omics, which are added when it is taught
    encoder_configs: list[EncoderConfig]
    features: Features  # for each omics that it uses, those whose values it reads

    @classmethod
    def of(cls, spec: ModelSpec, fold: FoldData, groups: np.ndarray) -> "FoldFit":
        rows = fold.split.train[spec.labels.known[fold.split.train]]
        outcome, seed = spec.labels.outcome.take(rows).standardised(), derive(fold.seed, "task")
        inner = assign_folds(outcome.strata(), groups[rows], spec.method.inner_folds, seed)
        views = {name: fold.views[name] for name in spec.omics if name in fold.views}
        encoder_configs = spec.method.encoder_configs(
            {n: OmicsShape(v.omics.n_features, v.normalisation.kind, v.training) for n, v in views.items()}
        )
        training_set = TrainingSet(fold.patients(rows, {}, spec.covariates), outcome, inner, seed)
        return cls(spec, fold, rows, training_set, encoder_configs, {name: np.empty(0, int) for name in views})

    def __str__(self) -> str:
        return f"{self.spec.label} of task {self.spec.task}, fold {self.fold.split.fold}"

    def patients(self, rows: np.ndarray) -> PatientData:
        return self.fold.patients(rows, self.features, self.spec.covariates)

    def with_omics(self) -> TrainingSet:
        return replace(self.training_set, patients=self.patients(self.rows))

    @property
    def learner_configs(self) -> list[LearnerConfig]:
        return self.spec.method.learner_configs(self.spec.params.type, list(self.features))

    def rankings_by_omics(self) -> dict[str, ScoreRanking]:
        """For each omics: what the covariates leave unexplained, within each inner fold's training rows."""
        outcome, residuals = self.training_set.outcome, []
        for (rows, _), scores in zip(self.training_set.folds(), base_scores(self.training_set)):
            residuals.append(np.zeros_like(scores))
            residuals[-1][rows] = outcome.take(rows).loss(scores[rows])[1]
        found = {}
        for name in self.features:
            columns = self.fold.columns(name, self.rows)
            parts = [
                ranking_targets(part, (columns >= 0) & (self.training_set.inner != k))
                for k, part in zip(np.unique(self.training_set.inner), residuals)
            ]
            targets = np.zeros((len(parts) * outcome.outputs, self.fold.views[name].training), np.float32)
            targets[:, columns[columns >= 0]] = np.vstack(parts)[:, columns >= 0]
            found[name] = ScoreRanking(SCREENED, targets)
        return found

    def choose_features(self) -> None:
        wanted = [self.features, *map(self.fold.needed, self.encoder_configs)]
        for rankings in zip(*self.training_set.rankings_by_omics.values()):
            wanted += [
                learner_config.select(dict(zip(self.training_set.rankings_by_omics, rankings)))
                for learner_config in self.learner_configs
            ]
        self.features = union(wanted)


def union(parts: list[Features]) -> Features:
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: np.unique(np.concatenate([part[name] for part in parts if name in part])) for name in names}
