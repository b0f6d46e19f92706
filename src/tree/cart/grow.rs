//! Grows one tree, depth-first, or best-first if its leaves are limited.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use fearless_simd::Simd;
use rand::RngExt;

use super::node::{NodeRows, RowWeights, weight_where, x_ln_x};
use super::search::{Found, Searcher};
use super::{Criterion, Params, Ranked, prune};
use crate::data::bins::between;
use crate::data::ranks::{RankedColumn, Ranks};
use crate::error::Result;
use crate::math::partition::stable_split;
use crate::math::quantile::weighted_quantile;
use crate::math::simd::vectorized;
use crate::runtime::Context;
use crate::runtime::random::Generator;
use crate::tree::{Node, Split, Test, Tree};

/// Rows times features in a search that is worth sharing, and between checks for cancellation.
const LARGE_SEARCH: usize = 20_000;

/// A split that has already put its left rows before `middle`.
struct Proposal {
    feature: u32,
    test: Test,
    gain: f64,
    middle: usize,
}

struct Bud {
    rows: Range<usize>,
    depth: usize,
    /// The split above it, and its side.
    parent: Option<(usize, usize)>,
}

struct Grower<'a> {
    context: &'a Context<'a>,
    data: &'a Ranked<'a>,
    params: &'a Params,
    weights: RowWeights,
    random: Generator,
    /// Each node's rows lie together, in increasing order.
    rows: Vec<u32>,
    spare: Vec<u32>,
    features: Vec<u32>,
    node: NodeRows,
    searchers: Vec<Searcher>,
    unchecked_work: usize,
}

/// Grows a tree on the rows of positive weight, of which there must be one.
/// Its gains are falls in impurity, weighted by their node's share of the total weight.
pub fn grow(
    context: &Context,
    data: &Ranked,
    params: &Params,
    weights: Vec<f64>,
    random: Generator,
) -> Result<Tree> {
    let weights = RowWeights::new(weights);
    let mut rows = vec![0; weights.values.len() + 1];
    let mut count = 0;
    for (row, &weight) in (0..).zip(&weights.values) {
        rows[count] = row;
        count += usize::from(weight > 0.0);
    }
    rows.truncate(count);
    let has_lists = data.columns.iter().any(|column| matches!(column.ranks, Ranks::Listed { .. }));
    let mut grower = Grower {
        context,
        data,
        params,
        node: NodeRows::new(data, params, &weights, has_lists),
        weights,
        random,
        spare: vec![0; count],
        rows,
        features: (0..data.columns.len() as u32).collect(),
        searchers: (0..context.free_threads()).map(|_| Searcher::new(data.columns.len())).collect(),
        unchecked_work: 0,
    };
    let (mut splits, mut leaves) = grower.split_all()?;
    if params.ccp_alpha > 0.0 {
        (splits, leaves) = prune::prune(splits, &leaves, params.ccp_alpha);
    }
    splits.shrink_to_fit();
    Ok(grower.fill_leaves(splits, &leaves))
}

impl Grower<'_> {
    /// The splits, and where each leaf's rows lie.
    fn split_all(&mut self) -> Result<(Vec<Split>, Vec<Range<usize>>)> {
        let (mut splits, mut leaves) = (Vec::<Split>::new(), Vec::new());
        let mut unseen = vec![Bud { rows: 0..self.rows.len(), depth: 0, parent: None }];
        let (mut waiting, mut queue) = (Vec::new(), BinaryHeap::new());
        loop {
            let has_room = splits.len() + 1 < self.params.max_leaves;
            let (bud, proposal) = if let Some(bud) = unseen.pop() {
                match if has_room { self.propose(&bud)? } else { None } {
                    Some(proposal) if self.params.max_leaves < usize::MAX => {
                        queue.push((proposal.gain.to_bits(), Reverse(waiting.len())));
                        waiting.push(Some((bud, proposal)));
                        continue;
                    }
                    proposal => (bud, proposal),
                }
            } else if let Some((bud, proposal)) =
                queue.pop().and_then(|(_, Reverse(at))| waiting[at].take())
            {
                (bud, has_room.then_some(proposal))
            } else {
                return Ok((splits, leaves));
            };
            let node = if let Some(Proposal { feature, test, gain, middle }) = proposal {
                let (index, depth) = (splits.len(), bud.depth + 1);
                unseen.push(Bud { rows: middle..bud.rows.end, depth, parent: Some((index, 1)) });
                unseen.push(Bud { rows: bud.rows.start..middle, depth, parent: Some((index, 0)) });
                splits.push(Split { feature, test, children: [Node::Leaf(0); 2], gain });
                Node::Split(index as u32)
            } else {
                leaves.push(bud.rows);
                Node::Leaf(leaves.len() as u32 - 1)
            };
            if let Some((above, side)) = bud.parent {
                splits[above].children[side] = node;
            }
        }
    }

    fn propose(&mut self, bud: &Bud) -> Result<Option<Proposal>> {
        let (params, count) = (self.params, bud.rows.len());
        if bud.depth >= params.max_depth
            || count < params.min_samples_split
            || count / 2 < params.min_samples_leaf
            || !vectorized!(_ => self.node.load(self.data, params.criterion, &self.weights, &self.rows[bud.rows.clone()]))
            || self.node.weight * self.weights.unit < params.min_split_weight
        {
            return Ok(None);
        }
        self.node.span = (bud.rows.start as u32, bud.rows.end as u32);
        let Some(winner) = self.search(bud.rows.clone())? else { return Ok(None) };
        let found = self.searchers[winner].found.expect("the winner found a split");
        let is_noise = found.gain < 2.0 * self.node.least_gain;
        let gain = if is_noise { 0.0 } else { found.gain * self.node.gain_unit };
        // Gains are rounded to 24 bits.
        if gain * (1.0 + 1e-7) < params.min_decrease {
            return Ok(None);
        }
        let (test, n_left) =
            vectorized!(simd => self.divide(simd, bud.rows.clone(), winner, found));
        Ok(Some(Proposal {
            feature: found.feature as u32,
            test,
            gain,
            middle: bud.rows.start + n_left,
        }))
    }

    /// Draws features and searches them. Returns the searcher that holds the best split.
    fn search(&mut self, range: Range<usize>) -> Result<Option<usize>> {
        let Self { context, data, params, node, searchers, features, random, .. } = self;
        let (rows, criterion, n_features) = (&self.rows[range], params.criterion, features.len());
        let mut drawn = 0..params.max_features.min(n_features);
        let shuffles = params.shuffles || drawn.end < n_features;
        loop {
            for place in drawn.clone().filter(|_| shuffles) {
                features.swap(place, random.random_range(place as u32..n_features as u32) as usize);
            }
            let (chosen, work) = (&features[drawn.clone()], drawn.len() * rows.len());
            self.unchecked_work += work;
            if self.unchecked_work > LARGE_SEARCH {
                self.unchecked_work = 0;
                context.check()?;
            }
            let mut used = 1;
            if criterion == Criterion::GainRatio {
                search_by_ratio(&mut searchers[0], node, data, rows, chosen);
            } else if work < LARGE_SEARCH {
                searchers[0].start(rows.len());
                searchers[0].search(criterion, node, data, rows, chosen);
            } else {
                let shares = chosen.chunks(chosen.len().div_ceil(searchers.len()));
                used = shares.len();
                context.map(searchers.iter_mut().zip(shares), 2 * work, |(searcher, share)| {
                    searcher.start(rows.len());
                    share.chunks(1 + 50 * LARGE_SEARCH / rows.len()).try_for_each(|features| {
                        searcher.search(criterion, node, data, rows, features);
                        context.check()
                    })
                })?;
            }
            if drawn.end == n_features || searchers[..used].iter().any(|it| it.has_varied) {
                let gains = (0..used)
                    .filter_map(|at| Some((searchers[at].found?.gain.to_bits(), Reverse(at))));
                return Ok(gains.max().map(|(_, Reverse(at))| at));
            }
            drawn = drawn.end..drawn.end + 1;
        }
    }

    /// Moves the node's left rows to the front. Returns the test that sends them left, and their count.
    #[inline(always)]
    fn divide<S: Simd>(
        &mut self,
        simd: S,
        range: Range<usize>,
        winner: usize,
        found: Found,
    ) -> (Test, usize) {
        let (rows, column) = (&mut self.rows[range], &self.data.columns[found.feature]);
        let best = &self.searchers[winner].best;
        let (ranks, groups, missing) =
            (&best.ranks[..rows.len()], &best.groups[..rows.len()], column.missing());
        // One past the greatest rank on the left that is not missing, and the least on the right.
        let (mut left_end, mut right_start, mut missing_sides) = (0, missing, 0);
        for (&rank, &group) in ranks.iter().zip(groups) {
            let left = u32::from(group <= found.last_left);
            left_end =
                left_end.max((rank + 1) & (left & u32::from(rank != missing)).wrapping_neg());
            right_start = right_start.min(rank | left.wrapping_neg());
            missing_sides |= u32::from(rank == missing) << left;
        }
        let left_weight =
            weight_where(self.node.layer(0), groups, |group| group <= found.last_left);
        // Values that are missing only at prediction follow the heavier side.
        let missing_left = if missing_sides == 0 {
            2.0 * left_weight > self.node.weight
        } else {
            missing_sides == 2
        };
        // A category set, or the values that are present, always go left.
        let swaps = if column.is_categorical { missing_left } else { left_end == 0 };
        let goes_left = |group: u32| (group <= found.last_left) != swaps;
        let test = if column.is_categorical {
            let left = ranks.iter().zip(groups).filter(|(_, group)| goes_left(**group));
            Test::Among(levels_of(column, left.map(|(&rank, _)| rank)))
        } else if swaps || right_start == missing {
            Test::AtMost { threshold: f64::MAX, missing_left: false }
        } else {
            let threshold =
                between(column.values[left_end as usize - 1], column.values[right_start as usize]);
            Test::AtMost { threshold, missing_left }
        };
        let n_left =
            stable_split(simd, rows, &mut self.spare, |place, _| goes_left(groups[place]).into());
        (test, n_left)
    }

    fn fill_leaves(&self, splits: Vec<Split>, leaves: &[Range<usize>]) -> Tree {
        let (width, targets) = (self.data.width, self.data.samples.targets);
        let weight = |row: u32| self.weights.values[row as usize];
        let mut tree = Tree {
            splits,
            values: Vec::new(),
            covers: Vec::with_capacity(leaves.len()),
            votes: Vec::new(),
        };
        for rows in leaves.iter().map(|leaf| &self.rows[leaf.clone()]) {
            let total: f64 = rows.iter().map(|&row| weight(row)).sum();
            tree.covers.push(total * self.weights.unit);
            if self.params.criterion.classifies() {
                let (first, start) = (targets[rows[0] as usize], tree.values.len());
                if rows.iter().all(|&row| targets[row as usize] == first) {
                    tree.votes.push(first as u32);
                    continue;
                }
                tree.votes.push((width + start / width) as u32);
                tree.values.resize(start + width, 0.0);
                let shares = &mut tree.values[start..];
                rows.iter().for_each(|&row| shares[targets[row as usize] as usize] += weight(row));
                shares.iter_mut().for_each(|share| *share /= total);
                continue;
            }
            for output in 0..width {
                let target = |row: u32| targets[row as usize * width + output];
                tree.values.push(if self.params.criterion == Criterion::AbsoluteError {
                    let mut items: Vec<_> =
                        rows.iter().map(|&row| (target(row), weight(row) as u64)).collect();
                    weighted_quantile(&mut items, 0.5)
                } else {
                    let first = target(rows[0]);
                    first
                        + rows.iter().map(|&row| weight(row) * (target(row) - first)).sum::<f64>()
                            / total
                });
            }
        }
        tree.values.shrink_to_fit();
        tree.votes.shrink_to_fit();
        tree
    }
}

/// The distinct levels with these ranks, in order.
fn levels_of(column: &RankedColumn, ranks: impl Iterator<Item = u32>) -> Box<[u32]> {
    let mut ranks: Vec<u32> = ranks.collect();
    ranks.sort_unstable();
    ranks.dedup();
    ranks.iter().map(|&rank| column.values[rank as usize] as u32).collect()
}

/// Leaves in `searcher` the split that [`Criterion::GainRatio`] chooses.
fn search_by_ratio(
    searcher: &mut Searcher,
    node: &NodeRows,
    data: &Ranked,
    rows: &[u32],
    features: &[u32],
) {
    let (mut offers, mut has_varied) = (Vec::new(), false);
    let search = |searcher: &mut Searcher, feature: u32| {
        searcher.start(rows.len());
        searcher.search(Criterion::Entropy, node, data, rows, &[feature]);
    };
    for &feature in features {
        search(searcher, feature);
        has_varied |= searcher.has_varied;
        if let Some(found) = searcher.found {
            let left = weight_where(node.layer(0), &searcher.best.groups, |group| {
                group <= found.last_left
            });
            let split_entropy =
                -x_ln_x(left / node.weight) - x_ln_x((node.weight - left) / node.weight);
            offers.push((feature, found.gain, (found.gain / split_entropy) as f32));
        }
    }
    let average = offers.iter().map(|offer| offer.1).sum::<f64>() / offers.len() as f64;
    let eligible = offers.into_iter().filter(|offer| offer.1 >= average * (1.0 - 1e-9));
    if let Some((feature, ..)) =
        eligible.reduce(|best, next| if next.2 > best.2 { next } else { best })
    {
        search(searcher, feature);
    }
    searcher.has_varied = has_varied;
}
