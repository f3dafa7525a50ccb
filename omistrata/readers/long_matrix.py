"""Tables with one row for each measurement: a sample, a feature and a value."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from omistrata.cohort.cells import plain
from omistrata.cohort.column_names import ANNOTATIONS, SAMPLE_COLUMNS
from omistrata.errors import InputError
from omistrata.readers.cleaning import check_size
from omistrata.readers.options import MatrixOptions
from omistrata.readers.stream import OmicsStream
from omistrata.readers.tables.table import Table

MAX_VALUES = 2 * 10**9  # these forms are laid out in memory before they are sharded
FEATURE_COLUMNS = (
    *("feature", "feature_id", "hugo_symbol", "gene", "gene_symbol", "gene_id", "ensembl_gene_id"),
    *("probe", "probe_id", "mirna", "mirna_id", "variable", "name"),
)


@dataclass(frozen=True)
class LongForm:
    """How a program writes a long table.

    Attributes
    ----------
    samples, features, values : tuple of str
        The names that each column may have. The first that is there counts.
    left_out : dict of str to str
        For some columns, a pattern for the cells of controls and of failed measurements.
    zero_is_missing : bool
    """

    samples: tuple[str, ...]
    features: tuple[str, ...]
    values: tuple[str, ...]
    left_out: dict[str, str] = field(default_factory=dict)
    zero_is_missing: bool = False


OLINK = LongForm(
    SAMPLE_COLUMNS,
    ("OlinkID", "Assay"),
    ("NPX", "Quantified_value", "PCNormalizedNPX"),
    {
        "SampleID": r"^$|control[ _-]?sample|sample[ _-]?control|neg(ative)?[ _-]?(ctrl|control)|plate[ _-]?c|^ipc\b",
        "SampleType": "control",
        "AssayType": "ctrl|control",
        "Assay": r"^(inc(ubation)?|det(ection)?|ext(ension)?|amp(lification)?) c(on)?tro?l",
        "SampleQC": "^fail",
        "QC_Warning": "^(fail|excluded)",
        "Normalization": "^excluded",
    },
)
DIA_NN = LongForm(("Run", "File.Name"), ("Protein.Group",), ("PG.MaxLFQ", "PG.Quantity"), zero_is_missing=True)
SPECTRONAUT = LongForm(
    ("R.FileName",), ("PG.ProteinGroups", "PG.ProteinAccessions"), ("PG.Quantity",), zero_is_missing=True
)
PLAIN = LongForm(SAMPLE_COLUMNS, FEATURE_COLUMNS, ("value",))


@dataclass
class LongColumns:
    """The positions of the columns of a long table. `left_out` and `zero_is_missing` are as in `LongForm`."""

    sample: int
    feature: int
    value: int
    left_out: dict[int, str] = field(default_factory=dict)
    zero_is_missing: bool = False


def long_columns(table: Table, options: MatrixOptions) -> LongColumns | None:
    """The columns of a long table, or None if the table is not one."""
    for form in (OLINK, DIA_NN, SPECTRONAUT, PLAIN):
        sample, feature, value = (table.find(*names) for names in (form.samples, form.features, form.values))
        if sample is not None and feature is not None and (value is not None or form is PLAIN):
            break
    else:
        return None
    if options.value:
        value = table.find(options.value)
    numeric = [column for column in range(len(table.header)) if column not in (sample, feature)]
    numeric = [column for column in numeric if plain(table.header[column]) not in {"", *ANNOTATIONS}]
    numeric = [column for column in numeric if any(table.first_cells(column)) and not table.holds_text(column)]
    if value is None and (options.value or len(numeric) != 1):
        raise InputError(
            f"{table.uri} has a row for each sample and feature. "
            "Set `value` for this file in the study to the column that holds the measurement."
        )
    left_out = {column: cells for name, cells in form.left_out.items() if (column := table.find(name)) is not None}
    return LongColumns(sample, feature, numeric[0] if value is None else value, left_out, form.zero_is_missing)


def read_long(table: Table, columns: LongColumns) -> OmicsStream:
    """Read a long table in two passes: one for the ids, and one for the values.

    Raises
    ------
    InputError
        If a sample has two different values for one feature.
    """
    distinct = [[names.unique(maintain_order=True) for names in text] for text, _, _ in _rows(table, columns, [])]
    samples, features = (pl.concat(parts).unique(maintain_order=True) for parts in zip(*distinct))
    values = grid(table.uri, len(features), len(samples), np.nan)
    n_left_out = 0
    for (sample_ids, feature_ids), numbers, n_rows in _rows(table, columns, [columns.value]):
        n_left_out += n_rows - len(numbers)
        measured = np.flatnonzero(~np.isnan(numbers[:, 0]) & ~(columns.zero_is_missing & (numbers[:, 0] == 0)))
        cells = positions(feature_ids, features)[measured], positions(sample_ids, samples)[measured]
        given = numbers[measured, 0]
        before = values[cells]
        values[cells] = given
        # With a value from an earlier chunk, or with a later row of this one.
        clash = (np.abs(before - given) > 0) | (values[cells] != given)
        if clash.any():
            row = int(measured[clash.argmax()])
            raise InputError(
                f"{table.uri}: sample {sample_ids[row]!r} has two different values for {feature_ids[row]!r}. "
                "Keep one row for each sample and feature."
            )
    notes = [f"one row for each measurement; took {table.header[columns.value]!r}"]
    if n_left_out:
        notes.append(f"left out {n_left_out:,} rows of controls and of failed measurements")
    return OmicsStream(table.uri, samples.to_list(), [(features, values)], notes)


def _rows(table: Table, columns: LongColumns, numbers: list[int]) -> Iterator[tuple[list[pl.Series], np.ndarray, int]]:
    """Yield the samples and features of the rows that count, their `numbers`, and how many rows were read."""
    wanted = sorted({columns.sample, columns.feature, *columns.left_out})
    for text, values in table.read(wanted, numbers):
        cells = dict(zip(wanted, text))
        kept = np.ones(len(values), bool)
        for column, pattern in columns.left_out.items():
            kept &= ~cells[column].str.contains(f"(?i){pattern}").to_numpy()
        yield [cells[columns.sample].filter(kept), cells[columns.feature].filter(kept)], values[kept], len(kept)


def grid(uri: str, n_features: int, n_samples: int, fill: float) -> np.ndarray:
    """A float32 array of `fill`, of shape (n_features, n_samples), if that is within the limits."""
    check_size(uri, n_samples, n_features)
    if n_features * n_samples > MAX_VALUES:
        raise InputError(
            f"{uri} spans {n_features:,} features × {n_samples:,} samples; the limit for this form is "
            f"{MAX_VALUES:,} values. Save it with a row for each feature and a column for each sample."
        )
    return np.full((n_features, n_samples), fill, np.float32)


def positions(names: pl.Series, among: pl.Series) -> np.ndarray:
    """Where each name is in `among`."""
    return names.cast(pl.Enum(among)).to_physical().to_numpy()
