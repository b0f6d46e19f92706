//! The products of a design's rows with one another, for tables with more columns than rows.

use super::Design;
use crate::data::shard::ask;
use crate::data::table::{Selection, Stretch};
use crate::error::Result;
use crate::math::dense::mirror;
use crate::math::product::Product;
use crate::math::vector::{Aligned, stride};
use crate::runtime::Context;

impl Design<'_> {
    /// The lower triangle of XXᵀ, and the length of its rows. `prepare` writes each feature's
    /// column of X, given the table's values.
    pub fn row_products(
        &self,
        context: &Context,
        prepare: impl Fn(usize, Stretch, &mut [f64]) + Sync,
    ) -> Result<(Aligned, usize)> {
        const DEPTH: usize = 64;
        let p = self.n_features();
        let (width, matrix) = (stride(self.n_rows), &self.matrix);
        let parts = 1usize << (p / 1_000).clamp(1, (1 << 24) / (width * width) + 2).min(16).ilog2();
        let products = ask(context, 0..parts, p * width * width / 100, |part| {
            let (mut products, mut block) =
                (Aligned::zeros(width * width), Aligned::zeros(DEPTH * width));
            let end = (part + 1) * p / parts;
            for first in (part * p / parts..end).step_by(DEPTH) {
                context.check()?;
                let columns = Selection::new((first..end.min(first + DEPTH)).collect());
                matrix.table.read(&columns, &self.rows(), |slot, column| {
                    prepare(first + slot, column, &mut block[slot * width..][..self.n_rows]);
                });
                let block = &block[..columns.columns().len() * width];
                Product {
                    left: block,
                    left_steps: (1, width),
                    right: block,
                    width,
                    is_lower: true,
                    upcoming: &[],
                }
                .add_to(&mut products);
            }
            Ok(products)
        })?;
        Ok((products, width))
    }

    /// The same for the shifted features, each with a weight, and with both triangles.
    pub fn weighted_row_products(
        &self,
        context: &Context,
        weights: &[f64],
    ) -> Result<(Aligned, usize)> {
        let (matrix, width) = (&self.matrix, stride(self.n_rows));
        if !matrix.is_sparse() {
            let (mut products, _) = self.row_products(context, |j, column, out| {
                let (shift, root) = (matrix.shift[j], weights[j].sqrt());
                column.convert(out, |from, to| {
                    to.iter_mut().zip(from).for_each(|(to, it)| *to = (it - shift) * root)
                });
            })?;
            mirror(&mut products, width);
            return Ok((products, width));
        }
        let (mut products, mut is_cancelled) = (Aligned::zeros(width * width), false);
        matrix.table.read(matrix.all_columns(), &self.rows(), |j, column| {
            column.for_each(|row, first| {
                is_cancelled =
                    is_cancelled || (column.values.len() > 64 && context.check().is_err());
                if !is_cancelled {
                    let (out, shift) = (&mut products[row * width..], matrix.shift[j]);
                    let first = (first - shift) * weights[j];
                    column.for_each(|other, second| out[other] += first * (second - shift));
                }
            });
        });
        context.check().map(|()| (products, width))
    }
}
