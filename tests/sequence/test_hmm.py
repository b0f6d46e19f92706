import itertools

import hmmlearn.hmm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.optimize
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from ironfit import CategoricalHMM, GaussianHMM
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning, NotFittedError

COVARIANCES = ["diag", "full", "spherical", "tied"]
KINDS = ["symbols", *COVARIANCES]


def parameters(kind, n_states=3, size=3, seed=0):
    random = np.random.default_rng(seed)
    values = {
        "startprob_": random.dirichlet(np.ones(n_states)),
        "transmat_": (random.dirichlet(np.ones(n_states), n_states) + 2 * np.eye(n_states)) / 3,
    }
    if kind == "symbols":
        return values | {"emissionprob_": random.dirichlet(np.full(2 * size, 0.7), n_states)}
    roots = random.standard_normal((n_states, size, size))
    full = roots @ roots.transpose(0, 2, 1) / size + 0.3 * np.eye(size)
    forms = {"full": full, "tied": full[0], "diag": full.diagonal(0, 1, 2)}
    means = 2 * random.standard_normal((n_states, size))
    return values | {"means_": means, "covars_": forms.get(kind, full[:, 0, 0])}


def build(kind, values, peer=False, **params):
    params = {"n_components": len(values["startprob_"]), "init_params": ""} | params
    if kind == "symbols":
        model = (hmmlearn.hmm.CategoricalHMM if peer else CategoricalHMM)(**params)
    elif peer:
        model = hmmlearn.hmm.GaussianHMM(covariance_type=kind, covars_prior=0, **params)
    else:
        model = GaussianHMM(covariance_type=kind, **params)
    for name, value in values.items():
        setattr(model, name, value)
    return model


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n_states", "lengths", "params"),
    [
        (3, [1, 300, 2, 97], {}),
        (11, [900, 700], {"startprob_prior": 1.5, "transmat_prior": np.arange(1, 12)}),
        (2, [17_000, 5], {"n_iter": 2}),
    ],
)
def test_from_the_same_start_it_equals_hmmlearn(kind, n_states, lengths, params):
    X, _ = build(kind, parameters(kind, n_states, seed=1)).sample(sum(lengths), random_state=0)
    start, params = parameters(kind, n_states), {"n_iter": 4, "tol": -np.inf} | params
    if kind == "symbols" and "transmat_prior" in params:
        params["emissionprob_prior"] = 3
    ours, theirs = (build(kind, start, it, **params).fit(X, lengths) for it in (False, True))
    for name in start:
        # hmmlearn repeats a spherical matrix for each column.
        step = 3 if (kind, name) == ("spherical", "covars_") else 1
        assert_allclose(getattr(ours, name), getattr(theirs, name)[::step], rtol=1e-6, atol=1e-9)
    assert_allclose(ours.monitor_.history, theirs.monitor_.history, rtol=1e-10)
    assert_allclose(ours.predict_proba(X, lengths), theirs.predict_proba(X, lengths), atol=1e-7)
    for method in ("score", "aic", "bic"):
        assert_allclose(*(getattr(it, method)(X, lengths) for it in (ours, theirs)), rtol=1e-10)
    for algorithm in ("viterbi", "map"):
        found, expected = (it.decode(X, lengths, algorithm) for it in (ours, theirs))
        assert_allclose(found[0], expected[0], rtol=1e-8)
        assert_array_equal(found[1], expected[1])
    assert_allclose(ours.get_stationary_distribution(), theirs.get_stationary_distribution(), 1e-6)


@pytest.mark.parametrize("learnt", ["s", "tm", "mc"])
def test_only_the_listed_parameters_are_learnt(learnt):
    start = parameters("full")
    X, _ = build("full", parameters("full", seed=1)).sample(300, random_state=0)
    params = {"params": learnt, "n_iter": 3, "tol": -np.inf}
    ours, theirs = (build("full", start, it, **params).fit(X) for it in (False, True))
    for name, value in start.items():
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-12)
        assert np.array_equal(getattr(ours, name), value) == (name[0] not in learnt)


@given(
    kind=st.sampled_from(KINDS),
    n_states=st.integers(1, 10),
    lengths=st.lists(st.integers(0, 30), min_size=1, max_size=4),
    gaps=st.sampled_from([0, 0.3]),
    seed=st.integers(0, 1000),
)
def test_the_likelihood_never_falls_and_rows_add_up_to_one(kind, n_states, lengths, gaps, seed):
    lengths = [1, *lengths]
    X = build(kind, parameters(kind, seed=seed)).sample(sum(lengths), seed)[0].astype(float)
    X[1:][np.random.default_rng(seed).random(X[1:].shape) < gaps] = np.nan
    model = CategoricalHMM() if kind == "symbols" else GaussianHMM(covariance_type=kind)
    model.set_params(n_components=n_states, n_iter=25, tol=-np.inf, random_state=seed)
    history = np.append(model.fit(X, lengths).monitor_.history, model.score(X, lengths))
    assert np.isfinite(history).all()
    assert np.diff(history).min() > -1e-5
    rows = [model.startprob_, model.transmat_, model.predict_proba(X, lengths)]
    for values in rows + ([model.emissionprob_] if kind == "symbols" else []):
        assert_allclose(values.sum(axis=-1), 1, rtol=1e-12)


@pytest.mark.parametrize("kind", ["diag", "full"])
def test_missing_values_are_marginalised(kind):
    model = build(kind, parameters(kind))
    X = model.sample(5, random_state=0)[0]
    X[0, 1] = X[2] = X[3, [0, 2]] = np.nan

    def density(row, state):
        seen = ~np.isnan(row)
        mean, covariances = model.means_[state][seen], model.covars_[state][seen][:, seen]
        return multivariate_normal(mean, covariances).logpdf(row[seen]) if seen.any() else 0

    emitted = np.array([[density(row, state) for state in range(3)] for row in X])
    paths = np.array(list(itertools.product(range(3), repeat=5)))
    scores = np.log(model.startprob_[paths[:, 0]]) + emitted[range(5), paths].sum(axis=1)
    scores += np.log(model.transmat_[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
    assert_allclose(model.score(X), logsumexp(scores), rtol=1e-12)
    assert_array_equal(model.predict(X), paths[scores.argmax()])


@pytest.mark.parametrize("kind", COVARIANCES)
def test_with_missing_values_a_fit_ends_at_a_maximum_of_the_likelihood(kind):
    start = parameters(kind, 2)
    X = build(kind, start).sample(200, random_state=0)[0]
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    model = build(kind, start, tol=1e-12).fit(X)
    found = {name: getattr(model, name) for name in start}
    change = {"full": 1, "tied": 1, "diag": np.diag([1, 2, 3]), "spherical": np.eye(3)}[kind]
    for name, direction in [("means_", [[1, 2, 3], [-1, 0, 1]]), ("covars_", change)]:
        moved = (found | {name: found[name] + it * np.array(direction)} for it in (1e-6, -1e-6))
        up, down = (build(kind, it).score(X) for it in moved)
        assert abs(up - down) / 2e-6 < 1e-3


def test_a_symbol_absent_from_training_is_missing():
    X = np.array([0, 1, 3, 3, 1, 0, 0, 3] * 5)
    for init_params in ("ste", ""):
        start = parameters("symbols", 2, 2) if not init_params else {"startprob_": [0.5, 0.5]}
        model = build("symbols", start, n_iter=5, tol=-np.inf, random_state=0).fit(X)
        summed = logsumexp([model.score([0, it, 3]) for it in (0, 1, 3)])
        for unseen in (2, 4, 10**12, np.nan, None):
            assert_allclose(model.score([0, unseen, 3]), summed, rtol=1e-12)
            assert len(model.predict([0, unseen, 3])) == 3


def test_known_states_give_the_counts_and_the_moments():
    X, states = build("full", parameters("full")).sample(600, random_state=0)
    symbols = (X[:, 0] > 0) + 2 * (X[:, 1] > 0)
    normal = GaussianHMM(3, "full").fit(X, states=states)
    centred = GaussianHMM(3, "full", params="stc", init_params="stc")
    centred.means_ = np.zeros((3, 3))
    centred.fit(X, states=states)
    categorical = CategoricalHMM(3).fit(symbols, states=states)
    for model in (normal, categorical):
        assert_allclose(model.transmat_, pd.crosstab(states[:-1], states[1:], normalize="index"))
        assert_allclose(model.startprob_, np.eye(3)[states[0]], atol=1e-50)
    expected = pd.crosstab(states, symbols, normalize="index")
    assert_allclose(categorical.emissionprob_, expected, atol=1e-50)
    for state in range(3):
        assert_allclose(normal.means_[state], X[states == state].mean(axis=0))
        own = X[states == state]
        assert_allclose(normal.covars_[state], np.cov(own.T, bias=True))
        assert_allclose(centred.covars_[state], own.T @ own / len(own))


@pytest.mark.parametrize("kind", KINDS)
def test_a_few_known_states_recover_the_model_that_was_sampled(kind):
    truth = build(kind, parameters(kind, seed=2))
    X, states = truth.sample(20_000, random_state=0)
    known = np.where(np.arange(len(X)) % 10 == 0, states, -1)
    model = CategoricalHMM(3) if kind == "symbols" else GaussianHMM(3, kind)
    model.fit(X, states=known)
    for name in list(parameters(kind))[1:]:
        assert_allclose(getattr(model, name), getattr(truth, name), atol=0.05, rtol=0.05)


def test_the_default_start_finds_separate_states_and_more_starts_do_no_worse():
    values = parameters("diag", 6, 2) | {"means_": np.c_[np.arange(6) * 8, np.arange(6) % 2 * 1e4]}
    X, states = build("diag", values).sample(3000, random_state=0)
    table = pd.crosstab(states, GaussianHMM(6, random_state=0).fit(X).predict(X)).to_numpy()
    assert table[scipy.optimize.linear_sum_assignment(-table)].sum() > 2990
    X, _ = build("symbols", parameters("symbols", 5)).sample(500, random_state=0)
    scores = [CategoricalHMM(5, n_init=it, random_state=0).fit(X).score(X) for it in (1, 3, 8)]
    assert scores[0] <= scores[1] <= scores[2]
    assert scores[0] < scores[2]


def test_the_default_start_finds_a_loaded_die():
    values = {"startprob_": [0.5, 0.5], "transmat_": [[0.95, 0.05], [0.1, 0.9]]}
    truth = build("symbols", values | {"emissionprob_": [[1 / 6] * 6, [0.1] * 5 + [0.5]]})
    X, _ = truth.sample(5000, random_state=0)
    for seed in range(5):
        assert CategoricalHMM(2, random_state=seed).fit(X).score(X) > truth.score(X)


def test_a_million_steps_with_an_outlier():
    model = build("diag", parameters("diag", 2, 1))
    X, _ = model.sample(1_000_000, random_state=0)
    peer = build("diag", parameters("diag", 2, 1), True, implementation="scaling")
    score, marginals = model.score_samples(X)
    expected = peer.score_samples(X)
    assert_allclose([score, model.score(X)], expected[0], rtol=1e-12)
    assert np.abs(marginals - expected[1]).max() < 1e-12
    states = model.predict(X)
    X[500_000] = 1e100
    far = np.abs(np.arange(len(X)) - 500_000) > 200
    assert np.abs(model.predict_proba(X) - marginals)[far].max() < 1e-12
    assert_array_equal(model.predict(X)[far], states[far])


def test_zeros_stay_and_what_they_rule_out_is_refused():
    links = np.array([[0.99, 0.01, 0], [0, 0.99, 0.01], [0, 0, 1]])
    values = parameters("diag") | {"startprob_": np.eye(3)[0], "transmat_": links}
    X = np.vstack([build("diag", values).sample(900, it)[0] for it in range(3)])
    params = {"n_iter": 3, "tol": -np.inf}
    ours, theirs = (build("diag", values, it, **params).fit(X, [900] * 3) for it in (False, True))
    assert_allclose(ours.transmat_, theirs.transmat_, rtol=1e-8)
    assert_array_equal(ours.transmat_ == 0, links == 0)
    assert_allclose(ours.predict_proba(X[::-1]), theirs.predict_proba(X[::-1]), atol=1e-8)

    exact = {"startprob_": np.eye(3)[0], "transmat_": links, "emissionprob_": np.eye(3)}
    model, X = build("symbols", exact), [0, 1, 0, 2]
    assert model.score(X, [2, 2]) == -np.inf
    assert_array_equal(model.predict_proba([0, 1]) == 0, np.eye(3)[:2] == 0)
    for method in (model.predict, model.predict_proba, model.fit):
        with pytest.raises(ValueError, match="Sequence 1 has probability zero"):
            method(X, [2, 2])


@pytest.mark.parametrize("kind", ["diag", "full", "tied"])
def test_units_change_only_the_density(kind):
    X = build(kind, parameters(kind)).sample(500, random_state=0)[0]
    X[:100] = X[0]  # A state collapses onto the floor.
    scales, shifts = np.array([1e-9, 1e12, 1000]), np.array([0, 0, 1.7e9])
    model = GaussianHMM(4, kind, n_iter=15, tol=-np.inf, random_state=0)
    score, marginals = model.fit(X).score_samples(X)
    moved = model.fit(X * scales + shifts).score_samples(X * scales + shifts)
    assert_allclose(moved[0] + len(X) * np.log(scales).sum(), score, rtol=1e-7)
    assert_allclose(moved[1], marginals, atol=1e-6)


@pytest.mark.parametrize("kind", COVARIANCES)
def test_degenerate_columns_give_a_usable_model(kind):
    column = np.arange(60.0) % 7
    for X in (np.c_[column, 2 * column, column * 0, column * np.nan], np.ones((1, 2))):
        model = GaussianHMM(3, kind, min_covar=0, n_iter=20, tol=-np.inf, random_state=0).fit(X)
        assert np.isfinite(model.score(X))


def test_every_form_of_the_data_gives_the_same_model(markov):
    X, lengths = markov.data()
    expected = markov.make().fit(X.astype(float), lengths).predict_proba(X, lengths)
    frame = pd.DataFrame(X).add_prefix("column ")
    forms = [X.astype(it) for it in ("f4", ">f8", "u1", "i2", object)]
    forms += [np.asfortranarray(X), X.tolist(), X.repeat(2, 0)[::2], scipy.sparse.csr_array(X)]
    forms += [frame, frame.astype("Int64"), pl.from_pandas(frame), pl.from_pandas(frame).to_arrow()]
    if X.shape[1] == 1:
        forms += [X.ravel(), X.ravel().tolist(), frame.iloc[:, 0], pl.Series(X.ravel())]
    for form in forms:
        model = markov.make().fit(form, pd.Series(lengths))
        assert_array_equal(model.predict_proba(form, lengths.tolist()), expected)
    model = markov.make().fit(frame, lengths)
    assert_array_equal(model.predict_proba(frame.assign(more=1).iloc[:, ::-1], lengths), expected)
    gaps = frame.astype("Int64").mask(frame % 5 == 0)
    assert model.score(gaps) == model.score(frame.mask(frame % 5 == 0))


def test_parameters_can_be_set_before_and_after_a_fit():
    model, values = GaussianHMM(3), parameters("diag")
    model.means_ = values["means_"]
    with pytest.raises(NotFittedError, match="startprob_, transmat_, covars_"):
        model.sample()
    X, states = build("diag", values).sample(200, random_state=0, currstate=2)
    assert states[0] == 2
    with pytest.warns(UserWarning, match="replaces the means_"):
        model.fit(X)
    with pytest.raises(ValueError, match="read-only"):
        model.transmat_[0, 0] = 1
    before = model.score(X)
    model.covars_ = model.covars_
    assert model.score(X) == before
    for name, value in values.items():
        setattr(model, name, value)
    assert model.score(X) == build("diag", values).score(X) != before


@pytest.mark.parametrize(
    ("kind", "name", "value", "message"),
    [
        ("symbols", "startprob_", [0.5, 0.5, 0.5], "add up to 1"),
        ("symbols", "transmat_", np.eye(2), "shape"),
        ("symbols", "emissionprob_", [[2, -1]] * 3, "probabilities"),
        ("symbols", "emissionprob_", np.nan, "NaN"),
        ("diag", "means_", "abc", "numbers"),
        ("diag", "means_", np.ones(3), "shape"),
        ("diag", "covars_", np.zeros((3, 3)), "positive"),
        ("diag", "covars_", np.ones((3, 3, 3)), "diagonal"),
        ("full", "covars_", np.ones((3, 3, 3)), "positive definite"),
        ("tied", "covars_", np.tri(3), "symmetric"),
    ],
)
def test_bad_parameters_are_refused(kind, name, value, message):
    with pytest.raises(ValueError, match=message):
        build(kind, parameters(kind) | {name: value}).sample()


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (CategoricalHMM(), {"X": [0, -1]}, "whole numbers"),
        (CategoricalHMM(), {"X": [0, 0.5]}, "whole numbers"),
        (CategoricalHMM(), {"X": ["a", "b"]}, "factorize"),
        (CategoricalHMM(), {"X": [[0, 1]]}, "one column"),
        (CategoricalHMM(), {"X": [0, 10**15]}, "memory"),
        (CategoricalHMM(n_features=2), {"X": [0, 2]}, "symbol 2"),
        (CategoricalHMM(), {"X": [np.nan]}, "missing"),
        (CategoricalHMM(2, transmat_prior=[1, 2, 3]), {}, "transmat_prior"),
        (CategoricalHMM(params="m"), {}, "params"),
        (CategoricalHMM(10**6), {}, "n_components"),
        (GaussianHMM(), {"X": []}, "empty"),
        (GaussianHMM(), {"X": pd.DataFrame({"speed": [1, np.inf]})}, "infinity in column 'speed'"),
        (GaussianHMM(), {"X": [1, 1e200]}, "Rescale"),
        (GaussianHMM(2, "full"), {"X": np.ones((2, 100_000))}, "memory"),
        (GaussianHMM(), {"lengths": [1, 1]}, "add up to 2"),
        (GaussianHMM(), {"lengths": [-1, 4]}, "lengths"),
        (GaussianHMM(), {"lengths": 3}, "lengths"),
        (GaussianHMM(2), {"states": [0, 1, 2]}, "states"),
        (GaussianHMM(2), {"states": [0, 1]}, "states has 2"),
    ],
)
def test_bad_data_is_refused(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": [0, 1, 1]} | arguments)


def test_running_out_of_rounds_warns(markov):
    with pytest.warns(ConvergenceWarning, match="n_iter=2"):
        model = markov.make(n_iter=2, tol=0.01).fit(*markov.data())
    assert (model.n_iter_, model.monitor_.converged) == (2, False)
    assert markov.make(n_iter=1000, tol=0.01).fit(*markov.data()).monitor_.converged
