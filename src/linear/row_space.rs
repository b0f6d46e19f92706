//! An L2 penalty keeps the coefficients in the span of the rows, so a fit to the rows' coordinates in
//! that span is the same fit.

use faer::Mat;
use ndarray::Array2;

use super::centred::Centred;
use super::classify::Classifier;
use super::least_squares::{kernel, spectrum};
use crate::data::design::Design;
use crate::data::samples::Samples;
use crate::data::table::{Rows, Table, Values};
use crate::error::Result;
use crate::math::dense::cholesky;
use crate::math::vector::{add_scaled, dot, reciprocal};
use crate::runtime::Context;

/// A matrix whose product with its transpose holds the products of the centred rows.
enum Root {
    /// Its span takes in the intercept's column too, which a free intercept leaves unused.
    Triangle(Mat<f64>),
    /// Orthonormal columns and their lengths, for rows that are nearly dependent.
    Spectral(Mat<f64>, Vec<f64>),
}

impl Root {
    fn new(context: &Context, centred: &Centred, l2: f64) -> Result<Self> {
        let (products, n) = (kernel(context, centred)?, centred.design.n_rows);
        let trace: f64 = (0..n).map(|i| products[(i, i)]).sum();
        // Raising the diagonal lets dependent rows through, and moves a score by about its
        // ratio to the penalty.
        let raise = 1e-8 * l2;
        let is_raised = raise > 1e-13 * products.diagonal().column_vector().norm_max();
        let mut raised = products.clone();
        (0..n).filter(|_| is_raised).for_each(|i| raised[(i, i)] += raise);
        let least = if is_raised { 0.5 * raise } else { 1e-7 * trace };
        if let Some(factor) = cholesky(context, raised)?
            && (0..n).all(|i| factor.L()[(i, i)].powi(2) > least)
        {
            let lower = factor.L();
            return Ok(Self::Triangle(Mat::from_fn(n, n, |i, j| {
                if j <= i { lower[(i, j)] } else { 0.0 }
            })));
        }
        let (basis, squares) = spectrum(context, centred, products, 0.0)?;
        let least = 1e-24 * squares.iter().copied().fold(0.0, f64::max);
        let lengths = squares.iter().map(|&it| if it > least { it.sqrt() } else { 0.0 }).collect();
        Ok(Self::Spectral(basis, lengths))
    }

    fn coordinates(&self, roots: &[f64]) -> Array2<f64> {
        let (Self::Triangle(matrix) | Self::Spectral(matrix, _)) = self;
        let length =
            |k: usize| if let Self::Spectral(_, lengths) = self { lengths[k] } else { 1.0 };
        Array2::from_shape_fn(matrix.shape(), |(row, k)| matrix[(row, k)] * length(k) / roots[row])
    }

    /// The multiples of the rows that add up to these coefficients.
    fn duals(&self, coefficients: &[f64]) -> Vec<f64> {
        let (Self::Triangle(matrix) | Self::Spectral(matrix, _)) = self;
        let mut duals = vec![0.0; matrix.nrows()];
        for (k, coefficient) in coefficients.iter().enumerate().rev() {
            let column = matrix.col_as_slice(k);
            match self {
                Self::Triangle(_) => {
                    duals[k] = (coefficient - dot(&column[k..], &duals[k..])) / column[k]
                }
                Self::Spectral(_, lengths) => {
                    add_scaled(&mut duals, coefficient * reciprocal(lengths[k]), column)
                }
            }
        }
        duals
    }
}

pub fn in_row_space(
    context: &Context,
    centred: &Centred,
    l2: f64,
    fit: impl Fn(&Design) -> Result<Classifier>,
) -> Result<Classifier> {
    let (design, root) = (centred.design, Root::new(context, centred, l2)?);
    let coordinates = root.coordinates(&centred.roots);
    let table = Table::Dense(Values::F64(coordinates.view()));
    let samples = Samples {
        table: &table,
        rows: Rows::Range(0..design.n_rows),
        targets: &design.targets,
        weights: design.weights.clone(),
    };
    let rotated = Design::new(&samples, design.has_intercept());
    let (mut fitted, mut centre) = (fit(&rotated)?, vec![0.0; coordinates.ncols()]);
    for (row, values) in coordinates.rows().into_iter().enumerate() {
        let share = design.matrix.one * design.weights.get(row) / design.weights.total;
        add_scaled(&mut centre, share, values.as_slice().expect("it is stored by row"));
    }
    for row in std::mem::take(&mut fitted.rows).chunks_exact(1 + centre.len()) {
        let coefficients = centred.correlate(context, &root.duals(&row[1..]))?;
        let level = row[0] + dot(&row[1..], &centre);
        fitted.rows.push(
            level - dot(&coefficients, &centred.means) - dot(&coefficients, &design.matrix.shift),
        );
        fitted.rows.extend(coefficients);
    }
    Ok(fitted)
}
