"""Kernel machines."""

from .logistic import KernelLogisticRegression
from .svm import SVC, SVR

__all__ = ["SVC", "SVR", "KernelLogisticRegression"]
