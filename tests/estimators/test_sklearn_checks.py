"""scikit-learn's own checks of an estimator."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from omistrata import OmicsClassifier, OmicsClusterer, OmicsRegressor, OmicsSurvival

QUICK = {"method": {"method": "auto", "inner_folds": 2}, "explain": False}
OF_SHARED_CODE = ("check_estimator_sparse_array", "check_estimator_sparse_matrix", "check_estimators_dtypes")


class TimesOnly(OmicsSurvival):
    """The checks give one column as y. Here it ranks the times, and nobody is censored."""

    def _fit_outcome(self, y, n_patients):
        return super()._fit_outcome(as_survival(y), n_patients)

    def score(self, X, y):
        return super().score(X, as_survival(y))


def as_survival(y):
    return np.c_[np.exp(np.ravel(y).astype(float)), np.ones(len(y))]


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [OmicsClassifier(**QUICK), OmicsRegressor(**QUICK), TimesOnly(**QUICK), OmicsClusterer(**QUICK)],
)
def test_the_estimators_pass(estimator, check):
    if check.func.__name__ in OF_SHARED_CODE and not isinstance(estimator, OmicsRegressor):
        pytest.skip("it fits once for each form of X, and all estimators read X through the same code")
    check(estimator)
