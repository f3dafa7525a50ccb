"""The usual ways of doing the same work. Nothing here imports omistrata."""

import sys
import time
from itertools import pairwise

import numpy as np


def dense_autoencoder(x, widths, epochs):
    """Plain PyTorch: ReLU layers, fused Adam, batches of 128."""
    import torch

    torch.manual_seed(0)
    sizes = [x.shape[1], *widths, *widths[-2::-1], x.shape[1]]
    layers = [part for a, b in pairwise(sizes) for part in (torch.nn.Linear(a, b), torch.nn.ReLU())]
    network, x = torch.nn.Sequential(*layers[:-1]), torch.from_numpy(x)
    optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(128):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(network(x[rows]), x[rows]).backward()
            optimiser.step()
    return network


def plain_fit(path):
    """Prints the seconds of the fit alone, without imports, reading or scaling."""
    x = np.load(path)
    x = np.ascontiguousarray((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-6))
    dense_autoencoder(x[:8, :8].copy(), [4, 2], 1)
    start = time.perf_counter()
    dense_autoencoder(x, [1024, 512, 256], 10)
    print(time.perf_counter() - start)


def read_csv(*paths):
    import pandas as pd

    start = time.perf_counter()
    for path in paths:
        pd.read_csv(path, sep="\t", index_col=0)
    print(time.perf_counter() - start)


def load_cohort(clinical, paths):
    """The clinical table, and each omics as patients × features with NaN rows for those who lack it."""
    import pandas as pd

    table = pd.read_csv(clinical, sep="\t", index_col=0)
    return table, [
        pd.read_csv(path, sep="\t", index_col=0).T.reindex(table.index).to_numpy(np.float32) for path in paths
    ]


def standardised(x, train):
    import warnings

    with warnings.catch_warnings(action="ignore"):
        return ((x - np.nanmean(x[train], axis=0)) / (np.nanstd(x[train], axis=0) + 1e-6)).clip(-5, 5)


def mofa(clinical, *paths):
    """Five fits of 15 factors, with mofapy2's defaults. Prints the seconds after each."""
    import contextlib
    import io

    from mofapy2.run.entry_point import entry_point

    table, omics = load_cohort(clinical, paths)
    start = time.perf_counter()
    for fold in range(1, 6):
        train = (table["fold"] != fold).to_numpy()
        with contextlib.redirect_stdout(io.StringIO()):
            model = entry_point()
            model.set_data_matrix(
                [[standardised(x, train)[train].astype(float)] for x in omics], likelihoods=["gaussian"] * len(omics)
            )
            model.set_model_options(factors=15)
            model.set_train_options(convergence_mode="fast", seed=1, quiet=True)
            model.build()
            model.run()
        print(time.perf_counter() - start, flush=True)


def empty_ray_job():
    """Start Ray; then one Data pass, one Train fit and one Tuner, each doing nothing."""
    import os
    import tempfile

    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.1"}
    os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    from unittest.mock import patch

    import ray
    from ray import data, train, tune
    from ray.train.torch import TorchTrainer

    with patch("ray._private.node.Node.start_api_server"):  # it would ask cloud metadata addresses
        ray.init("local", num_cpus=2, include_dashboard=False)
    data.range(2, override_num_blocks=2).map(lambda row: row).take_all()
    with tempfile.TemporaryDirectory() as folder:
        TorchTrainer(
            lambda: None,
            scaling_config=train.ScalingConfig(num_workers=2),
            run_config=train.RunConfig(storage_path=folder),
        ).fit()
        settings = tune.TuneConfig(num_samples=4, reuse_actors=True)
        tune.Tuner(lambda _: {"loss": 0}, tune_config=settings, run_config=tune.RunConfig(storage_path=folder)).fit()
    ray.shutdown()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
