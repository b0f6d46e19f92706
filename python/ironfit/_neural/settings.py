"""A network's parameters, checked, as the core takes them."""

from typing import Any, NamedTuple

import numpy as np

from .. import _params as check

PARAMETERS = """hidden_layer_sizes : int or list of int, default=(100,)
    activation : "relu", "tanh", "logistic" or "identity", default="relu"
    solver : "adam", "sgd" or "lbfgs", default="adam"
    alpha : float, default=1e-4
        Half of this times the standardised weights' squares is added to each batch's summed loss.
    batch_size : int or "auto", default="auto"
        "auto" is 200.
    learning_rate : "constant", "invscaling" or "adaptive", default="constant"
        For "sgd".
    power_t, momentum, nesterovs_momentum : float, float and bool, default=0.5, 0.9 and True
        For "sgd".
    learning_rate_init : float, default=0.001
    max_iter : int, default=200
        Epochs, or iterations of L-BFGS.
    tol, n_iter_no_change : float and int, default=1e-4 and 10
        It ends after more than this many epochs without this gain in loss.
    early_stopping : bool, default=False
        Whether to hold out `validation_fraction` of the rows, and keep the weights that score best
        on them.
    validation_fraction : float, default=0.1
    dropout : float, default=0.0
        The share of hidden units that each row goes without in training.
    pretrain : bool, default=False
        Whether each hidden layer starts from 20 epochs as an autoencoder of the one below.
    warm_start, shuffle : bool, default=False and True
    beta_1, beta_2, epsilon : float, default=0.9, 0.999 and 1e-8
        For "adam".
    random_state : int, generator or None, default=None
    n_jobs : int or None, default=None
    verbose : int, default=0"""


class Design(NamedTuple):
    hidden: list[int]
    activation: str
    solver: str
    schedule: str
    rate: float
    power: float
    momentum: float
    looks_ahead: bool
    decays: tuple[float, float]
    epsilon: float
    alpha: float
    dropout: float
    batch_size: int
    shuffles: bool
    pretrains: bool
    patience: int
    seed: int


def read_design(model: Any) -> Design:
    sizes, is_auto = (
        model.hidden_layer_sizes,
        isinstance(model.batch_size, str) and model.batch_size == "auto",
    )
    solver = check.choice("solver", model.solver, ("adam", "sgd", "lbfgs"))
    schedule = check.choice(
        "learning_rate", model.learning_rate, ("constant", "invscaling", "adaptive")
    )
    design = Design(
        hidden=[
            check.integer("hidden_layer_sizes", it, 1, 2**31)
            for it in (sizes if np.iterable(sizes) else [sizes])
        ],
        activation=check.choice(
            "activation", model.activation, ("relu", "tanh", "logistic", "identity")
        ),
        solver=solver,
        schedule=schedule if solver == "sgd" else "constant",
        rate=check.real("learning_rate_init", model.learning_rate_init, "(0, inf)"),
        power=check.real("power_t", model.power_t, "[0, inf)"),
        momentum=check.real("momentum", model.momentum, "[0, 1]"),
        looks_ahead=check.flag("nesterovs_momentum", model.nesterovs_momentum),
        decays=(
            check.real("beta_1", model.beta_1, "[0, 0.9999999]"),
            check.real("beta_2", model.beta_2, "[0, 0.9999999]"),
        ),
        epsilon=check.real("epsilon", model.epsilon, "(0, inf)"),
        alpha=check.real("alpha", model.alpha, "[0, 1e30]"),
        dropout=check.real("dropout", model.dropout, "[0, 0.99]"),
        batch_size=200 if is_auto else check.integer("batch_size", model.batch_size, 1),
        shuffles=check.flag("shuffle", model.shuffle),
        pretrains=check.flag("pretrain", model.pretrain),
        patience=check.integer(
            "n_iter_no_change",
            min(model.n_iter_no_change, 2**60)
            if model.n_iter_no_change == np.inf
            else model.n_iter_no_change,
            1,
        ),
        seed=check.seed(model.random_state),
    )
    if solver == "lbfgs" and (design.dropout or model.early_stopping):
        raise check.ParameterError("dropout and early_stopping need solver='adam' or 'sgd'.")
    return design
