import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ironfit import CRF, HMMTagger, span_f1
from numpy.testing import assert_allclose
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_validate


def test_the_hmm_tagger_tags_english(treebank):
    assert HMMTagger().fit(*treebank("train")).score(*treebank("test")) >= 0.92


def test_the_hmm_tagger_counts_and_guesses_from_case_shape_and_ending():
    X = [["walked"], ["talked"], ["slowly"], ["kindly"], ["Rome"], ["1999"], ["the", "the", "cat"]]
    y = [["V"], ["V"], ["R"], ["R"], ["P"], ["C"], ["D", "D", "N"]]
    model = HMMTagger(alpha=1).fit(X, y)
    assert model.classes_.tolist() == ["C", "D", "N", "P", "R", "V"]
    assert_allclose(model.startprob_, np.array([2, 2, 1, 2, 3, 3]) / 13)
    assert_allclose(model.transmat_[1], np.array([1, 2, 2, 1, 1, 1]) / 8)
    guesses = model.predict([["jumped"], ["oddly"], ["Oslo"], ["42"], ["THE"]])
    assert guesses == [["V"], ["R"], ["P"], ["C"], ["D"]]
    with pytest.raises(ValueError, match="to be a word"):
        model.predict([[{"word": "the"}]])


def test_searches_split_by_sentence_and_score_tokens_or_spans(tagger):
    X, y = tagger.data(60)
    scoring = {"tokens": lambda model, X, y: model.score(X, y), "spans": make_scorer(span_f1)}
    scores = cross_validate(tagger.make(), X, y, cv=3, scoring=scoring, error_score="raise")
    predicted = tagger.make().fit(X[20:], y[20:]).predict(X[:20])
    right = np.concatenate(predicted) == np.concatenate(y[:20])
    assert scores["test_tokens"][0] == right.mean() > 0.7
    assert scores["test_spans"][0] == span_f1(y[:20], predicted) > 0.4
    name, good, bad = ("c1", 0, 1e4) if tagger.kind is CRF else ("max_suffix", 3, 0)
    for scorer in (None, scoring["spans"]):
        search = GridSearchCV(tagger.make(), {name: [bad, good]}, scoring=scorer, cv=KFold(3))
        assert search.fit(X, y).best_params_ == {name: good}


def test_empty_sentences_pass_through_and_change_nothing(tagger):
    X, y = tagger.data()
    assert X[0] == []
    model, without = tagger.make().fit(X, y), tagger.make().fit(filter(None, X), filter(None, y))
    assert_allclose(tagger.output(model, X, y), tagger.output(without, X, y), rtol=1e-9)
    for method in (model.predict, model.predict_marginals):
        assert [len(it) for it in method(X)] == [len(it) for it in X]
        assert (method([]), method([[]])) == ([], [[]])


def test_every_form_of_sentences_gives_the_same_model(tagger):
    X, y = (it[1:20] for it in tagger.data())
    expected = tagger.output(tagger.make().fit(X, y), X, y)
    for convert in (
        lambda rows: tuple(map(tuple, rows)),
        lambda rows: [np.array(it) for it in rows],
        lambda rows: (iter(it) for it in rows),
        lambda rows: pd.Series(rows, index=range(len(rows), 0, -1)),
        pl.Series,
    ):
        model = tagger.make().fit(convert(X), convert(y))
        np.testing.assert_array_equal(tagger.output(model, convert(X), y), expected)
        assert type(model.predict(X)[0][0]) is str


def test_tags_may_be_numbers_and_need_not_differ(tagger):
    X = [["a", "b"], ["b"]]
    for y in ([[7, 3], [3]], [[True, False], [False]], [["x", "x"], ["x"]]):
        model = tagger.make().fit(X * 9, y * 9)
        assert repr(model.predict(X)) == repr(y)
    assert model.score(X, [["x", "new"], ["x"]]) == 2 / 3
    with pytest.raises(ValueError, match="mix text and numbers"):
        model.score(X, [[1, 1], [1]])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[]], [[]], "no tokens"),
        ([], [], "no tokens"),
        ([["a"], ["b", "c"]], [["x"], ["x"]], "Sentence 1 has 2 tokens in X, but 1 tags in y"),
        ([["a"], ["b"]], [["x"]], "X has 2 sentences, but y has 1"),
        (["the cat"], [["x", "y"]], "Sentence 0 of X must be a list of tokens, but it is a str"),
        ([["a"]], ["x"], "Sentence 0 of y must be a list of tags"),
        ([["a"]], None, "y must be a list"),
        ([{"a", "b"}], [["x", "y"]], "it is a set"),
        (pl.DataFrame({"word": ["a"]}), [["x"]], "X must be a list of sentences"),
        ([["a", np.nan]], [["x", "y"]], "Token 1 of sentence 0"),
        ([["a"], [], ["b"]], [["x"], [], [None]], "Sentence 2 of y has a missing tag"),
        ([["a"]], [[["x"]]], "Sentence 0 of y: .*unhashable"),
        ([["a", "b"]], [["x", 1]], "one type"),
        ([["a"] * 3000], [range(3000)], "the limit is 2048"),
    ],
)
def test_bad_sentences_are_refused(tagger, X, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tagger.make().fit(X, y)


def spans(sentences):
    found = set()
    for number, tags in enumerate(sentences):
        at = 0
        while at < len(tags):
            end, kind = at + 1, tags[at][2:]
            while tags[end - 1][0] in "BI" and tags[end : end + 1] in (
                [f"I-{kind}"],
                [f"E-{kind}"],
            ):
                end += 1
            found |= set() if tags[at] == "O" else {(number, at, end, kind)}
            at = end
    return found


TAG = st.sampled_from(["O", "B-X", "I-X", "E-X", "S-X", "B-Y-Z", "I-Y-Z"])


@given(st.lists(st.lists(st.tuples(TAG, TAG, st.booleans()), max_size=8), max_size=4))
def test_span_f1_equals_a_plain_count(sentences):
    truth = [[a for a, _, _ in row] for row in sentences]
    guess = [[a if is_kept else b for a, b, is_kept in row] for row in sentences]
    a, b = spans(truth), spans(guess)
    assert span_f1(truth, guess) == (2 * len(a & b) / (len(a) + len(b)) if a or b else 0)


def test_span_f1_refuses_other_tags_and_lengths():
    with pytest.raises(ValueError, match="y_true has the tag 'INTJ'"):
        span_f1([["INTJ"]], [["O"]])
    with pytest.raises(ValueError, match="Sentence 0 has 1 tokens in y_true, but 2 tags in y_pred"):
        span_f1([["O"]], [["O", "O"]])
