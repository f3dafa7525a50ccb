"""SHAP values of every feature, for the predictions of held-out patients and for the final latents."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from omistrata.actors.engine import Job
from omistrata.models.association import Association
from omistrata.models.attribution import Attribution, Importance, Summary
from omistrata.models.codebook import Encoder
from omistrata.models.lens import Credit
from omistrata.models.patients import Patients
from omistrata.models.predictor import Model
from omistrata.models.records import find
from omistrata.models.shapley import KERNEL_FEATURES, explain_latents
from omistrata.pipelines.design import Entry
from omistrata.pipelines.folds import Unit
from omistrata.pipelines.runner import Ask, Runner
from omistrata.pipelines.select import Trained

EXACT_PATIENTS, APPROXIMATE_PATIENTS, LATENT_PATIENTS = 64, 24, 12  # explained in each fold
LATENT_FEATURES = 20


@dataclass
class Tally:
    """One entry's attributions, added up over folds, and its tests. Each array is features × outputs, by omics."""

    outputs: list[str]
    exact: bool
    size: dict[str, np.ndarray] = field(default_factory=dict)
    trend: dict[str, np.ndarray] = field(default_factory=dict)
    associations: dict[str, Association] = field(default_factory=dict)
    patients: int = 0
    latents: list[pl.DataFrame] = field(default_factory=list)

    def add(self, summaries: dict[str, Summary], patients: int) -> None:
        self.patients += patients
        for name, summary in summaries.items():
            self.size[name] = self.size.get(name, 0) + summary.size
            self.trend[name] = self.trend.get(name, 0) + summary.trend


def explain(
    trained: dict[Unit, Trained], tests: dict[tuple[Unit, str], Ask], tallies: dict[Entry, Tally], runner: Runner
) -> None:
    """Add these units to their entries' tallies. `tests` are asked in the same pass, by unit and omics."""
    models = {unit: one.model for unit, one in trained.items() if unit.entry.requested and unit.fold.split.repeat < 2}
    rows = {unit: some for unit, model in models.items() if len(some := _explained(unit, model))}
    jobs: dict[object, Job] = {
        unit: Job(f"explaining {unit}", _credits, (models[unit], unit.patients(some))) for unit, some in rows.items()
    }
    latents = {
        (unit, encoder.lens.omics): (encoder, _some(unit.fold.rows[encoder.lens.omics], LATENT_PATIENTS))
        for unit, model in models.items()
        for encoder in (find(model, Encoder) if unit.fold.split.final else ())
        if encoder.network and encoder.network.kind == "autoencoder"
    }
    for (unit, name), (encoder, some) in latents.items():
        patients = unit.fold.patients(some, {name: unit.features[name]})
        jobs[unit, name] = Job(f"explaining the latents of {unit}", _latent_credits, (encoder, patients))
    credits = runner.jobs("explain", jobs)
    asks = {
        (unit, name, "output"): ask for unit in rows for name, ask in _asks(unit, credits[unit], rows[unit]).items()
    }
    for (unit, name), (_, some) in latents.items():
        asks[unit, name, "latent"] = _asks(unit, credits[unit, name][1:], some)[name]
    asks |= {(unit, name, "test"): ask for (unit, name), ask in tests.items()}
    summaries = runner.scan("attribute", asks)
    for unit, model in models.items():
        outputs = model.classes or [{"survival": "risk"}.get(model.type, "value")]
        tally = tallies.setdefault(unit.entry, Tally(outputs, model.predictor.exact))
        if unit in rows:
            tally.outputs = outputs
            found = {
                name: summary
                for (owner, name, kind), summary in summaries.items()
                if owner is unit and kind == "output"
            }
            tally.add(found, len(rows[unit]))
    for unit, name in tests:
        tallies[unit.entry].associations[name] = summaries[unit, name, "test"]
    for (unit, name), (_, some) in latents.items():
        table = _latent_table(unit, name, credits[unit, name][0], summaries[unit, name, "latent"], len(some))
        tallies[unit.entry].latents.append(table)


def _explained(unit: Unit, model: Model) -> np.ndarray:
    """Held-out patients. Clusters are numbered anew in each fold, so there it is the final model's own."""
    split = unit.fold.split
    rows = split.train[: len(split.train) * split.final] if model.type == "clustering" else split.test
    return _some(rows, EXACT_PATIENTS if model.predictor.exact or split.final else APPROXIMATE_PATIENTS)


def _some(rows: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def _credits(model: Model, patients: Patients) -> list[Credit]:
    return model.predictor.explain(patients.inputs(model))


def _latent_credits(encoder: Encoder, patients: Patients) -> tuple[np.ndarray, Credit]:
    held = patients.omics[encoder.lens.omics]
    narrow = encoder.lens.features is not None and held.width <= KERNEL_FEATURES
    return explain_latents(encoder, patients.inputs(encoder), held.values if narrow else None)


def _asks(unit: Unit, credits: list[Credit], rows: np.ndarray) -> dict[str, Ask]:
    asks: dict[str, Ask] = {}
    for name in dict.fromkeys(credit.lens.omics for credit in credits):
        columns, own = unit.fold.columns(name, rows), [credit for credit in credits if credit.lens.omics == name]
        if len(has := np.flatnonzero(columns >= 0)):
            asks[name] = (
                unit.fold.views[name],
                Importance(Attribution.of(own, has, columns[has], unit.fold.frames[name].dual)),
            )
    return asks


def _latent_table(unit: Unit, name: str, latents: np.ndarray, summary: Summary, patients: int) -> pl.DataFrame:
    count, features = min(LATENT_FEATURES, len(summary.size)), unit.fold.views[name].omics.features
    best = np.argpartition(-summary.size.T, count - 1, axis=1)[:, :count]
    at = best.ravel(), np.repeat(np.arange(len(latents)), count)
    columns = {"omics": name, "latent": latents[at[1]] + 1, "feature": [features[row] for row in at[0]]}
    columns |= {"importance": summary.size[at] / patients, "direction": np.sign(summary.trend[at]).astype(np.int8)}
    return pl.DataFrame(columns).sort("latent", "importance", descending=[False, True])
