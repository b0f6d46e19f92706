"""Charts, which need the `plot` extra. Each takes `ax`, or makes one, and returns it."""

from .models import (
    contributions,
    curve,
    importances,
    lasso_path,
    loss,
    partial_dependence,
    stability,
)
from .scores import bias_variance, comparison, learning_curve, validation_curve
from .trees import tree

__all__ = [
    "bias_variance",
    "comparison",
    "contributions",
    "curve",
    "importances",
    "lasso_path",
    "learning_curve",
    "loss",
    "partial_dependence",
    "stability",
    "tree",
    "validation_curve",
]
