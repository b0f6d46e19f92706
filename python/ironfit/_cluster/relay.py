"""Sums that workers work out among themselves: up a tree of actors, and back down."""

import asyncio
from contextlib import suppress
from typing import Any

import numpy as np

from .._types import Array
from .waiting import worker_lost

#: How many workers send their sums to one.
FAN_IN = 3


class Relay:
    """One worker's part in them. All but `add` and `stop` runs on its event loop."""

    def __init__(self, parent: Any, n_children: int) -> None:
        # Looking up an actor's method ties its handle to this worker, which only a call can do.
        self._ask_parent = None if parent is None else parent.contribute
        self._n_children = n_children
        self._loop = asyncio.get_running_loop()
        self._inbox: asyncio.Queue[tuple[Array, asyncio.Future[Array]]] = asyncio.Queue()
        self._is_stopped = self._loop.create_future()

    async def _until_stopped(self, work: asyncio.Future[Array]) -> Array | None:
        await asyncio.wait([work, self._is_stopped], return_when=asyncio.FIRST_COMPLETED)
        return None if work.cancel() else work.result()

    async def contribute(self, values: Array) -> Array | None:
        """A child's sums go in, and those of all workers come back. None if the fit has stopped."""
        total = self._loop.create_future()
        self._inbox.put_nowait((values, total))
        return await self._until_stopped(total)

    async def _exchange(self, values: Array) -> Array:
        children = [await self._inbox.get() for _ in range(self._n_children)]
        for theirs, _ in children:
            values += theirs
        if self._ask_parent:
            try:
                values = await self._ask_parent(values)
            except (OSError, RuntimeError) as error:
                raise worker_lost("A worker was lost") from error
        for _, total in children:
            if not total.done():
                total.set_result(values)
        return values

    async def _add(self, values: Array) -> Array | None:
        return await self._until_stopped(asyncio.ensure_future(self._exchange(values)))

    def add(self, values: Array) -> Array:
        total = asyncio.run_coroutine_threadsafe(self._add(values), self._loop).result()
        if total is None:
            raise KeyboardInterrupt
        return np.require(total, requirements="A")

    def stop(self) -> None:
        """From any thread."""

        def settle() -> None:
            if not self._is_stopped.done():
                self._is_stopped.set_result(None)

        # The loop is closed if the worker is shutting down.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(settle)
