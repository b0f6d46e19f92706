"""Models as JSON. A value that JSON lacks is an object with one key, which names its kind."""

import enum
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn import model_selection, preprocessing
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from .. import (
    _bayes,
    _ensemble,
    _evaluation,
    _kernel,
    _linear,
    _neighbors,
    _network,
    _neural,
    _nonlinear,
    _prepare,
    _sequence,
    _tree,
)
from .._base import Estimator, default_parameters
from . import labels

#: Stands in for a function that was left out. No estimator accepts it, so a refit cannot
#: silently train something else.
DROPPED = "<a function that was not saved>"

_FAMILIES = (
    _bayes,
    _ensemble,
    _evaluation,
    _kernel,
    _linear,
    _neighbors,
    _network,
    _neural,
    _nonlinear,
    _prepare,
    _sequence,
    _tree,
)
_FOREIGN = (
    Pipeline,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.Normalizer,
    preprocessing.PolynomialFeatures,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
#: What a `cv` parameter may hold.
_SPLITTERS = (
    model_selection.GroupKFold,
    model_selection.KFold,
    model_selection.LeaveOneOut,
    model_selection.ShuffleSplit,
    model_selection.StratifiedKFold,
    model_selection.StratifiedShuffleSplit,
    model_selection.TimeSeriesSplit,
)
_BIT_GENERATORS = {kind.__name__: kind for kind in (np.random.MT19937, np.random.PCG64)}
_ARRAY_KINDS = "biufMmSU"


@cache
def _classes() -> dict[str, Any]:
    """Every class that a file may name."""
    public = [getattr(family, name) for family in _FAMILIES for name in family.__all__]
    own = [
        it
        for it in public
        if isinstance(it, type) and issubclass(it, Estimator | _evaluation.Bootstrap)
    ]
    return {f"ironfit.{it.__name__}": it for it in own} | {
        f"sklearn.{it.__name__}": it for it in _FOREIGN + _SPLITTERS
    }


def _refusal(value: object, where: str) -> TypeError:
    return TypeError(
        f"ironfit.save cannot store the {type(value).__name__} at {where}. It stores ironfit's "
        "estimators, Pipeline, scikit-learn's scalers, common splitters and PolynomialFeatures. "
        "For anything else use skops.io.dump or pickle."
    )


class Encoder:
    def __init__(self) -> None:
        #: Numbered from one, since the document is the first part of a file.
        self.parts: list[bytes] = []
        self._names = {kind: name for name, kind in _classes().items()}

    def encode_model(self, model: Any, where: str = "model") -> Any:
        if type(model) not in self._names or (
            where == "model" and not isinstance(model, BaseEstimator)
        ):
            raise _refusal(model, where)
        if isinstance(model, Estimator):
            state = model.__getstate__()
            for name in model._unsaved_callables():
                if callable(state["attributes"][name]):
                    state["attributes"][name] = DROPPED
        else:
            state = vars(model)
        return {"model": [self._names[type(model)], self._encode(state, where)]}

    def _encode(self, value: Any, where: str) -> Any:
        if isinstance(value, np.generic):
            return {"scalar": self._encode(np.asarray(value), where)}
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, list | range):
            return [self._encode(item, f"{where}[{at}]") for at, item in enumerate(value)]
        if isinstance(value, tuple):
            return {"tuple": self._encode(list(value), where)}
        if isinstance(value, set | frozenset):
            return {"set": self._encode(list(value), where)}
        if isinstance(value, dict):
            pairs = [
                (key, item, where if key == "attributes" else f"{where}.{key}")
                for key, item in value.items()
            ]
            return {
                "dict": [[self._encode(key, at), self._encode(item, at)] for key, item, at in pairs]
            }
        if isinstance(value, bytes):
            self.parts.append(value)
            return {"bytes": len(self.parts)}
        if (label := labels.encode(value)) is not None:
            return {label[0]: self._encode(label[1], where)}
        # Its class is code, which a file cannot hold, and its value compares equal to it.
        if isinstance(value, enum.Enum) and isinstance(value, str | int):
            return self._encode(value.value, where)
        if isinstance(value, np.random.RandomState | np.random.Generator):
            is_legacy = isinstance(value, np.random.RandomState)
            state = (
                value.get_state(legacy=False)
                if isinstance(value, np.random.RandomState)
                else value.bit_generator.state
            )
            if state["bit_generator"] in _BIT_GENERATORS:
                return {"random": [is_legacy, self._encode(state, where)]}
        # Also a pandas Index or Series, as `categorical_features` often is.
        if hasattr(value, "__array__") and not hasattr(value, "columns"):
            array = np.asarray(value)
            if array.dtype.kind in _ARRAY_KINDS:
                return {
                    "array": [array.dtype.str, array.shape, self._encode(array.tobytes(), where)]
                }
            if array.dtype == object and array.ndim == 1:
                return {"objects": self._encode(array.tolist(), where)}
        return self.encode_model(value, where)


class Decoder:
    def __init__(self, part: Callable[[Any], bytes]) -> None:
        self._part = part
        self._classes = _classes()

    def decode_model(self, encoded: Any) -> Any:
        model = self._decode(encoded)
        if not isinstance(model, BaseEstimator):
            raise ValueError("it holds no model")
        return model

    def _decode(self, encoded: Any) -> Any:
        if isinstance(encoded, list):
            return [self._decode(item) for item in encoded]
        if not isinstance(encoded, dict):
            return encoded
        [(kind, content)] = encoded.items()
        match kind, self._decode(content):
            case "scalar", np.ndarray() as array:
                return array[()]
            case "tuple", list(items):
                return tuple(items)
            case "set", list(items):
                return set(items)
            case "dict", list(pairs):
                return dict(pairs)
            case "bytes", reference:
                return self._part(reference)
            case _, parts if kind in labels.DECODERS:
                return labels.DECODERS[kind](parts)
            case "random", [bool(is_legacy), dict(state)]:
                return _generator(is_legacy, state)
            case "array", [str(dtype), list(shape), bytes(data)] if (
                np.dtype(dtype).kind in _ARRAY_KINDS
            ):
                return np.frombuffer(data, dtype, math.prod(shape)).reshape(shape).copy()
            case "objects", list(items):
                return np.fromiter(items, object, len(items))
            case "model", [str(name), dict(state)]:
                return self._model(name, state)
        raise ValueError(f"it holds a malformed {kind!r}")

    def _model(self, name: str, state: dict[str, Any]) -> Any:
        if name not in self._classes:
            raise ValueError(f"it holds a {name}, which this release of ironfit does not have")
        kind = self._classes[name]
        model = kind.__new__(kind)
        attributes = state["attributes"] if isinstance(model, Estimator) else state
        if any(key == "_state" or callable(getattr(kind, key, None)) for key in attributes):
            raise ValueError(f"it replaces a part of {name}")
        if isinstance(model, Estimator):
            model.__setstate__(state)
        else:
            vars(model).update(default_parameters(kind) | state)
        return model


def _generator(is_legacy: bool, state: Any) -> Any:
    bits = _BIT_GENERATORS[state["bit_generator"]]()
    # NumPy would index the Mersenne Twister's table with this, unchecked.
    if not 0 <= state["state"].get("pos", 0) <= 624:
        raise ValueError("its random generator is malformed")
    if not is_legacy:
        bits.state = state
        return np.random.Generator(bits)
    generator = np.random.RandomState(bits)
    generator.set_state(state)
    return generator
