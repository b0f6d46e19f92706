"""Gives curves, sequences and networks the form of a table's estimator, for the sweep."""

from typing import Any

import network_peers
import numpy as np
import pandas as pd
from curve_races import START, peaks
from datasets import Split
from evaluation_races import find

#: The tokens in a sentence.
LENGTH = 20


class Markov:
    """A hidden Markov model, to which a table is one sequence."""

    def __init__(self, model: Any) -> None:
        self.wrapped, self.predict, self.predict_proba = model, model.predict, model.predict_proba

    def fit(self, X: Any, y: Any) -> None:
        self.wrapped.fit(X)


class Network:
    def __init__(self) -> None:
        self.wrapped = find("ironfit.BayesianNetwork")()

    def fit(self, X: Any, y: Any) -> None:
        self.wrapped.fit(X)


class AgrumNetwork:
    def fit(self, X: Any, y: Any) -> None:
        learner = network_peers.pyagrum().BNLearner(X)
        learner.useGreedyHillClimbing()
        learner.useScoreBIC()
        learner.useSmoothingPrior(1)
        self.wrapped = learner.learnBN()


def as_states(data: Split) -> Split:
    """Each variable depends on the one before."""
    states = np.digitize(data.X_train + np.roll(data.X_train, 1, axis=1), [-0.6, 0.6])
    frame = pd.DataFrame(states).add_prefix("x").astype("category")
    return data._replace(X_train=frame)


def as_symbols(data: Split) -> Split:
    X_train, X_test = ((np.clip(X[:, :1], -2, 2) * 5 + 10).astype(int) for X in data[:2])
    return data._replace(X_train=X_train, X_test=np.clip(X_test, X_train.min(), X_train.max()))


def _sentences(tokens: list[Any]) -> list[list[Any]]:
    return [tokens[at : at + LENGTH] for at in range(0, len(tokens), LENGTH)]


def _tagged(data: Split, token: Any) -> Split:
    X_train, X_test = (_sentences(list(map(token, X.tolist()))) for X in data[:2])
    y_train, y_test = (_sentences([f"B-{it}" for it in y.tolist()]) for y in data[2:])
    return Split(X_train, X_test, y_train, y_test)


def as_features(data: Split) -> Split:
    return _tagged(data, lambda row: {f"x{at}": f"{it:.1f}" for at, it in enumerate(row)})


def as_words(data: Split) -> Split:
    return _tagged(data, lambda row: f"{row[0]:.2f}")


def as_curve(data: Split) -> Split:
    x, _, (y,), _ = peaks(1, len(data.y_train))
    return Split(x, x, y, y)


def as_curves(data: Split) -> Split:
    return peaks(len(data.y_train) // 50, 50)


def as_predictor(data: Split) -> Split:
    curve = as_curve(data)
    return curve._replace(X_train=curve.X_train[:, None], X_test=curve.X_test[:, None])


def each_curve(model: Any, x: Any, Y: Any) -> Any:
    return [find("scipy.optimize.curve_fit")(model, x, y, START) for y in Y]
