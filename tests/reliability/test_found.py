"""Faults that the generated data once revealed."""

import ironfit
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog


@pytest.mark.parametrize("weights", [None, [1, 0.5], [1, 1e-30]])
def test_a_round_that_draws_no_row_is_explained(weights):
    X = [[0.0], [1.0]]
    model = ironfit.GradientBoostingClassifier(subsample=0.3, random_state=0)
    model.fit(X, [0, 1], weights)
    assert_allclose(model.explain(X).sum(axis=1), model.decision_function(X))


def test_a_stored_nan_is_a_missing_category():
    X, y = np.array([[0, 1], [np.nan, 2], [1, 0], [1, 2]]), [0, 0, 1, 1]
    dense, sparse = (
        ironfit.CategoricalNB().fit(it, y).predict_proba(it)
        for it in (X, scipy.sparse.csr_array(X))
    )
    assert_array_equal(sparse, dense)


@pytest.mark.parametrize("kind", [ironfit.GaussianNB, ironfit.MultinomialNB])
def test_a_column_that_only_rows_of_negligible_weight_have(kind):
    X = np.array([[1, np.nan], [5, np.nan], [2, 1e100], [6, 3e100], [7, 8e100]])
    model = kind().fit(X, [0, 1, 0, 1, 1], [1, 1, 1e-30, 1e-30, 1e-30])
    assert np.isfinite(model.predict_proba(X)).all()


def test_weights_too_small_for_float64_are_named():
    with pytest.raises(ValueError, match=r"sample_weight.*Rescale"):
        ironfit.LogisticRegression().fit([[0], [1]], [0, 1], [1e-310] * 2)


def test_probabilities_sum_to_one_far_from_the_training_rows():
    model = ironfit.LogisticRegression().fit([[0], [0], [1]], [0, 1, 2])
    model.coef_ = np.array([[1.0], [1.0], [-1.0]])
    model.intercept_ = np.zeros(3)
    assert_allclose(model.predict_proba([[1e18]]), [[0.5, 0.5, 0]], atol=1e-15)


def test_a_curve_is_not_predicted_where_it_is_undefined():
    model = ironfit.NonlinearRegressor("a * log(x0)").fit([[1], [2], [4]], [0, 1, 2])
    with pytest.raises(ValueError, match="undefined at row 1"):
        model.predict([[3], [-3]])


def test_features_of_a_kernel_that_overflow_are_not_blamed_on_a_column():
    X = np.zeros((300, 7))
    X[:, 0] = np.r_[np.full(299, 1e-9), 1e60]
    model = ironfit.KernelLogisticRegression(kernel="linear", n_components=4, random_state=0)
    with pytest.raises(ValueError, match="kernel's values"):
        model.fit(X, np.arange(300) % 2)


def test_a_formula_that_is_not_valid_text_is_named():
    with pytest.raises(ValueError, match="formula is not valid text"):
        ironfit.curve_fit("a * \ud800", [1, 2], [1, 2])


def test_an_interval_that_overflows_is_an_error():
    model = ironfit.LinearRegression().fit([[0], [1e-40], [3e-40]], [0, 2, 3])
    with pytest.raises(ValueError, match="overflows"):
        model.predict_interval([[1e129]])


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_a_standard_error_whose_square_is_out_of_range(unit):
    x, y = np.random.default_rng(0).standard_normal((2, 30))
    plain = ironfit.curve_fit("a + b * x", x, y, [1, 1])
    scaled = ironfit.curve_fit("a + b * x", x / unit, y * unit, [unit, unit * unit])
    assert_allclose(scaled.stderr, plain.stderr * [unit, unit * unit], rtol=1e-6)
    assert_allclose(scaled.cov[0, 1], plain.cov[0, 1] * unit**3, rtol=1e-6)
    assert scaled.cov[1, 1] == (np.inf if unit > 1 else 0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(40))
def test_a_quantile_of_targets_that_span_a_hundred_orders_of_magnitude(seed):
    random = np.random.default_rng(seed)
    X = 0.7 * (random.random((30, 3)) < 0.5)[:, random.integers(0, 3, 37)]
    y = 10 ** random.uniform(13, 127, 30) * random.choice([1, 1, -1], 30)
    terms = np.c_[np.ones(30), X, np.eye(30), -np.eye(30)]
    costs, bounds = np.repeat([0, 1], [38, 60]), [(None, None)] * 38 + [(0, None)] * 60
    least = linprog(costs, A_eq=terms, b_eq=y / abs(y).max(), bounds=bounds).fun
    residuals = y - ironfit.QuantileRegressor().fit(X, y).predict(X)
    assert abs(residuals).sum() / abs(y).max() == pytest.approx(least, abs=1e-5)


@pytest.mark.parametrize("unit", [1, 1e-20, 1e-130, 1e20])
@pytest.mark.parametrize("ulps", [9, 13, 40, 3000])
@pytest.mark.parametrize("twins", ["all", "real", "near"])
def test_columns_that_vary_by_little_more_than_rounding_spoil_no_fit(unit, ulps, twins):
    for seed in range(10):
        random = np.random.default_rng(seed)
        real, noise = random.standard_normal((60, 2)), random.standard_normal(60)
        faint = 1 + 2.0**-52 * random.integers(0, ulps, (60, 36))
        X = np.tile(np.c_[real * [unit, 1], faint[:, 0]], 12)
        if twins == "real":
            X[:, 2::3] = faint[:, :12]
        if twins == "near":
            X *= faint
        y = real.sum(axis=1) + 0.1 * noise
        residuals = y - ironfit.LinearRegression().fit(X, y).predict(X)
        assert np.linalg.norm(residuals) < 0.2 * np.linalg.norm(noise)


@pytest.mark.parametrize("solver", ["auto", "svd"])
def test_a_unix_time_beside_a_repeated_column(solver):
    for seed in range(200):
        random = np.random.default_rng(seed)
        X, y = random.integers(0, 3, (40, 5))[:, [0, 1, 2, 3, 4, 0]], random.standard_normal(40)
        expected = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ y
        model = ironfit.LinearRegression(solver=solver).fit(X + np.eye(6)[4] * 1.7e9, y)
        assert_allclose(model.coef_, expected, atol=1e-6)
