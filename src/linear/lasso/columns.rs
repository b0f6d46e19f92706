//! A sum of squares that is known by its residual and by the columns fetched so far.

use crate::data::table::{Selection, Table};
use crate::error::Result;
use crate::linear::centred::Centred;
use crate::math::sparse::{add_at, dot_at};
use crate::math::vector::{add_scaled, dot};
use crate::optim::coordinate::Quadratic;
use crate::runtime::Context;

/// A column times the roots of the weights. A dense one is centred, and a sparse one is not.
struct Column {
    values: Vec<f64>,
    positions: Option<Vec<u32>>,
    /// What is left to subtract.
    mean: f64,
}

pub struct ColumnQuadratic<'a> {
    centred: &'a Centred<'a>,
    columns: Vec<Option<Box<Column>>>,
    /// Without the columns' means, and so off by a multiple of the roots of the weights.
    residual: Vec<f64>,
    /// That multiple.
    level: f64,
    /// How many columns and values have been fetched.
    fetched: (usize, usize),
}

impl<'a> ColumnQuadratic<'a> {
    /// At coefficients of zero.
    pub fn new(centred: &'a Centred<'a>, target: usize) -> Self {
        let columns = centred.means.iter().map(|_| None).collect();
        Self { centred, columns, residual: centred.target(target), level: 0.0, fetched: (0, 0) }
    }

    /// Makes sure of some features, which are in order.
    pub fn fetch(&mut self, context: &Context, features: &[usize]) -> Result<()> {
        let (Centred { design, means, roots, .. }, matrix) =
            (self.centred, &self.centred.design.matrix);
        let is_absent = |&j: &usize| self.columns[j].is_none();
        let is_scanned = matches!(matrix.table, Table::Sparse(_));
        // Each fetch scans all of a sparse table, so past an eighth of the columns it takes them all.
        let absent: Vec<usize> = match matrix.is_sparse() && 8 * features.len() > means.len() {
            true => (0..means.len()).filter(is_absent).collect(),
            false => features.iter().copied().filter(is_absent).collect(),
        };
        let groups = absent.chunks(if is_scanned { usize::MAX } else { 32 });
        let groups = context.map(groups, 3 * absent.len() * design.n_rows, |group| {
            let mut columns = Vec::with_capacity(group.len());
            matrix.table.read(&Selection::new(group.to_vec()), &design.rows(), |slot, stretch| {
                let (shift, mean) = (matrix.shift[group[slot]], means[group[slot]]);
                let column = if matrix.is_sparse() {
                    let mut values = Vec::with_capacity(stretch.values.len());
                    stretch.for_each(|row, value| values.push((value - shift) * roots[row]));
                    Column { values, positions: stretch.positions.map(<[u32]>::to_vec), mean }
                } else {
                    let mut values = vec![0.0; design.n_rows];
                    self.centred.centre(group[slot], stretch, &mut values);
                    Column { values, positions: None, mean: 0.0 }
                };
                columns.push(Box::new(column));
            });
            Ok(columns)
        })?;
        for (j, column) in absent.iter().zip(groups.into_iter().flatten()) {
            self.fetched = (self.fetched.0 + 1, self.fetched.1 + column.values.len());
            self.columns[*j] = Some(column);
        }
        Ok(())
    }

    fn column(&self, j: usize) -> &Column {
        self.columns[j].as_ref().expect("candidates are fetched first")
    }

    /// Each row's residual times its weight.
    pub fn weighted_residuals(&self) -> impl Iterator<Item = f64> {
        self.residual
            .iter()
            .zip(&self.centred.roots)
            .map(|(it, root)| (it - self.level * root) * root)
    }

    fn weight(&self) -> f64 {
        self.centred.design.weights.total
    }
}

impl Quadratic for ColumnQuadratic<'_> {
    fn correlation(&self, j: usize) -> f64 {
        let Column { values, positions, mean } = self.column(j);
        let Some(positions) = positions else { return dot(values, &self.residual) };
        // SAFETY: `fetch` indexed the roots by each position, and there is a residual for each root.
        let sum = unsafe { dot_at(0.0, (positions, values), &self.residual) };
        sum - mean * self.level * self.weight()
    }

    fn product(&self, i: usize, j: usize) -> f64 {
        let (first, second) = (self.column(i), self.column(j));
        let (Some(left), Some(right)) = (&first.positions, &second.positions) else {
            return dot(&first.values, &second.values);
        };
        let (mut a, mut b, mut sum) = (0, 0, 0.0);
        while a < left.len() && b < right.len() {
            sum += if left[a] == right[b] { first.values[a] * second.values[b] } else { 0.0 };
            (a, b) = (a + usize::from(left[a] <= right[b]), b + usize::from(right[b] <= left[a]));
        }
        sum - first.mean * second.mean * self.weight()
    }

    fn square(&self, j: usize) -> f64 {
        self.centred.moments.spread(j + 1)
    }

    fn residual_squares(&self) -> f64 {
        (dot(&self.residual, &self.residual) - self.level * self.level * self.weight()).max(0.0)
    }

    fn step(&mut self, j: usize, delta: f64) {
        let Column { values, positions, mean } =
            self.columns[j].as_deref().expect("candidates are fetched first");
        let Some(positions) = positions else {
            return add_scaled(&mut self.residual, -delta, values);
        };
        // SAFETY: as in `correlation`.
        unsafe { add_at(&mut self.residual, -delta, (positions, values)) };
        self.level -= delta * mean;
    }

    fn costs(&self) -> (f64, f64) {
        let length = self.fetched.1 as f64 / self.fetched.0.max(1) as f64;
        let (step, product) =
            if self.centred.design.matrix.is_sparse() { (10.0, 40.0) } else { (2.0, 1.0) };
        (100.0 + step * length, 50.0 + product * length)
    }
}
