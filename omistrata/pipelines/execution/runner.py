"""Computes deferred values on an engine."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, TypeVar

from omistrata.actors.engine import Engine, ResultLostError
from omistrata.actors.graph import Known, detach, evaluate, rewrite
from omistrata.actors.scheduler import run_jobs
from omistrata.errors import InputError
from omistrata.pipelines.execution.passes import Aggregate
from omistrata.pipelines.execution.planning import Plan
from omistrata.preprocessing.blocks import BlockAggregator, SplitView
from omistrata.progress import Progress
from omistrata.storage.cache import Cache

Key = TypeVar("Key")
Nested = TypeVar("Nested")

MOST_LOSSES = 3  # in a row, with no new result stored and no damaged one removed in between


@dataclass
class Runner:
    """Runs what the stages describe. Identical work is done once, and finished work is taken from the cache.

    Attributes
    ----------
    engine : Engine
    cache : Cache, optional
    progress : Progress
    reused, computed : set of str
        The keys of the results so far that were found in the cache, and of those that were added to it.
    """

    engine: Engine
    cache: Cache | None = None
    progress: Progress = field(default_factory=Progress)
    reused: set[str] = field(default_factory=set)
    computed: set[str] = field(default_factory=set)
    _scratch: ExitStack = field(default_factory=ExitStack)

    def compute(self, wanted: Any) -> Any:
        """Compute deferred values, and bring them to this process.

        Parameters
        ----------
        wanted : object
            Deferred values, nested at will in lists, tuples and dicts.

        Examples
        --------
        >>> from omistrata.actors.graph import Call, Job
        >>> from omistrata.actors.local import LocalEngine
        >>> three = Job("fit", "a sum", Call(sum, [1, 2]))
        >>> Runner(LocalEngine()).compute({"a": Job("fit", "a power", Call(pow, three, 2))})
        {'a': 9}
        """
        detached, known = detach(self.persist(wanted))
        return evaluate(detached, lambda position: self.engine.fetch(known[position].handle))

    def persist(self, wanted: Nested) -> Nested:
        """Like `compute`, but the results stay with the workers, and come back as deferred values that are ready."""
        with self._scratch:
            losses = 0
            while True:
                before = self.cache and self.cache.stored() if losses else None
                try:
                    return self._attempt(wanted)
                except ResultLostError as error:
                    losses = 1 if before != (self.cache and self.cache.stored()) else losses + 1
                    if losses >= MOST_LOSSES:
                        raise InputError(f"Results keep being lost: {error}. Run again to resume.") from error

    def scan(self, stage: str, requests: Mapping[Key, tuple[SplitView, BlockAggregator]]) -> dict[Key, Any]:
        """Compute what each aggregator finds in its view, in one pass over each omics and without the cache."""
        return self.compute({key: Aggregate(stage, *request) for key, request in requests.items()})

    def scratch(self) -> str:
        """A new folder that every worker can write. It lasts until the next computation has ended."""
        return self._scratch.enter_context(self.cache.scratch() if self.cache else tempfile.TemporaryDirectory())

    def _attempt(self, wanted: Any) -> Any:
        plan = Plan(wanted, self.cache, self.engine.workers)
        self.computed |= plan.computed
        self.reused = (self.reused | plan.reused) - self.computed
        sources = detach(plan.value)[1]
        handles = dict(zip(sources, run_jobs(sources, self.engine, self.progress)))
        return rewrite(plan.value, lambda source: Known(handles[source]))
