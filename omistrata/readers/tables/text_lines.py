"""The lines of a text file, as UTF-8, wherever it lies and however it is compressed."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
from fsspec.utils import infer_compression

from omistrata.errors import InputError
from omistrata.storage import files
from omistrata.storage.streaming import byte_ranges

CHUNK_BYTES = 2**23
MAX_LINE_BYTES = 2**27
SNIFF_BYTES = 2**16  # these show the encoding and the line ends

RestOfRow = Callable[[IO[bytes], bytes], bytes]  # reads on from a stream's last line to the end of a row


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

    def chunks(self, skip: int = 0, size: int = CHUNK_BYTES, rest_of_row: RestOfRow | None = None) -> Iterator[bytes]:
        """Runs of whole lines, after the first `skip` lines. The other arguments are as for `chunks_of`."""
        with self._open() as stream:
            for _ in range(skip):
                self.rest_of_line(stream)
            yield from self.chunks_of(stream, size, rest_of_row)

    def chunks_of(self, stream: IO[bytes], size: int, rest_of_row: RestOfRow | None) -> Iterator[bytes]:
        """Runs of whole lines of about `size` bytes. `rest_of_row` finishes one that may end inside quotes."""
        while chunk := stream.read(size):
            chunk += self.rest_of_line(stream)
            if rest_of_row and b'"' in chunk:
                chunk += rest_of_row(stream, chunk[chunk.rfind(b"\n", 0, -1) + 1 :])
            yield chunk

    def bytes_after(self, skip: int) -> range | None:
        """The positions of the bytes after `skip` lines, if the file holds plain UTF-8 with a newline to each line."""
        if self.content is not None or infer_compression(self.uri) or files.is_packed(self.uri):
            return None
        size = byte_ranges.file_size(self.uri)
        with byte_ranges.open_range(self.uri, range(size), SNIFF_BYTES) as stream:
            start = stream.read(SNIFF_BYTES)
        if self._encoding(start) not in ("utf-8", "utf-8-sig") or _has_bare_returns(start):
            return None
        with byte_ranges.open_range(self.uri, range(size), SNIFF_BYTES) as stream:
            return range(sum(len(self.rest_of_line(stream)) for _ in range(skip)), size)

    def lines(self) -> list[str]:
        """The whole of a small file, line by line."""
        return self.decode(b"".join(self.chunks())).splitlines()

    def decode(self, chunk: bytes) -> str:
        """A chunk as text. Raises `InputError` if it is not UTF-8."""
        with self._messages():
            return chunk.decode()

    def rest_of_line(self, stream: IO[bytes]) -> bytes:
        """Read through the next newline."""
        line = stream.readline(MAX_LINE_BYTES)
        if len(line) == MAX_LINE_BYTES:
            raise InputError(f"{self.uri}: a line is over {MAX_LINE_BYTES >> 20} MiB, the limit. Is it a table?")
        return line

    def _encoding(self, start: bytes) -> str:
        return self.encoding or json.detect_encoding(start)

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        if self.content is not None:
            yield io.BytesIO(self.content)
            return
        fs, path = files.locate(files.one_file(self.uri))
        with files.reaching(self.uri), self._messages():
            with fs.open(path, "rb", compression="infer") as raw:
                start = raw.read(SNIFF_BYTES)
            encoding = self._encoding(start)
            with fs.open(path, "rb", compression="infer") as raw:
                text = (
                    raw if encoding == "utf-8" else pa.transcoding_input_stream(pa.PythonFile(raw), encoding, "utf-8")
                )
                stream: IO[bytes] = io.BufferedReader(text)
                if _has_bare_returns(start):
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


def count_lines(chunk: bytes) -> int:
    """The number of newlines in a chunk. NumPy counts them faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))


def _has_bare_returns(start: bytes) -> bool:
    """Whether lines end as Excel for Mac ends them."""
    return b"\r" in start and b"\n" not in start
