//! A fit, with how well it determines its parameters.

use crate::error::Result;
use crate::loss::Loss;
use crate::optim::least_squares::{Reason, Residuals, Settings, minimise};
use crate::runtime::Context;

pub struct Estimate {
    pub x: Vec<f64>,
    pub reason: Reason,
    pub cost: f64,
    /// At the start, and after each step.
    pub costs: Vec<f64>,
    pub iterations: usize,
    pub evaluations: usize,
    /// By row, a matrix F for which F Fᵀ is a generalised inverse of JᵀJ.
    pub root: Vec<f64>,
    /// Whether a change of the others can make up for a change of each parameter.
    pub undetermined: Vec<bool>,
    /// The residuals' degrees of freedom.
    pub freedom: usize,
    /// What multiplies that inverse to give the covariance. It is infinite if the residuals cannot tell.
    pub dispersion: f64,
}

impl Estimate {
    pub fn failed(size: usize, reason: Reason) -> Self {
        let (x, root) = (vec![f64::NAN; size], vec![f64::NAN; size * size]);
        let (cost, dispersion, undetermined) = (f64::NAN, f64::NAN, vec![false; size]);
        Self {
            x,
            reason,
            cost,
            costs: Vec::new(),
            iterations: 0,
            evaluations: 0,
            root,
            undetermined,
            freedom: 0,
            dispersion,
        }
    }

    pub fn new(
        context: &Context,
        problem: &mut impl Residuals,
        start: &[f64],
        settings: &Settings,
    ) -> Result<Self> {
        let (solution, size) = (minimise(context, problem, start, settings)?, start.len());
        if solution.reason == Reason::NotFinite {
            return Ok(Self::failed(size, solution.reason));
        }
        let is_robust = settings.loss != Loss::Squared;
        let unweighted = is_robust
            .then(|| problem.evaluate(context, Loss::Squared, &solution.x, f64::INFINITY))
            .transpose()?;
        let (model, plain) = (&solution.model, unweighted.as_ref().unwrap_or(&solution.model));
        let (lengths, dependence) = (plain.triangle.column_lengths(), plain.accuracy.dependence);
        let pins: Vec<Option<f64>> =
            (0..size).map(|j| settings.is_fixed(j).then_some(0.0)).collect();
        let triangle = plain.triangle.reduced(context, &pins, |j| dependence * lengths[j])?;
        let (mut undetermined, mut root) = (vec![false; size], Vec::with_capacity(size * size));
        for j in 0..size {
            if j % 32 == 31 {
                context.check()?;
            }
            root.extend(triangle.inverse_row(j));
            if pins[j].is_none() && !triangle.has(j) {
                undetermined[j] = true;
                for (i, share) in triangle.stand_ins(j).into_iter().enumerate() {
                    undetermined[i] |= share.abs() * lengths[i] > dependence.sqrt() * lengths[j];
                }
            }
        }
        let freedom = model.count.saturating_sub((0..size).filter(|&j| triangle.has(j)).count());
        // The asymptotic variance of an M-estimate, E ρ′² / (E ρ″)², which is s² for least squares.
        let curvature = model.curvatures / model.count as f64;
        // A fit can pass through a few points, which then say nothing of the noise.
        let has_inliers =
            model.curvatures > (0.5 * model.count as f64).min(3.0 * size as f64 + 3.0);
        let dispersion = if freedom > 0 && has_inliers {
            model.squared_slopes / freedom as f64 / curvature.powi(2)
        } else {
            f64::INFINITY
        };
        Ok(Self {
            cost: model.cost,
            iterations: solution.costs.len() - 1,
            x: solution.x,
            reason: solution.reason,
            costs: solution.costs,
            evaluations: solution.evaluations,
            root,
            undetermined,
            freedom,
            dispersion,
        })
    }
}
