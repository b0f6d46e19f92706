"""Graphs and tables from data."""

import itertools

import network_peers as peers
import numpy as np
import pandas as pd
import pytest
from ironfit import BayesianNetwork, BayesianNetworkClassifier
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import mutual_info_score
from sklearn.naive_bayes import CategoricalNB


def best_tree(X, information):
    weights = [[-information(a, b) if a < b else 0 for b in X] for a in X]
    pairs = zip(*minimum_spanning_tree(np.array(weights)).nonzero(), strict=True)
    return {frozenset(X.columns[list(pair)]) for pair in pairs}


def as_numbers(X):
    return X.apply(lambda column: column.cat.codes)


@pytest.mark.parametrize("scoring", ["bic", "bdeu"])
def test_the_graph_of_alarm_scores_as_well_as_pyagrums(alarm, scoring):
    X = peers.draw(alarm, 20_000)
    ours = BayesianNetwork(scoring=scoring, equivalent_sample_size=1).fit(X).edges_
    theirs = peers.climb(X, scoring)
    assert peers.score(X, ours, scoring) >= peers.score(X, theirs, scoring)


@pytest.mark.parametrize("scoring", ["bic", "bdeu"])
@pytest.mark.parametrize("n_rows", [40, 300, 5_000])
def test_no_single_change_improves_the_graph(days, scoring, n_rows):
    X = as_numbers(days[:n_rows].astype("category"))
    edges = set(BayesianNetwork(scoring=scoring, equivalent_sample_size=1).fit(X).edges_)
    best = peers.score(X, edges, scoring)
    for a, b in itertools.permutations(X, 2):
        changed = (edges ^ {(a, b)}) - {(b, a)}
        if all(len(cycle) > len(set(cycle) & changed) for cycle in cycles(X)):
            assert peers.score(X, changed, scoring) <= best + 1e-6


def cycles(names):
    for path in itertools.chain(*(itertools.permutations(names, it) for it in (3, 4))):
        yield list(itertools.pairwise([*path, path[0]]))


def test_rules_bind_the_search(alarm):
    X = peers.draw(alarm, 2_000)
    free = BayesianNetwork().fit(X).edges_
    required, forbidden = [("HISTORY", "FIO2"), ("FIO2", "CVP")], free[::2]
    model = BayesianNetwork(required_edges=required, forbidden_edges=forbidden, max_parents=1)
    edges = model.fit(X).edges_
    assert set(required) <= set(edges)
    assert not set(forbidden) & set(edges)
    assert len({child for _, child in edges}) == len(edges) > 25


def test_chow_liu_gives_the_tree_of_most_information(alarm):
    X = as_numbers(peers.draw(alarm, 3_000).iloc[:, :14])
    found = BayesianNetwork(structure="chow-liu").fit(X).edges_
    assert set(map(frozenset, found)) == best_tree(X, lambda a, b: mutual_info_score(X[a], X[b]))


@pytest.mark.parametrize("alpha", [0, 2.5])
def test_tables_are_shares_of_counts(days, alpha):
    counts = pd.crosstab(days["sky"], days["wet"]).to_numpy() + alpha
    model = BayesianNetwork([("sky", "wet")], alpha=alpha).fit(days)
    assert model.states_["sky"] == ("cloud", "storm", "sun")
    assert_allclose(model.tables_["wet"], counts / counts.sum(axis=1, keepdims=True))


def test_gaps_that_depend_on_other_columns_leave_no_bias(days):
    # Where only `sky` has gaps, the likelihood factorises as P(wet) P(sky | wet).
    X = days[["sky", "wet"]].copy()
    X.loc[(X["wet"] == "yes") & (X.index % 4 > 0), "sky"] = None
    expected = pd.crosstab(X["sky"], X["wet"], normalize="columns")
    expected *= X["wet"].value_counts(normalize=True)
    model = BayesianNetwork([("sky", "wet")], alpha=0, tol=1e-12).fit(X)
    assert_allclose(model.query(["sky", "wet"]).probabilities, expected, atol=1e-10)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model.set_params(max_iter=2).fit(X)


def test_em_ends_where_tables_are_their_expected_counts():
    random = np.random.default_rng(0)
    X = random.integers(0, 3, (40, 8)).astype(float)
    # Seven linked gaps are too many to enumerate.
    X[:5, 1:], X[random.random(X.shape) < 0.2] = np.nan, np.nan
    model = BayesianNetwork(list(itertools.pairwise(range(8))), tol=1e-12).fit(X)
    counts = np.ones((3, 3))
    for row in X:
        chances = model.query(range(8)).probabilities.copy()
        for axis in np.flatnonzero(~np.isnan(row)):
            np.moveaxis(chances, axis, 0)[np.arange(3) != row[axis]] = 0
        counts += np.einsum("abcdefgh->de", chances) / chances.sum()
    assert_allclose(model.tables_[4], counts / counts.sum(axis=1, keepdims=True), atol=1e-9)


def test_gaps_do_not_invent_edges(days):
    random = np.random.default_rng(0)
    noise = np.where(random.random(len(days)) < 0.8, np.nan, random.integers(0, 2, len(days)))
    X = days.mask(random.random(days.shape) < 0.05).assign(noise=noise)
    edges = BayesianNetwork().fit(X).edges_
    assert len(edges) >= 4
    assert all("noise" not in edge for edge in edges)


def test_weights_are_repeated_and_dropped_rows(days):
    X = days[:600].mask(np.random.default_rng(0).random((600, 4)) < 0.05)
    weights = np.random.default_rng(1).integers(0, 4, 600) * (X["sky"] != "cloud").to_numpy()
    weighted = BayesianNetwork().fit(X, sample_weight=weights)
    repeated = BayesianNetwork().fit(X.iloc[np.repeat(np.arange(600), weights)])
    assert (weighted.edges_, weighted.states_) == (repeated.edges_, repeated.states_)
    for name in X:
        assert_allclose(weighted.tables_[name], repeated.tables_[name], rtol=1e-9)


def test_the_classifier_takes_the_tree_of_most_information_given_the_class(alarm):
    X = as_numbers(peers.draw(alarm, 3_000).iloc[:, :11])
    y = X.pop("CO")
    groups = [rows for _, rows in X.groupby(y)]
    expected = best_tree(
        X, lambda a, b: sum(len(g) * mutual_info_score(g[a], g[b]) for g in groups)
    )
    assert set(map(frozenset, BayesianNetworkClassifier().fit(X, y).edges_)) == expected


def test_the_classifier_of_one_column_is_naive_bayes(days):
    X, y = as_numbers(days[["sky"]].astype("category")), days["wet"]
    found = BayesianNetworkClassifier(alpha=3).fit(X, y).predict_proba(X)
    assert_allclose(found, CategoricalNB(alpha=3).fit(X, y).predict_proba(X), rtol=1e-12)


def test_the_classifier_beats_naive_bayes_on_letters(real_table):
    X, y = real_table("letter")
    ours, naive = (
        model.fit(X[:16_000], y[:16_000]).score(X[16_000:], y[16_000:])
        for model in (BayesianNetworkClassifier(), CategoricalNB(min_categories=16))
    )
    assert ours > naive + 0.08


def test_a_table_of_counts_gives_the_network_of_its_rows():
    cells, counts = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [300, 200, 200, 300]
    counted = BayesianNetwork().fit(cells, sample_weight=counts)
    repeated = BayesianNetwork().fit(cells.repeat(counts, axis=0))
    assert len(counted.edges_) == 1
    assert counted.edges_ == repeated.edges_
    assert counted.score(cells) == pytest.approx(repeated.score(cells))
