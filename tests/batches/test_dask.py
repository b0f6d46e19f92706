"""`ironfit.dask` on two worker processes, against `fit` on all the rows at once."""

import _thread
import gc
import os
import signal
import threading
import time
from itertools import pairwise
from unittest import mock

import dask
import dask.array as da
import dask.dataframe as dd
import ironfit
import ironfit.dask
import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client, LocalCluster, get_worker, wait
from ironfit import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    LogisticRegression,
    RandomForestClassifier,
    RandomForestRegressor,
)
from ironfit._cluster import forest, sites
from ironfit._cluster.actor import _WorkerSite as Site
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

pytestmark = [
    # The sockets of a worker that was killed are closed by the collector.
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
]

# With no address, the scheduler would still serve its health checks on a fixed port.
NO_DASHBOARD = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
EDGES = [0, 0, 3, 700, 700, 1300, 1900, 3000]
OTHER_EDGES = [0, 1000, 1000, 2999, 3000]


@pytest.fixture(scope="module")
def cluster():
    settings = {"n_workers": 2, "threads_per_worker": 2, "silence_logs": 50}
    # Dask sets OMP_NUM_THREADS in its own process too, and later tests start processes.
    with (
        mock.patch.dict(os.environ),
        LocalCluster(host="127.0.0.1", **NO_DASHBOARD, **settings) as started,
    ):
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2, 60)
        yield connected


def spread(client, data, edges=EDGES):
    """A collection whose first partitions are on one worker, and the rest on the other."""
    workers, parts = sorted(client.nthreads()), [data[a:b] for a, b in pairwise(edges)]
    futures = [
        client.scatter([part], workers=[workers[2 * at >= len(parts)]], hash=False)[0]
        for at, part in enumerate(parts)
    ]
    if hasattr(data, "iloc"):
        return dd.from_delayed(futures, meta=data[:0], verify_meta=False)
    pairs = zip(futures, parts, strict=True)
    return da.concatenate([da.from_delayed(it, part.shape, meta=data[:0]) for it, part in pairs])


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def count_fits(client):
    running = client.run(lambda: sum(it.name == "ironfit" for it in threading.enumerate()))
    return sum(running.values())


@pytest.mark.parametrize(
    "model",
    [
        ironfit.LinearRegression(),
        ironfit.Ridge(30),
        ironfit.Lasso(0.1, tol=1e-14),
        ironfit.ElasticNet(0.1, tol=1e-14),
        LogisticRegression(tol=1e-9),
        LogisticRegression(tol=1e-9, l1_ratio=0.5, C=0.01, class_weight="balanced"),
        ironfit.GaussianNB(),
        ironfit.BernoulliNB(),
    ],
    ids=repr,
)
def test_equals_one_machine_however_X_y_and_weights_are_cut(client, numbers, model):
    order = np.argsort(numbers[2], kind="stable")
    X, y, labels, weights = (it[order] for it in numbers)
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    y = y if method == "predict" else labels
    lazy = spread(client, X).rechunk({1: 2}), spread(client, y, OTHER_EDGES), weights
    found, whole = ironfit.dask.fit(clone(model), *lazy), clone(model).fit(X, y, weights)
    assert_allclose(getattr(found, method)(X), getattr(whole, method)(X), atol=1e-7)


def test_sparse_blocks(client):
    X = scipy.sparse.random_array((3000, 80), density=0.05, format="csr", rng=0)
    y = X[:, :40].sum(1) > 1
    lazy = da.from_array(scipy.sparse.csr_matrix(X), (800, -1), asarray=False)
    for model in LogisticRegression(tol=1e-9), ironfit.MultinomialNB():
        found = ironfit.dask.fit(clone(model), lazy, y)
        assert_allclose(found.predict_proba(X), model.fit(X, y).predict_proba(X), atol=1e-7)


@pytest.mark.parametrize(
    "model",
    [
        ironfit.NaiveBayes(class_weight="balanced"),
        GradientBoostingClassifier(n_estimators=3),
    ],
    ids=repr,
)
def test_workers_that_lack_a_class_a_category_or_a_column(client, frame, model):
    X, _, labels = frame
    found = ironfit.dask.fit(clone(model), spread(client, X.assign(label=labels)), "label")
    assert_allclose(found.predict_proba(X), model.fit(X, labels).predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "quantile", "gamma"])
def test_boosting_grows_the_trees_of_one_machine(client, frame, loss):
    X, y, weights = frame[0], np.exp(frame[1] / 3), np.r_[np.ones(2000), np.arange(1000) % 3]
    model = GradientBoostingRegressor(loss=loss, n_estimators=3, max_features=3, random_state=0)
    lazy = spread(client, X), spread(client, pd.Series(y), OTHER_EDGES), weights
    found, whole = ironfit.dask.fit(clone(model), *lazy), model.fit(X, y, weights)
    assert_allclose(found.predict(X), whole.predict(X), rtol=1e-9)
    assert_allclose(found.train_loss_, whole.train_loss_, rtol=1e-9)
    assert_allclose(found.explain(X[:5]), whole.explain(X[:5]), atol=1e-9)


def test_boosting_has_the_test_loss_of_one_machine_and_asks_for_several_leaves_at_once(client):
    random = np.random.default_rng(0)
    X = random.normal(size=(120_000, 6))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + random.normal(size=len(X)) > 0
    order, model = (
        np.argsort(y[:60_000]),
        GradientBoostingClassifier(n_estimators=80, learning_rate=0.2),
    )
    lazy = spread(client, X[order], [0, 9, 35_000, 60_000])

    def count_relays():
        relay = Site.relay
        Site.relay = lambda site, values: Site.counted.append(1) or relay(site, values)
        Site.counted, Site.restore = [], lambda: setattr(Site, "relay", relay) or len(Site.counted)

    client.run(count_relays)
    found = ironfit.dask.fit(clone(model), lazy, y[order])
    assert all(80 < it < 80 * 31 * 0.7 for it in client.run(lambda: Site.restore()).values())
    both = found, model.fit(X[order], y[order])
    losses = [log_loss(y[60_000:], it.predict_proba(X[60_000:])) for it in both]
    assert losses[0] <= 1.01 * losses[1]


def test_sums_climb_a_tree_of_any_depth(monkeypatch):
    monkeypatch.setattr(sites, "FAN_IN", 2)
    settings = {"n_workers": 7, "processes": False, "protocol": "inproc", "silence_logs": 50}
    with Client(**NO_DASHBOARD, **settings) as client:
        placement = {it: [(np.ones((1, 1)), [np.ones(1)], None)] for it in client.nthreads()}
        with sites.hosting(client, placement) as hosts:
            hosts.link([0, 1, 3, 4, 5, 6])
            found = hosts.ask(
                lambda site: [int(site.relay(np.uint64([it << site.rank]))[0]) for it in (1, 2)]
            )
    assert found == [[4, 8] if rank == 2 else [123, 246] for rank in range(7)]


def test_boosting_reports_its_progress(client, numbers, capsys):
    model = GradientBoostingRegressor(n_estimators=3, verbose=1)
    ironfit.dask.fit(model, spread(client, numbers[0]), numbers[1])
    assert "3/3" in capsys.readouterr().err


def test_boosting_with_workers_that_have_no_weight_or_nothing_to_hold_out(client, frame):
    X, y, _ = frame
    model, weights = GradientBoostingRegressor(n_estimators=5), np.arange(3000) >= 700
    found = ironfit.dask.fit(clone(model), spread(client, X), y, weights)
    assert_allclose(found.predict(X), model.fit(X, y, weights).predict(X), atol=1e-9)
    model.set_params(n_estimators=300, learning_rate=0.5, early_stopping=True, random_state=0)
    found = ironfit.dask.fit(model, spread(client, X, [0, 1, 3000]), y)
    assert len(found.validation_loss_) == found.n_estimators_ < 100


@pytest.mark.parametrize("least_values", [0, 10**9])
def test_forests_survive_a_table_sorted_by_class(client, frame, least_values, monkeypatch):
    monkeypatch.setattr(forest, "LEAST_VALUES", least_values)
    X, y, labels = frame
    test = np.arange(3000) % 3 == 0
    lazy = spread(client, X[~test], [0, 0, 500, 1000, 1500, 2000])
    for kind, targets in (RandomForestClassifier, labels), (RandomForestRegressor, y):
        model = kind(n_estimators=31, random_state=0)
        found = ironfit.dask.fit(clone(model), lazy, targets[~test])
        whole = model.fit(X[~test], targets[~test]).score(X[test], targets[test])
        assert len(found) == 31
        assert found.score(X[test], targets[test]) > whole - 0.02
        assert min(it.score(X[test], targets[test]) for it in found.estimators_) > 0.65


def test_forests_of_different_seeds_share_no_tree(client, numbers):
    X, y = spread(client, numbers[0], EDGES), numbers[1]
    forests = [ironfit.dask.fit(RandomForestRegressor(2, random_state=it), X, y) for it in range(3)]
    assert len({tree.predict(numbers[0]).tobytes() for it in forests for tree in it}) == 6


def test_a_shuffled_frame_keeps_each_row_with_its_target(client):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 3)), columns=list("abc"))
    rows = dd.from_pandas(X.assign(y=X @ [1, 2, 3]), 5).shuffle("a").reset_index(drop=True)
    found = ironfit.dask.fit(ironfit.LinearRegression(), rows[list("abc")], rows["y"])
    assert_allclose(found.coef_, [1, 2, 3])
    rows = dd.from_pandas(X.assign(y=X @ [1, 2, 3]), 5)
    for y in rows["y"], rows["y"].compute():
        with pytest.raises(ValueError, match="same index in different orders"):
            ironfit.dask.fit(found, rows.sort_values("a")[["a", "b"]], y)
    assert_allclose(ironfit.dask.fit(found, rows, ["y", "a"]).coef_[0], [2, 3], atol=0.1)


def test_rows_stay_on_their_workers(client, numbers):
    X = spread(client, np.tile(numbers[0], (40, 8)), [0, 40_000, 60_000, 80_000, 120_000]).persist()
    y = spread(client, np.tile(numbers[2], 40), [0, 40_000, 60_000, 80_000, 120_000]).persist()
    wait([X, y])

    def moved():
        return sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    before = moved()
    for model in LogisticRegression(), GradientBoostingClassifier(n_estimators=2):
        ironfit.dask.fit(model, X, y)
    assert moved() - before < X.nbytes / 20


def test_tasks_get_their_workers_threads(client):
    with sites.hosting_rows(
        client, spread(client, np.ones((3000, 1))), np.ones(3000), None
    ) as hosts:
        threads = hosts.ask(
            lambda site: (ironfit._core.Crew(None).threads, os.environ["OMP_NUM_THREADS"])
        )
    assert threads == [(ironfit._core.Crew(2).threads, "1")] * 2


def test_predictions_are_lazy_and_keep_the_form_of_X(client, numbers, frame):
    X, _, labels = frame
    X = X.set_axis(np.arange(3000)[::-1])
    model, lazy = GradientBoostingClassifier(n_estimators=3).fit(X, labels), spread(client, X)
    predicted, chances = (
        ironfit.dask.predict(model, lazy, it) for it in ("predict", "predict_proba")
    )
    expected = model.predict(X), pd.DataFrame(model.predict_proba(X), X.index, model.classes_)
    model.fit(X, labels[::-1])
    assert_array_equal(predicted.compute(), expected[0])
    pd.testing.assert_frame_equal(chances.compute(), expected[1])
    X, y, labels, _ = numbers
    for model, method in (
        (ironfit.Ridge().fit(X, y), "predict"),
        (LogisticRegression().fit(X, labels), "predict_proba"),
    ):
        found = ironfit.dask.predict(model, spread(client, X).rechunk({1: 2}), method)
        assert found.shape == getattr(model, method)(X).shape
        assert_allclose(found.compute(), getattr(model, method)(X), atol=1e-9)


def test_evaluation_and_searches_run_on_the_workers(client, numbers):
    X, y, _, _ = numbers

    def on_worker(model, X, y):
        return float(get_worker() is not None)

    models = {"ridge": ironfit.Ridge(), "lasso": ironfit.Lasso()}
    local = (
        ironfit.evaluate(ironfit.Ridge(), X, y, random_state=0),
        ironfit.compare(models, X, y, random_state=0),
    )
    with joblib.parallel_config("dask"):
        search = GridSearchCV(ironfit.Ridge(), {"alpha": [1, 2]}, scoring=on_worker).fit(X, y)
        done = sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
        remote = (
            ironfit.evaluate(ironfit.Ridge(), X, y, random_state=0),
            ironfit.compare(models, X, y, random_state=0),
        )
    assert search.best_score_ == 1
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > done
    for mine, theirs in zip(local, remote, strict=True):
        timed = [it for it in mine.to_frame() if it.endswith(" s")]
        pd.testing.assert_frame_equal(
            mine.to_frame().drop(columns=timed), theirs.to_frame().drop(columns=timed)
        )


def test_bad_input_is_refused_by_name(client, numbers):
    X, y, labels, _ = numbers
    lazy, infinite = (
        spread(client, X),
        spread(client, np.where(np.arange(3000)[:, None] == 2999, np.inf, X)),
    )
    for model, arguments, message in [
        (ironfit.SVC(), (lazy, labels), "SVC cannot be distributed"),
        (ironfit.MLPRegressor(), (lazy, y), "MLPRegressor cannot be distributed"),
        (GradientBoostingRegressor(loss=np.subtract), (lazy, y), "function as its loss"),
        (RandomForestRegressor(oob_score=True), (lazy, y), "oob_score"),
        (ironfit.Ridge(), (X, y), "must be a Dask array"),
        (ironfit.Ridge(), (lazy, y[1:]), "inconsistent numbers"),
        (ironfit.Ridge(), (lazy, "y"), "not a column"),
        (ironfit.Ridge(), (lazy[:0], y[:0]), "empty"),
        (ironfit.Ridge(), (infinite, y), "infinity in column 0"),
        (GradientBoostingRegressor(), (infinite, y), "infinity in column 0"),
        (GradientBoostingRegressor(learning_rate=1e300), (lazy, y), "diverged"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            ironfit.dask.fit(model, *arguments)
    eventually(lambda: not count_fits(client))


def disturb_fit(client, model, disturb):
    """Fits to 200,000 rows that Dask can make again, and disturbs the fit once it has settled."""
    X = da.random.default_rng(0).normal(size=(200_000, 8), chunks=(20_000, 8)).persist()
    wait(X)

    def watch():
        for _ in range(3):
            eventually(lambda: count_fits(client) == 2)
            time.sleep(0.3)
        disturb()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        ironfit.dask.fit(model, X, X[:, 0] * X[:, 1])
    finally:
        watcher.join()


ENDLESS = [
    GradientBoostingRegressor(n_estimators=10**5),
    RandomForestRegressor(n_estimators=10**5, max_depth=4),
]


@pytest.mark.parametrize("model", ENDLESS, ids=lambda it: type(it).__name__)
def test_ctrl_c_frees_the_workers(client, model, request):
    # A shell starts its background jobs with SIGINT ignored, and the fit would then never end.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    with pytest.raises(KeyboardInterrupt):
        disturb_fit(client, model, _thread.interrupt_main)
    assert not hasattr(model, "n_features_in_")
    eventually(lambda: not count_fits(client))
    eventually(
        lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.actors)).values())
    )
    gc.collect()
    eventually(lambda: not any(client.has_what().values()))


@pytest.mark.parametrize("model", ENDLESS, ids=lambda it: type(it).__name__)
def test_a_worker_killed_during_a_fit_is_a_clear_error(client, model, numbers):
    victim = max(client.run(os.getpid).values())
    with pytest.raises(RuntimeError, match="was lost during the fit"):
        disturb_fit(client, model, lambda: os.kill(victim, 9))
    assert not hasattr(model, "n_features_in_")
    client.wait_for_workers(2, 60)
    eventually(lambda: not count_fits(client))


def test_a_worker_killed_while_partitions_are_made_costs_no_row(client, numbers, tmp_path):
    X, y, _, _ = numbers

    def load(start):
        if start == 2000 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), 9)
        return X[start : start + 500]

    parts = [da.from_delayed(dask.delayed(load)(it), (500, 5), float) for it in range(0, 3000, 500)]
    found = ironfit.dask.fit(ironfit.Ridge(), da.concatenate(parts), da.from_array(y, 700))
    assert (tmp_path / "killed").exists()
    assert_allclose(found.coef_, ironfit.Ridge().fit(X, y).coef_, rtol=1e-9)


def test_a_fitted_model_loads_without_dask(client, numbers, run_python, tmp_path):
    X, y, _, _ = numbers
    model = ironfit.dask.fit(GradientBoostingRegressor(n_estimators=2), spread(client, X), y)
    ironfit.save(model, tmp_path / "model")
    program = """
        import sys
        sys.modules["dask"] = sys.modules["distributed"] = None
        import ironfit
        print(ironfit.load("model").predict([[0] * 5]).item())
    """
    assert float(run_python(program, tmp_path)) == model.predict([[0] * 5]).item()
