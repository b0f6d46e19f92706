"""What every estimator promises, as far as it applies to sequences."""

import contextlib
import json
import os
import pickle
import signal
import sys
import time
from pathlib import Path

import ironfit
import numpy as np
import pytest
from ironfit._base import FORMAT_VERSION
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

FORMATS = Path(__file__).with_name("formats")


def test_parameters_follow_the_protocol(sample):
    for name in ("no_attributes_set_in_init", "parameters_default_constructible", "set_params"):
        getattr(estimator_checks, f"check_{name}")(sample.kind.__name__, sample.kind())
    data = sample.data()
    model = sample.make().fit(*data)
    assert model.get_params() == sample.make().get_params() == clone(model).get_params()
    with pytest.raises(NotFittedError):
        clone(model).predict(data[0])


def test_a_failed_fit_changes_nothing(sample):
    X, y = sample.data()
    model = sample.make().fit(X, y)
    before = sample.output(model, X, y)
    with pytest.raises(ValueError, match=r"sentences|lengths"):
        model.fit(X, y[:-1])
    for name, value in model.get_params().items():
        with pytest.raises(ValueError, match=name):
            model.set_params(**{name: "?"}).fit(X, y)
        model.set_params(**{name: value})
    assert_array_equal(sample.output(model, X, y), before)


def test_any_number_of_threads_gives_the_same_bits(sample):
    X, y = sample.data(800 if sample.tags else 4000)
    variants = [(y, 1)] if sample.tags else [(y, 1), (y, 3), (None, 1)]
    for y, n_init in variants:
        models = [sample.make(n_jobs=it, n_init=n_init).fit(X, y) for it in (1, 2, 5)]
        assert len({it.__getstate__()["fitted"]["model"] for it in models}) == 1
        assert len({sample.output(it, X, y).tobytes() for it in models}) == 1
        assert len({it.score(X, y) for it in models}) == 1


def test_verbose_shows_a_bar(sample, capsys):
    sample.make(verbose=True).fit(*sample.data())
    assert ("100%" in capsys.readouterr().err) == (sample.kind is not ironfit.HMMTagger)


def long_call(name):
    random = np.random.default_rng(0)
    if name == "reading":
        # A shared token takes no memory to list.
        return ironfit.CRF().fit, [[dict.fromkeys("abc", "")] * 1000] * 30_000, None
    if name == "crf":
        X = random.integers(0, 3000, (500, 20)).astype(str).tolist()
        return ironfit.CRF(c2=1e-6, tol=0).fit, X, random.integers(0, 300, (500, 20)).tolist()
    if name == "baum-welch":
        return ironfit.GaussianHMM(40, "full", tol=-np.inf).fit, random.random((50_000, 20))
    model = ironfit.CategoricalHMM(600)
    model.startprob_, model.transmat_ = np.full(600, 1 / 600), np.eye(600)
    model.emissionprob_ = random.dirichlet(np.ones(5), 600)
    return getattr(model, name), random.integers(0, 5, 100_000)


@pytest.mark.skipif(sys.platform == "win32", reason="it cannot send itself SIGINT")
@pytest.mark.parametrize(
    "name", ["reading", "crf", "baum-welch", "score", "predict", "predict_proba"]
)
def test_ctrl_c_stops_a_call_within_a_second(name):
    method, *arguments = long_call(name)
    # An alarm arrives even while the call holds the interpreter.
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    start = time.perf_counter()
    signal.setitimer(signal.ITIMER_REAL, 0.25)
    try:
        with pytest.raises(KeyboardInterrupt):
            method(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
    assert time.perf_counter() - start < 1.25
    assert method.__name__ != "fit" or not method.__self__.__sklearn_is_fitted__()


def copies(model, path):
    ironfit.save(model, path)
    return ironfit.load(path), pickle.loads(pickle.dumps(model))


def test_a_saved_model_gives_the_same_bits(sample, tmp_path):
    data = sample.data()
    model = sample.make(covariance_type="full").fit(*data)
    for copy in copies(model, tmp_path / "model"):
        assert copy.get_params() == model.get_params()
        assert_array_equal(sample.output(copy, *data), sample.output(model, *data))


def test_parameters_that_were_set_by_hand_are_saved(markov, tmp_path):
    data = markov.data()
    model = markov.make().fit(*data)
    model.transmat_ = np.full((3, 3), 1 / 3)
    for copy in copies(model, tmp_path / "model"):
        assert_array_equal(copy.transmat_, model.transmat_)
        assert copy.score(*data) == model.score(*data)


@pytest.mark.parametrize("covariance_type", ["diag", "full"])
def test_damaged_bytes_are_refused_or_harmless(sample, covariance_type):
    X, y = sample.data(3)
    state = sample.make(covariance_type=covariance_type).fit(X, y).__getstate__()
    data, random, refused = state["fitted"]["model"], np.random.default_rng(0), 0
    for _ in range(600):
        damaged = bytearray(data)
        damaged[random.integers(len(data))] = random.choice(
            [0, 1, 0x7F, 0xFF, random.integers(256)]
        )
        model = sample.kind.__new__(sample.kind)
        try:
            model.__setstate__(state | {"fitted": state["fitted"] | {"model": bytes(damaged)}})
        except ValueError:
            refused += 1
            continue
        with contextlib.suppress(ValueError):
            model.predict(X)
            assert np.isfinite(sample.output(model, X, y)).all()
            assert sample.tags or len(model.sample(5)[0]) == 5
    assert 0 < refused < 600


def test_models_saved_by_earlier_releases_still_open(sample):
    """With IRONFIT_STORE=1 it adds those of the present format."""
    data, name = sample.data(5), sample.kind.__name__
    present = FORMATS / str(FORMAT_VERSION) / f"{name}.json"
    if os.environ.get("IRONFIT_STORE") and not present.exists():
        model = sample.make(covariance_type="full").fit(*data)
        present.parent.mkdir(parents=True, exist_ok=True)
        ironfit.save(model, present.with_suffix(".ironfit"))
        present.with_suffix(".pickle").write_bytes(pickle.dumps(model))
        present.write_text(json.dumps(sample.output(model, *sample.data(7)).tolist()) + "\n")
    assert present.exists()
    for path in FORMATS.glob(f"*/{name}.json"):
        unpickled = pickle.loads(path.with_suffix(".pickle").read_bytes())
        for model in (ironfit.load(path.with_suffix(".ironfit")), unpickled):
            found = sample.output(model, *sample.data(7))
            assert_allclose(found, json.loads(path.read_text()), rtol=1e-9, atol=1e-20)
            model.fit(*data)
