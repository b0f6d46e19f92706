//! Least squares with more columns than rows, through the products of the rows.

use faer::linalg::solvers::{Llt, Solve};
use faer::{ColRef, Mat};

use super::{Params, Solution, Solver, iterative};
use crate::data::design::Design;
use crate::error::Result;
use crate::linear::centred::Centred;
use crate::math::dense;
use crate::math::vector::{add_scaled, dot};
use crate::runtime::{Context, reserve_memory};

/// The most values that a sparse table is expanded to unasked.
pub const MAX_DENSIFIED: usize = 20_000_000;

/// The rank of independent rows, one of which centring takes.
pub fn full_rank(design: &Design) -> usize {
    design.n_rows - usize::from(design.has_intercept())
}

/// The direction that centring removes, long enough to be the first singular vector.
pub fn filler(centred: &Centred) -> Vec<f64> {
    let design = centred.design;
    let squares: f64 = (1..=design.n_features()).map(|column| centred.moments.spread(column)).sum();
    let length = design.matrix.one * (2.0 * squares.max(1e-300) / design.weights.total).sqrt();
    centred.roots.iter().map(|root| root * length).collect()
}

/// XXᵀ, plus the filler's square.
pub fn kernel(context: &Context, centred: &Centred) -> Result<Mat<f64>> {
    let (design, n) = (centred.design, centred.design.n_rows);
    reserve_memory(40.0 * (n as f64).powi(2), || format!("Factoring {n} rows"))?;
    let (matrix, filler) = (&design.matrix, filler(centred));
    if !matrix.is_sparse() {
        let (products, width) =
            design.row_products(context, |j, column, out| centred.centre(j, column, out))?;
        return Ok(Mat::from_fn(n, n, |i, j| {
            products[i.max(j) * width + i.min(j)] + filler[i] * filler[j]
        }));
    }
    let (products, width) =
        design.weighted_row_products(context, &vec![1.0; design.n_features()])?;
    let (along, square) =
        (centred.multiply(context, &centred.means)?, dot(&centred.means, &centred.means));
    let roots = &centred.roots;
    Ok(Mat::from_fn(n, n, |i, j| {
        roots[i] * roots[j] * (products[j * width + i] - square)
            - along[i] * roots[j]
            - roots[i] * along[j]
            + filler[i] * filler[j]
    }))
}

/// A basis of the centred space of the rows, and the squared length of X along each of its vectors.
pub fn spectrum(
    context: &Context,
    centred: &Centred,
    kernel: Mat<f64>,
    least_alpha: f64,
) -> Result<(Mat<f64>, Vec<f64>)> {
    let design = centred.design;
    let (n, p, skip) = (design.n_rows, design.n_features(), usize::from(design.has_intercept()));
    let (vectors, values) = dense::eigen(context, kernel)?;
    if values[0] + least_alpha > 1e-10 * values[n - 1]
        || (design.matrix.is_sparse() && n * p > MAX_DENSIFIED)
    {
        return Ok((
            vectors.get(.., ..n - skip).to_owned(),
            values[..n - skip].iter().map(|it| it.max(0.0)).collect(),
        ));
    }
    let mut columns = centred.transposed(context, 1)?;
    filler(centred).into_iter().enumerate().for_each(|(row, value)| columns[(p, row)] = value);
    let (_, values, vectors) = dense::singular(context, columns)?;
    Ok((vectors.get(.., skip..).to_owned(), values[skip..].iter().map(|it| it * it).collect()))
}

/// The most that solving with the kernel may amplify rounding.
const MAX_CONDITION: f64 = 1e9;

/// The Cholesky factor of the kernel plus α, and that matrix's largest entry.
fn raised_factor(
    context: &Context,
    kernel: &Mat<f64>,
    alpha: f64,
) -> Result<Option<(Llt<f64>, f64)>> {
    let mut raised = kernel.clone();
    raised.diagonal_mut().column_vector_mut().iter_mut().for_each(|it| *it += alpha);
    let largest = raised.diagonal().column_vector().norm_max();
    Ok(dense::cholesky(context, raised)?.map(|factor| (factor, largest)))
}

fn sound_root(context: &Context, factor: &Llt<f64>, largest: f64) -> Result<Option<Mat<f64>>> {
    let root = dense::invert_upper(context, factor.L().transpose().to_owned())?;
    Ok((root.norm_max().powi(2) * largest < MAX_CONDITION).then_some(root))
}

/// T with TTᵀ the inverse of the kernel plus α, unless that is ill-conditioned.
pub fn inverse_root(context: &Context, kernel: &Mat<f64>, alpha: f64) -> Result<Option<Mat<f64>>> {
    let Some((factor, largest)) = raised_factor(context, kernel, alpha)? else { return Ok(None) };
    sound_root(context, &factor, largest)
}

/// The Cholesky factor on the same terms. No entry of T exceeds 1 / √α, which mostly settles them.
fn sound_factor(context: &Context, kernel: &Mat<f64>, alpha: f64) -> Result<Option<Llt<f64>>> {
    let Some((factor, largest)) = raised_factor(context, kernel, alpha)? else { return Ok(None) };
    let is_sound =
        largest < MAX_CONDITION * alpha || sound_root(context, &factor, largest)?.is_some();
    Ok(is_sound.then_some(factor))
}

/// The coefficients and the rank, from the SVD of Xᵀ.
pub fn by_singular_values(
    (columns, values, rows): &(Mat<f64>, Vec<f64>, Mat<f64>),
    targets: &[f64],
    alpha: f64,
) -> (Vec<f64>, usize) {
    let rank = values.iter().filter(|&&it| it > 2e-15 * values[0]).count();
    let mut coefficients = vec![0.0; columns.nrows()];
    for (k, value) in values[..rank].iter().enumerate() {
        let share = dot(rows.col_as_slice(k), targets) / (value + alpha / value);
        add_scaled(&mut coefficients, share, columns.col_as_slice(k));
    }
    (coefficients, rank)
}

/// `known` is the [`kernel`], if that has been made already.
pub fn fit(
    context: &Context,
    design: &Design,
    params: &Params,
    known: Option<&Mat<f64>>,
) -> Result<Solution> {
    let centred = Centred::new(context, design)?;
    if let (Solver::Auto, &[alpha], None) = (params.solver, params.alphas, known)
        && let Some(solution) = iterative::attempt_wide(context, &centred, alpha)?
    {
        return Ok(solution);
    }
    let is_summed = matches!(params.solver, Solver::Auto | Solver::Cholesky);
    let made = (is_summed && known.is_none()).then(|| kernel(context, &centred)).transpose()?;
    let kernel = made.as_ref().or(known.filter(|_| is_summed));
    let (mut solution, mut svd, mut latest) = (Solution::default(), None, None);
    for (target, &alpha) in params.alphas.iter().enumerate() {
        let factor = match (latest.take(), kernel) {
            (Some((earlier, factor)), _) if earlier == alpha => factor,
            (_, Some(kernel)) => sound_factor(context, kernel, alpha)?,
            _ => None,
        };
        let targets = centred.target(target);
        let mut coefficients;
        if let Some(factor) = &factor {
            let solve = |values: &[f64]| -> Vec<f64> {
                factor.solve(ColRef::from_slice(values)).iter().copied().collect()
            };
            // The second solve corrects the first against the rows.
            let (duals, mut residual) = (solve(&targets), targets);
            coefficients = centred.correlate(context, &duals)?;
            add_scaled(&mut residual, -1.0, &centred.multiply(context, &coefficients)?);
            add_scaled(&mut residual, -alpha, &duals);
            add_scaled(&mut coefficients, 1.0, &centred.correlate(context, &solve(&residual))?);
            (solution.solver, solution.rank) = (Solver::Cholesky, Some(full_rank(design)));
        } else {
            let svd = match &mut svd {
                Some(svd) => svd,
                none => none.insert(dense::singular(context, centred.transposed(context, 0)?)?),
            };
            let rank;
            (coefficients, rank) = by_singular_values(svd, &targets, alpha);
            (solution.solver, solution.rank) = (Solver::Svd, Some(rank));
        }
        solution.rows.extend(centred.row(target, &coefficients));
        latest = Some((alpha, factor));
    }
    Ok(solution)
}
