import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from selenium import webdriver

import omistrata
from tests.conftest import quick, table

TRICKY = '<img src=x onerror="console.error(1)"> $x^$ & _a very long name of a subtype, with 日本語'
FORMULA = "=1+1"
# They differ only in the middle, where a shortened label would be cut
LONG = [f"Adenocarcinoma of the lower gastrointestinal tract, {side} side, not otherwise specified" for side in "LR"]
CLASSES = [TRICKY, FORMULA, *LONG, *(f"Class {number}" for number in range(14))]


@pytest.fixture(scope="package")
def browser():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs chromedriver and Chromium")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-sync"]
    flags += ["disable-component-update", "host-resolver-rules=MAP * ~NOTFOUND", *["no-sandbox"] * (os.geteuid() == 0)]
    for flag in flags:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture(scope="package")
def awkward_run(base_study, cohort, tmp_path_factory):
    """18 classes, and markup, formulas and long names wherever a user's text can go."""
    folder = tmp_path_factory.mktemp("awkward")
    clinical = table(cohort / "clinical.tsv").assign(many=np.resize(CLASSES, 120), site=np.resize(LONG, 120))
    clinical.rename(index="@{}".format).to_csv(folder / "clinical.tsv", sep="\t")
    mutation = table(cohort / "mutation.tsv").rename(index="</td></script>{}\x01$".format, columns="@{}".format)
    mutation.to_csv(folder / "mutation.tsv", sep="\t")
    lone = quick("ae-tensor", encoder="pca", head="linear", name="<b>x</b>") | {"search": {"factors": {"rank": 1}}}
    tasks = {
        "many": {"type": "classification", "target": "many", "methods": [lone, {"method": "panel", "size": 3}]},
        "risk": base_study["tasks"]["risk"] | {"covariates": ["age", "site"], "groups": 3},
        "clusters": {"type": "clustering", "groups": 3},
    }
    files = {"omics": {"mutation": folder / "mutation.tsv"}, "clinical": folder / "clinical.tsv"}
    return omistrata.run(base_study | files | {"tasks": tasks, "validation": {"folds": 2}}, folder / "run")


def open_page(browser, folder, width=1280):
    """Open a report, check that it is whole and needs nothing else, and give its text."""
    browser.set_window_size(width, 900)
    browser.get(Path(folder, "report.html").as_uri())
    assert browser.get_log("browser") == []
    assert browser.execute_script("return document.images.length && [...document.images].every(i => i.naturalWidth)")
    assert browser.execute_script("return document.documentElement.scrollWidth <= window.innerWidth")
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    return browser.execute_script("return document.body.innerText")
