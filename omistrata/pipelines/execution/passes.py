"""Passes over the shards, as jobs: partitions are read, summed in a fixed tree, and finalised, all by workers."""

from dataclasses import KW_ONLY, dataclass
from operator import getitem
from typing import Any

from omistrata.actors.graph import Call, Deferred, Item, Job, Partition, Value
from omistrata.models.hardware import CPU, Hardware
from omistrata.preprocessing.blocks import BlockAggregator, SplitView, map_blocks
from omistrata.preprocessing.tree_sum import add_lists, branches

PARTITIONS_PER_WORKER = 3  # at least, so that workers finish at about the same time
FEWEST_FEATURES = 512  # in a partition; the totals of fewer take longer to send than to compute
MOST_PARTITION_BYTES = 2e9
TOTAL_COLUMNS = 512  # the usual width of a view's totals, for an estimate of their memory


@dataclass(frozen=True, eq=False)
class Aggregate(Deferred[Value]):
    """What an aggregator finds in a view. All those of one stage and omics share a pass, so none may need another.

    Attributes
    ----------
    stage : str
    view : SplitView
    aggregator : BlockAggregator or Deferred of one
    stored : bool
        Whether the result is a record that is worth keeping in the cache.
    hardware : Hardware
        What the aggregator computes on.
    """

    stage: str
    view: SplitView
    aggregator: BlockAggregator | Deferred[BlockAggregator]
    _: KW_ONLY
    stored: bool = False
    hardware: Hardware = CPU


def pass_jobs(aggregates: list[Aggregate[Any]], workers: int) -> list[Job[Any]]:
    """One pass over an omics. The number of workers decides how it is cut up, and never changes a sum.

    Parameters
    ----------
    aggregates : list of Aggregate
        Of one stage and omics.
    workers : int

    Returns
    -------
    list of Job
        The job that gives each aggregate's result.
    """
    stage, omics = aggregates[0].stage, aggregates[0].view.omics
    by_view: dict[SplitView, list[Aggregate[Any]]] = {}
    for aggregate in aggregates:
        by_view.setdefault(aggregate.view, []).append(aggregate)
    requests = [(view, [one.aggregator for one in of_view]) for view, of_view in by_view.items()]
    hardware = next((aggregate.hardware for aggregate in aggregates if aggregate.hardware.on_gpu), CPU)
    block_bytes = 4 * min(omics.rows_per_block, omics.n_features) * len(omics.samples)
    totals_bytes = sum(4 * len(view.columns) * min(len(view.columns), TOTAL_COLUMNS) for view in by_view)
    most_blocks = max(1, min(len(omics.blocks) / (PARTITIONS_PER_WORKER * workers), MOST_PARTITION_BYTES / block_bytes))

    def totals(blocks: range) -> list[Deferred[Any]]:
        """For each view, its aggregators' totals over these blocks."""
        name = f"features {omics.span(blocks[0]).start + 1:,} to {omics.span(blocks[-1]).stop:,}"
        if len(blocks) > most_blocks and len(branches(blocks)[0]) * omics.rows_per_block >= FEWEST_FEATURES:
            by_branch = [totals(branch) for branch in branches(blocks)]
            return [Job(stage, f"the sum of {name}", Call(add_lists, parts)) for parts in zip(*by_branch)]
        partition = Partition(
            stage,
            name,
            Call(map_blocks, requests, blocks),
            hardware=hardware,
            omics=omics,
            blocks=blocks,
            n_items=len(by_view),
            memory=(len(blocks) + 4) * block_bytes + 3 * totals_bytes,
        )
        return [Item(partition, index) for index in range(len(by_view))]

    jobs = {}
    for (view, of_view), total in zip(by_view.items(), totals(omics.blocks)):
        for position, aggregate in enumerate(of_view):
            finalize = Call(_finalize, aggregate.aggregator, Call(getitem, total, position), view)
            jobs[aggregate] = Job(stage, f"the result of the {stage} pass", finalize, stored=aggregate.stored)
    return [jobs[aggregate] for aggregate in aggregates]


def _finalize(aggregator: BlockAggregator, total: Any, view: SplitView) -> Any:
    return aggregator.finalize(total, view)
