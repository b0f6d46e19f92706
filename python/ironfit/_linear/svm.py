"""The linear support vector classifier."""

from typing import Any, Self

from .. import _core
from .. import _params as check
from .._base import extra
from .base import LinearClassifier
from .logistic import penalty_weights


class LinearSVC(LinearClassifier):
    """A linear SVM, or one for each class against the rest.

    It minimises ``C * sum(loss) + |w|² / 2``, or ``+ |w|₁``. The intercept is not penalised.

    Parameters
    ----------
    penalty : "l2" or "l1", default="l2"
    loss : "squared_hinge" or "hinge", default="squared_hinge"
    C : float, default=1.0
    fit_intercept : bool, default=True
    class_weight : dict, "balanced" or None, default=None
    tol : float, default=1e-4
        The objective ends within about 100 tol² of its minimum, relatively, or tol / 10 for the
        hinge on over 2,000 columns.
    max_iter : int, default=1000
    multi_class : "ovr"
    n_jobs : int or None, default=None
    verbose : int, default=0
    dual, intercept_scaling, random_state
        Have no effect.

    Examples
    --------
    >>> from ironfit import LinearSVC
    >>> model = LinearSVC(loss="hinge", C=10).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> model.decision_function([[1], [3]]).round(6).tolist()
    [-1.0, 1.0]
    """

    _slow_cause = "A large C on many correlated columns needs more."

    n_iter_ = extra("n_iter")

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        C: float = 1.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        multi_class: str = "ovr",
        n_jobs: int | None = None,
        verbose: int = 0,
        dual: Any = "auto",
        intercept_scaling: float = 1.0,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y."""
        check.choice("multi_class", self.multi_class, ["ovr"])
        is_squared = check.choice("loss", self.loss, ("squared_hinge", "hinge")) != "hinge"
        l1_ratio = float(check.choice("penalty", self.penalty, ("l2", "l1")) == "l1")
        weights = penalty_weights(check.real("C", self.C, "[1e-200, inf)"), l1_ratio)
        with self._showing(self._run(self.tol, self.max_iter)) as run:
            schema, rows, _ = self._classed(X, y, sample_weight, run)
            fit, ending = _core.fit_linear_svm(
                rows.samples, run, len(rows.classes), weights, is_squared
            )
        self._check_endings(ending)
        self._keep(schema, rows.classes, fit, n_iter=max(1, ending[0]))
        return self
