"""Which clinical columns a researcher would want to predict, by their names and values."""

import re
from collections import Counter
from dataclasses import dataclass

from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.column_names import gdc_entity, words
from omistrata.cohort.survival import endpoints
from omistrata.cohort.survival.dates import DATE

# These patterns are for a column's `words`, and each alternative must match whole words.
CANCER_TYPE = (
    "(cancer|tumou?r) type( abbreviation| acronym)?|project( id| code)?|(oncotree )?primary disease|disease code"
    "|acronym|(oncotree )?lineage"
)
WANTED = (  # the likeliest first
    r"\w*subtypes?|pam ?50|cms|(molecular|intrinsic) (class\w*|\w*group|type)|subgroup",
    f"^({CANCER_TYPE})$|label|class|target|outcome|respon\\w+|benefit|pcr|recist",
    r"histo\w*|diagnosis|disease( state| type)?|condition|phenotype|cancer|group|oncotree|^type",
    r"er|pr|her2|erbb2|msi|mmr|idh\d?|mgmt|hpv|ebv|cimp|cluster|grade|gleason",
    r"stage|metasta\w+|invasion|recurrence|relapse",
)
QUALIFIERS = r"(at|of) diagnosis|histo\w* (?=grade)|(?<=stage) group|(?<=grade) group|(?<=residual) disease"
N_LIKELY = 3  # a target from the first so many is switched on
WEAK_PLACES = 4  # how far down a weak target moves
UNWANTED = (
    r"ids?|uuid|barcode|accession|identifier|name|title|description|comments?|notes?|url|file\w*|again",
    r"dates?|datetime|days?|months?|years?|time|timing|units?|age|birth",
    r"consent\w*|form|version|edition|system|^state$|indicator|verified|reason|method|submi\w+|lost|follow ?up|index",
    r"fold|split|batch|plate|vial|center|centre|institut\w+|hospital|source site|^site$|country|study|cohort|trial",
    r"platform|panel|assay|chip|array|protocol|ffpe|oct|coverage|somatic status|sample (class|count)|sequenced|icd",
    r"^in|availab\w+|integration|prospective|retrospective|preservation|specimen|morphology|organism",
    r"sex|gender|race|ethnic\w*|ancestry|marital|smok\w+|tobacco|alcohol|history|prior|other|laterality|weight|height",
    r"vital|alive|dead|death|deceased|surviv\w+|censor\w*|event|^status$|(tumou?r|cancer|known disease) status",
    r"classification of tumor|is primary disease|ecog|oncology group|karnofsky|performance",
)
TREATMENTS = r"\w*therapy|treatments?|tx|surgery|adjuvant|neoadjuvant|drug|regimen"  # unless it is the response to one
MEASURED = r"purity|ic ?50|auc|tmb|ki ?67|response|target|outcome"
FEWEST_IN_CLASS = 10  # two for each of five folds; a cohort of under 200 needs a twentieth, and at least five
MOST_CLASSES = 40
MOST_NUMBERED_CLASSES = 10


@dataclass
class Target:
    """A column to predict.

    Attributes
    ----------
    column : str
    counts : Counter of str
        The patients of each class. Empty for a number.
    classes : list of str
        Those that are large enough.
    rank : int
        Its place in `WANTED`, or beyond.
    is_weak : bool
        Whether most patients lack it, or nearly all have one class.
    """

    column: str
    counts: Counter[str]
    classes: list[str]
    rank: int
    is_weak: bool

    @property
    def is_likely(self) -> bool:
        """Whether it is probably what the study is about."""
        return self.rank < N_LIKELY and not self.is_weak


def find_targets(clinical: ClinicalTable) -> list[Target]:
    """The columns worth predicting, the likeliest first. Of those that group the patients alike, one is kept."""
    found = [_target(column, clinical) for column in clinical.frame.columns if _is_wanted(column, clinical)]
    distinct: dict[tuple[int, ...], Target] = {}
    for target in sorted(filter(None, found), key=lambda target: target.rank + WEAK_PLACES * target.is_weak):
        numbers = {"": 0}
        grouping = tuple(numbers.setdefault(value, len(numbers)) for value in clinical.categories(target.column))
        distinct.setdefault(grouping, target)
    return list(distinct.values())


def cancer_type_column(clinical: ClinicalTable) -> str | None:
    """The column that tells the cancers of a pan-cancer cohort apart, if nearly every patient has a value."""
    for column in clinical.frame.columns:
        if re.fullmatch(CANCER_TYPE, words(column)) and _is_wanted(column, clinical):
            counts = Counter(filter(None, clinical.categories(column).tolist()))
            if len(_large_classes(counts, clinical)) > 1 and counts.total() >= 0.9 * clinical.frame.height:
                return column
    return None


def _has(pattern: str, column: str) -> bool:
    return bool(re.search(rf"\b({pattern})\b", words(column)))


def _is_wanted(column: str, clinical: ClinicalTable) -> bool:
    if f"{column} (again)" in clinical.frame.columns or endpoints.endpoint_of(column):
        return False
    if re.fullmatch(CANCER_TYPE, words(column)):
        return True
    is_response = _has(r"respon\w+|outcome|benefit|pcr", column)
    is_treatment = _has(TREATMENTS, column) or gdc_entity(column) in ("treatments", "follow_ups")
    return not any(_has(pattern, column) for pattern in UNWANTED) and (is_response or not is_treatment)


def _large_classes(counts: Counter[str], clinical: ClinicalTable) -> list[str]:
    fewest = min(FEWEST_IN_CLASS, max(FEWEST_IN_CLASS // 2, clinical.frame.height // 20))
    return [name for name, count in counts.most_common() if count >= fewest]


def _target(column: str, clinical: ClinicalTable) -> Target | None:
    n_patients = clinical.frame.height
    counts = Counter(value for value in clinical.categories(column).tolist() if value)
    if clinical.is_numeric(column) and len(counts) > MOST_NUMBERED_CLASSES:
        is_weak = 2 * counts.total() < n_patients
        return Target(column, Counter(), [], len(WANTED), is_weak) if _has(MEASURED, column) else None
    classes = _large_classes(counts, clinical)
    if len(classes) < 2 or len(counts) > MOST_CLASSES or all(re.fullmatch(DATE, name) for name in classes):
        return None
    name = re.sub(QUALIFIERS, "", words(column))
    rank = next((rank for rank, pattern in enumerate(WANTED) if re.search(rf"\b({pattern})\b", name)), len(WANTED))
    n_kept = sum(counts[name] for name in classes)
    return Target(column, counts, classes, rank, 2 * n_kept < n_patients or counts[classes[0]] > 0.95 * n_kept)
