//! Walks many rows down trees a level at a time, without branches: the predictor for few rows or
//! large trees. The walks are independent, so they hide one another's memory latency.

use std::ops::Range;

use super::fitted::{Node, Test, Tree};
use super::inputs::Inputs;
use crate::data::table::{Rows, Table};
use crate::math::simd::prefetch;

/// Walks under way at once, over as many trees as it takes.
const WALKS: usize = 256;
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
    bits: Vec<u8>,
    /// Each list's length, and then its codes.
    lists: Vec<u32>,
    has_categories: bool,
}

impl Walker {
    pub fn new(trees: &[Tree], inputs: &Inputs) -> Self {
        let steps = Vec::with_capacity(trees.iter().map(|tree| tree.splits.len()).sum());
        let mut walker = Self {
            steps,
            roots: Vec::new(),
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
                let is_inside =
                    |child| !matches!(child, Node::Split(it) if it as usize >= tree.splits.len());
                assert!(
                    split.children.into_iter().all(is_inside) && walker.steps.len() < LEAF as usize
                );
                let slot = inputs.slot(split);
                let (number, kind) = walker.encode(&split.test, slot, inputs);
                walker.steps.push(Step {
                    number,
                    children: split.children.map(place),
                    slot: slot as u32,
                    kind,
                });
            }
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
        inputs: &Inputs,
        table: &Table,
        rows: Range<usize>,
        trees: Range<usize>,
        mut visit: impl FnMut(usize, &[u32]),
    ) {
        let n_rows = rows.len();
        // One column after another, with a category's code in place of its bits.
        let mut cells = vec![0.0; n_rows * inputs.n_slots()];
        let mut is_plain = !self.has_categories;
        table.read(&inputs.selection, &Rows::Range(rows), |slot, stretch| {
            let cells = &mut cells[slot * n_rows..][..n_rows];
            stretch.convert(cells, |from, to| to.copy_from_slice(from));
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
            // This many walks and their rows' values stay in the nearest cache.
            for walks in walks.chunks_mut(WALKS) {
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
    }

    /// `PLAIN` promises that no value is missing and no split is categorical.
    #[inline(never)]
    fn descend<const PLAIN: bool>(
        &self,
        mut walks: &mut [Walk],
        cells: &[f64],
        n_rows: usize,
        leaves: &mut [u32],
    ) {
        while !walks.is_empty() {
            let mut unfinished = 0;
            for at in 0..walks.len() {
                let walk = walks[at];
                // SAFETY: only walks at a split are kept. `new` checked that each such child has a step,
                // and gave it a slot of the inputs, for each of which `walk` made `n_rows` cells.
                // `walk` also made a leaf for each index, and `unfinished` is at most `at`.
                unsafe {
                    let step = self.steps.get_unchecked(walk.place() as usize);
                    let value = *cells.get_unchecked(step.slot as usize * n_rows + walk.row());
                    let right =
                        if PLAIN { value > step.number } else { self.goes_right(step, value) };
                    let place = step.children[usize::from(right)];
                    let is_split = place & LEAF == 0;
                    // The step is needed only when every other walk has taken one too.
                    prefetch(self.steps.as_ptr().wrapping_add(if is_split {
                        place
                    } else {
                        walk.place()
                    } as usize));
                    *leaves.get_unchecked_mut(walk.index()) = place & !LEAF;
                    *walks.get_unchecked_mut(unfinished) = walk.moved_to(place);
                    unfinished += usize::from(is_split);
                }
            }
            walks = &mut walks[..unfinished];
        }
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

/// One row on its way down one tree, in one word: its step, its row, and where its leaf is written.
#[derive(Clone, Copy)]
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
