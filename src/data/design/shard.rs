//! What a linear solver may ask of some rows, dense or sparse.

use crate::data::shard::Merge;
use crate::math::vector::{Aligned, padded};

/// How many values a row of coefficients or predictions holds, for a number of outputs.
pub fn lanes(outputs: usize) -> usize {
    if outputs == 1 { 1 } else { padded(outputs) }
}

/// From the coefficients of one output after another, `size` each, to `width` rows of lanes.
pub fn in_lanes(coefficients: &[f64], size: usize, width: usize) -> Aligned {
    let lanes = lanes(coefficients.len() / size);
    let mut packed = Aligned::zeros(width * lanes);
    for (k, own) in coefficients.chunks_exact(size).enumerate() {
        own.iter().enumerate().for_each(|(column, &it)| packed[column * lanes + k] = it);
    }
    packed
}

/// Weighted sums over each column.
#[derive(Clone, Debug)]
pub struct Moments {
    pub sums: Vec<f64>,
    pub squares: Vec<f64>,
    /// The least and the greatest value. Both count a zero, which a shifted column always holds.
    pub low: Vec<f64>,
    pub high: Vec<f64>,
}

impl Moments {
    pub fn new(width: usize) -> Self {
        let zeros = || vec![0.0; width];
        Self { sums: zeros(), squares: zeros(), low: zeros(), high: zeros() }
    }

    /// Zero for the intercept's column, and for every column if there is no intercept.
    pub fn mean(&self, column: usize) -> f64 {
        if column == 0 || self.sums[0] == 0.0 { 0.0 } else { self.sums[column] / self.sums[0] }
    }

    /// How far a value lies from [`Self::mean`].
    pub fn reach(&self, column: usize) -> f64 {
        (self.high[column] - self.mean(column)).max(self.mean(column) - self.low[column])
    }

    /// The sum of squares about [`Self::mean`], or zero if that is only rounding.
    pub fn spread(&self, column: usize) -> f64 {
        let spread = self.squares[column] - self.mean(column) * self.sums[column];
        if spread > 1e-13 * self.squares[column] { spread } else { 0.0 }
    }
}

impl Merge for Moments {
    fn merge(&mut self, other: Self) {
        self.sums.merge(other.sums);
        self.squares.merge(other.squares);
        self.low.iter_mut().zip(other.low).for_each(|(mine, theirs)| *mine = mine.min(theirs));
        self.high.iter_mut().zip(other.high).for_each(|(mine, theirs)| *mine = mine.max(theirs));
    }
}

/// A few rows X of a [`super::Design`]. Matrices are stored by row: coefficients have a row for
/// each column of the design, predictions one for each row here, and both have [`lanes`] columns
/// for their `outputs`. Padding may be counted among those.
pub trait Shard {
    /// X · `coefficients`. The result may have further rows, which mean nothing.
    fn multiply(&self, coefficients: &[f64], outputs: usize, out: &mut Vec<f64>);

    /// Adds Xᵀ · `values`.
    fn accumulate(&self, values: &[f64], outputs: usize, out: &mut [f64]);

    fn add_moments(&self, weights: Option<&[f64]>, out: &mut Moments);

    /// Adds the lower triangle of Xᵀ diag(`weights`) X.
    fn add_gram(&mut self, weights: Option<&[f64]>, out: &mut [f64]);

    /// One row times a vector.
    fn dot_row(&self, row: usize, vector: &[f64]) -> f64;

    fn row_square(&self, row: usize) -> f64;

    /// Adds one row, times `factor` and each column's scale.
    fn add_row(&self, row: usize, factor: f64, scales: &[f64], out: &mut [f64]);
}
