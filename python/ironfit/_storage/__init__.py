"""Model files that hold data and no code."""

from .files import load, save

__all__ = ["load", "save"]
