//! Cost-complexity pruning (Breiman et al. 1984): the subtree with the least impurity plus α for each leaf.

use std::collections::BinaryHeap;
use std::ops::Range;

use crate::tree::{Node, Split};

/// Removes every branch that gains at most `alpha` for each of its splits.
/// A leaf is a range of rows, and the leaves of a branch adjoin.
pub(super) fn prune(
    splits: Vec<Split>,
    leaves: &[Range<usize>],
    alpha: f64,
) -> (Vec<Split>, Vec<Range<usize>>) {
    // What each branch gains, net of its cost, once pruned at its best; and its rows.
    let mut branches = vec![(0.0, 0..0); splits.len()];
    let branch = |branches: &[(f64, Range<usize>)], node| match node {
        Node::Split(split) => branches[split as usize].clone(),
        Node::Leaf(leaf) => (0.0, leaves[leaf as usize].clone()),
    };
    for (index, split) in splits.iter().enumerate().rev() {
        let [left, right] = split.children.map(|child| branch(&branches, child));
        let net = split.gain + left.0 + right.0 - alpha;
        // An α from the path must remove its own branch, however the sums were rounded.
        branches[index] = (if net > 1e-9 * alpha { net } else { 0.0 }, left.1.start..right.1.end);
    }
    let (mut kept, mut kept_leaves) = (Vec::<Split>::new(), Vec::new());
    let mut unseen = vec![(if splits.is_empty() { Node::Leaf(0) } else { Node::Split(0) }, None)];
    while let Some((node, parent)) = unseen.pop() {
        let (net, rows) = branch(&branches, node);
        let new = match node {
            Node::Split(index) if net > 0.0 => {
                let split = splits[index as usize].clone();
                unseen.extend([1, 0].map(|side| (split.children[side], Some((kept.len(), side)))));
                kept.push(split);
                Node::Split(kept.len() as u32 - 1)
            }
            _ => {
                kept_leaves.push(rows);
                Node::Leaf(kept_leaves.len() as u32 - 1)
            }
        };
        if let Some((above, side)) = parent {
            kept[above].children[side] = new;
        }
    }
    (kept, kept_leaves)
}

/// The weakest links in order: the α at which each branch goes, and the impurity that this adds.
pub fn path(splits: &[Split]) -> Vec<(f64, f64)> {
    // For each split, the links below it: α, gain and number of splits. Both floats are at least
    // zero, so their bits sort as they do.
    let mut links: Vec<BinaryHeap<(u64, u64, usize)>> = vec![BinaryHeap::new(); splits.len()];
    for (index, split) in splits.iter().enumerate().rev() {
        let mut below = BinaryHeap::new();
        for child in split.children {
            if let Node::Split(child) = child {
                below.append(&mut std::mem::take(&mut links[child as usize]));
            }
        }
        // A link stronger than the split above it goes only when that split does.
        let (mut gain, mut count) = (split.gain, 1);
        while let Some(&(_, more, n)) =
            below.peek().filter(|link| f64::from_bits(link.0) >= gain / count as f64)
        {
            (gain, count) = (gain + f64::from_bits(more), count + n);
            below.pop();
        }
        below.push(((gain / count as f64).to_bits(), gain.to_bits(), count));
        links[index] = below;
    }
    let all = links.into_iter().next().unwrap_or_default().into_sorted_vec();
    all.into_iter().map(|(alpha, gain, _)| (f64::from_bits(alpha), f64::from_bits(gain))).collect()
}
