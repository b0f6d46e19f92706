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
from ._prepare import TableEncoder
from ._sequence import CRF, CategoricalHMM, GaussianHMM, HMMTagger, span_f1
from ._storage import load, save
from ._tree import DecisionTreeClassifier, DecisionTreeRegressor, export_graphviz, export_text

__all__ = [
    "CRF",
    "SVC",
    "SVR",
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "CategoricalHMM",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ElasticNet",
    "ElasticNetCV",
    "Evaluation",
    "GaussianHMM",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "HMMTagger",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KernelLogisticRegression",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "LogisticRegressionCV",
    "NearestNeighbors",
    "Perceptron",
    "QuantileRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RandomizedLasso",
    "Ridge",
    "RidgeCV",
    "Summary",
    "TableEncoder",
    "enet_path",
    "evaluate",
    "export_graphviz",
    "export_text",
    "lasso_path",
    "load",
    "save",
    "span_f1",
]
