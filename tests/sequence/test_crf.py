import itertools
from collections import OrderedDict
from types import MappingProxyType

import numpy as np
import pytest
import sklearn_crfsuite
from ironfit import CRF
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning


def corpus(n_sentences=120, n_tags=10):
    """Tokens with every kind of value that CRFsuite reads."""
    random, X, y = np.random.default_rng(0), [], []
    for length in random.integers(1, 9, n_sentences):
        tags = np.cumsum(random.integers(0, 3, length)) % n_tags
        words = (3 * tags + random.integers(0, 6, length)).tolist()
        y.append([f"t{tag}" for tag in tags])
        X.append(
            [
                {
                    "bias": 1,
                    "word": f"é{word}",
                    "rare": str(random.integers(300)),
                    "even": word % 2 == 0,
                    "size": word / 10 + random.random(),
                    "more": {"third": str(word % 3), "inner": {"x": 0.5}},
                    "parts": [str(word % 4), "all"],
                }
                for word in words
            ]
        )
    return X, y


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"c1": 0.3, "c2": 0.05},
        {"c2": 0.2, "min_freq": 3},
        {"all_possible_states": True, "all_possible_transitions": True},
    ],
    ids=str,
)
def test_it_reaches_crfsuites_minimum(params):
    X, y = corpus()
    ours = CRF(tol=1e-7, max_iter=5000, **params).fit(X, y)
    theirs = sklearn_crfsuite.CRF(epsilon=1e-9, delta=1e-12, **params).fit(X, y)
    assert_allclose(ours.objective_, theirs.training_log_.last_iteration["loss"], rtol=1e-7)
    for name in ("state_features_", "transition_features_"):
        found, expected = getattr(ours, name), getattr(theirs, name)
        assert max(abs(found.get(it, 0) - expected.get(it, 0)) for it in found | expected) < 2e-3
        assert abs(len(found) - len(expected)) <= 0.01 * len(expected)
    assert ours.predict(X) == [list(tags) for tags in theirs.predict(X)]
    for found, expected in zip(
        *(it.predict_marginals_single(X[0]) for it in (ours, theirs)), strict=True
    ):
        assert found == pytest.approx(expected, abs=1e-4)


def test_the_objective_and_predictions_follow_from_the_published_weights():
    random = np.random.default_rng(0)
    X = [[{"x": it, "bias": 1} for it in random.standard_normal(4)] for _ in range(30)]
    y = [[int(it["x"] + random.standard_normal() > 0) * 7 for it in row] for row in X]
    model = CRF(c1=0.2, c2=0.1).fit(X, y)
    states, links = model.state_features_, model.transition_features_
    assert states["x", 0] < 0 < states["x", 7]
    weights = np.array([*states.values(), *links.values()])
    objective = 0.2 * np.abs(weights).sum() + 0.1 * weights @ weights
    for row, tags in zip(X, y, strict=True):
        scores = {
            path: sum(links.get(pair, 0) for pair in itertools.pairwise(path))
            + sum(
                value * states.get((name, tag), 0)
                for token, tag in zip(row, path, strict=True)
                for name, value in token.items()
            )
            for path in itertools.product([0, 7], repeat=4)
        }
        objective += logsumexp(list(scores.values())) - scores[tuple(tags)]
        assert model.predict_single(row) == list(max(scores, key=scores.get))
    assert_allclose(model.objective_, objective, rtol=1e-12)


def test_words_get_their_published_features_and_any_that_are_added():
    X = [["Él", "vio", "3-D", ""], ["東京", "へ"], ["vio"]] * 3
    y = [["a", "b", "c", "a"], ["c", "b"], ["a"]] * 3
    added = [[{"length": len(word)} for word in words] for words in X]
    built_in = [CRF.word_features(words) for words in X]
    assert {"word:él", "shape:Xx", "suffix:l", "word[+1]:vio"} <= built_in[0][0].keys()
    pairs = [list(zip(*it, strict=True)) for it in zip(X, added, strict=True)]
    merged = [[a | b for a, b in zip(*it, strict=True)] for it in zip(built_in, added, strict=True)]
    for short, spelt_out in [(X, built_in), (pairs, merged)]:
        found, expected = (CRF(tol=1e-6).fit(it, y) for it in (short, spelt_out))
        assert found.state_features_ == pytest.approx(expected.state_features_, abs=1e-5)
        assert found.predict(short) == expected.predict(spelt_out)
    assert "length" in found.attributes_
    with pytest.raises(ValueError, match=r"to be a \(word, features\) pair, but each is a word"):
        found.predict(X)


def test_every_form_of_features_gives_the_same_weights():
    def fit(convert):
        X = [[convert("a", "x"), convert("b", "y")], [convert("a", "y")]]
        return CRF().fit(X, [["p", "q"], ["q"]]).state_features_

    expected = fit(lambda a, b: {a: 1.0, f"k:{b}": 1.0})
    for convert in (
        lambda a, b: [a, f"k:{b}"],
        lambda a, b: (a, f"k:{b}"),
        lambda a, b: {a, f"k:{b}"},
        lambda a, b: {np.str_(a): np.True_, "k": np.str_(b)},
        lambda a, b: OrderedDict({a: np.float32(1), "k": {b}}),
        lambda a, b: MappingProxyType({a: 1, "k": {b: True}}),
    ):
        assert fit(convert) == expected


@pytest.mark.parametrize("scale", [1e-9, 1e12])
def test_without_a_penalty_units_do_not_matter(scale):
    random = np.random.default_rng(0)
    values = random.standard_normal((40, 5))
    y = (values + random.standard_normal(values.shape) > 0).astype(int)
    X, scaled = ([[{"x": x * it, "bias": 1} for x in row] for row in values] for it in (1, scale))
    models = [CRF(c2=0, tol=1e-6).fit(it, y) for it in (X, scaled)]
    assert_allclose(models[0].objective_, models[1].objective_, rtol=1e-9)
    assert models[0].predict(X) == models[1].predict(scaled)


def test_one_long_sentence_and_extreme_values():
    X, y = ([token for row in it for token in row] for it in corpus(2000))
    ours, theirs = CRF(c2=30, tol=1e-5).fit([X], [y]), sklearn_crfsuite.CRF(c2=30).fit([X], [y])
    assert_allclose(ours.objective_, theirs.training_log_.last_iteration["loss"], rtol=1e-5)
    for row in ours.predict_marginals([[{"size": 1e100}, {"size": -1e100}, {}]])[0]:
        assert sum(row.values()) == pytest.approx(1)


def test_either_name_limits_the_iterations():
    for name in ("max_iter", "max_iterations"):
        with pytest.warns(ConvergenceWarning, match="max_iter=3"):
            assert CRF(**{name: 3}).fit(*corpus()).n_iter_ == 3


LOOP = {}
LOOP["again"] = LOOP


@pytest.mark.parametrize(
    ("token", "message"),
    [
        ({"x": np.nan}, 'feature "x" is NaN'),
        ({"x": {"y": 1e200}}, 'feature "x:y" is 1e200'),
        ({"x": None}, 'feature "x" must be text'),
        ({3: 1}, "must be text, but one is a int"),
        ({"x": "\ud800"}, "surrogates"),
        (LOOP, "nested"),
        (None, "a token must be"),
        ("word", "it is a word, but the first token is a dict"),
    ],
)
def test_a_bad_token_is_named(token, message):
    with pytest.raises((TypeError, ValueError), match=f"Token 1 of sentence 2 of X: .*{message}"):
        CRF().fit([[{}], [], [{}, token]], [["a"], [], ["a", "b"]])


def test_english_is_tagged_from_plain_words(treebank):
    assert CRF().fit(*treebank("train")).score(*treebank("test")) >= 0.947
