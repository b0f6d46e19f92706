//! The rows that each tree of an ensemble is grown on.

use rand::RngExt;
use rand::distr::{Distribution, weighted::WeightedIndex};
use serde::{Deserialize, Serialize};

use crate::data::samples::{MAX_REPEATS, Samples};
use crate::error::{Error, Result};
use crate::runtime::random::{Generator, stream};
use crate::tree::cart::Ranked;

const ROW_STREAM: u64 = 0;

/// Rows are drawn with replacement, with chances in proportion to their weights.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bootstrap {
    pub draws: usize,
    /// Whether each class then gets the same total weight.
    pub balances: bool,
}

/// Draws rows, and counts how often each came up.
pub struct Sampler {
    n_rows: usize,
    /// `None` for equal chances.
    chances: Option<WeightedIndex<f64>>,
}

impl Sampler {
    pub fn new(n_rows: usize, weights: Option<&[f64]>) -> Result<Self> {
        let chances = weights.map(WeightedIndex::new).transpose();
        Ok(Self {
            n_rows,
            chances: chances.map_err(|error| {
                Error::Invalid(format!("Cannot draw rows by these weights: {error}."))
            })?,
        })
    }

    pub fn counts(&self, draws: usize, random: &mut Generator) -> Vec<f64> {
        let mut counts = vec![0.0; self.n_rows];
        match &self.chances {
            Some(chances) => (0..draws).for_each(|_| counts[chances.sample(random)] += 1.0),
            None => (0..draws)
                .for_each(|_| counts[random.random_range(0..self.n_rows as u32) as usize] += 1.0),
        }
        counts
    }
}

/// What is needed to draw one tree's rows again.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Draw {
    pub seed: u64,
    pub bootstrap: Option<Bootstrap>,
    /// See [`fingerprint`].
    pub samples: u64,
}

/// Changes with the targets, the weights or their order, so that a draw is never repeated on others.
pub fn fingerprint(samples: &Samples) -> u64 {
    let weights = samples.weights.slice(0..samples.count()).unwrap_or_default();
    let mix = |hash: u64, value: &f64| {
        (hash ^ value.to_bits()).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29)
    };
    samples.targets.iter().chain(weights).fold(samples.count() as u64, mix)
}

impl Draw {
    /// Whether it could have been made for trees that classify, or that do not.
    pub fn is_valid(&self, classifies: bool) -> bool {
        let most = MAX_REPEATS;
        self.bootstrap.is_none_or(|it| it.draws as f64 <= most && (classifies || !it.balances))
    }

    /// The weight of each row in tree number `index`.
    pub fn weights(&self, index: usize, data: &Ranked, sampler: &Sampler) -> Vec<f64> {
        let given = &data.samples.weights;
        let Some(bootstrap) = self.bootstrap else {
            return (0..sampler.n_rows).map(|row| given.get(row) * given.unit).collect();
        };
        let mut counts =
            sampler.counts(bootstrap.draws, &mut stream(self.seed, &[ROW_STREAM, index as u64]));
        if bootstrap.balances {
            let (classes, mut totals) = (data.samples.targets, vec![0.0; data.width]);
            classes.iter().zip(&counts).for_each(|(&class, count)| totals[class as usize] += count);
            let share =
                bootstrap.draws as f64 / totals.iter().filter(|&&total| total > 0.0).count() as f64;
            counts
                .iter_mut()
                .zip(classes)
                .for_each(|(count, &class)| *count *= share / totals[class as usize].max(1.0));
        }
        counts
    }
}
