"""Promise 11: every estimator survives pickle, skops and `save`."""

import copy
import pickle

import ironfit
import pytest
import skops.io
from numpy.testing import assert_array_equal, assert_equal
from sklearn import preprocessing
from sklearn.pipeline import make_pipeline
from subjects import new


def through_file(model, path):
    ironfit.save(model, path)
    return ironfit.load(path)


def through_skops(model, path):
    skops.io.dump(model, path)
    return skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))


ROUTES = {
    "save": through_file,
    "skops": through_skops,
    "pickle": lambda model, _: pickle.loads(pickle.dumps(model)),
    "deepcopy": lambda model, _: copy.deepcopy(model),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_model_comes_back_whole(subject, route, tmp_path):
    X, y = subject.table()
    model = subject.make()
    assert subject.params(ROUTES[route](model, tmp_path / "model")) == subject.params(model)
    restored = ROUTES[route](model.fit(X, y), tmp_path / "model")
    assert subject.params(restored) == subject.params(model)
    assert_array_equal(subject.output(restored, X), subject.output(model, X))
    for name in dir(model):
        if name in ("estimator_", "final_estimator_", "named_estimators_"):
            assert repr(getattr(restored, name, None)) == repr(getattr(model, name, None))
        elif name == "estimators_":
            assert_array_equal(
                *([it.predict(X) for it in each.estimators_] for each in (restored, model))
            )
        elif name == "result_":
            assert repr(restored.result_) == repr(model.result_)
        elif name == "sparse_coef_":
            assert_equal(restored.sparse_coef_.toarray()[0], model.coef_)
        elif name.endswith("_") and not name.startswith("_") and hasattr(model, name):
            assert_equal(getattr(restored, name), getattr(model, name))


@pytest.mark.parametrize(
    "scaler", ["StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer"]
)
@pytest.mark.only(of=lambda subject: subject.method != "kneighbors" and not subject.needs_counts)
def test_nested_pipelines_are_saved(subject, scaler, tmp_path):
    X, y = subject.numbers()
    steps = make_pipeline(getattr(preprocessing, scaler)(), preprocessing.PolynomialFeatures())
    model = make_pipeline(steps.set_output(transform="pandas"), "passthrough", subject.make()).fit(
        X, y
    )
    assert_array_equal(
        subject.output(through_file(model, tmp_path / "model"), X), subject.output(model, X)
    )


def test_a_pickle_from_a_newer_format_is_refused(subject):
    state = subject.make().fit(*subject.numbers()).__getstate__()
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        new(subject.kind).__setstate__(state | {"format": 99})
