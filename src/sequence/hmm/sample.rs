//! Draws a sequence from a model.

use rand::RngExt;

use super::factor::factorise;
use super::{Emissions, Hmm, Parameters};
use crate::error::{Result, ensure};
use crate::math::vector::dot;
use crate::runtime::random::{Choices, Generator, stream};
use crate::runtime::{Context, reserve_memory};

/// Box and Muller's transform.
fn standard_normal(random: &mut Generator) -> f64 {
    let radius = (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt();
    radius * (std::f64::consts::TAU * random.random::<f64>()).cos()
}

impl Hmm {
    /// Observations by row, and their states.
    pub fn sample(
        &self,
        context: &Context,
        n_steps: usize,
        first: Option<usize>,
        seed: u64,
    ) -> Result<(Vec<f64>, Vec<u32>)> {
        let Parameters { start, transitions, emissions } = &self.parameters;
        let (n_states, size, random) = (start.len(), self.n_columns(), &mut stream(seed, &[]));
        ensure!(first.is_none_or(|it| it < n_states), Invalid, "There is no such first state.");
        reserve_memory(16.0 * n_steps as f64 * (1 + size) as f64, || {
            format!("A sample of {n_steps} steps")
        })?;
        let (mut values, mut states) = (vec![0.0; n_steps * size], Vec::with_capacity(n_steps));
        let mut walk = |emit: &mut dyn FnMut(usize, &mut Generator, &mut [f64])| {
            let links = Choices::new(transitions, n_states);
            let mut state = first.unwrap_or_else(|| Choices::new(start, n_states).draw(0, random));
            for (step, row) in values.chunks_exact_mut(size).enumerate() {
                if step % 64 == 0 {
                    context.check()?;
                }
                states.push(state as u32);
                emit(state, random, row);
                state = links.draw(state, random);
            }
            Result::Ok(())
        };
        match emissions {
            Emissions::Categorical(it) => {
                let symbols = Choices::new(&it.probabilities, it.n_symbols);
                walk(&mut |state, random, row| row[0] = symbols.draw(state, random) as f64)?;
            }
            Emissions::Gaussian(it) => {
                let factors = if it.is_full { factorise(context, it)? } else { Vec::new() };
                walk(&mut |state, random, row| {
                    row.fill_with(|| standard_normal(random));
                    for i in (0..size).rev() {
                        row[i] = it.means[state * size + i]
                            + match factors.get(state) {
                                Some(factor) => dot(&factor[i], row),
                                None => it.covariances[state * size + i].sqrt() * row[i],
                            };
                    }
                })?;
            }
        }
        Ok((values, states))
    }
}
