"""Least squares, ridge, the lasso and the elastic net, from one pass."""

from functools import partial

from .._core import Products
from .._iteration import Run
from .._linear.lasso import ElasticNet
from .._linear.least_squares import LeastSquares
from .reader import Reader
from .sites import Site, Sites


def _multiply(run: Run, reader: Reader, site: Site) -> Products:
    products = Products()
    for samples in reader.first_pass(site):
        products.add(samples, run)
    return products


def _gather(model: LeastSquares | ElasticNet, sites: Sites, run: Run) -> tuple[Reader, Products]:
    reader, products = Reader(model), Products()
    for _, own in reader.survey(sites, partial(_multiply, run)).values():
        products.absorb(own, run)
    return reader, products


def fit_least_squares(model: LeastSquares, sites: Sites) -> None:
    run, solver = model._plan()
    reader, products = _gather(model, sites, run)
    model._solve(
        (reader.schema, products),
        run,
        model._alphas(reader.n_targets),
        solver if solver in ("cd", "svd") else "qr",
        had_target_axis=reader.had_target_axis,
    )


def fit_lasso(model: ElasticNet, sites: Sites) -> None:
    penalty, run = model._penalty(), model._run(model.tol, model.max_iter)
    reader, products = _gather(model, sites, run)
    model._solve((reader.schema, products), run, penalty, None, reader.had_target_axis)
