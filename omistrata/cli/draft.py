"""Write a first study file from the files that a user has."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from omistrata.cli.draft_inputs import DraftClinical, DraftOmics, choose_clinical, choose_omics, ids_only
from omistrata.cli.draft_tasks import DraftCohort, Suggestion, suggest_tasks
from omistrata.cli.file_roles import FileRoles, sort_files
from omistrata.cli.yaml_text import comment, listed, one_or_listed, quoted
from omistrata.cohort.clinical import ClinicalTable
from omistrata.cohort.cohort import FEWEST_PATIENTS
from omistrata.cohort.ids import Tissue
from omistrata.cohort.join import join
from omistrata.cohort.tissues import loss_to_primary
from omistrata.errors import InputError
from omistrata.storage import files
from omistrata.storage.matrix import InMemoryMatrix
from omistrata.study.validation import DEFAULT_FOLDS, Validation


def draft_study(locations: Sequence[files.Location], out: files.Location) -> str:
    """Write a study file for some files, with suggested tasks.

    Parameters
    ----------
    locations : list of path or URI
        Omics, clinical tables, gene sets and gene lengths, or folders of them, in any order.
    out : path or URI
        The study file, which must not exist.

    Returns
    -------
    str
        The text written.
    """
    out = files.absolute(out)
    roles = sort_files(list(map(files.absolute, locations)))
    if not roles.omics:
        faults = "".join(f"\n  {fault}" for fault in roles.unread.values())
        raise InputError(f"None of these files is an omics matrix. Give at least one.{faults}")
    text = "\n".join(_study_lines(roles, partial(files.relative, folder=files.parent(out)))) + "\n"
    try:
        files.write(out, text.encode(), exclusive=True)
    except FileExistsError:
        raise InputError(f"{out} exists already. Remove it, or choose another name with --out.") from None
    return text


def _study_lines(roles: FileRoles, path: Callable[[str], str]) -> list[str]:
    clinical = choose_clinical(roles)
    omics = choose_omics(roles, clinical.table)
    matrices = {entry.name: ids_only(entry.samples) for entry in omics if entry.is_used}
    lines = ["# Paths start at this file. `omistrata check` shows how each is read."]
    lines += _omics_lines(omics, list(map(path, roles.lengths)), path)
    lines += _clinical_lines(clinical, path)
    for fault in roles.unread.values():
        lines += comment(f"Left out: {fault}")
    loss = loss_to_primary(matrices, clinical.table) if matrices else None
    if loss:
        lines.append(f"samples: tumour  # {loss}; `primary` leaves them out")
    tissue: Tissue = "tumour" if loss else "primary"
    validation = _drawn_folds(len(join(matrices, clinical.table, tissue).samples)) if matrices else Validation()
    cohort = None
    if clinical.table:
        cohort = DraftCohort(matrices or _own_ids(clinical.table), clinical.table, tissue, validation)
    tasks = suggest_tasks(cohort)
    lines.append("tasks:  # add `methods: [auto, caem-gbdt, ae-tensor, stacking]` to a task to compare them")
    lines += [line for task in tasks for line in task.lines()]
    if cohort and (column := _fold_column(cohort, tasks)):
        lines.append(f"validation: {{fold_column: {quoted(column)}}}")
    else:
        lines.append(f"validation: {{folds: {validation.folds}}}  # or repeats, group_column, site_column")
    gene_sets = list(map(path, roles.gene_sets))
    return [*lines, f"gene_sets: {listed(gene_sets)}" if gene_sets else "# gene_sets: [go_bp.gmt]"]


def _omics_lines(omics: list[DraftOmics], lengths: list[str], path: Callable[[str], str]) -> list[str]:
    """If every omics has a fault, they all stay, for the user to put right."""
    any_used = any(entry.is_used for entry in omics)
    lines = ["omics:"]
    for entry in omics:
        value = quoted(path(entry.uri))
        if lengths and entry.name == "rna":
            value = f"{{path: {value}, lengths: {quoted(lengths[0])}}}"
        is_on = entry.is_used or not (any_used or entry.remark)
        remark = f"  # {entry.remark}" if entry.remark else ""
        lines += comment(entry.fault, indent=2)
        lines.append(f"  {'' if is_on else '# '}{quoted(entry.name)}: {value}{remark}")
    return lines


def _clinical_lines(clinical: DraftClinical, path: Callable[[str], str]) -> list[str]:
    lines = [line for fault in clinical.faults for line in comment(f"Left out: {fault}")]
    return [*lines, f"clinical: {one_or_listed(list(map(path, clinical.uris)))}"] if clinical.uris else lines


def _own_ids(clinical: ClinicalTable) -> dict[str, InMemoryMatrix]:
    """Where no omics matches the table yet, tasks are suggested for all of its patients."""
    return {"omics": ids_only(clinical.frame[clinical.id_columns()[0]].drop_nulls().unique().sort().to_list())}


def _drawn_folds(n_patients: int) -> Validation:
    """Five folds, or as many more as leave enough patients to train on."""
    n_spare = n_patients - FEWEST_PATIENTS
    return Validation(folds=max(DEFAULT_FOLDS, math.ceil(n_patients / n_spare))) if n_spare > 0 else Validation()


def _fold_column(cohort: DraftCohort, tasks: list[Suggestion]) -> str | None:
    """The table's own folds, if the tasks can be trained on them."""
    if not (column := cohort.clinical.find("fold")):
        return None
    given = replace(cohort, validation=Validation(fold_column=column))
    return None if any(given.fault(task.name, task.keys) for task in tasks if task.is_active) else column
