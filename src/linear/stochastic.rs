//! Stochastic gradient descent on small batches, with a step for each coefficient (AdaGrad: Duchi,
//! Hazan and Singer 2011). It works on standardised columns, so there is no rate to tune.

use rand::seq::SliceRandom;

use super::classify::{centre_classes, reserve};
use super::objective::{Derivatives, Risk, RowLoss};
use super::standards::Standards;
use crate::data::design::{Design, Moments};
use crate::error::{Result, ensure};
use crate::loss::{Loss, Penalty};
use crate::math::vector::dot;
use crate::optim::smooth::Objective;
use crate::optim::{Limits, Outcome, Stop};
use crate::runtime::{Context, random};

const RATE: f64 = 0.5;
/// Epochs without progress that end a fit.
const PATIENCE: usize = 5;

/// What one call of a stream hands to the next.
#[derive(Clone, Default)]
pub struct Progress {
    pub standards: Standards,
    /// The sum of each coefficient's squared gradients, by column and then output.
    pub squares: Vec<f64>,
    /// The last step's coefficients and then the running mean's, or nothing.
    pub rows: Vec<f64>,
    /// The weight of the rows of all steps, in the caller's unit.
    pub passed: f64,
}

impl Progress {
    /// The form that is saved, which holds no padding.
    pub fn into_vector(self) -> Vec<f64> {
        let Standards { weight, means, variances, reach } = self.standards;
        [vec![weight, self.passed], means, variances, reach, self.squares, self.rows].concat()
    }

    /// An empty vector starts a stream. `outputs` is zero if only the standards are kept.
    pub fn from_vector(vector: &[f64], design: &Design, outputs: usize) -> Result<Self> {
        let &[weight, passed, ref rest @ ..] = vector else { return Ok(Self::default()) };
        let (p, size) = (design.n_features(), (1 + design.n_features()) * outputs);
        let is_whole = [size, 3 * size].map(|it| it + 3 * p).contains(&rest.len());
        ensure!(is_whole, Damaged, "its stream does not match its columns");
        let part = |at: usize| rest[at * p..][..p].to_vec();
        let standards = Standards { weight, means: part(0), variances: part(1), reach: part(2) };
        let (squares, rows) = rest[3 * p..].split_at(size);
        Ok(Self { standards, squares: squares.to_vec(), rows: rows.to_vec(), passed })
    }
    /// About what one epoch over these rows would leave.
    pub fn after(design: &Design, moments: &Moments, outputs: usize) -> Self {
        let mut standards = Standards::default();
        standards.absorb(design, moments);
        let each = |unit: f64| std::iter::repeat_n(0.25 * design.weights.total * unit, outputs);
        Self {
            squares: standards
                .squared_units(design)
                .into_iter()
                .take(1 + design.n_features())
                .flat_map(each)
                .collect(),
            rows: Vec::new(),
            passed: standards.weight,
            standards,
        }
    }
}

/// Runs epochs until the mean objective falls by less than the tolerance.
/// The penalty stands against the loss of all the rows seen so far.
pub fn descend(
    context: &Context,
    design: &Design,
    (loss, penalty): (Loss, Penalty),
    (limits, seed): (Limits, u64),
    (start, progress): (Option<&[f64]>, &mut Progress),
) -> Result<(Vec<f64>, Outcome)> {
    reserve(design, loss.outputs())?;
    progress.standards.absorb(design, &design.moments(context)?);
    let (centres, units) =
        (progress.standards.centres(design), progress.standards.squared_units(design));
    let per_weight = penalty.times(1.0 / progress.standards.weight);
    let whole = Risk::new(design, RowLoss::Plain(loss), per_weight.times(design.weights.total));
    let (lanes, outputs) = (whole.lanes(), loss.outputs());
    let mut x =
        start.map_or_else(|| vec![0.0; design.width() * lanes], |rows| design.shifted(rows));
    let mut mean = x.clone();
    if !progress.rows.is_empty() {
        let (last, running) = progress.rows.split_at(progress.rows.len() / 2);
        (x, mean) = (design.shifted(last), design.shifted(running));
    }
    progress.squares.resize((1 + design.n_features()) * outputs, 0.0);
    // Every step visits each coefficient, so a sparse batch should hold about as many values.
    let batch = (design.width() / design.matrix.row_size()).max((design.n_rows / 200).clamp(4, 64));
    let mut order: Vec<u32> = (0..design.n_rows as u32).collect();
    let (mut best, mut least, mut idle) = (x.clone(), f64::INFINITY, 0);
    let mut outcome = Outcome::new(0, Stop::OutOfIterations);
    while outcome.iterations < limits.max_iterations {
        limits.begin(context, outcome.iterations)?;
        let path = [outcome.iterations as u64, progress.standards.stream_position(design)];
        order.shuffle(&mut random::stream(seed, &path));
        outcome.iterations += 1;
        let shuffled = design.subset(&order);
        let risk = Risk { design: &shuffled, ..whole.clone() };
        let (mut rows, mut gradient) = (Derivatives::default(), vec![0.0; x.len()]);

        let all = (&shuffled.rows(), 0..design.n_rows);
        design.matrix.visit(context, all, batch, |block, shard| {
            risk.differentiate((block.clone(), shard), &x, &mut rows);
            gradient.fill(0.0);
            shard.accumulate(&rows.gradients, outputs, &mut gradient);
            let weight: f64 = block.map(|row| shuffled.weights.get(row)).sum();
            let share = per_weight.times(weight);
            for k in 0..outputs {
                let (first, mut moved) = (gradient[k], 0.0);
                for (j, &unit) in units.iter().enumerate().filter(|it| *it.1 > 0.0) {
                    let (at, own) =
                        (j * lanes + k, if j == 0 { Penalty::default() } else { share });
                    let slope = gradient[at] - centres[j] * first;
                    let squares = &mut progress.squares[j * outputs + k];
                    *squares += slope * slope;
                    let stiffness = (*squares + unit).sqrt() * unit.sqrt() / RATE;
                    let new = own.minimiser(stiffness * x[at] - slope, stiffness);
                    moved += centres[j] * (new - std::mem::replace(&mut x[at], new));
                }
                x[k] -= moved;
            }
            // A mean that favours later steps (Shamir and Zhang 2013) has less noise than the last.
            progress.passed += weight * design.weights.unit;
            let pull = 4.0 / (3.0 + progress.passed / (weight * design.weights.unit));
            mean.iter_mut().zip(&x).for_each(|(mean, x)| *mean += pull * (x - *mean));
            Ok(())
        })?;
        // Only the last step has exact zeros. They stand where the mean is within a step of them.
        let squares =
            |at: usize| progress.squares[at / lanes * outputs + at % lanes] + units[at / lanes];
        let is_zero = |at: usize| {
            x[at] == 0.0 && (mean[at] == 0.0 || mean[at].abs() <= RATE / squares(at).sqrt())
        };
        let found: Vec<f64> =
            (0..x.len()).map(|at| if is_zero(at) { 0.0 } else { mean[at] }).collect();
        if limits.max_iterations == 1 {
            best = found;
            break;
        }
        let sizes: Vec<f64> = found.iter().map(|it| it.abs()).collect();
        let value = whole.evaluate(context, &found)?.0 + dot(whole.l1(), &sizes);
        idle = if value < least - limits.tolerance * design.weights.total { 0 } else { idle + 1 };
        if value < least {
            (best, least) = (found, value);
        }
        if idle == PATIENCE {
            outcome.stop = Stop::Converged;
            break;
        }
    }
    progress.rows = [design.unshift(&x, outputs), design.unshift(&mean, outputs)].concat();
    let mut rows = design.unshift(&best, outputs);
    centre_classes(&mut rows, outputs, penalty);
    Ok((rows, outcome))
}
