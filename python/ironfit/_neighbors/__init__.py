"""Exact nearest neighbours."""

from .search import NearestNeighbors
from .voting import KNeighborsClassifier, KNeighborsRegressor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors"]
