//! One shard's rows as bins: by column to split leaves, and by row to build histograms.

use super::layout::{Layout, Pack, Store};
use crate::data::compressed::Compressed;
use crate::data::samples::Samples;
use crate::data::shard::{BLOCK_ROWS, Block, Share};
use crate::data::table::Stretch;
use crate::error::{Result, ensure};
use crate::runtime::{Context, zeroed};

/// Rows read at a time, few enough that a row-major table stays in cache between its columns.
const READ_ROWS: usize = BLOCK_ROWS / 4;

/// A bin outside its feature's commonest.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub row: u32,
    pub bin: u16,
}

pub struct Shard {
    pub share: Share,
    pub columns: Columns,
    /// One for each pack, if trees are grown on these rows.
    pub panels: Vec<Panel>,
    /// Softmax's normaliser for each row, as of the latest loss.
    pub normalisers: Vec<f64>,
}

impl Shard {
    /// If it `is_lean`, the panels then take the place of the dense columns.
    pub fn add_panels(&mut self, context: &Context, layout: &Layout, is_lean: bool) -> Result<()> {
        let cost = self.columns.n_rows * layout.row_cost;
        self.panels = context
            .map(&layout.packs, cost, |pack| Panel::new(context, layout, pack, &self.columns))?;
        self.columns.dense.take_if(|_| is_lean);
        Ok(())
    }

    /// A dense feature's bins, and the step from one row's to the next.
    pub fn in_panel(&self, layout: &Layout, feature: usize) -> (&[u8], usize) {
        let found = layout.packs.iter().zip(&self.panels).find_map(|(pack, panel)| {
            let Panel::Dense { bytes, skip } = panel else { return None };
            let offset = pack.features.iter().position(|&it| it == feature)?;
            Some((&bytes[skip + offset..], row_bytes(pack.features.len())))
        });
        found.expect("every dense feature is in a panel")
    }
}

/// The bins by column.
pub struct Columns {
    pub n_rows: usize,
    dense: Option<Vec<u8>>,
    /// By feature; empty for the dense ones.
    listed: Compressed<Entry>,
    /// For each feature, whether any row is in its bin for missing values.
    pub has_missing: Vec<bool>,
}

/// A listed feature's number, and one of its entries.
type Listing = (u32, Entry);

impl Columns {
    fn new(layout: &Layout, n_rows: usize, dense: Vec<u8>, entries: &[Vec<Listing>]) -> Self {
        let entries = entries.iter().flatten().map(|&(index, entry)| (index as usize, entry));
        let listed = Compressed::from_pairs(layout.features.len(), entries);
        let has_missing = layout.features.iter().enumerate().map(|(index, feature)| {
            let missing = feature.bins.missing();
            match feature.store {
                Store::Dense(place) => dense[place * n_rows..][..n_rows].contains(&(missing as u8)),
                Store::Listed => {
                    feature.bins.commonest == missing
                        || listed.group(index).iter().any(|entry| entry.bin as usize == missing)
                }
            }
        });
        Self { n_rows, has_missing: has_missing.collect(), dense: Some(dense), listed }
    }

    pub fn dense(&self, place: usize) -> Option<&[u8]> {
        Some(&self.dense.as_ref()?[place * self.n_rows..][..self.n_rows])
    }

    pub fn listed(&self, feature: usize) -> &[Entry] {
        self.listed.group(feature)
    }
}

/// A shard whose rows are still arriving.
struct Unfinished {
    share: Share,
    dense: Vec<u8>,
    entries: Vec<Vec<Listing>>,
}

/// Deals a known number of rows to shards, as bins, a batch at a time.
pub struct Binner<'a> {
    layout: &'a Layout,
    shards: Vec<Unfinished>,
    done: usize,
    n_rows: usize,
}

const MISCOUNTED: &str =
    "The batches changed from one pass to the next. Every pass must give the same rows.";

impl<'a> Binner<'a> {
    pub fn new(layout: &'a Layout, n_rows: usize, n_shards: usize) -> Self {
        let start = |share: Share| Unfinished {
            share,
            dense: zeroed(layout.n_dense * share.n_rows()),
            entries: Vec::new(),
        };
        let shards = Share::deal(n_rows, n_shards).into_iter().map(start).collect();
        Self { layout, shards, done: 0, n_rows }
    }

    /// The shards of samples that are all at hand.
    pub fn whole(
        context: &Context,
        layout: &'a Layout,
        samples: &Samples,
        n_shards: usize,
    ) -> Result<Vec<Shard>> {
        let mut binner = Self::new(layout, samples.count(), n_shards);
        binner.add(context, samples)?;
        binner.finish(context)
    }

    pub fn add(&mut self, context: &Context, samples: &Samples) -> Result<()> {
        let (layout, rows) = (self.layout, self.done..self.done + samples.count());
        ensure!(rows.end <= self.n_rows, Invalid, "{MISCOUNTED}");
        self.done = rows.end;
        let cost = 2 * rows.len() * layout.row_cost;
        context.map(&mut self.shards, cost, |shard| {
            // One task for each block, with its own stretch of every column.
            let blocks = shard.share.blocks_within(rows.clone());
            let mut tasks: Vec<_> = blocks.map(|block| (block, Vec::new())).collect();
            let Some(first) = tasks.first().map(|task| task.0.local.start) else { return Ok(()) };
            let n_rows = shard.dense.len() / layout.n_dense.max(1);
            for column in shard.dense.chunks_exact_mut(n_rows.max(1)) {
                let mut rest = &mut column[first..];
                for (block, stretches) in &mut tasks {
                    stretches.extend(rest.split_off_mut(..block.local.len()));
                }
            }
            let entries = context.map(tasks, cost, |(Block { local, global }, stretches)| {
                let global = global.start - rows.start..global.end - rows.start;
                Ok(bin_block(layout, samples, Block { local, global }, stretches))
            })?;
            shard.entries.extend(entries.into_iter().filter(|it| !it.is_empty()));
            Ok(())
        })?;
        Ok(())
    }

    pub fn finish(self, context: &Context) -> Result<Vec<Shard>> {
        ensure!(self.done == self.n_rows, Invalid, "{MISCOUNTED}");
        let cost = self.n_rows * self.layout.row_cost / 8;
        context.map(self.shards, cost, |Unfinished { share, dense, entries }| {
            let columns = Columns::new(self.layout, share.n_rows(), dense, &entries);
            Ok(Shard { share, columns, panels: Vec::new(), normalisers: Vec::new() })
        })
    }
}

/// Writes the dense features' bins to `columns`, and returns the others'.
fn bin_block(
    layout: &Layout,
    samples: &Samples,
    block: Block,
    mut columns: Vec<&mut [u8]>,
) -> Vec<Listing> {
    let read_rows = if layout.n_dense < layout.features.len() { BLOCK_ROWS } else { READ_ROWS };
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

    entries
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
    fn new(context: &Context, layout: &Layout, pack: &Pack, columns: &Columns) -> Result<Self> {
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
                if let Store::Dense(place) = layout.features[index].store
                    && let Some(bins) = columns.dense(place)
                {
                    rows.chunks_exact_mut(stride)
                        .zip(&bins[block * BLOCK_ROWS..])
                        .for_each(|(row, &bin)| row[offset] = bin);
                }
            }
            Ok(())
        })?;
        Ok(Self::Dense { bytes, skip })
    }
}
