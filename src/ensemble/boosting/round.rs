//! One round of boosting: a tree for each output, added to the scores.

use std::sync::Mutex;

use super::cell::Scale;
use super::gain::Criterion;
use super::gradients::Source;
use super::grower::{Buffers, Grower, Grown};
use super::layout::Layout;
use super::monotone;
use super::params::Params;
use super::partition::{Partition, Route};
use super::rows::{Bag, TreeRows, Workspace};
use super::scores::Scored;
use super::search::Search;
use super::train::Prepared;
use crate::data::peers::Peers;
use crate::data::samples::Labels;
use crate::data::shard::ask;
use crate::error::{Error, Result, ensure};
use crate::loss::{Link, Loss};
use crate::runtime::Context;
use crate::runtime::random::stream;
use crate::tree::Tree;

const BAG_STREAM: u64 = 0;
const FEATURE_STREAM: u64 = 1;
/// The least Hessian of a leaf, as a share of a typical row's. It stops splits that would only
/// polish rows that are already fitted.
const MIN_CURVATURE: f64 = 1e-3;
/// Without this penalty, in typical rows, a model of a small table grows far too confident.
const AUTOMATIC_L2: f64 = 5.0;
/// Beyond this many rows the automatic penalty fades.
const SMALL_TABLE: f64 = 1000.0;

/// How the threads share a round. The model is the same whichever is chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sharing {
    /// Each thread grows whole trees, for different outputs.
    Outputs,
    /// Each thread takes some of the features.
    Features,
    /// Each thread takes one of this many shards.
    Rows(usize),
}

impl Sharing {
    pub fn choose(threads: usize, n_rows: usize, outputs: usize, layout: &Layout) -> Self {
        let is_wide = layout.row_cost >= 16 * threads;
        // Every shard clears and merges a histogram of its own, which takes enough rows to repay.
        let shards = n_rows / if is_wide { layout.n_bins().max(1 << 14) } else { 1024 };
        if outputs >= 2 * threads || (outputs > 1 && shards < 4 * threads) {
            Self::Outputs
        } else if is_wide && shards < threads {
            Self::Features
        } else {
            Self::Rows(shards.clamp(1, threads))
        }
    }

    pub fn arrange(self, context: &Context, layout: &mut Layout) {
        if self == Self::Features {
            layout.pack(context.threads());
        }
    }

    pub fn shards(self) -> usize {
        if let Self::Rows(shards) = self { shards } else { 1 }
    }
}

pub fn diverged() -> Error {
    Error::Invalid("Boosting diverged: the loss is no longer finite. Lower learning_rate.".into())
}

/// What stays the same from round to round.
pub struct Rounds<'a> {
    context: &'a Context<'a>,
    params: &'a Params,
    layout: &'a Layout,
    labels: &'a Labels<'a>,
    n_columns: usize,
    sharing: Sharing,
    peers: Peers<'a>,
    search: Search<'a>,
    idle: Mutex<Vec<(Vec<Workspace>, Buffers)>>,
}

impl<'a> Rounds<'a> {
    pub fn new(
        context: &'a Context<'a>,
        params: &'a Params,
        prepared: &Prepared<'a>,
        training: &Scored<'a>,
    ) -> Result<Self> {
        let Prepared { layout, sharing, peers, levels, .. } = *prepared;
        let has_missing =
            |feature: usize| training.shards.iter().any(|shard| shard.columns.has_missing[feature]);
        let mut votes: Vec<u64> =
            (0..layout.features.len()).map(|it| has_missing(it).into()).collect();
        peers.add(&mut votes)?;
        let has_missing: Vec<bool> = votes.into_iter().map(|count| count > 0).collect();
        let threads = if sharing == Sharing::Outputs { 1 } else { context.threads() };
        Ok(Self {
            context,
            params,
            layout,
            labels: training.labels,
            n_columns: levels.len(),
            sharing,
            peers,
            search: Search::new(layout, &has_missing, threads),
            idle: Mutex::default(),
        })
    }

    /// `mean_loss` is that of the training rows before the round.
    pub fn run(
        &self,
        round: usize,
        source: Source,
        mean_loss: f64,
        training: &mut Scored,
        validation: Option<&mut Scored>,
    ) -> Result<Vec<Tree>> {
        let (context, params, shards) = (self.context, self.params, &training.shards);
        let bags = context.map(
            shards,
            if params.subsample < 1.0 { self.labels.count() } else { 0 },
            |shard| {
                let first = (self.peers.rank as u64) << 32;
                let stream = |block: usize| {
                    stream(params.seed, &[BAG_STREAM, round as u64, first + block as u64])
                };
                Ok((params.subsample < 1.0)
                    .then(|| Bag::draw(shard.share, params.subsample, stream)))
            },
        )?;
        let work = training.scores.len()
            * (self.labels.count() * self.layout.row_cost + self.search.bytes_per_leaf());
        let cost = if self.sharing == Sharing::Outputs { work } else { 0 };
        let trees =
            context.map(training.scores.iter_mut().enumerate(), cost, |(output, scores)| {
                let idle = self.idle.lock().expect("never held across a panic").pop();
                let (mut workspaces, mut buffers) = idle.unwrap_or_else(|| {
                    let workspaces = shards
                        .iter()
                        .map(|shard| Workspace::new(self.layout, shard.columns.n_rows));
                    (workspaces.collect(), Buffers::new(&self.search))
                });
                let rows = scores.iter_mut().zip(&mut workspaces).enumerate().map(
                    |(index, (scores, work))| TreeRows {
                        layout: self.layout,
                        labels: self.labels,
                        shard: &shards[index],

                        bag: bags[index].as_ref(),
                        source,
                        output,
                        scores,
                        work,
                    },
                );
                let tree =
                    self.fit_tree(round, mean_loss, &mut rows.collect::<Vec<_>>(), &mut buffers);
                self.idle.lock().expect("never held across a panic").push((workspaces, buffers));
                tree
            })?;
        if let Some(validation) = validation {
            self.replay(&trees, validation)?;
        }
        Ok(trees.into_iter().map(|(tree, _)| tree).collect())
    }

    fn fit_tree(
        &self,
        round: usize,
        mean_loss: f64,
        rows: &mut [TreeRows],
        buffers: &mut Buffers,
    ) -> Result<(Tree, Vec<Route>)> {
        let (context, params, weights) = (self.context, self.params, &self.labels.weights);
        let (n_rows, source, output) = (self.labels.count(), rows[0].source, rows[0].output);
        let totals = match source {
            // A row's log loss bounds its |g|, h and g², which saves a pass over the rows.
            Source::Loss(Loss::Logistic | Loss::Softmax { .. }) => {
                [(mean_loss + 1e-6).min(1.0) * weights.total; 3]
            }
            _ => self
                .peers
                .sum(ask(context, rows.iter_mut(), n_rows, |rows| Ok(rows.measure()))?.totals())?,
        };
        if !totals.iter().all(|total| total.is_finite()) {
            return Err(diverged());
        }
        ensure!(
            totals[1] > 0.0 || totals[0] == 0.0,
            Invalid,
            "The loss function returned no positive Hessian. Return the gradient alone instead."
        );
        let scale = Scale::new(weights.n_rows, [totals[0], totals[1], totals[2], weights.total]);
        let mut total = ask(context, rows.iter_mut(), n_rows, |rows| Ok(rows.plant(&scale)))?;
        self.peers.add(std::slice::from_mut(&mut total))?;
        // The log loss has a unit of its own. Other Hessians are in the target's.
        let typical_hessian = match params.loss.link() {
            Link::Logit | Link::Softmax => 1.0,
            _ => totals[1] / weights.total,
        };
        // Limits are in units of the lightest row, so that they never drown out light rows.
        let one_row = typical_hessian * weights.lightest_row;
        let automatic_l2 =
            AUTOMATIC_L2 * (SMALL_TABLE * weights.lightest_row / weights.total).min(1.0) * one_row;
        let l2 = params.l2.map_or(automatic_l2, |l2| l2 / weights.unit);
        let criterion = Criterion {
            scale,
            l2: (l2 * scale.hessian).min(1e100),
            min_count: params.min_samples_leaf,
            min_curvature: MIN_CURVATURE * one_row * scale.hessian,
            is_bounded: params.monotone.iter().any(|&direction| direction != 0),
        };
        // Columns that cannot be split were dropped, so draw the same share of the rest.
        let n_columns = self.n_columns;
        let features_per_split =
            (params.max_features.min(n_columns) * self.layout.features.len()).div_ceil(n_columns);
        let grown = Grower {
            context,
            params,
            layout: self.layout,
            search: &self.search,
            criterion,
            features_per_split,
            random: stream(params.seed, &[FEATURE_STREAM, round as u64, output as u64]),
            peers: self.peers,
            buffers,
        }
        .grow(rows, total)?;

        let Grown { splits, routes, leaves } = grown;
        // Covers are divided by, and a subsample or rounding can leave a leaf with no weight.
        let covers = match weights.are_equal() {
            true => leaves.iter().map(|leaf| scale.count(leaf.total).max(1) as f64).collect(),
            false => {
                let mut sums = ask(context, rows.iter(), n_rows, |rows| Ok(rows.leaf_weights()))?;
                self.peers.add(&mut sums)?;
                sums.into_iter().map(|sum| weights.unfix(sum.max(1))).collect()
            }
        };
        let mut tree = Tree { splits, values: Vec::new(), covers, votes: Vec::new() };
        let newton_steps = || {
            let steps = leaves.iter().map(|leaf| match scale.curvature(leaf.total) {
                curvature if curvature < criterion.min_curvature => 0.0,
                _ => criterion.value(leaf.total, leaf.bounds) * (scale.hessian / scale.gradient),
            });
            steps.collect::<Vec<_>>()
        };
        let is_refitted = match source {
            Source::Loss(loss) if loss.needs_residuals() => {
                let residuals =
                    ask(context, rows.iter(), n_rows, |rows| Ok(rows.leaf_residuals()))?;
                let mut residuals: Vec<_> = residuals.into_iter().map(|it| it.0).collect();
                tree.values = loss.best_shifts(context, self.peers, &mut residuals)?;
                true
            }
            Source::Given(custom, tracker) if tracker.needs_search() => {
                let mut members = ask(context, rows.iter(), n_rows, |rows| Ok(rows.leaf_rows()))?;
                members.iter_mut().for_each(|rows| rows.0.sort());
                tree.values = newton_steps();
                tracker.search_steps(custom, self.labels, &members, l2, &mut tree.values)?;
                true
            }
            _ => {
                tree.values = newton_steps();
                false
            }
        };
        if is_refitted && criterion.is_bounded {
            monotone::enforce(&mut tree, &params.monotone);
        }
        tree.values
            .iter_mut()
            .for_each(|value| *value = params.loss.safe_step(*value) * params.learning_rate);
        ask(context, rows.iter_mut(), n_rows, |rows| {
            rows.add_tree(&routes, &tree.values);
            Ok(())
        })?;
        Ok((tree, routes))
    }

    /// Adds a round's trees to the scores of rows that they were not grown on.
    fn replay(&self, trees: &[(Tree, Vec<Route>)], scored: &mut Scored) -> Result<()> {
        let cost = 5 * scored.labels.count() * trees.len();
        let tasks = trees.iter().zip(&mut scored.scores).flat_map(|(tree, scores)| {
            scored.shards.iter().zip(scores).map(move |(shard, scores)| (tree, shard, scores))
        });
        self.context.map(tasks, cost, |((tree, routes), shard, scores)| {
            let mut partition = Partition::default();
            partition.reset(scores.len(), 0..scores.len() as u32);
            routes.iter().for_each(|route| partition.split(self.layout, shard, route));
            partition.add_values(&tree.values, scores);
            Ok(())
        })?;
        Ok(())
    }
}
