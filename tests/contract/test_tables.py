"""Promises 4 and 12: raw tables, matched by name and by value."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.utils import estimator_html_repr

COLOURS = ["red", "grün", "<b>", "", "unused"]


def as_objects(X):
    return X.astype(object).where(X.notna(), None)


FORMS = {
    "pandas": lambda X: X,
    "categories": lambda X: X.astype({"colour": pd.CategoricalDtype(COLOURS)}),
    "categories reversed": lambda X: X.astype({"colour": pd.CategoricalDtype(COLOURS[::-1], True)}),
    "objects": lambda X: X.astype(object),
    "objects with None": as_objects,
    "floats": lambda X: X.astype({"count": float, "ok": float}),
    "seconds": lambda X: X.astype({"day": "M8[s]"}),
    "nanoseconds": lambda X: X.astype({"day": "M8[ns]"}),
    "date objects": lambda X: X.assign(day=X["day"].dt.date),
    "arrow-backed": lambda X: pa.Table.from_pandas(X).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "polars categories": lambda X: pl.from_pandas(X).cast(
        {"colour": pl.Categorical, "day": pl.Date}
    ),
    "polars enum": lambda X: pl.from_pandas(X).cast({"colour": pl.Enum(COLOURS)}),
    "arrow": lambda X: pa.Table.from_pandas(X, preserve_index=False),
    "arrow dictionary": lambda X: pa.Table.from_pandas(
        X.astype({"colour": "category"}), preserve_index=False
    ),
}


@pytest.mark.parametrize("with_dates", [True, False])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.only(of=lambda subject: subject.takes_tables)
def test_forms_of_tables(subject, form, with_dates):
    X, y = subject.table()
    other = FORMS[form](X)
    if not with_dates:
        X = X.drop(columns="day")
        other = (
            other.drop(columns="day") if isinstance(other, pd.DataFrame) else other.drop(["day"])
        )
    model = subject.make().fit(X, y)
    expected = subject.output(model, X)
    assert_array_equal(subject.output(model, other), expected)
    assert_array_equal(subject.fit_output(other, y, X), expected)
    for row in range(25):
        assert_array_equal(subject.output(model, other[row : row + 1]), expected[row : row + 1])


@pytest.mark.only(of=lambda subject: subject.is_tree)
def test_every_kind_of_column_is_learnt_from(subject):
    X, y = subject.table()
    model = subject.make().fit(X, y)
    assert list(model.feature_names_in_) == list(X.columns)
    for name in X:
        assert model.score(X.assign(**{name: X[name].array[::-1]}), y) < model.score(X, y) - 0.02


@pytest.mark.parametrize("n_rows", [1, 300])
def test_columns_are_matched_by_name(subject, n_rows):
    X, y = subject.table()
    X = X.drop(columns="day")
    model, X = subject.make().fit(X, y), X[:n_rows]
    shuffled = X[X.columns[::-1]].assign(extra=[[1, 2]] * n_rows)
    assert_array_equal(subject.output(model, shuffled), subject.output(model, X))
    with pytest.raises(ValueError, match=r"lacks.*'mass \[kg\]'"):
        subject.output(model, shuffled.drop(columns="mass [kg]"))
    with pytest.raises(ValueError, match="more than one column named 'ok'"):
        subject.output(model, pd.concat([X, X[["ok"]]], axis=1))


@pytest.mark.parametrize("form", ["pandas", "categories", "objects", "polars", "arrow"])
@pytest.mark.parametrize("name", ["mass [kg]", "colour", "count", "day"])
@pytest.mark.only(
    of=lambda subject: not subject.takes_tables and subject.kind.__name__ != "KNNImputer"
)
def test_other_estimators_refuse_a_raw_column_with_the_remedy(subject, name, form):
    X, y = subject.raw_table()
    plain = {other: np.arange(len(X)) % 7 for other in X if other != name}
    with pytest.raises(ValueError, match=re.escape(repr(name)) + r".*make_pipeline\(TableEncoder"):
        subject.make().fit(
            FORMS[form](X.assign(**plain))
            if name == "colour" or form != "categories"
            else X[[name]],
            y,
        )


def test_numbered_columns_are_matched_too(subject):
    X, y = subject.numbers()
    X = pd.DataFrame(X)
    assert_array_equal(subject.fit_output(X, y, X[X.columns[::-1]]), subject.fit_output(X, y))


@pytest.mark.only(of=lambda subject: subject.takes_tables)
def test_an_unseen_category_and_none_from_json_count_as_missing(subject):
    X, y = subject.table()
    model = subject.make().fit(X, y)
    gaps = X.mask(np.ones(X.shape, bool))[:1]
    record = json.loads(json.dumps(dict.fromkeys(X.columns)))
    for row in (record, record | {"colour": "mauve"}):
        for frame in (pd.DataFrame([row]), pl.DataFrame([row]), pa.Table.from_pylist([row])):
            assert_array_equal(subject.output(model, frame), subject.output(model, gaps))


@pytest.mark.only(of=lambda subject: subject.takes_tables)
def test_suspicious_text_columns_are_named(subject):
    X, y = subject.table()
    with pytest.warns(UserWarning, match="'id' has 300 distinct values"):
        subject.make().fit(X.assign(id=[f"u{row}" for row in range(300)]), y)
    model = subject.make().fit(X, y)
    with pytest.warns(UserWarning, match="'colour' were not seen") as caught:
        getattr(model, subject.method)(X.assign(colour=X["colour"].str.upper()))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("n_rows", [1, 300])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("colour", 3),
        ("count", "3"),
        ("day", "2020-01-01"),
        ("day", 5),
        ("day", pd.Timestamp(0, tz="UTC")),
    ],
)
@pytest.mark.only(of=lambda subject: subject.takes_tables)
def test_a_column_of_another_kind_is_refused_by_name(subject, name, value, n_rows):
    X, y = subject.table()
    with pytest.raises(TypeError, match=f"'{name}'.*expected"):
        subject.fit_output(X, y, X[:n_rows].assign(**{name: value}))


def test_names_and_labels_stay_text_in_html(subject):
    X, y = subject.table()
    labels = np.array(["<marquee>a", "<marquee>b", "<marquee>c"])[y] if subject.classifies else y
    model = subject.make(categorical_features=["<marquee>"]).fit(
        X.rename(columns={X.columns[1]: "<marquee>"}), labels
    )
    assert "<marquee>" not in estimator_html_repr(model)
