"""Naive Bayes."""

from .naive import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB, NaiveBayes

__all__ = ["BernoulliNB", "CategoricalNB", "GaussianNB", "MultinomialNB", "NaiveBayes"]
