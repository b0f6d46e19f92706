//! Labelled rows to learn from.

use std::borrow::Cow;
use std::ops::Range;

use super::table::{MAX_ROWS, Rows, Table};
use crate::error::{Result, ensure};
use crate::math::elementary::power_of_two_below;
use crate::math::quantile::Weighted;
use crate::math::simd::sum;

/// Whole-number weights count as repeated rows up to this total,
const MAX_REPEATS: f64 = (1 << 28) as f64;
/// unless even the least is larger than this, as with survey weights or sums of money.
const MAX_LEAST_REPEAT: f64 = 10.0;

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
    pub total: f64,
    /// The weight of the lightest row, where a count stands for that many rows.
    pub lightest_row: f64,
    /// Turns a weight into an integer such that the total stays below 2⁵¹.
    fixed_scale: f64,
}

impl<'a> Weights<'a> {
    pub fn new(values: Option<&'a [f64]>, n_rows: usize) -> Self {
        let values = values.filter(|values| values.iter().any(|&weight| weight != 1.0));
        let given_total = values.map_or(n_rows as f64, sum);
        let least = values.map_or(1.0, |values| values.iter().copied().fold(f64::MAX, f64::min));
        let are_counts = values.is_none_or(|values| {
            given_total <= MAX_REPEATS
                && least <= MAX_LEAST_REPEAT
                && values.iter().all(|weight| weight.fract() == 0.0)
        });
        let unit = if are_counts { 1.0 } else { given_total / n_rows as f64 };
        let values = values.map(|values| match are_counts {
            true => Cow::Borrowed(values),
            false => values.iter().map(|weight| weight / unit).collect(),
        });
        let total = given_total / unit;
        let fixed_scale = power_of_two_below(2f64.powi(50) / total);
        let lightest_row = if are_counts { 1.0 } else { least / unit };
        Self { values, unit, are_counts, total, lightest_row, fixed_scale }
    }

    /// The weights of the rows at some positions, on the same scale.
    pub fn take(&self, positions: &[u32]) -> Weights<'static> {
        let values: Option<Vec<f64>> =
            self.values.as_ref().map(|all| positions.iter().map(|&at| all[at as usize]).collect());
        let total = values.as_deref().map_or(positions.len() as f64, sum);
        let Self { unit, are_counts, lightest_row, fixed_scale, .. } = *self;
        Weights {
            values: values.map(Cow::Owned),
            unit,
            are_counts,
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

    pub fn count(&self) -> usize {
        self.rows.count()
    }
}
