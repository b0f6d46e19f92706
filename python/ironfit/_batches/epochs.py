"""The perceptron and the multilayer perceptron: one pass to draw a sample, then one an epoch."""

from .._input import Samples, Stream
from .._linear.perceptron import Perceptron
from .._neural.mlp import Perceptrons
from .._neural.settings import read_design
from .reader import Reader
from .sample import Reservoir
from .sites import Site, Sites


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
    return sample, lambda: ((samples, False) for samples in reservoir.others(reader))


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
