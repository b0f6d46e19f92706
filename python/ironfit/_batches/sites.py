"""Where rows are: at sites, each of which can go through its own in batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from .._input import count_rows
from .._types import Array

Progress = Callable[[int, int], None] | None


class Batch(NamedTuple):
    X: Any
    y: Any
    weights: Any = None
    #: Where it is, for errors.
    place: str = "a partition"


class Site:
    """Some of the rows, and what a fit keeps beside them from one task to the next."""

    #: Whether the batches stay in memory anyway.
    holds_rows = False

    def __init__(self, start: Callable[[], Iterable[Batch]], rank: int = 0) -> None:
        self._start, self.rank = start, rank
        self.kept: dict[str, Any] = {}
        self.progress: Progress = None

    def batches(self) -> Iterator[Batch]:
        """One pass, without the batches that have no rows."""
        return (it for it in self._start() if count_rows(it.X) or count_rows(it.y, "y"))

    def relay(self, values: Array) -> Array:
        """The sum of these integers and those that linked sites relay at the same step."""
        return values


class Sites(Protocol):
    def __len__(self) -> int: ...

    def link(self, ranks: list[int]) -> None:
        """Makes these sites the ones that relay to each other."""

    def ask[Result](
        self, task: Callable[[Site], Result], progress: Progress = None
    ) -> list[Result]:
        """Runs a task at every site."""


class OneSite:
    """A site in this process."""

    def __init__(self, site: Site) -> None:
        self._site = site

    def __len__(self) -> int:
        return 1

    def link(self, ranks: list[int]) -> None:
        """Its sums are its own."""

    def ask[Result](
        self, task: Callable[[Site], Result], progress: Progress = None
    ) -> list[Result]:
        self._site.progress = progress
        return [task(self._site)]
