"""Turns a tree's parameters into checked settings for the core."""

from dataclasses import dataclass
from typing import Any

from .. import _params as check
from .._input import Schema


@dataclass(frozen=True, slots=True)
class TreeSettings:
    criterion: str
    #: The number of classes or outputs.
    width: int
    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    max_features: int
    ccp_alpha: float


@dataclass(frozen=True, slots=True)
class ForestSettings:
    """The defaults give one tree on all the rows."""

    tree: TreeSettings
    seed: int
    n_estimators: int = 1
    #: Whether ties between features fall at random, rather than to the first column.
    shuffles: bool = False
    #: None gives every tree all the rows.
    draws: int | None = None
    balances: bool = False
    oob_predictions: bool = False
    oob_importances: bool = False


def tree_settings(model: Any, schema: Schema, n_rows: int, width: int) -> TreeSettings:
    return TreeSettings(
        criterion=check.choice("criterion", model.criterion, model._criteria),
        width=width,
        max_depth=check.optional_integer("max_depth", model.max_depth, 1),
        max_leaf_nodes=check.optional_integer("max_leaf_nodes", model.max_leaf_nodes, 2),
        min_samples_split=check.row_count("min_samples_split", model.min_samples_split, 2, n_rows),
        min_samples_leaf=check.row_count("min_samples_leaf", model.min_samples_leaf, 1, n_rows),
        min_weight_fraction_leaf=check.real(
            "min_weight_fraction_leaf", model.min_weight_fraction_leaf, "[0, 0.5]"
        ),
        min_impurity_decrease=check.real(
            "min_impurity_decrease", model.min_impurity_decrease, "[0, inf)"
        ),
        max_features=check.feature_count(model.max_features, len(schema.fields)),
        ccp_alpha=check.real("ccp_alpha", model.ccp_alpha, "[0, inf)"),
    )
