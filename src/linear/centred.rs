//! A design and its targets about their means, with each row times the root of its weight.

use faer::Mat;

use super::scatter::intercept;
use crate::data::design::{Design, Moments, Pass};
use crate::data::table::Stretch;
use crate::error::Result;
use crate::math::vector::{Aligned, dot};
use crate::runtime::{Context, reserve_memory};

pub struct Centred<'a> {
    pub design: &'a Design<'a>,
    pub moments: Moments,
    /// Of the features in the shifted design.
    pub means: Vec<f64>,
    pub roots: Vec<f64>,
    /// Each feature times the first target.
    pub first_correlations: Vec<f64>,
}

fn target_mean(design: &Design, target: usize) -> f64 {
    design.matrix.one
        * design.weights.mean((0..design.n_rows).map(|row| design.target(row, target)))
}

/// From products with the design's columns to those with the centred features.
fn about(means: &[f64], products: &[f64]) -> Vec<f64> {
    products[1..].iter().zip(means).map(|(product, mean)| product - products[0] * mean).collect()
}

impl<'a> Centred<'a> {
    pub fn new(context: &Context, design: &'a Design<'a>) -> Result<Self> {
        let (width, mean) = (design.width(), target_mean(design, 0));
        let pass = Pass { answer_size: 5 * width, ..design.linear_pass(1) };
        let start = || (Moments::new(width), Aligned::zeros(width));
        let (moments, cross) =
            design.sweep(context, pass, start, |sums, values: &mut Vec<f64>, block, shard| {
                shard.add_moments(design.weights.slice(block.clone()), &mut sums.0);
                values.clear();
                values.extend(
                    block.map(|row| design.weights.get(row) * (design.target(row, 0) - mean)),
                );
                shard.accumulate(values, 1, &mut sums.1);
            })?;
        design.check_moments(&moments)?;
        let means: Vec<f64> =
            (1..=design.n_features()).map(|column| moments.mean(column)).collect();
        let roots = (0..design.n_rows).map(|row| design.weights.get(row).sqrt()).collect();
        Ok(Self { design, moments, first_correlations: about(&means, &cross), means, roots })
    }

    pub fn target_mean(&self, target: usize) -> f64 {
        target_mean(self.design, target)
    }

    pub fn target(&self, target: usize) -> Vec<f64> {
        let mean = self.target_mean(target);
        self.roots
            .iter()
            .enumerate()
            .map(|(row, root)| root * (self.design.target(row, target) - mean))
            .collect()
    }

    /// From coefficients of the centred features to those of the design's columns.
    fn uncentred(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut all = vec![0.0; self.design.width()];
        all[0] = -dot(coefficients, &self.means);
        all[1..=coefficients.len()].copy_from_slice(coefficients);
        all
    }

    /// [`Self::correlate`] of [`Self::multiply`], in one pass over the rows.
    pub fn gram_times(&self, context: &Context, coefficients: &[f64]) -> Result<Vec<f64>> {
        let (design, all) = (self.design, self.uncentred(coefficients));
        let start = || Aligned::zeros(design.width());
        let sums =
            design.sweep(context, design.linear_pass(1), start, |sums, raw, block, shard| {
                shard.multiply(&all, 1, raw);
                let weights = design.weights.slice(block).unwrap_or_default();
                raw.iter_mut().zip(weights).for_each(|(it, weight)| *it *= weight);
                shard.accumulate(raw, 1, sums);
            })?;
        Ok(about(&self.means, &sums))
    }

    pub fn multiply(&self, context: &Context, coefficients: &[f64]) -> Result<Vec<f64>> {
        let mut out = self.design.multiply(context, &self.uncentred(coefficients))?;
        out.iter_mut().zip(&self.roots).for_each(|(out, root)| *out *= root);
        Ok(out)
    }

    /// Writes a feature, given the table's values for the design's rows.
    pub fn centre(&self, feature: usize, values: Stretch, out: &mut [f64]) {
        let (shift, mean) = (self.design.matrix.shift[feature], self.means[feature]);
        values.copy_to(out);
        out.iter_mut().zip(&self.roots).for_each(|(it, root)| *it = (*it - shift - mean) * root);
    }

    /// Each feature times `values`.
    pub fn correlate(&self, context: &Context, values: &[f64]) -> Result<Vec<f64>> {
        let weighted: Vec<f64> = values.iter().zip(&self.roots).map(|(a, b)| a * b).collect();
        Ok(about(&self.means, &self.design.accumulate(context, &weighted)?))
    }

    /// The transposed matrix, over `spare` further rows of zeros.
    pub fn transposed(&self, context: &Context, spare: usize) -> Result<Mat<f64>> {
        let (design, p) = (self.design, self.means.len());
        reserve_memory(32.0 * design.n_rows as f64 * p as f64, || {
            format!("Factoring {} by {p} values", design.n_rows)
        })?;
        let mut out = Mat::zeros(p + spare, design.n_rows);
        let (ones, mut values) = (vec![1.0; design.width()], vec![0.0; design.width()]);
        design.matrix.visit(context, (&design.rows(), 0..design.n_rows), 8, |block, shard| {
            for (at, row) in block.enumerate() {
                values.fill(0.0);
                shard.add_row(at, 1.0, &ones, &mut values);
                for ((out, value), mean) in
                    out.col_as_slice_mut(row).iter_mut().zip(&values[1..]).zip(&self.means)
                {
                    *out = self.roots[row] * (value - mean);
                }
            }
            Ok(())
        })?;
        Ok(out)
    }

    /// The intercept, then the coefficients.
    pub fn row(&self, target: usize, coefficients: &[f64]) -> Vec<f64> {
        let means = (&self.means[..], self.target_mean(target));
        [&[intercept(self.design.origin(), target, means, coefficients)], coefficients].concat()
    }
}
