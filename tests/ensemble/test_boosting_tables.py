"""Default boosting on real tables."""

import numpy as np
import pytest
from ironfit import GradientBoostingClassifier, GradientBoostingRegressor, evaluate
from sklearn import ensemble
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split


def test_a_raw_table_in_and_a_cross_validated_score_out(real_table):
    # Tuned boosters reach about 87.4% on this table, and the majority class is 76%.
    assert evaluate(GradientBoostingClassifier(), *real_table("adult")).mean > 0.87


def test_thousands_of_tail_numbers_cost_at_most_one_percent(real_table):
    X_train, X_test, y_train, y_test = train_test_split(
        *real_table("flights"), test_size=0.2, random_state=0
    )
    errors = [
        root_mean_squared_error(y_test, GradientBoostingRegressor().fit(X, y_train).predict(X_test))
        for X in (X_train, X_train.drop(columns="tailnum"))
    ]
    assert errors[0] < 1.01 * errors[1]


@pytest.mark.parametrize("load", [load_wine, load_iris, load_breast_cancer])
def test_defaults_learn_from_30_rows_as_well_as_exact_boosting(load):
    X, y = load(return_X_y=True)
    splits = [
        train_test_split(X, y, train_size=30, stratify=y, random_state=it) for it in range(20)
    ]
    ours, exact = (
        np.mean([model.fit(a, y).score(b, z) for a, b, y, z in splits])
        for model in (
            GradientBoostingClassifier(),
            ensemble.GradientBoostingClassifier(random_state=0),
        )
    )
    assert ours > exact - 0.01
