//! What a hidden Markov model sees.

use std::borrow::Cow;
use std::ops::Range;

use crate::data::table::{Rows, Selection, Table, Values};
use crate::error::{Error, Result, ensure};
use crate::math::simd::{ROUNDER, vectorized};
use crate::runtime::{Context, reserve_memory, zeroed};
use crate::sequence::Sequences;

/// Sums of the squares of larger values could overflow.
pub const LARGEST: f64 = 1e140;

pub struct Observations<'a> {
    /// By row. NaN is missing.
    values: Cow<'a, [f64]>,
    pub n_columns: usize,
    pub has_gaps: bool,
    pub sequences: Sequences,
    /// Each step's state, negative where it is unknown. Empty if all are.
    pub states: &'a [i32],
}

fn gather(context: &Context, table: &Table) -> Result<Vec<f64>> {
    const BLOCK: usize = 512;
    let (n_rows, n_columns) = (table.n_rows(), table.n_columns());
    reserve_memory(8.0 * n_rows as f64 * n_columns as f64, || "A dense copy of X".into())?;
    let (mut values, all) = (zeroed(n_rows * n_columns), Selection::new((0..n_columns).collect()));
    let blocks = values.chunks_mut(BLOCK * n_columns).enumerate();
    context.map(blocks, n_rows * n_columns, |(block, out)| {
        let rows = Rows::Range(block * BLOCK..block * BLOCK + out.len() / n_columns);
        table.read(&all, &rows, |column, values| {
            values.for_each(|row, value| out[row * n_columns + column] = value);
        });
        Ok(())
    })?;
    Ok(values)
}

impl<'a> Observations<'a> {
    pub fn new(context: &Context, table: &'a Table, sequences: Sequences) -> Result<Self> {
        let n_columns = table.n_columns();
        let is_matched = sequences.n_steps() == table.n_rows() && table.n_rows() * n_columns > 0;
        ensure!(is_matched, Invalid, "The lengths do not add up to the rows of X.");
        let borrowed = match table {
            Table::Dense(Values::F64(view)) => view.as_slice(),
            _ => None,
        };
        let values =
            borrowed.map_or_else(|| gather(context, table).map(Cow::Owned), |it| Ok(it.into()))?;
        let (has_gaps, has_large) = vectorized!(_ => {
            let look = |(gap, large), it: &f64| (gap | it.is_nan(), large | (it.abs() > LARGEST));
            values.iter().fold((false, false), look)
        });
        if has_large && let Some(at) = values.iter().position(|it| it.abs() > LARGEST) {
            let (column, reason) = (at % n_columns, "has a value beyond 1e140. Rescale it.");
            let is_finite = values[at].is_finite();
            return Err(if is_finite {
                Error::Column { column, reason }
            } else {
                Error::Infinite { column }
            });
        }
        Ok(Self { values, n_columns, has_gaps, sequences, states: &[] })
    }

    pub fn rows(&self, steps: Range<usize>) -> &[f64] {
        &self.values[steps.start * self.n_columns..steps.end * self.n_columns]
    }

    pub fn all(&self) -> &[f64] {
        &self.values
    }

    /// One more than the largest symbol. It fails unless all are whole numbers from zero up.
    pub fn count_symbols(&self) -> Result<usize> {
        // The order of positive floats is that of their bits, whose maximum vectorises.
        let (is_bad, most) = vectorized!(_ => self.values.iter().fold((false, 0), |(bad, most), &it| {
            let is_fraction = it < 1e15 && ((it + ROUNDER) - ROUNDER - it).abs() > 0.0;
            (bad | (it < 0.0) | is_fraction, most.max(if it > 0.0 { it.to_bits() } else { 0 }))
        }));
        let reason =
            "must hold symbols, which are whole numbers from 0 up, or NaN where one is missing.";
        if is_bad {
            return Err(Error::Column { column: 0, reason });
        }
        Ok((f64::from_bits(most) as usize).saturating_add(1))
    }
}
