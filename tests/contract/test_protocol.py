"""Promises 1 and 2: scikit-learn's names and protocol."""

import ironfit
import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from subjects import ESTIMATORS, new


def expected_failures(estimator):
    if isinstance(estimator, ironfit.AdaBoostClassifier):
        return {
            "check_class_weight_classifiers": "later rounds raise the weight of the light class"
        }
    if isinstance(estimator, ironfit.CategoricalNB | ironfit.MultinomialNB):
        return {"check_class_weight_classifiers": "its data are measurements, not counts or codes"}
    reason = "weights are the chances of a random draw, which repeated rows would change"
    if isinstance(estimator, ironfit.Perceptron | ironfit.RandomizedLasso) or hasattr(
        estimator, "prune"
    ):
        reason = "rows are shuffled or drawn at random, and repeats would be taken apart"
    elif isinstance(estimator, ironfit.SVC | ironfit.SVR):
        reason = "the fits agree to tol, which is looser than the check"
    elif hasattr(estimator, "kneighbors"):
        reason = "n_neighbors counts rows, and repeats would fill it"
    elif isinstance(estimator, ironfit.QuantileRegressor):
        reason = "the check has more columns than rows, so many fits have no loss at all"
    elif not isinstance(estimator, ironfit.AdaBoostRegressor | ironfit.Balanced) and not hasattr(
        estimator, "bootstrap"
    ):
        return {}
    return {
        f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")
    }


@parametrize_with_checks(
    list(map(new, ESTIMATORS)),
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_an_unknown_parameter_is_refused(subject):
    with pytest.raises(TypeError, match="ccp_beta"):
        subject.kind(ccp_beta=1)


def test_every_parameter_is_checked(subject):
    X, y = subject.numbers(40)
    for name in new(subject.kind).get_params(deep=False):
        with pytest.raises((ValueError, TypeError), match=name):
            subject.make().set_params(**{name: "nonsense"}).fit(X, y)


@pytest.mark.only(of=lambda subject: hasattr(subject.kind, "predict") and not subject.needs_counts)
def test_a_search_over_a_pipeline_gives_the_same_in_worker_processes(subject):
    X, y = subject.numbers()
    pipeline = make_pipeline(StandardScaler(), subject.make())
    searches = [
        GridSearchCV(pipeline, {"standardscaler__with_mean": [True, False]}, cv=2, n_jobs=n)
        for n in (1, 2)
    ]
    here, there = (search.fit(X, y).cv_results_["mean_test_score"] for search in searches)
    np.testing.assert_array_equal(here, there)
    assert here.min() > 0.4


@pytest.mark.only(of=lambda subject: hasattr(subject.kind, "predict"))
def test_inspection_tools_find_the_columns_that_matter(subject):
    X, y = subject.numbers()
    model = subject.make().fit(X, y)
    assert permutation_importance(model, X, y, random_state=0).importances_mean.argmin() == 4
    curve = partial_dependence(model, X, [0])["average"][-1]
    assert curve[-1] > curve[0]


@pytest.mark.only(of=lambda subject: subject.classifies)
def test_predict_is_the_argmax_of_calibratable_probabilities(subject):
    X, y = subject.numbers()
    for labels in (y, y > 0):
        model = subject.make().fit(X, labels)
        scores = subject.output(model, X)
        best = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0) * 1
        np.testing.assert_array_equal(model.predict(X), model.classes_[best])
        assert CalibratedClassifierCV(subject.make(), cv=2).fit(X, labels).score(X, labels) > 0.6
