"""Preparing tables for models."""

from .balanced import Balanced
from .encoder import TableEncoder
from .imputer import KNNImputer
from .smote import SMOTE

__all__ = ["SMOTE", "Balanced", "KNNImputer", "TableEncoder"]
