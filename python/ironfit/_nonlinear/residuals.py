"""Least squares of any residual function."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import _core
from .._docstrings import documenting
from .._types import Floats
from .callback import Callback, read_jacobian, real_values, rounding_of, user_jacobian
from .result import LeastSquaresFit
from .settings import FTOL, OPTIONS, UNBOUNDED, XTOL, read_settings, read_start


@documenting(OPTIONS)
def least_squares(
    fun: Callable[..., Any],
    x0: Any,
    jac: Any = None,
    bounds: Any = UNBOUNDED,
    method: str = "lm",
    ftol: float | None = FTOL,
    xtol: float | None = XTOL,
    *,
    loss: str = "linear",
    f_scale: float = 1.0,
    max_nfev: int | None = None,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    gtol: Any = None,
    x_scale: Any = None,
    diff_step: Any = None,
) -> LeastSquaresFit:
    """Minimise ½ Σ loss(fun(x)ᵢ²) within bounds. An exception in `fun` or `jac` reaches the caller.

    Parameters
    ----------
    fun : callable
        `fun(x, *args, **kwargs)` gives the residuals.
    args, kwargs : tuple and dict, default=() and None
    x0 : array-like
    jac : callable or None, default=None
        Gives a row of derivatives for each residual. None means finite differences.
    bounds : (lows, highs)
    {SHARED}
    gtol, x_scale, diff_step
        Have no effect: scales and steps follow the problem.

    Examples
    --------
    >>> from ironfit import least_squares
    >>> fit = least_squares(lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]], [-1.2, 1])
    >>> fit.x.round(9).tolist()
    [1.0, 1.0]
    """
    options, named, given = locals(), kwargs or {}, user_jacobian(jac)
    if np.ndim(x0) > 1 or isinstance(x0, Mapping):
        raise ValueError("x0 must be a number, or a flat list of them.")
    names = [f"x[{at}]" for at in range(np.size(x0))]
    starts, limits = read_start(x0, bounds, {}, names, argument="x0")
    settings = read_settings(limits, options)

    def residuals(x: Floats) -> Floats:
        return real_values(fun(x, *args, **named)).astype(float, copy=False).ravel()

    def derivatives(x: Floats) -> Floats:
        return read_jacobian(given(x, *args, **named), (first.size, len(x))).T.ravel()

    with np.errstate(all="ignore"):
        first = real_values(fun(starts[0].copy(), *args, **named))
        if not first.size:
            raise ValueError("fun returned no residuals.")
        callback = Callback(
            residuals, None if given is None else derivatives, first.size, rounding_of(first), 0.0
        )
        figures, history = _core.minimise_residuals(callback, starts[0].tolist(), settings)
        fit = LeastSquaresFit(names, figures[0], limits, False, history, np.empty(0), callback)
        fit._check("least_squares", first.size)
        fit.fun = residuals(fit.x).copy()
    return fit
