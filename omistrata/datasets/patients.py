"""Simulated patients: their clinical table, and the latent programmes that drive their omics."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from omistrata.seeds import derive

SUBTYPES = {"A": 0.35, "B": 0.3, "C": 0.2, "D": 0.15}  # shares of the patients
ROLES = [*(f"subtype {name}" for name in SUBTYPES), "hazard"]  # the programmes that have markers
N_NUISANCE = 6  # programmes that move many features, and have no markers
FUZZINESS = 0.27  # the SD of a subtype's programme around 0 or 1, so that some patients are hard to call


@dataclass
class SimulatedPatients:
    """A cohort without its omics.

    Attributes
    ----------
    samples : list of str
    programmes : ndarray of shape (len(ROLES) + N_NUISANCE, n_patients)
        How active each programme is in each patient.
    clinical : polars.DataFrame
    """

    samples: list[str]
    programmes: np.ndarray
    clinical: pl.DataFrame


def draw_patients(n_patients: int, seed: int) -> SimulatedPatients:
    """Draw patients, with exponential survival and uniform censoring.

    The hazard programme, age and subtype D raise the hazard. Purity follows the first nuisance programme.
    """
    random = np.random.default_rng(derive(seed, "patients"))
    quantiles = (np.arange(n_patients) + 0.5) / n_patients
    subtype = random.permutation(np.searchsorted(np.cumsum(list(SUBTYPES.values())), quantiles))
    member = np.eye(len(SUBTYPES))[subtype].T
    hazard, *nuisance = random.standard_normal((1 + N_NUISANCE, n_patients))
    programmes = np.vstack([member + FUZZINESS * random.standard_normal(member.shape), hazard / 2, *nuisance])
    age = random.normal(60, 11, n_patients).round()
    death = random.exponential(2500 * np.exp(-(0.9 * hazard + 0.03 * (age - 60) + 0.5 * (subtype == 3))))  # days
    last_seen = random.uniform(200, 4000, n_patients)
    samples = [f"P{number:05d}" for number in range(1, n_patients + 1)]
    clinical = {
        "sample": samples,
        "subtype": np.array(list(SUBTYPES))[subtype],
        "os_days": np.ceil(np.minimum(death, last_seen)).astype(int),
        "os_event": (death <= last_seen).astype(int),
        "age": age.astype(int),
        "sex": random.choice(["female", "male"], n_patients),
        "purity": (1 / (1 + np.exp(-0.8 - 0.7 * nuisance[0] - 0.2 * random.standard_normal(n_patients)))).round(3),
        "fold": np.argsort(np.lexsort((random.random(n_patients), subtype))) % 5 + 1,
    }
    return SimulatedPatients(samples, programmes.astype(np.float32), pl.DataFrame(clinical))
