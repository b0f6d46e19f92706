"""The races of conditional random fields and hidden Markov models."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from datasets import DATA, Split
from races import OURS, Race

#: Sequences travel with their tags or lengths in X, so a split's y is only a placeholder.
NO_TARGET = np.zeros(0)


def treebank(part: str) -> list[tuple[list[str], list[str]]]:
    """The words and the tags of each sentence."""
    text = (DATA / "tagging" / f"en_ewt_{part}.tsv").read_text("utf-8")
    blocks = ([line.split("\t") for line in it.split("\n")] for it in text.strip().split("\n\n"))
    return [([word for word, _ in lines], [tag for _, tag in lines]) for lines in blocks]


def nine_features(words: list[str]) -> list[dict[str, Any]]:
    lowered = ["<s>", *(word.lower() for word in words), "</s>"]
    return [
        {
            "bias": 1.0,
            "word": lowered[at + 1],
            "suffix3": word[-3:],
            "suffix2": word[-2:],
            "upper": word.isupper(),
            "title": word.istitle(),
            "digit": word.isdigit(),
            "before": lowered[at],
            "after": lowered[at + 2],
        }
        for at, word in enumerate(words)
    ]


class Field:
    def __init__(self, library: str, params: dict[str, Any], _: bool) -> None:
        self.model = import_module(library).CRF(max_iterations=100, **params)
        self.predict = self.model.predict

    def fit(self, X: tuple[Any, Any], y: Any) -> None:
        self.model.fit(*X)

    def objective(self, data: Split) -> float:
        if hasattr(self.model, "objective_"):
            return self.model.objective_
        return self.model.training_log_.last_iteration["loss"]


def crf(name: str, work: str, n_sentences: int | None, floors: Any, **params: Any) -> Race:
    def load() -> Split:
        train = treebank("train")[:n_sentences]
        X = [nine_features(words) for words, _ in train], [tags for _, tags in train]
        return Split(X, [nine_features(it) for it, _ in treebank("test")], NO_TARGET, NO_TARGET)

    libraries = {OURS: "ironfit", "CRFsuite": "sklearn_crfsuite"}
    contenders = {it: partial(Field, library, params) for it, library in libraries.items()}
    return Race(name, work, load, contenders, floors, objective=Field.objective, slack=1e-5)


class Steps:
    """Sequences end to end. A slice takes whole sequences."""

    def __init__(self, X: Any, lengths: Any) -> None:
        self.X, self.lengths = X, np.asarray(lengths)

    def __getitem__(self, first: slice) -> "Steps":
        return Steps(self.X[: self.lengths[first].sum()], self.lengths[first])


class Markov:
    """Ten rounds from a given start, with hmmlearn's priors off."""

    def __init__(self, library: str, kind: str, params: dict[str, Any], _: bool) -> None:
        if library != "ironfit" and kind == "GaussianHMM":
            params = params | {"covars_prior": 0}
        fixed = {"n_iter": 10, "tol": -np.inf, "init_params": "", "implementation": "scaling"}
        self.make = partial(getattr(import_module(library), kind), **params, **fixed)

    def fit(self, X: tuple[Steps, dict[str, Any]], y: Any) -> None:
        steps, start = X
        self.model = self.make()
        for name, values in start.items():
            setattr(self.model, name, values)
        self.model.fit(steps.X, steps.lengths)

    def predict(self, steps: Steps) -> Any:
        return self.model.predict(steps.X, steps.lengths)

    def objective(self, data: Split) -> float:
        """The negative log likelihood of a training step."""
        steps = data.X_train[0]
        return -self.model.score(steps.X, steps.lengths) / len(steps.X)


def random_start(n_states: int, **shapes: int) -> dict[str, Any]:
    random = np.random.default_rng(0)
    start = {"startprob_": np.full(n_states, 1 / n_states)}
    for name, size in {"transmat_": n_states, **shapes}.items():
        start[name] = random.dirichlet(np.ones(size), n_states)
    return start


def endings(n_states: int, is_joined: bool = False) -> Split:
    """The last two letters of each word. Those absent from training count as the first."""
    train, test = ([words for words, _ in treebank(part)] for part in ("train", "test"))
    seen = dict.fromkeys(word[-2:].lower() for words in train for word in words)
    symbols = {ending: at for at, ending in enumerate(seen)}

    def steps(sentences: list[list[str]]) -> Steps:
        X = np.array([[symbols.get(it[-2:].lower(), 0)] for words in sentences for it in words])
        return Steps(X, [len(X)] if is_joined else [len(words) for words in sentences])

    start = random_start(n_states, emissionprob_=len(symbols))
    return Split((steps(train), start), steps(test), NO_TARGET, NO_TARGET)


def regimes(n_states: int, kind: str, n_columns: int, n_sequences: int, length: int) -> Split:
    """Noise about means that switch every twenty steps or so."""
    random = np.random.default_rng(0)
    means, n_steps = 2 * random.standard_normal((n_states, n_columns)), n_sequences * length

    def steps() -> Steps:
        states = random.integers(n_states, size=n_steps)[np.cumsum(random.random(n_steps) < 0.05)]
        X = means[states] + random.standard_normal((n_steps, n_columns))
        return Steps(X, [length] * n_sequences)

    spread = np.full(n_columns, 4.0) if kind == "diag" else 4 * np.eye(n_columns)
    start = random_start(n_states) | {
        "means_": means + random.standard_normal(means.shape),
        "covars_": np.array([spread] * n_states),
    }
    return Split((steps(), start), steps(), NO_TARGET, NO_TARGET)


def hmm(name: str, work: str, load: Callable[[], Split], floors: Any, **params: Any) -> Race:
    kind = "GaussianHMM" if "covariance_type" in params else "CategoricalHMM"
    libraries = {OURS: "ironfit", "hmmlearn": "hmmlearn.hmm"}
    contenders = {it: partial(Markov, library, kind, params) for it, library in libraries.items()}
    return Race(name, work, load, contenders, floors, objective=Markov.objective, slack=1e-9)


def gaussian(name: str, n_states: int, kind: str, n_columns: int, count: int, length: int) -> Race:
    work = f"{n_states} states, {kind} covariances; {count:,} of {length:,} by {n_columns}"
    load = partial(regimes, n_states, kind, n_columns, count, length)
    return hmm(name, work, load, {"fit": 3}, n_components=n_states, covariance_type=kind)


RACES = [
    crf("crf-ewt", "9 features a token, 100 iterations", None, {"fit": 5, "predict": 2}),
    crf("crf-ewt-l1", "the same, c1 = c2 = 0.1", None, {}, c1=0.1, c2=0.1),
    crf("crf-small", "300 sentences, all pairs", 300, {}, all_possible_states=True),
    hmm(
        "hmm-ewt",
        "16 states, 10 rounds over word endings",
        partial(endings, 16),
        {"fit": 20, "predict": 10},
        n_components=16,
    ),
    hmm(
        "hmm-long",
        "the same as one sequence",
        partial(endings, 16, True),
        {"fit": 3},
        n_components=16,
    ),
    hmm("hmm-100-states", "the same, 100 states", partial(endings, 100), {}, n_components=100),
    gaussian("hmm-gaussian", 8, "diag", 10, 1000, 200),
    gaussian("hmm-gaussian-full", 5, "full", 12, 200, 500),
    gaussian("hmm-gaussian-long", 3, "diag", 1, 1, 1_000_000),
]
