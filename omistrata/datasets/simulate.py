"""A simulated cohort with planted subtypes, hazards and markers, as the files that a study reads."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import yaml

from omistrata.cohort.cohort import FEWEST_PATIENTS
from omistrata.datasets.gene_sets import gene_sets_gmt
from omistrata.datasets.omics import SimulatedOmics
from omistrata.datasets.patients import draw_patients
from omistrata.errors import InputError
from omistrata.readers.cleaning import MAX_FEATURES, MAX_SAMPLES
from omistrata.seeds import derive
from omistrata.storage import files, ownership
from omistrata.study.schema import Study

MISSING_SHARE = 0.05  # of the patients, for each omics but the first
DEFAULT_OMICS = {"rna": 2000, "methylation": 4000, "mirna": 200}


def simulate(
    out: files.Location, patients: int = 300, omics: Mapping[str, int] = DEFAULT_OMICS, seed: int = 0, platform: int = 0
) -> str:
    """Write a cohort with four subtypes, survival and known markers, and a study file for it.

    The files are one TSV for each omics, clinical.tsv, markers.tsv, pathways.gmt and study.yaml. They replace those
    of an earlier simulation that nobody has edited, and no others.

    Parameters
    ----------
    out : path or URI
        The folder to write to.
    patients : int, default 300
        At least 50. About 5% of them lack each omics but the first.
    omics : dict of str to int, default {"rna": 2000, "methylation": 4000, "mirna": 200}
        Each omics' name and number of features. A name with "meth" gets beta values, one with "mut" gets 0 and 1,
        and any other log expression.
    seed : int, default 0
        It draws the patients. The features and their effects depend only on `omics`, so another seed gives an
        external cohort.
    platform : int, default 0
        Any other number measures the same features on another platform, so that the cohort needs aligning.

    Returns
    -------
    str
        The path of study.yaml, which `run` takes.

    Raises
    ------
    InputError
        If a size or a name cannot be used, or a file of the user's is in the way.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     study = Study.read(simulate(folder, patients=50, omics={"rna": 20}))
    >>> list(study.omics), list(study.tasks)
    (['rna'], ['subtype', 'risk'])
    """
    out = files.absolute(out)
    _check_sizes(patients, omics)
    study = _study(omics, seed)
    Study.read(study)  # refuses a name or a seed that no study can have, before anything is written
    if taken := {"clinical", "markers"} & set(omics):
        raise InputError(f"{taken.pop()!r} cannot be the name of a simulated omics.")
    cohort = draw_patients(patients, seed)
    contents: dict[str, ownership.Content] = {}
    role_tables = []
    for number, (name, n_features) in enumerate(omics.items()):
        simulated = SimulatedOmics.draw(name, n_features)
        if platform:
            simulated = simulated.on_platform(platform)
        missing_share = MISSING_SHARE if number else 0
        measured = np.flatnonzero(np.random.default_rng(derive(seed, name)).random(patients) >= missing_share)
        contents[f"{name}.tsv"] = partial(simulated.tsv, cohort, measured, seed)
        role_tables.append(simulated.role_table())
    features = pl.concat(role_tables)
    text = "# A cohort from `omistrata simulate`.\n" + yaml.safe_dump(study, sort_keys=False, default_flow_style=None)
    contents["clinical.tsv"] = lambda: [cohort.clinical.write_csv(separator="\t").encode()]
    contents["markers.tsv"] = lambda: [features.filter(pl.col("role") != "").write_csv(separator="\t").encode()]
    contents["pathways.gmt"] = lambda: [gene_sets_gmt(features)]
    contents["study.yaml"] = lambda: [text.encode()]
    ownership.write_all_marked({f"{out}/{name}": content for name, content in contents.items()}, "simulation")
    return f"{out}/study.yaml"


def _check_sizes(n_patients: int, omics: Mapping[str, int]) -> None:
    fewest = 5 * FEWEST_PATIENTS
    if not fewest <= n_patients <= MAX_SAMPLES or not all(1 <= count <= MAX_FEATURES for count in omics.values()):
        raise InputError(
            f"Simulate from {fewest} to {MAX_SAMPLES:,} patients, and from 1 to {MAX_FEATURES:,} features."
        )


def _study(omics: Mapping[str, int], seed: int) -> dict[str, Any]:
    return {
        "omics": {name: f"{name}.tsv" for name in omics},
        "clinical": "clinical.tsv",
        "tasks": {
            "subtype": {"type": "classification", "target": "subtype"},
            "risk": {"type": "survival", "time": "os_days", "event": "os_event", "covariates": ["age"]},
        },
        "seed": seed,
    }
