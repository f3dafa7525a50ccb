"""Hands work to an engine. Identical work is done once, and finished work is taken from the cache."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from omistrata.actors.engine import Engine, Job
from omistrata.pipelines.stage_versions import PREPROCESSING_VERSION, STAGE_VERSIONS
from omistrata.preprocessing.blocks import BlockAggregator, Scan, SplitView
from omistrata.progress import Advance, Progress
from omistrata.storage import serialisation
from omistrata.storage.cache import Cache, CacheEntry
from omistrata.storage.records import digest
from omistrata.threads import cores, in_order

Key = TypeVar("Key", bound=Hashable)
BlockRequest = tuple[SplitView, BlockAggregator]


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
        keys = _keys((stage, STAGE_VERSIONS[stage]), {key: job.arguments for key, job in jobs.items()})
        done, entries = self._recall(list(keys.values()))
        todo = {keys[key]: job for key, job in jobs.items() if keys[key] not in done}
        for key, job in todo.items():
            job.entry = entries.get(key)
        if todo:
            with self.progress.stage(stage, len(todo)) as advance:
                done |= zip(
                    todo, map(serialisation.from_bytes, (operation or self.engine.map)(list(todo.values()), advance))
                )
        return {key: done[keys[key]] for key in jobs}

    def scan(self, stage: str, requests: Mapping[Key, BlockRequest]) -> dict[Key, Any]:
        """One pass over each omics that is asked about."""
        cached = stage in STAGE_VERSIONS
        keys = _keys((stage, STAGE_VERSIONS.get(stage), PREPROCESSING_VERSION), requests)
        done, entries = self._recall(list(keys.values()) if cached else [])
        by_view: dict[SplitView, dict[str, BlockRequest]] = {}
        for key, request in requests.items():
            if keys[key] not in done:
                by_view.setdefault(request[0], {})[keys[key]] = request
        by_omics: dict[int, dict[str, BlockRequest]] = {}
        for view, some in by_view.items():
            by_omics.setdefault(id(view.omics), {}).update(some)
        scans = [Scan(next(iter(some.values()))[0].omics, list(some.values())) for some in by_omics.values()]

        def finish(item: tuple[str, BlockRequest, Any]) -> tuple[str, Any]:
            key, (view, aggregator), total = item
            answer = aggregator.finalize(total, view)
            if cached:
                answer = serialisation.from_bytes(data := serialisation.to_bytes(answer))
                if key in entries:
                    entries[key].write(data)
            return key, answer

        if scans:
            with self.progress.stage(stage, sum(len(scan.omics.blocks) for scan in scans)) as advance:
                totals = self.engine.scan(scans, advance)
                items = (
                    (*request, parts.pop(0))
                    for some, parts in zip(by_omics.values(), totals)
                    for request in some.items()
                )
                done |= in_order(finish, items, cores())
        return {key: done[keys[key]] for key in requests}

    def _recall(self, keys: list[str]) -> tuple[dict[str, Any], dict[str, CacheEntry]]:
        entries = {key: self.cache.entry(key) for key in keys} if self.cache else {}
        stored = zip(entries, in_order(CacheEntry.read, entries.values(), 8))
        done = {key: serialisation.from_bytes(data) for key, data in stored if data}
        self.reused, self.computed = self.reused + len(done), self.computed + len(entries) - len(done)
        return done, entries


def _keys(stage: tuple[Any, ...], calls: Mapping[Key, Any]) -> dict[Key, str]:
    """An argument that many calls share is hashed once."""
    parts = {id(part): part for call in calls.values() for part in call}
    known = {key: digest(part) for key, part in parts.items()}
    return {key: digest([stage, *(known[id(part)] for part in call)]) for key, call in calls.items()}
