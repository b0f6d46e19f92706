"""Functions and recipes of the linear races, each behind a `fit`."""

from importlib import import_module
from typing import Any

import numpy as np


class Path:
    """100 penalties down to 1% of the largest, without an intercept."""

    def __init__(self, library: str) -> None:
        self.library = library

    def fit(self, X: Any, y: Any) -> None:
        module = import_module(self.library)
        if self.library == "adelie":
            state = module.grpnet(
                np.asfortranarray(X),
                module.glm.gaussian(y),
                intercept=False,
                min_ratio=0.01,
                early_exit=False,
                progress_bar=False,
            )
            self.alphas, self.coefs = state.lmdas, state.betas.T
        elif self.library == "celer":
            self.alphas, self.coefs, _ = module.celer_path(X, y, "lasso", eps=0.01, tol=1e-4)
        else:
            self.alphas, self.coefs, _ = module.lasso_path(X, y, eps=0.01, alphas=100)


class LassoLoop:
    """Stability selection as a loop over scikit-learn's `Lasso`."""

    def __init__(self, alpha: float) -> None:
        self.alpha = alpha

    def fit(self, X: Any, y: Any) -> None:
        from sklearn.linear_model import Lasso

        random, Z, chosen = np.random.default_rng(0), X / X.std(axis=0), []
        for _ in range(200):
            rows = random.choice(len(y), len(y) // 2, replace=False)
            scaled = Z[rows] * random.choice([0.5, 1], X.shape[1])
            chosen.append(Lasso(self.alpha, copy_X=False).fit(scaled, y[rows]).coef_ != 0)
        self.scores_ = np.mean(chosen, axis=0)


class Encoding:
    """Times `fit_transform`, which is what a pipeline calls."""

    def __init__(self, encoder: Any) -> None:
        self.fit, self.transform = encoder.fit_transform, encoder.transform


def table_encoder() -> Encoding:
    return Encoding(import_module("ironfit").TableEncoder())


def column_transformer() -> Encoding:
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    levels = OneHotEncoder(
        min_frequency=10, max_categories=100, handle_unknown="ignore", sparse_output=False
    )
    return Encoding(
        make_column_transformer(
            (numbers, make_column_selector(dtype_include="number")),
            (levels, make_column_selector(dtype_exclude="number")),
        )
    )
