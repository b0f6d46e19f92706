"""The limits, progress and ending of an iterative solver."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sklearn.exceptions import ConvergenceWarning

from . import _params as check
from ._messages import progress_bar, warn

#: The iterations that a solver took, and why it stopped.
Ending = tuple[int, int]
_STALLED, _OUT_OF_ITERATIONS = 1, 2


class Run(NamedTuple):
    """What every iterative solver in the core takes."""

    fit_intercept: bool
    tol: float
    max_iter: int
    n_jobs: int | None
    progress: Callable[[int, int], None] | None = None


def limits(tol: Any, max_iter: Any) -> tuple[float, int]:
    return check.real("tol", tol, "[0, inf)"), check.integer("max_iter", max_iter, 1)


@contextmanager
def showing(run: Run, verbose: Any, title: str) -> Iterator[Run]:
    """Adds a progress bar, if asked for, which ends full."""
    done = 1

    with progress_bar(check.verbosity(verbose), title, "step") as report:
        if report is None:
            yield run
            return

        def follow(step: int, total: int) -> None:
            nonlocal done
            done = step + 1
            report(step, total)

        yield run._replace(progress=follow)
        report(done, done)


def check_endings(title: str, endings: Sequence[Ending], cause: str) -> None:
    """Warns if any fit did not converge. `cause` says what usually needs many iterations."""
    iterations, stop = max(endings, key=lambda it: it[1])
    if stop == _OUT_OF_ITERATIONS:
        message = f"within max_iter={iterations}. {cause} Raise max_iter or tol."
    elif stop == _STALLED:
        message = f"to tol, because rounding left no step that helps. {cause}"
    else:
        return
    warn(f"{title} did not converge {message}", ConvergenceWarning)
