"""Write a first study file from the files that a user has."""

import os
from collections import Counter
from collections.abc import Sequence

from omistrata.cli.draft_tasks import task_lines
from omistrata.cli.file_roles import omics_name, sort_files
from omistrata.cli.yaml_text import listed, one_or_listed, quoted
from omistrata.errors import InputError
from omistrata.readers.clinical import read_clinical
from omistrata.readers.options import TableOptions
from omistrata.storage import files


def draft_study(locations: Sequence[files.Location], out: files.Location) -> str:
    """Write a study file for some files, with suggested tasks.

    Parameters
    ----------
    locations : list of path or URI
        Omics, clinical tables, gene sets and gene lengths, in any order.
    out : path or URI
        The study file, which must not exist.

    Returns
    -------
    str
        The text written.
    """
    out = files.absolute(out)
    roles = sort_files(list(dict.fromkeys(map(files.absolute, locations))))
    if not roles.omics:
        raise InputError("None of these files is an omics matrix. Give at least one.")

    def paths(uris: list[str]) -> list[str]:
        return [_from_study(uri, out) for uri in uris]

    lines = ["# Paths start at this file. `omistrata check` shows how each is read.", "omics:"]
    seen: Counter[str] = Counter()
    for uri in roles.omics:
        name = omics_name(uri)
        seen[name] += 1
        entry = quoted(_from_study(uri, out))
        if roles.lengths and name == "rna":
            entry = f"{{path: {entry}, lengths: {quoted(_from_study(roles.lengths[0], out))}}}"
        lines.append(f"  {quoted(name if seen[name] == 1 else f'{name}_{seen[name]}')}: {entry}")
    clinical = None
    if roles.clinical:
        clinical = read_clinical(roles.clinical, TableOptions())
        lines.append(f"clinical: {one_or_listed(paths(roles.clinical))}")
    lines.append("tasks:  # add `methods: [auto, caem-gbdt, ae-tensor, stacking]` to a task to compare them")
    lines += task_lines(clinical)
    if clinical and (fold := clinical.find("fold")):
        lines.append(f"validation: {{fold_column: {quoted(fold)}}}")
    else:
        lines.append("validation: {folds: 5}  # or repeats, group_column, site_column")
    lines.append(f"gene_sets: {listed(paths(roles.gene_sets))}" if roles.gene_sets else "# gene_sets: [go_bp.gmt]")
    text = "\n".join(lines) + "\n"
    try:
        files.write(out, text.encode(), exclusive=True)
    except FileExistsError:
        raise InputError(f"{out} exists already. Remove it, or choose another name with --out.") from None
    return text


def _from_study(uri: str, study: str) -> str:
    """A file's path as the study file gives it: relative, where both are local."""
    return uri if files.is_remote(uri) or files.is_remote(study) else os.path.relpath(uri, files.parent(study))
