//! A symmetric matrix times a vector.

use fearless_simd::{f64x8, prelude::*};

use super::simd::vectorized;
use super::vector::{LANES, add_scaled};
use crate::error::Result;
use crate::runtime::Context;

/// It reads the lower triangle alone, and once.
pub fn symmetric_times(context: &Context, matrix: &[f64], vector: &[f64]) -> Result<Vec<f64>> {
    const PARTS: usize = 8;
    let size = vector.len();
    // Each part has an equal share of the triangle.
    let edge = |part: usize| (size * size * part / PARTS).isqrt();
    let parts = context.map(0..PARTS, size * size / 8, |part| {
        let mut out = vec![0.0; edge(part + 1)];
        vectorized!(simd => for row in edge(part)..edge(part + 1) {
            let (values, factor) = (&matrix[row * size..][..row], vector[row]);
            let (whole, rest) = values.as_chunks::<LANES>();
            let (mut sum, others) = (f64x8::splat(simd, 0.0), vector.as_chunks::<LANES>().0);
            for ((values, other), out) in whole.iter().zip(others).zip(out.as_chunks_mut::<LANES>().0) {
                let values = f64x8::from_slice(simd, values);
                sum = values.mul_add(f64x8::from_slice(simd, other), sum);
                values.mul_add(factor, f64x8::from_slice(simd, out)).store_slice(out);
            }
            let mut total = sum.reduce_sum() + matrix[row * size + row] * factor;
            for (at, value) in (row - rest.len()..).zip(rest) {
                total += value * vector[at];
                out[at] += value * factor;
            }
            out[row] += total;
        });
        Ok(out)
    })?;
    let mut out = vec![0.0; size];
    parts.iter().for_each(|part| add_scaled(&mut out, 1.0, part));
    Ok(out)
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Array2};
    use rand::RngExt;

    use super::*;
    use crate::runtime::random;

    #[test]
    fn it_is_the_whole_product_on_any_number_of_threads() {
        let random = &mut random::stream(0, &[]);
        for size in [1, 2, 7, 8, 9, 41, 333] {
            let half = Array2::from_shape_fn((size, size), |_| random.random::<f64>());
            let vector = Array1::from_shape_fn(size, |_| random.random::<f64>());
            let matrix = &half + &half.t();
            let times = |threads| {
                let (matrix, vector) = (matrix.as_slice().unwrap(), vector.as_slice().unwrap());
                symmetric_times(&Context::new(threads), matrix, vector).unwrap()
            };
            assert_eq!(times(1), times(3));
            for (found, expected) in times(1).iter().zip(matrix.dot(&vector)) {
                assert!((found - expected).abs() < 1e-14 * expected);
            }
        }
    }
}
