import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def numbers():
    """Columns in wild units, with a number to predict, three classes and uneven weights."""
    random = np.random.default_rng(0)
    Z = random.normal(size=(3000, 5))
    signal = Z @ [1, -2, 0.5, 0, 1]
    labels = np.digitize(signal + random.logistic(size=len(Z)), [-1, 2])
    weights = random.uniform(0.1, 3, len(Z)) * (random.random(len(Z)) < 0.9)
    X = Z * [1, 1e4, 1e-3, 1, 3600] + [0, 0, 0, 50, 1.7e9]
    return X, signal + random.normal(size=len(Z)), np.array(["a", "b", "c"])[labels], weights


@pytest.fixture(scope="session")
def frame():
    """Sorted by class, with categories and whole columns that only later rows have."""
    random = np.random.default_rng(1)
    n = 3000
    towns = np.array(["Oslo", "Lima", "Bern", "Apia", None], object)
    town, size = random.integers(0, 5, n), random.normal(size=n)
    signal = size + np.array([-3, -1, 1, 4, 0])[town] + random.normal(size=n)
    X = pd.DataFrame(
        {
            "town": towns[town],
            "size": np.where(random.random(n) < 0.1, np.nan, size),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 99, n), "D"),
            "late": np.where(signal > 1, random.choice(["x", "y"], n), None),
            "measured": np.where(signal > 0, signal + random.normal(size=n), np.nan),
        }
    )
    order = np.argsort(signal)
    labels = np.array(["low", "mid", "high"])[np.digitize(signal[order], [-1, 2])]
    return X.iloc[order].reset_index(drop=True), signal[order], labels
