"""NIST's nonlinear regression problems, read from their own files."""

import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Problem(NamedTuple):
    name: str
    formula: str
    function: Callable[..., Any]
    #: One array, or one for each predictor.
    x: Any
    y: Any
    starts: Any
    certified: Any
    errors: Any


def read(path: Path) -> Problem:
    text = path.read_text()
    left, right = re.findall(r"^ +(y|log\[y\]) += (.*?)\+ +e\s*$", text, re.MULTILINE | re.DOTALL)[
        0
    ]
    right = " ".join(right.translate(str.maketrans("[]", "()")).split())
    right = right.replace("x1", "x0").replace("x2", "x1")
    table = np.array(
        [it.split() for it in re.findall(r"^ +b\d+ += (.*)", text, re.MULTILINE)], float
    )
    y, *x = np.loadtxt(text.splitlines()[60:]).T
    names = ", ".join(f"b{at + 1}" for at in range(len(table)))
    body = right.replace("x0", "x[0]").replace("x1", "x[1]")
    function = eval(
        f"lambda x, {names}: {body}",
        {it: getattr(np, it) for it in ("exp", "sin", "cos", "arctan", "pi")},
    )
    x = np.ascontiguousarray(np.squeeze(x))
    return Problem(
        path.stem, right, function, x, y if left == "y" else np.log(y), table.T[:2], *table.T[2:]
    )


def digits(found: Any, certified: Any) -> float:
    """The fewest correct digits."""
    return float(-np.log10(np.nan_to_num(np.abs(found / certified - 1), nan=1).max() + 1e-15))


def _attempt(fit: Callable[..., Any], problem: Problem, start: Any) -> tuple[Any, Any]:
    with warnings.catch_warnings(action="ignore"):
        try:
            found, covariance = fit(problem.function, problem.x, problem.y, start)
        except (RuntimeError, ValueError):
            return np.nan * start, np.nan * start
    return found, np.sqrt(np.abs(np.diag(covariance)))


def count_certified(problems: list[Problem], fit: Callable[..., Any]) -> int:
    """How many of NIST's starts give 6 digits of the parameters and 4 of their errors."""
    return sum(
        digits(found, it.certified) >= 6
        and (digits(errors, it.errors) >= 4 or it.name == "Lanczos1")
        for it in problems
        for found, errors in (_attempt(fit, it, start) for start in it.starts)
    )


def count_perturbed(problems: list[Problem], fit: Callable[..., Any], tries: int) -> int:
    """How many of those starts, times random factors, lead to the least sum of squares."""
    random, count = np.random.default_rng(1), 0
    for it in problems:
        for attempt in range(tries):
            start = it.starts[attempt % 2] * random.lognormal(0, 0.5, len(it.certified))
            with np.errstate(all="ignore"):
                found, least = (
                    ((it.function(it.x, *at) - it.y) ** 2).sum()
                    for at in (_attempt(fit, it, start)[0], it.certified)
                )
            count += bool(found <= 1.001 * least + 1e-20)
    return count
