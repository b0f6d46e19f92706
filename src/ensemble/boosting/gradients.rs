//! From a loss to each row's [`Cell`], a block at a time.

use super::cell::{Cell, Scale, Spread};
use super::custom::{CustomLoss, Tracker};
use crate::data::samples::Labels;
use crate::data::shard::{BLOCK_ROWS, Block};
use crate::loss::Loss;
use crate::math::simd::{ROUNDER, nearest_integer, sum, vectorized};

/// Where one round's derivatives come from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Loss(Loss),
    Given(&'a dyn CustomLoss, &'a Tracker),
}

/// The unweighted derivatives of a block of rows, and their weights.
pub struct Gradients {
    gradients: [f64; BLOCK_ROWS],
    hessians: [f64; BLOCK_ROWS],
    weights: [f64; BLOCK_ROWS],
    n_rows: usize,
}

impl Gradients {
    pub fn new() -> Self {
        let ones = [1.0; BLOCK_ROWS];
        Self { gradients: ones, hessians: ones, weights: ones, n_rows: 0 }
    }

    /// `scores` and `normalisers` are those of the whole shard.
    pub fn load(
        &mut self,
        source: Source,
        labels: &Labels,
        output: usize,
        block: &Block,
        scores: &[f64],
        normalisers: &[f64],
    ) {
        let (local, global) = (block.local.clone(), block.global.clone());
        self.n_rows = local.len();
        let (gradients, hessians) =
            (&mut self.gradients[..self.n_rows], &mut self.hessians[..self.n_rows]);
        if let Some(weights) = labels.weights.slice(global.clone()) {
            self.weights[..weights.len()].copy_from_slice(weights);
        }
        match source {
            Source::Loss(loss) => {
                let normalisers = normalisers.get(local.clone()).unwrap_or_default();
                loss.derivatives(
                    output,
                    &labels.targets[global],
                    &scores[local],
                    normalisers,
                    gradients,
                    hessians,
                );
            }
            Source::Given(_, tracker) => {
                let (given, assumed) = (&tracker.derivatives, tracker.curvature);
                for ((gradient, hessian), row) in gradients.iter_mut().zip(hessians).zip(global) {
                    *gradient = given.gradients[[row, output]];
                    *hessian =
                        given.hessians.as_ref().map_or(assumed, |it| it[[row, output]].max(0.0));
                }
            }
        }
    }

    #[inline(always)]
    fn rows(&self) -> impl Iterator<Item = (f64, f64, f64)> {
        let rows = self.gradients[..self.n_rows].iter().zip(&self.hessians).zip(&self.weights);
        rows.map(|((&g, &h), &w)| (g, h, w))
    }

    /// Σ w |g|, Σ w h and Σ w g².
    pub fn totals(&mut self) -> [f64; 3] {
        let terms = &mut [0.0; BLOCK_ROWS][..self.n_rows];
        macro_rules! total {
            (|$row:pat_param| $term:expr) => {{
                for (term, $row) in terms.iter_mut().zip(self.rows()) {
                    *term = $term;
                }
                sum(terms)
            }};
        }
        vectorized!(_ => [
            total!(|(g, _, w)| w * g.abs()),
            total!(|(_, h, w)| w * h),
            total!(|(g, _, w)| w * g * g),
        ])
    }

    /// Writes the rows in fixed point and returns their total. `spreads` may be empty.
    ///
    /// Weights that are counts multiply after rounding, which gives just what repeated rows would.
    /// Every row gets some curvature, so that no leaf divides by zero.
    pub fn quantise(
        &self,
        scale: &Scale,
        are_counts: bool,
        cells: &mut [Cell],
        spreads: &mut [Spread],
    ) -> Cell {
        let rounder = if are_counts { ROUNDER } else { 0.0 };
        let least = if are_counts { 1.0 } else { 0.0 };
        vectorized!(_ => {
            let mut total = Cell::default();
            for (cell, (g, h, w)) in cells.iter_mut().zip(self.rows()) {
                let gradient = nearest_integer((g * scale.gradient + rounder - rounder) * w);
                let hessian = nearest_integer((h * scale.hessian + rounder - rounder).max(least) * w);
                *cell = Cell { gradient, mass: (hessian.max(1) as u64) << scale.count_bits | 1 };
                total += *cell;
            }
            for (spread, (g, _, w)) in spreads.iter_mut().zip(self.rows()) {
                let square = nearest_integer(w * g * g * scale.square);
                *spread = (square << 32 | nearest_integer(w * scale.weight)) as u64;
            }
            total
        })
    }
}
