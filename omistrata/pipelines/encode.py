"""Fit every encoder that a method plans, and join each method's into a codebook."""

from omistrata.actors.engine import Job
from omistrata.models.codebook import Codebook
from omistrata.models.encoders import AUTOENCODERS, Encoding, Plan, fit_encoder, join
from omistrata.models.export import Apply
from omistrata.models.hardware import Hardware
from omistrata.models.lens import lenses_of
from omistrata.models.records import digest
from omistrata.models.seeds import derive
from omistrata.pipelines.folds import Fold, Unit
from omistrata.pipelines.runner import Runner
from omistrata.pipelines.tiles import tiled

Curves = list[dict[str, object]]


def encode(units: list[Unit], runner: Runner) -> dict[Unit, tuple[Codebook, Curves]]:
    """Encoders learn from all training patients, labelled or not, so tasks share them."""
    units = [unit for unit in units if unit.plans]
    wanted = list(dict.fromkeys((unit.fold, plan) for unit in units for plan in unit.plans))
    wanted.sort(key=lambda pair: repr(pair[1]))  # workers take turns, so each gets its share of every size
    with tiled([(fold, plan) for fold, plan in wanted if fold.streams(plan)], runner) as streams:
        jobs = {pair: _job(*pair, runner.engine.hardware, streams.get(pair)) for pair in wanted}
        networks = {pair: job for pair, job in jobs.items() if pair[1].kind in AUTOENCODERS}
        fitted: dict[tuple[Fold, Plan], Encoding] = runner.jobs("encode", networks, runner.engine.train)
    fitted |= runner.jobs("reduce", {pair: job for pair, job in jobs.items() if pair not in networks})
    _read_streamed({pair: fitted[pair] for pair in streams}, runner)
    joins = {}
    for unit in units:
        fold, encodings = unit.fold, [fitted[unit.fold, plan] for plan in unit.plans]
        chosen = {name: some for plan in unit.plans for name, some in fold.chosen(plan).items()}
        arguments = (
            encodings,
            fold.patients(fold.split.train, unit.features),
            chosen,
            unit.entry.method.joint_attention,
            fold.seed,
        )
        joins[unit] = Job(f"the codes of {unit}", join, arguments)
    codebooks = runner.jobs("join", joins)
    return {
        unit: (codebooks[unit], [row for plan in unit.plans for row in fitted[unit.fold, plan].curves])
        for unit in units
    }


def _job(fold: Fold, plan: Plan, hardware: Hardware, stream: object) -> Job:
    together = stream is not None and hardware.replicas > 1
    hardware = Hardware(hardware.device, hardware.mixed_precision, hardware.replicas if together else 1)
    patients, seed = fold.patients(fold.split.train, fold.needed(plan)), derive(fold.seed, plan.omics)
    name = f"the encoder of {', '.join(plan.omics)}, fold {fold.split.fold}"
    return Job(name, fit_encoder, (plan, patients, fold.chosen(plan), seed, hardware, stream), together)


def _read_streamed(encodings: dict[tuple[Fold, Plan], Encoding], runner: Runner) -> None:
    """A dense first layer over a whole omics is applied in one more pass."""
    asks = {
        (fold, lens.omics, digest(lens)): (fold.views[lens.omics], Apply(lens.weights))
        for (fold, _), encoding in encodings.items()
        for lens in lenses_of(encoding)
        if lens.weights is not None
    }
    for (fold, name, key), values in runner.scan("apply", asks).items():
        fold.streamed.setdefault(name, {})[key] = values.astype("float32")
