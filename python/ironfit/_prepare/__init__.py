"""Transformers that prepare raw tables."""

from .encoder import TableEncoder

__all__ = ["TableEncoder"]
