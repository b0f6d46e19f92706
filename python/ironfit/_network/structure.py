"""Edges by name, the rules for learning them, and their drawing."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .. import _params as check
from .._tables import printable
from .._tree.export import quoted

#: For each variable, the positions of its parents.
Parents = list[list[int]]


class Structure(NamedTuple):
    """How the core finds the edges. With the method "given", they are just the required ones."""

    method: str
    required: Parents
    forbidden: Parents
    max_parents: int
    #: BDeu's, or None for BIC.
    sample_size: float | None


def is_list(value: Any) -> bool:
    return not isinstance(value, str | bytes | Mapping) and np.iterable(value)


def locate(places: Mapping[Any, int], name: Any, parameter: str) -> int:
    try:
        return places[name]
    except KeyError, TypeError:
        raise ValueError(f"{parameter} names {name!r}, which is not a variable.") from None


def read_edges(edges: Any, names: Sequence[Any], parameter: str) -> Parents:
    """Each variable's parents in the order listed. A repeated edge counts once."""
    what = "a list of (parent, child) pairs"
    if edges is not None and (not is_list(edges) or iter(edges) is edges):
        raise check.ParameterError.expected(parameter, what, edges)
    places = {name: at for at, name in enumerate(names)}
    parents: list[dict[int, None]] = [{} for _ in names]
    for edge in () if edges is None else edges:
        if not isinstance(edge, tuple | list | np.ndarray) or len(edge) != 2:
            raise check.ParameterError.expected(parameter, what, edge)
        parent, child = (locate(places, name, parameter) for name in edge)
        parents[child][parent] = None
    return list(map(list, parents))


def read_acyclic(edges: Any, names: Sequence[Any], parameter: str) -> Parents:
    parents = read_edges(edges, names, parameter)
    if cycle := _core.find_cycle(parents):
        path = " -> ".join(repr(names[at]) for at in [*cycle, cycle[0]])
        raise ValueError(f"{parameter} has the cycle {path}. Remove or reverse one of its edges.")
    return parents


def read_structure(model: Any, names: Sequence[Any]) -> Structure:
    """Checks the parameters of a `BayesianNetwork` that decide its edges."""
    method = check.choice("structure", model.structure, ("hill-climbing", "chow-liu"))
    is_bdeu = check.choice("scoring", model.scoring, ("bic", "bdeu")) == "bdeu"
    size = check.real("equivalent_sample_size", model.equivalent_sample_size, "[1e-10, 1e10]")
    limit = check.optional_integer("max_parents", model.max_parents, 1)
    required = read_acyclic(model.required_edges, names, "required_edges")
    forbidden = read_edges(model.forbidden_edges, names, "forbidden_edges")
    if (model.edges is not None or method == "chow-liu") and any(required + forbidden):
        raise ValueError(
            "required_edges and forbidden_edges steer hill climbing, so they need edges=None and "
            "structure='hill-climbing'."
        )
    if model.edges is not None:
        method, required = "given", read_acyclic(model.edges, names, "edges")
    for name, needed, barred in zip(names, required, forbidden, strict=True):
        if both := set(needed) & set(barred):
            edge = names[min(both)], name
            raise ValueError(f"The edge {edge!r} is in both required_edges and forbidden_edges.")
        if limit is not None and len(needed) > limit:
            raise ValueError(f"{name!r} is given {len(needed)} parents, but max_parents={limit}.")
    return Structure(method, required, forbidden, limit or len(names), size if is_bdeu else None)


def name_edges(parents: Parents, names: Sequence[Any]) -> list[tuple[Any, Any]]:
    return [(names[it], name) for name, own in zip(names, parents, strict=True) for it in own]


def graphviz(parents: Parents, names: Sequence[Any]) -> str:
    """Nodes go by number, so that a name is only ever a label."""
    nodes = [f"{at} [label={quoted([printable(name)])}];" for at, name in enumerate(names)]
    edges = [f"{parent} -> {child};" for parent, child in name_edges(parents, range(len(names)))]
    return "\n".join(["digraph Network {", *nodes, *edges, "}\n"])
