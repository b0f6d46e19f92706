//! Adds a node's rows up by group, and scores the cut after every group.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};

use super::Criterion;
use super::node::{NodeRows, x_ln_x};
use crate::math::argmax::{FIRST_TAG, tagged, untagged};

const LANES: usize = 8;
/// With many classes, groups are taken a window at a time to stay within this many sums.
const WINDOW_SUMS: usize = 1 << 18;

/// The gain of a cut, and the last group on its left.
pub type Cut = (f64, usize);

/// The sums for each plane and group. Scoring leaves them all zero again.
#[derive(Default)]
pub struct Planes {
    sums: Vec<f64>,
    stride: usize,
    /// Each plane's sum over the groups that have been scored.
    carries: Vec<f64>,
}

impl Planes {
    /// Makes room for `n_groups` and starts the running sums again.
    #[inline(always)]
    pub fn start(&mut self, node: &NodeRows, n_groups: usize) {
        // An odd number of cache lines keeps the planes out of one another's cache sets.
        self.stride = n_groups.next_multiple_of(LANES) | LANES;
        let size = self.stride * node.totals.len();
        if self.sums.len() < size {
            self.sums = vec![0.0; size];
        }
        self.carries.clear();
        self.carries.resize(node.totals.len(), 0.0);
    }

    pub fn plane(&mut self, plane: usize) -> &mut [f64] {
        &mut self.sums[plane * self.stride..][..self.stride]
    }

    /// The best cut of the node's rows, each in the given one of `n_groups`.
    #[inline(always)]
    pub fn best<S: Simd>(
        &mut self,
        simd: S,
        criterion: Criterion,
        node: &NodeRows,
        groups: &[u32],
        n_groups: usize,
    ) -> Option<Cut> {
        let groups = &groups[..node.count];
        if n_groups * node.totals.len() > WINDOW_SUMS.max(4 * node.count) {
            let rows = groups.iter().copied().enumerate();
            return self.best_of_some(simd, criterion, node, rows, None, n_groups);
        }
        self.start(node, n_groups);
        let (stride, weights) = (self.stride, node.layer(0));
        let sums = &mut self.sums[..];
        for ((&group, &plane), weight) in groups.iter().zip(&node.planes).zip(weights) {
            sums[plane as usize * stride + group as usize] += weight;
        }
        for plane in node.n_weight_planes..node.totals.len() {
            let sums = self.plane(plane);
            for (&group, amount) in groups.iter().zip(node.layer(1 + plane - node.n_weight_planes))
            {
                sums[group as usize] += amount;
            }
        }
        self.score(simd, criterion, node, n_groups)
    }

    /// The same for some `rows`, each a place in the node and a group. The others are all in `rest`.
    #[inline(always)]
    pub fn best_of_some<S: Simd>(
        &mut self,
        simd: S,
        criterion: Criterion,
        node: &NodeRows,
        rows: impl Iterator<Item = (usize, u32)> + Clone,
        rest: Option<u32>,
        n_groups: usize,
    ) -> Option<Cut> {
        let window =
            (WINDOW_SUMS.max(4 * node.count) / node.totals.len()).max(1).next_multiple_of(LANES);
        self.start(node, n_groups.min(window));
        let mut best: Option<Cut> = None;
        for first in (0..n_groups).step_by(window) {
            let within =
                |group: u32| Some((group as usize).wrapping_sub(first)).filter(|&it| it < window);
            let rest = rest.and_then(within);
            if let Some(rest) = rest {
                node.totals
                    .iter()
                    .enumerate()
                    .for_each(|(plane, &total)| self.plane(plane)[rest] = total);
            }
            for (place, group) in rows.clone() {
                let group = within(group);
                if group.or(rest).is_none() {
                    continue;
                }
                for (plane, amount) in node.contributions(place) {
                    let sums = self.plane(plane);
                    group.into_iter().for_each(|group| sums[group] += amount);
                    rest.into_iter().for_each(|rest| sums[rest] -= amount);
                }
            }
            let found = self.score(simd, criterion, node, window.min(n_groups - first));
            if let Some((gain, last)) =
                found.filter(|found| best.is_none_or(|best| found.0 > best.0))
            {
                best = Some((gain, first + last));
            }
        }
        best
    }

    /// Scores the running sums after each of `n_groups`.
    #[inline(always)]
    pub fn score<S: Simd>(
        &mut self,
        simd: S,
        criterion: Criterion,
        node: &NodeRows,
        n_groups: usize,
    ) -> Option<Cut> {
        match criterion {
            Criterion::Gini | Criterion::SquaredError => {
                self.score_as::<S, false>(simd, node, n_groups)
            }
            _ => self.score_as::<S, true>(simd, node, n_groups),
        }
    }

    /// Gini and squared error both score a side as Σ sum² / weight, and entropy as
    /// Σ sum ln sum - weight ln weight.
    #[inline(always)]
    fn score_as<S: Simd, const ENTROPY: bool>(
        &mut self,
        simd: S,
        node: &NodeRows,
        n_groups: usize,
    ) -> Option<Cut> {
        let zero = f64x8::splat(simd, 0.0);
        let n_scored = node.n_weight_planes + node.n_output_planes;
        let is_regression = node.n_output_planes > 0;
        let mut tags = u64x8::from_fn(simd, |lane| FIRST_TAG - lane as u64);
        let mut best = zero;
        for first in (0..n_groups).step_by(LANES) {
            let (mut weight, mut left, mut right) = (zero, zero, zero);
            if is_regression {
                weight = self.take(simd, 0, first);
            }
            for (plane, &total) in
                node.totals[..n_scored].iter().enumerate().skip(is_regression.into())
            {
                let sum = self.take(simd, plane, first);
                let rest = -sum + total;
                weight += if is_regression { zero } else { sum };
                left += if ENTROPY { entropy_term(simd, sum) } else { sum * sum };
                right += if ENTROPY { entropy_term(simd, rest) } else { rest * rest };
            }
            let other = -weight + node.weight;
            let mut allowed = weight.min(other).simd_ge(node.min_weight);
            if node.min_count > 1 {
                let count = self.take(simd, n_scored, first);
                allowed &= count.min(-count + node.count as f64).simd_ge(node.min_count as f64);
            }
            let score = match ENTROPY {
                true => (left - entropy_term(simd, weight)) + (right - entropy_term(simd, other)),
                false => (left * other + right * weight) / (weight * other),
            };
            let gain = (score - node.score).max(node.least_gain);
            best = best.max(allowed.select(tagged(gain, tags), zero));
            tags -= LANES as u64;
        }
        untagged(best.reduce_max())
    }

    /// One plane's running sums after each of the groups from `first`, whose own sums it clears.
    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, plane: usize, first: usize) -> f64x8<S> {
        let zero = f64x8::splat(simd, 0.0);
        let sums = &mut self.sums[plane * self.stride + first..][..LANES];
        let mut running = f64x8::from_slice(simd, sums);
        zero.store_slice(sums);
        running += zero.slide::<7>(running);
        running += zero.slide::<6>(running);
        running += zero.slide::<4>(running);
        let carry = self.carries[plane];
        self.carries[plane] += running[LANES - 1];
        running + carry
    }
}

#[inline(always)]
fn entropy_term<S: Simd>(simd: S, sums: f64x8<S>) -> f64x8<S> {
    let mut terms = sums.to_array();
    for term in &mut terms {
        *term = x_ln_x(*term);
    }
    f64x8::load_array(simd, terms)
}
