"""A decision tree as text or as a Graphviz drawing, in the table's own names and values."""

import colorsys
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .. import _params as check
from .._input.fields import Category, Quantity
from .._input.scalars import show_number, show_scalar
from .._tables import printable
from .decision import DecisionTree

#: Longer sets of categories are cut short.
_SHOWN_LEVELS = 20


def _names(given: Any, own: list[Any], parameter: str) -> list[str]:
    names = own if given is None else list(given)
    if len(names) != len(own):
        raise ValueError(f"{parameter} must have {len(own)} items, but has {len(names)}.")
    return [printable(name) for name in names]


def _telling_apart(thresholds: set[float], decimals: int) -> int:
    """The fewest decimals, from those asked for, with which distinct thresholds look distinct."""

    def looks(decimals: int) -> int:
        return len({show_number(threshold, decimals) for threshold in thresholds})

    if looks(decimals) == len(thresholds):
        return decimals
    # Thresholds that differ by rounding alone need not look different.
    distinct = len({f"{threshold:.13g}" for threshold in thresholds})
    return next((it for it in range(decimals, 18) if looks(it) >= distinct), decimals)


def _level(text: str) -> str:
    """Quoted if it could be taken for several categories, or for none."""
    is_plain = text and text == text.strip() and not set(text) & set(",{}'")
    return printable(text) if is_plain else repr(text)


class Outline:
    """A node is the index of a split, or the bitwise complement of a leaf's."""

    def __init__(self, tree: Any, feature_names: Any, class_names: Any, decimals: int) -> None:
        if not isinstance(tree, DecisionTree):
            raise TypeError(
                f"Expected an ironfit decision tree, got {type(tree).__name__}. For a forest, "
                "pass one of its estimators_."
            )
        fitted = tree._fitted
        self.fields, self.decimals = fitted.schema.fields, decimals
        columns = fitted.schema.names or [f"feature_{at}" for at in range(len(self.fields))]
        self.features = _names(feature_names, columns, "feature_names")
        given = None if isinstance(class_names, bool) else class_names
        self.classes = (
            None if fitted.classes is None else _names(given, list(fitted.classes), "class_names")
        )
        self.splits, values, covers = fitted.model.structure()
        self.root = 0 if self.splits else ~0
        #: Whether a split's value follows from its leaves', as a median does not.
        self.has_inner_values = tree.criterion != "absolute_error"
        thresholds: dict[int, set[float]] = {}
        for feature, threshold, _, levels, _ in self.splits:
            thresholds.setdefault(feature, set()).update([] if levels else [threshold])
        self.precisions = {it: _telling_apart(found, decimals) for it, found in thresholds.items()}
        # With the leaves reversed at the end, a negative node indexes its own row.
        weighted = np.c_[covers, values * covers[:, None]]
        sums = [weighted[0]] * len(self.splits) + list(weighted[::-1])
        for node in reversed(range(len(self.splits))):
            left, right = self.splits[node][-1]
            sums[node] = sums[left] + sums[right]
        inner = np.reshape(sums[: len(self.splits)], (-1, weighted.shape[1]))
        self.covers = np.concatenate([inner[:, 0], covers[::-1]])
        self.values = np.vstack([inner[:, 1:] / inner[:, :1], values[::-1]])

    def walk(self, max_depth: int | None) -> Iterator[tuple[int, int, int | None, int, bool]]:
        """Each node with its depth, parent and side, and whether its children follow."""
        unseen: list[tuple[int, int, int | None, int]] = [(self.root, 0, None, 0)]
        while unseen:
            node, depth, parent, side = unseen.pop()
            is_open = node >= 0 and (max_depth is None or depth <= max_depth)
            yield node, depth, parent, side, is_open
            if is_open:
                unseen.extend(
                    (self.splits[node][-1][side], depth + 1, node, side) for side in (1, 0)
                )

    def condition(self, node: int, side: int) -> str:
        feature, threshold, missing_left, levels, (left, right) = self.splits[node]
        name, field = self.features[feature], self.fields[feature]
        if isinstance(field, Category):
            shown = [_level(show_scalar(field.levels[level])) for level in levels[:_SHOWN_LEVELS]]
            more = [f"and {len(levels) - len(shown)} more"] if len(levels) > len(shown) else []
            return f"{name} {('in', 'not in')[side]} {{{', '.join(shown + more)}}}"
        if threshold == sys.float_info.max or not isinstance(field, Quantity):
            return f"{name} is {('present', 'missing')[side]}"
        # Missing values follow the heavier side unless training showed otherwise.
        is_notable = missing_left == (side == 0) and missing_left != (
            self.covers.item(left) > self.covers.item(right)
        )
        rule = f"{name} {('<=', '> ')[side]} {field.describe(threshold, self.precisions[feature])}"
        return f"{rule} or missing" if is_notable else rule

    def answer(self, node: int, side: int) -> str:
        """For the edge to a side, in a drawing whose node shows the left side's condition."""
        if side == 0:
            return "yes"
        return "no, or missing" if self.condition(node, 1).endswith(" or missing") else "no"

    def numbers(self, values: Any) -> str:
        return f"[{', '.join(show_number(value, self.decimals) for value in values)}]"


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """A tree's rules as indented text, cut off below `max_depth`.

    A side says "or missing" where missing values take it although it is the lighter.

    Parameters
    ----------
    decision_tree : fitted DecisionTreeClassifier or DecisionTreeRegressor
    feature_names, class_names : lists of str or None, default=None
        None gives those of the fit.
    max_depth : int or None, default=10
    spacing : int, default=3
        The width of an indent.
    decimals : int, default=2
    show_weights : bool, default=False
        Whether a leaf shows each class's weight.

    Examples
    --------
    >>> import pandas as pd
    >>> from ironfit import DecisionTreeClassifier, export_text
    >>> X = pd.DataFrame({"sky": ["sun", "rain", "snow"]})
    >>> print(export_text(DecisionTreeClassifier().fit(X, ["out", "in", "out"])), end="")
    |--- sky in {rain}
    |   |--- class: in
    |--- sky not in {rain}
    |   |--- class: out
    """
    tree = Outline(
        decision_tree, feature_names, class_names, check.integer("decimals", decimals, 0, 99)
    )
    spacing = check.integer("spacing", spacing, 1, 99)
    lines = []

    def add(depth: int, text: str) -> None:
        lines.append(f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {text}\n")

    for node, depth, parent, side, is_open in tree.walk(
        check.optional_integer("max_depth", max_depth, 0)
    ):
        if parent is not None:
            add(depth - 1, tree.condition(parent, side))
        if is_open:
            continue
        values = tree.values[node]
        if node >= 0:
            add(depth, "truncated branch")
        elif tree.classes is None:
            add(depth, f"value: {tree.numbers(values)}")
        else:
            weights = (
                f"weights: {tree.numbers(values * tree.covers[node])} " if show_weights else ""
            )
            add(depth, f"{weights}class: {tree.classes[values.argmax()]}")
    return "".join(lines)


def quoted(lines: list[str]) -> str:
    """Graphviz reads backslashes, quotes and HTML entities even in a quoted label."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'


def fill(tree: Outline, node: int, low: float, high: float) -> str:
    """A hue for each class, deeper for a clearer lead or a higher value."""
    values = tree.values[node]
    if tree.classes is None:
        hue, strength = 0.07, (values.mean() - low) / (high - low or 1)
    else:
        hue, strength = 0.07 + values.argmax() / len(values), np.ptp(np.sort(values)[-2:])
    return "#" + "".join(
        f"{round(255 * it):02x}" for it in colorsys.hsv_to_rgb(hue % 1, 0.6 * strength, 1)
    )


def export_graphviz(
    decision_tree: Any,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    filled: bool = False,
    impurity: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
) -> str | None:
    """A tree in Graphviz's DOT language, returned unless `out_file` is given.

    Parameters
    ----------
    decision_tree : fitted DecisionTreeClassifier or DecisionTreeRegressor
    out_file : path, open file or None, default=None
    max_depth : int or None, default=None
    feature_names, class_names : lists of str or None, default=None
        None gives those of the fit.
    filled, rounded, rotate : bool, default=False
        Whether to colour the boxes, to round them, and to draw from left to right.
    proportion : bool, default=False
        Whether to show shares in place of weights.
    precision : int, default=3
    fontname : str, default="helvetica"
    impurity, special_characters
        Have no effect: impurities are never shown, and names are always shown as they are.

    Examples
    --------
    >>> from ironfit import DecisionTreeRegressor, export_graphviz
    >>> tree = DecisionTreeRegressor().fit([[1], [2]], [5, 9])
    >>> "size <= 1.500" in export_graphviz(tree, feature_names=["size"])
    True
    """
    tree = Outline(
        decision_tree, feature_names, class_names, check.integer("precision", precision, 0, 99)
    )
    style = quoted(
        [", ".join(name for name, is_on in (("filled", filled), ("rounded", rounded)) if is_on)]
    )
    font, means = quoted([printable(fontname)]), tree.values.mean(axis=1)
    lines = [
        "digraph Tree {",
        f"node [shape=box, style={style}, fontname={font}];",
        f"edge [fontname={font}];",
    ]
    lines += ["rankdir=LR;"] * bool(rotate)
    low, high = means.min(), means.max()
    for node, _, parent, side, is_open in tree.walk(
        check.optional_integer("max_depth", max_depth, 0)
    ):
        values, cover = tree.values[node], tree.covers[node]
        label = [tree.condition(node, 0)] if is_open else ["(...)"] * (node >= 0)
        label.append(
            f"samples = {cover / tree.covers[tree.root]:.1%}"
            if proportion
            else f"samples = {cover:.10g}"
        )
        shown = values if proportion or tree.classes is None else values * cover
        label += [f"value = {tree.numbers(shown)}"] * (node < 0 or tree.has_inner_values)
        label += [] if tree.classes is None else [f"class = {tree.classes[values.argmax()]}"]
        colour = f', fillcolor="{fill(tree, node, low, high)}"' if filled else ""
        lines.append(f"{node} [label={quoted(label)}{colour}];")
        if parent is not None:
            lines.append(f'{parent} -> {node} [label="{tree.answer(parent, side)}"];')
    text = "\n".join([*lines, "}\n"])
    if out_file is None:
        return text
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_text(text, encoding="utf-8")
    else:
        out_file.write(text)
    return None
