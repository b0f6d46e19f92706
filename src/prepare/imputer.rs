//! Fills gaps from the nearest rows that have a value there.
//!
//! A distance is the root mean square difference over the columns that both rows have (Dixon 1979,
//! "Pattern recognition with partly missing data").

use std::sync::OnceLock;

use fearless_simd::{f64x8, prelude::*};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::data::copy::{check_range, copy_all, rows_with_gaps};
use crate::data::table::{LEAST_SPREAD, Rows, Table};
use crate::error::{Error, Result, ensure};
use crate::math::simd::vectorized;
use crate::math::smallest::Smallest;
use crate::math::vector::{Aligned, LANES};
use crate::runtime::Context;
use crate::storage::Stored;

/// The stored rows that are compared at once, and the queries that share them while in the cache.
const TILE: usize = 4 * LANES;
const BLOCK: usize = 32;

#[derive(Serialize, Deserialize)]
pub struct Imputer {
    n_columns: usize,
    /// By row, with NaN for gaps.
    #[serde(with = "crate::storage::packed")]
    values: Vec<f64>,
    #[serde(skip)]
    prepared: OnceLock<Prepared>,
}

struct Prepared {
    /// For each tile of rows, one column after another.
    tiles: Aligned,
    /// For each tile and column, a bit for each row that has a value.
    holders: Vec<u32>,
    /// Of the values in each column, or zero if it has none.
    means: Vec<f64>,
    counts: Vec<usize>,
}

/// One row with gaps.
struct Query {
    /// Where it starts in its block.
    start: usize,
    known: Vec<(usize, f64)>,
    /// Each gap's column, with its nearest donors so far.
    gaps: Vec<(usize, Smallest)>,
    /// No gap has a use for a row beyond this.
    reach: f64,
}

impl Stored for Imputer {
    fn validate(&self) -> Result<()> {
        let is_whole = !self.values.is_empty() && self.values.len().is_multiple_of(self.n_columns);
        ensure!(
            is_whole && check_range(&self.values, self.n_columns).is_ok(),
            Damaged,
            "its rows are malformed"
        );
        Ok(())
    }
}

impl Query {
    #[inline(always)]
    fn compare<S: Simd>(&mut self, simd: S, (tile, holders): (&[f64], &[u32]), first_row: usize) {
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let (mut sums, mut counts) = ([zero; TILE / LANES], [zero; TILE / LANES]);
        for &(column, own) in &self.known {
            for (at, theirs) in
                tile[column * TILE..][..TILE].as_chunks::<LANES>().0.iter().enumerate()
            {
                let difference = f64x8::from_slice(simd, theirs) - own;
                let is_shared = difference.simd_eq(difference);
                sums[at] = is_shared.select(sums[at] + difference * difference, sums[at]);
                counts[at] = is_shared.select(counts[at] + one, counts[at]);
            }
        }
        let (mut near, mut squares) = (0, [0.0; TILE]);
        for (at, out) in squares.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            // With no column in common this is NaN, and so never near.
            let mean = sums[at] / counts[at];
            near |= (mean.simd_le(self.reach).to_bitmask() as u32) << (at * LANES);
            mean.store_slice(out);
        }
        if near != 0 {
            self.reach = 0.0;
            for (column, donors) in &mut self.gaps {
                let mut lanes = near & holders[*column];
                while lanes != 0 {
                    let lane = lanes.trailing_zeros() as usize;
                    donors.offer(squares[lane], (first_row + lane) as u32);
                    lanes &= lanes - 1;
                }
                self.reach = self.reach.max(donors.limit());
            }
        }
    }
}

impl Imputer {
    /// It comes with how many values each column has.
    pub fn new(context: &Context, table: &Table) -> Result<(Self, Vec<u32>)> {
        let n_columns = table.n_columns();
        let count = |block: &[f64]| {
            let mut counts = vec![0; n_columns];
            vectorized!(_ => for row in block.chunks_exact(n_columns) {
                counts.iter_mut().zip(row).for_each(|(count, it)| *count += u32::from(!it.is_nan()));
            });
            check_range(block, n_columns).map(|()| counts)
        };
        let (values, parts) = copy_all(context, (table, &Rows::Range(0..table.n_rows())), count)?;
        let are_tiny = !values.iter().any(|it| it.abs() >= LEAST_SPREAD);
        if are_tiny && let Some(place) = values.iter().position(|it| it.abs() > 0.0) {
            return Err(Error::Column {
                column: place % n_columns,
                reason: "holds only values below 1e-140. Rescale it.",
            });
        }
        let mut counts = vec![0; n_columns];
        for part in parts {
            counts.iter_mut().zip(part).for_each(|(count, it)| *count += it);
        }
        Ok((Self { n_columns, values, prepared: OnceLock::new() }, counts))
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.values.len() / self.n_columns, self.n_columns)
    }

    fn prepared(&self) -> &Prepared {
        self.prepared.get_or_init(|| {
            let (n_rows, width) = self.shape();
            let (mut tiles, mut holders) = (
                Aligned::zeros(n_rows.next_multiple_of(TILE) * width),
                vec![0; n_rows.div_ceil(TILE) * width],
            );
            let (mut means, mut counts) = (vec![0.0; width], vec![0; width]);
            tiles.fill(f64::NAN);
            for (row, values) in self.values.chunks_exact(width).enumerate() {
                for (column, &value) in values.iter().enumerate().filter(|it| !it.1.is_nan()) {
                    let place = row / TILE * width + column;
                    tiles[place * TILE + row % TILE] = value;
                    holders[place] |= 1 << (row % TILE);
                    counts[column] += 1;
                    means[column] += (value - means[column]) / counts[column] as f64;
                }
            }
            Prepared { tiles, holders, means, counts }
        })
    }

    /// With `by_distance`, a donor's say is inverse to its distance, and those at zero have all of it.
    fn fill_block(
        &self,
        context: &Context,
        block: &mut [f64],
        (count, by_distance): (usize, bool),
    ) -> Result<()> {
        let (width, prepared) = (self.n_columns, self.prepared());
        let query = |(at, row): (usize, &[f64])| {
            let donors =
                |column: usize| Smallest::new(count.min(prepared.counts[column]), f64::INFINITY);
            let wanted = (0..width).filter(|&it| row[it].is_nan() && prepared.counts[it] > 0);
            let gaps: Vec<_> = wanted.map(|it| (it, donors(it))).collect();
            let known = row.iter().copied().enumerate().filter(|it| !it.1.is_nan());
            (!gaps.is_empty()).then(|| Query {
                start: at * width,
                known: known.collect(),
                gaps,
                reach: f64::INFINITY,
            })
        };
        let mut queries: Vec<Query> =
            block.chunks_exact(width).enumerate().filter_map(query).collect();
        let tiles =
            prepared.tiles.chunks_exact(TILE * width).zip(prepared.holders.chunks_exact(width));
        for (at, tile) in tiles.enumerate().take(if queries.is_empty() { 0 } else { usize::MAX }) {
            if at % 64 == 63 {
                context.check()?;
            }
            vectorized!(simd => for query in &mut queries {
                query.compare(simd, tile, at * TILE);
            });
        }
        for (value, &mean) in
            block.iter_mut().zip(prepared.means.iter().cycle()).filter(|it| it.0.is_nan())
        {
            *value = mean;
        }
        for query in queries {
            for (column, donors) in query.gaps {
                let (donors, mut mean, mut total) = (donors.into_sorted(), 0.0, 0.0);
                for &(square, row) in &donors {
                    let say = if by_distance && square > donors[0].0 {
                        (donors[0].0 / square).sqrt()
                    } else {
                        1.0
                    };
                    total += say;
                    mean += (self.values[row as usize * width + column] - mean) * (say / total);
                    block[query.start + column] = mean;
                }
            }
        }
        Ok(())
    }

    /// The table with its gaps filled. A gap without donors gets its column's mean.
    pub fn transform(
        &self,
        context: &Context,
        table: &Table,
        poll: (usize, bool),
    ) -> Result<Array2<f64>> {
        let width = self.n_columns;
        table.require_columns(width)?;
        ensure!(poll.0 > 0, Invalid, "n_neighbors must be at least one.");
        let mut rows = rows_with_gaps(context, table)?;
        let cost = table.n_rows().saturating_mul(self.values.len()) / 8;
        context.map(rows.chunks_mut(BLOCK * width), cost, |block| {
            self.fill_block(context, block, poll)
        })?;
        Ok(Array2::from_shape_vec((table.n_rows(), width), rows).expect("the length matches"))
    }
}
