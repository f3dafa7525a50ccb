"""Bytes in and out of local folders and object stores. Every address is literal: none is a pattern.

An absolute address has forward slashes on every system. To read, an archive is a folder: `study.zip/rna.tsv`.
Whether a file may be replaced or deleted is decided in `ownership`.
"""

import json
import os
import posixpath
import re
import shutil
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from typing import Any, TypeGuard

import fsspec
from fsspec.implementations.local import LocalFileSystem

from omistrata.errors import InputError, examples
from omistrata.lazy import lazy_import
from omistrata.storage import archives
from omistrata.storage.hashing import digest_bytes, digest_stream

botocore_session = lazy_import("botocore.session")

MAX_ATTEMPTS = 9  # with backoff, these outlast a store that is down for half a minute
DRAFT = re.compile(r"(?P<name>.+)\.[0-9a-f]{8}\.part")  # a local file while it is being written

Location = str | os.PathLike[str]

_opening_archive = threading.RLock()


def is_location(value: object) -> TypeGuard[Location]:
    """Whether a value is a path or a URI, and not data."""
    return isinstance(value, str | os.PathLike)


def is_remote(uri: str) -> bool:
    """Whether an address is a URI of anything but the local disk."""
    return uri.find("://") > 1 and not uri.startswith("file://")  # one letter is a drive


def absolute(location: Location, base: str = "") -> str:
    """Make an address absolute.

    Parameters
    ----------
    location : str or path
        A remote URI stays as it is.
    base : str
        The folder, local or remote, that a relative path starts from. By default, the working directory.

    Raises
    ------
    InputError
        If the address holds a password or a query.

    Examples
    --------
    >>> absolute("../rna.tsv", "s3://bucket/studies")
    's3://bucket/rna.tsv'
    """
    uri = os.path.expanduser(re.sub(r"^file://(/(?=[A-Za-z]:))?", "", os.fspath(location)))
    if re.match(r"\w+://[^/]*@|\w+://.*\?", uri):
        raise InputError(
            "An address holds a password or a query, which would be saved with the run. "
            "Give the plain address, and put credentials in the environment."
        )
    if is_remote(uri):
        return uri.rstrip("/")
    if is_remote(base) and not os.path.isabs(uri):
        protocol, folder = base.split("://", 1)
        return f"{protocol}://{posixpath.normpath(f'{folder}/{_with_slashes(uri)}')}"
    return _with_slashes(os.path.abspath(os.path.join(base, uri)))


def relative(uri: str, folder: str) -> str:
    """The way from a folder to an address, or the address itself if either is remote or on another drive."""
    if is_remote(uri) or is_remote(folder) or os.path.splitdrive(uri)[0] != os.path.splitdrive(folder)[0]:
        return uri
    return _with_slashes(os.path.relpath(uri, folder))


def _with_slashes(path: str) -> str:
    return path.replace(os.path.sep, "/")


def resolve(uri: str) -> str:
    """Where an address leads, once every symbolic link in it is followed."""
    return uri if is_remote(uri) else _with_slashes(os.path.realpath(uri))


def is_within(uri: str, folder: str) -> bool:
    """Whether `uri` is `folder` or lies below it, whatever links lead to either."""
    return f"{resolve(uri)}/".startswith(f"{resolve(folder).rstrip('/')}/")


def parent(uri: str) -> str:
    """The folder of an absolute address."""
    folder = uri.rsplit("/", 1)[0]
    return f"{folder}/" if re.fullmatch("([A-Za-z]:)?", folder) else folder


def locate(uri: str, attempts: int = MAX_ATTEMPTS) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system and path of a URI. Credentials and endpoints come from the environment."""
    for ending in reversed(list(archives.ENDING.finditer(uri))):
        if (name := uri[ending.end() + 1 :]) and is_archive(uri[: ending.end()]):
            archive = _archive(uri[: ending.end()])
            return archive, archives.path_inside(archive, name)
    if not is_remote(uri):
        return LocalFileSystem(), uri
    if (protocol := uri.split("://")[0]) not in fsspec.available_protocols():
        raise InputError(f"{uri}: {protocol}:// is not a known kind of address.")
    options: dict[str, Any] = {}
    if uri.startswith("s3://"):
        retries = {"mode": "standard", "total_max_attempts": attempts}
        options = {"use_listings_cache": False, "default_block_size": 2**23, "config_kwargs": {"retries": retries}}
        options["anon"] = not _has_aws_credentials()  # as for a public bucket
    try:
        return fsspec.url_to_fs(uri, **options)
    except ImportError as error:
        raise InputError(f"{uri}: {protocol}:// needs another package. {error}") from error


def is_archive(uri: str) -> bool:
    """Whether an address leads to a .zip or .tar file, compressed or not."""
    return bool(archives.ENDING.search(uri.rsplit("/", 1)[-1])) and is_file(uri)


def _archive(uri: str) -> fsspec.AbstractFileSystem:
    with _opening_archive:
        return _open_archive(uri, stamp(uri))


@lru_cache(8)
def _open_archive(uri: str, _stamp: str) -> fsspec.AbstractFileSystem:
    fs, path = locate(uri)
    with reaching(uri):
        archive = archives.open_archive(uri, fs.open(path, "rb"))
        archive.ls("")  # the listing is made on first use, which threads must not share
    return archive


def is_on_disk(uri: str) -> bool:
    """Whether the operating system can open an address: it is neither remote nor inside an archive."""
    return not is_remote(uri) and not is_packed(uri)


def is_packed(uri: str) -> bool:
    """Whether an address is an archive, or lies inside one."""
    return _outer_archive(uri) is not None


def _outer_archive(uri: str) -> str | None:
    return next(filter(is_archive, (uri[: ending.end()] for ending in archives.ENDING.finditer(uri))), None)


@cache
def _has_aws_credentials() -> bool:
    with reaching("s3://"):
        return botocore_session.get_session().get_credentials() is not None


@contextmanager
def reaching(uri: str) -> Iterator[None]:
    """Turn what the operating system or the object store refuses into a message."""
    try:
        yield
    except FileExistsError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{uri}: no such file, folder or bucket. Check the path.") from error
    except archives.CORRUPT as error:
        raise InputError(f"{uri} is truncated or corrupt ({error}). Download it again.") from error
    except OSError as error:
        raise InputError(f"{uri}: {error.strerror or error}. Put that right and run again.") from error
    except Exception as error:
        if not type(error).__module__.startswith("botocore"):
            raise
        raise InputError(
            f"{uri}: {error}. Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        ) from error


def check_reachable(uri: str) -> None:
    """A store that does not answer at the start is a wrong address, and not worth waiting for.

    It needs rights on `uri` alone, and none on the rest of its bucket.
    """
    if is_remote(uri):
        fs, path = locate(uri, attempts=2)
        with reaching(uri):
            _list_prefix(fs, path)


def _list_prefix(fs: fsspec.AbstractFileSystem, path: str) -> None:
    """An empty prefix is no fault, and a missing bucket is. s3fs's own listing does not tell them apart."""
    if hasattr(fs, "call_s3"):
        bucket, key, _ = fs.split_path(path)
        fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=f"{key}/".lstrip("/"), MaxKeys=1)
    else:
        fs.info(path.split("/")[0])


def exists(uri: str) -> bool:
    """Whether a file or folder is there. A broken link is not."""
    fs, path = locate(uri)
    with reaching(uri):
        return bool(fs.exists(path))


def is_folder(uri: str) -> bool:
    """Whether an address leads to a folder, an archive, or a prefix of an object store."""
    if is_archive(uri):
        return True
    fs, path = locate(uri)
    with reaching(uri):
        return not fs.isfile(path) and bool(fs.isdir(path))  # a file may be readable where listing is not allowed


def is_file(uri: str) -> bool:
    """Whether an address leads to a file."""
    fs, path = locate(uri)
    with reaching(uri):
        return bool(fs.isfile(path))


def is_link(uri: str) -> bool:
    """Whether an address is a symbolic link."""
    return not is_remote(uri) and os.path.islink(uri)


def names(folder: str, *, deep: bool = False) -> list[str]:
    """The sorted names in a folder, or none if it is missing. With `deep`, the relative path of every file below it."""
    fs, path = (_archive(folder), "") if is_archive(folder) else locate(folder)
    with reaching(folder), suppress(FileNotFoundError):
        entries = fs.find(path) if deep else fs.ls(path, detail=False)
        return sorted(name for entry in entries if (name := entry[len(path) :].strip("/")))
    return []


def names_if_allowed(folder: str) -> list[str]:
    """As `names`, or none if the folder may not be listed, as where a store grants only the right to read a file."""
    with suppress(InputError):
        return names(folder)
    return []


def contents(folder: str) -> list[str]:
    """The sorted addresses of the files in a folder or an archive, at any depth. Hidden files are left out."""
    return [f"{folder}/{name}" for name in names(folder, deep=True) if not archives.is_hidden(name)]


def one_file(uri: str) -> str:
    """A file's address as it is, or that of an archive's only file. Raises `InputError` if it has several."""
    if not is_archive(uri):
        return uri
    if len(members := contents(uri)) != 1:
        held = examples((member[len(uri) + 1 :] for member in members), 8) or "nothing"
        raise InputError(f"{uri} holds {held}. Name one file in it, as you would in a folder: {uri}/NAME.")
    return members[0]


def read(uri: str) -> bytes:
    """A whole file. Raises `InputError` if it is missing."""
    fs, path = locate(uri)
    with reaching(uri):
        return bytes(fs.cat_file(path))


def read_if_there(uri: str) -> bytes | None:
    """A whole file, or None if it is missing."""
    fs, path = locate(uri)
    with reaching(uri), suppress(FileNotFoundError):
        return bytes(fs.cat_file(path))
    return None


def read_ranges(ranges: list[tuple[str, int, int]]) -> list[bytes]:
    """Parts of files of one store, each given as its address, start and end. An object store sends them at once."""
    fs, _ = locate(ranges[0][0])
    uris, starts, ends = map(list, zip(*ranges))
    with reaching(uris[0]):
        return fs.cat_ranges([locate(uri)[1] for uri in uris], starts, ends, on_error="raise")


def write(uri: str, data: bytes | memoryview, *, exclusive: bool = False) -> None:
    """Write a whole file or nothing. With `exclusive`, raise FileExistsError if it is there."""
    if not is_remote(uri):
        return write_stream(uri, [data], exclusive=exclusive)
    fs, path = locate(uri)
    with reaching(uri):
        fs.pipe_file(path, bytes(data), mode="create" if exclusive else "overwrite")


def write_stream(uri: str, parts: Iterable[bytes | memoryview], *, exclusive: bool = False) -> None:
    """As `write`, for a file too large to hold."""
    with reaching(uri):
        if is_remote(uri):
            fs, path = locate(uri)
            with fs.open(path, "wb", autocommit=False) as upload:
                for part in parts:
                    upload.write(part)
            return upload.commit()
        try:
            os.makedirs(parent(uri), exist_ok=True)
        except FileExistsError:
            raise InputError(f"{parent(uri)} is a file, but a folder is needed there.") from None
        draft = f"{uri}.{uuid.uuid4().hex[:8]}.part"
        try:
            with open(draft, "wb") as file:
                file.writelines(parts)
            if exclusive:
                open(uri, "xb").close()  # not a hard link, which some disks lack
            os.replace(draft, uri)
        finally:
            with suppress(FileNotFoundError):
                os.remove(draft)


def rename(uri: str, new: str) -> None:
    """Move a file. On an object store, that is a copy and a deletion."""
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
    """Delete a local folder if it is empty. Object stores have no empty folders."""
    if not is_remote(folder):
        with suppress(OSError):
            os.rmdir(folder)


def checksum(uri: str) -> str:
    """The digest of a file's content, read in parts."""
    fs, path = locate(uri)
    with reaching(uri), fs.open(path, "rb") as file:
        return digest_stream(file)


def stamp(uri: str) -> str:
    """The size and age of a file, by which another machine can tell that it sees the same one."""
    fs, path = locate(_outer_archive(uri) or uri)
    with reaching(uri):
        about = fs.info(path)
    return repr([about.get(name) for name in ("type", "size", "mtime", "ETag")])


def fingerprint(uri: str) -> str:
    """A digest of a file's or a folder's content. An object store's own checksum saves the download."""
    if is_folder(uri) and not is_archive(uri):
        listing = [(name, fingerprint(f"{uri}/{name}")) for name in names(uri, deep=True)]
        return digest_bytes(repr(listing).encode())
    fs, path = locate(uri)
    with reaching(uri):
        if tag := fs.info(path).get("ETag"):
            return digest_bytes(tag.encode())
    return checksum(uri)


def json_bytes(value: Any) -> bytes:
    """A value as indented, strict JSON in UTF-8: NaN and infinities are errors."""
    return json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False).encode()


def read_versioned(uri: str, kind: str, newest: int) -> dict[str, Any]:
    """Read the JSON header of stored shards, a run or a model, and check its format and version.

    Parameters
    ----------
    uri : str
    kind : {"shards", "run", "model"}
    newest : int
        The latest format version that this release reads.

    Returns
    -------
    dict
    """
    data = read(uri)
    try:
        header: dict[str, Any] = json.loads(data)
        is_ours = header["format"] == f"omistrata-{kind}"
        version = int(header["format_version"])
    except (ValueError, KeyError, TypeError):
        is_ours = False
    if not is_ours:
        raise InputError(f"{uri} is corrupt, or is not an omistrata {kind} file.")
    if version > newest:
        raise InputError(
            f"{uri} has {kind} format version {version}, and this omistrata reads up to {newest}. Upgrade omistrata."
        )
    return header
