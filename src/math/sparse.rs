//! Dot products and updates where one vector lists its positions.

use super::simd::prefetch;

/// `start + Σ values[i] · vector[positions[i]]`.
///
/// # Safety
///
/// Every position must lie within `vector`.
#[inline(always)]
pub unsafe fn dot_at(start: f64, (positions, values): (&[u32], &[f64]), vector: &[f64]) -> f64 {
    // SAFETY: the caller vouches for the positions.
    let at = |position: u32| unsafe { vector.get_unchecked(position as usize) };
    let (values, last_values) = values[..positions.len()].as_chunks::<4>();
    let (positions, last_positions) = positions.as_chunks::<4>();
    let mut sums = [start, 0.0, 0.0, 0.0];
    for (positions, values) in positions.iter().zip(values) {
        (0..4).for_each(|i| sums[i] += at(positions[i]) * values[i]);
    }
    last_positions.iter().zip(last_values).for_each(|(&it, value)| sums[0] += at(it) * value);
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// `out[positions[i]] += factor · values[i]`.
///
/// # Safety
///
/// Every position must lie within `out`.
#[inline(always)]
pub unsafe fn add_at(out: &mut [f64], factor: f64, (positions, values): (&[u32], &[f64])) {
    for (&position, value) in positions.iter().zip(values) {
        // SAFETY: the caller vouches for the positions.
        *unsafe { out.get_unchecked_mut(position as usize) } += factor * value;
    }
}

/// Asks for the first `count` entries, a multiple of 16, whether or not there are so many.
#[inline(always)]
pub fn prefetch_entries((positions, values): (&[u32], &[f64]), count: usize) {
    (0..count).step_by(16).for_each(|at| prefetch(positions.as_ptr().wrapping_add(at)));
    (0..count).step_by(8).for_each(|at| prefetch(values.as_ptr().wrapping_add(at)));
}
