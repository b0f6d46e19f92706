"""What kernel machines share: the kernel's parameters and the stored rows."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.utils import Tags

from .. import _core
from .. import _params as check
from .._base import Estimator, extra
from .._input import Schema, Table, open_source, read_numeric, read_weights, weighted_samples
from .._iteration import Run

PARAMETERS = """C : float, default=1.0
    kernel : "rbf", "linear", "poly", "sigmoid" or "precomputed", default="rbf"
        With "precomputed", X holds each row's kernel with every training row.
    gamma : "scale", "auto" or float, default="scale"
        "auto" is one over the number of columns, and "scale" is that over the weighted variance of
        all of X.
    degree : int, default=3
    coef0 : float, default=0.0
    n_jobs : int or None, default=None
    verbose : int, default=0"""


class Kernel(NamedTuple):
    name: str
    gamma: float
    coef0: float
    degree: int


class KernelMachine(Estimator[_core.KernelModel]):
    _model_class = _core.KernelModel

    n_iter_ = extra("n_iter")
    gamma_ = extra("gamma", "The value that `gamma` stood for.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _gamma_rule(self) -> str:
        return check.choice("gamma", self.gamma, ("scale", "auto"), " or a number")

    def _read(self, X: Any, sample_weight: Any, run: Run) -> tuple[Schema, Table, int, Kernel]:
        name = check.choice(
            "kernel", self.kernel, ("rbf", "linear", "poly", "sigmoid", "precomputed")
        )
        schema, table, n_rows = read_numeric(X, name == "rbf", self)
        if name == "precomputed" and len(schema.fields) != n_rows:
            raise ValueError(
                f"A precomputed kernel must be a square matrix, but X is {open_source(X).shape}."
            )
        if not isinstance(self.gamma, str):
            gamma = check.real("gamma", self.gamma, "[0, inf)")
        elif self._gamma_rule() == "auto" or name in ("linear", "precomputed"):
            gamma = 1 / len(schema.fields)
        else:
            samples = weighted_samples(table, np.zeros(n_rows), read_weights(sample_weight, n_rows))
            variance = _core.overall_variance(samples, run)
            gamma = 1 / (len(schema.fields) * variance) if variance > 1e-300 else 1.0
        coef0 = check.real("coef0", self.coef0, "(-inf, inf)")
        degree = check.integer("degree", self.degree, 0, 1000)
        return schema, table, n_rows, Kernel(name, gamma, coef0, degree)

    def _points(self) -> Any:
        fitted = self._fitted
        (values, entries), width = fitted.model.points, len(fitted.schema.fields)
        if entries is None:
            return values.reshape(-1, width) + fitted.schema.origins()
        return scipy.sparse.csr_matrix(
            (values, entries[1], entries[0]), (len(entries[0]) - 1, width)
        )
