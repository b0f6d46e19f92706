//! A filter on ‖x‖² + ‖q‖² - 2 x·q, whose error is at most a known share of ‖x‖² + ‖q‖².

use fearless_simd::{f64x8, prelude::*};

use super::query::Shortlist;
use super::rough::{self, RoughProbes, Rounding};
use crate::data::points::Points;
use crate::data::table::Rows;
use crate::data::tiles::{Probes, Tile};
use crate::error::Result;
use crate::math::simd::vectorized;
use crate::math::vector::{dot, padded};
use crate::runtime::Context;

struct Filter<'a, 'b, 'c> {
    rounding: Rounding,
    row_squares: &'a [f64],
    query_squares: &'a [f64],
    lists: &'a mut [Shortlist<'b, 'c>],
    /// For each query, the most that a row's own terms may come to. It is padded.
    bars: Vec<f64>,
    /// How many rows passed with bounds too far apart to tell them from others.
    n_blurred: usize,
}

impl<'a, 'b, 'c> Filter<'a, 'b, 'c> {
    fn new(
        rounding: Rounding,
        (points, queries): (&'a Points, &'a Points),
        lists: &'a mut [Shortlist<'b, 'c>],
    ) -> Self {
        let (row_squares, query_squares) = (points.squares(), queries.squares());
        let bars = vec![f64::NEG_INFINITY; padded(lists.len())];
        let mut filter = Self { rounding, row_squares, query_squares, lists, bars, n_blurred: 0 };
        (0..filter.lists.len()).for_each(|query| filter.set_bar(query));
        filter
    }

    #[inline(always)]
    fn set_bar(&mut self, query: usize) {
        let (Rounding { share, least }, reach) = (self.rounding, self.lists[query].reach);
        self.bars[query] = reach * reach - (1.0 - share) * self.query_squares[query] + least;
    }

    #[inline(always)]
    fn offer(&mut self, row: usize, query: usize, product: f64) {
        let both = self.row_squares[row] + self.query_squares[query];
        let square = both - 2.0 * product;
        let error = self.rounding.share * both + self.rounding.least;
        let (lower, upper) = ((square - error).max(0.0).sqrt(), (square + error).sqrt());
        self.lists[query].offer(row as u32, lower, upper);
        self.n_blurred += usize::from(error > 0.002 * square);
        self.set_bar(query);
    }

    /// The tile's rows are counted from `first_row`.
    fn pass(&mut self, first_row: usize, mut tile: Tile) {
        let first = tile.probes.start;
        vectorized!(simd => for (row, products) in tile.each() {
            let own = (1.0 - self.rounding.share) * self.row_squares[first_row + row];
            for (start, products) in (first..).step_by(8).zip(products.as_chunks::<8>().0) {
                let least = f64x8::from_slice(simd, products) * -2.0 + own;
                let bars = f64x8::from_slice(simd, &self.bars[start..start + 8]);
                let mut passed = least.simd_le(bars).to_bitmask();
                while passed != 0 {
                    let lane = passed.trailing_zeros() as usize;
                    self.offer(first_row + row, start + lane, products[lane]);
                    passed &= passed - 1;
                }
            }
        });
    }
}

/// Offers each query's list the rows that may be near it. Products are in f32 for as long as that
/// tells the rows apart.
pub fn filter(
    context: &Context,
    points: &Points,
    queries: &Points,
    lists: &mut [Shortlist],
) -> Result<()> {
    let (mut done, count) = (0, points.count());
    if let Some(mut probes) = RoughProbes::new(points, queries) {
        let mut filter = Filter::new(rough::ROUNDING, (points, queries), lists);
        while done < count && filter.n_blurred <= queries.count() * (8 + done / 32) {
            context.check()?;
            let tile = probes.products(points, done);
            done = tile.rows.end;
            filter.pass(0, tile);
        }
    }
    if done == count {
        return Ok(());
    }
    let rounding = Rounding::of_doubles(points.n_columns());
    let mut filter = Filter::new(rounding, (points, queries), lists);
    let rest = Rows::Range(done..count);
    Probes::all(queries).products(context, points, &rest, |tile| filter.pass(done, tile))
}

/// Whether, among a few rows, most lie no further from the origin than seven times from the next.
pub fn is_near_origin(points: &Points) -> bool {
    let rows = points.spaced(16);
    let is_near = |pair: &&[u32]| {
        let (a, b) = (points.get(pair[0] as usize), points.get(pair[1] as usize));
        dot(a.values, a.values) <= 50.0 * a.squared_distance(b)
    };
    4 * rows.windows(2).filter(is_near).count() >= 3 * (rows.len() - 1)
}
