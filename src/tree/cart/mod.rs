//! Exact CART: every split is the best over all distinct values.
//!
//! Columns are ranked once. At a node, `grouping` numbers the rows' ranks compactly without sorting
//! them, `planes` adds the rows up by that number and scores every cut a vector at a time, and
//! `search` does so for each feature. Sums are whole numbers held in f64, so they are exact.

mod grouping;
mod grow;
mod medians;
mod node;
mod planes;
pub mod prune;
mod search;

pub use grow::grow;

use crate::data::ranks::{RankedColumn, rank_columns, ranks_by_row};
use crate::data::samples::Samples;
use crate::error::{Result, ensure};
use crate::math::argmax::FIRST_TAG;
use crate::runtime::{Context, reserve_memory};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    Gini,
    Entropy,
    /// C4.5's rule: each feature's cut is chosen by entropy, and among the features with at least
    /// the average gain, the one with the most gain for each bit of its split's own entropy wins.
    GainRatio,
    SquaredError,
    AbsoluteError,
}

impl Criterion {
    pub fn classifies(self) -> bool {
        matches!(self, Self::Gini | Self::Entropy | Self::GainRatio)
    }
}

#[derive(Clone, Debug)]
pub struct Params {
    pub criterion: Criterion,
    pub max_depth: usize,
    pub max_leaves: usize,
    pub min_samples_split: usize,
    pub min_samples_leaf: usize,
    /// The least weight in a node that is split.
    pub min_split_weight: f64,
    /// The least share of the total weight in a leaf.
    pub min_weight_fraction: f64,
    /// The least fall in impurity, weighted by the node's share of the total weight.
    pub min_decrease: f64,
    /// How many features a node draws. It draws more while all of them are constant.
    pub max_features: usize,
    /// Whether ties between features fall at random even when all are drawn.
    pub shuffles: bool,
    /// What a leaf costs in cost-complexity pruning.
    pub ccp_alpha: f64,
}

impl Params {
    pub fn new(criterion: Criterion) -> Self {
        Self {
            criterion,
            max_depth: usize::MAX,
            max_leaves: usize::MAX,
            min_samples_split: 2,
            min_samples_leaf: 1,
            min_split_weight: 0.0,
            min_weight_fraction: 0.0,
            min_decrease: 0.0,
            max_features: usize::MAX,
            shuffles: false,
            ccp_alpha: 0.0,
        }
    }

    /// The same limits for weights that are the counts of `draws` draws, where every draw is a row.
    pub fn counting_draws(&self, draws: usize) -> Self {
        Self {
            min_samples_split: 2,
            min_samples_leaf: 1,
            min_split_weight: self.min_samples_split as f64,
            min_weight_fraction: self
                .min_weight_fraction
                .max(self.min_samples_leaf as f64 / draws as f64),
            ..self.clone()
        }
    }
}

/// Ranked samples, on which any number of trees can be grown.
pub struct Ranked<'a> {
    pub samples: &'a Samples<'a>,
    pub columns: Vec<RankedColumn>,
    /// The number of classes or of outputs.
    pub width: usize,
    /// See [`ranks_by_row`].
    by_row: Option<Vec<u32>>,
}

impl<'a> Ranked<'a> {
    pub fn new(
        context: &Context,
        samples: &'a Samples<'a>,
        levels: &[u32],
        width: usize,
    ) -> Result<Self> {
        let n_rows = samples.count();
        ensure!(
            n_rows <= FIRST_TAG as usize / 2,
            Invalid,
            "X has {n_rows} rows; the limit for exact trees is {}.",
            FIRST_TAG / 2
        );
        samples.table.check(context, levels.len())?;
        let bytes = samples.table.size() as f64 + 64.0 * (n_rows * context.threads()) as f64;
        reserve_memory(bytes + 100.0 * levels.len() as f64, || {
            format!("Ranking {n_rows} rows of {} columns", levels.len())
        })?;
        Ok(Self { samples, columns: rank_columns(context, samples, levels)?, width, by_row: None })
    }

    /// Spends memory on speed, if so many trees repay that.
    pub fn for_trees(mut self, context: &Context, n_trees: usize) -> Result<Self> {
        if n_trees >= 8 {
            self.by_row = ranks_by_row(context, &self.columns, self.samples.count())?;
        }
        Ok(self)
    }

    /// One row's class, or its targets.
    pub fn targets(&self, row: usize) -> &[f64] {
        let width = self.samples.targets.len() / self.samples.count();
        &self.samples.targets[row * width..][..width]
    }
}
