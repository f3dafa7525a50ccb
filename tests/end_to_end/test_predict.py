import json
import shutil

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import omistrata
from omistrata import InputError
from omistrata.storage import serialisation
from tests.conftest import OMICS, cli, omics_of, table

METHODS = ["auto", "caem-gbdt", "stacking", "ae-tensor", "panel"]


@pytest.fixture(scope="module")
def frames(cohort):
    return {name: table(cohort / f"{name}.tsv").T for name in OMICS}


def proba(found):
    return found.set_index("sample").filter(regex="^p_")


def test_a_saved_model_is_the_one_that_was_trained(full_run, full_study):
    found = full_run.predict("clusters", omics_of(full_study), method="ae-tensor")
    trained = full_run.embeddings("clusters").query("method == 'ae-tensor'")
    assert found["cluster"].tolist() == trained["cluster"].tolist()


@pytest.mark.parametrize("method", METHODS)
def test_order_company_and_extra_features_change_nothing(full_run, full_study, frames, method):
    whole = proba(full_run.predict("subtype", omics_of(full_study), method=method))
    mixed = {name: frame.iloc[::-1, ::-1].assign(unknown=1.0) for name, frame in frames.items()}
    assert np.allclose(proba(full_run.predict("subtype", mixed, method=method)), whole, atol=1e-6)
    patient = frames["mutation"].index.intersection(frames["methylation"].index)[0]
    alone = full_run.predict("subtype", {name: frame.loc[[patient]] for name, frame in frames.items()}, method=method)
    assert np.allclose(proba(alone), whole.loc[[patient]], atol=1e-5)


def test_a_patient_is_predicted_from_the_omics_they_have(full_run, frames, cohort):
    found = full_run.predict("subtype", {"methylation": frames["methylation"]}).set_index("sample")
    assert (found["predicted"] == table(cohort / "clinical.tsv")["subtype"][found.index]).mean() > 0.8


def shap_value(reason):
    return float(reason.split("(")[1][:-1])


@pytest.fixture(scope="module")
def with_every_omics(frames):
    patients = frames["mutation"].index.intersection(frames["methylation"].index)[:6]
    return {name: frame.loc[patients] for name, frame in frames.items()}


@pytest.mark.parametrize(("task", "column"), [("purity", "predicted"), ("risk", "risk")])
def test_the_reasons_of_auto_add_up_to_its_output(full_run, with_every_omics, cohort, task, column):
    """Only of `auto`: attributions through an encoder are made to add up, whatever their gradients."""
    clinical = table(cohort / "clinical.tsv")
    alike = clinical.assign(age=60, sex=clinical["sex"].iloc[0])
    found = full_run.predict(task, with_every_omics, clinical=alike, method="auto", reasons=sum(OMICS.values()))
    baseline = found[column] - [sum(map(shap_value, reasons)) for reasons in found["reasons"]]
    assert np.ptp(baseline) < 0.01 * np.ptp(found[column])  # reasons are rounded to three digits


@pytest.mark.parametrize("method", METHODS)
def test_reasons_name_features_of_the_patient_largest_first(full_run, with_every_omics, method):
    few, many = (full_run.predict("subtype", with_every_omics, method=method, reasons=count) for count in (3, 50))
    features = {f"{name}:{feature}" for name, frame in with_every_omics.items() for feature in frame}
    for leading, reasons in zip(few["reasons"], many["reasons"]):
        sizes = [abs(shap_value(reason)) for reason in reasons]
        assert len(leading) == 3 and list(leading) == list(reasons[:3]) and sizes == sorted(sizes, reverse=True)
        assert {reason.split(" (")[0] for reason in reasons} <= features


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("rna", lambda x: 2**x, "another scale"),
        ("rna", lambda x: (x - x.mean()) / x.std(), "another scale"),
        ("methylation", lambda x: np.log2(x / (1 - x)), "between 0 and 1"),
        ("rna", lambda x: x.iloc[:, :200], "200 of the 600 features"),
    ],
)
def test_another_scale_or_too_few_features_is_refused(full_run, frames, name, change, message):
    with pytest.raises(InputError, match=message):
        full_run.predict("subtype", {name: change(frames[name])})


def test_partial_coverage_and_one_odd_sample_are_reported(full_run, frames):
    rna = frames["rna"].iloc[:, :480].copy()
    rna.iloc[0] = 2 ** rna.iloc[0]
    with pytest.warns(UserWarning) as caught:
        found = full_run.predict("subtype", {"rna": rna, "methylation": frames["methylation"]})
    assert "80.0%" in str(caught[0].message) and "P00001" in str(caught[1].message)
    assert "rna" not in found["omics"][0] and "rna" in found["omics"][1]


def test_covariates_are_needed_and_used(full_run, frames, cohort):
    with pytest.raises(InputError, match="covariates 'age'"):
        full_run.predict("risk", frames)
    clinical = table(cohort / "clinical.tsv")
    young, old = (full_run.predict("risk", frames, clinical=clinical.assign(age=age)) for age in (40, 80))
    assert (old["risk"] > young["risk"]).all() and (old["survival_1000"] < young["survival_1000"]).all()


def test_a_model_works_alone_and_spreadsheets_get_text(full_run, frames, tmp_path):
    model = shutil.copytree(f"{full_run.folder}/tasks/subtype/model", tmp_path / "model")
    frames["rna"].rename({"P00001": "=1+1"}).head(3).to_csv(tmp_path / "rna.csv")
    done = cli("predict", model, "--omics", f"rna={tmp_path}/rna.csv", "--out", tmp_path / "new.csv", "--reasons", 2)
    found = pd.read_csv(tmp_path / "new.csv")
    assert "100.0%" in done.stderr and found["sample"][0] == "'=1+1" and found["reasons"][0].count("|") == 1
    assert {path.suffix for path in model.iterdir()} == {".json", ".safetensors"}
    (model / "model-0.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="corrupt"):
        omistrata.predict(model, None, frames)


@pytest.mark.parametrize(
    "name", ["os.system", "matrix.Matrix", "serialisation.Kind", "..storage.shards.Shards", "lens.np"]
)
def test_loading_builds_nothing_but_records(name):
    structure = json.dumps({"record": name, "fields": {}}).encode()
    with pytest.raises(ValueError, match="record"):
        serialisation.from_bytes(safetensors.numpy.save({"structure": np.frombuffer(structure, np.uint8)}))


@pytest.fixture(scope="module")
def external(tmp_path_factory):
    omistrata.simulate(folder := tmp_path_factory.mktemp("external"), 70, OMICS, seed=1)
    return {name: table(folder / f"{name}.tsv").T for name in OMICS}, table(folder / "clinical.tsv")


@pytest.mark.parametrize("task", ["subtype", "risk"])
def test_evaluate_scores_an_external_cohort(full_run, external, tmp_path, task):
    clinical = external[1].assign(subtype=["E"] * 5 + list(external[1]["subtype"][5:]))
    results = omistrata.evaluate(full_run.folder, task, external[0], clinical, tmp_path, warn=lambda _: None)
    scores, found = results.metrics["tasks"][task]["methods"]["auto"], results.predictions(task).head(70)
    assert scores.keys() == full_run.metrics["tasks"][task]["methods"]["auto"].keys()
    if task == "subtype":
        right = (found["predicted"] == clinical["subtype"].to_numpy()).mean()
        assert scores["accuracy"]["value"] == pytest.approx(right) and 0.75 < right < 0.93
    assert "nothing was refitted" in (tmp_path / "report.html").read_text()


def test_training_patients_never_pass_for_external_ones(full_run, frames, external, cohort, tmp_path):
    clinical = table(cohort / "clinical.tsv").add_prefix("old", axis=0)
    rna = frames["rna"].add_prefix("old", axis=0)
    omistrata.evaluate(full_run.folder, "subtype", {"rna": rna}, clinical, tmp_path / "own")
    assert "On its own training patients" in (tmp_path / "own/report.html").read_text()
    mixed = {"rna": pd.concat([rna, external[0]["rna"]])}, pd.concat([clinical, external[1]])
    with pytest.warns(UserWarning, match="left out 120 patients"):
        results = omistrata.evaluate(full_run.folder, "subtype", *mixed, tmp_path / "mixed")
    assert results.metrics["tasks"]["subtype"]["patients"] == 70


@pytest.mark.parametrize("change", [{"age": lambda x: 365 * x["age"]}, {"sex": lambda x: x["sex"].str[0]}])
def test_covariates_in_other_units_are_refused(full_run, external, change):
    with pytest.raises(InputError, match="same units or words"):
        full_run.predict("risk", external[0], clinical=external[1].assign(**change))
