"""Waiting that ends when the workers are gone."""

import asyncio
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import CancelledError, wait
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker

#: Seconds between two looks at the workers.
_POLL = 0.25
_PENDING = object()


def worker_lost(what: str) -> RuntimeError:
    return RuntimeError(
        f"{what} during the fit, so the model was left as it was. A worker that dies has often run "
        "out of memory. Fit again when the cluster is whole."
    )


def _require(client: Client, workers: Collection[str]) -> None:
    for address in set(workers) - set(client.nthreads()):
        raise worker_lost(f"The worker at {address} was lost")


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
                raise worker_lost(f"The cluster had no worker for {patience:g} s")
        return gathering.result()
    except (KilledWorker, CancelledError) as error:
        raise worker_lost("A partition was lost") from error
    finally:
        gathering.cancel()


def call_actors(
    client: Client,
    actors: dict[str, Any],
    call: Callable[[str, Any], Any],
    meanwhile: Callable[[], None] = lambda: None,
) -> list[Any]:
    """Makes a call of the actor at each address, all at once. The first error is raised."""

    def result(pending: Any) -> Any:
        try:
            reply = pending.result(_POLL)
        except TimeoutError:
            return _PENDING
        except OSError as error:
            raise worker_lost("A worker was lost") from error
        if reply.error:
            raise reply.error
        return reply.result

    try:
        calls, results = [call(*it) for it in actors.items()], []
    except RuntimeError as error:
        raise worker_lost("A worker was lost") from error
    for pending in calls:
        while (found := result(pending)) is _PENDING:
            # This one may be waiting for the sums of one that has failed.
            for other in calls:
                if other.done():
                    result(other)
            _require(client, actors)
            meanwhile()
        results.append(found)
    return results
