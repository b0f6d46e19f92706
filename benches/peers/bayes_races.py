"""The races of naive Bayes."""

from collections.abc import Callable

import numpy as np
from datasets import Split, as_arrays, letter, linear, split, words
from linear_races import make
from races import OURS, Race


def naive(name: str, kind: str, work: str, load: Callable[[], Split], **floors: float) -> Race:
    contenders = {
        it: make(module, kind)
        for it, module in {OURS: "ironfit", "scikit-learn": "sklearn.naive_bayes"}.items()
    }
    return Race(name, work, load, contenders, floors | {"one row": 10} if floors else {})


def text() -> Split:
    return split(*words(200_000, 100_000, 60))


RACES = [
    naive(
        "gaussian-nb",
        "GaussianNB",
        "500k x 50, 10 classes",
        lambda: split(*linear(500_000, 50, n_classes=10)),
        fit=5,
        predict=10,
    ),
    naive(
        "gaussian-nb-small", "GaussianNB", "400 x 10", lambda: split(*linear(400, 10, n_classes=2))
    ),
    naive("multinomial-nb", "MultinomialNB", "200k x 100k words", text, fit=2, predict=2),
    naive("multinomial-nb-dense", "MultinomialNB", "16k x 16, 26 classes", letter),
    naive("bernoulli-nb", "BernoulliNB", "200k x 100k words", text),
    naive(
        "categorical-nb",
        "CategoricalNB",
        "16k x 16, 26 classes",
        lambda: as_arrays(letter(), np.int64),
    ),
]
