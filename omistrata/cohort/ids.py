"""Sample ids: which spellings are one sample, and which samples are one patient's tumour."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

Tissue = Literal["primary", "tumour", "all"]

_BARCODE = re.compile(r"(tcga-\w{2}-\w{4}|target-\d{2}-\w{6})(?:-(\d{2})(?:[a-z]|-|$).*)?")
_ACCESSION = re.compile(r"(tcga|target|gsm|gtex|srr|err|c3l|c3n|sample|patient)-?\d.*|(tcga|gtex)-.*|ach-\d{6}")
_PRIMARY = {"01", "03", "09"}


def spelling(sample: str) -> str:
    """An id without the differences that R, portals and case make."""
    text = re.sub(r"[\s._-]", "-", unicodedata.normalize("NFC", sample.strip()).casefold())
    return re.sub(r"^x(?=\d)", "", text)


def barcode(sample: str) -> tuple[str, str | None] | None:
    """The patient and the tissue code of a TCGA or TARGET barcode."""
    match = _BARCODE.fullmatch(spelling(sample))
    return (match[1], match[2]) if match else None


def patient(sample: str) -> str:
    parts = barcode(sample)
    return parts[0] if parts else spelling(sample)


def share_like_samples(names: Sequence[str]) -> float:
    """The share of names that have the look of sample ids, and not of features."""
    return sum(bool(_ACCESSION.fullmatch(spelling(name))) for name in names) / max(len(names), 1)


def overlap(names: Iterable[str], known: Iterable[str]) -> int:
    return len(set(map(patient, names)) & set(map(patient, known)))


def choose(samples: Sequence[str], tissue: Tissue) -> tuple[dict[str, list[int]], Counter[str]]:
    """The samples to use, by the key that joins files, best first; and what was left out, by reason.

    A barcode's key is its patient. With `all`, each other tissue of the patient has a key of its own.
    """
    spellings = Counter(map(spelling, set(samples)))
    found: dict[str, list[tuple[bool, str, int]]] = {}
    left: Counter[str] = Counter()
    for index, sample in enumerate(samples):
        spelt = spelling(sample)
        # Two ids of one file that differ only in spelling are two samples, unless they are barcodes.
        key, code = barcode(sample) or (spelt if spellings[spelt] == 1 else f"={sample}", None)
        other = code is not None and code not in _PRIMARY
        if code is not None and other:
            if tissue == "all":
                key = f"{key}-{code}"
            elif "10" <= code <= "29":
                left["normal tissue"] += 1
                continue
            elif tissue == "primary":
                left["recurrent or metastatic tumour"] += 1
                continue
        found.setdefault(key, []).append((other, spelt, index))
    return {key: [entry[2] for entry in sorted(entries)] for key, entries in found.items()}, left
