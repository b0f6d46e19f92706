"""A model written as text. It is parsed, and never run as Python."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from .graph import FUNCTIONS, Graph, Path, Term, where
from .predictors import describe, follow, spread

MAX_LENGTH, MAX_DEPTH = 10_000, 200

_CONSTANTS = {"pi": math.pi, "e": math.e}
_ALIASES = {
    "abs": "absolute",
    "ln": "log",
    "pow": "power",
    "atan": "arctan",
    "atan2": "arctan2",
    "asin": "arcsin",
    "acos": "arccos",
    "min": "minimum",
    "max": "maximum",
}
_MODULES = ("np", "numpy", "math")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.Mod: operator.mod,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


@lru_cache(32)
def parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"The formula has {len(text)} characters, and the limit is {MAX_LENGTH}.")
    try:
        return ast.parse(text.strip().replace("\n", " "), mode="eval").body
    except RecursionError, MemoryError:
        raise _too_deep() from None
    except UnicodeError as error:
        raise ValueError(f"The formula is not valid text: {error}.") from None
    except SyntaxError as error:
        raise ValueError(
            f"The formula cannot be read: {error.msg}. Give only its right side, such as 'a "
            "* exp(-k * x)'."
        ) from None


def _too_deep() -> ValueError:
    return ValueError(
        f"The formula is nested more than {MAX_DEPTH} deep, counting each term of a sum."
    )


class Translator:
    """Turns a syntax tree into a graph."""

    def __init__(
        self, graph: Graph, x: Any, paths: Mapping[str, Path], names: list[str] | None
    ) -> None:
        """Without `names`, every unknown name is a parameter, in the order of appearance."""
        self._graph, self._x, self._paths, self._is_open = graph, x, paths, names is None
        self.names = names or []
        self.terms: dict[str, Term] = {}

    def _number(self, value: float) -> Term:
        return self._graph.add(("constant", value, 0, 0))

    def _lookup(self, name: str) -> Term:
        if name not in self.names:
            if (path := self._paths.get(name)) is not None:
                return self._graph.column(
                    spread(follow(self._x, path), self._graph.shape, describe(path)), path
                )
            # With open names, `e` may as well be the parameter after `d`.
            if name in _CONSTANTS and not (self._is_open and name == "e"):
                return self._number(_CONSTANTS[name])
            if name == "e":
                raise ValueError(
                    "The formula's 'e' could be a parameter or a constant. Give p0 as a dict."
                )
            if not self._is_open or (
                len(self._paths) > 2 and "x0" in self._paths and re.fullmatch(r"x\d*", name)
            ):
                raise ValueError(
                    f"The model's formula has the unknown name {name!r}. Its parameters are "
                    f"{self.names}, and its predictors are {list(self._paths)[:20]}."
                )
            self.names.append(name)
        return self._graph.add(("parameter", self.names.index(name), 0, 0))

    def _call(self, node: ast.Call, depth: int) -> Term:
        name = _plain_name(node.func)
        function = FUNCTIONS.get(_ALIASES.get(name, name))
        if function is None:
            raise ValueError(
                f"The formula calls the unknown function {name!r}. It may call "
                f"{', '.join(sorted(FUNCTIONS))}."
            )
        if node.keywords or len(node.args) != function.__code__.co_argcount:
            raise ValueError(
                f"In a formula, {name} takes {function.__code__.co_argcount} plain argument(s)."
            )
        return function(*[self.term(it, depth) for it in node.args])

    def term(self, node: Any, depth: int = 0) -> Term:
        kind, depth = type(node), depth + 1
        if depth > MAX_DEPTH:
            raise _too_deep()
        result: Term
        if kind is ast.Name:
            if node.id not in self.terms:
                self.terms[node.id] = self._lookup(node.id)
            result = self.terms[node.id]
        elif kind is ast.BinOp and type(node.op) in _OPERATORS:
            result = _OPERATORS[type(node.op)](
                self.term(node.left, depth), self.term(node.right, depth)
            )
        elif kind is ast.Constant and type(node.value) in (int, float) and abs(node.value) < 1e308:
            result = self._number(float(node.value))
        elif kind is ast.Call:
            result = self._call(node, depth)
        elif kind is ast.UnaryOp and type(node.op) in _OPERATORS:
            result = _OPERATORS[type(node.op)](self.term(node.operand, depth))
        elif kind is ast.Compare and all(type(it) in _OPERATORS for it in node.ops):
            sides, result = (
                [self.term(it, depth) for it in (node.left, *node.comparators)],
                self._number(1.0),
            )
            for at, comparison in enumerate(node.ops):
                result = result * _OPERATORS[type(comparison)](sides[at], sides[at + 1])
        elif kind is ast.IfExp:
            chosen = self.term(node.body, depth)
            result = where(self.term(node.test, depth), chosen, self.term(node.orelse, depth))
        elif kind is ast.Attribute and _plain_name(node) in _CONSTANTS:
            result = self._number(_CONSTANTS[node.attr])
        else:
            raise _refusal(node)
        return result


def _refusal(node: ast.AST) -> ValueError:
    part = getattr(node, "op", node)
    if isinstance(part, ast.BitXor):
        return ValueError("A formula cannot contain '^'. Write a power with '**'.")
    return ValueError(
        f"A formula cannot contain the {type(part).__name__} at character "
        f"{getattr(node, 'col_offset', 0) + 1}. It may have numbers, names, arithmetic, "
        "comparisons and calls such as exp(x)."
    )


def _plain_name(node: ast.expr) -> str:
    """A name, without any `np.` before it."""
    if isinstance(node, ast.Name):
        return node.id
    if (
        isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Name)
        and node.value.id in _MODULES
    ):
        return node.attr
    raise _refusal(node)
