"""Damaged models and arbitrary formulas are refused, or work. None panics or hangs."""

import contextlib
import functools
import json
import math
import warnings
from pathlib import Path

import awkward
import ironfit
import msgpack
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.errors import UnsatisfiedAssumption
from ironfit._base import FORMAT_VERSION
from ironfit._nonlinear.graph import FUNCTIONS
from subjects import APART, ESTIMATORS, seal, unseal, with_a_byte_changed

SAVED = {
    it.stem: it for it in Path(__file__).parents[1].glob(f"*/formats/{FORMAT_VERSION}/*.ironfit")
}
INTEGERS = [0, 1, 2, 3, -1, 255, 65_535, 2**31 - 1, 2**32 - 1, 2**63, 2**64 - 1]
FLOATS = [0.0, -1.0, 5e-324, 1e308, -1e308, math.inf, -math.inf, math.nan]


def damage(value, random):
    """The value with one part changed. It mostly keeps its types, so as to get past the parsers."""

    def pick(options):
        return options[random.integers(len(options))]

    if random.random() < 0.01:
        return pick([None, 0, "", [], {}])
    match value:
        case bool():
            return not value
        case int():
            return pick([value + 1, value - 1, pick(INTEGERS)])
        case float():
            return pick(FLOATS)
        case str():
            return pick(["", value[1:], value * 2, "é"])
        case bytes():
            return damage_bytes(value, random)
        case dict() if value:
            key = pick(list(value))
            return value | {key: damage(value[key], random)}
        case list() | tuple() if value:
            items, at = list(value), random.integers(len(value))
            if random.random() < 0.8:
                items[at] = damage(items[at], random)
            else:
                items = pick([[], items[:at], items[1:], items * 2, items[::-1]])
            return type(value)(items)
        case np.ndarray() if value.ndim:
            return pick([value[1:], value[..., :0], value[None], value[::-1]])
    return pick([None, 0, [0], 1.5])


def damage_bytes(data, random):
    if random.random() < 0.9:
        with contextlib.suppress(ValueError):
            return json.dumps(damage(json.loads(data), random)).encode()
        with contextlib.suppress(ValueError, OverflowError):
            return msgpack.packb(damage(msgpack.unpackb(data), random))
    at = random.integers(len(data) + 1)
    return data[:at] + random.bytes(random.integers(3)) + data[at + 1 :]


@functools.cache
def original(kind):
    return ironfit.load(SAVED[kind.__name__])


@functools.cache
def calls(kind):
    """Everything that can be asked of a model, on rows that suit the undamaged one."""
    model = original(kind)
    if kind in (ironfit.CRF, ironfit.HMMTagger):
        X = [["The", "w1", "unheard-of"], ["a"]]
    else:
        names = getattr(model, "feature_names_in_", range(getattr(model, "n_features_in_", 1)))
        X = pd.DataFrame({name: np.arange(70) % 3 for name in names})
        if "colour" in X:
            X["colour"] = np.resize(["red", "green", None, "blue", "new"], 70)
            X["day"] = np.datetime64("2024-01-01") + np.arange(70).astype("m8[D]")
    methods = "predict predict_proba predict_marginals decision_function transform explain apply"
    names = [*methods.split(), "kneighbors", "score_samples", "predict_interval"]
    wanted = [(name, (rows,)) for name in names for rows in (X, X[:1])]
    wanted += [("sample", (3,)), ("summary", ()), ("to_graphviz", ())]
    wanted += [("__getattribute__", (it,)) for it in dir(kind) if it[0] != "_" == it[-1]]
    return [it for it in wanted if hasattr(model, it[0])]


def use(model, kind):
    """A panic is no `Exception`, and so fails the test."""
    for name, arguments in calls(kind):
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            getattr(model, name)(*arguments)


KINDS = pytest.mark.parametrize("kind", [*ESTIMATORS, *APART], ids=lambda it: it.__name__)


@KINDS
def test_the_calls_suit_the_undamaged_model(kind):
    name, arguments = calls(kind)[0]
    with warnings.catch_warnings(action="ignore"):
        assert len(getattr(original(kind), name)(*arguments))


@KINDS
@given(random=awkward.RANDOMS)
def test_damaged_pickled_state(kind, random):
    state, model = original(kind).__getstate__(), kind.__new__(kind)
    # Most of the damage goes to the core's bytes, where a wrong index could do harm.
    if random.random() < 0.8:
        state["fitted"]["model"] = damage_bytes(state["fitted"]["model"], random)
    else:
        state = damage(state, random)
    with contextlib.suppress(ValueError):
        model.__setstate__(state)
        use(model, kind)


@KINDS
@given(random=awkward.RANDOMS)
def test_a_damaged_file_with_a_valid_checksum(kind, tmp_path_factory, random):
    document, *binary = unseal(SAVED[kind.__name__])
    if random.random() < 0.5:
        binary = with_a_byte_changed(binary, random, random.bytes(1))
    else:
        document = json.loads(document)
        document["model"][1]["dict"] = damage(document["model"][1]["dict"], random)
        document = json.dumps(document).encode()
    path = tmp_path_factory.getbasetemp() / "damaged.ironfit"
    path.write_bytes(seal([document, *binary]))
    with contextlib.suppress(ValueError):
        use(ironfit.load(path), kind)


X = np.linspace(-2, 3, 11)


def _larger(parts):
    def call(name):
        arguments = st.tuples(*[parts] * FUNCTIONS[name].__code__.co_argcount)
        return arguments.map(lambda it: f"{name}({', '.join(it)})")

    return (
        st.builds(
            "({} {} {})".format, parts, st.sampled_from(["+", "-", "*", "/", "**", "%"]), parts
        )
        | st.builds(
            "(1.0 * ({} {} {}))".format, parts, st.sampled_from(["<", "<=", ">", "!=", "=="]), parts
        )
        | st.sampled_from(list(FUNCTIONS)).flatmap(call)
        | parts.map("(-{})".format)
    )


FORMULAS = st.recursive(
    st.sampled_from(["x", "a", "b", "pi", "0", "1", "2", "0.5", "1e300"]), _larger, max_leaves=8
)
TOKENS = st.sampled_from(
    [
        *[
            "x",
            "a",
            "b",
            "e",
            "x0",
            "np",
            ".",
            "(",
            ")",
            "[",
            "]",
            ",",
            "+",
            "-",
            "*",
            "**",
            "/",
            "//",
            "%",
            "<",
            "=",
            "==",
            "&",
            "|",
            "~",
            "^",
            "if",
            "else",
            "not",
            "and",
            "lambda",
            ":",
            "'",
            "1",
            "1e999",
            "1j",
            "09",
            "_",
            "#",
            "\\",
            "é",
        ],
        "\n",
        "\0",
        "\ud800",
        "9" * 5000,
        "(" * 150,
        "-" * 3000,
        *FUNCTIONS,
    ]
)


@pytest.mark.parametrize(
    "texts",
    [FORMULAS, st.lists(TOKENS | FORMULAS, max_size=6).map(" ".join), st.text()],
    ids=["formulas", "tokens", "text"],
)
@given(data=st.data(), start=st.sampled_from([None, {"a": 1.5, "b": 0.5}, {"a": 0, "b": -1}]))
def test_any_formula_is_fitted_or_refused(texts, data, start):
    fit = None
    with contextlib.suppress(UnsatisfiedAssumption), awkward.refusable("formula|model"):
        fit = ironfit.curve_fit(data.draw(texts), X, np.cos(X), start, max_nfev=30)
    if fit is not None:
        awkward.assert_finite((fit.x, fit.cost, fit.predict(X)))
