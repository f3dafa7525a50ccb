"""The order in which the blocks of an omics are added up: a tree that depends on their number alone.

Any branch can be summed on a worker of its own, and the rounding is the same however the tree is cut.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

BRANCHES = 4  # of each node; a sum holds one running total for each level


def branches(blocks: range) -> list[range]:
    """The runs of blocks whose totals are added, in order, to give that of `blocks`.

    Examples
    --------
    >>> branches(range(9)), branches(range(4, 7))
    ([range(0, 4), range(4, 8), range(8, 9)], [range(4, 5), range(5, 6), range(6, 7)])
    """
    size = 1
    while size * BRANCHES < len(blocks):
        size *= BRANCHES
    return [blocks[start : start + size] for start in range(0, len(blocks), size)]


def add(total: Any, part: Any) -> Any:
    """A running total, which may be overwritten, plus a later part. Lists join, and tuples add item by item.

    Examples
    --------
    >>> add((np.ones(2), ["a"]), (np.ones(2), ["b"]))
    (array([2., 2.]), ['a', 'b'])
    """
    if isinstance(total, tuple):
        return tuple(map(add, total, part))
    if isinstance(total, np.ndarray) and total.flags.writeable:
        return np.add(total, part, out=total)
    return total + part


def add_lists(lists: Iterable[Iterable[Any]]) -> list[Any]:
    """Several totals at once: the first items of all `lists` added in order, then the second items, and so on."""
    totals = None
    for parts in lists:
        totals = list(parts) if totals is None else [add(*pair) for pair in zip(totals, parts, strict=True)]
    assert totals is not None
    return totals
