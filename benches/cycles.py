"""Fits, predicts and pickles every estimator in turn, and fails if the process's memory grows.

Usage: cycles.py [number of cycles]
"""

import gc
import pickle
import resource
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import ironfit
import numpy as np
import pandas as pd
from sklearn.base import is_regressor

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from subjects import ESTIMATORS, new

#: The allocator's own drift stays below this. In 10,000 cycles, one estimator that leaked its
#: copy of X would exceed it.
MOST_GROWTH = 1_000_000

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.integers(0, 5, (200, 6)).astype(float)).add_prefix("x")
Y = X["x0"] + X["x1"] + RANDOM.standard_normal(200)
WORDS = X.astype(str).to_numpy().tolist()


def cycle_of(model: object, *data: object) -> Callable[[], object]:
    methods = ("predict", "transform", "kneighbors", "score_samples")
    name = next(it for it in methods if hasattr(model, it))
    return lambda: getattr(pickle.loads(pickle.dumps(model.fit(*data))), name)(data[0])


def cycles() -> list[Callable[[], object]]:
    models = [new(kind) for kind in ESTIMATORS]
    return [
        *(cycle_of(it, X, Y if is_regressor(it) else Y > 4) for it in models),
        cycle_of(ironfit.CRF(), WORDS, WORDS),
        cycle_of(ironfit.HMMTagger(), WORDS, WORDS),
        cycle_of(ironfit.CategoricalHMM(2, n_iter=20), X[["x0"]]),
        cycle_of(ironfit.GaussianHMM(2, n_iter=20), X),
        cycle_of(ironfit.BayesianNetwork(), X),
        lambda: ironfit.curve_fit(lambda x, a, b: a + b * x, X["x0"], Y).predict(X["x1"]),
        lambda: ironfit.least_squares(lambda it: it[0] * X["x0"].to_numpy() - Y, [1.0]),
    ]


def resident() -> int:
    """In bytes, on Linux."""
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def main(n_cycles: int = 10_000) -> None:
    warnings.simplefilter("ignore")
    every, sizes = cycles(), []
    # The first thousand fill caches and the allocator's pools.
    for at in range(-1000, n_cycles + 1):
        every[at % len(every)]()
        if at >= 0 and at % (n_cycles // 10) == 0:
            sizes.append(resident())
            print(f"{at:>7} cycles {sizes[-1] / 1e6:8.2f} MB", flush=True)
    if sizes[-1] - sizes[0] > MOST_GROWTH:
        sys.exit(f"Memory grew by {(sizes[-1] - sizes[0]) / 1e6:.1f} MB.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
