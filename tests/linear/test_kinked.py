"""Quantile regression and the hinge, against general solvers."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from ironfit import LinearSVC, QuantileRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, svm


def pinball(model, X, y, weights):
    residuals, level = y - model.predict(X), model.quantile
    losses = np.maximum(level * residuals, (level - 1) * residuals)
    return np.average(losses, weights=weights) + model.alpha * np.abs(model.coef_).sum()


def hinge(model, X, y, weights, power=1):
    losses = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X)) ** power
    w = model.coef_.toarray() if scipy.sparse.issparse(model.coef_) else model.coef_
    return (
        model.C * weights @ losses
        + (np.abs(w) if getattr(model, "penalty", "") == "l1" else w**2 / 2).sum()
    )


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, 0.02])
@pytest.mark.parametrize("level", [0.5, 0.03, 0.9])
@pytest.mark.parametrize("shape", [(400, 8, None), (300, 40, 0.1), (20, 40, None)])
def test_the_objective_is_the_linear_programmes(problem, shape, level, alpha, intercept):
    X, y, weights = problem(*shape[:2], density=shape[2])
    ours, theirs = (
        kind(quantile=level, alpha=alpha, fit_intercept=intercept).fit(X, y, weights)
        for kind in (QuantileRegressor, linear_model.QuantileRegressor)
    )
    assert_allclose(
        pinball(ours, X, y, weights), pinball(theirs, X, y, weights), rtol=1e-9, atol=1e-12
    )
    if alpha:
        assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@given(seed=st.integers(0, 10**6), n_rows=st.integers(1, 40), level=st.floats(0.02, 0.98))
def test_ties_and_dependent_columns(seed, n_rows, level):
    random = np.random.default_rng(seed)
    X, y = np.eye(3)[random.integers(0, 3, n_rows)], random.integers(0, 3, n_rows)
    ours, theirs = (
        kind(quantile=level, alpha=0).fit(X, y)
        for kind in (QuantileRegressor, linear_model.QuantileRegressor)
    )
    assert_allclose(pinball(ours, X, y, None), pinball(theirs, X, y, None), atol=1e-9)


def test_the_size_of_an_outlier_does_not_matter(problem):
    X, y, _ = problem(301, 4)
    fits = [
        QuantileRegressor().fit(X, y + size * (np.arange(301) < 9)).coef_ for size in (1e3, 1e14)
    ]
    assert_allclose(*fits, atol=1e-7)


@pytest.mark.parametrize("C", [0.01, 1, 30])
@pytest.mark.parametrize(
    "shape", [(300, 8, None), (40, 90, None), (60, 300, None), (400, 2_500, 0.005)]
)
def test_the_hinge_equals_the_kernel_svm(problem, shape, C):
    X, y, weights = problem(*shape[:2], density=shape[2], n_classes=2)
    ours = hinge(LinearSVC(loss="hinge", C=C).fit(X, y, weights), X, y, weights)
    theirs = svm.SVC(kernel="linear", C=C, tol=1e-8).fit(X, y, weights)
    w = X[theirs.support_].T @ (
        slopes := np.ravel(scipy.sparse.csr_array(theirs.dual_coef_).toarray())
    )
    dual = np.abs(slopes).sum() - w @ w / 2
    assert dual * (1 - 1e-12) <= ours <= dual * (1 + (1e-5 if shape[2] else 1e-6))


@pytest.mark.parametrize(("shape", "alpha"), [((60, 2_100), 0.05), ((150, 400), 1e-4)])
@pytest.mark.parametrize("spread", [0, 3])
def test_a_wide_quantile_is_exact_in_any_units(problem, shape, alpha, spread):
    X, y, weights = problem(*shape)
    X = X * np.logspace(-spread, spread, shape[1])
    ours, theirs = (
        kind(quantile=0.3, alpha=alpha).fit(X, y, weights)
        for kind in (QuantileRegressor, linear_model.QuantileRegressor)
    )
    assert pinball(ours, X, y, weights) <= pinball(theirs, X, y, weights) * (1 + 1e-8)


@pytest.mark.parametrize(("n_rows", "density"), [(600, 0.005), (2_010, 0.001)])
def test_a_quantile_of_many_sparse_columns(problem, n_rows, density):
    X, y, weights = problem(n_rows, 2_200, density=density)
    ours, theirs = (
        kind(quantile=0.3, alpha=1e-3).fit(X, y, weights)
        for kind in (QuantileRegressor, linear_model.QuantileRegressor)
    )
    assert_allclose(pinball(ours, X, y, weights), pinball(theirs, X, y, weights), rtol=1e-5)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("shape", [(500, 20, None), (1_500, 6_000, 0.003)])
def test_the_squared_hinge_equals_liblinear(problem, shape, penalty):
    X, y, weights = problem(*shape[:2], density=shape[2], n_classes=2)
    ours = LinearSVC(penalty, C=0.3, fit_intercept=False).fit(X, y, weights)
    theirs = svm.LinearSVC(
        penalty, C=0.3, fit_intercept=False, dual=False, tol=1e-7, max_iter=10**5
    ).fit(X, y, weights)
    assert hinge(ours, X, y, weights, 2) <= hinge(theirs, X, y, weights, 2) * (1 + 1e-6)


def test_each_class_stands_against_the_rest(problem):
    X, y, _ = problem(200, 5, n_classes=3)
    each = [LinearSVC().fit(X, y == label).decision_function(X) for label in range(3)]
    assert_allclose(LinearSVC().fit(X, y).decision_function(X).T, each, atol=1e-12)


@pytest.mark.parametrize("shape", [(80, 400, None), (900, 150, None), (500, 2_000, 0.01)])
def test_the_squared_hinge_with_a_free_intercept_on_many_columns(problem, shape):
    X, y, weights = problem(*shape[:2], density=shape[2], n_classes=2)
    model = LinearSVC(C=0.1, tol=1e-6).fit(X, y, weights)
    slopes = (
        0.2 * weights * (2 * y - 1) * np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
    )
    assert_allclose([slopes.sum(), *(X.T @ slopes - model.coef_[0])], 0, atol=1e-3)


def test_heavy_rows_leave_the_others_fitted(problem):
    X, y, _ = problem(200, 6)
    fits = [
        QuantileRegressor().fit(X, y, 1 + size * (np.arange(200) < 3)).coef_ for size in (1e4, 1e10)
    ]
    assert_allclose(*fits, atol=1e-5)


def test_an_early_end_advises_more_iterations():
    X = np.random.default_rng(0).standard_normal((200, 3))
    with pytest.warns(UserWarning, match="Raise max_iter"):
        LinearSVC(loss="hinge", C=1_000, max_iter=1).fit(X, X @ [1, 2, 3] + X[::-1, 0] > 0)
