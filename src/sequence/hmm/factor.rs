//! Cholesky factors of covariances, as the rows of their lower triangles.

use std::f64::consts::TAU;

use super::Gaussian;
use crate::error::{Result, ensure};
use crate::math::cholesky::GrowingCholesky;
use crate::runtime::Context;

pub(super) type Factor = Vec<Vec<f64>>;

/// The factor for some columns, as far as their covariances are positive definite.
pub(super) fn factor_of(covariances: &[f64], size: usize, columns: &[usize]) -> Factor {
    let mut factor = GrowingCholesky::default();
    let rows = columns.iter().enumerate().map_while(|(at, &i)| {
        let mut row = Vec::with_capacity(at + 1);
        row.extend(columns[..at].iter().map(|&j| covariances[i * size + j]));
        factor.push(&mut row, covariances[i * size + i], 0.0).then_some(row)
    });
    rows.collect()
}

/// Each state's factor.
pub(super) fn factorise(context: &Context, model: &Gaussian) -> Result<Vec<Factor>> {
    let size = model.n_columns;
    let (all, cost) = ((0..size).collect::<Vec<_>>(), model.covariances.len() * size / 16);
    context.map(model.covariances.chunks(size * size).enumerate(), cost, |(state, covariances)| {
        let factor = factor_of(covariances, size, &all);
        ensure!(
            factor.len() == size,
            Invalid,
            "The covariance matrix of state {state} is not positive definite."
        );
        Ok(factor)
    })
}

/// The log of the density at the mean.
pub(super) fn log_peak(factor: &Factor) -> f64 {
    factor.iter().enumerate().map(|(i, row)| -0.5 * TAU.ln() - row[i].ln()).sum()
}
