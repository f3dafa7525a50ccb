"""A .zip or .tar file as a read-only file system. Nothing is unpacked under the names that it holds."""

import lzma
import posixpath
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from typing import IO

from fsspec.implementations.zip import ZipFileSystem

from omistrata.errors import InputError

ENDING = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))(?=/|$)", re.IGNORECASE)
CORRUPT = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
ENCRYPTED = 0x1  # a flag of a zip file's member
DEFLATE64 = 9  # the method by which Windows compresses large files


def open_archive(uri: str, file: IO[bytes]) -> ZipFileSystem:
    """The files of an archive, which any thread may read in any order.

    Parameters
    ----------
    uri : str
        Its ending gives the kind of archive.
    file : file object
        The archive's bytes. It stays open for as long as the file system needs it.
    """
    try:
        archive = ZipFileSystem(file if uri.lower().endswith(".zip") else _repacked(uri, file))
    except CORRUPT as error:
        raise InputError(f"{uri} is truncated or corrupt ({error}). Download it again.") from error
    if any(member.flag_bits & ENCRYPTED or member.compress_type == DEFLATE64 for member in archive.zip.infolist()):
        raise InputError(f"{uri} has a password, or a compression that Python cannot read. Unpack it first.")
    return archive


def path_inside(archive: ZipFileSystem, name: str) -> str:
    """The path of a member. The one folder that wraps all of an archive may be left out of `name`."""
    if archive.exists(name):
        return name
    tops = {member.split("/")[0] for member in archive.zip.namelist() if not is_hidden(member)}
    return f"{tops.pop()}/{name}" if len(tops) == 1 else name


def is_hidden(path: str) -> bool:
    """Whether a relative path leads to something that an operating system or an editor left behind."""
    return bool(re.search(r"(^|/)(\.|~\$|__MACOSX(/|$)|Thumbs\.db$|desktop\.ini$)", path))


def _repacked(uri: str, file: IO[bytes]) -> IO[bytes]:
    """A tar file's members as an uncompressed zip in a temporary file.

    A compressed tar file has no index, so each look at a member would decompress all that lies before it.
    """
    spill = tempfile.TemporaryFile()  # noqa: SIM115 - the file system closes it
    with file, tarfile.open(fileobj=file) as tar, zipfile.ZipFile(spill, "w") as copy:
        for member in tar:
            if member.isfile() and (content := tar.extractfile(member)):
                if member.size > shutil.disk_usage(tempfile.gettempdir()).free:
                    raise InputError(f"{uri} does not fit in {tempfile.gettempdir()}. Unpack it, or set TMPDIR.")
                with copy.open(posixpath.normpath(member.name).lstrip("/"), "w", force_zip64=True) as target:
                    shutil.copyfileobj(content, target, 2**20)
    return spill
