"""Tables with several columns for each sample, marked by a prefix, a suffix or alternation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from omistrata.cohort.cells import plain
from omistrata.errors import InputError, suggest

# Mass spectrometry's intensities, from MaxQuant, FragPipe and Spectronaut. They write 0 for "not quantified".
INTENSITIES = (
    *("LFQ intensity", "MaxLFQ Intensity", "Reporter intensity corrected", "Reporter intensity"),
    *("PG.Quantity", "Intensity", "iBAQ"),
)
# Of a sample's measurements, the first of these is taken.
PREFERRED = (
    *("AVG_Beta", "Beta value", "Beta", "AVG_Signal", "Log Ratio", "Unshared Log Ratio", *INTENSITIES),
    *("expected count", "raw count", "read count", "counts", "count", "TPM", "FPKM", "RPKM", "CPM"),
    *("Spectral Counts", "Spectral Count", "Signal", "value"),
)
DETECTION = ("Detection Pval", "Detection P value", "Detection P", "Detection")
# These are taken only where `value` names them.
AUXILIARY = (
    *(*DETECTION, "P value", "Pval", "ABS_CALL", "call", "Avg_NBEADS", "BEAD_STDERR", "BEAD_STDEV", "NARRAYS"),
    *("ARRAY_STDEV", "Signal_A", "Signal_B", "Methylated signal", "Unmethylated signal", "Peptides", "iBAQ peptides"),
    *("Unique peptides", "Razor + unique peptides", "Sequence coverage", "MS/MS count", "Identification type"),
    *("Reporter intensity count", "Unique Spectral Count", "Total Spectral Count", "Unique Intensity"),
    *("Total Intensity", "MaxLFQ Unique Intensity", "MaxLFQ Total Intensity"),
)
# No sample is called these, so they mark a measurement even where it is the only one.
UNMISTAKABLE = {*INTENSITIES, "AVG_Beta", "AVG_Signal", "Log Ratio", "Unshared Log Ratio"} - {"Intensity"}


@dataclass
class Measurement:
    """The columns that hold one measurement of each sample.

    Attributes
    ----------
    name : str
        Empty where the columns bear the samples' names alone.
    samples : dict of int to str
        Each sample, by the position of its column.
    others : list of str
        The measurements that are left out.
    """

    name: str
    samples: dict[int, str]
    others: list[str]

    @property
    def zero_is_missing(self) -> bool:
        """Whether 0 means "not quantified", as in mass spectrometry."""
        return self.name in INTENSITIES


def choose_measurement(columns: Mapping[int, str], wanted: str | None, place: str) -> Measurement | None:
    """Choose one column for each sample, where the header names measurements.

    Parameters
    ----------
    columns : mapping of int to str
        The names of the columns that could hold samples, by position.
    wanted : str or None
        The measurement that the study's `value` names.
    place : str
        The file, for messages.

    Returns
    -------
    Measurement or None
        None where each column is simply a sample.

    Examples
    --------
    >>> choose_measurement({1: "P1.AVG_Beta", 2: "P1.Detection Pval"}, None, "methylation.txt")
    Measurement(name='AVG_Beta', samples={1: 'P1'}, others=['Detection Pval'])
    """
    known = {plain(label): label for label in (*PREFERRED, *AUXILIARY)}
    wanted_label = known.setdefault(plain(wanted), wanted) if wanted and plain(wanted) else None
    groups = _by_label(columns, known)
    unmarked = groups.pop("", {})
    marked = [label for label in groups if _is_measurement(label, groups, unmarked) or label == wanted_label]
    if not marked:
        return None
    # Beside columns that bear the samples' names alone, a p-value or a call is only their companion.
    named = set(unmarked.values())
    choices = [label for label in PREFERRED if label in marked and not named & set(groups[label].values())]
    if wanted_label and wanted_label not in marked and choices and len(marked) > 1:
        raise InputError(f"{place} has no measurement {wanted!r}; correct `value`. {suggest(wanted_label, marked)}")
    chosen = wanted_label if wanted_label in marked else next(iter(choices), "")
    others = [label for label in marked if label != chosen]
    if chosen and (samples := _named_samples(groups[chosen])):
        return Measurement(chosen, samples, others)
    if 2 * len(unmarked) < max(len(groups[label]) for label in marked):
        raise InputError(
            f"{place} has several columns for each sample. Set `value` for this file in the study. "
            + suggest("", marked)
        )
    left_out = {column for label in marked for column in groups[label]}
    return Measurement("", {column: name for column, name in columns.items() if column not in left_out}, others)


def _by_label(columns: Mapping[int, str], known: Mapping[str, str]) -> dict[str, dict[int, str]]:
    """For each label, its columns and what is left of their names. The longest label that fits counts."""
    longest_first = sorted(known.values(), key=len, reverse=True)
    labels = "|".join(r"[\W_]*".join(re.findall(r"[^\W_]+", label)) for label in longest_first)
    prefix = re.compile(rf"(?:log2?[\W_]*)?(?P<label>{labels})(?:$|[ ._:-]+(?P<sample>.+))", re.IGNORECASE)
    suffix = re.compile(rf"(?P<sample>.+?)[ ._:-]+(?P<label>{labels})", re.IGNORECASE)
    groups: dict[str, dict[int, str]] = {}
    for column, name in columns.items():
        match = prefix.fullmatch(name) or suffix.fullmatch(name)
        label = known.get(plain(match["label"]), "") if match else ""
        groups.setdefault(label, {})[column] = (match["sample"] or "") if match else name
    return groups


def _is_measurement(label: str, groups: Mapping[str, dict[int, str]], unmarked: Mapping[int, str]) -> bool:
    """Whether a label marks a measurement, and is not just a part of some samples' names."""
    samples = set(groups[label].values()) - {""}
    if label in DETECTION or (samples and label in UNMISTAKABLE):
        return True
    if label == "Intensity" and len(samples) > len(unmarked):
        return True
    positions = list(groups[label])
    bare = all(map(str.isdecimal, samples))  # R and pandas number a repeated name
    if label in AUXILIARY and bare and len(positions) > 1 and all(column - 1 in unmarked for column in positions):
        return True
    rivals = [unmarked, *(group for other, group in groups.items() if other != label)]
    return any(2 * len(samples & set(rival.values())) > max(len(samples), len(rival), 2) for rival in rivals)


def _named_samples(columns: Mapping[int, str]) -> dict[int, str]:
    """Without MaxQuant's sums over experiments: `Intensity`, and a channel such as `1` beside `1 Set_A`."""
    channels = {sample.split()[0] for sample in columns.values() if re.match(r"\d+ ", sample)}
    return {column: sample for column, sample in columns.items() if sample and sample not in channels}
