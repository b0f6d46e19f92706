//! Rows that pass by a batch at a time, and a sketch of them that stays small.

use serde::{Deserialize, Serialize};

use super::bins::bin_ends;
use super::samples::Samples;
use super::shard::Merge;
use super::sketch::{Mass, SAMPLE_ROWS, Sketch, sketch_groups};
use crate::error::Result;
use crate::runtime::Context;

/// Takes a batch, whose weights are in the caller's unit, and whether it is held out from training.
pub type Visitor<'a> = dyn FnMut(&Samples, bool) -> Result<()> + Send + 'a;

pub trait Stream: Sync {
    /// Makes one pass. It must be called on the context's own thread.
    fn visit(&self, visitor: &mut Visitor) -> Result<()>;
}

/// A numeric sketch that grows to twice this many values is thinned to this many: eight to a bin.
const KEPT_VALUES: usize = 2048;
/// Of a larger batch, at least this many rows are sketched.
const LEAST_SAMPLE: usize = 1024;

/// Every column of all the batches so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sketches {
    pub columns: Vec<Sketch>,
    n_rows: usize,
}

impl Sketch {
    /// Makes a sample stand for `n_rows`.
    fn stretch(&mut self, n_rows: usize) {
        let factor = n_rows as f64 / self.n_rows() as f64;
        let (mut sampled, mut given) = (0, 0);
        for mass in &mut self.masses {
            sampled += mass.rows;
            mass.rows = (sampled as f64 * factor).round() as usize - given;
            mass.weight *= factor;
            given += mass.rows;
        }
        self.missing_rows = n_rows - given;
    }

    /// Joins neighbours into groups of about equal weight, each at its median. A value that is
    /// heavier than a group stays apart.
    fn thin(&mut self) {
        if self.masses.len() <= 2 * KEPT_VALUES {
            return;
        }
        let mut start = 0;
        let join = |end: usize| {
            let group = &self.masses[std::mem::replace(&mut start, end)..end];
            let (weight, mut passed) = (group.iter().map(|it| it.weight).sum::<f64>(), 0.0);
            let is_median = |mass: &&Mass| {
                passed += mass.weight;
                2.0 * passed >= weight
            };
            let value = group.iter().find(is_median).unwrap_or(&group[0]).value;
            Mass { value, weight, rows: group.iter().map(|it| it.rows).sum() }
        };
        self.masses = bin_ends(&self.masses, KEPT_VALUES).into_iter().map(join).collect();
    }
}

impl Sketches {
    /// The longer the stream, the smaller the share of a batch that is sketched.
    pub fn add(&mut self, context: &Context, samples: &Samples, levels: &[u32]) -> Result<()> {
        samples.table.check(context, levels.len())?;
        let n_rows = samples.count();
        let sample_rows = (n_rows * SAMPLE_ROWS / (self.n_rows + n_rows)).max(LEAST_SAMPLE);
        let mut columns = sketch_groups(context, samples, levels, sample_rows, |_, it| Ok(it))?;
        columns.iter_mut().for_each(|sketch| sketch.stretch(n_rows));
        self.absorb(context, Self { columns, n_rows }, levels)
    }

    pub fn absorb(&mut self, context: &Context, other: Self, levels: &[u32]) -> Result<()> {
        self.columns.resize(levels.len(), Sketch::default());
        self.n_rows += other.n_rows;
        let cost = 10 * self.columns.iter().map(|it| it.masses.len()).sum::<usize>();
        let pairs = self.columns.iter_mut().zip(other.columns).zip(levels);
        context.map(pairs, cost, |((mine, theirs), &levels)| {
            mine.merge(theirs);
            if levels == 0 {
                mine.thin();
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Gives a column's levels new numbers, in the same order.
    pub fn renumber(&mut self, column: usize, places: &[u32]) {
        let masses = self.columns.get_mut(column).into_iter().flat_map(|it| &mut it.masses);
        masses.for_each(|mass| mass.value = places[mass.value as usize].into());
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;
    use rand::RngExt;

    use super::*;
    use crate::data::bins::Bins;
    use crate::data::table::{Table, Values};
    use crate::runtime::random::stream;

    #[test]
    fn a_long_stream_gets_even_bins_and_keeps_its_rare_values() {
        const ROWS: usize = 400_000;
        let random = &mut stream(1, &[]);
        let columns = [
            Array1::from_shape_fn(ROWS, |row| row as f64),
            Array1::from_shape_fn(ROWS, |_| random.random::<f64>().powi(5)),
            Array1::from_shape_fn(ROWS, |row| f64::from(row == ROWS - 7)),
        ];
        let (mut sketches, context) = (Sketches::default(), Context::new(2));
        let table = Table::Columns(columns.iter().map(|it| Values::F64(it.view())).collect());
        for rows in (0..ROWS as u32).collect::<Vec<_>>().chunks(4_000) {
            let samples = Samples::new(&table, Some(rows), &[0.0; 4_000], None).unwrap();
            sketches.add(&context, &samples, &[0; 3]).unwrap();
        }
        assert!(sketches.columns.iter().all(|it| it.n_rows() == ROWS));
        for (sketch, values) in sketches.columns.iter().zip(&columns).take(2) {
            let (bins, mut counts) = (Bins::numeric(sketch, 100), [0; 100]);
            values.iter().for_each(|&value| counts[bins.bin(value)] += 1);
            assert!(sketch.masses.len() <= 2 * KEPT_VALUES);
            assert!(counts.iter().all(|count| (3_400..4_600).contains(count)), "{counts:?}");
        }
        assert_eq!(sketches.columns[2].masses[1], Mass { value: 1.0, weight: 1.0, rows: 1 });
    }
}
