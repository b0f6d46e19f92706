//! Factorisations of dense matrices, on faer. Long ones can be cancelled.

use faer::linalg::solvers::{Llt, Solve};
use faer::linalg::triangular_inverse::invert_upper_triangular;
use faer::{Mat, MatMut, MatRef, Par, Side};

use crate::error::{Error, Result};
use crate::runtime::Context;

fn flops(matrix: &Mat<f64>) -> f64 {
    let (rows, columns) = (matrix.nrows() as f64, matrix.ncols() as f64);
    rows * columns * rows.min(columns)
}

pub fn failed<T>(_: T) -> Error {
    Error::Invalid(
        "A factorisation failed: X spans too many orders of magnitude. Rescale it.".into(),
    )
}

/// The Cholesky factorisation of a lower triangle, if it is positive definite.
pub fn cholesky(context: &Context, matrix: Mat<f64>) -> Result<Option<Llt<f64>>> {
    context.apart(flops(&matrix) / 3.0, move || matrix.llt(Side::Lower).ok())
}

pub fn invert_upper(context: &Context, upper: Mat<f64>) -> Result<Mat<f64>> {
    context.apart(flops(&upper) / 3.0, move || {
        let mut inverse = Mat::zeros(upper.nrows(), upper.nrows());
        invert_upper_triangular(inverse.as_mut(), upper.as_ref(), Par::Seq);
        inverse
    })
}

/// An upper trapezoid R with RᵀR = AᵀA.
pub fn triangle(context: &Context, matrix: Mat<f64>) -> Result<Mat<f64>> {
    context.apart(4.0 * flops(&matrix), move || matrix.qr().thin_R().to_owned())
}

/// [`triangle`] of the columns in the order that is returned, the most independent first.
pub fn pivoted_triangle(context: &Context, matrix: Mat<f64>) -> Result<(Mat<f64>, Vec<usize>)> {
    context.apart(20.0 * flops(&matrix), move || {
        let factors = matrix.col_piv_qr();
        (factors.thin_R().to_owned(), factors.P().arrays().0.to_vec())
    })
}

/// An orthonormal basis of independent columns. With the largest rows first, pivoted QR keeps the
/// digits of every row (Cox and Higham 1998).
pub fn orthonormal(context: &Context, matrix: Mat<f64>) -> Result<Mat<f64>> {
    context.apart(20.0 * flops(&matrix), move || {
        let sizes: Vec<f64> = matrix.row_iter().map(|it| it.norm_max()).collect();
        let mut order: Vec<usize> = (0..sizes.len()).collect();
        order.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
        let sorted = Mat::from_fn(order.len(), matrix.ncols(), |i, j| matrix[(order[i], j)]);
        let (basis, mut out) = (sorted.col_piv_qr().compute_thin_Q(), matrix);
        basis.row_iter().zip(order).for_each(|(row, at)| out.row_mut(at).copy_from(row));
        out
    })
}

/// U, the singular values from the largest down, and V.
pub fn singular(context: &Context, matrix: Mat<f64>) -> Result<(Mat<f64>, Vec<f64>, Mat<f64>)> {
    context.apart(40.0 * flops(&matrix), move || {
        let svd = matrix.thin_svd().map_err(failed)?;
        let values = svd.S().column_vector().iter().copied().collect();
        Ok((svd.U().to_owned(), values, svd.V().to_owned()))
    })?
}

/// The eigenvectors of a symmetric matrix, and its eigenvalues from the smallest up.
pub fn eigen(context: &Context, matrix: Mat<f64>) -> Result<(Mat<f64>, Vec<f64>)> {
    context.apart(20.0 * flops(&matrix), move || {
        let eigen = matrix.self_adjoint_eigen(Side::Lower).map_err(failed)?;
        Ok((eigen.U().to_owned(), eigen.S().column_vector().iter().copied().collect()))
    })?
}

/// `left * right`, in bands that threads share.
pub fn product(context: &Context, left: MatRef<f64>, right: MatRef<f64>) -> Result<Mat<f64>> {
    let mut out = Mat::zeros(left.nrows(), right.ncols());
    let cost = left.nrows() * left.ncols() * right.ncols() / 30;
    let (mut bands, mut rest) = (Vec::new(), out.as_mut());
    while rest.ncols() > 0 {
        let width = rest.ncols().min(128);
        let (band, later) = rest.split_at_col_mut(width);
        bands.push(band);
        rest = later;
    }
    context.map(bands.into_iter().enumerate(), cost, |(band, out)| {
        let right = right.subcols(128 * band, out.ncols());
        faer::linalg::matmul::matmul(out, faer::Accum::Replace, left, right, 1.0, Par::Seq);
        Ok(())
    })?;
    Ok(out)
}

/// Copies the lower triangle of a square matrix over the upper one.
pub fn mirror(matrix: &mut [f64], size: usize) {
    for band in (0..size).step_by(16) {
        for i in band..size {
            for j in band..i.min(band + 16) {
                matrix[j * size + i] = matrix[i * size + j];
            }
        }
    }
}

/// Solves with a positive semidefinite matrix whose diagonal is raised by just enough of itself.
/// It reads only the lower triangle. A variable with a zero diagonal gets zero.
pub struct DampedInverse {
    factor: Llt<f64>,
    scales: Vec<f64>,
}

impl DampedInverse {
    pub fn new(context: &Context, matrix: MatRef<f64>) -> Result<Self> {
        let size = matrix.nrows();
        let scales: Vec<f64> =
            (0..size).map(|i| super::vector::reciprocal(matrix[(i, i)].sqrt())).collect();
        for damping in [1e-13, 1e-11, 1e-8, 1e-4, 1.0, size as f64] {
            let mut scaled = Mat::zeros(size, size);
            scaled.copy_from_triangular_lower(matrix);
            for (j, across) in scales.iter().enumerate() {
                let lower = &mut scaled.col_as_slice_mut(j)[j..];
                for (value, down) in lower.iter_mut().zip(&scales[j..]) {
                    *value = (*value * down * across).clamp(-1.0, 1.0);
                }
                lower[0] = 1.0 + damping;
            }
            if let Some(factor) = cholesky(context, scaled)? {
                return Ok(Self { factor, scales });
            }
        }
        Err(failed(()))
    }

    pub fn solve_columns(&self, columns: &mut Mat<f64>) {
        let scale = |columns: &mut Mat<f64>| {
            for k in 0..columns.ncols() {
                columns
                    .col_as_slice_mut(k)
                    .iter_mut()
                    .zip(&self.scales)
                    .for_each(|(it, scale)| *it *= scale);
            }
        };
        scale(columns);
        self.factor.solve_in_place(&mut *columns);
        scale(columns);
    }

    /// The same for a matrix that is stored by row.
    pub fn solve(&self, values: &mut [f64]) {
        let (size, width) = (self.scales.len(), values.len() / self.scales.len());
        let mut columns = MatRef::from_row_major_slice(values, size, width).to_owned();
        self.solve_columns(&mut columns);
        MatMut::from_row_major_slice_mut(values, size, width).copy_from(columns);
    }
}
