//! Keeps the rows of each leaf together, in increasing order, in one array.

use std::ops::Range;

use super::binned::Shard;
use super::layout::{Layout, Store};
use crate::math::partition::stable_split;
use crate::math::simd::vectorized;
use crate::runtime::zeroed;

const WINDOW_ROWS: usize = 1 << 15;

/// A split in terms of bins. The left child keeps the leaf's number, and the right takes the next.
pub struct Route {
    pub leaf: usize,
    pub feature: usize,
    /// One or zero for each bin, and at least 256 long.
    pub goes_left: Vec<u8>,
}

#[derive(Default)]
pub struct Partition {
    rows: Vec<u32>,
    leaves: Vec<Range<usize>>,
    spare: Vec<u32>,
    /// For a listed feature, one or zero for each of the shard's rows.
    marks: Vec<u8>,
}

impl Partition {
    /// Puts all of `rows`, of which there are at most `capacity`, in leaf zero.
    pub fn reset(&mut self, capacity: usize, rows: impl Iterator<Item = u32>) {
        if self.spare.len() < capacity {
            (self.rows, self.spare) = (zeroed(capacity), zeroed(capacity));
        }
        self.rows.clear();
        self.rows.extend(rows);
        self.leaves.clear();
        self.leaves.push(0..self.rows.len());
    }

    pub fn leaf(&self, leaf: usize) -> &[u32] {
        &self.rows[self.leaves[leaf].clone()]
    }

    pub fn leaves(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.leaves.len()).map(|leaf| self.leaf(leaf))
    }

    pub fn split(&mut self, layout: &Layout, shard: &Shard, route: &Route) {
        let columns = &shard.columns;
        let range = self.leaves[route.leaf].clone();
        let rows = &mut self.rows[range.clone()];
        let feature = &layout.features[route.feature];
        let n_left = match feature.store {
            Store::Dense(place) => {
                let sides: &[u8; 256] = route.goes_left.first_chunk().expect("at least 256 long");
                if let Some(bins) = columns.dense(place) {
                    split_by(rows, &mut self.spare, move |row| sides[bins[row] as usize])
                } else {
                    let (bins, stride) = shard.in_panel(layout, route.feature);
                    split_by(rows, &mut self.spare, move |row| sides[bins[row * stride] as usize])
                }
            }
            Store::Listed => {
                self.marks.clear();
                self.marks.resize(columns.n_rows, route.goes_left[feature.bins.commonest]);
                for entry in columns.listed(route.feature) {
                    self.marks[entry.row as usize] = route.goes_left[entry.bin as usize];
                }
                let marks = &self.marks[..];
                split_by(rows, &mut self.spare, move |row| marks[row])
            }
        };
        self.leaves[route.leaf].end = range.start + n_left;
        self.leaves.push(range.start + n_left..range.end);
    }

    /// Adds each leaf's value to the scores of its rows.
    pub fn add_values(&self, values: &[f64], scores: &mut [f64]) {
        // A window of scores stays in cache while every leaf adds to it.
        let mut leaves: Vec<_> = self.leaves().collect();
        let window = WINDOW_ROWS.max(64 * leaves.len());
        for end in (0..scores.len()).step_by(window).map(|start| start + window) {
            for (rows, value) in leaves.iter_mut().zip(values) {
                let inside = rows.iter().take_while(|&&row| (row as usize) < end);
                *rows = &rows[inside.map(|&row| scores[row as usize] += value).count()..];
            }
        }
    }
}

fn split_by(rows: &mut [u32], spare: &mut [u32], goes_left: impl Fn(usize) -> u8 + Copy) -> usize {
    vectorized!(simd => stable_split(simd, rows, spare, |_, row| goes_left(row as usize)))
}
