"""A fitted estimator's model: its options, importances and latents, and its way to the disk and back."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import omistrata
from omistrata import InputError, OmicsClassifier, OmicsClusterer, OmicsRegressor, OmicsSurvival
from tests.conftest import omics_of, quick, table

PCA = {"method": "caem-gbdt", "encoder": "pca", "head": "linear"}


@pytest.fixture(scope="module")
def data(cohort):
    return {name: table(cohort / f"{name}.tsv").T for name in ("rna", "methylation")}, table(cohort / "clinical.tsv")


@pytest.fixture(scope="module")
def planted():
    """Only G3 bears on y."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(80, 12)), [f"P{i}" for i in range(80)], [f"G{i}" for i in range(12)])
    return X, (X["G3"] + random.normal(0, 0.2, 80)).rename("purity")


@pytest.mark.parametrize(
    ("estimator", "columns"),
    [
        (OmicsClassifier(calls="balanced", omics_options={"rna": {"scaling": "sample"}}), "code"),
        (OmicsRegressor({"method": "panel", "size": 5}, coverage=0.8, random_state=3), "purity"),
        (OmicsSurvival(covariates=["age"], strata=["sex"], times=[365]), ["os_days", "os_event"]),
    ],
    ids=["classifier", "panel", "survival"],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_saved_estimator_loads_predicts_and_is_evaluated(estimator, columns, data, tmp_path):
    omics, clinical = data
    clinical = clinical.assign(code=clinical["subtype"].map({"A": 10.0, "B": 2.0, "C": 3.0, "D": 4.0}))
    X = omistrata.as_frame(omics | {"clinical": clinical})
    estimator.fit(X[:90], clinical[columns]).save(tmp_path / "model")
    loaded = type(estimator).load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.predict_table(X[90:]), expected := estimator.predict_table(X[90:]))
    assert np.array_equal(loaded.predict(X[90:]), estimator.predict(X[90:]))
    assert np.array_equal(loaded.feature_importances_, estimator.feature_importances_)
    assert np.array_equal(loaded.transform(X[90:]), estimator.transform(X[90:]), equal_nan=True)
    assert loaded.get_params() == estimator.get_params()

    new = {name: frame[frame.index.isin(X.index[90:])] for name, frame in omics.items()}
    predicted = omistrata.predict(tmp_path / "model", None, new, clinical=clinical).set_index("sample")
    numbers = expected.select_dtypes("number")
    assert np.allclose(predicted.loc[numbers.index, numbers.columns], numbers)
    evaluation = omistrata.evaluate(tmp_path / "model", None, new, clinical, tmp_path / "scores")
    (task,) = evaluation.metrics["tasks"].values()
    key = {"code": "accuracy", "purity": "r2"}.get(str(columns), "c_index")
    assert next(iter(task["methods"].values()))[key]["value"] == pytest.approx(
        estimator.score(X[90:], clinical[columns])
    )
    assert "baseline" in task["references"] and evaluation.to_mudata().n_obs == 30


def test_an_estimator_from_a_run(full_run, full_study, tmp_path):
    read = {name: omistrata.read_omics(path) for name, path in omics_of(full_study).items()}
    omics = {name: pd.DataFrame(one.to_numpy(), one.samples, one.features) for name, one in read.items()}
    loaded = OmicsClassifier.load(full_run.folder, "subtype", "ae-tensor")
    expected = full_run.predict("subtype", omics, method="ae-tensor").set_index("sample")
    assert loaded.predict_table(omics)["predicted"].to_dict() == expected["predicted"].to_dict()
    latents = loaded.transform(omics)
    embeddings = full_run.embeddings("subtype").query("method == 'ae-tensor'").set_index("sample")
    assert "factor_1" in latents and "code_rna_1" in latents
    assert np.allclose(latents, embeddings.loc[latents.index, latents.columns], atol=0.01, equal_nan=True)
    biomarkers = full_run.biomarkers("subtype").query("method == 'ae-tensor'")
    assert loaded.importance_table()["feature"][0] == biomarkers.nlargest(1, "importance")["feature"].item()
    assert loaded.get_params()["method__epochs"] == 6

    OmicsClusterer.load(full_run.folder, "clusters").save(tmp_path)
    clusters = full_run.predict("clusters", omics).set_index("sample")["cluster"]
    assert OmicsClusterer.load(tmp_path).predict_table(omics)["cluster"].to_dict() == clusters.to_dict()
    with pytest.raises(InputError, match="is for regression"):
        OmicsRegressor.load(full_run.folder, "subtype")
    for folder in (full_run.folder, f"{full_run.folder}/tasks/subtype/model"):
        with pytest.raises(InputError, match=r"holds a run|did not write"):
            loaded.save(folder)


def test_importances_follow_the_columns_through_gene_ids_and_a_list_of_features(planted, tmp_path):
    X, y = planted
    assert OmicsRegressor().fit(X, y).feature_importances_.argmax() == 3
    genes = tmp_path / "hgnc.tsv"
    pd.DataFrame({"symbol": [f"S{i}" for i in range(12)], "prev_symbol": X.columns}).to_csv(
        genes, sep="\t", index=False
    )
    fitted = OmicsRegressor(gene_ids=genes, omics_options={"features": ["S7", "G3", "S2"]}).fit(X, y)
    assert np.flatnonzero(fitted.feature_importances_).tolist() == [2, 3, 7]
    assert fitted.importance_table().iloc[0, :2].tolist() == ["omics", "G3"]
    genes.unlink()
    assert np.array_equal(fitted.predict(X.rename(columns=lambda name: f"S{name[1:]}")), fitted.predict(X))
    assert not hasattr(OmicsRegressor(explain=False).fit(X, y), "feature_importances_")


def test_lengths_give_tpm(data, tmp_path):
    omics, clinical = data
    pd.Series(np.arange(600) + 500, omics["rna"].columns, name="length").to_csv(tmp_path / "lengths.csv")
    fitted = OmicsRegressor(omics_options={"rna": {"lengths": tmp_path / "lengths.csv"}}, explain=False)
    references = fitted.fit(omics, clinical["purity"]).omics_references_
    assert [one.normalisation.transform for one in references.values()] == ["tpm", "none"]


def test_transform_gives_principal_components_where_a_method_has_no_latents(planted):
    X, y = planted
    fitted = OmicsRegressor(explain=False).set_output(transform="pandas")
    scores = fitted.fit_transform(X, y)
    first = np.linalg.svd((X - X.mean()) / X.std(), full_matrices=False)[0][:, 0]
    assert scores.index.equals(X.index) and abs(np.corrcoef(scores["pc_omics_1"], first)[0, 1]) > 0.95


def test_another_platform_is_refused_until_it_is_aligned(data):
    omics, clinical = data
    logged, labels = omics["rna"], clinical["subtype"]
    random = np.random.default_rng(0)
    other = logged[70:] * random.uniform(0.5, 1.5, 600) + random.normal(0, 6, 600)
    fitted = OmicsClassifier(explain=False).fit(logged[:70], labels)
    with pytest.raises(InputError, match="align"):
        fitted.predict(other)
    with pytest.warns(UserWarning, match="aligned by cohort"):
        assert fitted.set_params(align="cohort", same_case_mix=True).score(other, labels) > 0.8


def test_batches_are_corrected_in_fit():
    random = np.random.default_rng(0)
    truth, batch = np.tile([0, 1], 50), np.repeat([0, 1], 50)
    rna = random.normal(size=(2, 60))[truth] + 3 * random.normal(size=(2, 60))[batch] + random.normal(size=(100, 60))
    X = {"rna": pd.DataFrame(rna), "clinical": pd.DataFrame({"site": batch})}
    for column, expected in ((None, batch), ("site", truth)):
        labels = OmicsClusterer(n_clusters=2, batch=column, explain=False).fit_predict(X)
        assert abs(np.corrcoef(labels, expected)[0, 1]) > 0.95


def test_grid_search_reaches_the_methods_options(planted):
    X, y = planted
    estimator = OmicsRegressor(PCA, explain=False)
    search = GridSearchCV(estimator, {"method__latent": np.array([1, 12])}, cv=2, error_score="raise").fit(X, y)
    assert search.best_estimator_.method == PCA | {"latent": 12} and "latent" not in PCA
    named = OmicsClassifier("stacking").set_params(method__search__svm__C=[1], omics_options__rna__scaling="sample")
    assert named.method == {"method": "stacking", "search": {"svm": {"C": [1]}}}
    assert named.omics_options == {"rna": {"scaling": "sample"}}
    for unchanged in (OmicsClassifier(), OmicsClassifier(quick("ae-tensor")), named):
        assert clone(unchanged).set_params(**unchanged.get_params()).method == unchanged.method


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (OmicsRegressor(coverage=90), "OmicsRegressor: coverage: .* less than 1"),
        (OmicsRegressor("atuo"), "method: 'atuo' is not a method"),
        (OmicsRegressor().set_params(method__latent=8), "unknown key 'method.latent'"),
        (OmicsRegressor({"method": "auto", "omics": ["rna"]}), "names the omics 'rna'"),
        (OmicsRegressor(covariates="age"), "no column 'age'"),
        (OmicsRegressor(batch="site"), "no column 'site'"),
        (OmicsRegressor(align="combat"), "align: Input should be"),
        (OmicsRegressor(same_case_mix="no"), "same_case_mix"),
        (OmicsRegressor(random_state=-1), "random_state: "),
        (OmicsRegressor(omics_options={"transform": "vst"}), "omics_options.omics.transform"),
        (OmicsRegressor(omics_options={"scalling": "sample"}), "Did you mean 'scaling'"),
        (OmicsRegressor(omics_options={"rna": {}}), "X has no omics 'rna'"),
        (OmicsClassifier(calls="equal"), "calls: "),
        (OmicsClassifier(), "y is continuous"),
        (OmicsClusterer(n_clusters=0), "n_clusters: "),
        (OmicsSurvival(times=[-1]), "times"),
        (OmicsSurvival(), "y needs two columns"),
    ],
)
def test_a_bad_argument_is_named(estimator, message, planted):
    with pytest.raises(InputError, match=message):
        estimator.fit(*planted)
