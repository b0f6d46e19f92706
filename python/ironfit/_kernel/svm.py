"""Support vector machines."""

from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if

from .. import _core
from .. import _params as check
from .._base import Classifier, Fitted, extra
from .._input import ClassedRows, Samples, Schema, read_numbers, read_weights, weighted_samples
from .._iteration import Run, check_endings, showing
from .._types import Array, Floats
from .base import PARAMETERS, Kernel, KernelMachine

SOLVER = """tol : float, default=1e-3
        How far the optimality conditions may be off, over all rows.
    max_iter : int, default=-1
        The most steps for one problem. -1 is a thousand for each row, and at least ten million.
    shrinking : bool, default=True
    cache_size : float, default=200
        Megabytes of kernel values to keep."""


class Machine(NamedTuple):
    c: float
    shrinks: bool
    cache_bytes: float
    n_classes: int
    epsilon: float
    seed: int | None


class SupportMachine(KernelMachine):
    support_ = extra("support", "The support vectors' rows in X, class by class.")

    def _run(self) -> Run:
        max_iter = check.integer("max_iter", self.max_iter, -1)
        return Run(
            True, check.real("tol", self.tol, "(0, inf)"), max(max_iter, 0), check.jobs(self.n_jobs)
        )

    def _solve(
        self,
        schema: Schema,
        samples: Samples,
        kernel: Kernel,
        classes: Array | None,
        epsilon: float = 0,
        seed: int | None = None,
    ) -> None:
        machine = Machine(
            check.real("C", self.C, "(0, inf]"),
            check.flag("shrinking", self.shrinking),
            2**20 * check.real("cache_size", self.cache_size, "(0, inf)"),
            0 if classes is None else len(classes),
            epsilon,
            seed,
        )
        run, title = self._run(), type(self).__name__
        if self.max_iter == -1:
            run = run._replace(max_iter=max(10**7, 1000 * len(samples.targets)))
        with showing(run, self.verbose, title) as run:
            model, support, endings = _core.fit_svm(samples, run, kernel, machine)
        check_endings(
            title, endings, "Columns on a large scale, or a large C, need more: standardise X."
        )
        counts = np.array([count for count, _ in endings])
        extras = {
            "support": support.astype(np.int32),
            "n_iter": int(counts[0]) if classes is None else counts,
            "gamma": kernel.gamma,
            "kernel": kernel.name,
        }
        self._state = Fitted(schema, model, classes, extras)

    def _sign(self) -> int:
        """Of two classes, the second has the positive values. Of more, each pair's first."""
        return -1 if self._fitted.model.n_responses == 2 else 1

    @property
    def support_vectors_(self) -> Any:
        """A sparse matrix if X was mostly zeros, and empty for a precomputed kernel."""
        return (
            np.empty((0, 0)) if self._fitted.extras["kernel"] == "precomputed" else self._points()
        )

    @property
    def n_support_(self) -> Array:
        """How many support vectors each class has."""
        return np.diff(self._fitted.model.terms[3]).astype(np.int32)

    @property
    def dual_coef_(self) -> Floats:
        """For each support vector, a column of its coefficients against each other class."""
        model = self._fitted.model
        return self._sign() * model.terms[0].reshape(-1, max(1, model.n_responses - 1)).T

    def _weights(self, centre: Any) -> Floats:
        points, dual, starts = self._points(), self.dual_coef_, self._fitted.model.terms[3]
        points = points if scipy.sparse.issparse(points) else points - centre

        def part(group: int, output: int) -> Any:
            own = slice(starts[group], starts[group + 1])
            return points[own].T @ dual[output, own]

        pairs = combinations(range(len(starts) - 1), 2)
        return np.array([part(a, b - 1) + part(b, a) for a, b in pairs] or [part(0, 0)])

    @property
    def coef_(self) -> Floats:
        """For a linear kernel, each column's coefficient, with a row for each pair of classes."""
        if self._fitted.extras["kernel"] != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._weights(self._fitted.model.terms[2])

    @property
    def intercept_(self) -> Floats:
        _, intercepts, centre, _ = self._fitted.model.terms
        is_centred = self._fitted.extras["kernel"] == "linear" and len(centre)
        return self._sign() * intercepts - (self.coef_ @ centre if is_centred else 0)


def _has_probabilities(model: SVC) -> bool:
    is_fitted = model.__sklearn_is_fitted__()
    if model._fitted.model.has_probabilities if is_fitted else model.probability is True:
        return True
    raise AttributeError("predict_proba is not available when fitted with probability=False")


class SVC(Classifier, SupportMachine):
    __doc__ = f"""A support vector classifier, with a machine for each pair of classes.

    Each minimises ``C * sum(hinge loss) + |f|² / 2`` in the space of the kernel.

    Parameters
    ----------
    {PARAMETERS}
    {SOLVER}
    class_weight : dict, "balanced" or None, default=None
    probability : bool, default=False
        Whether to fit Platt's sigmoids on five folds. `predict` then follows `predict_proba`.
    random_state : int, generator or None, default=None
        For those folds.
    decision_function_shape : "ovr" or "ovo", default="ovr"
    break_ties : bool, default=False
        Whether tied votes go to the class with the larger decision values, rather than the first.

    Examples
    --------
    >>> from ironfit import SVC
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["even", "odd", "odd", "even"]
    >>> SVC(C=10).fit(X, y).predict([[0.9, 0.1]]).tolist()
    ['odd']
    """

    predict_proba = available_if(_has_probabilities)(Classifier.predict_proba)
    predict_log_proba = available_if(_has_probabilities)(Classifier.predict_log_proba)

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        class_weight: Any = None,
        probability: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        tol: float = 1e-3,
        max_iter: int = -1,
        shrinking: bool = True,
        cache_size: float = 200,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def _is_by_pair(self) -> bool:
        return (
            check.choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
            == "ovo"
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y."""
        self._is_by_pair()
        check.flag("break_ties", self.break_ties)
        calibrates = check.flag("probability", self.probability)
        seed = check.seed(self.random_state, is_needed=calibrates)
        schema, table, n_rows, kernel = self._read(X, sample_weight, self._run())
        rows = ClassedRows(table, n_rows, y, sample_weight, self.class_weight)
        self._solve(schema, rows.samples, kernel, rows.classes, seed=seed if calibrates else None)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Of two classes, the second's score. Of more, a score for each class or for each pair."""
        if self.n_classes_ == 2:
            return -self._raw(X)[:, 0]
        fitted, table = self._prepare(X)
        method = fitted.model.raw if self._is_by_pair() else fitted.model.ranks
        return method(table, check.jobs(self.n_jobs))

    def predict(self, X: Any) -> Array:
        """The most probable class if there are probabilities, and else the one with most votes."""
        if not self.break_ties or self._fitted.model.has_probabilities:
            return super().predict(X)
        fitted, table = self._prepare(X)
        labels: Array = self.classes_[
            fitted.model.ranks(table, check.jobs(self.n_jobs)).argmax(axis=1)
        ]
        return labels


class SVR(RegressorMixin, SupportMachine):
    __doc__ = f"""Support vector regression, in which errors within `epsilon` cost nothing.

    It minimises ``C * sum(max(|r| - epsilon, 0)) + |f|² / 2`` in the space of the kernel.

    Parameters
    ----------
    epsilon : float, default=0.1
    {PARAMETERS}
    {SOLVER}

    Examples
    --------
    >>> from ironfit import SVR
    >>> SVR(kernel="linear", C=10, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4]).coef_.tolist()
    [[1.5]]
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        max_iter: int = -1,
        shrinking: bool = True,
        cache_size: float = 200,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y."""
        epsilon = check.real("epsilon", self.epsilon, "[0, inf)")
        schema, table, n_rows, kernel = self._read(X, sample_weight, self._run())
        samples = weighted_samples(
            table, read_numbers(y, n_rows), read_weights(sample_weight, n_rows)
        )
        self._solve(schema, samples, kernel, None, epsilon)
        return self

    def predict(self, X: Any) -> Floats:
        """The predicted target of each row."""
        return self._raw(X)[:, 0]
