"""The answer to a query."""

from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from .._tables import Tabular
from .._types import Floats

_SHOWN_ROWS = 40


@dataclass(repr=False, eq=False, slots=True)
class Distribution(Tabular):
    """A joint distribution. Index it with a state of each variable."""

    variables: list[Any]
    #: Those of each variable.
    states: list[tuple[Any, ...]]
    #: With an axis for each variable.
    probabilities: Floats

    def __getitem__(self, key: Any) -> float:
        key = key if isinstance(key, tuple) else (key,)
        if len(key) != len(self.states) or not all(
            map(tuple.__contains__, self.states, key, strict=True)
        ):
            raise KeyError(f"Expected a state of each of {self.variables}, but got {key}.")
        return float(self.probabilities[tuple(map(tuple.index, self.states, key, strict=True))])

    def to_dict(self) -> dict[Any, float]:
        """Probabilities by state, or by tuple of states if there are several variables."""
        keys = self.states[0] if len(self.states) == 1 else product(*self.states)
        return dict(zip(keys, self.probabilities.ravel().tolist(), strict=True))

    def _layout(self) -> tuple[str, list[list[str]], list[str]]:
        shown = islice(
            zip(product(*self.states), self.probabilities.flat, strict=True), _SHOWN_ROWS
        )
        rows = [[*map(str, states), f"{chance:.4g}"] for states, chance in shown]
        hidden = self.probabilities.size - len(rows)
        header = [*map(str, self.variables), "probability"]
        return "Distribution", [header, *rows], [f"and {hidden} more rows"] * (hidden > 0)
