//! A table as the matrix of a linear model: a column of ones, then its columns less a shift.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use super::dense::DenseShard;
use super::shard::Shard;
use super::sparse::{SparseShard, stored};
use crate::data::table::{
    LARGEST, LEAST_SPREAD, Number, Rows, Selection, Sparse, Table, Values, with_view,
};
use crate::error::{Error, Result};
use crate::math::vector::{padded, stride};
use crate::runtime::Context;

pub struct Matrix<'a> {
    pub table: &'a Table<'a>,
    /// What is taken from each column, so that a far-off origin costs no precision.
    pub shift: Vec<f64>,
    /// What the first column holds: zero if there is no intercept.
    pub one: f64,
    /// The number of columns, padded.
    pub width: usize,
    /// For a table that is read as sparse, its shifted values.
    sparse: Option<(&'a Sparse<'a>, Cow<'a, [f64]>)>,
    /// The columns that are read as equal to their shift.
    levelled: Vec<usize>,
    all: OnceLock<Selection>,
}

/// Whether a table has so many zeros that skipping them pays.
pub fn is_sparse(table: &Table) -> bool {
    matches!(table, Table::Sparse(_)) && 5 * table.size() < table.n_rows() * table.n_columns()
}

impl<'a> Matrix<'a> {
    /// The table as it is. A sparse one lists no shifts, so that one row of it costs little.
    pub fn plain(table: &'a Table<'a>) -> Self {
        Self::new(table, vec![0.0; if is_sparse(table) { 0 } else { table.n_columns() }], 1.0)
    }

    /// In a sparse table, only a column that every row in use holds may have a shift.
    pub fn new(table: &'a Table<'a>, shift: Vec<f64>, one: f64) -> Self {
        let sparse = match table {
            Table::Sparse(sparse) if is_sparse(table) => {
                let values = match &sparse.values {
                    Values::F64(view) if shift.iter().all(|&it| it == 0.0) => view.as_slice(),
                    _ => None,
                };
                let shifted = || {
                    with_view!(&sparse.values, view => {
                        let entries = view.iter().zip(sparse.columns);
                        entries.map(|(value, &at)| value.to_f64() - shift.get(at as usize).unwrap_or(&0.0)).collect()
                    })
                };
                Some((sparse, values.map_or_else(shifted, Cow::Borrowed)))
            }
            _ => None,
        };
        Self { sparse, ..Self::dense(table, shift, one) }
    }

    /// Reads the zeros of a sparse table too.
    pub fn dense(table: &'a Table<'a>, shift: Vec<f64>, one: f64) -> Self {
        Self {
            table,
            width: stride(1 + table.n_columns()),
            shift,
            one,
            sparse: None,
            levelled: Vec::new(),
            all: OnceLock::new(),
        }
    }

    /// Reads these columns, which are in order, as equal to their shift.
    pub fn level(&mut self, columns: Vec<usize>) {
        self.levelled = columns;
        if let Some((sparse, values)) = &mut self.sparse
            && !self.levelled.is_empty()
        {
            for (value, &column) in values.to_mut().iter_mut().zip(sparse.columns) {
                if self.levelled.binary_search(&(column as usize)).is_ok() {
                    *value = 0.0;
                }
            }
        }
    }

    pub fn is_sparse(&self) -> bool {
        self.sparse.is_some()
    }

    /// A row's columns and shifted values, if the table is read as sparse.
    pub fn stored(&self, row: usize) -> Option<(&[u32], &[f64])> {
        self.sparse.as_ref().map(|(matrix, values)| stored((matrix, values), row))
    }

    /// How many values a row holds, on average.
    pub fn row_size(&self) -> usize {
        if self.is_sparse() { 1 + self.table.size() / self.table.n_rows() } else { self.width }
    }

    /// Nanoseconds to multiply a row by coefficients.
    pub fn row_cost(&self, lanes: usize) -> f64 {
        let each = if self.is_sparse() { 0.6 } else { 0.15 };
        3.0 + each * self.row_size() as f64 * (1.0 + lanes as f64 / 6.0)
    }

    /// How many rows make a block that stays in the cache.
    pub fn block_rows(&self) -> usize {
        match self.width {
            _ if self.is_sparse() => 256,
            ..=1024 => padded(4096 / self.width).clamp(64, 256),
            _ => 16,
        }
    }

    pub fn all_columns(&self) -> &Selection {
        self.all.get_or_init(|| Selection::all(self.table.n_columns()))
    }

    /// Visits a part of `rows`, a block at a time, with each block's positions among them.
    pub fn visit(
        &self,
        context: &Context,
        (rows, part): (&Rows, Range<usize>),
        block_rows: usize,
        mut visit: impl FnMut(Range<usize>, &mut dyn Shard) -> Result<()>,
    ) -> Result<()> {
        let (width, one, mut dense) = (self.width, self.one, None);
        for start in part.clone().step_by(block_rows) {
            context.check()?;
            let block = start..part.end.min(start + block_rows);
            let rows = rows.slice(block.clone());
            if let Some((matrix, values)) = &self.sparse {
                visit(block, &mut SparseShard { matrix, values, rows, width, one })?;
            } else {
                let shard = dense.get_or_insert_with(|| DenseShard::new(width, block.len(), one));
                shard.load(self, &rows);
                self.levelled.iter().for_each(|&column| shard.clear(1 + column));
                visit(block, shard)?;
            }
        }
        Ok(())
    }

    /// Fails, naming the first column at fault, if these rows hold a value that cannot be used.
    /// `suspects` are columns of the table.
    pub fn inspect(&self, rows: &Rows, suspects: Vec<usize>, is_training: bool) -> Result<()> {
        let selection = Selection::new(suspects);
        let mut found = vec![(false, 0.0f64); selection.columns().len()];
        for start in (0..rows.count()).step_by(4096) {
            let block = rows.slice(start..rows.count().min(start + 4096));
            self.table.read(&selection, &block, |slot, stretch| {
                let shift = self.shift.get(selection.columns()[slot]).unwrap_or(&0.0);
                for value in stretch.values {
                    found[slot] =
                        (found[slot].0 | value.is_nan(), found[slot].1.max((value - shift).abs()));
                }
            });
        }
        for (&column, (has_gaps, reach)) in selection.columns().iter().zip(found) {
            let reason = if reach.is_infinite() {
                return Err(Error::Infinite { column });
            } else if has_gaps {
                "contains NaN (missing values), which this model cannot use. \
                 Fill them in with make_pipeline(TableEncoder(), model)."
            } else if reach > LARGEST || (is_training && reach > 0.0 && reach < LEAST_SPREAD) {
                "varies by more than 1e140 or less than 1e-140, beyond what this model can use. \
                 Rescale it, or use make_pipeline(TableEncoder(), model)."
            } else {
                continue;
            };
            return Err(Error::Column { column, reason });
        }
        Ok(())
    }
}
