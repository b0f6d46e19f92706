//! Weighted sums of a kernel over stored rows.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::function::Kernel;
use crate::data::design::is_sparse;
use crate::data::points::Points;
use crate::data::table::{Rows, Table};
use crate::data::tiles::Probes;
use crate::error::{Result, ensure};
use crate::math::product::Product;
use crate::math::simd::vectorized;
use crate::math::vector::{Aligned, padded};
use crate::runtime::Context;

/// From this many outputs, a matrix product beats a pass for each.
const MANY_OUTPUTS: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct Expansion {
    pub kernel: Kernel,
    /// What is taken from every row first, or nothing.
    pub centre: Vec<f64>,
    pub points: Points,
    /// Where each group of points starts, and where the last ends. Groups are summed apart.
    pub starts: Vec<usize>,
    pub outputs: usize,
    /// For each point and output.
    pub coefficients: Vec<f64>,
    /// The centred points, and the coefficients with their outputs padded.
    #[serde(skip)]
    prepared: OnceLock<(Points, Vec<f64>)>,
}

impl Expansion {
    pub fn new(
        (kernel, centre): (Kernel, Vec<f64>),
        points: Points,
        starts: Vec<usize>,
        outputs: usize,
        coefficients: Vec<f64>,
    ) -> Self {
        Self { kernel, centre, points, starts, outputs, coefficients, prepared: OnceLock::new() }
    }

    pub fn validate(&self) -> Result<()> {
        self.points.validate()?;
        let count = self.points.count();
        ensure!(
            (self.centre.is_empty()
                || (self.centre.len() == self.points.n_columns() && !self.points.is_sparse()))
                && (self.starts.len() > 1
                    && self.starts.is_sorted()
                    && self.starts.last() == Some(&count))
                && (self.outputs > 0
                    && count.checked_mul(self.outputs) == Some(self.coefficients.len())),
            Damaged,
            "its coefficients do not match its rows"
        );
        Ok(())
    }

    /// How many rows of sums each group has.
    pub fn height(&self) -> usize {
        if self.outputs < MANY_OUTPUTS { self.outputs } else { padded(self.outputs) }
    }

    /// Some rows of a table, in the form that [`Self::sums`] takes.
    pub fn queries(&self, context: &Context, table: &Table, rows: &Rows) -> Result<Points> {
        let stays_sparse = self.points.is_sparse()
            && (is_sparse(table) || matches!(self.kernel, Kernel::Rbf { .. }));
        Ok(Points::gather(context, table, rows, stays_sparse)?.shifted(&self.centre))
    }

    /// For each group and output, a padded row of sums over one panel of queries.
    pub fn sums(&self, context: &Context, queries: &Points) -> Result<Aligned> {
        let (height, width, probes) =
            (self.height(), padded(queries.count()), Probes::all(queries));
        let (points, coefficients) = self.prepared.get_or_init(|| {
            let rows = self.coefficients.chunks_exact(self.outputs);
            let filled =
                rows.flat_map(|row| row.iter().copied().chain(std::iter::repeat(0.0)).take(height));
            (self.points.clone().shifted(&self.centre), filled.collect())
        });
        let mut sums = Aligned::zeros((self.starts.len() - 1) * height * width);
        for (out, ends) in sums.chunks_exact_mut(height * width).zip(self.starts.windows(2)) {
            self.kernel.tiles(context, (points, &Rows::Range(ends[0]..ends[1])), &probes, |tile| {
                let left = &coefficients[(ends[0] + tile.rows.start) * height..];
                if height >= MANY_OUTPUTS {
                    let (right, left_steps) = (&*tile.values, (1, height));
                    return Product { left, left_steps, right, width, is_lower: false, upcoming: &[] }.add_to(out);
                }
                vectorized!(_ => for (values, own) in tile.values.chunks_exact(width).zip(left.chunks_exact(height)) {
                    for (out, coefficient) in out.chunks_exact_mut(width).zip(own) {
                        out.iter_mut().zip(values).for_each(|(out, value)| *out += coefficient * value);
                    }
                });
            })?;
        }
        Ok(sums)
    }
}
