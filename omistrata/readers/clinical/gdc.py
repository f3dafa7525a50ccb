"""The Genomic Data Commons' clinical tables, which have a row for each diagnosis, treatment or visit of a patient."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from omistrata.cohort.cells import plain
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.column_names import field_name, gdc_entity

CLINICAL_FILE, FOLLOW_UP_FILE = "clinical.tsv", "follow_up.tsv"
OTHER_FILES = (FOLLOW_UP_FILE, "exposure.tsv", "family_history.tsv", "pathology_detail.tsv")
CASE_COLUMNS = ("cases.submitter_id", "case_submitter_id", "submitter_id", "cases.case_id", "case_id")
LAST_CONTACT, VISIT = "days_to_last_follow_up", "days_to_follow_up"
# What a patient may have several of. The older tables have no prefixes, and are known by their fields.
REPEATED_ENTITIES = {
    *("treatments", "follow_ups", "molecular_tests", "other_clinical_attributes"),
    *("exposures", "family_histories", "pathology_details"),
}
TREATMENT_FIELDS = re.compile("treatment|therapeuticagents|regimen")
OLDER_FIELDS = ("treatment_or_therapy", "treatment_type", "diagnosis_is_primary_disease", VISIT)
SAMPLE_FIELDS = re.compile(r"(sample|aliquot|file|portion|analyte|slide).*(id|barcode|name)$|submitteridsamples")


def is_visit_table(table: ClinicalTable) -> bool:
    """Whether a table is `follow_up.tsv`, which only adds to `clinical.tsv`."""
    return bool(table.find(VISIT)) and not table.find("vital_status")


def by_patient(table: ClinicalTable, id_column: str | None) -> ClinicalTable:
    """Bring a patient's rows together, if the table is the GDC's.

    Only the rows of the primary diagnosis count. Of their days of follow-up the latest is taken, and their treatments
    and visits are listed in one cell. Rows that still differ stay, and are refused if a study uses that column.

    Parameters
    ----------
    table : ClinicalTable
    id_column : str or None
        Rows that differ in it are never brought together.
    """
    case = table.find(*CASE_COLUMNS)
    entities = set(map(gdc_entity, table.frame.columns))
    is_gdc = entities & {"diagnoses", *REPEATED_ENTITIES} or (table.find("case_id") and table.find(*OLDER_FIELDS))
    if not case or not is_gdc:
        return table
    of_samples = [column for column in table.frame.columns if SAMPLE_FIELDS.search(plain(column))]
    keys = list(dict.fromkeys([case, *table.keys(id_column), *of_samples]))
    primary = _primary_diagnoses(table, keys)
    merged = []
    for column in primary.frame.columns:
        filled = pl.col(column).drop_nulls()
        if column in keys or primary.frame[column].is_null().all():
            continue
        if field_name(column) in map(plain, (LAST_CONTACT, VISIT)):
            days = pl.Series(primary.numbers(column, primary.frame[case].to_list()), nan_to_null=True)
            latest = primary.frame.with_columns(days.rank("dense").alias("(rank)")).select(
                pl.col(column).sort_by("(rank)").last().over(keys)
            )
            merged.append(pl.lit(latest.to_series()))
        elif _is_repeated(column, table):
            merged.append(filled.unique().sort().str.join("; ").over(keys).replace("", None))
        elif not table.counts_rows(column):
            merged.append(pl.col(column).fill_null(filled.first().over(keys)))
        else:
            merged.append(filled.first().over(keys))
    frame = primary.frame.with_columns(merged).unique(maintain_order=True)
    if frame.height == table.frame.height:
        return replace(table, frame=frame)
    note = f"{table.frame.height:,} rows of a GDC table are {frame[case].n_unique():,} patients"
    if n_other := table.frame.height - primary.frame.height:
        note += f"; left out {n_other:,} rows of diagnoses other than the primary"
    return replace(table, frame=frame, notes=[*table.notes, note])


def with_latest_contact(table: ClinicalTable) -> ClinicalTable:
    """Bring the days to the last follow-up up to the latest visit. Many projects record only the visits."""
    contact, visit = table.find(LAST_CONTACT), table.find(VISIT)
    if not contact or not visit or not (case := table.find(*CASE_COLUMNS)):
        return table
    contacts, visits = (table.numbers(column, table.frame[case].to_list()) for column in (contact, visit))
    later = pl.Series(visits > np.nan_to_num(contacts, nan=-np.inf))
    if not later.any():
        return table
    frame = table.frame.with_columns(table.frame[visit].zip_with(later, table.frame[contact]).alias(contact))
    note = f"{contact!r} of {frame[case].filter(later).n_unique():,} patients is their latest {visit!r}"
    return replace(table, frame=frame, notes=[*table.notes, note])


def _is_repeated(column: str, table: ClinicalTable) -> bool:
    if entity := gdc_entity(column):
        return entity in REPEATED_ENTITIES
    return bool(TREATMENT_FIELDS.search(plain(column))) or is_visit_table(table)


def _primary_diagnoses(table: ClinicalTable, keys: list[str]) -> ClinicalTable:
    """Keep each patient's rows that are surest to be of the cancer that was studied.

    A patient whose diagnoses are all of another cancer stays, without a diagnosis.
    """

    def lower(name: str) -> pl.Expr:
        column = table.find(name)
        return pl.col(column).str.to_lowercase() if column else pl.lit(None, pl.String)

    is_primary = lower("diagnosis_is_primary_disease")
    is_other = is_primary.is_in(["false", "no", "0"]).fill_null(False)
    doubt = (
        pl.when(is_other)
        .then(3)
        .when(is_primary.is_not_null())
        .then(0)
        .when(lower("classification_of_tumor") == "primary")
        .then(1)
        .otherwise(2)
    )
    frame = table.frame.with_columns(doubt.alias("(doubt)"))
    frame = frame.filter(pl.col("(doubt)") == pl.col("(doubt)").min().over(keys)).drop("(doubt)")
    of_diagnosis = [
        pl.when(~is_other).then(pl.col(column)).alias(column)
        for column in frame.columns
        if gdc_entity(column) in ("diagnoses", "treatments") and field_name(column) != plain(LAST_CONTACT)
    ]
    return replace(table, frame=frame.with_columns(of_diagnosis))
