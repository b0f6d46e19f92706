//! Newton's equations, factored by the design's columns or by its rows.

use faer::MatRef;

use crate::data::design::Design;
use crate::error::Result;
use crate::math::dense::DampedInverse;
use crate::math::vector::{add_scaled, reciprocal};
use crate::runtime::{Context, reserve_memory};

/// Which of the design's sides the factored matrix has.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Columns,
    /// Only with a penalty.
    Rows,
}

pub enum Factored {
    /// XᵀWX + D, where D is what the penalty and the unit rows add.
    Columns(DampedInverse),
    /// W⁻¹ + X D⁻¹ Xᵀ without the intercept; then D⁻¹, and the solution for the intercept's column.
    Rows(DampedInverse, Vec<f64>, Vec<f64>),
}

/// The changes of the coefficients, of each row's fit, and of each row's slope.
pub type Step = (Vec<f64>, Vec<f64>, Vec<f64>);

/// The design's rows, then a unit row for each column with an L1 term.
pub struct Stack<'a> {
    pub context: &'a Context<'a>,
    pub design: &'a Design<'a>,
    pub units: Vec<usize>,
    pub l2: Vec<f64>,
}

impl Stack<'_> {
    pub fn multiply(&self, x: &[f64]) -> Result<Vec<f64>> {
        let mut out = self.design.multiply(self.context, x)?;
        out.extend(self.units.iter().map(|&column| x[column]));
        Ok(out)
    }

    /// Xᵀ `values` - Λ `x`.
    fn imbalance(&self, values: &[f64], x: &[f64]) -> Result<Vec<f64>> {
        let (own, further) = values.split_at(self.design.n_rows);
        let mut out = self.design.accumulate(self.context, own)?.to_vec();
        self.units.iter().zip(further).for_each(|(&column, value)| out[column] += value);
        out.iter_mut().zip(&self.l2).zip(x).for_each(|((out, l2), x)| *out -= l2 * x);
        Ok(out)
    }

    pub fn factor(&self, side: Side, weights: &[f64]) -> Result<Factored> {
        let (context, n) = (self.context, self.design.n_rows);
        let ((own, further), width) = (weights.split_at(n), self.l2.len());
        let mut diagonal = self.l2.clone();
        self.units.iter().zip(further).for_each(|(&j, weight)| diagonal[j] += weight);
        if side == Side::Columns {
            let mut gram = self.design.gram(context, own)?;
            diagonal.iter().enumerate().for_each(|(j, it)| gram[j * width + j] += it);
            let gram = MatRef::from_column_major_slice(&gram, width, width);
            return DampedInverse::new(context, gram).map(Factored::Columns);
        }
        reserve_memory(48.0 * (n as f64).powi(2), || format!("Factoring {n} rows"))?;
        let freedoms: Vec<f64> = diagonal.into_iter().map(reciprocal).collect();
        let (mut products, stride) = self.design.weighted_row_products(context, &freedoms[1..])?;
        own.iter().enumerate().for_each(|(i, weight)| products[i * stride + i] += 1.0 / weight);
        let products = MatRef::from_column_major_slice_with_stride(&products, n, n, stride);
        let (inverse, mut ones) =
            (DampedInverse::new(context, products)?, vec![self.design.matrix.one; n]);
        inverse.solve(&mut ones);
        Ok(Factored::Rows(inverse, freedoms, ones))
    }

    /// Balances the slopes, each of which changes by its pull less its weight times its fit's change.
    pub fn step(
        &self,
        factored: &Factored,
        (slopes, x): (&[f64], &[f64]),
        (pulls, weights): (&[f64], &[f64]),
    ) -> Result<Step> {
        let (n, mut pulled) = (self.design.n_rows, slopes.to_vec());
        let rises = |moved: &[f64]| -> Vec<f64> {
            pulls
                .iter()
                .zip(weights)
                .zip(moved)
                .map(|((pull, weight), it)| pull - weight * it)
                .collect()
        };
        let (inverse, freedoms, ones) = match factored {
            Factored::Columns(inverse) => {
                add_scaled(&mut pulled, 1.0, pulls);
                let mut step = self.imbalance(&pulled, x)?;
                inverse.solve(&mut step);
                let moved = self.multiply(&step)?;
                let rise = rises(&moved);
                return Ok((step, moved, rise));
            }
            Factored::Rows(inverse, freedoms, ones) => (inverse, freedoms, ones),
        };
        add_scaled(&mut pulled[n..], 1.0, &pulls[n..]);
        let mut step = self.imbalance(&pulled, x)?;
        let (mut excess, mut own) = (step[0], vec![0.0; n]);
        step.iter_mut().zip(freedoms).for_each(|(it, freedom)| *it *= freedom);
        // The rows' changes are solved for directly, and a second round mends the first's rounding.
        for _ in 0..2 {
            let moved = self.design.multiply(self.context, &step)?;
            let mut change: Vec<f64> =
                (0..n).map(|i| (pulls[i] - own[i]) / weights[i] - moved[i]).collect();
            inverse.solve(&mut change);
            let level = (change.iter().sum::<f64>() + excess) * reciprocal(ones.iter().sum());
            add_scaled(&mut change, -level, ones);
            add_scaled(&mut own, 1.0, &change);
            let sums = self.design.accumulate(self.context, &change)?;
            step.iter_mut()
                .zip(freedoms)
                .zip(sums.iter())
                .for_each(|((it, freedom), sum)| *it += freedom * sum);
            (step[0], excess) = (step[0] + level, excess + sums[0]);
        }
        let moved = self.multiply(&step)?;
        let mut rise = rises(&moved);
        rise[..n].copy_from_slice(&own);
        Ok((step, moved, rise))
    }
}
