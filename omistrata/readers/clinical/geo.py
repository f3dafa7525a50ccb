"""The samples' characteristics, from the lines above a GEO series matrix."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise

import polars as pl

from omistrata.errors import InputError
from omistrata.readers.options import TableOptions
from omistrata.readers.tables.text_lines import TextLines

# The lines that say which sample is which, likeliest ids first. The others hold protocols and addresses.
DESCRIPTIONS = ("geo_accession", "title", "description", "source_name_ch1", "source_name_ch2", "platform_id")

_TEXT_FILE = re.compile(r"series_matrix[^.]*(\.gz)?$|\.(txt|tsv|csv)(\.\w+)?$", re.IGNORECASE)
_SAMPLE_LINE = re.compile(rf'"?!Sample_({"|".join(DESCRIPTIONS)}|characteristics_ch\d)"?([\t,;])'.encode())
_REMARK = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
# A mark between pairs is one that a key follows. A time, a ratio or an address is no key.
_BETWEEN_PAIRS = {mark: re.compile(rf"[;,|](?=\s*[^\W\d][^;,|{mark}]*(?!(?<=\d):\d|://){mark})") for mark in ":="}


def is_series_matrix(uri: str, options: TableOptions) -> bool:
    """Whether a file starts as a series matrix does."""
    if not _TEXT_FILE.search(uri):
        return False
    start = next(TextLines(uri, options.encoding).chunks(size=2**10), b"")
    return bool(re.search(rb'^"?!(Series|Sample)_', start, re.MULTILINE))


def sample_columns(uri: str, options: TableOptions) -> dict[str, pl.Series]:
    """Read a column for each characteristic, and for each of `DESCRIPTIONS`. The matrix is not read, and may be empty.

    A line does not hold one characteristic: where a sample lacks one, its later ones move up. So cells go by their key.
    A key that both channels of an array have is named `KEY:ch1` and `KEY:ch2`.
    """
    lines = list(_sample_lines(TextLines(uri, options.encoding)))
    n_samples = next((sum(map(bool, cells)) for name, cells in lines if name == "geo_accession"), 0)
    if not n_samples:
        raise InputError(f"{uri} lacks the line !Sample_geo_accession of a GEO series matrix. Download it again.")
    values: dict[tuple[str, str], list[list[str]]] = {}  # by key and channel, each sample's values
    spellings: dict[str, str] = {}
    numbers: Counter[str] = Counter()
    for name, cells in sorted(lines, key=lambda line: (*DESCRIPTIONS, line[0]).index(line[0])):
        if len(cells) < n_samples or any(cells[n_samples:]):
            raise InputError(f"{uri}: a line !Sample_{name} does not have a cell for each of the {n_samples} samples.")
        numbers[name] += 1
        line_name = name if numbers[name] == 1 else f"{name}.{numbers[name] - 1}"  # as GEOquery numbers them
        channel = "" if name in DESCRIPTIONS else name[-3:]
        for sample, cell in enumerate(cells[:n_samples]):
            pairs = key_value_pairs(cell) if channel else []
            for key, value in pairs or ([(line_name, cell)] if cell else []):
                key = spellings.setdefault(key.casefold(), key)
                if (key, channel) not in values:
                    values[key, channel] = [[] for _ in range(n_samples)]
                values[key, channel][sample].append(value)
    n_channels = Counter(key for key, _ in values)
    return {
        f"{key}:{channel}" if channel and n_channels[key] > 1 else key: pl.Series(
            ["; ".join(dict.fromkeys(filter(None, held))) for held in by_sample]
        )
        for (key, channel), by_sample in values.items()
    }


def key_value_pairs(cell: str) -> list[tuple[str, str]]:
    """The characteristics in one cell. There are none if it is free text.

    Examples
    --------
    >>> key_value_pairs("histology: serous, papillary; event (0: alive, 1: dead): 1")
    [('histology', 'serous, papillary'), ('event (0: alive, 1: dead)', '1')]
    """
    masked = _REMARK.sub(lambda remark: "_" * len(remark[0]), cell)
    mark = ":" if ":" in masked else "="
    if (first := masked.find(mark)) < 1:
        return []
    cuts = [-1, *(cut.start() for cut in _BETWEEN_PAIRS[mark].finditer(masked, first)), len(cell)]
    pairs = []
    for before, end in pairwise(cuts):
        middle = masked.index(mark, before + 1)
        pairs.append((cell[before + 1 : middle].strip(), cell[middle + 1 : end].strip(" ;")))
    return pairs


def _sample_lines(source: TextLines) -> Iterator[tuple[str, list[str]]]:
    for line in chain.from_iterable(map(bytes.splitlines, source.chunks(size=2**16))):
        if b"!series_matrix_table_begin" in line[:30]:
            return
        if match := _SAMPLE_LINE.match(line):
            cells = next(csv.reader([source.decode(line)], delimiter=match[2].decode()))
            yield match[1].decode(), [cell.strip() for cell in cells[1:]]
