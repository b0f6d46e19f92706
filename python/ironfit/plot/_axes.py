"""What the charts share."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from .. import _params as check
from .._tables import printable
from .._types import Array

try:
    from matplotlib import pyplot
except ImportError as error:
    raise ImportError("ironfit.plot needs matplotlib. Install 'ironfit[plot]'.") from error

_LONGEST_NAME = 40


def axes(ax: Any, size: tuple[float, float] = (6.4, 4.2)) -> Any:
    if ax is None:
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(name: object, longest: int = _LONGEST_NAME) -> str:
    """A user's text, which matplotlib would otherwise read as mathematics between dollar signs."""
    text = printable(name)
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


def named_rows(ax: Any, names: Sequence[Any]) -> Any:
    """Axes with a row for each name, the first on top."""
    ax = axes(ax, (6.4, 1.2 + 0.3 * len(names)))
    ax.set_yticks(range(len(names)), [plain(it) for it in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    return ax


def largest(values: Array, top: int) -> Any:
    return np.argsort(-values, kind="stable")[: check.integer("top", top, 1)]


def places(ax: Any, values: Sequence[Any], name: str) -> Any:
    """Where a parameter's values go on the x axis, which is logarithmic if they span much."""
    ax.set_xlabel(plain(name))
    if all(isinstance(it, Real) and not isinstance(it, bool) for it in values):
        if 0 < 30 * min(values) <= max(values):
            ax.set_xscale("log")
        return np.array(values, float)
    ax.set_xticks(range(len(values)), [plain(it) for it in values])
    return np.arange(len(values))
