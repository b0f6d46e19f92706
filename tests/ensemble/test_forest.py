import pickle

import ironfit
import numpy as np
import pandas as pd
import pytest
from ironfit import RandomForestClassifier, RandomForestRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.datasets import make_friedman1
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.model_selection import train_test_split

X, Y = make_friedman1(600, noise=1, random_state=0)
LABELS = np.array(["a", "b", "c"])[np.searchsorted([8, 17], Y)]


def draws(n_rows=200, weights=None, **params):
    """How often each tree drew each row, read off a forest that cannot split."""
    forest = RandomForestRegressor(300, random_state=0, **params).fit(
        np.zeros((n_rows, 1)), np.eye(n_rows), weights
    )
    trees = [tree._fitted.model.structure() for tree in forest.estimators_]
    return np.array([values[0] * covers[0] for _, values, covers in trees]).round()


def test_rows_are_drawn_with_replacement_by_weight():
    assert (draws() == 0).mean() == pytest.approx(np.exp(-1), abs=0.01)
    assert set(draws().sum(axis=1)) == {200}
    assert set(draws(max_samples=30).sum(axis=1)) == {30}
    weights = np.repeat([0, 1, 3, 4], 50)
    counts = draws(weights=weights, max_samples=0.5)
    assert set(counts.sum(axis=1)) == {200}
    assert_allclose(counts.reshape(300, 4, 50).mean(axis=(0, 2)), [0, 0.5, 1.5, 2], rtol=0.04)


def test_without_a_bootstrap_every_distinct_value_is_reproduced():
    random = np.random.default_rng(0)
    x, y = random.random((1000, 1)), random.standard_normal(1000)
    assert_allclose(RandomForestRegressor(4, bootstrap=False).fit(x, y).predict(x), y, rtol=1e-15)


def test_a_forest_is_the_mean_of_its_trees():
    forest = RandomForestClassifier(7, min_samples_leaf=3).fit(X, LABELS)
    trees = forest.estimators_
    assert_allclose(forest.predict_proba(X), np.mean([it.predict_proba(X) for it in trees], axis=0))
    assert_allclose(
        forest.feature_importances_, np.mean([it.feature_importances_ for it in trees], axis=0)
    )
    assert_array_equal(forest.apply(X), np.transpose([it.apply(X) for it in trees]))


def test_max_features_is_drawn_for_each_split_until_one_varies():
    stumps = RandomForestRegressor(500, max_depth=1, max_features=3, random_state=0).fit(X, X[:, 0])
    assert stumps.feature_importances_[0] == pytest.approx(0.3, abs=0.06)
    mostly_constant = np.c_[np.ones((600, 20)), X[:, 0]]
    assert (
        RandomForestRegressor(3, max_features=1, bootstrap=False)
        .fit(mostly_constant, Y)
        .score(mostly_constant, Y)
        == 1
    )


def test_out_of_bag_predictions_use_only_the_trees_that_left_a_row_out():
    weights = np.arange(600) % 50 > 0
    forest = RandomForestRegressor(40, oob_score=True, random_state=0).fit(X, Y, weights)
    # A full tree reproduces just the rows that it drew.
    predictions = np.array([tree.predict(X) for tree in forest.estimators_])
    expected = np.ma.masked_where(predictions == Y, predictions).mean(axis=0)
    assert_allclose(forest.oob_prediction_, np.where(weights, expected, np.nan))
    assert forest.oob_score_ == pytest.approx(r2_score(Y[weights], expected[weights]))


def test_out_of_bag_scores_of_a_classifier():
    forest = RandomForestClassifier(oob_score=balanced_accuracy_score, random_state=0).fit(
        X, LABELS
    )
    assert forest.oob_score_ == balanced_accuracy_score(
        LABELS, forest.classes_[forest.oob_decision_function_.argmax(axis=1)]
    )
    with pytest.warns(UserWarning, match="drawn by every tree"):
        few = RandomForestClassifier(2, oob_score=True, random_state=0).fit(X, LABELS)
    assert 0.5 < few.oob_score_ < 0.9
    assert not hasattr(RandomForestClassifier(2).fit(X, LABELS), "oob_score_")


def test_permutation_importance_equals_its_closed_form_and_ignores_noise():
    random = np.random.default_rng(0)
    data = np.c_[random.integers(0, 2, (3000, 2)), random.random(3000)]
    y = data[:, :2] @ [3, 1] + 0.5 * random.standard_normal(3000)
    forest = RandomForestRegressor(30, oob_importance=True, random_state=0).fit(data, y)
    # Shuffling a term of an additive model raises the squared error by twice its variance.
    assert_allclose(forest.oob_importances_, [4.5, 0.5, 0], rtol=0.05, atol=0.02)
    classifier = RandomForestClassifier(30, oob_importance=True, random_state=0).fit(
        data, data[:, 0]
    )
    assert_allclose(classifier.oob_importances_, [0.5, 0, 0], atol=0.02)


def test_balanced_subsample_gives_each_class_equal_weight_in_each_tree():
    forest = RandomForestClassifier(5, class_weight="balanced_subsample").fit(
        np.zeros((600, 1)), LABELS
    )
    assert_allclose([tree.predict_proba([[0]]) for tree in forest.estimators_], 1 / 3)


def test_a_warm_start_equals_one_fit():
    params = {"oob_score": True, "oob_importance": True, "random_state": 0}
    warm = RandomForestClassifier(30, warm_start=True, **params).fit(X, LABELS)
    warm = pickle.loads(pickle.dumps(warm)).set_params(n_estimators=50).fit(X, LABELS)
    cold = RandomForestClassifier(50, **params).fit(X, LABELS)
    for name in ("oob_decision_function_", "oob_importances_", "feature_importances_"):
        assert_array_equal(getattr(warm, name), getattr(cold, name))
    with pytest.raises(ValueError, match="rows that the earlier trees"):
        warm.fit(X[1:], LABELS[1:])
    with pytest.raises(ValueError, match="at least the 50"):
        warm.set_params(n_estimators=3).fit(X, LABELS)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"bootstrap": False, "oob_score": True}, "oob_score needs bootstrap"),
        ({"max_samples": 10**12}, "max_samples"),
        ({"n_estimators": 10**10}, "needs about"),
    ],
)
def test_refusals(params, message):
    with pytest.raises(ValueError, match=message):
        RandomForestRegressor(**params).fit(X, Y)


@pytest.mark.parametrize(("kind", "y"), [("Classifier", LABELS), ("Regressor", Y)])
def test_a_saved_forest_is_at_most_a_third_of_scikit_learns_pickle(kind, y, tmp_path):
    ours, theirs = (
        getattr(it, f"RandomForest{kind}")(20, random_state=0).fit(X, y)
        for it in (ironfit, ensemble)
    )
    ironfit.save(ours, tmp_path / "model")
    assert (
        max((tmp_path / "model").stat().st_size, len(pickle.dumps(ours)))
        <= len(pickle.dumps(theirs)) / 3
    )


@pytest.mark.parametrize("family", ["RandomForest", "AdaBoost"])
@pytest.mark.parametrize(
    ("name", "kind"),
    [("letter", "Classifier"), ("magic", "Classifier"), ("california_housing", "Regressor")],
)
def test_test_error_matches_scikit_learns_on_real_tables(real_table, family, name, kind):
    data, y = real_table(name)
    data = pd.get_dummies(data).astype(float).fillna(0)
    a, b, y, z = train_test_split(data, y, train_size=4000, random_state=0)
    make = [getattr(library, f"{family}{kind}") for library in (ironfit, ensemble)]
    ours, theirs = (
        np.array(
            [it(n_estimators=20, random_state=seed).fit(a, y).score(b, z) for seed in range(4)]
        )
        for it in make
    )
    # Half a point, or the two means' own spread where R2's resampling makes that larger.
    assert ours.mean() > theirs.mean() - max(0.005, np.hypot(ours.std(), theirs.std()))


def test_a_warm_start_with_other_weights_or_order_has_no_out_of_bag_estimate():
    forest = RandomForestRegressor(40, warm_start=True, oob_score=True, random_state=0).fit(X, Y)
    for data in ((X, Y, 1 + X[:, 0]), (X[::-1], Y[::-1])):
        with pytest.raises(ValueError, match="same order and with the same weights"):
            forest.fit(*data)
    assert list(forest) == forest.estimators_
    assert len(forest) == 40


def test_a_class_that_every_tree_draws_is_named():
    forest = RandomForestClassifier(40, class_weight="balanced", oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match="class True.*balanced_subsample"):
        forest.fit(X, X[:, 0] > 0.98)
    with pytest.raises(ValueError, match=r"class True.*balanced_subsample"):
        forest.set_params(oob_importance=True).fit(X, X[:, 0] > 0.98)


def test_many_trees_on_a_large_table_begin_as_few_do():
    """Only the many read their ranks by row."""
    random = np.random.default_rng(0)
    X = random.standard_normal((70_000, 9))
    X[:, 8] = np.where(X[:, 8] > 1, np.nan, X[:, 8].round())
    y = X[:, 0] + X[:, 1] * np.nan_to_num(X[:, 8]) + random.standard_normal(len(X)) > 0
    few, many = (
        RandomForestClassifier(it, min_samples_leaf=20, random_state=0).fit(X, y).apply(X)
        for it in (2, 8)
    )
    assert_array_equal(many[:, :2], few)
