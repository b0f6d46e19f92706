//! Stored rows, their searches and their votes.

use std::ops::Range;
use std::sync::OnceLock;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::index::{Index, Search};
use super::metric::Metric;
use super::query::{Query, Wanted};
use crate::data::points::Points;
use crate::data::samples::Samples;
use crate::data::table::{Rows, Table};
use crate::error::{Result, ensure};
use crate::math::outputs::best_class;
use crate::math::smallest::Numbered;
use crate::math::vector::are_finite;
use crate::runtime::{Context, reserve_memory, zeroed};
use crate::storage::Stored;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Targets {
    None,
    /// How many classes there are, and each row's.
    Classes(usize, #[serde(with = "crate::storage::packed")] Vec<u32>),
    /// The same number of values for each row.
    Values(#[serde(with = "crate::storage::packed")] Vec<f64>),
}

#[derive(Serialize, Deserialize)]
pub struct Neighbors {
    points: Points,
    metric: Metric,
    targets: Targets,
    weights: Option<Vec<f64>>,
    search: Search,
    /// How many neighbours the search is chosen for.
    usual_count: usize,
    #[serde(skip)]
    index: OnceLock<Index>,
}

pub enum Queries<'a> {
    Rows(&'a Table<'a>, Range<usize>),
    /// The stored rows, none of which is its own neighbour.
    Own,
}

/// The neighbours of one query after another, the nearest first.
#[derive(Default)]
pub struct Found {
    pub counts: Vec<usize>,
    pub distances: Vec<f64>,
    pub rows: Vec<i64>,
}

impl Stored for Neighbors {
    fn validate(&self) -> Result<()> {
        self.points.validate()?;
        let count = self.points.count();
        let has_targets = match &self.targets {
            Targets::None => true,
            Targets::Classes(n_classes, classes) => {
                classes.len() == count
                    && *n_classes <= count
                    && classes.iter().all(|&it| (it as usize) < *n_classes)
            }
            Targets::Values(values) => {
                !values.is_empty() && values.len().is_multiple_of(count) && are_finite(values)
            }
        };
        let has_weights = self
            .weights
            .as_ref()
            .is_none_or(|it| it.len() == count && are_finite(it) && it.iter().all(|&it| it >= 0.0));
        let has_metric = !matches!(self.metric, Metric::Minkowski(p) if p.is_nan() || p <= 0.0);
        let has_rows = count > 0 && (1..=count).contains(&self.usual_count);
        ensure!(
            has_rows && has_targets && has_weights && has_metric,
            Damaged,
            "its targets do not match its rows"
        );
        Ok(())
    }
}

impl Neighbors {
    pub fn new(
        context: &Context,
        samples: &Samples,
        targets: Targets,
        metric: Metric,
        (search, count): (Search, usize),
    ) -> Result<Self> {
        let points = Points::for_training(context, samples.table, &samples.rows)?;
        let model = Self {
            usual_count: count.clamp(1, points.count()),
            weights: samples.weights.slice(0..points.count()).map(<[f64]>::to_vec),
            points: if metric == Metric::Cosine { points.normalised() } else { points },
            metric,
            targets,
            search,
            index: OnceLock::new(),
        };
        model.index(context)?;
        Ok(model)
    }

    fn index(&self, context: &Context) -> Result<&Index> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let index =
            Index::new(context, (&self.points, self.metric), self.search, self.usual_count)?;
        Ok(self.index.get_or_init(|| index))
    }

    pub fn method(&self, context: &Context) -> Result<&'static str> {
        self.index(context).map(Index::name)
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.points.count(), self.points.n_columns())
    }

    pub fn n_responses(&self) -> usize {
        match &self.targets {
            Targets::None => 1,
            Targets::Classes(n_classes, _) => *n_classes,
            Targets::Values(values) => values.len() / self.points.count(),
        }
    }

    /// How many queries there are, and how many make a block.
    fn plan(&self, context: &Context, queries: &Queries, wanted: Wanted) -> Result<(usize, usize)> {
        let (n_points, width) = self.shape();
        let (n_queries, available) = match queries {
            Queries::Own => (n_points, n_points - 1),
            Queries::Rows(table, rows) => {
                table.require_columns(width)?;
                (rows.len(), n_points)
            }
        };
        let count = if let Wanted::Count(count) = wanted { count } else { 1 };
        ensure!(
            (1..=available).contains(&count) || matches!(wanted, Wanted::Radius(_)),
            Invalid,
            "Expected n_neighbors <= n_samples_fit, but n_neighbors = {count} and only {available} rows can be neighbours (n_samples = {n_points}). Lower n_neighbors."
        );
        // Each block reads all the rows, which long ones make dear.
        let shared = n_queries.div_ceil(if width > 256 { 1 } else { 2 } * context.threads());
        // An odd number of cache lines spreads a strip of a block over all sets of the cache.
        let shared =
            if shared < 96 { shared.next_multiple_of(8) | 8 } else { shared.next_multiple_of(24) };
        Ok((
            n_queries,
            shared.min(self.index(context)?.block_size(&self.points)).min(200_000 / count).max(1),
        ))
    }

    /// Searches a block of queries for each of `outs`, and hands each query's neighbours to `take`.
    fn search<T: Send>(
        &self,
        context: &Context,
        (queries, wanted): (&Queries, Wanted),
        outs: impl Iterator<Item = T>,
        take: impl Fn(&mut T, usize, &[Numbered]) + Sync,
    ) -> Result<Vec<T>> {
        let (index, (n_queries, step)) =
            (self.index(context)?, self.plan(context, queries, wanted)?);
        context.map(
            outs.enumerate(),
            (index.cost * n_queries as f64) as usize,
            |(part, mut out)| {
                let own = part * step..n_queries.min((part + 1) * step);
                let block = match queries {
                    Queries::Own => self.points.take(&Rows::Range(own.clone())),
                    Queries::Rows(table, rows) => {
                        let rows = Rows::Range(rows.clone()).slice(own.clone());
                        let block = Points::gather(context, table, &rows, self.points.is_sparse())?;
                        if self.metric == Metric::Cosine { block.normalised() } else { block }
                    }
                };
                let query = |(at, row): (usize, usize)| {
                    Query::new(
                        (&self.points, self.metric),
                        block.get(at),
                        matches!(queries, Queries::Own).then_some(row as u32),
                        wanted,
                    )
                };
                let mut each: Vec<Query> = own.enumerate().map(query).collect();
                index.run(context, &self.points, (&block, wanted), &mut each)?;
                for (at, query) in each.into_iter().enumerate() {
                    let mut found = query.best.into_sorted();
                    found.iter_mut().for_each(|it| it.0 = self.metric.distance(it.0));
                    if let Wanted::Radius(radius) = wanted {
                        found.retain(|it| it.0 <= radius);
                    }
                    take(&mut out, at, &found);
                }
                Ok(out)
            },
        )
    }

    pub fn find(&self, context: &Context, queries: &Queries, wanted: Wanted) -> Result<Found> {
        let ((n_queries, step), mut all) = (self.plan(context, queries, wanted)?, Found::default());
        if let Wanted::Count(count) = wanted {
            reserve_memory(16.0 * n_queries as f64 * count as f64, || {
                format!("Listing {count} neighbours of {n_queries} rows")
            })?;
            (all.distances, all.rows) = (zeroed(n_queries * count), zeroed(n_queries * count));
            let outs =
                all.distances.chunks_mut(step * count).zip(all.rows.chunks_mut(step * count));
            self.search(context, (queries, wanted), outs, |(distances, rows), at, found| {
                for (place, &(distance, row)) in (at * count..).zip(found) {
                    (distances[place], rows[place]) = (distance, i64::from(row));
                }
            })?;
            return Ok(all);
        }
        let outs = (0..n_queries.div_ceil(step)).map(|_| Found::default());
        let parts = self.search(context, (queries, wanted), outs, |part, _, found| {
            part.counts.push(found.len());
            part.distances.extend(found.iter().map(|it| it.0));
            part.rows.extend(found.iter().map(|it| i64::from(it.1)));
        })?;
        for part in parts {
            all.counts.extend(part.counts);
            all.distances.extend(part.distances);
            all.rows.extend(part.rows);
        }
        Ok(all)
    }

    /// Writes the weighted mean of some rows' targets, or their classes' shares.
    pub fn tally(&self, voters: impl Iterator<Item = (f64, u32)>, out: &mut [f64]) {
        let (width, mut total) = (out.len(), 0.0);
        out.fill(0.0);
        for (say, row) in voters {
            let (row, say) =
                (row as usize, say * self.weights.as_ref().map_or(1.0, |it| it[row as usize]));
            total += say;
            match &self.targets {
                Targets::None => {}
                Targets::Classes(_, classes) => out[classes[row] as usize] += say,
                Targets::Values(values) => out
                    .iter_mut()
                    .zip(&values[row * width..])
                    .for_each(|(out, it)| *out += say * it),
            }
        }
        out.iter_mut().for_each(|it| *it /= total);
    }

    /// With `by_distance`, a neighbour's say is inverse to its distance, and those at zero have all of it.
    fn vote<T: bytemuck::Zeroable + Send>(
        &self,
        context: &Context,
        (queries, count, by_distance): (&Queries, usize, bool),
        width: usize,
        finish: impl Fn(&[f64], &mut [T]) + Sync,
    ) -> Result<Array2<T>> {
        let (n_queries, step) = self.plan(context, queries, Wanted::Count(count))?;
        reserve_memory(8.0 * n_queries as f64 * width as f64, || {
            format!("Predicting {n_queries} rows")
        })?;
        let mut all = zeroed(n_queries * width);
        let outs = all.chunks_mut(step * width).map(|out| (out, Vec::new()));
        self.search(context, (queries, Wanted::Count(count)), outs, |(out, shares), at, found| {
            let say = |distance: f64| {
                if by_distance && distance > found[0].0 { found[0].0 / distance } else { 1.0 }
            };
            shares.resize(self.n_responses(), 0.0);
            self.tally(found.iter().map(|&(distance, row)| (say(distance), row)), shares);
            finish(shares, &mut out[at * width..][..width]);
            if (at + 1) * width == out.len() {
                *shares = Vec::new();
            }
        })?;
        Ok(Array2::from_shape_vec((n_queries, width), all).expect("the length matches"))
    }

    pub fn responses(
        &self,
        context: &Context,
        poll: (&Queries, usize, bool),
    ) -> Result<Array2<f64>> {
        self.vote(context, poll, self.n_responses(), |shares, out| out.copy_from_slice(shares))
    }

    pub fn classes(&self, context: &Context, poll: (&Queries, usize, bool)) -> Result<Array2<u32>> {
        self.vote(context, poll, 1, |shares, out| out[0] = best_class(shares) as u32)
    }
}
