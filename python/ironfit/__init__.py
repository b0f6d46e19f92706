"""Fast classical supervised learning with a Rust core and scikit-learn's interface."""

from ._core import __version__ as __version__
from ._ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from ._evaluation import Evaluation, evaluate
from ._storage import load, save

__all__ = [
    "Evaluation",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "evaluate",
    "load",
    "save",
]
