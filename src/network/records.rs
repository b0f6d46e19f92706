//! Rows as states, and the counts of their combinations.

use std::ops::Range;

use super::{MAX_STATES, MISSING, State};
use crate::data::samples::{Samples, Weights};
use crate::data::shard::BLOCK_ROWS;
use crate::data::table::{Rows, Selection, Table};
use crate::error::{Result, ensure};
use crate::math::simd::vectorized;
use crate::runtime::{Context, reserve_memory};

/// Up to this many combinations, intersecting sets of rows is quicker than visiting each row.
const FEW_CELLS: usize = 256;
/// A variable with more states gets no such sets, which take a bit for each state and row.
const FEW_STATES: usize = 32;

/// Turns some values of the numbered column into states.
pub(super) trait Coder: Fn(usize, &[f64], &mut [State]) + Sync {}
impl<T: Fn(usize, &[f64], &mut [State]) + Sync> Coder for T {}

/// For columns that already hold the numbers of states. Anything else is missing.
pub(super) fn as_numbered(sizes: &[usize]) -> impl Coder {
    |column: usize, values: &[f64], states: &mut [State]| {
        let known = 0.0..sizes[column] as f64;
        for (state, value) in states.iter_mut().zip(values) {
            *state = if known.contains(value) { *value as State } else { MISSING };
        }
    }
}

/// Some consecutive rows, one column after another.
pub(super) struct Block {
    pub rows: Range<usize>,
    states: Vec<State>,
}

impl Block {
    pub fn ranges(n_rows: usize) -> impl Iterator<Item = Range<usize>> {
        (0..n_rows).step_by(BLOCK_ROWS).map(move |start| start..n_rows.min(start + BLOCK_ROWS))
    }

    pub fn read(table: &Table, all: &Rows, rows: Range<usize>, coder: &impl Coder) -> Self {
        let mut states = vec![0; rows.len() * table.n_columns()];
        let columns = Selection::all(table.n_columns());
        table.read(&columns, &all.slice(rows.clone()), |column, stretch| {
            let out = &mut states[column * rows.len()..][..rows.len()];
            stretch.convert(out, |values, states| coder(column, values, states));
        });
        Self { rows, states }
    }

    #[inline(always)]
    pub fn column(&self, variable: usize) -> &[State] {
        &self.states[variable * self.rows.len()..][..self.rows.len()]
    }

    pub fn row(&self, row: usize) -> Vec<State> {
        self.states[row..].iter().step_by(self.rows.len()).copied().collect()
    }

    /// Each row's place in a table over `family`, or `gap` if one of its values is missing.
    /// `gap` must be the size of that table.
    pub fn locate(&self, family: &[(usize, usize)], gap: u32, cells: &mut Vec<u32>) {
        cells.clear();
        cells.resize(self.rows.len(), 0);
        vectorized!(_ => for &(variable, size) in family {
            for (cell, &state) in cells.iter_mut().zip(self.column(variable)) {
                let next = cell.wrapping_mul(size as u32).wrapping_add(state.into());
                *cell = if (state == MISSING) | (*cell == gap) { gap } else { next };
            }
        })
    }
}

pub struct Records<'a> {
    pub(super) sizes: Vec<usize>,
    pub(super) blocks: Vec<Block>,
    pub(super) weights: &'a Weights<'a>,
    pub(super) has_gaps: bool,
    n_rows: usize,
    /// For each variable and state, a bit for each row. Empty where that would not pay.
    sets: Vec<Vec<u64>>,
}

impl<'a> Records<'a> {
    /// From a table that holds the numbers of states. The targets are ignored.
    pub fn new(context: &Context, samples: &'a Samples, sizes: &[usize]) -> Result<Self> {
        samples.table.check(context, sizes.len())?;
        Self::coded(context, samples, sizes.to_vec(), &as_numbered(sizes))
    }

    pub(super) fn reserve(samples: &Samples) -> Result<()> {
        let (n_rows, n_columns) = (samples.count(), samples.table.n_columns());
        let bytes = (size_of::<State>() + FEW_STATES / 8) as f64 * n_rows as f64 * n_columns as f64;
        reserve_memory(bytes, || format!("A network on {n_rows} rows of {n_columns} columns"))
    }

    /// The targets become a last variable, if `sizes` has an item for them.
    pub(super) fn coded(
        context: &Context,
        samples: &'a Samples,
        sizes: Vec<usize>,
        coder: &impl Coder,
    ) -> Result<Self> {
        let is_valid = sizes.iter().all(|size| (1..=MAX_STATES).contains(size));
        ensure!(is_valid, Invalid, "A variable, or y, must have from 1 to {MAX_STATES} states.");
        Self::reserve(samples)?;
        let (n_rows, weights) = (samples.count(), &samples.weights);
        let cost = 2 * n_rows * sizes.len();
        let blocks = context.map(Block::ranges(n_rows), cost, |rows| {
            let mut block = Block::read(samples.table, &samples.rows, rows.clone(), coder);
            if sizes.len() > samples.table.n_columns() {
                block.states.reserve_exact(rows.len());
                block.states.extend(samples.targets[rows].iter().map(|&it| it as State));
            }
            Ok(block)
        })?;
        let sets = context.map(sizes.iter().enumerate(), cost, |(variable, &size)| {
            let pays = size <= FEW_STATES && weights.are_equal();
            Ok(if pays { row_sets(&blocks, variable, size, n_rows) } else { Vec::new() })
        })?;
        let has_gaps = blocks.iter().any(|block| block.states.contains(&MISSING));
        Ok(Self { sizes, blocks, weights, has_gaps, n_rows, sets })
    }

    /// The size of a table over `family`, as a float since it may be vast.
    pub(super) fn cells(&self, family: &[usize]) -> f64 {
        family.iter().map(|&it| self.sizes[it] as f64).product()
    }

    /// Rough nanoseconds for one [`Self::count`] and its use.
    pub(super) fn cost(&self) -> usize {
        500 + self.n_rows / 4
    }

    /// The weight of each combination of states, among the rows that have all of `family`.
    /// The last variable changes fastest. There must be fewer than 2³² combinations.
    pub(super) fn count(&self, family: &[usize]) -> Vec<f64> {
        let n_cells = self.cells(family) as usize;
        let mut counts = vec![0.0; n_cells + 1];
        let has_sets = |&variable: &usize| !self.sets[variable].is_empty();
        if n_cells <= FEW_CELLS && family.len() <= 8 && family.iter().all(has_sets) {
            let n_words = self.n_rows.div_ceil(64);
            let mut scratch = vec![u64::MAX; n_words * family.len()];
            let (everyone, scratch) = scratch.split_at_mut(n_words);
            self.intersect(everyone, family, scratch, &mut counts[..n_cells]);
        } else {
            let family: Vec<_> = family.iter().map(|&it| (it, self.sizes[it])).collect();
            let mut cells = Vec::new();
            for block in &self.blocks {
                block.locate(&family, n_cells as u32, &mut cells);
                match self.weights.slice(block.rows.clone()) {
                    None => cells.iter().for_each(|&cell| counts[cell as usize] += 1.0),
                    Some(weights) => {
                        cells.iter().zip(weights).for_each(|(&at, it)| counts[at as usize] += it);
                    }
                }
            }
        }
        counts.truncate(n_cells);
        counts
    }

    fn intersect(&self, rows: &[u64], family: &[usize], scratch: &mut [u64], counts: &mut [f64]) {
        let sets = self.sets[family[0]].chunks_exact(rows.len());
        if family.len() == 1 {
            return vectorized!(_ => for (count, set) in counts.iter_mut().zip(sets) {
                let mut shared = 0u64;
                for (a, b) in rows.iter().zip(set) {
                    shared += u64::from((a & b).count_ones());
                }
                *count = shared as f64;
            });
        }
        let (shared, scratch) = scratch.split_at_mut(rows.len());
        for (counts, set) in counts.chunks_exact_mut(counts.len() / sets.len()).zip(sets) {
            let mut any = 0;
            vectorized!(_ => for ((shared, a), b) in shared.iter_mut().zip(rows).zip(set) {
                *shared = a & b;
                any |= a & b;
            });
            if any != 0 {
                self.intersect(shared, &family[1..], scratch, counts);
            }
        }
    }
}

fn row_sets(blocks: &[Block], variable: usize, size: usize, n_rows: usize) -> Vec<u64> {
    let n_words = n_rows.div_ceil(64);
    let mut sets = vec![0; size * n_words];
    for (word, states) in blocks.iter().flat_map(|it| it.column(variable).chunks(64)).enumerate() {
        for (bit, &state) in states.iter().enumerate().filter(|it| *it.1 != MISSING) {
            sets[usize::from(state) * n_words + word] |= 1 << bit;
        }
    }
    sets
}
