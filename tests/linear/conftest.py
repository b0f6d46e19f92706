import numpy as np
import pytest
import scipy.sparse


@pytest.fixture(scope="session")
def problem():
    def make(n_rows, n_columns, seed=0, density=None, correlation=0.5, n_classes=0):
        """Correlated or sparse columns, a target from a few of them, and uneven weights."""
        random = np.random.default_rng(seed)
        if density:
            X = scipy.sparse.random(n_rows, n_columns, density, "csr", rng=random) * 3
        else:
            X = random.standard_normal((n_rows, n_columns))
            for column in range(1, n_columns):
                X[:, column] += correlation * X[:, column - 1]
            X += random.standard_normal(n_columns)
        truth = random.standard_normal(n_columns) * (np.arange(n_columns) % 5 == 0)
        score = X @ truth
        y = 3 + score + 0.5 * score.std() * random.standard_normal(n_rows)
        if n_classes:
            y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
        return X, y, random.uniform(0.2, 3, n_rows)

    return make
