"""KNNImputer, against scikit-learn's."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.impute
from hypothesis import given
from hypothesis import strategies as st
from ironfit import KNNImputer
from numpy.testing import assert_allclose, assert_array_equal


def gappy(seed, shape, share):
    random = np.random.default_rng(seed)
    return np.where(random.random(shape) < share, np.nan, random.standard_normal(shape))


@given(
    st.integers(0, 10**6),
    st.integers(1, 150),
    st.integers(1, 9),
    st.floats(0, 0.8),
    st.integers(1, 50),
    st.booleans(),
    st.booleans(),
)
def test_it_equals_scikit_learns(seed, n_rows, n_columns, share, k, by_distance, keeps):
    X, new = gappy(seed, (n_rows, n_columns), share), gappy(seed + 1, (40, n_columns), 0.4)
    X[0, 0] = 1
    settings = {
        "n_neighbors": k,
        "weights": "distance" if by_distance else "uniform",
        "add_indicator": True,
        "keep_empty_features": keeps,
    }
    ours, theirs = KNNImputer(**settings).fit(X), sklearn.impute.KNNImputer(**settings).fit(X)
    expected = theirs.transform(new)
    # scikit-learn overwrites even the known values of a column that was empty.
    known = (
        np.c_[
            np.where(np.isnan(new), 0, new) * np.isnan(X).all(axis=0), 0 * expected[:, n_columns:]
        ]
        if keeps
        else 0
    )
    assert_allclose(ours.transform(new), expected + known, atol=1e-6)
    # It also leaves a kept empty column out of its names.
    assert set(theirs.get_feature_names_out()) <= set(ours.get_feature_names_out())
    assert len(ours.get_feature_names_out()) == expected.shape[1]


def test_a_far_origin_and_threads_change_nothing():
    X = np.round(gappy(0, (3_000, 6), 0.2) * 1024) / 1024
    assert_allclose(
        KNNImputer(n_jobs=2).fit_transform(X + 1.7e9) - 1.7e9,
        KNNImputer(n_jobs=1).fit_transform(X),
        atol=1e-6,
    )


@pytest.mark.parametrize("library", [pd, pl])
def test_an_empty_column_stays_in_a_frame(library):
    X = library.DataFrame({"a": [1, 2, -1], "empty": [None] * 3, "b": [5, 8, 9]})
    filled = (
        KNNImputer(n_neighbors=1, missing_values=-1)
        .set_output(transform=library.__name__)
        .fit_transform(X)
    )
    assert list(filled.columns) == ["a", "empty", "b"]
    assert_array_equal(filled, [[1, 0, 5], [2, 0, 8], [2, 0, 9]])
