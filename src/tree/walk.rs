//! Walks several trees at once without branches: the predictor for few rows or large trees.

use std::ops::Range;

use super::fitted::{Node, Test, Tree};
use super::inputs::Inputs;
use crate::data::table::{Rows, Table};

/// Independent walks that hide one another's memory latency.
const LANES: usize = 8;

/// A row moves to `next`, or to the step after it if it goes right. A leaf leads to itself.
#[derive(Clone, Copy, Default)]
struct Step {
    /// The threshold of a numeric split, or a leaf's value.
    number: f64,
    /// An index into the row's cells, times two, plus one for a categorical split.
    cell: u32,
    next: u32,
}

pub(super) struct Walker {
    steps: Vec<Step>,
    roots: Vec<u32>,
    /// Bit sets of category codes; a categorical step's `number` holds where its own starts.
    sets: Vec<u8>,
}

/// Each slot has two cells, with a missing value as plus and as minus infinity, so that one
/// comparison sends it either way. A category column has its code in the first. Cell zero is
/// below every number, which keeps a row at its leaf.
fn cell_of(slot: usize) -> usize {
    2 * slot + 1
}

impl Walker {
    pub fn new(trees: &[Tree], inputs: &Inputs) -> Self {
        let mut walker = Self { steps: Vec::new(), roots: Vec::new(), sets: vec![0] };
        for tree in trees {
            let root = walker.steps.len();
            walker.roots.push(root as u32);
            let nodes =
                [tree.root()].into_iter().chain(tree.splits.iter().flat_map(|it| it.children));
            for (place, node) in (root..).zip(nodes) {
                let step = match node {
                    Node::Leaf(leaf) => {
                        Step { number: tree.values[leaf as usize], cell: 0, next: place as u32 }
                    }
                    Node::Split(index) => {
                        let split = &tree.splits[index as usize];
                        let (number, cell) = walker.encode(&split.test, inputs.slot(split), inputs);
                        Step { number, cell: cell as u32, next: root as u32 + 1 + 2 * index }
                    }
                };
                walker.steps.push(step);
            }
        }
        walker
    }

    fn encode(&mut self, test: &Test, slot: usize, inputs: &Inputs) -> (f64, usize) {
        match test {
            Test::AtMost { threshold, missing_left } => {
                (*threshold, 2 * (cell_of(slot) + usize::from(*missing_left)))
            }
            Test::Among(levels) => {
                let start = 8 * self.sets.len();
                self.sets.resize(self.sets.len() + inputs.n_codes(slot).div_ceil(8), 0);
                for &level in levels {
                    let bit = start + inputs.code(slot, level.into());
                    self.sets[bit / 8] |= 1 << (bit % 8);
                }
                (f64::from_bits(start as u64), 2 * cell_of(slot) + 1)
            }
        }
    }

    /// Adds the trees' values to `sums`, whose outputs they take in turn.
    pub fn add(
        &self,
        inputs: &Inputs,
        table: &Table,
        rows: Range<usize>,
        trees: Range<usize>,
        sums: &mut [f64],
    ) {
        let (n_rows, width) = (rows.len(), cell_of(inputs.n_slots()));
        let mut cells = vec![f64::NEG_INFINITY; n_rows * width];
        let mut values = vec![0.0; n_rows];
        table.read(&inputs.selection, &Rows::Range(rows), |slot, stretch| {
            stretch.convert(&mut values, |from, to| to.copy_from_slice(from));
            for (row, &value) in cells.chunks_exact_mut(width).zip(&values) {
                row[cell_of(slot)..][..2].copy_from_slice(&match inputs.n_codes(slot) {
                    0 if value.is_nan() => [f64::INFINITY, f64::NEG_INFINITY],
                    0 => [value; 2],
                    _ => [f64::from_bits(inputs.code(slot, value) as u64); 2],
                });
            }
        });
        let mut outputs = (0..sums.len()).step_by(n_rows).cycle();
        for roots in self.roots[trees].chunks(LANES) {
            let start = std::array::from_fn(|lane| roots[lane.min(roots.len() - 1)]);
            let outputs: [usize; LANES] = std::array::from_fn(|_| outputs.next().unwrap_or(0));
            for (index, row) in cells.chunks_exact(width).enumerate() {
                let leaves = match self.sets.len() {
                    1 => self.descend::<false>(start, row),
                    _ => self.descend::<true>(start, row),
                };
                for (leaf, output) in leaves.into_iter().zip(outputs).take(roots.len()) {
                    sums[output + index] += self.steps[leaf as usize].number;
                }
            }
        }
    }

    #[inline(always)]
    fn descend<const CATEGORIES: bool>(
        &self,
        mut places: [u32; LANES],
        row: &[f64],
    ) -> [u32; LANES] {
        loop {
            let mut unfinished = 0;
            for place in &mut places {
                let step = self.steps[*place as usize];
                let value = row[step.cell as usize / 2];
                let mut right = u32::from(value > step.number);
                if CATEGORIES {
                    let is_set = step.cell & 1;
                    let bit = step.number.to_bits().wrapping_add(value.to_bits());
                    let bit = (bit & u64::from(is_set).wrapping_neg()) as usize;
                    let outside = !u32::from(self.sets[bit / 8] >> (bit % 8)) & is_set;
                    right = right & !is_set | outside;
                }
                unfinished |= step.cell;
                *place = step.next + right;
            }
            if unfinished == 0 {
                return places;
            }
        }
    }
}
