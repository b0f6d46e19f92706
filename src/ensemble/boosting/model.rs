//! A fitted boosted model.

use std::ops::Range;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::data::table::Table;
use crate::error::{Result, ensure};
use crate::loss::Link;
use crate::math::outputs::{first_largest, interleave};
use crate::runtime::Context;
use crate::storage::Stored;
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
    pub fn rounds(&self) -> usize {
        self.train_loss.len()
    }

    /// A row for each of the table's and a column for each output.
    pub fn raw(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        self.trees.add_up(context, table, self.all(), self.baseline.len(), interleave)
    }

    /// Means, or the probability of each class.
    pub fn responses(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        let width = self.link.responses(self.baseline.len());
        self.trees.add_up(context, table, self.all(), width, |raw, n_rows, out| {
            interleave(&mut self.link.respond(raw, n_rows), n_rows, out);
        })
    }

    /// One column, with the index of the first of each row's most probable classes.
    pub fn classes(&self, context: &Context, table: &Table) -> Result<Array2<u32>> {
        self.trees.add_up(context, table, self.all(), 1, |raw, n_rows, out| {
            first_largest(&mut self.link.respond(raw, n_rows), n_rows, out);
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
        self.trees.add_up(context, table, (trees, &start), start.len(), interleave)
    }

    /// Each column's share of the total gain.
    pub fn importances(&self) -> Vec<f64> {
        self.trees.importances(|_, gain| gain)
    }

    fn all(&self) -> (Range<usize>, &[f64]) {
        (0..self.trees.trees().len(), &self.baseline)
    }
}

impl Stored for Model {
    fn validate(&self) -> Result<()> {
        let outputs = self.baseline.len();
        ensure!(
            (if self.link == Link::Softmax { outputs > 1 } else { outputs == 1 })
                && self.baseline.iter().all(|value| value.is_finite())
                && self.trees.trees().len() == outputs * self.rounds()
                && self.trees.width() == 1
                && self.validation_loss.len() == self.rounds(),
            Damaged,
            "its trees do not match its outputs and rounds"
        );
        self.trees.validate()
    }
}
