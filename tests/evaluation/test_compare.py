"""`compare` and `bias_variance`, against closed forms."""

import ironfit
import numpy as np
import pytest
import scipy.stats
from ironfit import bias_variance, compare
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer


def test_models_are_ranked_on_the_same_splits_with_a_corrected_test():
    X, y = load_diabetes(return_X_y=True)
    models = {
        "<b>": ironfit.KNeighborsRegressor(),
        "line": ironfit.LinearRegression(),
        "twin": ironfit.LinearRegression(),
    }
    result = compare(models, X, y, random_state=np.random.default_rng(0))
    assert list(result.results) == ["line", "twin", "<b>", "baseline"]
    assert result.p_values["twin"] == 1
    # Nadeau and Bengio's statistic, and Holm's factor for the second smallest of three.
    t = scipy.stats.ttest_rel(
        result["line"].scores["r2"], result["<b>"].scores["r2"]
    ).statistic / np.sqrt(1 + 5 / 4)
    assert result.p_values["<b>"] == pytest.approx(2 * 2 * scipy.stats.t.sf(t, 4))
    assert_allclose(
        compare(models, X, y, scoring="r2")["baseline"].scores,
        ironfit.evaluate(DummyRegressor(), X, y).scores,
    )
    assert_array_equal(result.to_frame().index, list(result.results))
    assert "<b>" not in result._repr_html_()


@pytest.mark.parametrize("cv", [5, "holdout"])
def test_equally_good_models_are_seldom_told_apart(cv):
    random = np.random.default_rng(0)
    models = {
        at: make_pipeline(
            FunctionTransformer(lambda X, at=at: X[:, [at]]), ironfit.LinearRegression()
        )
        for at in (0, 1)
    }
    found = []
    for X in random.standard_normal((100, 150, 3)):
        results = compare(models, X, X.sum(axis=1), cv, "r2").results
        found.append(results[0]._measures[0].p_value(results[1]._measures[0]))
    assert np.mean(np.array(found) < 0.05) <= 0.08


@pytest.mark.parametrize("labels", [["fraud", "ok"], [1, 0], [0, 1]])
def test_a_rare_class_is_judged_by_its_own_precision(labels):
    X = np.random.default_rng(0).standard_normal((1_000, 2))
    result = compare(
        {"logistic": ironfit.LogisticRegression(), "svm": ironfit.SVC()},
        X,
        np.where(X[:, 0] > 1.7, *labels),
    )
    assert list(result["svm"].mean) == ["average_precision", "balanced_accuracy", "accuracy"]
    assert_allclose(
        list(result["baseline"].mean.values()),
        [(X[:, 0] > 1.7).mean(), 0.5, (X[:, 0] <= 1.7).mean()],
    )
    assert result["svm"].mean["average_precision"] > 0.9


def test_least_squares_has_the_variance_and_bias_of_its_closed_form():
    random = np.random.default_rng(0)
    X = random.standard_normal((4_000, 20))
    truth = X.sum(axis=1)
    result = bias_variance(
        ironfit.LinearRegression(), X, truth + 2 * random.standard_normal(4_000), truth=truth
    )
    assert_allclose([result.variance, result.noise], [4 * 21 / 3_000, 4], rtol=0.15)
    assert result.bias < 2 * result.variance
    # The best line through a parabola misses it by its variance, which is 2.
    assert bias_variance(
        ironfit.LinearRegression(), X[:, :1], X[:, 0] ** 2, truth=lambda X: X[:, 0] ** 2
    ).bias == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize("k", [10, 40])
def test_knn_has_a_variance_of_the_noise_over_k(k):
    random = np.random.default_rng(0)
    result = bias_variance(
        ironfit.KNeighborsRegressor(k),
        random.random((6_000, 1)),
        random.standard_normal(6_000),
        noise=1,
        n_rounds=40,
    )
    assert result.variance == pytest.approx(1 / k, rel=0.15)


def test_noise_is_separated_only_where_it_can_be_known():
    random = np.random.default_rng(0)
    X, noise = random.integers(0, 40, (2_000, 1)), 0.5 * random.standard_normal(2_000)
    repeated, distinct = (
        bias_variance(ironfit.LinearRegression(), it, np.sin(X[:, 0]) + noise)
        for it in (X, X + random.random((2_000, 1)) / 1e3)
    )
    assert_allclose([repeated.noise, repeated.bias], [0.25, 0.5], rtol=0.15)
    assert distinct.noise is None
    assert "reported together" in repr(distinct)
    assert distinct.bias == pytest.approx(repeated.bias + repeated.noise, rel=1e-3)


def test_the_zero_one_loss_of_one_neighbour_is_cover_and_harts():
    random = np.random.default_rng(0)
    X = random.random((6_000, 1))
    best = X[:, 0] > 0.5
    result = bias_variance(
        ironfit.KNeighborsClassifier(1),
        X,
        best ^ (random.random(6_000) < 0.2),
        truth=best,
        n_rounds=30,
    )
    assert_allclose([result.noise, result.loss], [0.2, 2 * 0.2 * 0.8], atol=0.025)
    assert result.loss == result.bias + result.variance + result.noise


@pytest.mark.parametrize("cv", [5, "loo"])
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_too_rare_for_every_fold_is_scored_on_pooled_predictions(cv):
    X, y = (
        np.random.default_rng(0).standard_normal((63, 3)),
        np.repeat(["a", "b", "c"], [30, 30, 3]),
    )
    models = {"logistic": ironfit.LogisticRegression()}
    assert compare(models, X, y, cv)["baseline"].mean["balanced_accuracy"] == pytest.approx(1 / 3)
    assert compare(models, X, y == "c", cv, "roc_auc")["baseline"].mean == 0.5


def test_the_baseline_knows_only_the_classes_of_its_training_rows():
    X, y = np.zeros((100, 1)), np.array(["old", "old", "old", "new"] * 10 + ["new"] * 59 + ["old"])
    split = [(np.arange(40), np.arange(40, 100))]
    result = compare({"tree": ironfit.DecisionTreeClassifier()}, X, y, split, "accuracy")
    assert result["baseline"].mean == pytest.approx(1 / 60)
