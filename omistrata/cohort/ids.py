"""Sample ids: which spellings are one sample, and which samples are one patient's tumour."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal

Tissue = Literal["primary", "tumour", "all"]

# TARGET may put words before the tissue code: TARGET-20-PAYHMK-Sorted-09A.
_BARCODE = re.compile(r"(tcga-\w{2}-\w{4}|target-\d{2}-\w{6,})(?:(?:-[a-z]\w*)*-(\d{2})(?:[a-z]|-|$).*)?")
_PUBLIC = re.compile(r"(gsm|srr|err|srs|samn)\d{4,}|(c3l|c3n)-\d{5}.*|gtex-\w{4,5}.*|ach-\d{6}|mb-\d{4}")
_ACCESSION = re.compile(r"(tcga|target|gsm|gtex|srr|err|c3l|c3n|sample|patient)-?\d.*|(tcga|gtex)-.*|ach-\d{6}")
_PRIMARY = {"01", "03", "09"}  # TCGA's codes for a primary cancer: solid, in blood, and in bone marrow
_TISSUE_CODES = {"primary": "01", "recurrent": "02", "metastatic": "06", "normal": "11"}
_DESCRIBED = re.compile(rf"(.+) \[({'|'.join(_TISSUE_CODES)}): .+\]")

# Programs name a sample after its file, and add a word for each step that the file went through.
_FILE_ENDING = re.compile(
    r"(?i:\.(bam|cram|sam|f(ast)?q|cel|idat|raw|mzml|mzxml|wiff2?|dia|htrms|sf|genes\.results)(\.gz)?)$"
    r"|(?<=\d\d)\.d$"  # Bruker's and Agilent's; "P1.d" may be a patient's fourth sample
)
_STEPS = re.compile(
    r"([._-]?aligned([._]\w+)?\.out|ReadsPerGene|(^|[._-])(sort(ed)?|srt|(de|rm|mark|no)_?dups?(ed)?|md|recal|bqsr"
    r"|final|filtered|trimmed|uniq(ue)?|merged|mapped|aligned|star|hisat2?|bwa|bowtie2?|hg19|hg38|grch3[78]"
    r"|accepted_hits|quant(\.genes)?))+$",
    re.IGNORECASE,
)
_PATH = re.compile(r"([A-Za-z]:|\.{0,2}|~)[/\\]|.*[/\\].*\.d$")


@lru_cache(2**17)
def spelling(sample: str) -> str:
    """An id without the differences that R, portals, file names and case make.

    Examples
    --------
    >>> spelling("X12.Tumour_A")
    '12-tumour-a'
    """
    text = re.sub(r"[\s._-]", "-", unicodedata.normalize("NFC", named_in_path(sample.strip())).casefold())
    return re.sub(r"^x(?=\d)", "", text)


def named_in_path(name: str) -> str:
    """The sample that a file's path stands for. An id that is no path stays as it is, even with a slash in it.

    Examples
    --------
    >>> [named_in_path(name) for name in ("bam/P1.sorted.bam", "P2/Aligned.out.bam", "GSM7_lung.CEL.gz", "12/345")]
    ['P1', 'P2', 'GSM7', '12/345']
    """
    if not _FILE_ENDING.search(name) and not _PATH.match(name):
        return name
    *folders, file = re.split(r"[/\\]+", name.rstrip("/\\"))
    stem = _STEPS.sub("", _FILE_ENDING.sub("", file).removesuffix(".d")).rstrip("._-")
    return without_geo_title(stem or (folders[-1] if folders else "") or name)


def without_geo_title(name: str) -> str:
    """The accession alone, where GEO has put it before the name of a submitted file."""
    return re.sub(r"^(GSM\d+)[._-].*", r"\1", name)


def described(owner: str, tissue: str, detail: str) -> str:
    """An id that tells a sample's patient and tissue, as a barcode would.

    Parameters
    ----------
    owner : str
        The patient's id, or a barcode.
    tissue : {"primary", "recurrent", "metastatic", "normal"}
    detail : str
        What sets the sample apart from the patient's others.

    Examples
    --------
    >>> barcode(described("C3L-00001", "normal", "C3L-00001-06"))
    ('c3l-00001', '11')
    """
    return f"{owner} [{tissue}: {detail}]"


@lru_cache(2**17)
def barcode(sample: str) -> tuple[str, str | None] | None:
    """Split a TCGA, TARGET or `described` id into the patient and the tissue code, if any. None for other ids.

    Examples
    --------
    >>> barcode("TCGA.A1.A0SB.01A")
    ('tcga-a1-a0sb', '01')
    """
    if match := _DESCRIBED.fullmatch(sample):
        owner, code = barcode(match[1]) or (spelling(match[1]), None)
        return owner, code or _TISSUE_CODES[match[2]]
    match = _BARCODE.fullmatch(spelling(sample))
    return (match[1], match[2]) if match else None


def patient(sample: str) -> str:
    """The patient part of a barcode, or the `spelling` of any other id."""
    parts = barcode(sample)
    return parts[0] if parts else spelling(sample)


def is_normal(sample: str) -> bool:
    """Whether a barcode is that of normal tissue, or of a control."""
    return "10" <= ((barcode(sample) or ("", ""))[1] or "") <= "29"


def is_public(sample: str) -> bool:
    """Whether an id is a public accession, which names the same patient or sample in every cohort."""
    return bool(barcode(sample) or _PUBLIC.fullmatch(spelling(sample)))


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
            elif is_normal(sample):
                left_out["normal tissue"] += 1
                continue
            elif tissue == "primary":
                left_out["recurrent or metastatic tumour"] += 1
                continue
        candidates.setdefault(key, []).append((not_primary, spelt, index))
    positions = {key: [index for _, _, index in sorted(entries)] for key, entries in candidates.items()}
    return positions, left_out
