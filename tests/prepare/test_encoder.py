"""TableEncoder, against scikit-learn's transformers and by hand."""

import numpy as np
import pandas as pd
import pytest
from ironfit import LinearRegression, LogisticRegression, TableEncoder
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def encode(X, new=None, **params):
    encoder = TableEncoder(**params).set_output(transform="pandas").fit(X)
    return encoder.transform(X if new is None else new)


def test_numbers_are_standardised_and_gaps_marked():
    random = np.random.default_rng(0)
    X, weights = (
        random.standard_normal((30_000, 4)) * [1, 1e-9, 1e12, 5] + [0, 0, 0, 1e6],
        random.random(30_000),
    )
    X[random.random(30_000) < 0.2, 3] = np.nan
    found = TableEncoder().fit_transform(X, sample_weight=weights)
    assert_allclose(
        found[:, :4],
        np.nan_to_num(StandardScaler().fit(X, sample_weight=weights).transform(X)),
        atol=1e-8,
    )
    assert_array_equal(found[:, 4], np.isnan(X[:, 3]))


def test_a_column_that_is_all_missing_or_constant_is_kept():
    X = pd.DataFrame({"none": [None] * 3, "nan": np.nan, "same": 0.1, "x": [1, 2, 3]})
    found = encode(X, X.assign(none="a", nan=4.0))
    assert list(found) == list(X)
    assert not found[["none", "nan", "same"]].any(axis=None)


@pytest.mark.parametrize(
    "params",
    [{"min_frequency": 1}, {"min_frequency": 30}, {"min_frequency": 1, "max_categories": 4}],
)
def test_levels_are_pooled_as_scikit_learn_pools_them(params):
    X = pd.DataFrame({"word": np.repeat(list("dbafceg"), [200, 90, 50, 40, 9, 3, 1])})
    assert_array_equal(
        encode(X, **params), OneHotEncoder(sparse_output=False, **params).fit_transform(X)
    )


def test_names_and_unseen_levels():
    X = pd.DataFrame(
        {
            "a": ["x"] * 20 + ["missing"] * 20 + ["y", "z", None],
            "a_x": range(43),
            "b": ["u", "v"] * 21 + ["u"],
        }
    )
    found = encode(
        X,
        pd.DataFrame({"b": ["new"], "a_x": [21], "a": ["new"]}),
        min_frequency=2,
        drop="if_binary",
    )
    assert list(found) == ["a_missing", "a_x", "a_infrequent", "a_missing_2", "a_x_2", "b_v"]
    assert found.to_numpy().tolist() == [[0, 0, 0, 1, 0, 0]]


def test_dates_give_a_trend_and_the_cycles_that_they_go_through():
    hours = pd.DataFrame({"t": pd.date_range("2021-03-01", periods=1_000, freq="h")})
    days = pd.DataFrame({"t": pd.date_range("2021-03-01", periods=1_000)})
    assert list(encode(days)) == ["t", "t_year_sin", "t_year_cos", "t_week_sin", "t_week_cos"]
    assert list(encode(hours)) == ["t", "t_week_sin", "t_week_cos", "t_day_sin", "t_day_cos"]
    assert_allclose(
        encode(hours)["t_day_cos"], np.cos(hours["t"].dt.hour / 24 * 2 * np.pi), atol=1e-9
    )
    y = np.arange(1_000) / 500 + np.sin(days["t"].dt.day_of_year / 365.25 * 2 * np.pi)
    model = make_pipeline(TableEncoder(), LinearRegression()).fit(days[:800], y[:800])
    assert model.score(days[800:], y[800:]) > 0.999


def test_a_raw_real_table_gives_a_good_linear_model(real_table):
    X, y = real_table("adult")
    model = make_pipeline(TableEncoder(), LogisticRegression()).fit(X[:30_000], y[:30_000])
    assert model.score(X[30_000:], y[30_000:]) > 0.845


def test_the_jitter_of_a_calendar_is_no_cycle():
    years = pd.date_range("1990", periods=60, freq="6MS")
    midnights = pd.date_range("2020", periods=400, tz="US/Eastern")
    assert "t_year_sin" not in encode(pd.DataFrame({"t": years}))
    assert "t_day_sin" not in encode(pd.DataFrame({"t": midnights}))
