"""Promise 10: bad input gets a clear error and changes nothing."""

import pickle
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold
from sklearn.utils import get_tags
from subjects import new


def spoilt(array, value, at=7):
    array = array.astype(object if value is None or isinstance(value, str) else float)
    array[at] = value
    return array


def broken_sparse(X):
    sparse = scipy.sparse.csr_matrix(X)
    sparse.indices[-1] = 10**6
    return sparse


CASES = {
    "infinity in column 2": lambda X, y: (spoilt(X, np.inf, (7, 2)), y),
    "infinity in column 3": lambda X, y: (scipy.sparse.csc_array(spoilt(X, -np.inf, (7, 3))), y),
    "infinity in column 'c'": lambda X, y: (
        pd.DataFrame(spoilt(X, np.inf, (7, 2)), columns=list("abcde")),
        y,
    ),
    "0 sample": lambda X, y: (X[:0], y[:0]),
    "0 feature": lambda X, y: (pd.DataFrame(X[:, :0]), y),
    "ragged": lambda X, y: ([[1, 2], [3]], y[:2]),
    "2D array, got 1D": lambda X, y: (X[:, 0], y),
    "2D array, got 3D": lambda X, y: (X[:, :, None], y),
    "2D array, got 0D": lambda X, y: (None, y),
    "Complex": lambda X, y: (X * 1j, y),
    "lazy frame": lambda X, y: (pl.DataFrame(X).lazy(), y),
    "indices do not fit": lambda X, y: (broken_sparse(X), y),
    "Column 2 .* (mixes numbers and|holds) text": lambda X, y: (spoilt(X, "?", (7, 2)), y),
    "Column 'a' .* not 'list'": lambda X, y: (pd.DataFrame({"a": X.tolist()}), y),
    "more than one column named 'a'": lambda X, y: (pd.DataFrame(X, columns=list("abcda")), y),
    "X has 200 rows, and y has 199": lambda X, y: (X, y[1:]),
    "y contains NaN.*row 7": lambda X, y: (X, spoilt(y, np.nan)),
    "y contains NaN.*row 8": lambda X, y: (X, spoilt(y, None, 8)),
    "y contains NaN.*row 9": lambda X, y: (X, pl.Series(spoilt(y, None, 9).tolist())),
    "y contains .*infinity": lambda X, y: (X, spoilt(y, np.inf)),
    "y should be a 1d array": lambda X, y: (X, np.c_[y, y][:, :, None]),
    "y is None": lambda X, y: (X, None),
    "Negative values in sample_weight.*row 7": lambda X, y: (X, y, spoilt(np.ones(200), -1)),
    "sample_weight contains NaN": lambda X, y: (X, y, spoilt(np.ones(200), np.nan)),
    "sample_weight has 3": lambda X, y: (X, y, np.ones(3)),
    "weight is zero": lambda X, y: (X, y, np.zeros(200)),
}


@pytest.mark.parametrize("message", CASES)
def test_a_bad_fit_is_refused_and_the_model_stays(subject, message):
    if re.search(r"\by\b", message) and not get_tags(new(subject.kind)).target_tags.required:
        pytest.skip("it does not read y")
    if "weight" in message and not subject.takes_weights:
        pytest.skip("it takes no weights")
    takes_any = subject.kind.__name__ == "CategoricalNB"
    if takes_any and "text" in message:
        pytest.skip("text among numbers is one more category")
    X, y = subject.numbers()
    model = subject.make().fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(
        (ValueError, TypeError),
        match=re.sub("infinity in column (.*)", r"(?i)column \1", message)
        if takes_any
        else message,
    ):
        model.fit(*CASES[message](X, y))
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("n_rows", [1, 200])
def test_bad_rows_are_refused_at_prediction(subject, n_rows):
    X, y = subject.numbers()
    model = subject.make().fit(X, y)
    # As a category, infinity is merely unseen.
    if subject.kind.__name__ != "CategoricalNB":
        with pytest.raises(ValueError, match="infinity in column 4"):
            subject.output(model, spoilt(X[:n_rows], np.inf, (0, 4)))
    with pytest.raises(ValueError, match=r"has 4 features, but .* expecting 5"):
        subject.output(model, X[:n_rows, :4])


@pytest.mark.only(of=lambda subject: subject.classifies)
def test_a_classifier_needs_two_classes_and_enough_memory(subject):
    X, y = subject.numbers()
    with pytest.raises(ValueError, match="only one class, 'a'"):
        subject.make().fit(X, ["a"] * len(y))
    with pytest.raises(ValueError, match="continuous"):
        subject.make().fit(X, y + 0.5)
    X, y = np.zeros((1_000_000, 1)), np.arange(1_000_000) // 2 * (np.arange(1_000_000) % 2)
    if not subject.is_tree and not subject.is_neighbors:
        X, y = scipy.sparse.csr_array((100_000, 1_000_000)), np.arange(100_000) // 5
    with pytest.raises(ValueError, match=r"needs about \d+\.\d GB|65,?535"):
        subject.output(
            subject.make(hidden_layer_sizes=10**5, n_estimators=1, n_components=None).fit(X, y), X
        )


VALUES = st.sampled_from([0.0, 1.0, -1e300, 1e300, 5e-324, np.nan]) | st.floats(-1e6, 1e6)
NUMBERS = st.sampled_from([0.0, 1.0, -1e130, 1e130, 1e-130]) | st.floats(-1e6, 1e6)


@pytest.mark.only(of=lambda subject: not subject.is_wrapper)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data(), shape=st.tuples(st.integers(2, 40), st.integers(1, 4)))
def test_extreme_values_give_finite_predictions(subject, data, shape):
    X = data.draw(arrays(float, shape, elements=VALUES if subject.takes_tables else NUMBERS))
    targets = st.integers(0, 3) if subject.classifies else st.floats(-1e139, 1e139)
    y = data.draw(arrays(float, shape[0], elements=targets))
    weights = data.draw(st.none() | arrays(float, shape[0], elements=st.floats(1e-100, 1e100)))
    y[:2], options = (0, 1), {"sample_weight": weights} if subject.takes_weights else {}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            folds = {} if subject.kind.__name__ == "RidgeCV" else {"cv": KFold(2)}
            output = subject.output(
                subject.make(
                    model="a + b * x0", p0=None, n_neighbors=2, max_iter=1000, **folds
                ).fit(X, y, **options),
                X,
            )
    except ValueError as error:
        if not re.search(
            "no better than a guess|Rescale|overflows|Negative values in data", str(error)
        ):
            raise
    else:
        assert np.isfinite(output).all()
