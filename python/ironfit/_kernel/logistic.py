"""Kernel logistic regression."""

from typing import Any, Self

from .. import _core
from .. import _params as check
from .._base import Classifier, Fitted
from .._input import ClassedRows
from .._iteration import Run, check_endings, limits, showing
from .._shapes import squeeze_outputs
from .._types import Floats
from .base import PARAMETERS, KernelMachine


class KernelLogisticRegression(Classifier, KernelMachine):
    __doc__ = f"""Binary and multinomial logistic regression in the space of a kernel.

    It minimises ``C * sum(log loss) + |f|² / 2``. With a linear kernel it is `LogisticRegression`.

    Parameters
    ----------
    {PARAMETERS}
    n_components : int or None, default=None
        How many random rows form a Nyström basis. None takes them all, which is exact, and needs
        memory in the square of the rows and time in their cube.
    fit_intercept : bool, default=True
    class_weight : dict, "balanced" or None, default=None
    tol : float, default=1e-4
        A fit stops when its next step promises less than tol² times the objective.
    max_iter : int, default=1000
    random_state : int, generator or None, default=None
        For the basis.

    Examples
    --------
    >>> from ironfit import KernelLogisticRegression
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> KernelLogisticRegression().fit(X, y).predict(X).tolist()
    [0, 1, 1, 0]
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        n_components: int | None = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y."""
        C, title = check.real("C", self.C, "[1e-200, inf)"), type(self).__name__
        size = check.optional_integer("n_components", self.n_components, 1)
        seed = check.seed(self.random_state, is_needed=size is not None)
        has_intercept = check.flag("fit_intercept", self.fit_intercept)
        run = Run(has_intercept, *limits(self.tol, self.max_iter), check.jobs(self.n_jobs))
        schema, table, n_rows, kernel = self._read(X, sample_weight, run)
        rows = ClassedRows(table, n_rows, y, sample_weight, self.class_weight)
        with showing(run, self.verbose, title) as run:
            model, ending = _core.fit_kernel_logistic(
                rows.samples, run, kernel, C, len(rows.classes), (size, seed) if size else None
            )
        check_endings(title, [ending], "A large C, or a kernel of large values, needs more.")
        self._state = Fitted(
            schema, model, rows.classes, {"n_iter": ending[0], "gamma": kernel.gamma}
        )
        return self

    def decision_function(self, X: Any) -> Floats:
        """Each class's score. Of two classes, the log odds of the second."""
        return squeeze_outputs(self._raw(X))
