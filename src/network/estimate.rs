//! The tables of a given graph: by counting, and by expectation-maximisation if rows have gaps.

use super::factor::normalise;
use super::graph::Parents;
use super::records::{Block, Records};
use super::{MISSING, Network, State, Variable};
use crate::data::shard::ask;
use crate::error::{Result, ensure};
use crate::optim::{Limits, Outcome, Stop};
use crate::runtime::{Context, reserve_memory};

/// Expected counts are kept for at most this many parts of the rows, whatever the threads.
const PARTS: usize = 8;
/// Linked gaps with up to this many settings are enumerated once for all their tables.
const FEW_SETTINGS: f64 = 512.0;

/// A table of counts for each variable.
pub(super) type Counts = Vec<Vec<f64>>;

/// Counts each variable with its parents, in the rows that have them all.
pub(super) fn count(context: &Context, records: &Records, parents: &Parents) -> Result<Counts> {
    let families: Vec<_> =
        parents.iter().enumerate().map(|(child, it)| [it, &[child][..]].concat()).collect();
    let cells: f64 = families.iter().map(|it| records.cells(it)).sum();
    let copies = if records.has_gaps { 6 + PARTS } else { 4 };
    reserve_memory(8.0 * cells * copies as f64, || {
        "A variable has too many parents or states. Estimating the tables".into()
    })?;
    ensure!(
        cells < f64::from(u32::MAX),
        Invalid,
        "The tables would have {cells:.1e} entries. Give the variables fewer parents or states."
    );
    context.map(&families, families.len() * records.cost(), |family| Ok(records.count(family)))
}

/// Rows of counts as distributions, after adding `prior(cell)`. An empty row becomes uniform.
pub(super) fn shares(counts: &[f64], n_states: usize, prior: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut shares: Vec<_> = counts.iter().enumerate().map(|(at, it)| it + prior(at)).collect();
    for row in shares.chunks_exact_mut(n_states) {
        let total: f64 = row.iter().sum();
        row.iter_mut()
            .for_each(|it| *it = if total > 0.0 { *it / total } else { 1.0 / n_states as f64 });
    }
    shares
}

/// `alpha` is the Dirichlet prior's count in every cell, and zero gives maximum likelihood.
pub fn estimate(
    context: &Context,
    records: &Records,
    parents: &Parents,
    alpha: f64,
    limits: &Limits,
) -> Result<(Network, Outcome)> {
    let network = |counts: &Counts, alpha: f64| {
        let variable = |((counts, parents), &n_states): ((&Vec<f64>, &Vec<usize>), &usize)| {
            let probabilities = shares(counts, n_states, |_| alpha);
            Variable { n_states, parents: parents.clone(), probabilities }
        };
        Network::new(counts.iter().zip(parents).zip(&records.sizes).map(variable).collect())
    };
    let seen = count(context, records, parents)?;
    if !records.has_gaps {
        return Ok((network(&seen, alpha)?, Outcome::default()));
    }
    let mut children = vec![Vec::new(); parents.len()];
    for (child, parents) in parents.iter().enumerate() {
        parents.iter().for_each(|&parent| children[parent].push(child));
    }
    // No round can leave a zero, so the start has none.
    let (mut current, mut counts) = (network(&seen, alpha.max(1.0))?, seen.clone());
    for iterations in 1..=limits.max_iterations {
        let parts = records.blocks.chunks(records.blocks.len().div_ceil(PARTS));
        let mut expected = ask(context, parts, 100 * parents.len() * records.cost(), |blocks| {
            current.expect(context, records, blocks, &children)
        })?;
        let mut change = 0.0f64;
        let earlier = seen.iter().flatten().zip(counts.iter().flatten());
        for (count, (seen, old)) in expected.iter_mut().flatten().zip(earlier) {
            *count += seen;
            change = change.max((*count - old).abs());
        }
        (current, counts) = (network(&expected, alpha)?, expected);
        if change <= limits.tolerance * records.weights.total {
            return Ok((current, Outcome::new(iterations, Stop::Converged)));
        }
        limits.begin(context, iterations)?;
    }
    Ok((current, Outcome::new(limits.max_iterations, Stop::OutOfIterations)))
}

impl Network {
    /// The expected counts from the rows in which a table's variables have a gap.
    fn expect(
        &self,
        context: &Context,
        records: &Records,
        blocks: &[Block],
        children: &[Vec<usize>],
    ) -> Result<Counts> {
        let mut counts: Counts = self.logs.iter().map(|it| vec![0.0; it.len()]).collect();
        for block in blocks {
            for (row, position) in block.rows.clone().enumerate() {
                context.check()?;
                let (known, weight) = (block.row(row), records.weights.get(position));
                let mut is_open: Vec<_> = known.iter().map(|&it| it == MISSING).collect();
                while let Some(gap) = is_open.iter().position(|&it| it) {
                    let linked = self.linked_gaps(gap, children, &mut is_open);
                    self.spread(context, &known, linked, weight, &mut counts)?;
                }
            }
        }
        Ok(counts)
    }

    /// The gaps that depend on `first` given the rest of a row, and the tables that hold them.
    fn linked_gaps(
        &self,
        first: usize,
        children: &[Vec<usize>],
        is_open: &mut [bool],
    ) -> (Vec<usize>, Vec<usize>) {
        let (mut gaps, mut tables, mut next) = (vec![first], Vec::new(), 0);
        is_open[first] = false;
        while let Some(&gap) = gaps.get(next) {
            for &table in children[gap].iter().chain([&gap]) {
                tables.push(table);
                gaps.extend(self.family(table).filter(|&it| std::mem::take(&mut is_open[it])));
            }
            next += 1;
        }
        tables.sort_unstable();
        tables.dedup();
        (gaps, tables)
    }

    /// Shares a row's weight among the cells that it might have fallen in.
    fn spread(
        &self,
        context: &Context,
        known: &[State],
        (gaps, tables): (Vec<usize>, Vec<usize>),
        weight: f64,
        counts: &mut Counts,
    ) -> Result<()> {
        let mut add = |scope: &[usize], receivers: &[usize]| {
            let factors = tables.iter().map(|&it| self.factor(it, known)).collect();
            let mut chances = self.eliminate(context, factors, scope)?;
            normalise(&mut chances);
            for &table in receivers {
                let (factor, counts) = (self.factor(table, known), &mut counts[table]);
                let start = counts.len() - factor.logs.len();
                for (at, chance) in self.offsets(&factor, scope).into_iter().zip(&chances) {
                    counts[start + at] += weight * chance;
                }
            }
            context.check()
        };
        if self.cells(&gaps) <= FEW_SETTINGS {
            return add(&gaps, &tables);
        }
        tables.iter().try_for_each(|&table| {
            add(
                &self.family(table).filter(|&it| known[it] == MISSING).collect::<Vec<_>>(),
                &[table],
            )
        })
    }
}
