"""Linear models."""

from .lasso import ElasticNet, Lasso, enet_path, lasso_path
from .lasso_cv import ElasticNetCV, LassoCV
from .least_squares import LinearRegression, Ridge
from .logistic import LogisticRegression
from .logistic_cv import LogisticRegressionCV
from .perceptron import Perceptron
from .quantile import QuantileRegressor
from .ridge_cv import RidgeCV
from .stability import RandomizedLasso
from .summary import Summary
from .svm import LinearSVC

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Perceptron",
    "QuantileRegressor",
    "RandomizedLasso",
    "Ridge",
    "RidgeCV",
    "Summary",
    "enet_path",
    "lasso_path",
]
