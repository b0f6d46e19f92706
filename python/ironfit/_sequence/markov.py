"""What hidden Markov models share: parameters that can be set by hand, fitting and inference."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags

from .. import _core
from .. import _params as check
from .._base import Estimator, Fitted, extra
from .._input import Schema, Table, open_source, read_numeric
from .._iteration import Run, showing
from .._messages import warn
from .._types import Array, Floats
from .observations import Observations, as_table, read_lengths, read_observations, read_states

PARAMETERS = """startprob_prior, transmat_prior : float or array, default=1.0
        Dirichlet priors. Each adds one less than itself to the expected counts.
    algorithm : "viterbi" or "map", default="viterbi"
        Whether `predict` gives the most probable path, or each step's most probable state.
    n_iter : int, default=1000
        The most rounds of Baum-Welch.
    tol : float, default=0.01
        A fit stops when a round gains less log likelihood. With -inf it runs all `n_iter`.
    n_init : int, default=1
        How many random starts are fitted. The most likely result is kept.
    params, init_params : str
        The first letters of the attributes that `fit` learns, and of those that it starts afresh.
        The others start from their present values.
    implementation : "log" or "scaling", default="log"
        Accepted for hmmlearn's sake. Each sequence gets the quicker one that is exact for it.
    random_state : int, generator or None, default=None
    n_jobs : int or None, default=None
    verbose : int, default=0"""


class Part(NamedTuple):
    given: Floats | None
    is_fixed: bool
    added: Floats


class Training(NamedTuple):
    n_states: int
    parts: list[Part]
    emissions: int | tuple[str, float]
    n_init: int
    seed: int
    tol: float
    n_iter: int
    n_jobs: int | None


class Monitor(NamedTuple):
    #: The log likelihood before each round.
    history: Floats
    iter: int
    converged: bool


def as_floats(name: str, value: Any) -> Floats:
    try:
        values = np.array(value, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from error
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return values


def require_shape(name: str, values: Floats, shape: tuple[int, ...]) -> None:
    if values.shape != shape or not values.size:
        raise ValueError(f"{name} must have the shape {shape}, but it has {values.shape}.")


def probabilities(name: str, values: Floats, shape: tuple[int, ...]) -> Floats:
    """Rows that were rounded, as to float32, are made to add up to one."""
    require_shape(name, values, shape)
    totals = values.sum(axis=-1, keepdims=True)
    if (values < 0).any() or (np.abs(totals - 1) > 1e-5).any():
        raise ValueError(f"Each row of {name} must be probabilities that add up to 1.")
    exact: Floats = values / np.where(np.abs(totals - 1) > 1e-12, totals, 1)
    return exact


def parameter(name: str, doc: str) -> Any:
    """A fitted attribute that can also be assigned."""

    def read(self: MarkovModel) -> Floats:
        values = self._public(name, self._present(name)).view()
        # A change in place would never reach the model.
        values.flags.writeable = False
        return values

    def write(self: MarkovModel, value: Any) -> None:
        self._assigned = self._assigned | {name: as_floats(name, value)}

    return property(read, write, doc=doc)


class MarkovModel(Estimator[_core.HmmModel]):
    _model_class = _core.HmmModel
    #: The attributes that make up a model, in the core's order.
    _names: ClassVar[tuple[str, ...]]
    #: What was set by hand and is not yet part of the fitted state. It is replaced, never changed.
    _assigned: dict[str, Floats] = {}  # noqa: RUF012

    startprob_ = parameter("startprob_", "The probability of each state at the first step.")
    transmat_ = parameter("transmat_", "The probability of going from each row to each column.")
    n_iter_ = extra("n_iter")

    def _unflatten(self, name: str, values: Floats, model: _core.HmmModel) -> Floats:
        """One of the core's parameters, in a shape that could be assigned."""
        return values if name == "startprob_" else values.reshape(model.n_states, -1)

    def _public(self, name: str, values: Floats) -> Floats:
        return values

    def _checked(self, name: str, values: Floats, n_states: int, n_columns: int) -> Floats:
        """An attribute in the core's form."""
        return probabilities(name, values, (n_states,) * (1 if name == "startprob_" else 2))

    def _emission_settings(
        self, given: dict[str, Floats], data: Observations
    ) -> tuple[int | tuple[str, float], tuple[int, ...]]:
        """What the core needs to know of the emissions, and the shape of their prior."""
        raise NotImplementedError

    def _build(self, values: list[Floats]) -> _core.HmmModel:
        raise NotImplementedError

    def _n_columns(self) -> int:
        """How many columns the present attributes describe."""
        raise NotImplementedError

    def _count_emission_parameters(self) -> int:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return all(map(self._has, self._names))

    def _has(self, name: str) -> bool:
        return name in self._assigned or "_state" in self.__dict__

    def _present(self, name: str) -> Floats:
        if (values := self._assigned.get(name)) is not None:
            return values
        model = super()._fitted.model
        return self._unflatten(name, model.parameter(self._names.index(name)), model)

    def _n_states(self) -> int:
        return check.integer("n_components", self.n_components, 1, _core.MAX_STATES)

    @property
    def _fitted(self) -> Fitted[_core.HmmModel]:
        if not self._assigned:
            return super()._fitted
        if absent := [name for name in self._names if not self._has(name)]:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call 'fit', or also set "
                f"{', '.join(absent)}."
            )
        sizes = self._n_states(), self._n_columns()
        model = self._build(
            [self._checked(it, self._present(it), *sizes).ravel() for it in self._names]
        )
        earlier = self.__dict__.get("_state")
        if earlier and len(earlier.schema.fields) == sizes[1]:
            self._keep(Fitted(earlier.schema, model, None, earlier.extras))
        else:
            self._keep(Fitted(Schema.outline(open_source(np.empty((1, sizes[1])))), model))
        return self._state

    def _keep(self, fitted: Fitted[_core.HmmModel]) -> None:
        self._state = fitted
        self.__dict__.pop("_assigned", None)

    def _restore(self, fitted: dict[str, Any]) -> None:
        super()._restore(fitted)
        if self._state.model.n_parameters != len(self._names):
            raise ValueError("The saved model is damaged: its emissions are of another kind.")

    def _letters(self, parameter: str) -> str:
        letters, allowed = getattr(self, parameter), "".join(name[0] for name in self._names)
        if not isinstance(letters, str) or set(letters) - set(allowed):
            raise check.ParameterError.expected(parameter, f"letters from {allowed!r}", letters)
        return letters

    def _prior_counts(self, name: str, shape: tuple[int, ...]) -> Floats:
        """What an attribute's prior adds to its counts, or nothing."""
        prior = as_floats(f"{name}prior", getattr(self, f"{name}prior", 1))
        if (prior == 1).all():
            return np.empty(0)
        if (prior <= 0).any() or (prior > 1e100).any():
            raise check.ParameterError.expected(f"{name}prior", "in (0, 1e100]", prior.tolist())
        try:
            return np.broadcast_to(prior - 1, shape).flatten()
        except ValueError:
            what = f"a number or an array of shape {shape}"
            raise check.ParameterError.expected(f"{name}prior", what, prior.tolist()) from None

    def _training(self, data: Observations, n_columns: int) -> Training:
        n_states, learnt, fresh = self._n_states(), *map(self._letters, ("params", "init_params"))
        check.choice("implementation", self.implementation, ("log", "scaling"))
        self._algorithm(None)
        given = {}
        for name in self._names:
            if name[0] not in fresh and self._has(name):
                given[name] = self._checked(name, self._present(name), n_states, n_columns)
            elif name in self._assigned:
                warn(f"fit replaces the {name} that was set, since init_params has {name[0]!r}.")
        emissions, shape = self._emission_settings(given, data)
        shapes = {"startprob_": (n_states,), "transmat_": (n_states, n_states)}
        parts = [
            Part(
                given[name].ravel() if name in given else None,
                name[0] not in learnt,
                self._prior_counts(name, shapes.get(name, shape)),
            )
            for name in self._names
        ]
        return Training(
            n_states,
            parts,
            emissions,
            check.integer("n_init", self.n_init, 1),
            check.seed(self.random_state),
            check.real("tol", self.tol, "[-inf, inf)"),
            check.integer("n_iter", self.n_iter, 1),
            check.jobs(self.n_jobs),
        )

    def _read_training(self, X: Any) -> tuple[Schema, Table, int]:
        return read_numeric(as_table(X), False, self)

    def fit(self, X: Any, lengths: Any = None, *, states: Any = None) -> Self:
        """Learn by Baum-Welch.

        X has a row for each step, with NaN where a value is missing. `lengths` divides the rows
        into sequences. `states` gives each step's state where it is known, and -1 elsewhere.
        """
        schema, table, n_rows = self._read_training(X)
        data, title = Observations(table, read_lengths(lengths, n_rows)), type(self).__name__
        training = self._training(data, len(schema.fields))
        known = read_states(states, n_rows, training.n_states)
        with showing(Run(False, 0, 0, None), self.verbose, title) as run:
            model, history, converged = _core.fit_hmm(data, known, training, run.progress)
        if not converged and training.tol > -np.inf:
            warn(
                f"{title} did not converge within n_iter={training.n_iter}. Many states, or states "
                "that look alike, need more. Raise n_iter or tol.",
                ConvergenceWarning,
            )
        extras = {"n_iter": len(history), "history": history, "converged": converged}
        self._keep(Fitted(schema, model, None, extras))
        return self

    @property
    def monitor_(self) -> Monitor:
        """The course of the fit that was kept."""
        n_iter, extras = self.n_iter_, self._fitted.extras
        return Monitor(extras["history"], n_iter, extras["converged"])

    def _read(self, X: Any, lengths: Any) -> tuple[_core.HmmModel, Observations, int | None]:
        fitted = self._fitted
        data = read_observations(X, lengths, fitted.schema, self)
        return fitted.model, data, check.jobs(self.n_jobs)

    def _algorithm(self, algorithm: str | None) -> str:
        chosen = self.algorithm if algorithm is None else algorithm
        return check.choice("algorithm", chosen, ("viterbi", "map"))

    def score(self, X: Any, lengths: Any = None) -> float:
        """The log likelihood of all the sequences."""
        model, data, n_jobs = self._read(X, lengths)
        return model.score(data, n_jobs)

    def score_samples(self, X: Any, lengths: Any = None) -> tuple[float, Floats]:
        """`score` and `predict_proba`, at the cost of the latter."""
        model, data, n_jobs = self._read(X, lengths)
        score, marginals = model.marginals(data, n_jobs)
        return score, marginals.reshape(-1, model.n_states)

    def predict_proba(self, X: Any, lengths: Any = None) -> Floats:
        """The probability of each state at each step, given the whole sequence."""
        return self.score_samples(X, lengths)[1]

    def decode(
        self, X: Any, lengths: Any = None, algorithm: str | None = None
    ) -> tuple[float, Array]:
        """A score and each step's state.

        With "viterbi" the score is the log probability of X and that path. With "map" it is the
        expected number of right states.
        """
        if self._algorithm(algorithm) == "map":
            marginals = self.predict_proba(X, lengths)
            return float(marginals.max(axis=1).sum()), marginals.argmax(axis=1)
        model, data, n_jobs = self._read(X, lengths)
        score, states = model.decode(data, n_jobs)
        return score, states.astype(np.intp)

    def predict(self, X: Any, lengths: Any = None) -> Array:
        """Each step's state, by `algorithm`."""
        return self.decode(X, lengths)[1]

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[Array, Array]:
        """One random sequence and its states, of which `currstate` can fix the first."""
        model, n_steps = self._fitted.model, check.integer("n_samples", n_samples, 1)
        if currstate is not None:
            currstate = check.integer("currstate", currstate, 0, model.n_states - 1)
        seed = check.seed(self.random_state if random_state is None else random_state)
        values, states = model.sample(n_steps, currstate, seed)
        return values.reshape(n_steps, -1), states.astype(np.intp)

    def get_stationary_distribution(self) -> Floats:
        """Probabilities of the states that a step leaves unchanged."""
        n_states = self._fitted.model.n_states
        equations = np.vstack([self.transmat_.T - np.eye(n_states), np.ones(n_states)])
        shares = np.linalg.lstsq(equations, np.eye(n_states + 1)[-1], rcond=None)[0].clip(0)
        stationary: Floats = shares / shares.sum()
        return stationary

    def _count_parameters(self) -> int:
        return self._fitted.model.n_states**2 - 1 + self._count_emission_parameters()

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Akaike's information criterion. Less is better."""
        return 2 * (self._count_parameters() - self.score(X, lengths))

    def bic(self, X: Any, lengths: Any = None) -> float:
        """The Bayesian information criterion. Less is better."""
        model, data, n_jobs = self._read(X, lengths)
        penalty = self._count_parameters() * float(np.log(data.lengths.sum()))
        return penalty - 2 * model.score(data, n_jobs)
