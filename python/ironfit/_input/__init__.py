"""The input layer: whatever users hold, in the forms that the core reads."""

from .samples import Samples, hold_out, weighted_samples
from .schema import Schema, Table
from .sources import Source, open_source
from .targets import class_weights, encode_labels, read_labels, read_numbers, read_weights

__all__ = [
    "Samples",
    "Schema",
    "Source",
    "Table",
    "class_weights",
    "encode_labels",
    "hold_out",
    "open_source",
    "read_labels",
    "read_numbers",
    "read_weights",
    "weighted_samples",
]
