"""A Bayesian network over discrete variables."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils import Tags

from .. import _core
from .. import _params as check
from .._base import Estimator, Fitted, extra
from .._input import Schema, read_weights, weighted_samples
from .._iteration import Run, check_endings, limits, showing
from .._types import Array, Floats
from .distribution import Distribution
from .structure import graphviz, is_list, locate, name_edges, read_acyclic, read_structure
from .variables import (
    Variables,
    column_names,
    given_field,
    learn_schema,
    open_rows,
    without_absent_states,
)

#: Published tables are rounded, often to three decimals.
_ROUNDING = 0.005
#: The most that every supported NumPy allows.
_MAX_AXES = 32


def _read_table(name: Any, table: Any) -> Floats:
    try:
        numbers = np.array(table, np.float64, ndmin=1)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The table of {name!r} must be an array of numbers.") from error
    totals = numbers.sum(axis=-1, keepdims=True)
    if not ((numbers >= 0).all() and (abs(totals - 1) <= _ROUNDING).all()):
        raise ValueError(
            f"The table of {name!r} must hold probabilities that sum to one along its last axis."
        )
    shares: Floats = numbers / totals
    return shares


def _variables(fitted: Fitted[_core.NetworkModel]) -> Variables:
    if "variables" not in fitted.cache:
        fitted.cache["variables"] = Variables(fitted.schema)
    variables: Variables = fitted.cache["variables"]
    return variables


class BayesianNetwork(DensityMixin, Estimator[_core.NetworkModel]):
    """A joint distribution of discrete variables: a table for each, given its parents in a graph.

    Every column is a variable, and its distinct values are its states. Values may be missing.

    Parameters
    ----------
    edges : list of (parent, child) or None, default=None
        The graph. By default it is learned.
    structure : "hill-climbing" or "chow-liu", default="hill-climbing"
        How to learn it: by a search among all graphs, or as the likeliest tree.
    scoring : "bic" or "bdeu", default="bic"
        What hill climbing raises.
    equivalent_sample_size : float, default=10.0
        The weight of BDeu's prior.
    max_parents : int or None, default=None
    required_edges, forbidden_edges : list of (parent, child) or None, default=None
        Rules for hill climbing.
    alpha : float, default=1.0
        The Dirichlet prior's count in every cell of every table. Zero gives maximum likelihood.
    max_iter, tol : int and float, default=200 and 1e-5
        With missing values, EM runs until no expected count moves by `tol` of all the rows.
    n_jobs : int or None, default=None
    verbose : int, default=0

    Examples
    --------
    >>> from ironfit import BayesianNetwork
    >>> network = BayesianNetwork.from_tables(
    ...     {"rain": [0.8, 0.2], "wet": [[0.9, 0.1], [0.1, 0.9]]}, [("rain", "wet")]
    ... )
    >>> round(network.query("rain", {"wet": 1})[1], 3)
    0.692
    """

    _model_class = _core.NetworkModel
    n_iter_ = extra("n_iter", "The rounds of EM, which are none if no value was missing.")

    def __init__(
        self,
        edges: Any = None,
        *,
        structure: str = "hill-climbing",
        scoring: str = "bic",
        equivalent_sample_size: float = 10.0,
        max_parents: int | None = None,
        required_edges: Any = None,
        forbidden_edges: Any = None,
        alpha: float = 1.0,
        max_iter: int = 200,
        tol: float = 1e-5,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    @classmethod
    def from_tables(
        cls, tables: Mapping[Any, Any], edges: Any = (), states: Mapping[Any, Any] | None = None
    ) -> Self:
        """A network that needs no fit.

        A variable's table has an axis for each parent, in the order of `edges`, and then its own.
        `states` names the positions on a variable's axis, which are otherwise 0, 1, 2 and so on.
        """
        keys = list(tables) if isinstance(tables, Mapping) else []
        if not keys or not all(isinstance(it, str) or check.is_integer(it) for it in keys):
            raise TypeError("tables must be a dict from names, text or integers, to arrays.")
        if not isinstance(states, Mapping | None):
            raise TypeError("states must be a dict from names to lists of states.")
        names = [str(it) if isinstance(it, str) else int(it) for it in keys]
        places = {name: at for at, name in enumerate(names)}
        arrays = [_read_table(name, table) for name, table in tables.items()]
        listed = {locate(places, name, "states"): it for name, it in (states or {}).items()}
        fields = [
            given_field(name, listed.get(at, range(arrays[at].shape[-1])))
            for name, at in places.items()
        ]
        parents, variables = read_acyclic(edges, names, "edges"), []
        for at, (array, own) in enumerate(zip(arrays, parents, strict=True)):
            shape = tuple(fields[it].n_levels for it in [*own, at])
            if array.shape != shape:
                raise ValueError(
                    f"The table of {names[at]!r} has shape {array.shape}, but needs {shape}: an "
                    f"axis for each of {[names[it] for it in [*own, at]]}."
                )
            variables.append((shape[-1], own, array.ravel()))
        network = cls(name_edges(parents, names))
        network._state = Fitted(Schema(names, [*fields]), _core.NetworkModel(variables))
        return network

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the tables, and the edges unless they were given. `y` is ignored."""
        alpha = check.real("alpha", self.alpha, "[0, 1e100]")
        run = Run(False, *limits(self.tol, self.max_iter), check.jobs(self.n_jobs))
        source = open_rows(X)
        n_rows, weights = source.shape[0], read_weights(sample_weight, source.shape[0])
        schema, table = learn_schema(source)
        samples = weighted_samples(table, np.zeros(n_rows), weights)
        if samples.rows is not None:
            schema, table = without_absent_states(schema, table, samples.rows)
            samples = samples._replace(table=table)
        structure = read_structure(self, column_names(schema))
        with showing(run, self.verbose, type(self).__name__) as run:
            model, ending = _core.fit_network(samples, schema.levels(), structure, alpha, run)
        check_endings(type(self).__name__, [ending], "Columns that are mostly missing slow EM.")
        self._state = Fitted(schema, model, extras={"n_iter": ending[0]})
        return self

    def query(self, variables: Any, evidence: Mapping[Any, Any] | None = None) -> Distribution:
        """The exact joint distribution of one variable or a list, given the states of others.

        A missing value in `evidence` says nothing.
        """
        fitted = self._fitted
        known = _variables(fitted)
        listed = variables if is_list(variables) else [variables]
        asked = [locate(known.places, name, "variables") for name in listed]
        if not 1 <= len(asked) <= _MAX_AXES:
            raise ValueError(f"variables must list from 1 to {_MAX_AXES} names.")
        if evidence is not None and not hasattr(evidence, "items"):
            raise TypeError("evidence must be a dict from variables to their states.")
        given = []
        for name, state in () if evidence is None else evidence.items():
            variable = locate(known.places, name, "evidence")
            if (code := known.code(variable, state)) is not None:
                given.append((variable, code))
        chances = fitted.model.query(asked, given, check.jobs(self.n_jobs))
        states = [known.states[at] for at in asked]
        names = [known.names[at] for at in asked]
        return Distribution(names, states, chances.reshape([len(it) for it in states]))

    def score_samples(self, X: Any) -> Floats:
        """The log-likelihood of each row. Missing and unseen values are summed out."""
        fitted = self._fitted
        table = fitted.schema.encode(open_rows(X), self)
        return fitted.model.log_likelihoods(table, check.jobs(self.n_jobs))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of a row. `y` is ignored."""
        scores = self.score_samples(X)
        # An impossible row of weight zero must not count.
        kept = weighted_samples((None, None), scores, read_weights(sample_weight, len(scores)))
        return float(np.average(kept.targets, weights=kept.weights))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> dict[Any, Array]:
        """Independent rows, as a dict of columns, which `fit` and any data frame accept."""
        fitted, n_samples = self._fitted, check.integer("n_samples", n_samples, 1, 2**31 - 1)
        known = _variables(fitted)
        codes = fitted.model.sample(n_samples, check.seed(random_state), check.jobs(self.n_jobs))
        return {name: known.values(at, codes[at]) for name, at in known.places.items()}

    def to_graphviz(self) -> str:
        """The graph in Graphviz's DOT language."""
        return graphviz(self._fitted.model.parents, column_names(self._fitted.schema))

    @property
    def edges_(self) -> list[tuple[Any, Any]]:
        """The (parent, child) pairs. A child's parents are in the order of its table's axes."""
        return name_edges(self._fitted.model.parents, column_names(self._fitted.schema))

    @property
    def states_(self) -> dict[Any, tuple[Any, ...]]:
        """Each variable's states, in the order of its axis."""
        known = _variables(self._fitted)
        return dict(zip(known.names, known.states, strict=True))

    @property
    def tables_(self) -> dict[Any, Floats]:
        """Each variable's probabilities, with an axis for each parent and then its own."""
        model, names = self._fitted.model, column_names(self._fitted.schema)
        sizes = dict(model.columns[1])
        return {
            names[at]: table.reshape([sizes[it] for it in [*parents, at]])
            for at, (table, parents) in enumerate(zip(model.tables(), model.parents, strict=True))
        }
