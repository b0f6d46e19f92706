//! Draws rows from a network, parents first.

use ndarray::{Array2, Axis};

use super::{Network, State};
use crate::data::shard::BLOCK_ROWS;
use crate::error::Result;
use crate::runtime::random::{Choices, stream};
use crate::runtime::{Context, reserve_memory};

impl Network {
    /// For each variable, its state in each of `n_rows` draws.
    pub fn sample(&self, context: &Context, n_rows: usize, seed: u64) -> Result<Array2<State>> {
        let n_variables = self.variables.len();
        // The caller turns each state into a value of eight bytes.
        let bytes = 10.0 * n_rows as f64 * n_variables as f64;
        reserve_memory(bytes, || format!("A sample of {n_rows} rows"))?;
        let choices: Vec<_> =
            self.variables.iter().map(|it| Choices::new(&it.probabilities, it.n_states)).collect();
        let mut states = Array2::<State>::zeros((n_variables, n_rows));
        let blocks = states.axis_chunks_iter_mut(Axis(1), BLOCK_ROWS).zip(0..);
        context.map(blocks, 10 * n_rows * n_variables, |(mut block, number)| {
            let (random, mut settings) = (&mut stream(seed, &[number]), vec![0; block.ncols()]);
            for &variable in &self.order {
                settings.fill(0);
                for &parent in &self.variables[variable].parents {
                    for (setting, &state) in settings.iter_mut().zip(block.row(parent)) {
                        *setting = *setting * self.size(parent) + usize::from(state);
                    }
                }
                for (state, &setting) in block.row_mut(variable).iter_mut().zip(&settings) {
                    *state = choices[variable].draw(setting, random) as State;
                }
            }
            Ok(())
        })?;
        Ok(states)
    }
}
