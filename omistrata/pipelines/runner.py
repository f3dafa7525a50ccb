"""Hands work to an engine. Identical work is done once, and finished work is taken from the cache."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from omistrata.actors.engine import Engine, Job
from omistrata.models.records import digest
from omistrata.models.scan import Question, Scan, View
from omistrata.progress import Advance, Progress
from omistrata.storage import records
from omistrata.storage.cache import Cache, Entry
from omistrata.threads import cores, in_order

Key = TypeVar("Key", bound=Hashable)
Ask = tuple[View, Question]


@dataclass
class Runner:
    engine: Engine
    cache: Cache | None = None
    progress: Progress = field(default_factory=Progress)
    reused: int = 0
    computed: int = 0

    def jobs(
        self, stage: str, jobs: dict[Key, Job], operation: Callable[[list[Job], Advance], list[bytes]] | None = None
    ) -> dict[Key, Any]:
        keys = _digests({key: (job.function, *job.arguments) for key, job in jobs.items()})
        done, entries = self._recall(list(keys.values()))
        todo = {keys[key]: job for key, job in jobs.items() if keys[key] not in done}
        for key, job in todo.items():
            job.entry = entries.get(key)
        if todo:
            with self.progress.stage(stage, len(todo)) as advance:
                done |= zip(todo, map(records.from_bytes, (operation or self.engine.map)(list(todo.values()), advance)))
        return {key: done[keys[key]] for key in jobs}

    def scan(
        self, stage: str, asks: Mapping[Key, Ask], keep: Callable[[Question], bool] = lambda _: True
    ) -> dict[Key, Any]:
        """One pass over each omics that is asked about. `keep` says which answers are worth storing."""
        keys = _digests(asks)
        done, entries = self._recall([keys[key] for key, (_, question) in asks.items() if keep(question)])
        by_view: dict[View, dict[str, Ask]] = {}
        for key, ask in asks.items():
            if keys[key] not in done:
                by_view.setdefault(ask[0], {})[keys[key]] = ask
        by_omics: dict[int, dict[str, Ask]] = {}
        for view, some in by_view.items():
            by_omics.setdefault(id(view.omics), {}).update(some)
        scans = [Scan(next(iter(some.values()))[0].omics, list(some.values())) for some in by_omics.values()]

        def finish(item: tuple[str, Ask, Any]) -> tuple[str, Any]:
            key, (view, question), total = item
            answer = question.finish(total, view)
            if keep(question):
                answer = records.from_bytes(data := records.to_bytes(answer))
                if key in entries:
                    entries[key].write(data)
            return key, answer

        if scans:
            with self.progress.stage(stage, sum(len(scan.omics.blocks) for scan in scans)) as advance:
                totals = self.engine.scan(scans, advance)
                items = ((*ask, parts.pop(0)) for some, parts in zip(by_omics.values(), totals) for ask in some.items())
                done |= in_order(finish, items, cores())
        return {key: done[keys[key]] for key in asks}

    def _recall(self, keys: list[str]) -> tuple[dict[str, Any], dict[str, Entry]]:
        entries = {key: self.cache.entry(key) for key in keys} if self.cache else {}
        stored = zip(entries, in_order(Entry.read, entries.values(), 8))
        done = {key: records.from_bytes(data) for key, data in stored if data}
        self.reused, self.computed = self.reused + len(done), self.computed + len(entries) - len(done)
        return done, entries


def _digests(calls: Mapping[Key, Any]) -> dict[Key, str]:
    """An argument that many calls share is hashed once."""
    parts = {id(part): part for call in calls.values() for part in call}
    known = {key: digest(part) for key, part in parts.items()}
    return {key: digest([known[id(part)] for part in call]) for key, call in calls.items()}
