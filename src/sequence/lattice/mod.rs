//! Sums and maxima over all paths through a chain of states, given only their scores.
//!
//! A path's score is the sum of a start score, a score for the state at each step, and one for each
//! transition. Sums run on weights, the exponentials of scores, rescaled as they go (`scaled`).
//! Where that cannot be shown to be exact they run again on the scores themselves (`logarithmic`).

mod chain;
mod logarithmic;
mod scaled;
mod smooth;
mod sweep;
#[cfg(test)]
mod tests;
mod viterbi;

use std::ops::Range;

pub use chain::{Chain, FLOOR, MAX_STATES, blank_row, exponentiate};
pub use smooth::{Plan, Totals};

use super::Sequences;
use crate::error::Error;

/// The score of each state at each step, as padded rows. The padding holds minus infinity.
pub trait Scores: Sync {
    fn fill(&self, steps: Range<usize>, rows: &mut [f64]);

    /// What [`exponentiate`] makes of those rows.
    fn weigh(&self, steps: Range<usize>, rows: &mut [f64], shifts: &mut [f64]) {
        self.fill(steps, rows);
        exponentiate(rows, shifts);
    }

    /// Roughly the nanoseconds that a row takes.
    fn cost(&self) -> usize;
}

#[derive(Clone, Copy)]
pub struct Lattice<'a> {
    pub chain: &'a Chain,
    pub sequences: &'a Sequences,
    pub scores: &'a dyn Scores,
}

impl Lattice<'_> {
    /// Roughly the nanoseconds of one step of one pass.
    fn step_cost(&self) -> usize {
        10 + self.scores.cost() + self.chain.n_states * self.chain.width / 32
    }

    fn cost(&self) -> usize {
        self.sequences.n_steps().saturating_mul(self.step_cost())
    }

    /// The most steps to take at once: their rows stay in cache, and Ctrl-C is soon noticed.
    fn longest(&self) -> usize {
        ((1 << 17) / self.chain.width).min(20_000_000 / self.step_cost()).max(2)
    }

    /// Runs of sequences that make a task each.
    fn groups(&self) -> Vec<Range<usize>> {
        self.sequences.groups(50_000 / self.step_cost())
    }
}

fn impossible(sequence: usize) -> Error {
    Error::Invalid(format!(
        "Sequence {sequence} has probability zero under this model, so it has no states. Replace \
         the zeros among the model's probabilities with small numbers, and look for values of X \
         that are far from any in training."
    ))
}
