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
    let at_leaf = |leaf: usize| (tree.covers[leaf], tree.covers[leaf] * tree.values[leaf]);
    let below = tree.fold_up(at_leaf, |left, right| (left.0 + right.0, left.1 + right.1));
    let mut bounds = vec![(f64::NEG_INFINITY, f64::INFINITY); tree.splits.len()];
    for (index, split) in tree.splits.iter().enumerate() {
        let means = split.children.map(|child| match child {
            Node::Split(split) => below[split as usize].1 / below[split as usize].0,
            Node::Leaf(leaf) => tree.values[leaf as usize],
        });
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
