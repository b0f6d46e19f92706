//! Grows one tree, always splitting the leaf that gains most.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::cell::{Cell, Spread};
use super::gain::{Criterion, Leaf};
use super::layout::{Feature, Layout};
use super::params::Params;
use super::partition::{Part, Route};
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
/// Adding this many values to a histogram takes about as long as a few round trips between peers.
const TRIP_WORK: usize = 16 << 20;

/// All that the grower knows of the rows. Answers from several shards add up exactly.
pub trait TreeShard: Send {
    /// Applies a batch of splits, in order.
    fn split(&mut self, routes: &[Route]);
    /// The histogram of some rows, and their spread if any feature is categorical.
    fn summarise(&mut self, context: &Context, part: Part) -> Result<(&[Cell], Spread)>;
}

/// Memory that one tree hands to the next.
pub struct Buffers {
    sums: Vec<Sums>,
    scratch: Vec<Scratch>,
    /// For messages among peers. Dask makes the allocator return freed memory at once.
    message: Vec<Cell>,
    merged: Vec<Cell>,
    summaries: Vec<Vec<Cell>>,
}

impl Buffers {
    pub fn new(search: &Search) -> Self {
        let (sums, message, merged, summaries) = Default::default();
        Self { sums, scratch: search.new_scratch(), message, merged, summaries }
    }
}

/// A tree whose leaves have no values yet. The shards' leaves are numbered as these are.
pub struct Grown {
    pub splits: Vec<Split>,
    pub routes: Vec<Route>,
    pub leaves: Vec<Leaf>,
}

#[derive(Default)]
struct Bud {
    depth: usize,
    /// The split above it, and its side.
    parent: Option<(usize, usize)>,
    best: Option<Candidate>,
    sums: Option<Sums>,
    /// Among peers: its cells in use followed by its spread, if they came before it was made,
    summary: Option<Vec<Cell>>,
    /// and the same for the smaller side of its best split.
    foreseen: Option<Vec<Cell>>,
}

/// Orders leaves by gain, and the older first among equals.
type Priority = (u64, Reverse<usize>);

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
            buds: vec![Bud::default()],
            open: BTreeSet::new(),
            holding: BTreeSet::new(),
            applied: 0,
            unmoved_rows: 0,
        };
        let budget = SUMS_BUDGET.max(2 * self.criterion.scale.count(total) * self.layout.row_cost);
        let affordable = (budget / self.search.bytes_per_leaf()).max(4);
        if self.may_split(&state, 0) {
            self.examine(&mut state, shards, 0, None)?;
        }
        while state.buds.len() < self.params.max_leaves
            && let Some(priority @ (_, Reverse(left))) = state.open.pop_last()
        {
            state.holding.remove(&priority);
            let parent = (state.buds[left].sums.take(), state.grown.leaves[left].spread);
            let foreseen = state.buds[left].foreseen.take();
            let right = self.divide(&mut state, left);
            let count = |leaf: usize| self.criterion.scale.count(state.grown.leaves[leaf].total);
            let (small, large) =
                if count(left) <= count(right) { (left, right) } else { (right, left) };
            state.buds[small].summary = foreseen;
            match parent {
                (Some(sums), spread) if self.may_split(&state, large) => {
                    self.examine(&mut state, shards, small, Some((large, sums, spread)))?;
                }
                (sums, _) => {
                    self.buffers.sums.extend(sums);
                    for leaf in [small, large] {
                        if self.may_split(&state, leaf) {
                            self.examine(&mut state, shards, leaf, None)?;
                        }
                    }
                }
            }
            // With r splits to go, only the r best leaves can be chosen.
            while state.holding.len() > affordable.min(self.params.max_leaves - state.buds.len())
                && let Some((_, Reverse(leaf))) = state.holding.pop_first()
            {
                self.buffers.sums.extend(state.buds[leaf].sums.take());
            }
        }
        self.buffers.summaries.extend(state.buds.iter_mut().filter_map(|it| it.foreseen.take()));
        let routes = &state.grown.routes[state.applied..];
        self.context.map(shards, state.unmoved_rows, |shard| {
            shard.split(routes);
            Ok(())
        })?;
        Ok(state.grown)
    }

    fn may_split(&self, state: &State, leaf: usize) -> bool {
        let count = self.criterion.scale.count(state.grown.leaves[leaf].total);
        state.buds.len() < self.params.max_leaves
            && state.buds[leaf].depth < self.params.max_depth
            && count >= self.params.min_samples_split
            && count / 2 >= self.params.min_samples_leaf
    }

    /// Each shard's histogram of some rows, and their spread.
    fn summarise<'s>(
        &self,
        state: &mut State,
        shards: &'s mut [impl TreeShard],
        part: Part,
    ) -> Result<(Vec<&'s [Cell]>, Spread)> {
        let (Part::Leaf(leaf) | Part::Side(&Route { leaf, .. }, _)) = part;
        let cost = std::mem::take(&mut state.unmoved_rows)
            + self.criterion.scale.count(state.grown.leaves[leaf].total) * self.layout.row_cost / 3;
        let (context, routes) = (self.context, &state.grown.routes[state.applied..]);
        // Each shard is in one core's cache, so even a small step is better taken there.
        let answers = context.map(shards, 8 * cost, |shard| {
            shard.split(routes);
            shard.summarise(context, part)
        })?;
        state.applied = state.grown.routes.len();
        Ok((answers.iter().map(|it| it.0).collect(), answers.iter().map(|it| it.1).sum()))
    }

    /// The open leaves whose splits are likely to come, with the side of each that has fewer rows.
    /// Asking for those sides now saves a round trip each, at the risk of work that is not needed.
    fn likely_splits(&self, state: &State) -> Vec<(Route, bool)> {
        let (scale, remaining) = (&self.criterion.scale, self.params.max_leaves - state.buds.len());
        let foresee = |&(_, Reverse(leaf)): &Priority| {
            let bud = &state.buds[leaf];
            let best = bud.best.as_ref().filter(|_| bud.foreseen.is_none())?;
            let counts =
                [best.left, state.grown.leaves[leaf].total - best.left].map(|it| scale.count(it));
            let work = counts[0].min(counts[1]) * self.layout.row_cost / self.peers.count;
            (bud.depth + 1 < self.params.max_depth && work < TRIP_WORK).then(|| {
                let goes_left = describe(&self.layout.features[best.feature], best.cut.clone()).1;
                (Route { leaf, feature: best.feature, goes_left }, counts[0] <= counts[1])
            })
        };
        state.open.iter().rev().take(remaining * 2 / 3).filter_map(foresee).collect()
    }

    /// A leaf's summary over all peers. It brings those of some leaves that do not exist yet.
    fn exchange(
        &mut self,
        state: &mut State,
        shards: &mut [impl TreeShard],
        leaf: usize,
    ) -> Result<Vec<Cell>> {
        let (likely, size) = (self.likely_splits(state), self.layout.n_bins() + 1);
        let mut message = std::mem::take(&mut self.buffers.message);
        message.clear();
        let mut append = |(histograms, spread): (Vec<&[Cell]>, Spread)| {
            let sum = |at: usize| histograms.iter().fold(Cell::default(), |sum, it| sum + it[at]);
            message.extend(self.layout.used_cells().map(sum));
            message.push(Cell { gradient: 0, mass: spread });
        };
        append(self.summarise(state, shards, Part::Leaf(leaf))?);
        for (route, is_left) in &likely {
            append(self.summarise(state, shards, Part::Side(route, *is_left))?);
        }
        self.peers.add(&mut message)?;
        let mut summaries = message.chunks_exact(size).map(|cells| {
            let mut summary = self.buffers.summaries.pop().unwrap_or_default();
            cells.clone_into(&mut summary);
            summary
        });
        let own = summaries.next().expect("the leaf's own comes first");
        for ((route, _), summary) in likely.iter().zip(summaries) {
            state.buds[route.leaf].foreseen = Some(summary);
        }
        self.buffers.message = message;
        Ok(own)
    }

    /// Finds the best split of `leaf` from its rows, and that of a sibling by subtraction from the
    /// parent's sums and spread.
    fn examine(
        &mut self,
        state: &mut State,
        shards: &mut [impl TreeShard],
        leaf: usize,
        mut sibling: Option<(usize, Sums, Spread)>,
    ) -> Result<()> {
        let mut merged = std::mem::take(&mut self.buffers.merged);
        let (histograms, spread) = if self.peers.is_alone() {
            self.summarise(state, shards, Part::Leaf(leaf))?
        } else {
            let known = state.buds[leaf].summary.take();
            let cells = known.map_or_else(|| self.exchange(state, shards, leaf), Ok)?;
            merged.resize(self.layout.n_cells, Cell::default());
            self.layout.used_cells().zip(&cells).for_each(|(at, &cell)| merged[at] = cell);
            let spread = cells[cells.len() - 1].mass;
            self.buffers.summaries.push(cells);
            (vec![&merged[..]], spread)
        };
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
            &histograms,
            total,
            both,
            requests,
            scratch,
        )?;
        self.buffers.merged = merged;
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
        let bud = |side| Bud { depth, parent: Some((index, side)), ..Bud::default() };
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
