"""Rows of a table or a target, taken without changing its form."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from .._types import Array
from .sources import is_pandas, open_source


def count_rows(data: Any, argument: str = "X") -> int:
    if data is None or hasattr(type(data), "collect"):
        # It has the words for these.
        open_source(data, argument)
    shape = getattr(data, "shape", None)
    if not shape and not hasattr(data, "__len__") and hasattr(data, "__array__"):
        shape = np.asarray(data).shape
    if not shape and (shape is not None or not hasattr(data, "__len__")):
        raise TypeError(f"{argument} must hold rows in memory, but is a {type(data).__name__}.")
    return int(shape[0]) if shape else len(data)


def indexable(data: Any) -> Any:
    """The same, in a form from which `take_rows` is quick."""
    if scipy.sparse.issparse(data):
        return data.tocsr()
    return (
        np.asarray(data)
        if hasattr(data, "__array__") and not hasattr(data, "__getitem__")
        else data
    )


def take_rows(data: Any, rows: Array) -> Any:
    """`rows` holds positions, never a mask."""
    if data is None:
        return None
    if type(data) is np.ndarray and data.flags.c_contiguous:
        # Several times quicker than an index, but it would copy the whole of any other array.
        return data.take(rows, axis=0)
    if isinstance(data, np.ndarray) or scipy.sparse.issparse(data):
        return data[rows]
    if is_pandas(data, "DataFrame") or is_pandas(data, "Series") or hasattr(data, "to_pylist"):
        return data.take(rows)
    wrapped = (
        data
        if isinstance(data, list | tuple)
        else nw.from_native(data, allow_series=True, pass_through=True)
    )
    if isinstance(wrapped, nw.DataFrame | nw.Series):
        return wrapped[rows].to_native()
    return [data[row] for row in rows.tolist()]
