"""From a graph as the stages describe it to the jobs that must run: equal work once, and none that the cache has."""

import inspect
import uuid
from dataclasses import replace
from typing import Any

from omistrata.actors.engine import load
from omistrata.actors.graph import Call, Deferred, Job, Known, detach, rewrite, substitute
from omistrata.pipelines.execution.passes import Aggregate, pass_jobs
from omistrata.pipelines.execution.stage_versions import PREPROCESSING_VERSION, STAGE_VERSIONS
from omistrata.storage.cache import Cache, CacheEntry
from omistrata.storage.records import digest

Node = Job[Any] | Aggregate[Any]


class Keys:
    """Digests of deferred values: of the stage's version, the function's name, and the keys of its arguments.

    A stage without a version gives keys that equal no other, and its arguments are not hashed.
    """

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, str]] = {}  # by id; the value is held, so that its id stays its own

    def of(self, value: Any) -> Any:
        """The key of a value. A plain number or text is its own."""
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) not in self._known:
            self._known[id(value)] = value, digest(self._content(value))
        return self._known[id(value)][1]

    def _content(self, value: Any) -> Any:
        if isinstance(value, Call):
            function = value.function
            if function.__name__ == "<lambda>" or (
                inspect.ismethod(function) and not inspect.isclass(function.__self__)
            ):
                raise TypeError(f"{function.__qualname__} cannot key the cache: its name does not say what it does.")
            return function.__module__, function.__qualname__, substitute(value.arguments, self.of)
        if not isinstance(value, Deferred):
            return value
        if not isinstance(value, Job | Aggregate) or value.stage not in STAGE_VERSIONS:
            return uuid.uuid4().hex
        if isinstance(value, Job):
            return value.stage, STAGE_VERSIONS[value.stage], self.of(value.call)
        versions = STAGE_VERSIONS[value.stage], PREPROCESSING_VERSION
        return value.stage, versions, self.of(value.view), self.of(value.aggregator)


class Plan:
    """The jobs that give some deferred values.

    Parameters
    ----------
    wanted : object
        Deferred values, nested at will.
    cache : Cache or None
    workers : int

    Attributes
    ----------
    value : object
        `wanted`, in terms of the jobs to run.
    reused, computed : set of str
        The keys of the stored results that the cache has, and of those that will be added to it.
    """

    def __init__(self, wanted: Any, cache: Cache | None, workers: int) -> None:
        self._cache = cache
        self._workers = workers
        self._keys = Keys()
        self._in_cache = cache.stored() if cache else set()
        self._nodes: dict[str, Node] = {}
        self._needs: dict[str, list[str]] = {}
        self._entries: dict[str, CacheEntry] = {}
        self._fresh: set[str] = set()  # what rests on a stored result that is yet to be computed
        self.reused: set[str] = set()
        self.computed: set[str] = set()
        roots = self._visit_all(wanted)

        self._passes: dict[tuple[str, int], list[str]] = {}
        self._needed: set[str] = set()
        for key in roots:
            self._need(key)
        self._jobs: dict[str, Job[Any]] = {}
        self._rewritten: dict[Any, Any] = {}
        self.value = self._runnable(wanted)

    def _visit_all(self, value: Any) -> list[str]:
        return [self._visit(node) for node in detach(value)[1] if not isinstance(node, Known)]

    def _visit(self, node: Node) -> str:
        """Note a node and all that it rests on, and whether the cache has them."""
        key = self._keys.of(node)
        if key in self._nodes:
            return key
        self._nodes[key] = node
        self._needs[key] = self._visit_all((node.call, node.settings) if isinstance(node, Job) else node.aggregator)
        if not self._fresh.isdisjoint(self._needs[key]):
            self._fresh.add(key)
        if self._cache and node.stored:
            entry = self._entries[key] = self._cache.entry(key)
            if entry in self._in_cache and key not in self._fresh:
                self.reused.add(key)
                return key
            if entry in self._in_cache:  # other hardware may not give back, to the last bit, what it was built on
                entry.remove()
            self.computed.add(key)
            self._fresh.add(key)
        return key

    def _need(self, key: str) -> None:
        """Find the aggregates that share each pass."""
        if key not in self._needed and key not in self.reused:
            self._needed.add(key)
            if isinstance(node := self._nodes[key], Aggregate):
                self._passes.setdefault(_pass_of(node), []).append(key)
            for needed in self._needs[key]:
                self._need(needed)

    def _runnable(self, value: Any) -> Any:
        return rewrite(value, lambda node: node if isinstance(node, Known) else self._job(node), self._rewritten)

    def _job(self, described: Node) -> Job[Any]:
        key = self._keys.of(described)
        if key in self._jobs:
            return self._jobs[key]
        node = self._nodes[key]
        if key in self.reused:
            self._jobs[key] = Job("load", "a result in the cache", Call(load, self._entries[key]))
        elif isinstance(node, Job):
            call, settings = self._runnable((node.call, node.settings))
            self._jobs[key] = replace(node, call=call, settings=settings, entry=self._entries.get(key))
        else:
            self._add_pass(self._passes[_pass_of(node)])
        return self._jobs[key]

    def _add_pass(self, keys: list[str]) -> None:
        described: list[Any] = [self._nodes[key] for key in keys]
        aggregates = [replace(one, aggregator=self._runnable(one.aggregator)) for one in described]
        for key, job in zip(keys, pass_jobs(aggregates, self._workers)):
            self._jobs[key] = replace(job, entry=self._entries.get(key))


def _pass_of(aggregate: Aggregate[Any]) -> tuple[str, int]:
    return aggregate.stage, id(aggregate.view.omics)
