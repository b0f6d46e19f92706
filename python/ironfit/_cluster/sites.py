"""The client's side of a fit: an actor on each worker that has rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client

from .._batches.sites import Progress, Site
from .actor import Host
from .partitions import Partition, find_partitions
from .relay import FAN_IN
from .waiting import call_actors, wait_for, worker_lost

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
            raise worker_lost("A partition was lost")
        placement[min(addresses, key=lambda it: len(placement.get(it, ())))].append(partition)
    return placement


class Cluster:
    def __init__(self, client: Client, actors: dict[str, Any], partitions: list[Partition]) -> None:
        self.client = client
        #: In the order of the rows.
        self.partitions = partitions
        self._actors = actors
        #: The actor whose progress stands for all, by its address.
        self._leader: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self._actors)

    def link(self, ranks: list[int]) -> None:
        hosts = list(self._actors.items())
        linked = [hosts[rank] for rank in ranks]
        places = {address: at for at, (address, _) in enumerate(linked)}

        def connect(address: str, actor: Any) -> Any:
            at = places[address]
            parent = linked[(at - 1) // FAN_IN][1] if at else None
            return actor.link(parent, len(linked[FAN_IN * at + 1 :][:FAN_IN]))

        call_actors(self.client, dict(linked), connect)
        self._leader = dict(linked[:1])

    def ask[Result](
        self, task: Callable[[Site], Result], progress: Progress = None
    ) -> list[Result]:
        def report() -> None:
            if progress:
                for reached in filter(
                    None, call_actors(self.client, self._leader, lambda _, it: it.progress())
                ):
                    progress(*reached)

        results = call_actors(self.client, self._actors, lambda _, it: it.run(task), report)
        report()
        return results


@contextmanager
def hosting(
    client: Client, placement: Placement, partitions: list[Partition] | None = None
) -> Iterator[Cluster]:
    """However the block ends, the workers stop and let go of what the fit gave them."""
    # Dask sets OMP_NUM_THREADS=1, whatever a worker's share of the cores.
    threads, actors = client.nthreads(), []
    futures = [
        client.submit(Host, own, rank, threads.get(address, 1), actor=True, workers=[address])
        for rank, (address, own) in enumerate(placement.items())
    ]
    try:
        actors = wait_for(client, futures, placement)
        yield Cluster(client, dict(zip(placement, actors, strict=True)), partitions or [])
    finally:
        for actor in actors:
            with suppress(OSError, RuntimeError):
                actor.stop().result(0.2)
        # The workers that relay to an actor want it too.
        client.cancel(futures, force=True)
        placement.clear()


@contextmanager
def hosting_rows(client: Client, X: Any, y: Any, sample_weight: Any) -> Iterator[Cluster]:
    """With each partition at the worker that computed it."""
    partitions = find_partitions(client, X, y, sample_weight)
    try:
        with hosting(client, _where_they_are(client, partitions), partitions) as cluster:
            yield cluster
    finally:
        # An exception keeps its frames, and a notebook keeps its last exception.
        partitions.clear()
