//! Products of many rows with some probes, a cache-sized tile at a time. Kernels and distances are
//! both made from these.

use std::ops::{Deref, Range};

use super::compressed::Compressed;
use super::points::{Point, Points};
use super::table::Rows;
use crate::error::Result;
use crate::math::product::{Product, add_rows};
use crate::math::simd::vectorized;
use crate::math::vector::{Aligned, padded};
use crate::runtime::Context;

/// Long rows are multiplied this many columns at a time, which keeps the probes in the cache.
const STAGE: usize = 256;

enum Layout {
    /// Transposed, in panels of [`panel_lanes`] probes.
    Panels(Aligned),
    /// For each column, the probes that hold it.
    Inverted(Compressed<(u32, f64)>),
}

pub struct Probes<P> {
    source: P,
    listed: Vec<u32>,
    /// Each one's squared length, padded.
    pub squares: Vec<f64>,
    layout: Layout,
}

/// A value for each of some rows, by their positions, and some probes.
pub struct Tile<'a> {
    pub rows: Range<usize>,
    pub probes: Range<usize>,
    /// A padded stretch for each row.
    pub values: &'a mut [f64],
}

impl Tile<'_> {
    /// Each row's position, with its padded stretch.
    #[inline(always)]
    pub fn each(&mut self) -> impl Iterator<Item = (usize, &mut [f64])> {
        self.rows.clone().zip(self.values.chunks_exact_mut(padded(self.probes.len())))
    }
}

/// How many probes like these a tile can have at most without leaving the cache.
pub fn panel_lanes(points: &Points) -> usize {
    if points.is_sparse() {
        240
    } else {
        // An odd number of cache lines spreads a strip over all sets of the cache.
        match points.n_columns() {
            ..=40 => 216,
            41..=300 => 120,
            _ => 72,
        }
    }
}

/// Nanoseconds for one product.
pub fn product_cost(points: &Points) -> f64 {
    0.15 + points.row_size() as f64 * if points.is_sparse() { 0.15 } else { 0.02 }
}

/// How many of these rows a tile has.
pub fn tile_rows(points: &Points) -> usize {
    if points.is_sparse() {
        8
    } else if points.n_columns() > 40 {
        64
    } else {
        16
    }
}

/// Writes each probe down one of a panel's `lanes`, a cached stretch of columns at a time.
pub fn fill_panel<'a, T>(
    panel: &mut [T],
    lanes: usize,
    probes: impl Iterator<Item = &'a [f64]> + Clone,
    convert: impl Fn(f64) -> T,
) {
    for (first, stage) in (0..).step_by(64).zip(panel.chunks_mut(64 * lanes)) {
        for (lane, probe) in probes.clone().enumerate() {
            let outs = stage[lane..].iter_mut().step_by(lanes);
            outs.zip(&probe[first..]).for_each(|(out, &it)| *out = convert(it));
        }
    }
}

impl<P: Deref<Target = Points>> Probes<P> {
    pub fn new(source: P, listed: Vec<u32>) -> Self {
        let (width, lanes) = (source.n_columns(), panel_lanes(&source));
        let points = || listed.iter().map(|&row| source.get(row as usize));
        let layout = if source.is_sparse() {
            let entries = points().zip(0..).flat_map(|(point, lane)| {
                let columns = point.columns.unwrap_or_default().iter();
                columns
                    .zip(point.values)
                    .map(move |(&column, &value)| (column as usize, (lane, value)))
            });
            Layout::Inverted(Compressed::from_pairs(width, entries))
        } else {
            let mut values = Aligned::zeros(padded(listed.len()) * width);
            for (panel, rows) in values.chunks_mut(lanes * width).zip(listed.chunks(lanes)) {
                let probes = rows.iter().map(|&row| source.get(row as usize).values);
                fill_panel(panel, padded(rows.len()), probes, |it| it);
            }
            Layout::Panels(values)
        };
        let mut squares: Vec<f64> =
            listed.iter().map(|&row| source.squares()[row as usize]).collect();
        squares.resize(padded(listed.len()), 0.0);
        Self { source, listed, squares, layout }
    }

    pub fn all(source: P) -> Self {
        let listed = (0..source.count() as u32).collect();
        Self::new(source, listed)
    }

    pub fn count(&self) -> usize {
        self.listed.len()
    }

    pub fn get(&self, probe: usize) -> Point<'_> {
        self.source.get(self.listed[probe] as usize)
    }

    /// Visits the products with some rows of `points`, which must be sparse if the probes are. A
    /// product has the same bits in any tile.
    pub fn products(
        &self,
        context: &Context,
        points: &Points,
        rows: &Rows,
        mut visit: impl FnMut(Tile),
    ) -> Result<()> {
        let (width, count) = (points.n_columns(), self.count());
        let lanes = if self.source.is_sparse() { count.max(1) } else { panel_lanes(&self.source) };
        let (block_rows, points) = (tile_rows(points), points.thinned());
        let is_by_row = points.is_sparse() || rows.count() == 1;
        let height_of = |count: usize| if is_by_row { count } else { padded(count) };
        let mut tile =
            Aligned::zeros(height_of(block_rows.min(rows.count())) * padded(lanes.min(count)));
        let mut gathered = Vec::new();
        for start in (0..rows.count()).step_by(block_rows) {
            if start.is_multiple_of(64) {
                context.check()?;
            }
            let block = start..rows.count().min(start + block_rows);
            let (height, members) =
                (height_of(block.len()), || block.clone().map(|at| points.get(rows.get(at))));
            let left = match rows {
                _ if is_by_row => &[][..],
                Rows::Range(range) if range.start + start + height <= points.count() => {
                    &points.values()[(range.start + start) * width..]
                }
                _ => {
                    gathered.clear();
                    members().for_each(|point| gathered.extend_from_slice(point.values));
                    gathered.resize(height * width, 0.0);
                    &gathered
                }
            };
            for first in (0..count).step_by(lanes) {
                let probes = first..count.min(first + lanes);
                let stride = padded(probes.len());
                let out = &mut tile[..height * stride];
                if is_by_row || self.source.is_sparse() {
                    out.fill(0.0);
                }
                match &self.layout {
                    Layout::Panels(panels) => {
                        let right = &panels[first * width..][..stride * width];
                        if is_by_row {
                            vectorized!(simd => for (point, out) in members().zip(out.chunks_exact_mut(stride)) {
                                let values = point.values.iter().copied();
                                match point.columns {
                                    Some(held) => add_rows(simd, out, held.iter().map(|&it| it as usize).zip(values), right),
                                    None => add_rows(simd, out, values.enumerate(), right),
                                }
                            });
                        } else {
                            for (stage, right) in right.chunks(STAGE * stride).enumerate() {
                                let product = Product {
                                    left: &left[stage * STAGE..],
                                    left_steps: (width, 1),
                                    right,
                                    width: stride,
                                    is_lower: false,
                                    upcoming: &[],
                                };
                                if stage == 0 {
                                    product.write_to(out)
                                } else {
                                    product.continue_in(out)
                                }
                            }
                        }
                    }
                    Layout::Inverted(holders) => {
                        for (point, out) in members().zip(out.chunks_exact_mut(stride)) {
                            for (&column, &value) in
                                point.columns.unwrap_or_default().iter().zip(point.values)
                            {
                                for &(lane, theirs) in holders.group(column as usize) {
                                    out[lane as usize] += value * theirs;
                                }
                            }
                        }
                    }
                }
                visit(Tile {
                    rows: block.clone(),
                    probes,
                    values: &mut out[..block.len() * stride],
                });
            }
        }
        Ok(())
    }
}
