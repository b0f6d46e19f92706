//! One fitted tree, in terms of the caller's columns and values.

use serde::{Deserialize, Serialize};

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

/// A binary tree in which every split comes before the splits below it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "StoredTree", try_from = "StoredTree")]
pub struct Tree {
    pub splits: Vec<Split>,
    /// The same number of values for each leaf, one leaf after another.
    pub values: Vec<f64>,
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

    /// The leaf for a row. This is the definition that the fast predictors are tested against.
    pub fn leaf(&self, row: &[f64]) -> usize {
        let mut node = self.root();
        loop {
            let split = match node {
                Node::Leaf(leaf) => return leaf as usize,
                Node::Split(split) => &self.splits[split as usize],
            };
            let value = row[split.feature as usize];
            let left = match &split.test {
                Test::AtMost { missing_left, .. } if value.is_nan() => *missing_left,
                Test::AtMost { threshold, .. } => value <= *threshold,
                Test::Among(levels) => levels.iter().any(|&level| f64::from(level) == value),
            };
            node = split.children[usize::from(!left)];
        }
    }

    /// Checks every index and length. `levels` has each feature's level count, zero if numeric.
    pub fn validate(&self, levels: &[u32], leaf_width: usize) -> Result<()> {
        ensure!(
            self.covers.len() == self.n_leaves()
                && self.values.len() == self.n_leaves() * leaf_width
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
