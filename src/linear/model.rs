//! The fitted form of every linear model.

use std::ops::Range;
use std::sync::OnceLock;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::least_squares::Memory;
use crate::data::design::{Matrix, in_lanes, is_by_column, lanes, multiply_columns};
use crate::data::table::{Rows, Table};
use crate::error::{Result, ensure};
use crate::loss::Link;
use crate::math::outputs::{best_class, interleave, separate};
use crate::math::vector::{Aligned, are_finite, stride};
use crate::runtime::Context;
use crate::storage::Stored;

#[derive(Serialize, Deserialize)]
pub struct LinearModel {
    n_features: usize,
    /// For each output, the intercept and then the coefficients.
    #[serde(with = "crate::storage::packed")]
    rows: Vec<f64>,
    link: Link,
    /// For least squares.
    pub memory: Option<Memory>,
    /// The coefficients, laid out for a shard.
    #[serde(skip)]
    packed: OnceLock<Aligned>,
}

impl Stored for LinearModel {
    fn validate(&self) -> Result<()> {
        ensure!(
            (1..self.rows.len()).contains(&self.n_features)
                && self.rows.len().is_multiple_of(1 + self.n_features)
                && (self.link != Link::Logit || self.outputs() == 1),
            Damaged,
            "its coefficients do not match its columns"
        );
        ensure!(are_finite(&self.rows), Damaged, "a coefficient is not finite");
        self.memory.as_ref().map_or(Ok(()), |it| it.validate(self.n_features, self.outputs()))
    }
}

impl LinearModel {
    pub fn new(rows: Vec<f64>, n_features: usize, link: Link) -> Result<Self> {
        ensure!(
            are_finite(&rows),
            Invalid,
            "The coefficients overflow: X, y and the weights span too many orders of magnitude. \
             Rescale them."
        );
        let model = Self { n_features, rows, link, memory: None, packed: OnceLock::new() };
        model.validate()?;
        Ok(model)
    }

    pub fn n_features(&self) -> usize {
        self.n_features
    }

    pub fn rows(&self) -> &[f64] {
        &self.rows
    }

    pub fn outputs(&self) -> usize {
        self.rows.len() / (1 + self.n_features)
    }

    pub fn n_responses(&self) -> usize {
        self.link.responses(self.outputs())
    }

    /// Calls `finish` with each block's raw predictions, row by row in lanes, and its part of a
    /// result of `width` columns.
    fn predict<T: bytemuck::Zeroable + Send>(
        &self,
        context: &Context,
        table: &Table,
        width: usize,
        finish: impl Fn(&[f64], usize, &mut [T]) + Sync,
    ) -> Result<Array2<T>> {
        let (n_rows, n_features, outputs) = (table.n_rows(), self.n_features, self.outputs());
        table.require_columns(n_features)?;
        let lanes = lanes(outputs);
        let size = 1 + n_features;
        let packed = self.packed.get_or_init(|| in_lanes(&self.rows, size, stride(size)));
        let (matrix, rows) = (Matrix::plain(table), Rows::Range(0..n_rows));
        let by_column = lanes == 1 && is_by_column(table);
        let (row_cost, block_rows) =
            (matrix.row_cost(lanes), if by_column { 1_024 } else { matrix.block_rows() });
        let part_rows =
            ((20_000.0 / row_cost) as usize).max(n_rows / 64).max(1).next_multiple_of(block_rows);
        let cost = (row_cost * n_rows as f64) as usize;
        context.fill_rows((n_rows, width), (part_rows, cost), |Range { start: first, end }, out| {
            let mut raw = Vec::new();
            let mut take = |block: Range<usize>, raw: &[f64]| {
                let raw = &raw[..block.len() * lanes];
                // Even a coefficient of zero lets NaN and infinity through.
                if !are_finite(raw) {
                    matrix.inspect(&rows.slice(block.clone()), (0..n_features).collect(), false)?;
                    ensure!(false, Invalid, "X holds values so large that a prediction overflows.");
                }
                finish(
                    raw,
                    lanes,
                    &mut out[(block.start - first) * width..][..block.len() * width],
                );
                Ok(())
            };
            if by_column {
                return (first..end).step_by(block_rows).try_for_each(|start| {
                    let block = start..end.min(start + block_rows);
                    multiply_columns(table, block.clone(), packed, &mut raw);
                    take(block, &raw)
                });
            }
            matrix.visit(context, (&rows, first..end), block_rows, |block, shard| {
                shard.multiply(packed, outputs, &mut raw);
                take(block, &raw)
            })
        })
    }

    pub fn raw(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        let outputs = self.outputs();
        self.predict(context, table, outputs, |raw, lanes, out| {
            if lanes == outputs {
                return out.copy_from_slice(raw);
            }
            for (out, raw) in out.chunks_exact_mut(outputs).zip(raw.chunks_exact(lanes)) {
                out.copy_from_slice(&raw[..outputs]);
            }
        })
    }

    pub fn responses(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        self.predict(context, table, self.n_responses(), |raw, lanes, out| {
            let (n_rows, mut separated) = (raw.len() / lanes, Vec::new());
            separate(raw, lanes, self.outputs(), &mut separated);
            interleave(&mut self.link.respond(&separated, n_rows), n_rows, out);
        })
    }

    pub fn classes(&self, context: &Context, table: &Table) -> Result<Array2<u32>> {
        let outputs = self.outputs();
        self.predict(context, table, 1, |raw, lanes, out| {
            if lanes == 1 {
                return out
                    .iter_mut()
                    .zip(raw)
                    .for_each(|(out, &it)| *out = best_class(&[it]) as u32);
            }
            for (out, raw) in out.iter_mut().zip(raw.chunks_exact(lanes)) {
                *out = best_class(&raw[..outputs]) as u32;
            }
        })
    }
}
