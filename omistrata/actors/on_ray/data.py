"""Passes on Ray Data: it reads the Parquet shards of each partition, and maps them to that partition's totals.

The totals stay in the object store, a row for each view, and the driver sees only their addresses.
"""

import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import ray
from ray import data
from ray.data.block import BlockMetadata

from omistrata.actors.engine import Order
from omistrata.actors.graph import Partition
from omistrata.actors.on_ray.resources import WorkerResources
from omistrata.actors.on_ray.start import hush
from omistrata.actors.on_ray.worker import Failure, Handle, inputs_from, working
from omistrata.errors import InputError
from omistrata.storage.matrix import OmicsMatrix
from omistrata.storage.shards import Shards, part_name

BLOCK_BYTES = 2**24  # a task waits for the driver after each block that it yields, so small totals share one


def stream(orders: list[Order], resources: WorkerResources) -> Iterator[list[Handle]]:
    """Run partitions, all on CPUs or all on GPUs. Yields the handles on each one's items, in order."""
    partitions = [order.job for order in orders if isinstance(order.job, Partition)]
    hush()
    dataset = _totals(orders, partitions, resources)
    rows = (
        Handle(block, metadata.size_bytes // metadata.num_rows, row)
        for bundle in dataset.iter_internal_ref_bundles()
        for block, metadata in zip(bundle.block_refs, bundle.metadata)
        for row in range(metadata.num_rows)
    )
    for partition in partitions:
        yield [next(rows) for _ in range(partition.n_items)]
    for _ in rows:  # lets Ray Data see the end, and release its actors
        raise AssertionError("a pass gave more items than it has")


def _totals(orders: list[Order], partitions: list[Partition], resources: WorkerResources) -> data.Dataset:
    context = data.DataContext.get_current().copy()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.execution_options.preserve_order = True
    context.target_max_block_size = BLOCK_BYTES
    context.actor_task_retry_on_errors = False
    on_gpu = partitions[0].hardware.on_gpu
    workers = min(len(orders), resources.workers(on_gpu))
    options = resources.options(on_gpu, memory=max(partition.memory for partition in partitions))
    works = [(order.work, order.handles, partition.n_items) for order, partition in zip(orders, partitions)]
    with data.DataContext.current(context):
        source = ShardSource(partitions)
        if not on_gpu:  # with equal options, reading and mapping are one task
            pool = data.TaskPoolStrategy(size=workers)
            shards = data.read_datasource(source, override_num_blocks=len(orders), compute=pool, **options)
            return shards.map_batches(_map, fn_args=[works], compute=pool, **_WHOLE_ARROW_BLOCKS, **options)
        # A task that asks for a GPU gets a new process, and would import PyTorch for each partition.
        actors = data.ActorPoolStrategy(min_size=1, max_size=workers, initial_size=workers)
        shards = data.read_datasource(source, override_num_blocks=len(orders), num_cpus=options["num_cpus"])
        return shards.map_batches(
            _Mapper, fn_constructor_args=[works], compute=actors, **_WHOLE_ARROW_BLOCKS, **options
        )


_WHOLE_ARROW_BLOCKS: dict[str, Any] = {"batch_size": None, "batch_format": "pyarrow", "zero_copy_batch": True}


class ShardSource(data.Datasource):
    """Reads Parquet shards and checks their checksums, with a task and a row for each partition.

    Ray's own Parquet reader packs files into tasks by their size, which would change the order of the sums.
    """

    def __init__(self, partitions: list[Partition]) -> None:
        super().__init__()
        distinct = {id(partition.omics): partition.omics for partition in partitions}
        stored = {address: ray.put(omics) for address, omics in distinct.items()}
        self._tasks = [
            data.ReadTask(
                _Reader(number, stored[id(partition.omics)], partition.blocks),
                BlockMetadata(1, 4 * _n_values(partition.omics, partition.blocks), None, input_files=_files(partition)),
            )
            for number, partition in enumerate(partitions)
        ]

    def get_name(self) -> str:
        return "ParquetShards"

    def estimate_inmemory_data_size(self) -> int:
        return sum(task.metadata.size_bytes or 0 for task in self._tasks)

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[data.ReadTask]:
        return self._tasks


def _files(partition: Partition) -> tuple[str, ...]:
    omics = partition.omics
    return tuple(f"{omics.folder}/{part_name(index)}" for index in partition.blocks if isinstance(omics, Shards))


def _n_values(omics: OmicsMatrix, blocks: range) -> int:
    return (omics.span(blocks[-1]).stop - omics.span(blocks[0]).start) * len(omics.samples)


class _Reader:
    """Gives one row: the partition's number, its values, their layout, and the message of a bad shard."""

    def __init__(self, number: int, omics: Any, blocks: range) -> None:
        self._number, self._omics, self._blocks = number, omics, blocks

    def __call__(self) -> list[pa.Table]:
        omics, fault = ray.get(self._omics), ""
        values = np.empty(_n_values(omics, self._blocks), np.float32)
        step = omics.rows_per_block * len(omics.samples)
        try:
            with working():
                for start, index in zip(range(0, len(values), step), self._blocks):
                    values[start : start + step] = omics.block(index).ravel()
        except InputError as error:
            fault = str(error)
        layout = {"partition": [self._number], "step": [step], "samples": [len(omics.samples)], "fault": [fault]}
        return [pa.table(layout | {"values": pa.LargeListArray.from_arrays([0, len(values)], values)})]


def _map(batch: pa.Table, works: list[Any]) -> Iterator[pa.Table]:
    """A row for each item of the partition's result. An error travels in their place, to the job that takes them."""
    for row in range(batch.num_rows):
        number, step, n_samples, fault = (
            batch[name][row].as_py() for name in ("partition", "step", "samples", "fault")
        )
        work, handles, n_items = works[number]
        values = batch["values"][row].values.to_numpy()
        blocks = (values[start : start + step].reshape(-1, n_samples) for start in range(0, len(values), step))
        items: list[Any] = [Failure(InputError(fault))] * n_items
        if not fault:
            with working():
                items = work.run(inputs_from(handles), blocks)
        while items:
            item = pa.py_buffer(pickle.dumps(items.pop(0), protocol=5))
            edges = pa.py_buffer(np.array([0, item.size], np.int64))
            yield pa.table({"item": pa.Array.from_buffers(pa.large_binary(), 1, [None, edges, item])})


class _Mapper:
    def __init__(self, works: list[Any]) -> None:
        self._works = works

    def __call__(self, batch: pa.Table) -> Iterator[pa.Table]:
        yield from _map(batch, self._works)
