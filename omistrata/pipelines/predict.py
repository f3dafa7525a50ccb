"""Apply a saved model to new patients."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from omistrata.errors import InputError
from omistrata.pipelines.inference.aligning import Alignment
from omistrata.pipelines.inference.cohort import Say
from omistrata.pipelines.inference.inputs import read_new_patients
from omistrata.pipelines.inference.reasons import top_reasons
from omistrata.preprocessing.assay import omics_behind
from omistrata.preprocessing.cohort_effects.aligner import Align
from omistrata.storage import files, ownership
from omistrata.storage.result_tables import check_ending, table_bytes
from omistrata.storage.saved_model import SavedModel
from omistrata.threads import one_core_each

if TYPE_CHECKING:
    import pandas as pd


def predict(
    run: files.Location,
    task: str | None,
    omics: Mapping[str, Any],
    *,
    clinical: Any = None,
    method: str | None = None,
    reasons: int = 0,
    out: files.Location | None = None,
    align: Align | None = None,
    same_case_mix: bool = False,
    gene_ids: files.Location | None = None,
) -> "pd.DataFrame":
    """Apply a saved model to new patients. A patient gets the same result alone as in a cohort.

    The exception is a cohort aligned as a whole. Features are matched by id, technical shifts are corrected, and
    missing features are imputed. Whatever needs attention is issued as a warning.

    Parameters
    ----------
    run : str or path
        A run's folder, or a model's own.
    task : str or None
        May be None where there is only one.
    omics : dict
        Any of the model's omics, by name. Each is a path, a dict of its study-file keys, a patients × features data
        frame or an AnnData.
    clinical : path, list of paths, dict of study-file keys or data frame, optional
        The covariates and strata, if the model has any.
    method : str, optional
        By default, the task's first.
    reasons : int, default 0
        How many features to name for each patient, with their SHAP values.
    out : str or path, optional
        A .parquet, .csv or .tsv file to write too. It may replace earlier predictions that nobody has edited, and
        no other file.
    align : {"auto", "cohort", "sample", "none"}, optional
        How to bring omics from another platform or batch to the training scale. By default they are refused, unless
        the study set `align`. Under "cohort", and under "auto" for a cohort that needs it, a patient's result depends
        on the other patients.
    same_case_mix : bool, default False
        Vouches that a cohort holds the same kinds of patient as in training, so that this is not checked.
    gene_ids : str or path, optional
        HGNC's table, through which symbols, former symbols, Ensembl and Entrez ids match.

    Returns
    -------
    pandas.DataFrame
        A row for each patient: `sample`, `method`, the task's output columns, the `omics` that were used, and any
        `reasons`. A patient who has no usable omics gets null outputs, and an empty `omics`.

    Raises
    ------
    InputError
        If an omics has too few of the model's features, or is on another scale than in training.

    Examples
    --------
    >>> import tempfile, omistrata
    >>> temporary = tempfile.TemporaryDirectory()
    >>> folder = temporary.name
    >>> _ = omistrata.simulate(folder, patients=50, omics={"rna": 30})
    >>> rna, clinical = {"rna": f"{folder}/rna.tsv"}, f"{folder}/clinical.tsv"
    >>> tasks = {"purity": {"type": "regression", "target": "purity"}}
    >>> study = {"omics": rna, "clinical": clinical, "tasks": tasks, "validation": {"folds": 2}, "explain": False}
    >>> results = omistrata.run(study, f"{folder}/run", engine="local")
    >>> _ = omistrata.simulate(f"{folder}/new", patients=60, omics={"rna": 30}, seed=1)
    >>> table = omistrata.predict(f"{folder}/run", "purity", {"rna": f"{folder}/new/rna.tsv"})
    >>> len(table), list(table.columns)
    (60, ['sample', 'method', 'predicted', 'lower', 'upper', 'omics'])
    >>> temporary.cleanup()
    """
    inputs = (run, task, omics, clinical, method, reasons, out)
    return predict_table(*inputs, lambda _: None, warnings.warn, align, same_case_mix, gene_ids).to_pandas()


def predict_table(
    run: files.Location,
    task: str | None,
    omics: Mapping[str, Any],
    clinical: Any,
    method: str | None,
    reasons: int,
    out: files.Location | None,
    say: Say,
    warn: Say,
    align: Align | None = None,
    same_case_mix: bool = False,
    gene_ids: files.Location | None = None,
) -> pl.DataFrame:
    """`predict` as a Polars frame. `warn` is told what needs attention, and `say` what went as expected."""
    if reasons < 0:
        raise InputError("`reasons` cannot be negative.")
    if out is not None:
        out = files.absolute(out)
        check_ending(out)
        ownership.refuse_inputs([out], ownership.files_named([*omics.values(), clinical, gene_ids]))
    saved = SavedModel.find(run, task)
    method = method or saved.methods[0]
    model = saved.model(method)
    alignment = Alignment(align or saved.header.get("align") or "none", same_case_mix, [model])
    with one_core_each():
        inference = read_new_patients(
            saved, saved.omics_of(method), omics, clinical, warn=warn, say=say, alignment=alignment, gene_ids=gene_ids
        )
        outputs, inputs = inference.predict(model, saved.omics_of(method), saved.coverage)
        columns: dict[str, Any] = {"sample": inference.cohort.samples, "method": method} | outputs.to_dict()
        used = [[omics_behind(name) for name, has in inputs.present.items() if has[row]] for row in range(inputs.size)]
        columns["omics"] = pl.Series(used, dtype=pl.List(pl.String))
        if reasons:
            columns["reasons"] = pl.Series(top_reasons(model, inputs, inference, reasons), dtype=pl.List(pl.String))
    table = pl.DataFrame(columns)
    if out is not None:
        ownership.write_marked(out, table_bytes(table, out), "predictions")
    return table
