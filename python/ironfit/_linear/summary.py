"""A table of coefficients with their uncertainty."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from .._input import Schema
from .._tables import Tabular, frame
from .._types import Floats


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Tabular):
    """Coefficients with standard errors, tests and intervals. It prints as a table.

    Attributes
    ----------
    title : str
    names : list of str
        "intercept" comes first, if there is one.
    coef, std_err : arrays
    statistic, p_value : arrays
        The two-sided test that a coefficient is zero: t, or z where `df_resid` is None.
    conf_int : array with a row of (low, high) for each name
    level : float
    df_resid : float or None
    fit : dict
        Figures of the whole model, such as "r2" and "f".
    notes : list of str

    Examples
    --------
    >>> from ironfit import LinearRegression
    >>> summary = LinearRegression().fit([[0], [1], [2], [3]], [1.1, 2.9, 4.9, 7.1]).summary()
    >>> summary.names, summary.p_value.round(3).tolist()
    (['intercept', 'x0'], [0.014, 0.001])
    """

    title: str
    names: list[str]
    coef: Floats
    std_err: Floats
    level: float
    df_resid: float | None
    fit: dict[str, float]
    notes: list[str]

    @property
    def statistic(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.coef / self.std_err

    @property
    def p_value(self) -> Floats:
        low = -np.abs(self.statistic)
        tail: Floats = (
            special.ndtr(low) if self.df_resid is None else special.stdtr(self.df_resid, low)
        )
        return 2 * tail

    @property
    def conf_int(self) -> Floats:
        reach = critical_value(self.level, self.df_resid) * self.std_err
        return np.column_stack([self.coef - reach, self.coef + reach])

    def _columns(self) -> dict[str, Floats]:
        low, high = self.conf_int.T
        return {
            "coef": self.coef,
            "std err": self.std_err,
            "z" if self.df_resid is None else "t": self.statistic,
            "p": self.p_value,
            f"{50 * (1 - self.level):g}%": low,
            f"{50 * (1 + self.level):g}%": high,
        }

    def to_frame(self) -> Any:
        """The table as a pandas data frame."""
        return frame(self._columns(), self.names)

    def _cells(self) -> list[list[str]]:
        columns = self._columns()
        digits = [6, 4, 4, 3, 5, 5]
        return [["", *columns]] + [
            [name, *(f"{value:.{count}g}" for value, count in zip(values, digits, strict=True))]
            for name, *values in zip(self.names, *columns.values(), strict=True)
        ]

    def _footer(self) -> list[str]:
        figures = [
            f"{name} = {value:.{15 if value == round(value, 0) else 5}g}"
            for name, value in self.fit.items()
        ]
        return [", ".join(figures[at : at + 4]) for at in range(0, len(figures), 4)] + self.notes

    def _layout(self) -> tuple[str, list[list[str]], list[str]]:
        return self.title, self._cells(), self._footer()


def critical_value(level: float, df: Any) -> Any:
    """How many standard errors a two-sided interval reaches. Without `df` it is the normal's."""
    share = (1 + level) / 2
    return special.ndtri(share) if df is None else special.stdtrit(df, share)


def term_names(schema: Schema, given: Any, has_intercept: bool) -> list[str]:
    count = len(schema.fields)
    names = list(given if given is not None else schema.names or (f"x{at}" for at in range(count)))
    if len(names) != count:
        raise ValueError(f"feature_names has {len(names)} names for {count} columns.")
    return ["intercept"] * has_intercept + [str(name) for name in names]


def dependence_notes(rank: int, n_columns: int) -> list[str]:
    if rank >= n_columns:
        return []
    return [
        f"The {n_columns} columns have rank {rank}: some coefficients are not unique.",
        "For categories, use TableEncoder(drop='first').",
    ]
