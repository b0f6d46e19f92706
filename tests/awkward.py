"""Generated data of the kinds that break numerical code, and what any call owes in return."""

import contextlib
import re
import warnings

import numpy as np
import pandas as pd
import scipy.sparse
from hypothesis import reject
from hypothesis import strategies as st

#: Ordinary sizes come first, so that a failure shrinks towards them.
SCALES = st.sampled_from(
    [1.0] * 12 + [1e-9, 1e12, 1e-40, 1e40, 1e-130, 1e130] * 3 + [1e170, 1e-300, 5e-324, 4e307]
)
RANDOMS = st.integers(0, 2**32).map(np.random.default_rng)
_SHAPES = {
    "normal": lambda random, n: random.standard_normal(n).clip(-4, 4),
    "constant": lambda random, n: np.full(n, 0.7),
    "zero": lambda random, n: np.zeros(n),
    "counts": lambda random, n: random.integers(0, 4, n).astype(float),
    "one spike": lambda random, n: (np.arange(n) == random.integers(n)) * 1.0,
    "far from zero": lambda random, n: 1 + 2.0**-52 * random.integers(0, 9, n),
    "one outlier": lambda random, n: np.where(np.arange(n) == random.integers(n), 1, 1e-30),
    "every size": lambda random, n: 10 ** random.uniform(-120, 0, n),
}
_FORMS = [np.asarray, np.asfortranarray, pd.DataFrame, np.ndarray.tolist, scipy.sparse.csr_array]
_DTYPES = [np.float64] * 5 + [np.float32, np.int64, np.uint8, bool]


@st.composite
def vectors(draw, n):
    return _SHAPES[draw(st.sampled_from(list(_SHAPES)))](draw(RANDOMS), n) * draw(SCALES)


@st.composite
def matrices(draw, n_rows, gaps=False):
    """Up to four kinds of column, some repeated, in any dtype that holds them."""
    kinds = draw(st.lists(vectors(n_rows), min_size=1, max_size=4))
    n_copies, random = draw(st.sampled_from([0, 0, 1, 3, 35])), draw(RANDOMS)
    X = np.column_stack(kinds + [kinds[at] for at in random.integers(len(kinds), size=n_copies)])
    dtype = draw(st.sampled_from(_DTYPES))
    if np.abs(X).max() < (1e38 if dtype is np.float32 else 9e18):
        X = X.astype(np.int64 if dtype is np.uint8 else dtype).astype(dtype)
    if gaps and X.dtype.kind == "f":
        X[random.random(X.shape) < draw(st.sampled_from([0, 0.2, 0.9]))] = np.nan
    return X


def forms(sparse=True):
    return st.sampled_from(_FORMS if sparse else _FORMS[:-1])


def sizes():
    """Numbers of rows, on both sides of the kernels' widths."""
    return st.sampled_from([30, 1, 2, 3, 5, 8, 12, 17, 24, 33, 47, 65, 130, 300])


def weights(n):
    return st.none() | vectors(n).map(np.abs)


def codes(n):
    """Classes, some of which may be rare."""
    return st.builds(
        lambda random, k, skew: (random.random(n) ** skew * k).astype(int),
        RANDOMS,
        st.sampled_from([2, 3, 9]),
        st.sampled_from([1, 4]),
    )


@contextlib.contextmanager
def refusable(reasons):
    """The block may raise an error that gives one of these reasons, and issue our own warnings.

    NumPy's warnings about overflow and NaN remain errors.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            yield
        except (ValueError, TypeError) as error:
            if not re.search(reasons, str(error)):
                raise
            # Hypothesis fails a test that rejects nearly everything.
            reject()


def assert_finite(result):
    if isinstance(result, tuple):
        for part in result:
            assert_finite(part)
    else:
        values = result.data if scipy.sparse.issparse(result) else np.asarray(result, float)
        assert np.isfinite(values).all()


def assert_probabilities(result):
    assert (np.asarray(result) >= 0).all()
    np.testing.assert_allclose(np.sum(result, axis=-1), 1, rtol=1e-5)
