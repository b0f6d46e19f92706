"""Promises 5 and 6: units do not matter, and weights are repeated rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.class_weight import compute_sample_weight


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1.7e9), (1e-200, 0), (1e200, 0)]
)
def test_units_of_columns(subject, scale, shift):
    X, y = subject.numbers()
    assert_allclose(subject.fit_output(X * scale + shift, y), subject.fit_output(X, y), rtol=1e-9)


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1.7e9), (1e-100, 0), (1e100, 0)]
)
def test_units_of_the_target(subject, scale, shift):
    if subject.classifies:
        pytest.skip("for regressors")
    X, y = subject.numbers()
    assert_allclose(
        (subject.fit_output(X, y * scale + shift) - shift) / scale,
        subject.fit_output(X, y),
        atol=1e-5,
    )


@pytest.mark.parametrize(
    "times",
    [
        1.7e9 + 10.0 * np.arange(6),
        1_700_000_000_000_000_000 + np.arange(6),
        np.uint64(2**64 - 6) + np.arange(6, dtype=np.uint64),
        np.datetime64("2024-01-01", "ns") + np.arange(6),
    ],
)
def test_close_times_stay_apart(subject, times):
    X, y = np.repeat(times, 30)[:, None], np.repeat([0, 0, 0, 1, 1, 1], 30)
    model = subject.make().fit(X, y)
    assert_array_equal(model.predict(X) > 0.5, y)
    assert_array_equal(model.predict(X[89:91]) > 0.5, [0, 1])


@pytest.mark.parametrize("n_rows", [60, 1500])
def test_integer_weights_equal_repeated_and_dropped_rows(subject, n_rows):
    X, y = subject.table(n_rows)
    weights = np.random.default_rng(1).integers(0, 5, n_rows)
    if subject.kind.__name__ == "AdaBoostRegressor":
        # It always draws rows at random, so only dropping them can match.
        weights = np.minimum(weights, 1)
    rows, params = (
        np.repeat(np.arange(n_rows), weights),
        {"min_samples_leaf": 1, "bootstrap": False},
    )
    weighted = subject.make(**params).fit(X, y, sample_weight=weights)
    repeated = subject.make(**params).fit(X.iloc[rows], y[rows])
    assert_allclose(subject.output(weighted, X), subject.output(repeated, X), rtol=1e-9)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_unit_of_weights_does_not_matter(subject, scale):
    X, y = subject.numbers()
    weights = np.random.default_rng(1).random(len(y)) + 0.1
    expected = subject.fit_output(X, y, sample_weight=weights)
    assert_allclose(subject.fit_output(X, y, sample_weight=weights * scale), expected, rtol=1e-7)


def test_class_weights_are_sample_weights(subject):
    if not subject.classifies:
        pytest.skip("for classifiers")
    X, y = subject.numbers()
    for class_weight in ("balanced", {0: 3, 2: 0.5}):
        expected = subject.fit_output(X, y, sample_weight=compute_sample_weight(class_weight, y))
        assert_allclose(
            subject.make(class_weight=class_weight).fit(X, y).predict_proba(X), expected, rtol=1e-9
        )


def test_a_class_of_weight_zero_is_as_good_as_absent(subject):
    if not subject.classifies:
        pytest.skip("for classifiers")
    y = np.repeat([3, 7, 9], 30)
    X = y[:, None] + np.random.default_rng(0).random((90, 2))
    assert_array_equal(subject.make().fit(X, y, sample_weight=y != 3).predict(X[30:]), y[30:])
