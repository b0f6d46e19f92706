//! Gauss-Legendre quadrature.

/// Points in (0, 1) and their weights, exact for polynomials of degree below `2 * count`.
pub fn gauss_legendre(count: usize) -> Vec<(f64, f64)> {
    let n = count as f64;
    let rule = (0..count).map(|index| {
        // Newton's method on Pₙ, from the usual estimate of its root.
        let mut x = (std::f64::consts::PI * (index as f64 + 0.75) / (n + 0.5)).cos();
        let mut slope = 1.0;
        for _ in 0..6 {
            let (mut value, mut below) = (x, 1.0);
            for k in (2..=count).map(|k| k as f64) {
                (value, below) = (((2.0 * k - 1.0) * x * value - (k - 1.0) * below) / k, value);
            }
            slope = n * (x * value - below) / (x * x - 1.0);
            x -= value / slope;
        }
        ((1.0 + x) / 2.0, 1.0 / ((1.0 - x * x) * slope * slope))
    });
    rule.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integrates_powers_exactly() {
        for count in [1, 2, 5, 60] {
            for power in 0..2 * count as i32 {
                let sum: f64 = gauss_legendre(count).iter().map(|(t, w)| w * t.powi(power)).sum();
                assert!((sum * f64::from(power + 1) - 1.0).abs() < 1e-12, "{count} {power}");
            }
        }
    }
}
