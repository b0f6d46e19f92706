"""Checks of parameters. Each returns the value as a plain Python type."""

import math
from collections.abc import Collection
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

LARGEST_INTEGER = 2**62


class ParameterError(ValueError, TypeError):
    """A parameter of the wrong type or value."""

    @classmethod
    def expected(cls, name: str, what: str, value: object) -> ParameterError:
        return cls(f"The {name!r} parameter must be {what}. Got {value!r} instead.")


def is_integer(value: object) -> bool:
    # Asking an abstract class takes as long as predicting a row.
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def integer(name: str, value: Any, low: int, high: int | None = None) -> int:
    if type(value) is int and high is None and low <= value < LARGEST_INTEGER:
        return value
    if not is_integer(value) or value < low or (high is not None and value > high):
        limits = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise ParameterError.expected(name, f"an integer {limits}", value)
    return min(int(value), LARGEST_INTEGER)


def optional_integer(name: str, value: Any, low: int) -> int | None:
    return None if value is None else integer(name, value, low)


@cache
def _ends(interval: str) -> tuple[float, ...]:
    return tuple(map(float, interval[1:-1].split(",")))


def real(name: str, value: Any, interval: str) -> float:
    """Check against an interval written as in mathematics, such as "(0, 1]"."""
    low, high = _ends(interval)
    if not (
        (type(value) is float or (isinstance(value, Real) and not isinstance(value, bool)))
        and (low < float(value) or (low == value and interval[0] == "["))
        and (float(value) < high or (high == value and interval[-1] == "]"))
    ):
        raise ParameterError.expected(name, f"a number in {interval}", value)
    return float(value)


def reals(name: str, values: Any, interval: str) -> list[float]:
    """One number or a list of at least one, as a list."""
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    if not listed:
        raise ParameterError.expected(name, f"one or more numbers in {interval}", values)
    return [real(name, value, interval) for value in listed]


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ParameterError.expected(name, "True or False", value)
    return bool(value)


def choice(name: str, value: Any, options: Collection[str], besides: str = "") -> str:
    if not isinstance(value, str) or value not in options:
        raise ParameterError.expected(
            name, f"one of {', '.join(map(repr, options))}{besides}", value
        )
    return str(value)


def row_count(name: str, value: Any, low: int, n_rows: int) -> int:
    """A number of rows, or a share of them."""
    if isinstance(value, float | np.floating):
        return max(low, math.ceil(real(name, value, "(0, 1]") * n_rows))
    return integer(name, value, low)


def feature_count(value: Any, n_features: int) -> int:
    """How many features `max_features` stands for."""
    if value is None:
        return n_features
    if isinstance(value, str):
        rule = choice("max_features", value, ("sqrt", "log2"), ", a count, a share or None")
        return max(1, int(math.sqrt(n_features) if rule == "sqrt" else math.log2(n_features)))
    if isinstance(value, float | np.floating):
        return max(1, int(real("max_features", value, "(0, 1]") * n_features))
    return min(integer("max_features", value, 1), n_features)


def jobs(value: Any) -> int | None:
    if value is None:
        return None
    if not is_integer(value) or not 0 < abs(value) < LARGEST_INTEGER:
        raise ParameterError.expected("n_jobs", "None or a nonzero integer", value)
    return int(value)


def verbosity(value: Any) -> int:
    return int(value) if isinstance(value, bool | np.bool_) else integer("verbose", value, 0)


def seed(random_state: Any, is_needed: bool = True) -> int:
    """The core's seed. None draws from NumPy's global state, so `np.random.seed` governs it.

    A fit that will use no randomness leaves every generator as it was.
    """
    if is_integer(random_state):
        integer("random_state", random_state, 0, 2**64 - 1)
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(LARGEST_INTEGER)) if is_needed else 0
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random = check_random_state(random_state)
        return int(random.randint(LARGEST_INTEGER, dtype=np.int64)) if is_needed else 0
    raise ParameterError.expected(
        "random_state", "None, an integer or a NumPy generator", random_state
    )
