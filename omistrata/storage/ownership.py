"""The one rule for writing: replace or delete only what we can show that we wrote.

| file | what shows that it is ours |
|---|---|
| a run's tables, models and figures | the checksum in its manifest (`Replacement`) |
| predictions, a simulated cohort | a mark on the file, with its checksum (`write_marked`) |
| cache entries, shards, the claim, leases | their own content (`remove_if`, `refuse_foreign`) |
| scratch folders | the lease inside them (`remove_scratch`) |
| half-written files | one of our names, with our suffix (`remove_drafts`) |

A cache entry or a shard is also written without a look at what is there: its name holds a hash of
all that went into it, which no other program would choose.
"""

import itertools
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from omistrata.errors import InputError, examples
from omistrata.storage import files, marks
from omistrata.storage.hashing import RunningDigest, digest_bytes

PATH_KEYS = ("path", "lengths", "genes", "sequenced")

Content = Callable[[], Iterable[bytes]]


def files_named(given: Any) -> list[str]:
    """The address of every file in `given`: a path, a dict of study-file keys, or a list of those."""
    if files.is_location(given):
        return [files.absolute(given)]
    if isinstance(given, Mapping):
        return files_named([given.get(key) for key in PATH_KEYS])
    if isinstance(given, list | tuple):
        return [uri for item in given for uri in files_named(item)]
    return []


def refuse_inputs(targets: Iterable[str], inputs: Iterable[str]) -> None:
    """Raise `InputError` if one of the `targets` is one of the `inputs`, under any name."""
    read = {files.resolve(uri) for uri in inputs}
    for uri in targets:
        if files.resolve(uri) in read:
            raise InputError(f"{uri} is one of the input files. Choose another place for the output.")


def refuse_foreign(uri: str, is_ours: Callable[[bytes], object]) -> None:
    """Raise `InputError` if something is at `uri` whose content `is_ours` does not vouch for."""
    if files.is_folder(uri) or ((data := files.read_if_there(uri)) is not None and not is_ours(data)):
        raise _foreign([uri])


def write_marked(uri: str, data: bytes, kind: str) -> None:
    """As `write_all_marked`, for one file."""
    write_all_marked({uri: lambda: [data]}, kind)


def write_all_marked(contents: Mapping[str, Content], kind: str) -> None:
    """Write files that no manifest lists. Nothing is written unless all of them may be.

    A file may be replaced if its mark is of this `kind` and it has not changed since, or if it already
    holds the very bytes to be written. A symbolic link is followed, and stays.

    Parameters
    ----------
    contents : dict of str to callable
        For each address, a function that yields the file's bytes. It may be called twice.
    kind : str
        What the files are, so that predictions never replace a simulated cohort.
    """
    if foreign := [uri for uri, content in contents.items() if not _may_replace(files.resolve(uri), content, kind)]:
        raise _foreign(foreign)
    for uri, content in contents.items():
        target = files.resolve(uri)
        checksum = RunningDigest()
        files.write_stream(target, checksum.passing(content()))
        marks.write(target, f"{kind}:{checksum.hexdigest()}")
        folder, name = target.rsplit("/", 1)
        remove_drafts(folder or "/", name.__eq__)


def _may_replace(uri: str, content: Content, kind: str) -> bool:
    if not files.exists(uri):
        return True
    if not files.is_file(uri):
        return False
    current = files.checksum(uri)
    if marks.read(uri) == f"{kind}:{current}":
        return True
    wanted = RunningDigest()
    for part in content():
        wanted.update(part)
    return current == wanted.hexdigest()


@dataclass
class Replacement:
    """What must make way when a folder's recorded files give place to new ones.

    Attributes
    ----------
    folder : str
    unchanged : list of str
        Files that are as we wrote them. They are deleted.
    edited : list of str
        Files that we wrote and someone changed, whose names are needed. They are kept under another name.
    """

    folder: str
    unchanged: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)

    @classmethod
    def plan(
        cls, folder: str, recorded: Mapping[str, str | None], new: Mapping[str, bytes], inputs: Iterable[str] = ()
    ) -> "Replacement":
        """Look at every file concerned, and change nothing.

        Parameters
        ----------
        folder : str
        recorded : dict of str to str or None
            The checksum of each file that we wrote. Version 0.1 listed its figures without one.
        new : dict of str to bytes
            The files to come.
        inputs : iterable of str
            Files that are being read. They stay, even if they are ours.

        Raises
        ------
        InputError
            If a new file's name is taken by an input, or by a file that we did not write.
        """
        replacement = cls(folder)
        input_files = {files.resolve(uri) for uri in inputs}
        foreign: list[str] = []
        for name in {**recorded, **new}:
            uri = f"{folder}/{name}"
            if not files.exists(uri) and not files.is_link(uri):
                continue
            current = files.checksum(uri) if files.is_file(uri) else None
            if name in new and current == digest_bytes(new[name]):
                continue
            if name in new:
                refuse_inputs([uri], input_files)
            if name in recorded and current and recorded[name] in (current, None) and not files.is_link(uri):
                if files.resolve(uri) not in input_files:
                    replacement.unchanged.append(name)
            elif name in new:
                if name in recorded and not files.is_folder(uri):
                    replacement.edited.append(name)
                else:
                    foreign.append(name)
        if foreign:
            raise _foreign([f"{folder}/{name}" for name in foreign])
        return replacement

    def clear(self) -> list[str]:
        """Make way. Gives a sentence about each edited file that was kept."""
        for name in self.unchanged:
            files.remove(f"{self.folder}/{name}")
        return [_set_aside(f"{self.folder}/{name}") for name in self.edited]


def _set_aside(uri: str) -> str:
    stem, ending = os.path.splitext(uri)
    names = (f"{stem}.edited-{number}{ending}" for number in itertools.count(1))
    free = next(name for name in names if not files.exists(name) and not files.is_link(name))
    files.rename(uri, free)
    return f"{uri} had changed since omistrata wrote it. The changed file is kept as {free}."


def holds(uri: str, is_ours: Callable[[bytes], object]) -> bool:
    """Whether `uri` is a plain file, and not a link, whose content `is_ours` vouches for."""
    if files.is_link(uri) or not files.is_file(uri):
        return False
    data = files.read_if_there(uri)
    return data is not None and bool(is_ours(data))


def remove_if(uri: str, is_ours: Callable[[bytes], object]) -> None:
    """Delete a file if its content shows that it is ours."""
    remove_all_if({uri: is_ours})


def remove_all_if(proofs: Mapping[str, Callable[[bytes], object]]) -> None:
    """Delete files that belong together, in order, if the content of each shows that it is ours."""
    if all(holds(uri, is_ours) for uri, is_ours in proofs.items()):
        for uri in proofs:
            files.remove(uri)


def remove_drafts(folder: str, is_our_name: Callable[[str], object]) -> None:
    """Delete the half-written files that a killed process left in `folder`. Object stores have none."""
    for name in () if files.is_remote(folder) else files.names(folder):
        draft = files.DRAFT.fullmatch(name)
        uri = f"{folder}/{name}"
        if draft and is_our_name(draft["name"]) and files.is_file(uri) and not files.is_link(uri):
            files.remove(uri)


def remove_scratch(folder: str, marker: str, is_ours: Callable[[bytes], object]) -> None:
    """Delete a whole folder, if the file `marker` in it shows that we made it for temporary files."""
    if not files.is_link(folder) and holds(f"{folder}/{marker}", is_ours):
        files.remove_tree(folder)


def _foreign(uris: list[str]) -> InputError:
    return InputError(
        f"omistrata would have to replace {examples(uris)}, which it did not write, or which someone has changed "
        "since. Choose another place for the output, or move what is in the way."
    )
