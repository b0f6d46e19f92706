"""What taggers share: reading tags, and predicting them for lists of sentences."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Tags

from .. import _core
from .. import _params as check
from .._base import Estimator, Fitted, extra
from .._input import Schema, read_labels
from .._input.scalars import classify
from .._types import Array


class TagLists(NamedTuple):
    #: Sorted.
    classes: Array
    #: Each token's place among them.
    codes: Array
    lengths: list[int]

    @property
    def coded(self) -> tuple[Array, int]:
        return self.codes, len(self.classes)


def read_tags(
    y: Any, argument: str = "y", lengths: Sequence[int] | None = None, other: str = "X"
) -> TagLists:
    """`lengths` are those of the sentences in `other`, which these must match."""
    distinct, codes, own = _core.read_tags(y, argument)
    if lengths is not None and own != lengths:
        if len(own) != len(lengths):
            raise ValueError(
                f"{other} has {len(lengths)} sentences, but {argument} has {len(own)}."
            )
        at = int(np.not_equal(own, lengths).argmax())
        raise ValueError(
            f"Sentence {at} has {lengths[at]} tokens in {other}, but {own[at]} tags in {argument}."
        )
    if not distinct:
        return TagLists(np.empty(0, object), codes, own)
    for code, tag in enumerate(distinct):
        if not isinstance(tag, str) and classify(tag) is None:
            at = int(np.searchsorted(np.cumsum(own), (codes == code).argmax(), "right"))
            raise ValueError(f"Sentence {at} of {argument} has a missing tag, {tag!r}.")
    classes, ranks = read_labels(np.fromiter(distinct, object), len(distinct), argument)
    return TagLists(classes, ranks.astype(np.uint32)[codes], own)


class Tagger[Model: (_core.CrfModel, _core.HmmTaggerModel)](Estimator[Model]):
    classes_ = extra("tags", "The sorted tags.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        return tags

    @property
    def n_features_in_(self) -> int:
        raise AttributeError("Sentences have no fixed number of features.")

    def _restore(self, fitted: dict[str, Any]) -> None:
        super()._restore(fitted)
        tags = self._state.extras.get("tags")
        if not isinstance(tags, np.ndarray) or tags.shape != (self._state.model.n_tags,):
            raise ValueError("The saved model is damaged: its tags do not match its weights.")

    def _keep(self, model: Model, tags: TagLists, **extras: Any) -> None:
        self._state = Fitted(Schema(None, []), model, None, {"tags": tags.classes, **extras})

    def predict(self, X: Any) -> list[list[Any]]:
        """The most probable tags of each sentence."""
        fitted, sentences = self._fitted, _core.Sentences(X)
        codes = fitted.model.decode(sentences, check.jobs(self.n_jobs))
        return sentences.tagged(codes, fitted.extras["tags"].tolist())

    def predict_single(self, xseq: Any) -> list[Any]:
        """`predict` for one sentence."""
        return self.predict([xseq])[0]

    def predict_marginals(self, X: Any) -> list[list[dict[Any, float]]]:
        """For each token, the probability of each tag, given the whole sentence."""
        fitted, sentences = self._fitted, _core.Sentences(X)
        marginals = fitted.model.marginals(sentences, check.jobs(self.n_jobs))
        tags = fitted.extras["tags"].tolist()
        return sentences.keyed(marginals.reshape(-1, len(tags)), tags)

    def predict_marginals_single(self, xseq: Any) -> list[dict[Any, float]]:
        """`predict_marginals` for one sentence."""
        return self.predict_marginals([xseq])[0]

    def score(self, X: Any, y: Any) -> float:
        """The share of tokens whose tag is predicted."""
        fitted, sentences = self._fitted, _core.Sentences(X)
        truth, tags = read_tags(y, lengths=sentences.lengths), fitted.extras["tags"]
        if not len(truth.codes):
            raise ValueError("X has no tokens to score.")
        if isinstance(truth.classes[0], str) != isinstance(tags[0], str):
            raise ValueError("y and the model's tags mix text and numbers. Give them one type.")
        places = {tag: code for code, tag in enumerate(tags.tolist())}
        expected = np.array([places.get(tag, -1) for tag in truth.classes.tolist()])[truth.codes]
        return float(np.mean(expected == fitted.model.decode(sentences, check.jobs(self.n_jobs))))
