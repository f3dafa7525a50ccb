"""A task's saved models: `model.json`, and one safetensors file for each omics and each method."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from omistrata import __version__
from omistrata.errors import InputError, suggest
from omistrata.storage import files, serialisation
from omistrata.storage.hashing import digest_bytes
from omistrata.storage.migrations import MODEL_FORMAT_VERSION
from omistrata.storage.records import BY_TAG
from omistrata.storage.run_folder import read_finished_manifest

if TYPE_CHECKING:
    from omistrata.cohort.gene_ids import Aliases
    from omistrata.models.predictor import Model
    from omistrata.preprocessing.new_samples.reference import OmicsReference

HEADER = "model.json"
REFERENCES, MODELS, ALIASES = "assays", "models", "aliases"  # the header's keys for each kind of file
DEFAULT_COVERAGE = 0.9  # a header leaves out the settings that had their defaults


def saved_model_files(
    about: dict[str, Any],
    omics_references: dict[str, "OmicsReference"],
    models: dict[str, "Model"],
    aliases: dict[str, "Aliases"] | None = None,
) -> dict[str, bytes]:
    """The files of a model's folder.

    Parameters
    ----------
    about : dict
        The header's account of the task, its settings, methods, omics and covariates.
    omics_references : dict of str to OmicsReference
    models : dict of str to Model
        By method.
    aliases : dict of str to Aliases, optional
        For each omics whose features were matched through a table of genes.

    Returns
    -------
    dict of str to bytes
        By file name. The header comes last, and holds the checksum of every other file.
    """
    header: dict[str, Any] = {
        "format": "omistrata-model",
        "format_version": MODEL_FORMAT_VERSION,
        "omistrata": __version__,
    } | about
    contents = {}
    sections = (REFERENCES, "assay", omics_references), (MODELS, "model", models), (ALIASES, "aliases", aliases or {})
    for section, stem, parts in sections:
        for number, (name, part) in enumerate(parts.items()):
            file = f"{stem}-{number}.safetensors"
            contents[file] = serialisation.to_bytes(part)
            header.setdefault(section, {})[name] = {"file": file, "checksum": digest_bytes(contents[file])}
    return contents | {HEADER: files.json_bytes(header)}


@dataclass
class SavedModel:
    """A model's folder, whose parts are read and verified when they are needed.

    Attributes
    ----------
    folder : str
    header : dict
        The content of `model.json`.
    contents : dict of str to bytes, optional
        The files by name, where they are not written yet.
    """

    folder: str
    header: dict[str, Any]
    contents: dict[str, bytes] | None = None

    @classmethod
    def in_memory(cls, contents: dict[str, bytes]) -> "SavedModel":
        """The model whose files `saved_model_files` gave."""
        return cls("", json.loads(contents[HEADER]), contents)

    @classmethod
    def find(cls, location: files.Location, task: str | None) -> "SavedModel":
        """Open a task's model.

        Parameters
        ----------
        location : str or path
            A run's folder, or a model's own.
        task : str or None
            May be None where there is only one.
        """
        folder = files.absolute(location)
        if files.exists(f"{folder}/{HEADER}"):
            saved = cls.open(folder)
            if task not in (None, saved.header["task"]):
                raise InputError(f"{folder} is the model of the task {saved.header['task']!r}, and not of {task!r}.")
            return saved
        outputs = read_finished_manifest(folder)["outputs"]
        tasks = [name.split("/")[1] for name in outputs if name.endswith(f"/model/{HEADER}")]
        if not tasks:
            raise InputError(f"{folder} holds an evaluation, and no model. Give the run that it evaluated.")
        if task not in tasks and (task or len(tasks) > 1):
            problem = f"{folder} has no task {task!r}." if task else "Name a task."
            raise InputError(f"{problem} {suggest(task or '', tasks)}")
        return cls.open(f"{folder}/tasks/{task or tasks[0]}/model")

    @classmethod
    def open(cls, folder: str) -> "SavedModel":
        """Open a model's own folder."""
        header = files.read_versioned(f"{folder}/{HEADER}", "model", MODEL_FORMAT_VERSION)
        if not header.keys() >= {"task", "settings", "methods", "omics", "covariates", "samples", REFERENCES, MODELS}:
            raise InputError(f"{folder}/{HEADER} is corrupt. Copy the model again.")
        return cls(folder, header)

    @property
    def coverage(self) -> float:
        """Of the prediction sets or intervals."""
        return self.header["settings"].get("coverage", DEFAULT_COVERAGE)

    @property
    def omics(self) -> list[str]:
        """The study's omics."""
        return list(self.header["omics"])

    @property
    def methods(self) -> list[str]:
        """The methods that the study listed. `model` also has the references, such as the baseline."""
        return list(self.header["methods"])

    @property
    def all_read(self) -> list[str]:
        """The names of all references: each omics, and each panel's features of an omics."""
        return list(self.header[REFERENCES])

    @property
    def is_numeric(self) -> dict[str, bool]:
        """The covariates, and whether each was a number in training."""
        return {name: kind == "number" for name, kind in self.header["covariates"].items()}

    def omics_of(self, method: str) -> list[str]:
        """The omics that a method or a reference may read."""
        return self.header["methods"].get(method, self.omics)

    def reference(self, omics: str) -> "OmicsReference":
        """How to prepare and check new samples of an omics."""
        return self._part(REFERENCES, omics, "omics-reference")

    def model(self, method: str) -> "Model":
        """The fitted model of a method or a reference."""
        if method not in self.header[MODELS]:
            raise InputError(f"{self.folder} has no method {method!r}. {suggest(method, self.header['methods'])}")
        return self._part(MODELS, method, "model")

    def models(self) -> dict[str, "Model"]:
        """Those of every method, and then of the references."""
        return {name: self.model(name) for name in self.header[MODELS]}

    def aliases(self, omics: str) -> "Aliases | None":
        """The other ids of an omics' features, if the study had a table of them."""
        return self._part(ALIASES, omics, "feature-aliases") if omics in self.header.get(ALIASES, ()) else None

    def _part(self, section: str, name: str, tag: str) -> Any:
        entry = self.header[section][name]
        uri = f"{self.folder}/{entry['file'].rsplit('/', 1)[-1]}"
        data = self.contents[entry["file"]] if self.contents else files.read_if_there(uri) or b""
        try:
            if digest_bytes(data) == entry["checksum"]:
                part = serialisation.from_bytes(data, self.header["format_version"])
                if isinstance(part, BY_TAG[tag].cls):
                    return part
        except ValueError:
            pass
        raise InputError(
            f"{uri}: this part of the model is corrupt or missing. Copy the model again, or run the study again."
        )
