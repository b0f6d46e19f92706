"""Decision trees against brute force and scikit-learn."""

import itertools
import pickle

import ironfit
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from ironfit import DecisionTreeClassifier, DecisionTreeRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr
from sklearn import tree as reference

CLASSIFYING = ["gini", "entropy"]
CRITERIA = [*CLASSIFYING, "squared_error", "absolute_error"]


def make(criterion, library=ironfit, **params):
    kind = "Classifier" if criterion in (*CLASSIFYING, "gain_ratio") else "Regressor"
    return getattr(library, f"DecisionTree{kind}")(criterion=criterion, **params)


def cost(criterion, y, weights):
    """A group's impurity times its weight."""
    if criterion in CLASSIFYING:
        shares = np.bincount(y, weights) / weights.sum()
        return weights.sum() * (1 - shares @ shares if criterion == "gini" else entr(shares).sum())
    y = y.reshape(len(y), -1)
    if criterion == "squared_error":
        return (weights @ (y - np.average(y, 0, weights)) ** 2).sum()
    return sum(min(weights @ np.abs(column - centre) for centre in column) for column in y.T)


def split_cost(criterion, y, weights, left):
    return sum(cost(criterion, y[side], weights[side]) for side in (left, ~left) if side.any())


def numeric_cuts(X):
    return [
        (x <= at) | (np.isnan(x) & gaps)
        for x in X.T
        for at in np.unique(x)
        for gaps in (False, True)
    ]


def problem(seed, criterion, n_rows, width):
    random = np.random.default_rng(seed)
    if criterion in CLASSIFYING:
        y = np.r_[0, 1, random.integers(0, 1 + width, n_rows - 2)]
    else:
        y = random.standard_normal((n_rows, width))
    return (
        random,
        y,
        random.random(n_rows) + 0.1 if seed % 2 else random.integers(1, 4, n_rows) * 1.0,
    )


def assert_is_best(model, X, y, weights, cuts, least):
    allowed = [left for left in cuts if least <= left.sum() <= len(y) - least]
    best = min(
        split_cost(model.criterion, y, weights, left) for left in [*allowed, np.ones(len(y), bool)]
    )
    left = model.fit(X, y, weights).apply(X) == 0
    assert split_cost(model.criterion, y, weights, left) == pytest.approx(best, rel=1e-6, abs=1e-9)


SMALL = {
    "seed": st.integers(0, 10**6),
    "n_rows": st.integers(2, 40),
    "width": st.integers(1, 3),
    "least": st.sampled_from([1, 1, 4]),
}


@pytest.mark.parametrize("criterion", CRITERIA)
@given(**SMALL)
def test_a_numeric_split_equals_brute_force(criterion, seed, n_rows, width, least):
    random, y, weights = problem(seed, criterion, n_rows, width)
    X = np.c_[random.integers(0, 4, n_rows), random.random(n_rows), random.random(n_rows) < 0.05]
    X[random.random(X.shape) < 0.1 * (seed % 3)] = np.nan
    assert_is_best(
        make(criterion, max_depth=1, min_samples_leaf=least), X, y, weights, numeric_cuts(X), least
    )


@pytest.mark.parametrize("criterion", [*CLASSIFYING, "squared_error"])
@given(**SMALL)
def test_a_categorical_split_equals_brute_force(criterion, seed, n_rows, width, least):
    random, y, weights = problem(seed, criterion, n_rows, width)
    level = random.integers(0, 6, n_rows)
    X = pd.DataFrame({"x": np.array([*"abcde", None])[level]})
    cuts = [np.array(subset)[level] for subset in itertools.product([False, True], repeat=6)]
    assert_is_best(make(criterion, max_depth=1, min_samples_leaf=least), X, y, weights, cuts, least)


@pytest.mark.parametrize("criterion", [*CRITERIA, "gain_ratio"])
def test_thousands_of_categories_are_learnt(criterion):
    level = np.arange(6000) % 2000
    y = np.random.default_rng(0).integers(0, 4, 2000)[level]
    model = make(criterion).fit(pd.DataFrame({"x": level.astype(str)}), y)
    assert model.get_n_leaves() == 4
    assert_array_equal(model.predict(pd.DataFrame({"x": level.astype(str)})), y)


@pytest.mark.parametrize("seed", range(20))
def test_gain_ratio_follows_the_rule_of_c45(seed):
    random, y, weights = problem(seed, "entropy", 60, 2)
    X = random.random((60, 6))
    offers = []
    for x in X.T:
        left = min(numeric_cuts(x[:, None]), key=lambda it: split_cost("entropy", y, weights, it))
        gain = cost("entropy", y, weights) - split_cost("entropy", y, weights, left)
        offers.append((gain, gain / cost("entropy", left * 1, weights), left))
    average = np.mean([offer[0] for offer in offers])
    expected = max((offer for offer in offers if offer[0] >= average), key=lambda offer: offer[1])[
        2
    ]
    assert_array_equal(make("gain_ratio", max_depth=1).fit(X, y, weights).apply(X) == 0, expected)


def smooth_problem(criterion, n_rows=1500):
    """Random weights and float32 columns, so that no splits tie and scikit-learn rounds nothing."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, 5)).astype(np.float32)
    score = X[:, :2] * X[:, 2:4] + X[:, :2] + random.standard_normal((n_rows, 2))
    y = np.searchsorted([-1, 0, 1], score[:, 0]) if criterion in CLASSIFYING else score
    return X, y, random.random(n_rows) + 0.5


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 3},
        {"min_samples_leaf": 30},
        {"min_samples_split": 0.2, "min_samples_leaf": 9},
        {"max_leaf_nodes": 12},
        {"min_impurity_decrease": 0.008},
        {"min_weight_fraction_leaf": 0.03},
        {"ccp_alpha": 0.008, "min_samples_leaf": 20},
    ],
    ids=str,
)
def test_a_tree_equals_scikit_learns(criterion, params):
    X, y, weights = smooth_problem(criterion)
    ours, theirs = (
        make(criterion, it, random_state=0, **params).fit(X, y, weights)
        for it in (ironfit, reference)
    )
    new = X[::-1] * np.float32(0.9)
    method = "predict_proba" if criterion in CLASSIFYING else "predict"
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert_allclose(getattr(ours, method)(new), getattr(theirs, method)(new), atol=1e-12)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-6)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_pruning_path_equals_scikit_learns_and_each_alpha_prunes(criterion):
    X, y, weights = smooth_problem(criterion)
    ours, theirs = (
        make(criterion, it, min_samples_leaf=30).cost_complexity_pruning_path(X, y, weights)
        for it in (ironfit, reference)
    )
    assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, rtol=1e-6, atol=1e-12)
    assert_allclose(ours.impurities, theirs.impurities, rtol=1e-6)
    sizes = [
        make(criterion, min_samples_leaf=30, ccp_alpha=it).fit(X, y, weights).get_n_leaves()
        for it in ours.ccp_alphas
    ]
    assert (np.diff(sizes) < 0).all()
    assert sizes[-1] == 1


@pytest.mark.parametrize("criterion", [*CRITERIA, "gain_ratio"])
def test_columns_stored_as_lists_give_the_same_tree(criterion):
    random = np.random.default_rng(0)
    X = random.integers(-9, 9, (2000, 30)) * (random.random((2000, 30)) < 0.04) * 1.0
    X[random.random(2000) < 0.01, 0] = np.nan
    y = np.searchsorted([-1, 1], np.nan_to_num(X).sum(axis=1) + random.standard_normal(2000))

    listed, plain = (
        make(criterion, max_depth=25).fit(it, y) for it in (scipy.sparse.csr_array(X), X)
    )
    assert_array_equal(listed.apply(X), plain.apply(X))


def test_many_classes_and_distinct_values_equal_scikit_learn():
    random = np.random.default_rng(0)
    X, weights = random.random((4000, 2), np.float32), random.random(4000) + 0.5
    y = (X[:, 0] * 300 + random.random(4000) * 200).astype(int)
    ours, theirs = (
        make("entropy", it, max_depth=2).fit(X, y, weights) for it in (ironfit, reference)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)


def test_xor_is_learnt_although_its_first_split_gains_nothing():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    for criterion in [*CRITERIA, "gain_ratio"]:
        assert_array_equal(make(criterion).fit(X, [0, 1, 1, 0]).predict(X), [0, 1, 1, 0])


def test_a_full_tree_reproduces_targets_of_any_size():
    random = np.random.default_rng(0)
    X, y = (
        random.random((3000, 1)),
        random.standard_normal(3000) * 10.0 ** random.integers(-9, 12, 3000),
    )
    assert_array_equal(DecisionTreeRegressor().fit(X, y).predict(X), y)
    step = np.repeat([1e-9, 3e-9], 50)
    assert_array_equal(
        DecisionTreeRegressor().fit(np.sort(X[:100], 0), step).predict([[0], [1]]), [1e-9, 3e-9]
    )


def test_a_tree_100_000_levels_deep_fits_predicts_explains_and_saves(tmp_path):
    X = np.arange(100_001.0)[:, None]
    y = np.arange(100_001) % 2
    model = DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 100_000
    ironfit.save(model, tmp_path / "model")
    for restored in (ironfit.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(restored.predict(X[::97]), y[::97])
    assert_allclose(model.explain(X[-2:]).sum(axis=1), [[0, 1], [1, 0]], atol=1e-9)
    assert "truncated" in ironfit.export_text(model)
