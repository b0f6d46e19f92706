//! One fitted tree, in terms of the caller's columns and values.

use serde::Deserialize;

use super::stored::StoredTree;
use crate::error::{Result, ensure};

/// The most levels in a category column. Every level's index is exact as an f32.
pub const MAX_LEVELS: u32 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    Split(u32),
    Leaf(u32),
}

/// Which values go to the left child.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    AtMost {
        threshold: f64,
        missing_left: bool,
    },
    /// These levels, in increasing order. Other levels and missing values go right.
    Among(Box<[u32]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    pub feature: u32,
    pub test: Test,
    /// Left and right.
    pub children: [Node; 2],
    /// How much the split lowered the training criterion.
    pub gain: f64,
}

impl Test {
    #[inline(always)]
    pub fn goes_left(&self, value: f64) -> bool {
        match self {
            Self::AtMost { threshold, missing_left } => {
                (value <= *threshold) | (value.is_nan() & missing_left)
            }
            Self::Among(levels) => value >= 0.0 && levels.binary_search(&(value as u32)).is_ok(),
        }
    }

    /// Zeroes the mark of each value that goes to the other side.
    #[inline(always)]
    pub(super) fn keep_side(&self, left: bool, values: &[f64], marks: &mut [f64]) {
        for (mark, &value) in marks.iter_mut().zip(values) {
            *mark = if self.goes_left(value) == left { *mark } else { 0.0 };
        }
    }
}

impl Split {
    #[inline(always)]
    pub fn child(&self, value: f64) -> Node {
        self.children[usize::from(!self.test.goes_left(value))]
    }
}

/// A binary tree in which every split comes before the splits below it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "StoredTree")]
pub struct Tree {
    pub splits: Vec<Split>,
    /// The same number of values for each leaf, one leaf after another. If there are `votes`, only
    /// the leaves with more than one class are here.
    pub values: Vec<f64>,
    /// In a tree of classes, each leaf's only class, or else the number of classes plus its place
    /// among the leaves in `values`. Empty in other trees.
    pub votes: Vec<u32>,
    /// The training weight in each leaf. A split covers the sum of its leaves.
    pub covers: Vec<f64>,
}

impl Tree {
    pub fn root(&self) -> Node {
        if self.splits.is_empty() { Node::Leaf(0) } else { Node::Split(0) }
    }

    pub fn n_leaves(&self) -> usize {
        self.splits.len() + 1
    }

    /// The leaf below `node` for a row. This is the definition that the fast predictors are tested against.
    #[inline]
    pub fn leaf_from(&self, mut node: Node, value_in: impl Fn(usize) -> f64) -> usize {
        loop {
            match node {
                Node::Leaf(leaf) => return leaf as usize,
                Node::Split(split) => {
                    let split = &self.splits[split as usize];
                    node = split.child(value_in(split.feature as usize));
                }
            }
        }
    }

    /// Calls `visit(output, value)` with those of a leaf's `width` values that may not be zero.
    #[inline(always)]
    pub fn for_each_value(&self, leaf: usize, width: usize, mut visit: impl FnMut(usize, f64)) {
        let place = match self.votes.get(leaf).map(|&vote| vote as usize) {
            Some(class) if class < width => return visit(class, 1.0),
            Some(vote) => vote - width,
            None => leaf,
        };
        for (output, &value) in self.values[place * width..][..width].iter().enumerate() {
            visit(output, value);
        }
    }

    /// A leaf's first most probable class, or its only value.
    pub fn decision(&self, leaf: usize, width: usize) -> f64 {
        let mut best = (0, f64::NEG_INFINITY);
        self.for_each_value(leaf, width, |output, value| {
            best = if value > best.1 { (output, value) } else { best }
        });
        if self.votes.is_empty() { best.1 } else { best.0 as f64 }
    }

    pub fn decisions(&self, width: usize) -> Vec<f64> {
        (0..self.n_leaves()).map(|leaf| self.decision(leaf, width)).collect()
    }

    /// Folds the tree from the leaves up, and returns the result at each split.
    pub fn fold_up<T: Copy + Default>(
        &self,
        at_leaf: impl Fn(usize) -> T,
        join: impl Fn(T, T) -> T,
    ) -> Vec<T> {
        let mut folded = vec![T::default(); self.splits.len()];
        for (index, split) in self.splits.iter().enumerate().rev() {
            let [left, right] = split.children.map(|child| match child {
                Node::Split(split) => folded[split as usize],
                Node::Leaf(leaf) => at_leaf(leaf as usize),
            });
            folded[index] = join(left, right);
        }
        folded
    }

    pub fn split_covers(&self) -> Vec<f64> {
        self.fold_up(|leaf| self.covers[leaf], |left, right| left + right)
    }

    pub fn depth(&self) -> usize {
        self.fold_up(|_| 0, |left: usize, right| 1 + left.max(right)).first().copied().unwrap_or(0)
    }

    /// Checks every index and length. `levels` has each feature's level count, zero if numeric.
    pub fn validate(&self, levels: &[u32], leaf_width: usize) -> Result<()> {
        let n_stored = self.values.len() / leaf_width;
        ensure!(
            self.covers.len() == self.n_leaves()
                && self.values.len().is_multiple_of(leaf_width)
                && match self.votes.len() {
                    0 => n_stored == self.n_leaves(),
                    count =>
                        count == self.n_leaves()
                            && self
                                .votes
                                .iter()
                                .all(|&vote| (vote as usize) < leaf_width + n_stored),
                }
                && self.covers.iter().all(|&cover| cover >= 0.0)
                && self.values.iter().chain(&self.covers).all(|value| value.is_finite()),
            Damaged,
            "a tree's leaves do not match its splits"
        );
        let mut reached = vec![false; self.splits.len() + self.n_leaves()];
        for (index, split) in self.splits.iter().enumerate() {
            let fits = match (&split.test, levels.get(split.feature as usize)) {
                (Test::AtMost { threshold, .. }, Some(0)) => threshold.is_finite(),
                (Test::Among(set), Some(count)) => {
                    set.is_sorted_by(|a, b| a < b) && set.last().is_some_and(|last| last < count)
                }
                _ => false,
            };
            ensure!(fits && split.gain.is_finite(), Damaged, "a split does not fit its column");
            for child in split.children {
                let place = match child {
                    Node::Split(below) => {
                        Some(below as usize).filter(|&it| it > index && it < self.splits.len())
                    }
                    Node::Leaf(leaf) => Some(self.splits.len() + leaf as usize),
                };
                let seen = place.and_then(|place| reached.get_mut(place));
                let first_visit = seen.is_some_and(|seen| !std::mem::replace(seen, true));
                ensure!(first_visit, Damaged, "a tree's nodes do not form a tree");
            }
        }
        Ok(())
    }
}
