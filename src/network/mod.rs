//! Bayesian networks over discrete variables.

pub mod classifier;
mod coding;
mod elimination;
pub mod estimate;
mod factor;
pub mod graph;
mod inference;
pub mod records;
mod sample;
pub mod score;
pub mod search;
pub mod spanning;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, ensure};
use crate::storage::Stored;

/// The number of one of a variable's states, or [`MISSING`].
pub type State = u16;
pub const MISSING: State = State::MAX;
pub const MAX_STATES: usize = MISSING as usize;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub n_states: usize,
    pub parents: Vec<usize>,
    /// A distribution for each setting of the parents, of which the last changes fastest.
    pub probabilities: Vec<f64>,
}

/// What is saved of a network.
#[derive(Serialize, Deserialize)]
struct Definition {
    variables: Vec<Variable>,
}

#[derive(Serialize, Deserialize)]
#[serde(try_from = "Definition")]
pub struct Network {
    variables: Vec<Variable>,
    /// Parents come before their children.
    #[serde(skip)]
    order: Vec<usize>,
    #[serde(skip)]
    logs: Vec<Vec<f64>>,
}

impl Network {
    pub fn new(variables: Vec<Variable>) -> Result<Self> {
        let size = |at: usize| variables.get(at).map(|it| it.n_states);
        let is_valid = |variable: &Variable| {
            let Variable { n_states, parents, probabilities } = variable;
            let cells = parents.iter().try_fold(*n_states, |all, &it| all.checked_mul(size(it)?));
            (1..=MAX_STATES).contains(n_states)
                && cells == Some(probabilities.len())
                && parents.iter().enumerate().all(|(at, it)| !parents[..at].contains(it))
                && probabilities.iter().all(|&it| it >= 0.0)
                && probabilities
                    .chunks(*n_states)
                    .all(|row| (row.iter().sum::<f64>() - 1.0).abs() < 1e-9)
        };
        ensure!(
            !variables.is_empty() && variables.iter().all(is_valid),
            Invalid,
            "A network needs a distribution for each variable and each setting of its parents."
        );
        let parents: Vec<_> = variables.iter().map(|it| it.parents.clone()).collect();
        let order = graph::order(&parents)
            .map_err(|_| Error::Invalid("The network's edges form a cycle.".into()))?;
        let logs = |variable: &Variable| variable.probabilities.iter().map(|it| it.ln()).collect();
        Ok(Self { logs: variables.iter().map(logs).collect(), order, variables })
    }

    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    pub fn sizes(&self) -> Vec<usize> {
        self.variables.iter().map(|it| it.n_states).collect()
    }

    fn size(&self, variable: usize) -> usize {
        self.variables[variable].n_states
    }

    /// A variable's parents and then itself, which are the axes of its table.
    fn family(&self, variable: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.variables[variable].parents.iter().copied().chain([variable])
    }
}

impl TryFrom<Definition> for Network {
    type Error = Error;

    fn try_from(definition: Definition) -> Result<Self> {
        Self::new(definition.variables)
    }
}

impl Stored for Network {
    /// Reading goes through [`Network::new`], which has checked everything.
    fn validate(&self) -> Result<()> {
        Ok(())
    }
}
