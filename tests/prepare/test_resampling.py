"""SMOTE and Balanced."""

import re
from pathlib import Path

import ironfit
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from ironfit import SMOTE, Balanced
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.standard_normal((300, 4)), np.repeat(["common", "rare", "rarest"], [250, 46, 4])


@given(st.integers(0, 10**6), st.integers(1, 8))
def test_each_new_row_lies_between_neighbours_of_its_class(seed, k):
    rows, labels = SMOTE(k_neighbors=k, random_state=seed).fit_resample(X, Y)
    assert_array_equal(rows[:300], X)
    assert np.unique(labels, return_counts=True)[1].tolist() == [250] * 3
    for label in "rare", "rarest":
        old, new = X[label == Y], rows[300:][labels[300:] == label]
        apart, to_new = cdist(old, old), cdist(new, old)
        are_near = apart <= np.sort(apart)[:, [min(k, len(old) - 1)]]
        assert (
            (to_new[:, :, None] + to_new[:, None] - apart)[:, are_near].min(axis=1) < 1e-9
        ).all()
        assert len(np.unique(new, axis=0)) == len(new)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        pl.DataFrame,
        scipy.sparse.csr_array,
        lambda it: it.astype("f4"),
    ],
)
def test_any_form_of_numbers_gives_the_same_rows(form):
    found = SMOTE(random_state=0).fit_resample(form(X), list(Y))[0]
    assert isinstance(found, np.ndarray | type(form(X)))
    assert_allclose(
        found.toarray() if scipy.sparse.issparse(found) else found,
        SMOTE(random_state=0).fit_resample(X, Y)[0],
        atol=1e-6,
    )


@pytest.mark.parametrize(
    ("form", "back"),
    [
        (pd.DataFrame, pd.DataFrame),
        (pl.from_pandas, pl.DataFrame.to_pandas),
        (pa.table, pa.Table.to_pandas),
    ],
)
def test_mixed_columns_keep_their_types_and_values(form, back):
    table = pd.DataFrame(
        {
            "size": np.where(X[:, 0] > 1, np.nan, X[:, 1]),
            "age": RANDOM.integers(20, 60, 300),
            "code": RANDOM.choice([10, 90], 300),
            "ok": X[:, 2] > 0,
            "town": pd.Categorical(np.where(Y == "common", "a", RANDOM.choice(["b", "c"], 300))),
            "day": pd.date_range("2020", periods=300),
        }
    )
    rows, labels = SMOTE(categorical_features=["code"], random_state=0).fit_resample(
        form(table), pd.Series(Y, name="y")
    )
    pd.testing.assert_frame_equal(back(rows)[:300], back(form(table)))
    new = back(rows)[300:]
    assert (set(new["town"]), set(new["code"]), labels.name) == ({"b", "c"}, {10, 90}, "y")
    assert new["size"].nunique() > 100


@pytest.mark.parametrize(
    ("method", "strategy", "sizes"),
    [
        ("smote", 0.1, [250, 46, 25]),
        ("over", "minority", [250, 46, 250]),
        ("over", {"rare": 50}, [250, 50, 4]),
        ("under", "auto", [4, 4, 4]),
        ("under", 0.05, [80, 46, 4]),
    ],
)
def test_strategies(method, strategy, sizes):
    model = Balanced(
        ironfit.DecisionTreeClassifier(min_samples_split=1000), method, sampling_strategy=strategy
    )
    assert_allclose(model.fit(X, Y).predict_proba(X[:1])[0], np.divide(sizes, sum(sizes)))


@pytest.mark.parametrize("method", ["smote", "over", "under"])
def test_it_finds_nothing_in_noise_and_raises_real_recall(method, real_table):
    noise, labels = RANDOM.standard_normal((2_000, 10)), np.arange(2_000) % 10 == 0
    model = Balanced(ironfit.KNeighborsClassifier(1), method, random_state=0)
    assert ironfit.evaluate(
        model, noise, labels, scoring="balanced_accuracy"
    ).mean == pytest.approx(0.5, abs=0.06)
    table, y = real_table("mammography")
    y, plain = y == y.value_counts().index[-1], ironfit.LogisticRegression()
    before, after = (
        ironfit.evaluate(it, table, y, scoring="recall").mean
        for it in (plain, Balanced(plain, method, random_state=0))
    )
    assert after > before + 0.3


@pytest.mark.parametrize("dtype", [int, float])
def test_codes_stay_whole_on_their_way_to_a_model(dtype):
    table = pd.DataFrame({"code": (np.arange(300) % 5).astype(dtype), "size": 20 * X[:, 0]})
    model = Balanced(ironfit.CategoricalNB()).fit(table, Y)
    assert model.estimator_.n_categories_[0] == 5


def test_the_recipe_gives_its_published_table(real_table):
    page, recipe = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), recipe)
    table, y = real_table("mammography")
    found = recipe["remedies"](table, y == y.value_counts().index[-1])
    rows = re.findall(r"^\| ([^|]+) \| ([\d. |]+) \|$", page, re.MULTILINE)
    assert len(rows) == 5
    for name, figures in rows:
        assert_allclose(
            np.abs([*found[name].mean.values()]),
            [float(it) for it in figures.split("|")],
            atol=0.011,
        )
