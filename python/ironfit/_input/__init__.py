"""The input layer: whatever users hold, in the forms that the core reads."""

from .rows import count_rows, indexable, take_rows
from .samples import ClassedRows, Samples, Stream, hold_out, stream_classes, weighted_samples
from .schema import Schema, Table, read_numeric
from .sources import Source, open_source
from .targets import (
    has_target_axis,
    read_floats,
    read_labels,
    read_numbers,
    read_outputs,
    read_weights,
    too_large,
)

__all__ = [
    "ClassedRows",
    "Samples",
    "Schema",
    "Source",
    "Stream",
    "Table",
    "count_rows",
    "has_target_axis",
    "hold_out",
    "indexable",
    "open_source",
    "read_floats",
    "read_labels",
    "read_numbers",
    "read_numeric",
    "read_outputs",
    "read_weights",
    "stream_classes",
    "take_rows",
    "too_large",
    "weighted_samples",
]
