//! Splits a list of rows in two without branching on them.

use fearless_simd::prelude::*;

/// Moves to the front the rows for which `goes_left(place, row)` is one rather than zero, keeping the
/// order on both sides, and counts them. `spare` is at least as long as `rows`.
#[inline(always)]
pub fn stable_split<S: Simd>(
    simd: S,
    rows: &mut [u32],
    spare: &mut [u32],
    goes_left: impl Fn(usize, u32) -> u8,
) -> usize {
    let lanes = S::u32s::LEN;
    // Narrow vectors compress too slowly to pay.
    let whole = if lanes < 8 { 0 } else { rows.len() / lanes * lanes };
    let mut n_left = 0;
    for start in (0..whole).step_by(lanes) {
        let chunk = &rows[start..][..lanes];
        let mut bits = 0;
        for lane in (0..lanes).rev() {
            bits = 2 * bits + u64::from(goes_left(start + lane, chunk[lane]));
        }
        let (chunk, mask) =
            (S::u32s::from_slice(simd, chunk), S::mask32s::from_bitmask(simd, bits));
        chunk.compress(mask).store_slice(&mut rows[n_left..][..lanes]);
        chunk.compress(!mask).store_slice(&mut spare[start - n_left..][..lanes]);
        n_left += bits.count_ones() as usize;
    }
    for place in whole..rows.len() {
        let row = rows[place];
        (rows[n_left], spare[place - n_left]) = (row, row);
        n_left += usize::from(goes_left(place, row));
    }
    let right = &mut rows[n_left..];
    right.copy_from_slice(&spare[..right.len()]);
    n_left
}
