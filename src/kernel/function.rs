//! Kernels, as functions of tiles of products.

use std::f64::consts::LOG2_E;
use std::ops::Deref;

use fearless_simd::{f64x8, prelude::*};
use serde::{Deserialize, Serialize};

use crate::data::design::Design;
use crate::data::points::Points;
use crate::data::samples::Samples;
use crate::data::table::LARGEST;
use crate::data::table::Rows;
use crate::data::tiles::{Probes, Tile, product_cost};
use crate::error::{Result, ensure};
use crate::math::elementary::{exp, fused_exp2};
use crate::math::simd::vectorized;
use crate::math::vector::LANES;
use crate::runtime::Context;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kernel {
    Linear,
    Polynomial {
        gamma: f64,
        coef0: f64,
        degree: u32,
    },
    Rbf {
        gamma: f64,
    },
    Sigmoid {
        gamma: f64,
        coef0: f64,
    },
    /// A row holds its kernel with every training row, which a unit vector picks out.
    Precomputed,
}

/// The weighted variance of all the table's values together.
pub fn variance(context: &Context, samples: &Samples) -> Result<f64> {
    let design = Design::new(samples, true);
    let (moments, count) = (design.moments(context)?, design.n_features() as f64);
    let means: Vec<f64> = (1..)
        .zip(&design.matrix.shift)
        .map(|(j, shift)| (shift - design.matrix.shift[0]) + moments.mean(j))
        .collect();
    let mean = means.iter().sum::<f64>() / count;
    let each = (1..)
        .zip(&means)
        .map(|(j, it)| moments.spread(j) / design.weights.total + (it - mean).powi(2));
    Ok(each.sum::<f64>() / count)
}

impl Kernel {
    /// What to take from every row. With coefficients that sum to zero, a linear kernel allows that too.
    pub fn centre(self, points: &Points) -> Vec<f64> {
        if matches!(self, Self::Linear | Self::Rbf { .. }) { points.centre() } else { Vec::new() }
    }

    /// Nanoseconds for one value.
    pub fn cost(self, points: &Points) -> f64 {
        product_cost(points) + 0.4
    }

    /// Fails if values among these points would overflow.
    pub fn check(self, points: &Points) -> Result<()> {
        if let Self::Polynomial { gamma, coef0, degree } = self {
            let longest = points.squares().iter().copied().fold(0.0, f64::max);
            let is_finite = (gamma * longest + coef0.abs()).powf(f64::from(degree)) < LARGEST;
            ensure!(
                is_finite,
                Invalid,
                "The polynomial kernel overflows. Rescale X, or lower gamma or degree."
            );
        }
        Ok(())
    }

    /// Visits the kernel between some rows of `points` and the probes.
    pub fn tiles(
        self,
        context: &Context,
        (points, rows): (&Points, &Rows),
        probes: &Probes<impl Deref<Target = Points>>,
        mut visit: impl FnMut(Tile),
    ) -> Result<()> {
        let (squares, longest) =
            (points.squares(), probes.squares.iter().copied().fold(0.0, f64::max));
        probes.products(context, points, rows, |mut tile| {
            let lanes = tile.probes.clone();
            vectorized!(simd => match self {
                Self::Linear | Self::Precomputed => {}
                Self::Polynomial { gamma, coef0, degree } => {
                    for values in tile.values.as_chunks_mut::<LANES>().0 {
                        let (mut power, mut rest) = (*values, degree);
                        power.iter_mut().for_each(|it| *it = gamma * *it + coef0);
                        *values = [1.0; LANES];
                        while rest > 0 {
                            for (value, power) in values.iter_mut().zip(&mut power) {
                                *value *= if rest & 1 == 1 { *power } else { 1.0 };
                                *power *= *power;
                            }
                            rest >>= 1;
                        }
                    }
                }
                Self::Sigmoid { gamma, coef0 } => {
                    for value in tile.values.iter_mut() {
                        *value = 1.0 - 2.0 / (exp((2.0 * (gamma * *value + coef0)).min(50.0)) + 1.0);
                    }
                }
                Self::Rbf { gamma } => {
                    for (at, values) in tile.each() {
                        let (own, theirs) = (squares[rows.get(at)], &probes.squares[lanes.start..]);
                        for (value, theirs) in values.iter_mut().zip(theirs) {
                            *value = (own + theirs) - 2.0 * *value;
                        }
                        if gamma * (own + longest) > FAR {
                            for ((value, theirs), probe) in values.iter_mut().zip(theirs).zip(lanes.clone()) {
                                let size = gamma * (own + theirs);
                                if size > FAR && gamma * *value < 40.0 + 1e-12 * size {
                                    *value = points.get(rows.get(at)).squared_distance(probes.get(probe));
                                }
                            }
                        }
                    }
                    let rate = (-gamma * LOG2_E).max(f64::MIN);
                    for values in tile.values.as_chunks_mut::<LANES>().0 {
                        // Any lower, and products with coefficients would be subnormal, and slow.
                        let power = (f64x8::from_slice(simd, values) * rate).max(-430.0).min(0.0);
                        fused_exp2(simd, power).store_slice(values);
                    }
                }
            });
            visit(tile);
        })
    }

    /// Writes the whole matrix, in rows of `stride`.
    pub fn fill(
        self,
        context: &Context,
        (points, rows): (&Points, &Rows),
        probes: &Probes<&Points>,
        stride: usize,
        out: &mut [f64],
    ) -> Result<()> {
        let cost = self.cost(points) * (rows.count() * probes.count()) as f64;
        let step = (rows.count() / 4).next_multiple_of(LANES).clamp(16, 64);
        context.map(out.chunks_mut(step * stride).enumerate(), cost as usize, |(part, out)| {
            let rows = rows.slice(part * step..part * step + out.len() / stride);
            self.tiles(context, (points, &rows), probes, |mut tile| {
                let lanes = tile.probes.clone();
                for (at, values) in tile.each() {
                    out[at * stride..][lanes.clone()].copy_from_slice(&values[..lanes.len()]);
                }
            })
        })?;
        Ok(())
    }
}

/// From this γ (‖x‖² + ‖y‖²), a distance made of products loses too many digits, and a value that
/// matters is made of differences instead.
const FAR: f64 = 1e5;
