import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from ironfit import Evaluation, GradientBoostingClassifier, evaluate
from numpy.testing import assert_array_equal
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline

CLASSIFIER = GradientBoostingClassifier(n_estimators=10)


def test_folds_are_shuffled_and_stratified_on_a_table_sorted_by_class():
    X, y = load_iris(return_X_y=True)
    result = evaluate(make_pipeline(CLASSIFIER), X, y, cv=3)
    expected = cross_val_score(
        CLASSIFIER, X, y, cv=StratifiedKFold(3, shuffle=True, random_state=0)
    )
    assert_array_equal(result.scores, expected)
    assert (result.mean, result.std, result.metric) == (expected.mean(), expected.std(), "accuracy")
    assert not hasattr(CLASSIFIER, "classes_")


@pytest.mark.parametrize(
    ("cv", "splitter"),
    [(5, KFold(5, shuffle=True, random_state=0)), (TimeSeriesSplit(3), TimeSeriesSplit(3))],
)
def test_scores_equal_a_loop_over_the_folds(cv, splitter):
    X, y = load_diabetes(return_X_y=True)
    errors = [
        mean_absolute_error(y[b], Ridge().fit(X[a], y[a]).predict(X[b]))
        for a, b in splitter.split(X)
    ]
    assert_array_equal(-evaluate(Ridge(), X, y, cv, "neg_mean_absolute_error").scores, errors)


def test_frames_of_any_library_give_the_same_scores():
    X, y = load_iris(return_X_y=True, as_frame=True)
    X, y = X.assign(text=["a", "b", None] * 50), y.map(dict(enumerate("xyz")))
    expected = evaluate(CLASSIFIER, X, y).scores
    assert expected.mean() > 0.9
    for data in (
        (pl.from_pandas(X), pl.from_pandas(y)),
        (pa.table(X), pa.table({"y": y})["y"]),
        (X, list(y)),
    ):
        assert_array_equal(evaluate(CLASSIFIER, *data).scores, expected)


def test_groups_reach_the_splitter_and_are_never_ignored():
    X, y = load_iris(return_X_y=True)
    assert evaluate(CLASSIFIER, X, y, cv=GroupKFold(3), groups=y).mean == 0
    with pytest.raises(ValueError, match="GroupKFold"):
        evaluate(CLASSIFIER, X, y, groups=y)


@pytest.mark.filterwarnings("ignore:R\\^2 score is not well-defined")
def test_a_failed_or_undefined_fold_raises():
    X, y = load_diabetes(return_X_y=True)
    with pytest.raises(ValueError, match="r2 is undefined on fold 0"):
        evaluate(Ridge(), X[:9], y[:9], cv=LeaveOneOut())
    with pytest.raises(ValueError, match="y contains NaN"):
        evaluate(CLASSIFIER, X[:30], pd.Series(["a", "b", None] * 10))
    X[0, 0] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        evaluate(CLASSIFIER, X, y > 100)


def test_it_prints_well_and_text_stays_text():
    result = Evaluation("Model", "<b>", np.array([0.5, 0.75]))
    assert str(result) == "Model, 2 folds\n<b>: 0.6250 (std 0.12)\nscores: [0.5000, 0.7500]"
    assert "&lt;b&gt;" in result._repr_html_()


def test_any_labels_that_fit_takes_are_scored():
    X, y = load_iris(return_X_y=True)
    expected = evaluate(CLASSIFIER, X, y).scores
    for labels in (pd.Series(y, dtype=object), pd.Series(pd.cut(y, 3))):
        assert_array_equal(evaluate(CLASSIFIER, X, labels).scores, expected)
