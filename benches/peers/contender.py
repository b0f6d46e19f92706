"""One contender in one race. It answers each line of its input with a line of JSON."""

import gc
import json
import os
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from datasets import Split
from sklearn.metrics import log_loss, root_mean_squared_error
from suites import RACES


def timed(call: Callable[[], Any], seconds: float) -> list[float]:
    """The times of as many runs as fit in `seconds`, and of at least one."""
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        call()
        times.append(time.perf_counter() - start)
    return times


def peak_growth(call: Callable[[], Any]) -> float | None:
    """How far resident memory rises during a call, in bytes. Only Linux can reset the peak."""
    if sys.platform != "linux":
        call()
        return None

    def status(name: str) -> float:
        return 1024.0 * int(
            re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        )

    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    call()
    return status("VmHWM") - before


def loss_of(model: Any, data: Split) -> float:
    if data.y_test.dtype.kind == "i":
        return log_loss(data.y_test, model.predict_proba(data.X_test))
    return root_mean_squared_error(data.y_test, model.predict(data.X_test))


def explainer(model: Any, X: Any) -> Callable[[], Any] | None:
    if hasattr(model, "explain"):
        return lambda: model.explain(X)
    return (lambda: model.predict(X, pred_contrib=True)) if hasattr(model, "booster_") else None


def answers(race_name: str, contender: str) -> Iterator[Any]:
    """That it is ready; then what the first fit shows; then the times that each line asks for."""
    race = next(race for race in RACES if race.name == race_name)
    data = race.load()
    classify = data.y_train.dtype.kind == "i"
    model = race.contenders[contender](classify)
    yield None
    sys.stdin.readline()
    # These first calls are also the warm-up.
    calls: dict[str, Any] = {"fit": lambda: model.fit(data.X_train, data.y_train)}
    first: list[float] = []
    memory = peak_growth(lambda: first.extend(timed(calls["fit"], 0)))
    if race.explains and (explained := explainer(model, data.X_test[:500])):
        calls["explain"] = explained
    if predict := getattr(model, "predict", None) or getattr(model, "transform", None):
        row = data.X_test[:1]
        calls |= {"predict": lambda: predict(data.X_test), "one row": lambda: predict(row)}
        predict(row)
    is_rate = bool(classify and race.counts_errors)
    if race.objective:
        loss = race.objective(model, data)
    else:
        loss = 1 - model.score(data.X_test, data.y_test) if is_rate else loss_of(model, data)
    yield {"first": first[0], "calls": [*calls], "loss": loss, "is_rate": is_rate, "memory": memory}
    for name, seconds in map(json.loads, sys.stdin):
        yield timed(calls[name], seconds)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # Some peers print as they work.
    with open(os.dup(1), "w") as out:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        for answer in answers(*sys.argv[1:]):
            print(json.dumps(answer), file=out, flush=True)
