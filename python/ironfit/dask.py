"""Fit and predict on Dask arrays and data frames. It needs the `dask` extra."""

from typing import Any

try:
    import distributed
except ImportError as error:
    raise ImportError("ironfit.dask needs Dask. Install ironfit with its [dask] extra.") from error

from sklearn.utils.validation import check_is_fitted

from . import _params as check
from ._batches.fit import MERGING, MERGING_NAMES, find_route
from ._batches.reader import without_pipelines
from ._cluster.forest import fit_forest
from ._cluster.prediction import predict_lazily
from ._cluster.sites import hosting_rows
from ._ensemble.forest import RandomForest

__all__ = ["fit", "predict"]


def fit[Model](model: Model, X: Any, y: Any, sample_weight: Any = None) -> Model:
    """Fit a model, to its usual objective, on the cluster of the current Dask client.

    Rows stay on their workers, except for the samples that a forest's trees are grown on.

    Parameters
    ----------
    model : estimator
        `LinearRegression`, `Ridge`, `Lasso`, `ElasticNet`, `LogisticRegression`, a naive Bayes
        model, a gradient booster or a random forest.
    X : Dask array or data frame
    y : Dask collection, array, str or list of str
        Matched to X by position, however it is partitioned. Text names columns of X.
    sample_weight : Dask collection, array, str or None, default=None
        Likewise.

    Returns
    -------
    estimator
        `model` itself, fitted. It predicts and saves without Dask. If the fit fails, it stays as
        it was.

    Examples
    --------
    >>> import dask.array, distributed, ironfit.dask
    >>> X = dask.array.arange(100, chunks=30)[:, None]
    >>> with distributed.Client(processes=False, dashboard_address="127.0.0.1:0"):
    ...     model = ironfit.dask.fit(ironfit.LinearRegression(), X, 2 * X[:, 0])
    >>> model.coef_.round(6).tolist()
    [2.0]
    """
    refusal = f"cannot be distributed. These can: {MERGING_NAMES} and random forests."
    route = find_route(model, MERGING | {RandomForest: fit_forest}, refusal)
    if callable(getattr(model, "loss", None)):
        raise ValueError(
            f"{type(model).__name__} with a function as its loss cannot be distributed."
        )
    try:
        client = distributed.get_client()
    except ValueError as error:
        raise ValueError("ironfit.dask.fit needs a cluster. Start a distributed.Client.") from error
    with hosting_rows(client, X, y, sample_weight) as cluster, without_pipelines():
        route(model, cluster)
    return model


def predict(model: Any, X: Any, method: str = "predict") -> Any:
    """Apply a fitted model to each partition of X, lazily.

    Parameters
    ----------
    model : estimator
        A fitted estimator or pipeline, from any library.
    X : Dask array or data frame
    method : str, default="predict"
        Or "predict_proba", "predict_log_proba" or "decision_function".

    Returns
    -------
    Dask collection
        An array for an array. For a frame it is a series with the same index, or a frame if a row
        has several values.

    Examples
    --------
    >>> import dask.array, ironfit.dask
    >>> model = ironfit.LinearRegression().fit([[0], [1]], [1, 3])
    >>> X = dask.array.arange(4, chunks=2)[:, None]
    >>> ironfit.dask.predict(model, X).compute().round(6).tolist()
    [1.0, 3.0, 5.0, 7.0]
    """
    check.choice(
        "method", method, ("predict", "predict_proba", "predict_log_proba", "decision_function")
    )
    check_is_fitted(model)
    return predict_lazily(model, X, method)
