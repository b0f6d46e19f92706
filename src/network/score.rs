//! How much a variable gains from a set of parents.

use super::records::Records;
use crate::math::elementary::whole_ln;
use crate::math::simd::{sum, vectorized};

/// No search proposes a larger table.
pub(super) const MAX_CELLS: f64 = (1 << 22) as f64;

#[derive(Clone, Copy, Debug)]
pub enum Score {
    Bic,
    /// With this equivalent sample size.
    Bdeu(f64),
}

/// The sum of n ln n.
fn concentration(counts: &[f64]) -> f64 {
    let mut terms = counts.to_vec();
    vectorized!(_ => {
        for term in &mut terms {
            *term *= whole_ln(term.max(f64::MIN_POSITIVE));
        }
        sum(&terms)
    })
}

fn row_sums(counts: &[f64], n_states: usize) -> Vec<f64> {
    counts.chunks_exact(n_states).map(|row| row.iter().sum()).collect()
}

/// Adds up over the middle axis of a table that has `n_groups` first and `n_states` last.
fn pooled(counts: &[f64], n_groups: usize, n_states: usize) -> Vec<f64> {
    let mut sums = vec![0.0; n_groups * n_states];
    for (sums, group) in sums.chunks_exact_mut(n_states).zip(counts.chunks(counts.len() / n_groups))
    {
        for row in group.chunks_exact(n_states) {
            sums.iter_mut().zip(row).for_each(|(sum, count)| *sum += count);
        }
    }
    sums
}

/// The log-likelihood that the middle axis adds, which is its conditional mutual information with
/// the last, times the number of rows.
pub(super) fn information(counts: &[f64], n_groups: usize, n_states: usize) -> f64 {
    let fit = |counts: &[f64]| concentration(counts) - concentration(&row_sums(counts, n_states));
    fit(counts) - fit(&pooled(counts, n_groups, n_states))
}

/// The log marginal likelihood of rows of counts, under a uniform Dirichlet prior of this weight.
fn evidence(counts: &[f64], n_states: usize, prior: f64) -> f64 {
    let rise = |counts: &[f64]| {
        let share = prior / counts.len() as f64;
        let base = libm::lgamma(share);
        let seen = counts.iter().filter(|&&count| count > 0.0);
        seen.map(|count| libm::lgamma(count + share) - base).sum::<f64>()
    };
    rise(counts) - rise(&row_sums(counts, n_states))
}

impl Score {
    /// The score of `child` with these parents less its score with none. Both are taken on the rows
    /// that have all their values, or else parents would gain just by having gaps.
    pub(super) fn gain(self, records: &Records, child: usize, parents: &[usize]) -> f64 {
        let family = [parents, &[child]].concat();
        if records.cells(&family) > MAX_CELLS {
            return f64::NEG_INFINITY;
        }
        let (counts, n_states) = (records.count(&family), records.sizes[child]);
        match self {
            Self::Bic => {
                let added = (counts.len() / n_states - 1) * (n_states - 1);
                information(&counts, 1, n_states) - 0.5 * records.weights.total.ln() * added as f64
            }
            Self::Bdeu(prior) => {
                evidence(&counts, n_states, prior)
                    - evidence(&pooled(&counts, 1, n_states), n_states, prior)
            }
        }
    }
}

/// Gains that differ by less than this are equal but for rounding.
pub(super) fn resolution(records: &Records) -> f64 {
    1e-10 * records.weights.total
}
