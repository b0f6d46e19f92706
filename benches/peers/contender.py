"""Times one contender in one race, in a process of its own, and prints the result as JSON."""

import gc
import json
import re
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Split
from sklearn.metrics import log_loss, root_mean_squared_error
from suites import RACES


def timed(call: Callable[[], Any], seconds: float) -> list[float]:
    """The quartiles of as many runs as fit in `seconds`, and of three unless they are slow."""
    times: list[float] = []
    while sum(times) < (5 if len(times) < 3 else seconds):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return list(np.quantile(times, [0.25, 0.5, 0.75]))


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


def measure(race_name: str, contender: str) -> dict[str, Any]:
    race = next(race for race in RACES if race.name == race_name)
    data = race.load()
    classify = data.y_train.dtype.kind == "i"
    model = race.contenders[contender](classify)
    # These first calls are also the warm-up.
    start = time.perf_counter()
    memory = peak_growth(lambda: model.fit(data.X_train, data.y_train))
    first = time.perf_counter() - start
    # These two compile or import themselves on the first call.
    is_slow = first > 5 and contender not in ("skglm", "PyTorch")
    fit = [first] * 3 if is_slow else timed(lambda: model.fit(data.X_train, data.y_train), 1)
    is_rate = bool(classify and race.counts_errors)
    explained = explainer(model, data.X_test[:500]) if race.explains else None
    predict, row = (
        getattr(model, "predict", None) or getattr(model, "transform", None),
        data.X_test[:1],
    )
    if predict:
        predict(row)
    if race.objective:
        loss = race.objective(model, data)
    else:
        loss = 1 - model.score(data.X_test, data.y_test) if is_rate else loss_of(model, data)
    return {
        "fit": fit,
        "predict": predict and timed(lambda: predict(data.X_test), 0.3),
        "one row": predict and timed(lambda: predict(row), 0.1),
        "loss": loss,
        "is_rate": is_rate,
        "explain": explained and timed(explained, 0.2),
        "memory": memory,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(*sys.argv[1:])))
