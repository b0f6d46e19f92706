//! The settings of a boosted model.

use crate::loss::Loss;

#[derive(Clone, Debug)]
pub struct Params {
    /// With a custom loss, this gives only the link and the number of outputs.
    /// Huber's `delta` is chosen in each round from `huber_level`.
    pub loss: Loss,
    /// The share of residuals within Huber's quadratic zone.
    pub huber_level: f64,
    /// Counting those of a model that is being continued.
    pub rounds: usize,
    pub learning_rate: f64,
    pub max_leaves: usize,
    pub max_depth: usize,
    pub min_samples_split: usize,
    pub min_samples_leaf: usize,
    /// `None` chooses a penalty from the number of rows.
    pub l2: Option<f64>,
    pub max_bins: usize,
    /// The chance that a row is used in a round.
    pub subsample: f64,
    /// How many columns each split may choose from.
    pub max_features: usize,
    /// For each column: 1 for increasing, -1 for decreasing, 0 for free. Empty if all are free.
    pub monotone: Vec<i8>,
    pub early_stopping: Option<EarlyStopping>,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct EarlyStopping {
    /// How many rounds may pass without progress.
    pub patience: usize,
    /// The share of the best loss by which a round must beat it.
    pub tolerance: f64,
}

impl Params {
    pub fn new(loss: Loss) -> Self {
        Self {
            loss,
            huber_level: 0.9,
            rounds: 100,
            learning_rate: 0.1,
            max_leaves: 31,
            max_depth: usize::MAX,
            min_samples_split: 2,
            min_samples_leaf: 20,
            l2: None,
            max_bins: 255,
            subsample: 1.0,
            max_features: usize::MAX,
            monotone: Vec::new(),
            early_stopping: None,
            seed: 0,
        }
    }
}
