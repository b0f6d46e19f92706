"""What a nonlinear fit found."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import _core
from .. import _params as check
from .._linear.summary import Summary, critical_value
from .._messages import warn
from .._tables import Tabular
from .._types import Array, Floats
from .callback import Callback
from .model import Model
from .settings import Bounds

#: Why a fit stops, in the core's order. The first three are success.
_REASONS = {
    "ftol": "A further step would lower the cost by less than ftol.",
    "xtol": "A further step would move the parameters by less than xtol.",
    "rounding": "No further step lowers the cost.",
    "stalled": "No step lowers the cost, though the derivatives say that one should. The model "
    "may be noisy, discontinuous or undefined nearby, or jac may be wrong.",
    "max_nfev": "It reached max_nfev. Give a better start, or raise max_nfev.",
    "singular": "The Gauss-Newton system is singular. Use method='lm', or fix a parameter.",
    "not finite": "The model or its derivatives are not finite at the start.",
    "too few points": "There are fewer points than free parameters.",
    "raised": "The function raised an exception.",
}
_STATUSES = np.array(list(_REASONS))
#: How many figures come before the parameters in a row from the core.
_HEAD = 6


def failure(status: str, n_parameters: int) -> Floats:
    """The figures of a fit that could not start, as the core would give them."""
    figures = np.full((1, _HEAD + n_parameters * (n_parameters + 2)), np.nan)
    figures[0, :4] = list(_REASONS).index(status), 0, 0, 0
    figures[0, _HEAD + n_parameters : _HEAD + 2 * n_parameters] = 0
    return figures


def _margin(level: float, freedom: Any, is_absolute: bool) -> Any:
    """How many standard errors an interval reaches."""
    level = check.real("level", level, "(0, 1)")
    return critical_value(level, None if is_absolute else np.maximum(freedom, 1))


@dataclass(repr=False, eq=False)
class Estimates:
    """One fit, or with a further leading axis, many."""

    names: list[str]
    _figures: Floats
    _bounds: Bounds
    _is_absolute: bool

    def _figure(self, at: int, kind: type) -> Any:
        figures = self._figures
        return kind(figures[at]) if figures.ndim == 1 else figures[:, at].astype(kind)

    def _part(self, at: int, count: int = 1) -> Floats:
        return self._figures[
            ..., _HEAD + at * len(self.names) : _HEAD + (at + count) * len(self.names)
        ]

    @property
    def x(self) -> Floats:
        """The parameters, in the order of `names`."""
        return self._part(0).copy()

    @property
    def params(self) -> dict[str, Any]:
        """The parameters by name."""
        return {name: self._figure(_HEAD + at, float) for at, name in enumerate(self.names)}

    @property
    def status(self) -> Any:
        """Why it stopped: "ftol", "xtol" or "rounding" for success, and otherwise "stalled",
        "max_nfev", "singular", "not finite", "too few points" or, for one of many, "raised"."""
        status = _STATUSES[self._figure(0, int)]
        return status if status.ndim else str(status)

    @property
    def success(self) -> Any:
        return self._figure(0, int) < 3

    @property
    def n_iter(self) -> Any:
        return self._figure(1, int)

    @property
    def nfev(self) -> Any:
        """How many points were tried, not counting finite differences."""
        return self._figure(2, int)

    @property
    def dof(self) -> Any:
        """The number of points, less that of the parameters which they determine."""
        return self._figure(3, int)

    @property
    def cost(self) -> Any:
        """Half the sum of the squared, weighted residuals, or their robust loss."""
        return self._figure(4, float)

    @property
    def _root(self) -> Floats:
        """F, for which F Fᵀ is the covariance of anything that the data determine."""
        size = len(self.names)
        root = self._part(2, size).reshape(*self._figures.shape[:-1], size, size)
        if self._is_absolute:
            return root
        # Without freedom the dispersion is infinite, but a fixed parameter still has none.
        if root.ndim == 2:
            return root * math.sqrt(min(self._figures[5], 1e308))
        return root * np.sqrt(np.minimum(self._figures[..., 5, None, None], 1e308))

    @property
    def _is_unknown(self) -> Array:
        """Which parameters have no finite standard error."""
        unknown: Array = self._part(1) > 0
        if not self._is_absolute and np.count_nonzero(self._figures[..., 5] == np.inf):
            unknown |= np.isinf(self._figures[..., 5, None]) & [
                low < high for low, high in self._bounds
            ]
        return unknown

    @property
    def cov(self) -> Floats:
        """The parameters' covariance. It is infinite where the data cannot determine it."""
        root, unknown = self._root, self._is_unknown
        if not np.count_nonzero(unknown) and np.vdot(root, root) < 1e300:
            return np.asarray(root @ root.swapaxes(-1, -2))
        # Through the correlations, so that what overflows keeps its sign.
        sizes = np.hypot.reduce(root, axis=-1, keepdims=True)
        with np.errstate(all="ignore"):
            units = np.nan_to_num(root / sizes)
            found: Floats = units @ units.swapaxes(-1, -2) * sizes * sizes.swapaxes(-1, -2)
        return np.where(unknown[..., None] | unknown[..., None, :], np.inf, found)

    @property
    def stderr(self) -> Floats:
        return np.where(self._is_unknown, np.inf, np.hypot.reduce(self._root, axis=-1))

    def conf_int(self, level: float = 0.95) -> Floats:
        """(low, high) for each parameter, from Student's t, or the normal with `absolute_sigma`."""
        reach = np.asarray(_margin(level, self.dof, self._is_absolute))[..., None] * self.stderr
        return np.stack([self.x - reach, self.x + reach], axis=-1)


@dataclass(repr=False, eq=False)
class Solution(Estimates, Tabular):
    #: The cost at the start, and after each iteration.
    history: Floats

    @property
    def message(self) -> str:
        return _REASONS[self.status]

    @property
    def undetermined(self) -> list[str]:
        """The parameters that others can stand in for, or that have no effect."""
        return [name for name, flag in zip(self.names, self._part(1).tolist(), strict=True) if flag]

    def _notes(self) -> list[str]:
        places = list(zip(self.names, self.x.tolist(), self._bounds, strict=True))
        lists = {
            "The data cannot determine": self.undetermined,
            "Fixed": [name for name, _, (low, high) in places if low == high],
            "On a bound, which the errors ignore": [
                name for name, x, (low, high) in places if low < high and x in (low, high)
            ],
        }
        ending = f"{'Converged' if self.success else 'Did not converge'}: {self.message}"
        return [ending] + [
            f"{title}: {', '.join(map(repr, names))}." for title, names in lists.items() if names
        ]

    def summary(self, level: float = 0.95) -> Summary:
        """The parameters with their errors and intervals, as a table."""
        figures = {"cost": self.cost, "dof": self.dof, "iterations": self.n_iter}
        freedom = None if self._is_absolute else max(self.dof, 1)
        return Summary(
            "Nonlinear least squares",
            self.names,
            self.x,
            self.stderr,
            check.real("level", level, "(0, 1)"),
            freedom,
            figures,
            self._notes(),
        )

    def _layout(self) -> tuple[str, list[list[str]], list[str]]:
        return self.summary()._layout()

    def _check(self, title: str, n_points: int) -> None:
        """Fails if it could not start, and warns if it did not converge."""
        if self.success:
            if self._figures[5] == np.inf and self.dof:
                warn(
                    "Too few residuals lie within f_scale to give standard errors. Set "
                    "f_scale to the size of an ordinary residual."
                )
            return
        if self.status == "not finite":
            raise ValueError(
                f"{self.message} Start elsewhere, and look for points where the model "
                "overflows or is undefined."
            )
        if self.status == "too few points":
            raise ValueError(f"{self.message} Got n_samples={n_points}.")
        warn(f"{title} did not converge. {self.message}", ConvergenceWarning)


@dataclass(repr=False, eq=False)
class LeastSquaresFit(Solution):
    """The result of `least_squares`. It prints as a table.

    Attributes
    ----------
    x, stderr, cov : arrays
    fun, jac : arrays
        The residuals at `x`, and their derivatives, which are computed when first asked for.
    cost : float
    history : array
        The cost at the start, and after each iteration.
    success : bool
    status, message : str
    n_iter, nfev, dof : int
    undetermined : list of str

    Examples
    --------
    >>> from ironfit import least_squares
    >>> fit = least_squares(lambda p: [p[0] - 1, p[0] - 3], [0.0])
    >>> fit.x.round(6).tolist(), fit.fun.round(6).tolist()
    ([2.0], [1.0, -1.0])
    """

    fun: Floats
    _callback: Callback | None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"jac": self.jac, "_callback": None}

    @cached_property
    def jac(self) -> Floats:
        """The derivatives of the residuals at `x`."""
        assert self._callback is not None
        with np.errstate(all="ignore"):
            return _core.differentiate(self._callback, self.x.tolist(), self._bounds).T


@dataclass(repr=False, eq=False)
class CurveFit(Solution):
    """The result of `curve_fit`. It prints as a table, and unpacks as `popt, pcov`.

    Attributes
    ----------
    names : list of str
    x, stderr, cov : arrays
        In the order of `names`.
    params : dict
    cost : float
    history : array
        The cost at the start, and after each iteration.
    success : bool
    status, message : str
    n_iter, nfev, dof : int
    undetermined : list of str
        The parameters that the data cannot determine.
    route : "formula", "traced" or "callback"

    Examples
    --------
    >>> from ironfit import curve_fit
    >>> fit = curve_fit("a + b * x", [0, 1, 2, 3], [1.1, 2.9, 4.9, 7.1])
    >>> fit.names, fit.x.round(3).tolist(), fit.stderr.round(3).tolist()
    (['a', 'b'], [1.0, 2.0], [0.118, 0.063])
    """

    _model: Model = field(kw_only=True)

    @property
    def route(self) -> str:
        return self._model.route

    def _notes(self) -> list[str]:
        obstacle = self._model.obstacle
        return super()._notes() + (
            [f"The function ran as a callback, since {obstacle}."] if obstacle else []
        )

    def __iter__(self) -> Iterator[Floats]:
        # Whoever unpacks it cannot see `success`.
        if not self.success:
            raise RuntimeError(f"Optimal parameters not found: {self.message}")
        return iter((self.x, self.cov))

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def predict(self, x: Any, level: float | None = None) -> Any:
        """The curve at x. With `level`, such as 0.95, also the low and high edges of its
        confidence band, which is for the curve itself and not for new noisy points."""
        found = self._model.evaluate(x, self._part(0), level is not None)
        if level is None:
            return found[..., 0]
        with np.errstate(over="ignore", invalid="ignore"):
            reach = _margin(level, self.dof, self._is_absolute) * np.linalg.norm(
                found[..., :-1] @ self._root, axis=-1
            )
        if self._figures[5] == np.inf and not self._is_absolute:
            reach = reach + np.inf
        return found[..., -1], found[..., -1] - reach, found[..., -1] + reach


@dataclass(repr=False, eq=False)
class CurveFits(Estimates):
    """The result of `curve_fit_many`. `result[i]` is one curve's `CurveFit`, without its history.

    Attributes
    ----------
    names : list of str
    x, stderr : arrays of shape (curves, parameters)
        NaN for a curve that could not start.
    undetermined : array of bool, of that shape
    cov : array of shape (curves, parameters, parameters)
    params : dict of arrays
    success, status, cost, n_iter, nfev, dof : arrays
    route : "formula", "traced" or "callback"

    Examples
    --------
    >>> from ironfit import curve_fit_many
    >>> fits = curve_fit_many("a * x", [1, 2, 3], [[2, 4, 6], [3, 6, 9]])
    >>> fits.params["a"].round(6).tolist(), fits[1].success
    ([2.0, 3.0], True)
    """

    _model: Model

    @property
    def route(self) -> str:
        return self._model.route

    @property
    def undetermined(self) -> Array:
        return self._part(1) > 0

    def __len__(self) -> int:
        return len(self._figures)

    def __getitem__(self, curve: int) -> CurveFit:
        figures = self._figures[range(len(self))[curve]]
        return CurveFit(
            self.names, figures, self._bounds, self._is_absolute, np.empty(0), _model=self._model
        )

    def predict(self, x: Any, level: float | None = None) -> Any:
        """`CurveFit.predict` of every curve at the same x, with a row for each."""
        each = [self[curve].predict(x, level) for curve in range(len(self))]
        return np.array(each) if level is None else tuple(map(np.array, zip(*each, strict=True)))

    def __repr__(self) -> str:
        statuses, counts = np.unique(self.status[~self.success], return_counts=True)
        failures = "".join(
            f", {count} ended with {str(it)!r}" for it, count in zip(statuses, counts, strict=True)
        )
        return f"{len(self)} fits of {self.names}: {self.success.sum()} converged{failures}"
