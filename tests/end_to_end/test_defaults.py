"""Studies on which the default settings could give a confident wrong answer."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import omistrata
from omistrata import OmicsClassifier, OmicsRegressor

QUICK = {"method": "auto", "inner_folds": 3}


def frame(values):
    return pd.DataFrame(values).rename(index="P{:04d}".format, columns="g{}".format)


def run(folder, omics, clinical, **task):
    for name, values in omics.items():
        values.T.to_csv(folder / f"{name}.tsv", sep="\t", index_label="feature")
    pd.DataFrame(clinical, frame(np.zeros(len(clinical["y"]))).index).to_csv(
        folder / "clinical.csv", index_label="sample"
    )
    study = {
        "omics": {name: folder / f"{name}.tsv" for name in omics},
        "clinical": folder / "clinical.csv",
        "tasks": {"t": {"type": "classification", "target": "y", "methods": [QUICK]} | task},
    }
    return omistrata.run(study | {"explain": False, "validation": {"folds": 3}}, folder / "run", overwrite=True)


def held_out_accuracy(x, y):
    half = len(y) // 2
    return OmicsClassifier(QUICK).fit(x[:half], y[:half]).score(x[half:], y[half:])


def test_every_omics_that_a_patient_has_counts():
    random, y = np.random.default_rng(0), np.arange(900) % 2
    omics = {
        f"o{at}": frame(
            np.where(random.random((900, 1)) < 0.3, np.nan, random.normal(size=(900, 10)) + 0.3 * y[:, None])
        )
        for at in range(10)
    }
    x = omistrata.as_frame(omics)
    model = OmicsClassifier(QUICK).fit(x[:300], y[:300])
    joined = np.nan_to_num(x - x.mean())
    plain = LogisticRegression(C=0.01).fit(joined[:300], y[:300]).score(joined[300:], y[300:])
    assert model.score(x[300:], y[300:]) > plain - 0.025
    patient = x[300:][x[300:].notna().sum(axis=1) == 60][:1]
    for name in patient.dropna(axis=1).columns.unique(0):
        assert not np.allclose(model.predict_proba(patient.drop(columns=name, level=0)), model.predict_proba(patient))


@pytest.mark.parametrize(
    ("width", "level", "fractional"), [(2000, 5, True), (40, 5, False), (40, 5, True), (60, 2.5, False)]
)
def test_sequencing_depth_is_not_biology(width, level, fractional):
    random, y = np.random.default_rng(0), np.arange(400) % 2
    depth = random.lognormal(0, 0.2, (400, 1)) * np.where(y, 1.5, 1)[:, None]
    expected = random.gamma(10, 0.1, (400, width)) * random.lognormal(level, 1, width) * depth
    noise = fractional * random.random((400, width)) * (random.random((400, width)) < 0.1)
    assert held_out_accuracy(random.poisson(expected) + noise, y) < 0.62
    expected[:, :8] *= np.where(y, 2, 1)[:, None]
    assert held_out_accuracy(random.poisson(expected) + noise, y) > 0.85


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x * 1e30,
        lambda x: x * 1e-30,
        lambda x: (x + 10) * 1e30,
        lambda x: (x + 10) * 1e-30,
        lambda x: (x + 10) * 1e-5,
        lambda x: x * np.logspace(30, -30, x.shape[1]),
        lambda x: np.vstack([np.full(x.shape[1], 1e30), x[1:]]),
    ],
    ids=["huge", "tiny", "huge positive", "tiny positive", "small shares", "mixed", "one wild patient"],
)
def test_the_unit_of_an_omics_does_not_matter(change):
    random, y = np.random.default_rng(0), np.arange(160) % 2
    x = random.normal(size=(160, 40)) + y[:, None] * (np.arange(40) < 15)
    both = omistrata.as_frame({"signal": frame(change(x)), "noise": frame(random.normal(size=(160, 40)))})
    assert held_out_accuracy(both, y) > 0.87


def test_values_too_small_to_hold_are_refused():
    with pytest.raises(omistrata.InputError, match="larger unit"):
        OmicsClassifier().fit(np.random.default_rng(0).normal(size=(40, 20)) * 1e-60, np.arange(40) % 2)


@pytest.mark.parametrize("n_codes", [4, 20])
def test_omics_get_no_credit_for_a_covariate_of_codes(tmp_path, n_codes):
    random, site = np.random.default_rng(0), np.arange(300) % n_codes + 1
    y = np.where(np.isin(site % 4, (2, 3)) ^ (random.random(300) < 0.1), "a", "b")
    x = frame(random.normal(size=(300, 60)) + random.normal(size=(n_codes + 1, 60))[site])
    scores = run(tmp_path, {"rna": x}, {"y": y, "site": site}, covariates=["site"]).metrics["tasks"]["t"]
    assert scores["references"]["no omics"]["accuracy"]["value"] > 0.85
    assert scores["methods"]["auto"]["versus"]["no omics"]["accuracy"]["value"] < 0.02


@pytest.mark.parametrize("effect", [0, 2], ids=["site alone", "site and omics"])
def test_claims_are_adjusted_for_many_small_sites(tmp_path, effect):
    random, site = np.random.default_rng(0), np.arange(200) % 25
    signal = random.normal(size=200)
    x = frame(random.normal(size=(200, 20)) + random.normal(size=(25, 20))[site] + signal[:, None])
    days = 1000 * random.exponential(np.exp(1.5 * random.normal(size=25)[site] - effect * signal))
    task = {"type": "survival", "target": None, "time": "y", "event": "event", "covariates": ["site"]}
    results = run(tmp_path, {"rna": x}, {"y": days, "event": np.arange(200) % 7 > 0, "site": site}, **task)
    claims = results.metrics["tasks"]["t"]["methods"]["auto"]
    assert claims["omics_add"] == claims["groups_differ"] == bool(effect)


@pytest.mark.parametrize("rounded", [False, True], ids=["positive", "with zeros"])
def test_a_skewed_target_keeps_to_its_range(rounded):
    random = np.random.default_rng(0)
    x = random.normal(size=(900, 20))
    y = np.exp(0.45 * x[:, :5].sum(axis=1) + 0.4 * random.normal(size=900))
    y = y.round() if rounded else y
    found, truth = OmicsRegressor(QUICK).fit(x[:300], y[:300]).predict_table(x[300:]), y[300:]
    assert found["lower"].min() >= 0 and (rounded or found["predicted"].min() > 0)
    assert 0.86 < ((found["lower"] <= truth) & (truth <= found["upper"])).mean() < 0.97
    assert found["predicted"].mean() == pytest.approx(truth.mean(), rel=0.15)
    assert np.corrcoef(found["predicted"], truth)[0, 1] > 0.75


def test_a_rare_class_is_covered_and_can_be_called(tmp_path):
    random, rare = np.random.default_rng(0), np.arange(600) < 60
    x = frame(random.normal(size=(600, 60)) + 0.45 * rare[:, None] * (np.arange(60) < 15))
    clinical, recalls = {"y": np.where(rare, "rare", "common")}, {}
    for calls in ("likeliest", "balanced"):
        results = run(tmp_path, {"rna": x}, clinical, calls=calls)
        found = results.predictions("t")
        recalls[calls] = (found["predicted"][rare] == "rare").mean()
        for name, rows in {"rare": rare, "common": ~rare}.items():
            assert np.mean([name in one for one in found["prediction_set"][rows]]) > 0.83
        assert all(call in one for call, one in zip(found["predicted"], found["prediction_set"]))
        assert found["prediction_set"].map(len).mean() < 1.65
    assert recalls["balanced"] > max(0.6, recalls["likeliest"] + 0.25)
    estimated = OmicsClassifier(QUICK, calls="balanced").fit(x, rare)
    assert ((estimated.predict_proba(x)[:, 1] > 0.1) == estimated.predict(x)).all()
    new = results.predict("t", {"rna": x})
    assert ((new["p_rare"] > 0.1) == (new["predicted"] == "rare")).all()


def test_boosting_is_not_stopped_by_the_patients_that_judge_it(monkeypatch):
    import lightgbm

    train, sizes = lightgbm.train, []

    def counted(settings, data, *arguments, valid_sets, **options):
        if valid_sets:
            sizes.append(len(data.data) + len(valid_sets[0].data))
        return train(settings, data, *arguments, valid_sets=valid_sets, **options)

    monkeypatch.setattr(lightgbm, "train", counted)
    x = np.random.default_rng(0).normal(size=(90, 20))
    OmicsClassifier({"method": "caem-gbdt", "encoder": "pca", "trials": 1}).fit(x, np.arange(90) % 2)
    assert sizes == [60, 60, 60]
