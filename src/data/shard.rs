//! Splitting rows among workers so that their answers merge, to the same bits for any split.
//!
//! A solver asks each shard for a summary of its rows and combines the summaries with [`Merge`].
//! Integer sums merge exactly. Floating-point sums are kept for each fixed block of rows and added
//! in block order.

use std::ops::Range;

use crate::error::Result;
use crate::math::vector::{Aligned, add_scaled};
use crate::runtime::Context;

pub const BLOCK_ROWS: usize = 1024;

/// A summary of some rows that can take in the summary of others.
pub trait Merge {
    fn merge(&mut self, other: Self);
}

impl Merge for () {
    fn merge(&mut self, (): Self) {}
}

impl Merge for u64 {
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

impl Merge for f64 {
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

impl Merge for Aligned {
    fn merge(&mut self, other: Self) {
        add_scaled(self, 1.0, &other);
    }
}

impl<A: Merge, B: Merge> Merge for (A, B) {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
        self.1.merge(other.1);
    }
}

/// Item by item: one summary for each column, say, or each leaf.
impl<T: Merge> Merge for Vec<T> {
    fn merge(&mut self, other: Self) {
        self.iter_mut().zip(other).for_each(|(mine, theirs)| mine.merge(theirs));
    }
}

/// Items gathered from every shard, in the order of merging.
#[derive(Clone, Debug, Default)]
pub struct Gathered<T>(pub Vec<T>);

impl<T> Merge for Gathered<T> {
    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// `N` floating-point sums, kept apart for each block.
#[derive(Clone, Debug, Default)]
pub struct BlockSums<const N: usize>(Vec<(usize, [f64; N])>);

impl<const N: usize> BlockSums<N> {
    pub fn push(&mut self, block: &Block, sums: [f64; N]) {
        self.0.push((block.global.start, sums));
    }

    pub fn totals(mut self) -> [f64; N] {
        self.0.sort_unstable_by_key(|(start, _)| *start);
        std::array::from_fn(|i| self.0.iter().map(|(_, sums)| sums[i]).sum())
    }
}

impl<const N: usize> Merge for BlockSums<N> {
    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// Puts one question to every shard, in parallel, and merges the answers. There must be a shard.
pub fn ask<S: Send, A: Merge + Send>(
    context: &Context,
    shards: impl IntoIterator<Item = S>,
    cost: usize,
    question: impl Fn(S) -> Result<A> + Sync,
) -> Result<A> {
    let mut answers = context.map(shards, cost, question)?.into_iter();
    let mut merged = answers.next().expect("at least one shard");
    answers.for_each(|answer| merged.merge(answer));
    Ok(merged)
}

/// Consecutive rows, numbered within their shard and within all the samples.
pub struct Block {
    pub local: Range<usize>,
    pub global: Range<usize>,
}

/// The rows of one shard. Blocks are dealt out in turn, so that sorted data still spreads evenly.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    index: usize,
    shards: usize,
    all_rows: usize,
}

impl Share {
    /// Up to `shards` shares of `all_rows` rows, none of them empty.
    pub fn deal(all_rows: usize, shards: usize) -> Vec<Self> {
        let shards = shards.min(all_rows.div_ceil(BLOCK_ROWS)).max(1);
        (0..shards).map(|index| Self { index, shards, all_rows }).collect()
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> + Clone {
        self.blocks_within(0..self.all_rows)
    }

    /// The parts of its blocks that lie among some of all the rows.
    pub fn blocks_within(self, rows: Range<usize>) -> impl Iterator<Item = Block> + Clone {
        let first = (rows.start / BLOCK_ROWS).saturating_sub(self.index).div_ceil(self.shards);
        let starts = (first..).map(move |block| (block, self.global(block * BLOCK_ROWS)));
        starts.take_while(move |it| it.1 < rows.end).map(move |(block, start)| {
            let global = start.max(rows.start)..rows.end.min(start + BLOCK_ROWS);
            let local = block * BLOCK_ROWS + global.start - start;
            Block { local: local..local + global.len(), global }
        })
    }

    pub fn n_rows(self) -> usize {
        self.blocks().last().map_or(0, |block| block.local.end)
    }

    pub fn global(self, local: usize) -> usize {
        (local / BLOCK_ROWS * self.shards + self.index) * BLOCK_ROWS + local % BLOCK_ROWS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_shards_covers_each_row_once_and_sums_to_the_same_bits() {
        let n_rows = 7 * BLOCK_ROWS + 5;
        let total = |shards| {
            let shares = Share::deal(n_rows, shards);
            let mut rows: Vec<_> =
                shares.iter().flat_map(|it| (0..it.n_rows()).map(|row| it.global(row))).collect();
            rows.sort_unstable();
            assert!(rows.into_iter().eq(0..n_rows));
            let sums = ask(&Context::new(2), shares, usize::MAX / 2, |share| {
                let mut sums = BlockSums::default();
                for block in share.blocks() {
                    sums.push(&block, [block.global.clone().map(|i| (i as f64).tan()).sum()]);
                }
                Ok(sums)
            });
            sums.unwrap().totals()
        };
        assert!([2, 3, 50].into_iter().all(|shards| total(shards) == total(1)));
    }
}
