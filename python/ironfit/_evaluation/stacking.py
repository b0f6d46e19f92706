"""A model of other models' held-out predictions."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn.base import RegressorMixin, TransformerMixin
from sklearn.utils import Bunch

from .. import _core
from .. import _params as check
from .._base import Labeller, extra
from .._input import read_numeric, take_rows
from .._linear import LogisticRegression, RidgeCV
from .._types import Array, Floats
from .._wrapper import Wrapper, offered_by
from .data import Data, fit_copy, kind_of, require_kind
from .folds import Trial, stacked
from .parallel import is_own, run_all
from .responses import Responses
from .splits import make_plan

PARAMETERS = """estimators : list of (name, model)
        A model may be "drop".
    final_estimator : model or None, default=None
    cv : as in `evaluate`, "prefit" or None, default=None
        None is 5. The final model learns from whichever rows the splits test, so any splitter
        works. With "prefit", the models are already fitted, and `fit` must be given other rows.
    passthrough : bool, default=False
        Whether the final model also gets X, which must then hold numbers.
    random_state : int, generator or None, default=0
    n_jobs : int or None, default=None
    verbose : int, default=0"""


def _fit_member(members: list[Any], data: Data, at: int) -> Any:
    return data.fit(members[at])


class Stacking(TransformerMixin, Wrapper):
    _kind: ClassVar[str]

    estimators_ = extra("members", "The models that were not dropped, fitted on all the rows.")
    final_estimator_ = extra("final")
    stack_method_ = extra("methods")

    def _pairs(self) -> list[tuple[str, Any]]:
        try:
            return [(name, model) for name, model in self.estimators if isinstance(name, str)]
        except TypeError, ValueError:
            return []

    def _kept(self) -> dict[str, Any]:
        return {
            name: it for name, it in self._pairs() if not (isinstance(it, str) and it == "drop")
        }

    def _learners(self) -> list[Any]:
        return [*self._kept().values(), *super()._learners()]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep)
        for name, model in self._pairs() if deep else []:
            inner = model.get_params() if hasattr(model, "get_params") else {}
            params |= {name: model} | {f"{name}__{key}": it for key, it in inner.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        self.estimators: Any = params.pop("estimators", self.estimators)
        if any(name in params for name, _ in self._pairs()):
            self.estimators = [(name, params.pop(name, model)) for name, model in self._pairs()]
        super().set_params(**params)
        return self

    def _final(self) -> Any:
        if self.final_estimator is None:
            return LogisticRegression() if self._kind == "classifier" else RidgeCV()
        return self.final_estimator

    def _method(self, name: str, model: Any) -> str:
        asked = getattr(self, "stack_method", "predict")
        methods = ("predict_proba", "decision_function", "predict")
        for method in (
            methods
            if check.choice("stack_method", asked, ("auto", *methods)) == "auto"
            else [asked]
        ):
            if hasattr(model, method):
                return method
        raise ValueError(f"The model {name!r} has no {asked}, which stack_method asks for.")

    def _members(self) -> dict[str, Any]:
        names, kept = [name for name, _ in self._pairs()], self._kept()
        is_named = (
            kept
            and len(set(names)) == len(self.estimators)
            and not any("__" in it or it in vars(self) for it in names)
        )
        if not is_named:
            raise check.ParameterError.expected(
                "estimators",
                "a list of (name, model), with distinct names that are no parameter's and "
                "lack '__'",
                self.estimators,
            )
        for model in kept.values():
            if self._kind == "classifier":
                kind_of(model, "estimators")
            else:
                require_kind(model, "regressor", "estimators")
        require_kind(self._final(), self._kind, "final_estimator")
        return kept

    def _join(self, responses: list[Any], methods: list[str], classes: Array | None, X: Any) -> Any:
        """The final model's columns. X is None unless it is passed through."""
        columns = []
        for values, method in zip(responses, methods, strict=True):
            if values is None:
                raise ValueError(
                    "A training fold lacks a class, so its decision_function cannot be "
                    "stacked. Use fewer folds, or stack_method='predict'."
                )
            values = np.asarray(values)
            if values.dtype.kind not in "biuf" and classes is not None:
                values = np.searchsorted(classes, values)
            values = values.reshape(len(values), -1)
            # The first of two probabilities says nothing more.
            columns.append(
                values[:, 1:] if method == "predict_proba" and values.shape[1] == 2 else values
            )
        if scipy.sparse.issparse(X):
            return scipy.sparse.hstack([*columns, X], "csr", float)
        return np.hstack(columns if X is None else [*columns, X], dtype=float)

    def _passed(self, X: Any, is_training: bool) -> Any:
        if scipy.sparse.issparse(X):
            return X.tocsr()
        table = read_numeric(X, False, self)[1] if is_training else self._prepare(X)[1]
        return _core.dense_rows(table, False, check.jobs(self.n_jobs))

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the members to all rows, and the final estimator to their held-out predictions."""
        members, data = self._members(), Data.read_one(self._kind, X, y, sample_weight, groups)
        models, methods = list(members.values()), [self._method(*it) for it in members.items()]
        passed = self._passed(X, True) if check.flag("passthrough", self.passthrough) else None
        if isinstance(self.cv, str) and self.cv == "prefit":
            fitted, rows = models, np.arange(data.n_rows)
            responses = [
                Responses(it, X).aligned(method, data.classes)
                for it, method in zip(models, methods, strict=True)
            ]
        else:
            fitted = run_all(
                partial(_fit_member, models, data),
                len(models),
                all(map(is_own, models)),
                data.is_small,
                self.n_jobs,
            )
            plan = make_plan(5 if self.cv is None else self.cv, data, self.random_state)
            trials = [
                Trial(it, data, plan, [method]).run(self.n_jobs, self.verbose)
                for it, method in zip(models, methods, strict=True)
            ]
            rows = np.concatenate([fold.test for fold in trials[0]])
            responses = [
                stacked(folds, method) for folds, method in zip(trials, methods, strict=True)
            ]
        columns = self._join(responses, methods, data.classes, take_rows(passed, rows))
        targets, weights, final = data.y[rows], take_rows(data.weights, rows), self._final()
        if self.final_estimator is None and data.classes is None:
            # The columns are in the target's units, so the penalties must be too.
            shares = None if weights is None else weights / weights.sum()
            variance = np.average(
                (targets - np.average(targets, weights=shares)) ** 2, weights=shares
            )
            squares = min(
                float(variance) * float(len(rows) if weights is None else weights.sum()), 1e300
            )
            final.set_params(alphas=(squares if squares > 1e-290 else 1.0) * np.logspace(-6, -1, 6))
        final = fit_copy(final, columns, targets, weights)
        widths = [
            self._join([it[:1]], [method], data.classes, None).shape[1]
            for it, method in zip(responses, methods, strict=True)
        ]
        classes = None if data.classes is None else np.asarray(final.classes_)
        self._keep(
            X,
            classes,
            members=fitted,
            names=list(members),
            final=final,
            methods=methods,
            widths=widths,
            labels=data.classes,
            passes=passed is not None,
        )
        return self

    @property
    def named_estimators_(self) -> Any:
        return Bunch(**dict(zip(self._fitted.extras["names"], self.estimators_, strict=True)))

    def _columns(self, X: Any) -> Any:
        extras = self._fitted.extras
        responses = [
            Responses(it, X).aligned(method, extras["labels"])
            for it, method in zip(extras["members"], extras["methods"], strict=True)
        ]
        return self._join(
            responses,
            extras["methods"],
            extras["labels"],
            self._passed(X, False) if extras["passes"] else None,
        )

    def transform(self, X: Any) -> Any:
        """The columns that the final model gets."""
        return self._columns(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that `transform` gives."""
        extras, prefix = self._fitted.extras, type(self).__name__.lower()
        inputs = self._input_names(input_features)
        names = [
            f"{prefix}_{name}{at if width > 1 else ''}"
            for name, width in zip(extras["names"], extras["widths"], strict=True)
            for at in range(width)
        ]
        return np.array(names + inputs * extras["passes"], dtype=object)

    def _predict(self, X: Any) -> Array:
        return np.asarray(self.final_estimator_.predict(self._columns(X)))


class StackingClassifier(Labeller, Stacking):
    __doc__ = f"""A classifier, by default `LogisticRegression`, of other models' held-out
    predictions.

    Parameters
    ----------
    {PARAMETERS}
    stack_method : "auto", "predict_proba", "decision_function" or "predict", default="auto"
        "auto" takes the first of these that a model has.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from ironfit import SVC, DecisionTreeClassifier, StackingClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> stack = StackingClassifier([("svm", SVC()), ("tree", DecisionTreeClassifier())])
    >>> stack.fit(X, y).score(X, y) > 0.95
    True
    """

    _kind = "classifier"

    def __init__(
        self,
        estimators: Any,
        final_estimator: Any = None,
        *,
        cv: Any = None,
        stack_method: str = "auto",
        passthrough: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def predict(self, X: Any) -> Array:
        return self._predict(X)

    @offered_by(Stacking._final)
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`, for each row."""
        probabilities: Floats = self._fitted.extras["final"].predict_proba(self._columns(X))
        return probabilities

    @offered_by(Stacking._final)
    def decision_function(self, X: Any) -> Floats:
        """The score of each class, or of the second of two, for each row."""
        scores: Floats = self._fitted.extras["final"].decision_function(self._columns(X))
        return scores


class StackingRegressor(RegressorMixin, Stacking):
    __doc__ = f"""A regressor, by default `RidgeCV`, of other models' held-out predictions.

    Parameters
    ----------
    {PARAMETERS}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ironfit import KNeighborsRegressor, LinearRegression, StackingRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> stack = StackingRegressor([("line", LinearRegression()), ("near", KNeighborsRegressor())])
    >>> stack.fit(X, y).score(X, y) > 0.5
    True
    """

    _kind = "regressor"

    def __init__(
        self,
        estimators: Any,
        final_estimator: Any = None,
        *,
        cv: Any = None,
        passthrough: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def predict(self, X: Any) -> Floats:
        """The predicted target of each row."""
        return self._predict(X)
