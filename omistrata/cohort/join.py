"""Join the omics and the clinical table by id, into one list of samples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from omistrata.cohort import ids
from omistrata.cohort.clinical import ClinicalTable, category_key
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
    """Join the omics and the clinical table by id.

    Parameters
    ----------
    omics : dict of str to OmicsMatrix
    clinical : ClinicalTable or None
        Without a table, every sample of the omics is taken.
    tissue : {"primary", "tumour", "all"}
        Which samples to keep. See `omistrata.cohort.ids.choose`.
    id_column : str, optional
        By default, the column that shares most ids with the omics.
    used_columns : sequence of str
        The columns in which several rows of one id must agree, blanks aside.

    Returns
    -------
    Cohort
        The clinical table's samples that have any omics, in the order of their ids.

    Examples
    --------
    >>> from omistrata.storage.matrix import InMemoryMatrix
    >>> rna = InMemoryMatrix(["P.2", "P.1"], ["TP53"], np.ones((1, 2), np.float32))
    >>> clinical = ClinicalTable("clinical.tsv", pl.DataFrame({"sample": ["P-1", "P-2", "P-3"]}))
    >>> cohort = join({"rna": rna}, clinical, "primary")
    >>> cohort.samples, cohort.modalities["rna"].columns.tolist()
    (['P-1', 'P-2'], [1, 0])
    """
    if clinical is None:
        id_column = "sample"
        clinical = ClinicalTable("the omics", pl.DataFrame({id_column: _one_id_per_sample(omics, tissue)}))
    column = id_column or find_id_column(clinical, omics)
    names = clinical.text(column).fill_null("").to_list()
    notes = [f"ids are in the column {column!r}", *clinical.notes]
    if (patient_column := clinical.patient_column()) not in (None, column):
        notes.append(f"samples with one {patient_column!r} stay in one fold")
    rows_by_key, left_out = ids.choose(names, tissue)
    if blank := rows_by_key.pop("", None):
        left_out["no id"] += len(blank)
    normal = _normal_rows(clinical) if tissue != "all" else set()
    rows = {}
    for key in sorted(rows_by_key):
        kept = [row for row in rows_by_key[key] if row not in normal]
        left_out["a further row of the same patient"] += len(kept[1:])
        left_out["normal tissue"] += len(rows_by_key[key]) - len(kept)
        if kept:
            rows[key] = _of_one_tissue(names, kept)
    samples = [names[own[0]] for own in rows.values()]
    samples_by_key = dict(zip(rows, samples))
    modalities = {name: _modality(name, omics[name], samples_by_key, tissue, clinical.place) for name in omics}
    covered = np.any([modality.present for modality in modalities.values()], axis=0)
    for sample, own in compress(zip(samples, rows.values()), covered):
        _check_rows_agree(clinical, sample, own, used_columns)
    left_out["no omics"] += int((~covered).sum())
    notes += _left_out_notes(left_out, "rows")
    cohort = Cohort(samples, _one_row_each(clinical, list(rows.values())), modalities, notes)
    return cohort.take(np.flatnonzero(covered))


def _one_id_per_sample(omics: Mapping[str, OmicsMatrix], tissue: ids.Tissue) -> list[str]:
    first: dict[str, str] = {}
    for matrix in omics.values():
        for key, columns in ids.choose(matrix.samples, tissue)[0].items():
            first.setdefault(key, matrix.samples[columns[0]])
    return list(first.values()) or next(iter(omics.values())).samples


def _all_ids(omics: Mapping[str, OmicsMatrix]) -> list[str]:
    return [sample for matrix in omics.values() for sample in matrix.samples]


def find_id_column(clinical: ClinicalTable, omics: Mapping[str, OmicsMatrix]) -> str:
    """The column that shares most ids with the omics. Row numbers and ages can match numbered samples too."""
    known = set(map(ids.patient, _all_ids(omics)))
    named = clinical.named_ids()
    for columns in (clinical.id_columns(), clinical.frame.columns[:100]):
        n_shared = {name: len(known & set(map(ids.patient, clinical.frame[name].drop_nulls()))) for name in columns}
        if rivals := [name for name, count in n_shared.items() if 2 * count > max(n_shared.values())]:
            best = max([name for name in rivals if name in named] or rivals, key=n_shared.__getitem__)
            spelt = {tuple(ids.patient(value or "") for value in clinical.frame[name]) for name in rivals}
            if best not in named and len(spelt) > 1:
                raise InputError(
                    f"{clinical.place}: {examples(rivals)} could each hold the ids. Set `id_column` for this table."
                )
            return best
    return clinical.id_columns()[0]


def _normal_rows(clinical: ClinicalTable) -> set[int]:
    if not (column := clinical.find("sample_type", "tissue_type")):
        return set()
    sample_types = clinical.text(column).str.replace("(?i)normal.?like", "")  # a subtype of breast tumours
    return set(sample_types.str.contains(NORMAL).arg_true())


def _of_one_tissue(names: list[str], rows: list[int]) -> list[int]:
    """The first of a patient's rows, and those whose barcodes do not name another tissue."""
    if len(rows) == 1:
        return rows
    codes = [(ids.barcode(names[row]) or (None, None))[1] for row in rows]
    return [row for row, code in zip(rows, codes) if len({code, codes[0]} - {None}) < 2]


def _check_rows_agree(clinical: ClinicalTable, sample: str, rows: list[int], used_columns: Sequence[str]) -> None:
    """A blank disagrees with nothing, and neither do two spellings of one value."""
    for column in used_columns if len(rows) > 1 else ():
        values = list({category_key(value): value for value in clinical.text(column).gather(rows) if value}.values())
        if len(values) > 1:
            raise InputError(
                f"{clinical.place}: {sample!r} is there twice, with different values of {column!r} "
                f"({values[0]!r} and {values[1]!r}). Keep one row."
            )


def _one_row_each(clinical: ClinicalTable, rows: list[list[int]]) -> ClinicalTable:
    """For each list of rows, the first value of each column that is not blank."""
    table = clinical.take([row for own in rows for row in own])
    if table.frame.height == len(rows):
        return table
    owner = pl.Series("(owner)", np.repeat(np.arange(len(rows)), list(map(len, rows))))
    grouped = table.frame.with_columns(owner).group_by(owner.name, maintain_order=True)
    return replace(table, frame=grouped.agg(pl.all().drop_nulls().first()).drop(owner.name))


def _modality(name: str, omics: OmicsMatrix, samples: Mapping[str, str], tissue: ids.Tissue, place: str) -> Modality:
    """Find each of `samples`, which are given by key, in the omics: by its exact id, or else by that key."""
    candidates, left_out = ids.choose(omics.samples, tissue)
    empty = set(omics.empty)
    filled = {key: [column for column in columns if column not in empty] for key, columns in candidates.items()}
    n_filled = sum(map(len, filled.values()))
    best = {key: columns[0] for key, columns in filled.items() if columns}
    exact = {omics.samples[column]: column for columns in filled.values() for column in columns}
    columns = np.array([exact.get(sample, best.get(key, -1)) for key, sample in samples.items()], int)
    left_out["no values"] = sum(map(len, candidates.values())) - n_filled
    left_out["a further sample of the same tumour"] = n_filled - len(best)
    left_out["not in the clinical table"] = len(best) - int((columns >= 0).sum())
    if not (columns >= 0).any():
        hint = " To use normal or metastatic samples, set `samples: all`." if not candidates else ""
        raise InputError(
            f"{name} shares no ids with {place}.{hint}\n  {name} has {examples(omics.samples)}\n"
            f"  the table has {examples(samples.values())}\n"
            "Make the ids agree, or set `id_column` for the table or `patients_in` for the omics."
        )
    return Modality(omics, columns, _left_out_notes(left_out, "samples"))


def _left_out_notes(left_out: Counter[str], what: str) -> list[str]:
    return [f"left out {count:,} {what}: {reason}" for reason, count in left_out.items() if count]
