//! Rows that a model keeps or compares: owned, finite and in f64, dense or sparse.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::copy::{are_usable, check_usable, copy_all, copy_rows};
use super::design::Matrix;
use super::table::{LEAST_SPREAD, Number, Rows, Table, Values, with_view};
use crate::error::{Result, ensure};
use crate::math::vector::dot;
use crate::runtime::{Context, reserve_memory};

/// Where each row starts, and each value's column.
pub type Entries = (Vec<usize>, Vec<u32>);

#[derive(Clone, Serialize, Deserialize)]
pub struct Points {
    n_columns: usize,
    #[serde(with = "crate::storage::packed")]
    values: Vec<f64>,
    /// If they are sparse.
    entries: Option<Entries>,
    #[serde(skip)]
    squares: OnceLock<Vec<f64>>,
    #[serde(skip)]
    thinned: OnceLock<Option<Box<Points>>>,
}

#[derive(Clone, Copy)]
pub struct Point<'a> {
    pub values: &'a [f64],
    /// In increasing order, if it is sparse.
    pub columns: Option<&'a [u32]>,
}

impl Point<'_> {
    /// Folds the differences from a point of the same form, column by column. Only zeros are passed
    /// over, so both forms give the same bits.
    #[inline(always)]
    pub fn fold_differences(self, other: Self, fold: impl Fn(f64, f64) -> f64) -> f64 {
        let (Some(left), Some(right)) = (self.columns, other.columns) else {
            return self.values.iter().zip(other.values).fold(0.0, |all, (a, b)| fold(all, a - b));
        };
        let (mut a, mut b, mut all) = (0, 0, 0.0);
        while a < left.len() && b < right.len() {
            let (has_left, has_right) = (left[a] <= right[b], right[b] <= left[a]);
            let mine = if has_left { self.values[a] } else { 0.0 };
            all = fold(all, mine - if has_right { other.values[b] } else { 0.0 });
            (a, b) = (a + usize::from(has_left), b + usize::from(has_right));
        }
        self.values[a..].iter().chain(&other.values[b..]).fold(all, |all, &it| fold(all, it))
    }

    #[inline(always)]
    pub fn squared_distance(self, other: Self) -> f64 {
        self.fold_differences(other, |sum, it| sum + it * it)
    }
}

impl Points {
    fn new(n_columns: usize, values: Vec<f64>, entries: Option<Entries>) -> Self {
        Self { n_columns, values, entries, squares: OnceLock::new(), thinned: OnceLock::new() }
    }

    /// Sparse rows that each hold a one, in the given columns.
    pub fn units(n_columns: usize, columns: Vec<u32>) -> Self {
        Self::new(
            n_columns,
            vec![1.0; columns.len()],
            Some(((0..=columns.len()).collect(), columns)),
        )
    }

    /// Fails, naming the column, if a value cannot be used.
    pub fn gather(context: &Context, table: &Table, rows: &Rows, is_sparse: bool) -> Result<Self> {
        let (count, width) = (rows.count(), table.n_columns());
        if is_sparse {
            let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
            for at in 0..count {
                if let Table::Sparse(sparse) = table {
                    let entries = sparse.entries(rows.get(at));
                    columns.extend(sparse.columns[entries.clone()].iter().map(|&it| it as u32));
                    with_view!(&sparse.values, view => values.extend(entries.map(|it| view[it].to_f64())));
                } else {
                    let mut row = vec![0.0; width];
                    copy_rows(table, &rows.slice(at..at + 1), &mut row);
                    columns.extend((0..).zip(&row).filter(|it| *it.1 != 0.0).map(|it| it.0));
                    values.extend(row.into_iter().filter(|&it| it != 0.0));
                }
                starts.push(values.len());
            }
            check_usable(table, rows, &values)?;
            return Ok(Self::new(width, values, Some((starts, columns))));
        }
        // Long rows are all but sure to need their squares, which are cheapest while in the cache.
        let look = |block: &[f64]| {
            let long_rows = block.chunks_exact(width).take_while(|_| width > 256);
            Ok((are_usable(block), long_rows.map(|it| dot(it, it)).collect::<Vec<_>>()))
        };
        let (values, seen) = copy_all(context, (table, rows), look)?;
        if seen.iter().any(|it| !it.0) {
            check_usable(table, rows, &values)?;
        }
        let squares: Vec<f64> = seen.into_iter().flat_map(|it| it.1).collect();
        let squares = if squares.is_empty() { OnceLock::new() } else { squares.into() };
        Ok(Self { squares, ..Self::new(width, values, None) })
    }

    /// [`Self::gather`], with [`Self::check_sizes`].
    pub fn for_training(context: &Context, table: &Table, rows: &Rows) -> Result<Self> {
        let points = Self::gather(context, table, rows, super::design::is_sparse(table))?;
        points.check_sizes(table, rows)?;
        Ok(points)
    }

    /// Fails if these rows of a table are so small that their squares vanish.
    pub fn check_sizes(&self, table: &Table, rows: &Rows) -> Result<()> {
        if self.values.iter().all(|it| it.abs() < LEAST_SPREAD) {
            Matrix::plain(table).inspect(rows, (0..self.n_columns).collect(), true)?;
        }
        Ok(())
    }

    pub fn validate(&self) -> Result<()> {
        let is_whole = match &self.entries {
            None => self.values.len().is_multiple_of(self.n_columns),
            Some((starts, columns)) => {
                (starts.first(), starts.last()) == (Some(&0), Some(&columns.len()))
                    && starts.is_sorted()
                    && columns.len() == self.values.len()
                    && columns.iter().all(|&it| (it as usize) < self.n_columns)
            }
        };
        let has_width = (1..=i32::MAX as usize).contains(&self.n_columns);
        ensure!(
            has_width && is_whole && are_usable(&self.values),
            Damaged,
            "its rows are malformed"
        );
        // Nothing else in sparse rows bounds their width.
        reserve_memory(32.0 * self.n_columns as f64, || format!("{} columns", self.n_columns))
    }

    pub fn count(&self) -> usize {
        self.entries.as_ref().map_or(self.values.len() / self.n_columns, |it| it.0.len() - 1)
    }

    pub fn n_columns(&self) -> usize {
        self.n_columns
    }

    /// How many values a row holds, on average.
    pub fn row_size(&self) -> usize {
        self.values.len() / self.count().max(1)
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn into_values(self) -> Vec<f64> {
        self.values
    }

    pub fn entries(&self) -> Option<&Entries> {
        self.entries.as_ref()
    }

    pub fn is_sparse(&self) -> bool {
        self.entries.is_some()
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Point<'_> {
        let Some((starts, columns)) = &self.entries else {
            return Point {
                values: &self.values[row * self.n_columns..][..self.n_columns],
                columns: None,
            };
        };
        let own = starts[row]..starts[row + 1];
        Point { values: &self.values[own.clone()], columns: Some(&columns[own]) }
    }

    /// Each row's squared length.
    pub fn squares(&self) -> &[f64] {
        let square = |row| dot(self.get(row).values, self.get(row).values);
        self.squares.get_or_init(|| (0..self.count()).map(square).collect())
    }

    /// The same rows without their zeros, if those are most of their values, as in one-hot columns.
    pub fn thinned(&self) -> &Self {
        let thin = || {
            let held_in = |values: &[f64]| values.iter().filter(|&&it| it != 0.0).count();
            let is_full = |row: u32| 4 * held_in(self.get(row as usize).values) >= self.n_columns;
            if self.is_sparse()
                || self.spaced(16).into_iter().filter(|&it| is_full(it)).count() > 12
            {
                return None;
            }
            let held = held_in(&self.values);
            (4 * held < self.values.len()).then(|| {
                let mut starts = vec![0];
                let (mut columns, mut values) =
                    (Vec::with_capacity(held), Vec::with_capacity(held));
                for row in self.values.chunks_exact(self.n_columns) {
                    for (column, &value) in (0..).zip(row).filter(|it| *it.1 != 0.0) {
                        columns.push(column);
                        values.push(value);
                    }
                    starts.push(values.len());
                }
                Box::new(Self::new(self.n_columns, values, Some((starts, columns))))
            })
        };
        self.thinned.get_or_init(thin).as_deref().unwrap_or(self)
    }

    pub fn take(&self, rows: &Rows) -> Self {
        let (mut values, mut entries) =
            (Vec::new(), self.entries.as_ref().map(|_| (vec![0], Vec::new())));
        for point in (0..rows.count()).map(|at| self.get(rows.get(at))) {
            values.extend_from_slice(point.values);
            if let Some(((starts, all), columns)) = entries.as_mut().zip(point.columns) {
                all.extend_from_slice(columns);
                starts.push(all.len());
            }
        }
        Self::new(self.n_columns, values, entries)
    }

    /// Up to `count` evenly spaced rows.
    pub fn spaced(&self, count: usize) -> Vec<u32> {
        let count = count.min(self.count());
        (0..count).map(|at| ((2 * at + 1) * self.count() / (2 * count)) as u32).collect()
    }

    /// Each column's median over a few rows, or nothing if they are sparse. About it, products of
    /// rows lose the least to rounding.
    pub fn centre(&self) -> Vec<f64> {
        let rows = self.spaced(31);
        let median = |column: usize| {
            let mut values: Vec<f64> =
                rows.iter().map(|&row| self.get(row as usize).values[column]).collect();
            *values.select_nth_unstable_by(rows.len() / 2, f64::total_cmp).1
        };
        if self.is_sparse() { Vec::new() } else { (0..self.n_columns).map(median).collect() }
    }

    pub fn shifted(mut self, centre: &[f64]) -> Self {
        if !centre.is_empty() {
            for row in self.values.chunks_exact_mut(self.n_columns) {
                row.iter_mut().zip(centre).for_each(|(value, centre)| *value -= centre);
            }
        }
        Self::new(self.n_columns, self.values, self.entries)
    }

    /// With every row but those of zeros scaled to length one.
    pub fn normalised(mut self) -> Self {
        for row in 0..self.count() {
            let own = self
                .entries
                .as_ref()
                .map_or(row * self.n_columns..(row + 1) * self.n_columns, |it| {
                    it.0[row]..it.0[row + 1]
                });
            let values = &mut self.values[own];
            let largest = values.iter().fold(0.0, |all: f64, it| all.max(it.abs()));
            if largest > 0.0 {
                values.iter_mut().for_each(|it| *it /= largest);
                let length = values.iter().map(|it| it * it).sum::<f64>().sqrt();
                values.iter_mut().for_each(|it| *it /= length);
            }
        }
        Self::new(self.n_columns, self.values, self.entries)
    }
}
