"""Turns a Python function into a graph, by calling it on terms."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .graph import Graph, Term, UntraceableError
from .predictors import follow, is_frame, spread


class Bundle:
    """Stands for an x that holds several predictors."""

    def __init__(self, graph: Graph, x: Any, is_transposed: bool = False) -> None:
        self._graph, self._x, self._is_transposed = graph, x, is_transposed

    def __getitem__(self, key: Any) -> Term:
        if self._is_transposed and type(key) is int:
            key = (slice(None), key)
        match key:
            case (whole, int(column)) if whole in (slice(None), ...):
                key = (None, column)
            case (int(row), whole) if whole in (slice(None), ...) and not self._is_transposed:
                key = row
            case str() | int():
                pass
            case _:
                raise UntraceableError("it takes a part of x")
        values = follow(self._x, (key,))
        return self._graph.column(spread(values, self._graph.shape, "x"), (key,))

    def __iter__(self) -> Iterator[Term]:
        if not isinstance(self._x, np.ndarray):
            raise UntraceableError("it iterates over x")
        return map(self.__getitem__, range(self._x.shape[-1 if self._is_transposed else 0]))

    def __getattr__(self, name: str) -> Any:
        if name == "T":
            return Bundle(self._graph, self._x, is_transposed=not self._is_transposed)
        if (
            (is_frame(self._x) or isinstance(self._x, Bunch))
            and not hasattr(type(self._x), name)
            and not name.startswith("_")
        ):
            return self[name]
        raise UntraceableError(f"it uses x.{name}")


def _stand_in(graph: Graph, x: Any) -> Any:
    if isinstance(x, np.ndarray) and x.shape == graph.shape:
        return graph.column(x, ())
    if isinstance(x, np.ndarray | Mapping) or is_frame(x):
        return Bundle(graph, x)
    raise UntraceableError("x is not an array, a frame or a dict")


def trace(
    call: Callable[[Any, Any], Any], x: Any, shape: tuple[int, ...], count: int
) -> Graph | str:
    """The graph of `call(x, parameters)`, or why there is none.

    With terms for x too, the graph holds for any other x. Failing that, the function gets the real
    x, with which it may do anything, and each array that meets a parameter becomes a column.
    """
    for is_general in (True, False):
        graph = Graph(shape)
        try:
            given = (
                _stand_in(graph, x) if is_general else x.copy() if isinstance(x, np.ndarray) else x
            )
            graph.finish(call(given, [graph.add(("parameter", at, 0, 0)) for at in range(count)]))
        except Exception as error:
            # An error that is the function's own comes again when it is called with numbers.
            obstacle = (
                str(error) if isinstance(error, UntraceableError) else f"tracing raised {error!r}"
            )
        else:
            if not is_general:
                graph.paths = None
            return graph
    return obstacle
