//! The exact leave-one-out errors of ridge regression, for many penalties from one factorisation or a few.
//!
//! Leaving a row out divides its residual by 1 - h, where h is its leverage. Weights that are counts
//! stand for repeated rows, so only one of the repeats is left out.

use faer::Mat;

use super::factor::row_squares;
use super::{Memory, Solver, factor, is_wide, reserve, wide};
use crate::data::design::{Design, Pass};
use crate::data::shard::Gathered;
use crate::error::Result;
use crate::linear::centred::Centred;
use crate::linear::scatter::Scatter;
use crate::math::dense;
use crate::math::product::Product;
use crate::math::vector::{Aligned, dot, padded, reciprocal};
use crate::runtime::{Context, reserve_memory};

/// About this many matrices can be inverted in the time that one takes to diagonalise.
const INVERSES: usize = 8;

/// The errors and residuals of [`LeftOut`].
type Errors = (Vec<f64>, Gathered<f64>);
/// A wide table, and the products of its rows.
type Wide<'a> = (&'a Centred<'a>, &'a Mat<f64>);

pub struct LeftOut {
    /// The mean squared error for each target and penalty.
    pub errors: Vec<f64>,
    /// For each row, target and penalty, if they were asked for.
    pub residuals: Vec<f64>,
    /// The products of the rows, if they were made. [`super::fit`] can use them again.
    pub kernel: Option<Mat<f64>>,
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
        out: &mut Errors,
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
    if !is_wide(design) {
        let (errors, residuals) = by_columns(context, &tally, &alphas)?;
        return Ok(LeftOut { errors, residuals: residuals.0, kernel: None });
    }
    let centred = Centred::new(context, design)?;
    let kernel = wide::kernel(context, &centred)?;
    let (errors, residuals) = by_rows(context, &tally, (&centred, &kernel), &alphas)?;
    Ok(LeftOut { errors, residuals: residuals.0, kernel: Some(kernel) })
}

fn range(alphas: &[f64]) -> (f64, f64) {
    alphas.iter().fold((f64::MAX, 0.0), |(low, high), &it| (it.min(low), it.max(high)))
}

/// By row and penalty: 1 - h, and for each target the residual times the root of the weight.
type Fits = (Mat<f64>, Vec<Mat<f64>>);

/// I - H = U diag(α / (λ + α)) Uᵀ.
fn by_spectrum(context: &Context, (centred, kernel): Wide, alphas: &[f64]) -> Result<Fits> {
    let (design, count) = (centred.design, alphas.len());
    let (basis, values) = wide::spectrum(context, centred, kernel.clone(), range(alphas).0)?;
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
    Ok((slacks, residuals.collect::<Result<_>>()?))
}

/// I - H = α (XXᵀ + α)⁻¹ without the filler's direction. None if an inverse is ill-conditioned.
fn by_inverses(context: &Context, (centred, kernel): Wide, alphas: &[f64]) -> Result<Option<Fits>> {
    let filler = wide::filler(centred);
    let (n, filled) = (filler.len(), dot(&filler, &filler));
    let targets: Vec<_> = (0..centred.design.n_targets).map(|it| centred.target(it)).collect();
    let targets = Mat::from_fn(n, targets.len(), |row, target| targets[target][row]);
    let each = context.map(alphas, alphas.len() * n * n * n / 30, |&alpha| {
        let Some(root) = wide::inverse_root(context, kernel, alpha)? else { return Ok(None) };
        let along = reciprocal(filled) / (filled + alpha);
        let diagonal = row_squares(&root).into_iter().zip(&filler);
        let slacks: Vec<f64> = diagonal.map(|(it, f)| alpha * (it - along * f * f)).collect();
        let turned = dense::product(context, root.transpose(), targets.as_ref())?;
        Ok(Some((slacks, dense::product(context, root.as_ref(), turned.as_ref())? * alpha)))
    })?;
    Ok(each.into_iter().collect::<Option<Vec<_>>>().map(|each| {
        let residuals = |target| Mat::from_fn(n, each.len(), |row, at| each[at].1[(row, target)]);
        let slacks = Mat::from_fn(n, each.len(), |row, at| each[at].0[row]);
        (slacks, (0..targets.ncols()).map(residuals).collect())
    }))
}

fn by_rows(context: &Context, tally: &Tally, rows: Wide, alphas: &[f64]) -> Result<Errors> {
    let (design, count) = (tally.design, alphas.len());
    let quick = (count <= INVERSES).then(|| by_inverses(context, rows, alphas)).transpose()?;
    let (slacks, residuals) =
        quick.flatten().map_or_else(|| by_spectrum(context, rows, alphas), Ok)?;
    let mut out = (vec![0.0; design.n_targets * count], Gathered::default());
    for (row, root) in rows.0.roots.iter().enumerate() {
        let mut own: Vec<f64> = slacks.row(row).iter().copied().collect();
        tally.add(row, &mut own, |target, at| residuals[target][(row, at)] / root, &mut out);
    }
    Ok(out)
}

fn by_columns(context: &Context, tally: &Tally, alphas: &[f64]) -> Result<Errors> {
    let (design, p) = (tally.design, tally.design.n_features());
    reserve(design)?;
    let scatter = Scatter::new(context, design)?;
    let each_cost = p * p + 3 * design.n_rows * design.matrix.row_size();
    if p < 100 || (alphas.len() - 1) * each_cost > INVERSES * p * p {
        return in_one_basis(context, tally, &scatter, alphas);
    }
    let each = context.map(alphas, alphas.len() * p * each_cost / 30, |&alpha| {
        in_one_basis(context, tally, &scatter, &[alpha])
    })?;
    let mingled = |part: fn(&Errors) -> &[f64]| -> Vec<f64> {
        (0..part(&each[0]).len()).flat_map(|at| each.iter().map(move |it| part(it)[at])).collect()
    };
    Ok((mingled(|it| &it.0), Gathered(mingled(|it| &it.1.0))))
}

/// With TTᵀ = (XᵀX + α₀)⁻¹ and TᵀT = V M Vᵀ, the basis U = TV gives
/// (XᵀX + α)⁻¹ = U (I + (α - α₀) M)⁻¹ Uᵀ. Unlike the eigenvectors of XᵀX, it loses nothing to
/// columns in very different units.
fn in_one_basis(
    context: &Context,
    tally: &Tally,
    scatter: &Scatter,
    alphas: &[f64],
) -> Result<Errors> {
    let (design, count, n_targets) = (tally.design, alphas.len(), tally.design.n_targets);
    let (low, high) = range(alphas);
    let (middle, mut memory) = (low.sqrt() * high.sqrt(), Memory::summed(design, scatter.clone()));
    let mut basis = factor(context, Some(design), &mut memory, middle, Solver::Auto)?.inverse_root;
    let (rank, mut values) = (basis.ncols(), vec![0.0; basis.ncols()]);
    // At α₀ itself, any basis serves.
    if rank > 0 && low < high {
        let vectors;
        (vectors, values) =
            dense::eigen(context, dense::product(context, basis.transpose(), basis.as_ref())?)?;
        basis = dense::product(context, basis.as_ref(), vectors.as_ref())?;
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
