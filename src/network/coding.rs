//! How the classifier turns a column's values into states.

use serde::{Deserialize, Serialize};

use super::{MISSING, State};
use crate::data::bins::{Bins, Rule};
use crate::data::sketch::Sketch;
use crate::math::simd::vectorized;

#[derive(Serialize, Deserialize)]
pub(super) enum Coding {
    /// State `i` holds the values in `(thresholds[i - 1], thresholds[i]]`.
    Numeric { thresholds: Vec<f64> },
    /// State `i` is level `kept[i]` of the column's `n_levels`. Other levels count as missing.
    Categorical { n_levels: u32, kept: Vec<u32> },
}

impl Coding {
    pub fn new(sketch: &Sketch, n_levels: u32, max_bins: usize) -> Self {
        let bins =
            if n_levels == 0 { Bins::numeric(sketch, max_bins) } else { Bins::categorical(sketch) };
        match bins.rule {
            Rule::Numeric { thresholds, .. } => Self::Numeric { thresholds },
            Rule::Categorical { levels, .. } => Self::Categorical { n_levels, kept: levels },
        }
    }

    pub fn n_states(&self) -> usize {
        match self {
            Self::Numeric { thresholds } => thresholds.len() + 1,
            Self::Categorical { kept, .. } => kept.len().max(1),
        }
    }

    pub fn n_levels(&self) -> u32 {
        match self {
            Self::Numeric { .. } => 0,
            Self::Categorical { n_levels, .. } => *n_levels,
        }
    }

    pub fn is_valid(&self) -> bool {
        match self {
            Self::Numeric { thresholds } => thresholds.is_sorted(),
            Self::Categorical { n_levels, kept } => {
                kept.is_sorted_by(|a, b| a < b) && kept.last().unwrap_or(&0) < n_levels
            }
        }
    }

    pub fn apply(&self, values: &[f64], states: &mut [State]) {
        match self {
            Self::Numeric { thresholds } => vectorized!(_ => {
                for (state, value) in states.iter_mut().zip(values) {
                    *state = if value.is_nan() { MISSING } else { 0 };
                }
                for threshold in thresholds {
                    for (state, value) in states.iter_mut().zip(values) {
                        *state += State::from(value > threshold);
                    }
                }
            }),
            Self::Categorical { kept, .. } => {
                for (state, &value) in states.iter_mut().zip(values) {
                    let level = value as u32;
                    *state = match kept.get(level as usize) {
                        _ if value.is_nan() => MISSING,
                        // Usually every level is kept.
                        Some(&found) if found == level => level as State,
                        _ => kept.binary_search(&level).map_or(MISSING, |at| at as State),
                    };
                }
            }
        }
    }
}
