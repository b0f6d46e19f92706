//! The Hessian of a [`Risk`], in as much detail as the optimiser pays for.

use faer::MatRef;

use super::objective::Risk;
use super::questions::{Answer, Question, class_pairs};
use crate::data::design;

use crate::error::Result;
use crate::loss::Penalty;
use crate::math::dense::{DampedInverse, mirror};

use crate::math::vector::{add_scaled, dot, reciprocal, scale};
use crate::optim::Limits;
use crate::optim::coordinate::{Descent, GramQuadratic, Terms};
use crate::optim::smooth::{Curvature, Detail, Point};
use crate::runtime::{Context, reserve_memory};

pub enum Hessian {
    /// The diagonal after the columns are centred, which parts them from the intercept.
    Diagonal { means: Vec<f64>, inverse: Vec<f64> },
    /// The mean of the outputs' own blocks.
    Block(DampedInverse),
    /// Over the coefficients without their padding: output `k` of column `j` is `j · outputs + k`.
    Full { matrix: Vec<f64>, size: usize, outputs: usize, inverse: DampedInverse },
}

impl Hessian {
    pub fn new(context: &Context, risk: &Risk, x: &[f64], detail: Detail) -> Result<Self> {
        match detail {
            Detail::Diagonal => Self::diagonal(context, risk, x),
            Detail::Block => Self::block(context, risk, x),
            Detail::Full => Self::full(context, risk, x),
        }
    }

    fn diagonal(context: &Context, risk: &Risk, x: &[f64]) -> Result<Self> {
        let (design, width) = (risk.design, risk.design.width());
        let Answer { value: total, moments, .. } = risk.ask(context, Question::Diagonal, x)?;
        // A column whose rows have no curvature left would take steps without bound.
        let usual = risk.scale * total.max(1e-9) / design.weights.total;
        let least = |j: usize| 0.1 * usual * moments.reach(j).powi(2);
        let inverse =
            (0..width).map(|j| reciprocal(risk.scale * moments.spread(j) + least(j) + risk.l2[j]));
        Ok(Self::Diagonal {
            means: (0..width).map(|j| moments.mean(j)).collect(),
            inverse: inverse.collect(),
        })
    }

    fn block(context: &Context, risk: &Risk, x: &[f64]) -> Result<Self> {
        let (width, mut gram) = (risk.design.width(), risk.ask(context, Question::Block, x)?.sums);
        scale(&mut gram, risk.scale);
        risk.l2.iter().enumerate().for_each(|(j, l2)| gram[j * width + j] += l2);
        mirror(&mut gram, width);
        Ok(Self::Block(DampedInverse::new(
            context,
            MatRef::from_column_major_slice(&gram, width, width),
        )?))
    }

    fn full(context: &Context, risk: &Risk, x: &[f64]) -> Result<Self> {
        let (design, width, outputs) = (risk.design, risk.design.width(), risk.outputs());
        let columns = 1 + design.n_features();
        let size = columns * outputs;
        reserve_memory(32.0 * (size as f64).powi(2), || {
            format!("Newton's method on {size} coefficients")
        })?;
        let grams = risk.ask(context, Question::Full, x)?.sums;
        let mut matrix = vec![0.0; size * size];
        let mut add = |gram: &[f64], (k, l): (usize, usize), sign: f64| {
            for i in 0..columns {
                for j in 0..=i {
                    matrix[(i * outputs + k) * size + j * outputs + l] +=
                        sign * risk.scale * gram[i * width + j];
                }
            }
        };
        if outputs == 1 {
            add(&grams, (0, 0), 1.0);
        }
        for ((k, l), gram) in class_pairs(outputs).zip(grams.chunks_exact(width * width)) {
            for (block, sign) in [((k, k), 1.0), ((l, l), 1.0), ((k, l), -1.0), ((l, k), -1.0)] {
                add(gram, block, sign);
            }
        }
        // Proximal steps need a little damping of their own, since the softmax's matrix is singular.
        let damping = if risk.l1.is_empty() { 1.0 } else { 1.0 + 1e-9 };
        for (at, entry) in matrix.iter_mut().step_by(size + 1).enumerate() {
            *entry = *entry * damping + risk.l2[at / outputs];
        }
        mirror(&mut matrix, size);
        let mut anchored = MatRef::from_column_major_slice(&matrix, size, size).to_owned();
        // Moving all classes together changes no probability. Without curvature of its own, that
        // direction would turn the gradient's rounding into huge steps.
        for first in (0..size).step_by(outputs).filter(|_| outputs > 1) {
            let mut own = anchored.as_mut().submatrix_mut(first, first, outputs, outputs);
            let stiffness =
                own.as_ref().diagonal().column_vector().sum() / (outputs * outputs) as f64;
            (0..outputs * outputs).for_each(|at| own[(at % outputs, at / outputs)] += stiffness);
        }
        let inverse = DampedInverse::new(context, anchored.as_ref())?;
        Ok(Self::Full { matrix, size, outputs, inverse })
    }
}

/// Where each coefficient of a full Hessian stands among the padded ones.
fn places(size: usize, outputs: usize) -> impl Iterator<Item = usize> + Clone {
    let lanes = design::lanes(outputs);
    (0..size).map(move |at| at / outputs * lanes + at % outputs)
}

impl Curvature for Hessian {
    fn detail(&self) -> Detail {
        match self {
            Self::Diagonal { .. } => Detail::Diagonal,
            Self::Block(_) => Detail::Block,
            Self::Full { .. } => Detail::Full,
        }
    }

    fn solve(&self, values: &mut [f64]) {
        match self {
            Self::Diagonal { means, inverse } if values.len() == means.len() => {
                add_scaled(values, -values[0], means);
                values.iter_mut().zip(inverse).for_each(|(value, inverse)| *value *= inverse);
                values[0] -= dot(means, values);
            }
            Self::Diagonal { means, inverse } => {
                let lanes = values.len() / means.len();
                let (first, rest) = values.split_at_mut(lanes);
                let pulls = first.to_vec();
                scale(first, inverse[0]);
                for ((row, mean), inverse) in
                    rest.chunks_exact_mut(lanes).zip(&means[1..]).zip(&inverse[1..])
                {
                    for ((value, first), pull) in row.iter_mut().zip(&mut *first).zip(&pulls) {
                        *value = (*value - mean * pull) * inverse;
                        *first -= mean * *value;
                    }
                }
            }
            Self::Block(inverse) => inverse.solve(values),
            Self::Full { size, outputs, inverse, .. } => {
                let mut own: Vec<f64> = places(*size, *outputs).map(|at| values[at]).collect();
                inverse.solve(&mut own);
                places(*size, *outputs).zip(own).for_each(|(at, value)| values[at] = value);
            }
        }
    }

    fn proximal_step(&self, context: &Context, at: &Point, l1: &[f64]) -> Result<Vec<f64>> {
        let Self::Full { matrix, size, outputs, .. } = self else {
            unreachable!("it needs full detail")
        };
        let own = |values: &[f64]| places(*size, *outputs).map(|it| values[it]).collect::<Vec<_>>();
        let mut correlations = own(&at.gradient);
        scale(&mut correlations, -1.0);
        let (target_squares, factors) = (2.0 * at.value, own(l1));
        let mut quadratic =
            GramQuadratic { gram: matrix, correlations, residual_squares: target_squares };
        let terms = Terms {
            penalty: Penalty::elastic(1.0, 1.0),
            factors: (&factors, &factors),
            positive: false,
            target_squares,
        };
        let (mut descent, all): (_, Vec<usize>) = (Descent::new(own(&at.x)), (0..*size).collect());
        descent.solve(context, &mut quadratic, &all, &terms, Limits::new(1e-10, 200))?;
        let mut step = vec![0.0; at.x.len()];
        places(*size, *outputs)
            .zip(descent.coefficients)
            .for_each(|(it, new)| step[it] = new - at.x[it]);
        Ok(step)
    }
}
