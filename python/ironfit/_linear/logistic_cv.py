"""Logistic regression with a penalty chosen by cross-validation."""

from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing

from .. import _core
from .. import _params as check
from .._base import extra
from .._input import ClassedRows, Schema, open_source, read_labels, read_weights
from .._types import Array, Floats
from .folds import split_rows
from .logistic import PARAMETERS, LogisticModel, LogisticRegression, inverses, penalty_weights


def _neg_log_loss(model: Any, X: Any, y: Array, sample_weight: Floats | None = None) -> float:
    """scikit-learn's scorer, whose checks of its input take longer than the fits."""
    own = model.predict_proba(X)[np.arange(len(y)), np.searchsorted(model.classes_, y)]
    least = np.finfo(float).eps
    return float(np.average(np.log(own.clip(least, 1 - least)), weights=sample_weight))


class LogisticRegressionCV(LogisticModel):
    __doc__ = f"""`LogisticRegression` with the best `C` along a warm-started path.

    Parameters
    ----------
    Cs : int or list of floats, default=10
        The values, or how many to space from 1e-4 to 1e4.
    alphas : int, list of floats or None, default=None
        1 / Cs, to give in their place.
    l1_ratios : list of floats or None, default=None
        None is the L2 penalty.
    cv : int, splitter, list of splits or None, default=None
        None is five stratified folds.
    scoring : str, callable or None, default=None
        What chooses the penalty. None is the log loss, with probabilities clipped at machine
        epsilon. If given, `score` uses it too.
    refit : bool, default=True
        If False, the model is the mean of each fold's best.
    use_legacy_attributes : bool or None, default=None
        Whether `C_` and `l1_ratio_` are arrays, and `scores_` and `coefs_paths_` dicts by class.
        None means yes, unless `alphas` is given.
    {PARAMETERS}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from ironfit import LogisticRegressionCV
    >>> X, y = load_iris(return_X_y=True)
    >>> LogisticRegressionCV(Cs=[0.001, 10.0]).fit(X, y).C_.tolist()
    [10.0, 10.0, 10.0]
    """

    _training_callables = ("scoring",)

    Cs_ = extra("Cs")
    l1_ratios_ = extra("l1_ratios")

    def __init__(
        self,
        *,
        Cs: Any = 10,
        alphas: Any = None,
        l1_ratios: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: bool = True,
        use_legacy_attributes: bool | None = None,
        penalty: str = "auto",
        fit_intercept: bool = True,
        class_weight: Any = None,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        dual: bool = False,
        intercept_scaling: float = 1.0,
    ) -> None:
        self._store(locals())

    def _grid(self) -> Floats:
        """The values of C."""
        name, given = ("Cs", self.Cs) if self.alphas is None else ("alphas", self.alphas)
        if name == "alphas" and not np.array_equal(self.Cs, 10):
            raise ValueError("Give alphas or Cs, not both: alphas are 1 / Cs.")
        if check.is_integer(given):
            return np.logspace(-4, 4, check.integer(name, given, 1, 10_000))
        if name == "alphas":
            return inverses(check.reals(name, given, "[0, 1e200]"))
        return np.array(check.reals(name, given, "[1e-200, inf]"))

    def _is_by_class(self) -> bool:
        if self.use_legacy_attributes is None:
            return self.alphas is None
        return check.flag("use_legacy_attributes", self.use_legacy_attributes)

    def _scores(
        self,
        X: Any,
        weights: Floats | None,
        schema: Schema,
        rows: ClassedRows,
        test: Array,
        fits: Floats,
    ) -> list[float]:
        """The scorer's verdict on each of one fold's fits."""
        scorer, model, samples = (
            _neg_log_loss if self.scoring == "neg_log_loss" else check_scoring(self, self.scoring),
            LogisticRegression(n_jobs=self.n_jobs),
            rows.samples,
        )
        original = test if samples.rows is None else samples.rows[test]
        held = _safe_indexing(X.tocsr() if hasattr(X, "tocsr") else X, original.astype(np.intp))
        labels, scores = rows.classes[samples.targets[test].astype(np.intp)], []
        options = {} if weights is None else {"sample_weight": weights[original]}
        for fit in fits.reshape(-1, *fits.shape[2:]):
            model._keep(schema, rows.classes, fit)
            scores.append(scorer(model, held, labels, **options))
        return scores

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` goes to the splitter."""
        if self.penalty is None or self._solver() == "sgd":
            raise ValueError("LogisticRegressionCV needs a penalty, and a solver other than 'sgd'.")
        Cs = self._grid()
        ratios, order = self._ratios("l1_ratios", self.l1_ratios), np.argsort(Cs, kind="stable")
        self._is_by_class()
        refits, n_rows = check.flag("refit", self.refit), open_source(X).shape[0]
        paths = [[penalty_weights(C, ratio) for C in Cs[order]] for ratio in ratios]
        with self._showing(self._run(self.tol, self.max_iter)) as run:
            schema, rows, _ = self._classed(X, y, sample_weight, run)
            folds = split_rows(self.cv, rows.samples, n_rows, read_labels(y, n_rows)[1], groups)
            flat, losses, endings = _core.tune_logistic(
                rows.samples, run, len(rows.classes), paths, self._solver(), folds
            )
        self._check_endings(*endings)

        def arranged(values: Any, *further: int) -> Floats:
            """By fold, ratio and C, with C in the caller's order."""
            return np.reshape(values, (len(folds), len(ratios), len(Cs), *further))[
                :, :, np.argsort(order)
            ]

        fits, scores = arranged(flat, -1, 1 + len(schema.fields)), -arranged(losses)
        if self.scoring is not None:
            weights = read_weights(sample_weight, n_rows)
            each = [
                self._scores(X, weights, schema, rows, test, own)
                for (_, test), own in zip(folds, fits, strict=True)
            ]
            scores = np.reshape(each, scores.shape)
        judged = (scores.sum(axis=0, keepdims=True) if refits else scores).reshape(
            -1, scores[0].size
        )
        if np.isnan(judged).all(axis=1).any():
            raise ValueError("scoring gave NaN for every C. A fold may lack a class.")
        best_ratio, best_C = np.divmod(np.nanargmax(judged, axis=1), len(Cs))
        chosen, ratio = Cs[best_C], float(np.take(ratios, best_ratio).mean())
        C = float(chosen.mean() if self.alphas is None else inverses(inverses(chosen).mean()))
        fit = fits[np.arange(len(folds)), best_ratio, best_C].mean(axis=0)
        if refits:
            fit = self._solve(
                schema, rows, run._replace(progress=None), penalty_weights(C, ratio), fit.ravel()
            )[0]
        fits[..., 0] -= fits[..., 1:] @ schema.origins()
        self._keep(
            schema,
            rows.classes,
            fit,
            Cs=Cs,
            l1_ratios=np.array(ratios),
            C=C,
            l1_ratio=ratio,
            scores=scores,
            coefs_paths=np.roll(fits, -1, axis=-1) if run.fit_intercept else fits[..., 1:],
            n_iter=arranged([count for count, _ in endings]),
        )
        return self

    def _chosen(self, name: str) -> Any:
        value = self._fitted.extras[name]
        return np.full(len(self.intercept_), value) if self._is_by_class() else value

    def _legacy(self, values: Array) -> Array:
        """From axes of fold, ratio and C to fold, C and any ratios that were given."""
        return values[:, 0] if self.l1_ratios is None else values.swapaxes(1, 2)

    @property
    def C_(self) -> Any:
        """The chosen C."""
        return self._chosen("C")

    @property
    def alpha_(self) -> float:
        """One over the chosen C."""
        return float(inverses(self._fitted.extras["C"]))

    @property
    def alphas_(self) -> Floats:
        return inverses(self.Cs_)

    @property
    def l1_ratio_(self) -> Any:
        return self._chosen("l1_ratio")

    @property
    def scores_(self) -> Any:
        """The score for each fold, L1 ratio and C."""
        scores, labels = self._fitted.extras["scores"], self.classes_[-len(self.intercept_) :]
        return dict.fromkeys(labels, self._legacy(scores)) if self._is_by_class() else scores

    @property
    def coefs_paths_(self) -> Any:
        """For each fold, L1 ratio, C and class: the coefficients, then any intercept."""
        paths, labels = self._fitted.extras["coefs_paths"], self.classes_[-len(self.intercept_) :]
        if not self._is_by_class():
            return paths
        return {label: self._legacy(paths[:, :, :, at]) for at, label in enumerate(labels)}

    @property
    def n_iter_(self) -> Any:
        counts = self._fitted.extras["n_iter"]
        return self._legacy(counts)[None] if self._is_by_class() else counts

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score by `scoring`, or the accuracy."""
        if self.scoring is None:
            return super().score(X, y, sample_weight)
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(check_scoring(self, self.scoring)(self, X, y, **options))
