"""The data of the races, each split 80/20 after a shuffle."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.model_selection import train_test_split

DATA = Path(os.environ.get("IRONFIT_DATA", Path(__file__).parents[3] / "shared" / "data"))


class Split(NamedTuple):
    X_train: Any
    X_test: Any
    y_train: Any
    y_test: Any


def split(X: Any, y: Any, seed: int = 0) -> Split:
    stratify = y if y.dtype.kind == "i" else None
    return Split(*train_test_split(X, y, test_size=0.2, random_state=seed, stratify=stratify))


def table(name: str, *, classify: bool, drop: tuple[str, ...] = ()) -> tuple[Any, Any]:
    """A real table with its text as categories, the only form that every peer takes."""
    X = pd.read_parquet(DATA / "tables" / f"{name}.parquet").dropna(subset="target")
    y = X.pop("target")
    X = X.drop(columns=list(drop))
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return X, pd.factorize(y, sort=True)[0] if classify else y.to_numpy(float)


def nonlinear(
    n_train: int, n_columns: int, n_classes: int = 2, dtype: Any = float
) -> tuple[Any, Any]:
    """Normal columns, with a noisy nonlinear target cut into classes of equal size, if any."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_train * 5 // 4, n_columns), dtype=dtype)
    score = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + np.abs(X[:, 3]) + 0.3 * X[:, 4:16].sum(axis=1)
    score = score + random.standard_normal(len(X))
    if not n_classes:
        return X, score
    return X, np.searchsorted(np.quantile(score, np.arange(1, n_classes) / n_classes), score)


def words(n_train: int, n_words: int, per_row: int) -> tuple[Any, Any]:
    """Counts of words with Zipf frequencies, and a label from a linear score."""
    random = np.random.default_rng(0)
    n_rows = n_train * 5 // 4
    frequencies = 1 / np.arange(1, n_words + 1)
    columns = random.choice(n_words, n_rows * per_row, p=frequencies / frequencies.sum())
    rows = np.repeat(np.arange(n_rows), per_row)
    X = scipy.sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape=(n_rows, n_words))
    score = X @ random.standard_normal(n_words)
    return X, (score + random.standard_normal(n_rows) > np.median(score)).astype(int)


def real(name: str, *, classify: bool, drop: tuple[str, ...] = ()) -> Callable[[], Split]:
    return lambda: split(*table(name, classify=classify, drop=drop))


def as_arrays(data: Split, convert: Callable[[Any], Any]) -> Split:
    return data._replace(X_train=convert(data.X_train), X_test=convert(data.X_test))


def letter() -> Split:
    return as_arrays(real("letter", classify=True)(), partial(np.ascontiguousarray, dtype=float))


def numeric(name: str, *, classify: bool, one_hot: bool = False) -> Callable[[], Split]:
    """A real table with numbered or one-hot categories and no gaps, as every peer can take it."""

    def load() -> Split:
        X, y = table(name, classify=classify)
        codes = {column: X[column].cat.codes for column in X.select_dtypes("category")}
        X = pd.get_dummies(X, dtype=float) if one_hot else X.assign(**codes)
        return split(np.ascontiguousarray(X.fillna(X.median()), float), y)

    return load


def linear(
    n_train: int, n_columns: int, correlation: float = 0, n_classes: int = 0, n_true: int = 20
) -> tuple[Any, Any]:
    """Normal columns, each correlated with the one before, and a noisy linear target."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_columns, n_train * 5 // 4))
    for column in range(1, n_columns if correlation else 0):
        X[column] = correlation * X[column - 1] + np.sqrt(1 - correlation**2) * X[column]
    true = random.permutation(n_columns)[:n_true]
    scores = random.standard_normal((max(1, n_classes), len(true))) @ X[true]
    scores += 0.5 * scores.std() * random.standard_normal(scores.shape)
    return np.ascontiguousarray(X.T), scores.argmax(axis=0) if n_classes else scores[0]
