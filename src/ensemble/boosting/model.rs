//! A fitted boosted model.

use std::ops::Range;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::data::table::Table;
use crate::error::{Error, Result, ensure};
use crate::loss::Link;
use crate::runtime::{Context, reserve_memory};
use crate::tree::TreeSet;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub link: Link,
    /// The raw prediction before any tree, for each output.
    pub baseline: Vec<f64>,
    /// Round after round, one for each output.
    pub trees: TreeSet,
    /// The mean loss after each round.
    pub train_loss: Vec<f64>,
    /// NaN for a round that had no validation rows.
    pub validation_loss: Vec<f64>,
}

impl Model {
    pub fn to_bytes(&self) -> Vec<u8> {
        rmp_serde::to_vec_named(self).expect("plain data always serialises")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let model: Self =
            rmp_serde::from_slice(bytes).map_err(|error| Error::Damaged(error.to_string()))?;
        let outputs = model.baseline.len();
        ensure!(
            (if model.link == Link::Softmax { outputs > 1 } else { outputs == 1 })
                && model.baseline.iter().all(|value| value.is_finite())
                && model.trees.trees().len() == outputs * model.rounds()
                && model.validation_loss.len() == model.rounds(),
            Damaged,
            "its trees do not match its outputs and rounds"
        );
        model.trees.validate()?;
        Ok(model)
    }

    pub fn rounds(&self) -> usize {
        self.train_loss.len()
    }

    /// A row for each of the table's and a column for each output.
    pub fn raw(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        self.predict(context, table, self.baseline.len(), interleave)
    }

    /// Means, or the probability of each class.
    pub fn responses(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        let width = self.link.responses(self.baseline.len());
        self.predict(context, table, width, |raw, n_rows, out| {
            interleave(&self.link.respond(raw, n_rows), n_rows, out);
        })
    }

    /// One column, with the index of the first of each row's most probable classes.
    pub fn classes(&self, context: &Context, table: &Table) -> Result<Array2<u32>> {
        self.predict(context, table, 1, |raw, n_rows, out| {
            let mut responses = self.link.respond(raw, n_rows);
            let (best, others) = responses.split_at_mut(n_rows);
            for (class, responses) in (1..).zip(others.chunks_exact(n_rows)) {
                for ((out, best), &response) in out.iter_mut().zip(&mut *best).zip(responses) {
                    (*out, *best) =
                        if response > *best { (class, response) } else { (*out, *best) };
                }
            }
        })
    }

    /// What each tree of some rounds adds to each row.
    pub fn increments(
        &self,
        context: &Context,
        table: &Table,
        rounds: Range<usize>,
    ) -> Result<Array2<f64>> {
        let outputs = self.baseline.len();
        let end = rounds.end.min(self.rounds());
        let trees = rounds.start.min(end) * outputs..end * outputs;
        let start = vec![0.0; trees.len()];
        self.add_up(context, table, (trees, &start), start.len(), interleave)
    }

    fn predict<T: Clone + Default + Send>(
        &self,
        context: &Context,
        table: &Table,
        width: usize,
        finish: impl Fn(&[f64], usize, &mut [T]) + Sync,
    ) -> Result<Array2<T>> {
        self.add_up(context, table, (0..self.trees.trees().len(), &self.baseline), width, finish)
    }

    fn add_up<T: Clone + Default + Send>(
        &self,
        context: &Context,
        table: &Table,
        (trees, start): (Range<usize>, &[f64]),
        width: usize,
        finish: impl Fn(&[f64], usize, &mut [T]) + Sync,
    ) -> Result<Array2<T>> {
        let n_rows = table.n_rows();
        let bytes = n_rows as f64 * (width * size_of::<T>()) as f64;
        reserve_memory(bytes, || format!("Predicting {width} values for each of {n_rows} rows"))?;
        table.reject_infinity(context)?;
        let mut out = vec![T::default(); n_rows * width];
        self.trees.add_up(context, table, trees, start, &mut out, finish)?;
        Ok(Array2::from_shape_vec((n_rows, width), out).expect("the length matches"))
    }
}

/// From one output after another to one row after another.
fn interleave(values: &[f64], n_rows: usize, out: &mut [f64]) {
    let width = values.len() / n_rows;
    for (output, values) in values.chunks_exact(n_rows).enumerate() {
        out.chunks_exact_mut(width).zip(values).for_each(|(row, &value)| row[output] = value);
    }
}
