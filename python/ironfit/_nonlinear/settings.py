"""The start, the bounds and the rules of a fit."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import _params as check
from .._input import read_floats
from .._types import Floats

MAX_PARAMETERS = 5_000
FTOL, XTOL = 1e-16, 1e-15
UNBOUNDED = (-math.inf, math.inf)

Bounds = list[tuple[float, float]]

OPTIONS = """method : "lm", "gauss-newton" or "gradient-descent", default="lm"
        SciPy's "trf" and "dogbox" mean "lm", which takes bounds too.
    loss : "linear", "huber", "soft_l1" or "cauchy", default="linear"
    f_scale : float, default=1.0
        The size of residual beyond which those losses give way.
    ftol : float, default=1e-16
        It ends when a Gauss-Newton step would lower the cost by less than this share,
    xtol : float, default=1e-15
        or move each parameter by less than this share.
    max_nfev : int or None, default=None
        How many points may be tried, not counting finite differences. None is 400 for each
        parameter and 400 more.
    n_jobs : int or None, default=None"""


class Settings(NamedTuple):
    """What the core's minimiser takes."""

    method: str
    loss: str
    f_scale: float
    bounds: Bounds
    ftol: float
    xtol: float
    max_nfev: int
    n_jobs: int | None


def read_settings(bounds: Bounds, options: Mapping[str, Any]) -> Settings:
    """`options` has the arguments that `OPTIONS` lists."""
    if not 0 < len(bounds) <= MAX_PARAMETERS:
        raise ValueError(
            f"The model has {len(bounds)} parameters, but needs from 1 to {MAX_PARAMETERS}."
        )
    ftol, xtol = options["ftol"], options["xtol"]
    return Settings(
        check.choice(
            "method",
            options["method"] or "lm",
            ("lm", "gauss-newton", "gradient-descent", "trf", "dogbox"),
        ),
        check.choice("loss", options["loss"], ("linear", "huber", "soft_l1", "cauchy")),
        check.real("f_scale", options["f_scale"], "[1e-140, 1e140]"),
        bounds,
        0.0 if ftol is None else check.real("ftol", ftol, "[0, 1)"),
        0.0 if xtol is None else check.real("xtol", xtol, "[0, 1)"),
        check.optional_integer("max_nfev", options["max_nfev"], 1) or 400 * (len(bounds) + 1),
        check.jobs(options["n_jobs"]),
    )


def check_names(argument: str, given: Any, names: list[str]) -> None:
    if strangers := [name for name in given if name not in names]:
        raise ValueError(f"{argument} names {strangers}, but the parameters are {names}.")


def read_bounds(bounds: Any, names: list[str]) -> Bounds:
    """From SciPy's (lows, highs) or `Bounds`, or from a dict of pairs by name."""
    if bounds is None or bounds is UNBOUNDED:
        return [UNBOUNDED] * len(names)
    if isinstance(bounds, Mapping):
        check_names("bounds", bounds, names)
    try:
        if isinstance(bounds, Mapping):
            pairs = [bounds.get(name, UNBOUNDED) for name in names]
        else:
            low, high = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
            pairs = list(
                zip(
                    np.broadcast_to(low, len(names)), np.broadcast_to(high, len(names)), strict=True
                )
            )
        read = [
            (-math.inf if low is None else float(low), math.inf if high is None else float(high))
            for low, high in pairs
        ]
    except (TypeError, ValueError) as error:
        what = f"(lows, highs), each one number or {len(names)}, or a dict of (low, high) by name"
        raise check.ParameterError.expected("bounds", what, bounds) from error
    for name, (low, high) in zip(names, read, strict=True):
        if not low <= high:
            raise ValueError(
                f"The bounds of {name!r} are {low} and {high}, but the low one must come first."
            )
    return read


def _default_start(low: float, high: float) -> float:
    """As in SciPy."""
    if math.isfinite(low):
        return (low + high) / 2 if math.isfinite(high) else low + 1
    return high - 1 if math.isfinite(high) else 1.0


def fixed_values(fixed: Any) -> dict[str, Any]:
    """By name. None stands for the value in p0."""
    if fixed is None or isinstance(fixed, Mapping):
        return dict(fixed or {})
    if not np.iterable(fixed):
        raise check.ParameterError.expected("fixed", "a dict of values, or a list of names", fixed)
    return dict.fromkeys([fixed] if isinstance(fixed, str) else fixed)


def read_start(
    p0: Any,
    bounds: Any,
    fixed: Mapping[str, Any],
    names: list[str],
    n_curves: int = 1,
    argument: str = "p0",
) -> tuple[Floats, Bounds]:
    """A start for each curve or one for all, and bounds that also hold the fixed parameters."""
    limits = read_bounds(bounds, names)
    if p0 is None:
        starts = np.array([[_default_start(*it) for it in limits]])
    elif isinstance(p0, Mapping):
        values = [p0.get(name, 0.0) for name in names]
        try:
            starts = (
                np.array([values], float)
                if n_curves == 1
                else np.column_stack(np.broadcast_arrays(*values)).astype(float)
            )
        except (TypeError, ValueError) as error:
            raise check.ParameterError.expected(argument, "a number for each name", p0) from error
    else:
        starts = (
            np.array(p0, ndmin=2)
            if type(p0) in (list, tuple) and all(type(it) in (int, float) for it in p0)
            else read_floats(p0, argument)
        )
        starts = np.array(starts, float, ndmin=2, order="C")
        if fixed and starts.shape[1] == len(
            free := [at for at, name in enumerate(names) if fixed.get(name) is None]
        ):
            given, starts = starts, np.zeros((len(starts), len(names)))
            starts[:, free] = given
    if starts.shape not in ((1, len(names)), (n_curves, len(names))):
        rows = f", in one row or in {n_curves}" * (n_curves > 1)
        raise ValueError(
            f"{argument} has shape {starts.shape}, but needs a value for each of {names}{rows}."
        )
    check_names("fixed", fixed, names)
    for name, value in fixed.items():
        at = names.index(name)
        if value is None and (p0 is None or (starts[:, at] != starts[0, at]).any()):
            raise ValueError(f"fixed lists {name!r}, so p0 must give it one value.")
        starts[:, at] = value = (
            starts[0, at] if value is None else check.real("fixed", value, "(-inf, inf)")
        )
        limits[at] = (value, value)
    if len(starts) == 1:
        for name, value, (low, high) in zip(names, starts[0].tolist(), limits, strict=True):
            if not (low <= value <= high and math.isfinite(value)):
                raise ValueError(
                    f"{argument} starts {name!r} at {value}, but it must be finite and "
                    f"within its bounds, {low} to {high}."
                )
    else:
        # One curve's bad start must not stop the others.
        starts = np.clip(starts, *np.transpose(limits))
    return starts, limits
