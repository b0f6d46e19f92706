"""The contract, for a model that has no target. Run this file to store the present format."""

import json
import pickle
import signal
import sys
import time
from pathlib import Path

import ironfit
import network_peers as peers
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from ironfit import BayesianNetwork, BayesianNetworkClassifier
from ironfit._base import FORMAT_VERSION
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

FORMATS = Path(__file__).with_name("formats")
ROW = np.arange(60)
STORED = pd.DataFrame(
    {
        "colour": np.array(["red", "green", None, "blue"])[ROW % 4],
        "odd": ROW % 2 == 1,
        "day": np.datetime64("2024-01-01") + (ROW % 3).astype("m8[D]"),
    }
)


def core_bytes(model):
    return model.__getstate__()["fitted"]["model"]


def test_it_works_in_a_search(days):
    search = GridSearchCV(BayesianNetwork(), {"edges": [[], None]}, cv=2).fit(days)
    assert search.best_params_ == {"edges": None}
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).query("sky")


@pytest.mark.parametrize(
    "form",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda X: X.astype("category"),
        lambda X: X.to_dict("list"),
    ],
)
def test_every_form_gives_the_same_model(form):
    model = BayesianNetwork().fit(STORED)
    other = BayesianNetwork().fit(form(STORED))
    assert (core_bytes(other), other.states_) == (core_bytes(model), model.states_)
    for n_rows in (2, 60):
        found = model.score_samples(form(STORED[STORED.columns[::-1]][:n_rows]))
        assert_array_equal(found, model.score_samples(STORED)[:n_rows])


def test_states_and_samples_are_in_the_users_values():
    model = BayesianNetwork().fit(STORED.assign(utc=STORED["day"].dt.tz_localize("UTC")))
    assert BayesianNetwork().fit(model.sample(200, 0)).states_ == model.states_
    for name, states in model.states_.items():
        other = "odd" if name == "day" else "day"
        assert model.query(other, {name: states[0]}).probabilities.sum() == pytest.approx(1)


def test_any_number_of_threads_gives_the_same_bits(alarm):
    X = peers.draw(alarm, 3_000)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.02)
    one, many = (BayesianNetwork(n_jobs=it, tol=1e-3).fit(X) for it in (1, 3))
    assert core_bytes(one) == core_bytes(many)
    assert_array_equal(one.score_samples(X), many.score_samples(X))
    assert pd.DataFrame(one.sample(5_000, 0)).equals(pd.DataFrame(many.sample(5_000, 0)))


def test_every_parameter_is_checked_and_a_failed_fit_changes_nothing(days):
    model = BayesianNetwork().fit(days)
    before = core_bytes(model)
    for name, value in model.get_params().items():
        with pytest.raises(ValueError, match=name):
            model.set_params(**{name: "nonsense"}).fit(days[:50])
        model.set_params(**{name: value})
    assert core_bytes(model) == before


@pytest.mark.parametrize(
    ("params", "message"),
    [
        (
            {"edges": [("sky", "rain"), ("rain", "wet"), ("wet", "sky")]},
            "cycle 'sky' -> 'rain' -> 'wet' -> 'sky'",
        ),
        ({"required_edges": [("sky", "wet"), ("wet", "sky")]}, "required_edges has the cycle"),
        ({"edges": [("sky", "snow")]}, "edges names 'snow'"),
        ({"required_edges": [("sky", "wet")], "forbidden_edges": [("sky", "wet")]}, "in both"),
        ({"required_edges": [("sky", "wet"), ("rain", "wet")], "max_parents": 1}, "2 parents"),
        ({"structure": "chow-liu", "forbidden_edges": [("sky", "wet")]}, "steer hill climbing"),
    ],
)
def test_bad_edges_are_explained(days, params, message):
    with pytest.raises(ValueError, match=message):
        BayesianNetwork(**params).fit(days)


def test_bad_columns_are_named():
    for X, message in [
        ({"a": [1, 2], "b": [None, None]}, "'b' has 0 states"),
        ({"a": np.arange(70_000)}, "'a'.* 70000"),
        ({"a": [1, np.inf]}, "'a'.*infinity"),
        ({"a": [1, 2], "b": [1]}, "one nonzero length"),
    ]:
        with pytest.raises(ValueError, match=message):
            BayesianNetwork().fit(X)
    with pytest.warns(UserWarning, match="'a' looks continuous"):
        BayesianNetwork().fit({"a": np.linspace(0, 1, 30)})


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("work", ["search", "tree", "em"])
def test_ctrl_c_stops_a_fit_and_leaves_the_model_as_it_was(days, work):
    model = BayesianNetwork().fit(days)
    before, random = core_bytes(model), np.random.default_rng(0)
    X = random.integers(0, 30, (300, 2_000))
    if work == "em":
        X = np.where(random.random((3_000, 8)) < 0.5, np.nan, random.integers(0, 9, (3_000, 8)))
        model.set_params(edges=[(it, it + 1) for it in range(7)], tol=0, max_iter=10**6)
    model.set_params(structure="chow-liu" if work == "tree" else "hill-climbing")
    handler, start = signal.signal(signal.SIGALRM, signal.default_int_handler), time.perf_counter()
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    assert time.perf_counter() - start < 1.5
    assert core_bytes(model) == before


def test_verbose_shows_a_bar(days, capsys):
    BayesianNetwork(verbose=True).fit(days)
    assert "100%" in capsys.readouterr().err


def test_names_stay_text():
    name = '<b>"]; x -> y \\N &lt;\n'
    X = pd.DataFrame({name: ["<i>", "b"] * 20, "z": [0, 1] * 20})
    network = BayesianNetwork().fit(X)
    for model in (network, BayesianNetworkClassifier().fit(X, [0, 0, 1, 1] * 10)):
        assert r'0 [label="<b>\"]; x -> y \\N &amp;lt;\\n"];' in model.to_graphviz().splitlines()
    html = network.query(name)._repr_html_()
    assert "<b>" not in html
    assert "<i>" not in html


def test_given_tables_survive_saving(lawn, days, tmp_path):
    ironfit.save(lawn, tmp_path / "lawn")
    for model in (ironfit.load(tmp_path / "lawn"), pickle.loads(pickle.dumps(lawn))):
        assert (model.edges_, model.states_) == (lawn.edges_, lawn.states_)
        assert_array_equal(model.score_samples(days), lawn.score_samples(days))
    state = lawn.__getstate__()
    state["fitted"]["model"] = state["fitted"]["model"].replace(b"n_states\x03", b"n_states\x04")
    with pytest.raises(ValueError, match="damaged"):
        BayesianNetwork().__setstate__(state)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_model_scores_as_it_did(version):
    path = FORMATS / str(version) / "BayesianNetwork.json"
    unpickled = pickle.loads(path.with_suffix(".pickle").read_bytes())
    for model in (ironfit.load(path.with_suffix(".ironfit")), unpickled):
        assert_allclose(model.score_samples(STORED[:12]), json.loads(path.read_text()), rtol=1e-12)
        assert model.fit(STORED).edges_


if __name__ == "__main__":
    path = FORMATS / str(FORMAT_VERSION) / "BayesianNetwork.json"
    if not path.exists():
        model = BayesianNetwork().fit(STORED)
        path.parent.mkdir(parents=True, exist_ok=True)
        ironfit.save(model, path.with_suffix(".ironfit"))
        path.with_suffix(".pickle").write_bytes(pickle.dumps(model))
        path.write_text(json.dumps(model.score_samples(STORED[:12]).tolist()) + "\n")
