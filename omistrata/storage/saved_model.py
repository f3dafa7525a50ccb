"""A task's saved models: `model.json`, and one safetensors file for each omics and each method."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from omistrata import __version__
from omistrata.errors import InputError, suggest
from omistrata.storage import files, serialisation
from omistrata.storage.hashing import digest_bytes
from omistrata.storage.migrations import MODEL_FORMAT_VERSION
from omistrata.storage.records import BY_TAG

if TYPE_CHECKING:
    from omistrata.models.predictor import Model
    from omistrata.preprocessing.new_samples.reference import OmicsReference

HEADER = "model.json"
DEFAULT_COVERAGE = 0.9  # a header leaves out the settings that had their defaults


def saved_model_files(
    about: dict[str, Any], omics_references: dict[str, "OmicsReference"], models: dict[str, "Model"]
) -> dict[str, bytes]:
    """The header comes last, and holds the checksum of every other file."""
    header: dict[str, Any] = {
        "format": "omistrata-model",
        "format_version": MODEL_FORMAT_VERSION,
        "omistrata": __version__,
    } | about
    found = {}
    for kind, parts in (("assays", omics_references), ("models", models)):
        for at, (name, part) in enumerate(parts.items()):
            found[file := f"{kind[:-1]}-{at}.safetensors"] = serialisation.to_bytes(part)
            header.setdefault(kind, {})[name] = {"file": file, "checksum": digest_bytes(found[file])}
    return found | {HEADER: files.json_bytes(header)}


@dataclass
class SavedModel:
    folder: str
    header: dict[str, Any]

    @classmethod
    def open(cls, folder: str) -> "SavedModel":
        header = files.read_versioned(f"{folder}/{HEADER}", "model", MODEL_FORMAT_VERSION)
        if not header.keys() >= {"task", "settings", "methods", "omics", "covariates", "samples", "assays", "models"}:
            raise InputError(f"{folder}/{HEADER} is corrupt. Copy the model again.")
        return cls(folder, header)

    @property
    def coverage(self) -> float:
        """Of the prediction sets or intervals."""
        return self.header["settings"].get("coverage", DEFAULT_COVERAGE)

    def reference(self, omics: str) -> "OmicsReference":
        return self._part("assays", omics, "omics-reference")

    def model(self, method: str) -> "Model":
        if method not in self.header["models"]:
            raise InputError(f"{self.folder} has no method {method!r}. {suggest(method, self.header['methods'])}")
        return self._part("models", method, "model")

    def _part(self, kind: str, name: str, tag: str) -> Any:
        entry = self.header[kind][name]
        uri = f"{self.folder}/{entry['file'].rsplit('/', 1)[-1]}"
        data = files.read_if_there(uri) or b""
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
