//! Keeps the rows of each leaf together, in increasing order, in one array.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::binned::Columns;
use super::layout::{Layout, Store};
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

    pub fn split(&mut self, layout: &Layout, columns: &Columns, route: &Route) {
        let range = self.leaves[route.leaf].clone();
        let rows = &mut self.rows[range.clone()];
        let feature = &layout.features[route.feature];
        let n_left = match feature.store {
            Store::Dense(place) => {
                let sides: &[u8; 256] = route.goes_left.first_chunk().expect("at least 256 long");
                let bins = columns.dense(place);
                stable_split(rows, &mut self.spare, move |row| sides[bins[row] as usize])
            }
            Store::Listed => {
                self.marks.clear();
                self.marks.resize(columns.n_rows, route.goes_left[feature.bins.commonest]);
                for entry in columns.listed(route.feature) {
                    self.marks[entry.row as usize] = route.goes_left[entry.bin as usize];
                }
                let marks = &self.marks[..];
                stable_split(rows, &mut self.spare, move |row| marks[row])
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

/// Moves the rows that go left to the front, without branching on them, and counts them.
fn stable_split(
    rows: &mut [u32],
    spare: &mut [u32],
    goes_left: impl Fn(usize) -> u8 + Copy,
) -> usize {
    vectorized!(simd => split_with(simd, rows, spare, goes_left))
}

#[inline(always)]
fn split_with<S: Simd>(
    simd: S,
    rows: &mut [u32],
    spare: &mut [u32],
    goes_left: impl Fn(usize) -> u8,
) -> usize {
    let lanes = S::u32s::LEN;
    // Narrow vectors compress too slowly to pay.
    let whole = if lanes < 8 { 0 } else { rows.len() / lanes * lanes };
    let mut n_left = 0;
    for start in (0..whole).step_by(lanes) {
        let chunk = &rows[start..][..lanes];
        let bits =
            chunk.iter().rev().fold(0, |bits, &row| 2 * bits + u64::from(goes_left(row as usize)));
        let (chunk, mask) =
            (S::u32s::from_slice(simd, chunk), S::mask32s::from_bitmask(simd, bits));
        chunk.compress(mask).store_slice(&mut rows[n_left..][..lanes]);
        chunk.compress(!mask).store_slice(&mut spare[start - n_left..][..lanes]);
        n_left += bits.count_ones() as usize;
    }
    for index in whole..rows.len() {
        let row = rows[index];
        (rows[n_left], spare[index - n_left]) = (row, row);
        n_left += usize::from(goes_left(row as usize));
    }
    let right = &mut rows[n_left..];
    right.copy_from_slice(&spare[..right.len()]);
    n_left
}
