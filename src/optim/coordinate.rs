//! Coordinate descent for a penalised sum of squares, stopped on the duality gap.
//!
//! Single steps find which coefficients are not zero, but crawl where columns are correlated. So,
//! whenever they have paid for it, a Newton step on an updated Cholesky factor solves for those
//! coefficients exactly.

use super::{Limits, Outcome, Stop};
use crate::error::Result;
use crate::loss::Penalty;
use crate::math::cholesky::GrowingCholesky;
use crate::math::vector::{add_scaled, scale};
use crate::runtime::Context;

/// Raises the factor's diagonal. Among dependent columns a Newton step then slides, with the fit
/// unchanged, until a coefficient reaches zero.
const DAMPING: f64 = 1e-12;
/// The most coefficients that a Newton step takes, which keeps the factor within 100 MB.
const MAX_MEMBERS: usize = 5_000;

/// ‖y - Xβ‖² / 2, at a β that moves one coordinate at a time.
pub trait Quadratic {
    /// A column times the residual.
    fn correlation(&self, j: usize) -> f64;
    /// One column times another.
    fn product(&self, i: usize, j: usize) -> f64;
    fn square(&self, j: usize) -> f64;
    fn residual_squares(&self) -> f64;
    fn step(&mut self, j: usize, delta: f64);
    /// The arithmetic in a step, and in a product.
    fn costs(&self) -> (f64, f64);
}

/// A [`Quadratic`] that is known by XᵀX.
pub struct GramQuadratic<'a> {
    pub gram: &'a [f64],
    pub correlations: Vec<f64>,
    pub residual_squares: f64,
}

impl Quadratic for GramQuadratic<'_> {
    fn correlation(&self, j: usize) -> f64 {
        self.correlations[j]
    }

    fn product(&self, i: usize, j: usize) -> f64 {
        self.gram[i * self.correlations.len() + j]
    }

    fn square(&self, j: usize) -> f64 {
        self.product(j, j)
    }

    fn residual_squares(&self) -> f64 {
        self.residual_squares.max(0.0)
    }

    fn step(&mut self, j: usize, delta: f64) {
        self.residual_squares += delta * (delta * self.square(j) - 2.0 * self.correlations[j]);
        let row = &self.gram[j * self.correlations.len()..];
        add_scaled(&mut self.correlations, -delta, row);
    }

    fn costs(&self) -> (f64, f64) {
        (40.0 + self.correlations.len() as f64, 4.0)
    }
}

/// What is added to the sum of squares.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub penalty: Penalty,
    /// Multiplies the L1 term of each coefficient, and its L2 term.
    pub factors: (&'a [f64], &'a [f64]),
    pub positive: bool,
    /// ‖y‖², which says how large rounding is.
    pub target_squares: f64,
}

impl Terms<'_> {
    pub fn own(&self, j: usize) -> Penalty {
        Penalty { l1: self.penalty.l1 * self.factors.0[j], l2: self.penalty.l2 * self.factors.1[j] }
    }

    /// How hard a correlation pulls a coefficient away from zero.
    pub fn pull(&self, correlation: f64) -> f64 {
        if self.positive { correlation } else { correlation.abs() }
    }
}

/// The coefficients, and the factor that lasts from one penalty to the next.
pub struct Descent {
    pub coefficients: Vec<f64>,
    /// The duality gap when the last solve ended.
    pub gap: f64,
    factor: GrowingCholesky,
    members: Vec<usize>,
    is_member: Vec<bool>,
    factored_l2: f64,
    /// The arithmetic that may go into the factor.
    credit: f64,
}

impl Descent {
    pub fn new(coefficients: Vec<f64>) -> Self {
        Self {
            is_member: vec![false; coefficients.len()],
            coefficients,
            gap: 0.0,
            factor: GrowingCholesky::default(),
            members: Vec::new(),
            factored_l2: 0.0,
            credit: 1e6,
        }
    }

    /// Moves the `candidates`, which include all that are not zero, until the gap is within the
    /// tolerance times the objective.
    pub fn solve(
        &mut self,
        context: &Context,
        quadratic: &mut impl Quadratic,
        candidates: &[usize],
        terms: &Terms,
        limits: Limits,
    ) -> Result<Outcome> {
        let mut moving = candidates.to_vec();
        for pass in 0..=limits.max_iterations {
            limits.begin(context, pass)?;
            let is_polished = self.polish(context, quadratic, &moving, terms)?;
            if is_polished || pass == 2 || pass % 4 == 0 || pass == limits.max_iterations {
                if self.is_done(quadratic, candidates, terms, limits.tolerance, &mut moving) {
                    return Ok(Outcome::new(pass.max(1), Stop::Converged));
                }
                if pass == limits.max_iterations {
                    break;
                }
            }
            for &j in &moving {
                let (square, old) = (quadratic.square(j), self.coefficients[j]);
                let pull = quadratic.correlation(j) + square * old;
                let new = terms.own(j).minimiser(pull, square);
                let is_held = square <= 0.0 || (terms.positive && new < 0.0);
                self.set(quadratic, j, if is_held { 0.0 } else { new });
            }
            self.credit += 4.0 * moving.len() as f64 * quadratic.costs().0;
        }
        Ok(Outcome::new(limits.max_iterations, Stop::OutOfIterations))
    }

    pub fn set(&mut self, quadratic: &mut impl Quadratic, j: usize, value: f64) {
        if value != self.coefficients[j] {
            quadratic.step(j, value - self.coefficients[j]);
            self.coefficients[j] = value;
        }
    }

    /// Measures the gap, and lists the coefficients that are not zero or should not be.
    ///
    /// The dual point is the residual, shrunk by s until it is feasible, which makes the gap
    /// (1 - s)² ‖r‖² / 2 + Σ (λ |β| - s c β). No shrinking suits a coefficient without a kink, so
    /// those add c² / 2 over the least curvature that their column can have.
    fn is_done(
        &mut self,
        quadratic: &impl Quadratic,
        candidates: &[usize],
        terms: &Terms,
        tolerance: f64,
        moving: &mut Vec<usize>,
    ) -> bool {
        let (mut squares, mut shrinkage) = (quadratic.residual_squares(), 1.0f64);
        let (mut kinks, mut aligned, mut smooth, mut rounding) = (0.0, 0.0, 0.0, 0.0);
        let size = terms.target_squares.sqrt();
        moving.clear();
        for &j in candidates {
            let (own, value) = (terms.own(j), self.coefficients[j]);
            let (square, correlation) =
                (quadratic.square(j), quadratic.correlation(j) - own.l2 * value);
            if value == 0.0 && (square <= 0.0 || terms.pull(correlation) <= own.l1) {
                continue;
            }
            moving.push(j);
            let noise = 1e-13 * square.sqrt() * size;
            squares += own.l2 * value * value;
            if square <= 0.0 {
                smooth = f64::INFINITY;
            } else if own.l1 > 1e3 * noise {
                shrinkage = shrinkage.min(own.l1 / (terms.pull(correlation) - noise).max(0.0));
                kinks += own.l1 * value.abs();
                aligned += correlation * value;
                rounding += noise * value.abs();
            } else {
                let excess = (correlation.abs() - own.l1 - noise).max(0.0);
                smooth += excess / own.l2.max(1e-10 * square) * excess;
            }
        }
        let objective = 0.5 * squares + kinks;
        let gap = 0.5 * squares * (1.0 - shrinkage).powi(2) + kinks - shrinkage * aligned;
        self.gap = gap.max(0.0) + 0.5 * smooth;
        self.gap <= tolerance * objective + rounding
    }

    fn dismiss(&mut self, position: usize) {
        self.factor.remove(position);
        self.is_member[self.members.remove(position)] = false;
    }

    /// Makes the factor that of the coefficients that are not zero, if the credit allows.
    fn update_factor(
        &mut self,
        context: &Context,
        quadratic: &impl Quadratic,
        moving: &[usize],
        terms: &Terms,
    ) -> Result<bool> {
        let is_stale = self.factored_l2 != terms.penalty.l2;
        let active = || moving.iter().copied().filter(|&j| self.coefficients[j] != 0.0);
        let joining: Vec<usize> = active().filter(|&j| is_stale || !self.is_member[j]).collect();
        let count = active().count();
        let cost = (joining.len() * count) as f64 * (quadratic.costs().1 + count as f64 / 3.0);
        if count == 0 || count > MAX_MEMBERS || cost > self.credit {
            return Ok(false);
        }
        self.credit -= cost;
        self.factored_l2 = terms.penalty.l2;
        for position in (0..self.members.len()).rev() {
            if is_stale || self.coefficients[self.members[position]] == 0.0 {
                self.dismiss(position);
            }
        }
        for j in joining {
            context.check()?;
            let mut products = self.members.iter().map(|&i| quadratic.product(j, i)).collect();
            let square = quadratic.square(j) + terms.own(j).l2;
            if self.factor.push(&mut products, square * (1.0 + DAMPING), 0.1 * DAMPING * square) {
                self.members.push(j);
                self.is_member[j] = true;
            }
        }
        Ok(true)
    }

    /// Takes Newton steps with the signs held, dropping each coefficient that reaches zero.
    fn polish(
        &mut self,
        context: &Context,
        quadratic: &mut impl Quadratic,
        moving: &[usize],
        terms: &Terms,
    ) -> Result<bool> {
        if !self.update_factor(context, quadratic, moving, terms)? {
            return Ok(false);
        }
        let mut values: Vec<f64> = self.members.iter().map(|&j| self.coefficients[j]).collect();
        let pull = |(&j, value): (&usize, &f64)| {
            let own = terms.own(j);
            quadratic.correlation(j) - own.l2 * value - own.l1 * value.signum()
        };
        let mut pulls: Vec<f64> = self.members.iter().zip(&values).map(pull).collect();
        loop {
            context.check()?;
            let mut direction = pulls.clone();
            self.factor.solve(&mut direction);
            let (mut length, mut blocker) = (1.0, None);
            for (at, (value, change)) in values.iter().zip(&direction).enumerate() {
                let has_kink = terms.positive || terms.own(self.members[at]).l1 > 0.0;
                let sign = self.coefficients[self.members[at]].signum();
                if has_kink && sign * (value + length * change) < 0.0 {
                    (length, blocker) = ((-value / change).clamp(0.0, length), Some(at));
                }
            }
            add_scaled(&mut values, length, &direction);
            let Some(at) = blocker else { break };
            scale(&mut pulls, 1.0 - length);
            self.set(quadratic, self.members[at], 0.0);
            self.dismiss(at);
            values.remove(at);
            pulls.remove(at);
        }
        for (at, value) in values.into_iter().enumerate() {
            self.set(quadratic, self.members[at], value);
        }
        Ok(true)
    }
}
