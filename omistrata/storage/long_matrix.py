"""Tables with one row for each measurement: (sample, feature, value) tables, and MAF mutation lists."""

import numpy as np
import polars as pl

from omistrata.errors import InputError, examples
from omistrata.storage import files
from omistrata.storage.cells import is_text, plain
from omistrata.storage.options import MatrixOptions
from omistrata.storage.reading import Reading, check_size
from omistrata.storage.table import Table
from omistrata.storage.text_lines import TextLines
from omistrata.storage.wide_matrix import SAMPLE_COLUMNS

MAX_VALUES = 2 * 10**9  # these forms are laid out in memory before they are sharded
FEATURE_COLUMNS = (
    *("feature", "feature_id", "hugo_symbol", "gene", "gene_symbol", "gene_id", "ensembl_gene_id"),
    *("probe", "probe_id", "mirna", "mirna_id", "variable", "name"),
)
NON_SILENT = (
    r"^(missense|nonsense|nonstop|non.?synonymous|truncating|frame.?shift|in.?frame|translation.start"
    r"|splic(e|ing)($|.site|.donor|.acceptor)|(start|stop).?(codon|gain|los))"
)


def is_maf(table: Table) -> bool:
    return None not in _maf_columns(table)


def sequenced_samples(table: Table, options: MatrixOptions) -> list[str]:
    """Samples known to be sequenced: from the MAF's own comment, the `sequenced` file or a case list."""
    lines = [line for line in table.preamble if line.startswith("#sequenced_samples")]
    case_list = f"{files.parent(table.uri)}/case_lists/cases_sequenced.txt"
    if listing := options.sequenced or (files.exists(case_list) and case_list):
        source = TextLines(listing)
        listed = source.decode(b"".join(source.chunks())).splitlines()
        lines += [line for line in listed if line.startswith("case_list_ids")] or listed
    return [sample for line in lines for sample in line.split(":", 1)[-1].split()]


def read_maf(table: Table, sequenced: list[str]) -> Reading:
    sample, gene, effect = table.text([at for at in _maf_columns(table) if at is not None])
    calls = pl.DataFrame({"sample": sample, "gene": gene, "effect": effect.str.to_lowercase()})
    samples = sorted({*sequenced, *calls["sample"].unique()})
    silent = calls.filter(~pl.col("effect").str.contains(NON_SILENT))["effect"].unique().sort()
    calls = calls.filter(pl.col("effect").str.contains(NON_SILENT), ~pl.col("gene").is_in(["", "Unknown"]))
    genes = calls["gene"].unique().sort()
    values = _grid(table.uri, len(genes), len(samples), 0.0)
    values[_positions(calls["gene"], genes), _positions(calls["sample"], pl.Series(samples))] = 1.0
    notes = [
        f"a MAF: {len(calls):,} non-silent mutations; left out {len(sample) - len(calls):,} others"
        + f" ({examples(silent, 12)})" * bool(len(silent)),
        f"{len(samples) - calls['sample'].n_unique():,} sequenced samples have none, and are zeros",
    ]
    return Reading(table.uri, samples, [(genes, values)], notes, sparse=True)


def long_columns(table: Table, options: MatrixOptions) -> tuple[int, int, int] | None:
    """The sample, feature and value columns, if the table has one row for each measurement."""
    sample, feature = table.find(*SAMPLE_COLUMNS), table.find(*FEATURE_COLUMNS)
    if sample is None or feature is None:
        return None
    value = table.find(options.value or "value")
    numeric = [at for at in range(len(table.header)) if at not in (sample, feature)]
    numeric = [at for at in numeric if plain(table.header[at]) and not is_text(table.head[0][at])]
    if value is None and (options.value or len(numeric) != 1):
        raise InputError(
            f"{table.uri} has a row for each sample and feature. "
            "Set `value` for this file in the study to the column that holds the measurement."
        )
    return sample, feature, numeric[0] if value is None else value


def read_long(table: Table, sample: int, feature: int, value: int) -> Reading:
    distinct = [[column.unique(maintain_order=True) for column in text] for text, _ in table.read([sample, feature])]
    samples, features = (pl.concat(parts).unique(maintain_order=True) for parts in zip(*distinct))
    values = _grid(table.uri, len(features), len(samples), np.nan)
    for (sample_ids, feature_ids), numbers in table.read([sample, feature], [value]):
        at, given = (_positions(feature_ids, features), _positions(sample_ids, samples)), numbers[:, 0]
        before = values[at]
        values[at] = given
        clash = (np.abs(before - given) > 0) | ((values[at] != given) & ~np.isnan(given))
        if clash.any():
            row = int(clash.argmax())
            raise InputError(
                f"{table.uri}: sample {sample_ids[row]!r} has two different values for {feature_ids[row]!r}. "
                "Keep one row for each sample and feature."
            )
    return Reading(table.uri, samples.to_list(), [(features, values)], ["one row for each measurement"])


def _maf_columns(table: Table) -> list[int | None]:
    return [table.find(name) for name in ("Tumor_Sample_Barcode", "Hugo_Symbol", "Variant_Classification")]


def _grid(uri: str, features: int, samples: int, fill: float) -> np.ndarray:
    check_size(uri, samples, features)
    if features * samples > MAX_VALUES:
        raise InputError(
            f"{uri} spans {features:,} features × {samples:,} samples; the limit for this form is "
            f"{MAX_VALUES:,} values. Save it with a row for each feature and a column for each sample."
        )
    return np.full((features, samples), fill, np.float32)


def _positions(names: pl.Series, among: pl.Series) -> np.ndarray:
    return names.cast(pl.Enum(among)).to_physical().to_numpy()
