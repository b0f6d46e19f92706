import ironfit
import numpy as np
import pytest


class Sample:
    """One sequence estimator, with small data for it."""

    def __init__(self, kind):
        self.kind, self.tags = kind, kind in (ironfit.CRF, ironfit.HMMTagger)

    def make(self, **params):
        known = self.kind().get_params()
        params = {"n_components": 3, "random_state": 0, "n_iter": 5, "tol": -np.inf} | params
        if self.tags:
            del params["tol"]
        return self.kind(**{name: it for name, it in params.items() if name in known})

    def data(self, n_sequences=40):
        """The arguments of `fit`. They use no random numbers, which NumPy could change."""
        lengths = np.arange(n_sequences) * 7 % 23
        steps = np.arange(lengths.sum())
        states, noise = (steps // 3 + steps // 17) % 3, steps * steps * 31 % 101
        if self.kind is ironfit.CategoricalHMM:
            return (2 * states + noise % 3)[:, None], lengths
        if self.kind is ironfit.GaussianHMM:
            return np.c_[60 * states + noise, (noise * 7 + 40 * states) % 127], lengths
        words = [
            f"{'aÉb'[n % 3]}{n % 13}{'xyz'[(s + n // 90) % 3]}"
            for s, n in zip(states, noise, strict=True)
        ]
        cuts = np.cumsum(lengths)[:-1]
        return tuple(
            [part.tolist() for part in np.split(np.array(it), cuts)]
            for it in (words, np.array(["O", "B-N", "I-N"])[states])
        )

    def output(self, model, X, y):
        if not self.tags:
            return model.predict_proba(X, y)
        return np.array([list(it.values()) for row in model.predict_marginals(X) for it in row])


KINDS = [ironfit.CategoricalHMM, ironfit.GaussianHMM, ironfit.HMMTagger, ironfit.CRF]


@pytest.fixture(params=KINDS, ids=lambda kind: kind.__name__)
def sample(request):
    return Sample(request.param)


@pytest.fixture(params=KINDS[:2], ids=lambda kind: kind.__name__)
def markov(request):
    return Sample(request.param)


@pytest.fixture(params=KINDS[2:], ids=lambda kind: kind.__name__)
def tagger(request):
    return Sample(request.param)


@pytest.fixture(scope="session")
def treebank(data_file):
    def read(part):
        text = data_file(f"tagging/en_ewt_{part}.tsv").read_text("utf-8")
        rows = [
            [it.split("\t") for it in block.split("\n")] for block in text.strip().split("\n\n")
        ]
        return tuple([[token[at] for token in row] for row in rows] for at in (0, 1))

    return read
