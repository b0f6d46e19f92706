//! Residuals that come from a function which the core cannot look into.

use super::differences::Differences;
use crate::error::Result;
use crate::loss::Loss;
use crate::math::vector::{Aligned, dot, padded};
use crate::optim::least_squares::{Accuracy, BLOCK, Linearised, Residuals, cost_of};
use crate::runtime::{Context, reserve_memory};

pub trait Function {
    /// Fills `out` with the residuals.
    fn values(&mut self, x: &[f64], out: &mut [f64]) -> Result<()>;
    /// Fills `out` with their derivatives, one variable after another, or returns false.
    fn derivatives(&mut self, x: &[f64], out: &mut [f64]) -> Result<bool>;
}

pub struct Called<'a, F> {
    function: F,
    differences: Differences<'a>,
    /// The length of what was subtracted to make the residuals, or zero if that is unknown.
    targets: f64,
    residuals: Vec<f64>,
    /// At the last point whose cost passed the bar, one variable after another.
    pub derivatives: Vec<f64>,
}

impl<'a, F: Function> Called<'a, F> {
    /// `rounding` is the relative precision that the function computes in.
    pub fn new(
        function: F,
        count: usize,
        (rounding, targets): (f64, f64),
        bounds: &'a [(f64, f64)],
    ) -> Result<Self> {
        let size = bounds.len();
        reserve_memory(8.0 * size as f64 * (1.5 * count as f64 + 8.0 * size as f64), || {
            format!("Fitting {size} parameters to {count} residuals")
        })?;
        let differences = Differences::new(count, rounding, bounds);
        Ok(Self {
            function,
            differences,
            targets,
            residuals: vec![0.0; count],
            derivatives: vec![0.0; count * size],
        })
    }

    /// Computes the derivatives at `x` too, if the cost is finite and no more than `bar`.
    pub fn call(&mut self, loss: Loss, x: &[f64], bar: f64) -> Result<(f64, Option<Accuracy>)> {
        self.function.values(x, &mut self.residuals)?;
        let cost = cost_of(loss, &self.residuals);
        if !(cost.is_finite() && cost <= bar) {
            return Ok((cost, None));
        }
        if self.function.derivatives(x, &mut self.derivatives)? {
            return Ok((
                cost,
                Some(Accuracy { rounding: self.differences.rounding, ..Accuracy::EXACT }),
            ));
        }
        let level = self.targets + dot(&self.residuals, &self.residuals).sqrt();
        let accuracy = self.differences.fill(
            &mut self.function,
            (x, &self.residuals, level),
            &mut self.derivatives,
        )?;
        Ok((cost, Some(accuracy)))
    }
}

impl<F: Function> Residuals for Called<'_, F> {
    fn evaluate(
        &mut self,
        context: &Context,
        loss: Loss,
        x: &[f64],
        bar: f64,
    ) -> Result<Linearised> {
        let (cost, accuracy) = self.call(loss, x, bar)?;
        let Some(accuracy) = accuracy else {
            return Ok(Linearised { cost, ..Linearised::new(x.len()) });
        };
        let (derivatives, residuals, count) =
            (&self.derivatives, &self.residuals, self.residuals.len());
        let sums = Linearised::over(context, (count, 1 + x.len().pow(2) / 16), |rows| {
            let (mut sums, stride) = (Linearised::new(x.len()), padded(count.min(BLOCK)));
            let mut block = Aligned::zeros(stride * (x.len() + 1));
            for start in rows.clone().step_by(BLOCK) {
                let height = BLOCK.min(rows.end - start);
                let columns = derivatives.chunks_exact(count).chain([&residuals[..]]);
                for (out, column) in block.chunks_exact_mut(stride).zip(columns) {
                    out[..height].copy_from_slice(&column[start..start + height]);
                    out[height..].fill(0.0);
                }
                sums.add(context, loss, &mut block, (height, height))?;
            }
            Ok(sums)
        })?;
        Ok(Linearised { cost, accuracy, squared_targets: self.targets.powi(2), ..sums })
    }

    fn sharpen(&mut self) {
        self.differences.is_central = true;
    }
}
