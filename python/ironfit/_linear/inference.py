"""Standard errors and intervals of ordinary least squares.

Whole weights count as repeated rows. Others are precisions, of which only the proportions matter.
"""

from typing import Any

import numpy as np
from scipy import special

from .. import _params as check
from .._base import Fitted
from .._core import LinearModel
from .._input import Samples, Table
from .._types import Floats
from .summary import Summary, critical_value, dependence_notes, term_names

COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3")


#: A number of rows, and whether any of them has a fractional weight.
Weighting = tuple[int, bool]
NO_ROWS: Weighting = (0, False)


def weighting(samples: Samples) -> Weighting:
    weights = samples.weights
    return len(samples.targets), weights is not None and bool((weights != np.floor(weights)).any())


def joined(first: Weighting, second: Weighting) -> Weighting:
    return first[0] + second[0], first[1] or second[1]


class Inference:
    def __init__(self, fitted: Fitted[LinearModel], n_jobs: int | None) -> None:
        if not fitted.model.has_memory or fitted.extras["solver"] == "cd":
            raise ValueError(
                "Standard errors need a direct solver, more rows than columns and "
                "positive=False. "
                "For a large sparse X, choose solver='cholesky'."
            )
        self._fitted, self._n_jobs = fitted, n_jobs
        self._has_intercept = bool(fitted.extras["fit_intercept"])
        weight, squares, means, root = fitted.model.spread()
        n_rows, are_precisions = fitted.extras.get("weighting") or NO_ROWS
        self._are_precisions = bool(are_precisions)
        #: Brings precisions to a mean of one.
        self._scale = n_rows / weight if self._are_precisions else 1.0
        self._weight = n_rows if self._are_precisions else weight
        self._squares, root = np.multiply(squares, self._scale), root / np.sqrt(self._scale)
        self._rank = root.shape[1]
        self._df = self._weight - self._rank - self._has_intercept
        if self._df <= 0:
            raise ValueError(
                f"No degrees of freedom are left for standard errors: {self._weight:g} rows fit "
                f"{self._rank + self._has_intercept} coefficients."
            )
        #: A, with AAᵀ times the variance the covariance of the intercept and coefficients.
        self._root = np.zeros((1 + len(means), 1 + self._rank))
        self._root[0] = [self._has_intercept / np.sqrt(self._weight), *(-means @ root)]
        self._root[1:, 1:] = root
        self._variances = np.array(fitted.extras["residual_squares"]) * self._scale / self._df

    def _whitened(self, table: Table) -> Floats:
        """[1 X] A, whose weighted columns are orthonormal over the training rows."""
        return LinearModel(self._root.T, "identity").raw(table, self._n_jobs)

    def reach(self, table: Table, level: float, is_for_mean: bool) -> Floats:
        """Half the width of each row's interval, for each target."""
        with np.errstate(over="ignore", invalid="ignore"):
            whitened = self._whitened(table)
            shares = np.einsum("ij,ij->i", whitened, whitened) + (not is_for_mean)
            errors = np.outer(np.sqrt(shares), np.sqrt(self._variances))
            reach: Floats = critical_value(level, self._df) * errors
        if not np.isfinite(reach).all():
            raise ValueError("X holds values so large that a prediction overflows.")
        return reach

    def _robust(self, samples: Samples, target: int, cov_type: str) -> tuple[Floats, float]:
        """The whitened covariance (MacKinnon and White 1985), and the Wald F of the slopes."""
        rows: Any = slice(None) if samples.rows is None else samples.rows
        weights = np.ones(len(samples.targets)) if samples.weights is None else samples.weights
        weights, whitened = weights * self._scale, self._whitened(samples.table)[rows]
        predicted = self._fitted.model.raw(samples.table, self._n_jobs)[rows, target]
        squares = weights * (samples.targets[:, target] - predicted) ** 2
        expected, noise = self._variances[target] * self._df, 1e-12 * self._squares[target]
        if not np.allclose(
            [weights.sum(), squares.sum()], [self._weight, expected], 1e-4, [0, noise]
        ):
            raise ValueError("Robust standard errors need the X, y and sample_weight of the fit.")
        # Each of a row's repeats has its own error and leverage. A precise row has one of each.
        precisions = weights if self._are_precisions else 1.0
        squares *= precisions
        if cov_type == "HC1":
            squares *= self._weight / self._df
        elif cov_type != "HC0":
            slack = 1 - precisions * np.einsum("ij,ij->i", whitened, whitened)
            if slack.min() < 1e-9:
                row = slack.argmin() if samples.rows is None else rows[slack.argmin()]
                raise ValueError(
                    f"{cov_type} errors do not exist, since row {row} alone decides a coefficient, "
                    "as a level with one row does. Pool such levels, or use cov_type='HC1'."
                )
            squares /= slack if cov_type == "HC2" else slack**2
        centre = np.average(predicted, weights=weights) * self._has_intercept
        slopes = (weights * (predicted - centre)) @ whitened[:, 1:]
        whitened *= np.sqrt(squares)[:, None]
        covariance = whitened.T @ whitened
        return covariance, slopes @ np.linalg.pinv(
            covariance[1:, 1:], hermitian=True
        ) @ slopes / self._rank

    def summary(
        self, samples: Samples | None, target: Any, cov_type: str, level: float, names: Any
    ) -> Summary:
        schema, rows = self._fitted.schema, self._fitted.model.rows
        if target is None and len(rows) > 1:
            raise ValueError(f"The model has {len(rows)} targets. Choose one with target=.")
        target = check.integer("target", target or 0, 0, len(rows) - 1)
        variance, total = self._variances[target], self._squares[target]
        both = np.column_stack([rows[target], self._root])
        both[0] -= schema.origins() @ both[1:]
        coefficients, root = both[:, 0], both[:, 1:]
        with np.errstate(divide="ignore", invalid="ignore"):
            unexplained = variance * self._df / total
            if samples is None:
                variances = variance * np.einsum("ij,ij->i", root, root)
                f = (total - variance * self._df) / self._rank / variance
            else:
                covariance, f = self._robust(samples, target, cov_type)
                variances = np.einsum("ij,ij->i", root @ covariance, root)
        figures = {
            "n": self._weight,
            "df_model": self._rank,
            "df_resid": self._df,
            "sigma": np.sqrt(variance),
            "r2": 1 - unexplained,
            "adj_r2": 1 - unexplained * (self._weight - self._has_intercept) / self._df,
            "f": f,
            "f_p_value": special.fdtrc(self._rank, self._df, f),
        }
        shown = slice(0 if self._has_intercept else 1, None)
        return Summary(
            f"Least squares, {cov_type} standard errors",
            term_names(schema, names, self._has_intercept),
            coefficients[shown],
            np.sqrt(variances[shown]),
            level,
            self._df,
            {name: float(value) for name, value in figures.items()},
            dependence_notes(self._rank, len(schema.fields)),
        )
