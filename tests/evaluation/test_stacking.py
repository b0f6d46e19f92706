"""Stacking, against scikit-learn's; conformal intervals, against their level."""

import ironfit
import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_iris
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

X, Y = load_diabetes(return_X_y=True)
REGRESSORS = [
    ("line", ironfit.LinearRegression()),
    ("gone", "drop"),
    ("near", ironfit.KNeighborsRegressor()),
]


@pytest.mark.parametrize("passthrough", [False, True])
@pytest.mark.parametrize("task", ["values", "two classes", "three classes"])
def test_it_equals_scikit_learns(task, passthrough):
    name, models, final, (rows, y) = "StackingRegressor", REGRESSORS, ironfit.Ridge(), (X, Y)
    if task != "values":
        name, final, (rows, y) = (
            "StackingClassifier",
            ironfit.LogisticRegression(),
            load_iris(return_X_y=True),
        )
        models, y = (
            [("svm", ironfit.SVC()), ("near", ironfit.KNeighborsClassifier())],
            np.array(["a", "b", "c" if task[1] == "h" else "a"])[y],
        )
    ours, theirs = (
        getattr(it, name)(
            models, final, cv=KFold(4, shuffle=True, random_state=0), passthrough=passthrough
        ).fit(rows, y)
        for it in (ironfit, sklearn.ensemble)
    )
    assert_allclose(ours.transform(rows), theirs.transform(rows))
    assert_allclose(ours.final_estimator_.coef_, theirs.final_estimator_.coef_, atol=1e-6)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


@pytest.mark.parametrize("splitter", [TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)])
def test_the_final_model_learns_from_the_rows_that_were_predicted(splitter):
    splits, line = list(splitter.split(X)), REGRESSORS[0][1]
    held = np.concatenate([sklearn.clone(line).fit(X[a], Y[a]).predict(X[b]) for a, b in splits])
    expected = ironfit.Ridge().fit(held[:, None], np.concatenate([Y[b] for _, b in splits]))
    assert_allclose(
        ironfit.StackingRegressor(REGRESSORS[:1], ironfit.Ridge(), cv=splitter)
        .fit(X, Y)
        .final_estimator_.coef_,
        expected.coef_,
    )


def test_members_are_tuned_by_name_and_may_take_texts():
    search = GridSearchCV(
        ironfit.StackingRegressor(REGRESSORS), {"line": ["drop"], "near__n_neighbors": [1, 20]}
    ).fit(X, Y)
    assert [
        (name, it.n_neighbors) for name, it in search.best_estimator_.named_estimators_.items()
    ] == [("near", 20)]
    words = make_pipeline(CountVectorizer(), ironfit.LogisticRegression())
    assert ironfit.StackingClassifier([("words", words)]).fit(
        ["good one", "bad one"] * 10, [1, 0] * 10
    ).predict(["so good"]) == [1]


def test_conformal_intervals_hold_their_level_on_house_prices(real_table):
    table, prices = real_table("ames")
    covered = []
    for train, test in ShuffleSplit(4, test_size=0.25, random_state=0).split(table):
        model = ironfit.ConformalRegressor(ironfit.GradientBoostingRegressor()).fit(
            table.iloc[train], prices.iloc[train]
        )
        low, high = model.predict_interval(table.iloc[test], 0.9).T
        covered.append(prices.iloc[test].between(low, high).mean())
    assert 0.88 <= np.mean(covered) <= 0.93


def test_a_prefit_interval_is_the_textbook_order_statistic():
    line = ironfit.LinearRegression().fit(X[:400], Y[:400])
    model, errors = (
        ironfit.ConformalRegressor(line, cv="prefit").fit(X[423:], Y[423:]),
        np.sort(np.abs(Y - line.predict(X))[423:]),
    )
    for level, reach in (0.9, errors[17]), (0.95, errors[18]):
        assert_allclose(
            model.predict_interval(X[:1], level)[0], line.predict(X[:1]) + np.array([-reach, reach])
        )
    with pytest.warns(UserWarning, match="too few rows"):
        assert model.predict_interval(X[:1], 0.96).tolist() == [[-np.inf, np.inf]]
