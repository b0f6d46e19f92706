//! Exact Shapley values of a tree's prediction, with absent features averaged over by cover.
//!
//! On the path to a leaf of value v, let zᵢ be the share of cover that passes the splits on feature
//! i, and sᵢ be 1 if the row passes them all. With fᵢ(t) = zᵢ (1 - t) + sᵢ t, the leaf gives feature
//! i the value v (sᵢ - zᵢ) ∫₀¹ Πⱼ≠ᵢ fⱼ(t) dt, since Shapley's weights are Beta integrals. The
//! integrand is a polynomial, so quadrature is exact, and one traversal serves all leaves: products
//! are carried down and sums carried up, for a block of rows at once.

use super::fitted::{Node, Tree};
use super::inputs::Inputs;
use crate::math::quadrature::gauss_legendre;
use crate::math::simd::vectorized;

/// One step of a depth-first traversal.
#[derive(Clone, Copy)]
enum Move {
    /// To one side of a split, which takes z for its feature from `before` to `before * share`.
    Down {
        split: u32,
        side: u8,
        before: f64,
        share: f64,
    },
    Leaf(u32),
    Up {
        split: u32,
        before: f64,
        share: f64,
    },
}

/// What is left to do while the moves are listed.
enum Visit {
    Enter {
        split: u32,
        side: u8,
    },
    /// `earlier` is the z that the feature had above, if it was split on there.
    Leave {
        split: u32,
        earlier: Option<f64>,
        share: f64,
    },
}

/// What explaining one tree needs, whatever the rows.
pub(super) struct Plan {
    moves: Vec<Move>,
    depth: usize,
    points: Vec<(f64, f64)>,
    /// The mean prediction.
    pub expected: Vec<f64>,
}

impl Plan {
    pub fn new(tree: &Tree, width: usize) -> Self {
        let covers = tree.split_covers();
        let cover = |node| match node {
            Node::Split(split) => covers[split as usize],
            Node::Leaf(leaf) => tree.covers[leaf as usize],
        };
        let mut shares = std::collections::HashMap::new();
        let (mut moves, mut expected) = (Vec::new(), vec![0.0; width]);
        let (mut depth, mut deepest, mut most_features) = (0, 0, 1);
        let mut stack = Vec::new();
        let mut arrive = |node, stack: &mut Vec<_>, moves: &mut Vec<Move>| match node {
            Node::Split(split) => stack.extend([1, 0].map(|side| Visit::Enter { split, side })),
            Node::Leaf(leaf) => {
                let share = cover(node) / cover(tree.root());
                tree.for_each_value(leaf as usize, width, |output, value| {
                    expected[output] += share * value
                });
                moves.push(Move::Leaf(leaf));
            }
        };
        arrive(tree.root(), &mut stack, &mut moves);
        while let Some(task) = stack.pop() {
            match task {
                Visit::Enter { split, side } => {
                    let (feature, child) = (
                        tree.splits[split as usize].feature,
                        tree.splits[split as usize].children[side as usize],
                    );
                    let earlier = shares.get(&feature).copied();
                    let (before, share) =
                        (earlier.unwrap_or(1.0), cover(child) / covers[split as usize]);
                    shares.insert(feature, before * share);
                    depth += 1;
                    (deepest, most_features) =
                        (deepest.max(depth), most_features.max(shares.len()));
                    moves.push(Move::Down { split, side, before, share });
                    stack.push(Visit::Leave { split, earlier, share });
                    arrive(child, &mut stack, &mut moves);
                }
                Visit::Leave { split, earlier, share } => {
                    let feature = tree.splits[split as usize].feature;
                    match earlier {
                        Some(share) => shares.insert(feature, share),
                        None => shares.remove(&feature),
                    };
                    depth -= 1;
                    moves.push(Move::Up { split, before: earlier.unwrap_or(1.0), share });
                }
            }
        }
        Self { moves, depth: deepest, points: gauss_legendre(most_features.div_ceil(2)), expected }
    }

    /// The working memory for one row, in values.
    pub fn row_size(&self, width: usize) -> usize {
        (self.depth + 1) * (self.points.len() * (1 + width) + 1)
    }
}

/// Working memory for a block of rows. Every array has the rows innermost.
pub(super) struct Explainer<'a> {
    inputs: &'a Inputs,
    n_rows: usize,
    /// For each slot.
    cells: Vec<f64>,
    /// s, for each slot.
    passes: Vec<f64>,
    /// For each depth: s before the step, Π f at each point, and Σ v Π f for each output and point.
    earlier: Vec<f64>,
    products: Vec<f64>,
    sums: Vec<f64>,
}

impl<'a> Explainer<'a> {
    pub fn new(inputs: &'a Inputs, cells: Vec<f64>, n_rows: usize) -> Self {
        let (earlier, products, sums) = Default::default();
        Self { inputs, n_rows, passes: vec![1.0; cells.len()], cells, earlier, products, sums }
    }

    /// Adds the tree's values to `out`, which has the rows of each slot for each of `width` outputs.
    pub fn explain(&mut self, tree: &Tree, plan: &Plan, width: usize, out: &mut [f64]) {
        let (n, level) = (self.n_rows, self.n_rows * plan.points.len());
        for (buffer, size) in
            [(&mut self.earlier, n), (&mut self.products, level), (&mut self.sums, level * width)]
        {
            buffer.resize(buffer.len().max(size * (plan.depth + 1)), 0.0);
        }
        self.products[..level].fill(1.0);
        self.sums[..level * width].fill(0.0);
        let mut depth = 0;
        vectorized!(_ => for &step in &plan.moves {
            match step {
                Move::Down { split, side, before, share } => {
                    depth += 1;
                    let split = &tree.splits[split as usize];
                    let slot = self.inputs.slot(split);
                    let (passes, earlier) = (&mut self.passes[slot * n..][..n], &mut self.earlier[depth * n..][..n]);
                    earlier.copy_from_slice(passes);
                    split.test.keep_side(side == 0, &self.cells[slot * n..][..n], passes);
                    let (above, products) = self.products[(depth - 1) * level..][..2 * level].split_at_mut(level);
                    for ((products, above), &(t, _)) in products.chunks_exact_mut(n).zip(above.chunks_exact(n)).zip(&plan.points) {
                        let (old, failed) = (before * (1.0 - t) + t, before * share * (1.0 - t));
                        let (if_failed, if_passed) = (failed / old, (failed + t) / old);
                        for row in 0..n {
                            let ratio = if passes[row] > 0.0 { if_passed } else { if_failed };
                            products[row] = above[row] * if earlier[row] > 0.0 { ratio } else { share };
                        }
                    }
                    self.sums[depth * level * width..][..level * width].fill(0.0);
                }
                Move::Leaf(leaf) => tree.for_each_value(leaf as usize, width, |output, value| {
                    let sums = &mut self.sums[(depth * width + output) * level..][..level];
                    for (sum, product) in sums.iter_mut().zip(&self.products[depth * level..]) {
                        *sum = value * product;
                    }
                }),
                Move::Up { split, before, share } => {
                    let slot = self.inputs.slot(&tree.splits[split as usize]);
                    let (passes, earlier) = (&mut self.passes[slot * n..][..n], &self.earlier[depth * n..][..n]);
                    let (above, sums) = self.sums[(depth - 1) * level * width..][..2 * level * width].split_at_mut(level * width);
                    for (point, &(t, weight)) in plan.points.iter().enumerate() {
                        // This step's change to (s - z) / f. Along a path, those of one feature telescope.
                        let slope = |z: f64| (1.0 - z) / (z * (1.0 - t) + t);
                        let if_passed = weight * (slope(before * share) - slope(before));
                        let if_failed = weight * (-1.0 / (1.0 - t) - slope(before));
                        for output in 0..width {
                            let (above, sums) = (&mut above[output * level + point * n..][..n], &sums[output * level + point * n..][..n]);
                            let out = &mut out[output * self.cells.len() + slot * n..][..n];
                            for row in 0..n {
                                let change = if passes[row] > 0.0 { if_passed } else { if_failed };
                                out[row] += sums[row] * change * earlier[row];
                                above[row] += sums[row];
                            }
                        }
                    }
                    passes.copy_from_slice(earlier);
                    depth -= 1;
                }
            }
        });
    }
}
