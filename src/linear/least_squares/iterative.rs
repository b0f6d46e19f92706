//! Least squares by conjugate gradients, for sparse tables that are too wide to factor quickly.

use rand::RngExt;

use super::compact::{Compact, has_few_products};
use super::{Memory, Params, Solution, Solver, wide};
use crate::data::design::Design;
use crate::error::Result;
use crate::linear::centred::Centred;
use crate::linear::scatter::Scatter;
use crate::math::elementary::power_of_two_below;
use crate::math::symmetric::symmetric_times;
use crate::math::vector::{add_scaled, dot, reciprocal, scale};
use crate::optim::conjugate::conjugate_gradients;
use crate::optim::{Limits, Outcome, Stop};
use crate::runtime::{Context, random};

/// Iterations on unscaled columns, which alone lead to the answer of least norm.
const PLAIN_ITERATIONS: usize = 1_000;

/// A product with this many of the sums in XᵀX takes as long as one with a stored entry of X.
const SUMS_PER_ENTRY: usize = 7;

/// How a vector is multiplied by XᵀX.
#[derive(Clone, Copy)]
enum Route<'a> {
    Rows,
    Compact(&'a Compact<'a>),
    Sums(&'a Scatter),
}

/// XᵀX + αI.
struct System<'a> {
    context: &'a Context<'a>,
    centred: &'a Centred<'a>,
    route: Route<'a>,
    alpha: f64,
    /// The reciprocal of the diagonal, or zero for a constant column.
    metric: Vec<f64>,
}

impl<'a> System<'a> {
    fn new(context: &'a Context, centred: &'a Centred, alpha: f64) -> Self {
        let spreads = (1..=centred.means.len()).map(|column| centred.moments.spread(column));
        let metric = spreads.map(|it| if it > 0.0 { reciprocal(it + alpha) } else { 0.0 });
        Self { context, centred, route: Route::Rows, alpha, metric: metric.collect() }
    }

    fn through(self, compact: Option<&'a Compact>) -> Self {
        Self { route: compact.map_or(Route::Rows, Route::Compact), ..self }
    }

    /// Whether centring cancels four digits of some column's squares.
    fn is_far_off(&self) -> bool {
        let moments = &self.centred.moments;
        (1..=self.metric.len()).any(|j| moments.squares[j] > 1e4 * (moments.spread(j) + self.alpha))
    }

    fn apply(&self, x: &[f64]) -> Result<Vec<f64>> {
        let mut out = match self.route {
            Route::Rows => self.centred.gram_times(self.context, x)?,
            Route::Compact(rows) => rows.gram_times(x),
            Route::Sums(sums) => symmetric_times(self.context, &sums.gram, x)?,
        };
        add_scaled(&mut out, self.alpha, x);
        Ok(out)
    }

    /// The square of a gradient's length, whatever the columns' units.
    fn size(&self, gradient: &[f64]) -> f64 {
        gradient.iter().zip(&self.metric).map(|(it, weight)| it * weight * it).sum()
    }

    fn residuals(&self, mut targets: Vec<f64>, x: &[f64]) -> Result<Vec<f64>> {
        add_scaled(&mut targets, -1.0, &self.centred.multiply(self.context, x)?);
        Ok(targets)
    }

    /// Ends when the scaled residual is within the tolerance times its size at zero. With
    /// `is_singular`, it heads for the answer of least norm.
    fn solve(
        &self,
        mut residual: Vec<f64>,
        limits: Limits,
        is_singular: bool,
    ) -> Result<(Vec<f64>, Outcome)> {
        let (metric, mut x) = (&self.metric, vec![0.0; residual.len()]);
        // In this unit, the residual's squares stay in range.
        let sizes = residual.iter().zip(metric).map(|(it, weight)| it.abs() * weight.sqrt());
        let largest = sizes.fold(0.0, f64::max);
        let size = if largest > 0.0 { power_of_two_below(largest) } else { 1.0 };
        scale(&mut residual, 1.0 / size);
        let tolerance = limits.tolerance.max(1e-14).powi(2) * self.size(&residual);
        let mut limits = Limits { tolerance, ..limits };
        let mut run = |preconditioner: &[f64], limits| {
            let (apply, scales) = (|x: &[f64]| self.apply(x), (preconditioner, &metric[..]));
            conjugate_gradients(self.context, apply, scales, limits, &mut x, &mut residual)
        };
        let mut outcome = Outcome::new(0, Stop::OutOfIterations);
        if is_singular {
            let unit = metric.iter().copied().filter(|&it| it > 0.0).fold(f64::MAX, f64::min);
            let plain: Vec<f64> =
                metric.iter().map(|&it| if it > 0.0 { unit } else { 0.0 }).collect();
            let max_iterations = PLAIN_ITERATIONS.min(limits.max_iterations / 2);
            outcome = run(&plain, Limits { max_iterations, ..limits })?;
            limits.max_iterations -= outcome.iterations;
        }
        if outcome.stop != Stop::Converged {
            let further = run(metric, limits)?;
            outcome = Outcome::new(outcome.iterations + further.iterations, further.stop);
        }
        scale(&mut x, size);
        Ok((x, outcome))
    }

    /// Whether the penalty alone makes it well conditioned.
    fn is_settled(&self) -> bool {
        self.metric.iter().all(|&it| it == 0.0 || self.alpha * it > 1e-3)
    }

    /// Whether it finds random coefficients again from their image. A direction that is dependent,
    /// or nearly so, would stay lost.
    fn is_well_conditioned(&self, limits: Limits) -> Result<bool> {
        let random = &mut random::stream(0, &[]);
        let draw = |it: &f64| random.random_range(-1.0..1.0) * it.sqrt();
        let planted: Vec<f64> = self.metric.iter().map(draw).collect();
        let found =
            self.solve(self.apply(&planted)?, Limits { tolerance: 1e-9, ..limits }, false)?.0;
        let mut each = planted.iter().zip(found).zip(&self.metric);
        Ok(each.all(|((planted, found), it)| (planted - found).abs() <= 1e-7 * it.sqrt()))
    }
}

pub fn fit(context: &Context, design: &Design, params: &Params) -> Result<Solution> {
    let centred = Centred::new(context, design)?;
    let mut solution = Solution { solver: Solver::Descent, ..Solution::default() };
    for (target, &alpha) in params.alphas.iter().enumerate() {
        let targets = centred.target(target);
        let correlations = centred.correlate(context, &targets)?;
        let system = System::new(context, &centred, alpha);
        let (mut x, mut outcome) = system.solve(correlations, params.limits, alpha == 0.0)?;
        // If one column explains nearly all of the target, the gradient shrinks by the tolerance
        // before the others are fitted. So it must also be small beside what is left (as in LSQR).
        let target_squares = dot(&targets, &targets);
        let residuals = system.residuals(targets, &x)?;
        let mut gradient = centred.correlate(context, &residuals)?;
        add_scaled(&mut gradient, -alpha, &x);
        let objective = dot(&residuals, &residuals) + alpha * dot(&x, &x);
        if outcome.stop == Stop::Converged
            && system.size(&gradient) > (100.0 * params.limits.tolerance).powi(2) * objective
            && objective > 1e-26 * target_squares
        {
            let (step, further) = system.solve(gradient, params.limits, alpha == 0.0)?;
            add_scaled(&mut x, 1.0, &step);
            outcome = Outcome::new(outcome.iterations + further.iterations, further.stop);
        }
        solution.outcome = solution.outcome.worst(outcome);
        solution.rows.extend(centred.row(target, &x));
    }
    Ok(solution)
}

/// How many iterations take a fraction of the time of factoring.
fn affordable(design: &Design) -> usize {
    let (n, p) = (design.n_rows, design.n_features());
    n.min(p).saturating_pow(3) / (100 * (n * (design.matrix.row_size() + 4) + p))
}

/// For one target and a wide table: the answer of a direct solver, if affordable iterations reach it.
pub fn attempt_wide(context: &Context, centred: &Centred, alpha: f64) -> Result<Option<Solution>> {
    let design = centred.design;
    if !design.matrix.is_sparse() || alpha == 0.0 || affordable(design) < 20 {
        return Ok(None);
    }
    let system = System::new(context, centred, alpha);
    // Centring cancels the digits of a far-off column, which only a direct solver wins back.
    if !system.is_settled() || system.is_far_off() {
        return Ok(None);
    }
    let limits = Limits::new(1e-13, affordable(design).min(300));
    let compact = has_few_products(design).then(|| Compact::new(centred)).flatten();
    let (x, outcome) = system.through(compact.as_ref()).solve(
        centred.first_correlations.clone(),
        limits,
        false,
    )?;
    let found = Solution {
        rows: centred.row(0, &x),
        solver: Solver::Descent,
        rank: Some(wide::full_rank(design)),
        outcome,
        ..Solution::default()
    };
    Ok((outcome.stop == Stop::Converged).then_some(found))
}

/// The same for a tall table. If they do not reach it, the sums to factor.
pub fn attempt(
    context: &Context,
    design: &Design,
    alpha: f64,
) -> Result<std::result::Result<Solution, Memory>> {
    if affordable(design) < 20 {
        return Ok(Err(Memory::summed(design, Scatter::new(context, design)?)));
    }
    let centred = Centred::new(context, design)?;
    let (compact, p) = (Compact::new(&centred), design.n_features());
    let mut system = System::new(context, &centred, alpha).through(compact.as_ref());
    let sums = || match &compact {
        Some(rows) => rows.scatter(context),
        None => Scatter::new(context, design),
    };
    // Products through the sums must be quicker, and lose no more digits than the tolerance allows.
    let is_summed =
        SUMS_PER_ENTRY * design.n_rows * design.matrix.row_size() > p * p && !system.is_far_off();
    let most = affordable(design).max(if is_summed { SUMS_PER_ENTRY * p / 100 } else { 0 });
    let limits = Limits::new(1e-12, most.min(100));
    let first = is_summed.then(sums).transpose()?;
    system.route = first.as_ref().map_or(system.route, Route::Sums);
    let solve = || system.solve(centred.first_correlations.clone(), limits, false);
    // The second thread tests the conditioning, or else sums, or else shares the products.
    let ((x, outcome), (is_sound, beside)) = match (system.is_settled(), is_summed) {
        (false, _) => {
            context.both(p * p, solve, || Ok((system.is_well_conditioned(limits)?, None)))?
        }
        (true, false) => context.both(p * p, solve, || Ok((true, Some(sums()?))))?,
        (true, true) => (solve()?, (true, None)),
    };
    let rank = system.metric.iter().filter(|&&it| it > 0.0).count();
    let residuals = system.residuals(centred.target(0), &x)?;
    let memory = Memory::summed(design, first.or(beside).map_or_else(sums, Ok)?);
    let squares = dot(&residuals, &residuals);
    // Only the direct solvers judge rank by the rounding of far-off columns, or refine a tiny residual.
    let is_far = |(j, mean): (usize, f64)| {
        let spread = centred.moments.spread(j + 1) / design.weights.total;
        spread > 0.0 && spread.sqrt() < 1e-7 * mean.abs()
    };
    if !is_sound
        || memory.means().enumerate().any(is_far)
        || outcome.stop != Stop::Converged
        || squares < 1e-9 * memory.scatter.target_squares[0]
    {
        return Ok(Err(memory));
    }
    Ok(Ok(Solution {
        rows: centred.row(0, &x),
        solver: Solver::Descent,
        rank: Some(rank),
        residual_squares: vec![squares * memory.unit],
        outcome,
        memory: Some(memory),
    }))
}
