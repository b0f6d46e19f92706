//! The forward and backward recursions on weights, with no logarithm or exponential.
//!
//! Every weight has been raised to at least `FLOOR`, so nothing underflows, and these sums are exact
//! for a slightly different lattice. Each pass also bounds the share of the raised weights.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::chain::{Chain, Links};
use crate::math::simd::vectorized;
use crate::math::vector::LANES;

/// The sums of a row that need no rescaling.
const DRIFT: Range<f64> = 1e-7..1e3;
/// If no prediction or sum is less, raised weights change the next by under 1e-16.
const LEAST_SAFE: f64 = 1e-37;
/// If no derivative of the log total by a weight is more, raised weights hold under 1e-16 of it.
const MOST_SAFE: f64 = 1e70;

pub(super) struct Forward {
    /// Without the shifts of the rows.
    pub log_total: f64,
    /// Whether it is exact whatever follows. If not, [`Chain::backward`] may still show that it is.
    pub is_safe: bool,
}

impl Chain {
    /// Fills `alphas` with the weight of the paths into each state. `scales` gets what each row was
    /// multiplied by on its way to the next, and for the last row one over its sum.
    pub(super) fn forward(
        &self,
        links: &Links,
        weights: &[f64],
        alphas: &mut [f64],
        scales: &mut [f64],
    ) -> Forward {
        let (n_states, width) = (self.n_states, self.width);
        vectorized!(simd => {
            let mut rows = alphas.chunks_exact_mut(width);
            let mut before = rows.next().expect("a stretch is never empty");
            before.copy_from_slice(&weights[..width]);
            let mut total: f64 = before.iter().sum();
            let mut sum = f64x8::from_slice(simd, &before[..LANES]);
            let mut least = f64x8::splat(simd, total);
            let (mut product, mut log_total) = (1.0, (scales.len() - 1) as f64 * links.shift);
            let later = rows.zip(weights[width..].chunks_exact(width));
            for ((row, weights), scale) in later.zip(scales.iter_mut()) {
                // Most steps skip this, and so need not wait for the sum and the division.
                *scale = 1.0;
                if !DRIFT.contains(&total) {
                    (*scale, product) = (1.0 / total, product * total);
                    least = least.min(total);
                    if !(1e-150..1e150).contains(&product) {
                        (product, log_total) = (1.0, log_total + product.ln());
                    }
                }
                let scale = *scale;
                links.spread_held(simd, (&before[..n_states], sum), #[inline(always)] |at, predicted| {
                    let alpha = predicted * (f64x8::from_slice(simd, &weights[at..at + LANES]) * scale);
                    alpha.store_slice(&mut row[at..at + LANES]);
                    sum = if at == 0 { alpha } else { sum + alpha };
                    least = least.min(predicted * scale);
                });
                (total, before) = (sum.reduce_sum(), row);
            }
            let scale = 1.0 / total;
            scales[scales.len() - 1] = scale;
            links.spread(simd, &before[..n_states], #[inline(always)] |_, predicted| {
                least = least.min(predicted * scale);
            });
            let is_safe = least.reduce_min().min(total) >= LEAST_SAFE;
            Forward { log_total: log_total + (product * total).ln(), is_safe }
        })
    }

    /// Fills `marginals`, and says whether both passes were exact.
    ///
    /// It overwrites `weights` so that the probability of a transition into a step is the previous
    /// step's alpha, times the transition's weight, times that row. The first row becomes zero.
    pub(super) fn backward(
        &self,
        weights: &mut [f64],
        (alphas, scales): (&[f64], &[f64]),
        marginals: &mut [f64],
    ) -> bool {
        let (n_states, width, last) = (self.n_states, self.width, scales.len() - 1);
        vectorized!(simd => {
            let mut most = f64x8::splat(simd, scales[last]);
            let (mut after, mut held): (&[f64], _) = (&[], f64x8::splat(simd, 0.0));
            let rows = weights.chunks_exact_mut(width).zip(marginals.chunks_exact_mut(width));
            for (step, (row, marginals)) in rows.enumerate().rev() {
                let alphas = &alphas[step * width..][..width];
                let scale = if step == 0 { 0.0 } else { scales[step - 1] };
                // Nothing follows the last step, so its betas are all the same.
                let alone = f64x8::splat(simd, if step == last { scales[last] } else { 0.0 });
                self.links[1].spread_held(simd, (after, held), #[inline(always)] |at, beta| {
                    let (beta, row) = (beta + alone, &mut row[at..at + LANES]);
                    held = f64x8::from_slice(simd, row) * scale * beta;
                    held.store_slice(row);
                    let marginal = f64x8::from_slice(simd, &alphas[at..at + LANES]) * beta;
                    marginal.store_slice(&mut marginals[at..at + LANES]);
                    most = most.max(beta);
                });
                after = &row[..n_states];
            }
            most.reduce_max() <= MOST_SAFE
        })
    }
}
