"""`evaluate`, against loops over the folds, scikit-learn and simulation."""

import ironfit
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn
from ironfit import Bootstrap, GradientBoostingClassifier, Ridge, evaluate
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, metrics
from sklearn import model_selection as selection
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

CLASSIFIER = GradientBoostingClassifier(n_estimators=10)
IRIS, DIABETES = load_iris(return_X_y=True), load_diabetes(return_X_y=True)


@pytest.mark.parametrize(
    "model", [make_pipeline(CLASSIFIER), linear_model.LogisticRegression(max_iter=1000)]
)
def test_several_metrics_equal_scikit_learns_on_shuffled_stratified_folds(model):
    names, folds = (
        ["accuracy", "neg_log_loss", "roc_auc_ovr"],
        selection.StratifiedKFold(3, shuffle=True, random_state=0),
    )
    result = evaluate(model, *IRIS, cv=3, scoring=names)
    expected = selection.cross_validate(
        model, *IRIS, cv=folds, scoring=names, return_train_score=True
    )
    for name in names:
        assert_allclose(result.scores[name], expected[f"test_{name}"])
        assert_allclose(result.train_scores[name], expected[f"train_{name}"])
        assert result.to_frame().loc[name, "std"] == pytest.approx(expected[f"test_{name}"].std())
    assert_array_equal(result.predictions, selection.cross_val_predict(model, *IRIS, cv=folds))
    assert_allclose(
        result.probabilities,
        selection.cross_val_predict(model, *IRIS, cv=folds, method="predict_proba"),
    )
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(
    "splitter",
    [
        selection.TimeSeriesSplit(3),
        selection.ShuffleSplit(6, random_state=0),
        Bootstrap(5, random_state=0),
    ],
)
def test_weighted_scores_and_predictions_equal_a_loop(splitter):
    (X, y), weights = DIABETES, np.arange(442) % 4 + 0.5
    model, scores, all_predicted = make_pipeline(StandardScaler(), ironfit.Ridge()), [], []
    for a, b in splitter.split(X):
        model.fit(
            X[a], y[a], standardscaler__sample_weight=weights[a], ridge__sample_weight=weights[a]
        )
        scores.append(metrics.r2_score(y[b], model.predict(X[b]), sample_weight=weights[b]))
        all_predicted.append(pd.Series(model.predict(X[b]), b))
    result, expected = (
        evaluate(model, X, y, splitter, sample_weight=weights),
        pd.concat(all_predicted).groupby(level=0).mean(),
    )
    assert_allclose(result.scores, scores)
    assert_allclose([result.rows, result.predictions], [expected.index, expected])


def test_frames_and_labels_of_any_kind_give_the_same_scores():
    X, codes = load_iris(return_X_y=True, as_frame=True)
    X, y = X.assign(text=["a", "b", None] * 50), codes.map(dict(enumerate("xyz")))
    expected = evaluate(CLASSIFIER, X, y).scores
    assert expected.mean() > 0.9
    forms = [
        (pl.from_pandas(X), pl.from_pandas(y)),
        (pa.table(X), pa.table({"y": y})["y"]),
        (X, list(y)),
        (X.set_axis(range(150, 0, -1)), codes.astype(object)),
        (X, pd.cut(codes, 3)),
    ]
    for data in forms:
        assert_array_equal(evaluate(CLASSIFIER, *data).scores, expected)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize("cv", [3, "holdout", "loo", "bootstrap", selection.GroupKFold(3)])
def test_no_group_is_on_both_sides(cv):
    groups = np.repeat(np.arange(30), 4)
    y = np.random.default_rng(0).standard_normal(30)[groups]
    assert (
        evaluate(
            ironfit.KNeighborsRegressor(1), groups[:, None], y, cv, groups=groups.astype(str)
        ).mean
        < 0
    )
    with pytest.raises(ValueError, match="group on both sides"):
        evaluate(ironfit.Ridge(), groups[:, None], y, selection.KFold(7), groups=groups)


def awkward_table():
    random = np.random.default_rng(0)
    X = random.integers(0, 3, (40, 3)).astype(float)
    # A column that one row alone determines, one that repeats another, and a Unix time.
    X = np.c_[X, np.arange(40) == 5, X[:, 0], 1.7e9 + random.integers(0, 2, 40)]
    return X, X[:, :2] @ [[1, 2], [3, -1]] + random.standard_normal((40, 2))


@pytest.mark.parametrize("weights", [None, np.arange(40) % 3 + 1, np.arange(40) % 4 / 3])
@pytest.mark.parametrize(
    "model",
    [
        ironfit.LinearRegression(),
        ironfit.Ridge(3),
        ironfit.Ridge([1, 9]),
        ironfit.KNeighborsRegressor(3),
        ironfit.KNeighborsClassifier(4, weights="distance"),
    ],
    ids=repr,
)
def test_leave_one_out_from_one_fit_equals_refits(model, weights):
    X, y = awkward_table()
    y = y[:, 0] > 4 if sklearn.base.is_classifier(model) else y
    quick, slow = (
        evaluate(it, X, y, "loo", sample_weight=weights) for it in (model, make_pipeline(model))
    )
    assert_allclose(quick.predictions * 1, slow.predictions * 1, atol=1e-6)
    assert_allclose(quick.interval, slow.interval, atol=1e-6)
    assert len(slow.fit_times) == 40
    if weights is None and repr(model) != "Ridge(alpha=[1, 9])":
        assert len(quick.fit_times) == 1


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [ironfit.Ridge(0.5, fit_intercept=False), ironfit.Ridge(), ironfit.LinearRegression()],
    ids=repr,
)
def test_leave_one_out_on_a_wide_table(model, form):
    X = np.random.default_rng(0).standard_normal((20, 250))
    quick, slow = (evaluate(it, form(X), X[:, 0], "loo") for it in (model, make_pipeline(model)))
    assert_allclose(quick.predictions, slow.predictions, atol=1e-8)


def test_leave_one_out_scores_the_pooled_predictions():
    X, y = (it[::6] for it in load_breast_cancer(return_X_y=True))
    model = make_pipeline(StandardScaler(), ironfit.LinearSVC())
    pooled = selection.cross_val_predict(
        model, X, y, cv=selection.LeaveOneOut(), method="decision_function"
    )
    assert evaluate(model, X, y, selection.LeaveOneOut(), "roc_auc").mean == pytest.approx(
        metrics.roc_auc_score(y, pooled)
    )


def test_the_bootstrap_estimates_of_a_memoriser_on_noise():
    # Efron and Tibshirani's own example: the true error is a half, .632 says 0.316, and .632+ mends
    # it.
    X, y = np.random.default_rng(0).standard_normal((400, 3)), np.arange(400) % 2
    found = evaluate(ironfit.KNeighborsClassifier(1), X, y, "bootstrap").estimates
    assert_allclose([found["oob"], found[".632"], found[".632+"]], [0.5, 0.684, 0.5], atol=0.04)


@pytest.mark.parametrize("cv", [5, "holdout", "loo", Bootstrap(20, random_state=0)], ids=str)
@pytest.mark.parametrize(
    "model", [ironfit.LinearRegression(), ironfit.KNeighborsClassifier(9)], ids=repr
)
def test_intervals_cover_the_true_score_and_are_not_needlessly_wide(model, cv):
    random, is_classed = np.random.default_rng(0), sklearn.base.is_classifier(model)

    def draw(n_rows):
        X = random.standard_normal((n_rows, 3))
        y = X.sum(axis=1) + random.standard_normal(n_rows)
        return X, y > 0 if is_classed else y

    future, runs = draw(4_000), []
    for X, y in map(draw, [200] * 120):
        result = evaluate(model, X, y, cv)
        runs.append([*result.interval, result.mean, model.fit(X, y).score(*future)])
    low, high, mean, truth = np.transpose(runs)
    assert ((low <= truth) & (truth <= high)).mean() >= 0.9
    assert (high - low).mean() < 2.2 * 2 * np.quantile(np.abs(mean - truth), 0.95)


def test_folds_that_all_agree_still_leave_room_for_doubt():
    assert 0.9 < evaluate(CLASSIFIER, IRIS[0][:100], IRIS[1][:100]).interval[0] < 0.98


def test_a_precomputed_kernel_is_split_both_ways():
    X, y = IRIS
    assert_allclose(
        evaluate(ironfit.SVC(kernel="precomputed"), X @ X.T, y).scores,
        evaluate(ironfit.SVC(kernel="linear"), X, y).scores,
    )


def test_a_users_scorer_gets_the_real_model():
    assert (
        evaluate(ironfit.Ridge(), *DIABETES, "holdout", lambda model, X, y: len(model.coef_)).mean
        == 10
    )


@pytest.mark.filterwarnings("ignore:Only one class")
def test_a_failed_or_undefined_fold_raises():
    X, y = DIABETES[0].copy(), DIABETES[1]
    with pytest.raises(ValueError, match="r2 is undefined on fold 0"):
        evaluate(ironfit.Ridge(), X[:9], y[:9], cv=9)
    with pytest.raises(ValueError, match="y contains NaN"):
        evaluate(CLASSIFIER, X[:30], pd.Series(["a", "b", None] * 10))
    with pytest.raises(TypeError, match="make_scorer"):
        evaluate(ironfit.Ridge(), X, y, scoring=metrics.r2_score)
    X[0, 0] = np.inf
    for model in CLASSIFIER, linear_model.LogisticRegression():
        with pytest.raises(ValueError, match="infinity"):
            evaluate(model, np.tile(X, (20, 1)), np.tile(y, 20) > 100)


def test_threads_share_the_callers_config_and_change_no_bits(capfd):
    def step(X):
        assert sklearn.get_config()["working_memory"] == 7
        return X

    model = make_pipeline(FunctionTransformer(step), ironfit.RandomForestRegressor(random_state=0))
    with sklearn.config_context(working_memory=7):
        assert_array_equal(
            *(evaluate(model, *DIABETES, n_jobs=it, verbose=it > 1).scores for it in (1, 2))
        )
    assert "5/5" in capfd.readouterr().err


def test_ctrl_c_stops_every_fold(run_python):
    program = """
        import signal, threading, time, numpy as np, ironfit
        X = np.random.default_rng(0).random((200_000, 8))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            ironfit.evaluate(ironfit.RandomForestRegressor(10**5, max_depth=5), X, X[:, 0],
            n_jobs=2)
        except KeyboardInterrupt:
            print(threading.active_count(), ironfit.Ridge().fit(X, X[:, 0]).score(X, X[:, 0]) > 0.9)
    """
    assert run_python(program) == "1 True"


def test_it_prints_as_a_table_and_text_stays_text():
    result = evaluate(ironfit.Ridge(0.1), *DIABETES, scoring={"<b>": "r2"})
    title, header, _, row, *_ = str(result).splitlines()
    assert (title, header.split()) == ("Ridge, 5 folds", ["mean", "std", "2.5%", "97.5%", "train"])
    assert_allclose([float(it) for it in row.split()[1:]], result.to_frame().iloc[0], rtol=1e-3)
    assert "<b>" not in result._repr_html_()


def test_groups_reach_a_models_own_folds():
    groups = np.repeat(np.arange(30), 10)
    X, y = groups[:, None] * 1.0, np.random.default_rng(0).standard_normal(30)[groups]
    stack = ironfit.StackingRegressor([("near", ironfit.KNeighborsRegressor(1))])
    # Inner folds that split the groups would trust the neighbour, and score near -1.
    assert (
        evaluate(stack, X, y, groups=groups, scoring="neg_mean_squared_error").mean > -1.3 * y.var()
    )
    search = selection.GridSearchCV(ironfit.Ridge(), {"alpha": [1, 2]}, cv=selection.GroupKFold(3))
    assert evaluate(search, X, y, groups=groups, sample_weight=1 + groups).metric == "r2"


def test_a_metric_of_a_rare_class_is_no_surer_than_its_few_rows():
    y = np.arange(100) % 10 == 0
    assert (
        evaluate(
            ironfit.LogisticRegression(), y[:, None] * 1.0, y, scoring="average_precision"
        ).interval[0]
        < 0.8
    )


@pytest.mark.parametrize("cv", [3, "holdout", "loo", Bootstrap(3)])
def test_taggers_are_split_by_sentence_and_scored_by_token(cv):
    sentences, tags = (
        [["the", "dog"], ["dog"], ["the", "the", "dog"]] * 4,
        [["D", "N"], ["N"], ["D", "D", "N"]] * 4,
    )
    result = evaluate(ironfit.CRF(), sentences, tags, cv)
    assert (result.metric, result.mean, result.predictions) == (
        "accuracy",
        1,
        [tags[it] for it in result.rows],
    )


@pytest.mark.parametrize("error", ["mean_absolute", "mean_squared", "root_mean_squared"])
def test_the_plain_errors_are_scikit_learns(error):
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(60, 3)), random.normal(size=60), random.random(60)
    name = f"neg_{error}_error"
    ours, theirs = (
        evaluate(Ridge(), X, y, scoring=it, sample_weight=weights).scores
        for it in (name, metrics.get_scorer(name))
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-12)
