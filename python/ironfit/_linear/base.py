"""What linear models share: their input, their coefficients and the end of an iteration."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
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
    read_labels,
    read_numbers,
    read_outputs,
    read_weights,
    weighted_samples,
)
from .._messages import progress_bar, warn
from .._shapes import squeeze_outputs
from .._types import Array, Floats

#: The iterations that a solver took, and why it stopped.
Ending = tuple[int, int]
_STALLED, _OUT_OF_ITERATIONS = 1, 2

#: How to check the parameters that only steer scikit-learn's implementation.
_HINTS: dict[str, Callable[[str, Any], object]] = {
    "copy_X": check.flag,
    "dual": lambda name, it: it == "auto" or check.flag(name, it),
    "gcv_mode": lambda name, it: it is None or check.choice(name, it, ("auto", "svd", "eigen")),
    "intercept_scaling": lambda name, it: check.real(name, it, "(0, inf)"),
    "precompute": lambda name, it: (
        isinstance(it, np.ndarray) or it == "auto" or check.flag(name, it)
    ),
    "random_state": lambda _, it: it is None or check.seed(it),
    "selection": lambda name, it: check.choice(name, it, ("cyclic", "random")),
}


class Run(NamedTuple):
    """What every linear solver in the core takes."""

    fit_intercept: bool
    tol: float
    max_iter: int
    n_jobs: int | None
    progress: Callable[[int, int], None] | None = None


def limits(tol: Any, max_iter: Any) -> tuple[float, int]:
    return check.real("tol", tol, "[0, inf)"), check.integer("max_iter", max_iter, 1)


@contextmanager
def showing(run: Run, verbose: Any, title: str) -> Iterator[Run]:
    """Adds a progress bar, if asked for, which ends full."""
    done = 1

    with progress_bar(check.verbosity(verbose), title, "step") as report:
        if report is None:
            yield run
            return

        def follow(step: int, total: int) -> None:
            nonlocal done
            done = step + 1
            report(step, total)

        yield run._replace(progress=follow)
        report(done, done)


def check_endings(title: str, endings: Sequence[Ending], cause: str) -> None:
    """Warns if any fit did not converge. `cause` says what usually needs many iterations."""
    iterations, stop = max(endings, key=lambda it: it[1])
    if stop == _OUT_OF_ITERATIONS:
        message = f"within max_iter={iterations}. {cause} Raise max_iter or tol."
    elif stop == _STALLED:
        message = (
            "to tol, because rounding left no step that helps. Columns may be almost dependent."
        )
    else:
        return
    warn(f"{title} did not converge {message}", ConvergenceWarning)


def read_numeric(X: Any, has_intercept: bool, owner: object) -> tuple[Schema, Table, int]:
    """The schema of a training table of numbers, the table and its number of rows."""
    source = open_source(X)
    schema, table = Schema.learn(source, numbers_only=True)
    if not has_intercept and isinstance(table[0], list) and schema.origins().any():
        # Only an intercept can make up for an origin.
        schema = Schema.outline(source)
        table = schema.encode(source, owner)
    return schema, table, source.shape[0]


def extra(name: str, doc: str | None = None) -> Any:
    """A fitted attribute that is kept among the extras."""

    def read(self: Estimator[Any]) -> Any:
        try:
            return self._fitted.extras[name]
        except KeyError:
            raise AttributeError(f"This fit of {type(self).__name__} has no {name}_.") from None

    return property(read, doc=doc)


class LinearEstimator(Estimator[LinearModel]):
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

    def _earlier(self, continues: Any, name: str = "warm_start") -> Fitted[LinearModel] | None:
        """The fit to go on from, if there is one and that is asked for."""
        return (
            self._fitted if check.flag(name, continues) and self.__sklearn_is_fitted__() else None
        )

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

    def _raw(self, X: Any) -> Floats:
        fitted, table = self._prepare(X)
        return fitted.model.raw(table, check.jobs(self.n_jobs))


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
        """Whether results lack an axis for the targets."""
        return self._fitted.model.n_responses == 1 and not self._fitted.extras.get(
            "has_target_axis"
        )

    @property
    def coef_(self) -> Floats:
        """The coefficient of each column, with a row for each target if there are several."""
        coefficients: Floats = self._rows()[1][0 if self._is_flat() else ...]
        return coefficients

    @property
    def intercept_(self) -> Any:
        return self._rows()[0][0 if self._is_flat() else ...]

    def predict(self, X: Any) -> Floats:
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
        known: Array | None = earlier and earlier.classes
        if classes is not None:
            listed = read_labels(classes, len(classes), "classes")[0]
            if known is not None and not np.array_equal(known, listed):
                raise ValueError(
                    f"classes={listed.tolist()} is not the same as on the last call, {known.tolist()}."
                )
            known = listed
        if known is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        by_class = self.class_weight
        if isinstance(by_class, str) and by_class == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the rows at once. Give partial_fit a dict, "
                "such as one from sklearn.utils.class_weight.compute_class_weight."
            )
        if isinstance(by_class, dict):
            by_class = dict.fromkeys(known, 1.0) | by_class
        schema, table, n_rows = self._read(X, run, earlier)
        rows = ClassedRows(table, n_rows, y, sample_weight, by_class, known)
        if earlier is None:
            return schema, rows, (None, np.empty(0))
        return schema, rows, (earlier.model.rows.ravel(), earlier.extras.get("stream", np.empty(0)))

    def _keep(self, schema: Schema, classes: Array, rows: Floats, **extras: Any) -> None:
        model = LinearModel(rows.reshape(-1, 1 + len(schema.fields)), "logit")
        self._state = Fitted(schema, model, classes, extras)

    @property
    def coef_(self) -> Floats:
        """A row of coefficients for each class, or one for the second of two classes."""
        return self._rows()[1]

    @property
    def intercept_(self) -> Floats:
        return self._rows()[0]

    def decision_function(self, X: Any) -> Floats:
        """Each class's score. Of two classes, only the second's, which wins above zero."""
        return squeeze_outputs(self._raw(X))
