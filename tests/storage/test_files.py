import datetime as dt
import enum
import json
import os
import pickle
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import ironfit
import numpy as np
import pandas as pd
import pytest
from ironfit import GradientBoostingClassifier, GradientBoostingRegressor, load, save
from ironfit._base import FORMAT_VERSION
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from subjects import seal, unseal, with_a_byte_changed

X = pd.DataFrame({"a": np.arange(40.0), "b": ["x", "y", "z", None] * 10})
Y = np.arange(40) % 4 == 1


@pytest.fixture
def path(tmp_path):
    save(GradientBoostingClassifier(n_estimators=2).fit(X, Y), tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change, version=FORMAT_VERSION):
    changed = path.with_name("changed")
    changed.write_bytes(seal(change(unseal(path)), version))
    return changed


@pytest.mark.parametrize("is_first_format", [False, True])
def test_every_flipped_bit_and_every_truncation_is_noticed(path, is_first_format):
    first = Path(__file__).with_name("formats") / "1" / "Ridge.ironfit"
    good = (first if is_first_format else path).read_bytes()
    for at in range(len(good)):
        for bad in (good[:at], good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]):
            path.write_bytes(bad)
            with pytest.raises(ValueError, match="damaged"):
                load(path)


def test_wrong_content_under_a_valid_checksum_is_refused_or_harmless(path):
    random, refused = np.random.default_rng(0), 0

    def change(parts):
        byte = bytes([random.choice(list(b"09-\x00\x7f\xff"))])
        return with_a_byte_changed(parts, random, byte)

    for _ in range(1500):
        try:
            probabilities = load(rewrite(path, change)).predict_proba(X)
        except ValueError, TypeError:
            refused += 1
        else:
            assert np.isfinite(probabilities).all()
    assert 700 < refused < 1500


def test_a_newer_format_and_a_pickle_are_told_apart_from_damage(path):
    with pytest.raises(ValueError, match=rf"format {FORMAT_VERSION + 1}.*Upgrade"):
        load(rewrite(path, list, version=FORMAT_VERSION + 1))
    path.write_bytes(pickle.dumps(load(path)))
    with pytest.raises(ValueError, match="not an ironfit model file"):
        load(path)


def test_a_file_cannot_name_other_classes(path):
    document = json.dumps({"model": ["os.system", {"dict": []}]}).encode()
    with pytest.raises(ValueError, match=r"os\.system"):
        load(rewrite(path, lambda _: [document]))


def test_a_refused_or_failed_save_leaves_the_old_file(path, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(TypeError, match=r"PCA at model\.steps\[0\]\[1\].*skops.*pickle"):
        save(make_pipeline(PCA(), GradientBoostingClassifier()), path)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(GradientBoostingClassifier(), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_keeps_a_private_file_private_and_a_link_a_link(path):
    path.chmod(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    save(GradientBoostingRegressor(), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert isinstance(load(path), GradientBoostingRegressor)


def test_a_custom_loss_is_dropped_and_cannot_be_refitted_by_accident(path):
    model = GradientBoostingRegressor(loss=lambda y, raw: raw - y).fit(X, Y)
    save(model, path)
    assert callable(model.loss)
    assert_array_equal(load(path).predict(X), model.predict(X))
    with pytest.raises(ValueError, match="not saved"):
        load(path).fit(X, Y)


@pytest.mark.parametrize("make_generator", [np.random.RandomState, np.random.default_rng])
def test_parameters_of_every_usual_type_are_kept(path, make_generator):
    model = GradientBoostingClassifier(
        class_weight={np.True_: np.float32(2), False: 1},
        categorical_features=X.columns[1:],
        monotonic_cst=np.array([1, 0]),
        subsample=np.float64(0.5),
        random_state=make_generator(3),
    )
    save(model, path)
    assert_array_equal(load(path).fit(X, Y).predict_proba(X), model.fit(X, Y).predict_proba(X))


LABELS = {
    "interval": pd.cut([1, 9], [0, 2.5, 10]),
    "interval of dates": pd.interval_range(pd.Timestamp("2024"), periods=2, closed="left"),
    "period": pd.period_range("2024-01", periods=2, freq="Q"),
    "zoned time": pd.date_range("2024", periods=2, tz="Asia/Tokyo"),
    "pandas duration": [pd.Timedelta(1), pd.Timedelta(days=2)],
    "duration": [dt.timedelta(microseconds=-1), dt.timedelta(2)],
    "time of day": [dt.time(1, 2), dt.time(3)],
    "decimal": [Decimal(1), Decimal("2.0")],
    "uuid": [UUID(int=1), UUID(int=2)],
    "text enum": list(enum.StrEnum("Size", ["large", "small"])),
    "integer enum": list(enum.IntEnum("Size", ["small", "large"])),
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_of_every_usual_type_are_kept(path, kind):
    y = pd.Series(LABELS[kind], dtype=object).take(Y * 1)
    save(GradientBoostingClassifier().fit(X, y), path)
    assert list(load(path).predict(X)) == list(y)
    assert load(path).score(X, y) == 1


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("KNeighborsRegressor", lambda _: np.float64(39)),
        ("SVR", lambda model: model.dual_coef_[0, 0]),
        ("Lasso", lambda model: model.intercept_),
        ("MultinomialNB", lambda model: model.feature_log_prob_[0, 0]),
        ("MLPClassifier", lambda model: np.float32(model.coefs_[1][0, 0])),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_stored_number_that_became_nan_is_refused(name, stored):
    model = getattr(ironfit, name)().fit(np.c_[X["a"], X["a"] % 3], Y)
    state, number = model.__getstate__(), np.asarray(stored(model))
    sound = state["fitted"]["model"]
    state["fitted"]["model"] = sound.replace(number.tobytes(), (number * np.nan).tobytes())
    assert state["fitted"]["model"] != sound
    with pytest.raises(ValueError, match="damaged"):
        type(model)().__setstate__(state)
