import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from selenium import webdriver

import omistrata
from tests.conftest import cli, quick, table

TRICKY = '<img src=x onerror="console.error(1)"> $x^$ & _a very long name of a subtype, with 日本語'


@pytest.fixture(scope="module")
def browser():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs chromedriver and Chromium")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    flags = [
        "headless",
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
    ]
    for flag in [*flags, "disable-sync", "host-resolver-rules=MAP * ~NOTFOUND", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def check(browser, page, width):
    browser.set_window_size(width, 900)
    browser.get(Path(page).as_uri())
    assert browser.get_log("browser") == []
    assert browser.execute_script(
        "return document.images.length && [...document.images].every(one => one.naturalWidth > 0)"
    )
    assert browser.execute_script("return document.documentElement.scrollWidth <= window.innerWidth")
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    return browser.execute_script("return document.body.innerText")


@pytest.mark.parametrize("width", [1280, 380])
def test_the_page_opens_without_errors_or_network(browser, full_run, width):
    text = check(browser, f"{full_run.folder}/report.html", width)
    for phrase in (
        "plain baseline",
        "not for diagnosis",
        "Kaplan-Meier",
        "Core consistency",
        "t-SNE",
        "Calibration",
        "FDR",
    ):
        assert phrase in text


def test_users_text_stays_text_with_18_classes_and_a_rank_of_one(browser, study, cohort, tmp_path):
    clinical = table(cohort / "clinical.tsv").assign(many=np.resize([TRICKY, *(f"Class {n}" for n in range(17))], 120))
    clinical.to_csv(tmp_path / "clinical.tsv", sep="\t")
    table(cohort / "mutation.tsv").rename(index=lambda name: f"</td>{name}\x01$").to_csv(
        tmp_path / "mutation.tsv", sep="\t"
    )
    lone = quick("ae-tensor", encoder="pca", head="linear", name="<b>x</b>") | {"search": {"factors": {"rank": 1}}}
    tasks = {
        "many": {"type": "classification", "target": "many", "methods": [lone]},
        "two": {"type": "classification", "target": "sex"},
        "clusters": {"type": "clustering"},
    }
    study |= {
        "omics": {"mutation": tmp_path / "mutation.tsv"},
        "clinical": tmp_path / "clinical.tsv",
        "tasks": tasks,
        "explain": True,
    }
    omistrata.run(study, tmp_path / "run")
    text = check(browser, tmp_path / "run/report.html", 380)
    assert TRICKY in text and "</td>MUTATION" in text and "<b>x</b>" in text
    assert all(
        ElementTree.parse(path).getroot().tag.endswith("svg") for path in (tmp_path / "run/figures").rglob("*.svg")
    )


def test_the_report_is_redrawn_from_the_saved_tables(full_run, tmp_path):
    run = Path(
        shutil.copytree(
            full_run.folder,
            tmp_path / "run",
            ignore=shutil.ignore_patterns("cache", "shards", "figures", "report.html"),
        )
    )
    assert cli("report", run).returncode == 0
    figures = sorted(Path(full_run.folder, "figures").rglob("*.svg"))
    assert len(figures) > 30
    assert all((run / path.relative_to(full_run.folder)).read_bytes() == path.read_bytes() for path in figures)
