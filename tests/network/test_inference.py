"""Queries, likelihoods and samples."""

import itertools
import time

import network_peers as peers
import numpy as np
import pandas as pd
import pytest
from ironfit import BayesianNetwork
from numpy.testing import assert_allclose
from scipy.stats import chisquare


def joint(lawn):
    return np.einsum("s,sh,sr,rhw->shrw", *lawn.tables_.values())


def grid(side):
    """The network, and a query that needs all of it."""
    random, cells = np.random.default_rng(0), list(itertools.product(range(side), repeat=2))
    tables = {a * side + b: random.dirichlet([1, 1], (2,) * ((a > 0) + (b > 0))) for a, b in cells}
    edges = [(it - side, it) for it in tables if it >= side]
    edges += [(it - 1, it) for it in tables if it % side]
    return BayesianNetwork.from_tables(tables, edges), side * side - 1


def test_a_query_equals_enumeration(lawn):
    expected = joint(lawn)[..., 1].sum(axis=1).T
    found = lawn.query(["rain", "sky"], {"wet": "yes", "hose": None})
    assert_allclose(found.probabilities, expected / expected.sum(), rtol=1e-13)
    assert found[1, "storm"] == found.to_dict()[1, "storm"] == found.probabilities[1, 2]
    assert "storm" in repr(found)
    with pytest.raises(KeyError, match="rain"):
        found["storm"]


@pytest.mark.parametrize("n_known", [0, 3, 12, 30])
def test_queries_and_likelihoods_agree_with_pyagrum(alarm, n_known):
    ours, engine = peers.convert(alarm), peers.pyagrum().LazyPropagation(alarm)
    for target, known in peers.questions(peers.draw(alarm, 25), n_known):
        engine.setEvidence(known)
        expected = engine.posterior(target).toarray()
        assert_allclose(ours.query(target, known).probabilities, expected, rtol=1e-10)
        row = {name: [known.get(name)] for name in ours.states_}
        assert_allclose(np.exp(ours.score(row)), engine.evidenceProbability(), rtol=1e-10)


def test_large_tables_agree_with_pyagrum_on_any_threads():
    names = [(a, b) for a in range(11) for b in range(12)]
    theirs = peers.pyagrum().fastBN(
        ";".join(f"v{a}_{b}->v{a + 1}_{b};v{b}_{a}->v{b}_{a + 1}" for a, b in names)
    )
    ours = peers.convert(theirs)
    expected = peers.pyagrum().getPosterior(theirs, target="v9_9", evs={"v11_11": "1"}).toarray()
    one, many = (ours.set_params(n_jobs=it).query("v9_9", {"v11_11": "1"}) for it in (1, 3))
    assert one.to_dict() == many.to_dict()
    assert_allclose(one.probabilities, expected, rtol=1e-10)


def test_thousands_of_observations_do_not_underflow():
    leaves = range(1, 3002)
    tables = {0: [0.5, 0.5]} | {it: [[0.9, 0.1], [0.1, 0.9]] for it in leaves}
    network = BayesianNetwork.from_tables(tables, [(0, it) for it in leaves])
    assert network.query(0, {it: it > 1500 for it in leaves})[1] == pytest.approx(0.9, rel=1e-8)


def test_likelihoods_equal_enumeration(lawn, days):
    sky = days["sky"].map({"sun": 0, "cloud": 1, "storm": 2})
    expected = np.log(joint(lawn)[sky, days["hose"], days["rain"], 1 * (days["wet"] == "yes")])
    assert_allclose(lawn.score_samples(days), expected, rtol=1e-13)
    rows = {"sky": ["sun", "fog"], "hose": [0, None], "rain": [1, None], "wet": [None, "no"]}
    assert_allclose(lawn.score_samples(rows), [-np.inf, np.log(joint(lawn)[..., 0].sum())])
    assert lawn.score(rows, sample_weight=[0, 2]) == lawn.score_samples(rows)[1]


def test_samples_follow_the_joint_distribution(lawn, days):
    counts, chances = days.value_counts(), lawn.query(list(days)).to_dict()
    assert chisquare(counts, [len(days) * chances[it] for it in counts.index]).pvalue > 0.01
    assert not days.equals(pd.DataFrame(lawn.sample(len(days), random_state=1)))


@pytest.mark.parametrize(
    ("variables", "evidence", "message"),
    [
        ("hose", {"sky": "sun", "rain": 1}, "impossible"),
        ("sky", {"hose": 0, "rain": 0, "wet": "yes"}, "impossible"),
        ("snow", {}, "variables names 'snow'"),
        ("sky", {"snow": 1}, "evidence names 'snow'"),
        ("sky", {"wet": "YES"}, "not a state of 'wet', which has 'no', 'yes'"),
        ("sky", {"wet": 1}, "not a state of 'wet'"),
        ("sky", {"sky": "sun"}, "absent from the evidence"),
        (["sky", "sky"], {}, "listed once"),
        ([], {}, "variables must list"),
        ("sky", ["wet"], "evidence must be a dict"),
    ],
)
def test_a_bad_query_is_explained(lawn, variables, evidence, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lawn.query(variables, evidence)


def test_work_beyond_memory_is_refused_quickly():
    network, corner = grid(50)
    wide = BayesianNetwork.from_tables(dict.fromkeys(range(20), np.full(10, 0.1)))
    start = time.perf_counter()
    for call in (
        lambda: network.query(corner),
        lambda: wide.query(range(20)),
        lambda: network.sample(2**31 - 1),
        lambda: BayesianNetwork([(it, 0) for it in range(1, 60)]).fit(np.eye(60)),
    ):
        with pytest.raises(ValueError, match=r"needs about .* GB"):
            call()
    assert time.perf_counter() - start < 1


@pytest.mark.parametrize(
    ("tables", "edges", "states", "message"),
    [
        ({"a": [0.5, 0.6]}, [], None, "'a' must hold probabilities"),
        ({"a": [1.5, -0.5]}, [], None, "'a' must hold probabilities"),
        ({"a": [np.nan, 1]}, [], None, "'a' must hold probabilities"),
        ({"a": "half"}, [], None, "'a' must be an array"),
        ({"a": [1, 0], "b": [1, 0]}, [("a", "b")], None, r"'b' has shape \(2,\).*\(2, 2\)"),
        ({"a": [1, 0]}, [], {"a": ["x", "x"]}, "distinct"),
        ({"a": [1, 0]}, [], {"b": ["x", "y"]}, "states names 'b'"),
        ({"a": [1, 0]}, [("a", "a")], None, "cycle 'a' -> 'a'"),
        ({"a": [1, 0]}, ["aa"], None, "pairs"),
        ({}, [], None, "tables must be"),
    ],
)
def test_bad_tables_are_explained(tables, edges, states, message):
    with pytest.raises((ValueError, TypeError), match=message):
        BayesianNetwork.from_tables(tables, edges, states)
