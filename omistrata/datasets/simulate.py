"""A simulated cohort with planted subtypes, hazards and markers, as the files that a study reads."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import yaml

from omistrata.cohort.cohort import FEWEST_PATIENTS
from omistrata.errors import InputError
from omistrata.readers.stream import MAX_FEATURES, MAX_SAMPLES
from omistrata.seeds import derive
from omistrata.storage import files, ownership
from omistrata.storage.matrix import block_rows
from omistrata.study.schema import Study
from omistrata.threads import cores, in_order

SUBTYPES = {"A": 0.35, "B": 0.3, "C": 0.2, "D": 0.15}
ROLES = [*(f"subtype {name}" for name in SUBTYPES), "hazard"]
MARKER_SHARE = 0.02
FEWEST_MARKERS = 300  # or a fifth of a narrow omics
NUISANCE = 6  # programmes that move many features and mean nothing
FUZZINESS = 0.27  # of a subtype's programme, so that some patients are hard to call
LACKING = 0.05  # of the patients, for each omics but the first
DEMO = {"rna": 2000, "methylation": 4000, "mirna": 200}


@dataclass
class SimulatedPatients:
    samples: list[str]
    programmes: np.ndarray  # (roles + nuisance, patients)
    clinical: pl.DataFrame


def simulate(out: files.Location, patients: int = 300, omics: Mapping[str, int] = DEMO, seed: int = 0) -> str:
    """Write one TSV for each omics, clinical.tsv, markers.tsv, pathways.gmt and study.yaml. Gives the study's path.

    `omics` maps names to numbers of features. A name with "meth" gets beta values, one with "mut" gets
    0 and 1, and any other log expression. The seed draws the patients; the features and their effects
    depend only on an omics' name and width, so another seed gives an external cohort. It replaces the
    files of an earlier simulation that nobody has edited, and no others.
    """
    out = files.absolute(out)
    if not 5 * FEWEST_PATIENTS <= patients <= MAX_SAMPLES or not all(
        1 <= width <= MAX_FEATURES for width in omics.values()
    ):
        raise InputError(
            f"Simulate from {5 * FEWEST_PATIENTS} to {MAX_SAMPLES:,} patients, and from 1 to {MAX_FEATURES:,} features."
        )
    study: dict[str, Any] = study_of(omics) | {"seed": seed}
    Study.read(study)
    if taken := {"clinical", "markers"} & set(omics):
        raise InputError(f"{taken.pop()!r} cannot be the name of a simulated omics.")
    planted, markers = _plant(patients, seed), []
    contents: dict[str, ownership.Content] = {}
    for at, (name, width) in enumerate(omics.items()):
        random = np.random.default_rng(derive(seed, name))
        roles, count = np.full(width, -1), max(min(FEWEST_MARKERS, -(-width // 5)), round(MARKER_SHARE * width))
        roles[np.random.default_rng(derive(name)).choice(width, count, replace=False)] = np.arange(count) % len(ROLES)
        prefix = "cg" if "meth" in name.lower() else f"{name.upper()}_"
        features = pl.Series("feature", [f"{prefix}{number:06d}" for number in range(1, width + 1)])
        measured = np.flatnonzero(random.random(patients) >= LACKING * (at > 0))
        contents[f"{name}.tsv"] = partial(_matrix, name, features, roles, planted, measured, seed)
        markers.append(pl.DataFrame({"omics": name, "feature": features, "role": np.array([*ROLES, ""])[roles]}))
    table = pl.concat(markers)
    text = "# A cohort from `omistrata simulate`.\n" + yaml.safe_dump(study, sort_keys=False, default_flow_style=None)
    contents["clinical.tsv"] = lambda: [planted.clinical.write_csv(separator="\t").encode()]
    contents["markers.tsv"] = lambda: [table.filter(pl.col("role") != "").write_csv(separator="\t").encode()]
    contents["pathways.gmt"] = lambda: [_pathways(table)]
    contents["study.yaml"] = lambda: [text.encode()]
    ownership.write_all_marked({f"{out}/{name}": content for name, content in contents.items()}, "simulation")
    return f"{out}/study.yaml"


def study_of(omics: Mapping[str, int]) -> dict[str, Any]:
    return {
        "omics": {name: f"{name}.tsv" for name in omics},
        "clinical": "clinical.tsv",
        "tasks": {
            "subtype": {"type": "classification", "target": "subtype"},
            "risk": {"type": "survival", "time": "os_days", "event": "os_event", "covariates": ["age"]},
        },
    }


def _plant(count: int, seed: int) -> SimulatedPatients:
    random = np.random.default_rng(derive(seed, "patients"))
    subtype = random.permutation(np.searchsorted(np.cumsum(list(SUBTYPES.values())), (np.arange(count) + 0.5) / count))
    member = np.eye(len(SUBTYPES))[subtype].T
    others = random.standard_normal((1 + NUISANCE, count))
    programmes = np.vstack([member + FUZZINESS * random.standard_normal(member.shape), others[:1] / 2, others[1:]])
    age = random.normal(60, 11, count).round()
    death = random.exponential(2500 * np.exp(-(0.9 * others[0] + 0.03 * (age - 60) + 0.5 * (subtype == 3))))
    seen = random.uniform(200, 4000, count)
    samples = [f"P{number:05d}" for number in range(1, count + 1)]
    clinical = {
        "sample": samples,
        "subtype": np.array(list(SUBTYPES))[subtype],
        "os_days": np.ceil(np.minimum(death, seen)).astype(int),
        "os_event": (death <= seen).astype(int),
        "age": age.astype(int),
        "sex": random.choice(["female", "male"], count),
        "purity": (1 / (1 + np.exp(-0.8 - 0.7 * others[1] - 0.2 * random.standard_normal(count)))).round(3),
        "fold": np.argsort(np.lexsort((random.random(count), subtype))) % 5 + 1,
    }
    return SimulatedPatients(samples, programmes.astype(np.float32), pl.DataFrame(clinical))


def _matrix(
    name: str, features: pl.Series, roles: np.ndarray, planted: SimulatedPatients, measured: np.ndarray, seed: int
) -> Iterator[bytes]:
    programmes, step = planted.programmes[:, measured], block_rows(len(measured))
    yield "\t".join(["feature", *(planted.samples[at] for at in measured)]).encode() + b"\n"

    biology, marked = np.random.default_rng(derive(name, "effects")), np.flatnonzero(roles >= 0)
    nuisance = 0.25 * (len(marked) / len(roles)) ** 0.5  # each is about half as strong as a subtype
    every_loading = np.pad(biology.normal(0, nuisance, (len(roles), NUISANCE)), [(0, 0), (len(ROLES), 0)]).astype(
        np.float32
    )
    every_loading[marked, roles[marked]] = biology.uniform(1, 2.2, len(marked)) * biology.choice([-1, 1], len(marked))
    levels = biology.standard_normal((len(roles), 1), np.float32)

    def lines(start: int) -> bytes:
        random = np.random.default_rng(derive(seed, name, start))
        loadings, level = every_loading[start : start + step], levels[start : start + step]
        signal = loadings @ programmes + random.standard_normal((len(level), len(measured)), np.float32)
        if "meth" in name.lower():
            values = 1 / (1 + np.exp(-1.2 * level - 0.6 * signal))
        elif "mut" in name.lower():
            values = (
                np.where(loadings[:, : len(ROLES)].sum(axis=1, keepdims=True) < 0, -signal, signal) > 1.8 + 0.2 * level
            ).astype(np.int8)
        else:
            values = 8 + 1.5 * level + signal
        buffer = io.BytesIO()
        table = pl.from_numpy(values, orient="row").insert_column(0, features[start : start + step])
        table.write_csv(buffer, separator="\t", include_header=False, float_precision=4)
        return buffer.getvalue()

    yield from in_order(lines, range(0, len(features), step), cores())


def _pathways(table: pl.DataFrame) -> bytes:
    """A set for each role, with some of its markers; and random sets, which should show nothing."""

    def some(rows: pl.DataFrame, count: int, *draw: object) -> list[str]:
        return [
            one
            for part in rows.partition_by("omics")
            for one in part["feature"].sample(min(count, part.height), seed=derive(*draw))
        ]

    sets = {
        f"{role} programme": some(table.filter(pl.col("role") == role), 100) + some(table, 10, role) for role in ROLES
    }
    sets |= {f"random set {number}": some(table, 40, number) for number in range(1, 101)}
    return "".join(
        "\t".join([f"SIM:{at:04d}", name, *genes]) + "\n" for at, (name, genes) in enumerate(sets.items(), 1)
    ).encode()


def demo_study(out: str) -> dict[str, Any]:
    """A small cohort under `out`, and a study that runs every method on it."""
    study = Study.read(simulate(f"{out}/cohort", 240)).model_dump(exclude_defaults=True)
    study["tasks"]["subtype"]["methods"] = ["auto", "caem-gbdt", "stacking"]
    study["tasks"]["risk"] |= {"methods": ["auto", "ae-tensor"], "times": [1095]}
    study["tasks"]["clusters"] = {"type": "clustering"}
    return study | {"gene_sets": [f"{out}/cohort/pathways.gmt"], "validation": {"folds": 3}}
