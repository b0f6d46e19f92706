//! Hidden Markov models with categorical or Gaussian emissions.

mod categorical;
mod covariance;
mod factor;
mod gaps;
mod gaussian;
mod normal;
mod observations;
mod sample;
mod seeding;
mod train;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::categorical::Categorical;
pub use self::covariance::Shape;
pub use self::gaussian::Gaussian;
pub use self::observations::Observations;
pub use self::train::{Family, Fit, Params, Part, fit};
use super::lattice::{Chain, FLOOR, Lattice, MAX_STATES, Scores, exponentiate};
use crate::error::{Result, ensure};
use crate::math::vector::padded;
use crate::runtime::Context;
use crate::storage::Stored;

/// Expected counts below this come from the lattice's floor, and say nothing.
const NO_COUNT: f64 = 1e-20;

/// Emissions in the form that computes with them. `values` are rows of [`Observations`].
trait Density: Send + Sync {
    /// As [`Scores::fill`].
    fn fill(&self, values: &[f64], rows: &mut [f64]);
    /// As [`Scores::weigh`].
    fn weigh(&self, values: &[f64], rows: &mut [f64], shifts: &mut [f64]) {
        self.fill(values, rows);
        exponentiate(rows, shifts);
    }
    /// As [`Scores::cost`].
    fn cost(&self, has_gaps: bool) -> usize;
    fn tally_size(&self) -> usize;
    /// Adds up what the next emissions are estimated from.
    fn tally(&self, values: &[f64], marginals: &[f64], sums: &mut [f64]);
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Emissions {
    Categorical(Categorical),
    Gaussian(Gaussian),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Parameters {
    pub start: Vec<f64>,
    /// From each state, by row, to each.
    pub transitions: Vec<f64>,
    pub emissions: Emissions,
}

/// Whether there are this many rows of probabilities, of this length.
fn is_stochastic(values: &[f64], n_rows: usize, length: usize) -> bool {
    length > 0
        && n_rows.checked_mul(length) == Some(values.len())
        && values.iter().all(|&it| it >= 0.0)
        && values.chunks(length).all(|row| (row.iter().sum::<f64>() - 1.0).abs() < 1e-6)
}

impl Stored for Parameters {
    fn validate(&self) -> Result<()> {
        let n_states = self.start.len();
        let is_consistent = n_states <= MAX_STATES
            && is_stochastic(&self.start, 1, n_states)
            && is_stochastic(&self.transitions, n_states, n_states)
            && match &self.emissions {
                Emissions::Categorical(it) => {
                    is_stochastic(&it.probabilities, n_states, it.n_symbols)
                }
                Emissions::Gaussian(it) => it.is_valid(n_states),
            };
        ensure!(is_consistent, Damaged, "its parameters do not match its states");
        Ok(())
    }
}

/// Replaces probabilities by the most probable, given counts and what a prior adds to them.
///
/// Zeros stay and none is made, so that a fit rules out no sequence. Without counts, nothing changes.
fn reestimate(row: &mut [f64], counts: impl Iterator<Item = f64> + Clone, added: &[f64]) {
    let counts = counts.enumerate().map(|(at, it)| (it + added.get(at).unwrap_or(&0.0)).max(0.0));
    let total: f64 =
        counts.clone().zip(&*row).map(|(it, &old)| if old > 0.0 { it } else { 0.0 }).sum();
    if total > NO_COUNT {
        let unit = 1.0 / total;
        for (it, count) in row.iter_mut().zip(counts) {
            *it = if *it > 0.0 { (count * unit).max(FLOOR) } else { 0.0 };
        }
    }
}

pub struct Hmm {
    pub parameters: Parameters,
    chain: Chain,
    density: Box<dyn Density>,
}

impl Hmm {
    /// The parameters must be valid. It fails if a covariance is not positive definite.
    pub fn new(context: &Context, parameters: Parameters) -> Result<Self> {
        let chain = Chain::from_probabilities(&parameters.start, &parameters.transitions);
        let density: Box<dyn Density> = match &parameters.emissions {
            Emissions::Categorical(it) => Box::new(categorical::Symbols::new(it)),
            Emissions::Gaussian(it) if it.is_full => Box::new(normal::Full::new(context, it)?),
            Emissions::Gaussian(it) => Box::new(normal::Diagonal::new(it)),
        };
        Ok(Self { parameters, chain, density })
    }

    pub fn n_columns(&self) -> usize {
        match &self.parameters.emissions {
            Emissions::Categorical(_) => 1,
            Emissions::Gaussian(it) => it.n_columns,
        }
    }

    pub fn with_lattice<T>(
        &self,
        data: &Observations,
        work: impl FnOnce(Lattice) -> Result<T>,
    ) -> Result<T> {
        let (found, expected) = (data.n_columns, self.n_columns());
        ensure!(found == expected, Invalid, "X has {found} columns; expected {expected}.");
        if let Emissions::Categorical(_) = self.parameters.emissions {
            data.count_symbols()?;
        }
        work(Lattice { chain: &self.chain, sequences: &data.sequences, scores: &Seen(self, data) })
    }
}

/// A model's scores for some observations. Where the state is known, the others are ruled out.
struct Seen<'a>(&'a Hmm, &'a Observations<'a>);

impl Scores for Seen<'_> {
    fn fill(&self, steps: Range<usize>, rows: &mut [f64]) {
        self.0.density.fill(self.1.rows(steps.clone()), rows);
        let known = self.1.states.get(steps).unwrap_or_default();
        for (&state, row) in known.iter().zip(rows.chunks_exact_mut(padded(self.0.chain.n_states)))
        {
            if let Ok(state) = usize::try_from(state) {
                let score = row[state];
                row.fill(f64::NEG_INFINITY);
                row[state] = score;
            }
        }
    }

    fn weigh(&self, steps: Range<usize>, rows: &mut [f64], shifts: &mut [f64]) {
        if self.1.states.is_empty() {
            return self.0.density.weigh(self.1.rows(steps), rows, shifts);
        }
        self.fill(steps, rows);
        exponentiate(rows, shifts);
    }

    fn cost(&self) -> usize {
        self.0.density.cost(self.1.has_gaps)
    }
}
