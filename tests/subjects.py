"""Every public estimator of tables, and how to make one or its file."""

import io
import struct
import zlib

import ironfit
import numpy as np
from sklearn.base import BaseEstimator

PUBLIC = [getattr(ironfit, name) for name in ironfit.__all__]
#: They take steps, sentences or queries, so tests/sequence and tests/network hold them to the
#: promises.
APART = (
    ironfit.CRF,
    ironfit.CategoricalHMM,
    ironfit.GaussianHMM,
    ironfit.HMMTagger,
    ironfit.BayesianNetwork,
)
ESTIMATORS = [
    it
    for it in PUBLIC
    if isinstance(it, type)
    and issubclass(it, BaseEstimator)
    and hasattr(it, "fit")
    and it not in APART
]


def new(kind, **params):
    """With its defaults, and a plain choice for each parameter that has none."""
    # A network's defaults warn on tables as small as these.
    quick = {
        "hidden_layer_sizes": 20,
        "learning_rate_init": 0.02,
        "tol": 0.02,
        "n_iter_no_change": 5,
    }
    required = {
        "NonlinearRegressor": {"model": "a + b * x0"},
        "MLPClassifier": quick,
        "MLPRegressor": quick,
        "Balanced": {"estimator": ironfit.LogisticRegression()},
        "ConformalRegressor": {"estimator": ironfit.LinearRegression()},
        "StackingClassifier": {"estimators": [("line", ironfit.LogisticRegression())]},
        "StackingRegressor": {"estimators": [("line", ironfit.LinearRegression())]},
    }
    return kind(**required.get(kind.__name__, {}) | params)


def seal(parts, version=2):
    """A model file of any parts, with valid checksums, following docs/saving.md."""
    start = b"\x89IRONFIT" + struct.pack("<I", version)
    rest = struct.pack(f"<I{len(parts)}Q", len(parts), *map(len, parts)) + b"".join(parts)
    return start + struct.pack("<II", zlib.crc32(start), zlib.crc32(rest)) + rest


def unseal(path):
    """The parts of a model file."""
    file = io.BytesIO(path.read_bytes()[20:])
    [count] = struct.unpack("<I", file.read(4))
    return [file.read(it) for it in struct.unpack(f"<{count}Q", file.read(8 * count))]


def with_a_byte_changed(parts, random, byte):
    """Every byte is as likely to be the one."""
    lengths = np.array([len(it) for it in parts])
    which = random.choice(len(parts), p=lengths / lengths.sum())
    at, part = random.integers(lengths[which]), parts[which]
    return [*parts[:which], part[:at] + byte + part[at + 1 :], *parts[which + 1 :]]
