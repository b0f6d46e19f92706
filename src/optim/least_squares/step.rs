//! The rules that propose a step of a given length.

use super::triangle::{Triangle, length};
use crate::error::Result;
use crate::math::vector::{reciprocal, scale};
use crate::runtime::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    LevenbergMarquardt,
    GaussNewton,
    GradientDescent,
}

/// The steps s with ‖scales ∘ s‖ ≤ radius.
#[derive(Default)]
pub struct Region {
    pub scales: Vec<f64>,
    pub radius: f64,
}

impl Region {
    pub fn length(&self, step: &[f64]) -> f64 {
        length(step.iter().zip(&self.scales).map(|(step, scale)| step * scale))
    }

    /// The gradient in scaled variables, over those that `problem` has.
    fn slope(&self, problem: &Triangle) -> Vec<f64> {
        let each = problem.gradient().into_iter().zip(&self.scales).enumerate();
        each.map(|(j, (it, scale))| if problem.has(j) { it / scale } else { 0.0 }).collect()
    }

    /// The best step within the region, to a tenth of its radius. The damping comes from Newton's
    /// method on 1 / ‖s‖ (Moré 1978, "The Levenberg-Marquardt algorithm: implementation and theory").
    fn damped_step(&self, context: &Context, problem: &Triangle) -> Result<Vec<f64>> {
        let mut step = problem.best_step();
        let mut reach = self.length(&step);
        if reach <= 1.1 * self.radius {
            return Ok(step);
        }
        let (mut low, mut high) = (0.0, length(self.slope(problem)) / self.radius);
        let (mut damping, mut damped) = (0.0, None);
        for _ in 0..30 {
            let unit = step.iter().zip(&self.scales).map(|(it, scale)| it * scale / reach * scale);
            let bend = length(damped.as_ref().unwrap_or(problem).solve_transposed(unit.collect()));
            damping += (reach / self.radius - 1.0) / (bend * bend);
            if !(low < damping && damping < high) {
                damping = (low * high).sqrt().max(1e-3 * high);
            }
            step = damped.insert(problem.damped(context, damping, &self.scales)?).best_step();
            reach = self.length(&step);
            if (reach - self.radius).abs() <= 0.1 * self.radius {
                break;
            }
            *if reach < self.radius { &mut high } else { &mut low } = damping;
        }
        Ok(step)
    }

    /// The least of the quadratic model along the scaled gradient.
    fn downhill_step(&self, problem: &Triangle) -> Vec<f64> {
        let slope = self.slope(problem);
        let mut step: Vec<f64> =
            slope.iter().zip(&self.scales).map(|(it, &scale)| -it * reciprocal(scale)).collect();
        let ratio = length(slope) * reciprocal(length(problem.times(&step)));
        scale(&mut step, ratio * ratio);
        step
    }

    pub fn step(&self, context: &Context, rule: Rule, problem: &Triangle) -> Result<Vec<f64>> {
        let mut step = match rule {
            Rule::LevenbergMarquardt => self.damped_step(context, problem)?,
            Rule::GaussNewton => problem.best_step(),
            Rule::GradientDescent => self.downhill_step(problem),
        };
        let reach = self.length(&step);
        if reach > 1.1 * self.radius {
            scale(&mut step, self.radius / reach);
        }
        Ok(step)
    }
}
