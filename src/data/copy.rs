//! Rows of any table, copied into floats that are stored by row.

use std::mem::MaybeUninit;

use super::design::{Matrix, is_by_row};
use super::table::{LARGEST, Number, Rows, Selection, Table, Values, with_view};
use crate::error::{Error, Result};
use crate::math::simd::vectorized;
use crate::runtime::{Context, reserve_memory, with_huge_pages};

/// Writes some rows of a table over zeros.
pub fn copy_rows(table: &Table, rows: &Rows, out: &mut [f64]) {
    let width = table.n_columns();
    let is_done = match table {
        Table::Dense(values) => with_view!(values, view => view.as_slice().map(|all| {
            vectorized!(_ => for (at, out) in out.chunks_exact_mut(width).enumerate() {
                out.iter_mut().zip(&all[rows.get(at) * width..]).for_each(|(out, it)| *out = it.to_f64());
            })
        })),
        _ => None,
    };
    if is_done.is_none() {
        table.read(&Selection::all(width), rows, |column, stretch| {
            stretch.for_each(|at, value| out[at * width + column] = value);
        });
    }
}

pub fn are_usable(values: &[f64]) -> bool {
    vectorized!(_ => values.iter().fold(true, |ok, it| ok & (it.abs() <= LARGEST)))
}

/// Fails, naming the column, if one of the `values` copied from these rows cannot be used.
pub fn check_usable(table: &Table, rows: &Rows, values: &[f64]) -> Result<()> {
    if !are_usable(values) {
        Matrix::plain(table).inspect(rows, (0..table.n_columns()).collect(), false)?;
    }
    Ok(())
}

/// Fails, naming the column, if a value in rows of this width is too large. NaN is not.
pub fn check_range(values: &[f64], width: usize) -> Result<()> {
    let is_huge = |it: &f64| it.abs() > LARGEST;
    if !vectorized!(_ => values.iter().fold(false, |any, it| any | is_huge(it))) {
        return Ok(());
    }
    let place = values.iter().position(is_huge).expect("one is");
    let column = place % width;
    Err(if values[place].is_infinite() {
        Error::Infinite { column }
    } else {
        Error::Column { column, reason: "holds a value beyond 1e140. Rescale it." }
    })
}

/// `look` sees each block of rows while it is in the cache.
pub fn copy_all<T: Send>(
    context: &Context,
    (table, rows): (&Table, &Rows),
    look: impl Fn(&[f64]) -> Result<T> + Sync,
) -> Result<(Vec<f64>, Vec<T>)> {
    let (count, width) = (rows.count(), table.n_columns());
    reserve_memory(24.0 * count as f64 * width as f64, || {
        format!("Holding {count} rows of {width} columns")
    })?;

    let step = (16_384 / width).max(if is_by_row(table) { 1 } else { 16 });
    // Each block is zeroed as it is filled. The allocator would zero all of them on one thread.
    let mut values = with_huge_pages(Vec::with_capacity(count * width));
    let blocks = values.spare_capacity_mut()[..count * width].chunks_mut(step * width).enumerate();
    let seen = context.map(blocks, count * width, |(block, out)| {
        out.fill(MaybeUninit::new(0.0));
        // SAFETY: it has just been filled.
        let out = unsafe { out.assume_init_mut() };
        let own = rows.slice(block * step..block * step + out.len() / width);
        copy_rows(table, &own, out);
        look(out)
    })?;
    // SAFETY: `map` succeeded, so it has visited every block.
    unsafe { values.set_len(count * width) };
    Ok((values, seen))
}

/// A table by row, with NaN where a value is missing.
pub fn rows_with_gaps(context: &Context, table: &Table) -> Result<Vec<f64>> {
    let all = (table, &Rows::Range(0..table.n_rows()));
    Ok(copy_all(context, all, |block| check_range(block, table.n_columns()))?.0)
}
