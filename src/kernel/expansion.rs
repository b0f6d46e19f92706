//! Weighted sums of a kernel over stored rows.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::function::Kernel;
use crate::data::design::is_sparse;
use crate::data::points::Points;
use crate::data::table::{Rows, Table};
use crate::data::tiles::{Probes, panel_lanes, tile_rows};
use crate::error::{Result, ensure};
use crate::math::product::{Product, add_rows};
use crate::math::simd::vectorized;
use crate::math::vector::{Aligned, padded};
use crate::runtime::Context;

/// From this many outputs, a matrix product beats a pass for each.
const MANY_OUTPUTS: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct Expansion {
    pub kernel: Kernel,
    /// What is taken from every row first, or nothing.
    #[serde(with = "crate::storage::packed")]
    pub centre: Vec<f64>,
    pub points: Points,
    /// Where each group of points starts, and where the last ends. Groups are summed apart.
    pub starts: Vec<usize>,
    pub outputs: usize,
    /// For each point and output.
    #[serde(with = "crate::storage::packed")]
    pub coefficients: Vec<f64>,
    /// The centred points, and the coefficients with their outputs padded.
    #[serde(skip)]
    prepared: OnceLock<(Arc<Points>, Vec<f64>)>,
    /// The centred points as probes, in parts that threads share. A lone query fills its lanes so.
    #[serde(skip)]
    transposed: OnceLock<Vec<Probes<Arc<Points>>>>,
}

impl Expansion {
    pub fn new(
        (kernel, centre): (Kernel, Vec<f64>),
        points: Points,
        starts: Vec<usize>,
        outputs: usize,
        coefficients: Vec<f64>,
    ) -> Self {
        let (prepared, transposed) = Default::default();
        Self { kernel, centre, points, starts, outputs, coefficients, prepared, transposed }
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

    fn prepared(&self) -> &(Arc<Points>, Vec<f64>) {
        self.prepared.get_or_init(|| {
            let rows = self.coefficients.chunks_exact(self.outputs);
            let filled = rows.flat_map(|row| {
                row.iter().copied().chain(std::iter::repeat(0.0)).take(self.height())
            });
            (Arc::new(self.points.clone().shifted(&self.centre)), filled.collect())
        })
    }

    /// [`Self::sums`] of one query, added in the same order and so with the same bits.
    fn sums_of_one(&self, context: &Context, query: &Points) -> Result<Aligned> {
        let ((points, coefficients), height) = (self.prepared(), self.height());
        let count = points.count();
        let step = if points.is_sparse() { count.max(1) } else { 4 * panel_lanes(points) };
        let parts = self.transposed.get_or_init(|| {
            let part = |start: usize| (start as u32..count.min(start + step) as u32).collect();
            (0..count).step_by(step).map(|start| Probes::new(points.clone(), part(start))).collect()
        });
        let mut values = vec![0.0; count];
        // Each point is read for one product, so memory sets the cost.
        let cost = count * (8 + query.thinned().row_size()) / 8;
        context.map(parts.iter().zip(values.chunks_mut(step)), cost, |(probes, out)| {
            self.kernel.tiles(context, (query, &Rows::Range(0..1)), probes, |tile| {
                out[tile.probes.clone()].copy_from_slice(&tile.values[..tile.probes.len()]);
            })
        })?;
        let mut sums = Aligned::zeros((self.starts.len() - 1) * height);
        vectorized!(simd => for (out, ends) in sums.chunks_exact_mut(height).zip(self.starts.windows(2)) {
            let (values, own) = (&values[ends[0]..ends[1]], &coefficients[ends[0] * height..]);
            if height < MANY_OUTPUTS {
                for (k, out) in out.iter_mut().enumerate() {
                    let terms = values.iter().zip(own.chunks_exact(height));
                    *out = terms.fold(0.0, |sum, (value, own)| sum + own[k] * value);
                }
            } else {
                let rows = tile_rows(points);
                for (values, own) in values.chunks(rows).zip(own.chunks(rows * height)) {
                    add_rows(simd, out, values.iter().copied().enumerate(), own);
                }
            }
        });
        Ok(sums)
    }

    /// For each group and output, a row of sums over one panel of queries; and how long a row is.
    pub fn sums(&self, context: &Context, queries: &Points) -> Result<(Aligned, usize)> {
        if queries.count() == 1 && queries.is_sparse() == self.points.is_sparse() {
            return Ok((self.sums_of_one(context, queries)?, 1));
        }
        let (height, width, probes) =
            (self.height(), padded(queries.count()), Probes::all(queries));
        let (points, coefficients) = self.prepared();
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
        Ok((sums, width))
    }
}
