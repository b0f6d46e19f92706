"""Evaluation, and the estimators that are built on held-out predictions."""

from .comparison import Comparison, compare
from .conformal import ConformalRegressor
from .decomposition import BiasVariance, bias_variance
from .evaluate import evaluate
from .result import Evaluation
from .splits import Bootstrap
from .stacking import StackingClassifier, StackingRegressor

__all__ = [
    "BiasVariance",
    "Bootstrap",
    "Comparison",
    "ConformalRegressor",
    "Evaluation",
    "StackingClassifier",
    "StackingRegressor",
    "bias_variance",
    "compare",
    "evaluate",
]
