"""Naive Bayes, against scikit-learn and against itself on fewer columns."""

import ironfit
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import scipy.special
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer

NAMES = ["GaussianNB", "MultinomialNB", "BernoulliNB", "CategoricalNB"]


def counts(seed, n_classes=3):
    random = np.random.default_rng(seed)
    y = np.arange(400) % n_classes
    return (
        np.minimum(random.poisson(1 + random.random((n_classes, 5))[y]), 3).astype(float),
        y,
        random.uniform(0.1, 3, 400),
    )


@pytest.mark.parametrize("name", NAMES)
@given(seed=st.integers(0, 10**6), n_classes=st.integers(2, 11), is_sparse=st.booleans())
def test_it_equals_scikit_learns(name, seed, n_classes, is_sparse):
    (X, y, weights), settings = (
        counts(seed, n_classes),
        {} if name == "GaussianNB" else {"alpha": 0.3},
    )
    ours = getattr(ironfit, name)(**settings).fit(
        given := scipy.sparse.csr_array(X) if is_sparse else X, y, weights
    )
    theirs = getattr(naive_bayes, name)(**settings).fit(X, y, weights)
    assert_allclose(
        ours.predict_joint_log_proba(given), theirs.predict_joint_log_proba(X), rtol=1e-6
    )
    assert_allclose(ours.predict_proba(given), theirs.predict_proba(X), atol=1e-7)
    for attribute in (
        "theta_",
        "var_",
        "class_count_",
        "feature_log_prob_",
        "feature_count_",
        "category_count_",
    ):
        if hasattr(theirs, attribute):
            assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), rtol=1e-7)


@pytest.mark.filterwarnings("ignore:.*not seen in training")
@pytest.mark.parametrize("name", ["GaussianNB", "BernoulliNB", "CategoricalNB", "NaiveBayes"])
def test_missing_values_are_marginalised(name):
    (X, y, _), kind = counts(0), getattr(ironfit, name)
    gappy = np.where(np.c_[np.arange(400) % 7 == 0, np.zeros((400, 4))], np.nan, X)
    model, rest, first = (
        kind().fit(gappy, y),
        kind().fit(X[:, 1:], y),
        kind().fit(X[np.arange(400) % 7 > 0, :1], y[np.arange(400) % 7 > 0]),
    )
    own = np.where(
        np.isnan(gappy[:, :1]), 0, first.predict_joint_log_proba(X[:, :1]) - first.class_log_prior_
    )
    assert_allclose(
        model.predict_joint_log_proba(gappy), rest.predict_joint_log_proba(X[:, 1:]) + own
    )


@pytest.mark.filterwarnings("ignore:.*not seen in training")
@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("name", "constant"),
    [
        (it, value)
        for it in [*NAMES, "NaiveBayes"]
        for value in (0, 7)
        if (it, value) != ("MultinomialNB", 7)
    ],
)
def test_a_constant_column_is_harmless(name, constant, form):
    X, y, weights = counts(0)
    settings, weights = {"min_categories": 3} if name == "CategoricalNB" else {}, weights * 0.1**y
    rest, whole, streamed = (getattr(ironfit, name)(**settings) for _ in range(3))
    wider = form(np.c_[X, np.full(400, constant)])
    rest.fit(X, y, weights)
    whole.fit(wider, y, weights)
    for rows in np.split(np.arange(400), [1, 150]):
        streamed.partial_fit(wider[rows], y[rows], [0, 1, 2], weights[rows])
    later = form(np.c_[X, np.resize([0, 7, 8, 0, np.nan], 400)])
    for model in (whole, streamed):
        assert_allclose(model.predict_joint_log_proba(later), rest.predict_joint_log_proba(X))
    if name in ("MultinomialNB", "BernoulliNB"):
        assert_allclose(whole.feature_log_prob_[:, :-1], rest.feature_log_prob_)
        assert np.ptp(whole.feature_log_prob_[:, -1]) == 0


@pytest.mark.parametrize("name", NAMES)
def test_only_constant_columns_leave_the_priors(name):
    model = getattr(ironfit, name)().fit(np.zeros((4, 2)), [0, 0, 0, 1])
    assert_allclose(model.predict_proba([[0, 3]]), [[0.75, 0.25]])


@pytest.mark.parametrize("name", [*NAMES, "NaiveBayes"])
def test_a_batch_without_weight_changes_nothing(name):
    (X, y, _), model = counts(0), getattr(ironfit, name)()
    with pytest.raises(ValueError, match="weight is zero"):
        model.partial_fit(X, y, [0, 1, 2], np.zeros(400))
    before = model.partial_fit(X, y, [0, 1, 2]).predict_proba(X)
    assert (model.partial_fit(X + 9, y, None, np.zeros(400)).predict_proba(X) == before).all()


def test_sparse_categories_may_be_missing():
    X, y, _ = counts(0)
    X[::7, 1] = np.nan
    sparse = scipy.sparse.csr_array(X)
    assert_allclose(
        ironfit.CategoricalNB().fit(sparse, y).predict_proba(sparse),
        ironfit.CategoricalNB().fit(X, y).predict_proba(X.tolist()),
    )


@pytest.mark.parametrize("n_rows", [1, 400])
@pytest.mark.parametrize("types", [("f8", "f4"), ("f4", "f8")])
def test_categories_are_matched_across_precisions(types, n_rows):
    X, y, _ = counts(0)
    first, second = ((X / 10 + 0.1).astype(it) for it in types)
    model = ironfit.CategoricalNB().fit(first, y)
    assert_allclose(model.predict_proba(second[:n_rows]), model.predict_proba(first[:n_rows]))


def test_a_value_near_a_category_is_not_that_category():
    model = ironfit.CategoricalNB().fit([[0.1], [2.0**24]], [0, 1])
    assert_allclose(model.predict_proba([[0.1 + 1e-12], [2.0**24 + 1]]), 0.5)


@pytest.mark.parametrize("stranger", [[], [[4, 0.5]]])
def test_an_array_of_codes_is_read_as_a_frame_is(stranger):
    X = np.c_[np.resize([-3, 5, 6, 900, np.nan], 1_100), np.linspace(0, 1, 1_100)]
    model = ironfit.NaiveBayes(categorical_features=[0]).fit(X, np.arange(1_100) % 10 // 3)
    later = np.vstack([X, *stranger])
    assert (model.predict_proba(later) == model.predict_proba(pd.DataFrame(later))).all()


def test_smoothing_is_for_each_column():
    y = np.arange(200) % 2
    X = np.c_[y, 1e7 * np.random.default_rng(0).standard_normal(200)]
    assert ironfit.GaussianNB().fit(X, y).score(X, y) == 1


def mixed():
    X, y, weights = counts(1)
    table = pd.DataFrame(
        {
            "size": np.where(np.arange(400) < 90, np.nan, X[:, 0] + weights),
            "ok": X[:, 1] > 1,
            "words": X[:, 2],
            "town": np.array(["z", "m", "a", None])[np.sort(X[:, 3]).astype(int)],
            "late": [None] * 200 + ["p", "q"] * 100,
            "day": pd.Timestamp("2020") + pd.to_timedelta(X[:, 4], "D"),
        }
    )
    return table, np.sort(y), weights


@pytest.mark.parametrize("name", [*NAMES, "NaiveBayes"])
def test_partial_fit_equals_fit_as_classes_categories_and_values_first_appear(name):
    (table, y, weights), model = mixed(), getattr(ironfit, name)()
    for rows in np.split(np.arange(400), [1, 50, 170, 300]):
        model.partial_fit(table.iloc[rows], y[rows], [0, 1, 2], weights[rows])
    assert_allclose(
        model.predict_proba(table),
        getattr(ironfit, name)().fit(table, y, weights).predict_proba(table),
        atol=1e-7,
    )


def test_a_mixed_table_is_the_product_of_its_parts():
    table, y, _ = mixed()
    model, numbers, labels = (
        ironfit.NaiveBayes().fit(table, y),
        table[["size", "words", "day"]],
        table[["ok", "town", "late"]],
    )
    parts = [
        kind().fit(part, y).predict_joint_log_proba(part)
        for kind, part in ((ironfit.GaussianNB, numbers), (ironfit.CategoricalNB, labels))
    ]
    assert_allclose(
        model.predict_log_proba(table),
        scipy.special.log_softmax(sum(parts) - model.class_log_prior_, axis=1),
        atol=1e-9,
    )


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB"])
def test_sparse_text(name, real_table):
    table, y = real_table("sms_spam")
    X = CountVectorizer().fit_transform(table.iloc[:, 0])
    # scikit-learn gives a say to the words that no training row has.
    seen = X[:, X[:4_000].getnnz(axis=0) > 0]
    ours = getattr(ironfit, name)().fit(X[:4_000], y[:4_000])
    theirs = getattr(naive_bayes, name)().fit(seen[:4_000], y[:4_000])
    assert_allclose(ours.predict_proba(X[4_000:]), theirs.predict_proba(seen[4_000:]), atol=1e-9)
    assert ours.score(X[4_000:], y[4_000:]) > 0.96


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
def test_a_negative_count_is_refused(form):
    with pytest.raises(ValueError, match=r"Negative values.*column 1"):
        ironfit.MultinomialNB().fit(form([[1, 0], [0, -1]]), [0, 1])
    with pytest.raises(ValueError, match=r"Column 1 .*negative"):
        ironfit.MultinomialNB().fit([[1, 0], [0, 1]], [0, 1]).predict(form([[0, -1]]))


def test_a_missing_count_is_not_a_zero():
    model = ironfit.MultinomialNB().fit([[5, 5]] * 11 + [[np.nan, 5]] * 9, [0] * 10 + [1] * 10)
    assert_allclose(model.predict_proba([[5, 5], [np.nan, 5]]), 0.5)


def test_a_class_without_rows_is_never_predicted():
    model = ironfit.GaussianNB(priors=[0.3, 0.3, 0.4]).partial_fit(
        [[1], [1.2], [2], [2.2]], [0, 0, 1, 1], [0, 1, 2]
    )
    assert model.predict([[1.5], [3]]).tolist() == [0, 1]


def test_two_values_are_matched_in_float32_and_flags_must_be_flags():
    X = np.array([[0.1], [0.2]] * 2)
    assert ironfit.NaiveBayes().fit(X, [0, 1] * 2).predict(X.astype("f4")).tolist() == [0, 1] * 2
    with pytest.raises(ValueError, match="zeros and ones"):
        ironfit.BernoulliNB(binarize=None).fit(X, [0, 1] * 2)


@pytest.mark.parametrize("name", ["GaussianNB", "MultinomialNB", "BernoulliNB", "NaiveBayes"])
def test_wide_rows_score_the_same_bits_by_row_by_column_and_alone(name):
    random = np.random.default_rng(0)
    X = np.minimum(random.poisson(1, (70, 300)), np.resize([0, 1, 9], 300)).astype(float)
    X[random.random(X.shape) < 0.05] = np.nan
    score = getattr(ironfit, name)().fit(X, np.arange(70) % 11).predict_joint_log_proba
    assert (score(X) == score(np.asfortranarray(X))).all()
    assert (score(X)[:1] == score(X[:1])).all()
    X[69, 5] = np.inf
    with pytest.raises(ValueError, match="infinity in column 5"):
        score(X)


def test_a_row_beyond_all_classes_gets_the_priors():
    model = ironfit.GaussianNB().fit([[0], [1], [5], [6], [7], [8]], [0, 0, 1, 1, 1, 1])
    assert_allclose(model.predict_proba([[1e200], [0.5]])[0], [1 / 3, 2 / 3])


@pytest.mark.parametrize("n_classes", [2, 7, 9])
def test_wide_counts_equal_scikit_learn(n_classes):
    X, y = np.random.default_rng(0).poisson(0.3, (63, 700)), np.arange(63) % n_classes
    X[0] += 1
    ours, theirs = (it.MultinomialNB().fit(X, y) for it in (ironfit, naive_bayes))
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 3, 4, 5, 9])
@pytest.mark.parametrize("kind", [ironfit.MultinomialNB, ironfit.BernoulliNB])
def test_sparse_rows_with_gaps_score_as_dense_ones(kind, n_classes):
    random = np.random.default_rng(0)
    X, y = random.poisson(0.3, (300, 40)).astype(float), np.arange(300) % n_classes
    X[random.random(X.shape) < 0.01] = np.nan
    if kind is ironfit.BernoulliNB:
        X[random.random(X.shape) < 0.01] = -2
    sparse = scipy.sparse.csr_array(X)
    assert_allclose(
        kind().fit(sparse, y).predict_joint_log_proba(sparse),
        kind().fit(X, y).predict_joint_log_proba(X),
        rtol=1e-12,
    )


@pytest.mark.parametrize("stranger", [1, 7, None])
def test_a_long_frame_of_codes_is_read_as_an_array_is(stranger):
    X, y = np.random.default_rng(0).integers(1, 4, (3_000, 3)), np.arange(3_000) % 2
    model = ironfit.CategoricalNB().fit(pl.DataFrame(X, list("abc")), y)
    later = pl.DataFrame({"a": X[:, 0], "b": 1.0 * X[:, 1], "c": [stranger, *X[1:, 2].tolist()]})
    expected = ironfit.CategoricalNB().fit(X, y).predict_proba(later.to_numpy())
    assert_allclose(model.predict_proba(later), expected, rtol=1e-12)
