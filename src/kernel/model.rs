//! The fitted form of every kernel machine.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::expansion::Expansion;
use super::probability::{Sigmoid, couple};
use crate::data::design::is_sparse;
use crate::data::table::{Rows, Table};
use crate::data::tiles::panel_lanes;
use crate::error::{Result, ensure};
use crate::loss::Link;
use crate::math::outputs::best_class;
use crate::math::vector::are_finite;

use crate::runtime::Context;
use crate::storage::Stored;

/// What the decision values mean.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Head {
    /// One for each output.
    Linked(Link),
    /// One for each pair of classes, positive for the first, with a sigmoid for each or for none.
    /// A class's points have an output for each other class.
    Pairs(Vec<Sigmoid>),
}

#[derive(Serialize, Deserialize)]
pub struct KernelModel {
    pub expansion: Expansion,
    #[serde(with = "crate::storage::packed")]
    pub intercepts: Vec<f64>,
    pub head: Head,
}

pub fn pairs(n_classes: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..n_classes).flat_map(move |first| (first + 1..n_classes).map(move |second| (first, second)))
}

impl Stored for KernelModel {
    fn validate(&self) -> Result<()> {
        self.expansion.validate()?;
        let (groups, outputs, count) =
            (self.expansion.starts.len() - 1, self.expansion.outputs, self.intercepts.len());
        let fits = match &self.head {
            Head::Linked(link) => {
                groups == 1 && count == outputs && (*link != Link::Logit || count == 1)
            }
            Head::Pairs(sigmoids) => {
                outputs == groups - 1
                    && 2 * count == groups * outputs
                    && [0, count].contains(&sigmoids.len())
            }
        };
        ensure!(fits, Damaged, "its intercepts do not match its classes");
        let has_sigmoids = match &self.head {
            Head::Pairs(sigmoids) => sigmoids.iter().all(|it| are_finite(&[it.level, it.slope])),
            Head::Linked(_) => true,
        };
        let numbers = [&self.intercepts, &self.expansion.coefficients, &self.expansion.centre];
        ensure!(
            has_sigmoids && numbers.into_iter().all(|it| are_finite(it)),
            Damaged,
            "a coefficient is not finite"
        );
        Ok(())
    }
}

impl KernelModel {
    pub fn n_responses(&self) -> usize {
        match self.head {
            Head::Linked(link) => link.responses(self.intercepts.len()),
            Head::Pairs(_) => self.expansion.outputs + 1,
        }
    }

    pub fn has_probabilities(&self) -> bool {
        !matches!(&self.head, Head::Pairs(sigmoids) if sigmoids.is_empty())
    }

    /// Calls `finish` with each row's decision values and its part of a result of `width` columns.
    fn predict<T: bytemuck::Zeroable + Send>(
        &self,
        context: &Context,
        table: &Table,
        width: usize,
        finish: impl Fn(&[f64], &mut [T]) + Sync,
    ) -> Result<Array2<T>> {
        let (expansion, n_rows) = (&self.expansion, table.n_rows());
        let points = &expansion.points;
        table.require_columns(points.n_columns())?;
        // Dense queries of sparse points form panels too, of at least this many.
        let step = if points.is_sparse() && !is_sparse(table) { 72 } else { panel_lanes(points) };
        let cost = expansion.kernel.cost(points) * (points.count() * n_rows) as f64;
        context.fill_rows((n_rows, width), (step, cost as usize), |rows, out| {
            let queries = expansion.queries(context, table, &Rows::Range(rows))?;
            let ((sums, lanes), height) = (expansion.sums(context, &queries)?, expansion.height());
            let mut values = self.intercepts.clone();
            for (lane, out) in out.chunks_exact_mut(width).enumerate() {
                let sum =
                    |group: usize, output: usize| sums[(group * height + output) * lanes + lane];
                let each = values.iter_mut().zip(&self.intercepts);
                match self.head {
                    Head::Linked(_) => {
                        each.enumerate().for_each(|(k, (value, level))| *value = level + sum(0, k))
                    }
                    Head::Pairs(_) => {
                        each.zip(pairs(self.n_responses())).for_each(|((value, level), (a, b))| {
                            *value = level + sum(a, b - 1) + sum(b, a)
                        })
                    }
                }
                ensure!(
                    are_finite(&values),
                    Invalid,
                    "X holds values so large that the kernel overflows."
                );
                finish(&values, out);
            }
            Ok(())
        })
    }

    pub fn raw(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        self.predict(context, table, self.intercepts.len(), |values, out| {
            out.copy_from_slice(values)
        })
    }

    fn respond(&self, values: &[f64]) -> Vec<f64> {
        match &self.head {
            Head::Linked(link) => link.respond(values, 1),
            Head::Pairs(sigmoids) if sigmoids.is_empty() => self.votes(values, false),
            Head::Pairs(sigmoids) => couple(sigmoids, values, self.n_responses()),
        }
    }

    /// Each class's wins. With `margins`, plus less than a third that grows with its decision values.
    fn votes(&self, values: &[f64], margins: bool) -> Vec<f64> {
        let mut tallies = vec![(0.0, 0.0); self.n_responses()];
        for ((a, b), &value) in pairs(tallies.len()).zip(values) {
            tallies[if value > 0.0 { a } else { b }].0 += 1.0;
            tallies[a].1 += value;
            tallies[b].1 -= value;
        }
        let score = |(wins, sum): (f64, f64)| {
            if margins { wins + sum / (3.0 * (sum.abs() + 1.0)) } else { wins }
        };
        tallies.into_iter().map(score).collect()
    }

    /// Probabilities, or predicted values.
    pub fn responses(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        self.predict(context, table, self.n_responses(), |values, out| {
            out.copy_from_slice(&self.respond(values))
        })
    }

    /// For pairs of classes, a score for each class.
    pub fn ranks(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        self.predict(context, table, self.n_responses(), |values, out| {
            out.copy_from_slice(&self.votes(values, true))
        })
    }

    pub fn classes(&self, context: &Context, table: &Table) -> Result<Array2<u32>> {
        self.predict(context, table, 1, |values, out| {
            out[0] = best_class(&self.respond(values)) as u32
        })
    }
}
