//! A Cholesky factor that gains and loses one variable at a time, each in quadratic time.

use super::simd::vectorized;
use super::vector::{add_scaled, dot, dot_with};

/// The rows of L, each up to its diagonal.
#[derive(Clone, Default)]
pub struct GrowingCholesky(Vec<Vec<f64>>);

impl GrowingCholesky {
    /// Overwrites `values` with L⁻¹ `values`.
    fn solve_lower(&self, values: &mut [f64]) {
        vectorized!(simd => {
            for (i, row) in self.0.iter().enumerate() {
                values[i] = (values[i] - dot_with(simd, &row[..i], &values[..i])) / row[i];
            }
        })
    }

    /// Overwrites `values` with (LLᵀ)⁻¹ `values`.
    pub fn solve(&self, values: &mut [f64]) {
        self.solve_lower(values);
        for (i, row) in self.0.iter().enumerate().rev() {
            values[i] /= row[i];
            let solved = values[i];
            add_scaled(&mut values[..i], -solved, row);
        }
    }

    /// Adds a variable, given its products with the present ones and with itself, unless no more
    /// than `least` of the latter is new. Either way, `products` becomes its row of L.
    pub fn push(&mut self, products: &mut Vec<f64>, square: f64, least: f64) -> bool {
        self.solve_lower(products);
        let rest = square - dot(products, products);
        if rest > least {
            products.push(rest.sqrt());
            self.0.push(products.clone());
        }
        rest > least
    }

    /// Drops a variable. Givens rotations make the later rows triangular again.
    pub fn remove(&mut self, position: usize) {
        self.0.remove(position);
        for i in position..self.0.len() {
            let (a, b) = (self.0[i][i], self.0[i][i + 1]);
            let norm = (a * a + b * b).sqrt();
            let (cos, sin) = (a / norm, b / norm);
            for row in &mut self.0[i..] {
                let (a, b) = (row[i], row[i + 1]);
                (row[i], row[i + 1]) = (cos * a + sin * b, cos * b - sin * a);
            }
            self.0[i].pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_removal_it_solves_the_smaller_system() {
        let entry = |i: usize, j: usize| 0.6f64.powi(i.abs_diff(j) as i32);
        let mut factor = GrowingCholesky::default();
        for i in 0..12 {
            assert!(factor.push(&mut (0..i).map(|j| entry(i, j)).collect(), 1.0, 0.0));
        }
        assert!(!factor.push(&mut (0..12).map(|j| entry(3, j)).collect(), 1.0, 1e-12));
        factor.remove(4);
        let kept = || (0..12).filter(|&i| i != 4);
        let mut values: Vec<f64> =
            kept().map(|i| kept().map(|j| entry(i, j) * j as f64).sum()).collect();
        factor.solve(&mut values);
        assert!(kept().zip(values).all(|(j, value)| (value - j as f64).abs() < 1e-12));
    }
}
