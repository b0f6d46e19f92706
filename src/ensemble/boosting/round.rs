//! One round of boosting: a tree for each output, added to the scores.

use std::sync::Mutex;

use super::binned::Panel;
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
use crate::data::samples::Samples;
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
    samples: &'a Samples<'a>,
    sharing: Sharing,
    search: Search<'a>,
    /// For each shard, one for each pack.
    panels: Vec<Vec<Panel>>,
    idle: Mutex<Vec<(Vec<Workspace>, Buffers)>>,
}

impl<'a> Rounds<'a> {
    pub fn new(
        context: &'a Context<'a>,
        params: &'a Params,
        layout: &'a Layout,
        training: &Scored<'a>,
        sharing: Sharing,
    ) -> Result<Self> {
        let samples = training.samples;
        let panels = context.map(&training.shards, samples.count() * layout.row_cost, |shard| {
            let cost = shard.columns.n_rows * layout.row_cost;
            context
                .map(&layout.packs, cost, |pack| Panel::new(context, layout, pack, &shard.columns))
        })?;
        let has_missing: Vec<bool> = (0..layout.features.len())
            .map(|feature| training.shards.iter().any(|shard| shard.columns.has_missing[feature]))
            .collect();
        let threads = if sharing == Sharing::Outputs { 1 } else { context.threads() };
        let search = Search::new(layout, &has_missing, threads);
        Ok(Self {
            context,
            params,
            layout,
            samples,
            sharing,
            search,
            panels,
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
            if params.subsample < 1.0 { self.samples.count() } else { 0 },
            |shard| {
                let stream =
                    |block: usize| stream(params.seed, &[BAG_STREAM, round as u64, block as u64]);
                Ok((params.subsample < 1.0)
                    .then(|| Bag::draw(shard.share, params.subsample, stream)))
            },
        )?;
        let work = training.scores.len()
            * (self.samples.count() * self.layout.row_cost + self.search.bytes_per_leaf());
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
                        samples: self.samples,
                        shard: &shards[index],
                        panels: &self.panels[index],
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
        let (context, params, weights) = (self.context, self.params, &self.samples.weights);
        let (n_rows, source, output) = (self.samples.count(), rows[0].source, rows[0].output);
        let totals = match source {
            // A row's log loss bounds its |g|, h and g², which saves a pass over the rows.
            Source::Loss(Loss::Logistic | Loss::Softmax { .. }) => {
                [(mean_loss + 1e-6).min(1.0) * weights.total; 3]
            }
            _ => ask(context, rows.iter_mut(), n_rows, |rows| Ok(rows.measure()))?.totals(),
        };
        if !totals.iter().all(|total| total.is_finite()) {
            return Err(diverged());
        }
        ensure!(
            totals[1] > 0.0 || totals[0] == 0.0,
            Invalid,
            "The loss function returned no positive Hessian. Return the gradient alone instead."
        );
        let scale = Scale::new(n_rows, [totals[0], totals[1], totals[2], weights.total]);
        let total = ask(context, rows.iter_mut(), n_rows, |rows| Ok(rows.plant(&scale)))?;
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
        let n_columns = self.samples.table.n_columns();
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
            shards: rows,
            buffers,
        }
        .grow(total)?;

        let Grown { splits, routes, leaves } = grown;
        // Covers are divided by, and a subsample or rounding can leave a leaf with no weight.
        let covers = match weights.are_equal() {
            true => leaves.iter().map(|leaf| scale.count(leaf.total).max(1) as f64).collect(),
            false => {
                let sums = ask(context, rows.iter(), n_rows, |rows| Ok(rows.leaf_weights()))?;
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
                tree.values =
                    context.map(residuals, 5 * n_rows, |mut it| Ok(loss.best_shift(&mut it.0)))?;
                true
            }
            Source::Given(custom, tracker) if tracker.needs_search() => {
                let mut members = ask(context, rows.iter(), n_rows, |rows| Ok(rows.leaf_rows()))?;
                members.iter_mut().for_each(|rows| rows.0.sort());
                tree.values = newton_steps();
                tracker.search_steps(custom, self.samples, &members, l2, &mut tree.values)?;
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
        let cost = 5 * scored.samples.count() * trees.len();
        let tasks = trees.iter().zip(&mut scored.scores).flat_map(|(tree, scores)| {
            scored.shards.iter().zip(scores).map(move |(shard, scores)| (tree, shard, scores))
        });
        self.context.map(tasks, cost, |((tree, routes), shard, scores)| {
            let mut partition = Partition::default();
            partition.reset(scores.len(), 0..scores.len() as u32);
            routes.iter().for_each(|route| partition.split(self.layout, &shard.columns, route));
            partition.add_values(&tree.values, scores);
            Ok(())
        })?;
        Ok(())
    }
}
