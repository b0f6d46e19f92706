"""The lasso family, against its optimality conditions and scikit-learn run to a tight tolerance."""

import ironfit
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ironfit import ElasticNet, ElasticNetCV, Lasso, LassoCV, RandomizedLasso
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline

SHAPES = [(300, 30, None), (60, 500, None), (400, 80, 0.05), (300, 1_500, 0.02)]
TIGHT = {"tol": 1e-12, "max_iter": 100_000}


def assert_optimal(model, X, y, weights, factors, tolerance):
    shares, w = weights / weights.sum(), model.coef_
    residuals = shares * (y - model.predict(X))
    pulls = X.T @ residuals - model.alpha * (1 - model.l1_ratio) * factors * w
    bounds = model.alpha * model.l1_ratio * factors
    assert_allclose(pulls[w != 0], (bounds * np.sign(w))[w != 0], atol=tolerance)
    assert ((pulls if model.positive else np.abs(pulls)) <= bounds + tolerance).all()
    assert not model.positive or w.min() >= 0
    assert not model.fit_intercept or abs(residuals.sum()) < 1e-10


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("l1_ratio", [1, 0.4, 0])
@pytest.mark.parametrize("shape", SHAPES)
def test_optimality_conditions(problem, shape, l1_ratio, intercept, positive):
    X, y, weights = problem(*shape[:2], density=shape[2])
    factors = np.r_[0, 0, np.linspace(0.5, 2, shape[1] - 2)]
    model = ElasticNet(
        0.02,
        l1_ratio=l1_ratio,
        fit_intercept=intercept,
        positive=positive,
        penalty_factor=factors,
        # Without kinks, the gap is the square of the gradient.
        tol=1e-10 if l1_ratio else 1e-18,
        max_iter=10**4,
    )
    assert_optimal(model.fit(X, y, weights), X, y, weights, factors, 1e-8)


@given(
    seed=st.integers(0, 10**6),
    n_rows=st.integers(2, 25),
    n_columns=st.sampled_from([1, 6, 40, 130]),
    alpha=st.floats(1e-5, 2),
)
def test_ties_and_repeated_columns(seed, n_rows, n_columns, alpha):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, 2, (n_rows, n_columns)), random.integers(0, 5, n_rows)
    assert_optimal(
        Lasso(alpha, tol=1e-10).fit(X, y), X, y, np.ones(n_rows), np.ones(n_columns), 1e-8
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_the_gap_bounds_the_distance_from_the_optimum(problem, shape):
    X, y, _ = problem(*shape[:2], density=shape[2], correlation=0.95)

    def objective(model):
        return np.mean((y - model.predict(X)) ** 2) / 2 + 0.01 * np.abs(model.coef_).sum()

    exact = Lasso(0.01, **TIGHT).fit(X, y)
    assert_optimal(exact, X, y, np.ones(len(y)), np.ones(shape[1]), 1e-8)
    best = objective(exact)
    for tol in (0.3, 1e-4):
        model = Lasso(0.01, tol=tol).fit(X, y)
        assert objective(model) - best - 1e-11 <= model.dual_gap_ <= tol * objective(model)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("shape", SHAPES)
def test_paths(problem, shape, l1_ratio):
    X, y, _ = problem(*shape[:2], density=shape[2])
    ours, theirs = (
        it.enet_path(X, y, l1_ratio=l1_ratio, alphas=25, eps=0.02, **TIGHT)
        for it in (ironfit, linear_model)
    )
    assert_allclose(ours[0], theirs[0])
    assert_allclose(ours[1], theirs[1], atol=1e-6)
    assert not ours[1][:, 0].any()


def test_a_path_starts_where_only_unpenalised_columns_are_left(problem):
    X, y, _ = problem(100, 8)
    X = pd.DataFrame(X, columns=list("abcdefgh"))
    coefficients = ironfit.lasso_path(
        X, y, alphas=2, eps=0.999, tol=1e-12, penalty_factor={"c": 0}
    )[1]
    assert np.flatnonzero(coefficients[:, 0]).tolist() == [2]
    assert np.count_nonzero(coefficients[:, 1]) == 2


@pytest.mark.parametrize(
    "cv", [None, KFold(3, shuffle=True, random_state=0), ShuffleSplit(3, random_state=0)]
)
@pytest.mark.parametrize("shape", SHAPES)
def test_cross_validation(problem, shape, cv):
    X, y, weights = problem(*shape[:2], density=shape[2])
    ours, theirs = (
        kind(l1_ratio=[0.3, 1], alphas=12, eps=0.03, cv=cv, **TIGHT).fit(X, y, weights)
        for kind in (ElasticNetCV, linear_model.ElasticNetCV)
    )
    for name in ("alphas_", "mse_path_", "alpha_", "l1_ratio_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6, atol=1e-6)


def test_a_splitter_gets_its_groups_and_is_saved(problem, tmp_path):
    X, y, _ = problem(90, 5)
    groups = np.arange(90) % 3
    model = LassoCV(cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert_array_equal(
        model.mse_path_, LassoCV(cv=GroupKFold(3).split(X, y, groups)).fit(X, y).mse_path_
    )
    ironfit.save(model, tmp_path / "model")
    assert ironfit.load(tmp_path / "model").fit(X, y, groups=groups).alpha_ == model.alpha_


@pytest.mark.parametrize("shape", SHAPES)
def test_warm_starts_and_several_targets(problem, shape):
    X, y, _ = problem(*shape[:2], density=shape[2])
    Y = np.c_[y, -2 * y]
    model = Lasso(0.1, warm_start=True, tol=1e-10).fit(X, Y).set_params(alpha=0.03).fit(X, Y)
    assert_allclose(model.coef_[1], Lasso(0.03, tol=1e-10).fit(X, -2 * y).coef_, atol=1e-7)
    assert model.fit(X, Y).n_iter_ == [1, 1]


def test_too_few_iterations_warn(problem):
    X, y, _ = problem(200, 150, correlation=0.99)
    with pytest.warns(ConvergenceWarning, match="max_iter=1.*correlated"):
        Lasso(1e-3, max_iter=1).fit(X, y)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(150, 400), (300, 60), (3_000, 60)])
def test_stability_selection_keeps_a_whole_correlated_group(n_rows, n_columns):
    random = np.random.default_rng(0)
    X, factor = random.standard_normal((n_rows, n_columns)), random.standard_normal(n_rows)
    X[:, :3] = factor[:, None] + 0.01 * X[:, :3]
    y = X[:, :3].sum(axis=1) + X[:, 3] + random.standard_normal(n_rows)
    assert np.count_nonzero(Lasso(0.5).fit(X, y).coef_[:3]) < 3
    X *= 10.0 ** random.integers(-5, 5, n_columns)
    pipeline = make_pipeline(RandomizedLasso(random_state=0), ironfit.Ridge(1e-12)).fit(X, y)
    selector = pipeline[0]
    assert selector.scores_[:4].min() > 0.25 > 0.15 > selector.scores_[4:].max()
    assert_array_equal(selector.transform(X), X[:, :4])
    assert pipeline.score(X, y) > 0.85


def test_selected_columns_keep_their_names(problem):
    X = pd.DataFrame(problem(200, 4)[0], columns=list("abcd"), index=np.arange(200) * 2)
    selector = (
        RandomizedLasso(random_state=0).set_output(transform="pandas").fit(X, X["b"] - X["d"])
    )
    pd.testing.assert_frame_equal(selector.transform(X[list("dcba")]), X[["b", "d"]])


@pytest.mark.parametrize(("size", "noise"), [(10, 0.01), (30, 0.1)])
def test_large_groups_score_well_too(size, noise):
    random = np.random.default_rng(0)
    X = random.standard_normal((300, 100 + size))
    X[:, :size] = random.standard_normal((300, 1)) + noise * X[:, :size]
    y = 2 * X[:, :size].mean(axis=1) + random.standard_normal(300)
    scores = RandomizedLasso(random_state=0).fit(X, y).scores_
    assert scores[:size].min() > 3 * scores[size:].max()
    assert np.median(scores[:size]) > 0.35


@pytest.mark.parametrize("alpha", [0, 1e-12])
def test_a_vanishing_penalty_on_almost_dependent_columns(alpha):
    x = np.linspace(1, 2, 200)
    X, y = x[:, None] ** np.arange(1, 6), np.sin(9 * x)
    best = ironfit.LinearRegression().fit(X, y).score(X, y)
    assert Lasso(alpha).fit(X, y).score(X, y) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("count", [7, 8, 21])
def test_a_sparse_path_equals_the_dense_one(problem, count):
    X, y, _ = problem(300, 1_500, density=0.02)
    sparse, dense = (
        ironfit.enet_path(it, y, alphas=count, eps=0.05, tol=1e-12) for it in (X, X.toarray())
    )
    assert_allclose(sparse[0], dense[0])
    assert_allclose(sparse[1], dense[1], atol=1e-6 * abs(dense[1]).max())


def test_a_sparse_path_counts_every_penalty(problem, capsys):
    X, y, _ = problem(300, 1_500, density=0.02)
    ironfit.lasso_path(X, y, alphas=11, eps=0.1, verbose=1)
    assert "11/11" in capsys.readouterr().err
