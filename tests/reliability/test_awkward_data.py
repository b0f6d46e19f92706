"""Whatever the data, a call gives a finite result or says why it cannot."""

import pickle

import awkward
import ironfit
import numpy as np
import pytest
from awkward import assert_finite, assert_probabilities, refusable
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils import get_tags

REASONS = "|".join(
    [
        # Magnitudes
        "Rescale (it|X)",
        "infinity or a value beyond",
        "give a number within",
        "overflows",
        "Training diverged",
        "far from any in training",
        # Too little to learn from
        "only one class",
        "weight is zero",
        "n_samples ?=",
        "members in each class",
        "no split with weighted rows",
        "no tokens",
        "Every value of X is missing",
        "has 0 states",
        "no better than a guess",
        # What the chosen options rule out
        "needs .*positive value",
        "sigma must not be zero",
    ]
)
KERNELS = {"kernel": ["rbf", "linear", "poly", "sigmoid"]}
TREES = {"max_features": [None, 1], "ccp_alpha": [0.0, 0.01]}
SPREADS = {"criterion": ["squared_error", "absolute_error"]}
IMPURITIES = {"criterion": ["gini", "entropy"]}
NEIGHBOURS = {
    "n_neighbors": [1, 3],
    "weights": ["uniform", "distance"],
    "metric": ["euclidean", "manhattan", "cosine", "chebyshev"],
    "algorithm": ["brute", "auto"],
}
NETWORKS = {"solver": ["adam", "sgd", "lbfgs"], "activation": ["relu", "tanh"], "max_iter": [20]}
#: Those that choose another algorithm. An estimator is given the ones that it has.
EVERY = {
    "fit_intercept": [True, False],
    "class_weight": [None, "balanced"],
    "positive": [False, True],
}
OPTIONS = {
    "AdaBoostRegressor": {"loss": ["linear", "square", "exponential"]},
    "DecisionTreeClassifier": TREES | IMPURITIES,
    "DecisionTreeRegressor": TREES | SPREADS,
    "GradientBoostingClassifier": {"subsample": [1.0, 0.5]},
    "GradientBoostingRegressor": {
        "subsample": [1.0, 0.5],
        "monotonic_cst": [None, {0: 1}],
        "loss": ["squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma"],
    },
    "KNNImputer": {"weights": ["uniform", "distance"]},
    "KNeighborsClassifier": NEIGHBOURS,
    "KNeighborsRegressor": NEIGHBOURS,
    "KernelLogisticRegression": KERNELS | {"n_components": [None, 4]},
    "LinearRegression": {"solver": ["auto", "gd"]},
    "LinearSVC": {"loss": ["squared_hinge", "hinge"], "penalty": ["l2", "l1"]},
    "LogisticRegression": {
        "l1_ratio": [0.0, 1.0],
        "C": [1.0, np.inf],
        "solver": ["auto", "lbfgs", "sgd"],
    },
    "MLPClassifier": NETWORKS,
    "MLPRegressor": NETWORKS,
    "NearestNeighbors": NEIGHBOURS,
    "NonlinearRegressor": {"model": ["a + b * x0", "a * exp(b * x0)"], "p0": [None]},
    "QuantileRegressor": {"alpha": [0.0, 0.1]},
    "RandomForestClassifier": TREES | IMPURITIES,
    "RandomForestRegressor": TREES | SPREADS,
    "RandomizedLasso": {"n_resampling": [10]},
    "SVC": KERNELS | {"probability": [False, True], "tol": [1e-3], "max_iter": [2000]},
    "SVR": KERNELS | {"tol": [1e-3], "max_iter": [2000]},
}


def choices(options):
    return st.fixed_dictionaries({name: st.sampled_from(it) for name, it in options.items()})


@given(data=st.data(), n=awkward.sizes(), form=awkward.forms())
def test_an_estimator_of_tables(subject, data, n, form):
    model = subject.make(**data.draw(choices(EVERY | OPTIONS.get(subject.kind.__name__, {}))))
    X = data.draw(awkward.matrices(n, get_tags(model).input_tags.allow_nan))
    y = data.draw(awkward.codes(n) if subject.classifies else awkward.vectors(n))
    if subject.needs_counts:
        X = np.abs(X)
    if getattr(model, "loss", None) in ("poisson", "gamma"):
        y = np.abs(y)
    options = {"sample_weight": data.draw(awkward.weights(n))} if subject.takes_weights else {}
    with refusable(REASONS):
        model.fit(form(X), y, **options)
        check_results(model, form(X))
        check_results(pickle.loads(pickle.dumps(model)), form(X[:1]))
    # Rows unlike any in training.
    unseen = np.resize(data.draw(awkward.vectors(3 * X.shape[1])), (3, X.shape[1]))
    with refusable(REASONS):
        check_results(model, form(np.abs(unseen) if subject.needs_counts else unseen))


def check_results(model, X):
    for name in ("predict", "decision_function", "transform", "explain"):
        if hasattr(model, name):
            assert_finite(getattr(model, name)(X))
    if hasattr(model, "predict_proba"):
        assert_probabilities(model.predict_proba(X))
    if hasattr(model, "kneighbors"):
        assert_finite(model.kneighbors(X))
    for name in ("coef_", "intercept_", "feature_importances_"):
        assert_finite(getattr(model, name, 0))
    if isinstance(model, ironfit.LinearRegression):
        with refusable("No degrees of freedom|need a direct solver"):
            assert_finite(model.predict_interval(X))


@given(data=st.data(), n=awkward.sizes(), form=awkward.forms())
def test_smote(data, n, form):
    X, y = data.draw(awkward.matrices(n)), data.draw(awkward.codes(n))
    with refusable(REASONS):
        assert_finite(ironfit.SMOTE(random_state=0).fit_resample(form(X), y))


@given(data=st.data(), n=awkward.sizes(), form=awkward.forms(), l1_ratio=st.sampled_from([1, 0.5]))
def test_a_path(data, n, form, l1_ratio):
    X, y = data.draw(awkward.matrices(n)), data.draw(awkward.vectors(n))
    weights = data.draw(awkward.weights(n))
    with refusable(REASONS):
        assert_finite(
            ironfit.enet_path(form(X), y, l1_ratio=l1_ratio, alphas=5, sample_weight=weights)
        )


@pytest.mark.parametrize("covariance_type", ["diag", "full", "tied", "spherical", None])
@given(data=st.data(), n=awkward.sizes(), n_states=st.sampled_from([2, 1, 5]))
def test_a_hidden_markov_model(covariance_type, data, n, n_states):
    if covariance_type:
        model = ironfit.GaussianHMM(n_states, covariance_type, n_iter=10, random_state=0)
        X = data.draw(awkward.matrices(n, gaps=True))
        unseen = data.draw(awkward.vectors(3 * X.shape[1])).reshape(3, -1)
    else:
        model = ironfit.CategoricalHMM(n_states, n_iter=10, random_state=0)
        X, unseen = data.draw(awkward.codes(n)), data.draw(awkward.codes(3))
    lengths = data.draw(st.sampled_from([None, [1] * n, [n - n // 2, n // 2]]))
    states = data.draw(st.none() | awkward.codes(n).map(lambda it: it % (n_states + 1) - 1))
    with refusable(REASONS):
        model = pickle.loads(pickle.dumps(model.fit(X, lengths=lengths, states=states)))
        assert_probabilities(model.transmat_)
        assert_finite(model.sample(5))
        for steps in (X, unseen):
            assert_finite((model.score(steps), *model.decode(steps)))
            assert_probabilities(model.predict_proba(steps))


WORDS = st.sampled_from(["a", "The", "", "İ", "ß", "\0"]) | st.text(max_size=4)
FEATURES = st.dictionaries(
    st.sampled_from("abc"), WORDS | st.booleans() | awkward.vectors(1).map(np.ndarray.item)
)


@pytest.mark.parametrize(
    ("tagger", "tokens"),
    [
        (ironfit.HMMTagger(), WORDS),
        (ironfit.CRF(max_iter=30), WORDS),
        (ironfit.CRF(max_iter=30), FEATURES),
        (ironfit.CRF(max_iter=30, c1=0.1, c2=0), st.tuples(WORDS, FEATURES)),
    ],
    ids=["HMMTagger", "words", "features", "both"],
)
@given(data=st.data())
def test_a_tagger(tagger, tokens, data):
    sentences = st.lists(st.lists(tokens, max_size=5), min_size=1, max_size=4)
    X = data.draw(sentences)
    y = [data.draw(awkward.codes(len(sentence))).tolist() for sentence in X]
    with refusable(REASONS):
        tagger = pickle.loads(pickle.dumps(tagger.fit(X, y)))
        for text in (X, data.draw(sentences)):
            assert list(map(len, tagger.predict(text))) == list(map(len, text))
            for sentence in tagger.predict_marginals(text):
                for token in sentence:
                    assert_probabilities(list(token.values()))


@given(
    data=st.data(),
    n=awkward.sizes(),
    form=awkward.forms(sparse=False),
    params=choices({"structure": ["hill-climbing", "chow-liu"], "scoring": ["bic", "bdeu"]}),
)
def test_a_bayesian_network(data, n, form, params):
    X, weights = data.draw(awkward.matrices(n, gaps=True))[:, :6], data.draw(awkward.weights(n))
    with refusable(REASONS):
        network = ironfit.BayesianNetwork(max_iter=5, **params).fit(form(X), sample_weight=weights)
        network = pickle.loads(pickle.dumps(network))
        assert_finite(network.score_samples(form(X)))
        for name, table in network.tables_.items():
            assert_probabilities(table)
            assert_probabilities(network.query([name]).probabilities)
        assert all(len(column) == 3 for column in network.sample(3, random_state=0).values())


CURVES = {
    "a + b * x": lambda x, a, b: a + b * x,
    "a * exp(b * x)": lambda x, a, b: a * np.exp(b * x),
    "a * x / (b + x)": lambda x, a, b: a * x / (b + x),
    "a * abs(x) ** b": lambda x, a, b: a * np.abs(x) ** b,
}
SOLVERS = {
    "method": ["lm", "gauss-newton", "gradient-descent"],
    "loss": ["linear", "huber", "soft_l1", "cauchy"],
    "bounds": [(-np.inf, np.inf), (0, np.inf)],
    "max_nfev": [200],
}


@pytest.mark.parametrize("route", ["formula", "function", "many", "residuals"])
@given(
    data=st.data(),
    n=awkward.sizes(),
    formula=st.sampled_from(list(CURVES)),
    params=choices(SOLVERS),
)
def test_a_curve(route, data, n, formula, params):
    x, y, start = (data.draw(awkward.vectors(size)) for size in (n, n, 2))
    sigma, start = data.draw(awkward.weights(n)), np.abs(start)
    curve = np.errstate(all="ignore")(CURVES[formula])
    with refusable(REASONS):
        if route == "many":
            fit = ironfit.curve_fit_many(formula, x, [y, y[::-1]], start, sigma=sigma, **params)[0]
        elif route == "residuals":
            fit = ironfit.least_squares(lambda it: curve(x, *it) - y, start, **params)
        else:
            fit = ironfit.curve_fit(
                formula if route == "formula" else curve, x, y, start, sigma, **params
            )
        # A fit that fails says so, and then promises nothing.
        if fit.success:
            assert_finite((fit.x, fit.cost))
            assert not np.isnan(fit.stderr).any()
        assert str(fit)
