"""What a training loop needs to know of the worker that it runs in."""

import sys
from collections.abc import Callable, Iterator

import numpy as np

from omistrata.lazy import lazy_import
from omistrata.threads import in_order

distributed = lazy_import("torch.distributed")
data = lazy_import("ray.data")


def replica() -> tuple[int, int]:
    """The worker's rank among those that train one network together, and their number."""
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)


def prefetched(load: Callable[[int], np.ndarray], tiles: list[int]) -> Iterator[np.ndarray]:
    """The tiles in order, read ahead of their use: by Ray Data on a Ray worker, and by a thread elsewhere."""
    ray = sys.modules.get("ray")
    if ray is None or not ray.is_initialized() or ray.get_runtime_context().get_actor_id() is None:
        return in_order(load, tiles, 1)
    data.DataContext.get_current().execution_options.preserve_order = True
    # The trainers hold the cluster's CPUs, and reading a tile needs next to none.
    dataset = data.from_items([{"tile": tile} for tile in tiles], override_num_blocks=len(tiles)).map_batches(
        lambda batch: {"x": load(int(batch["tile"][0]))},
        batch_size=1,
        num_cpus=0,
        compute=data.TaskPoolStrategy(size=2),
    )
    return (batch["x"] for batch in dataset.iter_batches(batch_size=None))
