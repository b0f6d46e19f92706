"""Data larger than memory, and on a local Dask cluster. Each figure has a process of its own."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from report import duration, markdown, rewrite

PART_ROWS = 250_000
ROUNDS = 30


def part(seed: int, n_columns: int, n_rows: int = PART_ROWS) -> tuple[Any, dict[str, Any]]:
    """Correlated columns, with a linear target, its noisy sign and a nonlinear label."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    X[:, 1:] += 0.5 * X[:, :-1]
    line = X @ np.cos(np.arange(n_columns)) / 3
    bent = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.abs(X[:, 3]) - 1.3 + line
    noise = random.logistic(size=n_rows)
    return X, {"number": line + noise, "sign": 1 * (line > noise), "bent": 1 * (bent > noise)}


def loss_of(model: Any, n_columns: int, target: str, names: list[str] | None = None) -> float:
    import pandas
    from sklearn.metrics import log_loss, mean_squared_error

    X, targets = part(10**6, n_columns)
    X = X if names is None else pandas.DataFrame(X, columns=names)
    if target == "number":
        return mean_squared_error(targets[target], model.predict(X))
    return log_loss(targets[target], model.predict_proba(X))


def ours(target: str, rounds: int = ROUNDS) -> Any:
    import ironfit

    booster = ironfit.GradientBoostingClassifier(n_estimators=rounds, max_leaf_nodes=63)
    models = {"number": ironfit.LinearRegression(), "sign": ironfit.LogisticRegression()}
    return models.get(target, booster)


def write(folder: Path, n_parts: int, n_columns: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    folder.mkdir()
    for at in range(n_parts):
        X, targets = part(at, n_columns)
        table = pa.table({f"x{j}": X[:, j] for j in range(n_columns)} | targets)
        pq.write_table(table, folder / f"{at}.parquet", use_dictionary=False)


def peak_memory() -> float:
    return 1024.0 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def stream(folder: str, target: str, n_columns: int) -> dict[str, float]:
    import ironfit
    from ironfit._batches.sites import Site

    names, passes, batches = [f"x{j}" for j in range(n_columns)], [], Site.batches
    Site.batches = lambda site: passes.append(1) or batches(site)
    # So that both sizes are read from the file cache, with no writing going on.
    os.sync()
    for path in Path(folder).iterdir():
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass
    start = time.perf_counter()
    model = ironfit.fit_batches(ours(target, 20), folder, target, columns=names)
    found = {"seconds": time.perf_counter() - start, "memory": peak_memory(), "passes": len(passes)}
    return found | {"loss": loss_of(model, n_columns, target, names)}


def peer(name: str, target: str) -> Callable[[Any, Any], Any]:
    if name.startswith("ironfit"):
        import ironfit.dask

        return lambda X, y: ironfit.dask.fit(ours(target), X, y)
    if name.startswith("LightGBM"):
        from lightgbm import DaskLGBMClassifier

        model = DaskLGBMClassifier(n_estimators=ROUNDS, num_leaves=63, verbose=-1)
        return lambda X, y: model.fit(X, y).to_local()
    from dask_ml import linear_model

    kind = linear_model.LinearRegression if target == "number" else linear_model.LogisticRegression
    return kind(solver=name.split()[-1]).fit


def count_traffic() -> None:
    """On a worker, starts a list of the bytes in each sum that it relays, and a zero for each
    task."""
    import ironfit
    from ironfit._cluster.actor import _WorkerSite as Site

    if not hasattr(ironfit, "sent"):
        relay, run = Site.relay, Site.run
        Site.relay = lambda site, values: ironfit.sent.append(values.nbytes) or relay(site, values)
        Site.run = lambda site, task: ironfit.sent.append(0) or run(site, task)
    ironfit.sent = []


def distribute(name: str, target: str, n_columns: int, n_parts: int) -> dict[str, float]:
    import dask.array as da
    from distributed import Client, wait

    def placed(at: int, values: Any) -> Any:
        future = client.scatter(values, workers=[workers[at % 2]], hash=False)
        return da.from_delayed(future, values.shape, values.dtype)

    settings = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": 50}
    with Client(host="127.0.0.1", dashboard_address=None, **settings) as client:
        workers, parts = list(client.nthreads()), (part(at, n_columns) for at in range(n_parts))
        pairs = [(placed(at, X), placed(at, y[target])) for at, (X, y) in enumerate(parts)]
        X, y = client.persist([da.concatenate(it) for it in zip(*pairs, strict=True)])
        wait([X, y])
        fit, times = peer(name, target), []
        # The workers import the library, and dask-ml compiles itself.
        few = client.persist([it[PART_ROWS - 2_000 : PART_ROWS + 2_000] for it in (X, y)])
        fit(*few)
        while sum(times) < 2:
            client.run(count_traffic)
            start = time.perf_counter()
            model = fit(X, y)
            times.append(time.perf_counter() - start)
        found = {"seconds": float(np.median(times)), "loss": loss_of(model, n_columns, target)}
        sent = max(client.run(lambda: vars(sys.modules["ironfit"])["sent"]).values(), key=len)
        return found | {"trips": len(sent), "bytes": sum(sent)}


def apart(*arguments: Any) -> dict[str, float]:
    print(*arguments, file=sys.stderr)
    command = [sys.executable, __file__, json.dumps(arguments)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(printed.splitlines()[-1])


TITLES = {"number": "least squares", "sign": "logistic regression", "bent": "boosting"}


def out_of_core() -> str:
    rows = []
    for n_columns, n_parts, cap, targets in (50, 40, 1, ["number", "sign"]), (28, 80, 2, ["bent"]):
        with tempfile.TemporaryDirectory() as scratch:
            whole, tenth = Path(scratch, "whole"), Path(scratch, "tenth")
            write(whole, n_parts, n_columns)
            write(tenth, n_parts // 10, n_columns)
            size = sum(it.stat().st_size for it in whole.iterdir())
            for target in targets:
                small, large = (
                    apart("stream", str(it), target, n_columns) for it in (tenth, whole)
                )
                is_over = large["memory"] > cap * 1e9
                rows.append(
                    [
                        TITLES[target] + ", 20 x 63 leaves" * (target == "bent"),
                        f"{n_parts * PART_ROWS / 1e6:g}M x {n_columns}, {size / 1e9:.1f} GB",
                        f"{large['memory'] / 1e9:.2f} GB{', **over**' * is_over} of {cap} GB",
                        *(f"{duration(it['seconds'])}, {it['passes']}" for it in (large, small)),
                        f"{large['seconds'] / small['seconds']:.1f}",
                        f"{large['loss']:.4f}",
                    ]
                )
    header = ["Model", "Parquet set", "Peak memory", "Time, passes", "A tenth of the rows"]
    return markdown([*header, "Growth", "Test loss"], rows)


def on_a_cluster() -> str:
    rows, solvers = [], ["dask-ml newton"]
    for target, n_columns, n_parts, floor, peers in [
        ("number", 50, 8, 2, solvers),
        ("sign", 50, 8, 2, solvers),
        ("bent", 28, 2, 1, ["LightGBM"]),
        ("bent", 28, 16, 1, ["LightGBM"]),
    ]:
        names = ["ironfit", *peers]
        found = {it: apart("distribute", it, target, n_columns, n_parts) for it in names}
        own, best = found["ironfit"], min(found[it]["loss"] for it in peers)
        times = [found[it]["seconds"] for it in peers if found[it]["loss"] <= 1.02 * best]
        ratio = min(times) / own["seconds"]
        lead = [
            f"{TITLES[target]}, {n_parts * PART_ROWS / 1e6:g}M x {n_columns}",
            f"{ratio:.1f}x" + f", **short of {floor}x**" * (ratio < floor),
            f"{own['trips']}" + f", {own['bytes'] / 1e6:.0f} MB summed" * bool(own["bytes"]),
        ]
        for name, it in found.items():
            first = lead if name == "ironfit" else [""] * 3
            rows.append([first[0], name, duration(it["seconds"]), f"{it['loss']:.5f}", *first[1:]])
    return markdown(["Work", "Contender", "Fit", "Test loss", "Ratio", "Round trips"], rows)


def publish() -> None:
    tables = {"Out of core": out_of_core(), "On two workers of one thread": on_a_cluster()}
    parts = [f"### {title}\n\n{it}" for title, it in tables.items()]
    print(*parts, sep="\n\n")
    rewrite(Path(__file__).parents[2] / "docs" / "performance.md", "large", parts)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job, *given = json.loads(sys.argv[1])
    print(json.dumps({"stream": stream, "distribute": distribute}[job](*given)))
