"""A column that varies only by rounding is a constant, to every model that rescales columns."""

import numpy as np
import pytest
import scipy.sparse
from ironfit import (
    Lasso,
    LinearRegression,
    LogisticRegression,
    Perceptron,
    QuantileRegressor,
    TableEncoder,
)
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier


def tables(n_rows, n_columns, density):
    """With a rounded constant, with an exact one, and a target."""
    random = np.random.default_rng(0)
    exact = scipy.sparse.random_array((n_rows, n_columns), density=density, rng=0).toarray()
    exact[:, 1] = 0.3
    rounded = exact.copy()
    rounded[:, 1] = random.choice([0.3, 0.1 + 0.2], n_rows)
    return rounded, exact, exact @ random.normal(size=n_columns) + random.normal(size=n_rows)


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(solver="gd"),
        Lasso(alpha=1e-30),
        QuantileRegressor(),
        LogisticRegression(C=np.inf),
        Perceptron(random_state=0),
    ],
    ids=repr,
)
def test_it_gets_no_coefficient(model, form):
    rounded, exact, y = tables(600, 20, 0.1)
    y = y > np.median(y) if is_classifier(model) else y
    found, expected = clone(model).fit(form(rounded), y), clone(model).fit(form(exact), y)
    assert not found.coef_[..., 1].any()
    assert_allclose(found.coef_, expected.coef_, atol=1e-9)


def test_sparse_least_squares_leaves_it_out_of_the_rank():
    rounded, exact, y = tables(5000, 1000, 0.008)
    found = LinearRegression().fit(scipy.sparse.csr_array(rounded), y)
    expected = LinearRegression().fit(exact, y)
    assert found.rank_ == 999
    assert_allclose(found.summary().std_err, expected.summary().std_err, rtol=1e-6)


def test_the_encoder_does_not_scale_it_up():
    rounded, exact, _ = tables(100, 3, 1)
    assert not TableEncoder().fit(rounded).transform(exact + 1e-4)[:, 1].any()


def test_a_zero_that_a_sparse_table_leaves_out_is_no_rounding():
    X, _, y = tables(600, 4, 1)
    X[[7, 500], 1] = 0
    found = LinearRegression().fit(scipy.sparse.csr_array(X), y)
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(600)]), y)[0]
    assert_allclose(found.coef_, expected[:-1])
