"""Random forests."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from .. import _params as check
from .._input import Samples, Schema
from .._messages import warn
from .._params import ParameterError
from .._shapes import squeeze_outputs
from .._tree.base import PARAMETERS, TreeClassifier, TreeModel, TreeRegressor, members_of
from .._tree.decision import DecisionTreeClassifier, DecisionTreeRegressor
from .._tree.settings import ForestSettings, tree_settings
from .._types import Array, Floats

#: Far more draws than rows only make every tree alike, slowly.
_MAX_DRAWS = 2**28

_PARAMETERS = f"""bootstrap : bool, default=True
        Whether each tree draws its rows with replacement, with the weights as chances.
    max_samples : int, float or None, default=None
        How many rows a tree draws. A float is a share of the total weight, and None is one draw for
        each row.
    oob_score : bool or callable, default=False
        Whether to score each row by the trees that left it out, or the metric to do so with.
    oob_importance : bool, default=False
        Whether to compute `oob_importances_`.
    warm_start : bool, default=False
        Whether `fit` adds trees to the forest it has.
    {PARAMETERS}"""


class RandomForest(TreeModel):
    def _settings(self, schema: Schema, samples: Samples, width: int) -> ForestSettings:
        n_rows = len(samples.targets)
        settings = ForestSettings(
            tree_settings(self, schema, n_rows, width),
            check.seed(self.random_state),
            n_estimators=check.integer("n_estimators", self.n_estimators, 1),
            shuffles=True,
            draws=self._draws(samples) if check.flag("bootstrap", self.bootstrap) else None,
            balances=self._balances(),
            oob_predictions=callable(self.oob_score) or check.flag("oob_score", self.oob_score),
            oob_importances=check.flag("oob_importance", self.oob_importance),
        )
        for name in ("max_samples", "oob_score", "oob_importance"):
            if getattr(self, name) and not self.bootstrap:
                raise ParameterError(f"{name} needs bootstrap=True.")
        earlier = self._earlier()
        self._check_growth(settings.n_estimators, earlier.model.n_trees if earlier else 0)
        return settings

    def _balances(self) -> bool:
        return False

    def _draws(self, samples: Samples) -> int:
        if self.max_samples is None:
            return len(samples.targets)
        if not isinstance(self.max_samples, float | np.floating):
            return check.integer("max_samples", self.max_samples, 1, _MAX_DRAWS)
        total = len(samples.targets) if samples.weights is None else samples.weights.sum()
        draws = check.real("max_samples", self.max_samples, "(0, inf)") * total
        if draws > _MAX_DRAWS or (draws < 2 and total < len(samples.targets) / 2):
            raise ParameterError(
                f"max_samples={self.max_samples} of a total weight of {total:g} is {draws:g} "
                "draws. Give it as a number of rows, or scale the weights to a mean of one."
            )
        return max(1, int(draws))

    def _extras(
        self,
        samples: Samples,
        n_rows: int,
        classes: Array | None,
        out_of_bag: tuple[Floats, Floats] | None,
    ) -> dict[str, Any]:
        if out_of_bag is None:
            return {}
        predictions, importances = out_of_bag
        extras: dict[str, Any] = {"oob_importances_": importances} if self.oob_importance else {}
        is_judged = ~np.isnan(predictions[:, 0])
        if not is_judged.any():
            raise ValueError("Every tree drew every row, so there is no out-of-bag estimate.")
        advice = "Use more trees."
        if classes is not None and samples.weights is not None:
            codes = samples.targets.astype(np.intp)
            sizes = np.bincount(codes, None, len(classes))
            lacking = classes[2 * np.bincount(codes, is_judged, len(classes)) < sizes]
            if len(lacking):
                advice = (
                    f"Weights make every tree draw most rows of class {lacking.tolist()[0]!r}, so "
                    "none can judge them. Use class_weight='balanced_subsample' instead."
                )
                if self.oob_importance:
                    raise ValueError(f"There are no out-of-bag importances. {advice}")
        if not self.oob_score:
            return extras
        if not is_judged.all():
            warn(
                f"{np.count_nonzero(~is_judged)} rows were drawn by every tree, so they have no "
                f"out-of-bag prediction and are left out of oob_score_. {advice}"
            )
        judged, predicted = samples.take(is_judged), predictions[is_judged]
        if classes is None:
            metric = self.oob_score if callable(self.oob_score) else r2_score
            score = metric(squeeze_outputs(judged.targets), squeeze_outputs(predicted))
        else:
            pair = judged.targets.astype(np.intp), predicted.argmax(axis=1)
            if callable(self.oob_score):
                score = self.oob_score(*(classes[it] for it in pair))
            else:
                score = accuracy_score(*pair)
        everywhere = np.full((n_rows, predictions.shape[1]), np.nan)
        everywhere[slice(None) if samples.rows is None else samples.rows] = predictions
        return extras | {"oob_score_": float(score), "oob_predictions": squeeze_outputs(everywhere)}

    def _extra(self, name: str, parameter: str) -> Any:
        if name not in self._fitted.extras:
            raise AttributeError(f"This forest was fitted without {parameter}=True.")
        return self._fitted.extras[name]

    @property
    def oob_score_(self) -> float:
        """Accuracy or R², unweighted, of each row's prediction by the trees that left it out."""
        return float(self._extra("oob_score_", "oob_score"))

    @property
    def oob_importances_(self) -> Floats:
        """The mean rise in a tree's out-of-bag error when each column is shuffled."""
        return np.asarray(self._extra("oob_importances_", "oob_importance"))

    @property
    def estimators_(self) -> list[Any]:
        """The trees, each an estimator of its own."""
        kind = DecisionTreeClassifier if isinstance(self, TreeClassifier) else DecisionTreeRegressor
        shared = kind().get_params().keys() & self.get_params().keys() - {"class_weight"}
        return members_of(self._fitted, kind(**{name: getattr(self, name) for name in shared}))

    def __len__(self) -> int:
        return self._fitted.model.n_trees

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> Any:
        return self.estimators_[index]

    def apply(self, X: Any) -> Array:
        """The number of each row's leaf in each tree."""
        return self._leaves(X)


class RandomForestClassifier(TreeClassifier, RandomForest):
    __doc__ = f"""Exact classification trees on resampled rows, whose probabilities are averaged.

    Takes text, category, boolean and date columns, missing values and sparse matrices as they are.

    Parameters
    ----------
    n_estimators : int, default=100
    criterion : "gini", "entropy", "log_loss" or "gain_ratio", default="gini"
    class_weight : dict, "balanced", "balanced_subsample" or None, default=None
    {_PARAMETERS}

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ironfit import RandomForestClassifier
    >>> RandomForestClassifier(oob_score=True).fit(*load_wine(return_X_y=True)).oob_score_ > 0.9
    True
    """

    _training_callables = ("oob_score",)

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool | Callable[..., float] = False,
        oob_importance: bool = False,
        warm_start: bool = False,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def _balances(self) -> bool:
        return isinstance(self.class_weight, str) and self.class_weight == "balanced_subsample"

    def _class_weight(self) -> Any:
        if self._balances():
            return None if self.bootstrap else "balanced"
        return self.class_weight

    @property
    def oob_decision_function_(self) -> Floats:
        """Each training row's probabilities by the trees that left it out, or NaN if none did."""
        return np.asarray(self._extra("oob_predictions", "oob_score"))


class RandomForestRegressor(TreeRegressor, RandomForest):
    __doc__ = f"""Exact regression trees on resampled rows, whose predictions are averaged.

    Takes text, category, boolean and date columns, missing values and sparse matrices as they are.

    Parameters
    ----------
    n_estimators : int, default=100
    criterion : "squared_error", "friedman_mse" or "absolute_error", default="squared_error"
    {_PARAMETERS}

    Examples
    --------
    >>> from ironfit import RandomForestRegressor
    >>> X, y = [["flat"], ["house"]] * 50, [100, 300] * 50
    >>> RandomForestRegressor().fit(X, y).predict([["house"]]).tolist()
    [300.0]
    """

    _training_callables = ("oob_score",)

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool | Callable[..., float] = False,
        oob_importance: bool = False,
        warm_start: bool = False,
        categorical_features: Any = "from_dtype",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    @property
    def oob_prediction_(self) -> Floats:
        """Each training row's prediction by the trees that left it out, or NaN if none did."""
        return np.asarray(self._extra("oob_predictions", "oob_score"))
