//! Which columns the trees may use, how each is stored, and where its histogram lies.

use std::ops::Range;

use super::params::Params;
use crate::data::bins::Bins;
use crate::data::samples::Samples;
use crate::data::sketch::{SAMPLE_ROWS, Sketch, sketch_groups};
use crate::data::table::Selection;
use crate::error::Result;
use crate::runtime::Context;

/// Cells from one dense feature's histogram to the next. The four spare ones keep equal bins of
/// different features out of the same cache set.
pub const STRIDE: usize = 260;
/// The most dense features that are stored side by side.
pub const PANEL_WIDTH: usize = 32;

/// A listed entry costs about as much as this many dense ones,
const ENTRY_COST: f64 = 4.0;
/// and visiting a row's list as much as this many.
const LIST_COST: f64 = 24.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store {
    /// A byte for every row, as the given one of the dense features.
    Dense(usize),
    /// A list of the rows outside the commonest bin, whose sums follow by subtraction.
    Listed,
}

pub struct Feature {
    pub column: usize,
    pub bins: Bins,
    pub store: Store,
    /// Where its bins start in a histogram.
    pub first_cell: usize,
    pub monotone: i8,
}

impl Feature {
    pub fn cells(&self) -> Range<usize> {
        self.first_cell..self.first_cell + self.bins.missing() + 1
    }
}

/// Features whose histograms are built together, in one pass over a leaf's rows.
pub struct Pack {
    pub features: Vec<usize>,
    pub cells: Range<usize>,
    pub is_dense: bool,
}

pub struct Layout {
    /// In column order, which breaks ties between splits.
    pub features: Vec<Feature>,
    pub selection: Selection,
    /// In the order of their cells.
    pub packs: Vec<Pack>,
    pub n_dense: usize,
    pub n_cells: usize,
    /// The work for one row's histogram, counted in dense features.
    pub row_cost: usize,
}

/// The bins of a column of `n_rows`, unless it cannot be split.
fn useful_bins(sketch: &Sketch, levels: u32, n_rows: usize, params: &Params) -> Option<Bins> {
    let bins = match levels {
        0 => Bins::numeric(sketch, params.max_bins),
        _ => Bins::categorical(sketch),
    };
    let uncommon_rows = (bins.density * n_rows as f64).round() as usize;
    (uncommon_rows >= params.min_samples_leaf).then_some(bins)
}

impl Layout {
    pub fn new(
        context: &Context,
        samples: &Samples,
        levels: &[u32],
        params: &Params,
    ) -> Result<Self> {
        let bin = |(&column, sketch): (&usize, Sketch)| {
            Some((column, useful_bins(&sketch, levels[column], samples.count(), params)?))
        };
        let columns =
            sketch_groups(context, samples, levels, SAMPLE_ROWS, |selection, sketches| {
                Ok(selection.columns().iter().zip(sketches).filter_map(bin).collect())
            })?;
        Ok(Self::arrange(columns, params))
    }

    /// From sketches that stand for all the rows.
    pub fn sketched(sketches: &[Sketch], levels: &[u32], params: &Params) -> Self {
        let bin = |(column, sketch): (usize, &Sketch)| {
            Some((column, useful_bins(sketch, levels[column], sketch.n_rows(), params)?))
        };
        Self::arrange(sketches.iter().enumerate().filter_map(bin).collect(), params)
    }

    fn arrange(columns: Vec<(usize, Bins)>, params: &Params) -> Self {
        let saving = |bins: &Bins| (1.0 - ENTRY_COST * bins.density).max(0.0);
        let lists_pay = columns.iter().map(|(_, bins)| saving(bins)).sum::<f64>() > LIST_COST;
        let (mut n_dense, mut listed_density) = (0, 0.0);
        let features = columns.into_iter().map(|(column, bins)| {
            let store = if bins.missing() > u8::MAX.into() || (lists_pay && saving(&bins) > 0.0) {
                listed_density += bins.density;
                Store::Listed
            } else {
                n_dense += 1;
                Store::Dense(n_dense - 1)
            };
            let monotone = params.monotone.get(column).copied().unwrap_or(0);
            Feature { column, bins, store, first_cell: 0, monotone }
        });
        let features: Vec<_> = features.collect();
        let selection = Selection::new(features.iter().map(|feature| feature.column).collect());
        let row_cost = n_dense + (ENTRY_COST * listed_density).ceil() as usize;
        let mut layout =
            Self { features, selection, packs: Vec::new(), n_dense, n_cells: 0, row_cost };
        layout.pack(1);
        layout
    }

    /// Groups the features so that `threads` can share the building of one histogram.
    pub fn pack(&mut self, threads: usize) {
        let (dense, listed): (Vec<usize>, Vec<usize>) = (0..self.features.len())
            .partition(|&index| self.features[index].store != Store::Listed);
        let panels = dense.len().div_ceil(PANEL_WIDTH).next_multiple_of(threads);
        let lists = ((self.row_cost - self.n_dense) / LIST_COST as usize).clamp(1, threads);
        (self.packs, self.n_cells) = (Vec::new(), 0);
        for (members, count, is_dense) in [(dense, panels, true), (listed, lists, false)] {
            let count = count.min(members.len());
            for pack in 0..count {
                let features =
                    &members[pack * members.len() / count..(pack + 1) * members.len() / count];
                let start = self.n_cells;
                for &index in features {
                    let feature = &mut self.features[index];
                    feature.first_cell = self.n_cells;
                    self.n_cells += if is_dense { STRIDE } else { feature.cells().len() };
                }
                self.packs.push(Pack {
                    features: features.to_vec(),
                    cells: start..self.n_cells,
                    is_dense,
                });
            }
        }
    }

    /// The cells that are really used.
    pub fn n_bins(&self) -> usize {
        self.features.iter().map(|feature| feature.cells().len()).sum()
    }

    pub fn has_categories(&self) -> bool {
        self.features.iter().any(|feature| feature.bins.is_categorical())
    }
}
