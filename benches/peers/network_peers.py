"""Networks read by pyAgrum, and scores of graphs that owe nothing to any contender."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

Edges = list[tuple[str, str]]


def pyagrum() -> Any:
    with warnings.catch_warnings():
        # Its SWIG types warn as they load, and crash if that is an error.
        warnings.simplefilter("ignore")
        import pyagrum
    return pyagrum


def read(path: Path) -> Any:
    """The file's network, with its rounded rows made to sum to one."""
    network = pyagrum().loadBN(str(path))
    for node in network.nodes():
        network.cpt(node).normalizeAsCPT()
    return network


def convert(network: Any) -> Any:
    """One of pyAgrum's networks as one of ours."""
    from ironfit import BayesianNetwork

    tables = {name: network.cpt(name) for name in sorted(network.names())}
    return BayesianNetwork.from_tables(
        {name: table.toarray() for name, table in tables.items()},
        [(parent, name) for name, table in tables.items() for parent in table.names[:0:-1]],
        {name: network.variable(name).labels() for name in tables},
    )


def draw(network: Any, n_rows: int, seed: int = 0) -> pd.DataFrame:
    return pd.DataFrame(convert(network).sample(n_rows, seed)).astype("category")


def climb(X: pd.DataFrame, scoring: str) -> Edges:
    # Chained calls would free the learner while it is in use.
    learner = pyagrum().BNLearner(X)
    learner.useGreedyHillClimbing()
    (learner.useScoreBIC if scoring == "bic" else learner.useScoreBDeu)()
    return [(learner.nameFromId(a), learner.nameFromId(b)) for a, b in learner.learnDAG().arcs()]


def span(X: pd.DataFrame) -> Edges:
    """Chow-Liu, which only pyAgrum's classifier offers. This skips its slow handling of frames."""
    learner, (root, *others) = pyagrum().BNLearner(X), X.columns
    from pyagrum.skbn._learningMethods import _fitChowLiu

    learner.useSmoothingPrior(1e-9)
    nodes = pyagrum().DAG()
    nodes.addNodes(X.shape[1])
    blank = np.zeros((1, len(others))), np.zeros(1)
    found = _fitChowLiu(*blank, learner.learnParameters(nodes), learner, others, root)
    return [(found.variable(a).name(), found.variable(b).name()) for a, b in found.arcs()]


def score(X: pd.DataFrame, edges: Edges, scoring: str) -> float:
    """BIC, or BDeu with an equivalent sample size of one."""
    codes, total = {name: pd.factorize(X[name])[0] for name in X}, 0.0
    for name in X:
        family = [codes[it] for it in [*(a for a, b in edges if b == name), name]]
        shape = [it.max() + 1 for it in family]
        cells = np.bincount(np.ravel_multi_index(family, shape), minlength=np.prod(shape))
        rows = cells.reshape(-1, shape[-1]).sum(axis=1)
        for sign, counts in ((1, cells), (-1, rows)):
            if scoring == "bdeu":
                terms = gammaln(counts + 1 / len(counts)) - gammaln(1 / len(counts))
            else:
                terms = xlogy(counts, counts) - np.log(len(X)) / 2
            total += sign * terms.sum()
    return total


def questions(X: pd.DataFrame, n_known: int) -> list[tuple[str, dict[str, str]]]:
    """For each row, a variable to ask for and the states of some others."""
    random, asked = np.random.default_rng(0), []
    for row in X.to_dict("records"):
        target, *known = random.permutation(list(row))[: n_known + 1].tolist()
        asked.append((target, {name: row[name] for name in known}))
    return asked
