"""Every chart renders, shows the right numbers, and leaves names as text."""

from pathlib import Path

import ironfit
import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn.inspection
import sklearn.metrics
from ironfit import plot
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import KFold, validation_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

matplotlib.use("agg")
RANDOM = np.random.default_rng(0)
#: matplotlib would fail to typeset this.
ODD = r"_$\nope{$"
TABLE = pd.DataFrame(
    {
        ODD: RANDOM.standard_normal(400),
        "rooms": RANDOM.integers(1, 6, 400),
        "town": RANDOM.choice([ODD, "b", "c"], 400),
    }
)
Y = 2 * TABLE[ODD] + TABLE["rooms"] + 3 * (TABLE["town"] == "b") + RANDOM.standard_normal(400)
NUMBERS = TABLE.drop(columns="town").assign(noise=RANDOM.random(400))
TREE = ironfit.DecisionTreeRegressor(random_state=0)
X = np.linspace(0, 4, 15)
DECAY = 3 * np.exp(-X) + 0.2 * RANDOM.standard_normal(15)


def booster():
    return ironfit.GradientBoostingRegressor().fit(
        TABLE[:300], Y[:300], X_val=TABLE[300:], y_val=Y[300:]
    )


CHARTS = {
    "comparison": lambda **ax: plot.comparison(
        ironfit.compare(
            {ODD: TREE, "line": make_pipeline(ironfit.TableEncoder(), ironfit.Ridge())}, TABLE, Y
        ),
        **ax,
    ),
    "learning_curve": lambda **ax: plot.learning_curve(
        ironfit.DecisionTreeClassifier(max_depth=4), TABLE, Y > 4, **ax
    ),
    "validation_curve": lambda **ax: plot.validation_curve(
        TREE, TABLE, Y, "max_depth", [1, 3, 5, None], **ax
    ),
    "bias_variance": lambda **ax: plot.bias_variance(
        TREE, TABLE, Y, "min_samples_leaf", [1, 3, 10, 30, 100], noise=1, n_rounds=20, **ax
    ),
    "loss": lambda **ax: plot.loss(booster(), **ax),
    "lasso_path": lambda **ax: plot.lasso_path(NUMBERS, Y, top=2, **ax),
    "stability": lambda **ax: plot.stability(
        make_pipeline(ironfit.TableEncoder(), ironfit.RandomizedLasso()).fit(TABLE, Y), **ax
    ),
    "importances": lambda **ax: plot.importances(booster(), **ax),
    "contributions": lambda **ax: plot.contributions(booster(), TABLE, **ax),
    "contributions to a class": lambda **ax: plot.contributions(
        ironfit.RandomForestClassifier(5).fit(NUMBERS, TABLE["town"]), NUMBERS[:1], label=ODD, **ax
    ),
    "partial_dependence": lambda **ax: plot.partial_dependence(booster(), TABLE, ODD, **ax),
    "partial_dependence on text": lambda **ax: plot.partial_dependence(
        booster(), TABLE, "town", **ax
    ),
    "tree": lambda **ax: plot.tree(ironfit.DecisionTreeClassifier().fit(TABLE, Y > 4), **ax),
    "curve": lambda **ax: plot.curve(
        ironfit.curve_fit("a * exp(-k * x)", X, DECAY), X, DECAY, **ax
    ),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_every_chart_is_tried():
    assert set(plot.__all__) <= set(CHARTS)


@pytest.mark.parametrize("name", CHARTS)
def test_a_chart_renders_on_the_axes_that_it_is_given(name, tmp_path):
    figure, ax = pyplot.subplots()
    assert CHARTS[name](ax=ax) is ax
    figure.savefig(tmp_path / "chart.png")
    assert ax.has_data()
    assert len(pyplot.get_fignums()) == 1


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas])
def test_partial_dependence_sets_integers_and_text(form):
    model = make_pipeline(ironfit.TableEncoder(), ironfit.Ridge()).fit(TABLE, Y)
    rooms, means = plot.partial_dependence(model, form(TABLE), "rooms").lines[0].get_data()
    assert list(rooms) == [1, 2, 3, 4, 5]
    assert_allclose(means, [model.predict(TABLE.assign(rooms=it)).mean() for it in rooms])
    ax = plot.partial_dependence(model, form(TABLE), "town")
    assert ax.get_yticklabels()[0].get_text() == "b"
    assert_allclose(ax.lines[0].get_xdata()[0], model.predict(TABLE.assign(town="b")).mean())


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_lasso_path_shows_the_lassos_coefficients(form, fit_intercept):
    rows, y = form(NUMBERS.to_numpy() + np.array([0, 0, 50])), Y + 100
    options = {"tol": 1e-10} | ({} if fit_intercept else {"fit_intercept": False})
    lines = plot.lasso_path(rows, y, alphas=[0.5], **options).lines
    expected = ironfit.Lasso(0.5, **options).fit(rows, y).coef_
    assert_allclose([it.get_ydata()[0] for it in lines], expected[expected != 0], rtol=1e-6)


def test_partial_dependence_refuses_several_targets():
    with pytest.raises(ValueError, match="one target"):
        plot.partial_dependence(ironfit.Ridge().fit(NUMBERS, np.c_[Y, -Y]), NUMBERS, "rooms")


@pytest.mark.parametrize(
    "nest",
    [
        lambda scaler, booster: ironfit.Balanced(make_pipeline(scaler, booster), "over"),
        lambda scaler, booster: make_pipeline(scaler, "passthrough", ironfit.Balanced(booster)),
        lambda scaler, booster: make_pipeline(None, make_pipeline(scaler, booster)),
    ],
)
def test_charts_see_through_any_nesting(nest):
    model = nest(StandardScaler(), ironfit.GradientBoostingClassifier(n_estimators=5))
    model.fit(NUMBERS, NUMBERS["rooms"] > 3)
    ax = plot.contributions(model, NUMBERS[:1].assign(rooms=2))
    assert ax.get_yticklabels()[0].get_text() == "rooms"
    assert ax.patches[0].get_width() < 0
    assert plot.importances(model).get_yticklabels()[0].get_text() == "rooms"
    assert len(plot.loss(model).lines[0].get_xdata()) == 5


def test_columns_that_a_step_cannot_name_are_numbered():
    model = make_pipeline(FunctionTransformer(np.asarray), clone(TREE)).fit(NUMBERS, Y)
    assert plot.importances(model).get_yticklabels()[0].get_text() == "x0"


def test_a_validation_curve_shows_scikit_learns_scores():
    expected = validation_curve(
        TREE, TABLE, Y, param_name="max_depth", param_range=[2, 6], cv=KFold(3)
    )
    lines = plot.validation_curve(TREE, TABLE, Y, "max_depth", [2, 6], cv=KFold(3)).lines
    assert_allclose([it.get_ydata() for it in lines[::-1]], np.mean(expected, axis=2))


@pytest.mark.parametrize(
    "model",
    [
        ironfit.SVC(),
        ironfit.GradientBoostingClassifier(),
        ironfit.Balanced(ironfit.LogisticRegression()),
    ],
    ids=repr,
)
def test_scikit_learns_displays_take_our_models(model):
    two, y = NUMBERS[["rooms", "noise"]], np.where(TABLE["rooms"] > 3, "big", "small")
    model.fit(two, y)
    assert sklearn.metrics.RocCurveDisplay.from_estimator(model, two, y).roc_auc > 0.99
    assert (
        sklearn.metrics.ConfusionMatrixDisplay.from_estimator(
            model, two, y
        ).confusion_matrix.trace()
        == 400
    )
    assert sklearn.inspection.DecisionBoundaryDisplay.from_estimator(model, two).response.shape == (
        100,
        100,
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_demo_reads_a_file(suffix, tmp_path, run_python):
    getattr(TABLE.assign(price=Y if suffix == "csv" else Y > 4), f"to_{suffix}")(
        tmp_path / f"t.{suffix}", index=False
    )
    demo = Path(__file__).parents[1] / "examples" / "demo.py"
    assert "baseline" in run_python(
        f"import runpy; runpy.run_path({str(demo)!r})['main']('t.{suffix}', 'price')", tmp_path
    )
    assert (tmp_path / "demo.png").stat().st_size > 10_000
