//! The units in which methods that take small steps see the columns.

use crate::data::design::{Design, Moments};
use crate::math::vector::is_rounding;

/// Each column's mean and spread over all the rows seen so far, in the table's own terms.
#[derive(Clone, Default)]
pub struct Standards {
    /// In the caller's unit.
    pub weight: f64,
    pub means: Vec<f64>,
    pub variances: Vec<f64>,
    /// How far a value has been from the mean.
    pub reach: Vec<f64>,
}

impl Standards {
    /// Takes in more rows (Chan, Golub and LeVeque 1979).
    pub fn absorb(&mut self, design: &Design, moments: &Moments) {
        let (p, total) = (design.n_features(), design.weights.total);
        for values in [&mut self.means, &mut self.variances, &mut self.reach] {
            values.resize(p, 0.0);
        }
        self.weight += total * design.weights.unit;
        let share = total * design.weights.unit / self.weight;
        for j in 0..p {
            let moved = design.matrix.shift[j] + moments.mean(j + 1) - self.means[j];
            let between = share * (1.0 - share) * moved * moved;
            self.means[j] += share * moved;
            self.variances[j] +=
                share * (moments.spread(j + 1) / total - self.variances[j]) + between;
            self.reach[j] = self.reach[j].max(moments.reach(j + 1));
        }
    }

    /// About how many rows have been seen, which gives each batch its own random numbers.
    pub fn stream_position(&self, design: &Design) -> u64 {
        (self.weight / design.weights.unit).round() as u64
    }

    /// The mean of each column of the shifted design.
    pub fn centres(&self, design: &Design) -> Vec<f64> {
        let mut centres = vec![0.0; design.width()];
        for (j, shift) in design.matrix.shift.iter().enumerate() {
            centres[j + 1] = self.means[j] - shift;
        }
        centres
    }

    /// The square of each column's unit, or zero for a constant. A rare column's values would be
    /// huge in units of its deviation, so the unit is at least a quarter of its reach.
    pub fn squared_units(&self, design: &Design) -> Vec<f64> {
        let mut units = vec![0.0; design.width()];
        units[0] = design.matrix.one;
        for (j, (&variance, reach)) in self.variances.iter().zip(&self.reach).enumerate() {
            let is_constant = is_rounding(variance.sqrt(), self.means[j]);
            units[j + 1] = if is_constant { 0.0 } else { variance.max(reach * reach / 16.0) };
        }
        units
    }
}
