"""Nonlinear least squares."""

from .curves import curve_fit
from .many import curve_fit_many
from .regressor import NonlinearRegressor
from .residuals import least_squares
from .result import CurveFit, CurveFits, LeastSquaresFit

__all__ = [
    "CurveFit",
    "CurveFits",
    "LeastSquaresFit",
    "NonlinearRegressor",
    "curve_fit",
    "curve_fit_many",
    "least_squares",
]
