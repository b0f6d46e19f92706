//! The triangular factor of a linear least-squares problem, built from its rows a block at a time.

use fearless_simd::{f64x8, prelude::*};

use crate::error::Result;
use crate::math::simd::vectorized;
use crate::math::vector::{Aligned, LANES, padded};
use crate::runtime::Context;

/// A column whose squared length is less than this has lost its digits to underflow.
const VANISHED: f64 = 1e-290;

/// R and z such that ‖J s + r‖² is ‖R s + z‖² plus a constant. A variable whose diagonal entry is
/// zero is left out: solutions give it zero.
#[derive(Clone, Default)]
pub struct Triangle {
    size: usize,
    /// By row, each with its part of z at the end.
    values: Vec<f64>,
}

pub fn length(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(|it| it * it).sum::<f64>().sqrt()
}

/// The products of one column with each of some others.
#[inline(always)]
fn products<S: Simd, const N: usize>(
    simd: S,
    first: &[[f64; LANES]],
    others: [&[[f64; LANES]]; N],
) -> [f64; N] {
    let mut sums = [f64x8::splat(simd, 0.0); N];
    for (at, values) in first.iter().enumerate() {
        for (sum, other) in sums.iter_mut().zip(others) {
            *sum =
                f64x8::from_slice(simd, values).mul_add(f64x8::from_slice(simd, &other[at]), *sum);
        }
    }
    let mut totals = [0.0; N];
    for (total, sum) in totals.iter_mut().zip(sums) {
        *total = sum.reduce_sum();
    }
    totals
}

impl Triangle {
    pub fn zeros(size: usize) -> Self {
        Self { size, values: vec![0.0; size * (size + 1)] }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        self.values[row * (self.size + 1) + column]
    }

    /// A row of R from its diagonal on.
    fn row(&self, row: usize) -> &[f64] {
        &self.values[row * (self.size + 2)..][..self.size - row]
    }

    pub fn has(&self, variable: usize) -> bool {
        self.at(variable, variable) != 0.0
    }

    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|it| it.abs() < 1e150)
    }

    /// A Householder reflection that moves the first of `columns` into row `j`.
    #[inline(always)]
    fn reflect<S: Simd>(
        &mut self,
        simd: S,
        j: usize,
        columns: &mut [f64],
        (stride, height): (usize, usize),
        floor: f64,
        shares: &mut [f64],
    ) {
        let (first, rest) = columns.split_at_mut(stride);
        let (first, row) =
            (&first[..height], &mut self.values[j * (self.size + 2)..][..self.size + 1 - j]);
        let first = first.as_chunks::<LANES>().0;
        let load = |values: &[f64; LANES]| f64x8::from_slice(simd, values);
        // Every product comes before any update, so that their latencies overlap.
        let square = products::<S, 1>(simd, first, [first])[0];
        let mut pairs =
            rest.chunks_exact(stride).map(|it| &it.as_chunks::<LANES>().0[..first.len()]);
        for out in shares[..row.len() - 1].chunks_mut(2) {
            let one = pairs.next().expect("each share has a column");
            let both = products::<S, 2>(simd, first, [one, pairs.next().unwrap_or(one)]);
            out.iter_mut().zip(both).for_each(|(out, it)| *out = it);
        }
        if square <= floor {
            return;
        }
        let diagonal = -(row[0] * row[0] + square).sqrt().copysign(row[0]);
        let head = row[0] - diagonal;
        let factor = 1.0 / (diagonal * head);
        row[0] = diagonal;
        for ((top, product), column) in
            row[1..].iter_mut().zip(shares).zip(rest.chunks_exact_mut(stride))
        {
            let share = factor * (head * *top + *product);
            *top += share * head;
            for (values, first) in column.as_chunks_mut::<LANES>().0.iter_mut().zip(first) {
                load(first).mul_add(f64x8::splat(simd, share), load(values)).store_slice(values);
            }
        }
    }

    /// `extent` gives a column's padded height, and the length below which it counts as zero.
    fn eliminate(
        &mut self,
        context: &Context,
        columns: &mut [f64],
        extent: impl Fn(usize) -> (usize, f64),
    ) -> Result<()> {
        let (stride, mut few, mut many) = (columns.len() / (self.size + 1), [0.0; 16], Vec::new());
        many.resize(if self.size > few.len() { self.size } else { 0 }, 0.0);
        let shares = if many.is_empty() { &mut few[..] } else { &mut many };
        vectorized!(simd => { for j in 0..self.size {
            if j % 32 == 31 {
                context.check()?;
            }
            let (height, floor) = extent(j);
            self.reflect(simd, j, &mut columns[j * stride..], (stride, height), VANISHED.max(floor * floor), shares);
 }
 Ok(()) })
    }

    /// Adds the first `height` rows of J's columns and r, and spoils them.
    pub fn absorb(&mut self, context: &Context, columns: &mut [f64], height: usize) -> Result<()> {
        self.eliminate(context, columns, |_| (height, 0.0))
    }

    /// R and z by column, and the distance between columns.
    fn columns(&self) -> (Aligned, usize) {
        let stride = padded(self.size);
        let mut columns = Aligned::zeros(stride * (self.size + 1));
        for (i, row) in self.values.chunks_exact(self.size + 1).enumerate() {
            (i..=self.size).for_each(|j| columns[j * stride + i] = row[j]);
        }
        (columns, stride)
    }

    pub fn merge(&mut self, context: &Context, other: &Self) -> Result<()> {
        self.eliminate(context, &mut other.columns().0, |j| (padded(j + 1), 0.0))
    }

    /// The problem that remains once each variable with a pin has moved by it. Columns that are
    /// within their `floor` of those before them are left out too, but keep their entries.
    pub fn reduced(
        &self,
        context: &Context,
        pins: &[Option<f64>],
        floor: impl Fn(usize) -> f64,
    ) -> Result<Self> {
        if (0..self.size).all(|j| pins[j].is_none() && self.at(j, j).abs() > floor(j)) {
            return Ok(self.clone());
        }
        let (mut columns, stride) = self.columns();
        let (matrix, right) = columns.split_at_mut(self.size * stride);
        for (column, pin) in matrix.chunks_exact_mut(stride).zip(pins) {
            if let Some(pin) = pin {
                right.iter_mut().zip(column).for_each(|(out, it)| *out += pin * std::mem::take(it));
            }
        }
        let mut reduced = Self::zeros(self.size);
        reduced.eliminate(context, &mut columns, |j| (padded(j + 1), floor(j)))?;
        Ok(reduced)
    }

    /// With `damping · ‖scales ∘ s‖²` added.
    pub fn damped(&self, context: &Context, damping: f64, scales: &[f64]) -> Result<Self> {
        let (mut damped, stride, root) = (self.clone(), padded(self.size), damping.sqrt());
        let mut columns = Aligned::zeros(stride * (self.size + 1));
        for (j, scale) in scales.iter().enumerate() {
            if self.has(j) {
                columns[j * stride + j] = root * scale;
            } else {
                (0..j).for_each(|i| damped.values[i * (self.size + 1) + j] = 0.0);
            }
        }
        damped.eliminate(context, &mut columns, |j| (padded(j + 1), 0.0))?;
        Ok(damped)
    }

    pub fn column_lengths(&self) -> Vec<f64> {
        (0..self.size).map(|j| length((0..=j).map(|i| self.at(i, j)))).collect()
    }

    /// Jᵀr
    pub fn gradient(&self) -> Vec<f64> {
        let part = |j| (0..=j).map(|i| self.at(i, j) * self.at(i, self.size)).sum();
        (0..self.size).map(part).collect()
    }

    /// R s
    pub fn times(&self, step: &[f64]) -> impl Iterator<Item = f64> {
        (0..self.size).map(move |i| self.row(i).iter().zip(&step[i..]).map(|(a, b)| a * b).sum())
    }

    /// How far a step lowers ½‖J s + r‖².
    pub fn gain_of(&self, step: &[f64]) -> f64 {
        self.times(step).enumerate().map(|(i, it)| -it * (self.at(i, self.size) + 0.5 * it)).sum()
    }

    /// The same for the best step.
    pub fn gain(&self) -> f64 {
        (0..self.size).map(|i| 0.5 * self.at(i, self.size).powi(2)).sum()
    }

    /// R⁻¹ v
    fn solve(&self, mut values: Vec<f64>) -> Vec<f64> {
        for i in (0..values.len()).rev() {
            let known: f64 =
                self.row(i)[1..].iter().zip(&values[i + 1..]).map(|(a, b)| a * b).sum();
            values[i] = if self.has(i) { (values[i] - known) / self.at(i, i) } else { 0.0 };
        }
        values
    }

    /// R⁻ᵀ v
    pub fn solve_transposed(&self, mut values: Vec<f64>) -> Vec<f64> {
        for i in 0..self.size {
            let own = if self.has(i) { values[i] / self.at(i, i) } else { 0.0 };
            values[i] = own;
            values[i + 1..]
                .iter_mut()
                .zip(&self.row(i)[1..])
                .for_each(|(out, it)| *out -= own * it);
        }
        values
    }

    pub fn best_step(&self) -> Vec<f64> {
        self.solve((0..self.size).map(|i| -self.at(i, self.size)).collect())
    }

    /// The combination of earlier columns that is nearest to column `j`.
    pub fn stand_ins(&self, j: usize) -> Vec<f64> {
        self.solve((0..j).map(|i| self.at(i, j)).collect())
    }

    /// Row `j` of R⁻¹.
    pub fn inverse_row(&self, j: usize) -> Vec<f64> {
        self.solve_transposed((0..self.size).map(|i| f64::from(i == j)).collect())
    }
}

#[cfg(test)]
mod tests {
    use faer::Mat;
    use faer::linalg::solvers::SolveLstsq;
    use proptest::prelude::*;
    use rand::RngExt;

    use super::*;
    use crate::runtime::random::stream;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), ..ProptestConfig::with_cases(40) })]
        #[test]
        fn merged_and_damped_blocks_solve_the_stacked_system(size in 1..12usize, seed: u64) {
            let (context, random) = (Context::new(1), &mut stream(seed, &[]));
            let scales: Vec<f64> = (0..size).map(|j| 1.0 + j as f64).collect();
            let all = Mat::from_fn(32 + size, size + 1, |i, j| match i.checked_sub(32) {
                None => random.random_range(-1.0..1.0),
                Some(i) => if i == j { 0.5 * scales[j] } else { 0.0 },
            });
            let [mut first, second] = [0, 16].map(|start| {
                let mut columns: Vec<f64> = (0..16 * (size + 1)).map(|at| all[(start + at % 16, at / 16)]).collect();
                let mut triangle = Triangle::zeros(size);
                triangle.absorb(&context, &mut columns, 16).unwrap();
                triangle
            });
            first.merge(&context, &second).unwrap();
            let expected = all.subcols(0, size).qr().solve_lstsq(all.subcols(size, 1));
            for (j, found) in first.damped(&context, 0.25, &scales).unwrap().best_step().iter().enumerate() {
                prop_assert!((found + expected[(j, 0)]).abs() < 1e-12);
            }
        }
    }
}
