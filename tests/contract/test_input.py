"""Promise 3: the same data in another form gives the same model."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal


def strided(X):
    wide = np.zeros((2 * len(X), 3 * X.shape[1]))
    wide[::-2, ::3] = X
    return wide[::-2, ::3]


def unaligned(X):
    moved = np.zeros(X.nbytes + 1, np.uint8)[1:].view(float).reshape(X.shape)
    moved[:] = X
    return moved


def repeated_entries(X):
    half = scipy.sparse.csr_matrix(X / 2)
    parts = np.repeat(half.data, 2), np.repeat(half.indices, 2), 2 * half.indptr
    return scipy.sparse.csr_matrix(parts, shape=X.shape)


def renumbered(X):
    """Its indices fall, but SciPy still has it marked as in order."""
    sparse = scipy.sparse.csr_array(X[:, ::-1])
    sparse.sum_duplicates()
    sparse.indices = X.shape[1] - 1 - sparse.indices
    return sparse


def named(X):
    return {f"c{index}": column for index, column in enumerate(X.T)}


DTYPES = ["f4", "f2", "i8", "i4", "i2", "i1", "u8", "u1", ">f8", "g", "O"]
DENSE = {dtype: lambda X, dtype=dtype: X.astype(dtype) for dtype in DTYPES} | {
    "column-major": np.asfortranarray,
    "strided": strided,
    "unaligned": unaligned,
    "masked": np.ma.masked_invalid,
    "lists": lambda X: X.tolist(),
    "pandas": lambda X: pd.DataFrame(named(X)),
    "pandas unnamed": pd.DataFrame,
    "pandas nullable": lambda X: pd.DataFrame(named(X)).convert_dtypes(),
    "pandas arrow": lambda X: pd.DataFrame(named(X)).convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda X: pl.DataFrame(named(X)),
    "arrow": lambda X: pa.table(named(X)),
}
SPARSE = {
    "renumbered": renumbered,
    "csr": scipy.sparse.csr_matrix,
    "csc f4": lambda X: scipy.sparse.csc_array(X, dtype="f4"),
    "coo i2": lambda X: scipy.sparse.coo_array(X, dtype="i2"),
    "repeated entries": repeated_entries,
    "pandas sparse": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
}


@pytest.mark.parametrize("n_columns", [5, 14])
@pytest.mark.parametrize("form", DENSE | SPARSE)
def test_forms_of_numbers(subject, form, n_columns):
    X, y = subject.numbers(n_columns=n_columns)
    convert = (DENSE | SPARSE)[form]
    expected = subject.fit_output(X, y)
    model = subject.make().fit(convert(X), y)
    for rows in (slice(None), slice(3, 4), slice(3, 6)):
        assert_array_equal(subject.output(model, convert(X[rows])), expected[rows])


def test_a_read_only_memory_map_is_used_as_it_is(subject, tmp_path):
    X, y = subject.numbers()
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", y)
    mapped = [np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in "Xy"]
    assert_array_equal(subject.fit_output(*mapped), subject.fit_output(X, y))


def test_input_is_never_modified(subject):
    X, y = subject.numbers()
    sparse, weights = repeated_entries(X), np.arange(len(y)) / 7
    arrays = [X, y, weights, sparse.data, sparse.indices, sparse.indptr]
    before = [array.copy() for array in arrays]
    for data in (X, sparse):
        subject.fit_output(data, y, **{"sample_weight": weights} if subject.takes_weights else {})
    for array, copy in zip(arrays, before, strict=True):
        assert_array_equal(array, copy)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        pd.Series,
        pl.Series,
        pa.array,
        lambda y: pa.chunked_array([y[:9], y[9:]]),
        pd.array,
        pd.Categorical,
        lambda y: y.astype(object),
    ],
)
def test_forms_of_targets(subject, convert):
    X, y = subject.numbers()
    assert_array_equal(subject.fit_output(X, convert(y)), subject.fit_output(X, y))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-3, 3, 7]),
        np.array([1.0, 2.0, 5.0]),
        np.array(["a", "b", "é"]),
        np.array([2**62, 2**62 + 1, 2**62 + 2]),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "M8[D]"),
        pd.Series(["a", "b", "c"]),
        pd.Series(pd.Categorical(["a", "b", "c"], categories=["unused", "c", "b", "a"])),
    ],
)
@pytest.mark.only(of=lambda subject: subject.classifies)
def test_labels_are_any_sortable_values(subject, labels):
    X, codes = subject.numbers()
    plain, model = subject.make().fit(X, codes), subject.make().fit(X, labels[codes])
    assert_array_equal(model.classes_, np.asarray(labels))
    assert_array_equal(model.predict(X), np.asarray(labels)[plain.predict(X)])
    if hasattr(model, "predict_proba"):
        assert_allclose(model.predict_proba(X).sum(axis=1), 1)
