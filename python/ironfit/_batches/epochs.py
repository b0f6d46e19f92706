"""The perceptron and the multilayer perceptron: one pass to draw a sample, then one an epoch."""

from collections.abc import Iterator

import numpy as np

from .._input import Samples, Stream
from .._linear.perceptron import Perceptron
from .._neural.mlp import Perceptrons
from .._neural.settings import read_design
from .reader import Reader
from .sample import Reservoir, count_values, shows_order, stack
from .sites import Site, Sites

#: Of rows that come in order, an epoch shuffles a fresh draw of about this many values.
SHUFFLED_VALUES = 1 << 24


def _draw(reader: Reader, site: Site) -> Reservoir:
    reservoir = Reservoir(site, 1)
    for samples in reader.first_pass(site):
        reservoir.add(samples, reader)
    return reservoir


def _divide(reader: Reader, site: Sites) -> tuple[Samples, Stream | None]:
    """A sample of the one site's rows, and a function that goes through the others, if any."""
    _, reservoir = reader.survey(site, _draw)[0]
    sample = reservoir.finish(reader)
    if len(sample.targets) == reader.n_rows:
        return sample, None
    if not shows_order(sample, reader.classifies):
        return sample, lambda: ((samples, False) for samples in reservoir.others(reader))
    # Steps on sorted rows would forget each class while they learn the next.
    row_size = 2 + count_values(sample) / len(sample.targets)
    share, random = SHUFFLED_VALUES / row_size / reader.n_rows, np.random.default_rng([1, 1])

    def shuffled() -> Iterator[tuple[Samples, bool]]:
        drawn = (it.take(random.random(len(it.targets)) < share) for it in reservoir.others(reader))
        # Each batch is let go once its drawn rows are copied.
        samples = stack([stack([it]) for it in drawn])
        if len(samples.targets):
            yield samples, False

    return sample, shuffled


def fit_perceptron(model: Perceptron, site: Sites) -> None:
    reader, run = Reader(model), model._run(model.tol or 0, model.max_iter)
    sample, further = _divide(reader, site)
    model._learn(reader.schema, (sample, reader.census.classes), run, None, further)


def fit_network(model: Perceptrons, site: Sites) -> None:
    if read_design(model).solver == "lbfgs":
        raise ValueError("solver='lbfgs' needs all the rows in memory. Use 'adam' or 'sgd'.")
    reader = Reader(model)
    sample, further = _divide(reader, site)
    model._train(reader.schema, sample, reader.classes, None, False, further)
