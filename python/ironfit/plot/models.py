"""Charts of what a fitted model has learnt."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from .. import _core
from .. import _params as check
from .._input import (
    Schema,
    count_rows,
    indexable,
    open_source,
    read_floats,
    read_numbers,
    take_rows,
)
from .._input.fields import Category
from .._input.sources import is_pandas
from .._linear.lasso import Lasso, read_grid, read_terms
from .._nonlinear import CurveFit
from .._prepare import Balanced
from .._types import Array, Floats
from ._axes import axes, largest, named_rows, plain


def _steps(model: Any) -> list[Any]:
    """The fitted transformers and then the final estimator, however they are nested."""
    if isinstance(model, Balanced):
        return _steps(model.estimator_)
    if isinstance(model, Pipeline):
        return [it for _, step in model.steps if hasattr(step, "fit") for it in _steps(step)]
    return [model]


def _last_step(model: Any) -> tuple[Any, list[Any]]:
    """The final estimator, and the names of its columns."""
    *transformers, model = _steps(model)
    names = None
    for step in transformers:
        is_named = hasattr(step, "get_feature_names_out")
        names = step.get_feature_names_out(names) if is_named else None
    numbered = [f"x{at}" for at in range(model.n_features_in_)]
    return model, list(getattr(model, "feature_names_in_", numbered if names is None else names))


def _class_of(model: Any, label: Any) -> int:
    """The position of a label, which for two classes is by default the second."""
    labels = model.classes_.tolist()
    if label not in labels and (label is not None or len(labels) > 2):
        raise ValueError(f"label must be one of the classes {labels}.")
    return 1 if label is None else int(labels.index(label))


def loss(model: Any, *, ax: Any = None) -> Any:
    """The loss after each round of a booster, or each epoch of a network.

    Parameters
    ----------
    model : fitted booster or multilayer perceptron
    ax : matplotlib Axes or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import GradientBoostingRegressor, plot
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ax = plot.loss(GradientBoostingRegressor().fit(X, y))
    """
    model, ax = _steps(model)[-1], axes(ax)
    curves = {
        "training": model.loss_curve_ if hasattr(model, "loss_curve_") else model.train_loss_,
        "validation": getattr(model, "validation_loss_", ()),
    }
    for name, values in curves.items():
        if len(values):
            ax.plot(np.arange(1, len(values) + 1), values, label=name)
    ax.set(xlabel="epoch" if hasattr(model, "loss_curve_") else "round", ylabel="loss")
    ax.legend(frameon=False)
    return ax


def _path(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    alphas: Any = None,
    n_alphas: int = 100,
    eps: float = 1e-3,
    **parameters: Any,
) -> tuple[Schema, list[float], Floats]:
    """The penalties, and by column the coefficients of `Lasso`. `lasso_path` has no intercept."""
    model = Lasso(alpha=1.0, **parameters)
    grid = read_grid(n_alphas if alphas is None else alphas, eps, [1.0])
    with model._showing(model._run(model.tol, model.max_iter)) as run:
        schema, samples = model._samples(X, read_numbers(y, count_rows(X)), sample_weight, run)
        terms = read_terms(schema, model.penalty_factor, model.positive)
        found, rows, _, endings = _core.lasso_paths(samples, run, terms, grid, 1.0, None)
    model._check_endings(*endings)
    return schema, found, rows.reshape(len(found), -1)[:, 1:].T


def lasso_path(X: Any, y: Any, *, top: int = 8, ax: Any = None, **options: Any) -> Any:
    """Coefficients against the penalty, naming the first to enter.

    Parameters
    ----------
    X, y : table of numbers, and its target
    top : int, default=8
        How many columns to name.
    **options
        `alphas`, `n_alphas`, `eps` and `sample_weight` as in `ironfit.lasso_path`, and the
        parameters of `Lasso`. Like that, it fits an intercept unless `fit_intercept=False`.
    ax : matplotlib Axes or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import plot
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ax = plot.lasso_path(X, y, top=4)
    """
    (schema, alphas, coefficients), ax = _path(X, y, **options), axes(ax)
    spans = (coefficients != 0).sum(axis=1)
    named = [at for at in largest(spans, top).tolist() if spans[at]]
    ax.plot(
        alphas,
        coefficients[np.setdiff1d(np.flatnonzero(spans), named)].T,
        color="lightgrey",
        linewidth=0.8,
    )
    # A label that starts with an underscore would be hidden.
    lines = [
        ax.plot(alphas, coefficients[at], label=f" {plain(schema.name(at))}")[0] for at in named
    ]
    ax.set(xscale="log", xlabel="alpha", ylabel="coefficient")
    ax.legend(handles=lines, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def _ranking(ax: Any, names: list[Any], values: Any, top: int, title: str) -> Any:
    order = largest(values, top)
    ax = named_rows(ax, [names[at] for at in order])
    ax.barh(range(len(order)), values[order])
    ax.set_xlabel(title)
    return ax


def stability(model: Any, *, top: int = 20, ax: Any = None) -> Any:
    """How often a fitted `RandomizedLasso` chose each column, with its threshold.

    Parameters
    ----------
    model : fitted RandomizedLasso
    top : int, default=20
        How many columns to show.
    ax : matplotlib Axes or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import RandomizedLasso, plot
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ax = plot.stability(RandomizedLasso(random_state=0).fit(X, y))
    """
    model, names = _last_step(model)
    ax = _ranking(ax, names, model.scores_, top, "share of fits that chose it")
    ax.axvline(model._threshold(), color="black", linestyle="--", linewidth=1)
    ax.set_xlim(0, 1)
    return ax


def importances(model: Any, *, top: int = 20, ax: Any = None) -> Any:
    """The largest `feature_importances_`.

    Parameters
    ----------
    model : fitted tree model, or a pipeline that ends in one
    top : int, default=20
        How many columns to show.
    ax : matplotlib Axes or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import DecisionTreeRegressor, plot
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ax = plot.importances(DecisionTreeRegressor().fit(X, y), top=5)
    """
    model, names = _last_step(model)
    return _ranking(ax, names, model.feature_importances_, top, "importance")


def contributions(model: Any, X: Any, *, label: Any = None, top: int = 15, ax: Any = None) -> Any:
    """SHAP values from `explain`: bars for one row, and a point for each of several.

    Parameters
    ----------
    model : fitted tree, forest or booster
    X : table
    label : class or None, default=None
        Chooses among more than two classes.
    top : int, default=15
        How many columns to show.
    ax : matplotlib Axes or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import GradientBoostingRegressor, plot
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ax = plot.contributions(GradientBoostingRegressor().fit(X, y), X[:1])
    """
    for step in _steps(model)[:-1]:
        X = step.transform(X)
    model, names = _last_step(model)
    values = model.explain(X)[:, :-1]
    if is_classifier(model):
        at = _class_of(model, label)
        values = values[..., at] if values.ndim == 3 else values * (2 * at - 1)
    elif values.ndim == 3:
        raise ValueError("Contributions are drawn for one target.")
    order = largest(np.abs(values).mean(axis=0), top)
    ax, shown = named_rows(ax, [names[at] for at in order]), values[:, order]
    colours = np.where(shown.ravel() > 0, "C3", "C0")
    if len(shown) == 1:
        ax.barh(range(len(order)), shown[0], color=colours)
    else:
        heights = np.arange(len(order)) + np.random.default_rng(0).uniform(-0.3, 0.3, shown.shape)
        ax.scatter(shown, heights, s=6, c=colours, alpha=0.5, linewidths=0)
    ax.axvline(0, color="black", linewidth=0.8)
    towards = f" towards {plain(model.classes_[at])}" if is_classifier(model) else ""
    ax.set_xlabel(f"contribution{towards}")
    return ax


def _swapped(base: Any, donors: Any, position: int) -> Any:
    """`base` with one column from `donors`, in its own type."""
    if isinstance(base, np.ndarray):
        mixed = base.copy()
        mixed[:, position] = donors[:, position]
        return mixed
    if is_pandas(base, "DataFrame"):
        frame = base.copy()
        frame.isetitem(position, donors.iloc[:, position].array)
        return frame
    return (
        nw.from_native(base, eager_only=True)
        .with_columns(nw.from_native(donors, eager_only=True)[:, position])
        .to_native()
    )


def _grid(codes: Array, is_category: bool, count: int) -> Array:
    """A row for each value to try: the commonest categories, or quantiles of the middle 96%."""
    present = np.flatnonzero(~np.isnan(codes))
    _, first, sizes = np.unique(codes[present], return_index=True, return_counts=True)
    if is_category:
        first = first[largest(sizes, count)]
    elif len(first) > count:
        ranks = np.linspace(0.02, 0.98, count) * len(present)
        first = first[np.unique(np.searchsorted(np.cumsum(sizes), ranks))]
    rows: Array = present[first]
    return rows


def partial_dependence(
    model: Any,
    X: Any,
    column: Any,
    *,
    label: Any = None,
    n_values: int = 30,
    n_rows: int = 1_000,
    ax: Any = None,
) -> Any:
    """The mean prediction over `n_rows` rows of X, with a column set to each of its own values.

    Parameters
    ----------
    model : fitted estimator
    X : dense table
    column : name or position
        Of a column of any type.
    label : class or None, default=None
        Chooses among more than two classes.
    n_values : int, default=30
    n_rows : int, default=1000
    ax : matplotlib Axes or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import GradientBoostingRegressor, plot
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ax = plot.partial_dependence(GradientBoostingRegressor().fit(X, y), X, 2)
    """
    source = open_source(X)
    X, outline = indexable(X if hasattr(X, "shape") else source.data), Schema.outline(source)
    if hasattr(X, "nnz"):
        raise ValueError("Partial dependence needs a dense X.")
    position = outline.position(column, "column")
    if is_pandas(X, "DataFrame"):
        own = X.iloc[:, [position]]
    else:
        own = X[:, [position]] if isinstance(X, np.ndarray) else X.select([outline.name(position)])
    schema, (values, _) = Schema.learn(open_source(own))
    is_category = isinstance(schema.fields[0], Category)
    grid = _grid(
        np.ravel(values).astype(float), is_category, check.integer("n_values", n_values, 2)
    )
    if not len(grid):
        raise ValueError(f"The column {column!r} has no values.")
    n_rows = check.integer("n_rows", n_rows, 1)
    sample = np.random.default_rng(0).permutation(source.shape[0])[:n_rows]
    base, means = take_rows(X, sample), []
    at, method, title = 0, model.predict, "mean prediction"
    if is_classifier(model):
        at, is_share = _class_of(model, label), hasattr(model, "predict_proba")
        method = model.predict_proba if is_share else model.decision_function
        title = f"mean {'probability' if is_share else 'score'} of {plain(model.classes_[at])}"
    for row in grid:
        rows = _swapped(base, take_rows(X, np.full(len(sample), row)), position)
        mean = np.ravel(np.mean(method(rows), axis=0))
        if is_classifier(model):
            # Of two classes, only the second has a score.
            means.append(mean[at] if len(mean) > 1 else mean[0] * (2 * at - 1))
        elif len(mean) > 1:
            raise ValueError("Partial dependence is drawn for one target.")
        else:
            means.append(mean[0])
    tried = [it[0] for it in open_source(take_rows(own, grid)).rows()]
    name = plain(outline.name(position))
    if is_category:
        order = np.argsort(means)[::-1]
        ax = named_rows(ax, [tried[it] for it in order])
        ax.plot(np.take(means, order), range(len(order)), "o")
        ax.set(xlabel=title, ylabel=name)
        ax.grid(axis="y", alpha=0.3)
    else:
        ax = axes(ax)
        ax.plot(tried, means, ".-")
        ax.set(xlabel=name, ylabel=title)
    return ax


def curve(fit: CurveFit, x: Any, y: Any = None, *, level: float = 0.95, ax: Any = None) -> Any:
    """A fit to one predictor across the range of x, with its confidence band and any points.

    Parameters
    ----------
    fit : CurveFit
    x : array
    y : array or None, default=None
    level : float, default=0.95
    ax : matplotlib Axes or None, default=None

    Examples
    --------
    >>> from ironfit import curve_fit, plot
    >>> x, y = [0, 1, 2, 3], [5.1, 2.9, 1.9, 1.0]
    >>> ax = plot.curve(curve_fit("a * exp(-k * x)", x, y), x, y)
    """
    points, ax = read_floats(x, "x"), axes(ax)
    if points.ndim != 1:
        raise ValueError("A curve is drawn against one predictor, so x must be a flat array.")
    paths, grid = fit._model.paths, np.linspace(np.nanmin(points), np.nanmax(points), 400)
    # A function that does more with x than arithmetic may hold only for these points.
    grid = points if paths is None else grid
    keys = {path[0] for path in paths or () if path}
    if len(keys) > 1:
        raise ValueError("A curve is drawn against one predictor, but this fit has several.")
    order = np.argsort(grid)
    middle, low, high = (it[order] for it in fit.predict(dict.fromkeys(keys, grid) or grid, level))
    if y is not None:
        ax.plot(points, read_floats(y, "y"), ".", color="grey", label="data")
    ax.plot(grid[order], middle, color="C0", label="fit")
    ax.fill_between(
        grid[order], low, high, color="C0", alpha=0.25, linewidth=0, label=f"{100 * level:g}% band"
    )
    ax.legend(frameon=False)
    return ax
