//! Least squares, ridge and quantile regression.

use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::pooled::Squares;
use super::{Ending, Floats, LinearModel, Run, ending};
use crate::bindings::table::SamplesArgument;
use crate::linear::least_squares::{self, Params, Solver};
use crate::linear::{self, kinked};
use crate::loss::Link;

const SOLVERS: [(&str, Solver); 6] = [
    ("auto", Solver::Auto),
    ("cholesky", Solver::Cholesky),
    ("qr", Solver::Qr),
    ("svd", Solver::Svd),
    ("gd", Solver::Descent),
    ("cd", Solver::Positive),
];

/// The model, the solver that gave it, the rank and the residuals' squares.
type Fitted = (LinearModel, &'static str, Option<usize>, Vec<f64>, Ending);

/// What `leave_one_out` hands to `fit_least_squares` for a wide table.
#[pyclass(frozen, module = "ironfit._core")]
pub struct RowProducts(faer::Mat<f64>);

/// If it `streams`, the model keeps a QR factor, and takes in that of `earlier`.
#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn fit_least_squares(
    py: Python,
    rows: Squares,
    run: Run,
    alphas: Vec<f64>,
    solver: &str,
    streams: bool,
    earlier: Option<&LinearModel>,
    kernel: Option<&RowProducts>,
) -> PyResult<Fitted> {
    let solver = SOLVERS
        .iter()
        .find(|it| it.0 == solver)
        .ok_or_else(|| PyValueError::new_err("unknown solver"))?
        .1;
    let params = Params { alphas: &alphas, solver, limits: run.limits() };
    let earlier = earlier.and_then(|it| it.0.memory.as_ref());
    let solution = match rows {
        Squares::Rows(samples) => run.on(py, &samples, |context, design| match streams {
            true => least_squares::extend(context, design, earlier, &params),
            false => least_squares::fit(context, design, &params, kernel.map(|it| &it.0)),
        }),
        Squares::Summed(products) => {
            let memory = products.memory()?;
            run.alone(py, |context| least_squares::fit_memory(context, None, memory, &params))
        }
    }?;
    let n_features = solution.rows.len() / alphas.len().max(1) - 1;
    let mut model = linear::LinearModel::new(solution.rows, n_features, Link::Identity)?;
    model.memory = solution.memory;
    let name = SOLVERS.iter().find(|it| it.1 == solution.solver).map_or("auto", |it| it.0);
    Ok((
        LinearModel(model),
        name,
        solution.rank,
        solution.residual_squares,
        ending(solution.outcome),
    ))
}

/// The mean squared errors, and the residuals if "residuals" or "whole rows" are wanted.
#[pyfunction]
pub fn leave_one_out<'py>(
    py: Python<'py>,
    samples: SamplesArgument,
    run: Run,
    alphas: Vec<f64>,
    wanted: &str,
) -> PyResult<(Floats<'py>, Floats<'py>, Option<RowProducts>)> {
    let wanted = match wanted {
        "residuals" => least_squares::Wanted::Residuals,
        "whole rows" => least_squares::Wanted::WholeRows,
        _ => least_squares::Wanted::Errors,
    };
    let found = run.on(py, &samples, |context, design| {
        least_squares::leave_one_out(context, design, &alphas, wanted)
    })?;
    Ok((
        found.errors.into_pyarray(py),
        found.residuals.into_pyarray(py),
        found.kernel.map(RowProducts),
    ))
}

#[pyfunction]
pub fn fit_quantile<'py>(
    py: Python<'py>,
    samples: SamplesArgument,
    run: Run,
    level: f64,
    alpha: f64,
) -> PyResult<(Floats<'py>, Ending)> {
    let limits = run.limits();
    let (row, outcome) = run.on(py, &samples, |context, design| {
        kinked::fit_quantile(context, design, (level, alpha), limits)
    })?;
    Ok((row.into_pyarray(py), ending(outcome)))
}
