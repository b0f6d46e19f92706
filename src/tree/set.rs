//! Many trees over the same columns, and the sum of their values.

use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::blend::{self, Blender};
use super::fitted::{MAX_LEVELS, Tree};
use super::inputs::Inputs;
use super::walk::Walker;
use crate::data::table::Table;
use crate::error::{Result, ensure};
use crate::runtime::Context;

/// Below this many rows, walking beats filling a block of bytes.
const BLEND_ROWS: usize = 12;
const WALK_BLOCK_ROWS: usize = 64;

/// The prediction layouts are derived on first use and never saved.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TreeSet {
    /// Each column's number of levels, zero if it is numeric.
    levels: Vec<u32>,
    trees: Vec<Tree>,
    #[serde(skip)]
    inputs: OnceLock<Inputs>,
    #[serde(skip)]
    walker: OnceLock<Walker>,
    /// `None` if a tree has too many leaves.
    #[serde(skip)]
    blender: OnceLock<Option<Blender>>,
}

impl TreeSet {
    pub fn new(levels: Vec<u32>, trees: Vec<Tree>) -> Self {
        let (inputs, walker, blender) = Default::default();
        Self { levels, trees, inputs, walker, blender }
    }

    pub fn levels(&self) -> &[u32] {
        &self.levels
    }

    pub fn trees(&self) -> &[Tree] {
        &self.trees
    }

    pub fn validate(&self) -> Result<()> {
        let within_limit = self.levels.iter().all(|&count| count <= MAX_LEVELS);
        ensure!(within_limit, Damaged, "a column has too many levels");
        self.trees.iter().try_for_each(|tree| tree.validate(&self.levels, 1))
    }

    /// Each column's share of the total gain, or zeros if nothing was split.
    pub fn importances(&self) -> Vec<f64> {
        let mut gains = vec![0.0; self.levels.len()];
        for split in self.trees.iter().flat_map(|tree| &tree.splits) {
            gains[split.feature as usize] += split.gain;
        }
        let total: f64 = gains.iter().sum();
        gains.into_iter().map(|gain| if total > 0.0 { gain / total } else { 0.0 }).collect()
    }

    /// Adds the values of some trees to `start`, whose outputs they take in turn.
    ///
    /// For each block of rows, `finish(sums, n_rows, out)` gets the sums one output after another
    /// and that block's part of `out`, which has the same number of items for every row.
    pub fn add_up<T: Send>(
        &self,
        context: &Context,
        table: &Table,
        trees: Range<usize>,
        start: &[f64],
        out: &mut [T],
        finish: impl Fn(&[f64], usize, &mut [T]) + Sync,
    ) -> Result<()> {
        let (n_rows, n_columns, expected) = (table.n_rows(), table.n_columns(), self.levels.len());
        ensure!(
            n_columns == expected,
            Invalid,
            "X has {n_columns} columns; the model has {expected}."
        );
        if out.is_empty() {
            return Ok(());
        }
        let inputs = self.inputs.get_or_init(|| Inputs::new(&self.trees, expected));
        let blender = (n_rows >= BLEND_ROWS).then(|| {
            let fits = || self.trees.iter().all(|tree| tree.n_leaves() <= blend::MAX_LEAVES);
            self.blender.get_or_init(|| fits().then(|| Blender::new(&self.trees, inputs)))
        });
        let blender = blender.and_then(Option::as_ref);
        let (block_rows, tree_cost) =
            blender.map_or((WALK_BLOCK_ROWS, 10), |_| (blend::BLOCK_ROWS, 1));
        let width = out.len() / n_rows;
        let cost = n_rows * (trees.len() * tree_cost + inputs.n_slots());
        context.map(out.chunks_mut(block_rows * width).enumerate(), cost, |(block, out)| {
            let rows = block * block_rows..block * block_rows + out.len() / width;
            let count = rows.len();
            let mut sums = Vec::with_capacity(start.len() * count);
            start.iter().for_each(|&value| sums.resize(sums.len() + count, value));
            if let Some(blender) = blender {
                blender.add(inputs, table, rows, trees.clone(), &mut sums);
            } else {
                let walker = self.walker.get_or_init(|| Walker::new(&self.trees, inputs));
                walker.add(inputs, table, rows, trees.clone(), &mut sums);
            }
            finish(&sums, count, out);
            Ok(())
        })?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, s};
    use rand::RngExt;

    use super::*;
    use crate::data::table::Values;
    use crate::runtime::random::{Generator, stream};
    use crate::tree::{Node, Split, Test};

    const LEVELS: [u32; 4] = [0, 5, 0, 700];

    fn random_tree(random: &mut Generator, n_leaves: u32) -> Tree {
        let mut splits: Vec<Split> = Vec::new();
        for index in 0..n_leaves - 1 {
            let leaf = Node::Leaf(random.random_range(0..=index));
            if let Some(child) =
                splits.iter_mut().flat_map(|it| &mut it.children).find(|it| **it == leaf)
            {
                *child = Node::Split(index);
            }
            let feature = random.random_range(0..4);
            let test = match LEVELS[feature as usize] {
                0 => Test::AtMost {
                    threshold: f64::from(random.random_range(-400..400)),
                    missing_left: random.random(),
                },
                count => Test::Among((0..count).filter(|&it| it == 2 || random.random()).collect()),
            };
            splits.push(Split {
                feature,
                test,
                children: [leaf, Node::Leaf(index + 1)],
                gain: 1.0,
            });
        }
        let values: Vec<f64> = (0..n_leaves).map(|_| random.random()).collect();
        Tree { splits, covers: values.clone(), values }
    }

    #[test]
    fn both_predictors_equal_the_definition_bit_for_bit() {
        for (seed, largest) in [(0, 2), (1, 31), (2, 256), (3, 257)] {
            let random = &mut stream(seed, &[]);
            let sizes = [1, largest, 7].into_iter().cycle().take(27);
            let set =
                TreeSet::new(LEVELS.to_vec(), sizes.map(|n| random_tree(random, n)).collect());
            set.validate().unwrap();
            let data = Array2::from_shape_fn((600, 4), |(_, column)| match LEVELS[column] {
                _ if random.random_bool(0.1) => f64::NAN,
                0 => f64::from(random.random_range(-820..820)) / 2.0,
                count => f64::from(random.random_range(0..count)),
            });
            for n_rows in [1, BLEND_ROWS - 1, 600] {
                let rows = data.slice(s![..n_rows, ..]);
                let mut found = vec![0.0; 2 * n_rows];
                let table = Table::Dense(Values::F64(rows));
                set.add_up(
                    &Context::new(2),
                    &table,
                    2..27,
                    &[0.5, -1.0],
                    &mut found,
                    |sums, n, out| {
                        (0..2 * n).for_each(|at| out[at] = sums[at % 2 * n + at / 2]);
                    },
                )
                .unwrap();
                for (row, found) in rows.rows().into_iter().zip(found.chunks(2)) {
                    let mut expected = [0.5, -1.0];
                    for (index, tree) in set.trees[2..].iter().enumerate() {
                        expected[index % 2] += tree.values[tree.leaf(row.as_slice().unwrap())];
                    }
                    assert_eq!(found, expected, "{largest} leaves, {n_rows} rows");
                }
            }
        }
    }

    #[test]
    fn damaged_bytes_are_refused_or_give_a_usable_set() {
        let random = &mut stream(4, &[]);
        let set = TreeSet::new(LEVELS.to_vec(), vec![random_tree(random, 12)]);
        let bytes = rmp_serde::to_vec_named(&set).unwrap();
        assert_eq!(rmp_serde::from_slice::<TreeSet>(&bytes).unwrap().trees, set.trees);
        let data = Array2::from_elem((BLEND_ROWS, 4), 1.0);
        let mut refused = 0;
        for _ in 0..3000 {
            let mut bytes = bytes.clone();
            let at = random.random_range(0..bytes.len());
            bytes[at] = random.random();
            let Some(set) =
                rmp_serde::from_slice::<TreeSet>(&bytes).ok().filter(|it| it.validate().is_ok())
            else {
                refused += 1;
                continue;
            };
            for n_rows in [1, BLEND_ROWS] {
                let table = Table::Dense(Values::F64(data.slice(s![..n_rows, ..])));
                let mut out = vec![f64::NAN; n_rows];
                let copy = |sums: &[f64], _, out: &mut [f64]| out.copy_from_slice(sums);
                set.add_up(&Context::new(1), &table, 0..1, &[0.0], &mut out, copy).unwrap();
                assert_eq!(out[0], set.trees[0].values[set.trees[0].leaf(&[1.0; 4])]);
            }
        }
        assert!(refused > 500);
    }
}
