//! The forward and backward recursions on scores, which hold however far apart those are.

use fearless_simd::prelude::*;

use super::chain::{Chain, exponentiate, lower};
use crate::error::Result;
use crate::math::elementary::ln;
use crate::math::simd::vectorized;
use crate::math::vector::{Aligned, LANES};
use crate::runtime::Context;

/// The floors of the weights are below the rounding of a sum this large.
const LEAST_EXACT: f64 = 1e-80;

fn log_sum_exp(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let most = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    let near = terms.filter(|&term| term > most - 45.0 || term == most && most.is_finite());
    most + near.map(|term| (term - most).exp()).sum::<f64>().ln()
}

fn add(row: &mut [f64], other: &[f64]) {
    row.iter_mut().zip(other).for_each(|(it, other)| *it += other);
}

fn lowered(row: &mut [f64]) -> f64 {
    vectorized!(simd => lower(simd, row))
}

impl Chain {
    /// Carries scores one step in a direction. Only the states that come out very unlikely need an
    /// exponential for each of their transitions.
    fn carry(&self, direction: usize, from: &[f64], weights: &mut [f64], to: &mut [f64]) {
        let (links, mut shift) = (&self.links[direction], [0.0]);
        weights.copy_from_slice(from);
        exponentiate(weights, &mut shift);
        vectorized!(simd => {
            links.spread(simd, &weights[..self.n_states], #[inline(always)] |at, sums| {
                sums.store_slice(&mut to[at..at + LANES]);
            });
            for it in to.iter_mut() {
                *it = if *it >= LEAST_EXACT { ln(*it) + links.shift + shift[0] } else { f64::NAN };
            }
        });
        to[self.n_states..].fill(f64::NEG_INFINITY);
        let inward = self.links[1 - direction].scores.chunks_exact(self.width);
        for (it, scores) in to.iter_mut().zip(inward).filter(|it| it.0.is_nan()) {
            *it = log_sum_exp(scores.iter().zip(from).map(|(score, from)| score + from));
        }
    }

    /// Fills `alphas` with the scores of the paths into each state, less a constant for each row,
    /// and returns the log of the total. It lowers each of `rows` by a constant too.
    pub(super) fn log_forward(
        &self,
        context: &Context,
        direction: usize,
        rows: &mut [f64],
        alphas: &mut [f64],
    ) -> Result<f64> {
        let (mut total, mut weights) = (0.0, Aligned::zeros(self.width));
        let mut before: &[f64] = &[];
        for (row, alphas) in rows.chunks_exact_mut(self.width).zip(alphas.chunks_mut(self.width)) {
            self.check(context)?;
            total += lowered(row);
            if before.is_empty() {
                alphas.fill(0.0);
            } else {
                self.carry(direction, before, &mut weights, alphas);
            }
            add(alphas, row);
            total += lowered(alphas);
            before = alphas;
        }
        Ok(total + log_sum_exp(before.iter().copied()))
    }

    /// Fills `marginals` and adds the expected transitions to `pairs`, if the total was finite.
    pub(super) fn log_backward(
        &self,
        context: &Context,
        (rows, alphas): (&[f64], &[f64]),
        marginals: &mut [f64],
        pairs: &mut [f64],
    ) -> Result<()> {
        let width = self.width;
        let [mut betas, mut after, mut weights] = [(); 3].map(|()| Aligned::zeros(width));
        let last = rows.len() / width - 1;
        for (step, marginals) in marginals.chunks_exact_mut(width).enumerate().rev() {
            self.check(context)?;
            if step < last {
                self.carry(1, &after, &mut weights, &mut betas);
            }
            marginals.copy_from_slice(&alphas[step * width..][..width]);
            add(marginals, &betas);
            normalise(marginals, 1.0);
            let outward = self.links[0].scores.chunks_exact(width).zip(pairs.chunks_mut(width));
            for ((scores, pairs), &marginal) in outward.zip(&*marginals) {
                if step < last && marginal > 0.0 {
                    weights.copy_from_slice(scores);
                    add(&mut weights, &after);
                    normalise(&mut weights, marginal);
                    add(pairs, &weights);
                }
            }
            after.copy_from_slice(&rows[step * width..][..width]);
            add(&mut after, &betas);
            lowered(&mut after);
        }
        Ok(())
    }

    /// With many states, one stretch can take seconds.
    fn check(&self, context: &Context) -> Result<()> {
        if self.n_states > 64 { context.check() } else { Ok(()) }
    }
}

/// Turns scores into probabilities with a given sum.
fn normalise(row: &mut [f64], sum: f64) {
    lowered(row);
    row.iter_mut().for_each(|it| *it = if *it > -700.0 { it.exp() } else { 0.0 });
    let factor = sum / row.iter().sum::<f64>();
    row.iter_mut().for_each(|it| *it *= factor);
}
