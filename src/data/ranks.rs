//! Every value as its rank among its column's distinct values, which loses nothing.

use super::samples::Samples;
use super::sketch::{Sketch, sketch_groups};
use super::table::{Selection, Stretch, Table};
use crate::error::Result;
use crate::math::rank::{Ranker, rank_many};
use crate::runtime::{Context, reserve_memory, zeroed};

/// A sparse table's column is stored as a list if fewer than one row in this many is not zero.
const LIST_RARITY: usize = 16;
const READ_ROWS: usize = 2048;
/// Ranks that take less than this are near enough to the core in any order.
const CACHED_BYTES: usize = 2 << 20;

pub enum Ranks {
    Bytes(Vec<u8>),
    Short(Vec<u16>),
    Long(Vec<u32>),
    /// The rows, in increasing order, whose rank is not `usual`.
    Listed {
        usual: u32,
        rows: Vec<u32>,
        ranks: Vec<u32>,
    },
}

pub struct RankedColumn {
    /// In increasing order. A missing value ranks after them all.
    pub values: Vec<f64>,
    pub ranks: Ranks,
    pub is_categorical: bool,
}

impl RankedColumn {
    fn empty(sketch: &Sketch, n_rows: usize, is_sparse: bool, is_categorical: bool) -> Self {
        let values: Vec<f64> = sketch.masses.iter().map(|mass| mass.value).collect();
        // Only zero may be the usual value, so that a sparse table's entries are all there is to list.
        let zero = sketch.masses.iter().position(|mass| mass.value == 0.0).filter(|_| is_sparse);
        let ranks =
            match zero.filter(|&zero| (n_rows - sketch.masses[zero].rows) * LIST_RARITY < n_rows) {
                Some(usual) => {
                    Ranks::Listed { usual: usual as u32, rows: Vec::new(), ranks: Vec::new() }
                }
                None if values.len() <= u8::MAX.into() => Ranks::Bytes(vec![0; n_rows]),
                None if values.len() <= u16::MAX.into() => Ranks::Short(vec![0; n_rows]),
                None => Ranks::Long(vec![0; n_rows]),
            };
        Self { values, ranks, is_categorical }
    }

    fn write(&mut self, start: usize, n_rows: usize, stretch: Stretch) {
        let values = &self.values;
        let rank = |value: f64| {
            if value.is_nan() { values.len() } else { values.partition_point(|&it| it < value) }
        };
        match &mut self.ranks {
            Ranks::Bytes(ranks) => {
                let (ranker, missing) = (Ranker::new(values), values.len() as u8);
                stretch.convert(&mut ranks[start..][..n_rows], |from, to| {
                    ranker.rank(from, missing, to)
                });
            }
            Ranks::Short(ranks) => stretch.convert(&mut ranks[start..][..n_rows], |from, to| {
                rank_many(values, from, to, |it| it as u16)
            }),
            Ranks::Long(ranks) => stretch.convert(&mut ranks[start..][..n_rows], |from, to| {
                rank_many(values, from, to, |it| it as u32)
            }),
            Ranks::Listed { rows, ranks, .. } => stretch.for_each(|at, value| {
                if value != 0.0 {
                    rows.push((start + at) as u32);
                    ranks.push(rank(value) as u32);
                }
            }),
        }
    }

    /// The rank of a missing value.
    pub fn missing(&self) -> u32 {
        self.values.len() as u32
    }

    pub fn rank(&self, row: usize) -> u32 {
        match &self.ranks {
            Ranks::Bytes(ranks) => ranks[row].into(),
            Ranks::Short(ranks) => ranks[row].into(),
            Ranks::Long(ranks) => ranks[row],
            Ranks::Listed { usual, rows, ranks } => {
                rows.binary_search(&(row as u32)).map_or(*usual, |at| ranks[at])
            }
        }
    }

    pub fn value(&self, row: usize) -> f64 {
        self.values.get(self.rank(row) as usize).copied().unwrap_or(f64::NAN)
    }
}

/// Ranks every column of the samples. `levels` is nonzero for the categorical ones.
pub fn rank_columns(
    context: &Context,
    samples: &Samples,
    levels: &[u32],
) -> Result<Vec<RankedColumn>> {
    let n_rows = samples.count();
    let is_sparse = matches!(samples.table, Table::Sparse(_));
    let read_rows = if is_sparse { 32 * READ_ROWS } else { READ_ROWS };
    sketch_groups(context, samples, levels, usize::MAX, |selection: &Selection, sketches| {
        let empty = |(&column, sketch): (&usize, Sketch)| {
            RankedColumn::empty(&sketch, n_rows, is_sparse, levels[column] > 0)
        };
        let mut columns: Vec<_> = selection.columns().iter().zip(sketches).map(empty).collect();
        for start in (0..n_rows).step_by(read_rows) {
            context.check()?;
            let rows = samples.rows.slice(start..n_rows.min(start + read_rows));
            samples.table.read(selection, &rows, |slot, stretch| {
                columns[slot].write(start, rows.count(), stretch)
            });
        }
        Ok(columns)
    })
}

/// The ranks of one row after another, if some columns have so many that a copy like this is no
/// more than twice their size. A few scattered rows then share cache lines among their features.
pub fn ranks_by_row(
    context: &Context,
    columns: &[RankedColumn],
    n_rows: usize,
) -> Result<Option<Vec<u32>>> {
    const BLOCK_ROWS: usize = 256;
    let size = |column: &RankedColumn| match column.ranks {
        Ranks::Bytes(_) => Some(1),
        Ranks::Short(_) => Some(2),
        Ranks::Long(_) => Some(4),
        Ranks::Listed { .. } => None,
    };
    let (width, row_bytes) = (columns.len(), columns.iter().map(size).sum::<Option<usize>>());
    let is_useful = row_bytes.is_some_and(|it| it >= 2 * width && it * n_rows >= CACHED_BYTES);
    // The table, its ranks and their distinct values take up to five times as much again.
    if !is_useful || reserve_memory(24.0 * (n_rows * width) as f64, String::new).is_err() {
        return Ok(None);
    }
    let mut all = zeroed(n_rows * width);
    context.map(
        all.chunks_mut(BLOCK_ROWS * width).enumerate(),
        n_rows * width,
        |(block, out)| {
            for (feature, column) in columns.iter().enumerate() {
                let rows = out[feature..].iter_mut().step_by(width).zip(block * BLOCK_ROWS..);
                rows.for_each(|(out, row)| *out = column.rank(row));
            }
            Ok(())
        },
    )?;
    Ok(Some(all))
}
