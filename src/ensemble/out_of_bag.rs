//! Judges each tree of a forest on the training rows that it did not draw (Breiman 2001).

use ndarray::Array2;
use rand::seq::SliceRandom;

use super::bootstrap::{Sampler, fingerprint};
use super::forest::Forest;
use crate::error::{Result, ensure};
use crate::runtime::random::stream;
use crate::runtime::{Context, reserve_memory};
use crate::tree::cart::Ranked;
use crate::tree::{Node, Tree};

const SHUFFLE_STREAM: u64 = 2;

pub struct OutOfBag {
    /// For each row, the mean of the trees that left it out, or NaN if none did.
    pub predictions: Array2<f64>,
    /// For each column, how much a tree's error rate or mean squared error rises on average when
    /// that column is shuffled among its out-of-bag rows. Empty unless asked for.
    pub importances: Vec<f64>,
}

/// `shuffle_seed` asks for importances.
pub fn out_of_bag(
    context: &Context,
    forest: &Forest,
    data: &Ranked,
    shuffle_seed: Option<u64>,
) -> Result<OutOfBag> {
    let (n_rows, width, trees) = (data.samples.count(), data.width, forest.trees.trees());
    reserve_memory(8.0 * n_rows as f64 * width as f64, || {
        format!("Out-of-bag predictions of {width} values for {n_rows} rows")
    })?;
    let samples = fingerprint(data.samples);
    ensure!(
        forest.draws.iter().all(|draw| draw.samples == samples),
        Invalid,
        "Out-of-bag estimates need the rows that the earlier trees were grown on, in the same order and with the same weights."
    );
    let sampler = Sampler::new(n_rows, data.samples.weights.slice(0..n_rows))?;
    let (mut predictions, mut counts) = (Array2::zeros((n_rows, width)), vec![0.0; n_rows]);
    let (mut importances, mut judged) =
        (vec![0.0; shuffle_seed.map_or(0, |_| data.columns.len())], 0.0f64);
    let indices: Vec<usize> = (0..forest.draws.len()).collect();
    // A few trees at a time bound the memory, and adding them in order fixes the bits.
    for batch in indices.chunks(4 * context.threads()) {
        let answers = context.map(batch, 50 * n_rows * batch.len(), |&index| {
            let weights = forest.draws[index].weights(index, data, &sampler);
            let leaf = |row: usize| {
                trees[index]
                    .leaf_from(trees[index].root(), |column| data.columns[column].value(row))
            };
            let held: Vec<_> = (0..n_rows)
                .filter(|&row| weights[row] == 0.0)
                .map(|row| (row, leaf(row)))
                .collect();
            let rises = shuffle_seed.map(|seed| {
                let mut donors: Vec<usize> = held.iter().map(|it| it.0).collect();
                donors.shuffle(&mut stream(seed, &[SHUFFLE_STREAM, index as u64]));
                rises_in_error(context, &trees[index], data, &held, &donors)
            });
            Ok((held, rises.transpose()?))
        })?;
        for (&index, (held, rises)) in
            batch.iter().zip(answers).filter(|(_, answer)| !answer.0.is_empty())
        {
            for (row, leaf) in held {
                counts[row] += 1.0;
                trees[index].for_each_value(leaf, width, |output, value| {
                    predictions[[row, output]] += value
                });
            }
            importances
                .iter_mut()
                .zip(rises.into_iter().flatten())
                .for_each(|(sum, rise)| *sum += rise);
            judged += 1.0;
        }
    }
    predictions.rows_mut().into_iter().zip(counts).for_each(|(mut row, count)| row /= count);
    importances.iter_mut().for_each(|sum| *sum /= judged.max(1.0));
    Ok(OutOfBag { predictions, importances })
}

/// Only a column on a row's path can change its leaf, and only from the first split on it.
fn rises_in_error(
    context: &Context,
    tree: &Tree,
    data: &Ranked,
    held: &[(usize, usize)],
    donors: &[usize],
) -> Result<Vec<f64>> {
    let error = |row: usize, leaf: usize| match data.targets(row) {
        [class] if !tree.votes.is_empty() => {
            f64::from(u8::from(tree.decision(leaf, data.width) != *class))
        }
        targets => {
            let values = &tree.values[leaf * data.width..];
            targets.iter().zip(values).map(|(y, value)| (y - value).powi(2)).sum::<f64>()
                / data.width as f64
        }
    };
    let (mut rises, mut last_seen) =
        (vec![0.0; data.columns.len()], vec![usize::MAX; data.columns.len()]);
    let total_weight: f64 = held.iter().map(|it| data.samples.weights.get(it.0)).sum();
    for (&(row, leaf), &donor) in held.iter().zip(donors) {
        context.check()?;
        let (mut node, own_error) = (tree.root(), error(row, leaf));
        while let Node::Split(index) = node {
            let split = &tree.splits[index as usize];
            let shuffled = split.feature as usize;
            if std::mem::replace(&mut last_seen[shuffled], row) != row {
                let other = tree.leaf_from(node, |column| {
                    data.columns[column].value(if column == shuffled { donor } else { row })
                });
                rises[shuffled] +=
                    (error(row, other) - own_error) * data.samples.weights.get(row) / total_weight;
            }
            node = split.child(data.columns[shuffled].value(row));
        }
    }
    Ok(rises)
}
