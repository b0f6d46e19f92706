"""Formulas and traced functions, against NumPy and numerical derivatives."""

import functools
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.optimize
import scipy.special
from hypothesis import given
from hypothesis import strategies as st
from ironfit import curve_fit
from ironfit._nonlinear.graph import FUNCTIONS
from ironfit._nonlinear.model import read_model
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

X = np.linspace(0.1, 0.9, 41)
NOISE = 0.01 * np.random.default_rng(0).standard_normal(41)
Y = 3 * np.exp(-2 * X) + 0.5 + NOISE
NAMESPACE = {name: getattr(np, name, None) or getattr(scipy.special, name) for name in FUNCTIONS}


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def check_values_and_derivatives(formula):
    def function(x, a, b):
        return eval(formula, NAMESPACE, {"x": x, "a": a, "b": b})

    at = np.array([0.6137, 0.3291])
    slopes = [(function(X, *(at + it)) - function(X, *(at - it))) / 2e-6 for it in 1e-6 * np.eye(2)]
    for model in formula, function:
        read = read_model(model, X, X.shape, {"a": 1, "b": 1}, {})[0]
        assert read.route != "callback"
        found = read.evaluate(X, at, True)
        assert_allclose(found[:, 2], function(X, *at), rtol=1e-12, atol=1e-13)
        assert_allclose(found[:, :2].T, slopes, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function(name):
    arguments = ["a * x + b - 0.2", "b + x / 2 * a", "a + x / 9"][
        : FUNCTIONS[name].__code__.co_argcount
    ]
    check_values_and_derivatives(f"{name}({', '.join(arguments)})")


def combined(parts):
    unary = st.sampled_from(
        [
            "sin({})",
            "-({})",
            "tanh({})",
            "({}) ** 2",
            "({}) ** 3",
            "(2 + ({}) ** 2) ** -3",
            "(1 + ({}) ** 2) ** b",
        ]
    )
    binary = st.sampled_from(
        [
            "({}) + ({})",
            "({}) - ({})",
            "({}) * ({})",
            "({}) / (2 + cos({}))",
            "where((x > 0.3) & ~(x >= 0.71), {}, {})",
        ]
    )
    return st.builds(str.format, unary, parts) | st.builds(str.format, binary, parts, parts)


@given(st.recursive(st.sampled_from(["a", "b", "x", "0.5", "1.0"]), combined, max_leaves=8))
def test_random_expressions(formula):
    check_values_and_derivatives(f"({formula}) + a * b * x")


@given(st.text("ax12.e+-*/%()<>=,[]_ if", max_size=14))
def test_any_text_compiles_or_gets_a_value_error(text):
    try:
        model = read_model(text, X, X.shape, None, {})[0]
    except ValueError as error:
        message = str(error)
    else:
        message = "formula"
        assert model.evaluate(X, np.ones(len(model.names)), False).shape == (41, 1)
    assert "formula" in message


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a * exp(-kk * x)", "unknown name 'kk'"),
        ("a * bessel(x)", "unknown function 'bessel'"),
        ("a * x ^ 2", r"'\*\*'"),
        ("y = a * x", "right side"),
        ("x", "does not use"),
        ("exp(a, x)", "takes 1"),
        ("a.real * x", "cannot contain"),
        ("open('file') + a", "unknown function"),
        ("[a for a in x]", "cannot contain"),
        ("a" + " + x" * 3000, "limit is 10000"),
        ("a" + "+x" * 300, "200 deep"),
        ("-" * 9000 + "a", "200 deep"),
        ("9**9**9**9 * a", "not finite"),
    ],
    ids=lambda it: it[:20],
)
def test_a_bad_formula_is_named(formula, message):
    with pytest.raises(ValueError, match=message):
        curve_fit(formula, X, Y, {"a": 1})


def in_place(x, a, k, c):
    y = np.zeros(len(x))
    x *= -k
    y += a * np.exp(x)
    return y + c


def aliased(x, a, k, c):
    y = total = np.exp(-k * x) * a
    total += c
    return y


def guarded(x, a, k, c):
    try:
        return decay(x, a, k if k > 0 else 0, c)
    except TypeError:
        # Equal to the other branch only at the start.
        return decay(x, a, 1, c + 0 * k)


class Callable:
    def __call__(self, x, a, k, c):
        return decay(x, a, k, c)


@pytest.mark.parametrize(
    ("route", "function"),
    [
        ("traced", decay),
        ("traced", Callable()),
        ("traced", functools.partial(lambda unit, x, a, k, c: decay(unit * x, a, k, c), 1)),
        ("traced", lambda x, *p: np.polyval([p[0], p[2]], np.exp(-p[1] * x))),
        ("traced", lambda x, a, k, c, unit=1: decay(unit * np.asarray(x), a, k, c)),
        ("traced", lambda x, a, k, c: decay(X - x.mean() + X.mean(), a, k, c)),
        ("traced", lambda x, a, k, c: np.where(x < 0, np.sqrt(-a), decay(x, a, k, c))),
        ("traced", in_place),
        ("callback", aliased),
        ("callback", guarded),
        ("callback", lambda x, a, k, c: decay(x, a, k, c) if a > 0 else 0 * x),
        ("callback", lambda x, a, k, c: [a * math.exp(-k * it) + c for it in x]),
        ("callback", np.vectorize(decay)),
    ],
)
def test_any_way_of_writing_a_function_gives_scipys_result(route, function):
    x, expected = X.copy(), scipy.optimize.curve_fit(decay, X, Y, [1, 1, 1], ftol=1e-14)
    popt, pcov = fit = curve_fit(function, x, Y, [1, 1, 1])
    assert fit.route == route
    assert ("callback" in repr(fit)) == (route == "callback")
    assert_allclose(popt, expected[0], rtol=1e-6)
    assert_allclose(pcov, expected[1], rtol=1e-4)
    assert_allclose(fit.predict(X, 0.95), curve_fit(decay, X, Y).predict(X, 0.95), rtol=1e-6)
    assert_array_equal(x, X)


@pytest.mark.parametrize("absolute_sigma", [False, True])
@pytest.mark.parametrize(
    "sigma", [0.3, X, np.diag(X) + 0.2 * np.exp(-(np.subtract.outer(X, X) ** 2))]
)
@pytest.mark.parametrize("model", [decay, "a * exp(-k * x) + c", np.vectorize(decay)])
def test_sigma_means_what_it_does_in_scipy(model, sigma, absolute_sigma):
    # SciPy 1.11 takes no single number.
    full = np.full(len(Y), sigma) if np.isscalar(sigma) else sigma
    expected = scipy.optimize.curve_fit(decay, X, Y, None, full, absolute_sigma, ftol=1e-14)
    for found, wanted in zip(
        curve_fit(model, X, Y, [1, 1, 1], sigma, absolute_sigma), expected, strict=True
    ):
        assert_allclose(found, wanted, rtol=1e-4)


@pytest.mark.parametrize(
    "form",
    [
        list,
        pd.Series,
        pl.Series,
        pa.array,
        pd.array,
        np.ma.masked_invalid,
        lambda it: it.astype(object),
    ],
)
@pytest.mark.parametrize(
    "model", ["a * x + b", lambda x, a, b: a * x + b, lambda x, a, b: float(a) * x + float(b)]
)
@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_forms_of_x_and_y(form, model, dtype):
    x = np.arange(30, dtype=dtype)
    assert_allclose(curve_fit(model, form(x), form(3 * x + 4)).x, [3, 4], rtol=1e-10)


def test_several_predictors():
    u, v = X, X[::-1] ** 2
    y, named, p0 = 2 * u / (0.5 + v), {"v": v, "note": ["a"] * 41, "u": u}, {"a": 1, "b": 1}

    def unpacked(x, a, b):
        first, second = x
        return a * first / (b + second)

    cases = [
        ("a * u / (b + v)", form(named)) for form in (dict, pd.DataFrame, pl.DataFrame, pa.table)
    ]
    cases += [
        (lambda x, a, b: a * x["u"] / (b + x["v"]), form(named))
        for form in (dict, pd.DataFrame, pl.DataFrame)
    ]
    cases += [("a * x0 / (b + x1)", it) for it in (np.c_[u, v], (u, v))]
    cases += [
        (unpacked, (u, v)),
        (lambda x, a, b: a * x[:, 0] / (b + x.T[1]), np.c_[u, v]),
        (lambda x, a, b: a * x.u / (b + x.v), pd.DataFrame(named)),
    ]
    for model, x in cases:
        fit = pickle.loads(pickle.dumps(curve_fit(model, x, y, p0)))
        assert fit.route != "callback"
        assert_allclose([*fit.x, *fit.predict(x)], [2, 0.5, *y])
    with pytest.raises(ValueError, match="misspelt"):
        curve_fit("a * uu", named, y)


def test_parameters_go_by_name_in_the_order_of_p0():
    for model in decay, "a * exp(-k * x) + c":
        fit = curve_fit(model, X, Y, {"c": 0, "a": 1, "k": 1})
        assert list(fit.params) == ["c", "a", "k"]
        assert_allclose(fit.x, curve_fit(decay, X, Y).x[[2, 0, 1]], rtol=1e-7)


@pytest.mark.parametrize(
    "model", [decay, "a * exp(-k * x) + c", lambda x, a, k, c: decay(x, float(a), k, c)]
)
@pytest.mark.parametrize(
    "settings",
    [
        {"fixed": {"k": 2}},
        {"fixed": {"k": 2}, "p0": [1, 0]},
        {"fixed": ["k"], "p0": [1, 2, 0]},
        {"fixed": {"k": 2}, "p0": {"a": 1, "c": 0}},
        {"bounds": {"k": (2, 2)}},
    ],
)
def test_a_fixed_parameter_is_as_good_as_a_constant(model, settings):
    fit, expected = curve_fit(model, X, Y, **settings), curve_fit("a * exp(-2 * x) + c", X, Y)
    order = [fit.names.index(it) for it in "ack"]
    assert_allclose(
        [fit.x[order], fit.stderr[order]], [[*expected.x, 2], [*expected.stderr, 0]], rtol=1e-7
    )


@pytest.mark.parametrize("model", [decay, np.vectorize(decay)])
def test_gaps_are_refused_or_left_out(model):
    x, y = np.where(np.arange(41) == 3, np.nan, X), np.where(np.arange(41) == 7, np.nan, Y)
    with pytest.raises(ValueError, match=r"x contains NaN.*position 3.*omit"):
        curve_fit(model, x, Y, [1, 1, 1])
    fit, kept = curve_fit(model, x, y, [1, 1, 1], nan_policy="omit"), np.isfinite(x + y)
    assert_allclose(fit.cov, curve_fit(decay, X[kept], Y[kept]).cov, rtol=1e-6)
    with pytest.raises(ValueError, match="fewer points"):
        curve_fit(model, X[:2], Y[:2], [1, 1, 1])


def test_an_unfinished_fit_warns_and_cannot_be_unpacked():
    with pytest.warns(ConvergenceWarning, match="max_nfev"):
        fit = curve_fit(f=decay, xdata=X, ydata=Y, maxfev=2)
    assert (fit.success, fit.nfev) == (False, 2)
    with pytest.raises(RuntimeError, match="Optimal parameters not found"):
        _popt, _pcov = fit


def test_threads_do_not_change_the_bits_and_names_stay_text():
    x = np.linspace(0, 1, 100_001)
    y, p0 = decay(x, 3, 2, 0.5) + np.sin(1e4 * x), {"<b>": 1, "k": 1, "c": 0}
    one, two = (curve_fit(lambda x, *p: decay(x, *p), x, y, p0, n_jobs=it) for it in (1, 2))
    assert_array_equal(one.cov, two.cov)
    assert_allclose(one.cov, scipy.optimize.curve_fit(decay, x, y, one.x)[1], rtol=1e-5)
    assert "<b>" not in one._repr_html_()


def test_pandas_objects_keep_their_labels_and_methods():
    fit = curve_fit(
        lambda x, a, k, c: decay(x.values, a, k, c),
        pd.Series(X),
        Y,
        pd.Series({"c": 0, "k": 1, "a": 3}),
        -Y,
    )
    assert list(fit.params) == ["c", "k", "a"]
    assert_allclose(fit.predict(pd.Series(X)), curve_fit(decay, X, Y, sigma=Y).predict(X))
