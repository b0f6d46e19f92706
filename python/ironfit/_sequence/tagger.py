"""The hidden Markov model of tagged words."""

from typing import Any, Self

from .. import _core
from .. import _params as check
from .._types import Floats
from .tagging import Tagger, read_tags


class HMMTagger(Tagger[_core.HmmTaggerModel]):
    """A first-order hidden Markov model of tagged words, learnt by counting.

    A rare or unknown word borrows the tags of the same word in another case, and those of rare
    words with the same shape and ending.

    Parameters
    ----------
    alpha : float, default=0.1
        Added to the count of each first tag and each pair of tags.
    max_suffix : int, default=5
        How many last characters of a word are looked at.
    n_jobs : int or None, default=None

    Examples
    --------
    >>> from ironfit import HMMTagger
    >>> X, y = [["dogs", "barked"], ["cats", "purred"]], [["N", "V"], ["N", "V"]]
    >>> HMMTagger().fit(X, y).predict([["cows", "mooed"], []])
    [['N', 'V'], []]
    """

    _model_class = _core.HmmTaggerModel

    def __init__(
        self, *, alpha: float = 0.1, max_suffix: int = 5, n_jobs: int | None = None
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from sentences, each a list of words, and a list of tags for each."""
        alpha = check.real("alpha", self.alpha, "[1e-100, 1e100]")
        max_suffix = check.integer("max_suffix", self.max_suffix, 0, 100)
        check.jobs(self.n_jobs)
        sentences = _core.Sentences(X)
        tags = read_tags(y, lengths=sentences.lengths)
        self._keep(_core.fit_hmm_tagger(sentences, tags.coded, alpha, max_suffix), tags)
        return self

    @property
    def startprob_(self) -> Floats:
        """The probability that a sentence begins with each of `classes_`."""
        return self._fitted.model.start

    @property
    def transmat_(self) -> Floats:
        """The probability that the tag of each row is followed by that of each column."""
        return self._fitted.model.transitions.reshape(len(self.classes_), -1)
