//! Grows one tree, always splitting the leaf that gains most.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::cell::{Cell, Spread};
use super::gain::{Criterion, Leaf};
use super::layout::{Feature, Layout};
use super::params::Params;
use super::partition::Route;
use super::search::{Candidate, Cut, Request, Scratch, Search, Sums};
use crate::data::bins::Rule;
use crate::data::peers::Peers;
use crate::error::Result;
use crate::runtime::Context;
use crate::runtime::random::Generator;
use crate::tree::{Node, Split, Test};

/// Leaves that await a split keep their sums in this much memory, or in as much as the binned rows
/// take. Past that, the least promising are rebuilt from their rows.
const SUMS_BUDGET: usize = 16 << 20;

/// All that the grower knows of the rows. Answers from several shards add up exactly.
pub trait TreeShard: Send {
    /// Applies a batch of splits, in order.
    fn split(&mut self, routes: &[Route]);
    /// The histogram of a leaf, and its spread if any feature is categorical.
    fn summarise(&mut self, context: &Context, leaf: usize) -> Result<(&[Cell], Spread)>;
}

/// Memory that one tree hands to the next.
pub struct Buffers {
    sums: Vec<Sums>,
    scratch: Vec<Scratch>,
}

impl Buffers {
    pub fn new(search: &Search) -> Self {
        Self { sums: Vec::new(), scratch: search.new_scratch() }
    }
}

/// A tree whose leaves have no values yet. The shards' leaves are numbered as these are.
pub struct Grown {
    pub splits: Vec<Split>,
    pub routes: Vec<Route>,
    pub leaves: Vec<Leaf>,
}

struct Bud {
    depth: usize,
    /// The split above it, and its side.
    parent: Option<(usize, usize)>,
    best: Option<Candidate>,
    sums: Option<Sums>,
}

/// Orders leaves by gain, and the older first among equals.
type Priority = (u64, Reverse<usize>);

/// A leaf whose best split is to be found from its rows, and any sibling whose best split then
/// follows by subtraction from their parent's sums and spread.
struct Exam {
    leaf: usize,
    sibling: Option<(usize, Sums, Spread)>,
}

pub struct Grower<'a> {
    pub context: &'a Context<'a>,
    pub params: &'a Params,
    pub layout: &'a Layout,
    pub search: &'a Search<'a>,
    pub criterion: Criterion,
    /// How many features each leaf draws to choose from.
    pub features_per_split: usize,
    pub random: Generator,
    pub peers: Peers<'a>,
    pub buffers: &'a mut Buffers,
}

struct State {
    grown: Grown,
    buds: Vec<Bud>,
    open: BTreeSet<Priority>,
    /// The open leaves that hold their sums.
    holding: BTreeSet<Priority>,
    /// How many of the routes the shards have seen, and the rows that the others will move.
    applied: usize,
    unmoved_rows: usize,
}

impl Grower<'_> {
    pub fn grow(&mut self, shards: &mut [impl TreeShard], total: Cell) -> Result<Grown> {
        let mut state = State {
            grown: Grown {
                splits: Vec::new(),
                routes: Vec::new(),
                leaves: vec![Leaf::root(total, 0)],
            },
            buds: vec![Bud { depth: 0, parent: None, best: None, sums: None }],
            open: BTreeSet::new(),
            holding: BTreeSet::new(),
            applied: 0,
            unmoved_rows: 0,
        };
        let budget = SUMS_BUDGET.max(2 * self.criterion.scale.count(total) * self.layout.row_cost);
        let affordable = (budget / self.search.bytes_per_leaf()).max(4);
        let (mut exams, mut divided) = (Vec::new(), Vec::new());
        if self.may_split(&state, 0) {
            self.examine(&mut state, shards, [Exam { leaf: 0, sibling: None }])?;
        }
        while state.buds.len() < self.params.max_leaves && !state.open.is_empty() {
            for _ in 0..self.splits_at_once(&state) {
                let priority @ (_, Reverse(left)) = state.open.pop_last().expect("enough are open");
                state.holding.remove(&priority);
                let parent = (state.buds[left].sums.take(), state.grown.leaves[left].spread);
                divided.push((left, self.divide(&mut state, left), parent));
            }
            for (left, right, parent) in divided.drain(..) {
                let count =
                    |leaf: usize| self.criterion.scale.count(state.grown.leaves[leaf].total);
                let (small, large) =
                    if count(left) <= count(right) { (left, right) } else { (right, left) };
                match parent {
                    (Some(sums), spread) if self.may_split(&state, large) => {
                        exams.push(Exam { leaf: small, sibling: Some((large, sums, spread)) });
                    }
                    (sums, _) => {
                        self.buffers.sums.extend(sums);
                        let leaves =
                            [small, large].into_iter().filter(|&it| self.may_split(&state, it));
                        exams.extend(leaves.map(|leaf| Exam { leaf, sibling: None }));
                    }
                }
            }
            self.examine(&mut state, shards, exams.drain(..))?;
            // With r splits to go, only the r best leaves can be chosen.
            while state.holding.len() > affordable.min(self.params.max_leaves - state.buds.len())
                && let Some((_, Reverse(leaf))) = state.holding.pop_first()
            {
                self.buffers.sums.extend(state.buds[leaf].sums.take());
            }
        }
        let routes = &state.grown.routes[state.applied..];
        self.context.map(shards, state.unmoved_rows, |shard| {
            shard.split(routes);
            Ok(())
        })?;
        Ok(state.grown)
    }

    /// Peers pay for each exchange, so they split the better half of the open leaves together, but
    /// leave half of the remaining splits for those leaves' children.
    fn splits_at_once(&self, state: &State) -> usize {
        let remaining = self.params.max_leaves - state.buds.len();
        if self.peers.is_alone() { 1 } else { state.open.len().min(remaining).div_ceil(2) }
    }

    fn may_split(&self, state: &State, leaf: usize) -> bool {
        let count = self.criterion.scale.count(state.grown.leaves[leaf].total);
        state.buds.len() < self.params.max_leaves
            && state.buds[leaf].depth < self.params.max_depth
            && count >= self.params.min_samples_split
            && count / 2 >= self.params.min_samples_leaf
    }

    /// Each shard's histogram of a leaf, and its spread.
    fn summarise<'s>(
        &self,
        state: &mut State,
        shards: &'s mut [impl TreeShard],
        leaf: usize,
    ) -> Result<(Vec<&'s [Cell]>, Spread)> {
        let cost = std::mem::take(&mut state.unmoved_rows)
            + self.criterion.scale.count(state.grown.leaves[leaf].total) * self.layout.row_cost / 3;
        let (context, routes) = (self.context, &state.grown.routes[state.applied..]);
        // Each shard is in one core's cache, so even a small step is better taken there.
        let answers = context.map(shards, 8 * cost, |shard| {
            shard.split(routes);
            shard.summarise(context, leaf)
        })?;
        state.applied = state.grown.routes.len();
        Ok((answers.iter().map(|it| it.0).collect(), answers.iter().map(|it| it.1).sum()))
    }

    fn examine(
        &mut self,
        state: &mut State,
        shards: &mut [impl TreeShard],
        exams: impl IntoIterator<Item = Exam>,
    ) -> Result<()> {
        if self.peers.is_alone() {
            return exams.into_iter().try_for_each(|exam| {
                let (histograms, spread) = self.summarise(state, shards, exam.leaf)?;
                self.search_splits(state, exam, &histograms, spread)
            });
        }
        // One message holds the cells in use of every leaf, each followed by its spread.
        let (exams, layout) = (exams.into_iter().collect::<Vec<_>>(), self.layout);
        let used = || layout.features.iter().flat_map(Feature::cells);
        let mut message = Vec::with_capacity(exams.len() * (layout.n_bins() + 1));
        for exam in &exams {
            let (histograms, spread) = self.summarise(state, shards, exam.leaf)?;
            message.extend(
                used().map(|at| histograms.iter().fold(Cell::default(), |sum, it| sum + it[at])),
            );
            message.push(Cell { gradient: 0, mass: spread });
        }
        self.peers.add(&mut message)?;
        let mut histogram = vec![Cell::default(); layout.n_cells];
        for (exam, cells) in exams.into_iter().zip(message.chunks_exact(layout.n_bins() + 1)) {
            used().zip(cells).for_each(|(at, &cell)| histogram[at] = cell);
            self.search_splits(state, exam, &[&histogram], cells[cells.len() - 1].mass)?;
        }
        Ok(())
    }

    fn search_splits(
        &mut self,
        state: &mut State,
        Exam { leaf, mut sibling }: Exam,
        histograms: &[&[Cell]],
        spread: Spread,
    ) -> Result<()> {
        let leaves = [Some(leaf), sibling.as_ref().map(|sibling| sibling.0)];
        let leaves = leaves.map(|leaf| leaf.filter(|&leaf| self.may_split(state, leaf)));
        let allowed = leaves.map(|leaf| leaf.map(|_| self.draw_features()));
        let (context, total) = (self.context, state.grown.leaves[leaf].total);
        state.grown.leaves[leaf].spread = spread;
        if let Some((sibling, _, parent_spread)) = sibling {
            state.grown.leaves[sibling].spread = parent_spread - spread;
        }
        let mut sums = self.buffers.sums.pop().unwrap_or_else(|| self.search.new_sums());
        let requests = [0, 1].map(|side| {
            Some(Request {
                leaf: state.grown.leaves[leaves[side]?],
                allowed: allowed[side].as_ref()?,
            })
        });
        let both = (&mut sums, sibling.as_mut().map(|sibling| &mut sibling.1));
        let scratch = &mut self.buffers.scratch;
        let found = self.search.run(
            context,
            &self.criterion,
            histograms,
            total,
            both,
            requests,
            scratch,
        )?;
        let all_sums = [Some(sums), sibling.map(|sibling| sibling.1)];
        for ((leaf, best), sums) in leaves.into_iter().zip(found).zip(all_sums) {
            let Some((leaf, best)) = leaf.zip(best) else {
                self.buffers.sums.extend(sums);
                continue;
            };
            let priority = (best.gain.to_bits(), Reverse(leaf));
            state.open.insert(priority);
            state.holding.insert(priority);
            (state.buds[leaf].best, state.buds[leaf].sums) = (Some(best), sums);
        }
        Ok(())
    }

    fn draw_features(&mut self) -> Vec<bool> {
        let count = self.layout.features.len();
        if self.features_per_split >= count {
            return Vec::new();
        }
        let mut allowed = vec![false; count];
        let drawn = rand::seq::index::sample(&mut self.random, count, self.features_per_split);
        drawn.into_iter().for_each(|feature| allowed[feature] = true);
        allowed
    }

    /// Records the best split of `leaf`, which becomes the left child, and returns the right one.
    fn divide(&self, state: &mut State, leaf: usize) -> usize {
        let (Grown { splits, routes, leaves }, buds) = (&mut state.grown, &mut state.buds);
        let best = buds[leaf].best.take().expect("an open leaf has a split");
        let (feature, index, right) =
            (&self.layout.features[best.feature], splits.len(), leaves.len());
        if let Some((above, side)) = buds[leaf].parent {
            splits[above].children[side] = Node::Split(index as u32);
        }
        let (test, goes_left) = describe(feature, best.cut);
        let scale = &self.criterion.scale;
        splits.push(Split {
            feature: feature.column as u32,
            test,
            children: [leaf, right].map(|leaf| Node::Leaf(leaf as u32)),
            gain: best.gain * (scale.hessian / scale.gradient) / scale.gradient,
        });
        routes.push(Route { leaf, feature: best.feature, goes_left });

        let parent = leaves[leaf];
        state.unmoved_rows += scale.count(parent.total);
        let totals = [best.left, parent.total - best.left];
        let values = totals.map(|total| self.criterion.value(total, parent.bounds));
        let bounds = super::monotone::divide_bounds(parent.bounds, feature.monotone, values);
        leaves[leaf] = Leaf { total: totals[0], spread: 0, bounds: bounds[0] };
        leaves.push(Leaf { total: totals[1], spread: 0, bounds: bounds[1] });
        let depth = buds[leaf].depth + 1;
        let bud = |side| Bud { depth, parent: Some((index, side)), best: None, sums: None };
        buds[leaf] = bud(0);
        buds.push(bud(1));
        right
    }
}

/// A cut as a test on values, and as a side for each bin.
fn describe(feature: &Feature, cut: Cut) -> (Test, Vec<u8>) {
    let mut goes_left = vec![0; feature.cells().len().max(256)];
    let test = match (cut, &feature.bins.rule) {
        (Cut::Below { bin, missing_left }, Rule::Numeric { thresholds, .. }) => {
            goes_left[..=bin].fill(1);
            goes_left[feature.bins.missing()] = missing_left.into();
            Test::AtMost {
                threshold: thresholds.get(bin).copied().unwrap_or(f64::MAX),
                missing_left,
            }
        }
        (Cut::Among(bins), Rule::Categorical { levels, .. }) => {
            bins.into_iter().for_each(|bin| goes_left[bin as usize] = 1);
            Test::Among(
                levels.iter().zip(&goes_left).filter(|it| *it.1 == 1).map(|it| *it.0).collect(),
            )
        }
        _ => unreachable!("a cut is of its feature's kind"),
    };
    (test, goes_left)
}
