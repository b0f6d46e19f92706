"""Fitting many curves at once."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import _params as check
from .._docstrings import documenting
from .._input import read_floats
from .._messages import warn
from .._types import Floats
from .curves import PARAMETERS
from .model import Model, by_label, read_model
from .observations import Observations, read_factors
from .predictors import follow, for_function, is_frame, is_listed
from .result import CurveFits, failure
from .settings import FTOL, UNBOUNDED, XTOL, Settings, fixed_values, read_settings, read_start

#: How many curves a trace is checked on.
_CHECKED_CURVES = 4


class Batch:
    """The curves' points. A part of x that has the shape of Y has a row for each curve."""

    def __init__(self, x: Any, Y: Any, sigma: Any) -> None:
        self.Y = read_floats(Y, "Y")
        if self.Y.ndim != 2 or not self.Y.size:
            raise ValueError(
                f"Y has shape {self.Y.shape}, but needs a row for each curve. Pad short "
                "curves with NaN."
            )
        self.shape = self.Y.shape[1:]
        is_matrix = is_frame(x) and x.shape == self.Y.shape and x.shape[0] != x.shape[1]
        self.x = (
            read_floats(x, "x")
            if is_matrix
            else for_function(x)
            if isinstance(x, Mapping) or np.ndim(x) > 1
            else x
        )
        parts = self.x.values() if isinstance(self.x, Mapping) else [self.x]
        self.is_shared = not any(map(self._is_own, parts))
        self.factors = None
        if sigma is not None:
            self.factors = np.atleast_2d(
                read_factors(sigma, self.Y.shape if np.ndim(sigma) == 2 else self.shape, self.Y)
            )
            self.leave_out(self.factors == 0)

    def _is_own(self, part: Any) -> bool:
        return isinstance(part, np.ndarray) and part.shape == self.Y.shape

    def x_of(self, curve: int) -> Any:
        if isinstance(self.x, Mapping):
            return {name: it[curve] if self._is_own(it) else it for name, it in self.x.items()}
        return self.x[curve] if self._is_own(self.x) else self.x

    def leave_out(self, is_absent: Any) -> None:
        if is_absent.any():
            self.Y = np.where(is_absent, np.nan, self.Y)

    def observations(self, curve: int) -> Observations:
        return Observations(
            self.Y[curve], None if self.factors is None else _row(self.factors, curve)
        )


def _row(matrix: Floats, curve: int) -> Floats:
    row: Floats = matrix[curve % len(matrix)]
    return row


def _fit_compiled(
    model: Model, columns: list[Floats], batch: Batch, starts: Floats, settings: Settings
) -> Floats | None:
    """The core's figures, or None if the function has to be called."""
    if not batch.is_shared and not model.obstacle:
        if model.paths is None:
            model.give_up("it does more with each curve's x than arithmetic")
        else:
            found = [follow(batch.x, path) for path in model.paths]
            columns = [
                it if it.ndim == 2 else first for it, first in zip(found, columns, strict=True)
            ]
    for column in columns if model.paths else []:
        batch.leave_out(np.isnan(column))

    def holds(parameters: Floats) -> bool:
        curves = np.flatnonzero(np.isfinite(parameters).all(axis=1))
        return model.route == "formula" or all(
            model.verify(
                for_function(batch.x_of(it)),
                batch.shape,
                [_row(column, it)[None] for column in columns],
                parameters[it],
            )
            for it in curves[:: max(1, len(curves) // _CHECKED_CURVES)].tolist()
        )

    if model.obstacle or not holds(starts):
        return None
    factors = None if batch.factors is None else np.ascontiguousarray(batch.factors)
    figures = model.expression.fit(columns, batch.Y, factors, starts, settings)[0]
    return (
        figures if holds(CurveFits(model.names, figures, settings.bounds, False, model).x) else None
    )


def _fit_by_calls(
    model: Model, batch: Batch, starts: Floats, settings: Settings, errors: dict[int, Exception]
) -> Floats:
    """Keeps in `errors` what the function raised for a curve, unless it did so for every one."""
    rows = []
    for curve in range(len(batch.Y)):
        x, start = model.prepare(batch.x_of(curve)), _row(starts, curve)
        try:
            rows.append(batch.observations(curve).fit_by_calls(model, x, start, settings)[0])
        except Exception as error:
            errors[curve] = error
            rows.append(failure("raised", len(start)))
    if len(errors) == len(rows):
        raise errors[0]
    return np.concatenate(rows)


@documenting(PARAMETERS)
def curve_fit_many(
    model: str | Callable[..., Any],
    x: Any,
    Y: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    *,
    bounds: Any = UNBOUNDED,
    fixed: Any = None,
    method: str = "lm",
    loss: str = "linear",
    f_scale: float = 1.0,
    ftol: float | None = FTOL,
    xtol: float | None = XTOL,
    max_nfev: int | None = None,
    n_jobs: int | None = None,
) -> CurveFits:
    """`curve_fit` for each row of Y, in parallel. A curve that fails does not stop the others.

    Parameters
    ----------
    model : str or callable
    x : array, or frame or dict of columns
        An array with the shape of Y has a row for each curve. Any other is shared.
    Y : array of shape (curves, points)
        NaN here or in x marks an absent point.
    p0 : dict, list, array of shape (curves, parameters) or None, default=None
        A dict's values may have one for each curve. Starts for each curve are moved within the
        bounds.
    sigma : float, array of shape (points,) or (curves, points), or None, default=None
    absolute_sigma : bool, default=False
    {SHARED}

    Examples
    --------
    >>> from ironfit import curve_fit_many
    >>> fits = curve_fit_many("a * x ** b", [1, 2, 3], [[2, 8, 18], [5, 10, float("nan")]])
    >>> fits.x.round(9).tolist()
    [[2.0, 2.0], [5.0, 1.0]]
    """
    options, held, batch = locals(), fixed_values(fixed), Batch(x, Y, sigma)
    p0, errors = by_label(p0, model), dict[int, Exception]()
    is_absolute, n_curves = check.flag("absolute_sigma", absolute_sigma), len(batch.Y)
    with np.errstate(all="ignore"):
        read, columns, _ = read_model(model, batch.x_of(0), batch.shape, p0, held)
        starts, limits = read_start(p0, bounds, held, read.names, n_curves)
        settings = read_settings(limits, options)
        figures = _fit_compiled(read, columns, batch, starts, settings)
        if figures is None:
            if (
                not is_frame(batch.x)
                and is_listed(batch.x)
                and np.shape(batch.x) in (batch.shape, batch.Y.shape)
            ):
                batch.leave_out(np.isnan(for_function(batch.x)))
            figures = _fit_by_calls(read, batch, starts, settings, errors)
    fits = CurveFits(read.names, figures, limits, is_absolute, read)
    if not fits.success.all():
        first = "".join(
            f" On curve {at} the function raised {it!r}." for at, it in list(errors.items())[:1]
        )
        warn(
            f"Not every curve converged: {fits!r}. See `success` and `status`.{first}",
            ConvergenceWarning,
        )
    return fits
