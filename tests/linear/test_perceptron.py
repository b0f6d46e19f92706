"""The perceptron, against the algorithm as textbooks write it."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from ironfit import LogisticRegression, Perceptron
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning


def test_it_is_the_textbook_algorithm_on_standardised_columns():
    random = np.random.default_rng(0)
    X = random.random((80, 3)) * [1e-3, 1, 1e6] + 50
    Z, y = np.c_[np.ones(80), (X - X.mean(0)) / X.std(0)], random.random(80) < 0.5
    w = np.zeros(4)
    for z, sign in 3 * list(zip(Z, 2 * y - 1, strict=True)):
        w += sign * z * (sign * (z @ w) <= 0)
    with pytest.warns(ConvergenceWarning, match="not be separable"):
        model = Perceptron(pocket=False, shuffle=False, max_iter=3).fit(X, y)
    assert_allclose(model.decision_function(X), Z @ w, atol=1e-8)


@given(seed=st.integers(0, 10**6), n_classes=st.integers(2, 4), pocket=st.booleans())
def test_separable_rows_end_without_mistakes(seed, n_classes, pocket):
    random = np.random.default_rng(seed)
    X = random.standard_normal((300, 4))
    scores = X @ np.linalg.qr(random.standard_normal((4, 4)))[0][:, :n_classes]
    is_clear = np.diff(np.sort(scores))[:, -1] > 0.03
    X, y = X[is_clear] * [1e-6, 1, 1, 1e6] + [0, 0, 1.7e9, 0], scores[is_clear].argmax(axis=1)
    assert Perceptron(pocket=pocket).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("pocket", [True, False])
def test_sparse_equals_dense(problem, n_classes, pocket):
    X, y, weights = problem(600, 50, density=0.08, n_classes=n_classes)
    model = Perceptron(pocket=pocket, tol=None, max_iter=6)
    expected = model.fit(X.toarray(), y, weights).decision_function(X)
    assert_allclose(
        model.fit(scipy.sparse.csr_array(X), y, weights).decision_function(X), expected, atol=1e-8
    )


@pytest.mark.parametrize("early_stopping", [False, True])
def test_the_pocket_is_almost_as_good_as_logistic_regression_on_noisy_rows(problem, early_stopping):
    X, y, _ = problem(6_000, 10, n_classes=2)
    best = LogisticRegression().fit(X[:3_000], y[:3_000]).score(X[3_000:], y[3_000:])
    pocket = Perceptron(early_stopping=early_stopping).fit(X[:3_000], y[:3_000])
    assert pocket.score(X[3_000:], y[3_000:]) > best - 0.015


def test_a_stream_learns_from_single_rows_and_from_batches():
    X = np.random.default_rng(0).standard_normal((4_000, 3)) * 1e3 + 1e5
    y = np.array(["a", "b", "c"])[X.argmax(axis=1)]
    for size in (1, 200):
        model = Perceptron()
        for start in range(0, 4_000, size):
            model.partial_fit(X[start : start + size], y[start : start + size], ["c", "b", "a"])
        assert model.score(X, y) > 0.93
