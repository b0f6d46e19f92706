//! The rows of a linear problem, which solvers read a block at a time through [`Shard`].
//!
//! Column zero belongs to the intercept, and feature `j` is column `j + 1`. Rows are cut into parts
//! by the size of the work alone, and the parts' answers merge in order, so that any number of
//! threads gives the same bits.

mod columns;
mod dense;
mod matrix;
mod outer;
mod shard;
mod shift;
mod sparse;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

pub use columns::{is_by_column, is_by_row, multiply_columns};
pub use dense::LONG_ROW;
pub use matrix::{Matrix, is_sparse};
pub use shard::{Moments, Shard, in_lanes, lanes};

use super::samples::{Samples, Weights};
use super::shard::{Gathered, Merge, ask};
use super::table::Rows;
use crate::error::Result;
use crate::math::dense::mirror;
use crate::math::vector::{Aligned, dot};
use crate::runtime::{Context, reserve_memory};

/// What one pass over the rows takes.
#[derive(Clone, Copy)]
pub struct Pass {
    /// Nanoseconds for each row.
    pub row_cost: f64,
    /// How many floats an answer holds.
    pub answer_size: usize,
    pub block_rows: usize,
}

/// What the columns and the targets are counted from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub columns: &'a [f64],
    pub targets: &'a [f64],
}

#[derive(Clone)]
pub struct Design<'a> {
    pub matrix: Arc<Matrix<'a>>,
    listed: Option<Cow<'a, [u32]>>,
    pub n_rows: usize,
    /// `n_targets` values for each row.
    pub targets: Cow<'a, [f64]>,
    pub n_targets: usize,
    /// A centre for each target, like the columns' shift. `targets` still include it.
    pub target_shift: Vec<f64>,
    pub weights: Weights<'a>,
}

impl<'a> Design<'a> {
    pub fn new(samples: &Samples<'a>, has_intercept: bool) -> Self {
        let (table, n_targets) = (samples.table, samples.targets.len() / samples.count());
        let (mut shift, mut target_shift) = (vec![0.0; table.n_columns()], vec![0.0; n_targets]);
        if has_intercept {
            let probes = shift::probes(samples);
            shift = shift::column_shifts(samples, probes);
            for (k, out) in target_shift.iter_mut().enumerate() {
                *out = shift::middle(probes.map(|row| samples.targets[row * n_targets + k]));
            }
        }
        Self::of(samples, Matrix::new(table, shift, f64::from(has_intercept)), target_shift)
    }

    /// With the column shifts of other rows, so that both take the same coefficients.
    pub fn shifted_by(samples: &Samples<'a>, shift: Vec<f64>, has_intercept: bool) -> Self {
        let (table, one) = (samples.table, f64::from(has_intercept));
        let fills_zeros = is_sparse(table)
            && (0..shift.len()).any(|it| shift[it] != 0.0 && !shift::is_full(samples, it));
        let read = if fills_zeros { Matrix::dense } else { Matrix::new };
        Self::of(
            samples,
            read(table, shift, one),
            vec![0.0; samples.targets.len() / samples.count()],
        )
    }

    fn of(samples: &Samples<'a>, matrix: Matrix<'a>, target_shift: Vec<f64>) -> Self {
        Self {
            matrix: Arc::new(matrix),
            listed: if let Rows::Listed(rows) = samples.rows { Some(rows.into()) } else { None },
            n_rows: samples.count(),
            targets: samples.targets.into(),
            n_targets: target_shift.len(),
            target_shift,
            weights: samples.weights.clone(),
        }
    }

    /// For a new design: makes constants of the columns that vary only by rounding.
    pub fn levelled(mut self, context: &Context) -> Result<Self> {
        let Matrix { table, shift, .. } = &*self.matrix;
        let columns = shift::rounded_constants(context, table, &self.rows(), shift)?;
        Arc::get_mut(&mut self.matrix).expect("a new design is not shared").level(columns);
        Ok(self)
    }

    /// The rows at some positions, with the same shifts.
    pub fn subset(&self, positions: &[u32]) -> Self {
        let (rows, count) = (self.rows(), self.n_targets);
        let mut targets = Vec::with_capacity(positions.len() * count);
        for &at in positions {
            (0..count).for_each(|k| targets.push(self.targets[at as usize * count + k]));
        }
        Self {
            matrix: Arc::clone(&self.matrix),
            listed: Some(positions.iter().map(|&at| rows.get(at as usize) as u32).collect()),
            n_rows: positions.len(),
            targets: targets.into(),
            n_targets: count,
            target_shift: self.target_shift.clone(),
            weights: self.weights.take(positions),
        }
    }

    pub fn rows(&self) -> Rows<'_> {
        self.listed.as_deref().map_or(Rows::Range(0..self.n_rows), Rows::Listed)
    }

    pub fn n_features(&self) -> usize {
        self.matrix.shift.len()
    }

    pub fn width(&self) -> usize {
        self.matrix.width
    }

    pub fn has_intercept(&self) -> bool {
        self.matrix.one != 0.0
    }

    pub fn origin(&self) -> Origin<'_> {
        Origin { columns: &self.matrix.shift, targets: &self.target_shift }
    }

    /// A target less its shift.
    #[inline(always)]
    pub fn target(&self, row: usize, k: usize) -> f64 {
        self.targets[row * self.n_targets + k] - self.target_shift[k]
    }

    /// A pass that multiplies by coefficients and sums a gradient.
    pub fn linear_pass(&self, lanes: usize) -> Pass {
        Pass {
            row_cost: 2.0 * self.matrix.row_cost(lanes),
            answer_size: self.width() * lanes,
            block_rows: self.matrix.block_rows(),
        }
    }

    /// A pass that sums `count` Gram matrices.
    pub fn gram_pass(&self, count: usize) -> Pass {
        let (size, is_sparse) = (self.matrix.row_size() as f64, self.matrix.is_sparse());
        let each = size * size * if is_sparse { 0.5 } else { 0.012 } + 0.1 * size;
        Pass {
            row_cost: self.matrix.row_cost(1) + count as f64 * each,
            answer_size: count * self.width() * self.width(),
            block_rows: self.matrix.block_rows().max(64),
        }
    }

    /// Visits every block of rows once. Each part of the rows has an answer of its own, and
    /// scratch space `S` that lasts between its blocks.
    pub fn sweep<A: Merge + Send, S: Default>(
        &self,
        context: &Context,
        pass: Pass,
        start: impl Fn() -> A + Sync,
        visit: impl Fn(&mut A, &mut S, Range<usize>, &mut dyn Shard) + Sync,
    ) -> Result<A> {
        let bytes = 8.0 * pass.answer_size as f64 * (1 + context.free_threads()) as f64;
        reserve_memory(bytes, || format!("This solver on {} columns", self.n_features()))?;
        let cost = (pass.row_cost * self.n_rows as f64) as usize;
        let blocks = self.n_rows.div_ceil(pass.block_rows);
        let parts = (cost / (40_000 + 12 * pass.answer_size)).min(blocks).clamp(1, 64);
        let parts = 1usize << parts.ilog2();
        let rows = self.rows();
        let edge = |part: usize| (part * blocks / parts * pass.block_rows).min(self.n_rows);
        let answer = |part: usize| {
            let (mut answer, mut scratch) = (start(), S::default());
            let part = (&rows, edge(part)..edge(part + 1));
            self.matrix.visit(context, part, pass.block_rows, |block, shard| {
                visit(&mut answer, &mut scratch, block, shard);
                Ok(())
            })?;
            Ok(answer)
        };
        // Large answers come in waves, so that few are held at once.
        let wave = ((1 << 18) / pass.answer_size.max(1)).max(context.free_threads());
        let mut merged = ask(context, 0..parts.min(wave), cost, answer)?;
        for first in (wave..parts).step_by(wave) {
            let answers = context.map(first..parts.min(first + wave), cost, answer)?;
            answers.into_iter().for_each(|answer| merged.merge(answer));
        }
        Ok(merged)
    }

    /// X · `coefficients`.
    pub fn multiply(&self, context: &Context, coefficients: &[f64]) -> Result<Vec<f64>> {
        let lanes = coefficients.len() / self.width();
        let pass = Pass { answer_size: 0, ..self.linear_pass(lanes) };
        let all = self.sweep(context, pass, Gathered::default, |all, raw, block, shard| {
            shard.multiply(coefficients, lanes, raw);
            all.0.extend_from_slice(&raw[..block.len() * lanes]);
        });
        Ok(all?.0)
    }

    /// Xᵀ · `values`.
    pub fn accumulate(&self, context: &Context, values: &[f64]) -> Result<Aligned> {
        let lanes = values.len() / self.n_rows;
        let start = || Aligned::zeros(self.width() * lanes);
        self.sweep(context, self.linear_pass(lanes), start, |sums, (), block, shard| {
            shard.accumulate(&values[block.start * lanes..], lanes, sums);
        })
    }

    /// Xᵀ diag(`weights`) X.
    pub fn gram(&self, context: &Context, weights: &[f64]) -> Result<Aligned> {
        let start = || Aligned::zeros(self.width() * self.width());
        let mut gram =
            self.sweep(context, self.gram_pass(1), start, |gram, (), block, shard| {
                shard.add_gram(Some(&weights[block]), gram);
            })?;
        mirror(&mut gram, self.width());
        Ok(gram)
    }

    /// The columns' weighted sums. It fails if a column cannot be used.
    pub fn moments(&self, context: &Context) -> Result<Moments> {
        let pass = Pass { answer_size: 4 * self.width(), ..self.linear_pass(1) };
        let start = || Moments::new(self.width());
        let moments = self.sweep(context, pass, start, |moments, (), block, shard| {
            shard.add_moments(self.weights.slice(block), moments);
        })?;
        self.check_moments(&moments)?;
        Ok(moments)
    }

    pub fn check_moments(&self, moments: &Moments) -> Result<()> {
        let Moments { sums, squares, low, high } = moments;
        self.check(|j| (low[j] != high[j] || sums[j].is_nan()).then_some(squares[j]))
    }

    /// Fails if a column cannot be used, which its sum of squares betrays. `None` clears a column.
    pub fn check(&self, squares: impl Fn(usize) -> Option<f64>) -> Result<()> {
        let is_suspect =
            |&j: &usize| squares(j + 1).is_some_and(|it| !(1e-260..1e280).contains(&it));
        let suspects: Vec<usize> = (0..self.n_features()).filter(is_suspect).collect();
        if suspects.is_empty() { Ok(()) } else { self.matrix.inspect(&self.rows(), suspects, true) }
    }

    /// For each output, the intercept and the coefficients of the table's own columns.
    pub fn unshift(&self, coefficients: &[f64], outputs: usize) -> Vec<f64> {
        let (lanes, mut out) = (coefficients.len() / self.width(), Vec::new());
        for k in 0..outputs {
            let first = out.len();
            out.extend((0..=self.n_features()).map(|column| coefficients[column * lanes + k]));
            out[first] = self.matrix.one * out[first] - dot(&out[first + 1..], &self.matrix.shift);
        }
        out
    }

    /// The inverse of [`Self::unshift`].
    pub fn shifted(&self, plain: &[f64]) -> Vec<f64> {
        let size = 1 + self.n_features();
        let mut out = in_lanes(plain, size, self.width()).to_vec();
        for (k, plain) in plain.chunks_exact(size).enumerate() {
            out[k] = self.matrix.one * (plain[0] + dot(&plain[1..], &self.matrix.shift));
        }
        out
    }
}
