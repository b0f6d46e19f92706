"""The races of trees and their ensembles."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from datasets import Split, as_arrays, letter, nonlinear, numeric, real, split, words
from races import OURS, Race


def ironfit(classify: bool, rounds: int, leaves: int) -> Any:
    import ironfit

    kind = ironfit.GradientBoostingClassifier if classify else ironfit.GradientBoostingRegressor
    return kind(
        n_estimators=rounds, max_leaf_nodes=leaves, min_samples_leaf=20, l2_regularization=0
    )


def lightgbm(classify: bool, rounds: int, leaves: int, **options: Any) -> Any:
    import lightgbm

    kind = lightgbm.LGBMClassifier if classify else lightgbm.LGBMRegressor
    return kind(n_estimators=rounds, num_leaves=leaves, verbose=-1, n_jobs=-1, **options)


def xgboost(classify: bool, rounds: int, leaves: int) -> Any:
    import xgboost

    kind = xgboost.XGBClassifier if classify else xgboost.XGBRegressor
    return kind(
        n_estimators=rounds,
        max_leaves=leaves,
        max_depth=0,
        grow_policy="lossguide",
        learning_rate=0.1,
        max_bin=255,
        reg_lambda=0,
        # XGBoost limits a leaf's Hessian, which is its number of rows only for squared error.
        min_child_weight=1 if classify else 20,
        enable_categorical=True,
    )


def scikit_learn(classify: bool, rounds: int, leaves: int) -> Any:
    from sklearn import ensemble

    kind = (
        ensemble.HistGradientBoostingClassifier
        if classify
        else ensemble.HistGradientBoostingRegressor
    )
    return kind(max_iter=rounds, max_leaf_nodes=leaves, early_stopping=False)


BOOSTERS: dict[str, Callable[..., Any]] = {
    OURS: ironfit,
    "LightGBM": lightgbm,
    "LightGBM quantised": partial(lightgbm, use_quantized_grad=True, num_grad_quant_bins=16),
    "XGBoost": xgboost,
    "scikit-learn": scikit_learn,
}


def boosting(
    name: str,
    work: str,
    load: Callable[[], Split],
    rounds: int,
    leaves: int,
    *,
    floors: tuple[float, float] | None = None,
    without: str = "",
) -> Race:
    contenders = {
        it: partial(make, rounds=rounds, leaves=leaves)
        for it, make in BOOSTERS.items()
        if it != without
    }
    by_measure = {"fit": 2, "predict": floors[0], "one row": floors[1]} if floors else {}
    return Race(
        f"gbdt-{name}",
        f"{work}; {rounds} x {leaves}",
        load,
        contenders,
        by_measure,
        explains=bool(floors),
    )


def column_major() -> Split:
    return as_arrays(split(*nonlinear(300_000, 10, 0, np.float32)), np.asfortranarray)


RACES = [
    boosting(
        "flights",
        "frame with categories",
        real("flights", classify=False, drop=("tailnum",)),
        200,
        63,
        floors=(5, 5),
    ),
    boosting(
        "adult",
        "frame with categories and gaps",
        real("adult", classify=True),
        200,
        31,
        floors=(5, 5),
    ),
    boosting("letter", "26 classes", letter, 50, 31, floors=(5, 10)),
    boosting("1m", "1M x 28", lambda: split(*nonlinear(1_000_000, 28)), 100, 63, floors=(5, 10)),
    boosting(
        "ames", "small frame, 79 columns", real("ames", classify=False), 200, 31, floors=(3, 5)
    ),
    boosting("tiny", "400 x 10", lambda: split(*nonlinear(400, 10, 0)), 100, 31),
    boosting("wide", "5,000 x 1,000", lambda: split(*nonlinear(5_000, 1_000)), 30, 31),
    boosting("mnist", "784 bytes, 10 classes", real("mnist_5k", classify=True), 10, 31),
    boosting("f32", "300k x 10, f32 by column", column_major, 100, 31),
    boosting("3-class", "100k x 50", lambda: split(*nonlinear(100_000, 50, 3)), 30, 127),
    boosting(
        "sparse",
        "100k x 30k words",
        lambda: split(*words(100_000, 30_000, 40)),
        50,
        31,
        without="scikit-learn",
    ),
    boosting(
        "tailnum",
        "flights with 4,043 levels",
        real("flights", classify=False),
        100,
        63,
        without="scikit-learn",
    ),
]


def tree_model(library: str, family: str, classify: bool, **params: Any) -> Any:
    kind = getattr(import_module(library), f"{family}{'Classifier' if classify else 'Regressor'}")
    return kind(random_state=0, **params)


def trees(
    name: str,
    work: str,
    load: Callable[[], Split],
    family: str,
    floors: tuple[float, ...] = (),
    **params: Any,
) -> Race:
    libraries = {
        OURS: "ironfit",
        "scikit-learn": f"sklearn.{'tree' if family == 'DecisionTree' else 'ensemble'}",
    }
    if family == "RandomForest":
        params["n_jobs"] = -1
        # oneDAL exists for x86 only.
        if find_spec("sklearnex"):
            libraries["oneDAL"] = "sklearnex.ensemble"
    contenders = {
        it: partial(tree_model, module, family, **params) for it, module in libraries.items()
    }
    return Race(
        name,
        work,
        load,
        contenders,
        dict(zip(("fit", "predict", "one row"), floors, strict=False)),
        counts_errors=True,
    )


def small_integers() -> Split:
    X, y = nonlinear(50_000, 30)
    return split(np.clip(np.round(X), -2, 2), y)


FOREST = (2, 2, 10)
RACES += [
    trees("forest-letter", "26 classes; 100 full trees", letter, "RandomForest", FOREST),
    trees(
        "forest-housing",
        "regression, all features",
        numeric("california_housing", classify=False),
        "RandomForest",
        FOREST,
    ),
    trees(
        "forest-mnist", "784 columns", numeric("mnist_5k", classify=True), "RandomForest", FOREST
    ),
    trees(
        "forest-100k", "100k x 28", lambda: split(*nonlinear(100_000, 28)), "RandomForest", FOREST
    ),
    trees(
        "forest-onehot",
        "adult, 105 columns",
        numeric("adult", classify=True, one_hot=True),
        "RandomForest",
    ),
    trees(
        "forest-classes",
        "10k x 20, 100 classes; 30 trees",
        lambda: split(*nonlinear(10_000, 20, 100)),
        "RandomForest",
        n_estimators=30,
    ),
    trees("forest-integers", "50k x 30, five values each", small_integers, "RandomForest"),
    trees(
        "forest-tiny", "400 x 10, regression", lambda: split(*nonlinear(400, 10, 0)), "RandomForest"
    ),
    trees(
        "tree-100k", "one full tree", lambda: split(*nonlinear(100_000, 28)), "DecisionTree", (8, 2)
    ),
    trees(
        "tree-sparse", "10k x 10k words", lambda: split(*words(10_000, 10_000, 40)), "DecisionTree"
    ),
    trees(
        "adaboost-magic",
        "200 stumps",
        numeric("magic", classify=True),
        "AdaBoost",
        (15, 15),
        n_estimators=200,
    ),
    trees(
        "adaboost-housing",
        "50 trees of depth 3",
        numeric("california_housing", classify=False),
        "AdaBoost",
    ),
]
