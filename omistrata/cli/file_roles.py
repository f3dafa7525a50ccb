"""Tell a user's files apart: omics, clinical tables, gene sets and gene lengths."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from omistrata.cli import cbioportal
from omistrata.cli.cbioportal import Profile
from omistrata.cohort.cells import is_text, plain
from omistrata.cohort.column_names import ANNOTATIONS, FEATURE_IDS, SAMPLE_PROPERTIES, gdc_entity
from omistrata.cohort.survival import endpoints
from omistrata.errors import InputError
from omistrata.readers.clinical import gdc, geo
from omistrata.readers.clinical.tables import has_rows
from omistrata.readers.omics_file import OmicsFile, open_omics
from omistrata.readers.options import MatrixOptions, TableOptions
from omistrata.readers.orientation import OrientationError
from omistrata.readers.sample_files.listing import known_ending
from omistrata.readers.tables.open_table import open_table
from omistrata.readers.tables.table import Table
from omistrata.readers.wide.id_looks import look_like_features
from omistrata.readers.wide_matrix import KnownIds, WideLayout
from omistrata.storage import files
from omistrata.storage.shards import is_shards

# An omics' name, and a pattern for the name of its file. The first that matches counts.
KINDS = {
    "mirna": "mir",
    "methylation": "meth|beta",
    "mutation": "mut|maf|mc3",
    "fusion": "fusion",
    "cnv": r"cnv|cna|gistic|copy|threshold|\.seg",
    "protein": "prot|rppa|olink|npx|lfq|pg_matrix",
    "rna": "rna|exp|count|gdc|tpm|fpkm|rsem|salmon",
}
CLINICAL_NAME = re.compile(r"clin|pheno|survival|follow_?up|meta_?data|labels|sample.?(info|sheet)|\.tsi$")
NO_DATA = re.compile(
    r"(\.|~|__macosx|gdc_sample_sheet|gdc_manifest).*|(readme|licen[cs]e|manifest|changelog)(\..*)?|case_lists|normals|validation_reports"
    r"|.*\.(md|ya?ml|json|html|pdf|png|jpe?g|svg|docx?|log|py|r|rmd|ipynb|sh)"
)
FEWEST_SAMPLE_FILES = 10  # a folder with fewer is no cohort of per-sample files
MOST_CLINICAL_NUMBERS = 20  # columns; a wider table without any text is a matrix, whatever its name
DEEPEST = 2  # folders within a given folder


@dataclass
class FileRoles:
    """The URIs of some files, by what each holds.

    Attributes
    ----------
    given : list of str
        What the user named, and not what was found in a folder.
    omics, clinical, gene_sets, lengths : list of str
        A GEO series matrix is both an omics and a clinical table.
    profiles : dict of str to Profile
        For those that belong to a cBioPortal study.
    unread : dict of str to str
        What is wrong with each of a folder's files that is none of these.
    """

    given: list[str]
    omics: list[str] = field(default_factory=list)
    clinical: list[str] = field(default_factory=list)
    gene_sets: list[str] = field(default_factory=list)
    lengths: list[str] = field(default_factory=list)
    profiles: dict[str, Profile] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)


def sort_files(uris: Sequence[str]) -> FileRoles:
    """Sort files, and the files of folders, by their names and first lines."""
    roles = FileRoles(list(uris))
    profiles = cache(cbioportal.profiles)
    for uri in uris:
        _add(uri, roles, profiles, depth=0)
    for uri in list(roles.clinical):
        visits = f"{files.parent(uri)}/{gdc.FOLLOW_UP_FILE}"
        if _file_name(uri) == gdc.CLINICAL_FILE and files.is_file(visits) and has_rows(visits):
            roles.clinical.append(visits)
    for listed in (roles.omics, roles.clinical, roles.gene_sets):
        listed[:] = dict.fromkeys(listed)
    return roles


def omics_name(uri: str) -> str:
    """A name for the omics in a file, or in a folder with a file for each sample.

    Examples
    --------
    >>> omics_name("/data/data_mrna_seq_v2_rsem.txt"), omics_name("/data/Lipid-panel.csv")
    ('rna', 'lipid_panel')
    """
    endings = filter(None, map(known_ending, files.contents(uri))) if files.is_folder(uri) else ()
    measured = next((omics.lower() for omics, _ in endings), None)
    for kind, pattern in KINDS.items():
        if re.search(pattern, measured or _file_name(uri)):
            return kind
    return re.sub(r"\W+", "_", _file_name(uri).split(".")[0]).strip("_")[:40] or "omics"


def _file_name(uri: str) -> str:
    return uri.rsplit("/", 1)[1].lower()


def _add(uri: str, roles: FileRoles, profiles: Callable[[str], dict[str, Profile]], depth: int) -> None:
    name = _file_name(uri)
    if NO_DATA.fullmatch(name) or "/case_lists/" in uri or cbioportal.meta_keys(uri):
        return
    if files.is_folder(uri):
        return _add_folder(uri, roles, profiles, depth)
    if not files.exists(uri):
        raise InputError(f"{uri}: no such file or folder. Check the path.")
    if ".gmt" in name:
        roles.gene_sets.append(uri)
    elif (depth or name.startswith("data_")) and (profile := profiles(files.parent(uri)).get(uri.rsplit("/", 1)[1])):
        if profile.kind != "unused":
            roles.profiles[uri] = profile
            (roles.clinical if profile.kind == "clinical" else roles.omics).append(uri)
    elif geo.is_series_matrix(uri, TableOptions()):
        roles.clinical.append(uri)
        if _opened(uri):  # a series from sequencing has no values
            roles.omics.append(uri)
    elif name in gdc.OTHER_FILES and files.is_file(f"{files.parent(uri)}/{gdc.CLINICAL_FILE}"):
        if has_rows(uri) and (name == gdc.FOLLOW_UP_FILE or not depth):
            roles.clinical.append(uri)
    else:
        _add_table(uri, roles)


def _add_folder(uri: str, roles: FileRoles, profiles: Callable[[str], dict[str, Profile]], depth: int) -> None:
    """A folder is one omics if the readers take it for one. Otherwise it holds a study's files."""
    names = files.names(uri)
    if not profiles(uri) and _is_one_omics(uri, names):
        roles.omics.append(uri)
        names = list(filter(_is_clinical_name, names))
    for name in names if depth <= DEEPEST else ():
        try:
            _add(f"{uri}/{name}", roles, profiles, depth + 1)
        except InputError as error:
            roles.unread[f"{uri}/{name}"] = str(error)


def _is_one_omics(folder: str, names: list[str]) -> bool:
    """A study's folder may hold such a folder beside a few other files, and the readers would find that too."""
    if is_shards(folder):
        return True
    entries = [f"{folder}/{name}" for name in names if not NO_DATA.fullmatch(name.lower())]
    if len(entries) == 1 or (len(entries) < FEWEST_SAMPLE_FILES and any(map(files.is_file, entries))):
        return False
    contents = files.contents(folder)
    if len(contents) < FEWEST_SAMPLE_FILES:
        return False
    if len(names) >= FEWEST_SAMPLE_FILES and sum(bool(known_ending(path)) for path in contents) >= FEWEST_SAMPLE_FILES:
        return True  # even if they need a `pattern`, which the draft then says
    return _opened(folder) is not None


def _is_clinical_name(name: str) -> bool:
    return bool(CLINICAL_NAME.search(name.lower())) and not NO_DATA.fullmatch(name.lower())


def _opened(uri: str) -> OmicsFile | None:
    """What the omics readers make of a file or folder, or None if they refuse it."""
    with suppress(InputError):
        try:
            return open_omics(uri, MatrixOptions(), KnownIds())
        except OrientationError:  # the clinical table's ids will tell
            return open_omics(uri, MatrixOptions(patients_in="columns"), KnownIds())
    return None


def _add_table(uri: str, roles: FileRoles) -> None:
    """Only a wide table can be a clinical table too, since the readers take any table with numbers for one."""
    file = _opened(uri)
    named_clinical = _is_clinical_name(_file_name(uri))
    if file and file.form != "wide" and not named_clinical:
        return roles.omics.append(uri)
    layout = file.decisions if file and isinstance(file.decisions, WideLayout) else None
    table = open_table(uri, TableOptions())
    is_narrow = len(table.header) <= MOST_CLINICAL_NUMBERS
    if (
        table.separator == " "
        and uri not in roles.given
        and not named_clinical
        and (layout is None or _has_text(table))
    ):
        raise InputError(f"{uri} does not look like a table.")
    if "length" in _file_name(uri) and len(table.header) < FEWEST_SAMPLE_FILES:
        roles.lengths.append(uri)
    elif (named_clinical and (is_narrow or _has_text(table))) or _is_clinical(table, layout):
        roles.clinical.append(uri)
    else:
        roles.omics.append(uri)


def _described(table: Table) -> list[int]:
    """The columns beside the ids, without those that describe features."""
    return [column for column, name in enumerate(table.header[:2000]) if column and plain(name) not in ANNOTATIONS]


def _has_text(table: Table) -> bool:
    return any(is_text(row[column]) for column in _described(table) for row in table.head[1:])


def _is_clinical(table: Table, layout: WideLayout | None) -> bool:
    """Whether a table has an outcome beside its ids, or text that is more than a matrix's annotation."""
    if plain(table.header[0]) == "hybridizationref":  # Firehose: a matrix has numbers under its two header rows
        return all(any(map(is_text, column)) for column in list(zip(*table.head[1:]))[1:])
    if layout and layout.declared is not None:
        return False
    names = [table.header[column] for column in _described(table)]
    if any(endpoints.is_time(name) or gdc_entity(name) for name in names):
        return True
    if 2 * sum(plain(name) in SAMPLE_PROPERTIES for name in names) >= len(names) > 0:
        return True
    return _has_text(table) and not (layout and _is_annotated_matrix(table, layout))


def _is_annotated_matrix(table: Table, layout: WideLayout) -> bool:
    """Whether a table's text only describes the features, or the samples, of a matrix."""
    if any(map(table.holds_text, layout.numbers[:2000])):
        return False
    if layout.patients_in == "rows":
        features = [table.header[column] for column in layout.numbers]
        return len(features) > MOST_CLINICAL_NUMBERS or look_like_features(features)
    names_features = plain(table.header[layout.ids[0]]) in FEATURE_IDS - {"name"}
    is_wide = len(layout.numbers) > MOST_CLINICAL_NUMBERS
    row_names = table.first_cells(layout.ids[0])
    return names_features or is_wide or bool(layout.samples) or look_like_features(row_names)
