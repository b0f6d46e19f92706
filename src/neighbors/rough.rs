//! Products of dense rows in f32, which are twice as quick as in f64 and need no copy of the rows.

use crate::data::points::Points;
use crate::data::tiles::{Tile, fill_panel};
use crate::math::simd::{is_widest, prefetch, vectorized};
use crate::math::single::{BAND, LINE, SingleProduct, Singles};
use crate::math::vector::{Aligned, padded};

/// How many columns are summed in f32. Those sums are added in f64.
const STAGE: usize = 256;
const TILE_ROWS: usize = 8 * BAND;
/// Each factor is rounded once, and each term of a stage at most [`STAGE`] times (Higham 2002,
/// section 3.1). What underflows is lost.
pub const ROUNDING: Rounding =
    Rounding { share: (STAGE + 16) as f64 * 0.5 * f32::EPSILON as f64, least: 1e-26 };
/// With squared lengths below this, no sum overflows.
const LARGEST_SQUARE: f64 = 1e36;

/// A product of x and q is off by less than half of `share · (‖x‖² + ‖q‖²) + least`.
#[derive(Clone, Copy)]
pub struct Rounding {
    pub share: f64,
    pub least: f64,
}

impl Rounding {
    pub fn of_doubles(width: usize) -> Self {
        Self { share: 5e-16 * (width + 8) as f64, least: 1e-300 }
    }
}

pub struct RoughProbes {
    count: usize,
    /// How many probes fill a tile of registers.
    lanes: usize,
    /// Transposed, in panels of `lanes` probes. The last may be narrower.
    panels: Singles,
    rows: Singles,
    sums: Singles,
    tile: Aligned,
}

impl RoughProbes {
    /// None unless f32 holds all the products, and they are enough to repay converting `points`.
    pub fn new(points: &Points, probes: &Points) -> Option<Self> {
        let (count, width) = (probes.count(), points.n_columns());
        let fits = |it: &Points| it.squares().iter().all(|&it| it < LARGEST_SQUARE);
        if count <= 8 || width < 32 || points.thinned().is_sparse() {
            return None;
        }
        if !(fits(points) && fits(probes)) {
            return None;
        }
        let lanes = vectorized!(simd => if is_widest(simd) { 4 * LINE } else { LINE });
        let mut panels = Singles::zeros(count.next_multiple_of(LINE) * width);
        let groups = probes.values().chunks(lanes * width);
        for (panel, group) in panels.chunks_mut(lanes * width).zip(groups) {
            fill_panel(panel, panel.len() / width, group.chunks_exact(width), |it| it as f32);
        }
        Some(Self {
            count,
            lanes,
            panels,
            rows: Singles::zeros(TILE_ROWS * STAGE),
            sums: Singles::zeros(TILE_ROWS * lanes),
            tile: Aligned::zeros(TILE_ROWS * padded(count)),
        })
    }

    /// The products with a few rows, from `first` on.
    pub fn products(&mut self, points: &Points, first: usize) -> Tile<'_> {
        let (rows, width) = (first..points.count().min(first + TILE_ROWS), points.n_columns());
        let (values, stride) = (&points.values()[first * width..], padded(self.count));
        let tile = &mut self.tile[..rows.len() * stride];
        tile.fill(0.0);
        for start in (0..width).step_by(STAGE) {
            let depth = STAGE.min(width - start);
            let left = &mut self.rows[..rows.len() * depth];
            vectorized!(_ => for (out, row) in left.chunks_exact_mut(depth).zip(values.chunks(width)) {
                let next = row.as_ptr().wrapping_add(width + start);
                (0..depth).step_by(8).for_each(|at| prefetch(next.wrapping_add(at)));
                out.iter_mut().zip(&row[start..]).for_each(|(out, &it)| *out = it as f32);
            });
            let panels = self.panels.chunks(self.lanes * width);
            for (column, panel) in (0..).step_by(self.lanes).zip(panels) {
                let lanes = panel.len() / width;
                let right = &panel[start * lanes..][..depth * lanes];
                let sums = &mut self.sums[..rows.len() * lanes];
                SingleProduct { left, left_steps: (depth, 1), right, width: lanes }
                    .write(sums, lanes);
                vectorized!(_ => for (out, sums) in tile.chunks_exact_mut(stride).zip(sums.chunks_exact(lanes)) {
                    let outs = out[column..].as_chunks_mut::<8>().0.iter_mut();
                    for (out, sums) in outs.zip(sums.as_chunks::<8>().0) {
                        *out = std::array::from_fn(|i| out[i] + f64::from(sums[i]));
                    }
                });
            }
        }
        Tile { rows, probes: 0..self.count, values: tile }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::RngExt;

    use super::*;
    use crate::data::table::{Rows, Table, Values};
    use crate::runtime::{Context, random};

    #[test]
    fn every_product_is_within_its_bound() {
        let random = &mut random::stream(0, &[]);
        let cases = [(9, 32, 1.0), (70, 257, 1e15), (100, 700, 1e-20), (17, 512, 1e-44)];
        for (count, width, unit) in cases {
            let values = Array2::from_shape_fn((count, width), |_| unit * random.random::<f64>());
            let (table, all) = (Table::Dense(Values::F64(values.view())), Rows::Range(0..count));
            let points = Points::gather(&Context::new(1), &table, &all, false).unwrap();
            let mut probes = RoughProbes::new(&points, &points).unwrap();
            for first in (0..count).step_by(TILE_ROWS) {
                for (row, products) in probes.products(&points, first).each() {
                    for (probe, found) in products[..count].iter().enumerate() {
                        let both = points.squares()[row] + points.squares()[probe];
                        let error = (found - values.row(row).dot(&values.row(probe))).abs();
                        assert!(2.0 * error < ROUNDING.share * both + ROUNDING.least);
                    }
                }
            }
        }
    }
}
