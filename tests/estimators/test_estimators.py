import anndata
import mudata
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from omistrata import OmicsClassifier, OmicsClusterer, OmicsRegressor, OmicsSurvival, as_frame
from tests.conftest import quick, table

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture(scope="module")
def data(cohort):
    return {name: table(cohort / f"{name}.tsv").T for name in ("rna", "methylation")}, table(cohort / "clinical.tsv")


@pytest.mark.parametrize(
    ("estimator", "columns", "least"),
    [
        (OmicsClassifier(), "subtype", 0.8),
        (OmicsClassifier(quick("caem-gbdt", encoder="pca")), "subtype", 0.6),
        (OmicsRegressor(), "purity", 0.3),
        (OmicsSurvival(covariates=["age"]), ["os_days", "os_event"], 0.6),
    ],
)
def test_estimators_work_in_scikit_learn(data, estimator, columns, least):
    omics, clinical = data
    pipeline = make_pipeline(FunctionTransformer(), clone(estimator))
    assert (
        cross_val_score(
            pipeline, as_frame(omics | {"clinical": clinical}), clinical[columns], cv=3, error_score="raise"
        ).mean()
        > least
    )


def test_dicts_mudata_and_arrays_agree(data):
    omics, clinical = data
    labels = clinical["subtype"].map({"A": 10, "B": 2, "C": 3, "D": 4})
    container = mudata.MuData({name: anndata.AnnData(frame) for name, frame in omics.items()})
    fitted = OmicsClassifier().fit(omics, labels[::-1])
    assert fitted.classes_.tolist() == [2, 3, 4, 10] and fitted.score(omics, labels[::-1]) > 0.95
    assert np.allclose(OmicsClassifier().fit(container, labels).predict_proba(container), fitted.predict_proba(omics))
    assert cross_val_score(OmicsClassifier(), container, labels, cv=2, error_score="raise").mean() > 0.7
    assert cross_val_score(OmicsClassifier(), omics["rna"].to_numpy(), labels, cv=2, error_score="raise").mean() > 0.7


def test_the_clusterer_finds_planted_groups():
    random = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [50, 40, 30])
    x = random.normal(size=(3, 80))[truth] + random.normal(size=(120, 80))
    assert adjusted_rand_score(OmicsClusterer().fit_predict(x), truth) == 1


@pytest.mark.parametrize(
    "estimator",
    [
        OmicsClassifier("stacking", covariates="age", coverage=0.8, calls="balanced", random_state=1),
        OmicsRegressor(covariates=["age"], coverage=0.7),
        OmicsSurvival(n_groups=3, times=[365]),
        OmicsClusterer(n_clusters=4),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_every_parameter_is_documented_and_survives_cloning(estimator):
    assert clone(estimator).get_params() == estimator.get_params()
    assert all(f"{name} : " in estimator.__doc__ for name in estimator.get_params(deep=False))
