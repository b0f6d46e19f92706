"""Models saved by earlier releases still open. Run this file to add those of the present format."""

import json
import pickle
from pathlib import Path

import ironfit
import numpy as np
import pandas as pd
import pytest
from ironfit._base import FORMAT_VERSION
from sklearn.utils import get_tags
from subjects import ESTIMATORS, new

FORMATS = Path(__file__).with_name("formats")
ROW = np.arange(60)
X = pd.DataFrame(
    {
        "size": np.where(ROW % 7 == 0, np.nan, ROW * 37 % 60),
        "colour": np.array(["red", "green", None, "blue"])[ROW % 4],
        "day": np.datetime64("2024-01-01") + ROW.astype("m8[D]"),
    }
)
Y = (ROW % 4 == 1) * 1 + ((ROW > 40) | (X["size"] < 15))


NUMBERS = pd.DataFrame({"size": ROW * 37 % 60, "green": ROW % 4 == 1, "day": ROW / 7})


def rows(model):
    if isinstance(model, ironfit.KNNImputer):
        return NUMBERS.assign(size=X["size"])
    return X if get_tags(model).input_tags.allow_nan else NUMBERS


def output(model):
    if isinstance(model, ironfit.NearestNeighbors):
        return model.kneighbors(rows(model))[0]
    methods = ("predict_proba", "predict", "transform")
    name = (
        "decision_function"
        if isinstance(model, ironfit.LinearSVC | ironfit.Perceptron | ironfit.SVC)
        else None
    )
    return getattr(model, name or next(it for it in methods if hasattr(model, it)))(rows(model))


@pytest.mark.parametrize(
    "expected", sorted(FORMATS.glob("*/*.json")), ids=lambda it: f"{it.parent.name}/{it.stem}"
)
def test_a_stored_model_predicts_as_it_did(expected):
    unpickled = pickle.loads(expected.with_suffix(".pickle").read_bytes())
    for model in (ironfit.load(expected.with_suffix(".ironfit")), unpickled):
        np.testing.assert_allclose(output(model), json.loads(expected.read_text()), rtol=1e-12)
        model.fit(rows(model), Y)
        assert not hasattr(model, "score") or model.score(rows(model), Y) > 0


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_encoder_keeps_its_names_when_saved_again(version, tmp_path):
    stored = ironfit.load(FORMATS / str(version) / "TableEncoder.ironfit")
    ironfit.save(stored, tmp_path / "again")
    names = ironfit.TableEncoder().fit(X).get_feature_names_out().tolist()
    assert "size_missing" in names
    for model in (stored, ironfit.load(tmp_path / "again")):
        assert model.get_feature_names_out().tolist() == names


@pytest.mark.parametrize("damage", [{"marked": np.zeros(1, bool)}, {"marked": 3}, {"suffixes": 3}])
def test_an_encoder_with_damaged_names_is_refused(damage):
    state = ironfit.TableEncoder().fit(X).__getstate__()
    state["fitted"]["extras"] |= damage
    with pytest.raises(ValueError, match="damaged"):
        ironfit.TableEncoder().__setstate__(state)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_estimator_is_stored_in_the_present_format(kind):
    assert (FORMATS / str(FORMAT_VERSION) / f"{kind.__name__}.json").exists()


if __name__ == "__main__":
    for kind in ESTIMATORS:
        path = FORMATS / str(FORMAT_VERSION) / f"{kind.__name__}.json"
        if not path.exists():
            small = {"n_estimators": 3, "max_depth": 3, "random_state": 0}
            model = new(
                kind, **{name: it for name, it in small.items() if name in new(kind).get_params()}
            ).fit(rows(new(kind)), Y)
            path.parent.mkdir(parents=True, exist_ok=True)
            ironfit.save(model, path.with_suffix(".ironfit"))
            path.with_suffix(".pickle").write_bytes(pickle.dumps(model))
            path.write_text(json.dumps(output(model).tolist()) + "\n")
