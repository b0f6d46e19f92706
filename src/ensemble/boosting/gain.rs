//! Scores candidate splits, a vector at a time. Everything here is in fixed-point units.

use fearless_simd::prelude::*;

use super::cell::{Cell, Scale, Spread};
use crate::math::argmax::{FIRST_TAG, tagged, untagged};
use crate::math::simd::{ROUNDER, vectorized};

/// Cells that [`Criterion::best`] may read past its candidates.
pub const PADDING: usize = 8;
/// Gains below this share of the leaf's own score are rounding noise.
const NOISE: f64 = 1e-13;

/// What makes a split allowed and good, for one tree.
#[derive(Clone, Copy)]
pub struct Criterion {
    pub scale: Scale,
    pub l2: f64,
    pub min_count: usize,
    pub min_curvature: f64,
    /// Whether any feature is monotone, which bounds the values of leaves.
    pub is_bounded: bool,
}

/// The sums and limits of a leaf.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub total: Cell,
    pub spread: Spread,
    pub bounds: (f64, f64),
}

impl Leaf {
    pub fn root(total: Cell, spread: Spread) -> Self {
        Self { total, spread, bounds: (f64::NEG_INFINITY, f64::INFINITY) }
    }
}

impl Criterion {
    /// The Newton step -G / (H + λ), within the bounds.
    pub fn value(&self, total: Cell, (low, high): (f64, f64)) -> f64 {
        let curvature = (self.scale.curvature(total) + self.l2).max(1.0);
        (-total.gradient as f64 / curvature).clamp(low, high)
    }

    /// The gain and index of the best of the first `count` candidates, if any has a positive gain.
    ///
    /// `lefts` has each candidate's left sums, and then padding. A `direction` of 1 or -1 admits
    /// only splits whose value rises or falls.
    pub fn best(
        &self,
        leaf: &Leaf,
        lefts: &[Cell],

        count: usize,
        direction: i8,
    ) -> Option<(f64, usize)> {
        let key = vectorized!(simd => match self.is_bounded {
            true => self.best_key::<_, true>(simd, leaf, lefts, count, direction),
            false => self.best_key::<_, false>(simd, leaf, lefts, count, direction),
        });
        untagged(key)
    }

    #[inline(always)]
    fn best_key<S: Simd, const BOUNDED: bool>(
        &self,
        simd: S,
        leaf: &Leaf,
        lefts: &[Cell],

        count: usize,
        direction: i8,
    ) -> f64 {
        let lanes = S::f64s::LEN;
        let zero = S::f64s::splat(simd, 0.0);
        let (total, l2) = (leaf.total.gradient as f64, self.l2);
        let curvature = self.scale.curvature(leaf.total);
        let value = self.value(leaf.total, leaf.bounds);
        let own_score = -value * (2.0 * total + (curvature + l2) * value);
        let pooled = 1.0 / (curvature + 2.0 * l2);
        let offset = total * total * pooled - total * total * (1.0 / (curvature + l2));
        let max_count = self.scale.count(leaf.total) as f64 - self.min_count as f64;
        let count_mask = (1 << self.scale.count_bits) - 1;
        let mut tags = S::u64s::from_fn(simd, |lane| FIRST_TAG - lane as u64);
        let mut best = zero;
        let words: &[u64] = bytemuck::cast_slice(&lefts[..count.next_multiple_of(lanes)]);
        for words in words.chunks_exact(2 * lanes) {
            let first = S::u64s::from_slice(simd, &words[..lanes]);
            let (gradients, masses) =
                first.deinterleave(S::u64s::from_slice(simd, &words[lanes..]));
            let left = to_float::<S>(gradients);
            let left_curvature = to_float::<S>(masses >> self.scale.count_bits);
            let left_count = to_float::<S>(masses & count_mask);
            let (right, right_curvature) = (-left + total, -left_curvature + curvature);
            let (a, b) = (left_curvature + l2, right_curvature + l2);
            let mut allowed = left_count.simd_ge(self.min_count as f64)
                & left_count.simd_le(max_count)
                & left_curvature.min(right_curvature).simd_ge(self.min_curvature)
                & tags.cast_signed().simd_gt(signed::<S>(simd, FIRST_TAG - count as u64));
            let gain = if BOUNDED {
                let (low, high) = leaf.bounds;
                let (u, v) = ((-left / a).max(low).min(high), (-right / b).max(low).min(high));
                allowed &= ((v - u) * f64::from(direction)).simd_ge(0.0);
                -(u * (left * 2.0 + a * u) + v * (right * 2.0 + b * v)) - own_score
            } else {
                // L²/a + R²/b = (L b - R a)² / (a b (a + b)) + (L + R)² / (a + b), which cancels less.
                let difference = left * b - right * a;
                difference * difference / (a * b) * pooled + offset
            };
            allowed &= gain.simd_gt(NOISE * own_score.abs());

            best = best.max(allowed.select(tagged(gain, tags), zero));
            tags -= lanes as u64;
        }
        best.reduce_max()
    }
}

#[inline(always)]
fn signed<S: Simd>(simd: S, value: u64) -> <S::u64s as SimdInt<S>>::Signed {
    S::u64s::splat(simd, value).cast_signed()
}

/// Converts integers below 2⁵¹ in size.
#[inline(always)]
fn to_float<S: Simd>(integers: S::u64s) -> S::f64s {
    S::f64s::from_bits(integers + ROUNDER.to_bits()) - ROUNDER
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::runtime::random::stream;

    #[test]
    fn the_best_candidate_equals_the_textbook_formula() {
        let scale = Scale::new(100, [1.0; 4]);
        for seed in 0..400 {
            let random = &mut stream(seed, &[]);
            let count = random.random_range(1..40);
            let mut total = Cell::default();
            let mut lefts = Vec::new();
            for _ in 0..count + PADDING {
                let mass = random.random_range(1..1000) << scale.count_bits | 1;
                total += Cell { gradient: random.random_range(-1000..1000), mass };
                lefts.push(total);
            }
            let (l2, is_bounded) = ([0.0, 300.0][seed as usize % 2], seed % 4 < 2);
            let criterion = Criterion { scale, l2, min_count: 3, min_curvature: 0.0, is_bounded };
            let score = |cell: Cell| (cell.gradient as f64).powi(2) / (scale.curvature(cell) + l2);
            let gains =
                (2..count).map(|i| (score(lefts[i]) + score(total - lefts[i]) - score(total), i));
            let expected = gains.filter(|it| it.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0));
            let found = criterion.best(&Leaf::root(total, 0), &lefts, count, 0);
            assert_eq!(found.map(|it| it.1), expected.map(|it| it.1), "seed {seed}");
            assert!(found.zip(expected).is_none_or(|(a, b)| (a.0 / b.0 - 1.0).abs() < 1e-6));
        }
    }
}
