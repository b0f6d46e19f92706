//! Sums of products of the columns and targets: all that least squares needs to know of the rows.

use serde::{Deserialize, Serialize};

use crate::data::design::{Design, Origin, lanes};
use crate::data::shard::Merge;
use crate::error::Result;
use crate::math::dense::mirror;
use crate::math::vector::{Aligned, add_scaled, dot, reciprocal};
use crate::runtime::{Context, zeroed};

/// Weighted sums over the rows of a design, which merge.
#[derive(Clone)]
pub struct Sums {
    /// The lower triangle of XᵀX.
    gram: Aligned,
    /// XᵀY.
    cross: Aligned,
    target_squares: Vec<f64>,
    weight: f64,
}

impl Merge for Sums {
    fn merge(&mut self, other: Self) {
        self.gram.merge(other.gram);
        self.cross.merge(other.cross);
        self.target_squares.merge(other.target_squares);
        self.weight += other.weight;
    }
}

impl Sums {
    pub fn new(context: &Context, design: &Design) -> Result<Self> {
        let (width, n_targets, lanes) = (design.width(), design.n_targets, lanes(design.n_targets));
        let start = || Self {
            gram: Aligned::zeros(width * width),
            cross: Aligned::zeros(width * lanes),
            target_squares: vec![0.0; n_targets],
            weight: 0.0,
        };
        let pass = design.gram_pass(1);
        let mut sums =
            design.sweep(context, pass, start, |sums, values: &mut Vec<f64>, block, shard| {
                let weights = design.weights.slice(block.clone());
                shard.add_gram(weights, &mut sums.gram);
                values.resize(block.len() * lanes, 0.0);
                for (k, squares) in sums.target_squares.iter_mut().enumerate() {
                    let mut sum = 0.0;
                    for (at, row) in block.clone().enumerate() {
                        let target = design.target(row, k);
                        values[at * lanes + k] =
                            weights.map_or(target, |weights| weights[at] * target);
                        sum += values[at * lanes + k] * target;
                    }
                    *squares += sum;
                }
                shard.accumulate(values, n_targets, &mut sums.cross);
            })?;
        sums.weight = design.weights.total;
        Ok(sums)
    }

    /// Fails if a column of the design that these are the sums of cannot be used.
    pub fn check(&self, design: &Design) -> Result<()> {
        design.check(|column| Some(self.gram[column * (design.width() + 1)]))
    }

    pub fn centred(&self, design: &Design) -> Scatter {
        let (p, n_targets, width) = (design.n_features(), design.n_targets, design.width());
        let (lanes, per_weight) = (lanes(n_targets), reciprocal(self.gram[0]));
        let sums: Vec<f64> = (1..=p).map(|column| self.gram[column * width]).collect();
        let means: Vec<f64> = sums.iter().map(|sum| sum * per_weight).collect();
        let target_means: Vec<f64> =
            self.cross[..n_targets].iter().map(|it| it * per_weight).collect();
        let (mut gram, mut norms) = (zeroed::<f64>(p * p), Vec::with_capacity(p));
        for (i, out) in gram.chunks_exact_mut(p).enumerate() {
            let row = &self.gram[(1 + i) * width + 1..][..=i];
            for ((out, product), sum) in out.iter_mut().zip(row).zip(&sums) {
                *out = product - means[i] * sum;
            }
            norms.push(row[i].sqrt());
            // A column that is constant in these rows may have been shifted by another value.
            out[i] = if out[i] > 1e-13 * row[i] { out[i] } else { 0.0 };
        }
        mirror(&mut gram, p);
        let cross = |at: usize| {
            let (k, j) = (at / p, at % p);
            self.cross[(1 + j) * lanes + k] - means[j] * self.cross[k]
        };
        let squares =
            |k: usize| (self.target_squares[k] - target_means[k] * self.cross[k]).max(0.0);
        Scatter {
            weight: self.weight,
            cross: (0..n_targets * p).map(cross).collect(),
            target_squares: (0..n_targets).map(squares).collect(),
            means,
            target_means,
            norms,
            gram,
        }
    }
}

/// [`Sums`] about the means, if there is an intercept. The means are those of the shifted design.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scatter {
    pub weight: f64,
    #[serde(with = "crate::storage::packed")]
    pub means: Vec<f64>,
    pub target_means: Vec<f64>,
    /// Each column's length before centring, to which its rounding is proportional.
    #[serde(with = "crate::storage::packed")]
    pub norms: Vec<f64>,
    /// XᵀX.
    #[serde(with = "crate::storage::packed")]
    pub gram: Vec<f64>,
    /// Xᵀy for one target after another.
    #[serde(with = "crate::storage::packed")]
    pub cross: Vec<f64>,
    pub target_squares: Vec<f64>,
}

impl Scatter {
    pub fn new(context: &Context, design: &Design) -> Result<Self> {
        let sums = Sums::new(context, design)?;
        sums.check(design)?;
        Ok(sums.centred(design))
    }

    pub fn cross(&self, target: usize) -> &[f64] {
        &self.cross[target * self.means.len()..][..self.means.len()]
    }

    /// Xᵀr and rᵀr, for the residual r of one target.
    pub fn residual(&self, target: usize, coefficients: &[f64]) -> (Vec<f64>, f64) {
        let (cross, p) = (self.cross(target), self.means.len());
        let mut correlations = cross.to_vec();
        for (row, &value) in self.gram.chunks_exact(p).zip(coefficients).filter(|it| *it.1 != 0.0) {
            add_scaled(&mut correlations, -value, row);
        }
        let explained = dot(coefficients, cross) + dot(coefficients, &correlations);
        (correlations, (self.target_squares[target] - explained).max(0.0))
    }
}

/// The intercept that puts the fit through the means of the shifted design.
pub fn intercept(
    origin: Origin,
    target: usize,
    (means, target_mean): (&[f64], f64),
    coefficients: &[f64],
) -> f64 {
    (origin.targets[target] - dot(origin.columns, coefficients))
        + (target_mean - dot(means, coefficients))
}
