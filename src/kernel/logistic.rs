//! Kernel logistic regression: the linear model on features whose products are the kernel.
//!
//! With K the kernel among some basis rows and TTᵀ its inverse, a row's features are its kernel with
//! the basis times T (Williams and Seeger 2001). With every row in the basis, that is exact.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, ColRef, Mat, MatMut, MatRef, Par};
use ndarray::ArrayView2;
use rand::seq::index;

use super::expansion::Expansion;
use super::function::Kernel;
use super::model::{Head, KernelModel};
use crate::data::design::Design;
use crate::data::points::Points;
use crate::data::samples::Samples;
use crate::data::table::{Rows, Table, Values};
use crate::data::tiles::Probes;
use crate::error::{Error, Result, ensure};
use crate::linear::classify;
use crate::loss::Loss;
use crate::loss::Penalty;
use crate::math::dense;
use crate::optim::smooth::Method;
use crate::optim::{Limits, Outcome};
use crate::runtime::{Context, random, reserve_memory, zeroed};

const TOO_LARGE: &str = "The kernel's values times C are too large for an accurate fit. Rescale X, or lower gamma or C.";

pub struct Params {
    pub kernel: Kernel,
    pub c: f64,
    pub n_classes: usize,
    pub has_intercept: bool,
    /// The size of a random basis, and its seed. None takes every row.
    pub basis: Option<(usize, u64)>,
    pub limits: Limits,
}

/// T, and whether it is upper triangular. A kernel that is not positive semidefinite loses its
/// negative part.
fn inverse_root(
    context: &Context,
    mut kernel: Mat<f64>,
    c: f64,
) -> Result<(Mat<f64>, BlockStructure)> {
    let size = kernel.nrows();
    let jitter = 1e-11 * kernel.diagonal().column_vector().norm_l1() / (size as f64).sqrt();
    // The jitter hides what is smaller than itself, which the penalty must do anyway.
    ensure!(jitter * c <= 1.0, Invalid, "{TOO_LARGE}");
    kernel.diagonal_mut().column_vector_mut().iter_mut().for_each(|it| *it += jitter);
    if let Some(factor) = dense::cholesky(context, kernel.clone())? {
        return Ok((
            dense::invert_upper(context, factor.L().transpose().to_owned())?,
            BlockStructure::TriangularUpper,
        ));
    }
    let (vectors, values) = dense::eigen(context, kernel)?;
    let least = 1e-6 * values[size - 1].max(-values[0]);
    let scales: Vec<f64> =
        values.iter().map(|&it| if it > least { 1.0 / it.sqrt() } else { 0.0 }).collect();
    Ok((Mat::from_fn(size, size, |i, k| vectors[(i, k)] * scales[k]), BlockStructure::Rectangular))
}

struct Features<'a> {
    kernel: Kernel,
    basis: &'a Probes<&'a Points>,
    root: &'a (Mat<f64>, BlockStructure),
}

impl Features<'_> {
    fn of<T: bytemuck::Zeroable + Send>(
        &self,
        context: &Context,
        points: &Points,
        convert: fn(f64) -> T,
    ) -> Result<Vec<T>> {
        const STEP: usize = 384;
        let size = self.basis.count();
        let mut all = zeroed(points.count() * size);
        context.map(
            all.chunks_mut(STEP * size).enumerate(),
            points.count() * size * size / 50,
            |(part, out)| {
                let (count, mut values, mut turned) =
                    (out.len() / size, vec![0.0; out.len()], vec![0.0; out.len()]);
                let rows = Rows::Range(part * STEP..part * STEP + count);
                self.kernel.fill(context, (points, &rows), self.basis, size, &mut values)?;
                let (whole, values) = (
                    BlockStructure::Rectangular,
                    MatRef::from_row_major_slice(&values, count, size),
                );
                let result = MatMut::from_row_major_slice_mut(&mut turned, count, size);
                matmul(
                    result,
                    whole,
                    Accum::Replace,
                    values,
                    whole,
                    &self.root.0,
                    self.root.1,
                    1.0,
                    Par::Seq,
                );
                // Far from every basis row a feature is next to nothing, and would be slow to work with.
                out.iter_mut()
                    .zip(turned)
                    .for_each(|(out, it)| *out = convert(if it.abs() < 1e-30 { 0.0 } else { it }));
                Ok(())
            },
        )?;
        Ok(all)
    }
}

pub fn fit(
    context: &Context,
    samples: &Samples,
    params: &Params,
) -> Result<(KernelModel, Outcome)> {
    let (n, loss, kernel) = (samples.count(), Loss::log_loss(params.n_classes), params.kernel);
    let solve = |samples: &Samples| {
        let (design, penalty) =
            (Design::new(samples, params.has_intercept), Penalty { l1: 0.0, l2: 1.0 / params.c });
        classify::fit(
            context,
            (&design, None),
            (loss, penalty),
            classify::Params { method: Method::Adaptive, limits: params.limits },
            None,
        )
    };
    let finish = |centre,
                  points: Points,
                  fitted: classify::Classifier,
                  turn: &dyn Fn(&[f64]) -> Vec<f64>| {
        let rows = fitted.rows.chunks_exact(1 + points.count());
        let columns: Vec<Vec<f64>> = rows.clone().map(|row| turn(&row[1..])).collect();
        let coefficients =
            (0..points.count()).flat_map(|at| columns.iter().map(move |it| it[at])).collect();
        let starts = vec![0, points.count()];
        let expansion =
            Expansion::new((kernel, centre), points, starts, loss.outputs(), coefficients);
        let (intercepts, head) = (rows.map(|row| row[0]).collect(), Head::Linked(loss.link()));
        Ok((KernelModel { expansion, intercepts, head }, fitted.outcome))
    };
    let (size, width) = (params.basis.map_or(n, |it| it.0.min(n)), samples.table.n_columns());
    if kernel == Kernel::Linear && size >= n.min(width) {
        // The columns themselves are such features, with the unit vectors as their basis.
        return finish(
            Vec::new(),
            Points::units(width, (0..width as u32).collect()),
            solve(samples)?,
            &<[f64]>::to_vec,
        );
    }
    let bytes = size as f64 * (40.0 * size as f64 + 4.0 * n as f64);
    reserve_memory(bytes, || {
        format!("A basis of {size} rows, which n_components can make smaller,")
    })?;
    let raw = Points::for_training(context, samples.table, &samples.rows)?;
    kernel.check(&raw)?;
    let mut chosen: Vec<u32> = match params.basis {
        Some((_, seed)) => index::sample(&mut random::stream(seed, &[]), n, size)
            .into_iter()
            .map(|it| it as u32)
            .collect(),
        None => (0..n as u32).collect(),
    };
    chosen.sort_unstable();
    let centre = if kernel == Kernel::Linear { Vec::new() } else { kernel.centre(&raw) };
    let (kept, points) = match kernel {
        Kernel::Precomputed => (
            Points::units(
                width,
                chosen.iter().map(|&at| samples.rows.get(at as usize) as u32).collect(),
            ),
            raw,
        ),
        _ => (raw.take(&Rows::Listed(&chosen)), raw.shifted(&centre)),
    };
    let (basis, mut among) = (kept.clone().shifted(&centre), vec![0.0; size * size]);
    // Sparse probes need sparse rows, which a dense precomputed matrix must then become.
    let points = if basis.is_sparse() && !points.is_sparse() {
        Points::gather(context, samples.table, &samples.rows, true)?
    } else {
        points
    };
    let basis = &Probes::all(&basis);
    kernel.fill(context, (&points, &Rows::Listed(&chosen)), basis, size, &mut among)?;
    let root = &inverse_root(
        context,
        MatRef::from_column_major_slice(&among, size, size).to_owned(),
        params.c * samples.weights.unit,
    )?;
    drop(among);
    let (features, doubles, singles) =
        (Features { kernel, basis, root }, &mut Vec::new(), &mut Vec::new());
    let values = if size == n {
        *doubles = features.of(context, &points, |it| it)?;
        Values::F64(ArrayView2::from_shape((n, size), doubles).expect("the length matches"))
    } else {
        // The basis is a far coarser approximation than single precision.
        *singles = features.of(context, &points, |it| it as f32)?;
        Values::F32(ArrayView2::from_shape((n, size), singles).expect("the length matches"))
    };
    let table = &Table::Dense(values);
    let fitted = solve(&Samples {
        table,
        rows: Rows::Range(0..n),
        targets: samples.targets,
        weights: samples.weights.clone(),
    })
    .map_err(|error| match error {
        // These columns are not the user's.
        Error::Infinite { .. } => Error::Invalid(TOO_LARGE.into()),
        other => other,
    })?;
    finish(centre, kept, fitted, &|row| {
        (&root.0 * ColRef::from_slice(row)).iter().copied().collect()
    })
}
