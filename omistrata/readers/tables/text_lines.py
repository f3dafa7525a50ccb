"""The lines of a text file, as UTF-8, wherever it lies and however it is compressed."""

import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import pyarrow as pa

from omistrata.errors import InputError
from omistrata.storage import files

CHUNK_BYTES = 2**23
MAX_LINE_BYTES = 2**27


@dataclass
class TextLines:
    """A text file, which is opened anew for each pass.

    Attributes
    ----------
    uri : str
        Its ending gives the compression.
    encoding : str or None
        By default UTF-8, UTF-16 or UTF-32, as its first bytes show.
    content : bytes or None
        Stands in for the file, as for a sheet of a workbook.
    """

    uri: str
    encoding: str | None = None
    content: bytes | None = None

    def chunks(self, skip: int = 0, size: int = CHUNK_BYTES) -> Iterator[bytes]:
        """Runs of whole lines of about `size` bytes, after the first `skip` lines."""
        with self._open() as stream:
            for _ in range(skip):
                self._rest_of_line(stream)
            while chunk := stream.read(size):
                chunk += self._rest_of_line(stream)
                yield chunk

    def lines(self) -> list[str]:
        """The whole of a small file, line by line."""
        return self.decode(b"".join(self.chunks())).splitlines()

    def decode(self, chunk: bytes) -> str:
        """A chunk as text. Raises `InputError` if it is not UTF-8."""
        with self._messages():
            return chunk.decode()

    def _rest_of_line(self, stream: IO[bytes]) -> bytes:
        line = stream.readline(MAX_LINE_BYTES)
        if len(line) == MAX_LINE_BYTES:
            raise InputError(f"{self.uri}: a line is over {MAX_LINE_BYTES >> 20} MiB, the limit. Is it a table?")
        return line

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        if self.content is not None:
            yield io.BytesIO(self.content)
            return
        fs, path = files.locate(self.uri)
        with files.reaching(self.uri), self._messages():
            with fs.open(path, "rb", compression="infer") as raw:
                start = raw.read(2**16)
            encoding = self.encoding or json.detect_encoding(start)
            with fs.open(path, "rb", compression="infer") as raw:
                text = (
                    raw if encoding == "utf-8" else pa.transcoding_input_stream(pa.PythonFile(raw), encoding, "utf-8")
                )
                stream: IO[bytes] = io.BufferedReader(text)
                if b"\r" in start and b"\n" not in start:  # as Excel for Mac ends its lines
                    stream = io.BytesIO(stream.read().replace(b"\r", b"\n"))
                yield stream

    @contextmanager
    def _messages(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise InputError(
                f"{self.uri} is not {self.encoding or 'UTF-8'} text. If Excel saved it, set `encoding: cp1252` "
                "for this file in the study, or save it as UTF-8. A compressed file needs its ending, such as .gz."
            ) from error
        except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise InputError(f"{self.uri} is truncated or corrupt ({error}). Download it again.") from error
