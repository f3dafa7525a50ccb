"""A several-node Ray cluster and a SeaweedFS S3 server, both on loopback: failures, and workers.

Needs `weed` on the PATH. The full-disk case mounts a small tmpfs, and so needs root.
"""

import contextlib
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from omistrata.actors.on_ray.start import LOOPBACK

os.environ |= LOOPBACK | {
    "AWS_ACCESS_KEY_ID": "benchmark",
    "AWS_SECRET_ACCESS_KEY": "benchmark-secret",
    "NO_PROXY": "127.0.0.1",
}
os.environ |= {
    "AWS_ENDPOINT_URL": "http://127.0.0.1:8333",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
os.environ |= {
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_worker_niceness": "0",
}
os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(16).hex()}

import numpy as np
import psutil
import s3fs
import yaml
from ray.cluster_utils import Cluster

import omistrata
from benchmarks.measure import OMISTRATA, cohort, fresh, main, measure, saved, simulated, stages

NODE = {"num_cpus": 1, "object_store_memory": 3 * 2**30}  # a test cluster's default, 150 MB, spills all the time
SEARCH = {"method": "caem-gbdt", "trials": 3, "epochs": 30}


class Store:
    def __init__(self, options):
        self.folder = fresh(options, "weed")
        self.folder.mkdir()
        keys = {"accessKey": os.environ["AWS_ACCESS_KEY_ID"], "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"]}
        (self.folder / "s3.json").write_text(
            json.dumps({"identities": [{"name": "a", "credentials": [keys], "actions": ["Admin"]}]})
        )
        self.server = self._start(  # at low priority, because SeaweedFS 4.18 keeps a core busy after its first write
            "nice -n 12 weed server -dir=. -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=256 "
            "-volume.max=100 -filer -ip=127.0.0.1",
            8888,
        )
        self.open()
        s3fs.S3FileSystem().mkdir("bucket")

    def open(self):
        self.gateway = self._start("weed s3 -filer=127.0.0.1:8888 -port=8333 -port.iceberg=0 -config=s3.json", 8333)

    def _start(self, command, port):
        process = subprocess.Popen(
            [*command.split(), "-ip.bind=127.0.0.1"],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while process.poll() is None:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    return process
            time.sleep(0.1)
        raise RuntimeError(f"{command} stopped")

    def close(self):
        for process in (self.gateway, self.server):
            process.kill()
            process.wait()


@contextlib.contextmanager
def cluster_of(nodes, dashboard=False):
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, HOME=home):
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # without it, Ray asks cloud metadata addresses
        yield from _cluster(nodes, dashboard)


def _cluster(nodes, dashboard):
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": dashboard})
    try:
        for _ in range(nodes):
            cluster.add_node(**NODE)
        yield cluster
    finally:
        cluster.shutdown()


def on_s3(patients, omics, methods):
    path = omistrata.simulate("s3://bucket/cohort", patients, omics)
    with s3fs.S3FileSystem().open(path) as file:
        study = yaml.safe_load(file)
    study["tasks"] = {"subtype": study["tasks"]["subtype"] | {"methods": methods}}
    study["validation"] = {"folds": 3}
    s3fs.S3FileSystem().pipe(path, yaml.safe_dump(study, sort_keys=False).encode())
    return path


def proba(out):
    return omistrata.load(out).predictions("subtype").filter(regex="^p_").to_numpy()


def busy(cluster, driver, title):
    """A worker of this cluster with this title, and its node."""
    while driver.poll() is None:
        for node in cluster.worker_nodes:
            for child in psutil.Process(node.all_processes["raylet"][0].process.pid).children(True):
                with contextlib.suppress(psutil.Error):
                    if title in " ".join(child.cmdline()):
                        return child, node
        time.sleep(0.1)
    raise RuntimeError(f"the run ended before any {title} started")


def failures(options):
    with contextlib.closing(Store(options)) as store, cluster_of(options.workers) as cluster:
        study = on_s3(150, {"rna": 600, "methylation": 80_000}, ["auto", SEARCH])  # two parts of text
        omistrata.run(study, "s3://bucket/calm", engine="local")

        def start(name):
            command = [*OMISTRATA, "run", study, "--out", f"s3://bucket/{name}", "--ray-address", cluster.address]
            return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

        def verdict(name, driver):
            log = driver.communicate()[0]
            same = driver.returncode == 0 and np.array_equal(proba(f"s3://bucket/{name}"), proba("s3://bucket/calm"))
            print(
                f"{name}: {'identical predictions' if same else 'FAILED ' + log}",
                *(line for line in log.splitlines() if "interrupted" in line),
                flush=True,
            )

        driver = start("a-node-killed-in-each-of-ingest-data-train-and-tune")
        for title in ("ray::ingest", "ray::ReadParquetShards", "ray::RayTrainWorker", "ray::ImplicitFunc"):
            cluster.remove_node(busy(cluster, driver, title)[1], allow_graceful=False)
            cluster.add_node(**NODE)
        verdict("a-node-killed-in-each-of-ingest-data-train-and-tune", driver)

        driver = start("workers-killed-and-s3-down-for-ten-seconds")
        for title in ("ray::ingest", "ray::ReadParquetShards"):
            busy(cluster, driver, title)[0].kill()
        busy(cluster, driver, "ray::ImplicitFunc")
        store.gateway.kill()
        store.gateway.wait()
        down = time.monotonic()
        time.sleep(10)
        store.open()
        print(f"S3 was down for {time.monotonic() - down:.0f} s")
        verdict("workers-killed-and-s3-down-for-ten-seconds", driver)

        draw = random.Random(0)
        for kill in range(20):  # later kills come later, so that every stage is met
            driver = start("the-driver-killed-20-times")
            with contextlib.suppress(subprocess.TimeoutExpired):
                driver.wait(draw.uniform(0.5, 3 + 0.9 * kill))
                print(f"the run finished before kill {kill + 1}")
                s3fs.S3FileSystem().rm("bucket/the-driver-killed-20-times", recursive=True)
            driver.kill()
        verdict("the-driver-killed-20-times", start("the-driver-killed-20-times"))


def job(options):
    """`ray job submit`, with the study, its files and its output all on S3. Needs ray[default]."""
    with contextlib.closing(Store(options)), cluster_of(options.workers, dashboard=True) as cluster:
        study = on_s3(150, {"rna": 600}, ["auto"])
        submit = [
            Path(sys.executable).with_name("ray"),
            "job",
            "submit",
            "--address",
            f"http://{cluster.head_node.webui_url}",
        ]
        measure(*submit, "--", *OMISTRATA, "run", study, "--out", "s3://bucket/job")
        omistrata.run(study, "s3://bucket/calm", engine="local")
        same = np.array_equal(proba("s3://bucket/job"), proba("s3://bucket/calm"))
        print(
            f"engine {omistrata.load('s3://bucket/job').manifest['engine']}:",
            "identical predictions" if same else "FAILED",
        )


def full_disk(options):
    study, disk = saved(options, simulated(options, 150, {"rna": 3000})), fresh(options, "disk")
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", disk], check=True)
    try:
        stopped = subprocess.run([*OMISTRATA, "run", study, "--out", disk], capture_output=True, text=True)
        print(f"status {stopped.returncode}: {stopped.stderr.splitlines()[-1]}")
        subprocess.run(["mount", "-o", "remount,size=200m", disk], check=True)
        omistrata.run(study, disk)
        omistrata.run(study, calm := fresh(options, "run"))
        print("once freed:", "identical predictions" if np.array_equal(proba(disk), proba(calm)) else "FAILED")
    finally:
        subprocess.run(["umount", disk], check=True)


def workers(options):
    """The stages whose work is arithmetic, on one worker and on several."""
    study = simulated(options, 616, {"methylation": 335_854, "rna": 20_155, "mirna": 823, "cnv": 69}) | {
        "explain": False
    }
    study["validation"], spent = {"repeats": 5}, []
    for count in (1, options.workers):
        with cluster_of(count) as cluster:
            measure(
                *OMISTRATA,
                "run",
                saved(options, study),
                "--out",
                out := fresh(options, "run"),
                "--ray-address",
                cluster.address,
            )
        spent.append(omistrata.load(out).manifest["stage_seconds"])
        print(f"{count} workers: {stages(omistrata.load(out))}", flush=True)
    print({stage: round(spent[0][stage] / spent[1][stage], 2) for stage in ("project", "fit")})


def end_to_end(options):
    """caem-gbdt on a Ray of its own, into S3: the real glioblastoma cohort, and the tensor paper's size."""
    task = {"subtype": {"type": "classification", "target": "subtype", "methods": ["caem-gbdt"]}}
    wide = simulated(options, 616, {"methylation": 335_854, "rna": 20_155, "mirna": 823, "cnv": 69}) | {"tasks": task}
    with contextlib.closing(Store(options)):
        for name, study in (("gbm_213", cohort(options, "gbm_213", tasks=task)), ("wide", wide)):
            measured = measure(
                *OMISTRATA, "run", saved(options, study), "--out", out := f"s3://bucket/{name}", "--engine", "ray"
            )
            results = omistrata.load(out)
            found = results.predict("subtype", {"mirna": study["omics"]["mirna"]})
            print(
                f"{name}: {measured.seconds:.0f} s, accuracy "
                f"{results.metrics['tasks']['subtype']['methods']['caem-gbdt']['accuracy']['value']:.3f}, "
                f"{len(found)} patients predicted\n  {stages(results)}",
                flush=True,
            )


if __name__ == "__main__":
    main(__doc__, failures, job, full_disk, workers, end_to_end)
