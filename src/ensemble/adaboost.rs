//! AdaBoost: SAMME for classes (Zhu et al. 2009) and R2 for numbers (Drucker 1997).

use std::sync::OnceLock;

use ndarray::Array2;
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::bootstrap::Sampler;
use crate::data::samples::Weights;
use crate::data::table::Table;
use crate::error::{Result, ensure};
use crate::math::elementary::exp;
use crate::math::quantile::weighted_quantile;
use crate::math::simd::sum;
use crate::runtime::Context;
use crate::runtime::random::stream;
use crate::storage::Stored;
use crate::tree::cart::{self, Ranked};
use crate::tree::{Tree, TreeSet};

/// How a residual, as a share of the largest, becomes a loss from zero to one.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Linear,
    Square,
    Exponential,
}

pub struct Params {
    pub rounds: usize,
    pub learning_rate: f64,
    /// Zero for regression.
    pub n_classes: usize,
    pub shape: Shape,
    /// Whether the learner gets the counts of rows drawn by weight, rather than the weights.
    pub resamples: bool,
    pub seed: u64,
}

/// Fits one more member to weighted rows, and returns its class index or value for each of them.
pub trait Learner {
    fn fit(&mut self, context: &Context, weights: Vec<f64>, seed: u64) -> Result<Vec<f64>>;
}

/// Our own trees, which share one ranking of the data.
pub struct TreeLearner<'a> {
    pub data: &'a Ranked<'a>,
    pub params: &'a cart::Params,
    pub trees: Vec<Tree>,
}

impl Learner for TreeLearner<'_> {
    fn fit(&mut self, context: &Context, weights: Vec<f64>, seed: u64) -> Result<Vec<f64>> {
        const BLOCK_ROWS: usize = 4096;
        let (data, mut predictions) = (self.data, vec![0.0; weights.len()]);
        let tree = cart::grow(context, data, self.params, weights, stream(seed, &[]))?;
        let decisions = tree.decisions(data.width);
        context.map(
            predictions.chunks_mut(BLOCK_ROWS).enumerate(),
            5 * data.samples.count(),
            |(block, out)| {
                for (row, out) in (block * BLOCK_ROWS..).zip(out) {
                    *out = decisions
                        [tree.leaf_from(tree.root(), |column| data.columns[column].value(row))];
                }
                Ok(())
            },
        )?;
        self.trees.push(tree);
        Ok(predictions)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AdaBoost {
    /// Zero for regression.
    pub n_classes: usize,
    /// Each member's say, and its weighted error when it was fitted.
    pub weights: Vec<f64>,
    pub errors: Vec<f64>,
    /// The members if they are our trees. Otherwise the caller keeps them, and this has none.
    pub trees: TreeSet,
    /// The same trees with one decision in each leaf.
    #[serde(skip)]
    deciders: OnceLock<TreeSet>,
}

/// Runs the rounds, and returns each member's say and error. The learner may have fitted one more.
pub fn boost(
    context: &Context,
    params: &Params,
    targets: &[f64],
    given: &Weights,
    learner: &mut dyn Learner,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let n_rows = targets.len();
    let mut weights: Vec<f64> = (0..n_rows).map(|row| given.get(row) / given.total).collect();
    let (mut says, mut errors) = (Vec::new(), Vec::new());
    // A member no better than this is no better than a guess.
    let chance = if params.n_classes == 0 { 0.5 } else { 1.0 - 1.0 / params.n_classes as f64 };
    for round in 0..params.rounds {
        context.report(round, params.rounds)?;
        let random = &mut stream(params.seed, &[round as u64]);
        let shown = match params.resamples {
            true => Sampler::new(n_rows, Some(&weights))?.counts(n_rows, random),
            false => weights.clone(),
        };
        let losses = losses(params, targets, learner.fit(context, shown, random.next_u64())?)?;
        let error = sum(&losses
            .iter()
            .zip(&weights)
            .map(|(loss, weight)| loss * weight)
            .collect::<Vec<_>>());
        if error <= 0.0 || error >= chance * (1.0 - 1e-12) {
            ensure!(
                error <= 0.0 || round > 0 || params.n_classes == 0,
                Invalid,
                "The base estimator does no better than a guess, so AdaBoost cannot start. Use a stronger one, such as a deeper tree."
            );
            if error <= 0.0 || round == 0 {
                says.push(1.0);
                errors.push(error);
            }
            break;
        }
        let say = params.learning_rate * ((1.0 - error) / error * chance / (1.0 - chance)).ln();
        says.push(say);
        errors.push(error);
        // Shrinking the rows that were right, rather than raising the others, cannot overflow.
        let worst = losses.iter().copied().fold(0.0, f64::max);
        weights
            .iter_mut()
            .zip(losses)
            .for_each(|(weight, loss)| *weight *= exp(say * (loss - worst)));
        let (total, least) = (sum(&weights), f64::EPSILON / given.total);
        // No row's weight may vanish, or it could never matter again.
        weights
            .iter_mut()
            .enumerate()
            .for_each(|(row, weight)| *weight = (*weight / total).max(least * given.get(row)));
    }
    context.report(says.len(), says.len())?;
    Ok((says, errors))
}

fn losses(params: &Params, targets: &[f64], mut predictions: Vec<f64>) -> Result<Vec<f64>> {
    ensure!(
        predictions.len() == targets.len()
            && predictions.iter().fold(true, |all, it| all & it.is_finite()),
        Invalid,
        "The base estimator must predict one finite value for each row."
    );
    predictions.iter_mut().zip(targets).for_each(|(it, target)| *it = (*it - target).abs());
    let largest = if params.n_classes > 0 {
        1.0
    } else {
        predictions.iter().copied().fold(f64::MIN_POSITIVE, f64::max)
    };
    for loss in &mut predictions {
        *loss = match params.shape {
            _ if params.n_classes > 0 => loss.min(1.0),
            Shape::Linear => *loss / largest,
            Shape::Square => (*loss / largest).powi(2),
            Shape::Exponential => 1.0 - exp(-*loss / largest),
        };
    }
    Ok(predictions)
}

impl AdaBoost {
    pub fn new(
        n_classes: usize,
        (weights, errors): (Vec<f64>, Vec<f64>),
        levels: Vec<u32>,
        mut trees: Vec<Tree>,
    ) -> Self {
        trees.truncate(weights.len());
        let trees = TreeSet::new(levels, n_classes.max(1), trees);
        Self { n_classes, weights, errors, trees, deciders: OnceLock::new() }
    }

    /// For each row, the say behind each class or the weighted median, among the members from
    /// `first` on. `decisions` has `n_rows` for one member after another.
    pub fn combine(&self, first: usize, decisions: &[f64], n_rows: usize, out: &mut [f64]) {
        let members = decisions.chunks_exact(n_rows).zip(&self.weights[first..]);
        if self.n_classes == 2 {
            let (mut against, mut behind) = (vec![0.0; n_rows], vec![0.0; n_rows]);
            for (decisions, say) in members {
                for ((against, behind), class) in against.iter_mut().zip(&mut behind).zip(decisions)
                {
                    (*against, *behind) = (*against + say * (1.0 - class), *behind + say * class);
                }
            }
            out.as_chunks_mut::<2>()
                .0
                .iter_mut()
                .enumerate()
                .for_each(|(row, out)| out.copy_from_slice(&[against[row], behind[row]]));
        } else if self.n_classes > 0 {
            for (decisions, say) in members {
                out.chunks_exact_mut(self.n_classes)
                    .zip(decisions)
                    .for_each(|(out, &class)| out[class as usize] += say);
            }
        } else {
            let scale = 2f64.powi(50) / self.weights.iter().sum::<f64>();
            let mut items = Vec::new();
            for (row, out) in out.iter_mut().enumerate() {
                items.clear();
                items.extend(
                    members
                        .clone()
                        .map(|(decisions, say)| (decisions[row], (say * scale) as u64 + 1)),
                );
                *out = weighted_quantile(&mut items, 0.5);
            }
        }
    }

    /// [`Self::combine`] over some of our trees.
    pub fn combined(
        &self,
        context: &Context,
        table: &Table,
        members: std::ops::Range<usize>,
    ) -> Result<Array2<f64>> {
        let deciders = self.deciders.get_or_init(|| {
            let decide = |tree: &Tree| Tree {
                values: tree.decisions(self.trees.width()),
                votes: Vec::new(),
                ..tree.clone()
            };
            TreeSet::new(
                self.trees.levels().to_vec(),
                1,
                self.trees.trees().iter().map(decide).collect(),
            )
        });
        let (first, start) = (members.start, vec![0.0; members.len()]);
        deciders.add_up(
            context,
            table,
            (members, &start),
            self.trees.width(),
            |decisions, n_rows, out| {
                self.combine(first, decisions, n_rows, out);
            },
        )
    }
}

impl Stored for AdaBoost {
    fn validate(&self) -> Result<()> {
        let count = self.weights.len();
        ensure!(
            count > 0
                && self.errors.len() == count
                && [0, count].contains(&self.trees.trees().len())
                && self.trees.width() == self.n_classes.max(1)
                && self
                    .trees
                    .trees()
                    .iter()
                    .all(|tree| tree.votes.is_empty() == (self.n_classes == 0))
                && self.weights.iter().all(|weight| weight.is_finite() && *weight > 0.0),
            Damaged,
            "its members do not match its weights"
        );
        self.trees.validate()
    }
}
