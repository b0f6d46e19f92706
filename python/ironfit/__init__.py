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
from ._storage import load, save
from ._tree import DecisionTreeClassifier, DecisionTreeRegressor, export_graphviz, export_text

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "Evaluation",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "evaluate",
    "export_graphviz",
    "export_text",
    "load",
    "save",
]
