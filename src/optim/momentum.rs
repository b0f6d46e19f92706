//! Stochastic steps in f32: Adam (Kingma and Ba 2015), and descent with momentum.

use crate::math::simd::vectorized;

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    Adam { decays: (f32, f32), epsilon: f32 },
    Momentum { share: f32, looks_ahead: bool },
}

/// Values that decay for ever would become subnormal, and slow, so below this they become zero.
pub const NEGLIGIBLE: f32 = 1e-18;

#[inline(always)]
pub fn flushed(value: f32) -> f32 {
    if value.abs() < NEGLIGIBLE { 0.0 } else { value }
}

impl Rule {
    /// The rate of step number `step`, from one, which for Adam makes up for moments that start at zero.
    pub fn corrected(self, rate: f64, step: u64) -> f32 {
        let Self::Adam { decays, .. } = self else { return rate as f32 };
        let filled = |decay: f32| 1.0 - f64::from(decay).powf(step as f64);
        (rate * filled(decays.1).sqrt() / filled(decays.0)) as f32
    }

    /// Moves some parameters and their two moments.
    pub fn step(self, rate: f32, gradient: &[f32], [values, firsts, seconds]: [&mut [f32]; 3]) {
        let each = values.iter_mut().zip(gradient).zip(firsts.iter_mut().zip(seconds));
        vectorized!(_ => match self {
            Self::Adam { decays, epsilon } => {
                for ((value, &slope), (first, second)) in each {
                    *first = flushed(decays.0 * *first + (1.0 - decays.0) * slope);
                    *second = decays.1 * *second + (1.0 - decays.1) * (slope * slope + 1e-30);
                    *value = flushed(*value - rate * *first / (second.sqrt() + epsilon));
                }
            }
            Self::Momentum { share, looks_ahead } => {
                for ((value, &slope), (speed, _)) in each {
                    *speed = flushed(share * *speed - rate * slope);
                    *value = flushed(*value + if looks_ahead { share * *speed - rate * slope } else { *speed });
                }
            }
        })
    }
}
