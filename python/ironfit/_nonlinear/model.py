"""A formula or a function, with its parameters' names and what it was compiled to."""

import inspect
import math
from collections.abc import Callable, Mapping
from functools import cached_property
from types import FunctionType
from typing import Any

import numpy as np

from .. import _core
from .._input.sources import is_pandas
from .._params import ParameterError
from .._types import Array, Floats
from .callback import Callback, real_values, rounding_of
from .formula import Translator, parse
from .graph import Graph, Node, Path
from .predictors import describe, follow, for_function, is_frame, named_paths, spread
from .settings import UNBOUNDED, check_names
from .tracing import trace

#: A trace that holds for any x is checked on about this many points.
_CHECKED_POINTS = 2_000


def _signature(function: Any) -> tuple[list[str], int, bool]:
    """The names after x, how many of them have no default, and whether it takes any number more."""
    if type(function) is FunctionType and not function.__dict__:
        # `inspect` takes as long as a small fit.
        code = function.__code__
        names = list(code.co_varnames[1 : code.co_argcount])
        return (
            names,
            len(names) - len(function.__defaults__ or ()),
            bool(code.co_flags & inspect.CO_VARARGS),
        )
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return [], 0, True
    plain = [it for it in parameters if it.kind <= it.POSITIONAL_OR_KEYWORD][1:]
    is_open = any(it.kind == it.VAR_POSITIONAL for it in parameters)
    return [it.name for it in plain], sum(it.default is it.empty for it in plain), is_open


def by_label(p0: Any, model: Any) -> Any:
    """A pandas Series or frame of starts as a dict, if its labels are names that the model uses."""
    if not (is_pandas(p0, "Series") or is_pandas(p0, "DataFrame")):
        return p0
    labels = list(p0.keys())
    is_named = (
        set(labels) <= set(_signature(model)[0])
        if callable(model)
        else all(isinstance(it, str) for it in labels)
    )
    return dict(p0.items()) if is_named else p0


def _function_names(function: Any, p0: Any, fixed: Mapping[str, Any]) -> tuple[list[str], bool]:
    """The parameters, and whether the function takes them in that order."""
    own, n_required, is_open = _signature(function)
    if isinstance(p0, Mapping):
        names = list(dict.fromkeys([*p0, *fixed]))
        if is_open and not own:
            return names, True
        if absent := [name for name in own[:n_required] if name not in names]:
            raise ValueError(f"p0 lacks the function's parameters {absent}.")
        if not is_open:
            check_names("p0", p0, own)
        return names, names[: len(own)] == own[: len(names)]
    if p0 is None:
        if not own:
            raise ValueError("The function does not name its parameters after x, so give p0.")
        return own, True
    count = (
        len(p0)
        if type(p0) in (list, tuple) and p0 and type(p0[0]) in (int, float)
        else np.shape(p0)[-1]
        if np.ndim(p0)
        else 1
    )
    if is_open:
        return own + [f"p{at}" for at in range(len(own), count)], True
    return own[
        : max(count, n_required, *(own.index(name) + 1 for name in fixed if name in own), 0)
    ], True


class Model:
    """It can be pickled if its function can, and needs none if its expression holds for any x."""

    def __init__(self, names: list[str], function: Any = None, is_in_order: bool = True) -> None:
        self.names, self.function, self.is_in_order = names, function, is_in_order
        self.nodes: list[Node] = []
        #: Where the expression's columns lie in x, if it holds for any x.
        self.paths: list[Path] | None = None
        #: Why the function is called rather than compiled, if it is.
        self.obstacle: str | None = None
        #: Whether the function uses what a pandas Series has and an array lacks.
        self.takes_series = False

    def __getstate__(self) -> dict[str, Any]:
        state = {name: it for name, it in self.__dict__.items() if name != "expression"}
        return state | ({} if self.paths is None else {"function": None})

    @property
    def route(self) -> str:
        return "callback" if self.obstacle else "formula" if self.obstacle is None else "traced"

    @cached_property
    def expression(self) -> _core.Expression:
        return _core.Expression(self.nodes, len(self.names), len(self.paths or ()))

    def adopt(self, graph: Graph) -> None:
        self.nodes, self.paths = graph.nodes, graph.paths
        self.expression = _core.Expression(graph.nodes, len(self.names), len(graph.columns))

    def give_up(self, obstacle: str) -> None:
        self.obstacle, self.nodes, self.paths = obstacle, [], None

    def prepare(self, x: Any) -> Any:
        """x as the function takes it."""
        return x.astype(float) if self.takes_series and is_pandas(x, "Series") else for_function(x)

    def call(self, x: Any, parameters: Any, function: Any = None) -> Any:
        """The function, or another with its signature."""
        function = function or self.function
        if self.is_in_order:
            return function(x, *parameters)
        return function(x, **dict(zip(self.names, parameters, strict=True)))

    def values(self, x: Any, parameters: Floats, shape: tuple[int, ...] | None) -> Array:
        """The function's real values. It gets a copy of x, which it may change."""
        values = real_values(self.call(x.copy() if isinstance(x, np.ndarray) else x, parameters))
        if shape is None or values.shape == shape:
            return values
        if (
            values.ndim
            and values.size == math.prod(shape)
            and np.squeeze(values).ndim <= 1 == len(shape)
        ):
            return values.reshape(shape)
        return spread(values, shape, "The function's result")

    def trace(self, x: Any, shape: tuple[int, ...]) -> list[Floats]:
        """Compiles the function if it can, and returns the expression's columns."""
        graph = trace(self.call, x, shape, len(self.names))
        if isinstance(graph, str):
            self.give_up(graph)
            return []
        self.obstacle = ""
        self.adopt(graph)
        return graph.columns

    def verify(
        self, x: Any, shape: tuple[int, ...], columns: list[Floats], parameters: Floats
    ) -> bool:
        """Whether the expression can be used. It is given up if the function has other values."""
        if self.obstacle != "":
            return self.obstacle is None
        if self.paths == [()] and x.size > 2 * _CHECKED_POINTS and x.ndim == 1:
            x = np.ascontiguousarray(x[:: x.size // _CHECKED_POINTS])
            shape, columns = x.shape, [x[None]]
        expected = self.values(x, parameters, shape).astype(float, copy=False).ravel()
        if not self.expression.agrees(columns, parameters, expected):
            self.give_up("its trace differs from its real values")
        return not self.obstacle

    def evaluate(
        self, x: Any, parameters: Floats, with_derivatives: bool, n_jobs: int | None = None
    ) -> Floats:
        """For each point of x, the derivatives if asked for, and then the value."""
        if self.paths is None:
            return self._evaluate_function(self.prepare(x), parameters, with_derivatives)
        columns = [follow(x, path) for path in self.paths] or [follow(x, ())]
        shape = max((it.shape for it in columns), key=len)
        rows = [
            np.ascontiguousarray(spread(it, shape, describe(path))).reshape(1, -1)
            for it, path in zip(columns, self.paths, strict=False)
        ]
        found = self.expression.evaluate(
            rows, math.prod(shape), parameters[None], with_derivatives, n_jobs
        )
        return found.reshape(*shape, found.shape[-1])

    def _evaluate_function(self, x: Any, parameters: Floats, with_derivatives: bool) -> Floats:
        values = self.values(x, parameters, None)
        if not with_derivatives:
            return values.astype(float)[..., None]
        kept, found = np.isfinite(values), np.full((*values.shape, len(parameters) + 1), np.nan)
        if kept.any():
            callback = Callback(
                lambda at: self.values(x, at, None)[kept].astype(float),
                None,
                int(kept.sum()),
                rounding_of(values),
                0.0,
            )
            with np.errstate(all="ignore"):
                derivatives = _core.differentiate(
                    callback, parameters.tolist(), [UNBOUNDED] * len(parameters)
                )
            found[kept] = np.column_stack([derivatives.T, values[kept]])
        return found


def read_formula(
    text: str, x: Any, shape: tuple[int, ...], p0: Any, fixed: Mapping[str, Any], is_table: bool
) -> tuple[Model, list[Floats]]:
    names = list(dict.fromkeys([*p0, *fixed])) if isinstance(p0, Mapping) else None
    if names is None and (is_frame(x) or isinstance(x, Mapping)):
        raise ValueError(
            "With named predictors, give p0 as a dict, so that a misspelt column cannot "
            "become a parameter."
        )
    graph, paths = Graph(shape), named_paths(x, shape, is_table)
    translator = Translator(graph, x, paths, names)
    graph.finish(translator.term(parse(text)))
    if unused := [name for name in translator.names if name not in translator.terms]:
        raise ValueError(f"The formula does not use {unused}, which p0 or fixed names.")
    if both := [name for name in translator.names if name in paths]:
        raise ValueError(f"{both} are both parameters and predictors. Rename one or the other.")
    if not translator.names or (names is None and not graph.columns):
        raise ValueError(
            f"The formula needs a parameter, and one of the predictors {list(paths)[:20]}."
        )
    model = Model(translator.names)
    model.adopt(graph)
    return model, graph.columns


def read_model(
    model: str | Callable[..., Any],
    x: Any,
    shape: tuple[int, ...],
    p0: Any,
    fixed: Mapping[str, Any],
    is_table: bool = False,
) -> tuple[Model, list[Floats], Any]:
    """The model, its expression's columns, and x as the model takes it."""
    if isinstance(model, str):
        return *read_formula(model, x, shape, p0, fixed, is_table), x
    if not callable(model):
        raise ParameterError.expected("model", "a formula or a function", model)
    names, is_in_order = _function_names(model, p0, fixed)
    if not names:
        raise ValueError("The function takes no parameters after x.")
    read, prepared = Model(names, model, is_in_order), for_function(x)
    columns = read.trace(prepared, shape)
    if read.obstacle and "AttributeError" in read.obstacle and is_pandas(x, "Series"):
        read.takes_series = True
        prepared = read.prepare(x)
    return read, columns, prepared
