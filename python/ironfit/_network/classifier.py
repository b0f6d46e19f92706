"""Tree-augmented naive Bayes."""

from typing import Any, Self

from .. import _core
from .. import _params as check
from .._base import Classifier, Fitted, TableEstimator
from .._input import ClassedRows, open_source
from .._iteration import Run, showing
from .structure import graphviz, name_edges
from .variables import column_names


class BayesianNetworkClassifier(Classifier, TableEstimator[_core.NetworkClassifierModel]):
    """Tree-augmented naive Bayes: each column depends on the class and on one other column.

    It takes raw tables. Numbers and dates are cut at quantiles, and missing or unseen values are
    summed out exactly.

    Parameters
    ----------
    max_bins : int, default=10
        The most states of a numeric column, up to 255.
    alpha : float, default=1.0
        The prior's count for each state. A table with few rows leans on naive Bayes's.
    class_weight : dict, "balanced" or None, default=None
    categorical_features : "from_dtype", list of names or positions, mask or None
    n_jobs : int or None, default=None
    verbose : int, default=0

    Examples
    --------
    >>> from ironfit import BayesianNetworkClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5, [0, 1, 1, 0] * 5
    >>> model = BayesianNetworkClassifier().fit(X, y)
    >>> model.edges_, model.score(X, y)
    ([(0, 1)], 1.0)
    """

    _model_class = _core.NetworkClassifierModel

    def __init__(
        self,
        *,
        max_bins: int = 10,
        alpha: float = 1.0,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the bins, the tree and the tables."""
        max_bins = check.integer("max_bins", self.max_bins, 2, 255)
        alpha = check.real("alpha", self.alpha, "[1e-10, 1e100]")
        run = Run(False, 0, 1, check.jobs(self.n_jobs))
        source = open_source(X)
        schema, table = self._read_training(source)
        rows = ClassedRows(table, source.shape[0], y, sample_weight, self.class_weight)
        params = len(rows.classes), max_bins, alpha
        with showing(run, self.verbose, type(self).__name__) as run:
            model = _core.NetworkClassifierModel(rows.samples, schema.levels(), params, run)
        self._state = Fitted(schema, model, rows.classes)
        return self

    def to_graphviz(self) -> str:
        """The graph in Graphviz's DOT language. The last node is the class."""
        return graphviz(self._fitted.model.parents, [*column_names(self._fitted.schema), "class"])

    @property
    def edges_(self) -> list[tuple[Any, Any]]:
        """The (parent, child) pairs of columns. The class is also a parent of every column."""
        parents = [own[1:] for own in self._fitted.model.parents[:-1]]
        return name_edges(parents, column_names(self._fitted.schema))
