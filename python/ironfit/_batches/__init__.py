"""Fits to rows that are never all in one process's memory."""

from .fit import fit_batches

__all__ = ["fit_batches"]
