"""The races of evaluation, imputation and resampling."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from datasets import Split, linear, nonlinear, numeric, real, split
from races import OURS, Race
from sklearn import model_selection as selection


class Job:
    """`fit` does the work, and `loss` judges what it gave."""

    def __init__(self, work: Callable[[Any, Any], Any]) -> None:
        self.work = work

    def fit(self, X: Any, y: Any) -> None:
        self.result = self.work(X, y)


def find(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def race(
    name: str,
    work: str,
    load: Callable[[], Split],
    jobs: dict[str, Any],
    floor: float | None,
    loss: Callable[[Any, Split], float],
) -> Race:
    contenders = {it: lambda _, job=job: Job(job) for it, job in jobs.items()}
    return Race(
        name,
        work,
        load,
        contenders,
        {"fit": floor} if floor else {},
        objective=lambda job, data: float(loss(job.result, data)),
    )


def folds(
    name: str, work: str, load: Callable[[], Split], floor: float, model: str, **params: Any
) -> Race:
    cv = selection.KFold(5, shuffle=True, random_state=0)
    jobs = {
        OURS: lambda X, y: find("ironfit.evaluate")(find(model)(**params), X, y, cv).scores,
        "scikit-learn": lambda X, y: selection.cross_validate(
            find(model)(**params), X, y, cv=cv, n_jobs=-1
        )["test_score"],
    }
    return race(f"evaluate-{name}", work, load, jobs, floor, lambda scores, _: 1 - scores.mean())


def leave_one_out(name: str, model: str) -> Race:
    jobs = {
        OURS: lambda X, y: find("ironfit.evaluate")(find(model)(), X, y, "loo").predictions,
        "scikit-learn": lambda X, y: selection.cross_val_predict(
            find(model)(), X, y, cv=selection.LeaveOneOut(), n_jobs=-1
        ),
    }
    return race(
        f"loo-{name}",
        "5,000 x 10",
        lambda: split(*linear(5_000, 10)),
        jobs,
        100,
        lambda found, data: ((found - data.y_train) ** 2).mean(),
    )


def imputation(name: str, n_rows: int, n_columns: int, floor: float | None) -> Race:
    def load() -> Split:
        whole = linear(n_rows, n_columns, 0.7)[0][:n_rows]
        gappy = np.where(np.random.default_rng(0).random(whole.shape) < 0.2, np.nan, whole)
        return Split(gappy, gappy, whole, whole)

    libraries = {OURS: "ironfit", "scikit-learn": "sklearn.impute"}
    jobs = {
        it: lambda X, _, module=module: find(f"{module}.KNNImputer")().fit_transform(X)
        for it, module in libraries.items()
    }
    return race(
        f"impute-{name}",
        f"{n_rows:,} x {n_columns}",
        load,
        jobs,
        floor,
        lambda found, data: ((found - data.y_train)[np.isnan(data.X_train)] ** 2).mean(),
    )


def smote(name: str, work: str, load: Callable[[], Split], floor: float | None) -> Race:
    libraries = {OURS: "ironfit", "imbalanced-learn": "imblearn.over_sampling"}
    jobs = {
        it: lambda X, y, module=module: find(f"{module}.SMOTE")(random_state=0).fit_resample(X, y)[
            0
        ]
        for it, module in libraries.items()
    }
    return race(
        f"smote-{name}", work, load, jobs, floor, lambda rows, _: (np.asarray(rows) ** 2).mean()
    )


def rare(n_rows: int, n_columns: int) -> Callable[[], Split]:
    def load() -> Split:
        X, y = nonlinear(n_rows, n_columns, 20)
        return split(X, (y == 19).astype(int))

    return load


RACES = [
    folds(
        "small",
        "logistic regression, 400 x 10",
        lambda: split(*nonlinear(400, 10)),
        3,
        "ironfit.LogisticRegression",
    ),
    folds(
        "small-tree",
        "a tree, 1,000 x 20",
        lambda: split(*nonlinear(1_000, 20)),
        3,
        "ironfit.DecisionTreeClassifier",
        random_state=0,
    ),
    folds(
        "adult",
        "boosting on the raw frame",
        real("adult", classify=True),
        1,
        "ironfit.GradientBoostingClassifier",
    ),
    folds("1m", "ridge, 1M x 20", lambda: split(*linear(1_000_000, 20)), 1, "ironfit.Ridge"),
    folds("svc", "an SVM, 15k x 10", numeric("magic", classify=True), 1, "ironfit.SVC"),
    folds(
        "knn",
        "neighbours, 20k x 30",
        lambda: split(*nonlinear(20_000, 30)),
        1,
        "ironfit.KNeighborsClassifier",
    ),
    folds(
        "other-small",
        "scikit-learn's ridge, 400 x 10",
        lambda: split(*linear(400, 10)),
        3,
        "sklearn.linear_model.Ridge",
    ),
    folds(
        "other-large",
        "scikit-learn's tree, 20k x 20",
        lambda: split(*nonlinear(20_000, 20)),
        1,
        "sklearn.tree.DecisionTreeClassifier",
        random_state=0,
    ),
    leave_one_out("ridge", "ironfit.Ridge"),
    leave_one_out("knn", "ironfit.KNeighborsRegressor"),
    imputation("10k", 10_000, 20, 5),
    imputation("wide", 2_000, 300, 5),
    imputation("small", 300, 8, 5),
    smote("mammography", "9k x 6", numeric("mammography", classify=True), 2),
    smote("200k", "200k x 30, 5% rare", rare(200_000, 30), 2),
    smote("wide", "10k x 500, 5% rare", rare(10_000, 500), 2),
]
