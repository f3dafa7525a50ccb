"""The one rule for writing: replace or delete only what we can show that we wrote."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from omistrata.errors import InputError
from omistrata.storage import files

ATTRIBUTE = "user.omistrata"
PATH_KEYS = ("path", "lengths", "genes", "sequenced")


def files_named(given: Any) -> list[str]:
    """The address of every file in `given`: a path, a dict of study-file keys, or a list of those."""
    if files.is_location(given):
        return [files.absolute(given)]
    if isinstance(given, Mapping):
        return files_named([given.get(key) for key in PATH_KEYS])
    if isinstance(given, list | tuple):
        return [uri for one in given for uri in files_named(one)]
    return []


def refuse_inputs(targets: Iterable[str], inputs: Iterable[str]) -> None:
    """Raise `InputError` if one of the `targets` is one of the `inputs`, under any name."""
    read = {files.resolve(uri) for uri in inputs}
    for uri in targets:
        if files.resolve(uri) in read:
            raise InputError(f"{uri} is one of the input files. Choose another place for the output.")


def write_marked(uri: str, data: bytes, kind: str) -> None:
    """Write a lone file, over nothing but an unchanged file of the same `kind`."""
    uri = files.resolve(uri)
    if files.exists(uri):
        held = None if files.is_folder(uri) else files.read(uri)
        if held == data:
            return
        mark = None
        with suppress(OSError, AttributeError):
            mark = os.getxattr(uri, ATTRIBUTE).decode()
        if held is None or mark != f"{kind}:{files.digest(held)}":
            raise InputError(f"{uri} is already there, and omistrata did not write it. Choose another name.")
    files.write(uri, data)
    with suppress(OSError, AttributeError):
        os.setxattr(uri, ATTRIBUTE, f"{kind}:{files.digest(data)}".encode())
