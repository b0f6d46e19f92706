"""Kernel logistic regression, against its optimality conditions."""

import numpy as np
import pytest
from ironfit import KernelLogisticRegression, LogisticRegression
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine, make_moons
from sklearn.metrics.pairwise import pairwise_kernels


@pytest.mark.parametrize("kernel", ["rbf", "poly", "precomputed"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("density", [None, 0.1])
def test_scores_are_the_kernel_times_the_errors(problem, density, n_classes, kernel):
    X, y, weights = problem(200, 20 if density else 4, density=density, n_classes=n_classes)
    K = pairwise_kernels(X, metric=kernel.replace("precomputed", "rbf"), gamma=0.2)
    X = K if kernel == "precomputed" else X
    model = KernelLogisticRegression(C=3, kernel=kernel, gamma=0.2, coef0=1, tol=1e-8).fit(
        X, y, weights
    )
    scores = model.decision_function(X).reshape(200, -1)
    errors = (
        3
        * weights[:, None]
        * (np.eye(n_classes)[y] - model.predict_proba(X))[:, -scores.shape[1] :]
    )
    assert_allclose(np.ptp(scores - K @ errors, axis=0), 0, atol=1e-4)
    assert_allclose(errors.sum(axis=0), 0, atol=1e-5)


def test_a_linear_kernel_is_logistic_regression():
    X, y = load_wine(return_X_y=True)
    expected = LogisticRegression().fit(X, y).predict_proba(X)
    assert_allclose(
        KernelLogisticRegression(kernel="linear").fit(X, y).predict_proba(X), expected, atol=1e-10
    )
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    general = KernelLogisticRegression(kernel="poly", degree=1, gamma=1, tol=1e-8).fit(X, y)
    assert_allclose(
        general.predict_proba(X), LogisticRegression().fit(X, y).predict_proba(X), atol=1e-6
    )


def test_a_basis_comes_close_to_the_exact_model():
    X, y = make_moons(600, noise=0.3, random_state=0)
    exact = KernelLogisticRegression().fit(X, y).predict_proba(X)
    assert_allclose(
        KernelLogisticRegression(n_components=100, random_state=0).fit(X, y).predict_proba(X),
        exact,
        atol=0.01,
    )
    assert KernelLogisticRegression(kernel="sigmoid", gamma=0.3).fit(X, y).score(X, y) > 0.8


def test_too_many_rows_name_the_remedy():
    X = np.arange(2e6)[:, None]
    with pytest.raises(ValueError, match=r"n_components.*GB"):
        KernelLogisticRegression().fit(X, X[:, 0] > 5)


def test_a_kernel_too_large_to_resolve_is_refused():
    X = np.random.default_rng(0).standard_normal((100, 2)) * [2e4, 1]
    with pytest.raises(ValueError, match="Rescale X"):
        KernelLogisticRegression(kernel="poly", gamma="auto").fit(X, X[:, 1] > 0)
