import copy
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

import omistrata
from omistrata.study.task import as_method
from omistrata.tasks import TASK_TYPES
from omistrata.tune_spaces.heads import SAMPLED_HEADS

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=12, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112 - else Ray's workers starve beside other tests

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(
    not (SHARED / "formats").exists(), reason="the public cohorts are not beside the checkout"
)

SMALL = {
    "forest": {"trees": 15},
    "gbdt": {"rounds": 15},
    "svm": {"C": 1},
    "knn": {"neighbours": 5},
    "factors": {"rank": [2, 6], "penalty": 0.01},
}
OMICS = {"rna": 600, "methylation": 300, "mutation": 30}


def quick(method, **options):
    """A published method with a small search. It sets only what applies, whatever the type of task."""
    given = {"method": method} | options
    parsed = as_method(given)
    parts = parsed.searched_parts(TASK_TYPES["regression"])  # whose default heads, unlike forests, suit any outcome
    heads = parsed.heads(TASK_TYPES["regression"])
    small = {"search": {part: SMALL[part] for part in parts if part in SMALL}}
    if parsed.encoder not in ("pca", "nmf"):
        small["epochs"] = 6
    if set(heads) & set(SAMPLED_HEADS):
        small["trials"] = 1
    return small | given


def table(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def omics_of(study):
    return {name: entry["path"] for name, entry in study["omics"].items()}


def cli(*arguments, cwd=None):
    return subprocess.run(
        [sys.executable, "-m", "omistrata", *map(str, arguments)], capture_output=True, text=True, cwd=cwd
    )


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    omistrata.simulate(folder, 120, OMICS)
    return folder


@pytest.fixture(scope="session")
def base_study(cohort):
    return omistrata.Study.read(cohort / "study.yaml").model_dump(exclude_defaults=True) | {"validation": {"folds": 3}}


@pytest.fixture
def study(base_study):
    """One quick classification task."""
    study = copy.deepcopy(base_study) | {"explain": False}
    del study["tasks"]["risk"]
    return study


@pytest.fixture(scope="session")
def full_study(base_study, cohort):
    study = copy.deepcopy(base_study) | {"gene_sets": [str(cohort / "pathways.gmt")]}
    tasks = study["tasks"]
    tasks["subtype"]["methods"] = [
        "auto",
        quick("caem-gbdt", epochs=40),
        quick("stacking", epochs=60),
        quick("ae-tensor", search={part: SMALL[part] for part in ("factors", "forest")}),
        {"method": "panel", "size": 30},
    ]
    tasks["risk"] |= {"methods": ["auto", quick("ae-tensor"), "panel"], "times": [1000], "covariates": ["age", "sex"]}
    tasks["purity"] = {"type": "regression", "target": "purity"}
    tasks["clusters"] = {"type": "clustering", "methods": ["auto", quick("ae-tensor")]}
    return study


@pytest.fixture(scope="session")
def full_run(full_study, tmp_path_factory):
    return omistrata.run(full_study, tmp_path_factory.mktemp("run"), engine="local")


@pytest.fixture
def s3(monkeypatch):
    """An empty bucket on a server of the test's own."""
    import s3fs

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = {
        "ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "ACCESS_KEY_ID": "TESTKEYID",
        "SECRET_ACCESS_KEY": "TESTSECRETVALUE",
    }
    for name, value in (environment | {"DEFAULT_REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        for _ in range(300):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        s3fs.S3FileSystem.clear_instance_cache()
        s3fs.S3FileSystem().mkdir("bucket")
        yield "s3://bucket"
        server.kill()
