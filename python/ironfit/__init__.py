"""Fast classical supervised learning with a Rust core and scikit-learn's interface."""

from ._core import __version__ as __version__
from ._ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from ._evaluation import Evaluation, evaluate
from ._kernel import SVC, SVR, KernelLogisticRegression
from ._linear import (
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LassoCV,
    LinearRegression,
    LinearSVC,
    LogisticRegression,
    LogisticRegressionCV,
    Perceptron,
    QuantileRegressor,
    RandomizedLasso,
    Ridge,
    RidgeCV,
    Summary,
    enet_path,
    lasso_path,
)
from ._neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from ._nonlinear import (
    CurveFit,
    CurveFits,
    LeastSquaresFit,
    NonlinearRegressor,
    curve_fit,
    curve_fit_many,
    least_squares,
)
from ._prepare import TableEncoder
from ._storage import load, save
from ._tree import DecisionTreeClassifier, DecisionTreeRegressor, export_graphviz, export_text

__all__ = [
    "SVC",
    "SVR",
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "CurveFit",
    "CurveFits",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ElasticNet",
    "ElasticNetCV",
    "Evaluation",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KernelLogisticRegression",
    "Lasso",
    "LassoCV",
    "LeastSquaresFit",
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "LogisticRegressionCV",
    "NearestNeighbors",
    "NonlinearRegressor",
    "Perceptron",
    "QuantileRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RandomizedLasso",
    "Ridge",
    "RidgeCV",
    "Summary",
    "TableEncoder",
    "curve_fit",
    "curve_fit_many",
    "enet_path",
    "evaluate",
    "export_graphviz",
    "export_text",
    "lasso_path",
    "least_squares",
    "load",
    "save",
]
