//! Finds the best split of a node on one feature after another.

use fearless_simd::prelude::*;

use super::grouping::{Grouper, LANES, extremes};
use super::node::NodeRows;
use super::planes::{Cut, Planes};
use super::{Criterion, Ranked, medians};
use crate::data::compressed::Compressed;
use crate::data::ranks::{RankedColumn, Ranks};
use crate::math::quantile::weighted_quantile;
use crate::math::simd::vectorized;

/// Up to this many categories, every subset is tried where no order is known to hold the best.
const ALL_SUBSETS: usize = 10;
/// Beyond that, the categories are ordered by each of this many classes or outputs in turn.
const ORDERS: usize = 8;
/// A node with less than one row in this many reads its ranks by row, where those are kept.
const SCATTERED: usize = 8;

#[derive(Clone, Copy)]
pub struct Found {
    pub gain: f64,
    pub feature: usize,
    /// Rows whose group is at most this go left.
    pub last_left: u32,
}

/// A rank and a group for each of a node's rows.
#[derive(Default)]
pub struct Arrangement {
    pub ranks: Vec<u32>,
    pub groups: Vec<u32>,
}

/// One thread's search, and its working memory.
#[derive(Default)]
#[repr(align(64))]
pub struct Searcher {
    pub found: Option<Found>,
    /// Whether any feature so far has had two values in the node.
    pub has_varied: bool,
    /// The rows as `found` arranges them.
    pub best: Arrangement,
    current: Arrangement,
    /// The places in the node of a listed column's entries.
    listed: Vec<u32>,
    /// For each feature, the span of the last node in which it was constant.
    constant_in: Vec<(u32, u32)>,
    grouper: Grouper,
    planes: Planes,
}

/// The node and feature at hand.
#[derive(Clone, Copy)]
struct Job<'a> {
    criterion: Criterion,
    node: &'a NodeRows,
    feature: usize,
    column: &'a RankedColumn,
}

impl Searcher {
    pub fn new(n_features: usize) -> Self {
        Self { constant_in: vec![(0, 0); n_features], ..Self::default() }
    }

    pub fn start(&mut self, count: usize) {
        (self.found, self.has_varied) = (None, false);
        for arrangement in [&mut self.best, &mut self.current] {
            if arrangement.ranks.len() <= count + LANES {
                *arrangement = Arrangement {
                    ranks: vec![0; count + 1 + LANES],
                    groups: vec![0; count + 1 + LANES],
                };
            }
        }
    }

    /// Tries features in order. Of equal gains, the first stands.
    pub fn search(
        &mut self,
        criterion: Criterion,
        node: &NodeRows,
        data: &Ranked,
        rows: &[u32],
        features: &[u32],
    ) {
        let by_row =
            data.by_row.as_deref().filter(|_| rows.len() * SCATTERED < data.samples.count());
        vectorized!(simd => for &feature in features {
            let (start, end) = self.constant_in[feature as usize];
            if start <= node.span.0 && node.span.1 <= end {
                continue;
            }
            let job = Job { criterion, node, feature: feature as usize, column: &data.columns[feature as usize] };
            self.try_feature(simd, job, rows, by_row.map(|it| (&it[job.feature..], data.columns.len())));
            // Two rows split in only one way.
            if node.count == 2 && self.found.is_some() {
                break;
            }
        });
    }

    /// `strided` may hold the column's ranks too, with how far apart they lie.
    #[inline(always)]
    fn try_feature<S: Simd>(
        &mut self,
        simd: S,
        job: Job,
        rows: &[u32],
        strided: Option<(&[u32], usize)>,
    ) {
        let (count, missing) = (rows.len(), job.column.missing());
        let out = &mut self.current.ranks[..count];
        match &job.column.ranks {
            _ if let Some((ranks, stride)) = strided => {
                out.iter_mut()
                    .zip(rows)
                    .for_each(|(out, &row)| *out = ranks[row as usize * stride]);
            }
            Ranks::Bytes(ranks) => gather(ranks, rows, out),
            Ranks::Short(ranks) => gather(ranks, rows, out),
            Ranks::Long(ranks) => gather(ranks, rows, out),
            Ranks::Listed { usual, rows: listed, ranks } => {
                if !self.find_entries(job.node, rows, listed, ranks) {
                    self.constant_in[job.feature] = job.node.span;
                    return;
                } else if self.try_entries(job, *usual) {
                    return;
                }
            }
        }
        let range = extremes(simd, &mut self.current.ranks, count);
        if range.0 == range.1 {
            self.constant_in[job.feature] = job.node.span;
            return;
        }
        self.has_varied = true;
        let Arrangement { ranks, groups } = &mut self.current;
        let n_groups = self.grouper.group(simd, ranks, count, range, job.node.totals.len(), groups);
        if job.column.is_categorical {
            return self.try_categories(job, n_groups);
        }
        if range.1 == missing {
            return self.try_both_ways(job, n_groups);
        }
        let cut = best_cut(simd, &mut self.planes, job, groups, n_groups);
        if self.improves(job, cut) {
            std::mem::swap(&mut self.best, &mut self.current);
        }
    }

    #[inline(always)]
    fn improves(&mut self, job: Job, cut: Option<Cut>) -> bool {
        let better = cut.filter(|cut| self.found.is_none_or(|found| cut.0 > found.gain));
        if let Some((gain, last)) = better {
            self.found = Some(Found { gain, feature: job.feature, last_left: last as u32 });
        }
        better.is_some()
    }

    /// Scores the current groups, and keeps a copy of them if they are the best so far.
    fn try_groups(&mut self, job: Job, n_groups: usize) {
        let cut = vectorized!(simd => best_cut(simd, &mut self.planes, job, &self.current.groups, n_groups));
        if self.improves(job, cut) {
            self.keep(job.node.count);
        }
    }

    fn keep(&mut self, count: usize) {
        self.best.ranks[..count].copy_from_slice(&self.current.ranks[..count]);
        self.best.groups[..count].copy_from_slice(&self.current.groups[..count]);
    }

    /// Tries the missing values last, and then first.
    fn try_both_ways(&mut self, job: Job, n_groups: usize) {
        self.try_groups(job, n_groups);
        let (Arrangement { ranks, groups }, missing) = (&mut self.current, job.column.missing());
        for (group, &rank) in groups.iter_mut().zip(&ranks[..job.node.count]) {
            *group = if rank == missing { 0 } else { *group + 1 };
        }
        self.try_groups(job, n_groups + 1);
    }

    /// Collects the places and ranks of a listed column's entries in the node, if there are any.
    fn find_entries(
        &mut self,
        node: &NodeRows,
        rows: &[u32],
        listed: &[u32],
        ranks: &[u32],
    ) -> bool {
        self.listed.resize(listed.len().min(rows.len()) + 1, 0);
        let (places, found, mut count) = (&mut self.listed[..], &mut self.current.ranks[..], 0);
        if listed.len() <= 8 * rows.len() {
            for (&row, &rank) in listed.iter().zip(ranks) {
                let place = node.places[row as usize];
                (places[count], found[count]) = (place, rank);
                count += usize::from(rows[(place as usize).min(rows.len() - 1)] == row)
                    & usize::from((place as usize) < rows.len());
            }
        } else {
            for (place, row) in (0..).zip(rows) {
                if let Ok(entry) = listed.binary_search(row) {
                    (places[count], found[count]) = (place, ranks[entry]);
                    count += 1;
                }
            }
        }
        self.listed.truncate(count);
        count > 0
    }

    /// Scores a listed column from its entries alone, or else writes every row's rank and fails.
    fn try_entries(&mut self, job: Job, usual: u32) -> bool {
        let (count, n_listed) = (job.node.count, self.listed.len());
        let Arrangement { ranks, groups } = &mut self.current;
        let is_plain = !job.column.is_categorical
            && job.criterion != Criterion::AbsoluteError
            && !ranks[..n_listed].contains(&job.column.missing());
        if !is_plain || n_listed == count {
            ranks[n_listed] = usual;
            spread(&self.listed, ranks, &mut groups[..count]);
            std::mem::swap(ranks, groups);
            return false;
        }
        self.has_varied = true;
        ranks[n_listed] = usual;
        let cut = vectorized!(simd => {
            let range = extremes(simd, ranks, n_listed + 1);
            let n_groups = self.grouper.group(simd, ranks, n_listed + 1, range, job.node.totals.len(), groups);
            let entries = self.listed.iter().zip(&*groups).map(|(&place, &group)| (place as usize, group));
            self.planes.best_of_some(simd, job.criterion, job.node, entries, Some(groups[n_listed]), n_groups)
        });
        if self.improves(job, cut) {
            spread(&self.listed, &self.current.ranks, &mut self.best.ranks[..count]);
            spread(&self.listed, &self.current.groups, &mut self.best.groups[..count]);
        }
        true
    }

    /// With two classes or one output, the best subset is a cut of the categories in order of their
    /// mean (Breiman et al. 1984). Otherwise all subsets are tried, or else several such orders.
    fn try_categories(&mut self, job: Job, n_groups: usize) {
        let node = job.node;
        let (level_of, n_planes) = (self.current.groups[..node.count].to_vec(), node.totals.len());
        let mut sums = vec![0.0; n_groups * n_planes];
        for (place, &level) in level_of.iter().enumerate() {
            node.contributions(place)
                .for_each(|(plane, amount)| sums[level as usize * n_planes + plane] += amount);
        }
        let weights: Vec<f64> =
            sums.chunks_exact(n_planes).map(|it| it[..node.n_weight_planes].iter().sum()).collect();
        let mut levels: Vec<usize> = (0..n_groups).filter(|&level| weights[level] > 0.0).collect();
        let mut planes: Vec<usize> = match node.n_weight_planes {
            1 => (1..=node.n_output_planes.max(1)).collect(),
            2 => vec![0],
            classes => (0..classes).collect(),
        };
        let is_limited = node.min_count > 1 || node.min_weight > 1.0;
        let is_absolute = job.criterion == Criterion::AbsoluteError;
        if levels.len() <= ALL_SUBSETS && (planes.len() > 1 || is_limited) && !is_absolute {
            return self.try_subsets(job, &levels, &sums, &level_of);
        }
        if node.n_weight_planes > 2 {
            planes.sort_by(|&a, &b| node.totals[b].total_cmp(&node.totals[a]));
        }
        let mut position_of = vec![0u32; n_groups];
        for plane in planes.into_iter().take(ORDERS) {
            let keys: Vec<f64> = match is_absolute {
                true => level_medians(node, &level_of, n_groups),
                false => (0..n_groups)
                    .map(|level| sums[level * n_planes + plane] / weights[level])
                    .collect(),
            };
            levels.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
            levels.iter().zip(0..).for_each(|(&level, position)| position_of[level] = position);
            gather(&position_of, &level_of, &mut self.current.groups);
            self.try_groups(job, levels.len());
        }
    }

    /// In Gray code order each subset differs from the last by one category, so running sums of
    /// those changes visit them all. The last category stays on the right.
    fn try_subsets(&mut self, job: Job, levels: &[usize], sums: &[f64], level_of: &[u32]) {
        let (node, n_steps) = (job.node, (1 << (levels.len() - 1)) - 1);
        let subset_after = |step: usize| (step + 1) ^ ((step + 1) >> 1);
        self.planes.start(node, n_steps);
        for plane in 0..node.totals.len() {
            for (step, change) in self.planes.plane(plane)[..n_steps].iter_mut().enumerate() {
                let flipped = (step + 1).trailing_zeros() as usize;
                let sum = sums[levels[flipped] * node.totals.len() + plane];
                *change = if subset_after(step) >> flipped & 1 == 1 { sum } else { -sum };
            }
        }
        let cut = vectorized!(simd => self.planes.score(simd, job.criterion, node, n_steps));
        if let Some((gain, step)) = cut
            && self.improves(job, Some((gain, 0)))
        {
            let mut side_of = vec![1u32; sums.len() / node.totals.len()];
            levels
                .iter()
                .enumerate()
                .for_each(|(bit, &level)| side_of[level] = (!subset_after(step) >> bit & 1) as u32);
            gather(&side_of, level_of, &mut self.current.groups);
            self.keep(node.count);
        }
    }
}

#[inline(always)]
fn best_cut<S: Simd>(
    simd: S,
    planes: &mut Planes,
    job: Job,
    groups: &[u32],
    n_groups: usize,
) -> Option<Cut> {
    match job.criterion {
        Criterion::AbsoluteError => medians::best(job.node, groups, n_groups),
        criterion => planes.best(simd, criterion, job.node, groups, n_groups),
    }
}

#[inline(always)]
fn gather<T: Copy + Into<u32>>(values: &[T], indices: &[u32], out: &mut [u32]) {
    for (out, &index) in out.iter_mut().zip(indices) {
        *out = values[index as usize].into();
    }
}

/// Writes each value at its place, and the value after the last of them everywhere else.
fn spread(places: &[u32], values: &[u32], out: &mut [u32]) {
    out.fill(values[places.len()]);
    places.iter().zip(values).for_each(|(&place, &value)| out[place as usize] = value);
}

/// Each category's median of the first output.
fn level_medians(node: &NodeRows, level_of: &[u32], n_levels: usize) -> Vec<f64> {
    let items =
        node.deviations.iter().zip(node.layer(0)).map(|(&value, &weight)| (value, weight as u64));
    let by_level =
        Compressed::from_pairs(n_levels, level_of.iter().map(|&level| level as usize).zip(items));
    (0..n_levels).map(|level| weighted_quantile(&mut by_level.group(level).to_vec(), 0.5)).collect()
}
