"""A cohort's clinical table in the words of a study or a model."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from omistrata.cohort import cells
from omistrata.cohort.clinical import ClinicalTable, category_key
from omistrata.errors import InputError, suggest


def with_columns(table: ClinicalTable, columns: Mapping[str, pl.Series]) -> ClinicalTable:
    """The table with these columns, in place of any that differ from them only in case and punctuation."""
    taken = set(map(cells.plain, columns))
    kept = [name for name in table.frame.columns if cells.plain(name.removesuffix(" (again)")) not in taken]
    added = [values.alias(name) for name, values in columns.items()]
    return replace(table, frame=pl.DataFrame([*table.frame.select(kept), *added]))


def rename_classes(table: ClinicalTable, targets: list[str], classes: Mapping[str, str | None]) -> ClinicalTable:
    """Rename values of the `targets` columns. One that is renamed to None becomes missing.

    Raises
    ------
    InputError
        If none of those columns holds one of the `classes`, which is then probably misspelt.

    Examples
    --------
    >>> table = ClinicalTable("a.tsv", pl.DataFrame({"subtype": ["Luminal A", "Basal", "claudin-low"]}))
    >>> rename_classes(table, ["subtype"], {"luminal a": "LumA", "claudin-low": None}).frame["subtype"].to_list()
    ['LumA', 'Basal', None]
    """
    held = {target: table.categories(target).tolist() for target in targets} if classes else {}
    values = sorted({value for column in held.values() for value in column} - {""})
    for name in classes:
        if category_key(name) not in map(category_key, values):
            raise InputError(f"{table.place} has no class {name!r} to rename or leave out. {suggest(name, values)}")
    names = {category_key(name): new_name for name, new_name in classes.items()}
    renamed = {
        target: pl.Series([names.get(category_key(value), value) or None for value in column], dtype=pl.String)
        for target, column in held.items()
    }
    return with_columns(table, renamed)
