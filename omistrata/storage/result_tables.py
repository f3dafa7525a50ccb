"""Tables of results as Parquet, CSV or TSV."""

import io

import polars as pl

from omistrata.errors import InputError

SEPARATORS = {".csv": ",", ".tsv": "\t"}


def check_ending(uri: str) -> None:
    """Refuse a name that `table_bytes` has no format for."""
    if not uri.lower().endswith((".parquet", *SEPARATORS)):
        raise InputError(f"{uri}: the name must end in .parquet, .csv or .tsv.")


def table_bytes(table: pl.DataFrame, name: str = ".parquet") -> bytes:
    """Write a table in the format that a name's ending gives.

    In text, lists are joined by `|`, and a cell that a spreadsheet would run as a formula gets a leading `'`.

    Examples
    --------
    >>> table_bytes(pl.DataFrame({"sample": ["=1+1"], "set": [["A", "B"]]}), "calls.csv").decode().split()
    ['sample,set', "'=1+1,A|B"]
    """
    buffer = io.BytesIO()
    if separator := SEPARATORS.get(name[-4:].lower()):
        table = table.with_columns(pl.col(pl.List(pl.String)).list.join("|"))
        text = pl.col(pl.String)
        formula = text.str.contains(r"^\s*[=+\-@]\s*\S") & ~text.str.contains(r"^[+-][\d.]+$")
        escaped = pl.when(~formula).then(text).otherwise(text.str.replace("^", "'"))
        table.with_columns(escaped).write_csv(buffer, separator=separator)
    else:
        table.write_parquet(buffer)
    return buffer.getvalue()
