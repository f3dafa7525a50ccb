"""Feed jobs to one of Ray's libraries as they become ready.

Ray Train and Ray Tune take seconds to start, so one session serves every job that is posted while it lasts, from any
fold. Its workers take jobs from a board, and put their results in the run's cache.
"""

import asyncio
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

from omistrata.actors.engine import Order, Work
from omistrata.actors.monitor import Listener
from omistrata.actors.on_ray import worker
from omistrata.actors.on_ray.errors import as_raised, describe
from omistrata.actors.on_ray.worker import Handle, Receipt
from omistrata.errors import InputError

LINGER_SECONDS = 1.5  # for which a session with nothing to do keeps its workers
MOST_FRUITLESS_SESSIONS = 5  # in a row, as when a job kills its worker each time

Posted = tuple[int, Work, list[Handle]]


class Board:
    """An actor beside the driver: the jobs of one session, and how each has ended."""

    def __init__(self) -> None:
        self._jobs: dict[int, Posted] = {}
        self._order: list[int] = []
        self._next: Counter[int] = Counter()
        self._ended: asyncio.Queue[tuple[int, Any]] = asyncio.Queue()
        self._idle_since = time.monotonic()
        self._losses: dict[str, dict[str, float]] = {}

    async def post(self, jobs: list[Posted]) -> None:
        """Add jobs."""
        self._jobs |= {posted[0]: posted for posted in jobs}
        self._order += [number for number, _, _ in jobs]

    async def get(self, number: int) -> Posted:
        """One unfinished job."""
        while number not in self._jobs:  # the driver's `post` is on its way
            await asyncio.sleep(0.01)
        return self._jobs[number]

    async def take(self, line: int) -> Posted | None:
        """The next job, if one waits. Workers in one `line` share the jobs out, and each line gets them all."""
        if self._next[line] == len(self._order):
            return None
        self._next[line] += 1
        return self._jobs[self._order[self._next[line] - 1]]

    async def end(self, number: int, outcome: Any) -> None:
        """Note a job's receipt or error."""
        del self._jobs[number]
        self._idle_since = time.monotonic()
        self._ended.put_nowait((number, outcome))

    async def next_ended(self) -> tuple[int, Any]:
        """Wait for a job to end. A number of −1 says that the session is over."""
        return await self._ended.get()

    async def close(self) -> None:
        """Wake whoever waits in `next_ended`."""
        self._ended.put_nowait((-1, None))

    async def exchange(self, losses: dict[str, dict[str, float]]) -> tuple[dict[str, dict[str, float]], bool]:
        """Take in the latest figures of some jobs. Gives those of all, and whether the session has lingered enough."""
        self._losses |= losses
        return self._losses, not self._jobs and time.monotonic() - self._idle_since > LINGER_SECONDS


def do(board: Any, posted: Posted, listener: Listener, writes: bool = True) -> Exception | None:
    """On a worker: do a job, and tell the board how it ended. Gives its error, if it had one."""
    number, work, handles = posted
    try:
        outcome: Receipt | Exception = worker.run(replace(work, writes=writes), handles, listener=listener)[1]
    except Exception as error:
        outcome = describe(error)
    if writes or isinstance(outcome, Exception):
        ray.get(board.end.remote(number, outcome))
    return outcome if isinstance(outcome, Exception) else None


@dataclass
class _Pending:
    order: Order
    future: Future[Any]


class Service(ABC):
    """Runs sessions of one library, on a thread, for as long as jobs are unfinished.

    Parameters
    ----------
    say : callable
        Shows a message to the user.
    finish : callable
        Gives a job's handle from its place and its receipt.
    """

    library: str

    def __init__(self, say: Any, finish: Any) -> None:
        self._say = say
        self._finish = finish
        self._lock = threading.Lock()
        self._numbers = count()
        self._pending: dict[int, _Pending] = {}
        self._board: Any = None
        self.thread: threading.Thread | None = None
        self.expected = 0  # jobs that are unfinished, or yet to come

    @abstractmethod
    def session(self, board: Any) -> None:
        """Run the board's jobs until it has none, or raise what went wrong."""

    def pending(self) -> dict[int, Order]:
        """The unfinished jobs, by number."""
        with self._lock:
            return {number: pending.order for number, pending in self._pending.items()}

    def submit(self, order: Order) -> Future[Any]:
        """Post a job."""
        number, future = next(self._numbers), Future[Any]()
        with self._lock:
            self._pending[number] = _Pending(order, future)
            if self._board:
                self._board.post.remote([(number, order.work, order.handles)])
            if not self.thread:
                self.thread = threading.Thread(target=self._serve, daemon=True)
                self.thread.start()
        return future

    def stop(self) -> None:
        """Give up the unfinished jobs. Workers leave when they find the board gone."""
        with self._lock:
            self._pending.clear()
            if self._board:
                ray.kill(self._board)

    def _serve(self) -> None:
        fruitless = 0
        while True:
            with self._lock:
                if not self._pending:
                    self.thread = None
                    return
                waiting = set(self._pending)
            error = self._attempt()
            left = self.pending()
            fruitless = fruitless + 1 if waiting <= left.keys() else 0
            if left and fruitless >= MOST_FRUITLESS_SESSIONS:
                self._fail(next(iter(left.values())).job.name, error)
            elif left and error:
                self._say(f"{self.library} was interrupted ({_last_line(error)}); {len(left)} jobs start again.")

    def _attempt(self) -> Exception | None:
        try:
            here = OnNode(ray.get_runtime_context().get_node_id(), soft=False)
            board: Any = ray.remote(Board).options(num_cpus=0, scheduling_strategy=here).remote()
            with self._lock:
                self._board = board
                board.post.remote([(n, one.order.work, one.order.handles) for n, one in self._pending.items()])
            collector = threading.Thread(target=self._collect, args=[board], daemon=True)
            collector.start()
            try:
                self.session(board)
            finally:
                board.close.remote()
                collector.join()
                with self._lock:
                    self._board = None
                ray.kill(board)
        except Exception as error:
            return error
        return None

    def _collect(self, board: Any) -> None:
        with suppress(ray.exceptions.RayError):  # the board was killed
            while (ended := ray.get(board.next_ended.remote()))[0] >= 0:
                number, outcome = ended
                with self._lock:
                    pending = self._pending.pop(number, None)
                if pending and isinstance(outcome, Exception):
                    pending.future.set_exception(as_raised(outcome))
                elif pending:
                    self.expected -= 1
                    pending.future.set_result(self._finish(pending.order.job.entry, outcome))

    def _fail(self, name: str, cause: Exception | None) -> None:
        error = InputError(f"{self.library} cannot finish {name}: {_last_line(cause)}. Run again to resume.")
        error.__cause__ = cause
        with self._lock:
            failed, self._pending = self._pending, {}
        for pending in failed.values():
            with suppress(InvalidStateError):
                pending.future.set_exception(error)


def _last_line(error: Exception | None) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1].rstrip(".")
