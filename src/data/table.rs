//! One borrowed view over dense, columnar and sparse data.
//!
//! Every cell reads as an f64. NaN is missing, and a category is the index of its level.

use std::ops::Range;

use ndarray::{ArrayBase, ArrayView, ArrayView1, Axis, Dimension, Ix1, Ix2, ViewRepr};

use super::compressed::Compressed;
use crate::error::{Error, Result, ensure};
use crate::math::simd::vectorized;
use crate::runtime::Context;

/// Row numbers are 32-bit, and sums over rows need one bit of headroom.
pub const MAX_ROWS: usize = i32::MAX as usize;

/// `ArrayView` with its element type spelt out, which makes it covariant in `'a`.
type View<'a, T, D> = ArrayBase<ViewRepr<&'a T>, D, T>;

/// An array of any element type that is read in place.
#[derive(Clone)]
pub enum Values<'a, D: Dimension> {
    F64(View<'a, f64, D>),
    F32(View<'a, f32, D>),
    I64(View<'a, i64, D>),
    I32(View<'a, i32, D>),
    U8(View<'a, u8, D>),
}

/// Evaluates `$body` on the view inside `$values`, whatever its element type.
macro_rules! with_view {
    ($values:expr, $view:ident => $body:expr) => {
        match $values {
            Values::F64($view) => $body,
            Values::F32($view) => $body,
            Values::I64($view) => $body,
            Values::I32($view) => $body,
            Values::U8($view) => $body,
        }
    };
}

pub(super) use with_view;

pub(super) trait Number: Copy {
    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
numbers!(f64, f32, i64, i32, u8);

impl<D: Dimension> Values<'_, D> {
    pub fn shape(&self) -> &[usize] {
        with_view!(self, view => view.shape())
    }

    /// Whether any value in the given rows is infinite.
    fn has_infinity(&self, rows: Range<usize>) -> bool {
        fn any<T: Number, D: Dimension>(view: &ArrayView<'_, T, D>, rows: Range<usize>) -> bool {
            let part = view.slice_axis(Axis(0), rows.into());
            let infinite = |found: bool, value: &T| found | value.to_f64().is_infinite();
            vectorized!(_ => match part.as_slice_memory_order() {
                Some(values) => values.iter().fold(false, infinite),
                None => part.fold(false, infinite),
            })
        }
        match self {
            Self::F64(view) => any(view, rows),
            Self::F32(view) => any(view, rows),
            _ => false,
        }
    }
}

/// A compressed sparse row matrix, whose columns rise within each row. Absent entries are zero.
pub struct Sparse<'a> {
    n_columns: usize,
    row_starts: &'a [i64],
    /// All below `n_columns`.
    pub(super) columns: &'a [i32],
    pub(super) values: Values<'a, Ix1>,
}

/// The largest column of some rows, as an unsigned number, and whether each row's columns rise.
#[inline(always)]
fn survey(row_starts: &[i64], columns: &[i32]) -> (u32, bool) {
    let first = row_starts[0] as usize;
    let own = &columns[first..row_starts[row_starts.len() - 1] as usize];
    let largest = own.iter().fold(0, |most, &it| most.max(it as u32));
    let pairs = own.iter().zip(own.get(1..).unwrap_or_default());
    let falls = pairs.fold(0u32, |count, (a, b)| count.wrapping_add(u32::from(b <= a)));
    let falls_between_rows = row_starts.array_windows().filter(|&&[start, end]| {
        let at = start as usize;
        at > first && end > start && columns[at] <= columns[at - 1]
    });
    (largest, falls as usize == falls_between_rows.count())
}

impl<'a> Sparse<'a> {
    /// None if some row's columns are out of order, or repeated.
    pub fn new(
        n_columns: usize,
        row_starts: &'a [i64],
        columns: &'a [i32],
        values: Values<'a, Ix1>,
    ) -> Result<Option<Self>> {
        const BLOCK_ROWS: usize = 128;
        // As unsigned numbers, the negative ones are beyond this.
        let limit = n_columns.min(1 << 31) as u32;
        let mut consistent = row_starts.first() == Some(&0)
            && row_starts.is_sorted()
            && row_starts.last() == Some(&(columns.len() as i64))
            && values.shape() == [columns.len()];
        let mut is_ordered = true;
        if consistent && !columns.is_empty() {
            vectorized!(_ => for first in (0..row_starts.len()).step_by(BLOCK_ROWS) {
                let end = row_starts.len().min(first + BLOCK_ROWS + 1);
                let (largest, rises) = survey(&row_starts[first..end], columns);
                consistent &= largest < limit;
                is_ordered &= rises;
            });
        }
        ensure!(consistent, Invalid, "X is a sparse matrix whose indices do not fit its shape.");
        Ok(is_ordered.then_some(Self { n_columns, row_starts, columns, values }))
    }

    /// Calls `visit` with the column and value of each of a row's entries.
    #[inline(always)]
    pub fn visit(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        let own = self.entries(row);
        let columns = self.columns[own.clone()].iter().map(|&it| it as usize);
        with_view!(&self.values, view => match view.as_slice() {
            Some(all) => for (column, value) in columns.zip(&all[own]) {
                visit(column, value.to_f64());
            },
            None => for (column, entry) in columns.zip(own) {
                visit(column, view[entry].to_f64());
            },
        })
    }

    /// [`Self::visit`], which also says whether every value was finite and without a minus sign.
    #[inline(always)]
    pub fn visit_counts(&self, row: usize, mut visit: impl FnMut(usize, f64)) -> bool {
        // As bits, all other values lie beyond those.
        let mut largest = 0;
        self.visit(
            row,
            #[inline(always)]
            |column, value| {
                largest = value.to_bits().max(largest);
                visit(column, value);
            },
        );
        largest < f64::INFINITY.to_bits()
    }

    #[inline(always)]
    pub(super) fn entries(&self, row: usize) -> Range<usize> {
        self.row_starts[row] as usize..self.row_starts[row + 1] as usize
    }
}

pub enum Table<'a> {
    Dense(Values<'a, Ix2>),
    /// At least one column, all of one length.
    Columns(Vec<Values<'a, Ix1>>),
    Sparse(Sparse<'a>),
}

/// Some rows of a table.
#[derive(Clone, Debug)]
pub enum Rows<'a> {
    Range(Range<usize>),
    Listed(&'a [u32]),
}

impl Rows<'_> {
    pub fn count(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::Listed(rows) => rows.len(),
        }
    }

    pub fn get(&self, position: usize) -> usize {
        match self {
            Self::Range(range) => range.start + position,
            Self::Listed(rows) => rows[position] as usize,
        }
    }

    pub fn slice(&self, part: Range<usize>) -> Self {
        match self {
            Self::Range(range) => Self::Range(range.start + part.start..range.start + part.end),
            Self::Listed(rows) => Self::Listed(&rows[part]),
        }
    }
}

/// One column's values over some rows.
#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    pub values: &'a [f64],
    /// For sparse data, where each value stands among those rows. The other rows hold zero.
    pub positions: Option<&'a [u32]>,
}

impl Stretch<'_> {
    /// The values that are present, each with its position.
    pub fn for_each(&self, mut visit: impl FnMut(usize, f64)) {
        match self.positions {
            None => self.values.iter().enumerate().for_each(|(at, &value)| visit(at, value)),
            Some(at) => {
                at.iter().zip(self.values).for_each(|(&at, &value)| visit(at as usize, value))
            }
        }
    }

    /// Fills `out` with each row's value.
    pub fn copy_to(&self, out: &mut [f64]) {
        self.convert(out, |from, to| to.copy_from_slice(from));
    }

    /// Fills `out` with one item for each row, given a function that converts many values at once.
    pub fn convert<T: Copy + Default>(&self, out: &mut [T], convert: impl Fn(&[f64], &mut [T])) {
        let Some(positions) = self.positions else { return convert(self.values, out) };
        let mut converted = [T::default(); 64];
        convert(&[0.0], &mut converted[..1]);
        out.fill(converted[0]);
        for (values, positions) in self.values.chunks(64).zip(positions.chunks(64)) {
            convert(values, &mut converted[..values.len()]);
            positions.iter().zip(converted).for_each(|(&at, item)| out[at as usize] = item);
        }
    }
}

/// Sums of squares of larger values would overflow, and those of smaller spreads would vanish.
pub const LARGEST: f64 = 1e140;
pub const LEAST_SPREAD: f64 = 1e-140;

/// The columns to read, in increasing order. A column's place among them is its slot.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    columns: Vec<usize>,
    /// The slot of each column from the first selected one on, or `u32::MAX`.
    slots: Vec<u32>,
}

impl Selection {
    pub fn new(columns: Vec<usize>) -> Self {
        let first = columns.first().copied().unwrap_or(0);
        let mut slots = vec![u32::MAX; columns.last().map_or(0, |last| last + 1 - first)];
        columns.iter().zip(0..).for_each(|(column, slot)| slots[column - first] = slot);
        Self { columns, slots }
    }

    pub fn all(n_columns: usize) -> Self {
        Self::new((0..n_columns).collect())
    }

    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    pub fn slot(&self, column: usize) -> Option<usize> {
        let slot = *self.slots.get(column.wrapping_sub(*self.columns.first()?))?;
        (slot != u32::MAX).then_some(slot as usize)
    }
}

impl Table<'_> {
    pub fn n_rows(&self) -> usize {
        match self {
            Self::Dense(values) => values.shape()[0],
            Self::Columns(columns) => columns[0].shape()[0],
            Self::Sparse(sparse) => sparse.row_starts.len() - 1,
        }
    }

    pub fn n_columns(&self) -> usize {
        match self {
            Self::Dense(values) => values.shape()[1],
            Self::Columns(columns) => columns.len(),
            Self::Sparse(sparse) => sparse.n_columns,
        }
    }

    /// How many values are stored.
    pub fn size(&self) -> usize {
        match self {
            Self::Sparse(sparse) => sparse.columns.len(),
            _ => self.n_rows() * self.n_columns(),
        }
    }

    /// Calls `visit(slot, values)` for each selected column in order.
    /// A few hundred rows at a time stay in cache whatever the table's memory order.
    pub fn read(&self, selection: &Selection, rows: &Rows, mut visit: impl FnMut(usize, Stretch)) {
        if let Self::Sparse(sparse) = self {
            return read_sparse(sparse, selection, rows, visit);
        }
        let mut values = vec![0.0; rows.count()];
        for (slot, &column) in selection.columns.iter().enumerate() {
            match self {
                Self::Dense(dense) => {
                    with_view!(dense, view => gather(view.column(column), rows, &mut values));
                }
                Self::Columns(columns) => {
                    with_view!(&columns[column], view => gather(view.view(), rows, &mut values));
                }
                Self::Sparse(_) => unreachable!("handled above"),
            }
            visit(slot, Stretch { values: &values, positions: None });
        }
    }

    pub fn require_columns(&self, expected: usize) -> Result<()> {
        let found = self.n_columns();
        ensure!(found == expected, Invalid, "X has {found} columns; expected {expected}.");
        Ok(())
    }

    /// Fails unless there are `expected` columns and no value is infinite.
    pub fn check(&self, context: &Context, expected: usize) -> Result<()> {
        const TASK_SIZE: usize = 1 << 20;
        self.require_columns(expected)?;
        let n_rows = self.n_rows();
        let step = (TASK_SIZE * n_rows / self.size().max(1)).max(1);
        let blocks = (0..n_rows).step_by(step).map(|start| start..n_rows.min(start + step));
        context.map(blocks, self.size() / 4, |rows| {
            let found = match self {
                Self::Dense(values) => values.has_infinity(rows.clone()),
                Self::Columns(columns) => columns.iter().any(|it| it.has_infinity(rows.clone())),
                Self::Sparse(sparse) => {
                    let entries =
                        sparse.entries(rows.start).start..sparse.entries(rows.end - 1).end;
                    sparse.values.has_infinity(entries)
                }
            };
            if found { Err(self.locate_infinity(rows)) } else { Ok(()) }
        })?;
        Ok(())
    }

    fn locate_infinity(&self, rows: Range<usize>) -> Error {
        let mut column = usize::MAX;
        let everything = Selection::all(self.n_columns());
        self.read(&everything, &Rows::Range(rows), |slot, stretch| {
            if stretch.values.iter().any(|value| value.is_infinite()) {
                column = column.min(slot);
            }
        });
        Error::Infinite { column }
    }
}

fn gather<T: Number>(column: ArrayView1<T>, rows: &Rows, out: &mut [f64]) {
    match (rows, column.as_slice()) {
        (Rows::Range(range), Some(values)) => vectorized!(_ => {
            out.iter_mut().zip(&values[range.clone()]).for_each(|(to, from)| *to = from.to_f64())
        }),
        (Rows::Range(range), None) => {
            out.iter_mut().zip(range.clone()).for_each(|(to, row)| *to = column[row].to_f64());
        }
        (Rows::Listed(rows), _) => {
            out.iter_mut().zip(*rows).for_each(|(to, &row)| *to = column[row as usize].to_f64());
        }
    }
}

fn read_sparse(
    sparse: &Sparse,
    selection: &Selection,
    rows: &Rows,
    mut visit: impl FnMut(usize, Stretch),
) {
    let mut entries = Vec::new();
    for position in 0..rows.count() {
        for entry in sparse.entries(rows.get(position)) {
            if let Some(slot) = selection.slot(sparse.columns[entry] as usize) {
                let value = with_view!(&sparse.values, view => view[entry].to_f64());
                entries.push((slot as u32, position as u32, value));
            }
        }
    }
    let n_slots = selection.columns.len();
    let positions = Compressed::from_pairs(n_slots, entries.iter().map(|e| (e.0 as usize, e.1)));
    let values = Compressed::from_pairs(n_slots, entries.iter().map(|e| (e.0 as usize, e.2)));
    drop(entries);
    for slot in 0..n_slots {
        visit(slot, Stretch { values: values.group(slot), positions: Some(positions.group(slot)) });
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{arr1, array};

    use super::*;

    fn read_all(table: &Table, rows: Rows) -> Vec<Vec<f64>> {
        let mut columns = Vec::new();
        table.read(&Selection::new(vec![0, 2]), &rows, |_, stretch| {
            let mut values = vec![f64::NAN; rows.count()];
            stretch.copy_to(&mut values);
            columns.push(values);
        });
        columns
    }

    #[test]
    fn every_form_reads_the_same() {
        let dense = array![[1, 0, 0], [0, 5, 2], [3, 0, 4]];
        let floats = dense.t().mapv(|value| value as f32);
        let values = arr1(&[1.0, 5.0, 2.0, 3.0, 4.0]);
        let sparse = Sparse::new(3, &[0, 1, 3, 5], &[0, 1, 2, 0, 2], Values::F64(values.view()));
        let tables = [
            Table::Dense(Values::I32(dense.view())),
            Table::Columns(floats.rows().into_iter().map(Values::F32).collect()),
            Table::Sparse(sparse.unwrap().unwrap()),
        ];
        for table in &tables {
            assert_eq!(read_all(table, Rows::Range(1..3)), [[0.0, 3.0], [2.0, 4.0]]);
            assert_eq!(read_all(table, Rows::Listed(&[2, 0])), [[3.0, 1.0], [4.0, 0.0]]);
        }
    }

    #[test]
    fn sparse_indices_are_checked() {
        let values = arr1(&[1.0]);
        for (starts, column) in [([0, 1], 3), ([0, 1], -1), ([0, 2], 0), ([1, 1], 0)] {
            assert!(Sparse::new(3, &starts, &[column], Values::F64(values.view())).is_err());
        }
    }

    #[test]
    fn disorder_is_found_in_any_row() {
        let (mut starts, mut columns) = (vec![0], Vec::new());
        for row in 0..300 {
            columns.extend((0..row % 5).map(|it| it + row % 3));
            starts.push(columns.len() as i64);
        }
        let values = ndarray::Array1::zeros(columns.len());
        let is_ordered = |columns: &[i32]| {
            Sparse::new(9, &starts, columns, Values::F64(values.view())).unwrap().is_some()
        };
        assert!(is_ordered(&columns));
        for at in (0..columns.len()).filter(|&it| !starts.contains(&(it as i64))) {
            let mut repeated = columns.clone();
            repeated[at] = repeated[at - 1];
            assert!(!is_ordered(&repeated));
        }
    }
}
