"""Logistic regression: the solver of `fit` puts its questions to the sites."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import scipy.sparse

from .. import _core
from .._input import Samples
from .._input.schema import matrix_data
from .._iteration import Run
from .._linear.logistic import LogisticRegression
from .._types import Floats
from .reader import Reader
from .sample import Reservoir
from .sites import Site, Sites

#: What merges by addition, by the minimum and by the maximum.
Answer = list[Floats]


@dataclass(frozen=True)
class Questioner:
    n_rows: int
    shift: Floats
    ask_all: Callable[[str, Floats], Answer]
    #: A sample gives the first guess, and the curvature that makes a few passes enough.
    ask_sample: Callable[[str, Floats], Answer] | None


class _Glance(NamedTuple):
    """What a site's first pass tells."""

    shift: Floats
    moments: Answer
    #: For a sparse table, how many values a row holds.
    row_size: int | None


def _merge(mine: Answer, theirs: Answer) -> Answer:
    return [mine[0] + theirs[0], np.minimum(mine[1], theirs[1]), np.maximum(mine[2], theirs[2])]


def _glance(run: Run, n_sites: int, reader: Reader, site: Site) -> _Glance | None:
    reservoir = site.kept["reservoir"] = Reservoir(site, n_sites)
    found = None
    for samples in reader.first_pass(site):
        reservoir.add(samples, reader)
        shift = found.shift if found else _core.column_shifts(samples, run)
        moments = _core.answer_logistic(samples, run, 2, shift, "moments", np.empty(0))
        if found:
            found = found._replace(moments=_merge(found.moments, moments))
        else:
            data = samples.table[0]
            row_size = len(data[2]) // (len(data[1]) - 1) if isinstance(data, tuple) else None
            found = _Glance(shift, moments, row_size)
    return found


def _prepare(reader: Reader, run: Run, shift: Floats, site: Site) -> int:
    """Leaves at the site what it needs to answer, and returns the size of its sample."""
    if not site.kept["n_rows"]:
        return 0
    sample = site.kept.pop("reservoir").finish(reader)
    held = list(reader.later_pass(site)) if site.holds_rows else None

    def answer(is_rough: bool, question: str, x: Floats) -> Answer:
        parts: Iterable[Samples] = [sample] if is_rough else held or reader.later_pass(site)
        x = np.array(x)
        answers = (
            _core.answer_logistic(it, run, reader.n_classes, shift, question, x) for it in parts
        )
        sums, low, high = reduce(_merge, answers)
        return [sums * (site.kept["n_rows"] / len(sample.targets) if is_rough else 1), low, high]

    site.kept["answer"] = answer
    return len(sample.targets)


def _answer(is_rough: bool, question: str, x: Floats, site: Site) -> Answer | None:
    answer = site.kept.get("answer")
    return answer(is_rough, question, x) if answer else None


def _outline(reader: Reader, row_size: int | None) -> Samples:
    """One row for each class, with its whole weight, and as sparse as the real ones."""
    n_classes, width = reader.n_classes, len(reader.schema.fields)
    row = (np.arange(width) < (row_size or 0)).astype(np.uint8)[None]
    table = (
        np.broadcast_to(row, (n_classes, width))
        if row_size is None
        else scipy.sparse.vstack([scipy.sparse.csr_array(row)] * n_classes)
    )
    totals = reader.census.weights[reader.census.rows > 0]
    outline = Samples((matrix_data(table), None), None, np.arange(n_classes, dtype=float), totals)
    return reader.numbered(outline, reader.classes)


def fit_logistic(model: LogisticRegression, sites: Sites) -> None:
    weights, solver, reader = model._weights(), model._solver(), Reader(model)
    run = model._run(model.tol, model.max_iter)
    found = reader.survey(sites, partial(_glance, run, len(sites)))
    glances = [glance for _, glance in found.values() if glance]
    shift, moments, row_size = glances[0]
    # A shift would fill in the zeros of any sparse partition.
    shift = shift * all(it.row_size is None for it in glances[1:])
    n_sampled = sum(sites.ask(partial(_prepare, reader, run, shift)))

    def ask(is_rough: bool, question: str, x: Floats) -> Answer:
        if question == "moments" and len(glances) == 1:
            return moments
        answers = sites.ask(partial(_answer, is_rough, question, x))
        return [np.array(it) for it in reduce(_merge, filter(None, answers))]

    n_coefficients = (row_size or len(shift)) * (reader.n_classes - 1)
    is_telling = n_sampled >= min(reader.n_rows, 15 * n_coefficients)
    questioner = Questioner(
        reader.n_rows, shift, partial(ask, False), partial(ask, True) if is_telling else None
    )
    rows = (_outline(reader, row_size), questioner)
    with model._showing(run) as shown:
        fit, extras = model._minimise(reader.schema, rows, reader.n_classes, shown, weights, solver)
    model._keep(reader.schema, reader.census.classes, fit, **extras)
