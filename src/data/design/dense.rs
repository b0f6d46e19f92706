//! A block of rows copied into the cache: shifted, padded and in f64, whatever the table's form.

use fearless_simd::{f64x8, prelude::*};
use ndarray::ArrayView2;

use super::matrix::Matrix;
use super::shard::{Moments, Shard, lanes};
use crate::data::table::{Number, Rows, Table, Values, with_view};
use crate::math::product::{Product, add_rows};
use crate::math::simd::{prefetch, vectorized};
use crate::math::vector::{Aligned, LANES, dot, padded};

/// Rows of more values than this are loaded four at a time.
pub const LONG_ROW: usize = 512;

pub struct DenseShard<'a> {
    values: Aligned,
    weighted: Aligned,
    width: usize,
    n_rows: usize,
    /// The table's memory that follows these rows.
    upcoming: &'a [u8],
}

/// Where a row's stretches start. The last overlaps the one before it, so that none is partial.
#[inline(always)]
fn stretches(length: usize) -> impl Iterator<Item = usize> {
    (0..length).step_by(LANES).map(move |start| start.min(length - LANES))
}

#[inline(always)]
fn shift_stretch<T: Number>((row, shift): (&[T], &[f64]), start: usize, out: &mut [f64]) {
    let (row, shift) = (&row[start..start + LANES], &shift[start..start + LANES]);
    let shifted: [f64; LANES] = std::array::from_fn(|i| row[i].to_f64() - shift[i]);
    out[start..start + LANES].copy_from_slice(&shifted);
}

impl<'a> DenseShard<'a> {
    /// `one` fills the first column.
    pub fn new(width: usize, capacity: usize, one: f64) -> Self {
        let mut values = Aligned::zeros(width * if capacity == 1 { 1 } else { padded(capacity) });
        values.iter_mut().step_by(width).for_each(|first| *first = one);
        Self { values, weighted: Aligned::default(), width, n_rows: 0, upcoming: &[] }
    }

    pub fn load(&mut self, matrix: &Matrix<'a>, rows: &Rows) {
        let (table, shift) = (matrix.table, &matrix.shift[..]);
        self.n_rows = rows.count();
        if let Table::Dense(values) = table
            && with_view!(values, view => self.load_rows(view, rows, shift))
        {
            return;
        }
        let width = self.width;
        let block = &mut self.values[..self.n_rows * width];
        if let Table::Sparse(sparse) = table {
            for (at, out) in block.chunks_exact_mut(width).enumerate() {
                out[1..].iter_mut().zip(shift).for_each(|(out, shift)| *out = 0.0 - shift);
                with_view!(&sparse.values, values => for entry in sparse.entries(rows.get(at)) {
                    out[1 + sparse.columns[entry] as usize] += values[entry].to_f64();
                });
            }
            return;
        }
        table.read(matrix.all_columns(), rows, |column, stretch| {
            let shift = shift[column];
            for (out, value) in block.chunks_exact_mut(width).zip(stretch.values) {
                out[1 + column] = value - shift;
            }
        });
    }

    pub fn clear(&mut self, column: usize) {
        self.values[column..].iter_mut().step_by(self.width).for_each(|it| *it = 0.0);
    }

    /// Loads a matrix that is stored by row, and declines any other.
    fn load_rows<T: Number + bytemuck::Pod>(
        &mut self,
        view: &'a ArrayView2<T>,
        rows: &Rows,
        shift: &[f64],
    ) -> bool {
        let (Some(all), length) = (view.as_slice(), shift.len()) else { return false };
        if let Rows::Range(range) = rows {
            let rest = &all[range.end * length..];
            self.upcoming = bytemuck::cast_slice(&rest[..rest.len().min(range.len() * length)]);
        }
        if length > LONG_ROW && self.n_rows.is_multiple_of(4) {
            self.load_fours(all, rows, shift);
            return true;
        }
        let block = &mut self.values[..self.n_rows * self.width];
        vectorized!(_ => for (at, out) in block.chunks_exact_mut(self.width).enumerate() {
            if let Rows::Listed(listed) = rows
                && let Some(&ahead) = listed.get(at + 6)
            {
                let ahead = &all[ahead as usize * length..][..length.min(128)];
                ahead.iter().step_by(64 / size_of::<T>()).for_each(|value| prefetch(value));
            }
            let (row, out) = (&all[rows.get(at) * length..][..length], &mut out[1..=length]);
            if length < LANES {
                for column in 0..length {
                    out[column] = row[column].to_f64() - shift[column];
                }
                continue;
            }
            for start in stretches(length) {
                shift_stretch((row, shift), start, out);
            }
        });
        true
    }

    /// Memory delivers four long rows side by side sooner than one after another.
    fn load_fours<T: Number>(&mut self, all: &[T], rows: &Rows, shift: &[f64]) {
        let (width, length) = (self.width, shift.len());
        let groups = self.values[..self.n_rows * width].chunks_exact_mut(4 * width);
        vectorized!(_ => for (first, out) in (0..).step_by(4).zip(groups) {
            let four = [0, 1, 2, 3].map(|at| &all[rows.get(first + at) * length..][..length]);
            for start in stretches(length) {
                for (at, row) in four.into_iter().enumerate() {
                    prefetch(row.as_ptr().wrapping_add(start + 512 / size_of::<T>()));
                    shift_stretch((row, shift), start, &mut out[at * width + 1..]);
                }
            }
        })
    }

    #[inline(always)]
    fn block(&self) -> &[f64] {
        &self.values[..self.n_rows * self.width]
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }

    /// The rows four at a time, each with its number. The last group may repeat a row.
    #[inline(always)]
    fn groups(&self) -> impl Iterator<Item = (usize, [&[[f64; LANES]]; 4])> {
        let rows = |first: usize| {
            [0, 1, 2, 3].map(|i| self.row((first + i).min(self.n_rows - 1)).as_chunks().0)
        };
        (0..self.n_rows).step_by(4).map(move |first| (first, rows(first)))
    }

    /// Fetches the share of the upcoming memory that matches one stretch of a group.
    #[inline(always)]
    fn fetch(&self, first: usize, stretch: usize, half: usize) {
        let at = first * self.upcoming.len() / self.n_rows + (4 * stretch + 2 * half) * 64;
        prefetch(self.upcoming.as_ptr().wrapping_add(at));
        prefetch(self.upcoming.as_ptr().wrapping_add(at + 64));
    }
}

impl Shard for DenseShard<'_> {
    fn multiply(&self, coefficients: &[f64], outputs: usize, out: &mut Vec<f64>) {
        let lanes = lanes(outputs);
        out.clear();
        out.resize(padded(self.n_rows) * lanes, 0.0);
        if lanes > 1 && self.n_rows == 1 {
            let terms = self.row(0).iter().copied().enumerate();
            return vectorized!(simd => add_rows(simd, &mut out[..lanes], terms, coefficients));
        }
        if lanes > 1 {
            let (left, left_steps) = (&self.values[..], (self.width, 1));
            let (right, upcoming) = (&coefficients[..self.width * lanes], self.upcoming);
            return Product { left, left_steps, right, width: lanes, is_lower: false, upcoming }
                .add_columns_to(outputs, out);
        }
        let coefficients = coefficients[..self.width].as_chunks::<LANES>().0;
        if self.n_rows == 1 {
            return vectorized!(simd => {
                let mut sum = f64x8::splat(simd, 0.0);
                for (values, coefficients) in self.row(0).as_chunks::<LANES>().0.iter().zip(coefficients) {
                    sum = f64x8::from_slice(simd, values).mul_add(f64x8::from_slice(simd, coefficients), sum);
                }
                out[0] = sum.reduce_sum();
            });
        }
        vectorized!(simd => for (first, rows) in self.groups() {
            let mut sums = [f64x8::splat(simd, 0.0); 4];
            for (at, coefficients) in coefficients.iter().enumerate() {
                self.fetch(first, at, 0);
                let coefficients = f64x8::from_slice(simd, coefficients);
                for (sum, row) in sums.iter_mut().zip(rows) {
                    *sum = f64x8::from_slice(simd, &row[at]).mul_add(coefficients, *sum);
                }
            }
            for (out, sum) in out[first..].iter_mut().zip(sums) {
                *out = sum.reduce_sum();
            }
        })
    }

    fn accumulate(&self, values: &[f64], outputs: usize, out: &mut [f64]) {
        let lanes = lanes(outputs);
        let values = &values[..self.n_rows * lanes];
        if lanes > 1 {
            let (left, left_steps) = (self.block(), (1, self.width));
            let (right, upcoming) = (values, &[][..]);
            return Product { left, left_steps, right, width: lanes, is_lower: false, upcoming }
                .add_columns_to(outputs, out);
        }
        let out = out[..self.width].as_chunks_mut::<LANES>().0;
        vectorized!(simd => for (first, rows) in self.groups() {
            let mut factors = [f64x8::splat(simd, 0.0); 4];
            for (factor, &value) in factors.iter_mut().zip(&values[first..]) {
                *factor = f64x8::splat(simd, value);
            }
            for (at, out) in out.iter_mut().enumerate() {
                self.fetch(first, at, 1);
                let mut sum = f64x8::from_slice(simd, out);
                for (factor, row) in factors.into_iter().zip(rows) {
                    sum = f64x8::from_slice(simd, &row[at]).mul_add(factor, sum);
                }
                sum.store_slice(out);
            }
        })
    }

    fn add_moments(&self, weights: Option<&[f64]>, out: &mut Moments) {
        vectorized!(simd => for first in (0..self.width).step_by(LANES) {
            let stretch = first..first + LANES;
            let zero = f64x8::splat(simd, 0.0);
            let mut outs = [&mut out.sums, &mut out.squares, &mut out.low, &mut out.high].map(|it| &mut it[stretch.clone()]);
            let (mut sums, mut squares) = (zero, zero);
            let (mut low, mut high) = (f64x8::from_slice(simd, outs[2]), f64x8::from_slice(simd, outs[3]));
            for (at, row) in self.block().chunks_exact(self.width).enumerate() {
                prefetch(self.upcoming.as_ptr().wrapping_add(8 * (first * self.n_rows + LANES * at)));
                let values = f64x8::from_slice(simd, &row[stretch.clone()]);
                let weighted = values * weights.map_or(1.0, |weights| weights[at]);
                sums += weighted;
                squares = weighted.mul_add(values, squares);
                (low, high) = (low.min(values), high.max(values));
            }
            sums += f64x8::from_slice(simd, outs[0]);
            squares += f64x8::from_slice(simd, outs[1]);
            for (out, values) in outs.iter_mut().zip([sums, squares, low, high]) {
                values.store_slice(out);
            }
        })
    }

    fn add_gram(&mut self, weights: Option<&[f64]>, out: &mut [f64]) {
        let (width, n_rows) = (self.width, self.n_rows);
        if let Some(weights) = weights {
            if self.weighted.is_empty() {
                self.weighted = Aligned::zeros(self.values.len());
            }
            let rows = self.weighted.chunks_exact_mut(width).zip(self.values.chunks_exact(width));
            vectorized!(simd => for ((out, row), &weight) in rows.zip(&weights[..n_rows]) {
                for (out, values) in out.as_chunks_mut::<LANES>().0.iter_mut().zip(row.as_chunks::<LANES>().0) {
                    (f64x8::from_slice(simd, values) * weight).store_slice(out);
                }
            });
        }
        let right = self.block();
        let left = if weights.is_some() { &self.weighted[..right.len()] } else { right };
        let (left_steps, upcoming) = ((1, width), self.upcoming);
        Product { left, left_steps, right, width, is_lower: true, upcoming }.add_to(out);
    }

    fn dot_row(&self, row: usize, vector: &[f64]) -> f64 {
        dot(self.row(row), vector)
    }

    fn row_square(&self, row: usize) -> f64 {
        dot(self.row(row), self.row(row))
    }

    fn add_row(&self, row: usize, factor: f64, scales: &[f64], out: &mut [f64]) {
        vectorized!(_ => for ((out, value), scale) in out.iter_mut().zip(self.row(row)).zip(scales) {
            *out += factor * value * scale;
        })
    }
}
