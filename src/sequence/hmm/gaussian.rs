//! States that emit normal vectors, and their re-estimation.

use serde::{Deserialize, Serialize};

use super::NO_COUNT;
use super::covariance::{Floor, Shape};
use crate::data::table::LARGEST;

use crate::error::Result;
use crate::math::vector::padded;
use crate::runtime::Context;

#[derive(Clone, Serialize, Deserialize)]
pub struct Gaussian {
    pub n_columns: usize,
    /// A row for each state.
    pub means: Vec<f64>,
    pub is_full: bool,
    /// For each state, a symmetric matrix if they are full, and otherwise its diagonal.
    pub covariances: Vec<f64>,
}

/// The place of a pair of columns in a lower triangle that is stored by row.
pub(super) fn triangular(i: usize, j: usize) -> usize {
    i.max(j) * (i.max(j) + 1) / 2 + i.min(j)
}

impl Gaussian {
    pub fn n_states(&self) -> usize {
        self.means.len() / self.n_columns
    }

    /// The length of one state's covariances.
    pub(super) fn size(&self) -> usize {
        if self.is_full { self.n_columns.saturating_mul(self.n_columns) } else { self.n_columns }
    }

    pub(super) fn is_valid(&self, n_states: usize) -> bool {
        self.n_columns > 0
            && n_states.checked_mul(self.n_columns) == Some(self.means.len())
            && n_states.checked_mul(self.size()) == Some(self.covariances.len())
            && self.means.iter().all(|it| it.abs() <= 2.0 * LARGEST)
            && self.covariances.iter().all(|&it| it.is_finite() && (self.is_full || it > 0.0))
    }

    /// A tally has padded rows of states: a weight for each column, then each column's weighted
    /// deviation from the present mean, and then the products of those that the covariances need.
    pub(super) fn tally_size(&self) -> usize {
        let products = if self.is_full { triangular(self.n_columns, 0) } else { self.n_columns };
        (2 * self.n_columns + products) * padded(self.n_states())
    }

    /// The most likely parameters, given a tally. Covariances are learnt only if there is a floor.
    pub(super) fn reestimate(
        &mut self,
        context: &Context,
        sums: &[f64],
        learns_means: bool,
        covariances: Option<(Shape, &Floor)>,
    ) -> Result<()> {
        let (n_columns, n_states, size) = (self.n_columns, self.n_states(), self.size());
        let sum = |state: usize, row: usize| sums[row * padded(n_states) + state];
        let moved = |state: usize, column: usize| match sum(state, column) {
            weight if learns_means && weight > NO_COUNT => sum(state, n_columns + column) / weight,
            _ => 0.0,
        };
        for (at, mean) in self.means.iter_mut().enumerate() {
            *mean += moved(at / n_columns, at % n_columns);
        }
        let Some((shape, floor)) = covariances else { return Ok(()) };
        // The scatter about the new means at one place of a state's covariances, and its weight.
        let scatter = |state: usize, at: usize| {
            let (i, j) = if self.is_full { (at / n_columns, at % n_columns) } else { (at, at) };
            let product =
                sum(state, 2 * n_columns + if self.is_full { triangular(i, j) } else { i });
            (product - sum(state, i) * (moved(state, i) * moved(state, j)), sum(state, i))
        };
        let add = |a: (f64, f64), b: (f64, f64)| (a.0 + b.0, a.1 + b.1);
        let n_distinct = if shape == Shape::Tied { 1 } else { n_states };
        for (state, covariances) in self.covariances.chunks_mut(size).take(n_distinct).enumerate() {
            let all_columns = (shape == Shape::Spherical)
                .then(|| (0..size).map(|at| scatter(state, at)).fold((0.0, 0.0), add));
            for (at, it) in covariances.iter_mut().enumerate() {
                let (scatter, weight) = all_columns.unwrap_or_else(|| match shape {
                    Shape::Tied => (0..n_states).map(|it| scatter(it, at)).fold((0.0, 0.0), add),
                    _ => scatter(state, at),
                });
                *it = if weight > NO_COUNT { scatter / weight } else { *it };
            }
            floor.raise(context, shape, covariances)?;
        }
        for state in n_distinct..n_states {
            self.covariances.copy_within(..size, state * size);
        }
        Ok(())
    }
}
