//! One shard's rows as bins: by column to split leaves, and by row to build histograms.

use super::layout::{Layout, Pack, Store};
use crate::data::compressed::Compressed;
use crate::data::samples::Samples;
use crate::data::shard::{BLOCK_ROWS, Share};
use crate::data::table::Stretch;
use crate::error::Result;
use crate::runtime::{Context, zeroed};

/// Rows read at a time, few enough that a row-major table stays in cache between its columns.
const READ_ROWS: usize = BLOCK_ROWS / 4;

/// A bin outside its feature's commonest.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub row: u32,
    pub bin: u16,
}

/// The bins by column.
pub struct Columns {
    pub n_rows: usize,
    dense: Vec<u8>,
    /// By feature; empty for the dense ones.
    listed: Compressed<Entry>,
    /// For each feature, whether any row is in its bin for missing values.
    pub has_missing: Vec<bool>,
}

impl Columns {
    pub fn new(
        context: &Context,
        layout: &Layout,
        samples: &Samples,
        share: Share,
    ) -> Result<Self> {
        let n_rows = share.n_rows();
        let mut dense: Vec<u8> = zeroed(layout.n_dense * n_rows);
        // One task for each block, with its own stretch of every column.
        let mut tasks: Vec<_> = share.blocks().map(|block| (block, Vec::new())).collect();
        for column in dense.chunks_exact_mut(n_rows) {
            tasks
                .iter_mut()
                .zip(column.chunks_mut(BLOCK_ROWS))
                .for_each(|(task, it)| task.1.push(it));
        }
        let read_rows = if layout.n_dense < layout.features.len() { BLOCK_ROWS } else { READ_ROWS };
        let entries =
            context.map(tasks, 2 * n_rows * layout.row_cost, |(block, mut columns)| {
                let mut entries = Vec::new();
                for start in (0..block.local.len()).step_by(read_rows) {
                    let part = start..block.local.len().min(start + read_rows);
                    let rows = samples.rows.slice(block.global.clone()).slice(part.clone());
                    samples.table.read(&layout.selection, &rows, |index, stretch| {
                        let bins = &layout.features[index].bins;
                        if let Store::Dense(place) = layout.features[index].store {
                            let out = &mut columns[place][part.clone()];
                            return stretch.convert(out, |values, out| bins.bin_bytes(values, out));
                        }
                        let zero_bin = bins.bin(0.0);
                        let list = |at: usize, value: f64| {
                            let bin = if value == 0.0 { zero_bin } else { bins.bin(value) };
                            if bin != bins.commonest {
                                let row = (block.local.start + start + at) as u32;
                                entries.push((index as u32, Entry { row, bin: bin as u16 }));
                            }
                        };
                        if zero_bin == bins.commonest || stretch.positions.is_none() {
                            stretch.for_each(list);
                        } else {
                            let mut values = vec![0.0; part.len()];
                            stretch.copy_to(&mut values);
                            Stretch { values: &values, positions: None }.for_each(list);
                        }
                    });
                }
                entries.shrink_to_fit();
                Ok(entries)
            })?;
        let entries = entries.iter().flatten().map(|&(index, entry)| (index as usize, entry));
        let listed = Compressed::from_pairs(layout.features.len(), entries);
        let mut columns = Self { n_rows, dense, listed, has_missing: Vec::new() };
        let has_missing = layout.features.iter().enumerate().map(|(index, feature)| {
            let missing = feature.bins.missing();
            match feature.store {
                Store::Dense(place) => columns.dense(place).contains(&(missing as u8)),
                Store::Listed => {
                    feature.bins.commonest == missing
                        || columns.listed(index).iter().any(|entry| entry.bin as usize == missing)
                }
            }
        });
        columns.has_missing = has_missing.collect();
        Ok(columns)
    }

    pub fn dense(&self, place: usize) -> &[u8] {
        &self.dense[place * self.n_rows..][..self.n_rows]
    }

    pub fn listed(&self, feature: usize) -> &[Entry] {
        self.listed.group(feature)
    }
}

/// The bins of one [`Pack`], by row.
pub enum Panel {
    /// [`row_bytes`] for each row, starting at `skip`, where a cache line begins.
    Dense { bytes: Vec<u8>, skip: usize },
    /// For each row, its cells counted from the pack's first.
    Listed(Compressed<u32>),
}

/// The bytes for a row of `width` features: padded, where that is cheap, to divide a cache line.
pub const fn row_bytes(width: usize) -> usize {
    let padded = width.next_power_of_two();
    if 4 * width >= 3 * padded { padded } else { width }
}

impl Panel {
    pub fn new(context: &Context, layout: &Layout, pack: &Pack, columns: &Columns) -> Result<Self> {
        if !pack.is_dense {
            let cells = pack.features.iter().flat_map(|&index| {
                let first = layout.features[index].first_cell - pack.cells.start;
                let entries = columns.listed(index).iter();
                entries.map(move |entry| (entry.row as usize, first as u32 + u32::from(entry.bin)))
            });
            return Ok(Self::Listed(Compressed::from_pairs(columns.n_rows, cells)));
        }
        let stride = row_bytes(pack.features.len());
        let mut bytes: Vec<u8> = zeroed(columns.n_rows * stride + 64);
        let skip = bytes.as_ptr().addr().wrapping_neg() % 64;
        let blocks = bytes[skip..][..columns.n_rows * stride].chunks_mut(BLOCK_ROWS * stride);
        context.map(blocks.enumerate(), columns.n_rows * stride / 2, |(block, rows)| {
            for (offset, &index) in pack.features.iter().enumerate() {
                if let Store::Dense(place) = layout.features[index].store {
                    let bins = &columns.dense(place)[block * BLOCK_ROWS..];
                    rows.chunks_exact_mut(stride)
                        .zip(bins)
                        .for_each(|(row, &bin)| row[offset] = bin);
                }
            }
            Ok(())
        })?;
        Ok(Self::Dense { bytes, skip })
    }
}
