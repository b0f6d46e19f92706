//! Penalties on coefficients.

use crate::math::vector::shrink;

/// `l1 |β| + l2 β² / 2` for each coefficient.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Penalty {
    pub l1: f64,
    pub l2: f64,
}

impl Penalty {
    /// The elastic net of a strength, of which `l1_ratio` is the share of the first term.
    pub fn elastic(strength: f64, l1_ratio: f64) -> Self {
        Self { l1: strength * l1_ratio, l2: strength * (1.0 - l1_ratio) }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { l1: self.l1 * factor, l2: self.l2 * factor }
    }

    pub fn is_none(self) -> bool {
        self == Self::default()
    }

    /// The β that minimises the penalty plus `curvature β² / 2 - pull β`.
    pub fn minimiser(self, pull: f64, curvature: f64) -> f64 {
        shrink(pull, self.l1) / (curvature + self.l2)
    }
}
