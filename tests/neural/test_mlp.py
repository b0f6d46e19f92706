"""The multilayer perceptron, against NumPy and numerical derivatives."""

import copy

import numpy as np
import pytest
import scipy.sparse
import scipy.special
from ironfit import MLPClassifier, MLPRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ACTIVATIONS = {
    "relu": lambda it: np.maximum(it, 0),
    "tanh": np.tanh,
    "logistic": scipy.special.expit,
    "identity": lambda it: it,
}
TRAIN_X, TEST_X, TRAIN_Y, TEST_Y = train_test_split(*load_digits(return_X_y=True), random_state=0)


def forward(layers, X, activation):
    for weights, biases in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        X = ACTIVATIONS[activation](X @ weights + biases)
    return X @ layers[-2] + layers[-1]


def layers_of(model):
    return [it for pair in zip(model.coefs_, model.intercepts_, strict=True) for it in pair]


def standard(values, weights):
    centred = values - np.average(values, 0, weights)
    return centred / np.sqrt(np.average(centred**2, 0, weights))


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_step_follows_the_numerical_gradient(activation, n_classes, is_sparse):
    random = np.random.default_rng(0)
    weights = random.uniform(0.5, 2, 50)
    X, y = (
        standard(random.standard_normal((50, 6)), weights),
        standard(random.standard_normal((50, 2)), weights),
    )
    if is_sparse:
        X = X * (np.arange(300).reshape(50, 6) % 7 == 0)
        X /= np.abs(X).max(axis=0)
    y, given = (
        np.arange(50) % n_classes if n_classes else y,
        scipy.sparse.csr_array(X) if is_sparse else X,
    )
    settings = {
        "solver": "sgd",
        "momentum": 0,
        "alpha": 0.7,
        "learning_rate_init": 1,
        "max_iter": 1,
        "warm_start": True,
        "random_state": 0,
    }
    model = (MLPClassifier if n_classes else MLPRegressor)((18, 3), activation, **settings).fit(
        given, y, weights
    )
    before, after = layers_of(model), layers_of(model.fit(given, y, weights))

    def objective():
        raw = forward(before, X, activation)
        raw = np.c_[np.zeros(50), raw] if n_classes == 2 else raw
        losses = (
            -scipy.special.log_softmax(raw, axis=1)[np.arange(50), y]
            if n_classes
            else 0.5 * ((raw - y) ** 2).sum(axis=1)
        )
        return np.average(losses, weights=weights) + 0.35 / weights.sum() * sum(
            (it**2).sum() for it in before[::2]
        )

    for old, new in zip(before, after, strict=True):
        for at in np.ndindex(old.shape):
            own, values = old[at], []
            for old[at] in own + 1e-7, own - 1e-7, own:
                values.append(objective())
            assert own - new[at] == pytest.approx(
                (values[0] - values[1]) / 2e-7, rel=1e-4, abs=3e-6
            )


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
def test_unscaled_data_trains_well_and_weights_are_in_its_units(solver):
    Z = np.random.default_rng(0).standard_normal((3_000, 3))
    X, y = Z * [1e-6, 1, 1e4] + [0, 2_000, 1.7e9], 3e5 + 1e4 * (Z[:, 0] * Z[:, 1] + Z[:, 2])
    model = MLPRegressor(
        solver=solver, learning_rate_init=0.01 if solver == "sgd" else 0.001, random_state=0
    ).fit(X[:2_000], y[:2_000])
    assert model.score(X[2_000:], y[2_000:]) > 0.98
    assert_allclose(forward(layers_of(model), X, "relu")[:, 0], model.predict(X), rtol=1e-6)


def test_adams_first_step_moves_each_weight_by_the_rate():
    X = standard(np.random.default_rng(0).standard_normal((60, 4)), None)
    still, moved = (
        MLPClassifier(5, "tanh", learning_rate_init=it, max_iter=1, random_state=0).fit(
            X, X[:, 0] > 0
        )
        for it in (1e-12, 0.1)
    )
    assert_allclose(np.abs(moved.coefs_[0] - still.coefs_[0]), 0.1, rtol=1e-2)


def test_early_stopping_restores_the_best_weights():
    y = np.where(np.arange(len(TRAIN_Y)) % 3, TRAIN_Y, TRAIN_Y[::-1])
    model = MLPClassifier(early_stopping=True, learning_rate_init=0.01, random_state=0).fit(
        TRAIN_X, y
    )
    best = min(
        zip(-np.array(model.validation_scores_), model.validation_loss_, range(200), strict=False)
    )[2]
    assert best + 1 < model.n_iter_ == len(model.loss_curve_) < 200
    assert_array_equal(
        copy.deepcopy(model).set_params(max_iter=best + 1).fit(TRAIN_X, y).predict_proba(TEST_X),
        model.predict_proba(TEST_X),
    )


@pytest.mark.parametrize("n_held", [36, 37, 38, 73])
def test_every_held_out_row_of_two_classes_is_scored(n_held):
    y = np.arange(2 * n_held) % 2
    for labels in (y, 1 - y):
        model = MLPClassifier(
            early_stopping=True, validation_fraction=0.5, learning_rate_init=0.1, random_state=0
        )
        assert model.fit(y[:, None], labels).best_validation_score_ == 1


def test_partial_fit_is_one_more_epoch_and_learns_from_single_rows():
    whole, parts = (
        MLPClassifier(max_iter=3, random_state=0).fit(TRAIN_X, TRAIN_Y),
        MLPClassifier(random_state=0),
    )
    for _ in range(3):
        parts.partial_fit(TRAIN_X, TRAIN_Y, range(10))
    assert_allclose(parts.loss_curve_, whole.loss_curve_, rtol=1e-5)
    online = MLPClassifier(32, learning_rate_init=0.003, random_state=0)
    for row, label in zip(TRAIN_X, TRAIN_Y, strict=True):
        online.partial_fit([row], [label], range(10))
    assert online.score(TEST_X, TEST_Y) > 0.88


def test_pretraining_lowers_each_layers_reconstruction_loss():
    model = MLPClassifier((40, 20), pretrain=True, learning_rate_init=0.005, random_state=0).fit(
        TRAIN_X, TRAIN_Y
    )
    assert [curve[-1] < 0.5 * curve[0] for curve in model.pretrain_loss_curves_] == [True, True]
    assert model.score(TEST_X, TEST_Y) > 0.95


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_pruning_four_fifths_and_retraining_loses_at_most_a_point(solver):
    model = MLPClassifier(solver=solver, warm_start=True, random_state=0).fit(TRAIN_X, TRAIN_Y)
    before = model.score(TEST_X, TEST_Y)
    zeros = [it == 0 for it in model.prune(0.8).coefs_]
    assert sum(it.sum() for it in zeros) == 0.8 * 7_400
    assert model.fit(TRAIN_X, TRAIN_Y).score(TEST_X, TEST_Y) >= before - 0.01
    assert not any(
        weights[was_zero].any() for weights, was_zero in zip(model.coefs_, zeros, strict=True)
    )


def test_dropout_resists_noisy_labels():
    y = np.where(np.arange(len(TRAIN_Y)) % 3, TRAIN_Y, TRAIN_Y[::-1])
    plain, dropped = (
        MLPClassifier(dropout=it, learning_rate_init=0.01, random_state=0).fit(TRAIN_X, y)
        for it in (0, 0.6)
    )
    assert dropped.score(TEST_X, TEST_Y) > plain.score(TEST_X, TEST_Y) + 0.1


def test_divergence_names_the_learning_rate():
    with pytest.raises(ValueError, match=r"diverged.*learning_rate_init.*50"):
        MLPRegressor(solver="sgd", learning_rate_init=50).fit(TRAIN_X, TRAIN_Y)


def line():
    X = np.random.default_rng(0).standard_normal((600, 4))
    return X, X @ [1, 2, 3, 4]


def test_an_odd_batch_or_a_column_of_rounding_does_not_spoil_a_network():
    X, y = line()
    X = np.c_[X, np.where(np.arange(600) % 2, 0.3, 0.1 + 0.2)]
    model = MLPRegressor(20, random_state=0).fit(X, y).partial_fit(X[:1], [9_999])
    assert model.score(np.c_[X[:, :4], np.full(600, 0.31)], y) > 0.98


def test_weights_stand_against_the_penalty_as_repeated_rows_do():
    (X, y), model = line(), MLPRegressor((), solver="lbfgs", alpha=100, tol=1e-9)
    weighted = model.fit(X, y, np.full(600, 10)).coefs_[0]
    assert_allclose(weighted, model.fit(np.tile(X, (10, 1)), np.tile(y, 10)).coefs_[0], rtol=1e-3)


def test_a_year_among_one_hot_columns_is_centred():
    random = np.random.default_rng(0)
    years = random.integers(2_000, 2_025, 600)
    X = scipy.sparse.csr_array(np.c_[years, np.eye(40)[random.integers(0, 40, 600)]])
    assert MLPClassifier(random_state=0).fit(X, years > 2_012).score(X, years > 2_012) > 0.98
