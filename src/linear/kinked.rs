//! Losses with one kink: quantile regression and the hinge.

use super::objective::{Risk, RowLoss};
use crate::data::design::{Design, Moments};
use crate::error::Result;
use crate::loss::Penalty;
use crate::math::quantile::weighted_quantile;
use crate::math::vector;
use crate::math::vector::{dot, shrink};
use crate::optim::interior::{Kinks, Side, interior_point};
use crate::optim::smooth::{Method, Objective, minimise};
use crate::optim::{Limits, Outcome, Stop};
use crate::runtime::Context;

/// Beyond this many rows and columns, an interior-point method's matrix costs too much.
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
    vector::scale(&mut x, scale);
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
    let (n, p) = (data.0.n_rows, data.0.n_features());
    // Its last digits cost an iteration or two.
    let tight = Limits { tolerance: (1e-7 * limits.tolerance).clamp(1e-13, 1e-10), ..limits };
    if n < p && n <= MAX_FACTORED && !penalty.is_none() {
        let found = interior_point(context, data, kinks.clone(), (penalty, Side::Rows), tight)?;
        if found.1.stop != Stop::Stalled {
            return Ok(found);
        }
    }
    if p <= MAX_FACTORED {
        return interior_point(context, data, kinks, (penalty, Side::Columns), tight);
    }
    let limits = Limits { tolerance: 0.1 * limits.tolerance, ..limits };
    multipliers(context, data, &kinks, penalty, limits)
}

/// The dual objective at the rows' `slopes`, which no fit can be below.
/// The slopes sum to zero only nearly, so the fit's `level` at the columns' means stands in there.
pub(super) fn lower_bound(
    context: &Context,
    (design, moments): (&Design, &Moments),
    (kinks, penalty): (&Kinks, Penalty),
    (slopes, x): (&[f64], &[f64]),
) -> Result<f64> {
    let sums = design.accumulate(context, slopes)?;
    let level = x[0] + (1..x.len()).map(|j| moments.mean(j) * x[j]).sum::<f64>();
    let pulls = (1..x.len()).map(|j| (sums[j] - moments.mean(j) * sums[0]).abs());
    let gain = dot(slopes, &kinks.targets) - sums[0] * level;
    Ok(if penalty.l2 > 0.0 {
        gain - pulls.map(|pull| shrink(pull, penalty.l1).powi(2)).sum::<f64>() / (2.0 * penalty.l2)
    } else {
        gain * (penalty.l1 / pulls.fold(0.0, f64::max)).min(1.0)
    })
}

/// The method of multipliers: a series of smooth problems, each rounded off around the slopes that
/// the one before found. It ends when the duality gap is within the tolerance. Without a penalty, or
/// with columns in huge units, no gap closes, and the smooth problems are solved to rounding instead.
fn multipliers(
    context: &Context,
    data: (&Design, &Moments),
    kinks: &Kinks,
    penalty: Penalty,
    limits: Limits,
) -> Result<(Vec<f64>, Outcome)> {
    const TIGHTEST: f64 = 1e-7;
    let design = data.0;
    let (mut x, mut anchors) = (vec![0.0; design.width()], vec![0.0; design.n_rows]);
    let (mut stiffness, mut earlier, mut inner) = (1.0f64, f64::INFINITY, Limits::new(0.02, 1_000));
    for round in 0..limits.max_iterations {
        limits.begin(context, round)?;
        let risk =
            Risk::new(design, RowLoss::Rounded { kinks, anchors: &anchors, stiffness }, penalty);
        let found = minimise(context, &risk, (x, None), Method::Adaptive, inner)?;
        x = found.x;
        let size = |it: &f64| penalty.l1 * it.abs() + 0.5 * penalty.l2 * it * it;
        let (least, mut objective) = (
            risk.negligible() * if penalty.is_none() { 1e3 } else { 1e-3 },
            x[1..].iter().map(size).sum::<f64>(),
        );
        // The part of the gap that comes from the rounding of the kinks.
        let mut rounded = 0.0;
        for (row, raw) in design.multiply(context, &x)?.into_iter().enumerate() {
            let (residual, rate) = (kinks.targets[row] - raw, stiffness * design.weights.get(row));
            anchors[row] = (anchors[row] + rate * residual).clamp(kinks.low[row], kinks.high[row]);
            objective += kinks.loss(row, residual);
            rounded += kinks.loss(row, residual) - anchors[row] * residual;
        }
        let gap = objective - lower_bound(context, data, (kinks, penalty), (&anchors, &x))?;
        let is_exact = inner.tolerance <= TIGHTEST && found.outcome.stop == Stop::Converged;
        if if is_exact { rounded.min(gap) } else { gap } <= limits.tolerance * (objective + least) {
            return Ok((x, Outcome::new(round + 1, Stop::Converged)));
        }
        if gap > 2.0 * rounded && !is_exact {
            inner.tolerance *= 0.3;
        } else if rounded > 0.5 * earlier {
            stiffness = (2.0 * stiffness).min(1e6);
        }
        earlier = rounded;
    }
    Ok((x, Outcome::new(limits.max_iterations, Stop::OutOfIterations)))
}
