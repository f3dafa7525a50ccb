"""Tables with one row for each measurement: a sample, a feature and a value."""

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


def long_columns(table: Table, options: MatrixOptions) -> tuple[int, int, int] | None:
    """The positions of the sample, feature and value columns, or None if the table is not in long form."""
    sample = table.find(*SAMPLE_COLUMNS)
    feature = table.find(*FEATURE_COLUMNS)
    if sample is None or feature is None:
        return None
    value = table.find(options.value or "value")
    numeric = [column for column in range(len(table.header)) if column not in (sample, feature)]
    numeric = [column for column in numeric if plain(table.header[column]) not in {"", *ANNOTATIONS}]
    numeric = [column for column in numeric if any(table.first_cells(column)) and not table.holds_text(column)]
    if value is None and (options.value or len(numeric) != 1):
        raise InputError(
            f"{table.uri} has a row for each sample and feature. "
            "Set `value` for this file in the study to the column that holds the measurement."
        )
    return sample, feature, numeric[0] if value is None else value


def read_long(table: Table, sample: int, feature: int, value: int) -> OmicsStream:
    """Read a long table in two passes: one for the ids, and one for the values.

    Parameters
    ----------
    table : Table
    sample, feature, value : int
        The positions of those columns.

    Raises
    ------
    InputError
        If a sample has two different values for one feature.
    """
    distinct = [[column.unique(maintain_order=True) for column in text] for text, _ in table.read([sample, feature])]
    samples, features = (pl.concat(parts).unique(maintain_order=True) for parts in zip(*distinct))
    values = grid(table.uri, len(features), len(samples), np.nan)
    for (sample_ids, feature_ids), numbers in table.read([sample, feature], [value]):
        cells = positions(feature_ids, features), positions(sample_ids, samples)
        given = numbers[:, 0]
        before = values[cells]
        values[cells] = given
        # With a value from an earlier chunk, or with a later row of this one.
        clash = (np.abs(before - given) > 0) | ((values[cells] != given) & ~np.isnan(given))
        if clash.any():
            row = int(clash.argmax())
            raise InputError(
                f"{table.uri}: sample {sample_ids[row]!r} has two different values for {feature_ids[row]!r}. "
                "Keep one row for each sample and feature."
            )
    return OmicsStream(table.uri, samples.to_list(), [(features, values)], ["one row for each measurement"])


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
