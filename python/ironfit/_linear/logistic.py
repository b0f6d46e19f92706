"""Logistic regression."""

import math
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.exceptions import ConvergenceWarning

from .. import _core
from .. import _params as check
from .._base import Classifier, extra
from .._input import ClassedRows, Samples, Schema
from .._iteration import Run
from .._messages import warn
from .._types import Floats
from .base import LinearClassifier
from .summary import Summary, dependence_notes, term_names

SOLVERS = ("auto", "newton", "lbfgs", "gd", "sgd")
_SOLVER_HINTS = ("newton-cg", "newton-cholesky", "liblinear", "sag", "saga")

_SEPARATION = (
    "Perfect separation: a combination of columns, led by {}, predicts some or all rows without "
    "error. So the likelihood has no maximum, and some coefficients and their errors have no "
    "bound. Use a finite C, or drop or pool those columns."
)

PARAMETERS = """penalty : "auto", "l1", "l2", "elasticnet" or None, default="auto"
        Another way to name the penalty. "auto" leaves it to the L1 ratio.
    fit_intercept : bool, default=True
    class_weight : dict, "balanced" or None, default=None
    solver : "auto", "newton", "lbfgs", "gd" or "sgd", default="auto"
        "auto" and "lbfgs" are L-BFGS, preconditioned by as much of the Hessian as pays.
        Every solver takes every penalty. scikit-learn's other names stand for "auto".
    tol : float, default=1e-4
        A fit stops when its next step promises less than tol² times the objective.
    max_iter : int, default=1000
    random_state : int, generator or None, default=None
        For "sgd" and `partial_fit`.
    n_jobs : int or None, default=None
    verbose : int, default=0
    dual, intercept_scaling
        Have no effect."""


def inverses(values: Any) -> Floats:
    """From alpha to C, or back. No penalty is zero in one and infinity in the other."""
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / np.asarray(values, np.float64)


def penalty_weights(C: float, l1_ratio: float) -> tuple[float, float]:
    """The weights of |w|₁ and |w|² / 2 beside the sum of the loss."""
    return l1_ratio / C, (1 - l1_ratio) / C


class LogisticModel(Classifier, LinearClassifier):
    n_iter_ = extra("n_iter")

    def _solver(self) -> str:
        return check.choice("solver", self.solver, SOLVERS + _SOLVER_HINTS)

    def _ratios(self, name: str, given: Any) -> list[float]:
        """The shares of the L1 term that `penalty` and the parameter `name` agree on."""
        ratios = check.reals(name, 0 if given is None else given, "[0, 1]")
        if self.penalty is None:
            return ratios
        penalty = check.choice(
            "penalty", self.penalty, ("auto", "l1", "l2", "elasticnet", "deprecated"), " or None"
        )
        if penalty not in ("l1", "l2"):
            return ratios
        if ratios not in ([0], [penalty == "l1"]):
            raise ValueError(
                f"penalty={penalty!r} contradicts {name}={given!r}. Leave penalty out."
            )
        return [float(penalty == "l1")]

    def _solve(
        self,
        schema: Schema,
        rows: ClassedRows,
        run: Run,
        weights: tuple[float, float],
        start: Floats | None,
    ) -> tuple[Floats, dict[str, Any]]:
        """The fit, and its extras."""
        samples, n_classes, solver = rows.samples, len(rows.classes), self._solver()
        if solver != "sgd":
            return self._minimise(schema, (samples, None), n_classes, run, weights, solver, start)
        resumed, seed = (start, np.empty(0)), check.seed(self.random_state)
        fit, stream, ending = _core.descend_logistic(
            samples, run, n_classes, weights, seed, resumed
        )
        self._check_endings(ending)
        return fit, {"stream": stream, "n_iter": np.array([ending[0]])}

    def _minimise(
        self,
        schema: Schema,
        rows: tuple[Samples, Any],
        n_classes: int,
        run: Run,
        weights: tuple[float, float],
        solver: str,
        start: Floats | None = None,
    ) -> tuple[Floats, dict[str, Any]]:
        """`rows` has the samples and None, or an outline of rows and the means to question them."""
        fit, stream, separating, loss, information, shift, ending = _core.fit_logistic(
            rows, run, n_classes, weights, solver, None if start is None else start.tolist()
        )
        extras: dict[str, Any] = {"stream": stream, "n_iter": np.array([ending[0]])}
        if separating:
            names = ", ".join(repr(schema.name(column)) for column in separating)
            extras["separation"], ending = names, (ending[0], 0)
            warn(_SEPARATION.format(names), ConvergenceWarning)
        elif len(information):
            totals = np.bincount(rows[0].targets.astype(np.intp), rows[0].weights)
            extras.update(information=information, shift=shift, loss=loss, totals=totals)
            extras["fit_intercept"] = run.fit_intercept
        self._check_endings(ending)
        return fit, extras


class LogisticRegression(LogisticModel):
    __doc__ = f"""Binary and multinomial logistic regression, which converges on unscaled columns.

    It minimises ``C * sum(log loss) + l1_ratio * |w|₁ + (1 - l1_ratio) * |w|² / 2``.

    Parameters
    ----------
    C : float, default=1.0
        Infinity means no penalty.
    alpha : float or None, default=None
        1 / C, to give in its place.
    l1_ratio : float, default=0.0
    warm_start : bool, default=False
    {PARAMETERS}

    Examples
    --------
    >>> from ironfit import LogisticRegression
    >>> model = LogisticRegression().fit([[1], [2], [3], [4]], ["no", "no", "yes", "yes"])
    >>> model.predict_proba([[2.5]]).round(6).tolist()
    [[0.5, 0.5]]
    """

    def __init__(
        self,
        penalty: str | None = "auto",
        *,
        C: float = 1.0,
        alpha: float | None = None,
        l1_ratio: float | None = 0.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int = 1000,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        dual: bool = False,
        intercept_scaling: float = 1.0,
    ) -> None:
        self._store(locals())

    def _weights(self) -> tuple[float, float]:
        C = check.real("C", self.C, "[1e-200, inf]")
        if self.alpha is not None:
            if C != 1:
                raise ValueError("Give alpha or C, not both: alpha is 1 / C.")
            C = float(inverses(check.real("alpha", self.alpha, "[0, 1e200]")))
        ratio = None if self.l1_ratio is None else check.real("l1_ratio", self.l1_ratio, "[0, 1]")
        return penalty_weights(
            math.inf if self.penalty is None else C, self._ratios("l1_ratio", ratio)[0]
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y."""
        weights, earlier = self._weights(), self._earlier()
        with self._showing(self._run(self.tol, self.max_iter)) as run:
            schema, rows, start = self._classed(X, y, sample_weight, run, earlier)
            fit, extras = self._solve(schema, rows, run, weights, start)
        self._keep(schema, rows.classes, fit, **extras)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass of "sgd" over these rows. The first call needs all the `classes`."""
        run, weights, seed = self._run(self.tol, 1), self._weights(), check.seed(self.random_state)
        schema, rows, resumed = self._batch(X, y, classes, sample_weight, run)
        fit, stream, _ = _core.descend_logistic(
            rows.samples, run, len(rows.classes), weights, seed, resumed
        )
        self._keep(schema, rows.classes, fit, stream=stream, n_iter=np.array([1]))
        return self

    def summary(self, *, level: float = 0.95, feature_names: Any = None) -> Summary:
        """Standard errors, z tests and intervals of an unpenalised fit, with its likelihood.

        With more than two classes, each is set against the first. Weights count as frequencies.
        """
        fitted, extras = self._fitted, self._fitted.extras
        if "separation" in extras:
            raise ValueError(_SEPARATION.format(extras["separation"]))
        if "information" not in extras:
            raise ValueError(
                "summary needs a fit without a penalty (C=np.inf), by a solver other than 'sgd', "
                "of at most a few thousand coefficients."
            )
        rows, has_intercept = fitted.model.rows, bool(extras["fit_intercept"])
        names, (outputs, size) = term_names(fitted.schema, feature_names, has_intercept), rows.shape
        information = (
            extras["information"].reshape(size, outputs, size, outputs).transpose(1, 0, 3, 2)
        )
        if outputs > 1:
            rows, information = rows[1:] - rows[0], information[1:, :, 1:]
            names = [f"{label}: {name}" for label in self.classes_[1:] for name in names]
        root = _inverse_root(information.reshape(rows.size, rows.size)).reshape(*rows.shape, -1)
        origins = fitted.schema.origins()
        rows[:, 0] -= rows[:, 1:] @ origins
        root[:, 0] -= (extras["shift"] + origins) @ root[:, 1:]
        totals, df = extras["totals"], root.shape[2] - has_intercept * len(rows)
        null = special.xlogy(
            totals, totals / totals.sum() if has_intercept else 1 / len(totals)
        ).sum()
        figures = {
            "n": totals.sum(),
            "df_model": df,
            "log_likelihood": -extras["loss"],
            "pseudo_r2": 1 + extras["loss"] / null,
            "lr": (ratio := -2 * (extras["loss"] + null)),
            "lr_p_value": special.chdtrc(df, ratio),
        }
        shown = slice(0 if has_intercept else 1, None)
        return Summary(
            "Logistic regression",
            names,
            rows[:, shown].ravel(),
            np.linalg.norm(root[:, shown], axis=2).ravel(),
            check.real("level", level, "(0, 1)"),
            None,
            {name: float(value) for name, value in figures.items()},
            dependence_notes(df // len(rows), size - 1),
        )


def _inverse_root(matrix: Floats) -> Floats:
    """T with TTᵀ a generalised inverse, whose rank does not depend on the columns' units."""
    lengths = np.sqrt(matrix.diagonal())
    scales = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    values, vectors = np.linalg.eigh(matrix * scales * scales[:, None])
    kept = values > 1e-13 * values[-1]
    root: Floats = scales[:, None] * vectors[:, kept] / np.sqrt(values[kept])
    return root
