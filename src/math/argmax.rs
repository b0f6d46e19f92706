//! The best of many positive scores, by one vector maximum and no branch.
//!
//! The low bits of a score give way to its index. The 24 significant bits that remain let scores
//! that differ by rounding alone tie, and the first then wins.

use fearless_simd::prelude::*;

/// The tag of index zero, and the largest index. The tag of index `i` is this minus `i`.
pub const FIRST_TAG: u64 = (1 << 29) - 1;
/// Added before the low bits are cut, so that a score rounds to the nearest.
const HALF: u64 = FIRST_TAG.div_ceil(2);

#[inline(always)]
pub fn tagged<S: Simd, V: SimdFloat<S, Element = f64>>(scores: V, tags: V::Bits) -> V {
    V::from_bits((scores.to_bits() + HALF) & !FIRST_TAG | tags)
}

/// [`tagged`] for one score.
pub fn tagged_one(score: f64, index: usize) -> f64 {
    f64::from_bits((score.to_bits() + HALF) & !FIRST_TAG | (FIRST_TAG - index as u64))
}

/// The rounded score and the index in the largest tagged score, or `None` if that is zero.
#[inline(always)]
pub fn untagged(best: f64) -> Option<(f64, usize)> {
    let bits = best.to_bits();
    (bits != 0).then(|| (f64::from_bits(bits & !FIRST_TAG), (!bits & FIRST_TAG) as usize))
}
