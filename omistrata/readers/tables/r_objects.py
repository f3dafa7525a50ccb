"""The matrices and data frames of R's .rds and .RData files. The rdata library parses them, and runs no R code."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from omistrata.errors import InputError, examples, suggest
from omistrata.lazy import lazy_import
from omistrata.readers.options import TableOptions
from omistrata.readers.tables.frame_table import FrameTable
from omistrata.storage import files

rdata = lazy_import("rdata")

R_ENDINGS = (".rds", ".rdata", ".rda")
EXPORT = "Export a matrix with row and column names, or a data frame, from R: saveRDS(as.matrix(assay(x)), 'x.rds')."


@dataclass
class _RTable:
    """A matrix or a data frame. It has no `row_names` where R only numbers the rows."""

    names: Sequence[Any]
    columns: Sequence[Any]
    row_names: Any


def open_r_file(uri: str, options: TableOptions) -> FrameTable:
    """Open an R file's only matrix or data frame, or the one that `sheet` names. Named lists are looked into.

    Row names become a first column without a name, as in R's `write.csv`.
    """
    tables = dict(_tables(_parsed(uri, options.encoding), ""))
    if not tables:
        raise InputError(f"{uri} holds no data frame, and no matrix with names. {EXPORT}")
    name = options.sheet or next(iter(tables))
    if name not in tables:
        raise InputError(f"{uri} has no matrix or data frame {name!r}; correct `sheet`. {suggest(name, tables)}")
    if len(tables) > 1 and not options.sheet:
        raise InputError(f"{uri} holds several tables: {examples(tables, 8)}. Set `sheet` for this file in the study.")
    table = tables[name]
    if len(table.names) != len(table.columns):
        raise InputError(f"{uri}: two columns of the data frame have one name. Give each its own, or export a matrix.")
    header, columns = [str(name or "").strip() for name in table.names], list(table.columns)
    if table.row_names is not None:
        header, columns = ["", *header], [table.row_names, *columns]
    for name, column in zip(header, columns):
        if np.ndim(column) != 1 or isinstance(column, list):
            raise InputError(f"{uri}: the column {name!r} holds a list or a table. {EXPORT}")
    frame = pl.DataFrame({str(position): _series(column) for position, column in enumerate(columns)})
    return FrameTable(uri, frame.lazy(), frame.columns, header)


def _parsed(uri: str, encoding: str | None) -> Any:
    data = files.read(uri)
    classes = {"data.frame": _data_frame, "factor": _factor, "Date": _date, "POSIXct": _time}
    try:
        with warnings.catch_warnings(action="ignore"):  # of classes such as tibble, which are read as their base
            parsed = rdata.parser.parse_data(data, extension=".rds" if uri.lower().endswith(".rds") else ".rda")
            _drop_functions(parsed.object)
            return rdata.conversion.convert(parsed, classes, default_encoding=encoding or "utf-8")
    except Exception as error:  # the library has no error class of its own
        raise InputError(
            f"{uri} is cut short, or holds objects that only R can read ({type(error).__name__}: {error}). {EXPORT}"
        ) from error


def _drop_functions(workspace: Any) -> None:
    """Make NULL of the functions that a saved workspace holds beside its data, as not all can be converted."""
    kinds = rdata.parser.RObjectType
    while workspace.info.type == kinds.LIST:
        first, workspace = workspace.value
        if first.info.type == kinds.CLO:
            first.info.type, first.attributes = kinds.NILVALUE, None


def _tables(value: Any, name: str) -> Iterator[tuple[str, _RTable]]:
    """Each table within a value, named as R would reach it: `dge$counts`."""
    if isinstance(value, _RTable):
        yield name, value
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _tables(member, f"{name}${key}" if name else str(key))
    elif len(getattr(value, "dims", ())) == 2 and all(axis in value.coords for axis in value.dims):
        row_names, names = (value.coords[axis].to_numpy() for axis in value.dims)
        yield name, _RTable(names, list(value.to_numpy().T), row_names)


def _data_frame(columns: Any, attributes: Mapping[str, Any]) -> _RTable:
    row_names = attributes.get("row.names")
    named = list(columns.values()) if isinstance(columns, dict) else []
    return _RTable(attributes.get("names", []), named, None if np.ma.is_masked(row_names) else row_names)


def _factor(codes: Any, attributes: Mapping[str, Any]) -> np.ndarray:
    return np.array([None, *attributes["levels"]], object)[np.ma.filled(_plain(codes), 0)]


def _date(days: Any, _: Mapping[str, Any]) -> pl.Series:
    return _series(days).cast(pl.Int32, strict=False).cast(pl.Date).cast(pl.String)


def _time(seconds: Any, _: Mapping[str, Any]) -> pl.Series:
    return pl.from_epoch(_series(seconds).cast(pl.Int64, strict=False)).dt.to_string("%Y-%m-%d %H:%M:%S")


def _plain(vector: Any) -> np.ndarray:
    """A vector without the names of its elements."""
    return vector.to_numpy() if hasattr(vector, "coords") else vector


def _series(vector: Any) -> pl.Series:
    """A column with nulls for R's NA. Whole numbers, which R keeps as doubles, read as `7157` and not `7157.0`."""
    if isinstance(vector, pl.Series):
        return vector
    vector = _plain(vector)
    if vector.dtype.kind not in "fiub":
        return pl.Series([None if cell is None or cell != cell else str(cell) for cell in vector], dtype=pl.String)
    numbers = np.ma.filled(vector.astype(np.float64), np.nan)
    numbers[np.isnan(numbers)] = np.nan  # R's NA is a signalling NaN, on which arithmetic warns
    series = pl.Series(numbers, nan_to_null=True)
    is_whole = not ((np.floor(numbers) < numbers) | (np.abs(numbers) > 2**53)).any()
    return series.cast(pl.Int64) if is_whole else series
