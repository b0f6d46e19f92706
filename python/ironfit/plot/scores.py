"""Charts of evaluations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from .. import _evaluation
from .. import _params as check
from .._evaluation import Comparison, Evaluation
from .._evaluation.comparison import BASELINE
from .._evaluation.data import Data, kind_of
from .._evaluation.evaluate import run_plan
from .._evaluation.metrics import read_metrics
from .._evaluation.splits import Plan, make_plan
from .._types import Array
from ._axes import axes, named_rows, places, plain


def comparison(result: Comparison, *, ax: Any = None) -> Any:
    """Each model's score and 95% interval, from `compare`.

    Parameters
    ----------
    result : Comparison
    ax : matplotlib Axes or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import LinearRegression, compare, plot
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ax = plot.comparison(compare({"line": LinearRegression()}, X, y))
    """
    ax, p_values = named_rows(ax, list(result.results)), result.p_values
    labels = {"C0": "best, or not clearly worse", "C1": "worse (p < 0.05)"}
    for row, (name, evaluation) in enumerate(result.results.items()):
        first = evaluation._measures[0]
        colour = "grey" if name == BASELINE else "C0" if p_values[name] >= 0.05 else "C1"
        ax.hlines(row, *first.interval, color=colour)
        ax.plot(first.mean, row, "o", color=colour, label=labels.pop(colour, None))
    ax.set_xlabel(f"{plain(result.metric)}, with its 95% interval")
    ax.grid(axis="x", alpha=0.3)
    ax.legend(frameon=False)
    return ax


def _score_lines(ax: Any, at: Any, results: list[Evaluation]) -> Any:
    measures = [it._measures[0] for it in results]
    ax.plot(
        at, [it.mean for it in measures], "o-", color="C0", label="held out, with its 95% interval"
    )
    ax.fill_between(
        at, *np.transpose([it.interval for it in measures]), color="C0", alpha=0.2, linewidth=0
    )
    ax.plot(at, [it.train_scores.mean() for it in measures], "o--", color="C1", label="training")
    ax.set_ylabel(plain(measures[0].name))
    ax.legend(frameon=False)
    return ax


def _shuffled(data: Data, rows: Array, random: np.random.Generator) -> Array:
    """In an order of which every beginning keeps the classes' shares."""
    rows = random.permutation(rows)
    if data.codes is None:
        return rows
    codes = data.codes[rows]
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    depth = (np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[codes[order]]) / sizes[codes[order]]
    return rows[order[np.argsort(depth, kind="stable")]]


def learning_curve(
    model: Any,
    X: Any,
    y: Any,
    shares: Sequence[float] = (0.1, 0.25, 0.5, 0.75, 1.0),
    *,
    cv: Any = 5,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    ax: Any = None,
) -> Any:
    """Scores against the number of training rows.

    Parameters
    ----------
    model, X, y, cv, scoring, groups, sample_weight, random_state, n_jobs
        As in `evaluate`.
    shares : list of floats, default=(0.1, 0.25, 0.5, 0.75, 1.0)
        Of each training set.
    ax : matplotlib Axes or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import LinearRegression, plot
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ax = plot.learning_curve(LinearRegression(), X, y)
    """
    data = Data.read(kind_of(model), X, y, sample_weight, groups)
    random = np.random.default_rng(check.seed(random_state))
    plan, results, sizes = make_plan(cv, data, random_state), [], []
    if plan.listed is None or plan.scheme == "bootstrap":
        raise ValueError("A learning curve needs folds or a holdout as cv.")
    splits = [(_shuffled(data, train, random), test) for train, test in plan.listed]
    for share in check.reals("shares", shares, "(0, 1]"):
        cut = [
            (np.sort(train[: max(1, round(share * len(train)))]), test) for train, test in splits
        ]
        results.append(
            run_plan(model, data, Plan(plan.scheme, cut), read_metrics(scoring, model), n_jobs, 0)
        )
        sizes.append(np.mean([len(train) for train, _ in cut]))
    ax = axes(ax)
    return _score_lines(ax, places(ax, sizes, "training rows"), results)


def _with(model: Any, parameter: str, values: Sequence[Any]) -> list[Any]:
    return [clone(model).set_params(**{parameter: value}) for value in values]


def validation_curve(
    model: Any,
    X: Any,
    y: Any,
    parameter: str,
    values: Sequence[Any],
    *,
    ax: Any = None,
    **options: Any,
) -> Any:
    """Scores against a parameter.

    Parameters
    ----------
    model, X, y, **options
        As in `evaluate`.
    parameter : str
    values : list
    ax : matplotlib Axes or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import Ridge, plot
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ax = plot.validation_curve(Ridge(), X, y, "alpha", [0.01, 0.1, 1])
    """
    results = [_evaluation.evaluate(it, X, y, **options) for it in _with(model, parameter, values)]
    ax = axes(ax)
    return _score_lines(ax, places(ax, values, parameter), results)


def bias_variance(
    model: Any,
    X: Any,
    y: Any,
    parameter: str,
    values: Sequence[Any],
    *,
    ax: Any = None,
    **options: Any,
) -> Any:
    """The parts of the loss against a parameter.

    Parameters
    ----------
    model, X, y, **options
        As in `ironfit.bias_variance`.
    parameter : str
    values : list
    ax : matplotlib Axes or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import DecisionTreeRegressor, plot
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ax = plot.bias_variance(DecisionTreeRegressor(), X, y, "max_depth", [1, 3, 6])
    """
    models = _with(model, parameter, values)
    results, ax = [_evaluation.bias_variance(it, X, y, **options) for it in models], axes(ax)
    at, has_noise = places(ax, values, parameter), results[0].noise is not None
    for part in ["loss", "bias", "variance"] + ["noise"] * has_noise:
        ax.plot(
            at,
            [getattr(it, part) for it in results],
            "o-",
            label="bias + noise" if part == "bias" and not has_noise else part,
        )
    ax.set_ylabel(f"{results[0].kind} loss")
    ax.legend(frameon=False)
    return ax
