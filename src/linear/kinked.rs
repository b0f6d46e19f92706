//! Losses with one kink: quantile regression and the hinge.

use super::objective::{Risk, RowLoss};
use crate::data::design::{Design, Moments};
use crate::error::Result;
use crate::loss::Penalty;
use crate::math::quantile::weighted_quantile;
use crate::optim::interior::{Kinks, interior_point};
use crate::optim::smooth::{Method, Objective, minimise};
use crate::optim::{Limits, Outcome, Stop};
use crate::runtime::Context;

/// Beyond this many columns, an interior-point method's matrix costs too much.
const MAX_FACTORED: usize = 2_000;

pub fn hinges(design: &Design) -> Kinks {
    let mut kinks = Kinks { scale: 1.0, ..Kinks::default() };
    for (row, &class) in design.targets.iter().enumerate() {
        let weight = design.weights.get(row);
        kinks.targets.push(2.0 * class - 1.0);
        kinks.low.push((class - 1.0) * weight);
        kinks.high.push(class * weight);
    }
    kinks
}

/// Minimises the mean pinball loss plus `alpha` times the L1 norm.
pub fn fit_quantile(
    context: &Context,
    design: &Design,
    (level, alpha): (f64, f64),
    limits: Limits,
) -> Result<(Vec<f64>, Outcome)> {
    let (moments, rows) = (design.moments(context)?, 0..design.n_rows);
    let targets: Vec<f64> = rows.clone().map(|row| design.target(row, 0)).collect();
    let mut sizes = design.weights.attach(targets.iter().map(|it| it.abs()));
    sizes.retain(|it| it.0 > 0.0);
    let scale = if sizes.is_empty() { 1.0 } else { weighted_quantile(&mut sizes, 0.5) };
    let slopes = |slope: f64| rows.clone().map(|row| slope * design.weights.get(row)).collect();
    let targets = targets.iter().map(|it| it / scale).collect();
    let kinks = Kinks {
        targets,
        low: slopes(level - 1.0),
        high: slopes(level),
        scale: level.min(1.0 - level),
    };
    let penalty = Penalty::elastic(alpha * design.weights.total, 1.0);
    let (mut x, outcome) = solve(context, (design, &moments), kinks, penalty, limits)?;
    crate::math::vector::scale(&mut x, scale);
    let mut fitted = design.unshift(&x, 1);
    fitted[0] += design.target_shift[0];
    Ok((fitted, outcome))
}

/// The coefficients of the shifted design.
pub fn solve(
    context: &Context,
    data: (&Design, &Moments),
    kinks: Kinks,
    penalty: Penalty,
    limits: Limits,
) -> Result<(Vec<f64>, Outcome)> {
    if data.0.n_features() <= MAX_FACTORED {
        // Its last digits cost an iteration or two.
        let tolerance = limits.tolerance.powi(2).clamp(1e-13, 1e-10);
        interior_point(context, data, kinks, penalty, Limits { tolerance, ..limits })
    } else {
        multipliers(context, data.0, &kinks, penalty, limits)
    }
}

/// The method of multipliers: a series of smooth problems, each rounded off around the slopes that
/// the one before found. It ends when those slopes account for the loss within the tolerance.
fn multipliers(
    context: &Context,
    design: &Design,
    kinks: &Kinks,
    penalty: Penalty,
    limits: Limits,
) -> Result<(Vec<f64>, Outcome)> {
    let (mut x, mut anchors) = (vec![0.0; design.width()], vec![0.0; design.n_rows]);
    let (mut stiffness, mut share) = (1.0f64, 1.0f64);
    for round in 0..limits.max_iterations {
        limits.begin(context, round)?;
        let risk =
            Risk::new(design, RowLoss::Rounded { kinks, anchors: &anchors, stiffness }, penalty);
        let inner = Limits::new(0.02 * share.max(limits.tolerance).sqrt(), 1_000);
        let found = minimise(context, &risk, (x, None), Method::Adaptive, inner)?;
        x = found.x;
        let size = |it: &f64| penalty.l1 * it.abs() + 0.5 * penalty.l2 * it * it;
        let (mut objective, mut gap) =
            (risk.negligible() + x[1..].iter().map(size).sum::<f64>(), 0.0);
        for (row, raw) in design.multiply(context, &x)?.into_iter().enumerate() {
            let (residual, rate) = (kinks.targets[row] - raw, stiffness * design.weights.get(row));
            anchors[row] = (anchors[row] + rate * residual).clamp(kinks.low[row], kinks.high[row]);
            objective += kinks.loss(row, residual);
            gap += kinks.loss(row, residual) - anchors[row] * residual;
        }
        let earlier = std::mem::replace(&mut share, gap / objective);
        if share <= limits.tolerance
            && earlier <= 10.0 * limits.tolerance
            && found.outcome.stop == Stop::Converged
        {
            return Ok((x, Outcome::new(round + 1, Stop::Converged)));
        }
        stiffness = (stiffness * if share > 0.5 * earlier { 2.0 } else { 1.0 }).min(1e6);
    }
    Ok((x, Outcome::new(limits.max_iterations, Stop::OutOfIterations)))
}
