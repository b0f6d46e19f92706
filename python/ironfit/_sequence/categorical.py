"""The hidden Markov model of symbols."""

from typing import Any

import numpy as np

from .. import _core
from .. import _params as check
from .._input import Schema, Table
from .._types import Array, Floats
from .markov import PARAMETERS, MarkovModel, parameter, probabilities
from .observations import Observations


class CategoricalHMM(MarkovModel):
    __doc__ = f"""A hidden Markov model whose states emit symbols, numbered from zero.

    X is one column. NaN is missing, and so is a symbol that no state emits, such as one that
    `fit` never saw.

    Parameters
    ----------
    n_components : int, default=1
        The number of states.
    n_features : int or None, default=None
        The number of symbols. None is one more than the largest in X.
    emissionprob_prior : float or array, default=1.0
    {PARAMETERS}

    Examples
    --------
    >>> from ironfit import CategoricalHMM
    >>> model = CategoricalHMM(2)
    >>> model.startprob_, model.transmat_ = [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]]
    >>> model.emissionprob_ = [[0.8, 0.2], [0.2, 0.8]]
    >>> model.predict([0, 0, 1, 0, 0, 1, 1, 1]).tolist()
    [0, 0, 0, 0, 0, 1, 1, 1]
    """

    _names = ("startprob_", "transmat_", "emissionprob_")
    emissionprob_ = parameter("emissionprob_", "Each state's probability of each symbol.")

    def __init__(
        self,
        n_components: int = 1,
        *,
        n_features: int | None = None,
        emissionprob_prior: Any = 1.0,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        algorithm: str = "viterbi",
        n_iter: int = 1000,
        tol: float = 0.01,
        n_init: int = 1,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def _read_training(self, X: Any) -> tuple[Schema, Table, int]:
        try:
            return super()._read_training(X)
        except ValueError as error:
            cause, remedy, _ = str(error).partition("Use make_pipeline")
            if not remedy:
                raise
            raise ValueError(f"{cause}Number the symbols, as pandas.factorize does.") from error

    def _n_symbols(self) -> int | None:
        return check.optional_integer("n_features", self.n_features, 1)

    def _checked(self, name: str, values: Floats, n_states: int, n_columns: int) -> Floats:
        if name != "emissionprob_":
            return super()._checked(name, values, n_states, n_columns)
        n_symbols = self._n_symbols() or np.atleast_1d(values).shape[-1]
        return probabilities(name, values, (n_states, n_symbols))

    def _emission_settings(
        self, given: dict[str, Floats], data: Observations
    ) -> tuple[int, tuple[int, ...]]:
        wanted = given["emissionprob_"].shape[1] if "emissionprob_" in given else self._n_symbols()
        n_symbols = _core.count_symbols(data, self._n_states(), wanted)
        return n_symbols, (self._n_states(), n_symbols)

    def _build(self, values: list[Floats]) -> _core.HmmModel:
        return _core.HmmModel.from_parameters(values[0], values[1], values[2], None)

    def _n_columns(self) -> int:
        return 1

    def _count_emission_parameters(self) -> int:
        return int(self.emissionprob_.size) - self._fitted.model.n_states

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[Array, Array]:
        """One random sequence and its states, of which `currstate` can fix the first."""
        symbols, states = super().sample(n_samples, random_state, currstate)
        return symbols.astype(np.intp), states
