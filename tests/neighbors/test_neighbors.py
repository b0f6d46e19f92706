"""Every search, against brute force in f64."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from ironfit import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.metrics import pairwise_distances

ALGORITHMS = ["auto", "kd_tree", "brute"]


def reduced(queries, X, p):
    """Summed column by column, as the searches define a distance."""
    total = np.zeros((len(queries), len(X)))
    for own, theirs in zip(queries.T, X.T, strict=True):
        sizes = np.abs(own[:, None] - theirs)
        total = np.maximum(total, sizes) if p == np.inf else total + sizes**p
    return total


def awkward(random, n_rows, n_columns, flaws):
    X = random.standard_normal((n_rows, n_columns))
    if "ties" in flaws:
        X = np.round(X)
    if "duplicates" in flaws:
        X = X[random.integers(0, max(2, n_rows // 8), n_rows)]
    if "units" in flaws:
        X *= 10.0 ** random.integers(-6, 6, n_columns)
    if "outliers" in flaws:
        X[random.integers(0, n_rows, 3)] *= 1e12
    if "clusters" in flaws:
        X += 1e7 * random.integers(0, 2, (n_rows, 1))
    return X + 1.7e9 * ("offset" in flaws)


@settings(max_examples=250)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.sampled_from([3, 50, 700, 3_000]),
    n_columns=st.sampled_from([1, 3, 9, 70, 270]),
    flaws=st.sets(
        st.sampled_from(["ties", "duplicates", "units", "outliers", "clusters", "offset"]),
        max_size=3,
    ),
    p=st.sampled_from([2, 2, 2, 1, np.inf]),
    count=st.sampled_from([1, 5, 60]),
)
def test_every_search_equals_brute_force(seed, n_rows, n_columns, flaws, p, count):
    random, count = np.random.default_rng(seed), min(count, n_rows)
    X, queries = np.split(awkward(random, n_rows + 25, n_columns, flaws), [n_rows])
    queries[0] *= 1e3
    sums = reduced(queries, X, p)
    order, distances = np.argsort(sums, kind="stable"), np.sqrt(sums) if p == 2 else sums
    radius = distances[1, order[1, count - 1]]
    for algorithm in ALGORITHMS:
        model = NearestNeighbors(n_neighbors=count, p=p, algorithm=algorithm).fit(X)
        found, rows = model.kneighbors(queries)
        assert_array_equal(rows, order[:, :count])
        assert_array_equal(found, np.take_along_axis(distances, rows, 1))
        for own, ranked, within in zip(
            distances, order, model.radius_neighbors(queries, radius, False), strict=True
        ):
            assert_array_equal(within, ranked[own[ranked] <= radius])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    "metric",
    [{"metric": "cosine"}, {"p": 3}, {"p": 1.5}, {"p": 1}, {"p": 2}, {"metric": "chebyshev"}],
)
@pytest.mark.parametrize("density", [1, 0.1])
def test_metrics_on_dense_and_sparse_rows(density, metric, algorithm):
    X = scipy.sparse.random(1_200, 25, density, "lil", random_state=np.random.default_rng(0))
    X[[5, 1_190]] = 0
    X, queries = X[:1_150].tocsr(), X[1_150:].toarray()
    sparse, dense = (
        NearestNeighbors(algorithm=algorithm, **metric).fit(it) for it in (X, X.toarray())
    )
    params = {"metric": "minkowski"} | metric
    expected = np.sort(pairwise_distances(queries, X.toarray(), **params))[:, :5]
    assert_allclose(sparse.kneighbors(queries)[0], expected, atol=1e-13)
    assert_array_equal(
        sparse.kneighbors(queries), dense.kneighbors(scipy.sparse.csr_array(queries))
    )


@pytest.mark.parametrize("unit", [1e-40, 1e-20, 1, 1e17, 1e30])
@pytest.mark.parametrize("gap", [0, 1e2, 1e5])
def test_long_rows_beyond_the_range_or_the_digits_of_float32(gap, unit):
    random = np.random.default_rng(0)
    X = unit * (random.standard_normal((420, 1_500)) + gap * random.integers(-3, 4, (420, 1)))
    X, queries = X[:350], X[350:]
    found = NearestNeighbors().fit(X).kneighbors(queries, return_distance=False)
    assert_array_equal(found, np.argsort(reduced(queries, X, 2), kind="stable")[:, :5])


def test_a_large_power_neither_overflows_nor_vanishes():
    X = np.array([[3.0, 0], [1, 1], [2, 0]])
    for unit in (1e-30, 1e30):
        assert NearestNeighbors(n_neighbors=3, p=40).fit(X * unit).kneighbors([[0, 0]])[
            1
        ].tolist() == [[1, 2, 0]]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("n_columns", [2, 40])
def test_training_rows_are_not_their_own_neighbours(algorithm, n_columns):
    X = np.repeat(np.random.default_rng(0).standard_normal((200, n_columns)), 8, axis=0)
    model, distances = NearestNeighbors(n_neighbors=9, algorithm=algorithm).fit(X), cdist(X, X)
    np.fill_diagonal(distances, np.inf)
    assert_array_equal(model.kneighbors()[1], np.argsort(distances, kind="stable")[:, :9])
    assert_array_equal(model.radius_neighbors_graph(radius=0).toarray(), distances == 0)
    assert model.kneighbors_graph(mode="distance").sum() == pytest.approx(
        np.sort(distances)[:, :9].sum()
    )


def test_the_search_follows_the_data_and_not_its_width():
    random = np.random.default_rng(0)
    flat = random.standard_normal((60_000, 2)) @ random.standard_normal((2, 40))
    assert NearestNeighbors().fit(flat).algorithm_ == "kd_tree"
    assert NearestNeighbors().fit(random.standard_normal(flat.shape)).algorithm_ == "brute"


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: np.exp(-distances)])
def test_votes_are_scikit_learns(problem, weights):
    X, y, _ = problem(400, 4, n_classes=3)
    queries, Y = np.r_[X[:20], X[:50] + 0.3], np.c_[y, X[:, 0]]
    ours, theirs = (
        it(6, weights=weights).fit(X, y)
        for it in (KNeighborsClassifier, neighbors.KNeighborsClassifier)
    )
    for rows in (queries, None):
        assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=1e-12)
        assert_array_equal(ours.predict(rows), theirs.predict(rows))
    ours, theirs = (
        it(6, weights=weights).fit(X, Y)
        for it in (KNeighborsRegressor, neighbors.KNeighborsRegressor)
    )
    assert_allclose(ours.predict(queries), theirs.predict(queries), atol=1e-12)


def test_row_weights_scale_votes_and_keep_row_numbers():
    model = KNeighborsRegressor(2).fit([[0], [1], [2], [9]], [100, 1, 5, 7], [0, 3, 1, 1])
    assert model.predict([[0]]).tolist() == [2]
    assert model.kneighbors([[0]])[1].tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="n_neighbors = 4 and only 3"):
        model.kneighbors([[0]], 4)
    with pytest.raises(ValueError, match="weight zero"):
        model.predict(None)


def test_a_function_of_distances_gets_batches():
    X, sizes = np.arange(3_000.0)[:, None], []

    def weigh(distances):
        sizes.append(distances.size)
        return np.ones_like(distances)

    found = KNeighborsRegressor(1_000, weights=weigh).fit(X, X[:, 0]).predict(X)
    assert_array_equal(found, KNeighborsRegressor(1_000).fit(X, X[:, 0]).predict(X))
    assert len(sizes) == 3


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_rows_with_nothing_in_common_tie_at_a_cosine_distance_of_one(algorithm):
    X = np.c_[np.zeros((300, 2)), np.random.default_rng(0).random((300, 6))]
    model = NearestNeighbors(metric="cosine", algorithm=algorithm).fit(X)
    query = [[1, 3, 0, 0, 0, 0, 0, 0]]
    assert_array_equal(model.kneighbors(query), [[[1] * 5], [range(5)]])
    assert_array_equal(model.radius_neighbors(query)[1][0], range(300))


@pytest.mark.parametrize("rank", [None, 5, 6, 8])
def test_a_lone_query_finds_what_a_batch_does(rank):
    random = np.random.default_rng(0)
    X = random.standard_normal((9_030, 40))
    if rank:
        # Here a tree is about as quick as a filter, and whole numbers give ties.
        X = (X[:, :rank] @ random.standard_normal((rank, 16))).round()
    model = NearestNeighbors().fit(X[30:])
    alone = [model.kneighbors(row[None]) for row in X[:30]]
    assert (np.concatenate(alone, axis=1) == np.array(model.kneighbors(X[:30]))).all()
