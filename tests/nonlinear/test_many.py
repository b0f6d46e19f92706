"""Many curves at once, against one at a time; and the estimator."""

import math
import pickle

import ironfit
import numpy as np
import pandas as pd
import pytest
from ironfit import NonlinearRegressor, curve_fit, curve_fit_many
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

RANDOM = np.random.default_rng(0)
X = np.sort(RANDOM.uniform(0, 4, (30, 25)))
TRUTH = RANDOM.uniform(1, 2, (30, 2))
NOISE = 0.02 * RANDOM.standard_normal(X.shape)


def decay(x, a, k):
    return a * np.exp(-k * x)


def opaque(x, a, k):
    return decay(x, float(a), k)


def centred(x, a, k):
    return decay(x - x.min(), a, k)


@pytest.mark.parametrize("model", ["a * exp(-k * x)", decay, opaque, centred])
@pytest.mark.parametrize("is_shared", [True, False])
@pytest.mark.parametrize("p0", [None, TRUTH, {"a": TRUTH[:, 0], "k": 1}])
def test_each_curve_equals_its_own_fit(model, is_shared, p0):
    x, sigma = np.tile(X[0], (30, 1)) if is_shared else X, 1 + X
    Y = np.where(np.abs(NOISE) > 0.03, np.nan, decay(x, *TRUTH.T[..., None]) + NOISE)
    fits = curve_fit_many(model, x[0] if is_shared else x, Y, p0, sigma)
    each = [
        curve_fit(model, *it, TRUTH[0], own, nan_policy="omit")
        for *it, own in zip(x, Y, sigma, strict=True)
    ]
    for name in "x", "cov", "stderr", "cost", "dof":
        assert_allclose(getattr(fits, name), [getattr(it, name) for it in each], rtol=1e-6)
    assert_allclose(fits.conf_int()[4], each[4].conf_int(), rtol=1e-6)
    assert_allclose(fits.predict(X[0])[4], each[4].predict(X[0]), rtol=1e-6)


@pytest.mark.parametrize("model", [decay, opaque])
def test_a_bad_curve_does_not_stop_the_others(model):
    x, Y, p0 = X.copy(), decay(X, *TRUTH.T[..., None]), np.ones((30, 2))
    Y[0], Y[1, 3], p0[2], x[3, 5:] = np.nan, np.inf, np.nan, np.nan
    with pytest.warns(ConvergenceWarning, match="27 converged"):
        fits = curve_fit_many(model, x, Y, p0)
    assert fits.status[:3].tolist() == ["too few points", "not finite", "not finite"]
    assert np.isnan(fits.x[:3]).all()
    assert_allclose(fits.x[3:], TRUTH[3:])


def test_threads_and_frames_do_not_change_the_bits():
    Y = np.tile(decay(X, *TRUTH.T[..., None]) + NOISE, (20, 1))
    x = np.tile(X, (20, 1))
    expected = curve_fit_many(decay, x, Y, n_jobs=1).x
    assert_array_equal(
        curve_fit_many(decay, pd.DataFrame(x), pd.DataFrame(Y), n_jobs=2).x, expected
    )
    assert_array_equal(
        curve_fit_many(lambda x, a, k: decay(x["t"], a, k), {"t": x}, np.asfortranarray(Y)).x,
        expected,
    )


FRAME = pd.DataFrame({"dose": X[0], "t": X[1, ::-1]})
TARGET = FRAME["dose"] * decay(FRAME["t"], 2, 0.7)


@pytest.mark.parametrize(
    "model", ["dose * a * exp(-k * t)", lambda X, a, k: X["dose"] * decay(X.t, a, k)]
)
def test_the_estimator_is_saved_without_its_function(model, tmp_path):
    regressor = NonlinearRegressor(model, {"a": 1, "k": 1})
    assert ironfit.evaluate(regressor, FRAME, TARGET).mean == pytest.approx(1)
    ironfit.save(regressor.fit(FRAME, TARGET), tmp_path / "model")
    loaded = ironfit.load(tmp_path / "model")
    assert_allclose(loaded.predict(FRAME[["t", "dose"]]), TARGET)
    assert repr(loaded.summary()) == repr(regressor.summary())


def test_an_estimator_that_needs_its_function_pickles_but_is_not_saved(tmp_path):
    regressor = NonlinearRegressor(opaque).fit(FRAME[["t"]], decay(FRAME["t"], 2, 0.7))
    assert_allclose(pickle.loads(pickle.dumps(regressor)).predict(FRAME), decay(FRAME["t"], 2, 0.7))
    with pytest.raises(TypeError, match=r"function at model\.model"):
        ironfit.save(regressor, tmp_path / "model")


@pytest.mark.parametrize(
    "damage",
    [
        (b'"exp"', b'"system"'),
        (b'"column", 0', b'"column", 7'),
        (b'"names": [', b'"names": ["z", '),
    ],
)
def test_a_damaged_expression_is_refused(damage):
    state = NonlinearRegressor("a * exp(-k * x)").fit(X[:1].T, decay(X[0], 2, 1)).__getstate__()
    state["fitted"]["model"] = state["fitted"]["model"].replace(*damage)
    with pytest.raises(ValueError, match="damaged"):
        NonlinearRegressor("").__setstate__(state)


def test_a_function_that_raises_for_one_curve_does_not_stop_the_others():
    Y = decay(X[0], 1, np.array([[2], [-1], [3]]))
    with pytest.warns(ConvergenceWarning, match="curve 1 .*expected a nonnegative input"):
        fits = curve_fit_many(lambda x, a, k: decay(x, a, math.sqrt(k) ** 2), X[0], Y)
    assert fits.success.tolist() == [True, False, True]
    with pytest.raises(NameError):
        curve_fit_many(lambda x, a: eval("misspelt"), X[0], Y)
