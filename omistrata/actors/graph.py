"""Work that is described before it is done.

A stage computes nothing. It returns `Deferred` values, whose arguments are other deferred values, and so a study
becomes one graph. An engine starts each job as soon as its own inputs are there.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, Literal, TypeVar

from omistrata.models.hardware import CPU, Hardware
from omistrata.storage.cache import CacheEntry
from omistrata.storage.matrix import OmicsMatrix

Value = TypeVar("Value", covariant=True)
Kind = Literal["plain", "light", "partition", "network", "trial", "here"]


class Deferred(Generic[Value]):
    """A value that is not computed yet. As an argument, it may lie inside lists, tuples and the values of dicts."""


class Call(Deferred[Value]):
    """A cheap call, which is made anew inside each job that takes its value.

    Parameters
    ----------
    function : callable
        A function or class that is defined in a module, since the cache knows it by its name.
    *arguments
    """

    def __init__(self, function: Callable[..., Value], *arguments: Any) -> None:
        self.function = function
        self.arguments = arguments


@dataclass(frozen=True, eq=False)
class Job(Deferred[Value]):
    """A call that a worker makes, once.

    Attributes
    ----------
    stage : str
    name : str
        What it works on, for messages.
    call : Call
    kind : {"plain", "light", "partition", "network", "trial", "here"}
        On Ray, in that order: a task; a task too quick to wait for a core; a part of a pass in Ray Data; a fit in
        Ray Train; a trial of Ray Tune; and a call in the driver.
    stored : bool
        Whether its result is a record that is worth keeping in the cache. A network's and a trial's must be.
    hardware : Hardware
    whole_gpu : bool
        Whether it is too large to share a GPU.
    settings : Deferred of dict, optional
        What a trial tries.
    entry : CacheEntry, optional
        Where the result is stored. The runner sets it.
    """

    stage: str
    name: str
    call: Call[Value]
    _: KW_ONLY
    kind: Kind = "plain"
    stored: bool = False
    hardware: Hardware = CPU
    whole_gpu: bool = False
    settings: Deferred[dict[str, Any]] | None = None
    entry: CacheEntry | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Partition(Job[list[Any]]):
    """A job that reads some blocks of an omics. They are given to its call, as one more argument.

    Attributes
    ----------
    omics : OmicsMatrix
    blocks : range
    n_items : int
        The length of its result, a list. Other jobs take it by `Item`.
    memory : int
        About the bytes that it needs.
    """

    omics: OmicsMatrix
    blocks: range
    n_items: int
    memory: int
    kind: Kind = "partition"


@dataclass(frozen=True, eq=False)
class Item(Deferred[Any]):
    """One item of a partition's result. Only that item is sent to the job that takes it."""

    partition: Partition
    index: int


@dataclass(frozen=True, eq=False)
class Known(Deferred[Any]):
    """The result of an earlier computation, which the engine still holds under this `handle`."""

    handle: Any


@dataclass(frozen=True)
class Input(Deferred[Any]):
    """Stands for one of a job's inputs, by position, in a call that is on its way to a worker."""

    position: int


def substitute(value: Any, function: Callable[[Any], Any]) -> Any:
    """Nested lists, tuples and dicts, with `function` applied to everything else in them.

    Examples
    --------
    >>> substitute({"a": [1, (2, 3)]}, str)
    {'a': ['1', ('2', '3')]}
    """
    if type(value) in (list, tuple):
        return type(value)(substitute(item, function) for item in value)
    if type(value) is dict:
        return {key: substitute(item, function) for key, item in value.items()}
    return function(value)


def rewrite(value: Any, function: Callable[[Any], Any], done: dict[Any, Any] | None = None) -> Any:
    """A copy in which `function` has replaced each deferred value but the calls, whose arguments are rewritten.

    A value that occurs several times is replaced once. `done` carries the replacements from one use to the next.
    """
    replaced = {} if done is None else done

    def visit(item: Any) -> Any:
        if not isinstance(item, Deferred):
            return item
        if item not in replaced:
            if isinstance(item, Call):
                replaced[item] = Call(item.function, *substitute(item.arguments, visit))
            else:
                replaced[item] = function(item)
        return replaced[item]

    return substitute(value, visit)


def detach(value: Any) -> tuple[Any, list[Any]]:
    """The value with an `Input` in the place of each job's result that it takes, and those results."""
    inputs: list[Any] = []

    def numbered(result: Any) -> Input:
        inputs.append(result)
        return Input(len(inputs) - 1)

    return rewrite(value, numbered), inputs


def evaluate(value: Any, input_at: Callable[[int], Any]) -> Any:
    """Make the calls in a detached value.

    Examples
    --------
    >>> evaluate([Call(sum, [Input(0), Call(abs, -2)])], [40].__getitem__)
    [42]
    """
    return substitute(value, _Evaluation(input_at).visit)


class _Evaluation:
    """A closure that calls itself would be a cycle, and would hold large arrays until the next garbage collection."""

    def __init__(self, input_at: Callable[[int], Any]) -> None:
        self._input_at = input_at
        self._values: dict[Deferred[Any], Any] = {}

    def visit(self, item: Any) -> Any:
        if not isinstance(item, Call | Input):
            return item
        if item not in self._values:
            if isinstance(item, Call):
                self._values[item] = item.function(*substitute(item.arguments, self.visit))
            else:
                self._values[item] = self._input_at(item.position)
        return self._values[item]
