"""Which estimators can learn from batches, and by what route."""

from collections.abc import Callable
from typing import Any

from .._bayes.base import Naive
from .._ensemble.boosting_base import Booster
from .._linear.lasso import ElasticNet
from .._linear.least_squares import LeastSquares
from .._linear.logistic import LogisticRegression
from .._linear.perceptron import Perceptron
from .._neural.mlp import Perceptrons
from .bayes import fit_bayes
from .boosting import fit_boosting
from .epochs import fit_network, fit_perceptron
from .logistic import fit_logistic
from .reader import without_pipelines
from .sites import OneSite, Site
from .sources import open_batches
from .squares import fit_lasso, fit_least_squares

Routes = dict[type, Callable[[Any, Any], None]]

#: These work on any number of sites,
MERGING: Routes = {
    LeastSquares: fit_least_squares,
    ElasticNet: fit_lasso,
    LogisticRegression: fit_logistic,
    Naive: fit_bayes,
    Booster: fit_boosting,
}
MERGING_NAMES = (
    "LinearRegression, Ridge, Lasso, ElasticNet, LogisticRegression, naive Bayes, gradient boosting"
)
#: and these take one row after another.
_SEQUENTIAL: Routes = {Perceptron: fit_perceptron, Perceptrons: fit_network}


def find_route(model: Any, routes: Routes, refusal: str) -> Callable[[Any, Any], None]:
    route = next((it for kind, it in routes.items() if isinstance(model, kind)), None)
    name, library = type(model).__name__, type(model).__module__.partition(".")[0]
    if isinstance(model, type):
        raise TypeError(f"model must be an estimator, but is a class. Pass {model.__name__}().")
    if route is None:
        raise TypeError(f"{name if library == 'ironfit' else f'{name} from {library}'} {refusal}")
    # Where the minimum is unique, the start changes nothing.
    if model._earlier() and not isinstance(model, ElasticNet | LogisticRegression):
        raise ValueError(f"This fit of {name} starts afresh, so it needs warm_start=False.")
    return route


def fit_batches[Model](
    model: Model,
    batches: Any,
    target: str | list[str] | None = None,
    *,
    columns: list[str] | None = None,
    sample_weight: str | None = None,
) -> Model:
    """Fit a model, to its usual objective, on more rows than memory holds.

    Categories and classes may first appear in any batch, and the rows may be in any order.

    Parameters
    ----------
    model : estimator
        `LinearRegression`, `Ridge`, `Lasso`, `ElasticNet`, `LogisticRegression`, `Perceptron`, an
        MLP, a naive Bayes model or a gradient booster.
    batches : path, list of paths or callable
        A Parquet file or folder, or several files, which need pyarrow. Or a function that returns a
        fresh iterator of ``(X, y)`` or ``(X, y, sample_weight)``, with the same rows each time.
    target : str or list of str, default=None
        For Parquet, the column or columns to predict.
    columns : list of str, default=None
        For Parquet, the columns to predict from. None is all the others, except a pandas index.
    sample_weight : str, default=None
        For Parquet, a column of weights.

    Returns
    -------
    estimator
        `model` itself, fitted. If the fit fails, it stays as it was.

    Examples
    --------
    >>> from ironfit import LinearRegression, fit_batches
    >>> batches = [([[0], [1]], [1, 3]), ([[2], [3]], [5, 7])]
    >>> fit_batches(LinearRegression(), lambda: batches).coef_.round(6).tolist()
    [2.0]
    """
    refusal = f"cannot learn from batches. These can: {MERGING_NAMES}, Perceptron and the MLPs."
    route = find_route(model, MERGING | _SEQUENTIAL, refusal)
    with without_pipelines():
        route(model, OneSite(Site(open_batches(batches, target, columns, sample_weight))))
    return model
