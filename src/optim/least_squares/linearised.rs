//! A loss of residuals and its quadratic model, summed over blocks of rows.

use std::ops::Range;

use super::triangle::Triangle;
use crate::error::Result;
use crate::loss::Loss;
use crate::math::simd::sum;
use crate::math::vector::{dot, padded};
use crate::runtime::Context;

/// The most rows in a block.
pub const BLOCK: usize = 256;

/// How well residuals and derivatives are known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Accuracy {
    /// The relative rounding of what the residuals are computed from.
    pub rounding: f64,
    /// A column of derivatives that is this near to the others cannot be told from them.
    pub dependence: f64,
    /// Whether better derivatives can be had.
    pub is_rough: bool,
}

impl Accuracy {
    pub const EXACT: Self = Self { rounding: f64::EPSILON, dependence: 1e-12, is_rough: false };
}

#[derive(Clone)]
pub struct Linearised {
    pub triangle: Triangle,
    pub cost: f64,
    pub count: usize,
    /// Σ ρ′(r)² and Σ ρ″(r), for the loss ρ.
    pub squared_slopes: f64,
    pub curvatures: f64,
    /// The sum of squares of what was subtracted to make the residuals, as far as that is known.
    pub squared_targets: f64,
    pub accuracy: Accuracy,
}

/// The loss of some residuals.
pub fn cost_of(loss: Loss, residuals: &[f64]) -> f64 {
    if loss == Loss::Squared {
        return 0.5 * dot(residuals, residuals);
    }
    let mut values = [0.0; BLOCK];
    let block_cost = |block: &[f64]| {
        loss.values(&[0.0; BLOCK], &[block], &mut [], &mut values);
        sum(&values[..block.len()])
    };
    residuals.chunks(BLOCK).map(block_cost).sum()
}

impl Linearised {
    pub fn new(size: usize) -> Self {
        let (triangle, accuracy) = (Triangle::zeros(size), Accuracy::EXACT);
        Self {
            triangle,
            cost: 0.0,
            count: 0,
            squared_slopes: 0.0,
            curvatures: 0.0,
            squared_targets: 0.0,
            accuracy,
        }
    }

    /// Sums `part` over fixed stretches of rows, so that threads do not change the bits.
    pub fn over(
        context: &Context,
        (n_rows, row_cost): (usize, usize),
        part: impl Fn(Range<usize>) -> Result<Self> + Sync,
    ) -> Result<Self> {
        let step = (n_rows / 32).next_multiple_of(BLOCK).max(16 * BLOCK);
        let parts = context.map((0..n_rows.max(1)).step_by(step), n_rows * row_cost, |start| {
            part(start..n_rows.min(start + step))
        })?;
        let mut parts = parts.into_iter();
        let mut all = parts.next().expect("there is a first part");
        for part in parts {
            all.triangle.merge(context, &part.triangle)?;
            all.cost += part.cost;
            all.count += part.count;
            all.squared_slopes += part.squared_slopes;
            all.curvatures += part.curvatures;
            all.squared_targets += part.squared_targets;
        }
        Ok(all)
    }

    /// Adds a block: each variable's derivatives and then the residuals, which it spoils. Of the
    /// first `padded(height)` rows, all but `count` are zeros.
    pub fn add(
        &mut self,
        context: &Context,
        loss: Loss,
        columns: &mut [f64],
        (height, count): (usize, usize),
    ) -> Result<()> {
        let (stride, height) = (columns.len() / (self.triangle.size() + 1), padded(height));
        let (derivatives, residuals) = columns.split_at_mut(self.triangle.size() * stride);
        let residuals = &mut residuals[..height];
        let cost = cost_of(loss, residuals);
        self.cost += cost;
        self.count += count;
        if loss == Loss::Squared {
            self.squared_slopes += 2.0 * cost;
            self.curvatures += count as f64;
        } else {
            let (mut slopes, mut roots) = ([0.0; BLOCK], [0.0; BLOCK]);
            loss.derivatives(0, &[0.0; BLOCK], residuals, &[], &mut slopes, &mut roots);
            self.squared_slopes += dot(&slopes, &slopes);
            self.curvatures -= (height - count) as f64;
            for ((residual, root), slope) in residuals.iter_mut().zip(&mut roots).zip(slopes) {
                let is_straight = matches!(loss, Loss::Huber { delta } if residual.abs() > delta);
                let curvature = if is_straight { 0.0 } else { *root };
                self.curvatures += curvature;
                // Newton's curvature, but no less than a share of that of reweighted least squares.
                *root = curvature.max(0.1 * slope / *residual).sqrt();
                *residual = slope / *root;
            }
            for column in derivatives.chunks_exact_mut(stride) {
                column.iter_mut().zip(&roots[..height]).for_each(|(value, root)| *value *= root);
            }
        }
        self.triangle.absorb(context, columns, height)
    }

    pub fn is_finite(&self) -> bool {
        self.cost.is_finite() && self.triangle.is_finite()
    }
}
