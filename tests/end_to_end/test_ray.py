"""The Ray engine, through the command line, with a real Ray and an S3 server on loopback."""

import ipaddress
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
import s3fs
import yaml

import omistrata
from tests.conftest import cli, omics_of, quick


def make_case(base_study, folder, trials):
    """A study that needs Data, Train and Tune, and its results in-process."""
    subtype = base_study["tasks"]["subtype"] | {"methods": ["auto", quick("caem-gbdt", trials=trials, inner_folds=2)]}
    study = base_study | {"tasks": {"subtype": subtype}, "validation": {"folds": 2}}
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    return folder / "study.yaml", study, omistrata.run(study, folder / "local", engine="local")


@pytest.fixture(scope="module")
def case(base_study, tmp_path_factory):
    return make_case(base_study, tmp_path_factory.mktemp("ray"), trials=2)


def proba(results):
    return results.predictions("subtype").filter(regex="^p_").to_numpy()


def cli_after(code, *arguments):
    command = [sys.executable, "-c", f"{code}\nfrom omistrata.cli.commands import main; main()", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def start(study, out, *before, engine="ray"):
    command = [*before, sys.executable, "-m", "omistrata", "run", study, "--out", out, "--engine", engine]
    return psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def worker(driver, title):
    """The first of the driver's processes to carry this title."""
    while driver.poll() is None:
        for child in driver.children(recursive=True):
            try:
                if title in " ".join(child.cmdline()):
                    return child
            except psutil.Error:
                continue
        time.sleep(0.02)
    pytest.fail(f"no {title} appeared:\n{driver.stdout.read()}")


def test_ray_writes_to_s3_what_the_local_engine_finds(base_study, tmp_path, s3):
    path, study, local = make_case(base_study, tmp_path, trials=17)  # an adaptive search
    in_parts = "import omistrata.pipelines.ingest_parts as parts; parts.PART_BYTES = 50_000"
    done = cli_after(in_parts, "run", path, "--out", f"{s3}/run", "--engine", "ray")
    assert done.returncode == 0, done.stderr
    assert all(re.fullmatch(r"\w+ +[\d.]+ s", line) for line in done.stderr.splitlines()), done.stderr
    results = omistrata.load(f"{s3}/run")
    assert results.manifest["engine"] == "ray" and np.array_equal(proba(results), proba(local))
    for name in ("search", "curves", "biomarkers"):
        pd.testing.assert_frame_equal(results.table("subtype", name), local.table("subtype", name))
    logs = s3fs.S3FileSystem().cat("bucket/run/ray_results/*/*/result.json")
    trials = [json.loads(log.splitlines()[-1]) for log in logs.values()]
    search = local.table("subtype", "search")
    assert len(trials) == len(search) == 3 * 17 and len({trial["config"]["learning_rate"] for trial in trials}) > 10
    assert set(search["loss"].dropna()) <= {trial["loss"] for trial in trials}
    ours, theirs = (one.predict("subtype", omics_of(study), method="caem-gbdt") for one in (results, local))
    assert np.allclose(ours["p_A"], theirs["p_A"], atol=1e-3)
    assert not any(
        re.search(b"TESTSECRETVALUE|TESTKEYID", data)
        for data in s3fs.S3FileSystem().cat("bucket", recursive=True, on_error="omit").values()
    )


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_local_ray_listens_on_and_contacts_only_loopback(case, tmp_path):
    trace = [
        "strace",
        "--seccomp-bpf",
        "-f",
        "-qq",
        "-yy",
        "-e",
        "trace=connect,listen,sendto",
        "-o",
        tmp_path / "calls",
    ]
    driver = start(case[0], tmp_path / "run", *trace)
    assert "Report:" in driver.communicate()[0]
    calls = (tmp_path / "calls").read_text()
    contacted = re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls)
    listening = re.findall(r"listen\(\d+<TCP(?:v6)?:\[\[?([^\]]*?)\]?:\d+\]", calls)
    assert contacted and len(listening) == len(re.findall(r"listen\(\d+<TCP", calls)) > 0
    assert all(
        ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback for address in {*contacted, *listening}
    )


def test_killed_workers_change_nothing(case, tmp_path):
    driver = start(case[0], tmp_path)
    for title in ("ray::ReadParquetShards", "ray::RayTrainWorker", "ray::ImplicitFunc"):
        worker(driver, title).kill()
    assert "Report:" in driver.communicate()[0]
    assert np.array_equal(proba(omistrata.load(tmp_path)), proba(case[2]))


def test_ctrl_c_leaves_no_process_and_a_killed_run_resumes(case, tmp_path):
    driver = start(case[0], tmp_path)
    worker(driver, "ray::RayTrainWorker")
    children = driver.children(recursive=True)
    driver.send_signal(signal.SIGINT)
    assert driver.wait(60) != 0 and "Traceback" not in driver.stdout.read()
    assert not [one for one in psutil.wait_procs(children, 15)[1] if one.status() != psutil.STATUS_ZOMBIE]
    stored, driver = len(os.listdir(tmp_path / "cache/results")), start(case[0], tmp_path, engine="local")
    while len(os.listdir(tmp_path / "cache/results")) < stored + 15:
        time.sleep(0.01)
    driver.kill()
    driver.communicate()
    with pytest.raises(omistrata.InputError, match="not finished"):
        omistrata.load(tmp_path)
    resumed = omistrata.run(case[1], tmp_path, engine="local")
    assert resumed.manifest["results"]["reused"] > stored and np.array_equal(proba(resumed), proba(case[2]))


ERRORS = """
import pytest
from omistrata import InputError
from omistrata.actors.choice import open_engine
from omistrata.actors.graph import Call, Job
from omistrata.pipelines.execution.runner import Runner
from omistrata.storage.cache import Cache
from omistrata.study.compute import Resources
from omistrata.threads import cores

def fail(error):
    with open(f"{folder}/calls", "a") as calls:
        calls.write("x")
    raise error

def threads():
    import polars, sklearn.manifold, threadpoolctl
    return {cores(), polars.thread_pool_size(), *(one["num_threads"] for one in threadpoolctl.threadpool_info())}

cache = Cache(f"{folder}/cache")
with open_engine("ray", None, Resources(), cache, 0, pytest.fail) as engine:
    runner = Runner(engine, cache)
    for kind in ("plain", "network", "trial"):
        job = Job("test", "fold 3", Call(fail, KeyError("cause")), kind=kind, stored=True, settings=Call(dict))
        with pytest.raises(KeyError, match="cause") as raised:
            runner.compute(job)
        shown = "".join(__import__("traceback").format_exception(raised.value))
        assert "while working on fold 3" in shown and "in fail" in shown, shown
    with pytest.raises(InputError) as raised:
        runner.compute(Job("test", "fold 3", Call(fail, InputError("Mend the file."))))
    assert str(raised.value) == "Mend the file."
    assert runner.compute(Job("test", "the threads", Call(threads))) == {1}
"""


def test_an_error_surfaces_with_its_cause_and_its_job_is_not_run_again(tmp_path):
    done = subprocess.run([sys.executable, "-c", f"folder = {str(tmp_path)!r}{ERRORS}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "calls").read_text() == "xxxx"


def test_a_request_that_can_never_be_met_fails_at_once(case, tmp_path):
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(case[1] | {"resources": {"gpus": 64}}))
    done = cli("run", tmp_path / "study.yaml", "--out", tmp_path, "--engine", "ray")
    assert done.returncode == 2 and "room for 0" in done.stderr


def test_two_replicas_train_one_dense_network_from_ray_data(base_study, tmp_path):
    subtype = base_study["tasks"]["subtype"] | {
        "methods": [quick("ae-tensor", solver="dense", head="linear", omics=["rna"], epochs=12)]
    }
    study = base_study | {
        "tasks": {"subtype": subtype},
        "explain": False,
        "validation": {"test_fraction": 0.3},
        "resources": {"replicas": 2},
    }
    code = (
        f"import omistrata, omistrata.pipelines.training.folds as f; f.DENSE_IN_MEMORY = 1000; "
        f"omistrata.run({study!r}, {str(tmp_path)!r}); "
        "import signal; assert signal.getsignal(signal.SIGINT) is signal.default_int_handler"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    results = omistrata.load(tmp_path)
    curve = results.table("subtype", "curves").query("fold == 'final'")["training"]
    assert results.manifest["hardware"]["replicas"] == 2 and curve.iloc[-1] < 0.95 * curve.iloc[0]
