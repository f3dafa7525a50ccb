"""The manual's commands and examples, run as they are written."""

import re
import shlex

import pytest
import yaml
from typer.testing import CliRunner

import omistrata
from omistrata.cli.commands import app
from tests.conftest import ROOT, cli

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, text in re.findall(r"```(sh|yaml)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL):
        if language == "yaml":
            (tmp_path / "study.yaml").write_text(text)
        for line in text.splitlines() if language == "sh" else ():
            done = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
            assert done.exit_code == 0, (line, done.output)
    assert omistrata.load("discovery").table("groups", "associations")["column"][0] == "subtype"
    external = omistrata.load("results").metrics["tasks"]["subtype"]["external"]["theirs"]
    assert external["aligned"] == {"rna": "cohort"}
    for scored in (external, omistrata.load("later").metrics["tasks"]["subtype"]):
        assert scored["methods"]["auto"]["accuracy"]["value"] > 0.8


def test_the_python_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks(ROOT / "docs/python.md", "python")), names := {})
    assert len(names["new"]) == 120


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "yaml")], ids=lambda text: text[:12])
def test_every_study_file_is_valid(text, tmp_path):
    (tmp_path / "study.yaml").write_text(text)
    assert list(omistrata.Study.read(tmp_path / "study.yaml").tasks) == list(yaml.safe_load(text)["tasks"])


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], (page, anchor)


def test_the_ray_job_runs_a_real_command():
    job = yaml.safe_load((ROOT / "deploy/rayjob.yaml").read_text())["spec"]
    assert cli(*shlex.split(job["entrypoint"])[1:], "--help").returncode == 0
    assert job["rayClusterSpec"]["authOptions"] == {"mode": "token"}
    assert job["rayClusterSpec"]["workerGroupSpecs"][0]["minReplicas"] == 0
