"""The order of the training stages. Splits go through them together, as many as memory allows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from omistrata.models.splits import Split
from omistrata.pipelines.design import Design, Entry
from omistrata.pipelines.embed import embed
from omistrata.pipelines.encode import encode
from omistrata.pipelines.explain import Tally, explain
from omistrata.pipelines.export import Exported, export
from omistrata.pipelines.folds import Unit
from omistrata.pipelines.held_out import HeldOut, predict_held_out
from omistrata.pipelines.project import project
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.score_tests import score_tests
from omistrata.pipelines.select import Trained, select

ROUND_BYTES = 1.5e9
GATHERED_FEATURES = 1500  # about what one method reads of one omics


@dataclass
class Findings:
    held_out: dict[Entry, dict[Split, HeldOut]] = field(default_factory=dict)
    tables: dict[Entry, dict[str, list[dict[str, Any]]]] = field(default_factory=dict)
    tallies: dict[Entry, Tally] = field(default_factory=dict)
    embeddings: dict[Entry, dict[str, np.ndarray]] = field(default_factory=dict)
    exported: Exported = field(default_factory=lambda: Exported({}, {}))


def split_bytes(design: Design, entries: list[Entry]) -> int:
    """About the memory that one split takes while it is trained."""
    patients, total = len(design.groups), 0
    axes = patients if patients <= design.basis.exact_up_to else design.basis.rank
    for name, viewer in design.viewers.items():
        width, users = viewer.layer.omics.width, [entry for entry in entries if name in entry.omics]
        requested = sum(entry.requested for entry in users)
        total += min(axes, width) * (3 + len(users)) + min(GATHERED_FEATURES, width) * (1 + requested)
    return 4 * patients * total


def fit_rounds(
    design: Design, entries: list[Entry], splits: list[Split], runner: Runner
) -> Iterator[dict[Unit, Trained]]:
    rounds = min(len(splits), int(np.ceil(len(splits) * split_bytes(design, entries) / ROUND_BYTES)))
    for some in np.array_split(np.arange(len(splits)), rounds):
        units = project(design, entries, [splits[at] for at in some], runner)
        trained = select(units, encode(units, runner), runner)
        del units
        yield trained
        trained.clear()  # or this round would be held while the next is made


def train(design: Design, runner: Runner, explained: bool) -> Findings:
    findings = Findings()
    for trained in fit_rounds(design, design.entries, [*design.splits, design.final], runner):
        _collect(design, trained, findings, runner, explained)
    return findings


def _collect(design: Design, trained: dict[Unit, Trained], findings: Findings, runner: Runner, explained: bool) -> None:
    for unit, held_out in predict_held_out(trained, runner).items():
        findings.held_out.setdefault(unit.entry, {})[unit.fold.split] = held_out
    for unit, one in trained.items():
        where = {"method": unit.entry.label, "repeat": unit.fold.split.repeat, "fold": str(unit.fold.split.fold)}
        for name, rows in one.tables.items():
            findings.tables.setdefault(unit.entry, {}).setdefault(name, []).extend(where | row for row in rows)
    if explained:
        explain(trained, score_tests(design, trained, findings.held_out), findings.tallies, runner)
    if final := {unit: one for unit, one in trained.items() if unit.fold.split.final}:
        findings.embeddings, findings.exported = embed(final, runner), export(final, runner)
