"""Exact decision trees, and what the ensembles of them share."""

from .decision import DecisionTreeClassifier, DecisionTreeRegressor
from .export import export_graphviz, export_text

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor", "export_graphviz", "export_text"]
