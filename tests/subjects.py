"""Every public estimator of tables, and how to make one."""

import ironfit
from sklearn.base import BaseEstimator

PUBLIC = [getattr(ironfit, name) for name in ironfit.__all__]
ESTIMATORS = [
    it
    for it in PUBLIC
    if isinstance(it, type) and issubclass(it, BaseEstimator) and hasattr(it, "fit")
]


def new(kind, **params):
    """With its defaults, and a plain choice for each parameter that has none."""
    required = {
        "NonlinearRegressor": {"model": "a + b * x0"},
        "Balanced": {"estimator": ironfit.LogisticRegression()},
        "ConformalRegressor": {"estimator": ironfit.LinearRegression()},
        "StackingClassifier": {"estimators": [("line", ironfit.LogisticRegression())]},
        "StackingRegressor": {"estimators": [("line", ironfit.LinearRegression())]},
    }
    return kind(**required.get(kind.__name__, {}) | params)
