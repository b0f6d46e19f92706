//! Finds where values fall among sorted thresholds.

use fearless_simd::prelude::*;

use super::simd::vectorized;

const FAN: usize = 16;

/// An integer that sorts as the float with these bits does. Applied to its own result, it gives the bits back.
pub fn ordered(bits: i64) -> i64 {
    bits ^ (((bits >> 63) as u64) >> 1) as i64
}

/// The same without a sign.
#[inline(always)]
pub fn ordered_key(value: f64) -> u64 {
    ordered(value.to_bits() as i64) as u64 ^ 1 << 63
}

/// A two-level search tree: one vector comparison picks a group, and another the place within it.
#[derive(Clone, Debug)]
pub struct Ranker {
    /// The last threshold of each group.
    pivots: [f64; FAN],
    /// The thresholds, padded with at least one infinity.
    groups: Vec<[f64; FAN]>,
}

impl Ranker {
    pub const MAX_THRESHOLDS: usize = 255;

    pub fn new(thresholds: &[f64]) -> Self {
        assert!(thresholds.len() <= Self::MAX_THRESHOLDS);
        let mut groups = vec![[f64::INFINITY; FAN]; thresholds.len() / FAN + 1];
        groups.as_flattened_mut()[..thresholds.len()].copy_from_slice(thresholds);
        let pivots = std::array::from_fn(|i| groups.get(i).map_or(f64::INFINITY, |g| g[FAN - 1]));
        Self { pivots, groups }
    }

    /// Writes how many thresholds lie below each value, or `missing` for NaN.
    pub fn rank(&self, values: &[f64], missing: u8, ranks: &mut [u8]) {
        vectorized!(simd => self.rank_with(simd, values, missing, ranks));
    }

    #[inline(always)]
    fn rank_with<S: Simd>(&self, simd: S, values: &[f64], missing: u8, ranks: &mut [u8]) {
        let pivots = self.pivots;
        if let [only] = self.groups[..] {
            for (rank, &value) in ranks.iter_mut().zip(values) {
                *rank = count_below(simd, &only, value) as u8;
            }
        } else {
            for (rank, &value) in ranks.iter_mut().zip(values) {
                let group = count_below(simd, &pivots, value);
                *rank = (group * FAN + count_below(simd, &self.groups[group], value)) as u8;
            }
        }
        if missing != 0 {
            for (rank, value) in ranks.iter_mut().zip(values) {
                *rank |= if value.is_nan() { missing } else { 0 };
            }
        }
    }
}

/// Writes how many of any number of thresholds lie below each value, or all of them for NaN.
/// Several searches keep in step, so that their cache misses overlap.
pub fn rank_many<T>(
    thresholds: &[f64],
    values: &[f64],
    ranks: &mut [T],
    narrow: impl Fn(usize) -> T,
) {
    for (values, ranks) in values.chunks(FAN).zip(ranks.chunks_mut(FAN)) {
        // Each rank is at most `span` above its entry here.
        let (mut least, mut span) = ([0; FAN], thresholds.len());
        while span > 0 {
            let step = span.div_ceil(2);
            for (least, &value) in least.iter_mut().zip(values) {
                let is_above = thresholds[*least + step - 1] < value;
                *least = std::hint::select_unpredictable(is_above, *least + step, *least);
            }
            span -= step;
        }
        for ((rank, value), least) in ranks.iter_mut().zip(values).zip(least) {
            *rank = narrow(if value.is_nan() { thresholds.len() } else { least });
        }
    }
}

#[inline(always)]
fn count_below<S: Simd>(simd: S, sorted: &[f64; FAN], value: f64) -> usize {
    let mut below = 0;
    for (index, chunk) in sorted.chunks_exact(S::f64s::LEN).enumerate() {
        let lanes = S::f64s::from_slice(simd, chunk).simd_lt(value).to_bitmask();
        below |= lanes << (index * S::f64s::LEN);
    }
    below.trailing_ones() as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::simd::levels;

    #[test]
    fn many_searches_equal_one_at_a_time() {
        for count in 0..70 {
            let thresholds: Vec<f64> = (0..count).map(f64::from).collect();
            let mut values: Vec<f64> = (-1..=2 * count).map(|it| f64::from(it) / 2.0).collect();
            let mut expected: Vec<usize> =
                values.iter().map(|value| thresholds.partition_point(|it| it < value)).collect();
            values.push(f64::NAN);
            expected.push(thresholds.len());
            let mut ranks = vec![0; values.len()];
            rank_many(&thresholds, &values, &mut ranks, |it| it);
            assert_eq!(ranks, expected);
        }
    }

    #[test]
    fn every_level_equals_a_linear_count() {
        let values: Vec<f64> = (-3..520).map(|i| f64::from(i) / 2.0).chain([f64::NAN]).collect();
        for count in 0..=255 {
            let thresholds: Vec<f64> = (0..count).map(f64::from).collect();
            let expected: Vec<u8> = values
                .iter()
                .map(|v| thresholds.iter().filter(|&t| t < v).count() as u8)
                .take(values.len() - 1)
                .chain([200])
                .collect();
            let ranker = Ranker::new(&thresholds);
            for (name, level) in levels() {
                let mut ranks = vec![9; values.len()];
                fearless_simd::dispatch!(level, simd => {
                    ranker.rank_with(simd, &values, 200, &mut ranks)
                });
                assert_eq!(ranks, expected, "{name}, {count} thresholds");
            }
        }
    }
}
