"""The actor that holds a worker's partitions, and runs a fit's tasks on them."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import _core
from .._batches.sites import Batch, Site
from .._types import Array
from .partitions import Partition, assemble
from .relay import Relay


@dataclass(frozen=True)
class Reply:
    result: Any = None
    error: BaseException | None = None


class _WorkerSite(Site):
    holds_rows = True

    def __init__(self, batches: list[Batch], rank: int, threads: int) -> None:
        super().__init__(batches.__iter__, rank)
        self._crew = _core.Crew(threads)
        self.link: Relay | None = None

    def batches(self) -> Iterator[Batch]:
        for batch in super().batches():
            if self._crew.is_cancelled:
                raise KeyboardInterrupt
            yield batch

    def relay(self, values: Array) -> Array:
        return self.link.add(values) if self.link else values

    def run(self, task: Callable[[Site], Any]) -> Reply:
        try:
            return Reply(self._crew.run(partial(task, self), self._crew.threads))
        except BaseException as error:
            return Reply(error=error)

    def cancel(self) -> None:
        self._crew.cancel()
        self.kept.clear()
        if self.link:
            self.link.stop()


class Host:
    """Each task has a thread of its own, so that the worker stays free to relay and to stop."""

    def __init__(self, partitions: list[Partition], rank: int, threads: int) -> None:
        self._site = _WorkerSite([assemble(*it) for it in partitions], rank, threads)
        self._reached: dict[str, int] = {}
        # Dask drops the actor of a client that has died.
        weakref.finalize(self, self._site.cancel)

    async def link(self, parent: Any, n_children: int) -> Reply:
        self._site.link = Relay(parent, n_children)
        return Reply()

    async def contribute(self, values: Array) -> Array | None:
        return await self._site.link.contribute(values) if self._site.link else None

    async def run(self, task: Callable[[Site], Any]) -> Reply:
        site, reached, loop = self._site, self._reached, asyncio.get_running_loop()
        site.progress = lambda done, total: reached.update(done=done, total=total)
        replies: asyncio.Queue[Reply] = asyncio.Queue()

        def work() -> None:
            loop.call_soon_threadsafe(replies.put_nowait, site.run(task))

        threading.Thread(target=work, name="ironfit", daemon=True).start()
        return await replies.get()

    async def progress(self) -> Reply:
        return Reply(tuple(self._reached.values()))

    async def stop(self) -> None:
        self._site.cancel()
