"""Every public estimator of tables, and how to make one or its file."""

import hashlib
import zlib

import ironfit
from sklearn.base import BaseEstimator

PUBLIC = [getattr(ironfit, name) for name in ironfit.__all__]
#: They take steps, sentences or queries, so tests/sequence and tests/network hold them to the
#: promises.
APART = (
    ironfit.CRF,
    ironfit.CategoricalHMM,
    ironfit.GaussianHMM,
    ironfit.HMMTagger,
    ironfit.BayesianNetwork,
)
ESTIMATORS = [
    it
    for it in PUBLIC
    if isinstance(it, type)
    and issubclass(it, BaseEstimator)
    and hasattr(it, "fit")
    and it not in APART
]


def new(kind, **params):
    """With its defaults, and a plain choice for each parameter that has none."""
    # A network's defaults warn on tables as small as these.
    quick = {
        "hidden_layer_sizes": 20,
        "learning_rate_init": 0.02,
        "tol": 0.02,
        "n_iter_no_change": 5,
    }
    required = {
        "NonlinearRegressor": {"model": "a + b * x0"},
        "MLPClassifier": quick,
        "MLPRegressor": quick,
        "Balanced": {"estimator": ironfit.LogisticRegression()},
        "ConformalRegressor": {"estimator": ironfit.LinearRegression()},
        "StackingClassifier": {"estimators": [("line", ironfit.LogisticRegression())]},
        "StackingRegressor": {"estimators": [("line", ironfit.LinearRegression())]},
    }
    return kind(**required.get(kind.__name__, {}) | params)


def seal(content, version=1):
    """A model file of any content, with a valid checksum, following docs/saving.md."""
    version, body = version.to_bytes(4, "little"), zlib.compress(content)
    return b"\x89IRONFIT" + version + hashlib.sha256(version + body).digest() + body
