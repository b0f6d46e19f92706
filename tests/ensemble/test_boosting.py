"""What each parameter of boosting promises."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from ironfit import GradientBoostingClassifier as Classifier
from ironfit import GradientBoostingRegressor as Regressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, mean_pinball_loss, root_mean_squared_error

X, Y = make_friedman1(1200, noise=2, random_state=0)
X_NEW, Y_NEW = make_friedman1(1200, noise=2, random_state=1)
LABELS = {2: (Y > 14).astype(int), 3: np.searchsorted([12, 17], Y)}
LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma"]


def leaf_sizes(**params):
    model = Regressor(n_estimators=1, l2_regularization=0, **{"min_samples_leaf": 1} | params).fit(
        X, Y
    )
    return np.unique(model.predict(X), return_counts=True)[1]


def test_limits_on_trees_hold_exactly():
    assert len(leaf_sizes(max_leaf_nodes=9)) == 9
    assert len(leaf_sizes(max_depth=3)) == 8
    assert leaf_sizes(max_leaf_nodes=None, min_samples_leaf=37).min() == 37
    assert leaf_sizes(min_samples_leaf=0.25).min() >= 300
    assert len(leaf_sizes(min_samples_split=1200)) == 2
    assert len(leaf_sizes(max_leaf_nodes=None)) == 1200
    one_column = Regressor(max_bins=5).fit(X[:, 3:4], Y).predict(X[:, 3:4])
    assert_array_equal(np.unique(one_column, return_counts=True)[1], [240] * 5)


def test_min_samples_leaf_counts_rows_whatever_their_hessian_and_weight():
    model = Classifier(min_samples_leaf=50, n_estimators=40, learning_rate=0.5)
    stages = list(model.fit(X, LABELS[2], np.exp(4 * X[:, 0])).staged_decision_function(X))
    assert np.unique(np.round(stages[-1] - stages[-2], 9), return_counts=True)[1].min() >= 50


def test_max_features_is_drawn_for_each_split():
    y = X[:, 0] + 1e-3 * X[:, 1:].sum(axis=1)
    stumps = [
        Regressor(n_estimators=1, max_depth=1, max_features=3, random_state=seed)
        for seed in range(200)
    ]
    assert np.mean([it.fit(X, y).feature_importances_[0] for it in stumps]) == pytest.approx(
        0.3, abs=0.1
    )
    tree = Regressor(n_estimators=1, max_features=1, random_state=0).fit(X, y)
    assert np.count_nonzero(tree.feature_importances_) > 5


def test_subsample_fits_that_share_of_the_rows():
    model = Regressor(
        n_estimators=1,
        learning_rate=1,
        max_leaf_nodes=None,
        min_samples_leaf=1,
        l2_regularization=0,
        subsample=0.3,
    )
    exact = [
        np.isclose(model.set_params(random_state=seed).fit(X, Y).predict(X), Y, rtol=1e-9)
        for seed in (0, 1)
    ]
    assert np.mean(exact) == pytest.approx(0.3, abs=0.03)
    assert np.mean(exact[0] & exact[1]) == pytest.approx(0.09, abs=0.03)
    assert np.isfinite(Regressor(subsample=1e-9).fit(X, Y).predict(X)).all()


@pytest.mark.parametrize("loss", LOSSES)
def test_monotonic_constraints_hold_for_every_loss(loss):
    frame = (
        pd.DataFrame(X[:, :4], columns=list("abcd"))
        .mask(X[:, 5:9] < 0.1)
        .assign(e=X[:, 4] > 0.5)
        .astype({"e": str})
    )
    model = Regressor(loss=loss, monotonic_cst={"c": 1, "a": -1}, n_estimators=40).fit(
        frame, np.abs(Y)
    )
    for name, sign in (("c", 1), ("a", -1)):
        curves = [model.predict(frame[:200].assign(**{name: at})) for at in np.linspace(0, 1, 30)]
        assert (sign * np.diff(curves, axis=0) >= 0).all()
    assert model.feature_importances_[2] > 0


def test_the_direction_of_missing_values_is_learnt():
    x = np.tile([0, 1, 2, np.nan], 30)[:, None]
    for y in ([0, 1, 1, 0], [0, 0, 1, 1], [0, 0, 0, 1]):
        model = Classifier(n_estimators=1, max_depth=1, learning_rate=1).fit(x, np.tile(y, 30))
        assert_array_equal(model.predict([*x[:4], [99]]), [*y, y[2]])


def test_a_value_never_missing_in_training_follows_the_majority():
    for n_low in (20, 80):
        y = np.arange(100) >= n_low
        assert Classifier().fit(np.arange(100)[:, None], y).predict([[np.nan]]) == [n_low == 20]


def test_a_few_missing_values_among_many_rows_are_learnt():
    x = np.random.default_rng(0).random((400_000, 1))
    x[:2] = np.nan
    model = Regressor(n_estimators=1, learning_rate=1, min_samples_leaf=1, l2_regularization=0).fit(
        x, np.isnan(x[:, 0])
    )
    assert_allclose(model.predict([[np.nan], [0.9999]]), [1, 0], atol=1e-6)


def test_one_huge_outlier_does_not_blur_the_other_rows():
    x = np.arange(2000) % 2.0
    y = 1e-9 + 2e-9 * x
    x[0], y[0] = 2, 10.0
    model = Regressor(min_samples_leaf=1, learning_rate=0.5, l2_regularization=0).fit(x[:, None], y)
    assert_allclose(model.predict([[0], [1], [2]]), [1e-9, 3e-9, 10], rtol=1e-6)


def test_a_rare_class_does_not_blow_up():
    random = np.random.default_rng(0)
    data = random.standard_normal((40_000, 5))
    y = (random.random(40_000) < 0.002 * np.exp(data[:, 0])).astype(int)
    model = Classifier().fit(data[:20_000], y[:20_000])
    assert np.abs(model.decision_function(data)).max() < 30
    assert model.train_loss_.max() < log_loss(y, np.full(len(y), y.mean()))


def test_huber_resists_outliers_and_learns_a_mostly_zero_target():
    spoilt = np.where(np.arange(len(Y)) % 25 == 0, 1e4, Y)
    assert root_mean_squared_error(Y_NEW, Regressor(loss="huber").fit(X, spoilt).predict(X_NEW)) < 3
    rare = 1.0 * (X[:, 0] > 0.95)
    assert Regressor(loss="huber").fit(X, rare).score(X, rare) > 0.9


@pytest.mark.parametrize("n_levels", [40, 3000])
def test_many_categories_are_used_if_they_matter_and_ignored_if_not(n_levels):
    random = np.random.default_rng(0)
    level, idle, x = *random.integers(0, n_levels, (2, 60_000)), random.random(60_000)
    y = random.standard_normal(n_levels)[level] + 3 * x + random.standard_normal(60_000)
    frame = pd.DataFrame({"level": level.astype(str), "x": x, "idle": idle.astype(str)})

    def error(columns):
        model = Regressor().fit(frame[columns][:45_000], y[:45_000])
        return root_mean_squared_error(y[45_000:], model.predict(frame[45_000:]))

    assert error(["level", "x"]) < 1.1
    assert error(["x", "idle"]) < 1.005 * error(["x"])


def test_wide_sparse_input_is_not_densified_and_equals_its_dense_part():
    random = np.random.default_rng(0)
    dense = random.standard_normal((20_000, 60)) * (random.random((20_000, 60)) < 0.05)
    dense[random.random(dense.shape) < 0.01] = np.nan
    y = np.nan_to_num(dense[:, :9], nan=2).sum(axis=1)
    # Dense, this would take 160 GB.
    wide = scipy.sparse.hstack(
        [scipy.sparse.csr_array(dense), scipy.sparse.csr_array((20_000, 10**6))]
    )
    model = Regressor(n_estimators=30).fit(wide, y)
    assert_array_equal(model.predict(wide), Regressor(n_estimators=30).fit(dense, y).predict(dense))
    assert model.score(wide, y) > 0.7


@pytest.mark.parametrize("n_classes", [2, 3])
def test_stages_equal_shorter_fits(n_classes):
    y = np.array(["a", "b", "c"])[LABELS[n_classes]]
    long = Classifier(n_estimators=6).fit(X, y)
    for method in ("predict", "predict_proba", "decision_function"):
        stages = list(getattr(long, f"staged_{method}")(X))
        assert len(stages) == 6
        for rounds in (1, 2, 6):
            assert_array_equal(
                stages[rounds - 1], getattr(Classifier(n_estimators=rounds).fit(X, y), method)(X)
            )
    raw = long.decision_function(X)
    expected = softmax(raw, axis=1) if n_classes > 2 else expit(np.c_[-raw, raw])
    assert_allclose(long.predict_proba(X), expected)


@pytest.mark.parametrize(
    "make", [Classifier, Regressor, lambda **it: Regressor(loss="huber", **it)]
)
def test_a_warm_start_equals_one_fit(make):
    params = {"subsample": 0.8, "max_features": 0.5, "random_state": 0}
    warm = make(n_estimators=4, warm_start=True, **params).fit(X, LABELS[3])
    warm.set_params(n_estimators=9).fit(X, LABELS[3])
    cold = make(n_estimators=9, **params).fit(X, LABELS[3])
    assert_array_equal(warm.train_loss_, cold.train_loss_)
    assert_array_equal(warm.predict(X_NEW), cold.predict(X_NEW))
    with pytest.raises(ValueError, match="at least the 9"):
        warm.set_params(n_estimators=8).fit(X, LABELS[3])


def test_a_warm_start_refuses_new_classes_and_another_link():
    with pytest.raises(ValueError, match="class 2"):
        Classifier(warm_start=True).fit(X, LABELS[2]).fit(X, LABELS[3])
    with pytest.raises(ValueError, match="another kind of loss"):
        Regressor(warm_start=True).fit(X, LABELS[2]).set_params(loss="poisson").fit(X, LABELS[2])


def test_early_stopping_keeps_the_best_round():
    validation = {"X_val": X_NEW, "y_val": Y_NEW}
    curve = (
        Regressor(n_estimators=300, early_stopping=False).fit(X, Y, **validation).validation_loss_
    )
    expected = next(at for at in range(300) if curve[at] <= curve[: at + 6].min()) + 1
    for scale in (1, 1e-9):
        model = Regressor(n_estimators=300, n_iter_no_change=5).fit(
            X, Y * scale, X_val=X_NEW, y_val=Y_NEW * scale
        )
        assert model.n_estimators_ == len(model.train_score_) == expected < 200
        assert_allclose(model.validation_loss_, curve[:expected] * scale**2)
    assert Regressor(tol=0.05, n_iter_no_change=1).fit(X, Y, **validation).n_estimators_ < expected


def test_what_switches_early_stopping_on():
    def rounds(fit=None, **params):
        return Regressor(n_estimators=300, **params).fit(X, Y, **fit or {}).n_estimators_

    assert rounds() == rounds(early_stopping=False, n_iter_no_change=3) == 300
    assert rounds(early_stopping=True, validation_fraction=None) == 300
    assert rounds(early_stopping=True) < 300
    assert rounds(n_iter_no_change=3, validation_fraction=100) < 300
    assert rounds({"X_val": X_NEW, "y_val": Y_NEW}) < 300
    assert Regressor().fit(X, Y).validation_loss_.size == 0


def test_held_out_rows_are_not_trained_on_and_no_class_is_lost():
    y = np.random.default_rng(0).integers(0, 2, len(X))
    y[0] = 2
    model = Classifier(early_stopping=True, random_state=0).fit(X, y)
    assert model.n_estimators_ < 20
    assert_array_equal(model.classes_, [0, 1, 2])


def test_validation_labels_are_matched_by_value():
    y = np.array(["a", "b", "c"])[LABELS[3]]
    rows = y != "a"
    model = Classifier(n_estimators=3).fit(X, y, X_val=X[rows], y_val=y[rows])
    assert model.validation_loss_[-1] == pytest.approx(
        log_loss(y[rows], model.predict_proba(X[rows]), labels=list("abc"))
    )
    with pytest.raises(ValueError, match="y_val contains the class 'z'"):
        model.fit(X, y, X_val=X[:1], y_val=["z"])


def logistic(y, raw):
    return expit(raw) - y, expit(raw) * expit(-raw)


def multinomial(y, raw):
    p = softmax(raw, axis=1)
    return p - np.eye(3)[y.astype(int)], p * (1 - p)


@pytest.mark.parametrize(("loss", "n_classes"), [(logistic, 2), (multinomial, 3)])
def test_a_custom_log_loss_equals_the_built_in_one(loss, n_classes):
    fits = [
        Classifier(loss=it, n_estimators=10).fit(X, LABELS[n_classes], X[:, 0])
        for it in (loss, "log_loss")
    ]
    assert_allclose(fits[0].predict_proba(X), fits[1].predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("loss", [lambda y, raw: raw - y, lambda y, raw: (raw - y, 1.0)])
def test_a_custom_squared_error_equals_the_built_in_one_far_from_zero(loss):
    fits = [
        Regressor(loss=it).fit(X, Y + 1e6, X_val=X_NEW, y_val=Y_NEW + 1e6)
        for it in (loss, "squared_error")
    ]
    assert_allclose(fits[0].predict(X), fits[1].predict(X), rtol=1e-11)
    assert_allclose(np.diff(fits[0].validation_loss_), np.diff(fits[1].validation_loss_), atol=1e-6)


def test_a_custom_loss_may_have_its_own_link():
    y = 1e5 * np.abs(Y)
    model = Regressor(loss=lambda y, raw: (np.exp(raw) - y, np.exp(raw))).fit(X, y)
    assert root_mean_squared_error(Y_NEW, np.exp(model.predict(X_NEW)) / 1e5) < 2.7


def test_errors_of_a_custom_loss():
    error = KeyError("mine")

    def failing(y, raw):
        raise error

    with pytest.raises(KeyError) as caught:
        Regressor(loss=failing).fit(X, Y)
    assert caught.value is error
    with pytest.raises(ValueError, match=r"gradient of shape \(\)"):
        Regressor(loss=lambda y, raw: np.mean(raw - y)).fit(X, Y)
    with pytest.raises(ValueError, match="NaN or infinity"):
        Regressor(loss=lambda y, raw: raw * np.nan).fit(X, Y)
    with pytest.raises(ValueError, match="no positive Hessian"):
        Regressor(loss=lambda y, raw: (raw - y, 0 * raw)).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (Regressor(loss="poisson"), Y - 9, "non-negative"),
        (Regressor(loss="poisson"), 0 * Y, "at least one positive"),
        (Regressor(loss="gamma"), LABELS[2], "needs positive"),
        (Regressor(learning_rate=1e3), Y, "Lower learning_rate"),
        (Regressor(max_bins=256), Y, "from 2 to 255"),
        (Regressor(monotonic_cst=[1]), Y, "each of the 10 columns"),
        (Regressor(monotonic_cst={0: 1}, categorical_features=[0]), Y, "is categorical"),
        (Regressor(categorical_features=["x"]), Y, "'x', which is not a column"),
        (Classifier(monotonic_cst={0: 1}), LABELS[3], "more than two classes"),
        (Classifier(class_weight={"1": 2}), LABELS[2], "not classes of y"),
    ],
)
def test_refusals(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize("weight", [1e-9, 0.5, 100, 1e6])
def test_equal_weights_of_any_size_keep_the_default_penalty(weight):
    weighted = Classifier().fit(X, LABELS[2], np.full(len(X), weight))
    assert_allclose(
        weighted.predict_proba(X), Classifier().fit(X, LABELS[2]).predict_proba(X), atol=1e-8
    )


def test_one_heavy_row_does_not_drown_out_the_rest():
    assert Regressor().fit(X, Y, np.r_[1e7, np.full(len(X) - 1, 1.5)]).score(X_NEW, Y_NEW) > 0.7


def test_rare_flags_and_levels_are_learnt_in_a_large_table():
    flag, level = np.arange(1_000_000) // 3, np.minimum(np.arange(1_000_000) // 3, 20)
    params = {"n_estimators": 1, "learning_rate": 1, "l2_regularization": 0, "min_samples_leaf": 1}
    y = np.where(level < 20, level % 2, 0)
    assert (
        Regressor(**params)
        .fit(flag[:, None] == np.arange(20), y)
        .score(flag[:, None] == np.arange(20), y)
        > 0.999
    )
    assert (
        Regressor(categorical_features=[0], **params)
        .fit(level[:, None], y)
        .score(level[:, None], y)
        > 0.999
    )


@pytest.mark.parametrize("scale", [1e-9, 1, 1e6])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_a_gradient_alone_learns_a_target_of_any_size(level, scale):
    custom = (
        Regressor(loss=lambda y, raw: (raw > y) - level).fit(X, Y * scale).predict(X_NEW) / scale
    )
    built_in = Regressor(loss="quantile", alpha=level).fit(X, Y).predict(X_NEW)
    losses = [mean_pinball_loss(Y_NEW, it, alpha=level) for it in (custom, built_in)]
    assert losses[0] < 1.15 * losses[1]


def test_validation_rows_need_no_curvature():
    model = Regressor(
        loss=lambda y, raw: (np.clip(raw - y, -3, 3), 1.0 * (abs(raw - y) <= 3)), n_estimators=3
    )
    assert len(model.fit(X, Y, X_val=X[:5], y_val=Y[:5] + 99).validation_loss_) > 0


def test_a_warm_start_refuses_what_it_cannot_honour():
    model = Regressor(warm_start=True, n_estimators=2).fit(X, Y)
    with pytest.raises(ValueError, match="already trained on"):
        model.set_params(n_iter_no_change=5).fit(X, Y)
    with pytest.raises(ValueError, match="keeps it numeric"):
        model.set_params(categorical_features=[0]).fit(X, Y)


def test_a_generator_seeds_the_rows_held_out():
    fits = [
        Regressor(early_stopping=True, random_state=np.random.RandomState(it)).fit(X, Y)
        for it in (1, 1, 2)
    ]
    assert fits[0].validation_loss_[0] == fits[1].validation_loss_[0] != fits[2].validation_loss_[0]


def test_errors_in_validation_rows_name_them():
    with pytest.raises(ValueError, match="X_val contains infinity"):
        Regressor().fit(X, Y, X_val=X_NEW * np.inf, y_val=Y_NEW)
    with pytest.raises(ValueError, match="X_val has 9 features"):
        Regressor().fit(X, Y, X_val=X_NEW[:, 1:], y_val=Y_NEW)
    Classifier().fit(X, LABELS[2], X_val=X[:2], y_val=[0, 9], sample_weight_val=[1, 0])


def test_constraints_find_their_column_or_say_that_it_is_ambiguous():
    named, numbered = (pd.DataFrame(X[:, :3], columns=it) for it in (list("abc"), [1, 2, 3]))
    expected = Regressor(monotonic_cst=[0, 0, -1]).fit(named, Y).predict(named)
    by_series = Regressor(monotonic_cst=pd.Series({"c": -1, "b": 0, "a": 0})).fit(named, Y)
    assert_array_equal(by_series.predict(named), expected)
    assert_array_equal(
        Regressor(monotonic_cst={3: -1}).fit(numbered, Y).predict(numbered), expected
    )
    with pytest.raises(ValueError, match="name of one column and the position of another"):
        Regressor(monotonic_cst={1: -1}).fit(numbered, Y)


def test_a_regressor_refuses_the_stored_model_of_a_classifier():
    state = Regressor(n_estimators=1).fit(X, Y).__getstate__()
    state["fitted"]["model"] = (
        Classifier(n_estimators=1).fit(X, LABELS[3]).__getstate__()["fitted"]["model"]
    )
    with pytest.raises(ValueError, match="damaged"):
        Regressor().__setstate__(state)
