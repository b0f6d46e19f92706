"""Why a model errs: bias, variance and noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _params as check
from .._input import Schema, open_source, read_labels, read_numbers
from .._input.targets import encode_labels
from .._tables import Tabular
from .._types import Array
from .data import Data, kind_of
from .evaluate import name_of
from .folds import Trial, stacked
from .result import show
from .splits import Bootstrap, Plan, make_plan


@dataclass(frozen=True, repr=False, eq=False)
class BiasVariance(Tabular):
    """The result of `bias_variance`. It prints as a table.

    Attributes
    ----------
    loss : float
        The mean squared error, or the error rate. It is the sum of the next three.
    bias : float
        What the mean or commonest prediction loses beyond the noise: for numbers, the squared bias.
    variance : float
        What single fits lose beyond that. For classes it is the net variance, which is negative
        if a fit that strays from the commonest prediction is more often right for it.
    noise : float or None
        What the best possible prediction loses. If that is unknown, it is part of `bias`.
    spread : float
        The loss of single fits against the mean or commonest prediction.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import LinearRegression, bias_variance
    >>> parts = bias_variance(LinearRegression(), *load_diabetes(return_X_y=True))
    >>> parts.bias > 10 * parts.variance
    True
    """

    model: str
    kind: str
    bias: float
    variance: float
    noise: float | None
    spread: float

    @property
    def loss(self) -> float:
        return self.bias + self.variance + (self.noise or 0.0)

    def _layout(self) -> tuple[str, list[list[str]], list[str]]:
        parts = {
            "bias + noise" if self.noise is None else "bias": self.bias,
            "variance": self.variance,
            "noise": self.noise,
            "loss": self.loss,
        }
        rows = [[name, show(it)] for name, it in parts.items() if it is not None]
        note = (
            "Bias and noise are reported together. To separate them, give truth or noise, or "
            "repeat rows of X."
        )
        return self.model, [["", f"{self.kind} loss"], *rows], [note] * (self.noise is None)


def _repeats(X: Any) -> Array | None:
    """A number for each row, which is the same for equal rows."""
    if len(getattr(X, "shape", ())) != 2 or hasattr(X, "nnz"):
        return None
    values = Schema.learn(open_source(X))[1][0]
    rows = np.column_stack(values) if isinstance(values, list) else values
    rows = np.ascontiguousarray(np.where(np.isnan(rows), np.inf, rows + 0.0))
    codes: Array = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_inverse=True)[1]
    return codes


def _noise_of_repeats(data: Data) -> float | None:
    """The scatter of y among equal rows, if they are so many that they speak for the rest."""
    if (groups := _repeats(data.X)) is None:
        return None
    sizes = np.bincount(groups)
    is_telling = sizes >= (2 if data.codes is None else 10)
    n_telling = int(sizes[is_telling].sum())
    if n_telling < max(20, data.n_rows / 2):
        return None
    if data.codes is None:
        shifted = data.y - data.y[0]
        deviations = shifted - (np.bincount(groups, shifted) / sizes)[groups]
        return float(deviations @ deviations / (data.n_rows - len(sizes)))
    pairs, counts = np.unique(np.c_[groups, data.codes], axis=0, return_counts=True)
    commonest = np.zeros(len(sizes), int)
    np.maximum.at(commonest, pairs[:, 0], counts)
    return float(1 - commonest[is_telling].sum() / n_telling)


def bias_variance(
    model: Any,
    X: Any,
    y: Any,
    *,
    loss: str | None = None,
    truth: Any = None,
    noise: float | None = None,
    n_rounds: int = 100,
    test_size: float = 0.25,
    groups: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> BiasVariance:
    """Split a model's loss on held-out rows, over fits to bootstrap samples of the other rows.

    Parameters
    ----------
    model : estimator
    X, y : table, and its target
    loss : "squared", "0-1" or None, default=None
        It follows from the model: the first is for a regressor, and the second for a classifier.
    truth : callable, array-like or None, default=None
        The best possible prediction for each row, or a function of X that gives it.
    noise : float or None, default=None
        The loss of that prediction: the variance of y about it, or its error rate. Without either,
        it is measured if most rows of X are repeated.
    n_rounds : int, default=100
    test_size, groups, random_state, n_jobs, verbose
        As in `evaluate`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import DecisionTreeRegressor, LinearRegression, bias_variance
    >>> X, y = load_diabetes(return_X_y=True)
    >>> tree = bias_variance(DecisionTreeRegressor(), X, y)
    >>> tree.variance > 10 * bias_variance(LinearRegression(), X, y).variance
    True
    """
    data = Data.read(kind := kind_of(model), X, y, groups=groups)
    if kind not in ("classifier", "regressor") or np.ndim(data.y) != 1:
        raise ValueError("bias_variance needs a classifier or a regressor, and one target.")
    name = "squared" if kind == "regressor" else "0-1"
    check.choice("loss", loss or name, [name], f" for a {kind}")
    if truth is not None and noise is not None:
        raise ValueError("Give truth or noise, not both.")
    noise = (
        None
        if noise is None
        else check.real("noise", noise, "[0, inf)" if name == "squared" else "[0, 1]")
    )
    (train, test), seed = (
        make_plan("holdout", data, random_state, test_size).split(0),
        check.seed(random_state),
    )
    bootstrap = Bootstrap(
        check.integer("n_rounds", n_rounds, 2), stratify=data.codes is not None, random_state=seed
    )
    draws = bootstrap.split(
        train, data.y[train], None if data.group_codes is None else data.group_codes[train]
    )
    plan = Plan("folds", [(train[rows], test) for rows, _ in draws])
    predicted = stacked(Trial(model, data, plan, ["predict"]).run(n_jobs, verbose), "predict")

    def read(values: Any, n_rows: int, argument: str) -> Array:
        if data.classes is None:
            return read_numbers(values, n_rows, argument)
        return encode_labels(data.classes, *read_labels(values, n_rows, argument), argument)

    def between(a: Array, b: Array) -> float:
        return float(np.mean((a - b) ** 2 if data.classes is None else a != b))

    predicted, seen = (
        read(predicted, len(predicted), "A prediction").reshape(n_rounds, -1),
        read(data.y, data.n_rows, "y"),
    )
    main = (
        predicted.mean(axis=0)
        if data.classes is None
        else np.array([(predicted == it).sum(axis=0) for it in range(len(data.classes))]).argmax(
            axis=0
        )
    )
    spread, own = between(predicted, main), between(main, seen[test])
    if truth is not None:
        best = read(truth(X) if callable(truth) else truth, data.n_rows, "truth")
        noise = between(best[test], seen[test])
        # For numbers the truth gives the bias directly, free of the test rows' noise.
        own = noise + between(main, best[test]) if data.classes is None else own
    elif noise is None:
        noise = _noise_of_repeats(data)
    variance = spread if data.classes is None else between(predicted, seen[test]) - own
    # The best prediction cannot lose more than this one was seen to.
    noise = None if noise is None else min(noise, own)
    return BiasVariance(name_of(model), name, own - (noise or 0.0), variance, noise, spread)
