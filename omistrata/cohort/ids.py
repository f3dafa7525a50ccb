"""Sample ids: which spellings are one sample, and which samples are one patient's tumour."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

Tissue = Literal["primary", "tumour", "all"]

_BARCODE = re.compile(r"(tcga-\w{2}-\w{4}|target-\d{2}-\w{6})(?:-(\d{2})(?:[a-z]|-|$).*)?")
_ACCESSION = re.compile(r"(tcga|target|gsm|gtex|srr|err|c3l|c3n|sample|patient)-?\d.*|(tcga|gtex)-.*|ach-\d{6}")
_PRIMARY = {"01", "03", "09"}  # TCGA's codes for a primary cancer: solid, in blood, and in bone marrow


def spelling(sample: str) -> str:
    """An id without the differences that R, portals and case make.

    Examples
    --------
    >>> spelling("X12.Tumour_A")
    '12-tumour-a'
    """
    text = re.sub(r"[\s._-]", "-", unicodedata.normalize("NFC", sample.strip()).casefold())
    return re.sub(r"^x(?=\d)", "", text)


def barcode(sample: str) -> tuple[str, str | None] | None:
    """Split a TCGA or TARGET barcode into the patient and the tissue code, if it has one. None for other ids.

    Examples
    --------
    >>> barcode("TCGA.A1.A0SB.01A")
    ('tcga-a1-a0sb', '01')
    """
    match = _BARCODE.fullmatch(spelling(sample))
    return (match[1], match[2]) if match else None


def patient(sample: str) -> str:
    """The patient part of a barcode, or the `spelling` of any other id."""
    parts = barcode(sample)
    return parts[0] if parts else spelling(sample)


def share_like_samples(names: Sequence[str]) -> float:
    """The share of names that have the look of sample ids, and not of features."""
    return sum(bool(_ACCESSION.fullmatch(spelling(name))) for name in names) / max(len(names), 1)


def overlap(names: Iterable[str], known: Iterable[str]) -> int:
    """Count the patients that two lists of ids share."""
    return len(set(map(patient, names)) & set(map(patient, known)))


def choose(samples: Sequence[str], tissue: Tissue) -> tuple[dict[str, list[int]], Counter[str]]:
    """Choose the samples to use, and give each the key that joins files.

    A barcode's key is its patient. With `all`, each other tissue of the patient has a key of its own.

    Parameters
    ----------
    samples : sequence of str
        The ids of one file.
    tissue : {"primary", "tumour", "all"}
        Primary tumours only; also recurrent and metastatic ones; or normal tissue too.

    Returns
    -------
    positions : dict of str to list of int
        For each key, its positions in `samples`: primary tumours first, then by id.
    left_out : Counter of str
        The number of samples left out, by reason.

    Examples
    --------
    >>> choose(["TCGA-A1-A0SB-11A", "TCGA-A1-A0SB-01A"], "primary")
    ({'tcga-a1-a0sb': [1]}, Counter({'normal tissue': 1}))
    """
    spellings = Counter(map(spelling, set(samples)))
    candidates: dict[str, list[tuple[bool, str, int]]] = {}
    left_out: Counter[str] = Counter()
    for index, sample in enumerate(samples):
        spelt = spelling(sample)
        # Two ids of one file that differ only in spelling are two samples, unless they are barcodes.
        key, code = barcode(sample) or (spelt if spellings[spelt] == 1 else f"={sample}", None)
        not_primary = code is not None and code not in _PRIMARY
        if code is not None and not_primary:
            if tissue == "all":
                key = f"{key}-{code}"
            elif "10" <= code <= "29":
                left_out["normal tissue"] += 1
                continue
            elif tissue == "primary":
                left_out["recurrent or metastatic tumour"] += 1
                continue
        candidates.setdefault(key, []).append((not_primary, spelt, index))
    positions = {key: [index for _, _, index in sorted(entries)] for key, entries in candidates.items()}
    return positions, left_out
