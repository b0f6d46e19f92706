"""Naive Bayes, from one pass."""

from functools import reduce

from .._bayes.base import Naive
from .._bayes.statistics import Statistics
from .census import places
from .reader import Reader
from .sites import Site, Sites


def _tally(reader: Reader, site: Site) -> Statistics | None:
    found, before = None, None
    for samples in reader.first_pass(site):
        earlier, classes = None, reader.census.classes
        if found and before:
            earlier = before[0], found.among(places(before[1], classes), len(classes))
        found = reader.model._gather(reader.schema, samples, len(classes), earlier)
        before = reader.schema, classes
    return found


def fit_bayes(model: Naive, sites: Sites) -> None:
    reader = Reader(model)
    answers = reader.survey(sites, _tally).values()
    classes = reader.census.classes
    parts = (it.among(places(own.classes, classes), len(classes)) for own, it in answers if it)
    found = reduce(Statistics.plus, parts)
    if reader.balance is not None:
        found = found.weighted(reader.balance)
    model._keep(reader.schema, classes, found)
