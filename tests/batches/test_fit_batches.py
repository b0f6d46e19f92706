"""`fit_batches` against `fit` on all the rows at once."""

import pickle
from itertools import pairwise

import ironfit
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from ironfit import (
    ElasticNet,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    Lasso,
    LinearRegression,
    LogisticRegression,
    MLPClassifier,
    MLPRegressor,
    Perceptron,
    Ridge,
    fit_batches,
)
from ironfit._batches import boosting, epochs, sample
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

EDGES = [0, 0, 1, 4, 700, 700, 1900, 3000]


class Batches:
    """Uneven and empty batches, which count their passes."""

    def __init__(self, *arrays, edges=EDGES):
        self.arrays, self.edges, self.passes = arrays, edges, 0

    def __call__(self):
        self.passes += 1
        for start, stop in pairwise(self.edges):
            yield tuple(it[start:stop] for it in self.arrays)


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 600)


SQUARES = [
    LinearRegression(),
    LinearRegression(fit_intercept=False),
    LinearRegression(positive=True, tol=1e-14),
    Ridge(30),
    Lasso(0.1, tol=1e-14),
    ElasticNet(0.1, tol=1e-14, penalty_factor={0: 0}),
]


@pytest.mark.parametrize("model", SQUARES, ids=repr)
@pytest.mark.parametrize("unit", [None, 1, 1e6])
def test_least_squares_takes_one_pass_and_equals_fit(numbers, model, unit):
    X, y, _, weights = numbers
    data = (X, y) if unit is None else (X, np.c_[y, y * y], weights * unit)
    batches, whole = Batches(*data), clone(model).fit(*data)
    found = fit_batches(clone(model), batches)
    assert batches.passes == 1
    assert_allclose(found.coef_, whole.coef_, rtol=1e-8)
    assert_allclose(found.predict(X), whole.predict(X), atol=1e-8)


def test_least_squares_keeps_its_digits_and_its_standard_errors():
    x = np.linspace(0, 1, 3000)
    X = np.vander(x, 9, increasing=True)[:, 1:]
    assert_allclose(fit_batches(LinearRegression(), Batches(X, X.sum(1))).coef_, 1, atol=1e-8)
    random = np.random.default_rng(0)
    X = np.c_[np.eye(3)[random.integers(0, 3, 3000)], x]
    y = X @ [1, 2, 3, 4] + random.normal(size=3000)
    found, whole = fit_batches(LinearRegression(), Batches(X, y)), LinearRegression().fit(X, y)
    assert found.rank_ == 3
    assert_allclose(found.coef_, whole.coef_, rtol=1e-9)
    assert_allclose(found.summary().std_err, whole.summary().std_err, rtol=1e-9)
    assert_allclose(found.partial_fit(X, y).coef_, whole.coef_, rtol=1e-9)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 3000), max_size=6), st.booleans())
def test_where_the_batches_are_cut_changes_nothing(numbers, frame, cuts, is_reversed):
    edges, step = [0, *sorted(cuts), 3000], -1 if is_reversed else 1
    X, y = numbers[0], numbers[1]
    found = fit_batches(LinearRegression(), Batches(X[::step], y[::step], edges=edges))
    expected = np.linalg.lstsq((X - X.mean(0)) / X.std(0), y - y.mean())[0] / X.std(0)
    assert_allclose(found.coef_, expected, rtol=1e-9)
    X, _, labels = frame
    for model in ironfit.NaiveBayes(), GradientBoostingClassifier(n_estimators=3):
        found = fit_batches(clone(model), Batches(X[::step], labels[::step], edges=edges))
        assert_allclose(found.predict_proba(X), model.fit(X, labels).predict_proba(X), atol=1e-9)


@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"class_weight": "balanced"},
        {"class_weight": {"a": 0, "b": 3}},
        {"l1_ratio": 1, "C": 0.01},
        {"solver": "newton"},
        {"fit_intercept": False},
    ],
    ids=str,
)
def test_logistic_regression_equals_fit_on_rows_sorted_by_class(numbers, params):
    order = np.argsort(numbers[2], kind="stable")[::-1]
    X, _, labels, weights = (it[order] for it in numbers)
    model = LogisticRegression(tol=1e-8, **params)
    found, whole = (
        fit_batches(clone(model), Batches(X, labels, weights)),
        model.fit(X, labels, weights),
    )
    assert_array_equal(found.classes_, whole.classes_)
    assert_allclose(found.predict_proba(X), whole.predict_proba(X), atol=1e-6)


def test_logistic_regression_takes_a_few_passes(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 20_000)
    random = np.random.default_rng(0)
    X = random.normal(size=(200_000, 10)) @ random.normal(size=(10, 10))
    y = X[:, 0] + random.logistic(size=len(X)) > 0
    batches = Batches(X, y, edges=range(0, 200_001, 50_000))
    found = fit_batches(LogisticRegression(), batches)
    assert batches.passes <= 5
    exact = LogisticRegression(tol=1e-9).fit(X, y)
    assert_allclose(found.predict_proba(X), exact.predict_proba(X), atol=1e-3)


@pytest.mark.usefixtures("small_sample")
def test_logistic_regression_keeps_its_inference_and_finds_separation(numbers):
    X, _, labels, weights = numbers
    model = LogisticRegression(C=np.inf, tol=1e-8)
    found = fit_batches(clone(model), Batches(X, labels, weights * 1e-3)).summary()
    assert_allclose(found.std_err, model.fit(X, labels, weights * 1e-3).summary().std_err, 1e-5)
    with pytest.warns(ConvergenceWarning, match="separation"):
        fit_batches(model, Batches(X, X[:, 0] > 0))


@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(tol=1e-9),
        Ridge(),
        ironfit.MultinomialNB(),
        ironfit.BernoulliNB(),
        GradientBoostingRegressor(n_estimators=5),
    ],
    ids=repr,
)
@pytest.mark.parametrize("dense_batch", [None, 2, 5])
def test_sparse_batches_with_dense_ones_among_them(model, dense_batch):
    random = np.random.default_rng(0)
    X = random.poisson(0.05, (3000, 60)).astype(float)
    y = (X[:, :30].sum(1) + random.normal(size=3000) > 1.5).astype(int)

    def batches():
        for at, (rows, targets) in enumerate(Batches(X, y)()):
            yield rows if at == dense_batch else scipy.sparse.csr_array(rows), targets

    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    found, whole = fit_batches(clone(model), batches), clone(model).fit(X, y)
    assert_allclose(getattr(found, method)(X), getattr(whole, method)(X), atol=1e-6)


@pytest.mark.parametrize("class_weight", [None, "balanced", {"mid": 0}], ids=str)
@pytest.mark.parametrize("kind", [ironfit.NaiveBayes, ironfit.GaussianNB, ironfit.CategoricalNB])
def test_naive_bayes_meets_classes_and_categories_in_any_batch(frame, kind, class_weight):
    X, _, labels = frame
    X = X[["town", "day", "late"]] if kind is ironfit.CategoricalNB else X
    model, batches = kind(class_weight=class_weight), Batches(X, labels)
    found, whole = fit_batches(clone(model), batches), model.fit(X, labels)
    assert batches.passes == 1
    assert_array_equal(found.classes_, whole.classes_)
    assert_allclose(found.predict_proba(X), whole.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("lean_values", [0, 10**9])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"loss": "huber", "subsample": 0.7, "max_features": 2},
        {"loss": "quantile", "monotonic_cst": {"size": 1}},
        {"loss": lambda y, raw: raw - y},
    ],
    ids=["squared", "huber", "quantile", "custom"],
)
def test_boosting_takes_two_passes_and_grows_the_trees_of_fit(
    frame, params, lean_values, monkeypatch
):
    monkeypatch.setattr(boosting, "LEAN_VALUES", lean_values)
    X, y, _ = frame
    weights = np.r_[np.ones(700), np.arange(2300) % 4]
    model = GradientBoostingRegressor(n_estimators=8, random_state=0, **params)
    batches = Batches(X, y, weights)
    found, whole = fit_batches(clone(model), batches), model.fit(X, y, weights)
    assert batches.passes == 2
    assert_allclose(found.predict(X), whole.predict(X), atol=1e-9)


def test_boosting_a_long_sorted_stream_is_as_good_as_fit():
    random = np.random.default_rng(0)
    X = random.normal(size=(320_000, 4))
    X[:, 3] = random.random(len(X)) < 2e-4
    y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + 30 * X[:, 3] + random.normal(size=len(X))
    order = np.argsort(X[:300_000, 0])
    model = GradientBoostingRegressor(n_estimators=30, learning_rate=0.3)
    found = fit_batches(clone(model), Batches(X[order], y[order], edges=range(0, 300_001, 20_000)))
    whole = model.fit(X[order], y[order])
    errors = [np.mean((it.predict(X[300_000:]) - y[300_000:]) ** 2) for it in (found, whole)]
    assert errors[0] < 1.01 * errors[1]
    assert found.predict([[0, 0, 0, 1]])[0] > 25


def test_boosting_stops_early_on_rows_held_out_from_every_class(frame):
    X, _, labels = frame
    model = GradientBoostingClassifier(n_estimators=500, early_stopping=True, random_state=0)
    found, whole = fit_batches(clone(model), Batches(X, labels)), model.fit(X, labels)
    assert 5 < found.n_estimators_ < 100
    assert found.validation_loss_[-1] == pytest.approx(whole.validation_loss_[-1], rel=0.3)
    assert found.validation_loss_[-1] > found.train_loss_[-1]


NETWORK = {"hidden_layer_sizes": 16, "learning_rate_init": 0.01, "tol": 1e-3, "random_state": 0}
EPOCHS = [Perceptron(), MLPClassifier(**NETWORK), MLPRegressor(**NETWORK)]


@pytest.mark.parametrize("model", EPOCHS, ids=lambda it: type(it).__name__)
def test_rows_that_fit_in_the_sample_give_the_very_model_of_fit(numbers, model):
    X, y = numbers[0], numbers[1 if isinstance(model, MLPRegressor) else 2]
    batches = Batches(X, y)
    assert_array_equal(
        fit_batches(clone(model), batches).predict(X), clone(model).fit(X, y).predict(X)
    )
    assert batches.passes == 1


@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("model", EPOCHS, ids=lambda it: type(it).__name__)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_epochs_take_a_pass_each_in_any_order(numbers, model, early_stopping, is_sorted):
    X, y = numbers[0], numbers[1 if isinstance(model, MLPRegressor) else 2]
    order = np.argsort(y) if is_sorted else np.arange(len(y))
    model = clone(model).set_params(early_stopping=early_stopping)
    batches = Batches(X[order], y[order])
    found = fit_batches(clone(model), batches)
    assert batches.passes == 1 + found.n_iter_
    assert found.score(X, y) > model.fit(X, y).score(X, y) - 0.02


@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize("key", ["class", "column", "nothing"])
def test_a_network_learns_from_far_more_sorted_rows_than_it_can_shuffle(key, monkeypatch):
    monkeypatch.setattr(epochs, "SHUFFLED_VALUES", 60_000)
    X = np.random.default_rng(0).normal(size=(60_000, 4))
    y = np.argmax(np.c_[X[:, 0] * X[:, 1], np.sin(2 * X[:, 2]), X[:, 3] ** 2 - 1], axis=1)
    order = np.argsort({"class": y, "column": X[:, 2], "nothing": np.arange(len(y))}[key])
    batches = Batches(X[order], y[order], edges=range(0, 60_001, 2_000))
    model = MLPClassifier(**NETWORK | {"hidden_layer_sizes": 40, "tol": 0.01})
    assert fit_batches(model, batches).score(X, y) > 0.95


@pytest.mark.usefixtures("small_sample")
def test_the_perceptron_ends_without_mistakes_outside_its_sample_too():
    X = np.random.default_rng(0).normal(size=(3200, 4))
    X = X[np.abs(X.sum(1)) > 0.05][:3000]
    assert (
        fit_batches(Perceptron(pocket=False), Batches(X, X.sum(1) > 0)).score(X, X.sum(1) > 0) == 1
    )


def test_a_parquet_folder_with_partitions_an_index_and_types_that_drift(frame, tmp_path):
    X, y, labels = frame
    table = X.assign(label=labels, weight=np.arange(3000) % 3).set_axis(y)
    for label, rows in table.groupby("label"):
        (tmp_path / f"label={label}").mkdir()
        rows = rows.drop(columns="label").astype({"late": object})
        if label == "high":
            rows = rows.astype({"weight": float})
        rows.to_parquet(tmp_path / f"label={label}" / "0.parquet", row_group_size=300)
    model = GradientBoostingClassifier(n_estimators=5)
    found = fit_batches(clone(model), tmp_path, target="label", sample_weight="weight")
    assert list(found.feature_names_in_) == list(X)
    whole = model.fit(X, labels, table["weight"])
    assert_allclose(found.predict_proba(X), whole.predict_proba(X), atol=1e-9)
    ironfit.save(found, tmp_path / "_model")
    for copy in ironfit.load(tmp_path / "_model"), pickle.loads(pickle.dumps(found)):
        assert_array_equal(copy.predict_proba(X), found.predict_proba(X))


def test_a_parquet_file_with_chosen_columns_and_two_targets(numbers, tmp_path):
    X, y, labels, _ = numbers
    path = str(tmp_path / "rows.parquet")
    pq.write_table(pa.table({"a": X[:, 0], "b": X[:, 4], "y": y, "z": -y, "id": labels}), path)
    found = fit_batches(Ridge(), path, ["y", "z"], columns=["b", "a"])
    assert_allclose(found.coef_, Ridge().fit(X[:, [4, 0]], np.c_[y, -y]).coef_, rtol=1e-9)
    for arguments, message in [
        ({"target": "y"}, "(?s)'id'.*TableEncoder on a sample"),
        ({"target": "Y"}, "target names 'Y'"),
        ({}, "target"),
        ({"target": "y", "columns": ["a", "y"]}, "is the target"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit_batches(Ridge(), path, **arguments)


def test_parquet_files_that_store_a_column_in_different_types(frame, tmp_path):
    X, _, labels = frame
    X = X.assign(day=X["day"].dt.tz_localize("UTC"))
    rows = X.assign(label=labels)
    files = [
        pd.DataFrame({name: [] for name in rows}),
        rows[:500].astype({"late": float, "town": "category"}),
        rows[500:].assign(day=rows["day"].dt.tz_convert("Asia/Tokyo")).iloc[:, ::-1],
    ]
    paths = [tmp_path / f"{at}.parquet" for at in range(3)]
    for path, part in zip(paths, files, strict=True):
        part.to_parquet(path)
    found, whole = (
        fit_batches(ironfit.NaiveBayes(), paths, "label"),
        ironfit.NaiveBayes().fit(X, labels),
    )
    assert_allclose(found.predict_proba(X), whole.predict_proba(X), atol=1e-9)
    files[2].assign(label=[None, *labels[501:]]).to_parquet(paths[2])
    with pytest.raises(ValueError, match=r"(?s)y contains NaN.*row 0 of .*2\.parquet"):
        fit_batches(found, tmp_path, "label")
    files[2].rename(columns={"size": "Size"}).to_parquet(paths[2])
    with pytest.raises(ValueError, match=r"1\.parquet lacks the column 'Size'"):
        fit_batches(found, tmp_path, "label")


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("keys", [(2023, 2024), (False, True), (0.5, 2.0), ("true", "other")])
def test_folder_names_keep_their_type(numbers, tmp_path, library, keys):
    X = pd.DataFrame({"x": numbers[0][:, 0], "key": np.take(keys, numbers[1] > 0)})
    rows = X.assign(label=numbers[2])
    if library == "pandas":
        rows.to_parquet(tmp_path, partition_cols=["key"])
    else:
        polars.from_pandas(rows).write_parquet(tmp_path, partition_by="key")
    found, whole = (
        fit_batches(ironfit.NaiveBayes(), tmp_path, "label"),
        ironfit.NaiveBayes().fit(X, numbers[2]),
    )
    assert_allclose(found.predict_proba(X), whole.predict_proba(X), atol=1e-9)


def test_folder_numbers_may_be_padded_with_zeros(tmp_path):
    months = np.arange(120) % 12 + 1
    rows = pd.DataFrame({"month": [f"{it:02}" for it in months], "y": 2.0 * months})
    rows.to_parquet(tmp_path, partition_cols=["month"])
    found, read = fit_batches(LinearRegression(), tmp_path, "y"), pd.read_parquet(tmp_path)
    assert_allclose(found.predict(read), read["y"])


@pytest.mark.parametrize("value", ["text", np.nan, 1e200])
def test_advice_to_use_a_pipeline_comes_with_a_remedy_for_batches(value):
    batches = [(pd.DataFrame({"x": [value, None if value == "text" else 0.0]}), [0, 1])]
    with pytest.raises(ValueError, match="TableEncoder on a sample"):
        fit_batches(Ridge(), lambda: batches)


def test_later_batches_match_by_column_name(numbers):
    X, y = pd.DataFrame(numbers[0], columns=list("abcde")), numbers[1]
    batches = [(X[:900], y[:900]), (X[900:][list("edcba")], y[900:])]
    assert_allclose(fit_batches(Ridge(), lambda: batches).coef_, Ridge().fit(X, y).coef_, 1e-9)


@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize(
    "model",
    [LogisticRegression(), GradientBoostingClassifier(), *EPOCHS[:2]],
    ids=lambda it: type(it).__name__,
)
def test_bad_later_batches_fail_clearly_and_leave_the_model_as_it_was(numbers, model):
    X, _, labels, _ = numbers
    model = clone(model).fit(X, labels)
    before, spent, growing = model.predict(X), Batches(X, labels)(), [(X, labels)]

    def grow():
        growing.append((X[:5], labels[:5]))
        return growing

    infinite = np.where(np.arange(3000)[:, None] == 2999, np.inf, X)
    for batches, message in [
        (lambda: spent, "fresh iterator"),
        (grow, "fresh iterator"),
        (Batches(infinite, labels), "infinity in column 0"),
        (lambda: [(X, labels), (X[:, :3], labels)], "3 features"),
        (lambda: [(X, labels), (X, labels == "a")], "cannot be sorted"),
        (lambda: [(X, labels[:7])], "inconsistent numbers"),
        (lambda: [X], "must be a tuple"),
        (lambda: [], "no row"),
        (Batches(X, np.zeros(3000)), "only one class"),
        ([(X, labels)], "lambda"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            fit_batches(model, batches)
    assert_array_equal(model.predict(X), before)


def test_an_identifier_is_judged_on_all_the_rows():
    X, y = pd.DataFrame({"code": [f"c{it % 500}" for it in range(3000)]}), np.arange(3000) % 2
    fit_batches(ironfit.NaiveBayes(), Batches(X, y, edges=range(0, 3001, 100)))
    with pytest.warns(UserWarning, match="500 distinct values in 500 rows"):
        fit_batches(ironfit.NaiveBayes(), Batches(X, y, edges=range(0, 501, 100)))


def test_what_cannot_stream_is_refused_by_name(numbers):
    batches = Batches(numbers[0], numbers[1])
    for model, message in [
        (ironfit.SVR(), "SVR cannot learn from batches"),
        (ironfit.LassoCV(), "LassoCV cannot"),
        (MLPRegressor(solver="lbfgs"), "lbfgs"),
        (GradientBoostingRegressor(warm_start=True).fit(*numbers[:2]), "warm_start"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            fit_batches(model, batches)
    assert batches.passes == 0
