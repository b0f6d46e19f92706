//! A cheap centre for each column: the median of five rows. A constant column becomes exactly zero.

use super::matrix::is_sparse;
use crate::data::samples::Samples;
use crate::data::table::LARGEST;
use crate::data::table::{Rows, Selection, Table};
use crate::error::Result;
use crate::math::vector::is_rounding;
use crate::runtime::Context;

const PROBES: usize = 5;

/// The positions of rows that are evenly spaced by weight.
pub fn probes(samples: &Samples) -> [usize; PROBES] {
    let (mut row, mut passed) = (0, 0.0);
    std::array::from_fn(|probe| {
        let wanted = samples.weights.total * (probe as f64 + 0.5) / PROBES as f64;
        if samples.weights.are_equal() {
            return wanted as usize;
        }
        while row + 1 < samples.count() && passed + samples.weights.get(row) <= wanted {
            passed += samples.weights.get(row);
            row += 1;
        }
        row
    })
}

/// The median, or zero if that is not finite.
pub fn middle([a, b, c, d, e]: [f64; PROBES]) -> f64 {
    let (low, high) = (a.min(b).max(c.min(d)), a.max(b).min(c.max(d)));
    let middle = low.min(high).max(low.max(high).min(e));
    if middle.abs() < LARGEST { middle } else { 0.0 }
}

pub fn column_shifts(samples: &Samples, probes: [usize; PROBES]) -> Vec<f64> {
    let table = samples.table;
    let rows = probes.map(|at| samples.rows.get(at) as u32);
    let mut shifts = vec![0.0; table.n_columns()];
    let all = Selection::all(shifts.len());
    let stays_sparse = is_sparse(table);
    table.read(&all, &Rows::Listed(&rows), |column, stretch| {
        if stretch.values.is_empty() {
            return;
        }
        let mut values = [0.0; PROBES];
        stretch.copy_to(&mut values);
        let middle = middle(values);
        if !stays_sparse || values.iter().all(|it| (it - middle).abs() <= 0.1 * middle.abs()) {
            shifts[column] = middle;
        }
    });
    for (column, shift) in shifts.iter_mut().enumerate().filter(|it| stays_sparse && *it.1 != 0.0) {
        *shift = if is_full(samples, column) { *shift } else { 0.0 };
    }
    shifts
}

/// Whether every row stores a value for a column. A shift would fill in the zeros of any other.
pub fn is_full(samples: &Samples, column: usize) -> bool {
    let Table::Sparse(sparse) = samples.table else { return true };
    let columns = |at| &sparse.columns[sparse.entries(samples.rows.get(at))];
    (0..samples.count()).all(|at| columns(at).binary_search(&(column as i32)).is_ok())
}

/// The columns that differ from their shift, but only by rounding. A model that scaled that up
/// would give it a huge coefficient.
pub fn rounded_constants(
    context: &Context,
    table: &Table,
    rows: &Rows,
    shifts: &[f64],
) -> Result<Vec<usize>> {
    let shifted = (0..shifts.len()).filter(|&column| shifts[column] != 0.0);
    let mut suspects: Vec<(usize, f64)> = shifted.map(|column| (column, 0.0)).collect();
    let mut block = 0..rows.count().min(4);
    // The first few rows clear nearly every column.
    while !suspects.is_empty() && !block.is_empty() {
        context.check()?;
        let selection = Selection::new(suspects.iter().map(|it| it.0).collect());
        table.read(&selection, &rows.slice(block.clone()), |slot, stretch| {
            let (column, reach) = &mut suspects[slot];
            let zero = (stretch.values.len() < block.len()).then_some(&0.0);
            for distance in stretch.values.iter().chain(zero).map(|it| (it - shifts[*column]).abs())
            {
                *reach = if distance.is_nan() { f64::INFINITY } else { reach.max(distance) };
            }
        });
        suspects.retain(|&(column, reach)| is_rounding(reach, shifts[column]));
        block = block.end..rows.count().min(block.end + 512.min(7 * block.end));
    }
    Ok(suspects.into_iter().filter(|it| it.1 > 0.0).map(|it| it.0).collect())
}
