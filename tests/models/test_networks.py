import subprocess
import sys

import numpy as np
import pytest
import shap
import torch
from scipy.optimize import nnls

from omistrata.explain.shapley import explain_latents
from omistrata.models.encoders import EncoderConfig, fit_encoder, join, train_autoencoder
from omistrata.models.hardware import Hardware
from omistrata.models.multi_omics_encoder import MultiOmicsEncoder
from omistrata.models.neural.modules import build
from omistrata.models.neural.network import Network
from omistrata.models.training_set import ModalityData, PatientData

EVERY = np.arange(12)
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def planted_omics(seed):
    random = np.random.default_rng(seed)
    z = random.normal(size=(200, 3)) @ random.normal(size=(3, 12)) + 0.3 * random.normal(size=(200, 12))
    z = ((z - z.mean(axis=0)) / z.std(axis=0)).astype(np.float32)
    return ModalityData(
        12, "continuous", np.ones(200, bool), z @ np.linalg.svd(z)[2].T, (z**2).sum(axis=1), 12, EVERY, z
    )


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize(
    "hardware",
    [
        Hardware(),
        Hardware(mixed_precision=True),
        pytest.param(Hardware("cuda"), marks=cuda),
        pytest.param(Hardware("cuda", True), marks=cuda),
    ],
    ids=["cpu", "cpu-bfloat16", "cuda", "cuda-bfloat16"],
)
def test_both_solvers_explain_a_planted_rank_and_run_on_a_cpu(dense, hardware):
    trained = train_autoencoder(
        EncoderConfig(("a",), "sae", ((32, 16, 4),), dense=dense), planted_omics(0), 0, hardware
    )
    assert min(row["validation"] for row in trained.curves) < 0.1
    assert trained.module.encode(torch.zeros(1, 12)).shape == (1, 4)


@pytest.mark.parametrize("widths", [(128, 64), (512, 64)])
def test_attention_is_trained_on_each_code_and_on_the_joined_codes(widths):
    patients, chosen = PatientData(200, {"a": planted_omics(0), "b": planted_omics(1)}), {"a": EVERY, "b": EVERY}
    encodings = [
        fit_encoder(
            EncoderConfig((name,), "cae", (widths,), 12, attention="channel-spatial", epochs=5), patients, chosen, 0
        )
        for name in "ab"
    ]
    joined = join(encodings, patients, chosen, "channel-spatial", 0)
    for network in (joined.encoders[0].network, joined.joint):
        start = Network.of(network.kind, network.settings, build(network.kind, network.settings, 0)).state
        moved = [not np.allclose(network.state[name], start[name]) for name in start if name.startswith("attention")]
        assert len(moved) == 6 and all(moved)
    assert joined.widths == [64 + 12] * 2


def test_attributions_agree_with_shap_run_directly_on_a_dense_model():
    patients = PatientData(200, {"a": planted_omics(0)})
    config = EncoderConfig(("a",), "sae", ((32, 16, 4),), dense=True)
    (encoder,) = fit_encoder(config, patients, {"a": EVERY[:0]}, 0).encoder_model.encoders
    few = patients.take(np.arange(5))
    z, inputs = few.omics["a"].values, few.inputs(MultiOmicsEncoder([encoder]))

    class Whole(torch.nn.Module):
        def forward(self, x):
            return encoder.network.module.encode(x @ torch.tensor(encoder.projection.weights))

    theirs = shap.GradientExplainer(Whole(), torch.zeros(1, 12)).shap_values(torch.tensor(z), nsamples=400, rseed=0)
    by_gradient = z[:, :, None] * (encoder.projection.weights @ explain_latents(encoder, inputs, None)[1].values)
    assert np.allclose(by_gradient, theirs, atol=0.03)
    by_kernel = explain_latents(encoder, inputs, z)[1].values
    assert np.allclose(by_kernel.sum(axis=1), by_gradient.sum(axis=1), atol=0.03)
    assert np.corrcoef(by_kernel.ravel(), theirs.ravel())[0, 1] > 0.98


def test_nmf_codes_are_non_negative_least_squares():
    patients = PatientData(200, {"a": planted_omics(0)})
    encoder_model = fit_encoder(EncoderConfig(("a",), "nmf", ((3,),)), patients, {"a": EVERY}, 0).encoder_model
    shifted = patients.omics["a"].values - patients.omics["a"].values.min(axis=0)
    expected = [nnls(encoder_model.encoders[0].projection.weights, row)[0] for row in shifted]
    assert np.allclose(encoder_model.raw_codes(patients.inputs(encoder_model))[0], expected, atol=0.1)


def test_running_a_network_does_not_load_pytorchs_compiler():
    script = (
        "import sys, numpy as np; from omistrata.models.neural.network import Network;"
        "state = {'gram': np.eye(2), 'offset': np.zeros(2)}; assert 'torch' not in sys.modules;"
        "Network('non-negative code', {'size': 2}, state).encode(np.ones((1, 2)));"
        "assert 'torch._dynamo' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
