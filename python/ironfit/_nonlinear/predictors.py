"""The x of a curve: an array, a frame or dict of columns, or anything that a function takes."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import Bunch

from .._input import read_floats
from .._types import Floats
from .graph import Path


def is_frame(x: Any) -> bool:
    return hasattr(x, "columns")


def is_listed(x: Any) -> bool:
    return isinstance(x, np.ndarray | list | tuple | range) or hasattr(x, "__array__")


def for_function(x: Any) -> Any:
    """x with its numbers in float64, so that the function computes in that."""
    if type(x) is np.ndarray:
        return read_floats(x, "x")
    if is_frame(x):
        frame = nw.from_native(x, eager_only=True)
        numeric = [
            name
            for name, dtype in frame.schema.items()
            if dtype.is_numeric() and dtype != nw.Float64
        ]
        return (
            frame.with_columns(
                [frame.get_column(name).cast(nw.Float64) for name in numeric]
            ).to_native()
            if numeric
            else x
        )
    if isinstance(x, Mapping):
        parts = {name: _if_numeric(values, f"x[{name!r}]") for name, values in x.items()}
        return Bunch(**parts) if isinstance(x, Bunch) else parts
    return read_floats(x, "x") if is_listed(x) or np.isscalar(x) else x


def _if_numeric(values: Any, argument: str) -> Any:
    is_numeric = is_listed(values) and np.asarray(values).dtype.kind not in "SUO"
    return read_floats(values, argument) if is_numeric else values


def describe(path: Path) -> str:
    return "x" + "".join(
        f"[:, {key[1]}]" if isinstance(key, tuple) else f"[{key!r}]" for key in path
    )


def follow(x: Any, path: Path) -> Floats:
    """The predictor at a path. A pair in it is (None, column)."""
    if path and not is_frame(x) and not isinstance(x, Mapping):
        x = read_floats(x, "x")
    try:
        for key in path:
            x = x[:, key[1]] if isinstance(key, tuple) else x[key]
    except Exception as error:
        raise ValueError(f"The model needs {describe(path)}, which this x lacks.") from error
    return read_floats(x, describe(path))


def named_paths(x: Any, shape: tuple[int, ...], is_table: bool) -> dict[str, Path]:
    """What a formula may call the parts of x. A table is known to have a row for each point."""
    if is_frame(x) or isinstance(x, Mapping):
        names = list(getattr(x, "column_names", x.columns) if is_frame(x) else x)
        return {name: (name,) for name in names if isinstance(name, str)}
    found = np.shape(x)
    if len(found) != 2 or len(shape) != 1:
        name = getattr(x, "name", None)
        return {"x": (), "x0": ()} | ({name: ()} if isinstance(name, str) else {})
    if found[0] == found[1] > 1 and not is_table:
        raise ValueError(
            "x is square, so either axis could hold the predictors. Pass a dict of them."
        )
    paths: dict[str, Path] = (
        {f"x{at}": ((None, at),) for at in range(found[1])}
        if found[:1] == shape
        else {f"x{at}": (at,) for at in range(found[0])}
    )
    return paths | ({"x": paths["x0"]} if len(paths) == 1 else {})


def spread(values: Floats, shape: tuple[int, ...], argument: str) -> Floats:
    """Values for every point, from as many or from one."""
    if values.shape == shape:
        return values
    if values.ndim == len(shape) or not values.ndim:
        try:
            return np.broadcast_to(values, shape)
        except ValueError:
            pass
    raise ValueError(f"{argument} has shape {values.shape}, but the points have shape {shape}.")
