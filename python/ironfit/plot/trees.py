"""A drawing of a decision tree."""

from typing import Any

from .. import _params as check
from .._tree.export import Outline, fill
from ._axes import axes, plain


def tree(
    model: Any,
    *,
    max_depth: int = 3,
    feature_names: Any = None,
    class_names: Any = None,
    ax: Any = None,
) -> Any:
    """The first `max_depth` levels of splits, at most 6. A row that meets a test goes left.

    Parameters
    ----------
    model : fitted DecisionTreeClassifier or DecisionTreeRegressor
    max_depth : int, default=3
    feature_names, class_names : lists of str or None, default=None
        None gives those of the fit.
    ax : matplotlib Axes or None, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import DecisionTreeRegressor, plot
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ax = plot.tree(DecisionTreeRegressor().fit(X, y), max_depth=2)
    """
    outline = Outline(model, feature_names, class_names, 2)
    nodes = list(outline.walk(check.integer("max_depth", max_depth, 1, 6) - 1))
    ends = [node for node, *_, is_open in nodes if not is_open]
    across = dict(zip(ends, map(float, range(len(ends))), strict=True))
    for node, *_, is_open in reversed(nodes):
        if is_open:
            across[node] = sum(across[it] for it in outline.splits[node][-1]) / 2
    n_levels, means = 1 + max(depth for _, depth, *_ in nodes), outline.values.mean(axis=1)
    ax = axes(ax, (max(4, 1.3 * len(ends)), 1.2 * n_levels))
    size = min(9, ax.bbox.width * 72 / ax.figure.dpi / len(ends) / 9)
    for node, depth, parent, side, is_open in nodes:
        values = outline.values[node]
        answer = (
            outline.numbers(values)[1:-1]
            if outline.classes is None
            else f"{outline.classes[values.argmax()]} {values.max():.0%}"
        )
        lines = [plain(outline.condition(node, 0), 36)] if is_open else ["…"] * (node >= 0)
        lines += [plain(answer, 16)] * (node < 0 or outline.has_inner_values)
        lines.append(f"n = {outline.covers[node]:.6g}")
        box = {
            "boxstyle": "round",
            "facecolor": fill(outline, node, means.min(), means.max()),
            "edgecolor": "grey",
        }
        ax.text(
            across[node], -depth, "\n".join(lines), ha="center", va="center", size=size, bbox=box
        )
        if parent is not None:
            ax.plot(
                [across[parent], across[node]],
                [1 - depth, -depth],
                color="grey",
                linewidth=1,
                zorder=0,
            )
            ax.text(
                (across[parent] + across[node]) / 2,
                0.5 - depth,
                outline.answer(parent, side),
                ha=("right", "left")[side],
                va="bottom",
                size=size - 1,
            )
    ax.set(xlim=(-0.6, len(ends) - 0.4), ylim=(0.6 - n_levels, 0.4))
    ax.set_axis_off()
    return ax
