"""Single decision trees."""

from typing import Any

import numpy as np
from scipy.special import entr
from sklearn.base import clone
from sklearn.utils import Bunch

from .. import _params as check
from .._input import Samples, Schema, open_source
from .._types import Array
from .base import PARAMETERS, TreeClassifier, TreeModel, TreeRegressor
from .settings import ForestSettings, TreeSettings, tree_settings


class DecisionTree(TreeModel):
    def _tree_settings(self, schema: Schema, n_rows: int, width: int) -> TreeSettings:
        check.choice("splitter", self.splitter, ["best"])
        return tree_settings(self, schema, n_rows, width)

    def _settings(self, schema: Schema, samples: Samples, width: int) -> ForestSettings:
        tree = self._tree_settings(schema, len(samples.targets), width)
        draws_columns = tree.max_features < len(schema.fields)
        return ForestSettings(tree, check.seed(self.random_state, draws_columns))

    def apply(self, X: Any) -> Array:
        """The number of each row's leaf, from zero up to `get_n_leaves()`."""
        return self._leaves(X).ravel()

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self._fitted.model.shape[0]

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self._fitted.model.shape[1]

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the tree shrinks, and its leaves' `impurities` at each."""
        full = clone(self).set_params(ccp_alpha=0.0)
        samples = full._fit(open_source(X), y, sample_weight)
        model = full._fitted.model
        predicted = model.responses(samples.table, check.jobs(self.n_jobs))
        predicted = predicted if samples.rows is None else predicted[samples.rows]
        if self.criterion == "gini":
            impurities = 1 - (predicted**2).sum(axis=1)
        elif isinstance(self, TreeClassifier):
            impurities = entr(predicted).sum(axis=1) / np.log(2)
        else:
            power = 1 if self.criterion == "absolute_error" else 2
            impurities = (np.abs(samples.targets - predicted) ** power).mean(axis=1)
        first = 0.0, np.average(impurities, weights=samples.weights)
        alphas, rises = np.transpose([first, *model.pruning_path()])
        return Bunch(ccp_alphas=alphas, impurities=rises.cumsum())


class DecisionTreeClassifier(TreeClassifier, DecisionTree):
    __doc__ = f"""An exact classification tree, whose every split lowers the impurity most.

    Takes text, category, boolean and date columns, missing values and sparse matrices as they are.

    Parameters
    ----------
    criterion : "gini", "entropy", "log_loss" or "gain_ratio", default="gini"
    splitter : "best"
    class_weight : dict, "balanced" or None, default=None
    {PARAMETERS}

    Examples
    --------
    >>> from ironfit import DecisionTreeClassifier
    >>> X, y = [["sun", 25], ["rain", 12], ["snow", None]], ["out", "in", "out"]
    >>> DecisionTreeClassifier().fit(X, y).predict([["rain", 30]]).tolist()
    ['in']
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        splitter: str = "best",
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class DecisionTreeRegressor(TreeRegressor, DecisionTree):
    __doc__ = f"""An exact tree for one or more outputs, whose every split lowers the error most.

    Takes text, category, boolean and date columns, missing values and sparse matrices as they are.

    Parameters
    ----------
    criterion : "squared_error", "friedman_mse" or "absolute_error", default="squared_error"
    splitter : "best"
    {PARAMETERS}

    Examples
    --------
    >>> from ironfit import DecisionTreeRegressor
    >>> DecisionTreeRegressor().fit([[1], [2], [3]], [10, 10, 40]).predict([[2.9]]).tolist()
    [40.0]
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        splitter: str = "best",
        categorical_features: Any = "from_dtype",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
