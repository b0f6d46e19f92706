import ironfit
import numpy as np
import pytest
from ironfit import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

X, Y = make_friedman1(500, noise=2, random_state=0)
X = X.astype(np.float32)
WEIGHTS = np.random.default_rng(0).random(500) + 0.5
LABELS = {2: np.where(Y > 14, "high", "low"), 3: np.searchsorted([12, 17], Y) * 2 + 3}


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (None, None),
        (
            DecisionTreeClassifier(max_depth=2, min_samples_leaf=9),
            tree.DecisionTreeClassifier(max_depth=2, min_samples_leaf=9),
        ),
        (LogisticRegression(C=1e3),) * 2,
    ],
)
def test_samme_equals_scikit_learn(ours, theirs, n_classes):
    y, params = LABELS[n_classes], {"n_estimators": 8, "learning_rate": 0.5, "random_state": 0}
    ours = AdaBoostClassifier(ours, **params).fit(X, y, WEIGHTS)
    theirs = ensemble.AdaBoostClassifier(theirs, **params).fit(X, y, WEIGHTS)
    for name in ("estimator_weights_", "estimator_errors_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name)[: len(theirs)], rtol=1e-9)
    for name in ("decision_function", "predict_proba"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-9)
        assert_allclose(
            *(list(getattr(it, f"staged_{name}")(X)) for it in (ours, theirs)), atol=1e-9
        )
    assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))
    assert list(ours.staged_score(X, y))[-1] == ours.score(X, y) == theirs.score(X, y)
    if hasattr(theirs, "feature_importances_"):
        assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-6)


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_r2_follows_druckers_formulas(loss):
    model = AdaBoostRegressor(loss=loss, n_estimators=9, learning_rate=0.7, random_state=0).fit(
        X, Y, WEIGHTS
    )
    predictions, weights = np.array([it.predict(X) for it in model.estimators_]), WEIGHTS
    for predicted, say, error in zip(
        predictions, model.estimator_weights_, model.estimator_errors_, strict=True
    ):
        share = np.abs(predicted - Y) / np.abs(predicted - Y).max()
        losses = {"linear": share, "square": share**2, "exponential": 1 - np.exp(-share)}[loss]
        assert error == pytest.approx(np.average(losses, weights=weights))
        assert say == pytest.approx(0.7 * np.log((1 - error) / error))
        weights = weights * (error / (1 - error)) ** (0.7 * (1 - losses))
    for count, staged in enumerate(model.staged_predict(X), 1):
        says = model.estimator_weights_[:count]
        assert_array_equal(
            staged,
            np.quantile(predictions[:count], 0.5, axis=0, weights=says, method="inverted_cdf"),
        )
    assert_array_equal(staged, model.predict(X))


def test_our_tree_gives_the_same_natively_and_as_any_other_estimator(tmp_path):
    base = DecisionTreeRegressor(max_depth=3)
    native, wrapped = (
        AdaBoostRegressor(it, random_state=0, n_estimators=6).fit(X, Y, WEIGHTS > 0.6)
        for it in (base, make_pipeline(base))
    )
    ironfit.save(wrapped, tmp_path / "model")
    assert_allclose(ironfit.load(tmp_path / "model").predict(X), native.predict(X))


def test_a_base_without_sample_weight_gets_rows_drawn_by_weight():
    model = AdaBoostClassifier(
        make_pipeline(DecisionTreeClassifier(max_depth=1)), n_estimators=10, random_state=0
    ).fit(X, LABELS[2])
    scores = list(model.staged_score(X, LABELS[2]))
    assert scores[-1] > scores[0] + 0.03


def test_a_perfect_member_ends_boosting_and_a_useless_one_is_refused():
    perfect = AdaBoostClassifier().fit(X, X[:, 0] > 0.5)
    assert (len(perfect.estimators_), perfect.estimator_errors_[0]) == (1, 0)
    with pytest.raises(ValueError, match="no better than a guess"):
        AdaBoostClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])


def test_a_huge_learning_rate_stays_finite():
    model = AdaBoostClassifier(learning_rate=500, n_estimators=20).fit(X, LABELS[3])
    assert np.isfinite(model.predict_proba(X)).all()


def test_a_base_estimators_error_reaches_the_caller():
    class Failing(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        AdaBoostRegressor(Failing()).fit(X, Y)
    with pytest.raises(ValueError, match="must be a regressor"):
        AdaBoostRegressor(DecisionTreeClassifier()).fit(X, Y)


@pytest.mark.parametrize(
    "limit", [{"min_samples_leaf": 20}, {"min_samples_split": 60, "min_samples_leaf": 7}]
)
def test_limits_on_a_resampled_tree_count_every_draw(limit):
    base = DecisionTreeRegressor(**limit)
    native, repeated = (
        AdaBoostRegressor(it, n_estimators=4, random_state=0).fit(X, Y)
        for it in (base, make_pipeline(base))
    )
    assert_allclose(native.predict(X), repeated.predict(X))
