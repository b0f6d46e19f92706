"""New rows for rare classes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from .. import _core
from .. import _params as check
from .._base import Estimator
from .._input import Schema, count_rows, indexable, open_source, read_labels, take_rows
from .._input.fields import PLAIN
from .._input.sources import as_array, is_pandas
from .._neighbors import NearestNeighbors
from .._types import Array, Floats
from .._wrapper import Outline
from .encoder import TableEncoder

STRATEGY = """sampling_strategy : "auto", "minority", "majority", float or dict, default="auto"
        "auto" makes all classes equal. The next two change only the smallest or the largest. A
        float is the least ratio of a class to the largest, and a dict gives sizes by class."""


def target_sizes(strategy: Any, classes: Array, sizes: Array, grows: bool) -> Array:
    """How many rows each class should have. They either only grow, or only shrink."""
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. Balancing needs two.")
    if isinstance(strategy, Mapping):
        if strangers := [label for label in strategy if label not in set(classes)]:
            raise check.ParameterError(
                f"sampling_strategy has keys that are not classes of y: {strangers}."
            )
        wanted = np.array(
            [
                check.integer("sampling_strategy", strategy.get(label, size), 1, 2**31)
                for label, size in zip(classes, sizes, strict=True)
            ]
        )
    elif isinstance(strategy, str):
        alone = "minority" if grows else "majority"
        rule = check.choice(
            "sampling_strategy",
            strategy,
            ("auto", "all", "not majority" if grows else "not minority", alone),
            ", a ratio or a dict",
        )
        is_changed = (sizes == (sizes.min() if grows else sizes.max())) | (rule != alone)
        wanted = np.where(is_changed, sizes.max() if grows else sizes.min(), sizes)
    else:
        ratio = check.real("sampling_strategy", strategy, "(0, 1]")
        wanted = np.full(len(sizes), int(ratio * sizes.max() if grows else sizes.min() / ratio))
    targets: Array = np.maximum(wanted, sizes) if grows else np.minimum(wanted, sizes)
    return targets


class Blends(NamedTuple):
    """Each new row lies a share of the way, up to a half, from a near row to a far one."""

    near: Array
    far: Array
    shares: Floats


def _blend_numbers(values: Array, blends: Blends, n_jobs: int | None) -> Array:
    """A matrix with the new rows after its own, and of its own type."""
    is_native = values.dtype in (np.float32, np.float64) and values.flags.aligned
    blended = _core.extend_by_blends(values if is_native else values.astype(float), blends, n_jobs)
    return (blended if values.dtype.kind == "f" else blended.round()).astype(
        values.dtype, copy=False
    )


def _is_whole(values: Floats) -> Array:
    return np.asarray(((values == values.round()) | np.isnan(values)).all(axis=0))


def _blend_sparse(rows: Any, blends: Blends) -> Any:
    near = rows[blends.near]
    shares = scipy.sparse.diags(blends.shares.astype(rows.dtype))
    return type(rows)(scipy.sparse.vstack([rows, near + shares @ (rows[blends.far] - near)], "csr"))


def _with_column(table: Any, position: int, values: Floats, keeps_type: bool) -> Any:
    """Replaces a column's numbers, unless they stand for booleans."""
    if isinstance(table, np.ndarray):
        table[:, position] = values.round() if table.dtype.kind in "iu" else values
        return table
    if is_pandas(table, "DataFrame"):
        old = table.iloc[:, position]
        if old.dtype.kind != "b":
            rounded = values.round() if old.dtype.kind in "iu" else values
            table.isetitem(position, type(old)(rounded).astype(old.dtype) if keeps_type else values)
        return table
    frame = nw.from_native(table, eager_only=True)
    old = frame[:, position]
    if not old.dtype.is_numeric():
        return table
    values = values.round() if keeps_type and old.dtype.is_integer() else values
    new = nw.new_series(old.name, values, backend=frame.implementation).fill_nan(None)
    return frame.with_columns(new.cast(old.dtype) if keeps_type else new).to_native()


class SMOTE(Estimator[Outline]):
    __doc__ = f"""Adds rows to rare classes, each between a row and one of its nearest in the class.

    Numbers are interpolated, and integers then rounded. Text, categories, booleans, dates and gaps
    come from the nearer of the two rows. To evaluate a model with it, use `Balanced`: rows that
    are made before a split leak the test rows into training.

    Parameters
    ----------
    {STRATEGY}
    k_neighbors : int, default=5
        A smaller class uses all its rows. Distances are those between X's rows if it holds only
        numbers, and otherwise between the rows that `TableEncoder` makes of them.
    categorical_features : "from_dtype", None, mask or list, default="from_dtype"
        Further columns to treat as categories, such as numeric codes.
    random_state : int, generator or None, default=None
    n_jobs : int or None, default=None

    Examples
    --------
    >>> from ironfit import SMOTE
    >>> X, y = SMOTE().fit_resample([[0.0], [1.0], [7.0], [8.0], [9.0]], ["a", "a", "b", "b", "b"])
    >>> y.tolist()[5:], bool(0 <= X[5, 0] <= 1)
    (['a'], True)
    """

    _model_class = Outline

    def __init__(
        self,
        *,
        sampling_strategy: Any = "auto",
        k_neighbors: int = 5,
        categorical_features: Any = "from_dtype",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _draw(self, space: Any, codes: Array, n_new: Array) -> Blends:
        """`space` gives the points of some rows."""
        count, random = (
            check.integer("k_neighbors", self.k_neighbors, 1),
            np.random.default_rng(check.seed(self.random_state)),
        )
        ends = [np.empty((2, 0), np.int64)]
        for code in np.flatnonzero(n_new):
            rows = np.flatnonzero(codes == code)
            near, k = np.zeros((1, 1), int), min(count, len(rows) - 1)
            if k:
                near = (
                    NearestNeighbors(n_neighbors=k, n_jobs=self.n_jobs)
                    .fit(space(rows))
                    .kneighbors(return_distance=False)
                )
            pairs = random.integers(near.size, size=n_new[code])
            ends.append(rows[np.array([pairs // near.shape[1], near.ravel()[pairs]])])
        (first, second), shares = np.hstack(ends), random.random(n_new.sum())
        is_past = shares > 0.5
        return Blends(
            np.where(is_past, second, first),
            np.where(is_past, first, second),
            np.minimum(shares, 1 - shares),
        )

    def _resample(
        self, X: Any, classes: Array, codes: Array, keeps_types: bool
    ) -> tuple[Any, Array]:
        """The old and new rows, and for each the old row that it is, or is nearest to."""
        source, sizes, n_jobs = open_source(X), np.bincount(codes), check.jobs(self.n_jobs)
        X = indexable(X if hasattr(X, "shape") else source.data)
        n_new = target_sizes(self.sampling_strategy, classes, sizes, True) - sizes
        schema, (values, _) = Schema.learn(source, self.categorical_features)
        numeric = [at for at, field in enumerate(schema.fields) if field is PLAIN]
        matrix = values
        if isinstance(values, tuple):
            matrix = source.matrix().tocsr(copy=True)
            matrix.sum_duplicates()
            matrix = matrix if keeps_types and matrix.dtype.kind == "f" else matrix.astype(float)
        if isinstance(values, list):
            matrix = np.column_stack([values[at] for at in numeric] or [np.zeros(len(codes))])
        rare = np.flatnonzero(n_new[codes])
        if len(numeric) == len(schema.fields) and (
            isinstance(values, tuple) or not np.isnan(matrix[rare]).any()
        ):
            blends = self._draw(matrix.__getitem__, codes, n_new)
        else:
            encoder = (
                TableEncoder(categorical_features=self.categorical_features, n_jobs=n_jobs)
                .set_output(transform="default")
                .fit(X)
            )
            blends = self._draw(lambda rows: encoder.transform(take_rows(X, rows)), codes, n_new)
        parents = np.concatenate([np.arange(len(codes)), blends.near])
        if isinstance(values, tuple):
            blended = _blend_sparse(matrix, blends)
            return (
                blended.rint() if not keeps_types and _is_whole(matrix.data) else blended
            ), parents
        is_array = isinstance(X, np.ndarray) and isinstance(values, np.ndarray)
        if is_array and (keeps_types or X.dtype.kind == "b"):
            return _blend_numbers(np.asarray(X), blends, n_jobs), parents
        floats = np.asarray(matrix, float)
        # For a model, what counts is whether values are whole, and not how they are stored.
        are_whole, blended = (
            _is_whole(floats) & (not keeps_types),
            _blend_numbers(floats, blends, n_jobs),
        )
        blended[:, are_whole] = blended[:, are_whole].round()
        if is_array:
            return blended, parents
        table = take_rows(X, parents)
        if is_pandas(table, "DataFrame"):
            table = table.reset_index(drop=True)

        for position, column, is_whole in zip(numeric, blended.T, are_whole, strict=False):
            table = _with_column(table, position, column, keeps_types or is_whole)
        return table, parents

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """X and y in their own forms, with the new rows after the old."""
        resampled, parents = self._resample(X, *read_labels(y, count_rows(X)), True)
        labels = take_rows(
            y if hasattr(y, "shape") or hasattr(y, "to_pylist") else as_array(y, "y"), parents
        )
        return resampled, labels.reset_index(drop=True) if hasattr(
            labels, "reset_index"
        ) else labels
