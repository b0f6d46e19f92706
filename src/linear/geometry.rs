//! Weights that are a sum of centred, scaled rows, for methods that learn one row at a time.

use crate::data::design::{Design, Shard};
use crate::error::Result;
use crate::math::vector::{Aligned, add_scaled, dot};
use crate::runtime::Context;

/// One output's weights, as `sums - count · centres / units`, so that an update by a sparse row
/// stays sparse although the columns are centred.
#[derive(Clone)]
pub struct Weights {
    sums: Aligned,
    count: f64,
    /// `sums · centres`.
    at_centre: f64,
}

pub struct Geometry {
    centres: Vec<f64>,
    /// The reciprocal of each column's squared unit.
    scales: Vec<f64>,
    /// `centres · scales`, item by item.
    pulls: Vec<f64>,
    /// `pulls · centres`.
    centre_square: f64,
}

impl Geometry {
    pub fn new(centres: Vec<f64>, scales: Vec<f64>) -> Self {
        let pulls: Vec<f64> = centres.iter().zip(&scales).map(|(a, b)| a * b).collect();
        Self { centre_square: dot(&pulls, &centres), centres, scales, pulls }
    }

    /// Each row times the `pulls`.
    pub fn overlaps(&self, context: &Context, design: &Design) -> Result<Vec<f64>> {
        design.multiply(context, &self.pulls)
    }

    /// A row's scaled square about the centres, from that about zero.
    pub fn centred_square(&self, square: f64, overlap: f64) -> f64 {
        square - 2.0 * overlap + self.centre_square
    }

    /// From coefficients of the shifted design.
    pub fn weights(&self, coefficients: Vec<f64>) -> Weights {
        let mut sums = Aligned::zeros(coefficients.len());
        sums.copy_from_slice(&coefficients);
        let at_centre = dot(&sums, &self.centres);
        sums[0] += at_centre;
        Weights { sums, count: 0.0, at_centre }
    }

    pub fn coefficients(&self, weights: &Weights) -> Vec<f64> {
        let mut out = weights.sums.to_vec();
        add_scaled(&mut out, -weights.count, &self.pulls);
        out[0] -= dot(&out, &self.centres);
        out
    }
}

impl Weights {
    /// Adds to the intercept.
    pub fn raise(&mut self, step: f64) {
        self.sums[0] += step;
    }
    /// `overlap` is the row times the geometry's `pulls`.
    pub fn score(&self, shard: &dyn Shard, row: usize, overlap: f64, geometry: &Geometry) -> f64 {
        shard.dot_row(row, &self.sums)
            - self.at_centre
            - self.count * (overlap - geometry.centre_square)
    }

    pub fn add(
        &mut self,
        shard: &dyn Shard,
        row: usize,
        overlap: f64,
        geometry: &Geometry,
        step: f64,
    ) {
        shard.add_row(row, step, &geometry.scales, &mut self.sums);
        self.count += step;
        self.at_centre += step * overlap;
    }
}
