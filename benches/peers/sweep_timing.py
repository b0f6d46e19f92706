"""Times one contender on one input, through each of its methods, in a forked process."""

import logging
import multiprocessing
import os
import pickle
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import joblib
import numpy as np
from contender import explainer, peak_growth
from datasets import Split
from evaluation_races import Job, find
from races import OURS
from sweep_shapes import Shape
from sweep_subjects import Subject
from threadpoolctl import threadpool_limits

#: Seconds, after which a call is stopped and counts as having taken this long.
LIMIT = 4.0
#: Calls are repeated for this long, and thrice if they are `QUICK`, since the allocator may need
#: two to settle. A first call that takes `SLOW` is the only one.
PATIENCE, QUICK, SLOW = 0.01, 0.04, 0.25
Call = Callable[[], Any]


def _time(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _median(call: Call, first: float) -> float:
    times = [first if first > SLOW else _time(call)]
    while sum(times) < PATIENCE or (len(times) < 3 and times[0] < QUICK):
        times.append(_time(call))
    return statistics.median(times)


def _build(subject: Subject, contender: str, shape: Shape) -> Any:
    model = subject.contenders[contender]()
    if getattr(model, "random_state", 0) is None:
        model.random_state = 0
    # Processes would only slow these peers down, on inputs of this size.
    is_threaded = not type(model).__name__.endswith("CV") and "Stacking" not in subject.name
    if "n_jobs" in vars(model) and (is_threaded or shape.n_jobs == 1):
        model.n_jobs = shape.n_jobs
    return model


def _methods(model: Any, fresh: Any, data: Split, shape: Shape) -> Iterator[tuple[str, Call]]:
    X, row = data.X_test, data.X_test[:1]
    names = ("predict", "predict_proba", "transform", "kneighbors")
    methods = {it: getattr(model, it) for it in names if hasattr(model, it)}
    if "predict" in methods:
        methods.pop("kneighbors", None)
    for name, method in methods.items():
        yield name, lambda method=method: method(X)
    if methods:
        yield "one row", lambda: next(iter(methods.values()))(row)
    if explain := explainer(model, X[:100]):
        yield "explain", explain
    if hasattr(fresh, "partial_fit") and shape.name not in ("tall", "tenth"):
        classes = {"classes": np.unique(data.y_train)} if data.y_train.dtype.kind == "i" else {}
        yield "partial_fit", lambda: fresh.partial_fit(X, data.y_test, **classes)


def _storage(model: Any, contender: str, path: str) -> Iterator[tuple[str, Call]]:
    save, load = (
        (find("ironfit.save"), find("ironfit.load")) if contender == OURS else (_dump, joblib.load)
    )
    yield "pickle", lambda: pickle.loads(pickle.dumps(model, 5))
    yield "save", lambda: save(model, path)
    yield "load", lambda: load(path)


def _dump(model: Any, path: str) -> None:
    """Like `save`, it returns only once the file is on the disk."""
    with open(path, "wb") as file:
        joblib.dump(model, file)
        file.flush()
        os.fsync(file.fileno())


def _work(subject: Subject, contender: str, shape: Shape, data: Split, send: Any) -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    if shape.simd:
        os.environ["IRONFIT_SIMD"] = shape.simd
    if shape.n_jobs == 1:
        os.environ["OMP_NUM_THREADS"] = "1"
        threadpool_limits(1)
    if contender == OURS:
        # Only now, since it reads the environment as it loads.
        import ironfit  # noqa: F401
    model, first = _build(subject, contender, shape), []

    def fit() -> None:
        model.fit(data.X_train, data.y_train)
        # So that no peer defers its work.
        if hasattr(model, "kneighbors"):
            model.kneighbors(data.X_test[:100])

    send(("fit", None))
    memory = peak_growth(lambda: first.append(_time(fit)))
    send(("fit", _median(fit, first[0])))
    send(("memory", memory))
    if isinstance(model, Job):
        return
    with tempfile.TemporaryDirectory() as folder:
        calls = list(_methods(model, _build(subject, contender, shape), data, shape))
        if shape.stores:
            calls += _storage(getattr(model, "wrapped", model), contender, f"{folder}/model")
        for name, call in calls:
            send((name, None))
            try:
                send((name, _median(call, _time(call))))
            except Exception as error:
                send((name, repr(error)))
    # Fewer rows give too rough a score, and more take too long.
    if hasattr(model, "score") and 500 <= len(data.y_test) <= 2_500:
        with suppress(Exception):
            send(("score", float(model.score(data.X_test, data.y_test))))


def measure(subject: Subject, contender: str, shape: Shape, data: Split) -> dict[str, Any]:
    """Seconds by method, or the text of its error; then the fit's memory and the test score."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(False)

    def work() -> None:
        try:
            _work(subject, contender, shape, data, sender.send)
        except Exception as error:
            sender.send(("fit", repr(error)))
        # Some peers' threads take long to wind down.
        os._exit(0)

    (process := context.Process(target=work)).start()
    sender.close()
    found: dict[str, Any] = {}
    try:
        while receiver.poll(LIMIT):
            found.update([receiver.recv()])
        unfinished: Any = LIMIT
    except EOFError:
        unfinished = "The process died."
    process.kill()
    process.join()
    return {
        name: unfinished if it is None and name != "memory" else it for name, it in found.items()
    }
