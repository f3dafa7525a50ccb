"""Hands work to an engine. Identical work is done once, and finished work is taken from the cache."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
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

CACHE_READERS = 8  # threads


@dataclass
class Runner:
    """Runs the jobs and the passes over the shards that the stages need.

    Attributes
    ----------
    engine : Engine
    cache : Cache, optional
    progress : Progress
    reused, computed : int
        How many results so far were found in the cache, and how many were added to it.
    """

    engine: Engine
    cache: Cache | None = None
    progress: Progress = field(default_factory=Progress)
    reused: int = 0
    computed: int = 0

    def jobs(
        self, stage: str, jobs: dict[Key, Job], operation: Callable[[list[Job], Advance], list[bytes]] | None = None
    ) -> dict[Key, Any]:
        """Run one stage's jobs. Those with equal arguments are one job, and share their result.

        Parameters
        ----------
        stage : str
            One of `STAGE_VERSIONS`.
        jobs : dict
            By any key.
        operation : callable, optional
            The method of the engine that runs them. By default, its `map`.

        Returns
        -------
        dict
            Each job's result, by its key.

        Examples
        --------
        >>> from omistrata.actors.local import LocalEngine
        >>> Runner(LocalEngine()).jobs("fit", {"a": Job("a sum", sum, ([1, 2],))})
        {'a': 3}
        """
        digests = _digests((stage, STAGE_VERSIONS[stage]), {key: job.arguments for key, job in jobs.items()})
        results, entries = self._recall(list(digests.values()))
        pending = {
            digests[key]: replace(job, entry=entries.get(digests[key]))
            for key, job in jobs.items()
            if digests[key] not in results
        }
        if pending:
            with self.progress.stage(stage, len(pending)) as advance:
                encoded = (operation or self.engine.map)(list(pending.values()), advance)
                results |= zip(pending, map(serialisation.from_bytes, encoded))
        return {key: results[digests[key]] for key in jobs}

    def scan(self, stage: str, requests: Mapping[Key, BlockRequest]) -> dict[Key, Any]:
        """Run aggregators over views, in one pass over each omics.

        Parameters
        ----------
        stage : str
            The results are cached if it is one of `STAGE_VERSIONS`.
        requests : mapping
            A view and an aggregator, by any key.

        Returns
        -------
        dict
            Each aggregator's result, by its key.
        """
        cached = stage in STAGE_VERSIONS
        digests = _digests((stage, STAGE_VERSIONS.get(stage), PREPROCESSING_VERSION), requests)
        results, entries = self._recall(list(digests.values()) if cached else [])
        by_omics = _by_omics(
            {digests[key]: request for key, request in requests.items() if digests[key] not in results}
        )
        scans = [Scan(next(iter(group.values()))[0].omics, list(group.values())) for group in by_omics]

        def finalize(item: tuple[str, BlockRequest, Any]) -> tuple[str, Any]:
            request_digest, (view, aggregator), total = item
            result = aggregator.finalize(total, view)
            if cached:  # through bytes, so that a fresh result is like a stored one
                encoded = serialisation.to_bytes(result)
                result = serialisation.from_bytes(encoded)
                if request_digest in entries:
                    entries[request_digest].write(encoded)
            return request_digest, result

        if scans:
            with self.progress.stage(stage, sum(len(scan.omics.blocks) for scan in scans)) as advance:
                items = (
                    (request_digest, request, totals.pop(0))  # popped, so that each is released once finalized
                    for group, totals in zip(by_omics, self.engine.scan(scans, advance))
                    for request_digest, request in group.items()
                )
                results |= in_order(finalize, items, cores())
        return {key: results[digests[key]] for key in requests}

    def _recall(self, digests: list[str]) -> tuple[dict[str, Any], dict[str, CacheEntry]]:
        """The results that the cache has, and the entry of each digest."""
        entries = {name: self.cache.entry(name) for name in digests} if self.cache else {}
        stored = zip(entries, in_order(CacheEntry.read, entries.values(), CACHE_READERS))
        results = {name: serialisation.from_bytes(data) for name, data in stored if data}
        self.reused += len(results)
        self.computed += len(entries) - len(results)
        return results, entries


def _by_omics(requests: dict[str, BlockRequest]) -> list[dict[str, BlockRequest]]:
    """The requests of each omics. Those of one view are adjacent, so that they share its scaled blocks."""
    by_view: dict[SplitView, dict[str, BlockRequest]] = {}
    for name, request in requests.items():
        by_view.setdefault(request[0], {})[name] = request
    by_omics: dict[int, dict[str, BlockRequest]] = {}
    for view, of_view in by_view.items():
        by_omics.setdefault(id(view.omics), {}).update(of_view)
    return list(by_omics.values())


def _digests(stage: tuple[Any, ...], calls: Mapping[Key, Any]) -> dict[Key, str]:
    """A digest of each call's stage and arguments. An argument that many calls share is hashed once."""
    arguments = {id(argument): argument for call in calls.values() for argument in call}
    hashed = {address: digest(argument) for address, argument in arguments.items()}
    return {key: digest([stage, *(hashed[id(argument)] for argument in call)]) for key, call in calls.items()}
