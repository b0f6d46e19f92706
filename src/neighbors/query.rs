//! One query's best rows so far.

use super::metric::{Metric, Norm, is_blank};
use crate::data::points::{Point, Points};
use crate::math::smallest::{Numbered, Smallest};

/// Covers the rounding of a computed distance, and of the bounds on it.
pub const MARGIN: f64 = 1.0 + 1e-9;

#[derive(Clone, Copy)]
pub enum Wanted {
    Count(usize),
    Radius(f64),
}

pub struct Query<'a> {
    pub point: Point<'a>,
    pub best: Smallest,
    /// The row that is the query itself, if any.
    own: u32,
    pub metric: Metric,
    points: &'a Points,
    /// How many distances it has computed one by one.
    pub measured: usize,
}

impl<'a> Query<'a> {
    pub fn new(
        (points, metric): (&'a Points, Metric),
        point: Point<'a>,
        own: Option<u32>,
        wanted: Wanted,
    ) -> Self {
        let best = match wanted {
            Wanted::Count(count) => Smallest::new(count, f64::INFINITY),
            Wanted::Radius(radius) => Smallest::new(usize::MAX, metric.reach(radius)),
        };
        Self { point, best, own: own.unwrap_or(u32::MAX), metric, points, measured: 0 }
    }

    pub fn measure(&mut self, row: u32) {
        if row != self.own {
            self.measured += 1;
            self.best.offer(self.metric.reduced(self.points.get(row as usize), self.point), row);
        }
    }

    /// Four at once, since one sum in the order of the columns waits on each of its additions.
    fn measure_four(&mut self, rows: [u32; 4]) {
        let (query, others) =
            (self.point.values, rows.map(|it| self.points.get(it as usize).values));
        let (others, mut sums) = (others.map(|it| &it[..query.len()]), [0.0; 4]);
        for (column, value) in query.iter().enumerate() {
            (0..4).for_each(|i| sums[i] = Norm::Squares.add(sums[i], others[i][column] - value));
        }
        self.measured += 4;
        sums.into_iter().zip(rows).for_each(|(sum, row)| self.best.offer(sum, row));
    }

    /// Offers a row whose norm is known.
    #[inline(always)]
    pub fn offer(&mut self, norm: f64, row: u32) {
        if !self.metric.is_its_norm() {
            if self.best.admits(norm, row) {
                self.measure(row);
            }
        } else if row != self.own {
            self.best.offer(norm, row);
        }
    }
}

/// Rows that a filter could not rule out, for a metric of squares. It deals in Euclidean lengths.
/// Upper bounds narrow the search, so that few rows need measuring in the end.
pub struct Shortlist<'a, 'b> {
    query: &'b mut Query<'a>,
    uppers: Smallest,
    /// With their lower bounds.
    waiting: Vec<Numbered>,
    room: usize,
    /// No row further than this is wanted.
    pub reach: f64,
}

impl<'a, 'b> Shortlist<'a, 'b> {
    pub fn new(query: &'b mut Query<'a>, wanted: Wanted) -> Self {
        let (count, room) = if let Wanted::Count(count) = wanted {
            (count, 1_000 + 8 * count)
        } else {
            (usize::MAX, 1_000)
        };
        // A radius never narrows, so nothing passes this limit.
        let uppers = Smallest::new(count, if count == usize::MAX { -1.0 } else { f64::INFINITY });
        let reach = query.best.limit().sqrt() * MARGIN;
        Self { query, uppers, waiting: Vec::with_capacity(128), room, reach }
    }

    #[inline(always)]
    pub fn offer(&mut self, row: u32, lower: f64, upper: f64) {
        let query = &self.query;
        if lower > self.reach || row == query.own {
            return;
        }
        let is_bounded = query.metric != Metric::Cosine
            || !(is_blank(query.point) || is_blank(query.points.get(row as usize)));
        self.uppers.offer(if is_bounded { upper } else { 1.5 }, row);
        if self.uppers.limit() >= 0.0 {
            self.reach = self.reach.min(self.uppers.limit() * MARGIN);
        }
        self.waiting.push((lower, row));
        if self.waiting.len() >= self.room {
            self.settle();
        }
    }

    /// Measures the waiting rows, the likeliest first if they are few enough to sort.
    pub fn settle(&mut self) {
        self.waiting.retain(|it| it.0 <= self.reach);
        if self.waiting.len() <= 200 {
            self.waiting.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        }
        let Query { metric, point, .. } = *self.query;
        let is_long =
            metric == Metric::Euclidean && point.columns.is_none() && point.values.len() > 64;
        for group in self.waiting.chunks(if is_long { 4 } else { 1 }) {
            let within = group.iter().filter(|it| it.0 <= self.reach);
            match within.clone().count() {
                0 => continue,
                4 => self.query.measure_four(std::array::from_fn(|at| group[at].1)),
                _ => within.for_each(|it| self.query.measure(it.1)),
            }
            self.reach = self.reach.min(self.query.best.limit().sqrt() * MARGIN);
        }
        self.waiting.clear();
    }
}
