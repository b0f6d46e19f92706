//! Mends a poor start.

use super::{Residuals, Rule, Search, length};
use crate::error::Result;
use crate::loss::Loss;

impl<P: Residuals> Search<'_, P> {
    /// A derivative can be infinite where the cost is not, as a root's is at zero.
    pub(super) fn leave_singularity(&mut self) -> Result<()> {
        for shift in [1e-8, -1e-8] {
            if self.here.model.cost.is_finite() && !self.here.model.is_finite() {
                let moved = |(&x, &(low, high)): (&f64, &(f64, f64))| {
                    (x + shift * if x == 0.0 { 1.0 } else { x }).clamp(low, high)
                };
                let x: Vec<f64> =
                    self.here.x.iter().zip(&self.settings.bounds).map(moved).collect();
                let model = self.evaluate(&x, f64::INFINITY)?;
                if model.is_finite() {
                    (self.here.x, self.here.model) = (x, model);
                }
            }
        }
        Ok(())
    }

    /// A variable at zero can have no slope and still a use, as one that is squared has. Returns
    /// whether moving such variables helped.
    pub(super) fn leave_saddle(&mut self) -> Result<bool> {
        for shift in [1e-3, -1e-3] {
            let each = self.here.x.iter().zip(&self.lengths).zip(&self.settings.bounds);
            let x: Vec<f64> = each
                .map(
                    |((&x, &length), &(low, high))| {
                        if x == 0.0 && length == 0.0 { f64::clamp(shift, low, high) } else { x }
                    },
                )
                .collect();
            if x != self.here.x
                && self.here.evaluations < self.settings.max_evaluations
                && self.move_if_below(x, self.here.model.cost.next_down())?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn move_if_below(&mut self, target: Vec<f64>, bar: f64) -> Result<bool> {
        let trial = self.evaluate(&target, bar)?;
        let is_better = trial.cost <= bar && trial.is_finite();
        if is_better {
            self.here.costs.push(trial.cost);
            (self.here.x, self.here.model) = (target, trial);
        }
        Ok(is_better)
    }

    /// If the model starts far smaller than the data, sets the variables in which it is linear.
    /// Otherwise the rest would be bent out of shape to make up the difference.
    pub(super) fn find_amplitudes(&mut self) -> Result<()> {
        let (context, settings, x) = (self.context, self.settings, self.here.x.clone());
        let has_budget = self.here.evaluations + x.len() + 3 < settings.max_evaluations;
        if settings.rule != Rule::LevenbergMarquardt || !has_budget {
            return Ok(());
        }
        let mut squares = |x: &[f64], bar: f64| {
            self.here.evaluations += 1;
            self.problem.evaluate(context, Loss::Squared, x, bar)
        };
        let model = if settings.loss == Loss::Squared {
            self.here.model.clone()
        } else {
            squares(&x, f64::INFINITY)?
        };
        let lengths = model.triangle.column_lengths();
        if (2.0 * model.cost).sqrt() <= 2.0 * length(x.iter().zip(&lengths).map(|(x, it)| x * it)) {
            return Ok(());
        }
        let moved = |step: &[f64]| -> Vec<f64> {
            x.iter()
                .zip(step)
                .zip(&settings.bounds)
                .map(|((x, step), &(low, high))| (x + step).clamp(low, high))
                .collect()
        };
        let mut pins = Vec::new();
        for j in 0..x.len() {
            let mut step = vec![0.0; x.len()];
            step[j] = if x[j] == 0.0 { 0.5 } else { 0.5 * x[j] };
            let probe = moved(&step);
            step[j] = probe[j] - x[j];
            let predicted = model.triangle.gain_of(&step);
            let is_linear = predicted != 0.0
                && ((model.cost - squares(&probe, f64::NEG_INFINITY)?.cost) / predicted - 1.0)
                    .abs()
                    < (5e-3 + 1e-14 * model.cost / predicted.abs()).min(0.1);
            pins.push((!is_linear).then_some(0.0));
        }
        let linear =
            model.triangle.reduced(context, &pins, |j| model.accuracy.dependence * lengths[j])?;
        self.move_if_below(moved(&linear.best_step()), 0.9 * self.here.model.cost).map(drop)
    }
}
