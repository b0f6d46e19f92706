//! The log-likelihood of each class, as a sum over columns. A missing value adds nothing.

use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::{f64x2, f64x4, f64x8, prelude::*};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::data::copy::{are_usable, copy_rows};
use crate::data::design::is_by_row;
use crate::data::table::{Rows, Selection, Sparse, Table};
use crate::error::{Error, Result, ensure};
use crate::loss::Link;
use crate::math::outputs::{first_largest, interleave};
use crate::math::simd::vectorized;
use crate::math::vector::{LANES, dot};
use crate::runtime::Context;
use crate::storage::Stored;
use crate::storage::records::{Record, take, whole};

/// What a column adds, from its rows of the table.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    /// With z = `(value - origin) * scale`, the third row less the square of (z - first) · second.
    Normal {
        origin: f64,
        scale: f64,
    },
    /// The value times its row.
    Count,
    /// The first row above this threshold, and the second if missing. The priors hold the rest.
    Flag(f64),
    /// The row of whichever of these the value is.
    Pair(f64, f64),
    /// The row of the value's level, of which there are this many.
    Level(u32),
    Nothing,
}

/// The kind, numbered as in `ironfit._bayes.statistics.Kind`, and then its details.
impl Record for Term {
    #[inline]
    fn write(&self, out: &mut Vec<f64>) {
        match *self {
            Self::Normal { origin, scale } => out.extend([0.0, origin, scale]),
            Self::Count => out.push(1.0),
            Self::Flag(threshold) => out.extend([2.0, threshold]),
            Self::Level(count) => out.extend([3.0, count.into()]),
            Self::Pair(low, high) => out.extend([4.0, low, high]),
            Self::Nothing => out.push(5.0),
        }
    }

    #[inline]
    fn read(numbers: &mut &[f64]) -> Option<Self> {
        match whole(*numbers.split_off_first()?)? {
            0 => take(numbers).map(|[origin, scale]| Self::Normal { origin, scale }),
            1 => Some(Self::Count),
            2 => take(numbers).map(|[threshold]| Self::Flag(threshold)),
            3 => take(numbers).and_then(|[count]| whole(count)).map(Self::Level),
            4 => take(numbers).map(|[low, high]| Self::Pair(low, high)),
            5 => Some(Self::Nothing),
            _ => None,
        }
    }
}

/// Runs `$body` for a numeric term with its kind a constant, so that its loops hold no choice.
macro_rules! for_numeric {
    ($value:expr, $term:ident => $body:expr) => {
        match $value {
            $term @ Term::Normal { .. } => $body,
            $term @ Term::Count => $body,
            $term @ Term::Flag(_) => $body,
            $term @ Term::Pair(..) => $body,
            Term::Level(_) | Term::Nothing => {}
        }
    };
}

/// Beyond this many columns, a block of rows is not in the cache when its next column is read.
const WIDE: usize = 256;
/// The least log-likelihood.
const FLOOR: f64 = -1e300;

impl Term {
    fn n_rows(self) -> usize {
        match self {
            Self::Normal { .. } => 3,
            Self::Count => 1,
            Self::Flag(_) | Self::Pair(..) => 2,
            Self::Level(count) => count as usize,
            Self::Nothing => 0,
        }
    }

    /// What a value adds to one class, whose entries in the term's rows are given.
    #[inline(always)]
    fn addend(self, value: f64, [first, second, third]: [f64; 3]) -> f64 {
        let unless_missing = |it: f64| if value.is_nan() { 0.0 } else { it };
        match self {
            Self::Normal { origin, scale } => {
                unless_missing(third - ((first - (value - origin) * scale) * second).powi(2))
            }
            Self::Count => unless_missing(first * value),
            Self::Flag(threshold) => {
                let otherwise = if value.is_nan() { second } else { 0.0 };
                if value > threshold { first } else { otherwise }
            }
            Self::Pair(low, high) => {
                // Either may come rounded to f32.
                let near = (1e-7 * low.abs().max(high.abs())).min(0.25 * high - 0.25 * low);
                let otherwise = if (value - high).abs() <= near { second } else { 0.0 };
                if (value - low).abs() <= near { first } else { otherwise }
            }
            Self::Level(_) | Self::Nothing => 0.0,
        }
    }

    fn refuses(self, value: f64) -> bool {
        value.is_infinite() | (matches!(self, Self::Count) & (value < 0.0))
    }
}

fn refusal(column: usize, value: f64) -> Error {
    if value.is_infinite() {
        Error::Infinite { column }
    } else {
        Error::Column { column, reason: "is negative, but the model takes it as a count." }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(try_from = "Parts")]
pub struct Scorer {
    /// Logarithms, as all the table's probabilities are.
    priors: Vec<f64>,
    #[serde(with = "crate::storage::records")]
    terms: Vec<Term>,
    /// Rows of a value for each class, one term's after another, and then a vector of zeros.
    #[serde(with = "crate::storage::packed")]
    table: Vec<f64>,
    #[serde(skip)]
    starts: Vec<usize>,
    #[serde(skip)]
    columns: Selection,
    #[serde(skip)]
    n_categorical: usize,
    /// The term of every column, if they all have the same and it adds nothing for a zero.
    #[serde(skip)]
    shared: Option<Term>,
    /// The table by class, for counts of few classes.
    #[serde(skip)]
    by_class: OnceLock<Vec<Vec<f64>>>,
}

#[derive(Deserialize)]
struct Parts {
    priors: Vec<f64>,
    #[serde(with = "crate::storage::records")]
    terms: Vec<Term>,
    #[serde(with = "crate::storage::packed")]
    table: Vec<f64>,
}

impl TryFrom<Parts> for Scorer {
    type Error = Error;

    fn try_from(Parts { priors, terms, table }: Parts) -> Result<Self> {
        let mut end = 0usize;
        let start = |term: &Term| {
            let start = end;
            end = end.saturating_add(term.n_rows().saturating_mul(priors.len()));
            start
        };
        let starts = terms.iter().map(start).collect();
        ensure!(
            priors.len() > 1 && !terms.is_empty() && end.saturating_add(LANES) == table.len(),
            Damaged,
            "its table does not match its columns"
        );
        let skips_zeros = matches!(terms[0], Term::Count | Term::Flag(0.0..))
            && terms.iter().all(|it| *it == terms[0]);
        Ok(Self {
            by_class: OnceLock::new(),
            shared: skips_zeros.then_some(terms[0]),
            columns: Selection::all(terms.len()),
            n_categorical: terms.iter().filter(|it| matches!(it, Term::Level(_))).count(),
            priors,
            terms,
            table,
            starts,
        })
    }
}

impl Stored for Scorer {
    /// Deserialising has checked the lengths. A class without rows has a prior of minus infinity.
    fn validate(&self) -> Result<()> {
        let has_priors = self.priors.iter().all(|&it| it < f64::INFINITY)
            && self.priors.iter().any(|it| it.is_finite());
        let has_table = self.table.iter().fold(true, |all, it| all & !it.is_nan());
        ensure!(has_priors && has_table, Damaged, "a probability is not a number");
        Ok(())
    }
}

impl Scorer {
    pub fn new(priors: Vec<f64>, terms: Vec<Term>, mut table: Vec<f64>) -> Result<Self> {
        table.extend([0.0; LANES]);
        Parts { priors, terms, table }.try_into()
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    pub fn n_classes(&self) -> usize {
        self.priors.len()
    }

    /// Writes the sums of the terms of the stored entries alone.
    fn add_entries(
        &self,
        (sparse, term): (&Sparse, Term),
        rows: Range<usize>,
        out: &mut [f64],
    ) -> Result<()> {
        // Vectors longer than the table's rows would fetch cache lines for nothing.
        macro_rules! add {
            ($factor:expr) => {
                vectorized!(simd => match self.n_classes() {
                    2 => self.add_usual::<_, f64x2<_>>(simd, (sparse, $factor), rows.clone(), out),
                    3 | 4 => self.add_usual::<_, f64x4<_>>(simd, (sparse, $factor), rows.clone(), out),
                    _ => self.add_usual::<_, f64x8<_>>(simd, (sparse, $factor), rows.clone(), out),
                })
            };
        }
        let odd = match term {
            Term::Flag(threshold) => add!(|value| f64::from(value > threshold)),
            _ => add!(|value| value),
        };
        for row in odd {
            let (mut entries, at) = (Vec::new(), row - rows.start);
            sparse.visit(row, |column, value| entries.push((column, value)));
            if let Some(&(column, value)) = entries.iter().find(|it| term.refuses(it.1)) {
                return Err(refusal(column, value));
            }
            for (class, out) in out[at..].iter_mut().step_by(rows.len()).enumerate() {
                let addend = |&(column, value): &(usize, f64)| {
                    term.addend(value, self.entries(term, self.starts[column] + class))
                };
                *out = entries.iter().map(addend).sum();
            }
        }
        Ok(())
    }

    /// Sums each entry's first row of the table times `factor` of its value, with a class in each
    /// lane. Returns the rows for which that will not do, since a value is negative or not finite.
    #[inline(always)]
    fn add_usual<S: Simd, V: SimdFloat<S, Element = f64>>(
        &self,
        simd: S,
        (sparse, factor): (&Sparse, impl Fn(f64) -> f64),
        rows: Range<usize>,
        out: &mut [f64],
    ) -> Vec<usize> {
        let (step, n_rows, mut odd) =
            (self.terms[0].n_rows() * self.n_classes(), rows.len(), Vec::new());
        for (first, out) in (0..).step_by(V::LEN).zip(out.chunks_mut(V::LEN * n_rows)) {
            let table = &self.table[first..];
            for (at, row) in rows.clone().enumerate() {
                let mut sum = V::splat(simd, 0.0);
                let is_usual = sparse.visit_counts(
                    row,
                    #[inline(always)]
                    |column, value| {
                        // Lanes beyond the last class read whatever follows, and are dropped.
                        sum += V::from_slice(simd, &table[column * step..column * step + V::LEN])
                            * factor(value);
                    },
                );
                out[at..]
                    .iter_mut()
                    .step_by(n_rows)
                    .zip(sum.as_slice())
                    .for_each(|(out, &it)| *out = it);
                if first == 0 && !is_usual {
                    odd.push(row);
                }
            }
        }
        odd
    }

    /// One class's entries in a term's rows, of which the first is at `place`.
    #[inline(always)]
    fn entries(&self, term: Term, place: usize) -> [f64; 3] {
        [0, 1, 2].map(|row| self.table[place + row.min(term.n_rows() - 1) * self.n_classes()])
    }

    /// Adds the table's rows at `places`, which go by categorical column and then by row, with a
    /// class in each lane. A missing value's place is beyond the table.
    fn add_levels(&self, places: &[usize], out: &mut [f64]) {
        let n_rows = out.len() / self.n_classes();
        vectorized!(simd => for (first, out) in (0..).step_by(LANES).zip(out.chunks_mut(LANES * n_rows)) {
            let table = &self.table[first..];
            for at in 0..n_rows {
                let mut sum = f64x8::splat(simd, 0.0);
                for &place in places[at..].iter().step_by(n_rows) {
                    if let Some(row) = table.get(place..place.wrapping_add(LANES)) {
                        sum += f64x8::from_slice(simd, row);
                    }
                }
                out[at..].iter_mut().step_by(n_rows).zip(*sum).for_each(|(out, it)| *out += it);
            }
        });
    }

    /// Adds one column after another, with a row in each lane.
    fn add_columns(&self, table: &Table, rows: Range<usize>, out: &mut [f64]) -> Result<()> {
        let (n_classes, mut values, mut refused) = (self.n_classes(), vec![0.0; rows.len()], None);
        let mut places = Vec::with_capacity(self.n_categorical * rows.len());
        table.read(&self.columns, &Rows::Range(rows), |column, stretch| {
            stretch.copy_to(&mut values);
            let (term, start) = (self.terms[column], self.starts[column]);
            vectorized!(_ => {
                if values.iter().fold(false, |any, &it| any | term.refuses(it)) {
                    refused = refused.or(values.iter().find(|&&it| term.refuses(it)).map(|&it| (column, it)));
                }
                if let Term::Level(count) = term {
                    let place = |&it: &f64| if it >= 0.0 && it < f64::from(count) { start + it as u32 as usize * n_classes } else { usize::MAX };
                    places.extend(values.iter().map(place));
                } else {
                    for_numeric!(term, term => for (class, sums) in out.chunks_exact_mut(values.len()).enumerate() {
                        let entries = self.entries(term, start + class);
                        for (sum, &value) in sums.iter_mut().zip(&values) {
                            *sum += term.addend(value, entries);
                        }
                    })
                }
            });
        });
        if !places.is_empty() {
            self.add_levels(&places, out);
        }
        refused.map_or(Ok(()), |(column, value)| Err(refusal(column, value)))
    }

    /// Adds the same as [`Self::add_columns`] for a few whole rows of numbers, with a class in each
    /// lane. `out` starts at the first of them, among `n_rows`.
    fn add_rows<const ROWS: usize>(&self, values: &[f64], out: &mut [f64], n_rows: usize) {
        let (n_classes, width) = (self.n_classes(), self.terms.len());
        let rows: [&[f64]; ROWS] = std::array::from_fn(|at| &values[at * width..][..width]);
        vectorized!(simd => for first in (0..n_classes).step_by(LANES) {
            let mut sums = [f64x8::splat(simd, 0.0); ROWS];
            for (column, (&term, start)) in self.terms.iter().zip(&self.starts).enumerate() {
                for_numeric!(term, term => {
                    let at = |row: usize| start + row.min(term.n_rows() - 1) * n_classes + first;
                    let (a, b, c) = (&self.table[at(0)..][..LANES], &self.table[at(1)..][..LANES], &self.table[at(2)..][..LANES]);
                    for (sum, row) in sums.iter_mut().zip(rows) {
                        let mut addends = [0.0; LANES];
                        for lane in 0..LANES {
                            addends[lane] = term.addend(row[column], [a[lane], b[lane], c[lane]]);
                        }
                        *sum += f64x8::from_slice(simd, &addends);
                    }
                })
            }
            for (at, sum) in sums.into_iter().enumerate() {
                out[first * n_rows + at..].iter_mut().step_by(n_rows).zip(*sum).for_each(|(out, it)| *out = it);
            }
        });
    }

    /// Adds one row of counts, with a column in each lane.
    fn add_counts(&self, values: &[f64], out: &mut [f64], n_rows: usize) {
        let n_classes = self.n_classes();
        let of = |class: usize| self.table[class..].iter().step_by(n_classes).copied().collect();
        let by_class = self.by_class.get_or_init(|| (0..n_classes).map(of).collect());
        out.iter_mut().step_by(n_rows).zip(by_class).for_each(|(out, it)| *out = dot(values, it));
    }

    fn goes_by_row(&self, table: &Table) -> bool {
        let is_wide = self.terms.len() > WIDE && is_by_row(table);
        self.n_categorical == 0 && (table.n_rows() < 4 || is_wide)
    }

    fn add_by_row(&self, table: &Table, rows: Range<usize>, out: &mut [f64]) -> Result<()> {
        let (width, mut values, mut start) = (self.terms.len(), Vec::new(), rows.start);
        let least = if self.terms.contains(&Term::Count) { 0.0 } else { f64::MIN };
        let are_dotted =
            self.shared == Some(Term::Count) && width > WIDE && self.n_classes() < LANES;
        while start < rows.end {
            let count = if rows.end - start >= 4 && !are_dotted { 4 } else { 1 };
            values.clear();
            values.resize(count * width, 0.0);
            copy_rows(table, &Rows::Range(start..start + count), &mut values);
            if vectorized!(_ => values.iter().fold(false, |any, &it| any | (it < least) | (it > f64::MAX)))
            {
                // It finds the column at fault, if there is one.
                out.fill(0.0);
                return self.add_columns(table, rows, out);
            }
            let add = match count {
                1 if are_dotted && are_usable(&values) => Self::add_counts,
                1 => Self::add_rows::<1>,
                _ => Self::add_rows::<4>,
            };
            add(self, &values, &mut out[start - rows.start..], rows.len());
            start += count;
        }
        Ok(())
    }

    /// The joint log-likelihoods of some rows, one class after another.
    fn joint(&self, table: &Table, rows: Range<usize>) -> Result<Vec<f64>> {
        let (n_rows, mut out) = (rows.len(), vec![0.0; self.n_classes() * rows.len()]);
        match (table, self.shared) {
            (Table::Sparse(sparse), Some(term)) => self.add_entries((sparse, term), rows, &mut out),
            _ if self.goes_by_row(table) => self.add_by_row(table, rows, &mut out),
            _ => self.add_columns(table, rows, &mut out),
        }?;
        // A row that is beyond all classes by the range of a float has nothing to go by but the priors.
        for row in 0..n_rows {
            if !(out[row] > FLOOR || out[row..].iter().step_by(n_rows).any(|&it| it > FLOOR)) {
                out[row..].iter_mut().step_by(n_rows).for_each(|it| *it = 0.0);
            }
        }
        for (out, prior) in out.chunks_exact_mut(n_rows).zip(&self.priors) {
            out.iter_mut().for_each(|it| *it = it.max(FLOOR) + prior);
        }
        Ok(out)
    }

    /// Calls `finish` with a block's joint log-likelihoods, and its part of a result of `width` columns.
    fn predict<T: bytemuck::Zeroable + Send>(
        &self,
        context: &Context,
        table: &Table,
        width: usize,
        finish: impl Fn(&mut [f64], usize, &mut [T]) + Sync,
    ) -> Result<Array2<T>> {
        let (n_rows, n_columns) = (table.n_rows(), self.terms.len());
        table.require_columns(n_columns)?;
        let step = if self.goes_by_row(table) { 16 } else { 128 };
        let cost = table.size() * self.n_classes().div_ceil(LANES);
        context.fill_rows((n_rows, width), (step, cost), |rows, out| {
            finish(&mut self.joint(table, rows.clone())?, rows.len(), out);
            Ok(())
        })
    }

    pub fn raw(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        self.predict(context, table, self.n_classes(), interleave)
    }

    pub fn responses(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        self.predict(context, table, self.n_classes(), |joint, count, out| {
            interleave(&mut Link::Softmax.respond(joint, count), count, out)
        })
    }

    pub fn classes(&self, context: &Context, table: &Table) -> Result<Array2<u32>> {
        self.predict(context, table, 1, first_largest)
    }
}
