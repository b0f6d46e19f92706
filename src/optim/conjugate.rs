//! Preconditioned conjugate gradients.

use super::{Limits, Outcome, Stop};
use crate::error::Result;
use crate::math::vector::{add_scaled, dot, scale};
use crate::runtime::Context;

/// Moves `x` towards the solution of A x = b, for a semidefinite A and a `residual` of b - A x.
/// It ends when Σ `metric` · residual² is within the tolerance.
pub fn conjugate_gradients(
    context: &Context,
    apply: impl Fn(&[f64]) -> Result<Vec<f64>>,
    (preconditioner, metric): (&[f64], &[f64]),
    limits: Limits,
    x: &mut [f64],
    residual: &mut [f64],
) -> Result<Outcome> {
    let times = |left: &[f64], right: &[f64]| -> Vec<f64> {
        left.iter().zip(right).map(|(a, b)| a * b).collect()
    };
    let (mut direction, mut earlier) = (vec![0.0; x.len()], f64::INFINITY);
    for iteration in 0..limits.max_iterations {
        limits.begin(context, iteration)?;
        if dot(residual, &times(metric, residual)) <= limits.tolerance {
            return Ok(Outcome::new(iteration, Stop::Converged));
        }
        let descent = times(preconditioner, residual);
        let size = dot(residual, &descent);
        scale(&mut direction, size / earlier);
        add_scaled(&mut direction, 1.0, &descent);
        let image = apply(&direction)?;
        let step = size / dot(&direction, &image);
        if !(step > 0.0 && step.is_finite()) {
            return Ok(Outcome::new(iteration, Stop::Stalled));
        }
        add_scaled(x, step, &direction);
        add_scaled(residual, -step, &image);
        earlier = size;
    }
    Ok(Outcome::new(limits.max_iterations, Stop::OutOfIterations))
}
