//! Labelled rows to learn from.

use std::borrow::Cow;
use std::ops::Range;

use super::peers::Peers;
use super::table::{MAX_ROWS, Rows, Table};
use crate::error::{Result, ensure};
use crate::math::elementary::power_of_two_below;
use crate::math::quantile::Weighted;
use crate::math::simd::sum;

/// Whole-number weights count as repeated rows up to this total,
pub const MAX_REPEATS: f64 = (1 << 28) as f64;
/// unless even the least is larger than this, as with survey weights or sums of money.
const MAX_LEAST_REPEAT: f64 = 10.0;
/// The largest total of a table of counts.
const MAX_COUNTED: f64 = 1e12;

/// What decides the scale of some weights.
#[derive(Clone, Copy)]
pub struct Weighing {
    pub n_rows: usize,
    total: f64,
    least: f64,
    are_whole: bool,
}

impl Weighing {
    pub fn of(values: Option<&[f64]>, n_rows: usize) -> Self {
        let listed = values.unwrap_or(&[1.0][..n_rows.min(1)]);
        Self {
            n_rows,
            total: values.map_or(n_rows as f64, sum),
            least: listed.iter().copied().fold(f64::MAX, f64::min),
            are_whole: listed.iter().all(|weight| weight.fract() == 0.0),
        }
    }

    /// That of the rows of all peers.
    pub fn among(self, peers: Peers) -> Result<Self> {
        let all =
            peers.gather(&[self.n_rows as f64, self.total, self.least, self.are_whole.into()])?;
        let each = |at: usize| all[at..].iter().copied().step_by(4);
        Ok(Self {
            n_rows: each(0).sum::<f64>() as usize,
            total: each(1).sum(),
            least: each(2).fold(f64::MAX, f64::min),
            are_whole: each(3).all(|it| it == 1.0),
        })
    }

    pub fn are_ones(&self) -> bool {
        self.least == 1.0 && self.total == self.n_rows as f64 && self.are_whole
    }
}

/// Positive row weights, on a scale where one means one row.
///
/// Repeat counts stay as they are. Other weights are divided by their mean,
/// so that their unit does not matter.
#[derive(Clone)]
pub struct Weights<'a> {
    values: Option<Cow<'a, [f64]>>,
    /// The caller's weight that one here stands for.
    pub unit: f64,
    pub are_counts: bool,
    are_whole: bool,
    /// Like `total`, it counts the rows of any peers too.
    pub n_rows: usize,
    pub total: f64,
    /// The weight of the lightest row, where a count stands for that many rows.
    pub lightest_row: f64,
    /// Turns a weight into an integer such that the total stays below 2⁵¹.
    fixed_scale: f64,
}

impl<'a> Weights<'a> {
    pub fn new(values: Option<&'a [f64]>, n_rows: usize) -> Self {
        let values = values.filter(|values| values.iter().any(|&weight| weight != 1.0));
        Self::scaled(values.map(Cow::Borrowed), Weighing::of(values, n_rows))
    }

    /// Some of the weights that `all` tells of.
    pub fn scaled(values: Option<Cow<'a, [f64]>>, all: Weighing) -> Self {
        let are_counts = values.is_none()
            || (all.total <= MAX_REPEATS && all.least <= MAX_LEAST_REPEAT && all.are_whole);
        let unit = if are_counts { 1.0 } else { all.total / all.n_rows as f64 };
        Self::in_unit(values, all, unit, are_counts)
    }

    /// In the caller's unit, so that sums over one batch of rows add to those over another.
    pub fn as_given(values: Option<&'a [f64]>, n_rows: usize) -> Self {
        Self::in_unit(
            values.map(Cow::Borrowed),
            Weighing::of(values, n_rows),
            1.0,
            values.is_none(),
        )
    }

    fn in_unit(
        mut values: Option<Cow<'a, [f64]>>,
        all: Weighing,
        unit: f64,
        are_counts: bool,
    ) -> Self {
        if let Some(values) = values.as_mut().filter(|_| unit != 1.0) {
            values.to_mut().iter_mut().for_each(|weight| *weight /= unit);
        }
        let total = all.total / unit;
        let fixed_scale = power_of_two_below(2f64.powi(50) / total);
        let lightest_row = if are_counts { 1.0 } else { all.least / unit };
        Self {
            values,
            unit,
            are_counts,
            are_whole: all.are_whole,
            n_rows: all.n_rows,
            total,
            lightest_row,
            fixed_scale,
        }
    }

    fn counted(&self) -> Self {
        let is_table = !self.are_counts && self.are_whole && self.total * self.unit <= MAX_COUNTED;
        let Some(values) = self.values.as_deref().filter(|_| is_table) else { return self.clone() };
        let counts: Vec<f64> = values.iter().map(|it| (it * self.unit).round()).collect();
        let all = Weighing::of(Some(&counts), counts.len());
        Self::in_unit(Some(Cow::Owned(counts)), all, 1.0, true)
    }

    /// The weights of the rows at some positions, on the same scale.
    pub fn take(&self, positions: &[u32]) -> Weights<'static> {
        let values: Option<Vec<f64>> =
            self.values.as_ref().map(|all| positions.iter().map(|&at| all[at as usize]).collect());
        let total = values.as_deref().map_or(positions.len() as f64, sum);
        let Self { unit, are_counts, are_whole, lightest_row, fixed_scale, .. } = *self;
        Weights {
            values: values.map(Cow::Owned),
            unit,
            are_counts,
            are_whole,
            n_rows: positions.len(),
            total,
            lightest_row,
            fixed_scale,
        }
    }

    /// The weights of some rows, or `None` if all are one.
    pub fn slice(&self, rows: Range<usize>) -> Option<&[f64]> {
        self.values.as_deref().map(|values| &values[rows])
    }

    pub fn get(&self, row: usize) -> f64 {
        self.values.as_deref().map_or(1.0, |values| values[row])
    }

    pub fn are_equal(&self) -> bool {
        self.values.is_none()
    }

    /// A row's weight in fixed point, whose sums do not depend on their order.
    pub fn fixed(&self, row: usize) -> u64 {
        ((self.get(row) * self.fixed_scale) as u64).max(1)
    }

    /// A sum of [`Self::fixed`] weights in the caller's unit.
    pub fn unfix(&self, sum: u64) -> f64 {
        sum as f64 / self.fixed_scale * self.unit
    }

    /// Pairs one value for each row with its fixed-point weight.
    pub fn attach(&self, values: impl Iterator<Item = f64>) -> Vec<Weighted> {
        values.enumerate().map(|(row, value)| (value, self.fixed(row))).collect()
    }

    pub fn mean(&self, values: impl Iterator<Item = f64>) -> f64 {
        values.enumerate().map(|(row, value)| value * self.get(row)).sum::<f64>() / self.total
    }
}

/// The targets and weights of some rows, without their table.
pub struct Labels<'a> {
    /// One for each row.
    pub targets: &'a [f64],
    pub weights: Weights<'a>,
}

impl Labels<'_> {
    pub fn count(&self) -> usize {
        self.targets.len()
    }
}

/// Some rows of a table, each with a target and a weight.
pub struct Samples<'a> {
    pub table: &'a Table<'a>,
    pub rows: Rows<'a>,
    /// For each row, the index of a class or the same count of numbers.
    pub targets: &'a [f64],
    pub weights: Weights<'a>,
}

impl<'a> Samples<'a> {
    /// `targets` and `weights` have an item for each of `rows`, which default to the whole table.
    pub fn new(
        table: &'a Table<'a>,
        rows: Option<&'a [u32]>,
        targets: &'a [f64],
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        let n_rows = table.n_rows();
        ensure!(n_rows <= MAX_ROWS, Invalid, "X has {n_rows} rows; the limit is {MAX_ROWS}.");
        let in_range = rows.is_none_or(|rows| rows.iter().all(|&row| (row as usize) < n_rows));
        let rows = rows.map_or(Rows::Range(0..n_rows), Rows::Listed);
        let count = rows.count();
        ensure!(
            in_range
                && count > 0
                && !targets.is_empty()
                && targets.len().is_multiple_of(count)
                && weights.is_none_or(|weights| weights.len() == count),
            Invalid,
            "X, y and sample_weight must have the same number of rows, and at least one."
        );
        Ok(Self { table, rows, targets, weights: Weights::new(weights, count) })
    }

    /// With whole weights as repeats however large the least is, as in a table of counts.
    pub fn counted(&self) -> Self {
        Self { weights: self.weights.counted(), rows: self.rows.clone(), ..*self }
    }

    pub fn count(&self) -> usize {
        self.rows.count()
    }

    pub fn labels(&self) -> Labels<'_> {
        let values = self.weights.values.as_deref().map(Cow::Borrowed);
        Labels { targets: self.targets, weights: Weights { values, ..self.weights } }
    }
}
