//! A primal-dual interior-point method for losses with one kink (Mehrotra 1992; Portnoy and Koenker
//! 1997).
//!
//! It minimises Σᵢ max aᵢ (yᵢ - xᵢβ) + βᵀΛβ / 2, with each aᵢ between two bounds. That is a quantile
//! loss or a hinge, and an L1 term is one more such row for each coefficient. The residual is split
//! into `above - below`, each of which must be zero unless aᵢ is at its bound.

mod stack;

pub use stack::Side;
use stack::Stack;

use super::{Limits, Outcome, Stop};
use crate::data::design::{Design, Moments};
use crate::error::Result;
use crate::loss::Penalty;
use crate::math::simd::vectorized;
use crate::math::vector::{add_scaled, dot, reciprocal};
use crate::runtime::Context;

/// For each row: its target, and the loss's slopes below and above it.
#[derive(Clone, Default)]
pub struct Kinks {
    pub targets: Vec<f64>,
    pub low: Vec<f64>,
    pub high: Vec<f64>,
    /// The size of a usual residual.
    pub scale: f64,
}

impl Kinks {
    pub fn loss(&self, row: usize, residual: f64) -> f64 {
        (self.low[row] * residual).max(self.high[row] * residual)
    }
}

/// Collects a formula of each row's number, in a loop that vectorises.
macro_rules! each {
    ($count:expr, |$i:ident| $value:expr) => {{
        let mut out = vec![0.0; $count];
        vectorized!(_ => for ($i, out) in out.iter_mut().enumerate() {
            *out = $value;
        });
        out
    }};
}

/// The variables of every row, or their changes. `up` and `down` are the room left to aᵢ.
struct Variables {
    up: Vec<f64>,
    down: Vec<f64>,
    above: Vec<f64>,
    below: Vec<f64>,
}

impl Variables {
    /// How far along `change` the rooms, and the parts of the residual, stay positive.
    fn reach(&self, change: &Self, are_tied: bool) -> (f64, f64) {
        let fall = |values: &[f64], changes: &[f64]| {
            vectorized!(_ => {
                // The bits of floats that are not negative order like integers.
                let falls = values.iter().zip(changes).map(|(it, change)| (-change / it).to_bits() as i64);
                f64::from_bits(falls.fold(0, i64::max) as u64)
            })
        };
        let rooms = fall(&self.up, &change.up).max(fall(&self.down, &change.down));
        let parts = fall(&self.above, &change.above).max(fall(&self.below, &change.below));
        let length = |fall: f64| (0.9995 / fall).min(1.0);
        if are_tied {
            (length(rooms.max(parts)), length(rooms.max(parts)))
        } else {
            (length(rooms), length(parts))
        }
    }

    fn products(&self, other: &Self) -> f64 {
        dot(&self.up, &other.above) + dot(&self.down, &other.below)
    }
}

/// Ends when the duality gap is within the tolerance times the objective.
pub fn interior_point(
    context: &Context,
    (design, moments): (&Design, &Moments),
    mut kinks: Kinks,
    (penalty, side): (Penalty, Side),
    limits: Limits,
) -> Result<(Vec<f64>, Outcome)> {
    let (width, features) = (design.width(), 1..=design.n_features());
    let l2 = (0..width).map(|j| if features.contains(&j) { penalty.l2 } else { 0.0 }).collect();
    let units: Vec<usize> =
        features.filter(|&j| penalty.l1 > 0.0 && moments.reach(j) > 0.0).collect();
    let total = design.weights.total;
    // A row's share of the barrier is its weight, so that weights equal repeated rows.
    let mut shares: Vec<f64> = (0..design.n_rows).map(|row| design.weights.get(row)).collect();
    let spread = dot(&shares, &kinks.targets.iter().map(|y| y.abs()).collect::<Vec<_>>()) / total;
    let usual_weight = *shares.clone().select_nth_unstable_by(design.n_rows / 2, f64::total_cmp).1;
    let mut x = vec![0.0; width];
    if spread == 0.0 {
        return Ok((x, Outcome::new(1, Stop::Converged)));
    }
    let n = design.n_rows + units.len();
    shares.resize(n, design.weights.lightest_row.max(1e-3));
    kinks.targets.resize(n, 0.0);
    kinks.low.resize(n, -penalty.l1);
    kinks.high.resize(n, penalty.l1);
    let stack = Stack { context, design, units, l2 };
    let (targets, low, high) = (&kinks.targets[..n], &kinks.low[..n], &kinks.high[..n]);
    let mut a =
        each!(n, |i| if low[i] < 0.0 && high[i] > 0.0 { 0.0 } else { 0.5 * (low[i] + high[i]) });
    let slack = each!(n, |i| spread * shares[i] / (high[i] - low[i]));
    let mut now = Variables {
        up: each!(n, |i| high[i] - a[i]),
        down: each!(n, |i| a[i] - low[i]),
        above: each!(n, |i| targets[i].max(0.0) + slack[i]),
        below: each!(n, |i| (-targets[i]).max(0.0) + slack[i]),
    };
    let (mut residuals, all_shares) = (targets.to_vec(), shares.iter().sum::<f64>());
    let (are_tied, mut infeasible) = (penalty.l2 > 0.0, f64::from(a.iter().any(|&it| it != 0.0)));
    let (mut outcome, mut best) = (Outcome::default(), (f64::INFINITY, x.clone()));
    let mut objective;
    outcome.stop = loop {
        limits.begin(context, outcome.iterations)?;
        let gap = now.products(&now);
        objective = (0..n).map(|i| kinks.loss(i, residuals[i])).sum::<f64>()
            + 0.5 * penalty.l2 * dot(&x[1..], &x[1..]);
        if objective <= best.0 * (1.0 + 1e-12) {
            best = (objective.min(best.0), x.clone());
        }
        // Outliers and heavy rows swell the objective without moving the answer, so they do not count.
        let usual = total.min(usual_weight * design.n_rows as f64) * kinks.scale;
        let is_tight = gap <= limits.tolerance * objective.clamp(1e-5 * usual, usual)
            && infeasible <= limits.tolerance;
        // Factored by rows, rounding goes into the parts of the residuals instead of the slopes.
        let drift = |i: usize| kinks.loss(i, residuals[i] - now.above[i] + now.below[i]);
        if is_tight && side == Side::Rows && (0..n).map(drift).sum::<f64>() > 1e-9 * objective {
            break Stop::Stalled;
        }
        if is_tight || (penalty.is_none() && objective <= limits.tolerance * usual) {
            break Stop::Converged;
        }
        if outcome.iterations == limits.max_iterations {
            break Stop::OutOfIterations;
        }
        outcome.iterations += 1;
        let (up, down, above, below) =
            (&now.up[..n], &now.down[..n], &now.above[..n], &now.below[..n]);
        let (per_up, per_down) = (each!(n, |i| 1.0 / up[i]), each!(n, |i| 1.0 / down[i]));
        let weights = each!(n, |i| 1.0 / (above[i] * per_up[i] + below[i] * per_down[i]));
        let factored = stack.factor(side, &weights)?;
        // Newton's step, given what `above` and `below` should be at the present rooms.
        let newton = |for_above: &[f64], for_below: &[f64]| -> Result<_> {
            let pulls = each!(n, |i| weights[i] * (residuals[i] - for_above[i] + for_below[i]));
            let (step, moved, rise) = stack.step(&factored, (&a, &x), (&pulls, &weights))?;
            let change = Variables {
                above: each!(n, |i| for_above[i] + above[i] * (rise[i] * per_up[i] - 1.0)),
                below: each!(n, |i| for_below[i] - below[i] * (rise[i] * per_down[i] + 1.0)),
                up: each!(n, |i| -rise[i]),
                down: rise,
            };
            let lengths = now.reach(&change, are_tied);
            Ok((step, moved, change, lengths))
        };
        let zeros = vec![0.0; n];
        let (_, _, guess, (rooms, parts)) = newton(&zeros, &zeros)?;
        let guessed_gap = gap
            + rooms * guess.products(&now)
            + parts * now.products(&guess)
            + rooms * parts * guess.products(&guess);
        let barrier = (guessed_gap / gap).clamp(1e-3, 1.0).powi(3) * gap / (2.0 * all_shares);
        let (step, moved, change, (rooms, parts)) = newton(
            &each!(n, |i| (barrier * shares[i] - guess.up[i] * guess.above[i]) * per_up[i]),
            &each!(n, |i| (barrier * shares[i] - guess.down[i] * guess.below[i]) * per_down[i]),
        )?;
        if !(rooms.max(parts) > 1e-12 && step.iter().all(|it| it.is_finite())) {
            break Stop::Stalled;
        }
        add_scaled(&mut x, parts, &step);
        if dot(&moved, &moved) < 100.0 * n as f64 {
            add_scaled(&mut residuals, -parts, &moved);
        } else {
            // The rounding of a long step would stay in the residuals.
            let fitted = stack.multiply(&x)?;
            residuals = each!(n, |i| targets[i] - fitted[i]);
        }
        add_scaled(&mut a, rooms, &change.down);
        add_scaled(&mut now.up, rooms, &change.up);
        add_scaled(&mut now.down, rooms, &change.down);
        add_scaled(&mut now.above, parts, &change.above);
        add_scaled(&mut now.below, parts, &change.below);
        infeasible *= 1.0 - rooms;
    };
    // If some fitted values dwarf the usual residual, their rounding keeps the gap open, and the
    // steps that go on trying may lead anywhere.
    if objective.is_nan() || objective > best.0 + 1e-8 * spread * total {
        (x, outcome.stop) = (best.1, outcome.stop.max(Stop::Stalled));
    }
    // A coefficient is zero where the slope of its L1 term is not at a bound.
    for (i, &column) in (design.n_rows..).zip(&stack.units) {
        let effect =
            x[column].abs() * (moments.spread(column) / total).sqrt() * reciprocal(kinks.scale);
        if effect < 1e-5 * (now.up[i].min(now.down[i]) / penalty.l1) {
            x[column] = 0.0;
        }
    }
    Ok((x, outcome))
}
