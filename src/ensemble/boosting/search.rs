//! Finds a leaf's best split from its histograms.
//!
//! A leaf keeps [`Sums`]: the left side of every numeric candidate, and the cell of every category.
//! These are linear in the rows, so the larger child's are its parent's minus its sibling's, and all
//! numeric candidates are scored in one flat pass.

use std::ops::Range;

use super::categories::{LevelSorter, Noise};
use super::cell::Cell;
use super::gain::{Criterion, Leaf, PADDING};
use super::layout::{Feature, Layout, Store};
use crate::error::Result;
use crate::math::simd::{prefetch, vectorized};
use crate::runtime::Context;

/// Sums in one task, few enough to stay in cache between the passes over them.
const SPAN_SUMS: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub enum Cut {
    /// Bins up to and including `bin` go left.
    Below { bin: usize, missing_left: bool },
    /// These bins go left.
    Among(Vec<u16>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub gain: f64,
    pub feature: usize,
    pub cut: Cut,
    pub left: Cell,
}

fn better(a: Option<Candidate>, b: Option<Candidate>) -> Option<Candidate> {
    match (a, b) {
        (Some(a), Some(b)) => {
            let second = b.gain > a.gain || (b.gain == a.gain && b.feature < a.feature);
            Some(if second { b } else { a })
        }
        (a, b) => a.or(b),
    }
}

/// One feature's place in its span's sums.
///
/// With B bins there are B - 1 numeric candidates. If values are missing there is one more that
/// sets them apart, and then B - 1 that send them left.
struct Run {
    feature: usize,
    sums: Range<usize>,
}

/// Features that are searched as one task. The numeric sums come first.
#[derive(Default)]
struct Span {
    numeric: Vec<Run>,
    categorical: Vec<Run>,
    n_sums: usize,
}

/// A leaf's sums, for each span.
pub struct Sums(Vec<Vec<Cell>>);

/// A leaf whose best split is wanted.
pub struct Request<'a> {
    pub leaf: Leaf,
    /// For each feature, whether it may be used. Empty if all may.
    pub allowed: &'a [bool],
}

/// A span's working memory.
#[derive(Default)]
#[repr(align(64))]
pub struct Scratch {
    merged: Vec<Cell>,
    sorter: LevelSorter,
}

pub struct Search<'a> {
    layout: &'a Layout,
    spans: Vec<Span>,
    n_sums: usize,
}

impl<'a> Search<'a> {
    /// Plans the search for `threads`. `has_missing` tells of each feature.
    pub fn new(layout: &'a Layout, has_missing: &[bool], threads: usize) -> Self {
        let length = |index: usize| match &layout.features[index].bins {
            bins if bins.is_categorical() => bins.missing() + 1,
            bins if has_missing[index] => 2 * bins.missing() - 1,
            bins => bins.missing() - 1,
        };
        // A category costs several times as much as a threshold, and each feature has an overhead.
        let cost = |index: usize| match layout.features[index].bins.is_categorical() {
            true => 32 + 8 * length(index),
            false => 16 + length(index),
        };
        let indices = 0..layout.features.len();
        let (n_sums, total_cost) =
            (indices.clone().map(length).sum::<usize>(), indices.clone().map(cost).sum::<usize>());
        let n_spans = (n_sums / SPAN_SUMS).clamp(1, 64).next_multiple_of(threads);
        let mut members = vec![Vec::new(); n_spans];
        let mut cost_before = 0;
        for index in indices {
            members[(cost_before + cost(index) / 2) * n_spans / total_cost].push(index);
            cost_before += cost(index);
        }
        let spans = members.into_iter().filter(|it| !it.is_empty()).map(|mut members| {
            let is_categorical = |index: usize| layout.features[index].bins.is_categorical();
            members.sort_by_key(|&index| is_categorical(index));
            let mut span = Span::default();
            for feature in members {
                let run = Run { feature, sums: span.n_sums..span.n_sums + length(feature) };
                span.n_sums = run.sums.end;
                if is_categorical(feature) { &mut span.categorical } else { &mut span.numeric }
                    .push(run);
            }
            span
        });
        Self { layout, spans: spans.collect(), n_sums }
    }

    pub fn bytes_per_leaf(&self) -> usize {
        (self.n_sums + PADDING) * size_of::<Cell>()
    }

    pub fn new_sums(&self) -> Sums {
        Sums(self.spans.iter().map(|span| vec![Cell::default(); span.n_sums + PADDING]).collect())
    }

    pub fn new_scratch(&self) -> Vec<Scratch> {
        self.spans.iter().map(|_| Scratch::default()).collect()
    }

    /// Fills `sums` from every shard's histogram of a leaf with the given `total`, and takes them
    /// out of `parent`, which then belongs to the sibling. Answers the requests for those two leaves.
    #[expect(
        clippy::too_many_arguments,
        reason = "each is a separate borrow of the grower's state"
    )]
    pub fn run(
        &self,
        context: &Context,
        criterion: &Criterion,
        histograms: &[&[Cell]],
        total: Cell,
        (sums, parent): (&mut Sums, Option<&mut Sums>),
        requests: [Option<Request>; 2],
        scratch: &mut [Scratch],
    ) -> Result<[Option<Candidate>; 2]> {
        let mut parents = parent.into_iter().flat_map(|parent| &mut parent.0);
        let tasks =
            self.spans.iter().zip(&mut sums.0).zip(scratch).map(|task| (task, parents.next()));
        let cost = 2 * self.n_sums + 30 * self.layout.features.len();
        let found = context.map(tasks, cost, |(((span, sums), scratch), parent)| {
            self.fill(span, histograms, total, sums, &mut scratch.merged);
            let mut best_of = |request: &Option<Request>, sums: &[Cell]| {
                self.best_in(span, criterion, request.as_ref()?, sums, &mut scratch.sorter)
            };
            let sibling = parent.filter(|_| requests[1].is_some()).and_then(|parent| {
                subtract(parent, sums);
                best_of(&requests[1], parent)
            });
            Ok([best_of(&requests[0], sums), sibling])
        })?;
        Ok(found.into_iter().fold([None, None], |[a, b], [c, d]| [better(a, c), better(b, d)]))
    }

    fn fill(
        &self,
        span: &Span,
        histograms: &[&[Cell]],
        total: Cell,
        sums: &mut [Cell],
        merged: &mut Vec<Cell>,
    ) {
        // Other cores have just written these, and short runs are too few for the hardware to notice.
        if histograms.len() > 1 {
            for run in span.numeric.iter().chain(&span.categorical) {
                let cells = self.layout.features[run.feature].cells();
                histograms
                    .iter()
                    .flat_map(|it| it[cells.clone()].iter().step_by(4))
                    .for_each(|cell| prefetch(cell));
            }
        }
        for run in &span.numeric {
            let feature = &self.layout.features[run.feature];
            let bins = merge(feature, histograms, total, merged);
            let (missing, bins) = bins.split_last().expect("there is a bin for missing values");
            let sums = &mut sums[run.sums.clone()];
            let (plain, with_missing) = sums.split_at_mut(sums.len().min(bins.len()));
            let mut sum = Cell::default();
            for (left, &bin) in plain.iter_mut().zip(bins) {
                sum += bin;
                *left = sum;
            }
            with_missing.iter_mut().zip(plain).for_each(|(left, plain)| *left = *plain + *missing);
        }
        for run in &span.categorical {
            let bins = merge(&self.layout.features[run.feature], histograms, total, merged);
            sums[run.sums.clone()].copy_from_slice(bins);
        }
    }

    fn best_in(
        &self,
        span: &Span,
        criterion: &Criterion,
        request: &Request,
        sums: &[Cell],
        sorter: &mut LevelSorter,
    ) -> Option<Candidate> {
        let leaf = &request.leaf;
        let is_allowed = |run: &&Run| request.allowed.get(run.feature) != Some(&false);
        let best_among = |range: Range<usize>, direction| {
            let (gain, index) =
                criterion.best(leaf, &sums[range.start..], range.len(), direction)?;
            Some((gain, range.start + index))
        };
        let numeric = if request.allowed.is_empty() && !criterion.is_bounded {
            span.numeric.last().and_then(|last| best_among(0..last.sums.end, 0))
        } else {
            let runs = span.numeric.iter().filter(is_allowed);
            runs.filter_map(|run| {
                best_among(run.sums.clone(), self.layout.features[run.feature].monotone)
            })
            .reduce(|best, next| if next.0 > best.0 { next } else { best })
        };
        let mut best = numeric.map(|(gain, index)| {
            let run = &span.numeric[span.numeric.partition_point(|run| run.sums.end <= index)];
            let n_bins = self.layout.features[run.feature].bins.missing();
            let cut =
                cut_at(criterion, leaf, &sums[run.sums.clone()], n_bins, index - run.sums.start);
            Candidate { gain, feature: run.feature, cut, left: sums[index] }
        });
        let mut noise = None;
        for run in span.categorical.iter().filter(is_allowed) {
            let noise = noise.get_or_insert_with(|| Noise::new(criterion, leaf));
            let to_beat = best.as_ref().map_or(0.0, |best| best.gain);
            if let Some((gain, left, bins)) =
                sorter.best(criterion, leaf, noise, &sums[run.sums.clone()], to_beat)
            {
                best = better(
                    best,
                    Some(Candidate { gain, feature: run.feature, cut: Cut::Among(bins), left }),
                );
            }
        }
        best
    }
}

fn subtract(parent: &mut [Cell], child: &[Cell]) {
    vectorized!(_ => for (parent, &child) in parent.iter_mut().zip(child) {
        *parent = *parent - child;
    });
}

/// A feature's bins over all shards.
fn merge<'a>(
    feature: &Feature,
    histograms: &[&'a [Cell]],
    total: Cell,
    merged: &'a mut Vec<Cell>,
) -> &'a [Cell] {
    let first = &histograms[0][feature.cells()];
    if histograms.len() == 1 && feature.store != Store::Listed {
        return first;
    }
    merged.clear();
    merged.extend_from_slice(first);
    for histogram in &histograms[1..] {
        merged.iter_mut().zip(&histogram[feature.cells()]).for_each(|(sum, &cell)| *sum += cell);
    }
    if feature.store == Store::Listed {
        merged[feature.bins.commonest] = merged.iter().fold(total, |rest, &cell| rest - cell);
    }
    merged
}

/// Turns the `index` of one of a numeric feature's candidates into a cut.
fn cut_at(criterion: &Criterion, leaf: &Leaf, lefts: &[Cell], n_bins: usize, index: usize) -> Cut {
    let (plain, with_missing) = lefts.split_at(lefts.len().min(n_bins));
    let (lefts, first) =
        if index < n_bins { (plain, index) } else { (with_missing, index - n_bins) };
    let left = lefts[first];
    // Bins that are empty in this leaf give the same split, so cut in the middle of the gap.
    let last = first + lefts[first + 1..].iter().take_while(|&&other| other == left).count();
    let bin = if last == n_bins - 1 { last } else { first.midpoint(last) };
    let missing_left = match plain.get(n_bins - 1) {
        Some(&present) if present != leaf.total => index >= n_bins,
        _ => criterion.scale.curvature(left) > criterion.scale.curvature(leaf.total - left),
    };
    Cut::Below { bin, missing_left }
}
