//! Walks many rows down trees a level at a time, without branches: the predictor for few rows or
//! large trees. The walks are independent, so they hide one another's memory latency.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;

use super::fitted::{Node, Test, Tree};
use super::inputs::Inputs;
use crate::data::table::{Rows, Table};
use crate::error::Result;
use crate::math::simd::{prefetch, vectorized};
use crate::runtime::{Context, with_huge_pages};

/// Walks under way at once, over as many trees as it takes.
const WALKS: usize = 1024;
/// Marks a child as a leaf.
const LEAF: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
enum Kind {
    MissingLeft,
    MissingRight,
    /// The set is a bit for each code.
    Bits,
    /// The set is a sorted list of codes, since it has few of very many.
    List,
}

#[derive(Clone, Copy)]
struct Step {
    /// A threshold, or where a set starts.
    number: f64,
    children: [u32; 2],
    slot: u32,
    kind: Kind,
}

pub(super) struct Walker {
    steps: Vec<Step>,
    roots: Vec<u32>,
    /// Where each tree's steps start, and where the last ends.
    starts: Vec<usize>,
    bits: Vec<u8>,
    /// Each list's length, and then its codes.
    lists: Vec<u32>,
    has_categories: bool,
}

impl Walker {
    pub fn new(trees: &[Tree], inputs: &Inputs) -> Self {
        let steps =
            with_huge_pages(Vec::with_capacity(trees.iter().map(|tree| tree.splits.len()).sum()));
        let mut walker = Self {
            steps,
            roots: Vec::new(),
            starts: vec![0],
            bits: vec![0],
            lists: Vec::new(),
            has_categories: false,
        };
        for tree in trees {
            let first = walker.steps.len() as u32;
            let place = |node| match node {
                Node::Split(split) => first + split,
                Node::Leaf(leaf) => LEAF | leaf,
            };
            walker.roots.push(place(tree.root()));
            for split in &tree.splits {
                let slot = inputs.slot(split);
                let (number, kind) = walker.encode(&split.test, slot, inputs);
                walker.steps.push(Step {
                    number,
                    children: split.children.map(place),
                    slot: slot as u32,
                    kind,
                });
            }
            walker.starts.push(walker.steps.len());
        }
        walker
    }

    fn encode(&mut self, test: &Test, slot: usize, inputs: &Inputs) -> (f64, Kind) {
        let levels = match test {
            Test::AtMost { threshold, missing_left: true } => {
                return (*threshold, Kind::MissingLeft);
            }
            Test::AtMost { threshold, .. } => return (*threshold, Kind::MissingRight),
            Test::Among(levels) => levels,
        };
        self.has_categories = true;
        let codes = levels.iter().map(|&level| inputs.code(slot, level.into()));
        if inputs.n_codes(slot) > 256 + 64 * levels.len() {
            let start = self.lists.len();
            self.lists.push(levels.len() as u32);
            self.lists.extend(codes.map(|code| code as u32));
            return (f64::from_bits(start as u64), Kind::List);
        }
        let start = 8 * self.bits.len();
        self.bits.resize(self.bits.len() + inputs.n_codes(slot).div_ceil(8), 0);
        codes.map(|code| start + code).for_each(|bit| self.bits[bit / 8] |= 1 << (bit % 8));
        (f64::from_bits(start as u64), Kind::Bits)
    }

    /// Calls `visit(tree, leaves)` for each tree in order, with each row's leaf.
    pub fn walk(
        &self,
        context: &Context,
        inputs: &Inputs,
        table: &Table,
        rows: Range<usize>,
        trees: Range<usize>,
        mut visit: impl FnMut(usize, &[u32]),
    ) -> Result<()> {
        let n_rows = rows.len();
        // One column after another, with a category's code in place of its bits.
        let mut cells = vec![0.0; n_rows * inputs.n_slots()];
        let mut is_plain = !self.has_categories;
        table.read(&inputs.selection, &Rows::Range(rows), |slot, stretch| {
            let cells = &mut cells[slot * n_rows..][..n_rows];
            match stretch.positions {
                // The zeros are there already.
                Some(_) => stretch.for_each(|at, value| cells[at] = value),
                None => stretch.copy_to(cells),
            }
            is_plain &= !stretch.values.iter().fold(false, |any, value| any | value.is_nan());
            if inputs.n_codes(slot) > 0 {
                cells
                    .iter_mut()
                    .for_each(|cell| *cell = f64::from_bits(inputs.code(slot, *cell) as u64));
            }
        });
        let group = (WALKS / n_rows).clamp(1, trees.len().max(1));
        let (mut walks, mut leaves) = (Vec::with_capacity(group * n_rows), vec![0; group * n_rows]);
        for first in trees.clone().step_by(group) {
            let roots = &self.roots[first..trees.end.min(first + group)];
            for (start, &root) in (0..).step_by(n_rows).zip(roots) {
                if root & LEAF == 0 {
                    walks.extend((0..n_rows).map(|row| Walk::new(root, row, start + row)));
                } else {
                    leaves[start..][..n_rows].fill(0);
                }
            }
            if group == 1 {
                // So many rows reach most of a tree, and streaming it in beats missing line by line.
                let steps = &self.steps[self.starts[first]..self.starts[first + 1]];
                steps.iter().step_by(2).take(4 * n_rows).for_each(|step| prefetch(step));
            }
            // This many walks and their rows' values stay in the nearest cache.
            for walks in walks.chunks_mut(WALKS) {
                if n_rows > 1 {
                    context.check()?;
                }
                match is_plain {
                    true => self.descend::<true>(walks, &cells, n_rows, &mut leaves),
                    false => self.descend::<false>(walks, &cells, n_rows, &mut leaves),
                }
            }
            walks.clear();
            (first..first + roots.len())
                .zip(leaves.chunks_exact(n_rows))
                .for_each(|(tree, it)| visit(tree, it));
        }
        Ok(())
    }

    /// `PLAIN` promises that no value is missing and no split is categorical.
    #[inline(never)]
    fn descend<const PLAIN: bool>(
        &self,
        walks: &mut [Walk],
        cells: &[f64],
        n_rows: usize,
        leaves: &mut [u32],
    ) {
        let mut finished = [Walk(0); WALKS + 8];
        let (mut n_finished, mut n_walks) = (0, walks.len());
        while n_walks > 0 {
            for walk in &mut walks[..n_walks] {
                let step = &self.steps[walk.place() as usize];
                let value = cells[step.slot as usize * n_rows + walk.row()];
                let right = if PLAIN { value > step.number } else { self.goes_right(step, value) };
                let place = step.children[usize::from(right)];
                // The next step is needed only when every other walk has taken one too.
                let next = self.steps.as_ptr().wrapping_add((place & !LEAF) as usize);
                prefetch(next);
                prefetch(next.wrapping_byte_add(size_of::<Step>() - 1));
                *walk = walk.moved_to(place);
            }
            // Apart from the steps, since loads wait for a store whose address hangs on a cache miss.
            let (walks, finished) = (
                bytemuck::cast_slice_mut(&mut walks[..n_walks]),
                bytemuck::cast_slice_mut(&mut finished[n_finished..]),
            );
            let unfinished = vectorized!(simd => retire(simd, walks, finished));
            n_finished += n_walks - unfinished;
            n_walks = unfinished;
        }
        finished[..n_finished].iter().for_each(|walk| leaves[walk.index()] = walk.place() & !LEAF);
    }

    #[inline(always)]
    fn goes_right(&self, step: &Step, value: f64) -> bool {
        let (start, code) = (step.number.to_bits() as usize, value.to_bits() as usize);
        if step.kind == Kind::List {
            let list = &self.lists[start + 1..][..self.lists[start] as usize];
            return list.binary_search(&(code as u32)).is_err();
        }
        let is_set = step.kind == Kind::Bits;
        let bit = start.wrapping_add(code) & usize::from(is_set).wrapping_neg();
        let outside = self.bits[bit / 8] >> (bit % 8) & 1 == 0;
        let above = (value > step.number) | (value.is_nan() & (step.kind == Kind::MissingRight));
        (is_set & outside) | (!is_set & above)
    }
}

/// Moves the walks that have reached a leaf to `finished`, and counts the others, which close up.
#[inline(always)]
fn retire<S: Simd>(simd: S, walks: &mut [u64], finished: &mut [u64]) -> usize {
    let lanes = S::u64s::LEN;
    let (whole, mut kept) = (if lanes < 4 { 0 } else { walks.len() / lanes * lanes }, 0);
    for start in (0..whole).step_by(lanes) {
        let chunk = S::u64s::from_slice(simd, &walks[start..][..lanes]);
        let at_split = chunk.cast_signed().simd_ge(0);
        chunk.compress(at_split).store_slice(&mut walks[kept..][..lanes]);
        chunk.compress(!at_split).store_slice(&mut finished[start - kept..][..lanes]);
        kept += at_split.to_bitmask().count_ones() as usize;
    }
    for at in whole..walks.len() {
        let walk = walks[at];
        (walks[kept], finished[at - kept]) = (walk, walk);
        kept += usize::from(walk as i64 >= 0);
    }
    kept
}

/// One row on its way down one tree, in one word: its step, its row, and where its leaf is written.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Walk(u64);

impl Walk {
    fn new(place: u32, row: usize, index: usize) -> Self {
        Self(u64::from(place) << 32 | u64::from(row as u16) << 16 | u64::from(index as u16))
    }

    fn moved_to(self, place: u32) -> Self {
        Self(u64::from(place) << 32 | u64::from(self.0 as u32))
    }

    fn place(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn row(self) -> usize {
        (self.0 as u32 >> 16) as usize
    }

    fn index(self) -> usize {
        self.0 as u16 as usize
    }
}
