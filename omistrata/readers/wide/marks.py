"""Words around the samples' names that no list knows: those that all names share, and those that mark measurements."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import product, takewhile

from omistrata.cohort import ids
from omistrata.cohort.cells import plain
from omistrata.errors import InputError, examples
from omistrata.readers.wide.id_looks import form
from omistrata.readers.wide.measurements import Measurement

MOST_WORDS = 4  # of a sample's name, or of a mark
MOST_COLUMNS = 50_000
_WORDS = re.compile(r"([\W_]+)")  # splits into words, at even positions, and what lies between them
_ILLUMINA = re.compile(r"_S\d+(_L\d{3})?(_R[12])?(_001)?(?=$|[._])")
# These tell the samples of one patient apart, and not the measurements of one sample.
_CONDITION = re.compile(
    r"[a-z]?\d*|(rep|replicate|tp|day|week|visit|cycle)\d+|tumou?r|normal|nat|adj(acent)?|primary|met(astasis)?"
    r"|pre|post|on|before|after|baseline|relapse|recurren(t|ce)|diagnosis|control|ctrl|(un)?treated|blood|ffpe|frozen"
)


def without_shared_words(names: list[str], known: Collection[str]) -> list[str]:
    """Names without the words that all of them begin or end with, if only that makes them known ids.

    Examples
    --------
    >>> without_shared_words(["bam.P1_S7.counts", "bam.P2_S8.counts"], {"p1", "p2"})
    ['P1', 'P2']
    """
    if not known or not 1 < len(names) <= MOST_COLUMNS or any(ids.patient(name) in known for name in names):
        return names
    for spelt in (names, [_ILLUMINA.sub("", name) for name in names]):
        split = [_WORDS.split(name) for name in spelt]
        leading, trailing = shared_start(split), shared_start([words[::-1] for words in split])
        for lead, trail in product(range(0, len(leading) + 1, 2), range(0, len(trailing) + 1, 2)):
            cores = ["".join(words[lead : len(words) - trail]) for words in split]
            is_normal = {"n", "normal", "nat"} & set(map(plain, [*leading[:lead], *trailing[:trail]]))
            # A bare number would match row numbers and ages.
            n_known = sum(not core.isdecimal() and ids.patient(core) in known for core in cores)
            if 2 * n_known > min(len(cores), len(known)) and len(set(cores)) == len(cores) and not is_normal:
                return cores
    return names


def shared_start(lists: list[list[str]]) -> list[str]:
    """The words with which all the lists begin."""
    return [words[0] for words in takewhile(lambda words: len(set(words)) == 1, zip(*lists))]


def unknown_measurement(columns: Mapping[int, str], known: Collection[str], place: str) -> Measurement | None:
    """Find whether every sample has the same few columns, under marks that no list knows.

    Parameters
    ----------
    columns : mapping of int to str
        The names of the columns that could hold samples, by position.
    known : collection of str
        The patients of the clinical table.
    place : str
        The file, for messages.

    Returns
    -------
    Measurement or None
        The columns that bear the samples' names alone, where each has marked companions. None if there are no marks.

    Raises
    ------
    InputError
        If every column is marked, so that the user must choose.
    """
    if not 4 <= len(columns) <= MOST_COLUMNS or any(map(ids.barcode, columns.values())):
        return None
    for groups in _groupings(columns):
        samples = [sorted(group.values()) for group in groups.values()]
        marks = [mark for mark in groups if mark]
        if len(groups) < 2 or len(set(samples[0])) < 2 or any(group != samples[0] for group in samples):
            continue
        is_numbered = len(set(map(form, groups))) == 1 or all(re.fullmatch(r"(?i)(rep\D*)?\d+", s) for s in samples[0])
        is_listed = any(ids.patient(columns[column]) in known for mark in marks for column in groups[mark])
        if is_numbered or is_listed or all(_CONDITION.fullmatch(plain(mark)) for mark in marks):
            continue
        if "" in groups:
            return Measurement("", groups[""], marks)
        raise InputError(
            f"{place} has several columns for each sample, marked {examples(marks, 12)}. Set `value` for this file in "
            "the study to the one to read. If each column is a sample of its own, set `patients_in: columns`."
        )
    return None


def _groupings(columns: Mapping[int, str]) -> Iterator[dict[str, dict[int, str]]]:
    """For each way to cut the names in two, each mark's columns and their samples."""
    split = {column: _WORDS.split(name) for column, name in columns.items()}
    for n_words, mark_is_last in product(range(1, MOST_WORDS + 1), (True, False)):
        groups: dict[str, dict[int, str]] = {}
        cut = 2 * n_words - 1
        for column, words in split.items():
            sample, mark = (words[:cut], words[cut + 1 :]) if mark_is_last else (words[-cut:], words[: -cut - 1])
            groups.setdefault("".join(mark), {})[column] = "".join(sample)
        yield groups
