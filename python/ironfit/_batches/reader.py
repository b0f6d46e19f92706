"""Turns batches into samples. The first pass also learns the columns and the classes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from .._input import (
    Samples,
    Schema,
    Source,
    has_target_axis,
    open_source,
    read_labels,
    read_numeric,
    read_outputs,
    read_weights,
)
from .._input.samples import (
    WeightlessError,
    renumber,
    require_two_classes,
    stream_classes,
    weigh_classes,
)
from .._input.targets import class_weights, read_numbers
from .._types import Array, Floats
from .census import Census
from .sites import Batch, Site, Sites

_CHANGED = (
    "The batches gave {} rows in the first pass, and {} in a later one. The function must return "
    "a fresh iterator of the same rows each time."
)


@contextmanager
def _reading(batch: Batch) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        error.add_note(f"This was in {batch.place}.")
        raise


@contextmanager
def without_pipelines() -> Iterator[None]:
    """Errors that advise a pipeline get the remedy that works on batches."""
    try:
        yield
    except ValueError as error:
        if "make_pipeline(" in str(error):
            error.add_note(
                "A pipeline cannot be fitted in parts. Fit the TableEncoder on a sample, and "
                "transform each batch or partition with it."
            )
        raise


class Reader:
    """Its `schema` and `census` grow during the first pass, and are settled by `survey`."""

    def __init__(self, model: Any) -> None:
        #: Without its fit, which need not travel.
        self.model = clone(model)
        self.classifies = is_classifier(model)
        self.schema, self.census = Schema(None, []), Census.empty()
        self.n_targets, self.had_target_axis = 0, False
        #: What `class_weight="balanced"` comes to, once every class is counted.
        self.balance: Floats | None = None

    @property
    def classes(self) -> Array | None:
        return self.census.classes if self.classifies else None

    @property
    def n_classes(self) -> int:
        return len(self.census.classes) if self.classifies else 0

    @property
    def n_rows(self) -> int:
        """Those of positive weight."""
        return int(self.census.rows.sum())

    def _class_weight(self) -> Any:
        return self.model.class_weight

    def _open(self, X: Any) -> Source:
        source: Source = getattr(self.model, "_open", open_source)(X)
        return source

    def _widen(self, X: Any, source: Source) -> None:
        known = self.schema if self.schema.fields else None
        if hasattr(self.model, "_categorical"):
            listed = self.model._categorical(len(self.schema.fields) or source.shape[1])
            self.schema = (
                known.extended(source, listed, self.model)
                if known
                else Schema.learn(source, listed, is_whole=False)[0]
            )
        elif known is None:
            self.schema = read_numeric(X, getattr(self.model, "fit_intercept", True), self.model)[0]

    def _read(self, source: Source, batch: Batch) -> tuple[Samples, Array | None]:
        """The rows of positive weight, and the labels that their targets number."""
        n_rows, labels = source.shape[0], None
        if self.classifies:
            labels, targets = read_labels(batch.y, n_rows)
        elif self.model.__sklearn_tags__().target_tags.multi_output:
            targets = read_outputs(batch.y, n_rows)
            self.n_targets = self.n_targets or targets.shape[1]
            if targets.shape[1] != self.n_targets:
                raise ValueError("y must have the same number of columns in every batch.")
        else:
            targets = read_numbers(batch.y, n_rows)
        table, weights = self.schema.encode(source, self.model), read_weights(batch.weights, n_rows)
        samples = Samples(table, None, np.ascontiguousarray(targets, np.float64), weights)
        if labels is not None and isinstance(by_class := self._class_weight(), Mapping):
            by_class = stream_classes(None, labels, dict(by_class))[1]
            samples = weigh_classes(samples, class_weights(by_class, labels, targets, None))
        try:
            return samples.positive(), labels
        except WeightlessError:
            # Other batches may have weight.
            return samples.take(np.zeros(n_rows, bool)), labels

    def first_pass(self, site: Site) -> Iterator[Samples]:
        """Each batch, in terms of the schema and the classes as they stand when it is yielded."""
        for batch in site.batches():
            with _reading(batch):
                source = self._open(batch.X)
                self._widen(batch.X, source)
                samples, labels = self._read(source, batch)
                if not self.n_rows:
                    self.had_target_axis = not self.classifies and has_target_axis(batch.y)
                self.census = self.census.plus(Census.of(samples, labels))
            if len(samples.targets):
                yield self.numbered(samples, labels)
        site.kept["n_rows"] = self.n_rows

    def numbered(self, samples: Samples, labels: Array | None) -> Samples:
        """With targets that number the classes rather than `labels`, and balanced if need be."""
        if labels is None:
            return samples
        if not np.array_equal(labels, classes := self.census.classes):
            samples = renumber(samples, labels, classes, "y")
        return weigh_classes(samples, self.balance)

    def read_all(self, site: Site) -> Iterator[Samples]:
        for batch in site.batches():
            samples, labels = self._read(self._open(batch.X), batch)
            if len(samples.targets):
                yield self.numbered(samples, labels)

    def later_pass(self, site: Site) -> Iterator[Samples]:
        """Fails unless there are as many rows as in the first."""
        n_rows, expected = 0, site.kept["n_rows"]
        for samples in self.read_all(site):
            n_rows += len(samples.targets)
            if n_rows > expected:
                raise ValueError(_CHANGED.format(expected, "more"))
            yield samples
        if n_rows < expected:
            raise ValueError(_CHANGED.format(expected, n_rows))

    def _find_schema(self, is_thorough: bool, site: Site) -> Schema | None:
        for batch in site.batches():
            self._widen(batch.X, self._open(batch.X))
            if not is_thorough:
                break
        return self.schema if self.schema.fields else None

    def _agree_on_schema(self, sites: Sites) -> None:
        if first := next(filter(None, sites.ask(partial(self._find_schema, False))), None):
            self.schema = first
            if first.open_fields():
                found = filter(None, sites.ask(partial(self._find_schema, True)))
                self.schema = reduce(Schema.joined, found)

    def _summarise[Summary](
        self, task: Callable[[Reader, Site], Summary], site: Site
    ) -> tuple[Reader, Summary]:
        return self, task(self, site)

    def survey[Summary](
        self, sites: Sites, task: Callable[[Reader, Site], Summary]
    ) -> dict[int, tuple[Census, Summary]]:
        """Runs a task that makes the first pass, and settles the schema and the classes.

        It returns, by rank, what each site with rows has found. Several sites hold their rows in
        memory, and agree on the schema beforehand so that their summaries merge.
        """
        if len(sites) > 1:
            self._agree_on_schema(sites)
        answers = sites.ask(partial(self._summarise, task))
        found = {rank: (it.census, own) for rank, (it, own) in enumerate(answers) if it.n_rows}
        if not found:
            raise ValueError("There is no row of positive weight to learn from.")
        first = answers[min(found)][0]
        self.schema = first.schema
        self.census = reduce(Census.plus, (it.census for it, _ in answers))
        self.n_targets, self.had_target_axis = first.n_targets, first.had_target_axis
        self.schema.warn_of_identifiers(self.n_rows)
        if self.classifies:
            census, given = self.census, self._class_weight()
            by_class = class_weights(
                given, census.labels, np.arange(len(census.labels)), census.weights
            )
            if by_class is not None and not isinstance(given, Mapping):
                self.balance = by_class[census.rows > 0]
            require_two_classes(census.classes)
        return found
