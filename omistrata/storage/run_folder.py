"""The folder of one run. Its manifest says `finished` only once every output is in place.

A run claims the folder by writing a token. The latest claim wins: a run that has lost it stops
before its next write. Earlier results stay whole until the new ones are ready.
"""

import uuid
from dataclasses import dataclass, field
from typing import Any

from omistrata.errors import InputError, examples
from omistrata.storage import files

FORMAT_VERSION = 1
MANIFEST, CLAIM = "manifest.json", "cache/claim"
WORKING = ("shards", "cache")
DRAWN = ("report.html", "figures/")  # these can be redrawn, and have no checksum


def read_manifest(folder: str) -> dict[str, Any]:
    if not files.exists(uri := f"{folder}/{MANIFEST}"):
        raise InputError(f"{folder} is not an omistrata run: it has no {MANIFEST}.")
    manifest = files.read_versioned(uri, "run", FORMAT_VERSION)
    if not manifest.keys() >= {"key", "finished", "outputs"}:
        raise InputError(f"{uri} is corrupt.")
    return manifest


def read_output(folder: str, manifest: dict[str, Any], name: str) -> bytes:
    data = files.read_if_there(f"{folder}/{name}")
    if data is None or manifest["outputs"][name] not in (None, files.digest(data)):
        raise InputError(f"{folder}/{name} is corrupt, missing or changed. Run the study again to restore it.")
    return data


@dataclass
class RunFolder:
    uri: str
    key: str
    overwrite: bool = False
    inputs: list[str] = field(default_factory=list)
    evaluation: bool = False
    earlier: dict[str, Any] | None = None
    token: bytes = field(default_factory=lambda: uuid.uuid4().hex.encode())

    def inspect(self) -> bool:
        """Refuse a folder that holds something else. True if it holds this very run, finished and whole."""
        present = [
            name for name in files.names(self.uri) if name not in WORKING and not name.startswith((".", MANIFEST + "."))
        ]
        if MANIFEST not in present or files.read(f"{self.uri}/{MANIFEST}") == b"":  # empty: cut off at its start
            if clashes := [name for name in present if name in ("tasks", "figures", "metrics.json", "report.html")]:
                raise InputError(
                    f"{self.uri} holds {examples(clashes)}, which no run of omistrata wrote. Choose another folder."
                )
            return False
        self.earlier = read_manifest(self.uri)
        if self.evaluation and "evaluates" not in self.earlier:
            raise InputError(f"{self.uri} holds a run and its models. Write the evaluation to another folder.")
        if self.earlier["key"] != self.key and not self.overwrite:
            raise InputError(
                f"{self.uri} holds a different run{'' if self.earlier['finished'] else ', unfinished or under way'}: "
                "its study, its input files or the version of omistrata differ. Choose another folder, or pass "
                "--overwrite, which replaces the results and reuses all work that still applies."
            )
        try:
            return (
                self.earlier["key"] == self.key
                and self.earlier["finished"]
                and all(read_output(self.uri, self.earlier, name) for name in self.earlier["outputs"])
            )
        except InputError:
            return False

    def claim(self, manifest: dict[str, Any]) -> None:
        try:
            if self.earlier is None:
                files.write(f"{self.uri}/{MANIFEST}", self._manifest(manifest, False, {}), exclusive=True)
        except FileExistsError:
            if not self.inspect() and self.earlier is None:
                files.write(f"{self.uri}/{MANIFEST}", self._manifest(manifest, False, {}))
        files.write(f"{self.uri}/{CLAIM}", self.token)

    def publish(self, manifest: dict[str, Any], outputs: dict[str, bytes]) -> None:
        """Only files that an earlier manifest lists are ever removed."""
        listed = {name: None if name.startswith(DRAWN) else files.digest(data) for name, data in outputs.items()}
        stale = {name: None for name in read_manifest(self.uri)["outputs"] if name not in outputs and _is_output(name)}
        self._write(MANIFEST, self._manifest(manifest, False, stale | listed))
        for name, data in outputs.items():
            self._write(name, data)
        for name in stale:
            files.remove(f"{self.uri}/{name}")
        self._write(MANIFEST, self._manifest(manifest, True, listed))

    def _write(self, name: str, data: bytes) -> None:
        if files.read_if_there(f"{self.uri}/{CLAIM}") != self.token:
            raise InputError(f"Another run has taken over {self.uri}, so this one stops. Give each run its own folder.")
        files.write(f"{self.uri}/{name}", data)

    def _manifest(self, manifest: dict[str, Any], finished: bool, outputs: dict[str, Any]) -> bytes:
        header = {"format": "omistrata-run", "format_version": FORMAT_VERSION, "finished": finished, "key": self.key}
        return files.json_bytes(header | manifest | {"outputs": outputs})


def _is_output(name: str) -> bool:
    return name.startswith(("tasks/", "figures/")) and ".." not in name.split("/")
