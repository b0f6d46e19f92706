//! A block of sparse rows, read in place.

use fearless_simd::{f64x8, prelude::*};

use super::shard::{Moments, Shard, lanes};
use crate::data::table::{Rows, Sparse};
use crate::math::simd::vectorized;
use crate::math::sparse::{add_at, dot_at, prefetch_entries};
use crate::math::vector::LANES;

pub struct SparseShard<'a> {
    pub matrix: &'a Sparse<'a>,
    /// The matrix's values, shifted and in f64.
    pub values: &'a [f64],
    pub rows: Rows<'a>,
    pub width: usize,
    /// What the first column holds.
    pub one: f64,
}

/// A row's columns in the table, and their values among `values`.
#[inline(always)]
pub fn stored<'a>(
    (matrix, values): (&Sparse<'a>, &'a [f64]),
    row: usize,
) -> (&'a [u32], &'a [f64]) {
    let entries = matrix.entries(row);
    (bytemuck::cast_slice(&matrix.columns[entries.clone()]), &values[entries])
}

impl SparseShard<'_> {
    #[inline(always)]
    fn stored(&self, row: usize) -> (&[u32], &[f64]) {
        stored((self.matrix, self.values), self.rows.get(row))
    }

    /// Asks for a later row, which the processor cannot foresee among listed ones.
    #[inline(always)]
    fn fetch_ahead(&self, row: usize) {
        if let Rows::Listed(rows) = self.rows
            && row + 4 < rows.len()
        {
            prefetch_entries(self.stored(row + 4), 64);
        }
    }

    /// A row's columns in the design, and their values.
    #[inline(always)]
    fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let (columns, values) = self.stored(row);
        let stored = columns.iter().zip(values).map(|(&at, &value)| (1 + at as usize, value));
        std::iter::once((0, self.one)).chain(stored)
    }
}

impl Shard for SparseShard<'_> {
    fn multiply(&self, coefficients: &[f64], outputs: usize, out: &mut Vec<f64>) {
        let lanes = lanes(outputs);
        out.clear();
        if lanes == 1 {
            return out.extend((0..self.rows.count()).map(|row| self.dot_row(row, coefficients)));
        }
        out.resize(self.rows.count() * lanes, 0.0);
        vectorized!(simd => for (row, out) in out.chunks_exact_mut(lanes).enumerate() {
            let (columns, values) = self.stored(row);
            for (first, out) in (0..).step_by(LANES).zip(out.as_chunks_mut::<LANES>().0) {
                let mut sum = f64x8::from_slice(simd, &coefficients[first..][..LANES]) * self.one;
                for (&column, &value) in columns.iter().zip(values) {
                    let theirs = &coefficients[(1 + column as usize) * lanes + first..][..LANES];
                    sum += f64x8::from_slice(simd, theirs) * value;
                }
                sum.store_slice(out);
            }
        })
    }

    fn accumulate(&self, values: &[f64], outputs: usize, out: &mut [f64]) {
        let lanes = lanes(outputs);
        let rows = values.chunks_exact(lanes).take(self.rows.count()).enumerate();
        if lanes == 1 {
            let out = &mut out[..self.width];
            for (row, factor) in rows.map(|(row, it)| (row, it[0])).filter(|it| it.1 != 0.0) {
                out[0] += self.one * factor;
                // SAFETY: `Sparse::new` checked the columns, and the design is wider by one.
                unsafe { add_at(&mut out[1..], factor, self.stored(row)) };
            }
            return;
        }
        vectorized!(simd => for (row, factors) in rows {
            for (column, value) in self.entries(row) {
                let out = out[column * lanes..][..lanes].as_chunks_mut::<LANES>().0.iter_mut();
                for (out, factors) in out.zip(factors.as_chunks::<LANES>().0) {
                    let sum = f64x8::from_slice(simd, out) + f64x8::from_slice(simd, factors) * value;
                    sum.store_slice(out);
                }
            }
        })
    }

    fn add_moments(&self, weights: Option<&[f64]>, out: &mut Moments) {
        for row in 0..self.rows.count() {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            self.entries(row).for_each(|(column, value)| {
                out.sums[column] += weight * value;
                out.squares[column] += weight * value * value;
                if value > out.high[column] {
                    out.high[column] = value;
                } else if value < out.low[column] {
                    out.low[column] = value;
                }
            });
        }
    }

    fn add_gram(&mut self, weights: Option<&[f64]>, out: &mut [f64]) {
        for row in 0..self.rows.count() {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            let (columns, values) = self.stored(row);
            // A row's entries are in the order of their columns.
            for (count, (column, value)) in self.entries(row).enumerate() {
                let (out, factor) = (&mut out[column * self.width..][..self.width], weight * value);
                out[0] += factor * self.one;
                for (&other, value) in columns[..count].iter().zip(values) {
                    out[1 + other as usize] += factor * value;
                }
            }
        }
    }

    #[inline(always)]
    fn dot_row(&self, row: usize, vector: &[f64]) -> f64 {
        self.fetch_ahead(row);
        // SAFETY: `Sparse::new` checked the columns, and the design is wider by one.
        unsafe { dot_at(self.one * vector[0], self.stored(row), &vector[1..self.width]) }
    }

    fn row_square(&self, row: usize) -> f64 {
        self.entries(row).map(|it| it.1 * it.1).sum()
    }

    fn add_row(&self, row: usize, factor: f64, scales: &[f64], out: &mut [f64]) {
        let (columns, values) = self.stored(row);
        out[0] += factor * self.one * scales[0];
        let (out, scales) = (&mut out[1..self.width], &scales[1..self.width]);
        for (&at, value) in columns.iter().zip(values) {
            out[at as usize] += factor * value * scales[at as usize];
        }
    }
}
