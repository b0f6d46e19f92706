//! Losses that the caller supplies as derivatives.

use ndarray::{Array2, ArrayView2};

use super::scores::Scored;
use crate::data::samples::Samples;
use crate::error::{Result, ensure};
use crate::math::root::zero_of;

/// Unweighted, with a row for each sample and a column for each output.
pub struct Derivatives {
    pub gradients: Array2<f64>,
    /// Without these, trees take plain gradient steps.
    pub hessians: Option<Array2<f64>>,
}

/// Called on the thread that started the fit, and always with all training or all validation rows.
pub trait CustomLoss: Sync {
    /// The results have the shape of `raw`.
    fn derivatives(&self, targets: &[f64], raw: ArrayView2<f64>) -> Result<Derivatives>;
}

/// The constant at which a one-output loss is least, or zero if there is none.
pub(super) fn baseline(loss: &dyn CustomLoss, samples: &Samples) -> Result<f64> {
    let slope = |at: f64| {
        let raw = Array2::from_elem((samples.count(), 1), at);
        let gradients = loss.derivatives(samples.targets, raw.view())?.gradients;
        Ok(samples.weights.mean(gradients.into_iter()))
    };
    Ok(zero_of(slope)?.unwrap_or(0.0))
}

/// Follows a custom loss from round to round.
///
/// Its value is unknown, but the change between rounds is the integral of its gradient, which the
/// trapezoid rule gives exactly for a quadratic and closely for small steps.
pub(super) struct Tracker {
    raw: Array2<f64>,
    pub derivatives: Derivatives,
    loss: f64,
}

impl Tracker {
    pub fn new(custom: &dyn CustomLoss, scored: &Scored, loss: f64) -> Result<Self> {
        let raw = scored.in_order();
        let derivatives = custom.derivatives(scored.samples.targets, raw.view())?;
        let mut all = derivatives.gradients.iter().chain(derivatives.hessians.iter().flatten());
        ensure!(
            all.all(|value| value.is_finite()),
            Invalid,
            "The loss function returned NaN or infinity. Check it at large raw predictions, or lower learning_rate."
        );
        ensure!(
            derivatives
                .hessians
                .as_ref()
                .is_none_or(|all| all.iter().any(|&hessian| hessian > 0.0)),
            Invalid,
            "The loss function returned no positive Hessian. Return the gradient alone instead."
        );
        Ok(Self { raw, derivatives, loss })
    }

    /// Moves to the present scores, and returns the mean loss relative to the first round's start.
    pub fn advance(&mut self, custom: &dyn CustomLoss, scored: &Scored) -> Result<f64> {
        let before = std::mem::replace(self, Self::new(custom, scored, self.loss)?);
        let changes =
            (before.derivatives.gradients + &self.derivatives.gradients) * (&self.raw - before.raw);
        self.loss +=
            scored.samples.weights.mean(changes.rows().into_iter().map(|row| row.sum() / 2.0));
        Ok(self.loss)
    }
}
