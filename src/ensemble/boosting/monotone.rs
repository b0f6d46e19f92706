//! Keeps predictions monotone in chosen features, by bounding the values below each such split.

use crate::tree::{Node, Tree};

type Bounds = (f64, f64);

/// The bounds of the two children of a split, which meet halfway between their `values`.
pub fn divide_bounds((low, high): Bounds, direction: i8, values: [f64; 2]) -> [Bounds; 2] {
    let middle = values[0].midpoint(values[1]).clamp(low, high);
    match direction {
        0 => [(low, high); 2],
        1.. => [(low, middle), (middle, high)],
        _ => [(middle, high), (low, middle)],
    }
}

/// Clamps leaf values that were fitted after the tree was grown. `directions` tells of each column.
pub fn enforce(tree: &mut Tree, directions: &[i8]) {
    // The weight and the weighted sum of the values below each split.
    let mut below = vec![(0.0, 0.0); tree.splits.len()];
    let sums = |below: &[(f64, f64)], values: &[f64], node| match node {
        Node::Split(split) => below[split as usize],
        Node::Leaf(leaf) => {
            (tree.covers[leaf as usize], tree.covers[leaf as usize] * values[leaf as usize])
        }
    };
    for (index, split) in tree.splits.iter().enumerate().rev() {
        let [left, right] = split.children.map(|child| sums(&below, &tree.values, child));
        below[index] = (left.0 + right.0, left.1 + right.1);
    }
    let mut bounds = vec![(f64::NEG_INFINITY, f64::INFINITY); tree.splits.len()];
    for (index, split) in tree.splits.iter().enumerate() {
        let means =
            split.children.map(|child| sums(&below, &tree.values, child)).map(|it| it.1 / it.0);
        let divided = divide_bounds(bounds[index], directions[split.feature as usize], means);
        for (child, (low, high)) in split.children.into_iter().zip(divided) {
            match child {
                Node::Split(split) => bounds[split as usize] = (low, high),
                Node::Leaf(leaf) => {
                    tree.values[leaf as usize] = tree.values[leaf as usize].clamp(low, high)
                }
            }
        }
    }
}
