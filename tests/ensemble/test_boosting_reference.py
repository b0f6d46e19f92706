"""Boosting against independent answers: brute force, closed forms and scikit-learn."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ironfit import GradientBoostingClassifier, GradientBoostingRegressor
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

STUMP = {"n_estimators": 1, "learning_rate": 1, "max_leaf_nodes": 2, "l2_regularization": 0}


def data(n_rows=2000):
    """Few enough distinct values that every library bins them alike."""
    random = np.random.default_rng(0)
    X = random.integers(0, 40, (n_rows, 4)) / 20 - 1
    score = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + random.standard_normal(n_rows)
    X[random.random(X.shape) < 0.1] = np.nan
    return X, score, random.random(n_rows) + 0.5


def squared_error(y, weights, left):
    sides = [side for side in (left, ~left) if side.any()]
    return sum(weights[it] @ (y[it] - np.average(y[it], weights=weights[it])) ** 2 for it in sides)


@given(seed=st.integers(0, 10**6), n_rows=st.integers(2, 60), least=st.integers(1, 8))
def test_a_stump_equals_brute_force(seed, n_rows, least):
    random = np.random.default_rng(seed)
    X = random.integers(-3, 4, (n_rows, 3)).astype(float)
    X[random.random(X.shape) < 0.2] = np.nan
    y, weights = random.standard_normal(n_rows), random.random(n_rows) + 0.1
    cuts = [
        (x <= at) | (np.isnan(x) & gaps)
        for x in X.T
        for at in range(-4, 4)
        for gaps in (False, True)
    ]
    allowed = [left for left in cuts if least <= left.sum() <= n_rows - least]
    best = min(squared_error(y, weights, left) for left in [*allowed, np.ones(n_rows, bool)])
    model = GradientBoostingRegressor(min_samples_leaf=least, **STUMP).fit(X, y, weights)
    assert weights @ (y - model.predict(X)) ** 2 == pytest.approx(best, rel=1e-6, abs=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_a_categorical_stump_finds_the_best_of_all_subsets(seed):
    random = np.random.default_rng(seed)
    level = np.arange(7000) % 7
    y = random.standard_normal(7)[level] + 0.1 * random.standard_normal(7000)
    subsets = itertools.product([False, True], repeat=7)
    best = min(squared_error(y, np.ones(7000), np.array(subset)[level]) for subset in subsets)
    X = pd.DataFrame({"x": np.array([*"abcdef", None])[level]})
    assert np.sum(
        (y - GradientBoostingRegressor(**STUMP).fit(X, y).predict(X)) ** 2
    ) == pytest.approx(best)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"max_depth": 2},
        {"l2_regularization": 5.0},
        {"max_leaf_nodes": None},
    ],
)
def test_squared_error_equals_scikit_learn(params):
    X, y, weights = data()
    params = {"min_samples_leaf": 20, "l2_regularization": 0} | params
    ours = GradientBoostingRegressor(n_estimators=15, **params).fit(X, y, weights)
    theirs = HistGradientBoostingRegressor(max_iter=15, early_stopping=False, **params).fit(
        X, y, weights
    )
    # scikit-learn keeps gradients in float32.
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)


def test_monotone_trees_fit_at_least_as_well_as_scikit_learns():
    X, y, _ = data()
    params = {"monotonic_cst": [0, 0, 1, -1], "min_samples_leaf": 20, "l2_regularization": 0}
    ours = GradientBoostingRegressor(n_estimators=15, **params).fit(X, y)
    assert ours.score(X, y) >= HistGradientBoostingRegressor(max_iter=15, **params).fit(X, y).score(
        X, y
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_log_loss_equals_scikit_learn(n_classes):
    X, score, weights = data()
    y = np.searchsorted(np.quantile(score, np.arange(1, n_classes) / n_classes), score)
    params = {
        "min_samples_leaf": 40,
        "max_leaf_nodes": 8,
        "l2_regularization": 0,
        "early_stopping": False,
    }
    ours = GradientBoostingClassifier(n_estimators=15, **params).fit(X, y, weights)
    theirs = HistGradientBoostingClassifier(max_iter=15, **params).fit(X, y, weights)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert ours.train_loss_[-1] == pytest.approx(
        metrics.log_loss(y, ours.predict_proba(X), sample_weight=weights)
    )


LOSSES = {
    "squared_error": (np.mean, lambda *a, **k: metrics.mean_squared_error(*a, **k) / 2),
    "absolute_error": (np.median, metrics.mean_absolute_error),
    "quantile": (
        lambda y: np.quantile(y, 0.9, method="averaged_inverted_cdf"),
        lambda *a, **k: metrics.mean_pinball_loss(*a, alpha=0.9, **k),
    ),
    "poisson": (np.mean, lambda *a, **k: metrics.mean_poisson_deviance(*a, **k) / 2),
    "gamma": (np.mean, lambda *a, **k: metrics.mean_gamma_deviance(*a, **k) / 2),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_converges_to_its_statistic_of_each_group(loss):
    # Groups of equal size would tie in their quantile gradients, and so share a leaf.
    group = np.repeat([0, 1, 2], [101, 73, 125])
    y = np.random.default_rng(0).gamma(2, 1 + 3 * group)
    model = GradientBoostingRegressor(loss=loss, learning_rate=0.5, n_estimators=60).fit(
        group[:, None], y
    )
    assert_allclose(
        model.predict([[0], [1], [2]]),
        [LOSSES[loss][0](y[group == it]) for it in range(3)],
        rtol=1e-6,
    )


@pytest.mark.parametrize("loss", LOSSES)
def test_losses_per_round_equal_scikit_learns_metrics_of_staged_predictions(loss):
    X, score, weights = data()
    y, a, b = np.exp(score), slice(1500), slice(1500, None)
    model = GradientBoostingRegressor(
        loss=loss, n_estimators=8, early_stopping=False, subsample=0.7
    )
    model.fit(X[a], y[a], weights[a], X_val=X[b], y_val=y[b], sample_weight_val=weights[b])
    for rows, reported in ((a, model.train_loss_), (b, model.validation_loss_)):
        expected = [
            LOSSES[loss][1](y[rows], it, sample_weight=weights[rows])
            for it in model.staged_predict(X[rows])
        ]
        assert_allclose(reported, expected, rtol=1e-10)
    assert (np.diff(model.train_loss_) < 0).all()


@pytest.mark.parametrize("loss", ["absolute_error", "quantile", "poisson", "gamma"])
def test_other_losses_generalise_as_well_as_scikit_learn(loss):
    X, score, _ = data(12_000)
    y, a, b = np.exp(score), slice(6000), slice(6000, None)
    ours = GradientBoostingRegressor(loss=loss).fit(X[a], y[a])
    theirs = HistGradientBoostingRegressor(loss=loss, quantile=0.9, early_stopping=False).fit(
        X[a], y[a]
    )
    assert LOSSES[loss][1](y[b], ours.predict(X[b])) < 1.02 * LOSSES[loss][1](
        y[b], theirs.predict(X[b])
    )


def test_a_huber_step_equals_friedmans_formula():
    group = np.arange(202) % 2
    y = np.random.default_rng(0).standard_t(2, 202) + 4 * group

    def delta(centre):
        return np.quantile(np.abs(y - centre), 0.6, method="averaged_inverted_cdf")

    def step(values, delta):
        return np.median(values) + np.clip(values - np.median(values), -delta, delta).mean()

    baseline = step(y, delta(np.median(y)))
    expected = [step(values, delta(baseline)) for values in (y[::2], y[1::2])]
    model = GradientBoostingRegressor(loss="huber", alpha=0.6, **STUMP).fit(group[:, None], y)
    assert_allclose(model.predict([[0], [1]]), expected)


def test_importances_are_shares_of_the_fall_in_squared_error():
    X = np.array(list(itertools.product([0, 1], repeat=3)) * 10)
    model = GradientBoostingRegressor(l2_regularization=0).fit(X, X @ [3, 1, 0])
    assert_allclose(model.feature_importances_, [0.9, 0.1, 0], atol=1e-6)
