//! Random streams that depend on a task's identity, never on the thread that runs it.

use rand::{Rng, RngExt, SeedableRng};

pub type Generator = rand::rngs::Xoshiro256PlusPlus;

/// The generator for one task. `path` names the task, such as a purpose, a round and a block.
pub fn stream(seed: u64, path: &[u64]) -> Generator {
    path.iter().fold(Generator::seed_from_u64(seed), |mut parent, &step| {
        Generator::seed_from_u64(parent.next_u64() ^ step)
    })
}

/// Rows of weights to draw from.
pub struct Choices {
    running_sums: Vec<f64>,
    length: usize,
}

impl Choices {
    pub fn new(weights: &[f64], length: usize) -> Self {
        let mut running_sums = weights.to_vec();
        for row in running_sums.chunks_mut(length) {
            (1..length).for_each(|at| row[at] += row[at - 1]);
        }
        Self { running_sums, length }
    }

    pub fn draw(&self, row: usize, random: &mut Generator) -> usize {
        let sums = &self.running_sums[row * self.length..][..self.length];
        let target = random.random::<f64>() * sums[self.length - 1];
        sums.partition_point(|&sum| sum <= target).min(self.length - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streams_repeat_and_differ_by_seed_and_path() {
        let first = |seed, path: &[u64]| stream(seed, path).next_u64();
        assert_eq!(first(1, &[2, 3]), first(1, &[2, 3]));
        let mut draws =
            vec![first(1, &[2, 3]), first(1, &[3, 2]), first(2, &[1, 3]), first(1, &[])];
        draws.sort_unstable();
        draws.dedup();
        assert_eq!(draws.len(), 4);
    }
}
