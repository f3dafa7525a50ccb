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


def meta_keys(uri: str) -> dict[str, str]:
    """What a meta file says of its study or its data file. Any other file says nothing."""
    if not re.fullmatch(r"(.*_)?meta_.*\.txt", uri.rsplit("/", 1)[1]):
        return {}
    start = next(TextLines(uri, "latin-1").chunks(size=2**14), b"").decode()
    meta = {key: value.strip() for key, value in re.findall(r"^(\w+): *(.*)", start, re.MULTILINE)}
    return meta if meta.keys() & {"cancer_study_identifier", "data_filename"} else {}


def profiles(folder: str) -> dict[str, Profile]:
    """The data files of a folder whose kind is known, by name. There are none unless it is a cBioPortal study."""
    names = files.names(folder)
    metas = [meta_keys(f"{folder}/{name}") for name in names]
    types = {meta.get("data_filename"): " ".join(meta.get(key, "") for key in META_KEYS) for meta in metas if meta}
    if not types and not any(name.startswith("data_clinical") for name in names):
        return {}
    found = {}
    for name in names:
        description = f"{types.get(name, '')} {name}".lower()
        kind = next((kind for kind, pattern in KINDS.items() if re.search(pattern, description)), None)
        if kind and (name in types or name.startswith("data_")):
            found[name] = Profile(kind, bool(re.search(DERIVED, description)), "seq" in description)
    return found
