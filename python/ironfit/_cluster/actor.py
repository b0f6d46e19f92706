"""The actor that holds a worker's partitions, and runs a fit's tasks on them."""

import asyncio
import queue
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .._batches.sites import Batch, Site
from .._types import Array
from .partitions import Partition, assemble


@dataclass(frozen=True)
class Reply:
    """A task's result or error, or else the integers that it waits to have summed."""

    result: Any = None
    error: BaseException | None = None
    addends: bytes | None = None
    progress: tuple[int, int] | None = None


class _WorkerSite(Site):
    holds_rows = True

    def __init__(self, batches: list[Batch], rank: int, threads: int) -> None:
        super().__init__(batches.__iter__, rank)
        self._crew = _core.Crew(threads)
        self._sums: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._reached: tuple[int, int] | None = None
        #: Hands a reply to the call that waits for one.
        self.send: Callable[[Reply], Any]

    def batches(self) -> Iterator[Batch]:
        for batch in super().batches():
            self._check()
            yield batch

    def _check(self) -> None:
        if self._crew.is_cancelled:
            raise KeyboardInterrupt

    def relay(self, values: Array) -> Array:
        self.send(Reply(addends=values.tobytes(), progress=self._reached))
        sums = self._sums.get()
        self._check()
        return np.frombuffer(sums, np.uint64).copy()

    def receive(self, sums: bytes) -> None:
        self._sums.put(sums)

    def run(self, task: Callable[[Site], Any]) -> None:
        self.progress = lambda *reached: setattr(self, "_reached", reached)
        try:
            result = self._crew.run(partial(task, self), self._crew.threads)
            self.send(Reply(result, progress=self._reached))
        except BaseException as error:
            self.send(Reply(error=error))
        finally:
            self.progress = self._reached = None

    def cancel(self) -> None:
        self._crew.cancel()
        self.receive(b"")
        self.kept.clear()


class Host:
    """Each task has a thread of its own, so that the worker stays free to hear `stop`."""

    def __init__(self, partitions: list[Partition], rank: int, threads: int) -> None:
        self._site = _WorkerSite([assemble(*it) for it in partitions], rank, threads)
        # Dask drops the actor of a client that has died.
        weakref.finalize(self, self._site.cancel)

    async def _reply_to(self, action: Callable[[], None]) -> Reply:
        loop = asyncio.get_running_loop()
        replies: asyncio.Queue[Reply] = asyncio.Queue()
        self._site.send = lambda reply: loop.call_soon_threadsafe(replies.put_nowait, reply)
        action()
        return await replies.get()

    async def start(self, task: Callable[[Site], Any]) -> Reply:
        thread = threading.Thread(None, self._site.run, "ironfit", [task], daemon=True)
        return await self._reply_to(thread.start)

    async def resume(self, sums: bytes) -> Reply:
        return await self._reply_to(partial(self._site.receive, sums))

    async def stop(self) -> None:
        self._site.cancel()
