"""Bytes in and out of local folders and object stores. Every address is literal: none is a pattern.

Whether a file may be replaced or deleted is decided in `ownership`.
"""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeGuard

import fsspec
from fsspec.implementations.local import LocalFileSystem

from omistrata.errors import InputError
from omistrata.storage.hashing import digest_bytes, digest_stream

PATIENT_ATTEMPTS = 9  # with backoff, these outlast a store that is down for half a minute
DRAFT = re.compile(r"(?P<name>.+)\.[0-9a-f]{8}\.part")  # a local file while it is being written

Location = str | os.PathLike[str]


def is_location(value: object) -> TypeGuard[Location]:
    return isinstance(value, str | os.PathLike)


def is_remote(uri: str) -> bool:
    return "://" in uri and not uri.startswith("file://")


def absolute(location: Location, base: str = "") -> str:
    """A URI as it is; a path from `base`, or from the working directory."""
    uri = os.path.expanduser(os.fspath(location).removeprefix("file://"))
    if re.match(r"\w+://[^/]*@|\w+://.*\?", uri):
        raise InputError(
            "An address holds a password or a query, which would be saved with the run. "
            "Give the plain address, and put credentials in the environment."
        )
    if is_remote(uri):
        return uri.rstrip("/")
    if is_remote(base) and not os.path.isabs(uri):
        protocol, folder = base.split("://", 1)
        return f"{protocol}://{os.path.normpath(f'{folder}/{uri}')}"
    return os.path.abspath(os.path.join(base, uri))


def resolve(uri: str) -> str:
    """Where an address leads, once every symbolic link in it is followed."""
    return uri if is_remote(uri) else os.path.realpath(uri)


def is_within(uri: str, folder: str) -> bool:
    """Whether `uri` is `folder` or lies below it, whatever links lead to either."""
    return f"{resolve(uri)}/".startswith(f"{resolve(folder).rstrip('/')}/")


def parent(uri: str) -> str:
    return uri.rsplit("/", 1)[0] or "/"


def locate(uri: str, attempts: int = PATIENT_ATTEMPTS) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system and path of a URI. Credentials and endpoints come from the environment."""
    if not is_remote(uri):
        return LocalFileSystem(), uri
    if (protocol := uri.split("://")[0]) not in fsspec.available_protocols():
        raise InputError(f"{uri}: {protocol}:// is not a known kind of address.")
    options: dict[str, Any] = {}
    if uri.startswith("s3://"):
        retries = {"mode": "standard", "total_max_attempts": attempts}
        options = {"use_listings_cache": False, "default_block_size": 2**23, "config_kwargs": {"retries": retries}}
    return fsspec.url_to_fs(uri, **options)


@contextmanager
def reaching(uri: str) -> Iterator[None]:
    """Turn what the operating system or the object store refuses into a message."""
    try:
        yield
    except FileExistsError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{uri}: no such file, folder or bucket. Check the path.") from error
    except OSError as error:
        raise InputError(f"{uri}: {error.strerror or error}. Put that right and run again.") from error
    except Exception as error:
        if not type(error).__module__.startswith("botocore"):
            raise
        raise InputError(
            f"{uri}: {error}. Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        ) from error


def check_reachable(uri: str) -> None:
    """A store that does not answer at the start is a wrong address, and not worth waiting for."""
    if is_remote(uri):
        fs, path = locate(uri, attempts=2)
        with reaching(uri):
            fs.info(path.split("/")[0])


def exists(uri: str) -> bool:
    fs, path = locate(uri)
    with reaching(uri):
        return bool(fs.exists(path))


def is_folder(uri: str) -> bool:
    fs, path = locate(uri)
    with reaching(uri):
        return bool(fs.isdir(path))


def is_file(uri: str) -> bool:
    fs, path = locate(uri)
    with reaching(uri):
        return bool(fs.isfile(path))


def is_link(uri: str) -> bool:
    return not is_remote(uri) and os.path.islink(uri)


def names(folder: str, *, deep: bool = False) -> list[str]:
    """What a folder holds, relative to it. With `deep`, every file below it."""
    fs, path = locate(folder)
    with reaching(folder), suppress(FileNotFoundError):
        found = fs.find(path) if deep else fs.ls(path, detail=False)
        return sorted(name for entry in found if (name := entry[len(path) :].strip("/")))
    return []


def read(uri: str) -> bytes:
    fs, path = locate(uri)
    with reaching(uri):
        return bytes(fs.cat_file(path))


def read_if_there(uri: str) -> bytes | None:
    fs, path = locate(uri)
    with reaching(uri), suppress(FileNotFoundError):
        return bytes(fs.cat_file(path))
    return None


def write(uri: str, data: bytes | memoryview, *, exclusive: bool = False) -> None:
    """Write a whole file or nothing. With `exclusive`, raise FileExistsError if it is there."""
    if not is_remote(uri):
        return write_stream(uri, [data], exclusive=exclusive)
    fs, path = locate(uri)
    with reaching(uri):
        fs.pipe_file(path, bytes(data), mode="create" if exclusive else "overwrite")


def write_stream(uri: str, parts: Iterable[bytes | memoryview], *, exclusive: bool = False) -> None:
    """As `write`, for a file too large to hold."""
    fs, path = locate(uri)
    with reaching(uri):
        if is_remote(uri):
            with fs.open(path, "wb", autocommit=False) as upload:
                for part in parts:
                    upload.write(part)
            return upload.commit()
        try:
            os.makedirs(parent(path), exist_ok=True)
        except FileExistsError:
            raise InputError(f"{parent(path)} is a file, but a folder is needed there.") from None
        draft = f"{path}.{uuid.uuid4().hex[:8]}.part"
        try:
            with open(draft, "wb") as file:
                file.writelines(parts)
            if exclusive:
                open(path, "xb").close()  # not a hard link, which some disks lack
            os.replace(draft, path)
        finally:
            with suppress(FileNotFoundError):
                os.remove(draft)


def rename(uri: str, new: str) -> None:
    if is_remote(uri):
        write(new, read(uri))
        return remove(uri)
    with reaching(uri):
        os.rename(uri, new)


def remove(uri: str) -> None:
    """Delete one file. fsspec's `rm` would take `run[1]` for a pattern, and delete `run1`."""
    fs, path = locate(uri)
    with reaching(uri), suppress(FileNotFoundError):
        fs.rm_file(path)


def remove_tree(folder: str) -> None:
    """Delete a folder and all below it. Links are not followed."""
    if is_remote(folder):
        for name in names(folder, deep=True):
            remove(f"{folder}/{name}")
        return
    with reaching(folder), suppress(FileNotFoundError):
        shutil.rmtree(folder)


def remove_if_empty(folder: str) -> None:
    if not is_remote(folder):
        with suppress(OSError):
            os.rmdir(folder)


def checksum(uri: str) -> str:
    """The `digest` of a file's content, without holding it."""
    fs, path = locate(uri)
    with reaching(uri), fs.open(path, "rb") as file:
        return digest_stream(file)


def fingerprint(uri: str) -> str:
    """A digest of a file's or a folder's content. An object store's own checksum saves the download."""
    if is_folder(uri):
        listing = [(name, fingerprint(f"{uri}/{name}")) for name in names(uri, deep=True)]
        return digest_bytes(repr(listing).encode())
    fs, path = locate(uri)
    with reaching(uri):
        if tag := fs.info(path).get("ETag"):
            return digest_bytes(tag.encode())
    return checksum(uri)


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False).encode()


def read_versioned(uri: str, kind: str, newest: int) -> dict[str, Any]:
    """The JSON header of stored shards, a run or a model, after checking its format and version."""
    data = read(uri)
    try:
        header: dict[str, Any] = json.loads(data)
        ours, version = header["format"] == f"omistrata-{kind}", int(header["format_version"])
    except (ValueError, KeyError, TypeError):
        ours = False
    if not ours:
        raise InputError(f"{uri} is corrupt, or is not an omistrata {kind} file.")
    if version > newest:
        raise InputError(
            f"{uri} has {kind} format version {version}, and this omistrata reads up to {newest}. Upgrade omistrata."
        )
    return header
