"""Turns a booster's parameters into checked settings for the core."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _params as check
from .._input import Schema
from .._params import ParameterError
from .._types import Floats

_DEFAULT_PATIENCE = 10


@dataclass(frozen=True, slots=True)
class Settings:
    loss: str
    n_classes: int
    alpha: float
    n_estimators: int
    learning_rate: float
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int
    #: None lets the core choose.
    l2_regularization: float | None
    max_bins: int
    subsample: float
    max_features: int
    monotonic_cst: list[int]
    #: None if there is no early stopping.
    n_iter_no_change: int | None
    tol: float
    seed: int


def make_settings(
    booster: Any, loss: str, schema: Schema, n_rows: int, n_classes: int, has_validation: bool
) -> Settings:
    min_samples_leaf, l2 = booster.min_samples_leaf, booster.l2_regularization
    if _is_auto(min_samples_leaf):
        min_samples_leaf = min(max(n_rows // 20, 1), 20)
    subsample = check.real("subsample", booster.subsample, "(0, 1]")
    max_features = check.feature_count(booster.max_features, len(schema.fields))
    patience = _patience(booster, has_validation)
    is_random = subsample < 1 or max_features < len(schema.fields) or patience is not None
    return Settings(
        loss=loss,
        n_classes=n_classes,
        alpha=check.real("alpha", getattr(booster, "alpha", 0.5), "(0, 1)"),
        n_estimators=check.integer("n_estimators", booster.n_estimators, 1),
        learning_rate=check.real("learning_rate", booster.learning_rate, "[0, inf)"),
        max_leaf_nodes=check.optional_integer("max_leaf_nodes", booster.max_leaf_nodes, 2),
        max_depth=check.optional_integer("max_depth", booster.max_depth, 1),
        min_samples_split=check.row_count(
            "min_samples_split", booster.min_samples_split, 2, n_rows
        ),
        min_samples_leaf=check.row_count("min_samples_leaf", min_samples_leaf, 1, n_rows),
        l2_regularization=None if _is_auto(l2) else check.real("l2_regularization", l2, "[0, inf)"),
        max_bins=check.integer("max_bins", booster.max_bins, 2, 255),
        subsample=subsample,
        max_features=max_features,
        monotonic_cst=_directions(booster.monotonic_cst, schema, n_classes),
        n_iter_no_change=patience,
        tol=check.real("tol", booster.tol, "[0, inf)"),
        seed=check.seed(booster.random_state, is_random),
    )


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _patience(booster: Any, has_validation: bool) -> int | None:
    patience = check.optional_integer("n_iter_no_change", booster.n_iter_no_change, 1)
    if _is_auto(booster.early_stopping):
        stops = has_validation or patience is not None
    else:
        stops = check.flag("early_stopping", booster.early_stopping)
    return (patience or _DEFAULT_PATIENCE) if stops else None


def _directions(constraints: Any, schema: Schema, n_classes: int) -> list[int]:
    if constraints is None:
        return []
    n_features = len(schema.fields)
    if hasattr(constraints, "items"):
        directions = [0] * n_features
        for column, direction in constraints.items():
            directions[schema.position(column, "monotonic_cst")] = direction
    else:
        directions = list(constraints) if np.iterable(constraints) else []
    if len(directions) != n_features or not all(
        np.ndim(it) == 0 and it in (-1, 0, 1) for it in directions
    ):
        what = f"-1, 0 or 1 for each of the {n_features} columns, or a dict of those by name"
        raise ParameterError.expected("monotonic_cst", what, constraints)
    if any(directions) and n_classes > 2:
        raise ParameterError("monotonic_cst has no meaning for more than two classes.")
    for position, (direction, field) in enumerate(zip(directions, schema.fields, strict=True)):
        if direction and field.n_levels:
            name = schema.name(position)
            raise ParameterError(f"monotonic_cst constrains column {name!r}, which is categorical.")
    return [int(direction) for direction in directions]


def adapt_loss(
    function: Callable[..., Any],
) -> Callable[[Floats, Floats], tuple[Floats, Floats | None]]:
    """Wraps a user's loss so that the core gets two-dimensional float64 arrays."""

    def derivatives(targets: Floats, raw: Floats) -> tuple[Floats, Floats | None]:
        shown = raw[:, 0] if raw.shape[1] == 1 else raw
        returned = function(targets, shown)
        gradient, hessian = (
            returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, None)
        )

        def shaped(values: Any, what: str) -> Floats:
            array = np.asarray(values, np.float64)
            if array.shape != shown.shape and not (what == "Hessian" and array.ndim == 0):
                raise ValueError(
                    f"The loss function returned a {what} of shape {array.shape}, but the raw "
                    f"predictions have shape {shown.shape}. Return the gradient, "
                    "or a tuple of it and the Hessian."
                )
            return np.broadcast_to(array, shown.shape).reshape(raw.shape).copy()

        return shaped(gradient, "gradient"), None if hessian is None else shaped(hessian, "Hessian")

    return derivatives
