//! The distribution of each column.

use serde::{Deserialize, Serialize};

use super::samples::Samples;
use super::shard::Merge;
use super::table::{Rows, Selection, Table};
use crate::error::Result;
use crate::math::rank::ordered;
use crate::runtime::{Context, random};

/// Rows sorted at a time: few enough to stay in cache, or more to keep the merges few, but never
/// so many that Ctrl-C has to wait.
const CHUNK_ROWS: usize = 1 << 16;
const MAX_CHUNK_ROWS: usize = 1 << 21;
const READ_ROWS: usize = 2048;
/// Larger tables are binned from about this many rows.
pub const SAMPLE_ROWS: usize = 1 << 17;

/// One distinct value of a column.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mass {
    pub value: f64,
    pub weight: f64,
    pub rows: usize,
}

/// A column's distinct values in increasing order, and how many rows lack one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sketch {
    pub masses: Vec<Mass>,
    pub missing_rows: usize,
}

impl Sketch {
    fn add(&mut self, mass: Mass) {
        match self.masses.last_mut() {
            Some(last) if last.value == mass.value => {
                last.weight += mass.weight;
                last.rows += mass.rows;
            }
            _ => self.masses.push(mass),
        }
    }

    fn is_nearly_constant(&self) -> bool {
        let commonest =
            self.masses.iter().map(|mass| mass.rows).fold(self.missing_rows, usize::max);
        100 * commonest >= 99 * self.n_rows()
    }

    pub fn n_rows(&self) -> usize {
        self.missing_rows + self.masses.iter().map(|mass| mass.rows).sum::<usize>()
    }
}

impl Merge for Sketch {
    fn merge(&mut self, other: Self) {
        self.missing_rows += other.missing_rows;
        if self.masses.is_empty() {
            self.masses = other.masses;
            return;
        }
        let mut masses = std::mem::take(&mut self.masses);
        masses.extend(other.masses);
        // The stable sort finds the two sorted runs and merges them in linear time.
        masses.sort_by(|a, b| a.value.total_cmp(&b.value));
        masses.into_iter().for_each(|mass| self.add(mass));
    }
}

/// A column's values other than zero, so that sparse and dense input take the same path.
#[derive(Clone, Default)]
struct NonZero {
    keys: Vec<i64>,
    /// Empty when all weights are one.
    weights: Vec<f64>,
}

impl NonZero {
    fn into_sketch(mut self, n_rows: usize, total_weight: f64) -> Sketch {
        let zeros = n_rows - self.keys.len();
        let masses = Vec::with_capacity(1 + self.keys.len().min(READ_ROWS));
        let mut sketch = Sketch { masses, missing_rows: 0 };
        let mut zero_weight = total_weight;
        let mut add = |key: i64, weight: f64, rows: usize| {
            let value = f64::from_bits(ordered(key) as u64);
            zero_weight -= weight;
            match value.is_nan() {
                true => sketch.missing_rows += rows,
                false => sketch.add(Mass { value, weight, rows }),
            }
        };
        if self.weights.is_empty() {
            self.keys.sort_unstable();
            self.keys.chunk_by(i64::eq).for_each(|run| add(run[0], run.len() as f64, run.len()));
        } else {
            let mut pairs: Vec<_> = self.keys.into_iter().zip(self.weights).collect();
            pairs.sort_by_key(|pair| pair.0);
            pairs.into_iter().for_each(|(key, weight)| add(key, weight, 1));
        }
        if zeros > 0 {
            let place = sketch.masses.partition_point(|mass| mass.value < 0.0);
            let zero = Mass { value: 0.0, weight: zero_weight.max(0.0), rows: zeros };
            sketch.masses.insert(place, zero);
        }
        sketch
    }
}

/// Sketches some columns over the samples at `positions`.
fn sketch_rows(samples: &Samples, columns: &Selection, positions: &[u32]) -> Vec<Sketch> {
    let mut found = vec![NonZero::default(); columns.columns().len()];
    let weight = |position: u32| samples.weights.get(position as usize);
    let is_sparse = matches!(samples.table, Table::Sparse(_));
    for positions in positions.chunks(if is_sparse { CHUNK_ROWS } else { READ_ROWS }) {
        let rows: Vec<_> =
            positions.iter().map(|&at| samples.rows.get(at as usize) as u32).collect();
        samples.table.read(columns, &Rows::Listed(&rows), |slot, stretch| {
            let NonZero { keys, weights } = &mut found[slot];
            keys.reserve(stretch.values.len());
            let nonzero = stretch.values.iter().filter(|&&value| value != 0.0);
            keys.extend(nonzero.map(|value| ordered(value.to_bits() as i64)));
            if !samples.weights.are_equal() {
                stretch.for_each(|at, value| {
                    weights.extend((value != 0.0).then(|| weight(positions[at])))
                });
            }
        });
    }
    let total_weight = positions.iter().map(|&position| weight(position)).sum();
    found.into_iter().map(|column| column.into_sketch(positions.len(), total_weight)).collect()
}

fn sketch_in_chunks(
    context: &Context,
    samples: &Samples,
    columns: &Selection,
    positions: &[u32],
) -> Result<Vec<Sketch>> {
    let mut sketches = vec![Sketch::default(); columns.columns().len()];
    for chunk in positions.chunks(CHUNK_ROWS.max(positions.len() / 4).min(MAX_CHUNK_ROWS)) {
        context.check()?;
        sketches.merge(sketch_rows(samples, columns, chunk));
    }
    Ok(sketches)
}

/// Sketches every column. `summarise` gets a few columns at a time with their sketches, and its
/// results are joined in order.
///
/// A sample of `sample_rows` serves for a numeric column, unless it is nearly constant: then its few
/// other values are what matters. The sample is drawn from a fixed stream, so it needs no seed.
pub fn sketch_groups<T: Send>(
    context: &Context,
    samples: &Samples,
    levels: &[u32],
    sample_rows: usize,
    summarise: impl Fn(&Selection, Vec<Sketch>) -> Result<Vec<T>> + Sync,
) -> Result<Vec<T>> {
    let (n_rows, n_columns) = (samples.count(), samples.table.n_columns());
    let all: Vec<u32> = (0..n_rows as u32).collect();
    let sample = (n_rows > sample_rows).then(|| {
        let drawn = rand::seq::index::sample(&mut random::stream(0, &[]), n_rows, sample_rows);
        let mut positions: Vec<u32> = drawn.into_iter().map(|position| position as u32).collect();
        positions.sort_unstable();
        positions
    });
    // Sparse rows are scanned once for each task; dense columns share cache lines in fours.
    let width = match samples.table {
        Table::Sparse(_) => n_columns.div_ceil(context.threads()),
        _ => (n_columns / context.threads() / 4).clamp(1, 4),
    };
    let cost = 10 * samples.table.size().min(n_rows.min(sample_rows) * n_columns);
    let tasks = (0..n_columns).step_by(width).map(|first| first..n_columns.min(first + width));
    let summaries = context.map(tasks, cost, |columns| {
        let selection = Selection::new(columns.clone().collect());
        let mut sketches =
            sketch_in_chunks(context, samples, &selection, sample.as_ref().unwrap_or(&all))?;
        let needs_all = |&column: &usize| {
            levels[column] > 0 || sketches[column - columns.start].is_nearly_constant()
        };
        let again = Selection::new(
            columns.clone().filter(|_| sample.is_some()).filter(needs_all).collect(),
        );
        if !again.columns().is_empty() {
            for (column, sketch) in
                again.columns().iter().zip(sketch_in_chunks(context, samples, &again, &all)?)
            {
                sketches[column - columns.start] = sketch;
            }
        }
        summarise(&selection, sketches)
    })?;
    Ok(summaries.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use ndarray::arr1;

    use super::*;
    use crate::data::table::Values;

    #[test]
    fn two_shards_merge_into_the_sketch_of_one() {
        let values = arr1(&[2.0, -0.0, f64::NAN, -1.0, 2.0, 0.0, -f64::NAN, -3.0]);
        let table = Table::Columns(vec![Values::F64(values.view())]);
        let weights = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
        let samples = Samples::new(&table, None, &[0.0; 8], Some(&weights)).unwrap();
        let sketch = |rows: &[u32]| sketch_rows(&samples, &Selection::new(vec![0]), rows);
        let mut merged = sketch(&[0, 1, 2]);
        merged.merge(sketch(&[3, 4, 5, 6, 7]));
        let masses = [(-3.0, 8.0, 1), (-1.0, 4.0, 1), (0.0, 8.0, 2), (2.0, 6.0, 2)];
        let masses = masses.map(|(value, weight, rows)| Mass { value, weight, rows }).to_vec();
        assert_eq!(merged, [Sketch { masses, missing_rows: 2 }]);
        assert_eq!(merged, sketch(&[0, 1, 2, 3, 4, 5, 6, 7]));
    }
}
