"""Networks on devices other than the CPU, and their checkpoints."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch

from omistrata.actors import monitor
from omistrata.devices import usable_device
from omistrata.models.encoders import EncoderConfig, train_autoencoder
from omistrata.models.hardware import Hardware
from omistrata.models.neural import autoencoders, training
from omistrata.models.neural.modules import build
from omistrata.storage.cache import Cache
from omistrata.storage.records import digest
from omistrata.tune_spaces.networks import Schedule
from tests.models.test_networks import cuda, planted_omics

NETWORKS = {
    "sae": EncoderConfig(("a",), "sae", ((32, 16, 4),), dropout=0.2, epochs=12),
    "vae": EncoderConfig(("a",), "vae", ((32, 16, 4),), attention="spatial-channel", dense=True, epochs=12),
    "cae": EncoderConfig(("a",), "cae", ((512, 64),), attention="channel-spatial", epochs=12),
}
every_network = pytest.mark.parametrize("config", NETWORKS.values(), ids=NETWORKS)
every_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])


def weights(config, device, follower=None):
    trained = train_autoencoder(config, planted_omics(0), 0, Hardware(device), monitor=follower)
    return digest([[value.numpy() for value in trained.module.state_dict().values()], trained.curves])


class EpochsDoneError(Exception):
    pass


def train_on_meta(config, monkeypatch):
    """The meta device has shapes and no values, so all that needs a value is stubbed. It refuses a CPU tensor."""
    settings = {"kind": config.kind, "inputs": 12, "outputs": 12, "widths": list(config.widths[0])}
    module = build("autoencoder", settings | {"dropout": config.dropout, "attention": config.attention}, 0)
    monkeypatch.setattr(torch, "Generator", lambda _, real=torch.Generator: real("cpu"))
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(
        torch.optim, "Adam", lambda *given, fused, real=torch.optim.Adam, **named: real(*given, **named)
    )
    monkeypatch.setattr(training, "float", lambda _: 1.0, raising=False)
    monkeypatch.setattr(module, "cpu", lambda: module)
    training.train(module, training.InMemory([planted_omics(0).values], 0), Schedule(epochs=2), 0, Hardware("meta"))
    return module


@every_network
def test_every_tensor_of_training_is_on_the_device(config, monkeypatch):
    assert {parameter.device.type for parameter in train_on_meta(config, monkeypatch).parameters()} == {"meta"}


def test_a_stray_cpu_tensor_fails_that_test(monkeypatch):
    monkeypatch.setattr(autoencoders.Noise, "forward", lambda _, x: x + torch.zeros(x.shape))
    with pytest.raises(RuntimeError, match="device"):
        train_on_meta(NETWORKS["cae"], monkeypatch)


def test_a_gpu_without_kernels_leaves_the_work_to_the_cpu(monkeypatch):
    def no_kernels(*_, device=None, real=torch.ones, **named):
        if device == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nDetails")
        return real(*_, device=device, **named)

    monkeypatch.setattr(torch, "ones", no_kernels)
    usable_device.cache_clear()
    with pytest.warns(UserWarning, match="no kernel image.*the CPU does its work"):
        assert weights(NETWORKS["sae"], "cuda") == weights(NETWORKS["sae"], "cpu")
    usable_device.cache_clear()


@cuda
@every_network
def test_cuda_repeats_itself(config):
    assert weights(config, "cuda") == weights(config, "cuda")


@every_device
@every_network
def test_a_killed_fit_resumes_from_its_checkpoint_to_the_same_weights(config, device, tmp_path, monkeypatch):
    def listen(figures, last):
        epochs.append(figures["epoch"])
        if figures["epoch"] == last:
            raise EpochsDoneError

    def fit(last):
        with monitor.running(monitor.RunningJob(Cache(str(tmp_path)).entry("a fit"), partial(listen, last=last))):
            return weights(config, device, monitor.JobMonitor())

    monkeypatch.setattr(monitor, "CHECKPOINT_SECONDS", 0)
    epochs = []
    with pytest.raises(EpochsDoneError):
        fit(last=6)
    assert fit(last=None) == weights(config, device)
    assert epochs[:8] == [1, 2, 3, 4, 5, 6, 6, 7]


def test_a_short_fit_writes_no_checkpoint(tmp_path):
    losses = []
    with monitor.running(monitor.RunningJob(Cache(str(tmp_path)).entry("a fit"), losses.append)):
        weights(NETWORKS["sae"], "cpu", monitor.JobMonitor())
    assert not list(tmp_path.iterdir()) and np.all(np.diff([figures["loss"] for figures in losses][::5]) < 0)
