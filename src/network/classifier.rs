//! Tree-augmented naive Bayes: each column depends on the class and on at most one other column.

use std::sync::OnceLock;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::coding::Coding;
use super::estimate::{count, shares};
use super::factor::{normalise, sum_columns};
use super::records::{Block, Coder, Records};
use super::spanning::chow_liu;
use super::{MISSING, Network, State, Variable};
use crate::data::samples::Samples;
use crate::data::shard::BLOCK_ROWS;
use crate::data::sketch::sketch_groups;
use crate::data::table::{Rows, Table};
use crate::error::{Result, ensure};
use crate::math::outputs::first_of_largest;
use crate::math::simd::vectorized;
use crate::runtime::Context;
use crate::storage::Stored;

/// Enough rows to place a few quantiles.
const SKETCH_ROWS: usize = 200_000;

pub struct Params {
    pub n_classes: usize,
    pub max_bins: usize,
    /// Above zero.
    pub alpha: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Classifier {
    codings: Vec<Coding>,
    /// The columns and then the class, which is each column's first parent.
    network: Network,
    #[serde(skip)]
    links: OnceLock<Vec<Link>>,
}

/// A column's table, laid out for prediction.
struct Link {
    column: usize,
    parent: Option<usize>,
    /// By the parent's state, then the column's, then the class.
    logs: Vec<f64>,
}

fn coder(codings: &[Coding]) -> impl Coder {
    |column: usize, values: &[f64], states: &mut [State]| codings[column].apply(values, states)
}

#[inline(always)]
fn add(sums: &mut [f64], terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

impl Classifier {
    pub fn train(
        context: &Context,
        samples: &Samples,
        levels: &[u32],
        params: &Params,
    ) -> Result<Self> {
        let &Params { n_classes, max_bins, alpha } = params;
        samples.table.check(context, levels.len())?;
        Records::reserve(samples)?;
        let codings = sketch_groups(context, samples, levels, SKETCH_ROWS, |columns, sketches| {
            let columns = columns.columns().iter().zip(&sketches);
            Ok(columns.map(|(&at, sketch)| Coding::new(sketch, levels[at], max_bins)).collect())
        })?;
        let sizes = codings.iter().map(Coding::n_states).chain([n_classes]).collect();
        let records = Records::coded(context, samples, sizes, &coder(&codings))?;
        let parents = chow_liu(context, &records, Some(levels.len()))?;
        let counts = count(context, &records, &parents)?;
        let variable = |(at, (parents, counts)): (usize, (Vec<usize>, Vec<f64>))| {
            let n_states = records.sizes[at];
            let probabilities = if parents.len() < 2 {
                shares(&counts, n_states, |_| alpha * parents.len() as f64)
            } else {
                // A thin row leans on what the class alone says, so a weak link does no harm.
                let naive = shares(&records.count(&[parents[0], at]), n_states, |_| alpha);
                let (class_cells, weight) = (counts.len() / n_classes, alpha * n_states as f64);
                shares(&counts, n_states, |cell| {
                    weight * naive[cell / class_cells * n_states + cell % n_states]
                })
            };
            Variable { n_states, parents, probabilities }
        };
        let variables = parents.into_iter().zip(counts).enumerate().map(variable).collect();
        Ok(Self { network: Network::new(variables)?, codings, links: OnceLock::new() })
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    pub fn levels(&self) -> Vec<u32> {
        self.codings.iter().map(Coding::n_levels).collect()
    }

    pub fn n_classes(&self) -> usize {
        self.network.size(self.codings.len())
    }

    /// Children come before their parents.
    fn links(&self) -> &[Link] {
        let link = |&column: &usize| {
            let (from, n_classes) = (&self.network.logs[column], self.n_classes());
            let class_cells = from.len() / n_classes;
            let logs =
                (0..from.len()).map(|at| from[at % n_classes * class_cells + at / n_classes]);
            let parent = self.network.variables[column].parents.get(1).copied();
            Link { column, parent, logs: logs.collect() }
        };
        let columns = self.network.order.iter().rev().filter(|&&it| it < self.codings.len());
        self.links.get_or_init(|| columns.map(link).collect())
    }

    /// Adds each class's log-likelihood of a row, with gaps summed out from the leaves up.
    /// `below` has, for a gap with something known under it, the same for each of its states.
    #[inline(always)]
    fn weigh(&self, block: &Block, row: usize, below: &mut [Vec<f64>], sums: &mut [f64]) {
        let (n_classes, mut terms, mut tops) = (sums.len(), Vec::new(), Vec::new());
        for Link { column, parent, logs } in self.links() {
            let (state, span) =
                (block.column(*column)[row], self.network.size(*column) * n_classes);
            let setting = parent.map_or(0, |it| block.column(it)[row]);
            if state != MISSING && setting != MISSING {
                add(sums, &logs[usize::from(setting) * span + usize::from(state) * n_classes..]);
                continue;
            }
            let own = std::mem::take(&mut below[*column]);
            if state == MISSING && own.is_empty() {
                continue;
            }
            let (targets, logs) = match *parent {
                Some(parent) if setting == MISSING => {
                    below[parent].resize(self.network.size(parent) * n_classes, 0.0);
                    (&mut below[parent][..], &logs[..])
                }
                _ => (&mut *sums, &logs[usize::from(setting) * span..]),
            };
            for (target, logs) in targets.chunks_exact_mut(n_classes).zip(logs.chunks_exact(span)) {
                if state == MISSING {
                    terms.clone_from(&own);
                    add(&mut terms, logs);
                    sum_columns(&mut terms, n_classes, &mut tops);
                    add(target, &terms);
                } else {
                    add(target, &logs[usize::from(state) * n_classes..]);
                }
            }
        }
    }

    pub fn probabilities(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        let (n_rows, n_columns, n_classes) = (table.n_rows(), self.codings.len(), self.n_classes());
        table.check(context, n_columns)?;
        let cost = n_rows * n_columns * (4 + n_classes);
        context.fill_rows((n_rows, n_classes), (BLOCK_ROWS, cost), |rows, out| {
            let block = Block::read(table, &Rows::Range(0..n_rows), rows, &coder(&self.codings));
            let mut below = vec![Vec::new(); n_columns];
            for (row, sums) in out.chunks_exact_mut(n_classes).enumerate() {
                if row % 16 == 15 {
                    context.check()?;
                }
                sums.copy_from_slice(&self.network.logs[n_columns]);
                vectorized!(_ => self.weigh(&block, row, &mut below, sums));
                normalise(sums);
            }
            Ok(())
        })
    }

    /// The first of the likeliest classes of each row.
    pub fn classes(&self, context: &Context, table: &Table) -> Result<Array2<u32>> {
        let chances = self.probabilities(context, table)?;
        let best =
            |(row, _)| first_of_largest(chances.row(row).as_slice().expect("it is by row")) as u32;
        Ok(Array2::from_shape_fn((chances.nrows(), 1), best))
    }
}

impl Stored for Classifier {
    fn validate(&self) -> Result<()> {
        let (variables, class) = (self.network.variables(), self.codings.len());
        let fits = |(coding, variable): (&Coding, &Variable)| {
            coding.is_valid()
                && coding.n_states() == variable.n_states
                && variable.parents.first() == Some(&class)
                && variable.parents.len() <= 2
                && variable.probabilities.iter().all(|&it| it > 0.0)
        };
        ensure!(
            class > 0
                && variables.len() == class + 1
                && self.codings.iter().zip(variables).all(fits),
            Damaged,
            "its columns do not match its network"
        );
        Ok(())
    }
}
