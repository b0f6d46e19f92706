"""Terms that record what is done to them, as the nodes of the core's expressions."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from .._types import Floats

#: A name, then a constant or a place, then two more places.
Node = tuple[str, float, int, int]
#: The keys that lead from x to one predictor.
Path = tuple[Any, ...]

MAX_NODES = 20_000


class UntraceableError(TypeError):
    """Something was done to a term that an expression cannot hold."""


class Graph:
    """An expression over points that are laid out in `shape`."""

    __slots__ = ("columns", "nodes", "paths", "refusal", "shape")

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        #: Kept, since the function may catch it and go on in another way.
        self.refusal: UntraceableError | None = None
        self.nodes: list[Node] = []
        #: Each as one row.
        self.columns: list[Floats] = []
        #: Where each lies in x, or None if the expression holds only for this x.
        self.paths: list[Path] | None = []

    def refuse(self, why: str) -> NoReturn:
        self.refusal = UntraceableError(why)
        raise self.refusal

    def add(self, node: Node) -> Term:
        place = len(self.nodes)
        if place > MAX_NODES:
            self.refuse(f"it takes more than {MAX_NODES} operations")
        self.nodes.append(node)
        return Term(self, place)

    def column(self, values: Any, path: Path | None) -> Term:
        self.columns.append(np.ascontiguousarray(values, np.float64).reshape(1, -1))
        self.paths = None if path is None or self.paths is None else [*self.paths, path]
        return self.add(("column", len(self.columns) - 1, 0, 0))

    def place(self, value: Any) -> int:
        """The node for a term, a number or an array."""
        if isinstance(value, Term):
            return value.place
        if not isinstance(value, float | int):
            value = np.asarray(value)
            if value.dtype.kind not in "biuf":
                self.refuse(f"it computes with values of type {value.dtype}")
            if value.ndim:
                return self.column(np.broadcast_to(value.astype(float), self.shape), None).place
        return self.add(("constant", float(value), 0, 0)).place

    def apply(self, name: str, first: Any, second: Any) -> Term:
        a = first.place if type(first) is Term else self.place(first)
        b = second.place if type(second) is Term else self.place(second)
        return self.add((name, a, b, b))

    def finish(self, value: Any) -> None:
        """Makes `value` the last node."""
        if self.refusal:
            raise self.refusal
        if self.place(value) != len(self.nodes) - 1:
            self.apply("multiply", value, 1.0)


def _binary(name: str) -> Callable[[Term, Any], Term]:
    return lambda self, other: self.graph.apply(name, self, other)


def _reflected(name: str) -> Callable[[Term, Any], Term]:
    return lambda self, other: self.graph.apply(name, other, self)


def _unary(name: str) -> Callable[[Term], Term]:
    return lambda self: self.graph.apply(name, self, self)


def _refusal(what: str) -> Callable[..., NoReturn]:
    return lambda self, *_, **__: self.graph.refuse(what)


class Term:
    """A value for each point. Truth is one or zero."""

    __slots__ = ("graph", "place")

    def __init__(self, graph: Graph, place: int) -> None:
        self.graph, self.place = graph, place

    __add__ = __radd__ = _binary("add")
    __mul__ = __rmul__ = _binary("multiply")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __pow__, __rpow__ = _binary("power"), _reflected("power")
    __lt__, __gt__ = _binary("less"), _reflected("less")
    __le__, __ge__ = _binary("less_equal"), _reflected("less_equal")
    __neg__, __abs__ = _unary("negative"), _unary("absolute")
    __bool__ = _refusal("it branches on a value")
    __float__ = _refusal("it needs a plain number, as the math module does")
    __array__ = _refusal("it puts a parameter into an array")

    def __eq__(self, other: object) -> Any:
        return self.graph.apply("equal", self, other)

    def __ne__(self, other: object) -> Any:
        return ~(self == other)

    def __pos__(self) -> Term:
        return self

    def __invert__(self) -> Any:
        return self == 0.0

    def __and__(self, other: Any) -> Any:
        return where(self, other != 0.0, 0.0)

    def __or__(self, other: Any) -> Any:
        return where(self, 1.0, other != 0.0)

    def __mod__(self, other: Any) -> Any:
        return self - other * FUNCTIONS["floor"](self / other)

    __rand__, __ror__ = __and__, __or__

    def _call(self, function: Any, values: Any, options: dict[str, Any]) -> Any:
        known = FUNCTIONS.get(function.__name__) or _FOR_ARRAYS.get(function.__name__)
        if known is None or options:
            self.graph.refuse(f"it calls {function.__name__}{' with options' * bool(options)}")
        graph = self.graph
        if function is np.polyval:
            return known(*values)
        return known(*[it if type(it) is Term else Term(graph, graph.place(it)) for it in values])

    def __array_ufunc__(self, ufunc: Any, method: str, *values: Any, **options: Any) -> Any:
        if method != "__call__":
            self.graph.refuse(f"it calls {ufunc.__name__}.{method}")
        # `array += term` binds its name to the result, so the array itself need not change.
        if options and options.get("out", [None])[0] is values[0]:
            del options["out"]
        return self._call(ufunc, values, options)

    def __array_function__(self, function: Any, types: Any, values: Any, options: Any) -> Any:
        return self._call(function, values, options)


def where(condition: Term, chosen: Any, other: Any) -> Term:
    graph = condition.graph
    return graph.add(("where", condition.place, graph.place(chosen), graph.place(other)))


def _maximum(a: Term, b: Term) -> Term:
    return where((a >= b) | (a != a), a, b)


def _minimum(a: Term, b: Term) -> Term:
    return where((a <= b) | (a != a), a, b)


_sqrt, _exp, _expm1, _log, _log1p, _sin, _cos, _sign = map(
    _unary, ("sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "sign")
)
_arctan2 = _binary("arctan2")

#: By NumPy's and SciPy's names. Each takes terms.
FUNCTIONS: dict[str, Callable[..., Term]] = {
    **{
        name: _unary(name)
        for name in (
            "absolute",
            "sign",
            "floor",
            "sqrt",
            "exp",
            "expm1",
            "log",
            "log1p",
            "sin",
            "cos",
            "tanh",
            "erf",
            "erfc",
        )
    },
    "power": _binary("power"),
    "arctan2": _arctan2,
    "square": lambda a: a * a,
    "cbrt": lambda a: _sign(a) * abs(a) ** (1 / 3),
    "hypot": lambda a, b: _sqrt(a * a + b * b),
    "exp2": lambda a: _exp(a * math.log(2)),
    "log2": lambda a: _log(a) / math.log(2),
    "log10": lambda a: _log(a) / math.log(10),
    "logaddexp": lambda a, b: _maximum(a, b) + _log1p(_exp(-abs(a - b))),
    "expit": lambda a: 1.0 / (1.0 + _exp(-a)),
    "tan": lambda a: _sin(a) / _cos(a),
    "arctan": lambda a: _arctan2(a, 1.0),
    "arcsin": lambda a: _arctan2(a, _sqrt((1.0 - a) * (1.0 + a))),
    "arccos": lambda a: _arctan2(_sqrt((1.0 - a) * (1.0 + a)), a),
    "sinh": lambda a: 0.5 * (_expm1(a) - _expm1(-a)),
    "cosh": lambda a: 0.5 * (_exp(a) + _exp(-a)),
    "sinc": lambda a: where(a == 0.0, 1.0, _sin(math.pi * a) / (math.pi * a)),
    "radians": lambda a: a * (math.pi / 180),
    "heaviside": lambda a, b: where(a == 0.0, b, a > 0.0),
    "maximum": _maximum,
    "minimum": _minimum,
    "clip": lambda a, low, high: _minimum(_maximum(a, low), high),
    "where": where,
}

#: What NumPy calls for operators, and functions that a formula has no use for.
_FOR_ARRAYS: dict[str, Callable[..., Any]] = {
    **{
        name: _binary(name)
        for name in ("add", "subtract", "multiply", "divide", "less", "less_equal", "equal")
    },
    "negative": Term.__neg__,
    "greater": Term.__gt__,
    "greater_equal": Term.__ge__,
    "not_equal": Term.__ne__,
    "remainder": Term.__mod__,
    **dict.fromkeys(("bitwise_and", "logical_and"), Term.__and__),
    **dict.fromkeys(("bitwise_or", "logical_or"), Term.__or__),
    "logical_not": Term.__invert__,
    "fabs": Term.__abs__,
    "float_power": Term.__pow__,
    "deg2rad": FUNCTIONS["radians"],
    "reciprocal": lambda a: 1.0 / a,
    "zeros_like": lambda a: a.graph.add(("constant", 0.0, 0, 0)),
    "ones_like": lambda a: a.graph.add(("constant", 1.0, 0, 0)),
    "polyval": lambda terms, x: reduce(lambda total, term: total * x + term, terms, 0.0),
}
