"""Which files of a folder are samples, and which sample each of them is."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch

from omistrata.cohort import ids
from omistrata.errors import InputError, examples
from omistrata.readers.sample_files.sample_sheet import read_sample_sheet, sample_names
from omistrata.readers.wide.marks import shared_start, without_shared_words
from omistrata.storage import files

# How programs end the names of their files, by what they measure. Within an omics, the first that is there counts.
ENDINGS = {
    "expression": (
        *(r"(\.rna_seq\.)?(augmented_)?star_gene_counts\.tsv", r"ReadsPerGene\.out\.tab", r"htseq[._]counts(\.txt)?"),
        *(r"(rsem\.)?genes\.results", r"(rsem\.)?genes\.normalized_results", r"quant\.genes\.sf", r"quant\.sf"),
        *(r"abundance\.tsv", r"(rsem\.)?isoforms\.results", r"FPKM\.txt", r"FPKM-UQ\.txt"),
    ),
    "miRNA": (r"(mirbase\d+\.)?mirnas?\.quantification\.txt", r"(mirbase\d+\.)?isoforms?\.quantification\.txt"),
    "methylation": (r"(methylation_array\.)?(sesame\.)?level3betas\.txt", r"gdc_hg38\.txt"),
    "protein": (r"RPPA_data\.tsv",),
    "copy number": (r"gene_level[._]copy_number\w*(\.v\d+)?\.tsv", r"seg(\.v2)?\.txt", r"(?<=\.)seg"),
    "mutations": (r"(wxs\.aliquot_ensemble_masked)?\.maf(\.txt)?",),
}
_COMPRESSED = r"(\.(gz|bz2|xz))?$"
_TABLE = re.compile(rf"\.(counts?|t[xs][tv]|csv|tab|cns|xlsx?|parquet){_COMPRESSED}", re.IGNORECASE)
_COUNTS = re.compile(rf"[._]counts?(\.\w+)?{_COMPRESSED}", re.IGNORECASE)
_SHEET = re.compile(r"sample_sheet.*\.(tsv|txt|csv|xlsx)$", re.IGNORECASE)
_CBIOPORTAL = re.compile(r"meta_study\.txt|data_clinical_(patient|sample)")
_COMPANION = re.compile(
    r"manifest|annotations|readme|licen[cs]e|md5|sample_?sheet|clinical|pheno|metadata|^meta_|^cases_|^filelist",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class SampleFiles:
    """The files of a folder that hold one sample each.

    Attributes
    ----------
    uri : str
        The folder, or the one file.
    paths, samples : list of str
        Each file, and its sample.
    by_sheet : list of bool
        Whether a sample sheet named each.
    notes : list of str
    """

    uri: str
    paths: list[str]
    samples: list[str]
    by_sheet: list[bool]
    notes: list[str]

    @classmethod
    def find(cls, uri: str, pattern: str | None, known_samples: Sequence[str]) -> "SampleFiles":
        """List a folder or an archive, or take one file.

        Parameters
        ----------
        uri : str
        pattern : str or None
            A shell pattern for the names of the files to read, or for their paths within the folder.
        known_samples : sequence of str
            The clinical table's ids, which decide between ways to name the samples.
        """
        everything = files.contents(uri) if files.is_folder(uri) else [uri]
        paths = _data_files(uri, everything, pattern) if everything != [uri] else everything
        known = set(map(ids.patient, known_samples))
        sheets = [path for path in everything if _SHEET.search(_name(path))] or _sheets_beside(uri)
        rows = {file: row for sheet in sheets for file, row in read_sample_sheet(sheet).items()}
        file_names = [_name(path).removesuffix(".gz") for path in paths]
        listed = sample_names({file: rows[file] for file in file_names if file in rows}, known)
        samples = [listed.get(file, own) for file, own in zip(file_names, _own_names(paths, known))]
        by_sheet = [file in listed for file in file_names]
        notes = [f"{len(paths):,} files of one sample each, such as {_name(paths[0])}"]
        if listed:
            notes.append(f"the sample sheet names {sum(by_sheet):,} of them")
        others = [path for path in sorted(set(everything) - set(paths)) if _is_table(path) or known_ending(path)]
        if others:
            notes.append(f"left out the files {examples(dict.fromkeys(map(_name, others)))}")
        return cls(uri, paths, samples, by_sheet, notes)


def _data_files(uri: str, paths: list[str], pattern: str | None) -> list[str]:
    if pattern:
        chosen = [path for path in paths if fnmatch(_name(path), pattern) or fnmatch(path[len(uri) + 1 :], pattern)]
        if not (chosen := [path for path in chosen if not _SHEET.search(_name(path))]):
            raise InputError(f"{uri} has no file like {pattern!r}; correct `pattern`. It has {_some(paths)}.")
        return chosen
    by_ending: dict[tuple[str, str] | None, list[str]] = {}
    for path in paths:
        by_ending.setdefault(known_ending(path), []).append(path)
    tables = list(filter(_is_table, by_ending.pop(None, [])))
    found = {
        omics: by_ending[omics, ending]
        for omics, endings in ENDINGS.items()
        for ending in endings[::-1]
        if (omics, ending) in by_ending
    }
    n_lists = max(len(found.get(omics, [])) for omics in ("mutations", "copy number"))
    if 0 < n_lists <= len(tables) or any(_CBIOPORTAL.match(_name(path)) for path in paths):
        raise several_tables(uri)  # a study's one MAF is not the folder's omics
    if len(found) > 1:
        raise InputError(
            f"{uri} holds files of {' and '.join(found)}. Set `pattern` for this omics in the study to those to read, "
            f"such as '*{_name(next(iter(found.values()))[0]).split('.', 1)[-1]}'."
        )
    if found:
        return found.popitem()[1]
    tables = list(filter(_COUNTS.search, tables)) or tables
    if not tables:
        raise InputError(f"{uri} is a folder without a table for each sample. It has {_some(paths) or 'no files'}.")
    commonest = Counter(map(_file_type, tables)).most_common(1)[0][0]
    return [path for path in tables if _file_type(path) == commonest]


def several_tables(uri: str) -> InputError:
    """The error for a folder that holds a study's tables, and not a file for each sample."""
    names = examples((path[len(uri) + 1 :] for path in files.contents(uri)), 8)
    return InputError(
        f"{uri} holds {names}, which are not a file for each sample. Name one of them, as in {uri}/NAME; or set "
        "`pattern` to the files of the samples, and `value` to the column to take from each."
    )


def _own_names(paths: list[str], known: Collection[str]) -> list[str]:
    """Each file's name without what programs add. Where that does not tell them apart, the name of its folder."""
    stems = [_stem(path) for path in paths]
    if len(paths) > 1:
        shared = len(shared_start([stem.split(".")[:0:-1] for stem in stems]))
        if not any(ids.patient(stem) in known for stem in stems) and not any(map(ids.barcode, stems)):
            stems = [".".join(stem.split(".")[: stem.count(".") + 1 - shared]) for stem in stems]
    depth = min(path.count("/") for path in paths)
    folders = ([path.split("/")[-level] for path in paths] for level in range(2, depth + 2))
    if not all(stems) or (len(set(stems)) == 1 and len(paths) > 1):
        stems = next((names for names in folders if all(names) and len(set(names)) == len(names)), stems)
    return without_shared_words(stems, known)


def _stem(path: str) -> str:
    name = _name(path)
    if known := known_ending(path):
        stem = re.sub(known[1] + _COMPRESSED, "", name, flags=re.IGNORECASE)
    else:
        stem = _TABLE.sub("", _COUNTS.sub("", name))
    return ids.without_geo_title(stem.rstrip("._-"))


def _sheets_beside(uri: str) -> list[str]:
    """The GDC offers the sheet as a download of its own, which usually lies beside the files' folder or archive."""
    folder = files.parent(uri)
    names = files.names_if_allowed(folder)
    return [f"{folder}/{name}" for name in names if name.startswith("gdc_") and _SHEET.search(name)]


def known_ending(path: str) -> tuple[str, str] | None:
    """The omics and the ending, if a program is known to name its files so."""
    pairs = ((omics, ending) for omics, endings in ENDINGS.items() for ending in endings)
    return next((pair for pair in pairs if re.search(pair[1] + _COMPRESSED, _name(path), re.IGNORECASE)), None)


def _is_table(path: str) -> bool:
    return bool(_TABLE.search(path)) and not _COMPANION.search(_name(path))


def _file_type(path: str) -> str:
    return re.sub(_COMPRESSED, "", path).rsplit(".", 1)[-1].lower()


def _name(path: str) -> str:
    return path.rsplit("/", 1)[-1]


def _some(paths: list[str]) -> str:
    return examples(map(_name, paths))
