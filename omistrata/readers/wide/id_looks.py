"""What the ids of features and of samples look like, where nothing else tells them apart."""

import re
from collections.abc import Sequence

from omistrata.cohort.cells import plain
from omistrata.cohort.column_names import ANNOTATIONS

_FEATURE_ID = re.compile(
    r"ENS[A-Z]*[GTP]\d{11}.*|N[MR]_\d{6}.*"  # Ensembl and RefSeq
    r"|cg\d{8}.*|.*\d_([asx]_)?at|ILMN_\d+|A_\d\d_P\d+|rs\d{4,}"  # probes
    r"|(?i:hsa[-._](mir|let)).*|MIMAT\d+|OID\d{5}|HMDB\d{5,}|chr\w{1,2}[:_]\d+.*"
    r"|[A-Z][\w.-]* \(\d{3,}\)|[A-Z?][\w.-]*\|\d{3,}"  # DepMap's "TP53 (7157)" and Firehose's "TP53|7157"
)
# Symbols have no look of their own. A list of genes nearly always holds some of these, or of these families.
_COMMON_GENES = {
    *("A1BG", "A1CF", "A2M", "AAAS", "AACS", "ACTB", "AKT1", "APC", "ATM", "BRAF", "BRCA1", "BRCA2", "CCND1", "CDH1"),
    *("CDKN2A", "EGFR", "ERBB2", "ESR1", "GAPDH", "IDH1", "KRAS", "MKI67", "MYC", "PIK3CA", "PTEN", "RB1", "TP53"),
    *("TSPAN6", "TNMD", "DPM1", "SCYL3", "WASH7P", "SAMD11", "NOC2L", "ISG15", "AGRN", "XKR4", "SOX17", "MRPL15"),
}
_GENE_FAMILY = re.compile(
    r"(ZNF|SLC|TMEM|FAM|CCDC|LINC|LOC|RP[LS]|KRT|COL|CYP|ABC[A-G]|ADAM|CXCL|CCL|IL|MMP|CDK|SNOR[AD]|DDX|MIR)\d.*"
    r"|(C\d+ORF)\d+|(HLA)-.+|([OPQ]\d(?!\d{4})[A-Z\d]{3}\d|A0A\w{7})(?:;.*)?"  # the last are UniProt's
)
_FEATURE_WORD = (
    r"gene|probe|symbol|feature|mirna|protein|peptide|transcript|metabolite|compound|analyte|lipid|cpg|marker"
)
_NUMBERED_FEATURE = re.compile(rf"({_FEATURE_WORD}|g|gen|f|feat|cg|ensg|mir|prot|rna|var)\d+")
_NUMBERED_SAMPLE = re.compile(r"(p|pt|pat|s|id|case|subj(ect)?|donor|tumou?r|normal|control|ctrl|new)\d+\w{0,8}")


def look_like_features(names: Sequence[str]) -> bool:
    """Whether most names have the form of gene or probe ids."""
    return _most(_FEATURE_ID, names)


def hold_known_genes(names: Sequence[str]) -> bool:
    """Whether the names hold three or more common genes, or large families of genes."""
    symbols = set(map(str.upper, names[:20_000]))
    families = {match[match.lastindex or 0] for name in symbols if (match := _GENE_FAMILY.fullmatch(name))}
    return len(symbols & _COMMON_GENES) + len(families) >= 3


def resemblance(as_samples: Sequence[str], as_features: Sequence[str]) -> int:
    """How many of two lists fit their role: samples like `P1`, and features like `gene1` or with a common gene."""
    samples, features = (list(map(plain, names[:2000])) for names in (as_samples, as_features))
    like_features = _most(_NUMBERED_FEATURE, features) or not _COMMON_GENES.isdisjoint(as_features)
    return _most(_NUMBERED_SAMPLE, samples) + like_features


def heads_features(name: str) -> bool:
    """Whether a column is named for features: `miRNA_ID`, `Gene Symbol`, or the corner cell of a portal."""
    pattern = rf"{_FEATURE_WORD}|ensembl|entrez|uniprot|ilmnid|targetid|attribname|ref$|^mz$"
    return plain(name) in ANNOTATIONS - {"name"} or (bool(re.search(pattern, plain(name))) and not name[-1].isdigit())


def form(name: str) -> str:
    """A name with each number made 0, which numbered names share."""
    return re.sub(r"\d+", "0", name)


def _most(pattern: re.Pattern[str], names: Sequence[str]) -> bool:
    thinned = names[:: max(1, len(names) // 2000)]
    return 2 * sum(bool(pattern.fullmatch(name)) for name in thinned) > len(thinned)
