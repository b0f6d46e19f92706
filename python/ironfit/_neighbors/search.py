"""Finding neighbours."""

import math
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.utils import Tags

from .. import _core
from .. import _params as check
from .._base import Estimator, Fitted, extra
from .._input import Samples, Schema, Table, read_numeric, weighted_samples
from .._types import Array, Floats

PARAMETERS = """n_neighbors : int, default=5
    metric : "minkowski", "euclidean", "manhattan", "chebyshev" or "cosine", default="minkowski"
    p : float, default=2
        The power of the Minkowski distance.
    algorithm : "auto", "kd_tree", "ball_tree" or "brute", default="auto"
        All give the same result. "auto" tries them on a few rows, and "ball_tree" is the k-d tree.
    n_jobs : int or None, default=None
    metric_params : None
    leaf_size
        Has no effect."""

#: The Minkowski power that each name stands for. The first name for a power is its usual one.
_POWERS = {
    "euclidean": 2.0,
    "l2": 2.0,
    "manhattan": 1.0,
    "l1": 1.0,
    "cityblock": 1.0,
    "chebyshev": math.inf,
    "infinity": math.inf,
    "cosine": None,
}


def _split(values: Array, counts: list[int]) -> Array:
    return np.fromiter(np.split(values, np.cumsum(counts)[:-1]), object, len(counts))


class NeighborSearch(Estimator[_core.NeighborsModel]):
    _model_class = _core.NeighborsModel

    effective_metric_ = extra("metric")
    n_samples_fit_ = extra("n_rows", "The number of rows seen in `fit`.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _power(self) -> float | None:
        if self.metric_params:
            raise check.ParameterError.expected("metric_params", "None", self.metric_params)
        p = 2.0 if self.p is None else check.real("p", self.p, "[0.1, inf]")
        return _POWERS.get(check.choice("metric", self.metric, ["minkowski", *_POWERS]), p)

    def _count(self, given: Any = None) -> int:
        return check.integer("n_neighbors", self.n_neighbors if given is None else given, 1)

    def _read(self, X: Any) -> tuple[Schema, Table, int]:
        return read_numeric(X, self._power() is not None, self)

    def _index(
        self,
        schema: Schema,
        samples: Samples,
        n_rows: int,
        n_classes: int | None,
        classes: Array | None = None,
        **extras: Any,
    ) -> None:
        check.integer("leaf_size", self.leaf_size, 1)
        algorithm, p = (
            check.choice("algorithm", self.algorithm, ("auto", "kd_tree", "ball_tree", "brute")),
            self._power(),
        )
        model = _core.fit_neighbors(
            samples, n_classes, p, algorithm, self._count(), check.jobs(self.n_jobs)
        )
        metric = next((name for name, power in _POWERS.items() if power == p), "minkowski")
        self._state = Fitted(
            schema,
            model,
            classes,
            extras | {"metric": metric, "n_rows": n_rows, "rows": samples.rows},
        )

    @property
    def algorithm_(self) -> str:
        """The search in use: "kd_tree" or "brute"."""
        return self._fitted.model.method

    def _queries(self, X: Any) -> Table | None:
        if X is None and self._fitted.extras["rows"] is not None:
            raise ValueError(
                "X=None needs every training row, but those of weight zero were dropped."
            )
        return None if X is None else self._prepare(X)[1]

    def _numbered(self, rows: Array) -> Array:
        """As in the training table, of which rows may have been dropped."""
        kept = self._state.extras["rows"]
        return rows if kept is None else kept[rows].astype(np.int64)

    def _within(self, X: Any, radius: Any) -> tuple[list[int], Floats, Array]:
        counts, distances, rows = self._fitted.model.find(
            self._queries(X), None, None, self._radius(radius), check.jobs(self.n_jobs)
        )
        return counts, distances, self._numbered(rows)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and training rows nearest to each row. Ties go to the lower row.

        Without X, those of the training rows, none of which is its own neighbour.
        """
        distances, rows = self._fitted.model.nearest(
            self._queries(X), self._count(n_neighbors), check.jobs(self.n_jobs)
        )
        rows = self._numbered(rows)
        return (distances, rows) if return_distance else rows

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """For each row, arrays of the distances and the training rows within `radius`.

        They are always sorted, the nearest first.
        """
        counts, distances, rows = self._within(X, radius)
        return (
            (_split(distances, counts), _split(rows, counts))
            if return_distance
            else _split(rows, counts)
        )

    def _radius(self, given: Any) -> float:
        return check.real(
            "radius", getattr(self, "radius", None) if given is None else given, "[0, inf]"
        )

    def _graph(self, counts: Any, distances: Floats, rows: Array, mode: str) -> Any:
        is_plain = check.choice("mode", mode, ("connectivity", "distance")) == "connectivity"
        parts = np.ones(len(rows)) if is_plain else distances, rows, np.r_[0, np.cumsum(counts)]
        return scipy.sparse.csr_matrix(parts, (len(counts), self.n_samples_fit_))

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a sparse matrix of ones, or of distances if `mode` is "distance"."""
        distances, rows = self.kneighbors(X, n_neighbors)
        return self._graph(np.full(len(rows), rows.shape[1]), distances.ravel(), rows.ravel(), mode)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """`radius_neighbors` as a sparse matrix, with `mode` as in `kneighbors_graph`."""
        return self._graph(*self._within(X, radius), mode)


class NearestNeighbors(NeighborSearch):
    __doc__ = f"""Exact searches for the nearest rows, or for all within a radius.

    Parameters
    ----------
    radius : float, default=1.0
    {PARAMETERS}

    Examples
    --------
    >>> from ironfit import NearestNeighbors
    >>> distances, rows = NearestNeighbors(n_neighbors=2).fit([[0], [4], [2]]).kneighbors([[3]])
    >>> distances.tolist(), rows.tolist()
    ([[1.0, 1.0]], [[1, 2]])
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        metric: str = "minkowski",
        p: float = 2,
        algorithm: str = "auto",
        n_jobs: int | None = None,
        metric_params: None = None,
        leaf_size: int = 30,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows of X, and index them. y is ignored."""
        self._radius(None)
        schema, table, n_rows = self._read(X)
        self._index(schema, weighted_samples(table, np.zeros(n_rows), None), n_rows, None)
        return self
