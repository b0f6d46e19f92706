//! Each class's weighted sums over each column.

use crate::data::copy::copy_rows;
use crate::data::samples::Samples;
use crate::data::shard::{Merge, ask};
use crate::data::table::{Selection, Sparse, Table};
use crate::error::{Error, Result};
use crate::math::elementary::power_of_two_below;
use crate::math::simd::vectorized;
use crate::runtime::{Context, reserve_memory};

/// How each column is read: as whether it exceeds its threshold, unless that is NaN; as a category,
/// if it has levels; and otherwise as `(value - origin) * scale`.
pub struct Reading<'a> {
    pub origins: &'a [f64],
    pub scales: &'a [f64],
    pub thresholds: &'a [f64],
    pub levels: &'a [usize],
    /// Whether only sums are needed, and a zero adds nothing to them.
    pub skips_zeros: bool,
}

/// Sums are by class and then column. Those that were not needed, or are all zero, may be empty.
#[derive(Default)]
pub struct Tally {
    pub classes: Vec<f64>,
    pub sums: Vec<f64>,
    pub squares: Vec<f64>,
    /// The weight of the rows that lack a value.
    pub absent: Vec<f64>,
    /// By level, of one categorical column after another, and then class.
    pub counts: Vec<f64>,
    /// Of each column's values as they were given. If zeros are skipped, only signs are right.
    pub lows: Vec<f64>,
    pub highs: Vec<f64>,
}

impl Merge for Tally {
    fn merge(&mut self, other: Self) {
        self.absent.resize(self.absent.len().max(other.absent.len()), 0.0);
        self.classes.merge(other.classes);
        self.sums.merge(other.sums);
        self.squares.merge(other.squares);
        self.absent.merge(other.absent);
        self.counts.merge(other.counts);
        self.lows.iter_mut().zip(other.lows).for_each(|(low, it)| *low = low.min(it));
        self.highs.iter_mut().zip(other.highs).for_each(|(high, it)| *high = high.max(it));
    }
}

/// For each of some columns, its first value and a scale that brings its first few near to one.
/// Both are NaN for a column without values.
pub fn find_scales(samples: &Samples, mut columns: Vec<usize>) -> Vec<(usize, f64, f64)> {
    let (mut found, mut start) = (Vec::new(), 0);
    while !columns.is_empty() && start < samples.count() {
        let rows = start..samples.count().min(start + (65_536 / columns.len()).clamp(16, 256));
        let selection = Selection::new(std::mem::take(&mut columns));
        let mut values = vec![0.0; rows.len()];
        start = rows.end;
        samples.table.read(&selection, &samples.rows.slice(rows), |slot, stretch| {
            stretch.copy_to(&mut values);
            let column = selection.columns()[slot];
            let Some(&origin) = values.iter().find(|it| it.is_finite()) else {
                return columns.push(column);
            };
            let largest = values.iter().fold(0.0, |all: f64, it| all.max(it.abs()));
            found.push((
                column,
                origin,
                if largest > 0.0 { 1.0 / power_of_two_below(largest) } else { 1.0 },
            ));
        });
    }
    found.extend(columns.into_iter().map(|it| (it, f64::NAN, f64::NAN)));
    found
}

impl Tally {
    #[inline(always)]
    fn add_row(&mut self, reading: &Reading, row: &[f64], (class, weight): (usize, f64)) {
        let (n, start) = (row.len(), class * row.len());
        let (origins, scales, thresholds) =
            (&reading.origins[..n], &reading.scales[..n], &reading.thresholds[..n]);
        add_values(
            row,
            weight,
            (origins, scales, thresholds),
            &mut self.sums[start..][..n],
            &mut self.squares[start..][..n],
            &mut self.absent[start..][..n],
            &mut self.lows[..n],
            &mut self.highs[..n],
        );
    }

    #[cold]
    fn add_oddity(&mut self, start: usize, (column, value): (usize, f64), weight: f64) {
        if value.is_nan() {
            self.absent.resize(self.sums.len(), 0.0);
            self.absent[start + column] += weight;
        }
        (self.lows[column], self.highs[column]) =
            (self.lows[column].min(value), self.highs[column].max(value));
    }
}

/// Adds what each of a row's entries is read as. Says whether any is negative or not finite.
#[inline(never)]
fn add_entries(
    (sparse, row): (&Sparse, usize),
    sums: &mut [f64],
    read: impl Fn(f64) -> f64,
) -> bool {
    !sparse.visit_counts(
        row,
        #[inline(always)]
        |column, value| sums[column] += read(value),
    )
}

/// As separate arguments, the slices are known not to overlap.
#[inline(always)]
#[expect(clippy::too_many_arguments)]
fn add_values(
    row: &[f64],
    weight: f64,
    (origins, scales, thresholds): (&[f64], &[f64], &[f64]),
    sums: &mut [f64],
    squares: &mut [f64],
    absent: &mut [f64],
    lows: &mut [f64],
    highs: &mut [f64],
) {
    for j in 0..row.len() {
        let (value, is_absent) = (row[j], row[j].is_nan());
        let read = if thresholds[j].is_nan() {
            (value - origins[j]) * scales[j]
        } else {
            f64::from(value > thresholds[j])
        };
        let read = if is_absent { 0.0 } else { read };
        sums[j] += weight * read;
        squares[j] += weight * read * read;
        absent[j] += if is_absent { weight } else { 0.0 };
        lows[j] = if value < lows[j] { value } else { lows[j] };
        highs[j] = if value > highs[j] { value } else { highs[j] };
    }
}

pub fn tally(
    context: &Context,
    samples: &Samples,
    n_classes: usize,
    reading: &Reading,
) -> Result<Tally> {
    let (table, n_rows, width) = (samples.table, samples.count(), samples.table.n_columns());
    let n_levels: usize = reading.levels.iter().sum();
    reserve_memory(120.0 * n_classes as f64 * (width + n_levels) as f64, || {
        format!("Counting {width} columns for {n_classes} classes")
    })?;
    let size = n_classes * width;
    let mut next = 0;
    let start_of = |(column, &levels): (usize, &usize)| {
        next += levels;
        (column, levels, next - levels)
    };
    let categorical: Vec<_> =
        reading.levels.iter().enumerate().filter(|it| *it.1 > 0).map(start_of).collect();
    let parts =
        (table.size() / 40_000.max(20 * (size + n_classes * n_levels))).min(n_rows).clamp(1, 8);
    let parts = 1usize << parts.ilog2();
    let found = ask(context, 0..parts, table.size(), |part| {
        let (own, label) = (part * n_rows / parts..(part + 1) * n_rows / parts, |row: usize| {
            (samples.targets[row] as usize, samples.weights.get(row))
        });
        let mut out = Tally {
            classes: vec![0.0; n_classes],
            sums: vec![0.0; size],
            counts: vec![0.0; n_levels * n_classes],
            ..Tally::default()
        };
        own.clone().map(label).for_each(|(class, weight)| out.classes[class] += weight);
        if let (true, Table::Sparse(sparse)) = (reading.skips_zeros, table) {
            (out.lows, out.highs) = (vec![0.0; width], vec![0.0; width]);
            let threshold = reading.thresholds[0];
            for row in own {
                if row % 1_024 == 0 {
                    context.check()?;
                }
                let (class, weight) = label(row);
                let (sums, entries) =
                    (&mut out.sums[class * width..][..width], samples.rows.get(row));
                let is_odd = match threshold.is_nan() {
                    true => add_entries((sparse, entries), sums, |it| {
                        weight * if it > 0.0 { it } else { 0.0 }
                    }),
                    false => add_entries((sparse, entries), sums, |it| {
                        weight * f64::from(it > threshold)
                    }),
                };
                if is_odd {
                    sparse.visit(samples.rows.get(row), |column, value| {
                        out.add_oddity(class * width, (column, value), weight)
                    });
                }
            }
            return Ok(out);
        }
        (out.squares, out.absent) = (vec![0.0; size], vec![0.0; size]);
        (out.lows, out.highs) = (vec![f64::INFINITY; width], vec![f64::NEG_INFINITY; width]);
        let step = (4_096 / width).clamp(8, 256);
        let mut block = vec![0.0; step * width];
        for rows in own.clone().step_by(step).map(|start| start..own.end.min(start + step)) {
            context.check()?;
            let block = &mut block[..rows.len() * width];
            block.fill(0.0);
            copy_rows(table, &samples.rows.slice(rows.clone()), block);
            vectorized!(_ => for (values, row) in block.chunks_exact(width).zip(rows) {
                let (class, weight) = label(row);
                if categorical.len() < width {
                    out.add_row(reading, values, (class, weight));
                }
                for &(column, levels, first) in &categorical {
                    if (0.0..levels as f64).contains(&values[column]) {
                        out.counts[(first + values[column] as usize) * n_classes + class] += weight;
                    }
                }
            });
        }
        Ok(out)
    })?;
    let mut extremes = found.lows.iter().zip(&found.highs);
    match extremes.position(|(&low, &high)| low == f64::NEG_INFINITY || high == f64::INFINITY) {
        Some(column) => Err(Error::Infinite { column }),
        None => Ok(found),
    }
}
