//! Exact posteriors and likelihoods.

use ndarray::Array1;

use super::factor::normalise;
use super::graph::ancestry;
use super::records::{Block, as_numbered};
use super::{MISSING, Network, State};
use crate::data::table::{Rows, Table};
use crate::error::{Result, ensure};
use crate::runtime::Context;

impl Network {
    /// The logarithms of the chances of `known` together with each setting of `asked`.
    fn joint(&self, context: &Context, asked: &[usize], known: &[State]) -> Result<Vec<f64>> {
        // The table of a variable with nothing known or asked below it sums to one.
        let all = 0..known.len();
        let from = all.clone().filter(|&it| known[it] != MISSING).chain(asked.iter().copied());
        let matters = ancestry(known.len(), from, |it| &self.variables[it].parents);
        let factors = all.filter(|&it| matters[it]).map(|it| self.factor(it, known));
        self.eliminate(context, factors.collect(), asked)
    }

    /// The distribution of some variables given the states of others. The last changes fastest.
    pub fn query(
        &self,
        context: &Context,
        asked: &[usize],
        evidence: &[(usize, State)],
    ) -> Result<Vec<f64>> {
        let mut known = vec![MISSING; self.variables.len()];
        for &(variable, state) in evidence {
            let exists = variable < known.len() && usize::from(state) < self.size(variable);
            ensure!(exists, Invalid, "The evidence names a state that the network lacks.");
            known[variable] = state;
        }
        let is_open = |(at, it): (usize, &usize)| {
            known.get(*it) == Some(&MISSING) && !asked[..at].contains(it)
        };
        ensure!(
            asked.iter().enumerate().all(is_open),
            Invalid,
            "Each variable of a query must be listed once, and be absent from the evidence."
        );
        let mut table = self.joint(context, asked, &known)?;
        ensure!(
            normalise(&mut table).is_finite(),
            Invalid,
            "The evidence is impossible: the network gives it probability zero. Check it, or fit \
             with alpha above zero so that what was never seen stays possible."
        );
        Ok(table)
    }

    /// The logarithm of each row's probability, with its missing values summed out.
    pub fn log_likelihoods(&self, context: &Context, table: &Table) -> Result<Array1<f64>> {
        let (sizes, n_rows) = (self.sizes(), table.n_rows());
        table.check(context, sizes.len())?;
        let families: Vec<Vec<_>> = (0..sizes.len())
            .map(|it| self.family(it).map(|at| (at, sizes[at])).collect())
            .collect();
        let parts = context.map(Block::ranges(n_rows), 4 * n_rows * sizes.len(), |rows| {
            let (mut sums, mut cells) = (vec![0.0; rows.len()], Vec::new());
            let block = Block::read(table, &Rows::Range(0..n_rows), rows, &as_numbered(&sizes));
            for (family, logs) in families.iter().zip(&self.logs) {
                block.locate(family, logs.len() as u32, &mut cells);
                for (sum, &cell) in sums.iter_mut().zip(&cells) {
                    *sum += logs.get(cell as usize).unwrap_or(&f64::NAN);
                }
            }
            for (row, sum) in sums.iter_mut().enumerate().filter(|it| it.1.is_nan()) {
                context.check()?;
                *sum = self.joint(context, &[], &block.row(row))?[0];
            }
            Ok(sums)
        })?;
        Ok(parts.concat().into())
    }
}
