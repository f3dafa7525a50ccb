"""A finished run as a MuData, with its results where scanpy and muon keep theirs."""

import json
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import polars as pl

from omistrata.errors import InputError, suggest
from omistrata.lazy import lazy_import
from omistrata.report.saved_run import with_full_ids
from omistrata.storage.saved_model import SavedModel
from omistrata.storage.shards import Shards

if TYPE_CHECKING:
    from omistrata.pipelines.results import Results

anndata, mudata = lazy_import("anndata"), lazy_import("mudata")

LATENT = re.compile(r"(code_.+|factor|tsne)_\d+")  # a column of `embeddings`
SCANPY_NAMES = {
    "names": "feature",
    "scores": "effect_size",
    "logfoldchanges": "log2_fold_change",
    "pvals": "p",
    "pvals_adj": "fdr",
}


@dataclass(frozen=True)
class _TaskTables:
    """One method's rows of a task's tables, with a patient's cohort in their id."""

    results: "Results"
    task: str
    method: str

    def __getitem__(self, name: str) -> pl.DataFrame:
        """Empty if there is no such table. Rows of no method, such as the markers of classes, belong to every one."""
        if name not in self.results.tables(self.task):
            return pl.DataFrame()
        table = self.results.polars_table(self.task, name)
        if "method" in table.columns:
            table = table.filter(pl.col("method").fill_null(self.method) == self.method).drop("method")
        return with_full_ids(table) if self.results.manifest["study"].get("cohorts") else table

    def key(self, name: str) -> str:
        """In HDF5, a slash would start a group."""
        return f"{self.task}_{name}".replace("/", "_")


def to_mudata(results: "Results", method: str | None, values: bool) -> Any:
    """See `Results.to_mudata`."""
    if not find_spec("mudata"):
        raise InputError("A MuData needs the `mudata` extra: pip install '.[mudata]'")
    methods = {name: list(task["methods"]) for name, task in results.metrics["tasks"].items()}
    if method and method not in (known := [label for labels in methods.values() for label in labels]):
        raise InputError(f"{results.folder} has no method {method!r}. {suggest(method, known)}")
    tasks = [
        _TaskTables(results, name, method if method and method in own else own[0]) for name, own in methods.items()
    ]
    obs = pd.concat([_patient_columns(task) for task in tasks], axis=1).sort_index()
    samples = tasks[0]["samples"]
    obs = _storable(obs.reindex(obs.index.union(samples["sample"].unique().to_list()) if samples.height else obs.index))
    if results.manifest["study"].get("cohorts"):
        obs.insert(0, "cohort", pd.Categorical([name.partition("/")[0] for name in obs.index]))
    modalities = {
        name: _modality(results, name, samples, obs.index, values) for name in results.metrics["cohort"]["omics"]
    }
    for task in tasks:
        _add_biomarkers(modalities, task)
        _add_markers(modalities, task, obs)
    with mudata.set_options(pull_on_update=False), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*var_names")  # one gene may be in several omics
        container = mudata.MuData(modalities)
    container.obs = obs.reindex(container.obs_names)
    for task in tasks:
        _add_embeddings(container, task)
    container.uns["omistrata"] = {
        "methods": {task.task: task.method for task in tasks},
        "metrics": json.dumps(results.metrics),
        "key": results.manifest["key"],
    }
    return container


def _patient_columns(task: _TaskTables) -> pd.DataFrame:
    """The outcome, the held-out predictions of the first repeat, and the final model's clusters."""
    columns: dict[str, pd.Series] = {}
    embeddings = task["embeddings"]
    of_final_model = embeddings.drop(name for name in embeddings.columns if LATENT.fullmatch(name))
    for table in filter(len, (task["outcomes"], task["predictions"], of_final_model)):
        table = table.unique("sample", keep="first", maintain_order=True).drop("repeat", strict=False)
        frame = table.with_columns(pl.selectors.list().list.join(", ")).to_pandas().set_index("sample")
        columns |= {task.key(name): column for name, column in frame.dropna(axis=1, how="all").items()}
    return pd.DataFrame(columns).rename_axis(index=None)


def _storable(frame: pd.DataFrame) -> pd.DataFrame:
    """Text as categories, and truth values as pandas' own, since neither can be written with gaps otherwise."""
    frame = frame.convert_dtypes(convert_integer=False, convert_floating=False)
    for name in frame.select_dtypes(["string", "object"]):
        frame[name] = frame[name].astype(object).astype("category")
    return frame


def _modality(results: "Results", name: str, samples: pl.DataFrame, everyone: pd.Index, values: bool) -> Any:
    """The patients who have an omics. Evaluations and earlier runs do not say who they are, and list everyone."""
    samples = samples.filter(omics=name) if samples.height else pl.DataFrame({"sample": everyone.tolist()})
    obs = samples.drop("omics", strict=False).to_pandas().set_index("sample").rename_axis(index=None)
    if values and (shards := _find_shards(results, name)):
        columns = pd.Index(shards.samples).get_indexer(obs["id_in_omics"])
        X = np.empty((len(columns), shards.n_features), np.float32)
        for index in shards.blocks:
            X[:, shards.span(index)] = shards.block(index)[:, columns].T
        return anndata.AnnData(X, obs, pd.DataFrame(index=shards.features))
    if "evaluates" in results.manifest:
        return anndata.AnnData(obs=obs)
    if values:
        warnings.warn(f"{results.folder} has no shards of {name} to read, so its X is None.", stacklevel=4)
    features = SavedModel.find(results.folder, results.tasks[0]).reference(name).features
    return anndata.AnnData(obs=obs, var=pd.DataFrame(index=features))


def _find_shards(results: "Results", name: str) -> Shards | None:
    """In the run's folder, which may have moved; or where they were, as when the study named them."""
    if recorded := results.manifest.get("shards", {}).get(name):
        for folder in (f"{results.folder}/shards/{recorded['folder'].rsplit('/', 1)[-1]}", recorded["folder"]):
            with suppress(InputError):
                if (shards := Shards.open(folder)).key == recorded["key"]:
                    return shards
    return None


def _add_embeddings(container: Any, task: _TaskTables) -> None:
    """An omics' codes go with that omics, and the factors and the map with the whole."""
    table = task["embeddings"]
    by_name: dict[str, list[str]] = {}
    for column in table.columns:
        if (match := LATENT.fullmatch(column)) and table[column].is_not_null().any():
            by_name.setdefault(match[1], []).append(column)
    for name, columns in by_name.items():
        is_code = name.startswith("code_")
        holder = container.mod[name.removeprefix("code_")] if is_code else container
        frame = pd.DataFrame(table[columns].to_numpy(), table["sample"].to_list())
        holder.obsm[f"X_{task.key('code' if is_code else name)}"] = frame.reindex(holder.obs_names).to_numpy(np.float32)


def _add_biomarkers(modalities: dict[str, Any], task: _TaskTables) -> None:
    for name, table in _by_omics(task["biomarkers"]).items():
        var = modalities[name].var
        frame = table.to_pandas().set_index("feature").dropna(axis=1, how="all").reindex(var.index)
        modalities[name].var = var.join(_storable(frame).rename(columns=task.key))


def _add_markers(modalities: dict[str, Any], task: _TaskTables, obs: pd.DataFrame) -> None:
    """As `scanpy.tl.rank_genes_groups` leaves them, with the column of groups that its plots read."""
    for name, table in _by_omics(task["markers"]).items():
        modality = modalities[name]
        groups = {group: rows for (group,), rows in table.group_by("group", maintain_order=True)}
        by_score = [
            rows.sort("effect_size", descending=True, nulls_last=True, maintain_order=True) for rows in groups.values()
        ]
        groupby = task.key("truth") if task.key("truth") in obs else task.key("cluster")
        modality.obs[groupby] = obs[groupby].reindex(modality.obs_names)
        ranked: dict[str, Any] = {
            "params": {"groupby": groupby, "reference": "rest", "method": "omistrata", "use_raw": False}
        }
        for key, column in SCANPY_NAMES.items():
            ranked[key] = np.rec.fromarrays(
                [rows[column].to_numpy() for rows in by_score],
                dtype=[(group, object if key == "names" else float) for group in groups],
            )
        modality.uns[f"rank_genes_groups_{task.task}"] = ranked
        effects = {
            group.replace("/", "_"): pd.Series(rows["effect_size"].to_numpy(), rows["feature"].to_list())
            for group, rows in groups.items()
        }
        modality.varm[task.key("effect_size")] = pd.DataFrame(effects).reindex(modality.var_names)


def _by_omics(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    parts = table.partition_by("omics", as_dict=True, include_key=False) if table.height else {}
    return {str(name): rows for (name,), rows in parts.items()}
