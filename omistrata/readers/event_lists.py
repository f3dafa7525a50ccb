"""Lists with a row for each mutation or fusion: MAF, Xena, ANNOVAR, VEP, SnpEff and cBioPortal."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from omistrata.cohort import ids
from omistrata.cohort.cells import is_text, plain
from omistrata.cohort.column_names import SAMPLE_COLUMNS
from omistrata.errors import InputError, examples
from omistrata.readers.events.effects import alters_protein, silent_effects
from omistrata.readers.events.sequencing import Sequencing
from omistrata.readers.long_matrix import grid, positions
from omistrata.readers.options import MatrixOptions
from omistrata.readers.stream import OmicsStream
from omistrata.readers.tables.table import Table
from omistrata.readers.wide.id_looks import form
from omistrata.storage.streaming.chunks import only_kept

GENE_COLUMNS = ("Hugo_Symbol", "gene_symbol", "symbol", "gene_name", "Gene.refGene", "gene", "gene_id")
EFFECT_COLUMNS = (
    *("effect", "Consequence", "ExonicFunc.refGene", "ExonicFunc", "VariantInfo"),
    *("Mutation Description", "consequence_type", "variant_effect"),
)
REGION_COLUMNS = ("Func.refGene", "Func")  # ANNOVAR names splicing here, and not among the effects
VARIANT_COLUMNS = ("alt", "Tumor_Seq_Allele2", "Amino_Acid_Change", "Protein_Change", "HGVSp_Short", "HGVSp")
FUSION_COLUMNS = ("Fusion", "FusionName")
PARTNER_COLUMNS = (
    ("Site1_Hugo_Symbol", "Site2_Hugo_Symbol"),
    ("LeftGene", "RightGene"),
    ("gene1", "gene2"),
    ("Gene_A", "Gene_B"),
)
SAMPLE_WORDS = re.compile(r"(tumou?r|sample|patient|case|subject|donor|individual|specimen)+(id|name|barcode)?")
STATUS_COLUMNS = ("Mutation_Status", "somatic_status")
NO_MUTATION = ("none", "germline", "loh", "wildtype")  # statuses of a variant that the tumour did not acquire
NO_GENE = ("", ".", "-", "NA", "Unknown", "UNKNOWN", "NONE")


@dataclass
class EventColumns:
    """The positions of the columns of an event list.

    Attributes
    ----------
    kind : {"mutations", "fusions"}
    sample : int or None
        None in one sample's own list.
    genes : list of int
        One column, or a fusion's two partners.
    effects : list of int
        Empty where every row counts.
    status : int or None
        A MAF's `Mutation_Status`.
    entrez : int or None
        Stands in where a gene has no symbol.
    """

    kind: str
    sample: int | None
    genes: list[int]
    effects: list[int]
    status: int | None = None
    entrez: int | None = None


def event_columns(table: Table, options: MatrixOptions, known_samples: Sequence[str] = ()) -> EventColumns | None:
    """The columns of a list of mutations or fusions, or None if the table is not one."""
    gene = table.find(*GENE_COLUMNS)
    sample = table.find("Tumor_Sample_Barcode", *SAMPLE_COLUMNS)
    if sample is None:
        if _has_a_column_for_each_sample(table, known_samples):
            return None
        sample = _other_sample_column(table, known_samples)
    effect = table.find("Variant_Classification")
    if effect is None or gene is None:
        if table.find("value") is not None:
            return None
        if partners := _fusion_partners(table, gene):
            return EventColumns("fusions", sample, genes=partners, effects=[])
        if gene is None:
            return None
        has_alleles = _text_column(table, *VARIANT_COLUMNS) is not None
        effect = _effect_column(table, has_alleles)
        if effect is None and (options.value or not has_alleles):
            return None
    effects = [] if effect is None else [effect]
    region = table.find(*REGION_COLUMNS)
    if effects and region is not None:
        effects.append(region)
    status, entrez = table.find(*STATUS_COLUMNS), table.find("Entrez_Gene_Id")
    return EventColumns("mutations", sample, genes=[gene], effects=effects, status=status, entrez=entrez)


def read_events(table: Table, columns: EventColumns, sequencing: Sequencing, options: MatrixOptions) -> OmicsStream:
    """Read a list that names its samples."""
    return as_genes(table.uri, read_calls(table, columns), columns.kind, sequencing, options)


def read_calls(table: Table, columns: EventColumns) -> pl.DataFrame:
    """The sample, gene, effect and status of each row. Several genes or effects are joined by semicolons.

    The effect is null in a list without effects, and the sample is empty in one without samples.
    """
    single = {"sample": columns.sample, "status": columns.status, "entrez": columns.entrez}
    roles = {name: [] if column is None else [column] for name, column in single.items()}
    roles |= {"gene": columns.genes, "effect": columns.effects}
    wanted = sorted({column for role in roles.values() for column in role})
    cells = pl.DataFrame(dict(zip(map(str, wanted), table.text(wanted))))
    # Files that were joined repeat the header.
    cells = cells.filter(pl.col(str(columns.genes[0])).str.strip_prefix("#") != table.header[columns.genes[0]])
    calls = cells.select(
        (pl.concat_str(map(str, role), separator=";") if role else pl.lit("")).alias(name)
        for name, role in roles.items()
    )
    by_entrez = pl.col("gene").is_in(NO_GENE) & pl.col("entrez").str.contains(r"^[1-9]\d*$")
    return calls.select(
        "sample",
        gene=pl.when(by_entrez).then("entrez").otherwise("gene"),
        effect=pl.when(bool(columns.effects)).then(pl.col("effect").str.to_lowercase()),
        status=pl.col("status").str.to_lowercase().str.replace_all(r"[\W_]", ""),
    )


def as_genes(uri: str, listed: pl.DataFrame, kind: str, sequencing: Sequencing, options: MatrixOptions) -> OmicsStream:
    """Give 1 where a gene of a sample has a non-silent mutation, or is part of a fusion, and 0 elsewhere.

    Parameters
    ----------
    uri : str
    listed : polars.DataFrame
        As `read_calls` gives it.
    kind : {"mutations", "fusions"}
    sequencing : Sequencing
    options : MatrixOptions
    """
    samples = sorted({*sequencing.samples, *listed["sample"].unique()})
    effects = listed["effect"].drop_nulls()
    left_out = silent_effects(effects, uri)
    is_somatic = ~pl.col("status").is_in(NO_MUTATION)
    calls = listed.filter(~pl.col("effect").is_in(left_out).fill_null(False), is_somatic)
    statuses = sorted(set(NO_MUTATION) & set(listed["status"].unique()))
    if statuses and listed.filter(is_somatic).is_empty():
        raise InputError(
            f"{uri} has no somatic mutation: the status of every row is {examples(statuses)}. "
            "To count them all the same, remove that column."
        )
    hits = _one_gene_each(calls)
    genes = pl.concat([hits["gene"], pl.Series(sequencing.genes, dtype=pl.String)]).unique().sort()
    values = grid(uri, len(genes), len(samples), 0.0)
    values[positions(hits["gene"], genes), positions(hits["sample"], pl.Series(samples))] = 1.0
    if len(effects) or statuses:
        counted = f"{len(calls):,} non-silent mutations; left out {len(listed) - len(calls):,} others"
        summary = f"a MAF: {counted}" + (f" ({examples(statuses + left_out, 12)})" if statuses + left_out else "")
    else:
        summary = f"a list of {len(calls):,} {kind}, all of which count"
    notes = [summary, f"{len(samples) - hits['sample'].n_unique():,} sequenced samples have none, and are zeros"]
    if sequencing.panels.of_sample:
        notes += sequencing.panels.mask(values, genes, samples, _one_gene_each(listed))
        genes, values = only_kept((genes, values), (values != 0).any(axis=1))  # a model's, which every panel covers
    if options.value:
        notes.append(f"`value` ({options.value}) is not used: a gene is 1 or 0")
    return OmicsStream(uri, samples, [(genes, values)], notes, sparse=True)


def _one_gene_each(calls: pl.DataFrame) -> pl.DataFrame:
    # STAR-Fusion writes "ALK^ENSG…" and "EML4--ALK"; ANNOVAR writes genes that overlap as "A;B".
    gene = pl.col("gene").str.replace_all(r"\^[^;]*|\(\d+\)", "").str.replace_all("--|::|,", ";").str.split(";")
    hits = calls.select("sample", gene).explode("gene").with_columns(pl.col("gene").str.strip_chars())
    return hits.filter(~pl.col("gene").is_in(NO_GENE))


def _has_a_column_for_each_sample(table: Table, known_samples: Sequence[str]) -> bool:
    """Whether a table is a matrix of variants × samples, in which the gene and the effect are annotations."""
    numeric = [name for column, name in enumerate(table.header[:200]) if not table.holds_text(column)]
    if len(table.header) > 200 or ids.overlap(numeric, known_samples) or ids.share_like_samples(numeric) > 0.5:
        return True
    forms = Counter(form(name) for name in numeric if form(name) != name and not name.startswith("Otherinfo"))
    return 2 * max(forms.values(), default=0) > max(len(numeric), 2)


def _other_sample_column(table: Table, known_samples: Sequence[str]) -> int | None:
    """A column of samples under a rarer name, or one whose cells are known ids."""
    named = [column for column, name in enumerate(table.header) if SAMPLE_WORDS.fullmatch(plain(name))]
    known = {ids.patient(sample) for sample in known_samples if is_text(sample)}
    for column in range(len(table.header)):
        if known and 2 * sum(ids.patient(cell) in known for cell in table.first_cells(column)) > len(table.head):
            return column
    return named[0] if named else None


def _effect_column(table: Table, has_alleles: bool) -> int | None:
    """The column of effects. A name such as `effect` may mean anything, so it must hold known terms."""
    named = [column for name in EFFECT_COLUMNS if (column := table.find(name)) is not None]
    for column in (*named, *range(min(len(table.header), 200))):
        verdicts = [alters_protein(cell) for cell in table.first_cells(column) if is_text(cell)]
        mostly_known = 2 * verdicts.count(None) < len(verdicts) or not verdicts
        if mostly_known and (any(verdicts) or (has_alleles and column in named)):
            return column
    return named[0] if named and has_alleles else None


def _fusion_partners(table: Table, gene: int | None) -> list[int]:
    """The columns that name the genes of a fusion, if the table lists fusions."""
    for pair in PARTNER_COLUMNS:
        partners = [column for name in pair if (column := _text_column(table, name)) is not None]
        if len(partners) == 2:
            return partners
    if (fusion := _text_column(table, *FUSION_COLUMNS)) is None:
        return []
    if gene is not None:
        return [gene]
    return [fusion] if all("--" in cell or "::" in cell for cell in table.first_cells(fusion)) else []


def _text_column(table: Table, *names: str) -> int | None:
    column = table.find(*names)
    return column if column is not None and table.holds_text(column) else None
