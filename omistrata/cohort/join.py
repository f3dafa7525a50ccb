"""Join the omics and the clinical table by id, into one list of samples."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from omistrata.cohort import ids
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import Cohort, Modality
from omistrata.errors import InputError, examples
from omistrata.storage.matrix import OmicsMatrix

NORMAL = "(?i)(^|[^a-z])normal"


def join(
    omics: Mapping[str, OmicsMatrix],
    clinical: ClinicalTable | None,
    tissue: ids.Tissue,
    id_column: str | None = None,
    used_columns: Sequence[str] = (),
) -> Cohort:
    """The clinical table's samples that have any omics, in the order of their ids.

    Without a table, every sample of the omics. Rows of one id must agree in `used_columns`.
    """
    if clinical is None:
        clinical, id_column = ClinicalTable("the omics", pl.DataFrame({"sample": _everyone(omics, tissue)})), "sample"
    column = id_column or _id_column(clinical, omics)
    names, notes = clinical.text(column).fill_null("").to_list(), [f"ids are in the column {column!r}"]
    if (people := clinical.patient_column()) not in (None, column):
        notes.append(f"samples with one {people!r} stay in one fold")
    if not ids.overlap(names, _samples(omics)):
        used_columns = ()  # that no ids are shared is the fault to name
    found, left = ids.choose(names, tissue)
    if blank := found.pop("", None):
        left["no id"] += len(blank)
    rows = {key: _one_row(clinical, names, found[key], used_columns, left) for key in sorted(found)}
    if tissue != "all" and (kind := clinical.find("sample_type", "tissue_type")):
        normal = (
            clinical.text(kind).str.replace("(?i)normal.?like", "").str.contains(NORMAL).fill_null(False).to_numpy()
        )
        left["normal tissue"] += sum(normal[row] for row in rows.values())
        rows = {key: row for key, row in rows.items() if not normal[row]}
    samples = [names[row] for row in rows.values()]
    modalities = {name: _layer(name, one, list(rows), samples, tissue, clinical.place) for name, one in omics.items()}
    covered = np.any([modality.present for modality in modalities.values()], axis=0)
    left["no omics"] += int((~covered).sum())
    cohort = Cohort(samples, clinical.take(list(rows.values())), modalities, notes + _left_out(left, "rows"))
    return cohort.take(np.flatnonzero(covered))


def _everyone(omics: Mapping[str, OmicsMatrix], tissue: ids.Tissue) -> list[str]:
    first: dict[str, str] = {}
    for one in omics.values():
        for key, columns in ids.choose(one.samples, tissue)[0].items():
            first.setdefault(key, one.samples[columns[0]])
    return list(first.values()) or next(iter(omics.values())).samples


def _samples(omics: Mapping[str, OmicsMatrix]) -> list[str]:
    return [sample for one in omics.values() for sample in one.samples]


def _id_column(clinical: ClinicalTable, omics: Mapping[str, OmicsMatrix]) -> str:
    """The column that shares most ids with the omics. Row numbers and ages can match numbered samples too."""
    known, named = set(map(ids.patient, _samples(omics))), clinical.named_ids()
    for columns in (clinical.id_columns(), clinical.frame.columns[:100]):
        shared = {name: len(known & set(map(ids.patient, clinical.frame[name].drop_nulls()))) for name in columns}
        if rivals := [name for name, count in shared.items() if 2 * count > max(shared.values())]:
            best = max([name for name in rivals if name in named] or rivals, key=shared.__getitem__)
            spelt = {tuple(ids.patient(value or "") for value in clinical.frame[name]) for name in rivals}
            if best not in named and len(spelt) > 1:
                raise InputError(
                    f"{clinical.place}: {examples(rivals)} could each hold the ids. Set `id_column` for this table."
                )
            return best
    return clinical.id_columns()[0]


def _one_row(
    clinical: ClinicalTable, names: list[str], rows: list[int], used: Sequence[str], left: Counter[str]
) -> int:
    """The first of one patient's rows. Other tissues may differ from it; other rows of its tissue may not."""
    for row in rows[1:]:
        left["a further row of the same patient"] += 1
        codes = {(ids.barcode(names[at]) or ("", None))[1] for at in (rows[0], row)}
        for column in used if len(codes - {None}) < 2 else ():
            if (first := clinical.text(column)[rows[0]]) != (second := clinical.text(column)[row]):
                raise InputError(
                    f"{clinical.place}: {names[row]!r} is there twice, with different values of {column!r} "
                    f"({first!r} and {second!r}). Keep one row."
                )
    return rows[0]


def _layer(
    name: str, omics: OmicsMatrix, keys: list[str], samples: list[str], tissue: ids.Tissue, place: str
) -> Modality:
    (found, left), empty = ids.choose(omics.samples, tissue), set(omics.empty)
    filled = {key: [at for at in columns if at not in empty] for key, columns in found.items()}
    left["no values"] = sum(map(len, found.values())) - sum(map(len, filled.values()))
    best = {key: columns[0] for key, columns in filled.items() if columns}
    left["a further sample of the same tumour"] = sum(map(len, filled.values())) - len(best)
    exact = {omics.samples[at]: at for columns in filled.values() for at in columns}
    columns = np.array([exact.get(sample, best.get(key, -1)) for key, sample in zip(keys, samples)], int)
    left["not in the clinical table"] = len(best) - int((columns >= 0).sum())
    if not (columns >= 0).any():
        hint = " To use normal or metastatic samples, set `samples: all`." if not found else ""
        raise InputError(
            f"{name} shares no ids with {place}.{hint}\n  {name} has {examples(omics.samples)}\n"
            f"  the table has {examples(samples)}\n"
            "Make the ids agree, or set `id_column` for the table or `patients_in` for the omics."
        )
    return Modality(omics, columns, _left_out(left, "samples"))


def _left_out(left: Counter[str], what: str) -> list[str]:
    return [f"left out {count:,} {what}: {reason}" for reason, count in left.items() if count]
