//! What a hidden Markov model sees.

use std::borrow::Cow;
use std::ops::Range;

use crate::data::copy::{are_usable, check_range, rows_with_gaps};
use crate::data::table::{Table, Values};
use crate::error::{Error, Result, ensure};
use crate::math::simd::{ROUNDER, vectorized};
use crate::runtime::Context;
use crate::sequence::Sequences;

pub struct Observations<'a> {
    /// By row. NaN is missing.
    values: Cow<'a, [f64]>,
    pub n_columns: usize,
    pub has_gaps: bool,
    pub sequences: Sequences,
    /// Each step's state, negative where it is unknown. Empty if all are.
    pub states: &'a [i32],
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
        let values: Cow<[f64]> = match borrowed {
            Some(values) => values.into(),
            None => rows_with_gaps(context, table)?.into(),
        };
        let has_gaps = !are_usable(&values);
        if has_gaps {
            check_range(&values, n_columns)?;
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
