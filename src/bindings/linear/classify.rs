//! Linear classifiers. `start` has an intercept and the coefficients for one output after another.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::pooled::Questioner;
use super::{Ending, Floats, FoldArgument, Run, ending};
use crate::bindings::stream::PythonStream;
use crate::bindings::table::SamplesArgument;
use crate::data::design::Design;
use crate::linear::questions::Remote;
use crate::loss::Loss;
use crate::runtime::Context;

use crate::linear::classify::{self, Params};
use crate::linear::stochastic::{self, Progress};
use crate::linear::{perceptron, svm};
use crate::loss::Penalty;
use crate::optim::smooth::Method;

fn params(solver: &str, run: &Run) -> Params {
    let method = match solver {
        "newton" => Method::Newton,
        "gd" => Method::Gradient,
        _ => Method::Adaptive,
    };
    Params { method, limits: run.limits() }
}

fn penalty((l1, l2): (f64, f64)) -> Penalty {
    Penalty { l1, l2 }
}

/// The fit, its stream, any features that separate classes, the loss, and the Hessian with the shift of its columns.
type Logistic<'py> = (Floats<'py>, Floats<'py>, Vec<usize>, f64, Floats<'py>, Floats<'py>, Ending);

/// With a questioner, the samples only outline its rows.
#[pyfunction]
pub fn fit_logistic<'py>(
    py: Python<'py>,
    rows: (SamplesArgument, Option<Questioner>),
    run: Run,
    n_classes: usize,
    weights: (f64, f64),
    solver: &str,
    start: Option<Vec<f64>>,
) -> PyResult<Logistic<'py>> {
    let (strategy, params) = ((Loss::log_loss(n_classes), penalty(weights)), params(solver, &run));
    let fit = |context: &Context, design: &Design, remote: Option<&dyn Remote>| {
        let fitted = classify::fit(context, (design, remote), strategy, params, start.as_deref())?;
        Ok((fitted, design.matrix.shift.clone()))
    };
    let (fitted, shift) = match rows {
        (samples, None) => run.on(py, &samples, |context, design| fit(context, design, None)),
        (outline, Some(questioner)) => {
            questioner
                .on(py, (&outline, &run), |context, design, it| fit(context, design, Some(it)))
        }
    }?;
    let (rows, information) = (fitted.rows.into_pyarray(py), fitted.information.into_pyarray(py));
    let stream = fitted.progress.into_vector().into_pyarray(py);
    Ok((
        rows,
        stream,
        fitted.separating,
        fitted.loss,
        information,
        shift.into_pyarray(py),
        ending(fitted.outcome),
    ))
}

/// For each fold, path and penalty: the fit, its held-out log loss and its ending.
#[pyfunction]
pub fn tune_logistic<'py>(
    py: Python<'py>,
    samples: SamplesArgument,
    run: Run,
    n_classes: usize,
    paths: Vec<Vec<(f64, f64)>>,
    solver: &str,
    folds: Vec<FoldArgument>,
) -> PyResult<(Floats<'py>, Vec<f64>, Vec<Ending>)> {
    let paths: Vec<Vec<Penalty>> =
        paths.into_iter().map(|path| path.into_iter().map(penalty).collect()).collect();
    let (folds, params) = (super::folds(&folds)?, params(solver, &run));
    let trials = run.on(py, &samples, |context, design| {
        classify::cross_validate(
            context,
            design,
            (Loss::log_loss(n_classes), &paths),
            &folds,
            params,
        )
    })?;
    let (losses, endings) =
        trials.iter().map(|(fitted, loss)| (*loss, ending(fitted.outcome))).unzip();
    let rows: Vec<f64> = trials.into_iter().flat_map(|it| it.0.rows).collect();
    Ok((rows.into_pyarray(py), losses, endings))
}

#[pyfunction]
pub fn fit_linear_svm<'py>(
    py: Python<'py>,
    samples: SamplesArgument,
    run: Run,
    n_classes: usize,
    weights: (f64, f64),
    is_squared: bool,
) -> PyResult<(Floats<'py>, Ending)> {
    let limits = run.limits();
    let fitted = run.on(py, &samples, |context, design| {
        svm::fit(context, design, (n_classes, is_squared), penalty(weights), limits)
    })?;
    Ok((fitted.rows.into_pyarray(py), ending(fitted.outcome)))
}

/// The coefficients to start from, and the state of their stream or nothing.
type Resumed<'py> = (Option<numpy::PyReadonlyArray1<'py, f64>>, numpy::PyReadonlyArray1<'py, f64>);
/// The fit, and the state of its stream.
type Streamed<'py> = (Floats<'py>, Floats<'py>, Ending);

#[pyfunction]
pub fn descend_logistic<'py>(
    py: Python<'py>,
    samples: SamplesArgument,
    run: Run,
    n_classes: usize,
    weights: (f64, f64),
    seed: u64,
    resumed: Resumed,
) -> PyResult<Streamed<'py>> {
    let (start, state) =
        (resumed.0.as_ref().map(|it| it.as_slice()).transpose()?, resumed.1.as_slice()?);
    let (loss, limits) = (Loss::log_loss(n_classes), run.limits());
    let ((rows, outcome), state) = run.on(py, &samples, |context, design| {
        let mut progress = Progress::from_vector(state, design, loss.outputs())?;
        let found = stochastic::descend(
            context,
            design,
            (loss, penalty(weights)),
            (limits, seed),
            (start, &mut progress),
        )?;
        Ok((found, progress.into_vector()))
    })?;
    Ok((rows.into_pyarray(py), state.into_pyarray(py), ending(outcome)))
}

/// `ironfit._linear.perceptron.Rule`.
#[derive(FromPyObject)]
pub struct Rule {
    n_classes: usize,
    rate: f64,
    seed: Option<u64>,
    has_pocket: bool,
    patience: Option<usize>,
}

/// `split` has the positions of the training and validation rows.
#[pyfunction]
pub fn fit_perceptron<'py>(
    py: Python<'py>,
    samples: SamplesArgument,
    run: Run,
    rule: Rule,
    split: Option<FoldArgument>,
    resumed: Resumed,
    further: Option<PythonStream>,
) -> PyResult<Streamed<'py>> {
    let (start, state) =
        (resumed.0.as_ref().map(|it| it.as_slice()).transpose()?, resumed.1.as_slice()?);
    let Rule { n_classes, rate, seed, has_pocket, patience } = rule;
    let params =
        perceptron::Params { n_classes, rate, seed, has_pocket, patience, limits: run.limits() };
    let split = super::folds(split.as_slice())?;
    let ((rows, outcome), state) = run.on(py, &samples, |context, design| {
        let mut progress = Progress::from_vector(state, design, 0)?;
        let parts = split.first().map(|it| (design.subset(it.train), design.subset(it.test)));
        let rows = parts.as_ref().map_or((design, None), |(train, held)| (train, Some(held)));
        let found = perceptron::fit(
            context,
            rows,
            PythonStream::borrowed(&further),
            &params,
            (start, &mut progress.standards),
        )?;
        Ok((found, progress.into_vector()))
    })?;
    Ok((rows.into_pyarray(py), state.into_pyarray(py), ending(outcome)))
}
