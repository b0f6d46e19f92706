//! The exact leave-one-out errors of ridge regression, for many penalties from one factorisation.
//!
//! Leaving a row out divides its residual by 1 - h, where h is its leverage. Weights that are counts
//! stand for repeated rows, so only one of the repeats is left out.

use faer::Mat;

use super::{Memory, Solver, factor, is_wide, reserve, wide};
use crate::data::design::{Design, Pass};
use crate::data::shard::Gathered;
use crate::error::Result;
use crate::linear::centred::Centred;
use crate::linear::scatter::Scatter;
use crate::math::dense;
use crate::math::product::Product;
use crate::math::vector::{Aligned, dot, padded};
use crate::runtime::{Context, reserve_memory};

pub struct LeftOut {
    /// The mean squared error for each target and penalty.
    pub errors: Vec<f64>,
    /// For each row, target and penalty, if they were asked for.
    pub residuals: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Errors,
    Residuals,
    /// With a row's repeats all left out, and NaN where its leverage is too near to one to divide by.
    WholeRows,
}

/// Gathers the rows' results in order.
struct Tally<'a> {
    design: &'a Design<'a>,
    wanted: Wanted,
}

impl Tally<'_> {
    /// `slacks` has 1 - h for each penalty, and `residual` takes a target and a penalty.
    fn add(
        &self,
        row: usize,
        slacks: &mut [f64],
        residual: impl Fn(usize, usize) -> f64,
        out: &mut (Vec<f64>, Gathered<f64>),
    ) {
        let weights = &self.design.weights;
        let (copies, share) = (
            if weights.are_counts { weights.get(row) } else { 1.0 },
            weights.get(row) / weights.total,
        );
        if self.wanted == Wanted::WholeRows {
            slacks.iter_mut().for_each(|it| *it = if *it > 1e-4 { 1.0 / *it } else { f64::NAN });
        } else {
            slacks.iter_mut().for_each(|it| *it = copies / (copies - 1.0 + *it).max(1e-30));
        }
        for (target, errors) in out.0.chunks_exact_mut(slacks.len()).enumerate() {
            for (at, (error, gain)) in errors.iter_mut().zip(&*slacks).enumerate() {
                *error += share * (residual(target, at) * gain).powi(2);
            }
            if self.wanted != Wanted::Errors {
                out.1.0.extend(
                    slacks.iter().enumerate().map(|(at, gain)| residual(target, at) * gain),
                );
            }
        }
    }
}

pub fn leave_one_out(
    context: &Context,
    design: &Design,
    alphas: &[f64],
    wanted: Wanted,
) -> Result<LeftOut> {
    let count = (design.n_targets * alphas.len()) as f64;
    let held =
        if wanted != Wanted::Errors || is_wide(design) { design.n_rows } else { design.width() };
    reserve_memory(16.0 * count * held as f64, || format!("Trying {} penalties", alphas.len()))?;
    let alphas: Vec<f64> = alphas.iter().map(|it| it / design.weights.unit).collect();
    let tally = Tally { design, wanted };
    let (errors, residuals) = if is_wide(design) {
        by_rows(context, &tally, &alphas)
    } else {
        by_columns(context, &tally, &alphas)
    }?;
    Ok(LeftOut { errors, residuals: residuals.0 })
}

fn range(alphas: &[f64]) -> (f64, f64) {
    alphas.iter().fold((f64::MAX, 0.0), |(low, high), &it| (it.min(low), it.max(high)))
}

/// I - H = U diag(α / (λ + α)) Uᵀ.
fn by_rows(context: &Context, tally: &Tally, alphas: &[f64]) -> Result<(Vec<f64>, Gathered<f64>)> {
    let (design, count) = (tally.design, alphas.len());
    let centred = Centred::new(context, design)?;
    let (basis, values) = wide::spectrum(context, &centred, range(alphas).0)?;
    let kept = Mat::from_fn(values.len(), count, |k, at| alphas[at] / (values[k] + alphas[at]));
    let squares = Mat::from_fn(design.n_rows, values.len(), |i, k| basis[(i, k)].powi(2));
    let slacks = dense::product(context, squares.as_ref(), kept.as_ref())?;
    let residuals = (0..design.n_targets).map(|target| {
        let targets = centred.target(target);
        let along: Vec<f64> =
            (0..values.len()).map(|k| dot(basis.col_as_slice(k), &targets)).collect();
        let left = Mat::from_fn(values.len(), count, |k, at| along[k] * kept[(k, at)]);
        dense::product(context, basis.as_ref(), left.as_ref())
    });
    let residuals = residuals.collect::<Result<Vec<_>>>()?;
    let mut out = (vec![0.0; design.n_targets * count], Gathered::default());
    for (row, root) in centred.roots.iter().enumerate() {
        let mut own: Vec<f64> = slacks.row(row).iter().copied().collect();
        tally.add(row, &mut own, |target, at| residuals[target][(row, at)] / root, &mut out);
    }
    Ok(out)
}

/// With TTᵀ = (XᵀX + α₀)⁻¹ and TᵀT = V M Vᵀ, the basis U = TV gives
/// (XᵀX + α)⁻¹ = U (I + (α - α₀) M)⁻¹ Uᵀ. Unlike the eigenvectors of XᵀX, it loses nothing to
/// columns in very different units.
fn by_columns(
    context: &Context,
    tally: &Tally,
    alphas: &[f64],
) -> Result<(Vec<f64>, Gathered<f64>)> {
    let (design, count, n_targets) = (tally.design, alphas.len(), tally.design.n_targets);
    reserve(design)?;
    let ((low, high), scatter) = (range(alphas), Scatter::new(context, design)?);
    let (middle, mut memory) = (low.sqrt() * high.sqrt(), Memory::summed(design, scatter.clone()));
    let root = factor(context, Some(design), &mut memory, middle, Solver::Auto)?.inverse_root;
    let (rank, mut basis, mut values) = (root.ncols(), Mat::new(), Vec::new());
    if rank > 0 {
        let vectors;
        (vectors, values) =
            dense::eigen(context, dense::product(context, root.transpose(), root.as_ref())?)?;
        basis = dense::product(context, root.as_ref(), vectors.as_ref())?;
    }
    let (depth, lanes) = (padded(rank.max(1)), padded(count));
    let mut packed = Aligned::zeros(design.width() * depth);
    let (mut gains, mut fits) =
        (Aligned::zeros(depth * lanes), Aligned::zeros(depth * lanes * n_targets));
    for (k, value) in values.iter().enumerate() {
        let vector = basis.col_as_slice(k);
        packed[k] = -dot(vector, &scatter.means);
        (1..).zip(vector).for_each(|(column, &it)| packed[column * depth + k] = it);
        let along: Vec<f64> =
            (0..n_targets).map(|target| dot(vector, scatter.cross(target))).collect();
        let value = value.clamp(0.0, 1.0 / middle);
        for (at, alpha) in alphas.iter().enumerate() {
            let gain = 1.0 / ((1.0 - middle * value).max(0.0) + alpha * value);
            gains[k * lanes + at] = gain;
            along
                .iter()
                .enumerate()
                .for_each(|(target, it)| fits[(k * n_targets + target) * lanes + at] = gain * it);
        }
    }
    let row_cost = design.matrix.row_cost(depth) + 0.03 * (depth * lanes * (1 + n_targets)) as f64;
    let pass = Pass { row_cost, answer_size: n_targets * count, block_rows: 32 };
    let start = || (vec![0.0; n_targets * count], Gathered::default());
    design.sweep(
        context,
        pass,
        start,
        |out, [turned, fitted, leverages]: &mut [Vec<f64>; 3], block, shard| {
            let height = padded(block.len());
            shard.multiply(&packed, depth, turned);
            turned.resize(height * depth, 0.0);
            let times = |left: &[f64], right: &[f64], out: &mut Vec<f64>| {
                let width = right.len() / depth;
                out.clear();
                out.resize(height * width, 0.0);
                Product {
                    left,
                    left_steps: (depth, 1),
                    right,
                    width,
                    is_lower: false,
                    upcoming: &[],
                }
                .add_to(out);
            };
            times(turned, &fits, fitted);
            turned.iter_mut().for_each(|it| *it *= *it);
            times(turned, &gains, leverages);
            let rows =
                fitted.chunks_exact(lanes * n_targets).zip(leverages.chunks_exact_mut(lanes));
            for ((fitted, slacks), row) in rows.zip(block) {
                let (weight, own) =
                    (design.weights.get(row), design.matrix.one / design.weights.total);
                slacks.iter_mut().for_each(|it| *it = 1.0 - weight * (own + *it));
                let residual = |k: usize, at: usize| {
                    design.target(row, k) - scatter.target_means[k] - fitted[k * lanes + at]
                };
                tally.add(row, &mut slacks[..count], residual, out);
            }
        },
    )
}
