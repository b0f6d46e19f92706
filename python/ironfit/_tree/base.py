"""What decision trees and random forests share. The core treats a tree as a forest of one."""

import copy
from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .. import _core
from .. import _params as check
from .._base import Classifier, Fitted, TableEstimator
from .._input import (
    ClassedRows,
    Samples,
    Schema,
    Source,
    Table,
    open_source,
    read_outputs,
    read_weights,
    weighted_samples,
)
from .._messages import progress_bar
from .._shapes import squeeze_outputs
from .._types import Array, Floats
from .settings import ForestSettings

PARAMETERS = """max_depth : int or None, default=None
    min_samples_split : int or float, default=2
    min_samples_leaf : int or float, default=1
        A float is a share of the rows.
    min_weight_fraction_leaf : float, default=0.0
    max_features : int, float, "sqrt", "log2" or None
        How many columns a split draws. It draws more while all of them are constant.
    max_leaf_nodes : int or None, default=None
        With a limit, the tree grows best-first.
    min_impurity_decrease : float, default=0.0
        Weighted by the node's share of the total weight.
    ccp_alpha : float, default=0.0
        The cost of a leaf in cost-complexity pruning.
    categorical_features : "from_dtype", None, or names, positions or a mask
        Text columns are categorical in any case.
    random_state : int, RandomState, Generator or None, default=None
    n_jobs : int or None, default=None
        None is every available core.
    verbose : bool or int, default=0
        Whether to show a progress bar."""


class TreeModel(TableEstimator[_core.ForestModel]):
    _model_class = _core.ForestModel

    def _settings(self, schema: Schema, samples: Samples, width: int) -> ForestSettings:
        raise NotImplementedError

    def _extras(
        self,
        samples: Samples,
        n_rows: int,
        classes: Array | None,
        out_of_bag: tuple[Floats, Floats] | None,
    ) -> dict[str, Any]:
        return {}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table as it is."""
        self._fit(open_source(X), y, sample_weight)
        return self

    def _fit(self, source: Source, y: Any, sample_weight: Any) -> Samples:
        schema, table = self._read_training(source)
        samples, classes = self._samples(table, source.shape[0], y, sample_weight)
        width = samples.targets.shape[1] if classes is None else len(classes)
        settings, earlier = self._settings(schema, samples, width), self._earlier()
        with progress_bar(check.verbosity(self.verbose), type(self).__name__, "tree") as progress:
            model, out_of_bag = _core.fit_forest(
                settings,
                samples,
                schema.levels(),
                earlier.model if earlier else None,
                check.jobs(self.n_jobs),
                progress,
            )
        self._state = Fitted(
            schema, model, classes, self._extras(samples, source.shape[0], classes, out_of_bag)
        )
        result: Samples = samples
        return result

    def _leaves(self, X: Any) -> Array:
        fitted, table = self._prepare(X)
        return fitted.model.leaves(table, check.jobs(self.n_jobs))

    def explain(self, X: Any) -> Floats:
        """Exact SHAP values, of shape (rows, columns + 1), then classes or outputs if several.

        The last column is the mean prediction. A row adds up to `predict_proba`, or to `predict`
        for a regressor.
        """
        fitted, table = self._prepare(X)
        return squeeze_outputs(fitted.model.explain(table, check.jobs(self.n_jobs)))

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of a tree's fall in impurity, averaged over the trees."""
        return self._fitted.model.importances

    @property
    def n_outputs_(self) -> int:
        return self._fitted.model.n_responses if self._fitted.classes is None else 1


class TreeClassifier(Classifier):
    _criteria = ("gini", "entropy", "log_loss", "gain_ratio")

    def _class_weight(self) -> Any:
        return self.class_weight

    def _samples(
        self, table: Table, n_rows: int, y: Any, sample_weight: Any
    ) -> tuple[Samples, Array]:
        known = self.classes_ if self._earlier() else None
        rows = ClassedRows(table, n_rows, y, sample_weight, self._class_weight(), known)
        return rows.samples, rows.classes


class TreeRegressor(RegressorMixin):
    _criteria = ("squared_error", "friedman_mse", "absolute_error")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _samples(
        self, table: Table, n_rows: int, y: Any, sample_weight: Any
    ) -> tuple[Samples, None]:
        return weighted_samples(
            table, read_outputs(y, n_rows), read_weights(sample_weight, n_rows)
        ), None

    def predict(self, X: Any) -> Floats:
        """The predicted value of each row, or a column for each of several outputs."""
        fitted, table = self._prepare(X)
        return squeeze_outputs(fitted.model.responses(table, check.jobs(self.n_jobs)))


def members_of(fitted: Fitted[Any], template: Any) -> list[Any]:
    """An ensemble's trees, as fitted copies of an unfitted tree estimator."""
    if "members" not in fitted.cache:
        members = []
        for model in fitted.model.members():
            members.append(copy.copy(template))
            members[-1]._state = Fitted(fitted.schema, model, fitted.classes)
        fitted.cache["members"] = members
    return list(fitted.cache["members"])
