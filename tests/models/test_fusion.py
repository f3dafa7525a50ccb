"""Bagging and pooling of the late-fusion learners."""

import numpy as np

from omistrata.models.fusion.learners import Learner, bag
from omistrata.models.fusion.pooling import fit_pool
from omistrata.models.training_set import ModalityData, PatientData
from omistrata.preprocessing.projection import LinearProjection
from omistrata.tasks.classification import ClassLabels


def test_a_bag_scores_as_the_mean_of_its_fits():
    random = np.random.default_rng(0)
    z = random.normal(size=(20, 9))
    data = ModalityData(9, "continuous", np.ones(20, bool), z, (z**2).sum(axis=1), 9, np.arange(9), z)
    patients = PatientData(20, {"rna": data})
    fits = [
        Learner([LinearProjection("rna", np.array(features), random.normal(size=(3, 2)))], random.normal(size=2), [])
        for features in ([0, 2, 5], [2, 5, 8], [1, 2, 3])
    ]
    fits.append(Learner([], np.zeros(2), []))  # a fold with too few patients
    bagged = bag(fits)
    expected = np.mean([fit.scores(patients.inputs(fit)) for fit in fits], axis=0)
    assert np.allclose(bagged.scores(patients.inputs(bagged)), expected, atol=1e-5)


def test_a_pool_calibrates_signal_and_ignores_noise():
    random = np.random.default_rng(0)
    logits, noise = random.normal(size=(2, 2000, 3))
    outcome = ClassLabels((logits + random.gumbel(size=logits.shape)).argmax(axis=1), ["a", "b", "c"])
    pool = fit_pool(["rna"], 0 * logits, np.array([4 * logits, noise, 0 * noise]), outcome, 0.9)
    assert np.allclose(pool.weights, [1 / 4, 0, 0], atol=0.04)
