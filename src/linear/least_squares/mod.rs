//! Least squares and ridge regression, by the cheapest method that conditioning allows.
//!
//! The normal equations come first. Where they would lose digits, their answer is refined against
//! the rows in extended precision, and where they cannot be trusted at all, QR or the SVD takes
//! their place. Dependent columns get the answer of least norm.

mod compact;
mod factor;
mod iterative;
mod leave_one_out;
mod memory;
mod refine;
mod wide;

use factor::Factor;
pub use leave_one_out::{LeftOut, Wanted, leave_one_out};
pub use memory::Memory;
pub(super) use wide::{kernel, spectrum};

use super::lasso::{self, Problem};
use super::scatter::{Scatter, intercept};
use crate::data::design::{Design, Origin};
use crate::error::Result;
use crate::loss::Penalty;
use crate::math::dense;
use crate::optim::{Limits, Outcome};
use crate::runtime::{Context, reserve_memory};

/// A sparse table with more columns than this is solved by conjugate gradients.
const MAX_SPARSE_FACTORED: usize = 2_000;
/// Up to this many values, refinement is too quick to be worth skipping.
const FEW_VALUES: usize = 200_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Solver {
    #[default]
    Auto,
    Cholesky,
    Qr,
    Svd,
    /// Conjugate gradients.
    Descent,
    /// Coordinate descent, for coefficients that may not be negative.
    Positive,
}

pub struct Params<'a> {
    /// The weight of ‖β‖² for each target.
    pub alphas: &'a [f64],
    pub solver: Solver,
    pub limits: Limits,
}

#[derive(Default)]
pub struct Solution {
    pub rows: Vec<f64>,
    /// The method that gave the answer.
    pub solver: Solver,
    pub rank: Option<usize>,
    /// For each target, in the caller's unit of weight, if known.
    pub residual_squares: Vec<f64>,
    pub outcome: Outcome,
    pub memory: Option<Memory>,
}

fn is_wide(design: &Design) -> bool {
    design.n_features() >= design.n_rows.max(200)
}

fn reserve(design: &Design) -> Result<()> {
    let size = (design.n_features() + design.n_targets) as f64;
    reserve_memory(64.0 * size * size, || format!("Factoring {} columns", design.n_features()))
}

/// `kernel` may come from [`leave_one_out`] on the same rows.
pub fn fit(
    context: &Context,
    design: &Design,
    params: &Params,
    kernel: Option<&faer::Mat<f64>>,
) -> Result<Solution> {
    let is_vast = design.matrix.is_sparse()
        && design.n_features() > MAX_SPARSE_FACTORED
        && design.n_features() * design.n_rows > wide::MAX_DENSIFIED;
    let alphas: Vec<f64> = params.alphas.iter().map(|it| it / design.weights.unit).collect();
    let params = &Params { alphas: &alphas, ..*params };
    match params.solver {
        Solver::Positive if is_vast || is_wide(design) => {
            positive(context, design.origin(), &Problem::new(context, design)?, params)
        }
        Solver::Descent => iterative::fit(context, design, params),
        Solver::Auto if is_vast => iterative::fit(context, design, params),
        _ if is_wide(design) => wide::fit(context, design, params, kernel),
        Solver::Auto if design.matrix.is_sparse() && design.n_targets == 1 => {
            reserve(design)?;
            iterative::attempt(context, design, alphas[0])?
                .or_else(|memory| solve(context, Some(design), memory, params))
        }
        Solver::Qr | Solver::Svd => {
            reserve(design)?;
            design.moments(context)?;
            solve(context, Some(design), Memory::factored(context, design)?, params)
        }
        _ => {
            reserve(design)?;
            solve(
                context,
                Some(design),
                Memory::summed(design, Scatter::new(context, design)?),
                params,
            )
        }
    }
}

/// Fits to these rows and all those in `earlier`, which cannot be read again.
pub fn extend(
    context: &Context,
    design: &Design,
    earlier: Option<&Memory>,
    params: &Params,
) -> Result<Solution> {
    reserve(design)?;
    design.moments(context)?;
    let mut memory = Memory::factored(context, design)?;
    if let Some(earlier) = earlier {
        memory.absorb(context, earlier, design.has_intercept())?;
    }
    fit_memory(context, earlier.is_none().then_some(design), memory, params)
}

/// The memory of one batch of rows: its sums where they keep twelve digits, or else its QR factor.
pub fn summarise(context: &Context, design: &Design) -> Result<Memory> {
    reserve(design)?;
    if design.n_rows > 2 * design.n_features() {
        let memory = Memory::summed(design, Scatter::new(context, design)?);
        let Scatter { gram, target_squares, .. } = &memory.scatter;
        let varying = gram.iter().step_by(design.n_features() + 1).filter(|&&it| it > 0.0).count();
        let is_sound = |factor: Factor| {
            let is_clear = |(target, &squares): (usize, &f64)| {
                memory.solve(&factor, target, 0.0).1 >= 1e-6 * squares
            };
            factor.amplification <= 1e4
                && factor.inverse_root.ncols() == varying
                && target_squares.iter().enumerate().all(is_clear)
        };
        if memory.factor(context, 0.0, Solver::Auto)?.is_some_and(is_sound) {
            return Ok(memory);
        }
    } else {
        design.moments(context)?;
    }
    Memory::factored(context, design)
}

/// Fits to the rows in a memory. If `rows` holds them all, they can refine the answer.
pub fn fit_memory(
    context: &Context,
    rows: Option<&Design>,
    mut memory: Memory,
    params: &Params,
) -> Result<Solution> {
    memory.factorise(context)?;
    let alphas: Vec<f64> = params.alphas.iter().map(|it| it / memory.unit).collect();
    let squares = memory.root_squares();
    let fit = |memory: Memory| {
        if !matches!(params.solver, Solver::Positive | Solver::Qr)
            && let Some(solution) = few_rows(context, &memory, &alphas, squares)?
        {
            return Ok(Solution { memory: Some(memory), ..solution });
        }
        solve(context, rows, memory, &Params { alphas: &alphas, ..*params })
    };
    if alphas.iter().any(|&it| it > 0.0 && squares > 1e8 * it)
        && let Some(copy) = memory.without_rounding(context)?
    {
        // The whole memory is kept, since later rows may add to what is too faint as yet.
        return Ok(Solution { memory: Some(memory), ..fit(copy)? });
    }
    fit(memory)
}

/// Ridge from a QR factor with far fewer rows than columns, if the penalties outweigh the
/// rounding of its sum of `squares`.
fn few_rows(
    context: &Context,
    memory: &Memory,
    alphas: &[f64],
    squares: f64,
) -> Result<Option<Solution>> {
    let Scatter { means, target_means, .. } = &memory.scatter;
    let p = means.len();
    let is_served = |root: &faer::MatRef<f64>| {
        root.nrows() > 0
            && p > 2 * root.nrows().max(100)
            && alphas.iter().all(|it| squares < 1e12 * it)
    };
    let Some(root) = memory.root().filter(is_served) else { return Ok(None) };
    let svd = dense::singular(context, root.get(.., ..p).transpose().to_owned())?;
    let mut solution = Solution { solver: Solver::Svd, ..Solution::default() };
    for (target, &alpha) in alphas.iter().enumerate() {
        let targets: Vec<f64> = root.col(p + target).iter().copied().collect();
        let (coefficients, rank) = wide::by_singular_values(&svd, &targets, alpha);
        solution.rows.push(intercept(
            memory.origin(),
            target,
            (means, target_means[target]),
            &coefficients,
        ));
        solution.rows.extend(coefficients);
        solution.rank = Some(rank);
    }
    Ok(Some(solution))
}

fn positive(
    context: &Context,
    origin: Origin,
    problem: &Problem,
    params: &Params,
) -> Result<Solution> {
    let (limits, ones) = (params.limits, vec![1.0; origin.columns.len()]);
    let settings = lasso::Settings { factors: (&ones, &ones), positive: true, limits, whole: None };
    let mut solution = Solution { solver: Solver::Positive, ..Solution::default() };
    for (target, alpha) in params.alphas.iter().enumerate() {
        let penalty = Penalty::elastic(alpha / problem.weight(), 0.0);
        let found = problem.path(context, target, &[penalty], &settings, None)?.swap_remove(0);
        solution.rows.extend(problem.row(origin, target, &found));
        solution.outcome = solution.outcome.worst(found.outcome);
    }
    Ok(solution)
}

/// The factor for a penalty. The memory turns from sums to a QR factor if the sums will not do.
fn factor(
    context: &Context,
    rows: Option<&Design>,
    memory: &mut Memory,
    alpha: f64,
    solver: Solver,
) -> Result<Factor> {
    if let Some(design) = rows.filter(|_| !memory.is_factored()) {
        if let Some(factor) = memory.factor(context, alpha, solver)?
            && factor.holds_for(context, design, &memory.scatter.means)?
        {
            return Ok(factor);
        }
        *memory = Memory::factored(context, design)?;
    }
    Ok(memory.factor(context, alpha, solver)?.expect("a QR factor always serves"))
}

/// Without its `rows`, the memory must hold a QR factor.
fn solve(
    context: &Context,
    rows: Option<&Design>,
    mut memory: Memory,
    params: &Params,
) -> Result<Solution> {
    if params.solver == Solver::Positive {
        let solution =
            positive(context, memory.origin(), &Problem::Summed(memory.sums(context)?), params)?;
        return Ok(Solution { memory: Some(memory), ..solution });
    }
    let is_small = rows.is_some_and(|it| it.n_rows * it.matrix.row_size() <= FEW_VALUES);
    let (mut solution, mut latest) = (Solution::default(), None);
    for (target, &alpha) in params.alphas.iter().enumerate() {
        let factor = match latest.take() {
            Some((earlier, factor)) if earlier == alpha => factor,
            _ => factor(context, rows, &mut memory, alpha, params.solver)?,
        };
        let (coefficients, mut residual_squares) = memory.solve(&factor, target, alpha);
        let Scatter { means, target_means, target_squares, .. } = &memory.scatter;
        let mut row =
            vec![intercept(memory.origin(), target, (means, target_means[target]), &coefficients)];
        row.extend(coefficients);
        // Sums cannot tell how small a tiny residual is.
        let is_doubtful = factor.amplification > if is_small { 1e3 } else { 1e6 }
            || (is_small && residual_squares < 1e-5 * target_squares[target])
            || (alpha == 0.0 && residual_squares < 1e-9 * target_squares[target]);
        if let Some(design) = rows.filter(|_| is_doubtful) {
            let goal = target_squares[target].sqrt() * if is_small { 1e-19 } else { 1e-14 };
            residual_squares =
                refine::refine(context, design, (&factor, means), (target, alpha, goal), &mut row)?;
        }
        solution.rows.extend(row);
        solution.residual_squares.push(residual_squares * memory.unit);
        (solution.solver, solution.rank) = (factor.solver, Some(factor.inverse_root.ncols()));
        latest = Some((alpha, factor));
    }
    Ok(Solution { memory: Some(memory), ..solution })
}
