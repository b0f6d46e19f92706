//! Products of small padded matrices, with none of the packing that large ones repay.

use fearless_simd::{f64x8, prelude::*};

use super::simd::{is_widest, prefetch, vectorized};
use super::vector::LANES;

/// `out[i][j] += Σ left(i, d) · right[d][j]`, where `out` and `right` are stored by row.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    pub left: &'a [f64],
    /// How far apart the values of `left` lie along `i`, and along `d`.
    pub left_steps: (usize, usize),
    pub right: &'a [f64],
    /// The length of a row of `right` and of `out`. It and the height of `out` are padded.
    pub width: usize,
    /// Whether only the lower triangle is needed.
    pub is_lower: bool,
    /// Memory to fetch meanwhile, since the next product will read it.
    pub upcoming: &'a [u8],
}

/// What becomes of the values that `out` holds.
const ADD: u8 = 0;
const CONTINUE: u8 = 1;
const WRITE: u8 = 2;

impl Product<'_> {
    pub fn add_to(self, out: &mut [f64]) {
        self.run::<ADD>(self.width, out)
    }

    /// May leave out the columns after the first `count`.
    pub fn add_columns_to(self, count: usize, out: &mut [f64]) {
        self.run::<ADD>(count, out)
    }

    /// Takes `out` as the running sums, so that a product in stages has the bits of a whole one.
    pub fn continue_in(self, out: &mut [f64]) {
        self.run::<CONTINUE>(self.width, out)
    }

    /// With `=` for `+=`. The depth must not be zero.
    pub fn write_to(self, out: &mut [f64]) {
        self.run::<WRITE>(self.width, out)
    }

    fn run<const MODE: u8>(self, columns: usize, out: &mut [f64]) {
        let (height, depth) = (out.len() / self.width, self.right.len() / self.width);
        if height == 0 || depth == 0 {
            return;
        }
        let last = (height - 1) * self.left_steps.0 + (depth - 1) * self.left_steps.1;
        assert!(last < self.left.len() && (height | self.width).is_multiple_of(LANES));
        // Only the widest registers are many enough for a tile of eight rows.
        vectorized!(simd => match is_widest(simd) {
            true => self.add_with::<_, LANES, MODE>(simd, columns, out),
            false => self.add_with::<_, 4, MODE>(simd, columns, out),
        })
    }

    #[inline(always)]
    fn add_with<S: Simd, const ROWS: usize, const MODE: u8>(
        mut self,
        simd: S,
        columns: usize,
        out: &mut [f64],
    ) {
        let (lanes, mut column) = (S::f64s::LEN, 0);
        // A strip of `right` stays in the nearest cache while every band of `left` passes it.
        while column < columns {
            let left = (columns - column).div_ceil(lanes);
            let most = if left == 4 { 2 } else { left.min(3) };
            let skipped = if self.is_lower { column / ROWS } else { 0 };
            for (band, out) in out.chunks_exact_mut(ROWS * self.width).enumerate().skip(skipped) {
                let row = band * ROWS;
                match if self.is_lower { most.min((row + ROWS - column) / lanes) } else { most } {
                    1 => self.tile::<S, ROWS, 1, MODE>(simd, row, column, out),
                    2 => self.tile::<S, ROWS, 2, MODE>(simd, row, column, out),
                    _ => self.tile::<S, ROWS, 3, MODE>(simd, row, column, out),
                }
            }
            column += most * lanes;
        }
    }

    /// Computes a tile that stays in registers.
    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize, const MODE: u8>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
        out: &mut [f64],
    ) {
        let (across, along) = self.left_steps;
        let (depth, lanes) = (self.right.len() / self.width, S::f64s::LEN);
        assert!(column + VECTORS * lanes <= self.width);
        let (fetched, later) = self.upcoming.split_at(self.upcoming.len().min(64 * depth));
        let fetch_step = if fetched.is_empty() { 0 } else { 64 };
        let mut fetch = if fetched.is_empty() { out.as_ptr().cast() } else { fetched.as_ptr() };
        self.upcoming = later;
        for i in (0..ROWS).filter(|_| MODE == ADD) {
            for v in (0..VECTORS).step_by(LANES / lanes) {
                prefetch(out.as_ptr().wrapping_add(i * self.width + column + v * lanes));
            }
        }
        let zero = S::f64s::splat(simd, 0.0);
        let mut sums = [[zero; VECTORS]; ROWS];
        if MODE == CONTINUE {
            for (i, sums) in sums.iter_mut().enumerate() {
                for (v, sum) in sums.iter_mut().enumerate() {
                    *sum = S::f64s::from_slice(
                        simd,
                        &out[i * self.width + column + v * lanes..][..lanes],
                    );
                }
            }
        }
        for d in 0..depth {
            // Even with nothing to fetch: without it, LLVM spills a sum of AVX2's widest tile.
            prefetch(fetch);
            fetch = fetch.wrapping_add(fetch_step);
            let mut right = [zero; VECTORS];
            for (v, right) in right.iter_mut().enumerate() {
                let start = d * self.width + column + v * lanes;
                // SAFETY: `d` is a row of `right`, and the tile ends inside that row.
                let values = unsafe { self.right.get_unchecked(start..start + lanes) };
                *right = S::f64s::from_slice(simd, values);
            }
            for (i, sums) in sums.iter_mut().enumerate() {
                // SAFETY: `add_to` checked the index of the last row at the greatest depth.
                let left = unsafe { *self.left.get_unchecked((row + i) * across + d * along) };
                for (sum, right) in sums.iter_mut().zip(right) {
                    *sum = right.mul_add(S::f64s::splat(simd, left), *sum);
                }
            }
        }
        for (i, sums) in sums.iter().enumerate() {
            for (v, &sum) in sums.iter().enumerate() {
                let out = &mut out[i * self.width + column + v * lanes..][..lanes];
                if MODE == ADD { S::f64s::from_slice(simd, out) + sum } else { sum }
                    .store_slice(out);
            }
        }
    }
}

/// One row of a [`Product`], with the same bits: `out[j] += Σ factor · right[d][j]` over the pairs
/// of `d` and a factor. Pairs with a factor of zero can be left out. `out` is padded.
#[inline(always)]
pub fn add_rows<S: Simd>(
    simd: S,
    out: &mut [f64],
    terms: impl Iterator<Item = (usize, f64)> + Clone,
    right: &[f64],
) {
    #[inline(always)]
    fn strip<S: Simd, const VECTORS: usize>(
        simd: S,
        out: &mut [f64],
        terms: impl Iterator<Item = (usize, f64)>,
        (right, width): (&[f64], usize),
    ) -> usize {
        let mut sums = [f64x8::splat(simd, 0.0); VECTORS];
        for (d, factor) in terms {
            let row = right[d * width..][..VECTORS * LANES].as_chunks::<LANES>().0.iter();
            for (sum, values) in sums.iter_mut().zip(row) {
                *sum = f64x8::from_slice(simd, values).mul_add(f64x8::splat(simd, factor), *sum);
            }
        }
        for (sum, out) in sums.into_iter().zip(out.as_chunks_mut::<LANES>().0) {
            (f64x8::from_slice(simd, out) + sum).store_slice(out);
        }
        VECTORS * LANES
    }
    let (width, mut done) = (out.len(), 0);
    while done < width {
        let (out, terms, right) = (&mut out[done..], terms.clone(), (&right[done..], width));
        done += match out.len() / LANES {
            15.. if is_widest(simd) => strip::<S, 15>(simd, out, terms, right),
            9.. if is_widest(simd) => strip::<S, 9>(simd, out, terms, right),
            3.. => strip::<S, 3>(simd, out, terms, right),
            2 => strip::<S, 2>(simd, out, terms, right),
            _ => strip::<S, 1>(simd, out, terms, right),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_without_its_zeros_has_the_bits_of_the_product() {
        let (width, depth) = (28 * LANES, 13);
        let left: Vec<f64> = (0..LANES * depth).map(|i| (i % 3) as f64 / 7.0).collect();
        let right: Vec<f64> = (0..depth * width).map(|i| (i as f64).sin()).collect();
        let (mut whole, mut row) = (vec![0.1; LANES * width], vec![0.1; width]);
        let (left_steps, is_lower) = ((depth, 1), false);
        Product { left: &left, left_steps, right: &right, width, is_lower, upcoming: &[] }
            .add_to(&mut whole);
        let terms = left[..depth].iter().copied().enumerate().filter(|it| it.1 != 0.0);
        vectorized!(simd => add_rows(simd, &mut row, terms, &right));
        assert_eq!(row, whole[..width]);
    }

    #[test]
    fn a_product_in_stages_has_the_bits_of_a_whole_one() {
        let (width, depth) = (5 * LANES, 13);
        let left: Vec<f64> = (0..LANES * depth).map(|i| (i as f64).cos()).collect();
        let right: Vec<f64> = (0..depth * width).map(|i| (i as f64).sin()).collect();
        let (mut whole, mut staged) = (vec![0.0; LANES * width], vec![7.0; LANES * width]);
        let (left_steps, is_lower) = ((depth, 1), false);
        let all =
            Product { left: &left, left_steps, right: &right, width, is_lower, upcoming: &[] };
        all.add_to(&mut whole);
        Product { right: &right[..6 * width], ..all }.write_to(&mut staged);
        Product { left: &left[6..], right: &right[6 * width..], ..all }.continue_in(&mut staged);
        assert_eq!(staged, whole);
    }

    #[test]
    fn the_first_columns_have_the_bits_of_the_whole_product() {
        let (width, depth) = (4 * LANES, 5);
        let left: Vec<f64> = (0..LANES * depth).map(|i| (i as f64).cos()).collect();
        let right: Vec<f64> = (0..depth * width).map(|i| (i as f64).sin()).collect();
        let (left_steps, is_lower, mut whole) = ((depth, 1), false, vec![0.0; LANES * width]);
        let all =
            Product { left: &left, left_steps, right: &right, width, is_lower, upcoming: &[] };
        all.add_to(&mut whole);
        for count in 1..=width {
            let mut part = vec![0.0; LANES * width];
            all.add_columns_to(count, &mut part);
            assert!(
                part.chunks(width).zip(whole.chunks(width)).all(|(a, b)| a[..count] == b[..count])
            );
        }
    }

    #[test]
    fn every_tile_shape_equals_the_plain_sum() {
        for (height, width, depth) in [(8, 8, 1), (16, 32, 5), (56, 56, 9), (24, 40, 30)] {
            let left: Vec<f64> = (0..height * depth).map(|i| (i % 7) as f64 - 3.0).collect();
            let right: Vec<f64> = (0..depth * width).map(|i| (i % 11) as f64).collect();
            for left_steps in [(depth, 1), (1, height)] {
                let (is_lower, mut out) = (height == width, vec![1.0; height * width]);
                Product { left: &left, left_steps, right: &right, width, is_lower, upcoming: &[] }
                    .add_to(&mut out);
                for (at, &found) in out.iter().enumerate() {
                    let (i, j) = (at / width, at % width);
                    let term = |d| left[i * left_steps.0 + d * left_steps.1] * right[d * width + j];
                    let expected = 1.0 + (0..depth).map(term).sum::<f64>();
                    assert!(found == expected || (is_lower && j > i));
                }
            }
        }
    }
}
