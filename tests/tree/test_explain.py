"""SHAP values against their definition."""

import itertools
import math

import ironfit
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose


def expectation(tree, row, known):
    """The tree's mean prediction given the `known` columns, with the others averaged by cover."""
    splits, values, covers = tree._fitted.model.structure()

    def visit(node):
        if node < 0:
            return values[~node], covers[~node]
        feature, threshold, missing_left, levels, children = splits[node]
        (left, a), (right, b) = map(visit, children)
        x = row[feature]
        goes_left = x in levels if levels else missing_left if np.isnan(x) else x <= threshold
        return (left if goes_left else right) if feature in known else (a * left + b * right) / (
            a + b
        ), a + b

    return visit(0 if splits else -1)[0]


def shapley(tree, row):
    n = len(row)
    subsets = [
        frozenset(it) for size in range(n + 1) for it in itertools.combinations(range(n), size)
    ]
    worth = {known: expectation(tree, row, known) for known in subsets}
    values = [
        sum(
            (worth[it | {j}] - worth[it]) / (n * math.comb(n - 1, len(it)))
            for it in subsets
            if j not in it
        )
        for j in range(n)
    ]
    return np.array([*values, worth[frozenset()]])


def data(seed=0, n_rows=300):
    random = np.random.default_rng(seed)
    X = np.c_[random.standard_normal((n_rows, 4)), random.integers(0, 5, n_rows)]
    score = X[:, 0] * X[:, 1] + X[:, 2] + X[:, 4] % 2 + random.standard_normal(n_rows)
    X[random.random(X.shape) < 0.1] = np.nan
    return X, score, random.random(n_rows) + 0.1


@pytest.mark.parametrize("depth", [1, 3, 9])
@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_a_tree_and_a_forest_equal_brute_force(kind, depth):
    X, score, weights = data(depth)
    y = np.searchsorted([0, 1], score) if kind == "Classifier" else np.c_[score, X[:, 3] > 0]
    params = {"max_depth": depth, "categorical_features": [4], "random_state": 0}
    tree = getattr(ironfit, f"DecisionTree{kind}")(**params).fit(X, y, weights)
    forest = getattr(ironfit, f"RandomForest{kind}")(2, **params).fit(X, y, weights)
    for model, members in ((tree, [tree]), (forest, forest.estimators_)):
        expected = [np.mean([shapley(member, row) for member in members], axis=0) for row in X[:8]]
        assert_allclose(model.explain(X)[:8], expected, atol=1e-12)


def test_a_boosted_tree_equals_the_same_tree_grown_exactly():
    X, score, weights = data()
    X, params = np.nan_to_num(X.round(1)), {"max_depth": 3, "min_samples_leaf": 20}
    boosted = ironfit.GradientBoostingRegressor(
        n_estimators=1, learning_rate=1, l2_regularization=0, **params
    )
    tree = ironfit.DecisionTreeRegressor(**params).fit(X, score, weights)
    rows = np.random.default_rng(0).integers(-1, 2, (50, 5)) * 9
    assert_allclose(boosted.fit(X, score, weights).explain(rows), tree.explain(rows), atol=1e-9)


@pytest.mark.parametrize(
    ("model", "n_classes", "raw"),
    [
        (ironfit.GradientBoostingClassifier(), 2, "decision_function"),
        (ironfit.GradientBoostingClassifier(), 3, "decision_function"),
        (ironfit.GradientBoostingRegressor(), 0, "predict"),
        (ironfit.RandomForestClassifier(10), 3, "predict_proba"),
        (ironfit.RandomForestRegressor(10), 0, "predict"),
    ],
)
def test_values_add_up_to_the_raw_prediction(model, n_classes, raw):
    X, score, _ = data()
    X = pd.DataFrame(X, columns=list("abcde")).astype({"e": "category"}).assign(unused=1)
    model.fit(X, np.searchsorted([0, 1][: n_classes - 1], score) if n_classes else score)
    values = model.explain(X)
    assert values.shape[:2] == (300, 7)
    assert not values[:, 5].any()
    assert_allclose(values.sum(axis=1), getattr(model, raw)(X), atol=1e-10)
    assert_allclose(model.explain(X[7:8]), values[7:8], atol=1e-14)


def test_a_path_over_hundreds_of_features_stays_exact():
    X = np.eye(300)
    model = ironfit.DecisionTreeRegressor().fit(X, 1.1 ** np.arange(300) / 1.1**300)
    assert model.get_depth() > 250
    assert_allclose(model.explain(X).sum(axis=1), model.predict(X), atol=1e-10)
