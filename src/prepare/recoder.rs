//! Turns the numbers that name categories into the indices of their levels.

use ndarray::{Array2, ShapeBuilder};

use crate::data::table::{Rows, Selection, Table};
use crate::error::Result;
use crate::runtime::{Context, reserve_memory, zeroed};

/// Each column's levels in increasing order, or none for a column of plain numbers.
pub struct Recoder {
    levels: Vec<Vec<f64>>,
    columns: Selection,
}

/// Fails at a value that is neither a level nor missing.
fn recode(levels: &[f64], values: &[f64], out: &mut [f64]) -> bool {
    let Some(&first) = levels.first() else {
        out.copy_from_slice(values);
        return true;
    };
    out.iter_mut().zip(values).all(|(out, &value)| {
        // Most codes are consecutive integers, which need no search.
        let guess = (value - first) as u32 as usize;
        let place = if levels.get(guess) == Some(&value) {
            guess
        } else {
            levels.partition_point(|&it| it < value)
        };
        *out = if value.is_nan() { value } else { f64::from(place as u32) };
        value.is_nan() || levels.get(place) == Some(&value)
    })
}

impl Recoder {
    pub fn new(levels: Vec<Vec<f64>>) -> Self {
        Self { columns: Selection::all(levels.len()), levels }
    }

    /// The recoded table by column, or nothing if a value is not among its column's levels.
    pub fn apply(&self, context: &Context, table: &Table) -> Result<Option<Array2<f64>>> {
        const STEP: usize = 512;
        let (n_rows, width) = (table.n_rows(), self.levels.len());
        table.require_columns(width)?;
        reserve_memory(8.0 * n_rows as f64 * width as f64, || format!("Encoding {n_rows} rows"))?;
        let mut all = zeroed(n_rows * width);
        let mut blocks: Vec<Vec<&mut [f64]>> =
            (0..n_rows.div_ceil(STEP)).map(|_| Vec::with_capacity(width)).collect();
        for column in all.chunks_mut(n_rows.max(1)) {
            blocks.iter_mut().zip(column.chunks_mut(STEP)).for_each(|(block, it)| block.push(it));
        }
        let found =
            context.map(blocks.into_iter().enumerate(), 2 * table.size(), |(at, mut out)| {
                let (rows, mut is_known) = (at * STEP..n_rows.min((at + 1) * STEP), true);
                table.read(&self.columns, &Rows::Range(rows), |column, stretch| {
                    is_known &= stretch.positions.is_none()
                        && recode(&self.levels[column], stretch.values, out[column]);
                });
                Ok(is_known)
            })?;
        Ok(found
            .iter()
            .all(|&it| it)
            .then(|| Array2::from_shape_vec((n_rows, width).f(), all).expect("the length matches")))
    }
}
