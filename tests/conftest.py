import os
import subprocess
import sys
import textwrap
from pathlib import Path

import ironfit
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import settings
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter
from subjects import ESTIMATORS, new

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.register_profile("thorough", deadline=None, max_examples=2000, print_blob=True)
settings.load_profile("seeded")

DATA = Path(os.environ.get("IRONFIT_DATA", Path(__file__).parents[2] / "shared" / "data"))


class Subject:
    """One public estimator, with what the contract needs to know of it."""

    def __init__(self, kind):
        self.kind = kind
        methods = ("predict_proba", "decision_function", "predict", "transform", "kneighbors")
        self.method = next(name for name in methods if hasattr(new(kind), name))
        self.classifies, self.regresses = is_classifier(new(kind)), is_regressor(new(kind))
        self.is_wrapper = issubclass(kind, ironfit._wrapper.Wrapper)
        #: Its member's penalty depends on units, and is tested on that member.
        self.wraps_a_penalty = self.is_wrapper and self.classifies
        self.takes_tables = (
            get_tags(new(kind)).input_tags.allow_nan and kind is not ironfit.KNNImputer
        )
        #: Trees compare values, so they alone are exact in any units and on any processor.
        self.is_tree = kind.__module__.startswith(("ironfit._tree", "ironfit._ensemble"))
        self.needs_counts = get_tags(new(kind)).input_tags.positive_only
        #: It computes in f32.
        self.is_network = hasattr(kind, "prune")
        #: It takes numbers as counts, flags or codes, so their units and order are not its concern.
        self.is_discrete = kind.__name__ in ("MultinomialNB", "BernoulliNB", "CategoricalNB")

    def make(self, **params):
        """A quick, seeded instance. Parameters that the estimator lacks are left out."""
        tree = ironfit.DecisionTreeClassifier if self.classifies else ironfit.DecisionTreeRegressor
        params = {"random_state": 0, "n_estimators": 10, "estimator": tree(max_depth=4)} | params
        known = new(self.kind).get_params(deep=False).keys() - ["estimator"] * self.is_wrapper
        if self.kind is ironfit.SVR:
            params = {"C": 100, "tol": 1e-9} | params
        elif self.kind is ironfit.NonlinearRegressor:
            line = {
                "model": "a + b * x0 + c * x1 + d * x2 + g * x3",
                "p0": dict.fromkeys("abcdg", 1),
            }
            params = line | params
        elif self.is_kernel:
            params = {
                "tol": 1e-9 if self.kind is ironfit.SVC else 1e-8,
                "n_components": 300,
            } | params
        return new(self.kind, **{name: value for name, value in params.items() if name in known})

    @property
    def takes_weights(self):
        return has_fit_parameter(self.kind, "sample_weight")

    @property
    def is_kernel(self):
        return hasattr(new(self.kind), "kernel")

    @property
    def is_neighbors(self):
        return hasattr(self.kind, "kneighbors")

    def params(self, model):
        return {name: repr(value) for name, value in model.get_params().items()}

    def target(self, score):
        score = np.asarray(score, float)
        if not self.classifies:
            return score
        return np.searchsorted(np.quantile(score, [0.3, 0.65]), score)

    def numbers(self, n_rows=200, n_columns=5):
        """Small whole numbers, many of them zero, which every dtype holds exactly."""
        random = np.random.default_rng(0)
        X = random.integers(0, 100, (n_rows, n_columns)) * (
            random.random((n_rows, n_columns)) < 0.7
        )
        score = X[:, 0] - X[:, 1] + X[:, 2] * X[:, 3] / 50 + 10 * random.standard_normal(n_rows)
        return X.astype(float), self.target(score)

    def table(self, n_rows=300):
        """A table as raw as the estimator takes."""
        X, y = self.raw_table(n_rows)
        if self.is_discrete:
            X["mass [kg]"] = (X["mass [kg]"] + 5).round()
        encoder = ironfit.TableEncoder(drop="first").set_output(transform="pandas")
        return X if self.takes_tables else encoder.fit_transform(X), y

    def raw_table(self, n_rows=300):
        """A raw table in which every column matters and most have gaps."""
        random = np.random.default_rng(0)
        colour, days = random.integers(0, 4, n_rows), random.integers(0, 900, n_rows)
        X = pd.DataFrame(
            {
                "mass [kg]": random.standard_normal(n_rows),
                "colour": np.array(["red", "grün", "<b>", ""])[colour],
                "count": pd.array(random.integers(0, 9, n_rows), dtype="Int64"),
                "ok": pd.array(random.random(n_rows) < 0.5, dtype="boolean"),
                "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, unit="D"),
            }
        )
        score = (
            X["mass [kg]"]
            + 2 * (colour % 2)
            + X["count"] / 3
            + 2 * X["ok"].astype(int)
            + days / 300
        )
        return X.mask(random.random(X.shape) < 0.08), self.target(score)

    def output(self, model, X):
        """The most detailed result that the model gives."""
        result = getattr(model, self.method)(X)
        result = result[0] if self.method == "kneighbors" else result
        return result.toarray() if scipy.sparse.issparse(result) else result

    def fit_output(self, X, y, X_new=None, **fit_params):
        return self.output(self.make().fit(X, y, **fit_params), X if X_new is None else X_new)


def pytest_generate_tests(metafunc):
    if "subject" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("only")
        subjects = filter(only.kwargs["of"] if only else None, [Subject(it) for it in ESTIMATORS])
        metafunc.parametrize("subject", list(subjects), ids=lambda it: it.kind.__name__)


@pytest.fixture(scope="session")
def data_file():
    def find(name):
        if not (DATA / name).exists():
            reason = f"{DATA / name} is absent; set IRONFIT_DATA"
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
        return DATA / name

    return find


@pytest.fixture(scope="session")
def real_table(data_file):
    def read(name):
        X = pd.read_parquet(data_file(f"tables/{name}.parquet")).dropna(subset="target")
        return X, X.pop("target")

    return read


@pytest.fixture(scope="session")
def run_python():
    """Runs a program in a fresh interpreter and returns what it prints."""

    def run(program, cwd=None, **environment):
        command = [sys.executable, "-c", textwrap.dedent(program)]
        done = subprocess.run(
            command,
            env=os.environ | environment,
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture(scope="session")
def problem():
    def make(n_rows, n_columns, seed=0, density=None, correlation=0.5, n_classes=0):
        """Correlated or sparse columns, a target from a few of them, and uneven weights."""
        random = np.random.default_rng(seed)
        if density:
            X = scipy.sparse.random(n_rows, n_columns, density, "csr", random_state=random) * 3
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
