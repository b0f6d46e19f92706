"""Gradient boosting: one pass sketches the bins, and a second keeps the rows as bins."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from .. import _core
from .. import _params as check
from .._base import Fitted
from .._ensemble.boosting_base import Booster
from .._ensemble.boosting_settings import Settings, adapt_loss, make_settings
from .._input import Samples, Stream
from .._input.samples import draw_from_groups, held_sizes, no_rows_to_spare
from .._messages import progress_bar
from .._types import Array
from .reader import Reader
from .sites import Site, Sites

#: Beyond this many values, a stream's bins are kept once rather than twice.
LEAN_VALUES = 1 << 27


@dataclass(frozen=True)
class Feed:
    stream: Stream
    counts: tuple[int, int]
    sketches: _core.Sketches
    levels: list[int]
    is_lean: bool
    rank: int
    n_peers: int
    relay: Callable[[Array], Array]


def _sketch(reader: Reader, site: Site) -> tuple[_core.Sketches, bool]:
    """The sketches, and whether any target differs from zero."""
    sketches, before, varies = _core.Sketches(), None, False
    for samples in reader.first_pass(site):
        reader.model._check_targets(samples.targets)
        varies = varies or bool(samples.targets.any())
        for column, places in reader.schema.places_of(before or reader.schema).items():
            sketches.renumber(column, places)
        before = reader.schema
        sketches.add(samples, before.levels(), check.jobs(reader.model.n_jobs))
    return sketches, varies


@dataclass(frozen=True)
class _Job:
    reader: Reader
    settings: Settings
    sketches: _core.Sketches
    #: By the rank of each site with rows: how many it has of each class, and how many it holds out.
    sizes: dict[int, tuple[Array, Array]]

    def _stream(self, site: Site) -> Iterator[tuple[Samples, bool]]:
        left, wanted = (np.array(it) for it in self.sizes[site.rank])
        random = np.random.default_rng([self.settings.seed, site.rank])
        for samples in self.reader.later_pass(site):
            if not wanted.any():
                yield samples, False
                continue
            groups = (samples.targets * self.reader.classifies).astype(np.intp)
            sizes = np.bincount(groups, minlength=len(left))
            if (sizes > left).any():
                raise ValueError("The batches' classes changed from one pass to the next.")
            # Each batch gets what a draw from all the rows at once would have given it.
            drawn = random.hypergeometric(wanted, left - wanted, sizes)
            left, wanted = left - sizes, wanted - drawn
            held = draw_from_groups(groups, drawn, random)
            yield from ((samples.take(held == it), it) for it in (False, True) if it in held)

    def __call__(self, site: Site) -> bytes | None:
        if site.rank not in self.sizes:
            return None
        n_rows, n_held = (int(it.sum()) for it in self.sizes[site.rank])
        model, levels, ranks = self.reader.model, self.reader.schema.levels(), list(self.sizes)
        feed = Feed(
            partial(self._stream, site),
            (n_rows - n_held, n_held),
            self.sketches,
            levels,
            not site.holds_rows and n_rows * len(levels) > LEAN_VALUES,
            ranks.index(site.rank),
            len(ranks),
            site.relay,
        )
        loss = adapt_loss(model.loss) if callable(model.loss) else None
        fitted = _core.boost_stream(
            self.settings, feed, loss, check.jobs(model.n_jobs), site.progress
        )
        # All have grown the same trees.
        return None if feed.rank else fitted.to_bytes()


def fit_boosting(model: Booster, sites: Sites) -> None:
    loss, reader, sketches = model._loss_name(), Reader(model), _core.Sketches()
    found = reader.survey(sites, _sketch)
    model._check_variety(any(varies for _, (_, varies) in found.values()))
    settings = make_settings(model, loss, reader.schema, reader.n_rows, reader.n_classes, False)
    share = model._validation_share(reader.n_rows) if settings.n_iter_no_change else None
    sizes = {}
    for rank, (census, (own, _)) in found.items():
        sketches.absorb(own, reader.schema.levels())
        rows = census.rows_of(reader.census.classes)
        sizes[rank] = rows, 0 * rows if share is None else held_sizes(rows, share)
    if share is not None and not any(held.any() for _, held in sizes.values()):
        raise no_rows_to_spare(reader.n_rows)
    with progress_bar(check.verbosity(model.verbose), type(model).__name__, "round") as progress:
        answers = sites.ask(_Job(reader, settings, sketches, sizes), progress)
    fitted = _core.BoostedModel.from_bytes(next(filter(None, answers)))
    model._state = Fitted(reader.schema, fitted, reader.classes)
