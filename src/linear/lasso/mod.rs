//! The lasso and the elastic net: the mean of r² / 2 plus a penalty, along a path of penalties.

mod columns;
mod cross_validation;
pub mod stability;
mod working_set;

pub use cross_validation::{Fold, Search, Tuned, cross_validate};

use super::centred::Centred;
use super::scatter::{Scatter, intercept};
use crate::data::design::{Design, Origin};
use crate::error::Result;
use crate::loss::Penalty;
use crate::math::vector::{add_scaled, dot};
use crate::optim::coordinate::{Descent, GramQuadratic, Terms};
use crate::optim::{Limits, Outcome};
use crate::runtime::Context;

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    /// Multiplies each feature's L1 term, and its L2 term.
    pub factors: (&'a [f64], &'a [f64]),
    pub positive: bool,
    /// For each penalty. What it reports is progress along the path.
    pub limits: Limits,
    /// How many penalties the reports count, if the path is a part of a longer one.
    pub whole: Option<usize>,
}

impl Settings<'_> {
    fn terms(&self, penalty: Penalty, target_squares: f64) -> Terms<'_> {
        Terms { penalty, factors: self.factors, positive: self.positive, target_squares }
    }

    fn begin(&self, context: &Context, done: usize, total: usize) -> Result<()> {
        let whole = self.whole.unwrap_or(total);
        Limits { max_iterations: whole, ..self.limits }
            .begin(context, (done + 1) * whole / total - 1)
    }
}

/// The answer for one penalty.
#[derive(Clone, Default)]
pub struct Solution {
    /// The features whose coefficients are not zero, with those.
    pub active: Vec<(usize, f64)>,
    pub gap: f64,
    pub outcome: Outcome,
}

impl Solution {
    fn new(descent: &Descent, candidates: &[usize], weight: f64, outcome: Outcome) -> Self {
        let all = candidates.iter().map(|&j| (j, descent.coefficients[j]));
        Self { active: all.filter(|it| it.1 != 0.0).collect(), gap: descent.gap / weight, outcome }
    }

    pub fn coefficients(&self, n_features: usize) -> Vec<f64> {
        let mut all = vec![0.0; n_features];
        self.active.iter().for_each(|&(j, value)| all[j] = value);
        all
    }
}

/// The rows, in the form that is cheaper to descend on.
pub enum Problem<'a> {
    /// All products of the columns, from one pass.
    Summed(Scatter),
    /// The columns that matter are fetched as they turn up.
    Rows(Centred<'a>),
}

fn is_summed(design: &Design) -> bool {
    let p = design.n_features();
    // A step on a sparse column should cost more than one on a row of the Gram matrix.
    let is_full = 4 * design.n_rows * design.matrix.row_size() >= p * p;
    let is_narrow = if design.matrix.is_sparse() { p <= 1_000 && is_full } else { p <= 3_000 };
    p <= 100 || (p <= design.n_rows && is_narrow)
}

impl<'a> Problem<'a> {
    pub fn new(context: &Context, design: &'a Design<'a>) -> Result<Self> {
        match is_summed(design) {
            true => Scatter::new(context, design).map(Self::Summed),
            false => Centred::new(context, design).map(Self::Rows),
        }
    }

    pub fn weight(&self) -> f64 {
        match self {
            Self::Summed(scatter) => scatter.weight,
            Self::Rows(centred) => centred.design.weights.total,
        }
    }

    /// Each feature's sum of squares about its mean.
    fn spreads(&self) -> Vec<f64> {
        match self {
            Self::Summed(scatter) => {
                scatter.gram.iter().copied().step_by(scatter.means.len() + 1).collect()
            }
            Self::Rows(centred) => {
                (1..=centred.means.len()).map(|it| centred.moments.spread(it)).collect()
            }
        }
    }

    /// Xᵀr and rᵀr.
    fn residual(
        &self,
        context: &Context,
        target: usize,
        coefficients: &[f64],
    ) -> Result<(Vec<f64>, f64)> {
        match self {
            Self::Summed(scatter) => Ok(scatter.residual(target, coefficients)),
            Self::Rows(centred) => {
                let mut residual = centred.target(target);
                if coefficients.iter().any(|&it| it != 0.0) {
                    add_scaled(&mut residual, -1.0, &centred.multiply(context, coefficients)?);
                } else if target == 0 {
                    return Ok((centred.first_correlations.clone(), dot(&residual, &residual)));
                }
                Ok((centred.correlate(context, &residual)?, dot(&residual, &residual)))
            }
        }
    }

    /// The intercept, then the coefficients.
    pub fn row(&self, origin: Origin, target: usize, solution: &Solution) -> Vec<f64> {
        let coefficients = solution.coefficients(origin.columns.len());
        match self {
            Self::Rows(centred) => centred.row(target, &coefficients),
            Self::Summed(scatter) => {
                let means = (&scatter.means[..], scatter.target_means[target]);
                [&[intercept(origin, target, means, &coefficients)], &coefficients[..]].concat()
            }
        }
    }

    /// The least weight of the L1 term at which every penalised coefficient is zero.
    pub fn largest_penalty(&self, context: &Context, settings: &Settings) -> Result<f64> {
        let (p, mut free) = (settings.factors.0.len(), Solution::default());
        if settings.factors.0.contains(&0.0) {
            let quiet = Settings { limits: settings.limits.quiet(), ..*settings };
            free = self
                .path(context, 0, &[Penalty::elastic(1e290, 1.0)], &quiet, None)?
                .swap_remove(0);
        }
        let correlations = self.residual(context, 0, &free.coefficients(p))?.0;
        let terms = settings.terms(Penalty::default(), 0.0);
        let pulls = correlations.into_iter().zip(settings.factors.0).filter(|it| *it.1 > 0.0);
        let largest = pulls.map(|(it, factor)| terms.pull(it) / factor).fold(0.0, f64::max);
        // The margin outlasts the rounding on the way back to a correlation.
        Ok(largest / self.weight() * (1.0 + 1e-14))
    }

    /// [`Self::path`] for a caller with no other work to share. Descent on sparse columns is
    /// serial, so a long path is solved as two, each of every other penalty. One thread does so
    /// too, for the same bits.
    pub fn shared_path(
        &self,
        context: &Context,
        target: usize,
        penalties: &[Penalty],
        settings: &Settings,
        start: Option<&[f64]>,
    ) -> Result<Vec<Solution>> {
        let is_sparse = matches!(self, Self::Rows(it) if it.design.matrix.is_sparse());
        if !is_sparse || penalties.len() < 8 {
            return self.path(context, target, penalties, settings, start);
        }
        let strands = context.map(0..2, usize::MAX / 2, |first| {
            let own: Vec<Penalty> = penalties[first..].iter().copied().step_by(2).collect();
            let limits = if first == 0 { settings.limits } else { settings.limits.quiet() };
            self.path(
                context,
                target,
                &own,
                &Settings { limits, whole: Some(penalties.len()), ..*settings },
                start,
            )
        })?;
        Ok((0..penalties.len()).map(|at| strands[at % 2][at / 2].clone()).collect())
    }

    /// Solves for each penalty in turn, each from the answer before, and the first from `start`.
    pub fn path(
        &self,
        context: &Context,
        target: usize,
        penalties: &[Penalty],
        settings: &Settings,
        start: Option<&[f64]>,
    ) -> Result<Vec<Solution>> {
        let (p, weight) = (settings.factors.0.len(), self.weight());
        let penalties: Vec<Penalty> = penalties.iter().map(|it| it.times(weight)).collect();
        let allowed = |(&value, spread): (&f64, f64)| {
            if spread == 0.0 || (settings.positive && value < 0.0) { 0.0 } else { value }
        };
        let start = start
            .map_or(vec![0.0; p], |start| start.iter().zip(self.spreads()).map(allowed).collect());
        let (correlations, residual_squares) = self.residual(context, target, &start)?;
        let scatter = match self {
            Self::Summed(scatter) => scatter,
            Self::Rows(centred) => {
                return working_set::path(
                    context,
                    (centred, target),
                    &penalties,
                    settings,
                    (&start, correlations),
                );
            }
        };
        let mut quadratic = GramQuadratic { gram: &scatter.gram, correlations, residual_squares };
        let (mut descent, all): (_, Vec<usize>) = (Descent::new(start), (0..p).collect());
        let solve = |(done, &penalty)| {
            settings.begin(context, done, penalties.len())?;
            let terms = settings.terms(penalty, scatter.target_squares[target]);
            let outcome =
                descent.solve(context, &mut quadratic, &all, &terms, settings.limits.quiet())?;
            Ok(Solution::new(&descent, &all, weight, outcome))
        };
        penalties.iter().enumerate().map(solve).collect()
    }
}

/// Which strengths of penalty to try.
pub enum Grid {
    /// From the largest down.
    Given(Vec<f64>),
    /// Evenly spaced in the logarithm, from where all is zero down to `ratio` times that.
    Spaced { count: usize, ratio: f64 },
}

impl Grid {
    /// The strengths for each share of the L1 term.
    pub fn alphas(
        &self,
        context: &Context,
        problem: &Problem,
        settings: &Settings,
        l1_ratios: &[f64],
    ) -> Result<Vec<Vec<f64>>> {
        let (count, ratio) = match self {
            Self::Given(alphas) => return Ok(vec![alphas.clone(); l1_ratios.len()]),
            &Self::Spaced { count, ratio } => (count, ratio),
        };
        let largest = problem.largest_penalty(context, settings)?;
        // Where nothing is correlated with the target, any penalty gives the same.
        let largest = if largest > 0.0 { largest } else { 1.0 };
        let step = |at: usize| ratio.powf(at as f64 / (count - 1).max(1) as f64);
        Ok(l1_ratios
            .iter()
            .map(|share| (0..count).map(|at| largest / share * step(at)).collect())
            .collect())
    }
}

pub fn penalties(alphas: &[f64], l1_ratio: f64) -> Vec<Penalty> {
    alphas.iter().map(|&alpha| Penalty::elastic(alpha, l1_ratio)).collect()
}
