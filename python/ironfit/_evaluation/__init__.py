"""Estimates of how well a model does on new data."""

from .evaluate import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
