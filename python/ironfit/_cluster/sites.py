"""The client's side of a fit: an actor on each worker that has rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from distributed import Client

from .._batches.sites import Progress, Result, Site
from .actor import Host, Reply
from .partitions import Partition, find_partitions
from .waiting import WorkerLostError, call_actors, wait_for

Placement = dict[str, list[Partition]]


def _where_they_are(client: Client, partitions: list[Partition]) -> Placement:
    if not partitions:
        raise ValueError("X is empty: none of its partitions has a row.")
    holders, placement = (
        client.who_has([it[0] for it in partitions]),
        defaultdict[str, list[Partition]](list),
    )
    for partition in partitions:
        if not (addresses := holders.get(partition[0].key)):
            raise WorkerLostError("A partition was lost")
        placement[min(addresses, key=lambda it: len(placement.get(it, ())))].append(partition)
    return placement


class Cluster:
    def __init__(self, client: Client, placement: Placement, actors: list[Any]) -> None:
        self.client = client
        #: In the order of the rows.
        self.partitions: list[Partition] = []
        self._actors = dict(zip(placement, actors, strict=True))

    def __len__(self) -> int:
        return len(self._actors)

    def ask(self, task: Callable[[Site], Result], progress: Progress = None) -> list[Result]:
        """Between its start and its end, a task's relayed integers are summed here."""
        results, working = {}, self._actors
        replies: list[Reply] = call_actors(self.client, working, "start", task)
        while True:
            addends = {}
            for address, reply in zip(working, replies, strict=True):
                if reply.error:
                    raise reply.error
                if reply.addends is None:
                    results[address] = reply.result
                else:
                    addends[address] = np.frombuffer(reply.addends, np.uint64)
            if progress and (reached := next((it.progress for it in replies if it.progress), None)):
                progress(*reached)
            if not addends:
                return [results[address] for address in self._actors]
            working = {address: working[address] for address in addends}
            sums = np.add.reduce(list(addends.values())).tobytes()
            replies = call_actors(self.client, working, "resume", sums)


@contextmanager
def hosting(client: Client, placement: Placement) -> Iterator[Cluster]:
    """However the block ends, the workers stop and let go of what the fit gave them."""
    # Dask sets OMP_NUM_THREADS=1, whatever a worker's share of the cores.
    threads, actors = client.nthreads(), []
    futures = [
        client.submit(
            Host, partitions, rank, threads.get(address, 1), actor=True, workers=[address]
        )
        for rank, (address, partitions) in enumerate(placement.items())
    ]
    try:
        actors = wait_for(client, futures, placement)
        yield Cluster(client, placement, actors)
    finally:
        for actor in actors:
            with suppress(OSError, RuntimeError):
                actor.stop().result(0.2)
        client.cancel(futures)
        placement.clear()


@contextmanager
def hosting_rows(client: Client, X: Any, y: Any, sample_weight: Any) -> Iterator[Cluster]:
    """With each partition at the worker that computed it."""
    partitions = find_partitions(client, X, y, sample_weight)
    try:
        with hosting(client, _where_they_are(client, partitions)) as cluster:
            cluster.partitions = partitions
            yield cluster
    finally:
        # An exception keeps its frames, and a notebook keeps its last exception.
        partitions.clear()
