//! Least squares by conjugate gradients, for tables too wide to factor.

use super::{Params, Solution, Solver};
use crate::data::design::Design;
use crate::error::Result;
use crate::linear::centred::Centred;
use crate::math::vector::{add_scaled, dot, reciprocal};
use crate::optim::conjugate::conjugate_gradients;
use crate::optim::{Limits, Outcome, Stop};
use crate::runtime::Context;

/// Iterations on unscaled columns, which alone lead to the answer of least norm.
const PLAIN_ITERATIONS: usize = 1_000;

/// Ends when the scaled gradient is within the tolerance times its size at zero.
pub fn fit(context: &Context, design: &Design, params: &Params) -> Result<Solution> {
    let (centred, p) = (Centred::new(context, design)?, design.n_features());
    let mut solution = Solution { solver: Solver::Descent, ..Solution::default() };
    for (target, &alpha) in params.alphas.iter().enumerate() {
        let spreads = (1..=p).map(|column| centred.moments.spread(column));
        let metric: Vec<f64> =
            spreads.map(|it| if it > 0.0 { reciprocal(it + alpha) } else { 0.0 }).collect();
        let apply = |x: &[f64]| {
            let mut out = centred.correlate(context, &centred.multiply(context, x)?)?;
            add_scaled(&mut out, alpha, x);
            Ok(out)
        };
        let (mut x, mut residual) =
            (vec![0.0; p], centred.correlate(context, &centred.target(target))?);
        let scaled: Vec<f64> = residual.iter().zip(&metric).map(|(a, b)| a * b).collect();
        let tolerance = params.limits.tolerance.max(1e-14).powi(2) * dot(&scaled, &residual);
        let mut limits = Limits { tolerance, ..params.limits };
        let mut run = |preconditioner: &[f64], limits| {
            conjugate_gradients(
                context,
                apply,
                (preconditioner, &metric),
                limits,
                &mut x,
                &mut residual,
            )
        };
        let mut outcome = Outcome::new(0, Stop::OutOfIterations);
        if alpha == 0.0 {
            let unit = metric.iter().copied().filter(|&it| it > 0.0).fold(f64::MAX, f64::min);
            let plain: Vec<f64> =
                metric.iter().map(|&it| if it > 0.0 { unit } else { 0.0 }).collect();
            outcome = run(
                &plain,
                Limits {
                    max_iterations: PLAIN_ITERATIONS.min(limits.max_iterations / 2),
                    ..limits
                },
            )?;
            limits.max_iterations -= outcome.iterations;
        }
        if outcome.stop != Stop::Converged {
            let further = run(&metric, limits)?;
            (outcome.iterations, outcome.stop) =
                (outcome.iterations + further.iterations, further.stop);
        }
        solution.outcome = solution.outcome.worst(outcome);
        solution.rows.extend(centred.row(target, &x));
    }
    Ok(solution)
}
