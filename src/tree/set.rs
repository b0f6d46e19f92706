//! Many trees over the same columns, and the sum of their values.

use std::ops::Range;
use std::sync::OnceLock;

use ndarray::{Array2, Array3};
use serde::{Deserialize, Serialize};

use super::blend::{self, Blender};
use super::fitted::{MAX_LEVELS, Tree};
use super::inputs::Inputs;
use super::shap::{Explainer, Plan};
use super::walk::Walker;
use crate::data::table::{Rows, Table};
use crate::error::{Result, ensure};
use crate::runtime::{Context, reserve_memory};

/// Below this many rows, walking beats filling a block of bytes.
const BLEND_ROWS: usize = 16;
/// The values in a block of rows that is walked: many, since each block reloads every tree, but
/// few enough to stay in cache.
const WALK_VALUES: usize = 1 << 18;
/// The most rows that are explained at once, and the most working values for them.
const EXPLAIN_ROWS: usize = 64;
const EXPLAIN_VALUES: usize = 1 << 20;

/// The prediction layouts are derived on first use and never saved.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TreeSet {
    /// Each column's number of levels, zero if it is numeric.
    #[serde(with = "crate::storage::packed")]
    levels: Vec<u32>,
    /// The number of values in a leaf.
    width: usize,
    trees: Vec<Tree>,
    #[serde(skip)]
    inputs: OnceLock<Inputs>,
    #[serde(skip)]
    walker: OnceLock<Walker>,
    /// `None` if a tree has too many leaves, or a leaf several values.
    #[serde(skip)]
    blender: OnceLock<Option<Blender>>,
}

impl TreeSet {
    pub fn new(levels: Vec<u32>, width: usize, trees: Vec<Tree>) -> Self {
        let (inputs, walker, blender) = Default::default();
        Self { levels, width, trees, inputs, walker, blender }
    }

    pub fn levels(&self) -> &[u32] {
        &self.levels
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn trees(&self) -> &[Tree] {
        &self.trees
    }

    pub fn validate(&self) -> Result<()> {
        let within_limit = self.levels.iter().all(|&count| count <= MAX_LEVELS);
        ensure!(
            within_limit && (1..1 << 31).contains(&self.width),
            Damaged,
            "it has too many levels or outputs"
        );
        self.trees.iter().try_for_each(|tree| tree.validate(&self.levels, self.width))
    }

    /// Each column's share of the gain, or zeros if there was none. `say(index, gain)` is how much a
    /// tree with that total gain counts.
    pub fn importances(&self, say: impl Fn(usize, f64) -> f64) -> Vec<f64> {
        let mut gains = vec![0.0; self.levels.len()];
        for (index, tree) in self.trees.iter().enumerate() {
            let total: f64 = tree.splits.iter().map(|split| split.gain).sum();
            for split in tree.splits.iter().filter(|_| total > 0.0) {
                gains[split.feature as usize] += split.gain / total * say(index, total);
            }
        }
        let total: f64 = gains.iter().sum();
        gains.into_iter().map(|gain| if total > 0.0 { gain / total } else { 0.0 }).collect()
    }

    fn inputs(&self) -> &Inputs {
        self.inputs.get_or_init(|| Inputs::new(&self.trees, self.levels.len()))
    }

    fn walker(&self) -> &Walker {
        self.walker.get_or_init(|| Walker::new(&self.trees, self.inputs()))
    }

    /// The rows in a block that is walked, with `extra` values for each beside its columns.
    fn walk_rows(&self, context: &Context, n_rows: usize, extra: usize) -> usize {
        let most = (WALK_VALUES / (self.inputs().n_slots() + extra)).clamp(32, 8192);
        n_rows.div_ceil(n_rows.div_ceil(most).next_multiple_of(context.threads()).max(1)).max(32)
    }

    /// Fills `width` items for each row, a block at a time. `row_cost` is in nanoseconds.
    fn by_blocks<T: bytemuck::Zeroable + Send>(
        &self,
        context: &Context,
        table: &Table,
        (block_rows, row_cost): (usize, usize),
        width: usize,
        fill: impl Fn(Range<usize>, &mut [T]) -> Result<()> + Sync,
    ) -> Result<Array2<T>> {
        table.check(context, self.levels.len())?;
        context.fill_rows((table.n_rows(), width), (block_rows, table.n_rows() * row_cost), fill)
    }

    /// Adds the values of some trees to `start`, whose outputs they take in turn.
    ///
    /// For each block of rows, `finish(sums, n_rows, out)` gets the sums one output after another
    /// and fills that block's part of the result, which has `width` items for every row.
    pub fn add_up<T: bytemuck::Zeroable + Send>(
        &self,
        context: &Context,
        table: &Table,
        (trees, start): (Range<usize>, &[f64]),
        width: usize,
        finish: impl Fn(&mut [f64], usize, &mut [T]) + Sync,
    ) -> Result<Array2<T>> {
        let (inputs, n_rows) = (self.inputs(), table.n_rows());
        let blender = (n_rows >= BLEND_ROWS).then(|| {
            let fits = || {
                self.width == 1
                    && self
                        .trees
                        .iter()
                        .all(|tree| tree.n_leaves() <= blend::MAX_LEAVES && tree.votes.is_empty())
            };
            self.blender.get_or_init(|| fits().then(|| Blender::new(&self.trees, inputs)))
        });
        let blender = blender.and_then(Option::as_ref);
        let (block_rows, tree_cost) = match blender {
            Some(_) => (blend::BLOCK_ROWS, 1),
            None => (self.walk_rows(context, n_rows, start.len()), 15),
        };
        let row_cost = trees.len() * tree_cost + inputs.n_slots();
        self.by_blocks(context, table, (block_rows, row_cost), width, |rows, out| {
            let count = rows.len();
            let mut sums = Vec::with_capacity(start.len() * count);
            start.iter().for_each(|&value| sums.resize(sums.len() + count, value));
            if let Some(blender) = blender {
                blender.add(inputs, table, rows, trees.clone(), &mut sums);
            } else {
                let mut first = 0;
                self.walker().walk(
                    context,
                    inputs,
                    table,
                    rows,
                    trees.clone(),
                    |tree, leaves| {
                        let (tree, own) = (&self.trees[tree], &mut sums[first..]);
                        for (row, &leaf) in leaves.iter().enumerate() {
                            tree.for_each_value(leaf as usize, self.width, |output, value| {
                                own[output * count + row] += value
                            });
                        }
                        first += self.width * count;
                        first = if first == sums.len() { 0 } else { first };
                    },
                )?;
            }
            finish(&mut sums, count, out);
            Ok(())
        })
    }

    /// Each row's leaf in each tree.
    pub fn leaves(&self, context: &Context, table: &Table) -> Result<Array2<i64>> {
        let n_trees = self.trees.len();
        let pace = (self.walk_rows(context, table.n_rows(), n_trees), 15 * n_trees);
        self.by_blocks(context, table, pace, n_trees, |rows, out| {
            self.walker().walk(context, self.inputs(), table, rows, 0..n_trees, |tree, leaves| {
                out.chunks_exact_mut(n_trees)
                    .zip(leaves)
                    .for_each(|(row, &leaf)| row[tree] = leaf.into());
            })
        })
    }

    /// For each row, column and output, that column's Shapley value in [`Self::add_up`]. One more
    /// column at the end holds the mean prediction, so that the columns add up to the row's own.
    pub fn explain(&self, context: &Context, table: &Table, start: &[f64]) -> Result<Array3<f64>> {
        let (inputs, n_outputs, n_columns) = (self.inputs(), start.len(), self.levels.len());
        let n_leaves: usize = self.trees.iter().map(Tree::n_leaves).sum();
        let plans =
            context.map(&self.trees, 100 * n_leaves, |tree| Ok(Plan::new(tree, self.width)))?;
        let first_output = |tree: usize| tree * self.width % n_outputs;
        let mut expected = start.to_vec();
        for (tree, plan) in plans.iter().enumerate() {
            expected[first_output(tree)..]
                .iter_mut()
                .zip(&plan.expected)
                .for_each(|(sum, it)| *sum += it);
        }
        let row_size = plans.iter().map(|plan| plan.row_size(self.width)).max().unwrap_or(1);
        reserve_memory(8.0 * (row_size * context.threads()) as f64, || {
            "Explaining so deep a tree".into()
        })?;
        let block_rows = (EXPLAIN_VALUES / row_size).clamp(1, EXPLAIN_ROWS);
        let width = (n_columns + 1) * n_outputs;
        let out =
            self.by_blocks(context, table, (block_rows, 10 * n_leaves), width, |rows, out| {
                let count = rows.len();
                let mut cells = vec![0.0; inputs.n_slots() * count];
                table.read(&inputs.selection, &Rows::Range(rows), |slot, stretch| {
                    stretch.copy_to(&mut cells[slot * count..][..count]);
                });
                let (size, mut explainer) = (cells.len(), Explainer::new(inputs, cells, count));
                let mut values = vec![0.0; n_outputs * size];
                for (index, (tree, plan)) in self.trees.iter().zip(&plans).enumerate() {
                    context.check()?;
                    explainer.explain(
                        tree,
                        plan,
                        self.width,
                        &mut values[first_output(index) * size..],
                    );
                }
                for (row, out) in out.chunks_exact_mut(width).enumerate() {
                    for (slot, column) in inputs.selection.columns().iter().enumerate() {
                        (0..n_outputs).for_each(|k| {
                            out[column * n_outputs + k] = values[k * size + slot * count + row]
                        });
                    }
                    out[n_columns * n_outputs..].copy_from_slice(&expected);
                }
                Ok(())
            })?;
        Ok(out
            .into_shape_with_order((table.n_rows(), n_columns + 1, n_outputs))
            .expect("the length matches"))
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, s};
    use rand::RngExt;

    use super::*;
    use crate::data::table::Values;
    use crate::math::outputs::interleave;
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
                count => {
                    let chance = [0.5, 0.002][index as usize % 2];
                    Test::Among(
                        (0..count).filter(|&it| it == 2 || random.random_bool(chance)).collect(),
                    )
                }
            };
            splits.push(Split {
                feature,
                test,
                children: [leaf, Node::Leaf(index + 1)],
                gain: 1.0,
            });
        }
        let values: Vec<f64> = (0..n_leaves).map(|_| random.random()).collect();
        Tree { splits, covers: values.clone(), values, votes: Vec::new() }
    }

    #[test]
    fn both_predictors_equal_the_definition_bit_for_bit() {
        for (seed, largest) in [(0, 2), (1, 31), (2, 256), (3, 257)] {
            let random = &mut stream(seed, &[]);
            let sizes = [1, largest, 7].into_iter().cycle().take(27);
            let set =
                TreeSet::new(LEVELS.to_vec(), 1, sizes.map(|n| random_tree(random, n)).collect());
            set.validate().unwrap();
            let data = Array2::from_shape_fn((600, 4), |(_, column)| match LEVELS[column] {
                _ if random.random_bool(0.1) => f64::NAN,
                0 => f64::from(random.random_range(-820..820)) / 2.0,
                count => f64::from(random.random_range(0..count)),
            });
            for n_rows in [1, BLEND_ROWS - 1, 600] {
                let rows = data.slice(s![..n_rows, ..]);
                let table = Table::Dense(Values::F64(rows));
                let found = set
                    .add_up(&Context::new(2), &table, (2..27, &[0.5, -1.0]), 2, interleave)
                    .unwrap();
                for (row, found) in rows.rows().into_iter().zip(found.as_slice().unwrap().chunks(2))
                {
                    let mut expected = [0.5, -1.0];
                    for (index, tree) in set.trees[2..].iter().enumerate() {
                        expected[index % 2] +=
                            tree.values[tree.leaf_from(tree.root(), |column| row[column])];
                    }
                    assert_eq!(found, expected, "{largest} leaves, {n_rows} rows");
                }
            }
        }
    }

    #[test]
    fn damaged_bytes_are_refused_or_give_a_usable_set() {
        let random = &mut stream(4, &[]);
        let set = TreeSet::new(LEVELS.to_vec(), 1, vec![random_tree(random, 12)]);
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
                let out =
                    set.add_up(&Context::new(1), &table, (0..1, &[0.0]), 1, interleave).unwrap();
                let tree = &set.trees[0];
                assert_eq!(out[[0, 0]], tree.values[tree.leaf_from(tree.root(), |_| 1.0)]);
            }
        }
        assert!(refused > 500);
    }
}
