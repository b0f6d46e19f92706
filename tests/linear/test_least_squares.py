"""Least squares against certified values, exact fractions and the pseudo-inverse."""

import pickle
import re
from fractions import Fraction

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from ironfit import LinearRegression, Ridge, RidgeCV
from numpy.testing import assert_allclose
from sklearn import linear_model

DEGREES = {"Norris": 1, "Pontius": 2, "NoInt1": 1, "NoInt2": 1, "Filip": 10, "Longley": 1} | {
    f"Wampler{number}": 5 for number in range(1, 6)
}


def dense(X):
    return X.toarray() if scipy.sparse.issparse(X) else X


def reference(X, y, weights=None, alpha=0.0, intercept=True):
    """The intercept and coefficients of least norm, from NumPy's SVD."""
    X, weights = dense(X), np.ones(len(y)) if weights is None else weights
    means = [np.average(it, axis=0, weights=weights) * intercept for it in (X, y)]
    roots = np.sqrt(weights)
    U, values, V = np.linalg.svd((X - means[0]) * roots[:, None], full_matrices=False)
    gains = np.where(values > 1e-11 * values[0], values / (values**2 + alpha + 1e-300), 0)
    coefficients = V.T @ (gains * (U.T @ ((y - means[1]) * roots)))
    return np.r_[means[1] - means[0] @ coefficients, coefficients]


def terms(model):
    return np.r_[model.intercept_, model.coef_]


@pytest.mark.parametrize("solver", ["auto", "qr", "svd"])
@pytest.mark.parametrize("name", DEGREES)
def test_nist_certified_values(data_file, name, solver):
    lines = data_file(f"nist/lls/{name}.dat").read_text().splitlines()
    certified = np.array([it.split()[1:] for it in lines if re.match(r"\s+B\d", it)], float)
    data = np.loadtxt(lines[60:])
    X = np.hstack([data[:, 1:] ** power for power in range(1, DEGREES[name] + 1)])
    model = LinearRegression(fit_intercept="NoInt" not in name, solver=solver).fit(X, data[:, 0])
    summary = model.summary()
    assert_allclose(summary.coef, certified[:, 0], rtol=1e-7 if name == "Filip" else 1e-11)
    assert_allclose(
        summary.std_err, certified[:, 1], rtol=1e-6, atol=1e-9 * (name[:7] == "Wampler")
    )


def test_columns_in_very_different_units():
    random = np.random.default_rng(0)
    X = random.random((300, 2)) * [5e7, 1]
    assert_allclose(terms(LinearRegression().fit(X, 1 + X @ [2e-7, 5])), [1, 2e-7, 5], rtol=1e-13)


@pytest.mark.parametrize("solver", ["auto", "cholesky", "qr", "svd", "gd"])
@pytest.mark.parametrize("alpha", [0, 2.5])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "shape",
    [
        (3000, 30, None),
        (900, 450, None),
        (20, 50, None),
        (40, 300, None),
        (800, 60, 0.05),
        (50, 400, 0.1),
    ],
)
def test_every_solver_gives_the_pseudo_inverse(problem, shape, intercept, alpha, solver):
    X, y, weights = problem(*shape[:2], density=shape[2])
    model = Ridge(alpha, solver=solver, fit_intercept=intercept, tol=1e-13).fit(X, y, weights)
    assert_allclose(terms(model), reference(X, y, weights, alpha, intercept), atol=1e-8)


@given(
    seed=st.integers(0, 10**6),
    n_rows=st.integers(2, 60),
    rank=st.integers(1, 6),
    solver=st.sampled_from(["auto", "qr", "svd"]),
)
def test_dependent_columns_get_the_least_norm(seed, n_rows, rank, solver):
    random = np.random.default_rng(seed)
    X = random.integers(-9, 9, (n_rows, rank)) @ random.integers(-2, 3, (rank, 8)) + 100.0
    y = random.standard_normal(n_rows)
    model = LinearRegression(solver=solver).fit(X, y)
    assert_allclose(terms(model), reference(X, y), atol=1e-8)
    assert model.rank_ == np.linalg.matrix_rank(X - X[0])


def test_one_hot_columns_beside_other_units_stay_on_the_fast_path():
    random = np.random.default_rng(0)
    level, time, tiny = (
        random.integers(0, 3, 5000),
        1.7e9 + 1e8 * random.random(5000),
        1e-9 * random.random(5000),
    )
    X = np.c_[time, np.eye(3)[level], tiny, np.full(5000, 0.1)]
    model = LinearRegression().fit(X, X @ [1e-8, -1, 0, 1, 2e9, 0])
    assert (model.solver_, model.rank_) == ("cholesky", 4)
    assert_allclose(model.coef_ * [1e8, 1, 1, 1, 1e-9, 1], [1, -1, 0, 1, 2, 0], atol=1e-11)


def test_a_sum_that_differs_only_by_rounding_counts_as_dependent():
    random = np.random.default_rng(0)
    start, length = 1.7e9 + 1e3 * random.random(500), random.random(500)
    model = LinearRegression().fit(
        np.c_[start, length, start + length], random.standard_normal(500)
    )
    assert model.rank_ == 2
    assert np.abs(model.coef_).max() < 1


def test_a_column_that_differs_only_slightly_is_used():
    random = np.random.default_rng(0)
    first, change = random.standard_normal((2, 500))
    X = np.c_[first, first + 1e-8 * change]
    model = LinearRegression().fit(X, X[:, 1] - X[:, 0])
    assert model.solver_ == "qr"
    assert_allclose(model.coef_, [-1, 1], rtol=1e-9)


def test_repeated_rows_of_a_wide_table(problem):
    X, y, _ = problem(30, 300)
    X[1] = X[0]
    assert_allclose(terms(LinearRegression().fit(X, y)), reference(X, y), atol=1e-9)


@pytest.mark.parametrize("alpha", [0, 1e-3, 30])
@pytest.mark.parametrize("extra", [None, "empty", "twin", "near twin", "time"])
@pytest.mark.parametrize("density", [0.01, 0.035])
def test_a_sparse_table_iterates_only_to_the_direct_answer(problem, extra, alpha, density):
    X, y, weights = problem(4_000, 600, density=density)
    first, noise = dense(X[:, [0]]), np.random.default_rng(0).standard_normal((4_000, 1))
    columns = {
        None: first[:, :0],
        "empty": 0 * first,
        "twin": first,
        "near twin": first * (1 + 1e-4 * noise),
        "time": 1.7e9 + np.arange(4_000.0)[:, None],
    }
    X = scipy.sparse.hstack([X, columns[extra]], format="csr")
    model = (Ridge(alpha) if alpha else LinearRegression()).fit(X, y, weights)
    assert_allclose(model.coef_, reference(X, y, weights, alpha)[1:], rtol=1e-6, atol=1e-8)
    if extra is None:
        assert model.solver_ == "gd"
    if not alpha:
        assert model.rank_ == 600 + (extra in ("near twin", "time"))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("is_weighted", [True, False])
@pytest.mark.parametrize("density", [0.01, 0.035])
def test_an_iterated_fit_can_be_continued_and_summarised(problem, intercept, is_weighted, density):
    X, y, weights = problem(4_100, 600, density=density)
    weights = np.ceil(weights) if is_weighted else np.ones(len(y))
    found, exact = (
        LinearRegression(fit_intercept=intercept).fit(it[:4_000], y[:4_000], weights[:4_000])
        for it in (X, dense(X))
    )
    assert found.solver_ == "gd"
    assert_allclose(found.summary().std_err, exact.summary().std_err, rtol=1e-8)
    found.partial_fit(X[4_000:], y[4_000:], weights[4_000:])
    assert_allclose(terms(found), reference(X, y, weights, intercept=intercept), atol=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("alpha", "solver"), [(30, "gd"), (1e-4, "cholesky")])
def test_a_wide_sparse_ridge_iterates_only_to_the_direct_answer(problem, alpha, solver, intercept):
    X, y, weights = problem(700, 900, density=0.01)
    X = scipy.sparse.hstack([X, X[:, :3], 0 * X[:, :1]], format="csr")
    found, exact = (
        Ridge(alpha, fit_intercept=intercept).fit(it, y, weights) for it in (X, dense(X))
    )
    assert (found.solver_, found.rank_) == (solver, exact.rank_)
    assert_allclose(terms(found), reference(X, y, weights, alpha, intercept), atol=1e-9)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
@pytest.mark.parametrize("shape", [(700, 900), (3_000, 600)])
@pytest.mark.parametrize("solver", ["auto", "gd"])
def test_iterating_does_not_depend_on_the_units(problem, solver, shape, unit):
    X, y, _ = problem(*shape, density=0.01)
    alpha = 30 * max(unit, 1) ** 2
    found = Ridge(alpha, solver=solver, tol=1e-12).fit(X * unit, y * unit)
    expected = reference(X, y, alpha=alpha / unit / unit)[1:]
    assert found.solver_ == "gd"
    assert_allclose(found.coef_, expected, atol=1e-9 * np.abs(expected).max())


def test_a_wide_sparse_table_with_a_far_off_column_is_factored(problem):
    X, y, weights = problem(700, 900, density=0.01)
    X, weights[0] = scipy.sparse.hstack([X, 1e6 * (np.arange(700) > 0)[:, None]], "csr"), 1e-12
    assert Ridge(30).fit(X, y, weights).solver_ != "gd"


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, 3])
@pytest.mark.parametrize("spread", [0, 3])
def test_partial_fit_on_far_more_columns_than_rows(problem, spread, alpha, intercept):
    X, y, weights = problem(60, 500)
    X = X * 10 ** np.random.default_rng(0).uniform(-spread, spread, 500)
    X[40:50], X[:, 7] = X[:10], 2
    model = (Ridge(alpha) if alpha else LinearRegression()).set_params(fit_intercept=intercept)
    for rows in np.split(np.arange(60), [1, 25]):
        model.partial_fit(X[rows], y[rows], weights[rows])
    expected = reference(X, y, weights, alpha, intercept)
    assert_allclose(terms(model), expected, atol=1e-8 * np.abs(expected).max())


@pytest.mark.parametrize("shape", [(30, 300), (30, 40), (60, 40)])
@pytest.mark.parametrize("offset", [0, 1e6, 1e9])
def test_partial_fit_of_equal_rows_beside_which_the_penalty_is_tiny(offset, shape):
    random, copies = np.random.default_rng(0), shape[0] // 15
    distinct = 1e4 * random.standard_normal((15, shape[1])) + offset
    X, y = np.tile(distinct, (copies, 1)), random.standard_normal(shape[0])
    left, values, right = np.linalg.svd(distinct, full_matrices=False)
    means = y.reshape(copies, 15).mean(axis=0)
    expected = means @ left / (values + 1 / (copies * values)) @ right
    model = Ridge(fit_intercept=False).partial_fit(X[:20], y[:20]).partial_fit(X[20:], y[20:])
    assert_allclose(model.coef_, expected, atol=1e-8 * abs(expected).max())


def test_single_rows_add_up_to_a_direction_that_each_leaves_too_faint():
    random, ticks = np.random.default_rng(0), np.arange(40.0)
    plain = random.standard_normal((40, 4))
    X, y = np.c_[1.7e18 + 256 * ticks, plain, 1e6 * random.random(40)], ticks + plain @ [1, 2, 3, 4]
    model = Ridge()
    for row in range(40):
        model.partial_fit(X[[row]], y[[row]])
    assert_allclose(model.coef_, Ridge().fit(X - X[0], y).coef_, rtol=1e-6)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("units", [[1e9], [1e-9], [1e9, 1e6, 1e-6], np.logspace(-5, 5, 60)])
def test_least_norm_among_many_dependent_columns_of_odd_units(units, seed):
    random = np.random.default_rng(seed)
    X, y = random.standard_normal((12, 60)), random.standard_normal(12)
    X[:, : len(units)] *= units
    model = LinearRegression(fit_intercept=False)
    model.partial_fit(X[:5], y[:5]).partial_fit(X[5:], y[5:])
    # Xᵀ(XXᵀ)⁻¹y, by elimination in exact fractions.
    rows, targets = (np.vectorize(Fraction)(it) for it in (X, y))
    system = np.c_[rows @ rows.T, targets]
    for at in range(len(y)):
        pivot = system[at] / system[at, at]
        system -= np.outer(system[:, at], pivot)
        system[at] = pivot
    assert_allclose(model.coef_, (system[:, -1] @ rows).astype(float), atol=1e-12)
    assert_allclose(model.predict(X), y, atol=1e-12)


def test_a_vast_sparse_table_with_a_time_column(problem):
    X, y, _ = problem(12_000, 2_500, density=0.002)
    time = np.arange(12_000.0)
    X, y = scipy.sparse.hstack([X, (1.7e9 + time)[:, None]], format="csr"), y + 1e-3 * time
    found, exact = Ridge(tol=1e-10).fit(X, y), Ridge(solver="cholesky").fit(X, y)
    assert found.solver_ == "gd"
    assert_allclose(found.coef_, exact.coef_, atol=1e-6)
    assert_allclose(found.coef_[-1], 1e-3, rtol=0.01)


@pytest.mark.parametrize("shape", [(200, 9), (30, 250)])
def test_several_targets_with_their_own_penalties(problem, shape):
    X, y, weights = problem(*shape)
    Y, alphas = np.c_[y, X[:, 1] ** 2, -y], [1, 1, 30]
    model = Ridge(alphas).fit(X, Y, weights)
    expected = [
        reference(X, target, weights, alpha) for target, alpha in zip(Y.T, alphas, strict=True)
    ]
    assert_allclose(np.c_[model.intercept_, model.coef_], expected, atol=1e-10)
    assert LinearRegression().fit(X, Y[:, :1]).predict(X).shape == (len(y), 1)


@pytest.mark.parametrize("shape", [(200, 25), (3000, 150), (250, 300)])
def test_positive_equals_non_negative_least_squares(problem, shape):
    X, y, _ = problem(*shape)
    model = LinearRegression(positive=True).fit(X, y)
    assert_allclose(model.coef_, scipy.optimize.nnls(X - X.mean(0), y - y.mean())[0], atol=1e-8)


@pytest.mark.parametrize(
    "model", [LinearRegression(), Ridge(3), Ridge(3, fit_intercept=False), Ridge(positive=True)]
)
@pytest.mark.parametrize("first_call", ["fit", "partial_fit"])
def test_partial_fit_equals_fit(problem, model, first_call):
    X, y, weights = problem(400, 6)
    X = np.c_[X, X[:, 0] + X[:, 1], np.arange(400) > 300]
    Y, whole = np.c_[y, y**2], pickle.loads(pickle.dumps(model))
    streamed = getattr(pickle.loads(pickle.dumps(model)), first_call)(X[:3], Y[:3], weights[:3])
    for rows in (slice(3, 4), slice(4, 150), slice(150, None)):
        streamed = pickle.loads(pickle.dumps(streamed)).partial_fit(
            scipy.sparse.csr_array(X[rows]), Y[rows], weights[rows]
        )
    assert_allclose(streamed.predict(X), whole.fit(X, Y, weights).predict(X), atol=1e-8)
    assert_allclose(streamed.coef_, whole.coef_, atol=1e-8)


def test_partial_fit_keeps_the_digits_of_qr():
    x = np.linspace(0, 20, 2000)
    X, model = x[:, None] ** np.arange(1, 8), LinearRegression()
    for rows in np.array_split(np.arange(2000), 7):
        model.partial_fit(X[rows], 1 + X[rows].sum(axis=1))
    assert_allclose(terms(model), 1, rtol=1e-5)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "shape", [(40, 7, None), (15, 30, None), (25, 220, None), (60, 20, 0.1), (25, 220, 0.1)]
)
def test_leave_one_out_equals_refitting(problem, shape, intercept):
    X, y, weights = problem(*shape[:2], density=shape[2])
    alphas, rows = [1e-3, 1, 50], np.arange(len(y))
    model = RidgeCV(alphas, store_cv_results=True, fit_intercept=intercept).fit(X, y, weights)

    def error(row, alpha):
        fit = reference(X[rows != row], y[rows != row], weights[rows != row], alpha, intercept)
        return (y[row] - fit[0] - dense(X)[row] @ fit[1:]) ** 2

    errors = np.array([[error(row, alpha) for alpha in alphas] for row in rows])
    assert_allclose(model.cv_results_, errors, rtol=1e-6, atol=1e-10)
    means = np.average(errors, axis=0, weights=weights)
    assert (model.alpha_, model.best_score_) == (
        alphas[means.argmin()],
        pytest.approx(-means.min()),
    )
    assert_allclose(terms(model), reference(X, y, weights, model.alpha_, intercept), atol=1e-8)


@pytest.mark.parametrize("count", [1, 3, 30])
@pytest.mark.parametrize("shape", [(400, 150, 0.03), (150, 120, None), (60, 300, None)])
def test_leave_one_out_is_the_same_for_few_penalties_and_many(problem, shape, count):
    X, y, _ = problem(*shape[:2], density=shape[2])
    Y, alphas = np.c_[y, np.sin(y)], np.logspace(-1, 3, count)
    ours = RidgeCV(alphas, store_cv_results=True).fit(X, Y)
    theirs = linear_model.RidgeCV(alphas, store_cv_results=True).fit(dense(X), Y)
    assert_allclose(ours.cv_results_, theirs.cv_results_, rtol=1e-6, atol=1e-10)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)


def test_leave_one_out_with_a_column_in_a_huge_unit(problem):
    X, y, _ = problem(60, 5)
    errors = [
        RidgeCV(store_cv_results=True).fit(X * [unit, 1, 1, 1, 1], y).cv_results_
        for unit in (1e6, 1e15)
    ]
    assert_allclose(*errors, rtol=1e-8)


@pytest.mark.parametrize(
    "params",
    [
        {"scoring": "neg_mean_absolute_error"},
        {"cv": 4},
        {"alpha_per_target": True},
        {"scoring": "r2", "alpha_per_target": True},
    ],
)
def test_ridge_cv_chooses_as_scikit_learn_does(problem, params):
    X, y, _ = problem(60, 20)
    Y, alphas = np.c_[y, np.sin(7 * y)], np.logspace(-2, 4, 13)
    ours, theirs = (kind(alphas, **params).fit(X, Y) for kind in (RidgeCV, linear_model.RidgeCV))
    for name in ("alpha_", "best_score_", "coef_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)


def test_very_large_integers_keep_their_origin():
    X = 2**60 + np.arange(9)[:, None]
    assert_allclose(terms(LinearRegression().fit(X, np.arange(9))), [-(2.0**60), 1])
    assert_allclose(LinearRegression(fit_intercept=False).fit(X, np.ones(9)).coef_, 2.0**-60)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i4"])
@pytest.mark.parametrize("shape", [(33, 3), (2_100, 21)])
def test_rows_and_columns_predict_the_same_bits(problem, shape, dtype):
    X, y, _ = problem(*shape)
    model, X = LinearRegression().fit(X, y), np.ascontiguousarray(10 * X, dtype)
    assert (model.predict(np.asfortranarray(X)) == model.predict(X)).all()
    with pytest.raises(ValueError, match=r"Column 2 .*NaN"):
        model.predict(np.asfortranarray(np.r_[X, [[0, 0, np.nan, *X[0, 3:]]]]))


@pytest.mark.parametrize("kind", [LinearRegression, Ridge])
@pytest.mark.parametrize("span", [3e7, 3e9])
def test_iteration_goes_on_when_one_column_explains_nearly_all(kind, span):
    random = np.random.default_rng(0)
    causes = scipy.sparse.random_array((3000, 200), density=0.03, rng=0)
    start = 1.7e9 + random.uniform(0, span, 3000)
    end = start + causes @ random.normal(0, 10, 200) + random.normal(size=3000)
    X = scipy.sparse.hstack([causes, start[:, None]]).tocsr()
    found, exact = kind(solver="gd").fit(X, end), kind(solver="qr").fit(X, end)
    assert_allclose(found.coef_, exact.coef_, atol=0.01)
