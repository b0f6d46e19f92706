"""The perceptron."""

from typing import Any, NamedTuple, Self

import numpy as np

from .. import _core
from .. import _params as check
from .._base import extra
from .._input import Samples, Schema, Stream, hold_out
from .._iteration import Run
from .._types import Array, Floats
from .base import LinearClassifier


class Rule(NamedTuple):
    n_classes: int
    rate: float
    seed: int | None
    has_pocket: bool
    patience: int | None


class Perceptron(LinearClassifier):
    """The perceptron learning algorithm, which ends without mistakes on separable rows.

    It learns on standardised columns, and reports coefficients in the columns' own units.

    Parameters
    ----------
    pocket : bool, default=True
        Whether to keep the weights with the fewest mistakes: each epoch offers its last weights and
        the mean of all so far. False is the classic algorithm, which keeps the last weights and
        goes on until an epoch has no mistake.
    early_stopping : bool, default=False
        Whether the pocket is judged on held-out rows, rather than on the training rows.
    validation_fraction : float, default=0.1
    tol : float or None, default=1e-3
        The fall in the pocket's error rate that counts as progress. None runs to the end.
    n_iter_no_change : int, default=5
        How many epochs may pass without progress. Almost separable rows get more.
    max_iter : int, default=1000
    shuffle : bool, default=True
    eta0 : float, default=1.0
    fit_intercept : bool, default=True
    class_weight : dict, "balanced" or None, default=None
    warm_start : bool, default=False
    random_state : int, generator or None, default=0
    n_jobs : int or None, default=None
    verbose : int, default=0
    penalty : None
    alpha, l1_ratio
        Have no effect without a penalty.

    Examples
    --------
    >>> from ironfit import Perceptron
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
    >>> Perceptron().fit(X, y).predict(X).tolist()
    [0, 0, 0, 1]
    """

    _slow_cause = "The classes may not be separable, for which pocket=True is meant."

    n_iter_ = extra("n_iter", "The epochs taken.")

    def __init__(
        self,
        *,
        pocket: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        tol: float | None = 1e-3,
        n_iter_no_change: int = 5,
        max_iter: int = 1000,
        shuffle: bool = True,
        eta0: float = 1.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        warm_start: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
        penalty: None = None,
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
    ) -> None:
        self._store(locals())

    def _rule(self, n_classes: int, seed: int) -> Rule:
        if self.penalty is not None:
            what = "None. For a penalty, use LinearSVC or LogisticRegression"
            raise check.ParameterError.expected("penalty", what, self.penalty)
        check.real("alpha", self.alpha, "[0, inf)")
        check.real("l1_ratio", self.l1_ratio, "[0, 1]")
        patience = check.integer("n_iter_no_change", self.n_iter_no_change, 1)
        return Rule(
            n_classes,
            check.real("eta0", self.eta0, "(0, inf)"),
            seed if check.flag("shuffle", self.shuffle) else None,
            check.flag("pocket", self.pocket),
            None if self.tol is None else patience,
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y."""
        run = self._run(self.tol or 0, self.max_iter)
        schema, rows, start = self._classed(X, y, sample_weight, run, self._earlier())
        self._learn(schema, (rows.samples, rows.classes), run, start)
        return self

    def _learn(
        self,
        schema: Schema,
        rows: tuple[Samples, Array],
        run: Run,
        start: Floats | None,
        further: Stream | None = None,
    ) -> None:
        share = check.real("validation_fraction", self.validation_fraction, "(0, 1)")
        (samples, classes), seed, split = rows, check.seed(self.random_state), None
        rule = self._rule(len(classes), seed)
        if check.flag("early_stopping", self.early_stopping):
            if not rule.has_pocket:
                raise ValueError("early_stopping judges the pocket, so it needs pocket=True.")
            train, held = hold_out(samples._replace(rows=None), share, True, seed)
            split = np.asarray(train.rows), np.asarray(held.rows)
        with self._showing(run) as run:
            fit, stream, ending = _core.fit_perceptron(
                samples, run, rule, split, (start, np.empty(0)), further
            )
        if self.tol is not None:
            self._check_endings(ending)
        self._keep(schema, classes, fit, stream=stream, n_iter=ending[0])

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One epoch over these rows. The first call needs all the `classes`."""
        run = self._run(0, 1)
        schema, rows, resumed = self._batch(X, y, classes, sample_weight, run)
        rule = self._rule(len(rows.classes), check.seed(self.random_state))
        fit, stream, _ = _core.fit_perceptron(rows.samples, run, rule, None, resumed, None)
        self._keep(schema, rows.classes, fit, stream=stream, n_iter=1)
        return self
