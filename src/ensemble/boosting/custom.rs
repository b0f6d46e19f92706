//! Losses that the caller supplies as derivatives.

use ndarray::{Array2, ArrayView2};

use super::scores::Scored;
use crate::data::samples::Labels;
use crate::data::shard::Gathered;
use crate::error::{Result, ensure};
use crate::math::root::zero_of;

/// Calls of a loss without Hessians that each round may spend on finding its leaves' values.
const SEARCH_TRIALS: usize = 8;

/// Unweighted, with a row for each sample and a column for each output.
pub struct Derivatives {
    pub gradients: Array2<f64>,
    /// Without these, the leaves of a one-output model are found by line search.
    pub hessians: Option<Array2<f64>>,
}

/// Called on the thread that started the fit, and always with all training or all validation rows.
pub trait CustomLoss: Sync {
    /// The results have the shape of `raw`.
    fn derivatives(&self, targets: &[f64], raw: ArrayView2<f64>) -> Result<Derivatives>;
}

/// The constant at which a one-output loss is least, or zero if there is none.
pub(super) fn baseline(loss: &dyn CustomLoss, labels: &Labels) -> Result<f64> {
    let slope = |at: f64| {
        let raw = Array2::from_elem((labels.count(), 1), at);
        let gradients = loss.derivatives(labels.targets, raw.view())?.gradients;
        Ok(labels.weights.mean(gradients.into_iter()))
    };
    Ok(zero_of(slope)?.unwrap_or(0.0))
}

fn weighted_sum(rows: &[usize], labels: &Labels, gradients: &Array2<f64>) -> f64 {
    rows.iter().map(|&row| labels.weights.get(row) * gradients[[row, 0]]).sum()
}

/// Follows a custom loss from round to round.
///
/// Its value is unknown, but the change between rounds is the integral of its gradient, which the
/// trapezoid rule gives exactly for a quadratic and closely for small steps.
pub(super) struct Tracker {
    raw: Array2<f64>,
    pub derivatives: Derivatives,
    /// Stands in for every row's Hessian if the loss gives none, so that steps suit the target's unit.
    pub curvature: f64,
    loss: f64,
}

impl Tracker {
    pub fn new(custom: &dyn CustomLoss, scored: &Scored, loss: f64) -> Result<Self> {
        let raw = scored.in_order();
        let derivatives = custom.derivatives(scored.labels.targets, raw.view())?;
        let mut all = derivatives.gradients.iter().chain(derivatives.hessians.iter().flatten());
        ensure!(
            all.all(|value| value.is_finite()),
            Invalid,
            "The loss function returned NaN or infinity. Check it at large raw predictions, or lower learning_rate."
        );
        Ok(Self { raw, derivatives, curvature: 1.0, loss })
    }

    pub fn needs_search(&self) -> bool {
        self.derivatives.hessians.is_none() && self.raw.ncols() == 1
    }

    /// Takes the curvature from the shift that raises the mean gradient by half its mean size.
    pub fn measure_curvature(&mut self, custom: &dyn CustomLoss, labels: &Labels) -> Result<()> {
        if !self.needs_search() {
            return Ok(());
        }
        let (weights, gradients) = (&labels.weights, &self.derivatives.gradients);
        let rise = weights.mean(gradients.iter().map(|gradient| gradient.abs())) / 2.0;
        let shift = zero_of(|shift| {
            let shifted = custom.derivatives(labels.targets, (&self.raw + shift).view())?;
            Ok(weights.mean((shifted.gradients - gradients).into_iter()) - rise)
        })?;
        self.curvature = shift.filter(|&shift| shift > 0.0).map_or(1.0, |shift| rise / shift);
        Ok(())
    }

    /// Moves each leaf's step to where the loss of its rows, plus `l2` times half its square, is
    /// least. The leaves are searched together, so each trial costs one call.
    pub fn search_steps(
        &self,
        custom: &dyn CustomLoss,
        labels: &Labels,
        leaves: &[Gathered<usize>],
        l2: f64,
        steps: &mut [f64],
    ) -> Result<()> {
        let slopes_at = |gradients: &Array2<f64>, steps: &[f64]| -> Vec<f64> {
            let slope = |rows: &[usize]| weighted_sum(rows, labels, gradients);
            leaves.iter().zip(steps).map(|(rows, step)| slope(&rows.0) + l2 * step).collect()
        };
        let first = slopes_at(&self.derivatives.gradients, &vec![0.0; steps.len()]);
        // For each leaf, a step that is too short and, once one is known, one that is too long.
        let mut brackets = vec![(0.0, None); steps.len()];
        for _ in 0..SEARCH_TRIALS {
            let mut raw = self.raw.clone();
            leaves
                .iter()
                .zip(&*steps)
                .for_each(|(rows, step)| rows.0.iter().for_each(|&row| raw[[row, 0]] += step));
            let slopes =
                slopes_at(&custom.derivatives(labels.targets, raw.view())?.gradients, steps);
            let mut is_settled = true;
            for ((step, (short, long)), (slope, first)) in
                steps.iter_mut().zip(&mut brackets).zip(slopes.iter().zip(&first))
            {
                if *first == 0.0 || slope.abs() <= 1e-3 * first.abs() {
                    continue;
                }
                is_settled = false;
                if slope / first > 0.0 {
                    *short = *step
                } else {
                    *long = Some(*step)
                }
                *step = long.map_or(2.0 * *step, |long| long.midpoint(*short));
            }
            if is_settled {
                break;
            }
        }
        Ok(())
    }

    /// Moves to the present scores, and returns the mean loss relative to the first round's start.
    pub fn advance(&mut self, custom: &dyn CustomLoss, scored: &Scored) -> Result<f64> {
        let before = std::mem::replace(self, Self::new(custom, scored, self.loss)?);
        self.curvature = before.curvature;
        let changes =
            (before.derivatives.gradients + &self.derivatives.gradients) * (&self.raw - before.raw);
        self.loss +=
            scored.labels.weights.mean(changes.rows().into_iter().map(|row| row.sum() / 2.0));
        Ok(self.loss)
    }
}
