"""Logistic regression, against its optimality conditions and scikit-learn."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from ironfit import LogisticRegression, LogisticRegressionCV
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer, log_loss


def objective(model, X, y, weights=None):
    w, ratio = model.coef_, model.l1_ratio
    loss = log_loss(y, model.predict_proba(X), sample_weight=weights, normalize=False)
    return loss + (ratio * np.abs(w).sum() + (1 - ratio) * (w**2).sum() / 2) / model.C


def assert_optimal(model, X, y, weights, tolerance):
    errors = (model.predict_proba(X) - np.eye(len(model.classes_))[y]) * weights[:, None]
    errors, w = errors[:, -len(model.coef_) :], model.coef_
    pulls, bound = -(X.T @ errors).T - (1 - model.l1_ratio) * w / model.C, model.l1_ratio / model.C
    assert_allclose(pulls[w != 0], bound * np.sign(w[w != 0]), atol=tolerance)
    assert np.abs(pulls).max() <= bound + tolerance
    assert np.abs(errors.sum(axis=0)).max() <= tolerance


@pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs", "gd"])
@pytest.mark.parametrize(("C", "l1_ratio"), [(np.inf, 0), (0.5, 0), (0.1, 1), (0.2, 0.5)])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("density", [None, 0.15])
def test_optimality_conditions(problem, density, n_classes, C, l1_ratio, solver):
    X, y, weights = problem(1_500, 12, density=density, n_classes=n_classes)
    model = LogisticRegression(C=C, l1_ratio=l1_ratio, solver=solver, tol=1e-8).fit(X, y, weights)
    assert_optimal(model, X, y, weights, 1e-3 if solver == "gd" else 1e-7)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(
    "shape",
    [
        (40_000, 20, None, 2),
        (30_000, 10, None, 3),
        (900, 300, None, 20),
        (3_000, 8_000, 0.003, 2),
        (2_000, 6_000, 0.003, 3),
    ],
)
def test_larger_problems(problem, shape, l1_ratio):
    X, y, weights = problem(*shape[:2], density=shape[2], n_classes=shape[3])
    model = LogisticRegression(C=0.3, l1_ratio=l1_ratio, tol=1e-7).fit(X, y, weights)
    assert_optimal(model, X, y, weights, 2e-3)
    default = LogisticRegression(C=0.3, l1_ratio=l1_ratio).fit(X, y, weights)
    assert objective(default, X, y, weights) <= objective(model, X, y, weights) * (1 + 2e-6)


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits, load_iris])
def test_unscaled_real_data_reaches_scikit_learns_best(load):
    X, y = load(return_X_y=True)
    theirs = linear_model.LogisticRegression(C=1, solver="newton-cholesky", tol=1e-10).fit(X, y)
    assert objective(LogisticRegression().fit(X, y), X, y) <= objective(theirs, X, y) * (1 + 1e-7)


@pytest.mark.parametrize("solver", ["auto", "newton", "gd", "sgd"])
@pytest.mark.parametrize("zeros", [0, 30])
def test_a_unix_time_changes_no_slope(solver, zeros):
    random = np.random.default_rng(0)
    X = np.c_[random.standard_normal(500), random.integers(0, 10**4, 500)]
    y = X[:, 0] + X[:, 1] / 1e4 + random.logistic(size=500) > 0
    shifted = scipy.sparse.csr_array(np.c_[X + np.array([0, 1.7e9]), np.zeros((500, zeros))])
    model = LogisticRegression(solver=solver, tol=1e-7, random_state=0)
    expected = LogisticRegression().fit(X, y).coef_
    assert_allclose(
        model.fit(shifted, y).coef_[:, :2], expected, rtol=0.1 if solver == "sgd" else 1e-5
    )


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(("density", "n_classes"), [(None, 2), (None, 3), (0.05, 2)])
def test_stochastic_descent_and_streams_come_close(problem, density, n_classes, l1_ratio):
    X, y, _ = problem(20_000, 40, density=density, n_classes=n_classes)
    X, params = X * 1e4, {"C": 1e-5 if l1_ratio else 1e-9, "l1_ratio": l1_ratio, "random_state": 0}
    best = objective(LogisticRegression(**params).fit(X, y), X, y)
    assert objective(LogisticRegression(solver="sgd", **params).fit(X, y), X, y) < 1.002 * best
    model = LogisticRegression(**params)
    for rows in np.array_split(np.arange(20_000), 20):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], y[rows], range(n_classes))))
    assert objective(model, X, y) < 1.02 * best


def test_a_few_more_rows_barely_move_a_full_fit(problem):
    X, y, _ = problem(5_000, 5, n_classes=2)
    model = LogisticRegression(random_state=0).fit(X, y)
    before = model.predict_proba(X)
    assert_allclose(model.partial_fit(X[y == 0][:5], [0] * 5).predict_proba(X), before, atol=0.05)
    with pytest.raises(ValueError, match="class 7"):
        model.partial_fit(X[:1], [7])


@pytest.mark.parametrize("kind", ["complete", "quasi", "one class of three"])
def test_separation_is_named(problem, kind):
    X, y, _ = problem(300, 3, n_classes=2)
    if kind == "complete":
        y = X[:, 0] > X[0, 0]
    elif kind == "quasi":
        X[:, 2] = (y == 1) & (np.arange(300) < 8)
    else:
        X, y = load_iris(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="Perfect separation"):
        model = LogisticRegression(penalty=None).fit(X, y)
    assert model.score(X, y) > 0.8
    with pytest.raises(ValueError, match="led by"):
        model.summary()


def test_penalty_is_another_name_for_the_ratio(problem):
    X, y, _ = problem(200, 9, n_classes=2)
    named = LogisticRegression("l1", C=0.1, solver="liblinear").fit(X, y)
    assert_allclose(named.coef_, LogisticRegression(C=0.1, l1_ratio=1).fit(X, y).coef_)
    with pytest.raises(ValueError, match="contradicts"):
        LogisticRegression("l2", l1_ratio=0.5).fit(X, y)


def test_warm_starts_and_too_few_iterations(problem):
    X, y, _ = problem(300, 9, n_classes=3)
    model = LogisticRegression(max_iter=2, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model.fit(X, y)
    cold = LogisticRegression().fit(X, y)
    assert model.set_params(max_iter=100).fit(X, y).n_iter_ == cold.n_iter_ - 2
    assert_allclose(model.coef_, cold.coef_, atol=1e-7)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("scoring", [None, "accuracy"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_cross_validation(problem, n_classes, scoring, refit, legacy):
    X, y, _ = problem(200, 15, n_classes=n_classes)
    shared = {
        "Cs": [1e-3, 0.1, 1, 30],
        "refit": refit,
        "use_legacy_attributes": legacy,
        "l1_ratios": [0],
        "tol": 1e-10,
    }
    ours = LogisticRegressionCV(scoring=scoring, **shared).fit(X, y)
    theirs = linear_model.LogisticRegressionCV(
        scoring=scoring or "neg_log_loss", solver="newton-cholesky", **shared
    ).fit(X, y)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    for name in ("C_", "scores_", "coef_", "intercept_", "coefs_paths_"):
        found, expected = getattr(ours, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        assert_allclose(found, expected, atol=1e-6, err_msg=name, strict=True)


@pytest.mark.parametrize("C", [1e3, 1e4])
def test_a_weak_l1_penalty_on_separable_classes(C):
    X, y = load_digits(return_X_y=True)
    model = LogisticRegression(C=C, l1_ratio=1, tol=1e-6).fit(X[:600], y[:600])
    assert_optimal(model, X[:600], y[:600], np.ones(600), 0.01 / C)


@pytest.mark.parametrize("load", [load_breast_cancer, load_iris])
def test_a_warm_start_from_rows_in_other_units(load):
    X, y = load(return_X_y=True)
    for other in (X + 100, X * 10):
        warm = LogisticRegression(warm_start=True).fit(X, y).fit(other, y)
        assert_allclose(
            objective(warm, other, y), objective(LogisticRegression().fit(other, y), other, y)
        )


def test_coefficients_can_be_assigned(problem):
    X, y, _ = problem(100, 3, n_classes=2)
    model = LogisticRegression().fit(X, y)
    model.coef_, model.intercept_ = [[1, 2, 3]], [4]
    assert_allclose(model.decision_function(X), X @ [1, 2, 3] + 4)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("has_twins", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_wide_fit_is_the_optimum(problem, n_classes, has_twins, intercept):
    X, y, weights = problem(60, 600, n_classes=n_classes)
    X = X + 3
    if has_twins:
        X[1] = X[0]
    model = LogisticRegression(C=0.1, fit_intercept=intercept, tol=1e-8).fit(X, y, weights)
    errors = (np.eye(n_classes)[y] - model.predict_proba(X))[:, -len(model.coef_) :]
    slopes = 0.1 * weights[:, None] * errors
    assert_allclose(slopes.T @ X, model.coef_, atol=1e-6)
    assert_allclose(intercept * slopes.sum(axis=0), 0, atol=1e-6)


@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
def test_a_wide_fit_of_dependent_rows_equals_that_of_a_sparse_table(problem, C, unit):
    X, y, _ = problem(40, 600, n_classes=2)
    X, y = unit * np.r_[X, (X[:20] + X[20:]) / 2], np.r_[y, y[:20]]
    dense, sparse = (
        LogisticRegression(C=C, tol=1e-10, max_iter=1000).fit(it, y)
        for it in (X, scipy.sparse.csr_array(X))
    )
    assert_allclose(dense.predict_proba(X), sparse.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(("alpha", "C"), [(4, 0.25), (0, np.inf)])
def test_alpha_is_one_over_c(problem, alpha, C):
    X, y, _ = problem(200, 3, n_classes=2)
    found, expected = LogisticRegression(alpha=alpha), LogisticRegression(C=C)
    assert_allclose(found.fit(X, y).coef_, expected.fit(X, y).coef_)
    with pytest.raises(ValueError, match="not both"):
        LogisticRegression(alpha=alpha, C=C).fit(X, y)


@pytest.mark.skipif(
    "alphas" not in linear_model.LogisticRegressionCV().get_params(), reason="scikit-learn 1.10"
)
@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("alphas", [4, [100, 10, 1, 0.03]])
def test_cross_validation_over_alphas(problem, alphas, refit):
    X, y, _ = problem(200, 15, n_classes=3)
    shared = {"alphas": alphas, "refit": refit, "l1_ratios": [0], "tol": 1e-10}
    ours = LogisticRegressionCV(**shared).fit(X, y)
    theirs = linear_model.LogisticRegressionCV(
        scoring="neg_log_loss", solver="newton-cholesky", **shared
    ).fit(X, y)
    for name in ("alpha_", "alphas_", "l1_ratio_", "scores_", "coef_"):
        found, expected = getattr(ours, name), getattr(theirs, name)
        assert np.shape(found) == np.shape(expected)
        assert_allclose(found, expected, atol=1e-6, err_msg=name)
    with pytest.raises(ValueError, match="not both"):
        LogisticRegressionCV(alphas=alphas, Cs=3).fit(X, y)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_log_loss_by_name_is_the_scorers(problem, class_weight):
    X, y, _ = problem(200, 5, n_classes=3)
    # The scorer limits what one such row can cost.
    X[1] *= -1_000
    model = LogisticRegressionCV(Cs=3, class_weight=class_weight, use_legacy_attributes=False)
    named, called = (
        model.set_params(scoring=it).fit(X, y, np.arange(200) % 4).scores_
        for it in ("neg_log_loss", get_scorer("neg_log_loss"))
    )
    assert_allclose(named, called, rtol=1e-10)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_far_off_row_does_not_choose_the_penalty(problem, n_classes):
    X, y, _ = problem(400, 5, n_classes=n_classes)
    X[1] *= -1e5
    default, scored = (
        LogisticRegressionCV(scoring=it, use_legacy_attributes=False).fit(X, y, np.arange(400) % 4)
        for it in (None, get_scorer("neg_log_loss"))
    )
    assert_allclose(default.scores_, scored.scores_, rtol=1e-6)
    assert default.C_ == scored.C_ > 1e-3
