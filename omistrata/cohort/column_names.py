"""What portals and pipelines call the columns that hold no measurements. The sets hold `plain` names."""

import re
from functools import lru_cache

from omistrata.cohort.cells import plain

SAMPLE_COLUMNS = (
    *("sample_id", "sample", "tumor_sample_barcode", "barcode", "sample_name", "patient_id", "patient"),
    *("bcr_patient_barcode", "case_submitter_id", "submitter_id", "case_id", "subject_id", "subject"),
    *("model_id", "depmap_id"),
)
CHROMOSOME_COLUMNS = ("chrom", "chromosome", "chr", "seqnames")
START_COLUMNS = ("loc.start", "start", "start_position", "start_pos", "chrom_start", "seg_start", "start_bp")
END_COLUMNS = ("loc.end", "end", "end_position", "end_pos", "chrom_end", "seg_end", "end_bp", "stop")

PROTEIN_GROUPS = {"proteinids", "majorityproteinids", "proteingroup", "pgproteingroups"}
# Columns that can name a feature.
FEATURE_IDS = {
    *("entrezgeneid", "entrezid", "entrez", "ncbigeneid", "geneid", "locusid", "name", "ensemblid", "ensemblgeneid"),
    *("hugosymbol", "genesymbol", "symbol", "genename", "gene", "feature", "protein", "probe", "probeid", "idref"),
    *PROTEIN_GROUPS,
}
# Columns that describe a feature, and cannot name it.
FEATURE_PROPERTIES = {
    *("cytoband", "locus", "description", "genetype", "biotype", "genebiotype", "authority", "organism"),
    *("chromosome", "chrom", "chr", "seqnames", "start", "end", "stop", "strand", "position", "pos", "mapinfo"),
    *("chromstart", "chromend", "startposition", "endposition", "genestart", "geneend", "genomiccoordinate"),
    *("length", "genelength", "effectivelength", "efflength", "transcriptlength", "exonlength", "width"),
    *("gccontent", "numberpsm", "referenceintensity", "maxpepprob", "nsequences", "nproteotypicsequences"),
    *("basemean", "aveexpr", "logfc", "log2fc", "log2foldchange", "lfcse", "pvalue", "padj", "adjpval", "fdr"),
}
ANNOTATIONS = FEATURE_IDS | FEATURE_PROPERTIES
# Columns that describe a sample, and may hold numbers.
SAMPLE_PROPERTIES = {
    *("age", "sex", "gender", "batch", "plate", "stage", "grade", "class", "label", "group", "subtype"),
    *("isdefaultentryformodel", "isdefaultentryformc", "isdefaultentry"),
}

# The GDC writes `demographic.vital_status`, Xena `vital_status.demographic`, and GEOquery `vital status:ch1`.
GDC_ENTITIES = (
    *("project", "cases", "demographic", "diagnoses", "treatments", "follow_ups", "molecular_tests", "samples"),
    *("other_clinical_attributes", "exposures", "family_histories", "pathology_details"),
)
_ENTITY = "|".join(GDC_ENTITIES).replace("_", "[_ ]")
_DECORATED = re.compile(
    rf"(?:(?P<prefix>{_ENTITY})\.)*(?P<field>.*?)(?:\.(?P<suffix>{_ENTITY})(?:\.(?:{_ENTITY}))*|[:.]ch[12])?",
    re.DOTALL | re.IGNORECASE,
)


def undecorated(column: str) -> str:
    """A clinical column's name without the prefix or suffix that says which record it is from.

    Examples
    --------
    >>> undecorated("demographic.vital_status"), undecorated("gender.demographic"), undecorated("OS.time")
    ('vital_status', 'gender', 'OS.time')
    """
    return _parts(column)["field"] or column


def words(column: str) -> str:
    """A column's name as words in lower case.

    Examples
    --------
    >>> words("diagnoses.tumor_grade"), words("immuneSubtype")
    ('tumor grade', 'immune subtype')
    """
    return re.sub(r"[\W_]+", " ", re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", undecorated(column))).lower().strip()


def field_name(column: str) -> str:
    """The `plain` form of a column's `undecorated` name."""
    return plain(undecorated(column))


def gdc_entity(column: str) -> str | None:
    """The kind of GDC record, such as `diagnoses`, that a column's name gives."""
    entity = _parts(column)["prefix"] or _parts(column)["suffix"]
    return entity and entity.lower().replace(" ", "_")


@lru_cache(maxsize=4096)
def _parts(column: str) -> re.Match[str]:
    match = _DECORATED.fullmatch(column)
    assert match
    return match
