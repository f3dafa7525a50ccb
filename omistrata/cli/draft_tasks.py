"""Suggest a study's tasks from its clinical table, as lines of YAML."""

import json
import re
from collections import Counter

from omistrata.cli.yaml_text import listed, one_or_listed, quoted
from omistrata.cohort import endpoints
from omistrata.cohort.cells import plain
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.events import CENSORED, EVENT

AGES = ("age", "age_at_diagnosis", "years_to_birth", "age_at_initial_pathologic_diagnosis")
TARGET_WORDS = ("subtype|pam50", "type|class|group|histol|grade")  # in a column's name, the likeliest first
FEWEST_IN_CLASS = 10  # two for each of five folds
MOST_CLASSES = 40
MOST_SUGGESTIONS = 6


def task_lines(clinical: ClinicalTable | None) -> list[str]:
    """The lines under `tasks`. The likeliest tasks are switched on, and the others are comments."""
    lines: list[str] = []
    if clinical is not None:
        lines += _survival_lines(clinical)
        lines += _classification_lines(clinical, needed=not _any_active(lines))
    return [*lines, _line("clusters", "type: clustering", active=not _any_active(lines))]


def _line(name: str, keys: str, active: bool) -> str:
    return f"  {'' if active else '# '}{name}: {{{keys}}}"


def _any_active(lines: list[str]) -> bool:
    return any(not line.startswith("  #") for line in lines)


def _classification_lines(clinical: ClinicalTable, needed: bool) -> list[str]:
    """The first is switched on if its name suggests a subtype, or if a task is `needed`."""
    targets = _class_counts(clinical)
    lines = []
    for number, column in enumerate(sorted(targets, key=_target_rank)[:MOST_SUGGESTIONS]):
        counts = targets[column]
        keys = f"type: classification, target: {quoted(column)}"
        large = _large_classes(counts)
        if len(large) < len(counts):
            keys += f", classes: {listed(large)}"
        name = re.sub(r"\W+", "_", column.lower()).strip("_")[:40] or f"task_{number}"
        is_likely = _target_rank(column) < len(TARGET_WORDS)
        lines.append(f"  # {json.dumps(dict(counts.most_common(8)), ensure_ascii=False)}")
        lines.append(_line(name, keys, active=number == 0 and (is_likely or needed)))
    return lines


def _class_counts(clinical: ClinicalTable) -> dict[str, Counter[str]]:
    """The patients of each class, for every column that could be a target."""
    events = {endpoints.event_column(clinical, endpoint) for endpoint in endpoints.ENDPOINTS}
    columns = clinical.frame.columns
    targets = {}
    for column in columns:
        in_two_tables = f"{column} (again)" in columns or "(again)" in column.lower()
        if column in events or in_two_tables or re.search("fold|split", column.lower()):
            continue
        counts = Counter(value for value in clinical.categories(column).tolist() if value)
        if len(_large_classes(counts)) >= 2 and len(counts) <= MOST_CLASSES:
            targets[column] = counts
    return targets


def _large_classes(counts: Counter[str]) -> list[str]:
    return [name for name, count in counts.most_common() if count >= FEWEST_IN_CLASS]


def _target_rank(column: str) -> int:
    matches = (rank for rank, words in enumerate(TARGET_WORDS) if re.search(words, column.lower()))
    return next(matches, len(TARGET_WORDS))


def _survival_lines(clinical: ClinicalTable) -> list[str]:
    """A task for each endpoint that has both its time and its event. The first that can run is switched on."""
    lines: list[str] = []
    age = clinical.find(*AGES)
    covariates = f", covariates: {listed([age])}" if age and clinical.is_numeric(age) else ""
    for endpoint in endpoints.ENDPOINTS:
        time, event = endpoints.time_column(clinical, endpoint), endpoints.event_column(clinical, endpoint)
        if not time or not event:
            continue
        words = [plain(re.sub(":.*", "", value)) for value in clinical.categories(event).tolist()]
        unclear = "" if set(words) - {""} <= EVENT | CENSORED else ", event_value: FILL_IN"
        times = [time, *endpoints.follow_up_columns(clinical)] if endpoints.is_death_day(time) else [time]
        censored = clinical.frame.select(times).filter([word in CENSORED for word in words])
        untimed = not censored.is_empty() and all(column.is_null().all() for column in censored)
        name = endpoint if lines else "survival"
        if untimed:
            lines.append(f"  # No censored patient has a time in {quoted(time)}. Add their last follow-up to `time`.")
        keys = f"type: survival, time: {one_or_listed(times)}, event: {quoted(event)}{covariates}{unclear}"
        lines.append(_line(name, keys, active=not (_any_active(lines) or unclear or untimed)))
    return lines
