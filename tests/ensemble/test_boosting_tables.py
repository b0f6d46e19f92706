"""Default boosting on real tables."""

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

from ironfit import GradientBoostingClassifier, GradientBoostingRegressor, evaluate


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


@pytest.mark.parametrize("n_rows", [30, 100])
def test_defaults_learn_from_few_rows(n_rows):
    X, y = load_wine(return_X_y=True)
    splits = [
        train_test_split(X, y, train_size=n_rows, stratify=y, random_state=seed)
        for seed in range(5)
    ]
    assert (
        np.mean([GradientBoostingClassifier().fit(a, y).score(b, z) for a, b, y, z in splits])
        > 0.85
    )
