//! The lasso family.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use super::pooled::Squares;
use super::{Ending, Floats, FoldArgument, Run, ending};
use crate::bindings::table::SamplesArgument;
use crate::data::design::Origin;
use crate::linear::lasso::{self, Grid, Problem, Search, Settings, stability};
use crate::runtime::{Context, reserve_memory, zeroed};

/// `ironfit._linear.lasso.Terms`: each feature's factor, and whether none may be negative.
#[derive(FromPyObject)]
pub struct Terms<'py>(PyReadonlyArray1<'py, f64>, bool);

impl Terms<'_> {
    fn settings(&self, run: &Run) -> PyResult<Settings<'_>> {
        let factors = self.0.as_slice()?;
        Ok(Settings {
            factors: (factors, factors),
            positive: self.1,
            limits: run.limits(),
            whole: None,
        })
    }
}

/// A list of strengths, or a tuple of their number and the ratio of the last to the first.
fn grid(alphas: &Bound<PyAny>) -> PyResult<Grid> {
    if alphas.is_instance_of::<pyo3::types::PyTuple>() {
        alphas.extract().map(|(count, ratio)| Grid::Spaced { count, ratio })
    } else {
        alphas.extract().map(Grid::Given)
    }
}

/// The strengths, then for each target and strength: the fit, its gap and its ending.
type Paths<'py> = (Vec<f64>, Floats<'py>, Vec<f64>, Vec<Ending>);

/// `start` has the coefficients of one target after another.
#[pyfunction]
pub fn lasso_paths<'py>(
    py: Python<'py>,
    rows: Squares,
    run: Run,
    terms: Terms,
    alphas: &Bound<PyAny>,
    l1_ratio: f64,
    start: Option<Vec<f64>>,
) -> PyResult<Paths<'py>> {
    let (settings, grid) = (terms.settings(&run)?, grid(alphas)?);
    let solve = |context: &Context, problem: Problem, origin: Origin| {
        let (p, n_targets) = (origin.columns.len(), origin.targets.len());
        let alphas = grid.alphas(context, &problem, &settings, &[l1_ratio])?.swap_remove(0);
        let (penalties, count) = (lasso::penalties(&alphas, l1_ratio), n_targets * alphas.len());
        reserve_memory(24.0 * count as f64 * p as f64, || format!("A path of {count} fits"))?;
        let paths = context.map(0..n_targets, usize::MAX / 2, |target| {
            let start = start.as_ref().map(|all| &all[target * p..][..p]);
            problem.shared_path(context, target, &penalties, &settings, start)
        })?;
        let (solutions, mut rows) = (paths.concat(), zeroed(count * (1 + p)));
        for (at, (out, solution)) in rows.chunks_exact_mut(1 + p).zip(&solutions).enumerate() {
            out.copy_from_slice(&problem.row(origin, at / alphas.len(), solution));
        }
        Ok((alphas, rows, solutions))
    };
    let (alphas, rows, solutions) = match rows {
        Squares::Rows(samples) => run.on(py, &samples, |context, design| {
            solve(context, Problem::new(context, design)?, design.origin())
        }),
        Squares::Summed(products) => {
            let memory = products.memory()?;
            run.alone(py, |context| {
                solve(context, Problem::Summed(memory.sums(context)?), memory.origin())
            })
        }
    }?;
    let (gaps, endings) = solutions.iter().map(|it| (it.gap, ending(it.outcome))).unzip();
    Ok((alphas, rows.into_pyarray(py), gaps, endings))
}

/// The strengths, the errors, the best's position, then its fit, gap and iterations.
type Tuned<'py> = (Vec<Vec<f64>>, Floats<'py>, (usize, usize), Floats<'py>, f64, usize, Ending);

#[pyfunction]
pub fn tune_lasso<'py>(
    py: Python<'py>,
    samples: SamplesArgument,
    run: Run,
    terms: Terms,
    alphas: &Bound<PyAny>,
    l1_ratios: Vec<f64>,
    folds: Vec<FoldArgument>,
) -> PyResult<Tuned<'py>> {
    let search =
        Search { folds: &super::folds(&folds)?, l1_ratios: &l1_ratios, grid: grid(alphas)? };
    let settings = terms.settings(&run)?;
    let tuned = run.on(py, &samples, |context, design| {
        lasso::cross_validate(context, design, &search, &settings)
    })?;
    let (errors, row, last) =
        (tuned.errors.into_pyarray(py), tuned.row.into_pyarray(py), tuned.solution);
    Ok((
        tuned.alphas,
        errors,
        tuned.best,
        row,
        last.gap,
        last.outcome.iterations,
        ending(tuned.outcome),
    ))
}

/// `draws` has the scaling, the share of rows, the number of fits and the seed.
#[pyfunction]
pub fn select_stable<'py>(
    py: Python<'py>,
    samples: SamplesArgument,
    run: Run,
    penalty: (Option<f64>, f64),
    draws: (f64, f64, usize, u64),
) -> PyResult<(Floats<'py>, f64, Ending)> {
    let (scaling, sample_fraction, n_resampling, seed) = draws;
    let params = stability::Params {
        alpha: penalty.0,
        ridge: penalty.1,
        scaling,
        sample_fraction,
        n_resampling,
        seed,
        limits: run.limits(),
    };
    let found =
        run.on(py, &samples, |context, design| stability::select(context, design, &params))?;
    Ok((found.scores.into_pyarray(py), found.alpha, ending(found.outcome)))
}
