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
        The columns in which several rows of one id must agree.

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
    column = id_column or _id_column(clinical, omics)
    names = clinical.text(column).fill_null("").to_list()
    notes = [f"ids are in the column {column!r}"]
    if (patient_column := clinical.patient_column()) not in (None, column):
        notes.append(f"samples with one {patient_column!r} stay in one fold")
    if not ids.overlap(names, _all_ids(omics)):
        used_columns = ()  # that no ids are shared is the fault to name
    rows_by_key, left_out = ids.choose(names, tissue)
    if blank := rows_by_key.pop("", None):
        left_out["no id"] += len(blank)
    rows = {key: rows_by_key[key][0] for key in sorted(rows_by_key)}
    for key in rows:
        _check_rows_agree(clinical, names, rows_by_key[key], used_columns)
        left_out["a further row of the same patient"] += len(rows_by_key[key]) - 1
    if tissue != "all" and (type_column := clinical.find("sample_type", "tissue_type")):
        sample_types = clinical.text(type_column).str.replace("(?i)normal.?like", "")  # a subtype of breast tumours
        normal = sample_types.str.contains(NORMAL).fill_null(False).to_numpy()
        left_out["normal tissue"] += sum(normal[row] for row in rows.values())
        rows = {key: row for key, row in rows.items() if not normal[row]}
    samples = [names[row] for row in rows.values()]
    samples_by_key = dict(zip(rows, samples))
    modalities = {name: _modality(name, omics[name], samples_by_key, tissue, clinical.place) for name in omics}
    covered = np.any([modality.present for modality in modalities.values()], axis=0)
    left_out["no omics"] += int((~covered).sum())
    notes += _left_out_notes(left_out, "rows")
    cohort = Cohort(samples, clinical.take(list(rows.values())), modalities, notes)
    return cohort.take(np.flatnonzero(covered))


def _one_id_per_sample(omics: Mapping[str, OmicsMatrix], tissue: ids.Tissue) -> list[str]:
    first: dict[str, str] = {}
    for matrix in omics.values():
        for key, columns in ids.choose(matrix.samples, tissue)[0].items():
            first.setdefault(key, matrix.samples[columns[0]])
    return list(first.values()) or next(iter(omics.values())).samples


def _all_ids(omics: Mapping[str, OmicsMatrix]) -> list[str]:
    return [sample for matrix in omics.values() for sample in matrix.samples]


def _id_column(clinical: ClinicalTable, omics: Mapping[str, OmicsMatrix]) -> str:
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


def _check_rows_agree(clinical: ClinicalTable, names: list[str], rows: list[int], used_columns: Sequence[str]) -> None:
    """Of one patient's rows, those of other tissues may differ from the first; those of its tissue may not."""
    for row in rows[1:]:
        barcodes = ids.barcode(names[rows[0]]), ids.barcode(names[row])
        tissue_codes = {barcode[1] for barcode in barcodes if barcode} - {None}
        if len(tissue_codes) == 2:
            continue
        for column in used_columns:
            first, second = clinical.text(column).gather([rows[0], row])
            if first != second:
                raise InputError(
                    f"{clinical.place}: {names[row]!r} is there twice, with different values of {column!r} "
                    f"({first!r} and {second!r}). Keep one row."
                )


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
