//! One product with a table that is stored by column, without turning it into rows.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};
use ndarray::ArrayView1;

use crate::data::table::{Number, Table, Values, with_view};
use crate::math::simd::vectorized;
use crate::math::vector::{LANES, padded};

/// Whether each column lies in one piece, and is long enough for that to pay.
pub fn is_by_column(table: &Table) -> bool {
    table.n_rows() >= 4 * LANES
        && match table {
            Table::Dense(values) => with_view!(values, view => view.strides()[0] == 1),
            Table::Columns(all) => {
                all.iter().all(|it| with_view!(it, view => view.strides()[0] == 1))
            }
            Table::Sparse(_) => false,
        }
}

/// Whether it is one matrix that is best read a row at a time.
pub fn is_by_row(table: &Table) -> bool {
    matches!(table, Table::Dense(_)) && !is_by_column(table)
}

fn add<T: Number>(column: ArrayView1<T>, rows: Range<usize>, factor: f64, sums: &mut [f64]) {
    let (whole, rest) = column.to_slice().expect("it is one piece")[rows].as_chunks::<LANES>();
    let last: [f64; LANES] = std::array::from_fn(|at| rest.get(at).map_or(0.0, |it| it.to_f64()));
    let (sums, ends) = sums.as_chunks_mut::<LANES>().0.split_at_mut(whole.len());
    vectorized!(simd => {
        let factor = f64x8::splat(simd, factor);
        for (sums, values) in sums.iter_mut().zip(whole) {
            let values: [f64; LANES] = std::array::from_fn(#[inline(always)] |at| values[at].to_f64());
            f64x8::from_slice(simd, &values).mul_add(factor, f64x8::from_slice(simd, sums)).store_slice(sums);
        }
        for sums in ends {
            f64x8::from_slice(simd, &last).mul_add(factor, f64x8::from_slice(simd, sums)).store_slice(sums);
        }
    })
}

/// Leaves in the start of `out` the rows' products with an intercept and coefficients. It keeps a
/// sum for each lane of a row's dot product, and so gives the bits that a shard would.
pub fn multiply_columns(
    table: &Table,
    rows: Range<usize>,
    coefficients: &[f64],
    out: &mut Vec<f64>,
) {
    let length = padded(rows.len());
    out.clear();
    out.resize(length, coefficients[0]);
    out.resize(LANES * length, 0.0);
    for lane in 0..LANES {
        let sums = &mut out[lane * length..][..length];
        for at in (lane..=table.n_columns()).step_by(LANES).filter(|&it| it > 0) {
            let (rows, factor) = (rows.clone(), coefficients[at]);
            match table {
                Table::Dense(values) => {
                    with_view!(values, view => add(view.column(at - 1), rows, factor, sums))
                }
                Table::Columns(all) => {
                    with_view!(&all[at - 1], view => add(view.view(), rows, factor, sums))
                }
                Table::Sparse(_) => unreachable!("a sparse table is stored by row"),
            }
        }
    }
    vectorized!(_ => for half in [4 * length, 2 * length, length] {
        let (first, second) = out.split_at_mut(half);
        first.iter_mut().zip(second).for_each(|(sum, it)| *sum += *it);
    })
}
