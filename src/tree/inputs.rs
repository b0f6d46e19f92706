//! The columns and categories that some trees really test.

use super::fitted::{Split, Test, Tree};
use crate::data::table::Selection;

pub(super) struct Inputs {
    pub selection: Selection,
    /// For each slot, a code for each level: from one up if a split names it, and otherwise zero.
    /// Empty for a numeric column.
    codes: Vec<Vec<u32>>,
}

impl Inputs {
    pub fn new(trees: &[Tree], n_features: usize) -> Self {
        let splits = || trees.iter().flat_map(|tree| &tree.splits);
        let mut used = vec![false; n_features];
        splits().for_each(|split| used[split.feature as usize] = true);
        let selection = Selection::new((0..n_features).filter(|&column| used[column]).collect());
        let mut inputs = Self { codes: vec![Vec::new(); selection.columns().len()], selection };
        for split in splits() {
            if let Test::Among(levels) = &split.test {
                let slot = inputs.slot(split);
                let codes = &mut inputs.codes[slot];
                codes.resize(codes.len().max(levels[levels.len() - 1] as usize + 1), 0);
                levels.iter().for_each(|&level| codes[level as usize] = 1);
            }
        }
        for codes in &mut inputs.codes {
            codes
                .iter_mut()
                .filter(|code| **code != 0)
                .zip(1..)
                .for_each(|(code, next)| *code = next);
        }
        inputs
    }

    pub fn n_slots(&self) -> usize {
        self.codes.len()
    }

    pub fn slot(&self, split: &Split) -> usize {
        self.selection.slot(split.feature as usize).expect("every tested column is selected")
    }

    /// One more than the largest code of a category column, or zero for a numeric one.
    pub fn n_codes(&self, slot: usize) -> usize {
        self.codes[slot].last().map_or(0, |&last| last as usize + 1)
    }

    #[inline]
    pub fn code(&self, slot: usize, level: f64) -> usize {
        let known = self.codes[slot].get(level as u32 as usize).filter(|_| level >= 0.0);
        known.map_or(0, |&code| code as usize)
    }
}
