//! Evaluates small trees on hundreds of rows at once, a byte to a row.
//!
//! Each value is replaced by its rank among the thresholds, which loses nothing. Every row starts
//! with label zero, and split `i` relabels as `i + 1` the rows that carry its label and go right:
//! two comparisons and a blend for a whole vector of rows.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::fitted::{Node, Test, Tree};
use super::inputs::Inputs;
use crate::data::table::{Rows, Table};
use crate::math::rank::Ranker;
use crate::math::simd::vectorized;

pub(super) const BLOCK_ROWS: usize = 512;
/// Labels are bytes.
pub(super) const MAX_LEAVES: usize = 256;
/// Vectors of labels held in registers.
const VECTORS: usize = 8;
/// The category codes in one 16-byte shuffle table.
const PAGE_CODES: usize = 128;
/// Ranks are stored with the top bit flipped, since only signed bytes compare in one step.
const SIGN: u8 = 0x80;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Bytes([u8; BLOCK_ROWS]);

/// How one of the caller's columns becomes byte columns.
enum Source {
    /// Each ranker covers 255 thresholds, and fills a column with missing values lowest and then
    /// one with them highest.
    Numbers(Vec<Ranker>),
    /// A column with each code's byte within its page, then one for each page with the code's bit,
    /// which is zero for codes of other pages.
    Codes { pages: usize },
}

/// Part of a category set.
struct Page {
    bits: [u8; 16],
    column: usize,
}

struct Step {
    column: u32,
    label: u8,
    threshold: u8,
    /// Empty for a numeric split.
    pages: Range<u32>,
}

pub(super) struct Blender {
    /// For each slot, its first byte column and its recipe.
    sources: Vec<(usize, Source)>,
    n_columns: usize,
    steps: Vec<Step>,
    pages: Vec<Page>,
    /// Where each tree's steps start, and where the last ends.
    starts: Vec<usize>,
    /// Each tree's values by label, then padding so that any byte is a valid index.
    values: Vec<f64>,
}

impl Blender {
    pub fn new(trees: &[Tree], inputs: &Inputs) -> Self {
        let mut thresholds = vec![Vec::new(); inputs.n_slots()];
        for split in trees.iter().flat_map(|tree| &tree.splits) {
            if let Test::AtMost { threshold, .. } = split.test {
                thresholds[inputs.slot(split)].push(threshold);
            }
        }
        let (mut sources, mut n_columns) = (Vec::new(), 0);
        for (slot, thresholds) in thresholds.iter_mut().enumerate() {
            thresholds.sort_unstable_by(f64::total_cmp);
            thresholds.dedup();
            let rankers: Vec<_> =
                thresholds.chunks(Ranker::MAX_THRESHOLDS).map(Ranker::new).collect();
            let (width, source) = match inputs.n_codes(slot).div_ceil(PAGE_CODES) {
                0 => (2 * rankers.len(), Source::Numbers(rankers)),
                pages => (1 + pages, Source::Codes { pages }),
            };
            sources.push((n_columns, source));
            n_columns += width;
        }
        let (steps, pages, values) = (Vec::new(), Vec::new(), Vec::new());
        let mut blender = Self { sources, n_columns, steps, pages, starts: vec![0], values };
        trees.iter().for_each(|tree| blender.push(tree, inputs, &thresholds));
        blender.values.extend([0.0; MAX_LEAVES]);
        blender
    }

    fn push(&mut self, tree: &Tree, inputs: &Inputs, thresholds: &[Vec<f64>]) {
        let mut labels = [0; MAX_LEAVES];
        let mut values = vec![tree.values[0]; tree.n_leaves()];
        for (index, split) in tree.splits.iter().enumerate() {
            let slot = inputs.slot(split);
            let (mut column, mut threshold) = (self.sources[slot].0, 0);
            let first_page = self.pages.len();
            match &split.test {
                Test::AtMost { threshold: value, missing_left } => {
                    let rank = thresholds[slot].partition_point(|other| other < value);
                    column += rank / Ranker::MAX_THRESHOLDS * 2 + usize::from(!missing_left);
                    threshold = (rank % Ranker::MAX_THRESHOLDS) as u8 ^ SIGN;
                }
                Test::Among(levels) => {
                    for code in levels.iter().map(|&level| inputs.code(slot, level.into())) {
                        let column = column + 1 + code / PAGE_CODES;
                        if self.pages[first_page..].last().is_none_or(|page| page.column != column)
                        {
                            self.pages.push(Page { bits: [0; 16], column });
                        }
                        let page = self.pages.last_mut().expect("one was just pushed");
                        page.bits[code % PAGE_CODES / 8] |= 1 << (code % 8);
                    }
                }
            }
            let (label, pages) = (labels[index], first_page as u32..self.pages.len() as u32);
            self.steps.push(Step { column: column as u32, label, threshold, pages });
            for (child, label) in split.children.into_iter().zip([label, index as u8 + 1]) {
                match child {
                    Node::Split(below) => labels[below as usize] = label,
                    Node::Leaf(leaf) => values[label as usize] = tree.values[leaf as usize],
                }
            }
        }
        self.values.extend(values);
        self.starts.push(self.steps.len());
    }

    /// Adds the trees' values to `sums`, whose outputs they take in turn.
    /// There are at most [`BLOCK_ROWS`] rows.
    pub fn add(
        &self,
        inputs: &Inputs,
        table: &Table,
        rows: Range<usize>,
        trees: Range<usize>,
        sums: &mut [f64],
    ) {
        let n_rows = rows.len();
        let columns = self.rank(inputs, table, rows);
        let n_outputs = sums.len() / n_rows;
        let mut labels = [Bytes([0; BLOCK_ROWS]); 4];
        for (output, sums) in sums.chunks_exact_mut(n_rows).enumerate() {
            let mut trees = trees.clone().skip(output).step_by(n_outputs).peekable();
            // Four trees at a time save loads and stores of the sums; the order of additions holds.
            while trees.peek().is_some() {
                let mut values = [&[0.0; MAX_LEAVES]; 4];
                for ((labels, values), tree) in labels.iter_mut().zip(&mut values).zip(&mut trees) {
                    let steps = &self.steps[self.starts[tree]..self.starts[tree + 1]];
                    vectorized!(simd => self.label(simd, steps, &columns, n_rows, labels));
                    let own = self.values[self.starts[tree] + tree..].first_chunk();
                    *values = own.expect("the values are padded");
                }
                for (row, sum) in sums.iter_mut().enumerate().take(BLOCK_ROWS) {
                    let leaves =
                        labels.iter().zip(values).map(|(it, values)| values[it.0[row] as usize]);
                    *sum = leaves.fold(*sum, |sum, value| sum + value);
                }
            }
        }
    }

    fn rank(&self, inputs: &Inputs, table: &Table, rows: Range<usize>) -> Vec<Bytes> {
        let n_rows = rows.len();
        let mut columns = vec![Bytes([0; BLOCK_ROWS]); self.n_columns];
        let mut codes = [0; BLOCK_ROWS];
        table.read(&inputs.selection, &Rows::Range(rows), |slot, stretch| {
            let (first, source) = &self.sources[slot];
            match source {
                Source::Numbers(rankers) => {
                    for (ranker, [low, high]) in
                        rankers.iter().zip(columns[*first..].as_chunks_mut().0)
                    {
                        stretch.convert(&mut low.0[..n_rows], |values, out| {
                            ranker.rank(values, 0, out)
                        });
                        stretch.convert(&mut high.0[..n_rows], mark_missing);
                        for (low, high) in low.0.iter_mut().zip(&mut high.0) {
                            (*low, *high) = (*low ^ SIGN, (*low | *high) ^ SIGN);
                        }
                    }
                }
                Source::Codes { pages } => {
                    stretch.convert(&mut codes[..n_rows], |levels, codes| {
                        codes
                            .iter_mut()
                            .zip(levels)
                            .for_each(|(to, &it)| *to = inputs.code(slot, it));
                    });
                    let columns = &mut columns[*first..][..=*pages];
                    for (row, &code) in codes[..n_rows].iter().enumerate() {
                        columns[0].0[row] = (code % PAGE_CODES / 8) as u8;
                        columns[1 + code / PAGE_CODES].0[row] = 1 << (code % 8);
                    }
                }
            }
        });
        columns
    }

    #[inline(always)]
    fn label<S: Simd>(
        &self,
        simd: S,
        steps: &[Step],
        columns: &[Bytes],
        n_rows: usize,
        out: &mut Bytes,
    ) {
        let lanes = S::u8s::LEN;
        for start in (0..n_rows.min(BLOCK_ROWS)).step_by(VECTORS * lanes) {
            let mut labels = [S::u8s::splat(simd, 0); VECTORS];
            for (index, step) in steps.iter().enumerate() {
                let own = S::u8s::splat(simd, step.label);
                let relabelled = S::u8s::splat(simd, index as u8 + 1);
                let values = load(simd, &columns[step.column as usize], start);
                if step.pages.is_empty() {
                    let threshold = S::i8s::splat(simd, step.threshold as i8);
                    for (label, value) in labels.iter_mut().zip(values) {
                        let moves = value.cast_signed().simd_gt(threshold) & label.simd_eq(own);
                        *label = moves.select(relabelled, *label);
                    }
                    continue;
                }
                let mut found = [S::u8s::splat(simd, 0); VECTORS];
                for page in &self.pages[step.pages.start as usize..step.pages.end as usize] {
                    let set = S::u8s::block_splat(page.bits.simd_into(simd));
                    let bits = load(simd, &columns[page.column], start);
                    for i in 0..VECTORS {
                        found[i] |= set.swizzle_dyn_within_blocks(values[i]) & bits[i];
                    }
                }
                for (label, found) in labels.iter_mut().zip(found) {
                    *label = (found.simd_eq(0) & label.simd_eq(own)).select(relabelled, *label);
                }
            }
            for (label, out) in labels.iter().zip(out.0[start..].chunks_exact_mut(lanes)) {
                label.store_slice(out);
            }
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, column: &Bytes, start: usize) -> [S::u8s; VECTORS] {
    let bytes = &column.0[start..][..VECTORS * S::u8s::LEN];
    let mut vectors = [S::u8s::splat(simd, 0); VECTORS];
    for (vector, bytes) in vectors.iter_mut().zip(bytes.chunks_exact(S::u8s::LEN)) {
        *vector = S::u8s::from_slice(simd, bytes);
    }
    vectors
}

fn mark_missing(values: &[f64], marks: &mut [u8]) {
    vectorized!(_ => for (mark, value) in marks.iter_mut().zip(values) {
        *mark = if value.is_nan() { u8::MAX } else { 0 };
    });
}
