"""The minimiser, against NIST's certified values, SciPy and optimality conditions."""

import warnings

import nist
import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from ironfit import curve_fit, least_squares
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

T = np.linspace(0, 5, 60)
NOISE = np.random.default_rng(0).standard_normal(60)
TIGHT = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15}


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def opaque(function):
    return lambda x, *p: function(x, *np.array(p, float))


@pytest.fixture(scope="module")
def problems(data_file):
    found = [nist.read(path) for path in sorted(data_file("nist/nls").iterdir())]
    assert len(found) == 27
    return found


@pytest.mark.parametrize("route", ["formula", "traced", "callback"])
def test_all_of_nist_from_both_starts(problems, route):
    for it in problems:
        model = {"formula": it.formula, "traced": it.function, "callback": opaque(it.function)}
        for start in it.starts:
            p0 = {f"b{at + 1}": value for at, value in enumerate(start)}
            fit = curve_fit(model[route], it.x, it.y, p0)
            assert fit.route == route
            assert nist.digits(fit.x, it.certified) >= 6, it.name
            assert nist.digits(fit.stderr, it.errors) >= 4 or it.name == "Lanczos1", it.name


def test_perturbed_starts_succeed_as_often_as_with_scipy(problems):
    ours, theirs = (
        nist.count_perturbed(problems, it, 6) for it in (curve_fit, scipy.optimize.curve_fit)
    )
    assert ours >= theirs > 50


@pytest.mark.parametrize("method", ["lm", "gauss-newton", "gradient-descent"])
def test_every_rule_descends_to_the_same_minimum(method):
    y = decay(T, 3, 1.3, 0.5) + 0.05 * NOISE
    fit = curve_fit(decay, T, y, [1, 1, 0], method=method, max_nfev=10**5)
    assert_allclose(fit.x, scipy.optimize.curve_fit(decay, T, y, [1, 1, 0], **TIGHT)[0], rtol=1e-5)
    assert (np.diff(fit.history) <= 1e-13 * fit.cost).all()
    assert_allclose(
        fit.history[[0, -1]], [0.5 * ((decay(T, *it) - y) ** 2).sum() for it in ([1, 1, 0], fit.x)]
    )
    assert len(fit.history) == fit.n_iter + 1


def test_a_singular_system_stops_gauss_newton_but_not_lm():
    with pytest.warns(ConvergenceWarning, match="singular"):
        assert curve_fit("a * b * x", T, 6 * T, method="gauss-newton").status == "singular"
    with pytest.warns(ConvergenceWarning, match=r"cannot determine \['a', 'b'\]"):
        fit = curve_fit("a * b * x + c", T, 6 * T + NOISE)
    line = curve_fit("a * x + c", T, 6 * T + NOISE)
    assert_allclose([fit.x[0] * fit.x[1], fit.stderr[2]], [line.x[0], line.stderr[1]])
    assert np.isinf(fit.stderr[:2]).all()
    assert_allclose(fit.predict(T, 0.9), line.predict(T, 0.9))


@pytest.mark.parametrize("loss", ["huber", "soft_l1", "cauchy"])
def test_robust_losses_match_scipy(loss):
    y = decay(T, 3, 1.3, 0.5) + 0.05 * NOISE + 4 * (np.arange(60) % 9 == 4)
    settings = {"fun": lambda p: decay(T, *p) - y, "x0": [2, 1, 0.3], "loss": loss, "f_scale": 0.1}
    expected = scipy.optimize.least_squares(**settings, **TIGHT)
    for fit in (
        least_squares(**settings),
        curve_fit(decay, T, y, [2, 1, 0.3], loss=loss, f_scale=0.1),
    ):
        assert_allclose([*fit.x, fit.cost], [*expected.x, expected.cost], rtol=1e-6)


@given(seed=st.integers(0, 10**6), size=st.integers(1, 8))
def test_bounded_linear_problems_match_an_exact_solver(seed, size):
    random = np.random.default_rng(seed)
    A = random.standard_normal((12, size)) + random.standard_normal((12, 1))
    b, low, high = 3 * random.standard_normal(12), -random.random(size), random.random(size)

    def residuals(x):
        assert ((low <= x) & (x <= high)).all()
        return A @ x - b

    start = np.where(random.random(size) < 0.3, low, 0)
    expected = scipy.optimize.lsq_linear(A, b, (low, high), "bvls", 1e-14).x
    assert_allclose(
        least_squares(residuals, start, lambda _: A, (low, high), ftol=0).x, expected, atol=1e-8
    )
    # Finite differences of a large residual resolve less.
    assert_allclose(least_squares(residuals, start, None, (low, high)).x, expected, atol=1e-5)


@pytest.mark.parametrize("wrap", [lambda it: it, opaque])
class TestUnits:
    def test_a_tiny_amplitude_with_bounds(self, wrap):
        model = wrap(lambda t, a, k: a * np.exp(-k * t))
        assert_allclose(
            curve_fit(model, T, 5e-9 * np.exp(-0.7 * T), (2e-9, 2), bounds=(0, np.inf)).x,
            (5e-9, 0.7),
        )

    @pytest.mark.parametrize(
        ("x_unit", "y_unit"), [(1e-9, 1e12), (1e12, 1e-9), (1e-60, 1e-60), (1, 1e15)]
    )
    def test_rescaling_rescales_the_result(self, wrap, x_unit, y_unit):
        y, units = decay(T, 3, 1.3, 0.5) + 0.05 * NOISE, np.array([y_unit, 1 / x_unit, y_unit])
        plain, scaled = (
            curve_fit(decay, T, y, [1, 1, 0]),
            curve_fit(wrap(decay), T * x_unit, y * y_unit, units * [1, 1, 0]),
        )
        assert_allclose(
            [scaled.x / units, scaled.stderr / units], [plain.x, plain.stderr], rtol=1e-6
        )

    @pytest.mark.parametrize("y_unit", [1e-12, 1e4, 1e12])
    def test_a_start_in_the_wrong_units(self, wrap, y_unit):
        fit = curve_fit(wrap(decay), T, y_unit * decay(T, 3, 1.3, 0.5), [1, 1, 1])
        assert_allclose(fit.x, [3 * y_unit, 1.3, 0.5 * y_unit])

    def test_a_peak_at_a_unix_time(self, wrap):
        def peak(t, a, centre, width):
            return a * np.exp(-(((t - centre) / width) ** 2))

        y = peak(T, 2, 2.2, 0.8) + 0.02 * NOISE
        plain, late = (
            curve_fit(peak, T, y, [1, 2, 1]),
            curve_fit(wrap(peak), T + 1.7e9, y, [1, 1.7e9 + 2, 1]),
        )
        assert_allclose(late.x - [0, 1.7e9, 0], plain.x, atol=1e-5)
        assert_allclose(late.stderr, plain.stderr, rtol=1e-4)

    def test_a_step_into_nan_is_shrunk(self, wrap):
        fit = curve_fit(wrap(lambda x, a, b: a * np.log(x - b)), T, 2 * np.log(T + 0.01), [1, -4])
        assert_allclose(fit.x, [2, -0.01])

    def test_infinite_and_undefined_derivatives(self, wrap):
        assert_allclose(
            curve_fit(wrap(lambda x, a, b: a * x**b), T, 2 * T**0.7, [1, 1]).x, [2, 0.7]
        )
        assert_allclose(curve_fit(wrap(lambda x, k: np.sqrt(k * x)), T, np.sqrt(3 * T), [0]).x, [3])


def test_residuals_in_float32_get_steps_that_they_can_feel():
    x = T.astype("f4")
    assert_allclose(
        least_squares(lambda p: p.astype("f4")[0] * x + p.astype("f4")[1] - (3 * x + 4), [1, 0]).x,
        [3, 4],
        rtol=1e-5,
    )


def test_a_jacobian_and_arguments_are_passed_on():
    def jacobian(p, y, *, x):
        return np.c_[np.exp(-p[1] * x), -p[0] * x * np.exp(-p[1] * x), np.ones(60)]

    y = decay(T, 3, 1.3, 0.5) + 0.05 * NOISE
    settings = {
        "fun": lambda p, y, *, x: decay(x, *p) - y,
        "x0": [1, 1, 0],
        "args": (y,),
        "kwargs": {"x": T},
    }
    for fit in least_squares(jac=jacobian, **settings), least_squares(**settings):
        assert_allclose(fit.jac, jacobian(fit.x, y, x=T), atol=1e-8)
        assert_allclose(fit.fun, decay(T, *fit.x) - y)
        assert_allclose(fit.cov, scipy.optimize.curve_fit(decay, T, y, fit.x)[1], rtol=1e-5)
    with pytest.warns(ConvergenceWarning, match="jac may be wrong"):
        least_squares(jac=lambda *a, **k: -jacobian(*a, **k), **settings)


def test_minima_where_the_jacobian_is_singular_or_short():
    assert abs(least_squares(lambda x: x**2 + 1, [3]).x[0]) < 1e-4
    assert abs(least_squares(lambda x: x[0] ** 2 + x[1] * x[2] - 7, [1, 1, 1]).fun[0]) < 1e-12

    def powell(x):
        return [x[0] + 10 * x[1], x[2] - x[3], (x[1] - 2 * x[2]) ** 2, (x[0] - x[3]) ** 2]

    assert abs(least_squares(powell, [3, -1, 0, 1]).x).max() < 1e-6


@pytest.mark.parametrize("error", [ZeroDivisionError("mine"), KeyboardInterrupt()])
def test_an_exception_reaches_the_caller_unchanged(error):
    def failing(x, k):
        if k > 1.1:
            raise error
        return k * x

    for call in (
        lambda: least_squares(lambda p: failing(T, p[0]) - 3 * T, 1),
        lambda: curve_fit(failing, T, 3 * T),
    ):
        with pytest.raises(type(error)) as caught:
            call()
        assert caught.value is error


@pytest.mark.parametrize(
    ("message", "fun", "options"),
    [
        ("not finite at the start", lambda x: np.log(-x), {}),
        ("returned None", lambda x: None, {}),
        ("no residuals", lambda x: [], {}),
        ("complex", lambda x: 1j * x, {}),
        ("returned 3 values", lambda x: x if x[0] == 1 else np.ones(3), {}),
        ("jac returned shape", lambda x: x, {"jac": lambda x: np.ones(3)}),
        ("within its bounds", lambda x: x, {"bounds": (2, 3)}),
        ("low one", lambda x: x, {"bounds": (3, 0)}),
        ("method", lambda x: x, {"method": "newton"}),
    ],
)
def test_bad_input_is_named(message, fun, options):
    with pytest.raises((ValueError, TypeError), match=message):
        least_squares(fun, [1, 1], **options)


def test_intervals_and_bands_hold_their_level_also_under_a_robust_loss():
    random, truth = np.random.default_rng(0), np.array([3, 1.3, 0.5])
    for loss, noise in (
        ("linear", random.standard_normal((400, 60))),
        ("huber", random.standard_t(2, (400, 60))),
    ):
        with warnings.catch_warnings(action="ignore"):
            fits = [
                curve_fit(decay, T, decay(T, *truth) + 0.05 * it, truth, loss=loss, f_scale=0.07)
                for it in noise
            ]
        low, high = np.array([fit.conf_int(0.9) for fit in fits]).T
        assert_allclose(((truth > low.T) & (truth < high.T)).mean(axis=0), 0.9, atol=0.05)
        _, low, high = np.array([fit.predict(2.0, 0.9) for fit in fits]).T
        assert_allclose(
            ((low < decay(2, *truth)) & (decay(2, *truth) < high)).mean(), 0.9, atol=0.05
        )


def test_a_scale_far_below_the_residuals_gives_no_false_precision():
    with pytest.warns(UserWarning, match="f_scale"):
        fit = curve_fit(decay, T, 1e6 * (decay(T, 3, 1.3, 0.5) + 0.05 * NOISE), loss="huber")
    assert np.isinf(fit.stderr).all()


@pytest.mark.parametrize(
    ("formula", "start"),
    [("a * a * x + b", [0, 0]), ("hypot(a * x, b)", [1, 0]), ("a * x ** b", [0, 0])],
)
def test_a_start_without_a_slope_is_left(formula, start):
    y = eval(formula, {"a": 2, "b": 0.5, "x": T, "hypot": np.hypot})
    assert_allclose(np.abs(curve_fit(formula, T, y, start).x), [2, 0.5])
