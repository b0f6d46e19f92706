//! A loss of linear predictions, summed over weighted rows, plus a penalty.

use std::ops::Range;

use super::curvature::Hessian;
use super::questions::{Answer, Question, Remote};
use crate::data::design::{Design, Shard, lanes};
use crate::error::Result;
use crate::loss::{Loss, Penalty};
use crate::math::outputs::separate;
use crate::math::simd::sum;
use crate::math::vector;
use crate::math::vector::{add_scaled, dot};
use crate::optim::interior::Kinks;
use crate::optim::smooth::{Detail, Objective};
use crate::runtime::Context;

#[derive(Clone, Copy)]
pub enum RowLoss<'a> {
    Plain(Loss),
    /// max a r - (a - anchor)² / (2 stiffness weight) over the slopes a of a kinked loss: the kink
    /// is rounded off around the anchor.
    Rounded {
        kinks: &'a Kinks,
        anchors: &'a [f64],
        stiffness: f64,
    },
}

/// The weighted derivatives of a block of rows.
#[derive(Default)]
pub struct Derivatives {
    /// Row by row, in lanes.
    pub gradients: Vec<f64>,
    /// One output after another, like the rest.
    pub hessians: Vec<f64>,
    /// Without weights.
    pub plain_gradients: Vec<f64>,
    /// Of a plain loss, without weights.
    pub losses: Vec<f64>,
    raw: Vec<f64>,
    separated: Vec<f64>,
    normalisers: Vec<f64>,
}

impl Derivatives {
    /// Each row's curvature, averaged over the outputs.
    pub fn mean_hessians(&mut self, n_rows: usize) -> &[f64] {
        let (first, others) = self.hessians.split_at_mut(n_rows);
        others.chunks_exact(n_rows).for_each(|other| add_scaled(first, 1.0, other));
        if !others.is_empty() {
            vector::scale(first, n_rows as f64 / (n_rows + others.len()) as f64);
        }
        first
    }
}

#[derive(Clone)]
pub struct Risk<'a> {
    pub design: &'a Design<'a>,
    /// The rows, if the design only outlines them.
    pub remote: Option<&'a dyn Remote>,
    pub loss: RowLoss<'a>,
    /// The weight of β² / 2 for each column.
    pub l2: Vec<f64>,
    /// The weight of |β| for each coefficient, or nothing.
    pub l1: Vec<f64>,
    /// Multiplies the loss.
    pub scale: f64,
}

impl<'a> Risk<'a> {
    pub fn new(design: &'a Design<'a>, loss: RowLoss<'a>, penalty: Penalty) -> Self {
        let on_features = |weight: f64, lanes: usize| {
            let mut weights = vec![0.0; design.width() * lanes];
            weights[lanes..(1 + design.n_features()) * lanes].fill(weight);
            weights
        };
        let mut risk = Self {
            design,
            remote: None,
            loss,
            l2: on_features(penalty.l2, 1),
            l1: Vec::new(),
            scale: 1.0,
        };
        if penalty.l1 > 0.0 {
            risk.l1 = on_features(penalty.l1, risk.lanes());
        }
        risk
    }

    pub fn outputs(&self) -> usize {
        if let RowLoss::Plain(loss) = self.loss { loss.outputs() } else { 1 }
    }

    pub fn lanes(&self) -> usize {
        lanes(self.outputs())
    }

    /// The loss of a block of rows at `x`, whose derivatives go into `out`.
    pub fn differentiate(
        &self,
        (block, shard): (Range<usize>, &dyn Shard),
        x: &[f64],
        out: &mut Derivatives,
    ) -> f64 {
        let (n, outputs, lanes) = (block.len(), self.outputs(), self.lanes());
        shard.multiply(x, outputs, &mut out.raw);
        out.gradients.resize(n * lanes, 0.0);
        out.hessians.resize(n * outputs, 0.0);
        let loss = match self.loss {
            RowLoss::Plain(loss) => loss,
            RowLoss::Rounded { kinks, anchors, stiffness } => {
                let mut sum = 0.0;
                for (at, row) in block.enumerate() {
                    let (residual, rate) = (
                        kinks.targets[row] - out.raw[at],
                        stiffness * self.design.weights.get(row),
                    );
                    let free = anchors[row] + rate * residual;
                    let slope = free.clamp(kinks.low[row], kinks.high[row]);
                    sum += slope * residual - 0.5 * (slope - anchors[row]).powi(2) / rate;
                    // Straight parts keep a little curvature, lest a step have no bound.
                    (out.gradients[at], out.hessians[at]) =
                        (-slope, if slope == free { rate } else { 1e-3 * rate });
                }
                return sum;
            }
        };
        let (targets, weights) =
            (&self.design.targets[block.clone()], self.design.weights.slice(block));
        separate(&out.raw[..n * lanes], lanes, outputs, &mut out.separated);
        let raw: Vec<&[f64]> = out.separated.chunks_exact(n).collect();
        out.losses.resize(n, 0.0);
        out.normalisers.resize(n, 0.0);
        out.plain_gradients.resize(n * outputs, 0.0);
        loss.values(targets, &raw, &mut out.normalisers, &mut out.losses);
        let pairs = out.plain_gradients.chunks_exact_mut(n).zip(out.hessians.chunks_exact_mut(n));
        for (k, (gradients, hessians)) in pairs.enumerate() {
            loss.derivatives(k, targets, raw[k], &out.normalisers, gradients, hessians);
            let rows = out.gradients.chunks_exact_mut(lanes).zip(&*gradients);
            match weights {
                None if lanes == 1 => out.gradients.copy_from_slice(gradients),
                None => rows.for_each(|(row, &gradient)| row[k] = gradient),
                Some(weights) => {
                    rows.zip(weights)
                        .for_each(|((row, gradient), weight)| row[k] = gradient * weight);
                    hessians.iter_mut().zip(weights).for_each(|(it, weight)| *it *= weight);
                }
            }
        }
        weights.map_or_else(|| sum(&out.losses), |weights| dot(weights, &out.losses))
    }

    /// In nanoseconds, as is [`Self::curvature_time`].
    pub fn evaluation_time(&self) -> f64 {
        let row = self.design.linear_pass(self.lanes()).row_cost + 3.0 * self.outputs() as f64;
        self.design.weights.n_rows as f64 * row
    }

    pub fn curvature_time(&self, detail: Detail) -> f64 {
        let (design, outputs) = (self.design, self.outputs());
        let (grams, size) = match detail {
            Detail::Diagonal => return 2.0 * self.evaluation_time(),
            Detail::Block if outputs == 1 || !self.l1.is_empty() => return f64::INFINITY,
            Detail::Block => (1, design.width()),
            Detail::Full => {
                ((outputs * (outputs - 1) / 2).max(1), (1 + design.n_features()) * outputs)
            }
        };
        if size > 5_000 {
            return f64::INFINITY;
        }
        let (n_rows, size) = (design.weights.n_rows as f64, size as f64);
        n_rows * design.gram_pass(grams).row_cost + size * size * (10.0 + 0.015 * size)
    }
}

impl Objective for Risk<'_> {
    type Curvature = Hessian;

    fn evaluate(&self, context: &Context, x: &[f64]) -> Result<(f64, Vec<f64>)> {
        let Answer { value: loss, sums, .. } = self.ask(context, Question::Gradient, x)?;
        let lanes = self.lanes();
        let mut pulls = x.to_vec();
        match lanes {
            1 => pulls.iter_mut().zip(&self.l2).for_each(|(pull, l2)| *pull *= l2),
            _ => pulls
                .chunks_exact_mut(lanes)
                .zip(&self.l2)
                .for_each(|(row, &l2)| vector::scale(row, l2)),
        }
        let value = self.scale * loss + 0.5 * dot(&pulls, x);
        add_scaled(&mut pulls, self.scale, &sums);
        Ok((value, pulls))
    }

    fn curvature(&self, context: &Context, x: &[f64], detail: Detail) -> Result<Hessian> {
        Hessian::new(context, self, x, detail)
    }

    fn curvature_cost(&self, detail: Detail) -> f64 {
        if detail == Detail::Diagonal {
            return 2.0;
        }
        // The allowance gives small problems Newton's method, at no cost that anyone notices.
        let time = self.curvature_time(detail);
        let cost = time / (self.evaluation_time() + 3e5 * (2e6 / time).clamp(0.4, 1.0).powi(2));
        // Remote rows take a pass to fetch, however little is done with them.
        cost + f64::from(self.remote.is_some())
    }

    fn l1(&self) -> &[f64] {
        &self.l1
    }

    fn negligible(&self) -> f64 {
        let total = self.scale * self.design.weights.total;
        match self.loss {
            RowLoss::Plain(Loss::Squared) => {
                1e-12 * dot(&self.design.targets, &self.design.targets)
            }
            RowLoss::Plain(_) => 1e-2 + 1e-6 * total,
            RowLoss::Rounded { kinks, .. } => 1e-3 * total * kinks.scale,
        }
    }
}
