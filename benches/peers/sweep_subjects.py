"""Every public estimator and function, with the peers that do the same work."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import sweep_adapters as adapt
from curve_races import FORMULA, START, opaque_peak, peak
from datasets import Split
from evaluation_races import Job, find
from races import OURS
from sweep_shapes import SHAPES, Rows
from tree_races import BOOSTERS

SKLEARN = "scikit-learn"
#: So that the slowest peer ends in seconds. The last is for methods of quadratic time.
LIGHT, MIDDLING, HEAVY = Rows(10_000, 1_000_000), Rows(5_000, 50_000), Rows(2_000, 10_000)
DENSE = SHAPES.keys() - {"sparse"}
#: For inputs that are not tables.
SIZES = {"base", "tiny", "tall", "one-thread", "avx2"}
Maker = Callable[[], Any]


@dataclass(frozen=True)
class Subject:
    name: str
    #: "classes", "numbers", or one of the kinds of table that `generate` also knows.
    task: str
    rows: Rows
    contenders: Mapping[str, Maker]
    shapes: Collection[str] = tuple(SHAPES)
    adapt: Callable[[Split], Split] = lambda data: data


def make(path: str, *args: Maker, **params: Any) -> Maker:
    return lambda: find(path)(*(it() for it in args), **params)


def twin(
    path: str,
    task: str,
    rows: Rows,
    peers: str = "",
    label: str = "",
    shapes: Collection[str] = tuple(SHAPES),
    **params: Any,
) -> Subject:
    """A class that scikit-learn has at `path`, as do the `peers`."""
    name = path.rpartition(".")[2]
    paths = {OURS: f"ironfit.{name}", SKLEARN: f"sklearn.{path}"}
    paths |= {"oneDAL": f"sklearnex.{path}"} if peers == "oneDAL" and find_spec("sklearnex") else {}

    contenders = {it: make(where, **params) for it, where in paths.items()}
    return Subject(f"{name} {label}".strip(), task, rows, contenders, shapes)


def pair(name: str, task: str, rows: Rows, theirs: Maker | None = None, **params: Any) -> Subject:
    ours = {OURS: make(f"ironfit.{name}", **params)}
    return Subject(name, task, rows, ours | ({SKLEARN: theirs} if theirs else {}))


def function(name: str, task: str, rows: Rows, jobs: dict[str, Any], *rest: Any) -> Subject:
    return Subject(
        name, task, rows, {it: lambda job=job: Job(job) for it, job in jobs.items()}, *rest
    )


def both(stem: str, *args: Any, **params: Any) -> list[Subject]:
    return [
        twin(f"{stem}Classifier", "classes", *args, **params),
        twin(f"{stem}Regressor", "numbers", *args, **params),
    ]


def boosting(name: str, task: str) -> Subject:
    contenders = {
        it: lambda it=it: BOOSTERS[it](task == "classes", 10, 31)
        for it in (OURS, SKLEARN, "LightGBM", "XGBoost")
    }
    return Subject(f"GradientBoosting{name}", task, Rows(10_000, 200_000), contenders)


def stacking(name: str, task: str, linear: str) -> Subject:
    def stack(outer: str, first: str, second: str) -> Maker:
        return lambda: find(f"{outer}.Stacking{name}")(
            [
                ("a", find(f"{first}.{linear}")()),
                ("b", find(f"{second}.DecisionTree{name}")(max_depth=3)),
            ]
        )

    contenders = {
        OURS: stack("ironfit", "ironfit", "ironfit"),
        SKLEARN: stack("sklearn.ensemble", "sklearn.linear_model", "sklearn.tree"),
    }
    return Subject(f"Stacking{name}", task, HEAVY, contenders)


def markov(name: str, shapes: Collection[str], *rest: Any) -> Subject:
    settings = {"n_components": 4, "n_iter": 5, "tol": -1e300, "implementation": "scaling"}
    contenders = {
        it: lambda module=module: adapt.Markov(find(f"{module}.{name}")(random_state=0, **settings))
        for it, module in {OURS: "ironfit", "hmmlearn": "hmmlearn.hmm"}.items()
    }
    return Subject(name, "numbers", Rows(10_000, 100_000), contenders, shapes, *rest)


def path(name: str) -> Subject:
    jobs = {
        it: lambda X, y, module=module: find(f"{module}.{name}")(X, y, eps=0.02, alphas=20)
        for it, module in {OURS: "ironfit", SKLEARN: "sklearn.linear_model"}.items()
    }
    return function(name, "numbers", Rows(10_000, 200_000), jobs)


def curve(label: str, model: Any) -> Subject:
    jobs = {
        it: lambda x, y, module=module: find(f"{module}.curve_fit")(model, x, y, START)
        for it, module in {OURS: "ironfit", "SciPy": "scipy.optimize"}.items()
    }
    return function(f"curve_fit {label}", "numbers", LIGHT, jobs, SIZES, adapt.as_curve)


def residuals(module: str) -> Any:
    return lambda x, y: find(f"{module}.least_squares")(
        lambda p: peak(x, *p) - y, START, method="lm"
    )


def exporter(name: str) -> Subject:
    """The tree is fitted in the first call, which is not the one that counts."""

    def job(module: str) -> Any:
        tree = []

        def export(X: Any, y: Any) -> Any:
            if not tree or tree[0] is not X:
                tree[:] = X, find(f"{module}.DecisionTreeClassifier")(max_depth=8).fit(X, y)
            return find(f"{module}.{name}")(tree[1])

        return export

    jobs = {OURS: job("ironfit"), SKLEARN: job("sklearn.tree")}
    return function(name, "classes", HEAVY, jobs, {"base", "tiny", "100-classes"})


def cross_validated(X: Any, y: Any, *names: str) -> Any:
    folds = find("sklearn.model_selection.cross_validate")
    return [folds(find(f"sklearn.linear_model.{it}")(), X, y) for it in names]


def batches(X: Any, y: Any) -> list[tuple[Any, Any]]:
    step = len(y) // 4
    return [(X[at : at + step], y[at : at + step]) for at in range(0, len(y), step)]


def streamed(X: Any, y: Any) -> Any:
    model, classes = find("sklearn.naive_bayes.BernoulliNB")(), np.unique(y)
    return [model.partial_fit(*it, classes) for it in batches(X, y)]


def ours(name: str) -> Any:
    return find(f"ironfit.{name}")


RIDGE, LOGISTIC = make("ironfit.Ridge"), make("ironfit.LogisticRegression")
SUBJECTS = [
    twin("linear_model.LinearRegression", "numbers", LIGHT, "oneDAL"),
    twin("linear_model.Ridge", "numbers", LIGHT, "oneDAL"),
    twin("linear_model.RidgeCV", "numbers", Rows(5_000, 200_000)),
    twin("linear_model.Lasso", "numbers", LIGHT, "oneDAL", alpha=0.02),
    twin("linear_model.ElasticNet", "numbers", LIGHT, "oneDAL", alpha=0.02),
    twin("linear_model.LassoCV", "numbers", MIDDLING, eps=0.05, alphas=10),
    twin("linear_model.ElasticNetCV", "numbers", MIDDLING, eps=0.05, alphas=10),
    path("lasso_path"),
    path("enet_path"),
    pair("RandomizedLasso", "numbers", MIDDLING, n_resampling=20),
    twin("linear_model.QuantileRegressor", "numbers", Rows(1_000, 4_000), alpha=0.02),
    twin("linear_model.LogisticRegression", "classes", LIGHT, "oneDAL"),
    twin("linear_model.LogisticRegressionCV", "classes", MIDDLING, Cs=3, cv=3),
    twin("linear_model.Perceptron", "classes", Rows(10_000, 200_000), max_iter=5, tol=None),
    twin("svm.LinearSVC", "classes", Rows(10_000, 200_000)),
    twin("svm.SVC", "classes", HEAVY, "oneDAL"),
    twin("svm.SVC", "classes", Rows(1_000, 3_000), "oneDAL", "C=1000", SIZES | {"narrow"}, C=1_000),
    twin("svm.SVR", "numbers", HEAVY, "oneDAL"),
    pair(
        "KernelLogisticRegression",
        "classes",
        MIDDLING,
        make(
            "sklearn.pipeline.make_pipeline",
            make("sklearn.kernel_approximation.Nystroem", random_state=0),
            make("sklearn.linear_model.LogisticRegression"),
        ),
        n_components=100,
        gamma="auto",
    ),
    *both("neighbors.KNeighbors", MIDDLING, "oneDAL"),
    twin("neighbors.NearestNeighbors", "numbers", MIDDLING, "oneDAL"),
    *both("tree.DecisionTree", MIDDLING),
    exporter("export_text"),
    exporter("export_graphviz"),
    *both("ensemble.RandomForest", Rows(2_000, 20_000), "oneDAL", n_estimators=10),
    *both("ensemble.AdaBoost", Rows(2_000, 20_000), n_estimators=10),
    boosting("Classifier", "classes"),
    boosting("Regressor", "numbers"),
    *both("neural_network.MLP", Rows(10_000, 100_000), max_iter=3),
    twin("naive_bayes.GaussianNB", "classes", LIGHT),
    twin("naive_bayes.MultinomialNB", "counts", LIGHT),
    twin("naive_bayes.BernoulliNB", "counts", LIGHT),
    twin("naive_bayes.CategoricalNB", "counts", Rows(10_000, 200_000)),
    pair("NaiveBayes", "classes", LIGHT, make("sklearn.naive_bayes.GaussianNB")),
    pair("BayesianNetworkClassifier", "classes", MIDDLING),
    Subject(
        "BayesianNetwork",
        "numbers",
        MIDDLING,
        {OURS: adapt.Network, "pyAgrum": adapt.AgrumNetwork},
        SIZES | {"narrow"},
        adapt.as_states,
    ),
    markov("GaussianHMM", DENSE - {"wide"}),
    markov("CategoricalHMM", SIZES, adapt.as_symbols),
    Subject(
        "CRF",
        "classes",
        Rows(2_000, 20_000),
        {
            OURS: make("ironfit.CRF", max_iterations=10),
            "CRFsuite": make("sklearn_crfsuite.CRF", max_iterations=10),
        },
        SIZES | {"narrow", "100-classes"},
        adapt.as_features,
    ),
    Subject(
        "HMMTagger", "classes", MIDDLING, {OURS: make("ironfit.HMMTagger")}, SIZES, adapt.as_words
    ),
    function(
        "span_f1",
        "classes",
        MIDDLING,
        {OURS: lambda _, y: ours("span_f1")(y, y)},
        SIZES,
        adapt.as_words,
    ),
    curve("traced", peak),
    curve("callback", opaque_peak),
    function(
        "curve_fit_many",
        "numbers",
        MIDDLING,
        {
            OURS: lambda x, Y: ours("curve_fit_many")(peak, x, Y, START),
            "SciPy": lambda x, Y: adapt.each_curve(peak, x, Y),
        },
        SIZES,
        adapt.as_curves,
    ),
    function(
        "least_squares",
        "numbers",
        Rows(10_000, 200_000),
        {OURS: residuals("ironfit"), "SciPy": residuals("scipy.optimize")},
        SIZES,
        adapt.as_curve,
    ),
    Subject(
        "NonlinearRegressor",
        "numbers",
        LIGHT,
        {OURS: make("ironfit.NonlinearRegressor", model=FORMULA, p0=START)},
        SIZES,
        adapt.as_predictor,
    ),
    pair(
        "TableEncoder",
        "gaps",
        Rows(10_000, 200_000),
        make(
            "sklearn.pipeline.make_pipeline",
            make("sklearn.impute.SimpleImputer", add_indicator=True),
            make("sklearn.preprocessing.StandardScaler"),
        ),
    ),
    twin("impute.KNNImputer", "gaps", Rows(1_000, 5_000), shapes=DENSE),
    function(
        "SMOTE",
        "rare",
        Rows(5_000, 30_000),
        {
            it: lambda X, y, module=module: find(f"{module}.SMOTE")().fit_resample(X, y)
            for it, module in {OURS: "ironfit", "imblearn": "imblearn.over_sampling"}.items()
        },
    ),
    Subject(
        "Balanced",
        "rare",
        Rows(5_000, 30_000),
        {
            OURS: make("ironfit.Balanced", LOGISTIC),
            "imblearn": make(
                "imblearn.pipeline.make_pipeline",
                make("imblearn.over_sampling.SMOTE"),
                make("sklearn.linear_model.LogisticRegression"),
            ),
        },
    ),
    stacking("Classifier", "classes", "LogisticRegression"),
    stacking("Regressor", "numbers", "Ridge"),
    Subject(
        "ConformalRegressor", "numbers", MIDDLING, {OURS: make("ironfit.ConformalRegressor", RIDGE)}
    ),
    function(
        "evaluate",
        "classes",
        MIDDLING,
        {
            OURS: lambda X, y: ours("evaluate")(LOGISTIC(), X, y),
            SKLEARN: lambda X, y: cross_validated(X, y, "LogisticRegression"),
        },
    ),
    function(
        "compare",
        "numbers",
        MIDDLING,
        {
            OURS: lambda X, y: ours("compare")({"ridge": RIDGE(), "lasso": ours("Lasso")()}, X, y),
            SKLEARN: lambda X, y: cross_validated(X, y, "Ridge", "Lasso"),
        },
    ),
    function(
        "fit_batches",
        "classes",
        LIGHT,
        {
            OURS: lambda X, y: ours("fit_batches")(ours("BernoulliNB")(), lambda: batches(X, y)),
            SKLEARN: streamed,
        },
    ),
    function(
        "bias_variance",
        "numbers",
        MIDDLING,
        {OURS: lambda X, y: ours("bias_variance")(RIDGE(), X, y, n_rounds=10)},
        SIZES,
    ),
    function(
        "Bootstrap",
        "numbers",
        MIDDLING,
        {OURS: lambda X, _: list(ours("Bootstrap")(10).split(X))},
        SIZES,
    ),
]
