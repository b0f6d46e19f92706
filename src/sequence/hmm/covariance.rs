//! The shapes of covariances, and the floor that keeps a state from collapsing onto a point.

use faer::Mat;

use super::Observations;
use crate::error::Result;
use crate::math::dense::{cholesky, eigen};
use crate::runtime::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Spherical,
    Diagonal,
    Full,
    /// One full matrix for all states.
    Tied,
}

impl Shape {
    pub fn is_full(self) -> bool {
        matches!(self, Self::Full | Self::Tied)
    }
}

pub(super) struct Floor {
    /// Of each column, over all steps.
    pub means: Vec<f64>,
    /// One stands in for that of a constant column.
    pub variances: Vec<f64>,
    /// The least variance in any direction, as a share of those.
    share: f64,
}

impl Floor {
    pub fn new(data: &Observations, shape: Shape, share: f64) -> Self {
        let rows = || data.all().chunks_exact(data.n_columns);
        let mut origins = vec![f64::NAN; data.n_columns];
        let mut sums = vec![[0.0; 3]; data.n_columns];
        for row in rows() {
            for ((origin, sums), &value) in origins.iter_mut().zip(&mut sums).zip(row) {
                if !value.is_nan() {
                    // Counting from a column's first value keeps the digits that differ.
                    *origin = if origin.is_nan() { value } else { *origin };
                    let deviation = value - *origin;
                    *sums = [sums[0] + 1.0, sums[1] + deviation, sums[2] + deviation * deviation];
                }
            }
        }
        let moments = origins.iter().zip(sums).map(|(origin, [count, sum, squares])| {
            let (mean, square) = (sum / count, squares / count);
            if count > 0.0 { (origin + mean, square - mean * mean) } else { (0.0, 0.0) }
        });
        let (means, mut variances): (Vec<f64>, Vec<f64>) = moments.unzip();
        if shape == Shape::Spherical {
            let mean = variances.iter().sum::<f64>() / variances.len() as f64;
            variances.fill(mean);
        }
        variances.iter_mut().for_each(|it| *it = if *it > 1e-280 { *it } else { 1.0 });
        Self { means, variances, share }
    }

    /// The covariances of a state that is as wide as the data.
    pub fn widest(&self, shape: Shape) -> Vec<f64> {
        if !shape.is_full() {
            return self.variances.clone();
        }
        let size = self.variances.len();
        let entry =
            |at: usize| if at / size == at % size { self.variances[at % size] } else { 0.0 };
        (0..size * size).map(entry).collect()
    }

    /// Lifts the variances below the floor onto it. That gives the most likely covariances of all
    /// that are allowed, so the likelihood still never falls.
    pub fn raise(&self, context: &Context, shape: Shape, covariances: &mut [f64]) -> Result<()> {
        if !shape.is_full() {
            let floors = self.variances.iter().map(|it| it * self.share);
            covariances.iter_mut().zip(floors).for_each(|(it, floor)| *it = it.max(floor));
            return Ok(());
        }
        let size = self.variances.len();
        let spreads: Vec<f64> = self.variances.iter().map(|it| it.sqrt()).collect();
        let excess = Mat::from_fn(size, size, |i, j| {
            covariances[i * size + j] / (spreads[i] * spreads[j]) - f64::from(i == j) * self.share
        });
        if cholesky(context, excess.clone())?.is_none() {
            let (vectors, values) = eigen(context, excess)?;
            for (k, lack) in values.into_iter().enumerate().filter(|it| it.1 < 0.0) {
                context.check()?;
                let along = |i: usize| vectors[(i, k)] * spreads[i];
                for (at, it) in covariances.iter_mut().enumerate() {
                    *it -= lack * (along(at / size) * along(at % size));
                }
            }
        }
        Ok(())
    }
}
