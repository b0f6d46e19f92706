"""Bayesian networks over discrete variables."""

from .classifier import BayesianNetworkClassifier
from .network import BayesianNetwork

__all__ = ["BayesianNetwork", "BayesianNetworkClassifier"]
