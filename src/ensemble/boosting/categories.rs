//! The best way to divide a feature's categories in two.
//!
//! Levels are sorted by their Newton step, and the best cut of that order is the best subset
//! (Fisher 1958). But among many levels, much of that gain is noise. Giving each of k levels its
//! own value gains about k φ by chance alone, where φ is the leaf's noise level. As in an analysis
//! of variance, only the excess over that is signal, and a split is credited with the same share of
//! its gain. So a column of thousands of levels is split only where it holds more than noise.

use super::cell::Cell;
use super::gain::{Criterion, Leaf, PADDING};

/// A level with this many rows moves halfway to the middle of the order.
const PRIOR_ROWS: f64 = 10.0;
/// Real gradients gain somewhat more by chance than normal ones would.
const HEAVY_TAILS: f64 = 1.25;
/// In standard deviations of the χ² distribution.
const MARGIN: f64 = 1.5;

/// What depends only on the leaf.
pub struct Noise {
    /// The leaf's G / H.
    slope: f64,
    /// Curvature added to each level, which draws thin levels to the middle of the order.
    prior: f64,
    /// φ: the variance of the gradients for each unit of curvature.
    dispersion: f64,
}

impl Noise {
    pub fn new(criterion: &Criterion, leaf: &Leaf) -> Self {
        let scale = &criterion.scale;
        let (gradient, curvature) = (leaf.total.gradient as f64, scale.curvature(leaf.total));
        let weight = (leaf.spread as u32).max(1) as f64 / scale.weight;
        let squares = (leaf.spread >> 32) as f64 / scale.square * scale.gradient * scale.gradient;
        Self {
            slope: gradient / curvature,
            prior: PRIOR_ROWS * curvature / weight,
            dispersion: (squares - gradient * gradient / weight).max(0.0) / curvature,
        }
    }

    /// What `levels` levels gain by chance beyond what two would: a χ² mean and a safety margin.
    fn chance_gain(&self, levels: usize) -> f64 {
        let freedom = levels.saturating_sub(2) as f64;
        self.dispersion * (HEAVY_TAILS * freedom + MARGIN * (2.0 * freedom).sqrt())
    }
}

/// Working memory for the search.
#[derive(Default)]
pub struct LevelSorter {
    /// A level's step in the high half and its bin in the low half.
    keys: Vec<i64>,
    lefts: Vec<Cell>,
}

impl LevelSorter {
    /// The gain, sums and bins of the left side of the best split, if its gain reaches `to_beat`.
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
        let excess = |cell: Cell| cell.gradient as f64 - scale.curvature(cell) * noise.slope;
        // No split gains more than giving every level its own value.
        let (mut ceiling, mut count) = (0.0, 0);
        for &cell in bins {
            ceiling += excess(cell).powi(2) / scale.curvature(cell).max(1.0);
            count += usize::from(cell.mass != 0);
        }
        let signal = ceiling - noise.chance_gain(count);
        if count < 2 || signal * (1.0 + 1e-6) <= to_beat {
            return None;
        }
        self.keys.clear();
        self.keys.extend(bins.iter().zip(0..).filter(|(cell, _)| cell.mass != 0).map(
            |(&cell, bin)| {
                let bits = ((excess(cell) / (scale.curvature(cell) + noise.prior)) as f32).to_bits()
                    as i32;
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
        let (gain, last) = criterion.best(leaf, &self.lefts, count - 1, 0)?;
        let gain = gain * f64::from((signal / ceiling) as f32);
        if gain < to_beat {
            return None;
        }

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
