"""The Ray engine, through the command line, with a real Ray and an S3 server on loopback."""

import ipaddress
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import s3fs
import yaml

import omistrata
from tests.conftest import cli, omics_of, quick


@pytest.fixture(scope="module")
def case(base_study, tmp_path_factory):
    """A study that needs Data, Train and Tune, and its results in-process."""
    folder = tmp_path_factory.mktemp("ray")
    subtype = base_study["tasks"]["subtype"] | {"methods": ["auto", quick("caem-gbdt", trials=3)]}
    study = base_study | {"tasks": {"subtype": subtype}, "explain": False}
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    return folder / "study.yaml", study, omistrata.run(study, folder / "local", engine="local")


def proba(results):
    return results.predictions("subtype").filter(regex="^p_").to_numpy()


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


def test_ray_writes_to_s3_what_the_local_engine_finds(case, s3):
    path, study, local = case
    done = cli("run", path, "--out", f"{s3}/run", "--engine", "ray")
    assert done.returncode == 0, done.stderr
    assert all(re.fullmatch(r"\w+ +[\d.]+ s", line) for line in done.stderr.splitlines()), done.stderr
    results = omistrata.load(f"{s3}/run")
    assert results.manifest["engine"] == "ray" and np.abs(proba(results) - proba(local)).max() < 1e-3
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
    for title in ("ray::Map", "ray::RayTrainWorker", "ray::ImplicitFunc"):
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
