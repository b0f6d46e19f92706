//! The pseudo-inverse of XᵀX + αI, with a measure of how many digits it costs.
//!
//! Columns are scaled to one length first, so that rank and conditioning do not depend on units.

use faer::{Col, ColRef, Mat, MatRef};

use super::Solver;
use crate::data::design::{Design, Pass, lanes};
use crate::error::{Error, Result};
use crate::linear::scatter::Scatter;
use crate::math::cholesky::GrowingCholesky;
use crate::math::dense::{self, DampedInverse};
use crate::math::vector::{dot, reciprocal};
use crate::runtime::Context;

/// In a matrix of unit columns, a direction shorter than this is rounding.
pub const RANK_CUT: f64 = 1e-13;
/// How much of a column's length before any shift counts towards its unit.
pub const SIZE_SHARE: f64 = 0.01;
/// The same for squared lengths in a matrix of sums.
const SUMS_CUT: f64 = 1e-11;
/// How long, in the rows, a combination may be that the sums take to be zero.
const NULL_LENGTH: f64 = 10.0 * RANK_CUT;
/// Beyond this amplification, refining the normal equations is slow or unsure.
const MAX_AMPLIFICATION: f64 = 1e10;

pub struct Factor {
    /// T, with TTᵀ the pseudo-inverse.
    pub inverse_root: Mat<f64>,
    /// The largest variance inflation factor, which multiplies the rounding of the sums.
    pub amplification: f64,
    pub solver: Solver,
    /// Combinations of the columns that are taken to be zero, each of about one column's length.
    /// Only a factor of sums is sure to list them.
    null: Mat<f64>,
}

/// How a factor goes to the answer of least norm.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// By [`shorten`] where that is quicker. Its rounding leaks between far different units.
    Quickest,
    AlongNull,
    /// It does not: the dependent columns get zero.
    Stay,
}

/// Tried in turn, until one does not spoil the fit. Directions up to the given length count as
/// rounding, and those just above it blur into those below.
const ATTEMPTS: [(f64, Way); 5] = [
    (RANK_CUT, Way::Quickest),
    (RANK_CUT, Way::AlongNull),
    (1e2 * RANK_CUT, Way::AlongNull),
    (1e4 * RANK_CUT, Way::AlongNull),
    (1e4 * RANK_CUT, Way::Stay),
];
/// For a factor that has left nothing out.
const UNCUT: (f64, Way) = (0.0, Way::AlongNull);

/// A triangular factor of some columns, and the other columns in its terms.
pub struct Staircase {
    pub upper: Mat<f64>,
    pub beside: Mat<f64>,
    /// The columns of `upper`, then those of `beside`.
    pub order: Vec<usize>,
}

impl Staircase {
    fn empty() -> Self {
        Self { upper: Mat::new(), beside: Mat::new(), order: Vec::new() }
    }

    /// From a QR factor of the `columns` in this `order`.
    fn split(triangle: &Mat<f64>, order: &[usize], columns: &[usize]) -> Self {
        let (upper, beside) = triangle.as_ref().split_at_col(triangle.nrows());
        let order = order.iter().map(|&at| columns[at]).collect();
        Self { upper: upper.to_owned(), beside: beside.to_owned(), order }
    }

    /// From the singular `values` that count. Pivoting goes by their vectors alone (Golub, Klema
    /// and Stewart 1976), since its running norms cannot tell a short column from a dependent one.
    fn of_singular(
        context: &Context,
        values: &[f64],
        right: &Mat<f64>,
        columns: &[usize],
    ) -> Result<Self> {
        if values.is_empty() {
            return Ok(Self::empty());
        }
        let vectors = right.get(.., ..values.len()).transpose().to_owned();
        let order = dense::pivoted_triangle(context, vectors)?.1;
        let kept = Mat::from_fn(values.len(), order.len(), |i, j| values[i] * right[(order[j], i)]);
        Ok(Self::split(&dense::triangle(context, kept)?, &order, columns))
    }

    /// Factors the scaled sums of `columns`, passing over those that add no more than `cut`.
    pub fn of_sums(
        context: &Context,
        entry: impl Fn(usize, usize) -> f64,
        columns: &[usize],
        cut: f64,
    ) -> Result<Self> {
        let (mut factor, mut kept, mut passed) =
            (GrowingCholesky::default(), Vec::new(), Vec::new());
        for &j in columns {
            context.check()?;
            let mut row = kept.iter().map(|&(i, _)| entry(j, i)).collect();
            if factor.push(&mut row, entry(j, j), cut) { &mut kept } else { &mut passed }
                .push((j, row));
        }
        let rank = kept.len();
        let matrix = |rows: &[(usize, Vec<f64>)]| {
            Mat::from_fn(rank, rows.len(), |i, j| rows[j].1.get(i).copied().unwrap_or(0.0))
        };
        let order = kept.iter().chain(&passed).map(|it| it.0).collect();
        Ok(Self { upper: matrix(&kept), beside: matrix(&passed), order })
    }
}

pub fn row_squares(matrix: &Mat<f64>) -> Vec<f64> {
    let mut squares = vec![0.0; matrix.nrows()];
    for j in 0..matrix.ncols() {
        squares.iter_mut().zip(matrix.col_as_slice(j)).for_each(|(sum, it)| *sum += it * it);
    }
    squares
}

/// Whether (MT)ᵀMT is near enough to the identity for refinement, going by one vector, and T is
/// small enough for predictions to keep a few digits.
fn is_whitened(matrix: &Mat<f64>, root: &Mat<f64>) -> bool {
    let probe = Col::from_fn(root.ncols(), |i| (1.0 + i as f64).sin());
    let image = root.transpose() * (matrix.transpose() * (matrix * (root * &probe)));
    root.norm_max() <= 0.1 / RANK_CUT && (image - &probe).norm_l2() <= 0.05 * probe.norm_l2()
}

/// Gives each column of `root` its least norm, at a cost that is linear in the dependent columns.
/// These are the last in `order`, and equal the first times W, the `links`. The shortest answer is
/// the projection on [I; Wᵀ].
fn shorten(
    context: &Context,
    root: &mut Mat<f64>,
    links: &Mat<f64>,
    order: &[usize],
) -> Result<()> {
    let rank = links.nrows();
    let entry =
        |i: usize, j: usize| i.checked_sub(rank).map_or(f64::from(i == j), |i| links[(j, i)]);
    let basis = dense::orthonormal(context, Mat::from_fn(order.len(), rank, entry))?;
    let given = Mat::from_fn(rank, root.ncols(), |i, j| root[(order[i], j)]);
    let shares = dense::product(context, basis.get(..rank, ..).transpose(), given.as_ref())?;
    let answers = dense::product(context, basis.as_ref(), shares.as_ref())?;
    answers.row_iter().zip(order).for_each(|(row, &at)| root.row_mut(at).copy_from(row));
    Ok(())
}

impl Factor {
    /// None if the sums are too ill-conditioned. `sizes` has each column's length before any shift,
    /// to which the rounding of the caller's values is proportional.
    pub fn of_sums(
        context: &Context,
        scatter: &Scatter,
        sizes: &[f64],
        alpha: f64,
    ) -> Result<Option<Self>> {
        let (p, gram) = (sizes.len(), &scatter.gram);
        let live: Vec<usize> = (0..p).filter(|&j| gram[j * p + j] > 0.0).collect();
        let scales: Vec<f64> =
            (0..p).map(|j| reciprocal((scatter.norms[j].powi(2) + alpha).sqrt())).collect();
        let entry = |i: usize, j: usize| {
            (gram[i * p + j] + if i == j { alpha } else { 0.0 }) * scales[i] * scales[j]
        };
        let scaled = Mat::from_fn(live.len(), live.len(), |i, j| entry(live[j], live[i]));
        let is_firm =
            |lower: MatRef<f64>| (0..live.len()).all(|i| lower[(i, i)].powi(2) > SUMS_CUT);
        let stairs = match dense::cholesky(context, scaled)?.filter(|it| is_firm(it.L())) {
            Some(factor) => Staircase {
                upper: factor.L().transpose().to_owned(),
                beside: Mat::zeros(live.len(), 0),
                order: live,
            },
            None => Staircase::of_sums(context, entry, &live, SUMS_CUT)?,
        };
        let factor =
            Self::new(context, stairs, &scales, Solver::Cholesky, (NULL_LENGTH, Way::AlongNull))?;
        let noise = row_squares(&factor.inverse_root)
            .into_iter()
            .zip(sizes)
            .map(|(it, size)| it.sqrt() * size);
        // A faint column's huge coefficient would magnify what the null combinations lack of zero.
        let (most_amplified, most_noise) = if factor.null.ncols() == 0 {
            (MAX_AMPLIFICATION, 10.0 / RANK_CUT)
        } else {
            (1e7, 1e9)
        };
        let is_sound =
            factor.amplification <= most_amplified && noise.fold(0.0, f64::max) <= most_noise;
        Ok(is_sound.then_some(factor))
    }

    /// From any R with RᵀR = XᵀX. The SVD settles the rank if pivoting finds that it is short.
    pub fn of_root(
        context: &Context,
        root: MatRef<f64>,
        sizes: &[f64],
        alpha: f64,
        solver: Solver,
    ) -> Result<Self> {
        let (n_rows, p) = (root.nrows(), sizes.len());
        let length = |j: usize| root.col(j).norm_l2().hypot(alpha.sqrt()) + SIZE_SHARE * sizes[j];
        let scales: Vec<f64> = (0..p).map(|j| reciprocal(length(j))).collect();
        let live: Vec<usize> =
            (0..p).filter(|&j| root.col(j).norm_l2() * scales[j] > RANK_CUT * 1e-3).collect();
        let height = n_rows + if alpha > 0.0 { live.len() } else { 0 };
        let scaled = Mat::from_fn(height, live.len(), |i, j| match i.checked_sub(n_rows) {
            None => root[(i, live[j])] * scales[live[j]],
            Some(i) => f64::from(i == j) * alpha.sqrt() * scales[live[j]],
        });
        if height == 0 || live.is_empty() {
            return Self::new(context, Staircase::empty(), &scales, Solver::Qr, UNCUT);
        }
        let (triangle, order) = dense::pivoted_triangle(context, scaled.clone())?;
        let stairs = Staircase::split(&triangle, &order, &live);
        let is_short = stairs.beside.ncols() > 0
            || (0..live.len()).any(|i| stairs.upper[(i, i)].abs() < 10.0 * RANK_CUT);
        if !is_short && solver != Solver::Svd {
            return Self::new(context, stairs, &scales, Solver::Qr, UNCUT);
        }
        let (_, values, right) = dense::singular(context, scaled.clone())?;
        for (cut, way) in ATTEMPTS {
            let rank = values.iter().filter(|&&it| it > cut).count();
            let stairs = Staircase::of_singular(context, &values[..rank], &right, &live)?;
            let factor = match Self::new(context, stairs, &scales, Solver::Svd, (cut, way)) {
                Err(Error::Invalid(_)) => continue,
                other => other?,
            };
            let root = &factor.inverse_root;
            let own = Mat::from_fn(live.len(), rank, |i, j| root[(live[i], j)] / scales[live[i]]);
            if rank == live.len() || is_whitened(&scaled, &own) {
                return Ok(factor);
            }
        }
        Err(dense::failed(()))
    }

    fn new(
        context: &Context,
        stairs: Staircase,
        scales: &[f64],
        solver: Solver,
        (cut, way): (f64, Way),
    ) -> Result<Self> {
        let (p, rank, nullity) = (scales.len(), stairs.upper.nrows(), stairs.beside.ncols());
        let inverse = dense::invert_upper(context, stairs.upper)?;
        let amplification = row_squares(&inverse).into_iter().fold(1.0, f64::max);
        let spread = |from: &Mat<f64>| {
            let mut out = Mat::zeros(p, from.ncols());
            for j in 0..from.ncols() {
                let (out, from) = (out.col_as_slice_mut(j), from.col_as_slice(j));
                stairs.order.iter().zip(from).for_each(|(&at, value)| out[at] = value * scales[at]);
            }
            out
        };
        let (mut inverse_root, mut null) = (spread(&inverse), Mat::zeros(p, 0));
        if nullity > 0 && way != Way::Stay {
            // Rounding in a column of another unit would pass for a real part of the combination.
            let noise = (1e-14 * amplification).max(cut * amplification.sqrt()).min(1e-9);
            let parts = dense::product(context, inverse.as_ref(), stairs.beside.as_ref())?;
            let part =
                |i: usize, j: usize| if parts[(i, j)].abs() > noise { parts[(i, j)] } else { 0.0 };
            if way == Way::Quickest && nullity > rank {
                let scale = |at: usize| scales[stairs.order[at]];
                let links =
                    Mat::from_fn(rank, nullity, |i, j| part(i, j) * scale(i) / scale(rank + j));
                shorten(context, &mut inverse_root, &links, &stairs.order)?;
                return Ok(Self { inverse_root, amplification, solver, null });
            }
            null =
                spread(&Mat::from_fn(rank + nullity, nullity, |i, j| match i.checked_sub(rank) {
                    None => -part(i, j),
                    own => f64::from(own == Some(j)),
                }));
            // Moving only along these combinations leaves the fit as it is, whatever the rounding.
            let overlaps = dense::product(context, null.transpose(), null.as_ref())?;
            let solver = DampedInverse::new(context, overlaps.as_ref())?;
            for _ in 0..2 {
                let mut shares = dense::product(context, null.transpose(), inverse_root.as_ref())?;
                solver.solve_columns(&mut shares);
                inverse_root -= dense::product(context, null.as_ref(), shares.as_ref())?;
            }
        }
        Ok(Self { inverse_root, amplification, solver, null })
    }

    /// The pseudo-inverse times `gradient`, and the length of the change in the fit.
    pub fn solve(&self, gradient: &[f64]) -> (Vec<f64>, f64) {
        let turned = self.inverse_root.transpose() * ColRef::from_slice(gradient);
        ((&self.inverse_root * &turned).iter().copied().collect(), turned.norm_l2())
    }

    /// The share of an error that survives one step of refinement.
    pub fn contraction(&self) -> f64 {
        let is_summed = self.solver == Solver::Cholesky;
        1e-14 * if is_summed { self.amplification } else { self.amplification.sqrt() }
    }

    /// Whether the combinations that are zero in the sums are so in the rows, which tell twice as
    /// many digits.
    pub fn holds_for(&self, context: &Context, design: &Design, means: &[f64]) -> Result<bool> {
        let (nullity, lanes) = (self.null.ncols(), lanes(self.null.ncols()));
        if nullity == 0 {
            return Ok(true);
        }
        let mut packed = vec![0.0; design.width() * lanes];
        for k in 0..nullity {
            let vector = self.null.col_as_slice(k);
            packed[k] = -dot(vector, means);
            (1..).zip(vector).for_each(|(column, &it)| packed[column * lanes + k] = it);
        }
        let pass = Pass { answer_size: lanes, ..design.linear_pass(lanes) };
        let squares = design.sweep(
            context,
            pass,
            || vec![0.0; lanes],
            |squares, raw, block, shard| {
                shard.multiply(&packed, nullity, raw);
                for (raw, row) in raw.chunks_exact(lanes).zip(block) {
                    let weight = design.weights.get(row);
                    squares.iter_mut().zip(raw).for_each(|(sum, it)| *sum += weight * it * it);
                }
            },
        )?;
        Ok(squares.iter().all(|&it| it <= NULL_LENGTH * NULL_LENGTH * self.amplification))
    }
}
