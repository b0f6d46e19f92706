//! Products of small padded matrices in f32.

use std::ops::{Deref, DerefMut};

use fearless_simd::{f32x16, prelude::*};

use super::simd::{is_widest, vectorized};
use super::vector::Aligned;

/// The f32s in a cache line.
pub const LINE: usize = 16;
/// The rows of a tile, of which a height is best a multiple.
pub const BAND: usize = 6;

/// f32s that start on a cache line and fill whole ones.
#[derive(Clone, Default)]
pub struct Singles(Aligned);

impl Singles {
    pub fn zeros(length: usize) -> Self {
        Self(Aligned::zeros(length.div_ceil(2)))
    }
}

impl Deref for Singles {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Singles {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// `out[i][j] = Σ left(i, d) · right[d][j]`. A row has the same bits whatever others there are.
#[derive(Clone, Copy)]
pub struct SingleProduct<'a> {
    pub left: &'a [f32],
    /// How far apart the values of `left` lie along `i`, and along `d`.
    pub left_steps: (usize, usize),
    /// By row.
    pub right: &'a [f32],
    /// The padded length of a row of `right`.
    pub width: usize,
}

impl SingleProduct<'_> {
    /// `out` has rows that lie `stride` apart.
    pub fn write(self, out: &mut [f32], stride: usize) {
        let (height, depth) = (out.len() / stride, self.right.len() / self.width);
        let last = (height - 1) * self.left_steps.0 + (depth - 1) * self.left_steps.1;
        assert!(last < self.left.len() && self.width.is_multiple_of(LINE));
        vectorized!(simd => self.write_with(simd, out, stride))
    }

    #[inline(always)]
    fn write_with<S: Simd>(self, simd: S, out: &mut [f32], stride: usize) {
        let mut column = 0;
        while column < self.width {
            let left = (self.width - column) / LINE;
            column += match left {
                // One row needs a long tile to hide the latency of its additions.
                4.. if out.len() == stride => self.row::<S, 4>(simd, column, out),
                2.. if out.len() == stride => self.row::<S, 2>(simd, column, out),
                // Only the widest registers are many enough for a band of more than one line.
                _ if !is_widest(simd) => self.strip::<S, 1>(simd, column, out, stride),
                1 => self.strip::<S, 1>(simd, column, out, stride),
                2 => self.strip::<S, 2>(simd, column, out, stride),
                3 | 5 | 6 => self.strip::<S, 3>(simd, column, out, stride),
                _ => self.strip::<S, 4>(simd, column, out, stride),
            };
        }
    }

    #[inline(always)]
    fn row<S: Simd, const VECTORS: usize>(self, simd: S, column: usize, out: &mut [f32]) -> usize {
        self.tile::<S, 1, VECTORS>(simd, (0, column), &mut out[column..], 0);
        VECTORS * LINE
    }

    #[inline(always)]
    fn strip<S: Simd, const VECTORS: usize>(
        self,
        simd: S,
        column: usize,
        out: &mut [f32],
        stride: usize,
    ) -> usize {
        let (mut row, height) = (0, out.len() / stride);
        while row < height {
            let out = &mut out[row * stride + column..];
            row += match height - row {
                BAND.. => self.tile::<S, BAND, VECTORS>(simd, (row, column), out, stride),
                2.. => self.tile::<S, 2, VECTORS>(simd, (row, column), out, stride),
                _ => self.tile::<S, 1, VECTORS>(simd, (row, column), out, stride),
            };
        }
        VECTORS * LINE
    }

    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        self,
        simd: S,
        (row, column): (usize, usize),
        out: &mut [f32],
        stride: usize,
    ) -> usize {
        let ((across, along), zero) = (self.left_steps, f32x16::splat(simd, 0.0));
        assert!(column + VECTORS * LINE <= self.width);
        let mut sums = [[zero; VECTORS]; ROWS];
        for d in 0..self.right.len() / self.width {
            let mut right = [zero; VECTORS];
            for (v, right) in right.iter_mut().enumerate() {
                let start = d * self.width + column + v * LINE;
                // SAFETY: `d` is a row of `right`, and the tile ends inside that row.
                *right = f32x16::from_slice(simd, unsafe {
                    self.right.get_unchecked(start..start + LINE)
                });
            }
            for (i, sums) in sums.iter_mut().enumerate() {
                // SAFETY: `write` checked the index of the last row at the greatest depth.
                let left = unsafe { *self.left.get_unchecked((row + i) * across + d * along) };
                for (sum, right) in sums.iter_mut().zip(right) {
                    *sum = right.mul_add(f32x16::splat(simd, left), *sum);
                }
            }
        }
        for (i, sums) in sums.iter().enumerate() {
            for (v, sum) in sums.iter().enumerate() {
                sum.store_slice(&mut out[i * stride + v * LINE..][..LINE]);
            }
        }
        ROWS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tile_shape_equals_the_plain_sum() {
        for (height, width, depth) in
            [(1, 16, 1), (1, 112, 3), (9, 32, 5), (14, 80, 9), (7, 112, 30)]
        {
            let left: Vec<f32> = (0..height * depth).map(|i| (i % 7) as f32 - 3.0).collect();
            let right: Vec<f32> = (0..depth * width).map(|i| (i % 11) as f32).collect();
            for left_steps in [(depth, 1), (1, height)] {
                let mut out = vec![1.0; height * width];
                SingleProduct { left: &left, left_steps, right: &right, width }
                    .write(&mut out, width);
                for (at, &found) in out.iter().enumerate() {
                    let term = |d| {
                        left[at / width * left_steps.0 + d * left_steps.1]
                            * right[d * width + at % width]
                    };
                    assert_eq!(found, (0..depth).map(term).sum::<f32>());
                }
            }
        }
    }
}
