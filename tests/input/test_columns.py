"""Kinds of column beyond those in the contract's table."""

import datetime as dt
import enum
from decimal import Decimal

import ironfit
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

STEP = np.arange(60) % 3
Y = np.array([0.0, 5.0, 1.0])[STEP]
START = pd.Timestamp("2024-03-31")
Size = enum.Enum("Size", "S M L")


def fit(X, **params):
    return ironfit.GradientBoostingRegressor(
        learning_rate=1, n_estimators=2, l2_regularization=0, **params
    ).fit(X, Y)


COLUMNS = {
    "intervals": pd.cut(STEP, 3),
    "periods": pd.period_range("2020", periods=3, freq="M")[STEP],
    "durations": pd.to_timedelta(STEP, unit="ms"),
    "zoned": (START + pd.to_timedelta(STEP, unit="h"))
    .tz_localize("UTC")
    .tz_convert("Europe/Paris"),
    "times of day": [dt.time(8, int(step)) for step in STEP],
    "ancient dates": [dt.date(1 + 4000 * int(step), 1, 1) for step in STEP],
    "decimals": [Decimal(int(step)) / 10 for step in STEP],
    "enums": [list(Size)[step] for step in STEP],
    "bytes": [b"\xff" * int(step) for step in STEP],
    "large nullable": pd.array([[2**62, 2**62 + 1, None][step] for step in STEP], dtype="Int64"),
    "large objects": pd.Series([[10**30, 10**30 + 1, None][step] for step in STEP], dtype=object),
    "booleans with gaps": [[True, False, None][step] for step in STEP],
    "numbered categories": pd.Categorical(STEP * 10),
    "date categories": pd.Categorical(START + pd.to_timedelta(STEP, unit="D")),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_is_learnt_saved_and_read_alike_in_one_row(kind, tmp_path):
    X = pd.DataFrame({"x": COLUMNS[kind]})
    ironfit.save(fit(X), tmp_path / "model")
    model = ironfit.load(tmp_path / "model")
    assert_allclose(model.predict(X), Y, atol=1e-12)
    assert_allclose([model.predict(X[row : row + 1])[0] for row in range(3)], Y[:3], atol=1e-12)


@pytest.mark.parametrize(
    "kind",
    ["durations", "zoned", "times of day", "decimals", "large nullable", "numbered categories"],
)
def test_other_libraries_hold_the_same_values(kind):
    X = pd.DataFrame({"x": COLUMNS[kind]})
    for other in (pl.from_pandas(X), pa.table(X)):
        assert_allclose(fit(X).predict(other), Y, atol=1e-12)
        assert_allclose(fit(X).predict(other[:3]), Y[:3], atol=1e-12)
        assert_allclose(fit(other).predict(X), Y, atol=1e-12)


def test_an_instant_is_the_same_in_any_zone():
    X = pd.DataFrame({"x": COLUMNS["zoned"]})
    assert_allclose(fit(X).predict(X.assign(x=X["x"].dt.tz_convert("Asia/Tokyo"))), Y, atol=1e-12)


@pytest.mark.parametrize("listed", [["x"], [1], [False, True], np.array([1]), pd.Index(["x"])])
def test_listed_numbers_are_categories_matched_by_value(listed):
    X = pd.DataFrame({"other": 0.0, "x": STEP * 10 - 10})
    model = fit(X, categorical_features=listed, max_leaf_nodes=2)
    assert_array_equal(model.is_categorical_, [False, True])
    for dtype in (float, "category", "Int8", object):
        assert_allclose(model.predict(X.astype({"x": dtype})), model.predict(X))
    # No single threshold sets the middle value apart.
    assert_allclose(model.set_params(n_estimators=1).fit(X, Y).predict(X[:3]), [0.5, 5, 0.5])


def test_a_column_that_was_empty_in_training_may_hold_anything_later():
    X = pd.DataFrame({"x": STEP, "note": np.nan})
    for n_rows in (2, 60):
        assert_allclose(fit(X).predict(X[:n_rows].assign(note="text")), Y[:n_rows], atol=1e-12)


def test_names_on_one_side_only_get_a_warning():
    X = pd.DataFrame({"x": STEP})
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        fit(X).predict(X.to_numpy())
    with pytest.warns(UserWarning, match="fitted without feature names"):
        fit(X.to_numpy()).predict(X)


def test_nanoseconds_survive_in_a_few_rows():
    times = np.datetime64("2024-01-01", "ns") + np.timedelta64(1_000_001, "ns") * STEP
    for X in (times[:, None], pl.DataFrame({"x": times})):
        assert_allclose(fit(X, categorical_features=[0]).predict(X[:3]), Y[:3], atol=1e-12)
    with pytest.raises(TypeError, match="expected numbers"):
        fit(STEP[:, None]).predict(times[:2, None])


def test_large_integers_stay_apart_beside_floats():
    rows = [[2**60 + int(step), 0.5] for step in STEP]
    assert_allclose(fit(rows).predict(rows), Y, atol=1e-12)
    X = pl.DataFrame({"x": pl.Series([10**30 + int(step) for step in STEP], dtype=pl.Int128)})
    assert_allclose(fit(X).predict(X), Y, atol=1e-12)


def test_an_absent_numbered_column_is_named():
    X = pd.DataFrame({2020: STEP, 2021: 0})
    with pytest.raises(ValueError, match=r"lacks.*2020"):
        fit(X).predict(X.set_axis([2021, 2022], axis=1))


@pytest.mark.parametrize("n_rows", [1, 2, 3])
@pytest.mark.parametrize("fill", [None, 0.1])
def test_a_few_rows_of_many_categories_are_read_as_in_a_long_frame(n_rows, fill):
    big = [2**62 + 1, 2**62 + 2, None]
    columns = {
        "text": pd.Categorical(["b", "a", None], ["z", "b", "a"]),
        "codes": pd.Categorical(pd.array(big, "Int64")),
        "small codes": pd.Categorical([7, None, 3]),
        "halves": pd.Categorical(np.float32([0.1, 0.5, np.nan])),
        "flags": pd.Categorical([True, None, False]),
        "bins": pd.cut([1, 9, 5], 2),
        "ids": np.array([2**62 + 3, 2**62, 2**62 + 1]),
        "singles": np.float32([0.1, np.nan, 2]),
        "nullable": pd.array([None, 1, 2], "Int8"),
        "ok": [True, False, True],
        "words": ["x", None, "y"],
    }
    X = pd.concat([pd.DataFrame(columns)] * 20).iloc[::-1]
    if fill:
        X["sparse"] = pd.arrays.SparseArray(np.float32([0.1, 0, 2] * 20), fill_value=fill)
    encoder = ironfit.TableEncoder().fit(X)
    for start in range(3):
        rows = slice(start, start + n_rows)
        assert_array_equal(encoder.transform(X.iloc[rows]), encoder.transform(X)[rows])
