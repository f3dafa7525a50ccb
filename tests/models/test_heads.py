"""Stored heads against scikit-learn, and resampling."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from omistrata.models.heads import HEADS
from omistrata.models.heads.head import HeadData
from omistrata.models.heads.resampling import balance
from omistrata.models.outcome import softmax
from omistrata.tasks.classification import ClassLabels


def sample_of(count):
    random = np.random.default_rng(0)
    x = random.normal(size=(count, 5)).astype(np.float32)
    return HeadData(x, ClassLabels(np.digitize(x[:, 0] + x[:, 1], [1, 2]), ["a", "b", "c"]), np.zeros((count, 3)), 0)


def test_a_stored_forest_is_scikit_learns():
    sample = sample_of(100)
    theirs = RandomForestClassifier(10, min_samples_leaf=2, max_samples=100, random_state=0).fit(
        sample.x, sample.labels
    )
    assert np.allclose(
        HEADS["forest"](sample, {"trees": 10, "leaf": 2}).proba(sample.x + 0.1),
        theirs.predict_proba(sample.x + 0.1),
        atol=1e-6,
    )


def test_resampling_balances_classes():
    sample = sample_of(2000)
    assert set(balance(sample, "downsample").counts) == {sample.counts.min()}
    assert set(balance(sample, "smote").counts) == {sample.counts.max()}


def test_naive_bayes_and_svm_are_scikit_learns():
    sample = sample_of(200)
    new = sample.x + np.float32(0.1)
    bayes = GaussianNB(priors=np.full(3, 1 / 3)).fit(sample.x, sample.labels)
    ours = softmax(HEADS["naive-bayes"](sample, {"smoothing": 0}).scores(new))
    assert np.allclose(ours, bayes.predict_proba(new), atol=1e-4)
    svm = OneVsRestClassifier(SVC(C=2, gamma=1 / sample.x.var(axis=0).sum())).fit(sample.x, sample.labels)
    assert np.allclose(HEADS["svm"](sample, {"C": 2}).scores(new), svm.decision_function(new), atol=0.01)
