//! Sums of products in twice the precision of f64 (Ogita, Rump and Oishi 2005, "Accurate sum and
//! dot product").

/// The number `high + low`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Double {
    pub high: f64,
    pub low: f64,
}

impl Double {
    #[inline(always)]
    pub fn plus(self, high: f64, low: f64) -> Self {
        let sum = self.high + high;
        let taken = sum - self.high;
        let lost = (self.high - (sum - taken)) + (high - taken);
        Self { high: sum, low: self.low + (lost + low) }
    }

    #[inline(always)]
    pub fn plus_product(self, x: f64, y: Self) -> Self {
        let product = x * y.high;
        self.plus(product, x.mul_add(y.high, -product) + x * y.low)
    }

    #[inline(always)]
    pub fn value(self) -> f64 {
        self.high + self.low
    }
}

impl From<f64> for Double {
    #[inline(always)]
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cancelling_products_leave_the_exact_remainder() {
        let x = 2f64.powi(40);
        let sum = Double::from(0.5).plus_product(x + 1.0, (x - 1.0).into());
        assert_eq!(sum.plus_product(-x, x.into()).value(), -0.5);
    }
}
