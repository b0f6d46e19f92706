"""The hidden Markov model of normal vectors."""

from typing import Any

import numpy as np

from .. import _core
from .. import _params as check
from .._input.targets import LARGEST_VALUE
from .._types import Floats
from .markov import PARAMETERS, MarkovModel, parameter, require_shape
from .observations import Observations


def _as_matrices(values: Floats, kind: str, n_states: int, size: int) -> Floats:
    """A matrix for each state, given that or the shorter form of this kind of covariance."""
    if values.ndim == 3 or kind == "full":
        require_shape("covars_", values, (n_states, size, size))
        return values
    if kind == "tied":
        require_shape("covars_", values, (size, size))
        return np.tile(values, (n_states, 1, 1))
    return _as_diagonals(values, kind, n_states, size)[:, :, None] * np.eye(size)


def _as_diagonals(values: Floats, kind: str, n_states: int, size: int) -> Floats:
    if values.ndim == 3:
        diagonals = _as_matrices(values, kind, n_states, size).diagonal(axis1=1, axis2=2)
        if np.count_nonzero(values) > np.count_nonzero(diagonals):
            raise ValueError(f"covars_ must be diagonal when covariance_type is {kind!r}.")
        return diagonals
    if kind == "spherical" and values.shape != (n_states, size):
        require_shape("covars_", values, (n_states,))
        return np.tile(values[:, None], size)
    require_shape("covars_", values, (n_states, size))
    return values


class GaussianHMM(MarkovModel):
    __doc__ = f"""A hidden Markov model whose states emit normal vectors.

    NaN in X is missing, in a whole row or in part of one.

    Parameters
    ----------
    n_components : int, default=1
        The number of states.
    covariance_type : "diag", "full", "spherical" or "tied", default="diag"
    min_covar : float, default=1e-8
        The least variance that a fit gives a state, as a share of the column's own variance.
    {PARAMETERS}

    Examples
    --------
    >>> from ironfit import GaussianHMM
    >>> X = [0.1, -0.2, 0.1, 5.2, 4.9, 4.9]
    >>> sorted(GaussianHMM(2, random_state=0).fit(X).means_.ravel().round().tolist())
    [0.0, 5.0]
    """

    _names = ("startprob_", "transmat_", "means_", "covars_")
    means_ = parameter("means_", "Each state's mean.")
    covars_ = parameter(
        "covars_",
        "Each state's covariance matrix. It can also be set as a row of variances for each state "
        '("diag"), one variance for each ("spherical") or one matrix ("tied").',
    )

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        *,
        min_covar: float = 1e-8,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        algorithm: str = "viterbi",
        n_iter: int = 1000,
        tol: float = 0.01,
        n_init: int = 1,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def _kind(self) -> str:
        kinds = ("diag", "full", "spherical", "tied")
        return check.choice("covariance_type", self.covariance_type, kinds)

    def _unflatten(self, name: str, values: Floats, model: _core.HmmModel) -> Floats:
        values, size = super()._unflatten(name, values, model), model.columns[0]
        if name != "covars_":
            return values
        is_full = values.shape[1] == size * size
        return values.reshape(-1, size, size) if is_full else values[:, :, None] * np.eye(size)

    def _public(self, name: str, values: Floats) -> Floats:
        if name != "covars_" or values.ndim == 3:
            return values
        size = values.shape[-1] if values.ndim == 2 else self._n_columns()
        return _as_matrices(values, self._kind(), self._n_states(), size)

    def _checked(self, name: str, values: Floats, n_states: int, n_columns: int) -> Floats:
        if name == "means_":
            require_shape(name, values, (n_states, n_columns))
            if np.abs(values).max() > LARGEST_VALUE:
                raise ValueError(f"means_ has a value beyond {LARGEST_VALUE:g}.")
            return values
        if name != "covars_":
            return super()._checked(name, values, n_states, n_columns)
        kind = self._kind()
        if kind in ("diag", "spherical"):
            values = variances = _as_diagonals(values, kind, n_states, n_columns)
        else:
            values = _as_matrices(values, kind, n_states, n_columns)
            variances = values.diagonal(axis1=1, axis2=2)
        if (variances <= 0).any():
            raise ValueError("The variances in covars_ must be positive.")
        if (kind == "tied" and (values != values[0]).any()) or (
            kind == "spherical" and (values != values[:, :1]).any()
        ):
            raise ValueError(f"covars_ is not {kind}, as covariance_type says.")
        if values.ndim == 2:
            return values
        spreads, mirrored = np.sqrt(variances), values.transpose(0, 2, 1)
        if (np.abs(values - mirrored) > 1e-6 * spreads[:, :, None] * spreads[:, None]).any():
            raise ValueError("The matrices in covars_ must be symmetric.")
        return values / 2 + mirrored / 2

    def _emission_settings(
        self, given: dict[str, Floats], data: Observations
    ) -> tuple[tuple[str, float], tuple[int, ...]]:
        # Below this, rounding could leave a matrix that is not positive definite.
        return (self._kind(), max(check.real("min_covar", self.min_covar, "[0, 1]"), 1e-13)), ()

    def _build(self, values: list[Floats]) -> _core.HmmModel:
        covariances = values[3], self._kind()
        return _core.HmmModel.from_parameters(values[0], values[1], values[2], covariances)

    def _n_columns(self) -> int:
        return max(1, int(np.atleast_1d(self._present("means_")).shape[-1]))

    def _count_emission_parameters(self) -> int:
        n_states, size = self._present("means_").shape
        pairs = size * (size + 1) // 2
        counts = {"diag": n_states * size, "full": n_states * pairs, "spherical": n_states}
        return int(n_states * size + counts.get(self._kind(), pairs))
