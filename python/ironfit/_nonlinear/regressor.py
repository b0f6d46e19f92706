"""A curve as an estimator."""

import ast
import json
import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Bunch, Tags

from .. import _core
from .. import _params as check
from .._base import Estimator, Fitted
from .._input import Schema, Table, read_numbers, read_numeric, read_weights, too_large
from .._linear import Summary
from .._types import Columns, Floats
from .curves import PARAMETERS, fit_curve
from .formula import parse
from .model import Model
from .result import CurveFit
from .settings import FTOL, UNBOUNDED, XTOL


@dataclass(frozen=True)
class StoredCurve:
    """A fit, as the estimator's model."""

    fit: CurveFit
    n_columns: int
    #: Whether the model finds columns by name, rather than by position.
    is_named: bool
    n_responses = 1

    @property
    def columns(self) -> Columns:
        return self.n_columns, []

    def to_bytes(self) -> bytes:
        fit, model = self.fit, self.fit._model
        state = {
            "n_columns": self.n_columns,
            "is_named": self.is_named,
            "names": fit.names,
            "figures": fit._figures.tolist(),
            "bounds": fit._bounds,
            "history": fit.history.tolist(),
            "nodes": model.nodes if model.paths is not None else [],
            "paths": model.paths,
            "obstacle": model.obstacle,
            "is_in_order": model.is_in_order,
        }
        return json.dumps(state).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            state = json.loads(data)
            names, size = [str(it) for it in state["names"]], len(state["names"])
            model = Model(names, None, bool(state["is_in_order"]))
            model.nodes, model.obstacle = [tuple(it) for it in state["nodes"]], state["obstacle"]
            if state["paths"] is not None:
                model.paths = [
                    tuple(tuple(key) if isinstance(key, list) else key for key in it)
                    for it in state["paths"]
                ]
                model.expression  # noqa: B018 (compiling it checks every node)
            bounds = [
                (float(low), float(high))
                for _, (low, high) in zip(names, state["bounds"], strict=True)
            ]
            figures = np.array(state["figures"], float).reshape(6 + size * (size + 2))
            fit = CurveFit(
                names, figures, bounds, False, np.array(state["history"], float), _model=model
            )
            return cls(
                fit,
                check.integer("n_columns", state["n_columns"], 1, 2**24),
                bool(state["is_named"]),
            )
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"The saved model is damaged: {error}") from error


def _uses_any(formula: str, names: list[Any]) -> bool:
    """Whether a formula is to be read by the columns' names, rather than by their positions."""
    used = {it.id for it in ast.walk(parse(formula)) if isinstance(it, ast.Name)}
    return bool(used.intersection(names)) or not any(re.fullmatch(r"x\d*", it) for it in used)


class NonlinearRegressor(RegressorMixin, Estimator[StoredCurve]):
    __doc__ = f"""`curve_fit` as an estimator: it minimises ½ Σ wᵢ (model(xᵢ, *p) - yᵢ)².

    Parameters
    ----------
    model : str or callable
        A formula calls the columns by their names, or else x0, x1 and so on, or x if there is only
        one. A function's first argument is a flat array if X has one column, and
        otherwise a dict of columns for a frame, or the matrix.
    p0 : dict, list or None, default=None
    {PARAMETERS}

    Attributes
    ----------
    params_ : dict
    result_ : CurveFit

    Examples
    --------
    >>> from ironfit import NonlinearRegressor
    >>> model = NonlinearRegressor("a * x ** b").fit([[1], [2], [3]], [2, 8, 18])
    >>> model.predict([[4]]).round(9).tolist()
    [32.0]
    """

    _model_class = StoredCurve

    def __init__(
        self,
        model: Any,
        p0: Any = None,
        *,
        bounds: Any = UNBOUNDED,
        fixed: Any = None,
        method: str = "lm",
        loss: str = "linear",
        f_scale: float = 1.0,
        ftol: float | None = FTOL,
        xtol: float | None = XTOL,
        max_nfev: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        # How well it fits is up to the model that it is given.
        tags.regressor_tags.poor_score = True
        return tags

    def _unsaved_callables(self) -> tuple[str, ...]:
        is_compiled = (
            self.__sklearn_is_fitted__() and self._fitted.model.fit._model.paths is not None
        )
        return ("model",) if is_compiled else ()

    def _restore(self, fitted: dict[str, Any]) -> None:
        super()._restore(fitted)
        if self.result_._model.paths is None:
            self.result_._model.function = self._fitted.extras["function"]

    def _x(self, schema: Schema, table: Table, is_named: bool, is_training: bool = False) -> Any:
        rows = _core.dense_rows(table, is_training, check.jobs(self.n_jobs))
        if is_named:
            return Bunch(**dict(zip(map(str, schema.names or ()), rows.T, strict=True)))
        return rows[:, 0] if rows.shape[1] == 1 else rows

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y."""
        schema, table, n_rows = read_numeric(X, True, self)
        for position in np.flatnonzero(schema.origins()).tolist():
            raise too_large(f"Column {schema.name(position)!r} of X")
        width, targets, weights = (
            len(schema.fields),
            read_numbers(y, n_rows),
            read_weights(sample_weight, n_rows),
        )
        if weights is not None and not weights.any():
            raise ValueError("Every row's weight is zero. At least one must be positive.")
        is_named = schema.has_text_names and (
            _uses_any(self.model, schema.names or []) if isinstance(self.model, str) else width > 1
        )
        with np.errstate(divide="ignore"):
            sigma = None if weights is None else 1 / np.sqrt(weights)
        options = self.get_params(deep=False) | {"absolute_sigma": False, "is_table": True}
        fit = fit_curve(self.model, self._x(schema, table, is_named, True), targets, sigma, options)
        extras = {"function": self.model} if fit._model.paths is None else {}
        self._state = Fitted(schema, StoredCurve(fit, width, is_named), None, extras)
        return self

    def predict(self, X: Any) -> Floats:
        """The predicted target of each row."""
        fitted, table = self._prepare(X)
        fit = fitted.model.fit
        found = fit._model.evaluate(
            self._x(fitted.schema, table, fitted.model.is_named),
            fit.x,
            False,
            check.jobs(self.n_jobs),
        )
        if not np.isfinite(found).all():
            raise ValueError(
                "The model overflows or is undefined at row "
                f"{np.isfinite(found[..., 0]).argmin()} of X."
            )
        return found[..., 0]

    @property
    def result_(self) -> CurveFit:
        return self._fitted.model.fit

    @property
    def params_(self) -> dict[str, float]:
        return self.result_.params

    @property
    def n_iter_(self) -> int:
        return int(self.result_.n_iter)

    def summary(self, level: float = 0.95) -> Summary:
        """The parameters with their errors and intervals, as a table."""
        return self.result_.summary(level)
