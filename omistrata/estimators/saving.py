"""A fitted estimator in the model format, and a run's model as the makings of an estimator."""

import io
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from omistrata.errors import InputError
from omistrata.pipelines.fit_cohort import ModelParts
from omistrata.pipelines.results import load
from omistrata.preprocessing.assay import omics_behind
from omistrata.storage import files, ownership
from omistrata.storage.hashing import digest_bytes
from omistrata.storage.result_tables import table_bytes
from omistrata.storage.run_folder import MANIFEST
from omistrata.storage.saved_model import ALIASES, MODELS, REFERENCES, SavedModel, saved_model_files

FEATURES = "features.parquet"
WRITTEN_ANEW = ("format", "format_version", "omistrata", REFERENCES, MODELS, ALIASES)  # keys of the header


@dataclass(frozen=True)
class FittedState:
    """All that an estimator has learnt.

    Attributes
    ----------
    parts : ModelParts
        Of one method. Its header's "estimator" holds what a run's model has no use for.
    features : polars.DataFrame
        `omics`, `feature` and any `importance`, with a row for each omics column of X, in order.
    """

    parts: ModelParts
    features: pl.DataFrame

    def write(self, location: files.Location, about: dict[str, Any], align: str | None) -> None:
        """Write the model's folder. It may replace an earlier one from here that nobody has edited."""
        folder = files.absolute(location)
        if files.exists(f"{folder}/{MANIFEST}"):
            raise InputError(f"{folder} holds a run or an evaluation. Save the model in a folder of its own.")
        parts, table = self.parts, table_bytes(self.features)
        header = parts.header | {"align": align, "estimator": about | {"features_checksum": digest_bytes(table)}}
        contents = {FEATURES: table} | saved_model_files(header, parts.omics_references, parts.models, parts.aliases)
        ownership.write_all_marked(
            {f"{folder}/{name}": partial(list, [data]) for name, data in contents.items()}, "model"
        )

    @classmethod
    def read(cls, saved: SavedModel, method: str, location: files.Location) -> "FittedState":
        """One method of a saved model, which was found at `location`."""
        references = [name for name in saved.header[MODELS] if name not in saved.methods]
        models = {name: saved.model(name) for name in (method, *references)}
        read = [name for name in saved.all_read if name in saved.omics or name in saved.omics_of(method)]
        header = {key: value for key, value in saved.header.items() if key not in WRITTEN_ANEW}
        parts = ModelParts(
            header=header | {"methods": {method: saved.omics_of(method)}},
            omics_references={name: saved.reference(name) for name in read},
            models=models,
            aliases={name: aliases for name in saved.omics if (aliases := saved.aliases(name))},
        )
        if "estimator" in header:
            return cls(parts, _saved_features(saved))
        omics = dict.fromkeys(map(omics_behind, read))
        named = [pl.DataFrame({"omics": name, "feature": parts.omics_references[name].features}) for name in omics]
        return cls(parts, pl.concat(named))._with_biomarkers(files.absolute(location), saved, method)

    def _with_biomarkers(self, run: str, saved: SavedModel, method: str) -> "FittedState":
        """With the importances that a run found in its held-out patients, if `run` is the folder of one."""
        task = saved.header["task"]
        if run == saved.folder or "biomarkers" not in (results := load(run)).tables(task):
            return self
        found = results.polars_table(task, "biomarkers").filter(method=method).select("omics", "feature", "importance")
        joined = self.features.join(found, ["omics", "feature"], how="left", maintain_order="left")
        return replace(self, features=joined.fill_null(0))


def _saved_features(saved: SavedModel) -> pl.DataFrame:
    data = files.read_if_there(f"{saved.folder}/{FEATURES}") or b""
    if digest_bytes(data) != saved.header["estimator"]["features_checksum"]:
        raise InputError(f"{saved.folder}/{FEATURES} is corrupt or missing. Copy the model again.")
    return pl.read_parquet(io.BytesIO(data))
