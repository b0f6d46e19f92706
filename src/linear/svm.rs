//! The linear SVM. With many columns, few rows matter, and descent on their multipliers is tried first.

use rand::seq::SliceRandom;

use super::centred::Centred;
use super::classify::{Classifier, first_guess, reserve};
use super::geometry::Geometry;
use super::kinked;
use super::objective::{Risk, RowLoss};
use super::row_space::in_row_space;
use crate::data::design::{Design, Moments};
use crate::data::shard::Gathered;
use crate::data::table::Rows;
use crate::error::Result;
use crate::loss::{Loss, Penalty};
use crate::math::vector::dot;
use crate::optim::smooth::{Method, minimise};
use crate::optim::{Limits, Outcome, Stop};
use crate::runtime::{Context, random};

/// With fewer columns, Newton's method is always quick.
const DUAL_COLUMNS: usize = 100;
/// Up to this many rows, their own products are quick to factor.
const FEW_ROWS: usize = 300;

/// Coordinate descent on the dual (Hsieh et al. 2008), with the method of multipliers for the free
/// intercept. It gives up once it falls behind the pace that would close the duality gap in `budget`
/// passes over the rows.
fn dual_descent(
    context: &Context,
    (design, moments): (&Design, &Moments),
    (is_squared, l2): (bool, f64),
    (limits, budget): (Limits, f64),
) -> Result<(Vec<f64>, Outcome)> {
    let (n, width, kinks) = (design.n_rows, design.width(), kinked::hinges(design));
    let mut scales = vec![1.0 / l2; width];
    let usual_square =
        (1..width).map(|j| moments.spread(j)).sum::<f64>() / design.weights.total / l2;
    scales[0] = design.matrix.one * usual_square / 20.0;
    let geometry = Geometry::new((0..width).map(|j| moments.mean(j)).collect(), scales.clone());
    let overlaps = geometry.overlaps(context, design)?;
    let squares = design.sweep(
        context,
        design.linear_pass(1),
        Gathered::default,
        |all, (), block, shard| {
            all.0.extend(
                (0..block.len())
                    .map(|at| (shard.row_square(at) - design.matrix.one) / l2 + scales[0]),
            );
        },
    )?;
    let (mut weights, mut slopes) = (geometry.weights(vec![0.0; width]), vec![0.0; n]);
    // The squared hinge's dual has this much curvature of its own, and no upper bound.
    let own = |row: usize| if is_squared { 0.5 / design.weights.get(row) } else { 0.0 };
    let loss = |row: usize, residual: f64| {
        kinks.loss(row, residual) * if is_squared { residual.abs() } else { 1.0 }
    };
    let (goal, random) =
        ((100.0 * limits.tolerance.powi(2)).max(1e-12), &mut random::stream(0, &[]));
    let (mut active, mut spent, mut checked): (Vec<u32>, _, _) =
        ((0..n as u32).collect(), 0.0, 0.0);
    let mut outcome = Outcome::new(0, Stop::OutOfIterations);
    loop {
        active.shuffle(random);
        let rows: Vec<u32> =
            active.iter().map(|&at| design.rows().get(at as usize) as u32).collect();
        let (mut kept, mut estimate) = (Vec::new(), 0.0);
        design.matrix.visit(
            context,
            (&Rows::Listed(&rows), 0..rows.len()),
            8,
            |block, shard| {
                for (at, &position) in active[block].iter().enumerate() {
                    let row = position as usize;
                    let (sign, old) = (kinks.targets[row], slopes[row]);
                    let residual = sign - weights.score(shard, at, overlaps[row], &geometry);
                    estimate += loss(row, residual) - old * (residual - 0.5 * own(row) * old);
                    let curvature =
                        geometry.centred_square(squares.0[row], overlaps[row]) + own(row);
                    let most = if is_squared { f64::MAX } else { design.weights.get(row) };
                    slopes[row] = sign
                        * (sign * (old + (residual - own(row) * old) / curvature.max(1e-300)))
                            .clamp(0.0, most);
                    if slopes[row] != old {
                        weights.add(shard, at, overlaps[row], &geometry, slopes[row] - old);
                    }
                    if slopes[row] != old || residual.abs() < 0.1 {
                        kept.push(position);
                    }
                }
                Ok(())
            },
        )?;
        weights.raise(scales[0] * slopes.iter().sum::<f64>());
        spent += (active.len() as f64 + 0.01 * n as f64) / n as f64;
        active = kept;
        let size = 0.5 * dot(&slopes, &kinks.targets);
        if spent < checked + 4.0 && estimate > 0.3 * goal * size {
            continue;
        }
        limits.begin(context, outcome.iterations)?;
        (outcome.iterations, checked, spent) = (outcome.iterations + 1, spent + 1.0, spent + 1.0);
        let (x, mut objective, mut dual) = (geometry.coefficients(&weights), 0.0, 0.0);
        active.clear();
        for (row, raw) in design.multiply(context, &x)?.into_iter().enumerate() {
            objective += loss(row, kinks.targets[row] - raw);
            dual -= 0.5 * own(row) * slopes[row].powi(2);
            if slopes[row] != 0.0 || kinks.targets[row] * raw < 1.1 {
                active.push(row as u32);
            }
        }
        objective += 0.5 * l2 * dot(&x[1..], &x[1..]);
        dual += kinked::lower_bound(
            context,
            (design, moments),
            (&kinks, Penalty { l1: 0.0, l2 }),
            (&slopes, &x),
        )?;
        // Slopes that do not sum to zero bound nothing, so the gap must cover their excess too.
        let excess = design.matrix.one * slopes.iter().sum::<f64>().abs();
        let gap = ((objective - dual).abs() + 0.01 * excess) / objective;
        if gap <= goal {
            outcome.stop = Stop::Converged;
        }
        let is_on_pace = spent < 0.2 * budget || gap < goal.powf(spent / budget - 0.25);
        if gap <= goal || !is_on_pace || outcome.iterations == limits.max_iterations {
            return Ok((x, outcome));
        }
    }
}

/// The coefficients of the shifted design, for targets of zero and one.
fn fit_one(
    context: &Context,
    data: (&Design, &Moments),
    is_squared: bool,
    penalty: Penalty,
    limits: Limits,
) -> Result<(Vec<f64>, Outcome)> {
    let (design, moments) = data;
    // On sparse rows the squared hinge is as quick in the primal, whatever their scale.
    let is_quick = design.n_features() < DUAL_COLUMNS || (is_squared && design.matrix.is_sparse());
    if penalty.l1 == 0.0 && !is_quick {
        // About what the other method would cost.
        let columns = if design.matrix.is_sparse() { 0.0 } else { design.n_features() as f64 };
        let budget = if is_squared { 40.0 + columns / 2.0 } else { 200.0 + columns };
        let found = dual_descent(context, data, (is_squared, penalty.l2), (limits, budget))?;
        if found.1.stop == Stop::Converged {
            return Ok(found);
        }
    }
    if !is_squared {
        return kinked::solve(context, data, kinked::hinges(design), penalty, limits);
    }
    let (loss, method) = (Loss::SquaredHinge, Method::Adaptive);
    let risk = Risk::new(design, RowLoss::Plain(loss), penalty);
    let start = first_guess(context, &risk, (loss, moments), method)?;
    minimise(context, &risk, start, method, limits).map(|it| (it.x, it.outcome))
}

/// One SVM for two classes, or one for each class against the rest.
pub fn fit(
    context: &Context,
    design: &Design,
    (n_classes, is_squared): (usize, bool),
    penalty: Penalty,
    limits: Limits,
) -> Result<Classifier> {
    reserve(design, n_classes)?;
    if penalty.l1 == 0.0
        && design.n_rows <= FEW_ROWS
        && design.n_features() >= DUAL_COLUMNS.max(2 * design.n_rows)
    {
        let l2 = penalty.l2 / design.weights.unit;
        return in_row_space(context, &Centred::new(context, design)?, l2, |rotated| {
            fit(context, rotated, (n_classes, is_squared), penalty, limits)
        });
    }
    let moments = design.moments(context)?;
    let classes = if n_classes == 2 { 1..2 } else { 0..n_classes };
    let penalty = penalty.times(1.0 / design.weights.unit);
    let limits = if n_classes == 2 { limits } else { limits.quiet() };
    let fits = context.map(classes, usize::MAX / 2, |class| {
        let mut design = design.clone();
        design.targets = design.targets.iter().map(|&it| f64::from(it == class as f64)).collect();
        let (x, outcome) = fit_one(context, (&design, &moments), is_squared, penalty, limits)?;
        Ok((design.unshift(&x, 1), outcome))
    })?;
    let outcome = fits.iter().map(|it| it.1).fold(Outcome::default(), Outcome::worst);
    Ok(Classifier {
        rows: fits.into_iter().flat_map(|it| it.0).collect(),
        outcome,
        ..Default::default()
    })
}
