"""Fitting a curve."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import _params as check
from .._docstrings import documenting
from .._input import read_floats
from .._messages import warn
from .._types import Floats
from .callback import user_jacobian
from .model import Model, by_label, read_model
from .observations import Observations
from .predictors import describe
from .result import CurveFit
from .settings import FTOL, OPTIONS, UNBOUNDED, XTOL, fixed_values, read_settings, read_start

PARAMETERS = f"""bounds : (lows, highs), or dict of (low, high) by name
    fixed : dict of values by name, or list of names to keep as in `p0`, default=None
    {OPTIONS}"""


def _is_finite(values: Floats) -> bool:
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


def _predictors(
    model: Model, columns: list[Floats], x: Any, shape: tuple[int, ...]
) -> dict[str, Floats]:
    """Those that are known to have a value for each point."""
    if model.paths is not None:
        return dict(zip(map(describe, model.paths), columns, strict=True))
    return {"x": x} if isinstance(x, np.ndarray) and x.shape == shape else {}


def _without_gaps(y: Floats, predictors: dict[str, Floats], omits: bool) -> Floats:
    """y, with NaN for each point that is left out."""
    for name, values in {"y": y, **predictors}.items():
        if not _is_finite(values):
            is_bad = np.isinf(values) if omits else ~np.isfinite(values)
            if is_bad.any():
                remedy = (
                    "Drop that point."
                    if np.isinf(values).any()
                    else "Pass nan_policy='omit' to leave such points out."
                )
                raise ValueError(
                    f"{name} contains NaN or infinity, first at position {is_bad.argmax()}. "
                    f"{remedy}"
                )
            y = np.where(np.isnan(values).reshape(y.shape), np.nan, y)
    return y


def fit_curve(model: Any, x: Any, y: Floats, sigma: Any, options: Mapping[str, Any]) -> CurveFit:
    """`options` has the other arguments of `curve_fit`."""
    p0, fixed, jac = (
        by_label(options["p0"], model),
        fixed_values(options["fixed"]),
        user_jacobian(options.get("jac")),
    )
    omits = (
        check.choice("nan_policy", options.get("nan_policy") or "raise", ("raise", "omit"))
        == "omit"
    )
    if not y.size:
        raise ValueError("y is empty.")
    with np.errstate(all="ignore"):
        read, columns, x = read_model(model, x, y.shape, p0, fixed, "is_table" in options)
        starts, limits = read_start(p0, options["bounds"], fixed, read.names)
        settings = read_settings(limits, options)
        data = Observations.read(
            _without_gaps(y, _predictors(read, columns, x, y.shape), omits), sigma
        )
        is_absolute, fit = check.flag("absolute_sigma", options["absolute_sigma"]), None
        if read.verify(x, y.shape, columns, starts[0]) and data.root is None:
            factors = (
                None if data.factors is None else np.ascontiguousarray(data.factors).reshape(1, -1)
            )
            figures, history = read.expression.fit(
                columns, data.y.reshape(1, -1), factors, starts, settings
            )
            fit = CurveFit(read.names, figures[0], limits, is_absolute, history, _model=read)
        if fit is None or (len(history) > 1 and not read.verify(x, y.shape, columns, fit.x)):
            if read.obstacle == "" and read.paths is None:
                read.give_up("its errors are correlated")
            figures, history = data.fit_by_calls(read, x, starts[0], settings, jac)
            fit = CurveFit(read.names, figures[0], limits, is_absolute, history, _model=read)
    fit._check("The fit", y.size)
    if fit.success and fit.undetermined:
        warn(
            f"The data cannot determine {fit.undetermined}: other values fit as well. Fix or "
            "remove a parameter, or start nearer to the data.",
            ConvergenceWarning,
        )
    return fit


@documenting(PARAMETERS)
def curve_fit(
    model: str | Callable[..., Any] | None = None,
    x: Any = None,
    y: Any = None,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    check_finite: Any = None,
    bounds: Any = UNBOUNDED,
    method: str | None = "lm",
    jac: Any = None,
    *,
    fixed: Any = None,
    loss: str = "linear",
    f_scale: float = 1.0,
    ftol: float | None = FTOL,
    xtol: float | None = XTOL,
    max_nfev: int | None = None,
    nan_policy: str | None = None,
    n_jobs: int | None = None,
    **scipy_names: Any,
) -> CurveFit:
    """Minimise ½ Σ loss(((model(x, *p) - y) / sigma)²) over the parameters p.

    Parameters
    ----------
    model : str or callable
        A formula such as "a * exp(-k * x) + c", or a function `f(x, a, k, c)`.
    x : array, or frame or dict of columns
    y : array
    p0 : dict, list or None, default=None
        The start. A list follows the function's arguments, or the order in which the formula's
        parameters appear. None starts at ones, or within the bounds.
    sigma : float, array or matrix, default=None
        The standard deviations of y, or its covariance.
    absolute_sigma : bool, default=False
        Whether `sigma` gives the errors' true size. Otherwise the residuals do.
    {SHARED}
    jac : callable or None, default=None
        `jac(x, *p)`, which is used only if the function cannot be traced.
    nan_policy : "raise", "omit" or None, default=None
    check_finite
        Has no effect.
    **scipy_names
        `f`, `xdata`, `ydata` and `maxfev` stand for `model`, `x`, `y` and `max_nfev`.
        `gtol`, `x_scale`, `diff_step`, `epsfcn` and `factor` have no effect.

    Examples
    --------
    >>> from ironfit import curve_fit
    >>> fit = curve_fit("a * 2 ** (-x / half)", [0, 1, 2, 3], [8, 4, 2, 1], {"a": 1, "half": 5})
    >>> {name: round(value, 9) for name, value in fit.params.items()}
    {'a': 8.0, 'half': 1.0}
    """
    options = locals()
    for name, value in scipy_names.items():
        if name in _SCIPY_NAMES:
            options[_SCIPY_NAMES[name]] = value or None if name == "maxfev" else value
        elif name not in _SCIPY_HINTS:
            raise TypeError(f"curve_fit() got an unexpected keyword argument {name!r}")
    if options["y"] is None:
        raise TypeError("curve_fit() needs a model, x and y.")
    return fit_curve(options["model"], options["x"], read_floats(options["y"], "y"), sigma, options)


_SCIPY_NAMES = {"f": "model", "xdata": "x", "ydata": "y", "maxfev": "max_nfev"}
_SCIPY_HINTS = ("gtol", "x_scale", "diff_step", "epsfcn", "factor")
