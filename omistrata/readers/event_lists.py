"""Lists with a row for each mutation or fusion: MAF, Xena, ANNOVAR, VEP, SnpEff and cBioPortal."""

import re
from dataclasses import dataclass

import polars as pl

from omistrata.cohort.cells import is_text
from omistrata.cohort.column_names import SAMPLE_COLUMNS
from omistrata.errors import InputError, examples
from omistrata.readers.long_matrix import grid, positions
from omistrata.readers.options import MatrixOptions
from omistrata.readers.stream import OmicsStream
from omistrata.readers.tables.table import Table
from omistrata.readers.tables.text_lines import TextLines
from omistrata.storage import files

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
NO_MUTATION = ("none", "loh", "wildtype")  # values of Mutation_Status, which cBioPortal does not load either
NO_GENE = ("", ".", "-", "NA", "Unknown", "UNKNOWN", "NONE")

# Effects, without their case and punctuation. SILENT is tried first.
SILENT = re.compile(
    r"^(|na|none|unknown|other|silent.*|substitutioncodingsilent|rna|igr|exon(ic|variant)?|fusion|targetedregion)$"
    r"|^(synonymous|denovostart|nonsensemediated|nmd|ncrna|lincrna|maturemirna|codingsequence|codingtranscript)"
    r"|utr|flank|intron|intergenic|intragenic|upstream|downstream|noncoding|retained|regulatory|promoter|tfb"
    r"|splic.*(region|5thbase|tract)|incompleteterminal|sequencefeature|^transcript(variant)?$|contact|interaction"
)
NON_SILENT = re.compile(
    r"missense|nonsense|nonstop|nonsynonymous|truncat|frameshift|inframe|translationstart|proteinaltering"
    r"|(start|stop)(codon|gain|los)|splic(e|ing)($|site|donor|acceptor|mutation)|initiatorcodon|rareaminoacid"
    r"|codon(change|insertion|deletion)|exon(loss|deleted)|transcriptablation|readthrough|multihit|^indel$"
)
MOST_UNKNOWN = 0.1  # the share of calls whose effect may be a term that neither pattern knows


@dataclass
class EventColumns:
    """The positions of the columns of an event list.

    Attributes
    ----------
    kind : {"mutations", "fusions"}
    sample : int
    genes : list of int
        One column, or a fusion's two partners.
    effects : list of int
        Empty where every row counts.
    status : int or None
        A MAF's `Mutation_Status`.
    """

    kind: str
    sample: int
    genes: list[int]
    effects: list[int]
    status: int | None = None


def event_columns(table: Table, options: MatrixOptions) -> EventColumns | None:
    """The columns of a list of mutations or fusions, or None if the table is not one."""
    sample = table.find("Tumor_Sample_Barcode", *SAMPLE_COLUMNS)
    gene = table.find(*GENE_COLUMNS)
    if sample is None:
        return None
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
    return EventColumns("mutations", sample, genes=[gene], effects=effects, status=table.find("Mutation_Status"))


def sequenced_samples(table: Table, columns: EventColumns, options: MatrixOptions) -> list[str]:
    """Samples known to be sequenced: from the list's own comment, the `sequenced` file or a case list."""
    lines = [line for line in table.preamble if line.startswith("#sequenced_samples")]
    names = ("sv", "sequenced") if columns.kind == "fusions" else ("sequenced",)
    case_lists = (f"{files.parent(table.uri)}/case_lists/cases_{name}.txt" for name in names)
    if listing := options.sequenced or next(filter(files.exists, case_lists), None):
        listed = TextLines(listing).lines()
        lines += [line for line in listed if line.startswith("case_list_ids")] or listed
    return [sample for line in lines for sample in line.split(":", 1)[-1].split()]


def read_events(table: Table, columns: EventColumns, sequenced: list[str], options: MatrixOptions) -> OmicsStream:
    """Read 1 where a gene of a sample has a non-silent mutation, or is part of a fusion, and 0 elsewhere.

    Parameters
    ----------
    table : Table
    columns : EventColumns
    sequenced : list of str
        Samples to keep, as zeros, even if the list has no row for them.
    options : MatrixOptions
    """
    listed = _calls(table, columns)
    samples = sorted({*sequenced, *listed["sample"].unique()})
    left_out = _silent_effects(listed["effect"], table.uri) if columns.effects else []
    calls = listed.filter(~pl.col("effect").is_in(left_out), ~pl.col("status").is_in(NO_MUTATION))
    left_out += sorted(set(NO_MUTATION) & set(listed["status"].unique()))
    # STAR-Fusion writes "ALK^ENSG…" and "EML4--ALK"; ANNOVAR writes genes that overlap as "A;B".
    gene = pl.col("gene").str.replace_all(r"\^[^;]*|\(\d+\)", "").str.replace_all("--|::|,", ";").str.split(";")
    hits = calls.select("sample", gene).explode("gene").with_columns(pl.col("gene").str.strip_chars())
    hits = hits.filter(~pl.col("gene").is_in(NO_GENE))
    genes = hits["gene"].unique().sort()
    values = grid(table.uri, len(genes), len(samples), 0.0)
    values[positions(hits["gene"], genes), positions(hits["sample"], pl.Series(samples))] = 1.0
    if columns.effects:
        counted = f"{len(calls):,} non-silent mutations; left out {len(listed) - len(calls):,} others"
        summary = f"a MAF: {counted}" + (f" ({examples(left_out, 12)})" if left_out else "")
    else:
        summary = f"a list of {len(calls):,} {columns.kind}, all of which count"
    notes = [summary, f"{len(samples) - hits['sample'].n_unique():,} sequenced samples have none, and are zeros"]
    if options.value:
        notes.append(f"`value` ({options.value}) is not used: a gene is 1 or 0")
    return OmicsStream(table.uri, samples, [(genes, values)], notes, sparse=True)


def _calls(table: Table, columns: EventColumns) -> pl.DataFrame:
    """The sample, gene, effect and status of each row. Several genes or effects are joined by semicolons."""
    status = [] if columns.status is None else [columns.status]
    roles = {"sample": [columns.sample], "gene": columns.genes, "effect": columns.effects, "status": status}
    wanted = sorted({column for role in roles.values() for column in role})
    cells = pl.DataFrame(dict(zip(map(str, wanted), table.text(wanted))))
    calls = cells.select(
        (pl.concat_str(map(str, role), separator=";") if role else pl.lit("")).alias(name)
        for name, role in roles.items()
    )
    calls = calls.with_columns(pl.col("effect", "status").str.to_lowercase())
    return calls.filter(pl.col("sample") != table.header[columns.sample])  # files that were joined repeat the header


def _alters_protein(effect: str) -> bool | None:
    """Whether any of a call's terms changes the protein, or None if none of them is known."""
    terms = [re.sub(r"[\W_]+", "", term) for term in re.split(r"[;,&|+]", effect.lower())]
    others = [term for term in terms if not SILENT.search(term)]
    if any(NON_SILENT.search(term) for term in others):
        return True
    return None if len(others) == len(terms) else False


def _silent_effects(effects: pl.Series, uri: str) -> list[str]:
    """The effects that do not count, with unknown ones first."""
    verdicts = {effect: _alters_protein(effect) for effect in effects.unique().sort()}
    unknown = [effect for effect, alters in verdicts.items() if alters is None]
    if (count := int(effects.is_in(unknown).sum())) > MOST_UNKNOWN * len(effects):
        raise InputError(
            f"{uri}: {count:,} of {len(effects):,} mutations have an effect that does not say whether the protein "
            f"changes: {examples(unknown, 8)}. Write them as MAF, VEP, SnpEff or ANNOVAR terms, such as "
            "Missense_Mutation or Silent."
        )
    return unknown + [effect for effect, alters in verdicts.items() if alters is False]


def _effect_column(table: Table, has_alleles: bool) -> int | None:
    """The column of effects. A name such as `effect` may mean anything, so it must hold known terms."""
    named = [column for name in EFFECT_COLUMNS if (column := table.find(name)) is not None]
    for column in (*named, *range(min(len(table.header), 200))):
        verdicts = [_alters_protein(cell) for cell in table.first_cells(column) if is_text(cell)]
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
