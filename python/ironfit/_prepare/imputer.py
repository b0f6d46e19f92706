"""Filling gaps from similar rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from .. import _core
from .. import _params as check
from .._base import Estimator, Fitted
from .._input import Table, read_numeric
from .._types import Array, Floats


class KNNImputer(TransformerMixin, Estimator[_core.ImputerModel]):
    """Fills each gap with the mean of the nearest training rows that have a value there.

    Distances are Euclidean over the columns that both rows have, in the columns' own units, so
    scale them first. Ties go to the lower row. A row with nothing in common with any donor gets
    the column's mean.

    Parameters
    ----------
    missing_values : number or None, default=nan
        A further value that marks a gap.
    n_neighbors : int, default=5
    weights : "uniform" or "distance", default="uniform"
    metric : "nan_euclidean"
    add_indicator : bool, default=False
        Whether to add a column of ones and zeros for each that had gaps in training.
    keep_empty_features : bool, default=True
        Whether a column without any value in training stays, with zeros in its gaps.
    n_jobs : int or None, default=None
    copy : bool
        Has no effect: X is never written to.

    Examples
    --------
    >>> from ironfit import KNNImputer
    >>> KNNImputer(n_neighbors=2).fit_transform([[1, 10], [2, None], [3, 30], [9, 90]])[1].tolist()
    [2.0, 20.0]
    """

    _model_class = _core.ImputerModel

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        n_neighbors: int = 5,
        weights: str = "uniform",
        metric: str = "nan_euclidean",
        add_indicator: bool = False,
        keep_empty_features: bool = True,
        n_jobs: int | None = None,
        copy: bool = True,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _poll(self) -> tuple[int, bool]:
        return check.integer("n_neighbors", self.n_neighbors, 1), check.choice(
            "weights", self.weights, ("uniform", "distance")
        ) == "distance"

    def _marked(self, table: Table) -> Table:
        """With NaN for `missing_values`."""
        (values, names), marker = table, self.missing_values
        if marker is None or str(marker) in ("nan", "<NA>"):
            return table
        marker = check.real("missing_values", marker, "[-inf, inf]")
        if isinstance(values, tuple):
            raise ValueError("A sparse X cannot have missing_values other than NaN.")
        matrix = np.column_stack(values) if isinstance(values, list) else values
        return np.where(matrix == marker, np.nan, matrix), names

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows of X as donors. y is ignored."""
        self._poll()
        check.choice("metric", self.metric, ["nan_euclidean"])
        check.flag("copy", self.copy)
        schema, table, n_rows = read_numeric(X, False, self)
        model, counts = _core.ImputerModel.fit(self._marked(table), check.jobs(self.n_jobs))
        keeps_all = check.flag("keep_empty_features", self.keep_empty_features)
        kept = np.flatnonzero((counts > 0) | keeps_all)
        marked = np.flatnonzero((counts < n_rows) & check.flag("add_indicator", self.add_indicator))
        self._state = Fitted(schema, model, None, {"kept": kept, "marked": marked})
        return self

    def transform(self, X: Any) -> Floats:
        """The rows with their gaps filled."""
        fitted, table = self._prepare(X)
        table, n_jobs, kept, marked = (
            self._marked(table),
            check.jobs(self.n_jobs),
            fitted.extras["kept"],
            fitted.extras["marked"],
        )
        filled = fitted.model.transform(table, *self._poll(), n_jobs)
        filled = filled if len(kept) == filled.shape[1] else filled[:, kept]
        return (
            np.hstack([filled, np.isnan(_core.gappy_rows(table, n_jobs)[:, marked])])
            if len(marked)
            else filled
        )

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that `transform` gives."""
        names, extras = (
            np.array(self._input_names(input_features), dtype=object),
            self._fitted.extras,
        )
        return np.concatenate(
            [names[extras["kept"]], "missingindicator_" + names[extras["marked"]]]
        )
