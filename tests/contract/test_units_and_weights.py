"""Promises 5 and 6: units do not matter, and weights are repeated rows."""

import ironfit
import numpy as np
import pytest
from ironfit._input.targets import class_weights
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.utils.class_weight import compute_sample_weight
from subjects import new


def penalty_in_units(subject, column_unit, target_unit):
    """The parameters that keep a penalty the same when the units change."""
    name = subject.kind.__name__
    if name in ("Lasso", "ElasticNet", "ElasticNetCV"):
        return {"alpha": column_unit * target_unit, "l1_ratio": 1.0}
    if name == "SVR":
        return {"C": 100 * target_unit, "epsilon": 0.1 * target_unit}
    if name.startswith("Ridge"):
        return {"alpha": column_unit**2, "alphas": column_unit**2 * np.array([1, 1e3, 1e6])}
    return {"C": column_unit**-2, "Cs": column_unit**-2 * np.array([1e-4, 1e-2, 1])}


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1.7e9), (1e-200, 0), (1e200, 0)]
)
@pytest.mark.only(of=lambda subject: not (subject.wraps_a_penalty or subject.is_discrete))
def test_units_of_columns(subject, scale, shift):
    X, y = subject.numbers()
    if subject.takes_tables:
        found, expected = subject.fit_output(X * scale + shift, y), subject.fit_output(X, y)
        # A mean near 1.7e9 is rounded to 2e-7, and the columns' deviation is 30.
        assert_allclose(found, expected, rtol=1e-9, atol=0 if subject.is_tree else 1e-8)
    elif subject.kind is ironfit.KNNImputer and 1e-140 < scale < 1e140:
        X += np.random.default_rng(0).integers(0, 2**16, X.shape) / 2**16
        X[::7, 1] = np.nan
        assert_allclose(
            (subject.fit_output(X * scale + shift, y) - shift) / scale,
            subject.fit_output(X, y),
            atol=1e-5,
        )
    elif (
        subject.is_network or subject.is_wrapper or subject.kind is ironfit.NonlinearRegressor
    ) and 1e-140 < scale < 1e140:
        # f32 rounds outputs of a few hundred to 3e-5.
        assert_allclose(
            subject.fit_output(X * scale + shift, y),
            subject.fit_output(X, y),
            atol=1e-4 if subject.is_network else 1e-5,
        )
    elif not 1e-140 < scale < 1e140:
        with pytest.raises(ValueError, match=r"Column 0 .* Rescale"):
            subject.make().fit(X * scale, y)
    elif subject.is_kernel or subject.is_neighbors:
        # Whole numbers tie, and rounding would break those ties.
        X += np.random.default_rng(0).integers(0, 2**16, X.shape) / 2**16
        unit = scale if subject.method == "kneighbors" else 1
        assert_allclose(
            subject.fit_output(X * scale + shift, y) / unit, subject.fit_output(X, y), atol=1e-6
        )
    else:
        found = subject.make(**penalty_in_units(subject, scale, 1)).fit(X * scale + shift, y)
        expected = subject.make(**penalty_in_units(subject, 1, 1)).fit(X, y)
        for name in ("scores_",) if subject.method == "transform" else ("coef_",):
            unit = scale if name == "coef_" else 1
            assert_allclose(
                getattr(found, name) * unit, getattr(expected, name), rtol=1e-6, atol=1e-12
            )


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-9, 0), (1e12, 0), (1, 1.7e9), (1e-100, 0), (1e100, 0)]
)
@pytest.mark.only(of=lambda subject: subject.regresses)
def test_units_of_the_target(subject, scale, shift):
    X, y = subject.numbers()
    found = subject.make(**penalty_in_units(subject, 1, scale)).fit(X, y * scale + shift)
    expected = subject.make(**penalty_in_units(subject, 1, 1)).fit(X, y)
    assert_allclose((found.predict(X) - shift) / scale, expected.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    "times",
    [
        1.7e9 + 10.0 * np.arange(6),
        1_700_000_000_000_000_000 + np.arange(6),
        np.uint64(2**64 - 6) + np.arange(6, dtype=np.uint64),
        np.datetime64("2024-01-01", "ns") + np.arange(6).astype("m8[ns]"),
    ],
)
@pytest.mark.only(of=lambda subject: hasattr(subject.kind, "predict") and not subject.is_discrete)
def test_close_times_stay_apart(subject, times):
    X, y = np.repeat(times, 30)[:, None], np.repeat([0, 0, 0, 1, 1, 1], 30)
    model = subject.make(alpha=1e-3) if not subject.is_tree else subject.make()
    if subject.kind is ironfit.NonlinearRegressor:
        if times.dtype.kind in "iu":
            with pytest.raises(ValueError, match="Subtract"):
                model.fit(X, y)
            return
        model = subject.kind("a + b * x")
    if times.dtype.kind == "M" and not subject.takes_tables:
        model = make_pipeline(ironfit.TableEncoder(), model)
    model.fit(X, y)
    assert_array_equal(model.predict(X) > 0.5, y)
    assert_array_equal(model.predict(X[89:91]) > 0.5, [0, 1])


@pytest.mark.parametrize("n_rows", [60, 1500])
@pytest.mark.only(of=lambda subject: subject.takes_weights)
def test_integer_weights_equal_repeated_and_dropped_rows(subject, n_rows):
    X, y = subject.table(n_rows)
    weights = np.random.default_rng(1).integers(0, 5, n_rows)
    if (
        subject.kind.__name__ in ("AdaBoostRegressor", "Balanced", "Perceptron", "RandomizedLasso")
        or subject.is_neighbors
        or subject.is_network
    ):
        # These draw or count rows, so only dropping them can match.
        weights = np.minimum(weights, 1)
    rows, params = (
        np.repeat(np.arange(n_rows), weights),
        # Whole weights often leave a median with a range of answers.
        {"min_samples_leaf": 1, "bootstrap": False, "quantile": 0.4321, "n_components": None},
    )

    def folds(rows):
        is_searched = "cv" in new(subject.kind).get_params() and subject.kind is not ironfit.RidgeCV
        return {"cv": PredefinedSplit(rows % 3)} if is_searched else {}

    weighted = subject.make(**params, **folds(np.arange(n_rows))).fit(X, y, sample_weight=weights)
    repeated = subject.make(**params, **folds(rows)).fit(X.iloc[rows], y[rows])
    tolerances = {"rtol": 1e-9} if subject.is_tree else {"rtol": 1e-6, "atol": 1e-7}
    assert_allclose(subject.output(weighted, X), subject.output(repeated, X), **tolerances)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
@pytest.mark.only(of=lambda subject: subject.takes_weights and not subject.wraps_a_penalty)
def test_the_unit_of_weights_does_not_matter(subject, scale):
    X, y = subject.numbers()
    weights = np.random.default_rng(1).random(len(y)) + 0.1
    expected = subject.fit_output(X, y, sample_weight=weights)
    # These penalties stand against the sum of the weighted loss, not against its mean.
    params = {"C": getattr(subject.make(), "C", 1) / scale, "Cs": np.logspace(-4, 4, 10) / scale}
    if subject.kind.__name__.startswith("Ridge"):
        params = {"alpha": scale, "alphas": scale * np.array([0.1, 1, 10])}
    if subject.is_network:
        params = {"alpha": 1e-4 * scale}
    if subject.is_discrete:
        weights, params = weights * 1e6, {"alpha": 1e6 * scale}
    found = subject.make(**params).fit(X, y, sample_weight=weights * scale)
    assert_allclose(subject.output(found, X), expected, rtol=1e-7)


@pytest.mark.only(of=lambda subject: "class_weight" in new(subject.kind).get_params())
def test_class_weights_are_sample_weights(subject):
    X, y = subject.numbers()
    for class_weight in ("balanced", {0: 3, 2: 0.5}):
        # A kernel's default gamma counts only sample weights.
        model, weights = subject.make(gamma=1e-4), compute_sample_weight(class_weight, y)
        expected = subject.output(model.fit(X, y, sample_weight=weights), X)
        assert_allclose(
            subject.output(subject.make(gamma=1e-4, class_weight=class_weight).fit(X, y), X),
            expected,
            rtol=1e-9,
        )


def test_balanced_weights_are_rounded_once():
    codes = np.random.default_rng(0).integers(7, size=1_000)
    found = class_weights("balanced", np.arange(7), codes, None)
    assert found.tolist() == [1_000 / (7 * count) for count in np.bincount(codes).tolist()]


@pytest.mark.only(of=lambda subject: subject.classifies and not subject.is_discrete)
def test_a_class_of_weight_zero_is_as_good_as_absent(subject):
    y = np.repeat([3, 7, 9], 30)
    X = y[:, None] + np.random.default_rng(0).random((90, 2))
    assert_array_equal(subject.make().fit(X, y, sample_weight=y != 3).predict(X[30:]), y[30:])
