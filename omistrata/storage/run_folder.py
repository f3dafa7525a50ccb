"""The folder of one run. Its manifest says `finished` only once every output is in place.

A run claims the folder by writing a token. The latest claim wins: a run that has lost it stops
before its next write. Earlier results stay whole until the new ones are ready.
"""

import re
import uuid
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from omistrata.errors import InputError, examples
from omistrata.storage import files, ownership
from omistrata.storage.hashing import digest_bytes
from omistrata.storage.ownership import Replacement

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
CLAIM = "cache/claim"
WORKING = ("shards", "cache")
DRAWN = ("report.html", "figures/")  # these can be redrawn, so their checksums are kept apart, under "drawn"
TOKEN = re.compile(b"[0-9a-f]{32}")


def read_manifest(folder: str) -> dict[str, Any]:
    """Read and check a run's manifest. The run may be unfinished."""
    if not files.exists(uri := f"{folder}/{MANIFEST}"):
        raise InputError(f"{folder} is not an omistrata run: it has no {MANIFEST}.")
    manifest = files.read_versioned(uri, "run", FORMAT_VERSION)
    if not manifest.keys() >= {"key", "finished", "outputs"}:
        raise InputError(f"{uri} is corrupt.")
    return manifest


def read_output(folder: str, manifest: dict[str, Any], name: str) -> bytes:
    """Read one of a run's files, by its path in the run, and check it against the manifest's checksum."""
    data = files.read_if_there(f"{folder}/{name}")
    if data is None or manifest["outputs"][name] not in (None, digest_bytes(data)):
        raise InputError(f"{folder}/{name} is corrupt, missing or changed. Run the study again to restore it.")
    return data


@dataclass
class RunFolder:
    """The folder that a run or an evaluation is about to write.

    Attributes
    ----------
    uri : str
    key : str
        A digest of all that the results depend on.
    overwrite : bool
        Whether a different run may be replaced.
    inputs : list of str
        The files being read. None of them is replaced or deleted.
    evaluation : bool
        An evaluation may replace another, and never a run with its models.
    continues : callable
        Says from its manifest whether an unfinished run with another key is of this very study, as
        when an earlier version began it.
    earlier : dict or None
        The manifest that `inspect` found.
    token : bytes
        This run's claim.
    """

    uri: str
    key: str
    overwrite: bool = False
    inputs: list[str] = field(default_factory=list)
    evaluation: bool = False
    continues: Callable[[dict[str, Any]], bool] = lambda _: False
    earlier: dict[str, Any] | None = None
    token: bytes = field(default_factory=lambda: uuid.uuid4().hex.encode())

    def inspect(self) -> bool:
        """Refuse a folder that holds something else. True if it holds this very run, finished and whole."""
        ownership.refuse_foreign(f"{self.uri}/{CLAIM}", TOKEN.fullmatch)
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
        resumed = not self.earlier["finished"] and self.continues(self.earlier)
        if self.earlier["key"] != self.key and not (self.overwrite or resumed):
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
        """Take the folder for this run, after `inspect`. A new folder gets `manifest`, marked unfinished."""
        try:
            if self.earlier is None:
                files.write(f"{self.uri}/{MANIFEST}", self._manifest(manifest, {}, finished=False), exclusive=True)
        except FileExistsError:
            if not self.inspect() and self.earlier is None:
                files.write(f"{self.uri}/{MANIFEST}", self._manifest(manifest, {}, finished=False))
        files.write(f"{self.uri}/{CLAIM}", self.token)

    def publish(self, manifest: dict[str, Any], outputs: dict[str, bytes]) -> None:
        """Replace the earlier run's files. At every step, the manifest has the checksum of each file of ours.

        Parameters
        ----------
        manifest : dict
            What to record about the run, beside its key and files.
        outputs : dict of str to bytes
            Each file, by its path in the run.
        """
        earlier = _checksums(read_manifest(self.uri))
        checksums = _digests(outputs)
        replacement = Replacement.plan(self.uri, earlier, outputs, self.inputs)
        self._write(MANIFEST, self._manifest(manifest, earlier, finished=False))
        _clear(replacement)
        self._write(MANIFEST, self._manifest(manifest, checksums, finished=False))
        for name, data in outputs.items():
            self._write(name, data)
        self._write(MANIFEST, self._manifest(manifest, checksums, finished=True))
        _tidy(self.uri, [*earlier, *outputs])

    def remove_drafts(self) -> None:
        """Remove the half-written outputs of killed runs."""
        _tidy(self.uri, list(_checksums(read_manifest(self.uri))))

    def _write(self, name: str, data: bytes) -> None:
        if files.read_if_there(f"{self.uri}/{CLAIM}") != self.token:
            raise InputError(f"Another run has taken over {self.uri}, so this one stops. Give each run its own folder.")
        files.write(f"{self.uri}/{name}", data)

    def _manifest(self, manifest: dict[str, Any], checksums: dict[str, str | None], *, finished: bool) -> bytes:
        header = {"format": "omistrata-run", "format_version": FORMAT_VERSION, "finished": finished, "key": self.key}
        return files.json_bytes(header | manifest | _listing(checksums))


def replace_report(folder: str, key: str, drawn: dict[str, bytes]) -> None:
    """Put a redrawn report and its figures in the place of those of the finished run with this `key`."""
    manifest = read_manifest(folder)
    if manifest["key"] != key or not manifest["finished"]:
        raise InputError(f"Another run has taken over {folder}. Load it again.")
    checksums = _checksums(manifest)
    earlier = {name: checksum for name, checksum in checksums.items() if name.startswith(DRAWN)}
    _clear(Replacement.plan(folder, earlier, drawn))
    kept = {name: checksum for name, checksum in checksums.items() if name not in earlier}
    files.write(f"{folder}/{MANIFEST}", files.json_bytes(manifest | _listing(kept | _digests(drawn))))
    for name, data in drawn.items():
        files.write(f"{folder}/{name}", data)
    _tidy(folder, [*earlier, *drawn])


def _digests(outputs: dict[str, bytes]) -> dict[str, str | None]:
    return {name: digest_bytes(data) for name, data in outputs.items()}


def _listing(checksums: dict[str, str | None]) -> dict[str, Any]:
    """The manifest's keys that list the files."""
    drawn = {name: checksum for name, checksum in checksums.items() if name.startswith(DRAWN)}
    return {"drawn": drawn, "outputs": checksums | dict.fromkeys(drawn)}


def _checksums(manifest: dict[str, Any]) -> dict[str, str | None]:
    """The reverse of `_listing`."""
    drawn = manifest.get("drawn", {})
    return {name: drawn.get(name, checksum) for name, checksum in manifest["outputs"].items() if _is_output(name)}


def _is_output(name: str) -> bool:
    inside = name.startswith(("tasks/", "figures/")) and ".." not in name.split("/")
    return inside or name in ("metrics.json", "report.html")


def _clear(replacement: Replacement) -> None:
    for sentence in replacement.clear():
        warnings.warn(sentence, stacklevel=2)


def _tidy(folder: str, outputs: list[str]) -> None:
    """Remove the drafts of these outputs, and the folders that their removal has emptied."""
    names_by_folder: dict[str, set[str]] = {}
    for name in (*outputs, MANIFEST, CLAIM):
        subfolder, _, file = f"{folder}/{name}".rpartition("/")
        names_by_folder.setdefault(subfolder, set()).add(file)
    for subfolder in sorted(names_by_folder, reverse=True):
        ownership.remove_drafts(subfolder, names_by_folder[subfolder].__contains__)
        files.remove_if_empty(subfolder)


def read_finished_manifest(folder: str) -> dict[str, Any]:
    """The manifest of the run in `folder`. Raises InputError unless that run has finished."""
    manifest = read_manifest(folder)
    if not manifest["finished"]:
        raise InputError(f"The run in {folder} is not finished. Give the same command again to resume it.")
    return manifest
