//! What a least-squares model keeps of its rows, for its standard errors and for further rows.

use faer::{ColRef, Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::Solver;
use super::factor::{Factor, RANK_CUT, SIZE_SHARE, Staircase};
use crate::data::design::{Design, Origin};
use crate::error::{Result, ensure};
use crate::linear::scatter::Scatter;
use crate::math::dense;
use crate::math::vector::{add_scaled, are_finite, reciprocal};
use crate::runtime::Context;
use crate::storage::packed::Packed;

#[derive(Clone, Serialize, Deserialize)]
pub struct Memory {
    /// Its products are empty if there is a root.
    pub(super) scatter: Scatter,
    /// By column, an R with RᵀR the products of the centred columns and then the targets.
    root: Option<Packed<f64>>,
    /// What the means are counted from: the columns' shifts, then the targets'.
    #[serde(with = "crate::storage::packed")]
    shift: Vec<f64>,
    /// The caller's weight that one here stands for.
    pub(super) unit: f64,
}

fn stack(parts: &[MatRef<f64>]) -> Mat<f64> {
    let mut out = Mat::zeros(parts.iter().map(MatRef::nrows).sum(), parts[0].ncols());
    let mut first = 0;
    for part in parts {
        out.as_mut().subrows_mut(first, part.nrows()).copy_from(part);
        first += part.nrows();
    }
    out
}

/// The QR factor of the weighted columns and targets, a block of rows at a time (Demmel et al.
/// 2012, "Communication-optimal parallel and sequential QR").
fn triangle(context: &Context, design: &Design) -> Result<Mat<f64>> {
    let (first, last) = (usize::from(!design.has_intercept()), design.n_features());
    let size = last + 1 - first + design.n_targets;
    let (block_rows, rows) = ((2 * size).max(512), design.rows());
    let parts = 1usize << (design.n_rows / (4 * block_rows)).clamp(1, 16).ilog2();
    let ones = vec![1.0; design.width()];
    let triangles = context.map(0..parts, design.n_rows * size * size / 8, |part| {
        let (mut upper, mut values) = (Mat::zeros(0, size), vec![0.0; design.width()]);
        let part = part * design.n_rows / parts..(part + 1) * design.n_rows / parts;
        design.matrix.visit(context, (&rows, part), block_rows, |block, shard| {
            let mut stacked = Mat::zeros(upper.nrows() + block.len(), size);
            stacked.as_mut().subrows_mut(0, upper.nrows()).copy_from(&upper);
            for (at, row) in block.enumerate() {
                let root = design.weights.get(row).sqrt();
                values.fill(0.0);
                shard.add_row(at, root, &ones, &mut values);
                let targets = (0..design.n_targets).map(|k| root * design.target(row, k));
                for (j, value) in values[first..=last].iter().copied().chain(targets).enumerate() {
                    stacked[(upper.nrows() + at, j)] = value;
                }
            }
            upper = dense::triangle(context, stacked)?;
            Ok(())
        })?;
        Ok(upper)
    })?;
    let mut triangles = triangles.into_iter();
    let first = triangles.next().expect("there is a part");
    triangles.try_fold(first, |all, next| {
        dense::triangle(context, stack(&[all.as_ref(), next.as_ref()]))
    })
}

impl Memory {
    pub(super) fn summed(design: &Design, scatter: Scatter) -> Self {
        let shift = [&design.matrix.shift[..], &design.target_shift].concat();
        Self { scatter, root: None, shift, unit: design.weights.unit }
    }

    pub(super) fn factored(context: &Context, design: &Design) -> Result<Self> {
        let (upper, skip) = (triangle(context, design)?, usize::from(design.has_intercept()));
        let mean = |j: usize| if skip == 1 { upper[(0, j)] / upper[(0, 0)] } else { 0.0 };
        let mut means: Vec<f64> = (skip..upper.ncols()).map(mean).collect();
        let target_means = means.split_off(design.n_features());
        let scatter =
            Scatter { weight: design.weights.total, means, target_means, ..Scatter::default() };
        let mut memory = Self::summed(design, scatter);
        memory.set_root(upper.get(skip.., skip..));
        Ok(memory)
    }

    fn set_root(&mut self, root: MatRef<f64>) {
        (self.scatter.norms, self.scatter.gram, self.scatter.cross) = Default::default();
        let targets = root.col_iter().skip(self.scatter.means.len());
        self.scatter.target_squares = targets.map(|it| it.squared_norm_l2()).collect();
        self.root =
            Some(Packed(root.col_iter().flat_map(|column| column.iter().copied()).collect()));
    }

    pub(super) fn root(&self) -> Option<MatRef<'_, f64>> {
        let (root, size) = (&self.root.as_ref()?.0, self.shift.len());
        Some(MatRef::from_column_major_slice(root, root.len() / size, size))
    }

    /// The sum of squares of the root's columns, without the targets.
    pub(super) fn root_squares(&self) -> f64 {
        self.root().map_or(0.0, |it| it.get(.., ..self.scatter.means.len()).squared_norm_l2())
    }

    /// Makes sure that it holds a root.
    pub(super) fn factorise(&mut self, context: &Context) -> Result<()> {
        self.any_root(context).map(|root| self.set_root(root.as_ref()))
    }

    /// A copy without the directions that rounding could have made, if there are any, as after equal
    /// rows. Beside a small penalty they would pass for signal, and fit the targets' residuals.
    pub(super) fn without_rounding(&self, context: &Context) -> Result<Option<Self>> {
        /// So short that no target is a pivot before a column that counts.
        const TARGET_LENGTH: f64 = 1e-10 * RANK_CUT;
        let (root, sizes) = (self.any_root(context)?, self.sizes());
        let unit = |(j, column): (usize, ColRef<f64>)| match sizes.get(j) {
            Some(size) => column.norm_l2() + SIZE_SHARE * size,
            None => column.norm_l2() / TARGET_LENGTH,
        };
        let units: Vec<f64> = root.col_iter().enumerate().map(unit).collect();
        let scaled =
            Mat::from_fn(root.nrows(), units.len(), |i, j| root[(i, j)] * reciprocal(units[j]));
        let (upper, order) = dense::pivoted_triangle(context, scaled)?;
        let rank = (0..upper.nrows()).take_while(|&i| upper[(i, i)].abs() > RANK_CUT).count();
        if rank == upper.nrows().min(sizes.len()) {
            return Ok(None);
        }
        let (mut copy, mut root) = (self.clone(), Mat::zeros(upper.nrows(), units.len()));
        for (column, j) in upper.col_iter().zip(order) {
            let height = if j < sizes.len() { rank } else { upper.nrows() };
            (0..height).for_each(|i| root[(i, j)] = column[i] * units[j]);
        }
        copy.set_root(root.as_ref());
        Ok(Some(copy))
    }

    /// Each column's length before any shift, as far as its mean makes it.
    fn sizes(&self) -> Vec<f64> {
        self.means().map(|mean| mean.abs() * self.scatter.weight.sqrt()).collect()
    }

    pub fn origin(&self) -> Origin<'_> {
        let (columns, targets) = self.shift.split_at(self.scatter.means.len());
        Origin { columns, targets }
    }

    pub(super) fn is_factored(&self) -> bool {
        self.root.is_some()
    }

    pub fn validate(&self, n_features: usize, n_targets: usize) -> Result<()> {
        let Scatter { weight, means, target_means, norms, gram, cross, target_squares } =
            &self.scatter;
        let has_products = match &self.root {
            Some(Packed(root)) => root.len().is_multiple_of(n_features + n_targets),
            None => {
                (norms.len(), gram.len(), cross.len())
                    == (n_features, n_features * n_features, n_features * n_targets)
            }
        };
        let all = [means, target_means, norms, gram, cross, target_squares, &self.shift];
        ensure!(
            has_products
                && (means.len(), self.shift.len()) == (n_features, n_features + n_targets)
                && (target_means.len(), target_squares.len()) == (n_targets, n_targets)
                && all
                    .into_iter()
                    .chain(self.root.as_ref().map(|it| &it.0))
                    .all(|it| are_finite(it))
                && *weight > 0.0
                && self.unit > 0.0,
            Damaged,
            "its sums of squares do not match its columns"
        );
        Ok(())
    }

    /// A root of the products, made from the sums if need be.
    fn any_root(&self, context: &Context) -> Result<Mat<f64>> {
        if let Some(root) = self.root() {
            return Ok(root.to_owned());
        }
        let (scatter, p) = (&self.scatter, self.scatter.means.len());
        let scales: Vec<f64> = scatter.norms.iter().copied().map(reciprocal).collect();
        let entry = |i: usize, j: usize| scatter.gram[i * p + j] * scales[i] * scales[j];
        let Staircase { upper, beside, order } =
            Staircase::of_sums(context, entry, &(0..p).collect::<Vec<_>>(), 1e-12)?;
        let (rank, n_targets) = (upper.nrows(), self.shift.len() - p);
        let mut root = Mat::zeros(rank + n_targets, p + n_targets);
        for (column, &j) in upper.col_iter().chain(beside.col_iter()).zip(&order) {
            (0..rank).for_each(|i| root[(i, j)] = column[i] * scatter.norms[j]);
        }
        let mut turned =
            Mat::from_fn(rank, n_targets, |i, k| scatter.cross(k)[order[i]] * scales[order[i]]);
        upper.transpose().solve_lower_triangular_in_place(&mut turned);
        root.as_mut().get_mut(..rank, p..).copy_from(&turned);
        for (k, squares) in scatter.target_squares.iter().enumerate() {
            root[(rank + k, p + k)] = (squares - turned.col(k).squared_norm_l2()).max(0.0).sqrt();
        }
        Ok(root)
    }

    /// Takes in the rows of another. The distance between the two means is one more row.
    pub fn absorb(&mut self, context: &Context, other: &Self, has_intercept: bool) -> Result<()> {
        ensure!(
            other.shift.len() == self.shift.len(),
            Invalid,
            "y must have the same number of columns for all the rows."
        );
        let ratio = other.unit / self.unit;
        let (mine, theirs) = (self.scatter.weight, other.scatter.weight * ratio);
        let share = theirs / (mine + theirs);
        let mut between = Mat::zeros(1, self.shift.len());
        let means = self.scatter.means.iter_mut().chain(&mut self.scatter.target_means);
        let their_means = other.scatter.means.iter().chain(&other.scatter.target_means);
        for (j, (mean, their_mean)) in means.zip(their_means).enumerate().filter(|_| has_intercept)
        {
            let distance = (other.shift[j] - self.shift[j]) + (their_mean - *mean);
            between[(0, j)] = distance * (mine * share).sqrt();
            *mean += share * distance;
        }
        self.scatter.weight += theirs;
        let (mine, theirs) = (self.any_root(context)?, other.any_root(context)? * ratio.sqrt());
        let root =
            dense::triangle(context, stack(&[theirs.as_ref(), mine.as_ref(), between.as_ref()]))?;
        self.set_root(root.as_ref());
        Ok(())
    }

    /// The sums, made from the root if need be.
    pub fn sums(&self, context: &Context) -> Result<Scatter> {
        let (mut scatter, p) = (self.scatter.clone(), self.scatter.means.len());
        if let Some(root) = self.root() {
            let products = dense::product(context, root.get(.., ..p).transpose(), root)?;
            scatter.gram = products.col_iter().flat_map(|column| column.iter().copied()).collect();
            scatter.cross = scatter.gram.split_off(p * p);
        }
        Ok(scatter)
    }

    /// None if the memory holds sums, and they are too ill-conditioned.
    pub(super) fn factor(
        &self,
        context: &Context,
        alpha: f64,
        solver: Solver,
    ) -> Result<Option<Factor>> {
        let sizes = self.sizes();
        match self.root() {
            Some(root) => {
                Factor::of_root(context, root.get(.., ..sizes.len()), &sizes, alpha, solver)
                    .map(Some)
            }
            None => Factor::of_sums(context, &self.scatter, &sizes, alpha),
        }
    }

    /// The coefficients for one target, and its residual's squares.
    pub(super) fn solve(&self, factor: &Factor, target: usize, alpha: f64) -> (Vec<f64>, f64) {
        let Some(root) = self.root() else {
            let coefficients = factor.solve(self.scatter.cross(target)).0;
            let squares = self.scatter.residual(target, &coefficients).1;
            return (coefficients, squares);
        };
        let p = self.scatter.means.len();
        let (columns, mut coefficients) = (root.get(.., ..p), vec![0.0; p]);
        let mut residual = root.col(p + target).to_owned();
        // The first step is the seminormal equations, and the rest bring QR's own accuracy.
        for _ in 0..4 {
            let mut gradient: Vec<f64> =
                (columns.transpose() * &residual).iter().copied().collect();
            add_scaled(&mut gradient, -alpha, &coefficients);
            add_scaled(&mut coefficients, 1.0, &factor.solve(&gradient).0);
            residual = root.col(p + target) - columns * ColRef::from_slice(&coefficients);
        }
        (coefficients, residual.squared_norm_l2())
    }

    /// The columns' means, or zeros if there is no intercept.
    pub fn means(&self) -> impl Iterator<Item = f64> {
        self.scatter.means.iter().zip(&self.shift).map(|(mean, shift)| mean + shift)
    }

    /// The rows' weight, and each target's squares about its mean, in the caller's unit.
    pub fn totals(&self) -> (f64, Vec<f64>) {
        (
            self.scatter.weight * self.unit,
            self.scatter.target_squares.iter().map(|it| it * self.unit).collect(),
        )
    }

    /// T, with TTᵀ the pseudo-inverse of the centred XᵀWX.
    pub fn inverse_root(&self, context: &Context) -> Result<Mat<f64>> {
        let factor = self.factor(context, 0.0, Solver::Auto)?;
        ensure!(factor.is_some(), Damaged, "its sums of squares cannot be factored");
        Ok(factor.map_or_else(Mat::new, |it| it.inverse_root / self.unit.sqrt()))
    }
}
