//! The best way to divide a feature's categories in two.
//!
//! Levels are sorted by their Newton step, and the best cut of that order is the best subset
//! (Fisher 1958). But choosing m of k levels fits noise: by chance alone it gains about
//! φ ln C(k, m), where φ is the leaf's noise level. Each candidate is charged for that, so a column
//! of thousands of levels is split only where it holds more than noise.

use super::cell::Cell;
use super::gain::{Criterion, Leaf, PADDING};

/// What depends only on the leaf.
pub struct Noise {
    /// The leaf's G / H.
    slope: f64,
    /// Curvature added to each level, which draws thin levels to the middle of the order.
    prior: f64,
    charge: f64,
}

impl Noise {
    pub fn new(criterion: &Criterion, leaf: &Leaf) -> Self {
        let scale = &criterion.scale;
        let (gradient, curvature) = (leaf.total.gradient as f64, scale.curvature(leaf.total));
        let weight = (leaf.spread as u32).max(1) as f64 / scale.weight;
        let squares = (leaf.spread >> 32) as f64 / scale.square * scale.gradient * scale.gradient;
        let dispersion = (squares - gradient * gradient / weight).max(0.0) / curvature;
        Self {
            slope: gradient / curvature,
            prior: crate::knob(1, 10.0) * curvature / weight,
            charge: crate::knob(2, 1.0) * dispersion,
        }
    }
}

/// Working memory for the search.
#[derive(Default)]
pub struct LevelSorter {
    /// A level's step in the high half and its bin in the low half.
    keys: Vec<i64>,
    lefts: Vec<Cell>,
    penalties: Vec<f64>,
    ln_factorials: Vec<f64>,
}

impl LevelSorter {
    /// The gain, sums and bins of the left side of the best split, if its gain may reach `to_beat`.
    ///
    /// The last of `bins` holds missing values, which always end up on the right. If the leaf has
    /// none, the right side is the heavier.
    pub fn best(
        &mut self,
        criterion: &Criterion,
        leaf: &Leaf,
        noise: &Noise,
        bins: &[Cell],
        to_beat: f64,
    ) -> Option<(f64, Cell, Vec<u16>)> {
        let scale = &criterion.scale;
        // No split gains more than giving every level its own value.
        let mut ceiling = 0.0;
        let mut count = 0;
        for &cell in bins {
            let curvature = scale.curvature(cell);
            let excess = cell.gradient as f64 - curvature * noise.slope;
            ceiling += excess * excess / curvature.max(1.0);
            count += usize::from(cell.mass != 0);
        }
        while self.ln_factorials.len() <= count {
            let n = self.ln_factorials.len() as f64;
            self.ln_factorials.push(self.ln_factorials.last().map_or(0.0, |last| last + n.ln()));
        }
        let ln = &self.ln_factorials;
        // Halved, since swapping the sides gives the same split.
        let penalty =
            |m: usize| noise.charge * (ln[count] - ln[m] - ln[count - m] - std::f64::consts::LN_2);
        if count < 2 || ceiling * (1.0 + 1e-6) - penalty(1) < to_beat {
            return None;
        }
        self.keys.clear();
        self.keys.extend(bins.iter().zip(0..).filter(|(cell, _)| cell.mass != 0).map(
            |(&cell, bin)| {
                let curvature = scale.curvature(cell);
                let step =
                    (cell.gradient as f64 - curvature * noise.slope) / (curvature + noise.prior);
                let bits = (step as f32).to_bits() as i32;
                i64::from(bits ^ ((bits >> 31) & i32::MAX)) << 32 | bin
            },
        ));
        self.keys.sort_unstable();
        let mut sum = Cell::default();
        self.lefts.clear();
        self.lefts.extend(self.keys.iter().map(|&key| {
            sum += bins[key as u16 as usize];
            sum
        }));
        self.lefts.resize(count + PADDING, sum);
        self.penalties.clear();
        self.penalties.extend((1..count).map(penalty));
        self.penalties.resize(count + PADDING, 0.0);
        let best = criterion.best(leaf, &self.lefts, &self.penalties, count - 1, 0);
        let (gain, last) = best.filter(|&(gain, _)| gain >= to_beat)?;

        let (low, high) = self.keys.split_at(last + 1);
        let (low_sum, high_sum) = (self.lefts[last], leaf.total - self.lefts[last]);
        let low_goes_right = match bins[bins.len() - 1].mass {
            0 => scale.curvature(low_sum) > scale.curvature(high_sum),
            _ => low.iter().any(|&key| key as u16 as usize == bins.len() - 1),
        };
        let (left, keys) = if low_goes_right { (high_sum, high) } else { (low_sum, low) };
        Some((gain, left, keys.iter().map(|&key| key as u16).collect()))
    }
}
