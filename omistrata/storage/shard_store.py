"""The `shards` folder of a run: one folder for each omics file as it was read, and their removal."""

import io
import json
import re
from collections.abc import Callable, Collection
from functools import partial

import polars as pl

from omistrata.errors import InputError
from omistrata.storage import files, leases, ownership
from omistrata.storage.hashing import digest_bytes
from omistrata.storage.shards import FEATURES, HEADER, Shards, part_name

NAME_LENGTH = 20
FOLDER_NAME = re.compile(f"[0-9a-f]{{{NAME_LENGTH}}}")
PART_NAME = re.compile(r"part-\d{5,}\.parquet")


def remove_superseded(store: str, inputs: Collection[str], origins: Collection[str] | None = None) -> None:
    """Delete the shards that no process holds a lease on.

    A folder in which one of our files has changed is left whole, and other files are never touched.

    Parameters
    ----------
    store : str
        A run's `shards` folder. If it is a link, other runs may share it, and nothing is deleted.
    inputs : collection of str
        The study's files. Shards among them stay.
    origins : collection of str, optional
        Delete only finished shards that have one of these origins.
    """
    if files.is_link(store):
        return
    names = [name for name in files.names(store) if FOLDER_NAME.fullmatch(name)]
    in_use = {name for lease in leases.active_leases(store) for name in lease.names}
    for name in set(names) - in_use:
        folder = f"{store}/{name}"
        if files.is_link(folder) or not files.is_folder(folder) or any(files.is_within(uri, folder) for uri in inputs):
            continue
        if origins is None or _origin(folder) in origins:
            _remove(folder)


def remove_drafts(store: str) -> None:
    """Delete the half-written files of killed processes."""
    for name in () if files.is_remote(store) else files.names(store):
        if FOLDER_NAME.fullmatch(name):
            ownership.remove_drafts(f"{store}/{name}", _is_shard_name)


def _is_shard_name(name: str) -> bool:
    return name in (HEADER, FEATURES) or bool(PART_NAME.fullmatch(name))


def _origin(folder: str) -> str | None:
    try:
        return json.loads(files.read_if_there(f"{folder}/{HEADER}") or b"{}").get("origin")
    except (ValueError, AttributeError):
        return None


def _remove(folder: str) -> None:
    """Delete the shards in a folder, if each file that is named like ours proves to be."""
    ownership.remove_drafts(folder, _is_shard_name)
    present = files.names(folder)
    proofs: dict[str, Callable[[bytes], object]]
    if HEADER in present:
        try:
            shards = Shards.open(folder)
        except InputError:
            return
        checksums = {part_name(index): checksum for index, checksum in enumerate(shards.checksums)}
        checksums[FEATURES] = shards.features_checksum
        proofs = {HEADER: bool}  # opened above. It goes first, so that what is left counts as unfinished.
        proofs |= {name: partial(_has_checksum, checksums[name]) for name in present if name in checksums}
    else:
        proofs = {name: _is_part for name in present if PART_NAME.fullmatch(name)}
        if proofs and FEATURES in present:
            proofs[FEATURES] = lambda data: data.startswith(b'["')
    ownership.remove_all_if({f"{folder}/{name}": proof for name, proof in proofs.items()})
    files.remove_if_empty(folder)


def _has_checksum(checksum: str, data: bytes) -> bool:
    return digest_bytes(data) == checksum


def _is_part(data: bytes) -> bool:
    """The shards of an ingest that was cut off have no checksums, and are known by their columns."""
    try:
        schema = pl.read_parquet_schema(io.BytesIO(data))
    except (pl.exceptions.PolarsError, OSError):
        return False
    return list(schema)[:2] == ["feature", "values_0"] and isinstance(schema["values_0"], pl.Array)
