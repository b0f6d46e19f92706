"""The races of linear models. Each is judged by the objective that its fit minimises."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from datasets import Split, as_arrays, letter, linear, numeric, real, split, words
from linear_peers import Encoding, LassoLoop, Path, column_transformer, table_encoder
from races import OURS, Race
from sklearn.metrics import log_loss

SKLEARN = "sklearn.linear_model"
Maker = Callable[[bool], Any]


def squares(model: Any, data: Split) -> float:
    residuals, coefficients = data.y_train - model.predict(data.X_train), model.coef_
    return float(residuals @ residuals + getattr(model, "alpha", 0) * coefficients @ coefficients)


def lasso(model: Any, data: Split) -> float:
    residuals = data.y_train - model.predict(data.X_train)
    return float(np.mean(residuals**2) / 2 + model.alpha * np.abs(model.coef_).sum())


def path(model: Path, data: Split) -> float:
    residuals = data.y_train[:, None] - data.X_train @ model.coefs
    sizes = np.ravel(abs(model.coefs).sum(axis=0))
    return float(np.mean(np.mean(residuals**2, axis=0) / 2 + model.alphas * sizes))


def deviations(model: Any, data: Split) -> float:
    return float(np.abs(data.y_train - model.predict(data.X_train)).mean())


def logistic(model: Any, data: Split) -> float:
    w, loss = (
        model.coef_,
        log_loss(data.y_train, model.predict_proba(data.X_train), normalize=False),
    )
    return float(model.C * loss + (np.abs(w) if model.l1_ratio else w**2 / 2).sum())


def hinge(model: Any, data: Split) -> float:
    losses = np.maximum(0, 1 - (2 * data.y_train - 1) * model.decision_function(data.X_train))
    return float((losses ** (1 if model.loss == "hinge" else 2)).sum() + (model.coef_**2).sum() / 2)


def errors(model: Any, data: Split) -> float:
    return float(1 - model.score(data.X_test, data.y_test))


def make(library: str, kind: str, **params: Any) -> Maker:
    return lambda _: getattr(import_module(library), kind)(**params)


def field(kind: str, *, onedal: bool = False, **params: Any) -> dict[str, Maker]:
    libraries = {OURS: "ironfit", "scikit-learn": "sklearn.svm" if kind == "LinearSVC" else SKLEARN}
    # oneDAL exists for x86 only.
    if onedal and find_spec("sklearnex"):
        libraries["oneDAL"] = "sklearnex.linear_model"
    return {name: make(library, kind, **params) for name, library in libraries.items()}


def race(
    name: str,
    work: str,
    load: Callable[[], Split],
    contenders: dict[str, Maker],
    objective: Callable[[Any, Split], float],
    floor: float | None = None,
    slack: float = 1e-5,
) -> Race:
    floors = {"fit": floor, "one row": 10} if floor else {}
    return Race(name, work, load, contenders, floors, objective=objective, slack=slack)


def made(*shape: Any, **options: Any) -> Callable[[], Split]:
    return lambda: split(*linear(*shape, **options))


def converted(load: Callable[[], Split], convert: Callable[[Any], Any]) -> Callable[[], Split]:
    return lambda: as_arrays(load(), convert)


def adult() -> Split:
    data = numeric("adult", classify=True, one_hot=True)()
    means, spreads = data.X_train.mean(axis=0), data.X_train.std(axis=0)
    return as_arrays(data, lambda X: (X - means) / np.where(spreads > 0, spreads, 1))


def text(n_train: int = 200_000, n_words: int = 100_000) -> Split:
    return split(*words(n_train, n_words, 60))


def tf_idf() -> Split:
    from sklearn.feature_extraction.text import TfidfTransformer

    data = text(50_000, 30_000)
    return as_arrays(data, TfidfTransformer().fit(data.X_train).transform)


def with_numbers(data: Split) -> Split:
    return data._replace(y_train=1.0 * data.y_train, y_test=1.0 * data.y_test)


def gaps_left(model: Encoding, data: Split) -> float:
    return float(np.isnan(model.transform(data.X_test)).sum())


OLS = field("LinearRegression", onedal=True)
# The peers stop at 100 iterations unless told otherwise, converged or not.
LOGISTIC = field("LogisticRegression", onedal=True, max_iter=1000)
NEWTON = LOGISTIC | {
    "scikit-learn Newton": make(SKLEARN, "LogisticRegression", solver="newton-cholesky")
}
NEWTON_CG = {"scikit-learn Newton-CG": make(SKLEARN, "LogisticRegression", solver="newton-cg")}
L1 = {
    OURS: make("ironfit", "LogisticRegression", l1_ratio=1),
    "LIBLINEAR": make(SKLEARN, "LogisticRegression", l1_ratio=1, solver="liblinear"),
}
PATHS = {OURS: "ironfit", "scikit-learn": SKLEARN, "celer": "celer", "adelie": "adelie"}
TUNED = {"Cs": 10, "scoring": "neg_log_loss", "max_iter": 1000}
ENCODERS = {OURS: lambda _: table_encoder(), "scikit-learn": lambda _: column_transformer()}
MNIST = converted(numeric("mnist_5k", classify=True), lambda X: X / 255)


def selectors(alpha: float) -> dict[str, Maker]:
    ours = make("ironfit", "RandomizedLasso", alpha=alpha, ridge=0, random_state=0)
    return {OURS: ours, "scikit-learn loop": lambda _: LassoLoop(alpha)}


RACES = [
    race("ols-tall", "1M x 50", made(1_000_000, 50), OLS, squares, 1.5),
    race("ols-1000", "20k x 1,000", made(20_000, 1_000), OLS, squares, 1),
    race("ols-small", "500 x 10", made(500, 10), OLS, squares, 10),
    race(
        "ols-f32",
        "300k x 30, f32 by column",
        converted(made(300_000, 30), partial(np.asfortranarray, dtype="f4")),
        OLS,
        squares,
    ),
    race("ols-frame", "200k x 20, frame", converted(made(200_000, 20), pd.DataFrame), OLS, squares),
    race("ols-onehot", "adult, dependent columns", lambda: with_numbers(adult()), OLS, squares),
    race("ridge-wide", "500 x 10,000", made(500, 10_000), field("Ridge"), squares),
    race(
        "ridge-sparse", "50k x 30k tf-idf", lambda: with_numbers(tf_idf()), field("Ridge"), squares
    ),
    race(
        "ridgecv",
        "50k x 200, 50 penalties",
        made(50_000, 200),
        field("RidgeCV", alphas=np.logspace(-3, 4, 50)),
        lambda model, _: -model.best_score_,
        10,
    ),
    race(
        "lasso-wide",
        "500 x 20,000, path of 100",
        made(500, 20_000, 0.5),
        {name: partial(lambda it, _: Path(it), it) for name, it in PATHS.items()},
        path,
        2,
        1e-4,
    ),
    race(
        "lasso-tall",
        "50k x 300",
        made(50_000, 300, 0.5),
        field("Lasso", alpha=0.02)
        | {it: make(it, "Lasso", alpha=0.02) for it in ("celer", "skglm")},
        lasso,
        1.5,
        1e-4,
    ),
    race(
        "lasso-sparse",
        "50k x 30k tf-idf",
        lambda: with_numbers(tf_idf()),
        field("Lasso", alpha=2e-5) | {"celer": make("celer", "Lasso", alpha=2e-5)},
        lasso,
        None,
        1e-4,
    ),
    race(
        "lassocv-tall",
        "20k x 200",
        made(20_000, 200, 0.5),
        field("LassoCV", n_jobs=-1),
        lambda model, _: model.mse_path_.mean(axis=1).min(),
        2,
        1e-3,
    ),
    race(
        "lassocv-wide",
        "200 x 3,000",
        made(200, 3_000, 0.5),
        field("LassoCV", n_jobs=-1),
        lambda model, _: model.mse_path_.mean(axis=1).min(),
        2,
        0.01,
    ),
    race(
        "randomized-tall",
        "5,000 x 200, 200 fits",
        made(5_000, 200, 0.5),
        selectors(0.1),
        lambda model, _: model.scores_.sum(),
        10,
        0.05,
    ),
    race(
        "randomized-wide",
        "300 x 2,000, 200 fits",
        made(300, 2_000, 0.5),
        selectors(0.4),
        lambda model, _: model.scores_.sum(),
        10,
        0.05,
    ),
    race(
        "lad",
        "20k x 20",
        made(20_000, 20),
        field("QuantileRegressor", alpha=0, solver="highs-ipm"),
        deviations,
        20,
    ),
    race("logistic-500k", "500k x 100", made(500_000, 100, 0.5, 2), NEWTON, logistic, 3),
    race("logistic-adult", "one-hot, standardised", adult, NEWTON, logistic, 2),
    race("logistic-mnist", "784 columns, 10 classes", MNIST, LOGISTIC | NEWTON_CG, logistic, 2),
    race(
        "logistic-sparse",
        "200k x 100k words",
        text,
        field("LogisticRegression", onedal=True) | NEWTON_CG,
        logistic,
        3,
    ),
    race(
        "logistic-letter",
        "26 classes, unscaled",
        letter,
        {name: NEWTON[name] for name in (OURS, "scikit-learn Newton")},
        logistic,
    ),
    race("logistic-small", "500 x 10", made(500, 10, 0.5, 2), NEWTON, logistic),
    race("logistic-l1", "50k x 30k tf-idf", tf_idf, L1, logistic),
    race(
        "logisticcv",
        "20k x 50, 10 penalties",
        made(20_000, 50, 0.5, 2),
        field("LogisticRegressionCV", **TUNED)
        | {
            "scikit-learn Newton": make(
                SKLEARN, "LogisticRegressionCV", solver="newton-cholesky", n_jobs=-1, **TUNED
            )
        },
        lambda model, _: -model.scores_[1].mean(axis=0).max(),
        2,
        1e-3,
    ),
    race("linearsvc-sparse", "200k x 100k words", text, field("LinearSVC"), hinge, 3),
    race("linearsvc-dense", "100k x 50", made(100_000, 50, 0.5, 2), field("LinearSVC"), hinge),
    race(
        "linearsvc-hinge",
        "50k x 30k tf-idf",
        tf_idf,
        field("LinearSVC", loss="hinge"),
        hinge,
        None,
        1e-4,
    ),
    race(
        "perceptron-dense",
        "200k x 50",
        made(200_000, 50, 0.5, 2),
        field("Perceptron"),
        errors,
        2,
        0.02,
    ),
    race("perceptron-sparse", "50k x 30k tf-idf", tf_idf, field("Perceptron"), errors, 2, 0.02),
    race(
        "perceptron-mnist",
        "784 columns, 10 classes",
        MNIST,
        field("Perceptron", n_jobs=-1),
        errors,
        2,
        0.02,
    ),
    race(
        "encoder-adult",
        "frame with categories and gaps",
        real("adult", classify=True),
        ENCODERS,
        gaps_left,
        3,
    ),
    race(
        "encoder-flights",
        "frame with 4,043 levels",
        real("flights", classify=False),
        ENCODERS,
        gaps_left,
        3,
    ),
]
