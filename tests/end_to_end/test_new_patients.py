"""New patients who are shifted, lack features, or were followed in another unit of time."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest

import omistrata
from omistrata import InputError, OmicsClassifier, OmicsClusterer, OmicsRegressor, OmicsSurvival
from tests.conftest import ROOT, SHARED, needs_shared

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

GENES = 300
_genes = np.random.default_rng(0)
LEVELS, SPREADS = _genes.uniform(2, 10, GENES), _genes.uniform(0.3, 1, GENES)
LOADINGS, OWN_OFFSETS = _genes.normal(0, 0.35, (4, GENES)), _genes.normal(size=GENES)
MARKERS = np.arange(GENES) < 30


def patients(count, seed, rare=0):
    """log2(1 + expression) and outcomes. The first `rare` patients are of an extreme subtype."""
    random = np.random.default_rng(seed)
    trait = random.normal(size=count)
    z = random.normal(size=(count, 4)) @ LOADINGS + random.normal(size=(count, GENES)) + 0.6 * np.outer(trait, MARKERS)
    z[:rare, -60:] += 3
    ids = [f"S{seed}x{at:03d}" for at in range(count)]
    time, end = random.exponential(1000 * np.exp(-trait)), random.uniform(200, 4000, count)
    outcomes = {"subtype": np.where(trait > 0, "b", "a"), "amount": trait + random.normal(0, 0.1, count)}
    outcomes |= {"os_days": np.minimum(time, end), "os_event": (time <= end).astype(int)}
    x = pd.DataFrame(np.maximum(LEVELS + SPREADS * z, 0), ids, [f"g{at}" for at in range(GENES)])
    return x, pd.DataFrame(outcomes, ids)


(X, Y), (NEW, TRUTH) = patients(160, 1, rare=6), patients(120, 2)
SHIFTS = {
    "constant": lambda x: x + 1,
    "factor before the log": lambda x: np.log2(1 + 0.35 * (2**x - 1)),
    "natural log": lambda x: x * np.log(2),
    "by spread": lambda x: x + 0.8 * (X.quantile(0.9) - X.quantile(0.1)) / 2.56,
}


@pytest.fixture(scope="module")
def classifier():
    return OmicsClassifier().fit(X, Y["subtype"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new_patients")
    X.T.rename_axis("gene").to_csv(folder / "rna.tsv", sep="\t")
    Y.rename_axis("sample").to_csv(folder / "clinical.tsv", sep="\t")
    task = {"type": "survival", "time": "os_days", "event": "os_event", "follow_up": 3000, "times": [700]}
    study = {"omics": {"rna": "rna.tsv"}, "clinical": "clinical.tsv", "tasks": {"risk": task}}
    (folder / "study.yaml").write_text(json.dumps(study | {"validation": {"folds": 2}, "explain": False}))
    return omistrata.run(folder / "study.yaml", folder / "run", engine="local")


@pytest.mark.parametrize("shift", SHIFTS.values(), ids=SHIFTS)
def test_a_shift_is_corrected_for_each_patient_alone(classifier, shift):
    with pytest.warns(UserWarning, match="was corrected"):
        found = classifier.predict_proba(shift(NEW))
    error = (found - classifier.predict_proba(NEW))[:, 1]
    assert abs(error.mean()) < 0.02 and np.abs(error).mean() < 0.05
    assert np.allclose(classifier.predict_proba(shift(NEW.iloc[[7]])), found[7], atol=1e-4)


@pytest.mark.parametrize(
    ("shifted", "cause"),
    [
        (NEW + 0.7 * OWN_OFFSETS * SPREADS, "offset of each feature's own"),
        (NEW + 0.25 * SPREADS, "share a shift"),
        (NEW.head(1) + 3 * OWN_OFFSETS * SPREADS, "another scale"),
        (LEVELS + 0.3 * (NEW - LEVELS), "vary far less"),
    ],
)
def test_what_cannot_be_corrected_is_refused(classifier, shifted, cause):
    with pytest.raises(InputError, match=cause):
        classifier.predict(shifted)


def test_shifted_beta_values_are_refused():
    model = OmicsClassifier().fit(X / 20, Y["subtype"])
    assert model.score(NEW / 20, TRUTH["subtype"]) > 0.8
    for shifted in (NEW / 20 + 0.05, NEW.head(1) / 20 + 0.05):
        with pytest.raises(InputError, match="shift"):
            model.predict(shifted)


@pytest.mark.parametrize(
    "ordinary",
    [
        NEW,
        X,
        NEW.head(1),
        NEW[TRUTH["subtype"] == "b"],
        patients(30, 3, rare=30)[0],
        NEW.iloc[[0] * 8].reset_index(drop=True),
    ],
    ids=["held out", "training", "one patient", "one class", "a rare subtype", "replicates"],
)
def test_ordinary_patients_pass_untouched(classifier, ordinary):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.isfinite(classifier.predict_proba(ordinary)).all()


@needs_shared
def test_fpkm_for_tpm_gives_the_same_calls_or_is_refused(tmp_path):
    folder = SHARED / "formats/reported/predict_fpkm_for_tpm"
    results = omistrata.run(folder / "study.yaml", tmp_path, engine="local")
    tpm, fpkm = (results.predict("t", {"rna": folder / f"new_log_{unit}.tsv"}) for unit in ("tpm", "fpkm"))
    assert tpm["predicted"].tolist() == fpkm["predicted"].tolist() == ["A", "B"] * 10


def test_a_version_1_model_refuses_a_shifted_cohort_and_takes_one_class():
    folder = ROOT / "tests/stored/1"
    rna = omistrata.read_omics(folder / "shards/rna")
    x = pd.DataFrame(rna.to_numpy(), rna.samples, rna.features)
    subtype = pd.read_csv(folder / "clinical.tsv", sep="\t", index_col=0)["subtype"]
    for _, one_class in x.groupby(subtype):
        assert omistrata.predict(folder / "run", "subtype", {"rna": one_class})["predicted"].notna().all()
    with pytest.raises(InputError, match="shifted the same way"):
        omistrata.predict(folder / "run", "subtype", {"rna": x + 0.7 * x.std()})


def absent(x, share=0.4):
    return x.loc[:, np.random.default_rng(4).random(GENES) > share]


def test_absent_features_move_nobody_one_way_and_are_the_same_as_na(run):
    whole, fewer = (run.predict("risk", {"rna": x}) for x in (NEW, absent(NEW)))
    assert abs((fewer["risk_group"] == "high").mean() - (whole["risk_group"] == "high").mean()) < 0.08
    assert abs((fewer["risk"] - whole["risk"]).mean()) < 0.1 * whole["risk"].std()
    pd.testing.assert_frame_equal(run.predict("risk", {"rna": absent(NEW).reindex(columns=NEW.columns)}), fewer)
    alone = run.predict("risk", {"rna": absent(NEW).iloc[[5]]}, reasons=5)
    assert alone["risk"][0] == pytest.approx(fewer["risk"][5], abs=1e-4)
    assert {text.split()[0].removeprefix("rna:") for text in alone["reasons"][0]} <= set(absent(NEW).columns)


def test_without_its_markers_a_model_is_less_sure_and_still_covers(classifier):
    fewer, regressor = NEW.iloc[:, 24:], OmicsRegressor().fit(X, Y["amount"])
    assert classifier.predict_proba(fewer).max(axis=1).mean() < classifier.predict_proba(NEW).max(axis=1).mean() - 0.02
    sets = classifier.predict_table(fewer)["prediction_set"]
    assert np.mean([truth in own for truth, own in zip(TRUTH["subtype"], sets)]) >= 0.88
    whole, found = regressor.predict_table(NEW), regressor.predict_table(fewer)
    assert ((found["upper"] - found["lower"]) > (whole["upper"] - whole["lower"])).all()
    assert TRUTH["amount"].between(found["lower"], found["upper"]).mean() >= 0.82


def test_a_library_is_sized_without_its_absent_genes():
    def counts(x):
        return (2**x * np.random.default_rng(5).uniform(2, 8, (len(x), 1))).round()

    model, new = OmicsRegressor().fit(counts(X), Y["amount"]), counts(NEW)
    fewer = new.mask(np.broadcast_to((LEVELS > 7.5) & ~MARKERS, new.shape))
    assert abs(np.mean(model.predict(fewer) - model.predict(new))) < 0.1


def test_gaps_like_those_of_training_count_as_they_did_there(tmp_path):
    x = X.mask(np.random.default_rng(6).random(X.shape) < 0.1)
    x.T.rename_axis("gene").to_csv(tmp_path / "rna.tsv", sep="\t")
    study = {"omics": {"rna": str(tmp_path / "rna.tsv")}, "tasks": {"t": {"type": "clustering", "groups": 4}}}
    results = omistrata.run(study | {"validation": {"folds": 2}, "explain": False}, tmp_path / "run", engine="local")
    assert results.predict("t", {"rna": x})["cluster"].tolist() == results.embeddings("t")["cluster"].tolist()


def spoiled():
    """Three patients without usable omics: no values, too few, and another scale."""
    x = NEW.copy()
    x.iloc[0], x.iloc[1, 60:], x.iloc[2] = np.nan, np.nan, 2 ** x.iloc[2]
    return x


def test_a_patient_without_usable_omics_gets_no_call(run, classifier, tmp_path):
    found, whole = run.predict("risk", {"rna": spoiled()}, out=tmp_path / "new.csv"), run.predict("risk", {"rna": NEW})
    assert found[["risk", "risk_group", "survival_700"]].head(3).isna().all(axis=None)
    assert found["omics"].map(len).tolist() == [0] * 3 + [1] * (len(NEW) - 3)
    assert np.allclose(found["risk"][3:], whole["risk"][3:], atol=1e-5)
    task = omistrata.evaluate(run.folder, "risk", {"rna": spoiled()}, TRUTH, tmp_path / "out").metrics["tasks"]["risk"]
    assert (task["no_call"], task["patients"]) == (3, len(NEW) - 3)
    assert classifier.predict(spoiled())[:3].tolist() == [None] * 3
    assert classifier.score(spoiled(), TRUTH["subtype"]) == classifier.score(NEW[3:], TRUTH["subtype"][3:])
    assert OmicsClusterer(n_clusters=2).fit(X).predict(spoiled())[:3].tolist() == [-1] * 3
    with pytest.raises(InputError, match="at most 60 of the 300 features"):
        classifier.predict(spoiled().iloc[[1]])


def test_every_door_gives_the_same_output(run, tmp_path):
    x = absent(NEW + 1)
    predicted = run.predict("risk", {"rna": x})
    evaluated = omistrata.evaluate(run.folder, "risk", {"rna": x}, TRUTH, tmp_path).predictions("risk")
    assert np.allclose(evaluated["survival_700"], predicted["survival_700"], atol=1e-5)
    model = OmicsSurvival().fit(X, Y[["os_days", "os_event"]])
    assert abs(np.mean(model.predict(x) - model.predict(NEW))) < 0.1


def scores(run, clinical, out, time="os_days"):
    results = omistrata.evaluate(run.folder, "risk", {"rna": NEW}, clinical, out, columns={"time": time})
    found = results.metrics["tasks"]["risk"]["methods"]["auto"]
    return found["c_index"]["value"], found["brier_700"]["value"]


def test_times_are_converted_where_both_names_state_a_unit(run, tmp_path):
    with pytest.warns(UserWarning, match="from months to days"):
        months = scores(run, TRUTH.assign(OS_MONTHS=TRUTH["os_days"] / 30.4375), tmp_path / "months", "OS_MONTHS")
    assert months == pytest.approx(scores(run, TRUTH, tmp_path / "days"))


@pytest.mark.parametrize("factor", [1 / 365, 1 / 30, 30])
def test_times_in_another_unit_are_refused(run, tmp_path, factor):
    with pytest.raises(InputError, match=r"another unit.*Convert them to days"):
        scores(run, TRUTH.assign(time=TRUTH["os_days"] * factor), tmp_path, "time")


def test_a_short_follow_up_passes(run, tmp_path):
    short = TRUTH.assign(time=TRUTH["os_days"].clip(upper=100), os_event=TRUTH["os_event"] * (TRUTH["os_days"] <= 100))
    assert scores(run, short, tmp_path, "time")[0] > 0.6
