"""The penalised solver against scikit-learn and lifelines."""

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from sklearn.linear_model import LogisticRegression

from omistrata.models.linear import fit_ridge
from omistrata.tasks.classification import ClassLabels
from omistrata.tasks.survival import SurvivalTimes


def test_the_linear_solver_matches_scikit_learn_and_lifelines():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 4))
    x -= x.mean(axis=0)
    labels = (x[:, :3] + random.normal(size=(300, 3))).argmax(axis=1)
    ours = fit_ridge(x, ClassLabels(labels, ["a", "b", "c"]), 2.0, np.zeros(3))
    assert np.allclose(ours.weights.T, LogisticRegression(C=0.5, tol=1e-8).fit(x, labels).coef_, atol=2e-3)
    time, event = random.exponential(np.exp(-x[:, 0])), 1.0 * (random.random(300) < 0.7)
    theirs = CoxPHFitter().fit(pd.DataFrame(x).rename(columns=str).assign(time=time, event=event), "time", "event")
    assert np.allclose(
        fit_ridge(x, SurvivalTimes(time, event), 1e-9, np.zeros(1)).weights[:, 0], theirs.params_, atol=1e-3
    )
