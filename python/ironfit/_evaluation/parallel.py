"""Runs the fits of an evaluation: ours on threads, and other libraries' or a cluster's through
joblib."""

import contextvars
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import sklearn
from joblib.parallel import get_active_backend
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from .. import _core
from .. import _params as check
from .._base import Estimator
from .._messages import progress_bar

#: Seconds within which a whole job ends sooner without further threads, or without processes.
_QUICK_FOR_THREADS, _QUICK_FOR_PROCESSES = 0.001, 0.03


def is_own(model: Any) -> bool:
    """Whether every learner in a model is ironfit's, and so lets go of the GIL."""
    if isinstance(model, Pipeline):
        return is_own(model.steps[-1][1])
    return isinstance(model, Estimator) and all(map(is_own, model._learners()))


def _on_threads[Result](
    task: Callable[[int], Result], count: int, crew: _core.Crew, note_done: Callable[[], None]
) -> list[Result]:
    results: dict[int, Result] = {}
    errors: list[BaseException] = []
    waiting, is_over, config = iter(range(count)), threading.Event(), sklearn.get_config()

    def work() -> None:
        try:
            for at in waiting:
                if crew.is_cancelled:
                    raise KeyboardInterrupt
                # Tasks that are too few for the cores get several each.
                n_sharing = (
                    count % crew.threads if at >= count - count % crew.threads else crew.threads
                )
                results[at] = crew.run(partial(task, at), crew.threads // n_sharing)
                note_done()
        except BaseException as error:
            errors.append(error)
            crew.cancel()

    def help_out() -> None:
        if not is_over.wait(_QUICK_FOR_THREADS):
            with sklearn.config_context(**config):
                work()

    helpers = [
        threading.Thread(target=contextvars.copy_context().run, args=[help_out], daemon=True)
        for _ in range(min(crew.threads, count) - 1)
    ]
    try:
        for helper in helpers:
            helper.start()
        work()
        is_over.set()
        for helper in helpers:
            helper.join()
    finally:
        is_over.set()
        crew.cancel()
    if errors:
        raise errors[0]
    return [results[at] for at in range(count)]


def _through_joblib[Result](
    task: Callable[[int], Result],
    count: int,
    n_jobs: int,
    is_small: bool,
    note_done: Callable[[], None],
) -> list[Result]:
    results: list[Result] = []
    start = time.perf_counter()
    while (
        is_small
        and len(results) < count
        and (time.perf_counter() - start) * count <= _QUICK_FOR_PROCESSES * max(len(results), 1)
    ):
        results.append(task(len(results)))
        note_done()
    if rest := range(len(results), count):
        for result in Parallel(n_jobs, return_as="generator")(delayed(task)(at) for at in rest):
            results.append(result)
            note_done()
    return results


def run_all[Result](
    task: Callable[[int], Result],
    count: int,
    are_own: bool,
    is_small: bool,
    n_jobs: Any,
    verbose: Any = 0,
) -> list[Result]:
    """`task` of each number below `count`, in order. The first error is raised, and ends the
    rest."""
    crew, done = _core.Crew(check.jobs(n_jobs)), iter(range(1, count + 1))
    with progress_bar(check.verbosity(verbose), "Fitting", "fit") as report:
        lock = threading.Lock()

        def note_done() -> None:
            if report:
                with lock:
                    report(next(done), count)

        if type(get_active_backend()[0]).__name__ == "DaskDistributedBackend":
            return _through_joblib(task, count, -1 if n_jobs is None else n_jobs, False, note_done)
        if are_own or crew.threads == 1 or count == 1:
            return _on_threads(task, count, crew, note_done)
        return _through_joblib(task, count, crew.threads, is_small, note_done)
