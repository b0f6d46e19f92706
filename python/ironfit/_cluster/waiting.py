"""Waiting that ends when the workers are gone."""

import asyncio
import time
from collections.abc import Collection, Sequence
from concurrent.futures import CancelledError, wait
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker

#: Seconds between two looks at the workers.
_POLL = 0.25


class WorkerLostError(RuntimeError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} during the fit, so the model was left as it was. A worker that dies has "
            "often run out of memory. Fit again when the cluster is whole."
        )


def _require(client: Client, workers: Collection[str]) -> None:
    for address in set(workers) - set(client.nthreads()):
        raise WorkerLostError(f"The worker at {address} was lost")


async def _gather(client: Client, futures: Sequence[Future]) -> list[Any]:
    results: list[Any] = await client.gather(list(futures), asynchronous=True)
    return results


def wait_for(client: Client, futures: Sequence[Future], workers: Collection[str] = ()) -> list[Any]:
    """Their results. Dask computes lost work again, unless it was bound to one of `workers`."""
    patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    last_seen = time.monotonic()
    gathering = asyncio.run_coroutine_threadsafe(_gather(client, futures), client.loop.asyncio_loop)
    try:
        while not wait([gathering], _POLL).done:
            _require(client, workers)
            if client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() > last_seen + patience:
                raise WorkerLostError(f"The cluster had no worker for {patience:g} s")
        return gathering.result()
    except (KilledWorker, CancelledError) as error:
        raise WorkerLostError("A partition was lost") from error
    finally:
        gathering.cancel()


def call_actors(client: Client, actors: dict[str, Any], method: str, argument: Any) -> list[Any]:
    """Calls a method of the actor at each address, all at once."""
    try:
        calls = [getattr(actor, method)(argument) for actor in actors.values()]
        results = []
        for call in calls:
            while True:
                try:
                    results.append(call.result(_POLL))
                    break
                except TimeoutError:
                    _require(client, actors)
    except WorkerLostError:
        raise
    except (OSError, RuntimeError) as error:
        raise WorkerLostError("A worker was lost") from error
    return results
