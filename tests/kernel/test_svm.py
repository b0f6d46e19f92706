"""The SVM, against its optimality conditions in f64 and against LIBSVM."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from ironfit import SVC, SVR
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import cross_val_score

KERNELS = [
    {"kernel": "rbf"},
    {"kernel": "linear"},
    {"kernel": "poly", "coef0": 1},
    {"kernel": "sigmoid", "gamma": 0.005},
]


def kernel_of(model, X):
    params = {"gamma": model.gamma_, "degree": model.degree, "coef0": model.coef0}
    return pairwise_kernels(X, metric=model.kernel, filter_params=True, **params)


def assert_optimal(model, K, y, weights):
    """Returns the dual objective. `y` is ±1 for classes."""
    beta, epsilon = np.zeros(len(y)), getattr(model, "epsilon", 0)
    beta[model.support_] = model.dual_coef_[0]
    high, low = model.C * weights, -model.C * weights
    if isinstance(model, SVC):
        high, low = high * (y > 0), low * (y < 0)
    assert ((low * (1 + 1e-14) <= beta) & (beta <= high * (1 + 1e-14))).all()
    assert abs(beta.sum()) < 1e-9 * model.C
    residuals = y - K @ beta - model.intercept_
    gains = (residuals - np.where(beta >= 0, epsilon, -epsilon))[beta < high - 1e-12 * model.C]
    losses = (residuals - np.where(beta > 0, epsilon, -epsilon))[beta > low + 1e-12 * model.C]
    assert gains.max(initial=0) - losses.min(initial=0) <= model.tol + 1e-9
    return y @ beta - epsilon * np.abs(beta).sum() - beta @ K @ beta / 2


@pytest.mark.parametrize(
    "options", [{}, {"cache_size": 0.01}, {"cache_size": 0.01, "shrinking": False}]
)
@pytest.mark.parametrize("params", KERNELS)
@pytest.mark.parametrize("density", [None, 0.1])
@pytest.mark.parametrize("kind", [SVC, SVR])
def test_optimality_and_libsvms_objective(problem, kind, density, params, options):
    X, y, weights = problem(900, 30 if density else 6, density=density, n_classes=2 * (kind is SVC))
    model = kind(C=2, **params, **options).fit(X, y, weights)
    K, targets = kernel_of(model, X), 2 * y - 1 if kind is SVC else y
    ours = assert_optimal(model, K, targets, weights)
    theirs = getattr(svm, kind.__name__)(C=2, kernel="precomputed", tol=1e-5).fit(K, y, weights)
    beta, own = theirs.dual_coef_[0], theirs.support_
    best = (
        targets[own] @ beta - theirs.epsilon * np.abs(beta).sum() - beta @ K[own][:, own] @ beta / 2
    )
    assert ours == pytest.approx(best, rel=1e-5)
    decide = getattr(model, "decision_function", model.predict)
    assert_allclose(
        decide(X), K[:, model.support_] @ model.dual_coef_[0] + model.intercept_, atol=1e-9
    )


@pytest.mark.parametrize(("n_columns", "cache_size", "C"), [(4, 1, 1000), (200, 6, 10)])
def test_a_large_c_and_a_cache_that_overflows(problem, n_columns, cache_size, C):
    X, y, weights = problem(2_000, n_columns, n_classes=2)
    model = SVC(C=C, cache_size=cache_size).fit(X, y, weights)
    assert_optimal(model, kernel_of(model, X), 2 * y - 1, weights)


@given(
    seed=st.integers(0, 10**6),
    n_rows=st.integers(2, 200),
    C=st.floats(1e-3, 100),
    epsilon=st.floats(0, 2),
)
def test_ties_and_repeated_rows(seed, n_rows, C, epsilon):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, 3, (n_rows, 2)), random.integers(0, 4, n_rows)
    model = SVR(C=C, epsilon=epsilon).fit(X, y)
    assert_optimal(model, kernel_of(model, X), y, np.ones(n_rows))


# Between close classes a linear machine is flat, and its support vectors are not unique.
@pytest.mark.parametrize(
    ("n_classes", "kernel"), [(2, "rbf"), (6, "rbf"), (2, "linear"), (3, "linear")]
)
def test_attributes_are_scikit_learns(problem, n_classes, kernel):
    X, y, _ = problem(300, 5, n_classes=n_classes)
    params = {"kernel": kernel, "tol": 1e-8, "class_weight": {1: 2}}
    ours, theirs = (kind(**params).fit(X, y) for kind in (SVC, svm.SVC))
    for name in ("support_", "support_vectors_", "n_support_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    for name in ("dual_coef_", "intercept_", *["coef_"] * (kernel == "linear")):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=2e-3)
    for options in (
        {"break_ties": True},
        {"break_ties": False},
        {"decision_function_shape": "ovo"},
    ):
        ours.set_params(**options), theirs.set_params(**options)
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
        assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("kind", [SVC, SVR])
def test_a_precomputed_kernel_and_either_form_of_query(problem, kind):
    X, y, weights = problem(150, 40, density=0.1, n_classes=3)
    weights[:20], K = 0, rbf_kernel(X, gamma=0.1)
    direct = kind(gamma=0.1, tol=1e-9).fit(X, y, weights)
    model = kind(kernel="precomputed", tol=1e-9).fit(K, y, weights)
    assert_allclose(model.predict(K[:70]), direct.predict(X[:70].toarray()), atol=1e-7)
    assert_array_equal(model.support_, direct.support_)
    assert (direct.support_vectors_ != X[direct.support_]).nnz == 0
    assert_allclose(cross_val_score(model, K, y), cross_val_score(direct, X, y), atol=1e-7)
    with pytest.raises(ValueError, match="square"):
        model.fit(K[:, :9], y)


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_near_rows_in_clusters_that_are_far_apart(convert):
    random = np.random.default_rng(0)
    X = np.c_[
        random.integers(0, 3, 200) * 1e9 + random.random(200),
        random.random(200),
        np.zeros((200, 20)),
    ]
    y = np.sin(5 * X[:, 0])
    model = SVR(gamma=4).fit(convert(X), y)
    assert_optimal(model, np.exp(-4 * cdist(X, X, "sqeuclidean")), y, np.ones(200))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_calibrated_and_decide_the_prediction(problem, n_classes):
    X, y, _ = problem(1_500, 5, n_classes=n_classes)
    model = SVC(probability=True, random_state=0).fit(X[:500], y[:500])
    chances = model.predict_proba(X[500:])
    assert_array_equal(model.predict(X[500:]), chances.argmax(axis=1))
    assert_allclose(chances.sum(axis=1), 1)
    assert log_loss(y[500:], chances) < 0.72 * np.log(n_classes)
    assert abs(chances.max(axis=1).mean() - model.score(X[500:], y[500:])) < 0.05
    assert not hasattr(SVC().fit(X, y), "predict_proba")


def test_probabilities_from_very_few_rows_agree_with_the_classes():
    X, y = [[0], [1], [5], [6], [10]], [0, 0, 1, 1, 2]
    assert SVC(probability=True, C=10, random_state=0).fit(X[:4], y[:4]).score(X[:4], y[:4]) == 1
    assert np.isfinite(SVC(probability=True, random_state=0).fit(X, y).predict_proba(X)).all()


def test_an_ill_scaled_polynomial_ends_and_says_why():
    random = np.random.default_rng(0)
    X, y = random.standard_normal((40, 2)) + np.array([37, 2020]), np.arange(40) % 2
    with pytest.warns(ConvergenceWarning, match="scale"):
        SVC(kernel="poly", gamma="auto").fit(X, y)


def test_a_hard_margin_that_cannot_exist_warns():
    with pytest.warns(ConvergenceWarning, match="large C"):
        SVC(C=np.inf).fit([[0], [0], [1]], [0, 1, 1])


def test_probabilities_of_classes_with_two_rows():
    random, y = np.random.default_rng(3), np.repeat(np.arange(10), 2)
    X = 10 * random.standard_normal((10, 5))[y] + 0.1 * random.standard_normal((20, 5))
    assert SVC(probability=True, random_state=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("n_classes", [2, 7])
def test_one_hot_columns_match_libsvm_and_a_lone_row_matches_its_batch(kernel, n_classes):
    random = np.random.default_rng(0)
    codes = random.integers(0, 12, (1_500, 5))
    X = np.eye(12)[codes].reshape(len(codes), -1)
    y = (codes[:, 0] + random.integers(0, 3, len(codes))) % n_classes
    settings = {"kernel": kernel, "tol": 1e-7, "C": 0.1, "decision_function_shape": "ovo"}
    model = SVC(**settings).fit(X, y)
    found = model.decision_function(X[:50])
    expected = svm.SVC(**settings).fit(X, y).decision_function(X[:50])
    assert_allclose(found, expected, atol=1e-4)
    for row in range(50):
        assert (model.decision_function(X[row : row + 1])[0] == found[row]).all()
