"""Standard errors against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from ironfit import LinearRegression, LogisticRegression, TableEncoder
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline


def assert_same_table(summary, theirs, rtol):
    ours = summary.coef, summary.std_err, summary.statistic, summary.p_value, summary.conf_int
    expected = theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int(0.1)
    for found, value in zip(ours, expected, strict=True):
        assert_allclose(
            found.ravel(),
            value.ravel("F" if value.shape == theirs.params.shape else "C"),
            rtol=rtol,
            atol=1e-14,
        )


@pytest.mark.parametrize("cov_type", ["classical", "HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("intercept", [True, False])
def test_least_squares_with_weights_as_frequencies(problem, intercept, cov_type):
    X, y, weights = problem(70, 4)
    counts = weights.astype(int)
    rows, full = np.repeat(np.arange(70), counts), sm.add_constant(X) if intercept else X
    theirs = sm.OLS(y[rows], full[rows]).fit(
        cov_type=cov_type.replace("classical", "nonrobust"), use_t=True
    )
    model = LinearRegression(fit_intercept=intercept).fit(X, y, counts)
    summary = model.summary(X, y, counts, cov_type=cov_type, level=0.9)
    assert_same_table(summary, theirs, 1e-8)
    names = {
        "r2": "rsquared",
        "adj_r2": "rsquared_adj",
        "f": "fvalue",
        "f_p_value": "f_pvalue",
        "n": "nobs",
    }
    for ours, name in names.items():
        assert_allclose(summary.fit[ours], getattr(theirs, name), rtol=1e-8)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_intervals_of_predictions(problem, method):
    X, y, _ = problem(50, 4)
    theirs = sm.OLS(y, sm.add_constant(X)).fit().get_prediction(sm.add_constant(2 * X))
    model = getattr(LinearRegression(), method)(X[:20], y[:20]).partial_fit(X[20:], y[20:])
    assert_allclose(model.predict_interval(2 * X), theirs.conf_int(obs=True))
    assert_allclose(model.predict_interval(2 * X, 0.8, "mean"), theirs.conf_int(alpha=0.2))
    both = LinearRegression().fit(X, np.c_[X[:, 0] ** 2, y])
    assert_allclose(both.predict_interval(2 * X)[:, 1], theirs.conf_int(obs=True))
    assert_allclose(both.summary(target=1).std_err, model.summary().std_err)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("intercept", [True, False])
def test_logistic_regression(problem, n_classes, intercept):
    X, y, weights = problem(300, 3, n_classes=n_classes)
    rows, full = (
        np.repeat(np.arange(300), weights.astype(int)),
        sm.add_constant(X) if intercept else X,
    )
    theirs = (sm.Logit if n_classes == 2 else sm.MNLogit)(y[rows], full[rows]).fit(disp=False)
    model = LogisticRegression(C=np.inf, fit_intercept=intercept, tol=1e-8).fit(
        X, y, weights.astype(int)
    )
    summary = model.summary(level=0.9)
    assert_same_table(summary, theirs, 1e-6)
    assert_allclose(summary.fit["log_likelihood"], theirs.llf)
    if intercept:
        assert_allclose(
            [summary.fit["lr"], summary.fit["df_model"]], [theirs.llr, theirs.df_model], rtol=1e-6
        )


def test_real_names_are_shown_as_text():
    X = pd.DataFrame({"mass [kg]": [1.0, 2, 4, 3, 7, 5], "<i>": ["a", "<b>", "a", "a", "<b>", "a"]})
    pipeline = make_pipeline(TableEncoder().set_output(transform="pandas"), LinearRegression())
    summary = pipeline.fit(X, [1, 3, 2, 5, 4, 4])[-1].summary()
    assert list(summary.to_frame().index) == ["intercept", "mass [kg]", "<i>_<b>", "<i>_a"]
    assert "<i>_<b>" in str(summary)
    assert "rank 2" in str(summary)
    assert "&lt;i&gt;_&lt;b&gt;" in summary._repr_html_()
    assert "<i>" not in summary._repr_html_()


def test_what_cannot_be_answered_is_refused(problem):
    X, y, _ = problem(40, 3)
    model = LinearRegression().fit(X, y)
    with pytest.raises(ValueError, match=r"summary\(X, y"):
        model.summary(cov_type="HC1")
    with pytest.raises(ValueError, match="of the fit"):
        model.summary(X, y[::-1])
    with pytest.raises(ValueError, match="degrees of freedom"):
        LinearRegression().fit(X[:4], y[:4]).summary()
    with pytest.raises(ValueError, match="positive=False"):
        LinearRegression(positive=True).fit(X, y).predict_interval(X)
    with pytest.raises(ValueError, match="without a penalty"):
        LogisticRegression().fit(X, y > 3).summary()


@pytest.mark.parametrize("cov_type", ["classical", "HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_fractional_weights_are_precisions_in_any_unit(problem, cov_type, unit):
    X, y, weights = problem(70, 4)
    peer = sm.WLS(y, sm.add_constant(X), weights)
    expected = peer.fit(cov_type=cov_type.replace("classical", "nonrobust"), use_t=True)
    streamed = LinearRegression()
    for rows in np.split(np.arange(70), 2):
        streamed.partial_fit(X[rows], y[rows], weights[rows] * unit)
    for model in (streamed, LinearRegression().fit(X, y, weights * unit)):
        found = model.summary(X, y, weights * unit, cov_type=cov_type)
        assert_allclose(found.conf_int, expected.conf_int(), rtol=1e-8)
        assert_allclose([found.fit["f"], found.fit["r2"]], [expected.fvalue, expected.rsquared])
