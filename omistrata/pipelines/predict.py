"""Apply a saved model to new patients."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from omistrata.errors import InputError
from omistrata.pipelines.inference.inputs import InferenceInputs, Say, open_saved_model
from omistrata.pipelines.inference.reasons import top_reasons
from omistrata.storage import files, ownership
from omistrata.storage.result_tables import check_ending, table_bytes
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
) -> "pd.DataFrame":
    """One row for each new patient. One who has no usable omics gets null outputs, and an empty `omics`.

    `run` is a run's folder, or a model's own. Each omics is a path, a dict of its study-file keys, a
    patients × features data frame or an AnnData. `clinical`, a path, a list of paths, such a dict or a
    data frame, gives the covariates. `reasons` is how many features to name for each patient. `out` may
    replace earlier predictions that nobody has edited, and no other file.
    """
    return predict_table(run, task, omics, clinical, method, reasons, out, lambda _: None, warnings.warn).to_pandas()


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
) -> pl.DataFrame:
    if reasons < 0:
        raise InputError("`reasons` cannot be negative.")
    if out is not None:
        check_ending(out := files.absolute(out))
        ownership.refuse_inputs([out], ownership.files_named([*omics.values(), clinical]))
    saved = open_saved_model(run, task)
    label = method or next(iter(saved.header["methods"]))
    model, used = saved.model(label), saved.header["methods"].get(label, list(saved.header["omics"]))
    with one_core_each():
        applied = InferenceInputs.read(saved, used, omics, clinical, say, warn)
        applied.inference.check_covariates(model, applied.covariates)
        inputs = applied.inference.inputs(model, used, applied.covariates)
        columns: dict[str, Any] = {"sample": applied.cohort.samples, "method": label}
        columns |= applied.inference.table(model, inputs, saved.coverage).to_dict()
        columns["omics"] = pl.Series(
            [[name for name, has in inputs.present.items() if has[row]] for row in range(inputs.size)],
            dtype=pl.List(pl.String),
        )
        if reasons:
            columns["reasons"] = pl.Series(
                top_reasons(model, inputs, applied.inference, reasons), dtype=pl.List(pl.String)
            )
    table = pl.DataFrame(columns)
    if out is not None:
        ownership.write_marked(out, table_bytes(table, out), "predictions")
    return table
