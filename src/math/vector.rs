//! Dot products and updates of vectors. They fuse multiplication and addition where the processor
//! can, so SIMD levels agree only to rounding.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f64x8, prelude::*};

use super::simd::vectorized;
use crate::runtime::with_huge_pages;

/// The floats in a cache line, and in the widest register.
pub const LANES: usize = 8;

pub fn padded(length: usize) -> usize {
    length.next_multiple_of(LANES)
}

/// A padded length at which the rows of a matrix do not all fall into a few sets of the cache.
pub fn stride(length: usize) -> usize {
    padded(length) + if padded(length).is_multiple_of(128) { LANES } else { 0 }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f64; LANES]);

/// Floats that start on a cache line and fill whole ones.
#[derive(Clone, Default)]
pub struct Aligned(Vec<Line>);

impl Aligned {
    pub fn zeros(length: usize) -> Self {
        let count = length.div_ceil(LANES);
        let mut lines = with_huge_pages(Vec::with_capacity(count));
        lines.resize(count, Line::zeroed());
        Self(lines)
    }
}

impl Deref for Aligned {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// [`dot`] for use inside a vectorised loop.
#[inline(always)]
pub fn dot_with<S: Simd>(simd: S, left: &[f64], right: &[f64]) -> f64 {
    let length = left.len().min(right.len());
    let (left, left_rest) = left[..length].as_chunks::<LANES>();
    let (right, right_rest) = right[..length].as_chunks::<LANES>();
    let (left, left_odd) = left.as_chunks::<4>();
    let (right, right_odd) = right.as_chunks::<4>();
    let mut sums = [f64x8::splat(simd, 0.0); 4];
    for (left, right) in left.iter().zip(right) {
        for i in 0..4 {
            let (a, b) = (f64x8::from_slice(simd, &left[i]), f64x8::from_slice(simd, &right[i]));
            sums[i] = a.mul_add(b, sums[i]);
        }
    }
    let mut sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (a, b) in left_odd.iter().zip(right_odd) {
        sum = f64x8::from_slice(simd, a).mul_add(f64x8::from_slice(simd, b), sum);
    }
    let mut rest = 0.0;
    for (a, b) in left_rest.iter().zip(right_rest) {
        rest += a * b;
    }
    sum.reduce_sum() + rest
}

/// Σ leftᵢ rightᵢ over the shorter of the two.
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    vectorized!(simd => dot_with(simd, left, right))
}

/// `out += factor * values`, over the shorter of the two.
pub fn add_scaled(out: &mut [f64], factor: f64, values: &[f64]) {
    vectorized!(_ => {
        for (out, value) in out.iter_mut().zip(values) {
            *out += factor * value;
        }
    })
}

pub fn are_finite(values: &[f64]) -> bool {
    vectorized!(_ => values.iter().fold(true, |all, it| all & it.is_finite()))
}

pub fn scale(values: &mut [f64], factor: f64) {
    values.iter_mut().for_each(|value| *value *= factor);
}

/// Whether a difference from a value is no more than a few operations' rounding, as 0.1 + 0.2 is
/// from 0.3.
#[inline(always)]
pub fn is_rounding(difference: f64, value: f64) -> bool {
    difference.abs() <= 4.0 * f64::EPSILON * value.abs()
}

/// 1 / x, or zero where that stands for a column that holds nothing.
pub fn reciprocal(x: f64) -> f64 {
    if x > 0.0 { 1.0 / x } else { 0.0 }
}

/// `x` moved towards zero by `threshold`, but not past it.
pub fn shrink(x: f64, threshold: f64) -> f64 {
    (x - threshold).max(0.0) + (x + threshold).min(0.0)
}
