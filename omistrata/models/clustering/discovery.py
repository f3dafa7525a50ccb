"""Find clusters in the training patients' omics: test for any, choose their number, and fit the rule that assigns."""

from dataclasses import dataclass, replace

import numpy as np

from omistrata.models.clustering.assignment import ClusterPredictor, Discriminant, calibrated_sharpness, joined
from omistrata.models.clustering.gaps import MOST_SEPARATED
from omistrata.models.clustering.graph import Spectrum, fused_graph
from omistrata.models.clustering.nuisances import Nuisance
from omistrata.models.clustering.null import ClusterTest, look_for_clusters
from omistrata.models.clustering.scores import FittedProjection, OmicsScores, weighted_scores
from omistrata.models.training_set import PatientData
from omistrata.preprocessing.projection import LinearProjection
from omistrata.tune_spaces.discovery import FEWEST_PER_CLUSTER, MOST_CLUSTERS, MOST_IN_GRAPH, POWER_SLOPE


@dataclass
class Discovery:
    """Some patients' fused graph, from which any number of clusters can be cut.

    Attributes
    ----------
    patients : PatientData
    fitted : list of FittedProjection
    omics : list of OmicsScores
    in_graph : ndarray of int
        The rows of the patients in the graph.
    spectrum : Spectrum
    seed : int
    """

    patients: PatientData
    fitted: list[FittedProjection]
    omics: list[OmicsScores]
    in_graph: np.ndarray
    spectrum: Spectrum
    seed: int

    @classmethod
    def of(cls, patients: PatientData, nuisances: list[Nuisance], rows: np.ndarray, seed: int) -> "Discovery":
        """Build the graph. `rows` are the patients' positions in the `nuisances`."""
        measured_omics = {name: data for name, data in patients.omics.items() if data.present.any()}
        fitted = [FittedProjection.fit(name, data, nuisances, rows) for name, data in measured_omics.items()]
        omics = weighted_scores(patients, fitted)
        measured = np.flatnonzero(np.any([one.present for one in omics], axis=0))
        in_graph = np.sort(np.random.default_rng(seed).permutation(measured)[:MOST_IN_GRAPH])
        spectrum = Spectrum.of(fused_graph([one.take(in_graph) for one in omics]), MOST_CLUSTERS + 1)
        return cls(patients, fitted, omics, in_graph, spectrum, seed)

    @property
    def projections(self) -> list[LinearProjection]:
        """From each omics to its scores."""
        return [one.projection for one in self.fitted]

    @property
    def most_clusters(self) -> int:
        """The largest number that may be chosen."""
        return min(MOST_CLUSTERS, max(len(self.in_graph) // FEWEST_PER_CLUSTER, 2), len(self.in_graph) - 1)

    def test(self) -> ClusterTest:
        """Whether there are clusters at all."""
        squares = [self.patients.omics[projection.omics].squares[self.in_graph] for projection in self.projections]
        undamped = [replace(one, values=one.values / fitted.damping) for one, fitted in zip(self.omics, self.fitted)]
        return look_for_clusters([one.take(self.in_graph) for one in undamped], squares, self.seed)

    def gap_scores(self, test: ClusterTest) -> np.ndarray:
        """For k = 1, 2, ...: kᵅ λₖ (λₖ − λₖ₊₁). Gaps shrink as k grows, and count only while groups are still apart.

        α rises with the number of patients, as a small cohort's later gaps are mostly chance.
        If the graph as a whole is like the null's, its small eigenvalues are noise. The evidence is then of a few
        separate groups, so the score is divided by the share of edges that leave them, about 1 − λₖ.
        """
        values = self.spectrum.values
        power = 1 + POWER_SLOPE * np.log(len(self.in_graph) / 1000)
        scores = np.arange(1, len(values)) ** power * np.maximum(values[:-1], 0) * -np.diff(values)
        return (scores / (1.1 - values[:-1]))[:MOST_SEPARATED] if test.only_gaps else scores

    def choose(self, test: ClusterTest) -> int:
        """One cluster unless the `test` finds more, and then the number with the best `gap_scores`."""
        return 2 + int(self.gap_scores(test)[1 : self.most_clusters].argmax()) if test.has_clusters else 1

    def discriminant(self, k: int, folds: np.ndarray | None = None) -> Discriminant:
        """Cut the graph into `k` clusters, and fit the rule that assigns. With each patient's fold, calibrate it."""
        labels = self.spectrum.labels(k, self.seed)
        everyone = joined(self.omics)
        x = everyone[self.in_graph]
        fitted = Discriminant.fit(x, labels, labels.max() + 1).largest_first(x)
        if folds is not None:
            fitted = replace(fitted, sharpness=calibrated_sharpness(x, labels, folds[self.in_graph]))
        return fitted.largest_first(everyone)

    def predictor(self, k: int, folds: np.ndarray) -> ClusterPredictor:
        """The model of `k` clusters, from each patient's inner fold."""
        return ClusterPredictor(self.projections, [one.weight for one in self.omics], self.discriminant(k, folds))
