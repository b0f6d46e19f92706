//! Least squares by conjugate gradients, for sparse tables that are too wide to factor quickly.

use rand::RngExt;

use super::compact::Compact;
use super::{Memory, Params, Solution, Solver, wide};
use crate::data::design::Design;
use crate::error::Result;
use crate::linear::centred::Centred;
use crate::linear::scatter::Scatter;
use crate::math::elementary::power_of_two_below;
use crate::math::vector::{add_scaled, dot, reciprocal, scale};
use crate::optim::conjugate::conjugate_gradients;
use crate::optim::{Limits, Outcome, Stop};
use crate::runtime::{Context, random};

/// Iterations on unscaled columns, which alone lead to the answer of least norm.
const PLAIN_ITERATIONS: usize = 1_000;

/// XᵀX + αI.
struct System<'a> {
    context: &'a Context<'a>,
    centred: &'a Centred<'a>,
    /// The same rows, where that is quicker.
    compact: Option<Compact<'a>>,
    alpha: f64,
    /// The reciprocal of the diagonal, or zero for a constant column.
    metric: Vec<f64>,
}

impl<'a> System<'a> {
    fn new(context: &'a Context, centred: &'a Centred, alpha: f64) -> Self {
        let spreads = (1..=centred.means.len()).map(|column| centred.moments.spread(column));
        let metric = spreads.map(|it| if it > 0.0 { reciprocal(it + alpha) } else { 0.0 });
        Self { context, centred, compact: None, alpha, metric: metric.collect() }
    }

    fn compacted(self) -> Self {
        Self { compact: Compact::new(self.centred), ..self }
    }

    fn apply(&self, x: &[f64]) -> Result<Vec<f64>> {
        let mut out = match &self.compact {
            Some(rows) => rows.gram_times(x),
            None => self.centred.gram_times(self.context, x)?,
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

    /// Unless the penalty settles it: whether it finds random coefficients again from their image.
    /// A direction that is dependent, or nearly so, would stay lost.
    fn is_well_conditioned(&self, limits: Limits) -> Result<bool> {
        if self.is_settled() {
            return Ok(true);
        }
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
    let is_far = |j: usize| centred.moments.squares[j] > 1e4 * (centred.moments.spread(j) + alpha);
    if !system.is_settled() || (1..=design.n_features()).any(is_far) {
        return Ok(None);
    }
    let limits = Limits::new(1e-13, affordable(design).min(300));
    let (x, outcome) =
        system.compacted().solve(centred.first_correlations.clone(), limits, false)?;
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
    let (centred, limits) =
        (Centred::new(context, design)?, Limits::new(1e-12, affordable(design).min(100)));
    let system = System::new(context, &centred, alpha).compacted();
    let sums = || match &system.compact {
        Some(rows) => rows.scatter(context),
        None => Scatter::new(context, design),
    };
    // The sums take the second thread, unless the test of conditioning needs it.
    let ((x, outcome), (is_sound, early)) = context.both(
        design.n_features().pow(2),
        || system.solve(centred.first_correlations.clone(), limits, false),
        || Ok((system.is_well_conditioned(limits)?, system.is_settled().then(sums).transpose()?)),
    )?;
    let memory = Memory::summed(design, early.map_or_else(sums, Ok)?);
    let residuals = system.residuals(centred.target(0), &x)?;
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
        rank: Some(system.metric.iter().filter(|&&it| it > 0.0).count()),
        residual_squares: vec![squares * memory.unit],
        outcome,
        memory: Some(memory),
    }))
}
