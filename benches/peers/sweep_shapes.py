"""The inputs of the sweep. Each differs from the base in one respect."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
from datasets import Split, as_arrays


class Rows(NamedTuple):
    """A method's training rows in the base shape, and in the tall one."""

    base: int
    tall: int


@dataclass(frozen=True)
class Shape:
    name: str
    rows: Callable[[Rows], int] = lambda it: it.base
    n_columns: int = 20
    n_classes: int = 2
    #: The share of values that are not zero.
    density: float = 1
    form: Callable[[Any], Any] = lambda X: X
    n_jobs: int = -1
    #: The cap on our SIMD level. The peers have none, so their times are those of the base.
    simd: str = ""
    #: Whether the fitted model differs from the base's, so that storing it is worth timing.
    stores: bool = False


def _names(X: Any) -> list[str]:
    return [f"x{at}" for at in range(X.shape[1])]


SHAPES = {
    it.name: it
    for it in [
        Shape("base", stores=True),
        Shape("tiny", lambda _: 100, stores=True),
        Shape("tall", lambda it: it.tall, stores=True),
        Shape("narrow", n_columns=5),
        Shape("wide", lambda it: min(it.base // 10, 500), 5_000, stores=True),
        Shape("f32", form=np.float32),
        Shape("column-major", form=np.asfortranarray),
        Shape("f32-column-major", form=lambda X: np.asfortranarray(X, np.float32)),
        Shape("sparse", lambda it: it.base // 2, 1_000, density=0.02, form=scipy.sparse.csr_matrix),
        Shape("pandas", form=lambda X: pd.DataFrame(X, columns=_names(X))),
        Shape("polars", form=lambda X: pl.DataFrame(X, _names(X), orient="row")),
        Shape("100-classes", lambda it: max(it.base // 4, 1_000), n_classes=100, stores=True),
        Shape("one-thread", n_jobs=1),
        Shape("avx2", simd="avx2"),
    ]
}
#: Only we run it, for the growth from here to the tall shape.
TENTH = Shape("tenth", lambda it: it.tall // 10)


@lru_cache(2)
def _draw(n_rows: int, n_columns: int, density: float) -> tuple[Any, Any]:
    """Normal columns, and a noisy score that is mostly linear in twenty of them."""
    random = np.random.default_rng(1)
    X = random.standard_normal((n_rows, n_columns))
    if density < 1:
        X *= random.random(X.shape) < density
    used = X[:, : int(20 / density)]
    score = used @ random.standard_normal(used.shape[1]) + 2 * X[:, 0] * X[:, 1]
    return X, score / score.std() + 0.4 * random.standard_normal(n_rows)


def generate(shape: Shape, rows: Rows, task: str) -> Split:
    """A quarter as many rows again are the test set."""
    n_train = shape.rows(rows)
    X, y = _draw(n_train * 5 // 4, shape.n_columns, shape.density)
    if task == "counts":
        X = np.where(X == 0, 0, np.clip(np.round(X + 1), 0, 2))
    if task == "gaps":
        X = np.where(np.random.default_rng(2).random(X.shape) < 0.1, np.nan, X)
    if task in ("classes", "counts", "rare"):
        # Every class gets rows, however few there are.
        edges = np.linspace(0, 1, shape.n_classes + 1)[1:-1] ** (0.7 if task == "rare" else 1)
        y = np.searchsorted(np.quantile(y[:n_train], edges), y)
    return as_arrays(Split(X[:n_train], X[n_train:], y[:n_train], y[n_train:]), shape.form)
