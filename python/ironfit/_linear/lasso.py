"""The lasso and the elastic net, for one penalty or along a path."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse

from .. import _core
from .. import _params as check
from .._base import Fitted, extra
from .._input import (
    Samples,
    Schema,
    has_target_axis,
    read_numbers,
    read_numeric,
    read_weights,
    weighted_samples,
)
from .._iteration import Run, check_endings, limits, showing
from .._types import Floats
from .base import LinearRegressor

PARAMETERS = """fit_intercept : bool, default=True
    positive : bool, default=False
        Whether to keep every coefficient from being negative.
    penalty_factor : list, dict or None, default=None
        Multiplies each column's penalty: one number for each, or a dict by name or position in
        which the others are one. Zero leaves a column unpenalised.
    tol : float, default=1e-4
        A fit stops when its duality gap is at most this share of its objective.
    max_iter : int, default=1000
    n_jobs : int or None, default=None
    verbose : int, default=0
    precompute, copy_X, selection, random_state
        Have no effect."""


class Terms(NamedTuple):
    factors: Floats
    positive: bool


def read_terms(schema: Schema, penalty_factor: Any, positive: Any) -> Terms:
    factors = np.ones(len(schema.fields))
    # A pandas Series goes by its labels, like a dict.
    if isinstance(penalty_factor, Mapping) or (hasattr(penalty_factor, "items") and schema.names):
        for column, factor in penalty_factor.items():
            factors[schema.position(column, "penalty_factor")] = check.real(
                "penalty_factor", factor, "[0, 1e15]"
            )
    elif penalty_factor is not None:
        listed = check.reals("penalty_factor", penalty_factor, "[0, 1e15]")
        if len(listed) != len(factors):
            what = f"a dict, or a number for each of the {len(factors)} columns"
            raise check.ParameterError.expected("penalty_factor", what, penalty_factor)
        factors[:] = listed
    return Terms(factors, check.flag("positive", positive))


def read_grid(alphas: Any, eps: Any, l1_ratios: list[float]) -> list[float] | tuple[int, float]:
    """The penalties from the largest down, or how many to space out, and how far."""
    ratio = check.real("eps", eps, "(0, 1]")
    if not check.is_integer(alphas):
        return sorted(check.reals("alphas", alphas, "[0, inf)"), reverse=True)
    if 0 in l1_ratios:
        raise ValueError(
            "No penalty makes all coefficients zero with l1_ratio=0. Give a list of alphas."
        )
    return check.integer("alphas", alphas, 1, 1_000_000), ratio


class SparseRegressor(LinearRegressor):
    n_iter_ = extra("n_iter", "The passes of coordinate descent.")
    dual_gap_ = extra("dual_gap", "How far the objective can be above its minimum.")

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a CSR matrix."""
        return scipy.sparse.csr_matrix(self._rows()[1])


class ElasticNet(SparseRegressor):
    __doc__ = f"""Least squares with both an L1 and an L2 penalty, for one or more targets.

    It minimises ``mean(r²) / 2 + alpha * (l1_ratio * |w|₁ + (1 - l1_ratio) * |w|² / 2)``.

    Parameters
    ----------
    alpha : float, default=1.0
    l1_ratio : float, default=0.5
    warm_start : bool, default=False
    {PARAMETERS}

    Examples
    --------
    >>> from ironfit import ElasticNet
    >>> ElasticNet(alpha=1.0).fit([[-1.0], [1.0]], [-2.0, 2.0]).coef_.round(6).tolist()
    [1.0]
    """

    _takes_several_targets = True

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        positive: bool = False,
        penalty_factor: Any = None,
        warm_start: bool = False,
        tol: float = 1e-4,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        verbose: int = 0,
        precompute: Any = False,
        copy_X: bool = True,
        selection: str = "cyclic",
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def _penalty(self) -> tuple[float, float]:
        return check.real("alpha", self.alpha, "[0, inf)"), check.real(
            "l1_ratio", self.l1_ratio, "[0, 1]"
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y."""
        penalty, earlier, run = self._penalty(), self._earlier(), self._run(self.tol, self.max_iter)
        read = self._samples(X, y, sample_weight, run, earlier)
        is_warm = earlier and earlier.model.n_responses == read[1].targets.shape[1]
        start = self.coef_.ravel().tolist() if is_warm else None
        self._solve(read, run, penalty, start, has_target_axis(y))
        return self

    def _solve(
        self,
        read: tuple[Schema, Samples | _core.Products],
        run: Run,
        penalty: tuple[float, float],
        start: list[float] | None,
        had_target_axis: bool,
    ) -> None:
        (schema, samples), (alpha, l1_ratio) = read, penalty
        terms = read_terms(schema, self.penalty_factor, self.positive)
        with self._showing(run) as run:
            _, rows, gaps, endings = _core.lasso_paths(
                samples, run, terms, [alpha], l1_ratio, start
            )
        n_targets = len(gaps)
        self._check_endings(*endings)
        by_target: dict[str, Any] = {
            "n_iter": [count for count, _ in endings],
            "dual_gap": np.array(gaps),
        }
        extras = {name: it if n_targets > 1 else it[0] for name, it in by_target.items()}
        extras["had_target_axis"] = had_target_axis
        self._state = Fitted(
            schema, _core.LinearModel(rows.reshape(n_targets, -1), "identity"), None, extras
        )


class Lasso(ElasticNet):
    __doc__ = f"""Least squares with an L1 penalty, which makes coefficients exactly zero.

    It minimises ``mean(r²) / 2 + alpha * |w|₁``, for one or more targets.

    Parameters
    ----------
    alpha : float, default=1.0
    warm_start : bool, default=False
    {PARAMETERS}

    Examples
    --------
    >>> from ironfit import Lasso
    >>> Lasso(alpha=0.2).fit([[0, 1], [1, 0], [2, 1]], [0, 1, 2]).coef_.round(6).tolist()
    [0.7, 0.0]
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        penalty_factor: Any = None,
        warm_start: bool = False,
        tol: float = 1e-4,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        verbose: int = 0,
        precompute: Any = False,
        copy_X: bool = True,
        selection: str = "cyclic",
        random_state: Any = None,
    ) -> None:
        self._store(locals())


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: Any = None,
    n_alphas: int = 100,
    positive: bool = False,
    penalty_factor: Any = None,
    sample_weight: Any = None,
    coef_init: Any = None,
    return_n_iter: bool = False,
    tol: float = 1e-4,
    max_iter: int = 1000,
    n_jobs: int | None = None,
    verbose: int = 0,
    precompute: Any = "auto",
    Xy: Any = None,
    selection: str = "cyclic",
    random_state: Any = None,
    copy_X: bool = True,
) -> tuple[Any, ...]:
    """The coefficients of `ElasticNet` along a path of penalties. There is no intercept.

    Parameters
    ----------
    X : table of numbers
    y : array of shape (rows,)
    l1_ratio : float, default=0.5
    eps : float, default=1e-3
    alphas : list of floats, int or None, default=None
        The penalties, or how many to space from where all coefficients are zero down to `eps`
        times that. None stands for `n_alphas`.
    n_alphas : int, default=100
    positive, penalty_factor, tol, max_iter, n_jobs, verbose
        As in `ElasticNet`.
    sample_weight : array or None, default=None
    coef_init : array or None, default=None
        Where the first fit starts.
    return_n_iter : bool, default=False
    precompute, Xy, selection, random_state, copy_X
        Have no effect.

    Returns
    -------
    alphas : array
        From the largest down.
    coefs : array of shape (columns, alphas)
    dual_gaps : array
    n_iters : list of int
        Only if `return_n_iter`.

    Examples
    --------
    >>> from ironfit import enet_path
    >>> alphas, coefs, gaps = enet_path([[-1.0], [1.0]], [-2.0, 2.0], alphas=[4, 1])
    >>> coefs.round(6).tolist()
    [[0.0, 1.0]]
    """
    l1_ratio = check.real("l1_ratio", l1_ratio, "[0, 1]")
    grid = read_grid(n_alphas if alphas is None else alphas, eps, [l1_ratio])
    schema, table, n_rows = read_numeric(X, False, enet_path)
    samples = weighted_samples(table, read_numbers(y, n_rows), read_weights(sample_weight, n_rows))
    terms = read_terms(schema, penalty_factor, positive)
    start = None if coef_init is None else check.reals("coef_init", coef_init, "(-inf, inf)")
    if start and len(start) != len(schema.fields):
        raise ValueError(f"coef_init has {len(start)} values for {len(schema.fields)} columns.")
    with showing(Run(False, *limits(tol, max_iter), check.jobs(n_jobs)), verbose, "Path") as run:
        found, rows, gaps, endings = _core.lasso_paths(samples, run, terms, grid, l1_ratio, start)
    check_endings("The path", endings, SparseRegressor._slow_cause)
    results = np.array(found), rows.reshape(len(found), -1)[:, 1:].T, np.array(gaps)
    return (*results, [count for count, _ in endings]) if return_n_iter else results


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """The coefficients of `Lasso` along a path of penalties: `enet_path` with `l1_ratio=1`.

    Parameters
    ----------
    X : table of numbers
    y : array of shape (rows,)
    **options
        Those of `enet_path`, whose results it returns.

    Examples
    --------
    >>> from ironfit import lasso_path
    >>> alphas, coefs, gaps = lasso_path([[-1.0], [1.0]], [-2.0, 2.0], alphas=3, eps=0.25)
    >>> alphas.round(6).tolist(), coefs.round(6).tolist()
    ([2.0, 1.0, 0.5], [[0.0, 1.0, 1.5]])
    """
    return enet_path(X, y, l1_ratio=1.0, **options)
