"""The linear-chain conditional random field."""

from itertools import product
from typing import Any, NamedTuple, Self

from .. import _core
from .. import _params as check
from .._base import extra
from .._iteration import Run, check_endings, limits, showing
from .tagging import Tagger, read_tags


class CrfSettings(NamedTuple):
    c1: float
    c2: float
    min_freq: float
    all_states: bool
    all_transitions: bool


class CRF(Tagger[_core.CrfModel]):
    """A linear-chain conditional random field.

    It minimises ``sum(-log p(tags | sentence)) + c1 * |w|₁ + c2 * |w|²``, as CRFsuite does.

    X is a list of sentences, and each of those a list of tokens in one of three forms:

    - a word, which gets the features of `word_features`;
    - a dict of features, or a list of their names, as in sklearn-crfsuite;
    - a (word, features) pair, which gets both.

    Parameters
    ----------
    algorithm : "lbfgs", default="lbfgs"
    c1 : float, default=0.0
    c2 : float, default=1.0
    min_freq : float, default=0.0
        A pair of a feature and a tag, or of two tags, that occurs less often gets no weight.
    all_possible_states, all_possible_transitions : bool, default=False
        Whether pairs that never occur get weights too.
    max_iter : int, default=1000
    max_iterations : int or None, default=None
        sklearn-crfsuite's name for `max_iter`, which it overrides.
    tol : float, default=1e-3
        A fit stops when its next step promises less than tol² times the objective.
    n_jobs : int or None, default=None
    verbose : int, default=0

    Examples
    --------
    >>> from ironfit import CRF
    >>> X, y = [["dogs", "barked"], ["cats", "purred"]], [["N", "V"], ["N", "V"]]
    >>> CRF().fit(X, y).predict([["cows", "mooed"], []])
    [['N', 'V'], []]
    """

    _model_class = _core.CrfModel

    n_iter_ = extra("n_iter")
    objective_ = extra("objective", "The value that the fit reached.")

    def __init__(
        self,
        algorithm: str = "lbfgs",
        *,
        c1: float = 0.0,
        c2: float = 1.0,
        min_freq: float = 0.0,
        all_possible_states: bool = False,
        all_possible_transitions: bool = False,
        max_iter: int = 1000,
        max_iterations: int | None = None,
        tol: float = 1e-3,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from sentences, and a list of tags for each."""
        check.choice("algorithm", self.algorithm, ("lbfgs",))
        settings = CrfSettings(
            check.real("c1", self.c1, "[0, 1e100]"),
            check.real("c2", self.c2, "[0, 1e100]"),
            check.real("min_freq", self.min_freq, "[0, inf)"),
            check.flag("all_possible_states", self.all_possible_states),
            check.flag("all_possible_transitions", self.all_possible_transitions),
        )
        most = check.optional_integer("max_iterations", self.max_iterations, 1) or self.max_iter
        run = Run(False, *limits(self.tol, most), check.jobs(self.n_jobs))
        sentences, title = _core.Sentences(X), type(self).__name__
        tags = read_tags(y, lengths=sentences.lengths)
        with showing(run, self.verbose, title) as run:
            model, objective, ending = _core.fit_crf(
                sentences, tags.coded, settings, (run.tol, run.max_iter), run.n_jobs, run.progress
            )
        check_endings(title, [ending], "A small c2, or features of large values, need more.")
        self._keep(model, tags, n_iter=ending[0], objective=objective)
        return self

    @staticmethod
    def word_features(words: Any) -> list[dict[str, float]]:
        """The features that each word of one sentence is given."""
        return _core.Sentences([words]).features()[0]

    @property
    def state_features_(self) -> dict[tuple[str, Any], float]:
        """The weight of each (feature, tag), unless it is zero."""
        fitted = self._fitted
        if "states" not in fitted.cache:
            tags = self.classes_.tolist()
            fitted.cache["states"] = {(it, tags[tag]): w for it, tag, w in fitted.model.states}
        states: dict[tuple[str, Any], float] = fitted.cache["states"]
        return states

    @property
    def transition_features_(self) -> dict[tuple[Any, Any], float]:
        """The weight of each (tag, next tag), unless it is zero."""
        tags, weights = self.classes_.tolist(), self._fitted.model.transitions.tolist()
        return {pair: it for pair, it in zip(product(tags, tags), weights, strict=True) if it}

    @property
    def attributes_(self) -> list[str]:
        """The features that have a weight."""
        return list(dict.fromkeys(name for name, _ in self.state_features_))
