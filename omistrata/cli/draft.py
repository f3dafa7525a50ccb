"""Write a first study file from the files that a user has."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence

from omistrata.cohort import endpoints
from omistrata.cohort.cells import is_text, plain
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.column_names import ANNOTATIONS, FEATURE_IDS
from omistrata.cohort.events import CENSORED, EVENT
from omistrata.errors import InputError
from omistrata.readers import event_lists, gdc_counts, long_matrix, orientation, segments
from omistrata.readers.clinical import read_clinical
from omistrata.readers.options import MatrixOptions, TableOptions
from omistrata.readers.tables.open_table import open_table
from omistrata.readers.tables.table import Table
from omistrata.readers.wide_matrix import KnownIds, wide_layout
from omistrata.storage import files

KINDS = {
    "mirna": "mir",
    "methylation": "meth",
    "mutation": "mut|maf|mc3",
    "cnv": r"cnv|cna|gistic|copy|threshold|\.seg",
    "protein": "prot|rppa",
    "rna": "rna|exp|count|gdc",
}
AGES = ("age", "age_at_diagnosis", "years_to_birth", "age_at_initial_pathologic_diagnosis")
FOLDS, MOST_CLASSES, MOST_SUGGESTIONS = 5, 40, 6


def draft_study(locations: Sequence[files.Location], out: files.Location) -> str:
    """Sort the files into omics, clinical tables and gene sets, and suggest tasks. Gives the text written."""
    out, uris = files.absolute(out), list(dict.fromkeys(map(files.absolute, locations)))
    sets = [uri for uri in uris if ".gmt" in uri.lower()]
    uris = [uri for uri in uris if uri not in sets and not uri.rsplit("/", 1)[1].startswith("meta_")]
    lengths = [uri for uri in uris if "length" in uri.rsplit("/", 1)[1].lower()]
    uris = [uri for uri in uris if uri not in lengths]
    tables = [uri for uri in uris if _is_clinical(uri)]
    if not (omics := [uri for uri in uris if uri not in tables]):
        raise InputError("None of these files is an omics matrix. Give at least one.")

    def path(uri: str) -> str:
        return _quoted(uri if files.is_remote(uri) or files.is_remote(out) else os.path.relpath(uri, files.parent(out)))

    lines = ["# Paths start at this file. `omistrata check` shows how each is read.", "omics:"]
    names: Counter[str] = Counter()
    for uri in omics:
        names[name := _name(uri)] += 1
        entry = f"{{path: {path(uri)}, lengths: {path(lengths[0])}}}" if lengths and name == "rna" else path(uri)
        lines.append(f"  {_quoted(name if names[name] == 1 else f'{name}_{names[name]}')}: {entry}")
    clinical = read_clinical(tables, TableOptions()) if tables else None
    if tables:
        lines.append(f"clinical: {path(tables[0]) if len(tables) == 1 else '[' + ', '.join(map(path, tables)) + ']'}")
    lines += [
        "tasks:  # add `methods: [auto, caem-gbdt, ae-tensor, stacking]` to a task to compare them",
        *_tasks(clinical),
    ]
    fold = clinical and clinical.find("fold")
    lines.append(
        f"validation: {{fold_column: {_quoted(fold)}}}"
        if fold
        else "validation: {folds: 5}  # or repeats, group_column, site_column"
    )
    lines.append(f"gene_sets: [{', '.join(map(path, sets))}]" if sets else "# gene_sets: [go_bp.gmt]")
    try:
        files.write(out, (text := "\n".join(lines) + "\n").encode(), exclusive=True)
    except FileExistsError:
        raise InputError(f"{out} exists already. Remove it, or choose another name with --out.") from None
    return text


def _is_clinical(uri: str) -> bool:
    """By its name; or else by having text, or an outcome, beside its ids."""
    if files.is_folder(uri) or uri.lower().endswith((".h5ad", ".h5mu")) or gdc_counts.is_count_file(uri):
        return False
    table = open_table(uri, TableOptions())
    if re.search(r"clin|phenotype|survival|\.tsi$", uri.rsplit("/", 1)[1].lower()):
        return True
    if plain(table.header[0]) == "hybridizationref":  # Firehose: a matrix has numbers under its two header rows
        return all(any(map(is_text, column)) for column in list(zip(*table.head[1:]))[1:])
    if (
        table.preamble[:1] in (["#1.2"], ["#1.3"])
        or event_lists.event_columns(table, MatrixOptions())
        or segments.segment_columns(table, MatrixOptions())
        or long_matrix.long_columns(table, MatrixOptions())
    ):
        return False
    columns = [at for at, name in enumerate(table.header[:2000]) if at and plain(name) not in ANNOTATIONS]
    if any(endpoints.is_time(table.header[at]) for at in columns):
        return True
    return any(is_text(row[at]) for at in columns for row in table.head[1:]) and not _is_annotated_matrix(table)


def _is_annotated_matrix(table: Table) -> bool:
    """Whether a table's text only describes the features, or the samples, of a matrix."""
    try:
        layout = wide_layout(table, MatrixOptions(), KnownIds())
    except InputError:
        return False
    if any(map(table.holds_text, layout.numbers[:2000])):
        return False
    if layout.patients_in == "rows":
        return orientation.look_like_features([table.header[at] for at in layout.numbers])
    names_features = plain(table.header[layout.ids[0]]) in FEATURE_IDS - {"name"}
    return names_features or bool(layout.samples) or orientation.look_like_features(table.first_cells(layout.ids[0]))


def _name(uri: str) -> str:
    stem = uri.rsplit("/", 1)[1].lower()
    return next(
        (kind for kind, pattern in KINDS.items() if re.search(pattern, stem)),
        re.sub(r"\W+", "_", stem.split(".")[0])[:40] or "omics",
    )


def _tasks(clinical: ClinicalTable | None) -> list[str]:
    """The likeliest classification and survival tasks are switched on, and others are comments."""
    if clinical is None:
        return ["  clusters: {type: clustering}"]
    lines = _survival_tasks(clinical)
    events = {endpoints.event_column(clinical, endpoint) for endpoint in endpoints.ENDPOINTS}
    targets = []
    for column in clinical.frame.columns:
        if (
            column not in events
            and not re.search(r"fold|split|\(again\)", column.lower())
            and f"{column} (again)" not in clinical.frame.columns
        ):
            counts = Counter(value for value in clinical.categories(column).tolist() if value)
            large = [name for name, count in counts.most_common() if count >= 2 * FOLDS]
            if len(large) >= 2 and len(counts) <= MOST_CLASSES:
                rank = next(
                    (
                        at
                        for at, word in enumerate(("subtype|pam50", "type|class|group|histol|grade"))
                        if re.search(word, column.lower())
                    ),
                    2,
                )
                targets.append((rank, column, counts, large))
    for at, (rank, column, counts, large) in enumerate(
        sorted(targets, key=lambda target: target[0])[:MOST_SUGGESTIONS]
    ):
        active = at == 0 and (rank < 2 or not any("#" not in line for line in lines))
        kept = f", classes: [{', '.join(map(_quoted, large))}]" if len(large) < len(counts) else ""
        name = re.sub(r"\W+", "_", column.lower()).strip("_")[:40] or f"task_{at}"
        lines.append(f"  # {json.dumps(dict(counts.most_common(8)), ensure_ascii=False)}")
        lines.append(f"  {'' if active else '# '}{name}: {{type: classification, target: {_quoted(column)}{kept}}}")
    return [
        *lines,
        f"  {'# ' if any(not line.startswith('  #') for line in lines) else ''}clusters: {{type: clustering}}",
    ]


def _survival_tasks(clinical: ClinicalTable) -> list[str]:
    """A task for each endpoint that has both its time and its event. The first that can run is switched on."""
    lines: list[str] = []
    age = clinical.find(*AGES)
    covariates = f", covariates: [{_quoted(age)}]" if age and clinical.is_numeric(age) else ""
    switched_on = False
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
            lines.append(f"  # No censored patient has a time in {_quoted(time)}. Add their last follow-up to `time`.")
        active = not (switched_on or unclear or untimed)
        listed = _quoted(time) if len(times) == 1 else f"[{', '.join(map(_quoted, times))}]"
        options = f"time: {listed}, event: {_quoted(event)}{covariates}{unclear}"
        lines.append(f"  {'' if active else '# '}{name}: {{type: survival, {options}}}")
        switched_on |= active
    return lines


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[\w./][\w./-]*", text) and text != "null" else json.dumps(text, ensure_ascii=False)
