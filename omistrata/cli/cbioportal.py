"""What each file of a cBioPortal study holds, from its meta file or else from its name."""

import re
from dataclasses import dataclass

from omistrata.readers.tables.text_lines import TextLines
from omistrata.storage import files

# A kind of file, and a pattern for its meta file's types, or for its name. The first that matches counts.
KINDS = {
    "unused": "timeline|resource|gene_?panel|gene_?matrix|gistic_genes|mutsig|cancer_type|normals|uncalled|p.?value",
    "clinical": "clinical|bcr_",
    "other": "signature|armlevel|ancestry|microbiome|geneset|gsva|treatment",
    "mirna": "mirna",
    "methylation": "methylation",
    "phosphoprotein": "phospho",
    "protein": "protein|rppa",
    "fusion": r"fusion|structural_variant|_sv\b",
    "mutation": "mutation",
    "cnv": r"copy_number|cna|\bseg\b",
    "rna": "rna|expression",
}
META_KEYS = ("genetic_alteration_type", "datatype", "generic_assay_type")
DERIVED = r"z.?score|\bseg\b|outlier"  # these are taken only where the study has no other form of their assay


@dataclass(frozen=True)
class Profile:
    """A data file of a study.

    Attributes
    ----------
    kind : str
        A key of `KINDS`. "other" is an omics that few studies would want, such as mutational signatures.
    is_derived : bool
        Whether it holds z-scores or segments.
    is_sequenced : bool
        Whether it is from sequencing, and not from an array.
    """

    kind: str
    is_derived: bool
    is_sequenced: bool


def is_meta_file(name: str) -> bool:
    """Whether a file is named as cBioPortal's descriptions of its data files are."""
    return bool(re.fullmatch(r"(.*_)?meta_(?!data).*\.txt", name))


def profiles(folder: str) -> dict[str, Profile]:
    """The data files of a folder, by name. There are none unless it is a cBioPortal study."""
    names = files.names(folder)
    described = {}
    for name in filter(is_meta_file, names):
        lines = (line.partition(":") for line in TextLines(f"{folder}/{name}", "latin-1").lines())
        meta = {key.strip(): value.strip() for key, _, value in lines}
        if "data_filename" in meta:
            described[meta["data_filename"]] = " ".join(meta.get(key, "") for key in META_KEYS)
    if not described and not any(name.startswith("data_clinical") for name in names):
        return {}
    data_files = [name for name in names if name in described or name.startswith("data_")]
    return {name: _profile(f"{described.get(name, '')} {name}".lower()) for name in data_files}


def _profile(description: str) -> Profile:
    kind = next((kind for kind, pattern in KINDS.items() if re.search(pattern, description)), "other")
    return Profile(kind, bool(re.search(DERIVED, description)), "seq" in description)
