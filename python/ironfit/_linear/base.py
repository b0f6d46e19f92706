"""What linear models share: their input, their coefficients and the end of an iteration."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .. import _params as check
from .._base import Estimator, Fitted, Labeller
from .._core import LinearModel
from .._input import (
    ClassedRows,
    Samples,
    Schema,
    Table,
    open_source,
    read_numbers,
    read_numeric,
    read_outputs,
    read_weights,
    stream_classes,
    weighted_samples,
)
from .._iteration import Ending, Run, check_endings, limits, showing
from .._shapes import squeeze_outputs
from .._types import Array, Floats

#: How to check the parameters that only steer scikit-learn's implementation.
_HINTS: dict[str, Callable[[str, Any], object]] = {
    "copy_X": check.flag,
    "dual": lambda name, it: it == "auto" or check.flag(name, it),
    "gcv_mode": lambda name, it: it is None or check.choice(name, it, ("auto", "svd", "eigen")),
    "intercept_scaling": lambda name, it: check.real(name, it, "(0, inf)"),
    "precompute": lambda name, it: (
        isinstance(it, np.ndarray) or it == "auto" or check.flag(name, it)
    ),
    "random_state": lambda _, it: check.seed(it, is_needed=False),
    "solver_options": lambda name, it: (
        it is None or isinstance(it, dict) or check.choice(name, it, (), "None or a dict")
    ),
    "selection": lambda name, it: check.choice(name, it, ("cyclic", "random")),
}


class LinearSolver(Estimator[LinearModel]):
    """An estimator that runs the linear solvers."""

    _model_class = LinearModel
    #: What usually keeps its solver from converging.
    _slow_cause: ClassVar[str] = "Strongly correlated columns with a weak penalty need more."

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _run(self, tol: Any, max_iter: Any) -> Run:
        """Checks the parameters that all linear models treat alike."""
        for name in _HINTS.keys() & vars(self).keys():
            _HINTS[name](name, getattr(self, name))
        has_intercept = check.flag("fit_intercept", self.fit_intercept)
        return Run(has_intercept, *limits(tol, max_iter), check.jobs(self.n_jobs))

    def _showing(self, run: Run) -> Any:
        return showing(run, self.verbose, type(self).__name__)

    def _check_endings(self, *endings: Ending) -> None:
        check_endings(type(self).__name__, endings, self._slow_cause)

    def _read(
        self, X: Any, run: Run, earlier: Fitted[LinearModel] | None
    ) -> tuple[Schema, Table, int]:
        if earlier is None:
            return read_numeric(X, run.fit_intercept, self)
        source = open_source(X)
        return earlier.schema, earlier.schema.encode(source, self), source.shape[0]

    def _rows(self) -> tuple[Floats, Floats]:
        """The intercepts and coefficients, which cannot be written to."""
        fitted = self._fitted
        if "rows" not in fitted.cache:
            rows = fitted.model.rows
            coefficients = np.ascontiguousarray(rows[:, 1:])
            intercepts = rows[:, 0] - coefficients @ fitted.schema.origins()
            intercepts.flags.writeable = coefficients.flags.writeable = False
            fitted.cache["rows"] = intercepts, coefficients
        both: tuple[Floats, Floats] = fitted.cache["rows"]
        return both


class LinearEstimator(LinearSolver):
    """One that predicts from its coefficients."""

    def _assign(self, columns: Any, values: Any) -> None:
        """Replaces intercepts or coefficients, and forgets what was derived from the old ones."""
        fitted, rows = self._fitted, np.column_stack(self._rows())
        rows[:, columns] = values
        rows[:, 0] += rows[:, 1:] @ fitted.schema.origins()
        model = LinearModel(rows, "identity" if fitted.classes is None else "logit")
        extras = {
            name: it for name, it in fitted.extras.items() if name not in ("information", "stream")
        }
        self._state = Fitted(fitted.schema, model, fitted.classes, extras)

    def _is_flat(self) -> bool:
        """Whether results lack an axis for the outputs."""
        return False

    @property
    def coef_(self) -> Floats:
        """The coefficient of each column, with a row for each class or of several targets.

        Of two classes, only the second has a row.
        """
        coefficients: Floats = self._rows()[1][0 if self._is_flat() else ...]
        return coefficients

    @coef_.setter
    def coef_(self, values: Any) -> None:
        self._assign(slice(1, None), values)

    @property
    def intercept_(self) -> Any:
        return self._rows()[0][
            0 if self._is_flat() and not self._fitted.extras.get("had_target_axis") else ...
        ]

    @intercept_.setter
    def intercept_(self, values: Any) -> None:
        self._assign(0, values)


class LinearRegressor(RegressorMixin, LinearEstimator):
    _takes_several_targets: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._takes_several_targets
        return tags

    def _samples(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        run: Run,
        earlier: Fitted[LinearModel] | None = None,
    ) -> tuple[Schema, Samples]:
        """The targets form a matrix."""
        schema, table, n_rows = self._read(X, run, earlier)
        targets = (
            read_outputs(y, n_rows)
            if self._takes_several_targets
            else read_numbers(y, n_rows)[:, None]
        )
        return schema, weighted_samples(table, targets, read_weights(sample_weight, n_rows))

    def _is_flat(self) -> bool:
        return self._fitted.model.n_responses == 1

    def predict(self, X: Any) -> Floats:
        """The predicted target of each row."""
        raw = self._raw(X)
        return raw[:, 0] if self._is_flat() else raw


class LinearClassifier(Labeller, LinearEstimator):
    def _classed(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        run: Run,
        earlier: Fitted[LinearModel] | None = None,
    ) -> tuple[Schema, ClassedRows, Floats | None]:
        """The rows, and the earlier fit's coefficients if its classes are the same."""
        schema, table, n_rows = self._read(X, run, earlier)
        rows = ClassedRows(table, n_rows, y, sample_weight, self.class_weight)
        is_same = earlier and np.array_equal(np.asarray(earlier.classes), rows.classes)
        return schema, rows, earlier.model.rows.ravel() if earlier and is_same else None

    def _batch(
        self, X: Any, y: Any, classes: Any, sample_weight: Any, run: Run
    ) -> tuple[Schema, ClassedRows, tuple[Floats | None, Floats]]:
        """One call's share of a stream, with the coefficients and state that it resumes."""
        earlier = self._earlier(True)
        known, by_class = stream_classes(
            classes, earlier.classes if earlier else None, self.class_weight
        )
        schema, table, n_rows = self._read(X, run, earlier)
        rows = ClassedRows(table, n_rows, y, sample_weight, by_class, known)
        if earlier is None:
            return schema, rows, (None, np.empty(0))
        return schema, rows, (earlier.model.rows.ravel(), earlier.extras.get("stream", np.empty(0)))

    def _keep(self, schema: Schema, classes: Array, rows: Floats, **extras: Any) -> None:
        model = LinearModel(rows.reshape(-1, 1 + len(schema.fields)), "logit")
        self._state = Fitted(schema, model, classes, extras)

    def decision_function(self, X: Any) -> Floats:
        """Each class's score. Of two classes, only the second's, which wins above zero."""
        return squeeze_outputs(self._raw(X))
