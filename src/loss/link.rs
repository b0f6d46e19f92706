//! From raw predictions to means and probabilities.

use serde::{Deserialize, Serialize};

use crate::math::elementary::{exp, ln, sigmoid};
use crate::math::simd::vectorized;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    Identity,
    Log,
    Logit,
    Softmax,
}

impl Link {
    /// How many responses a row has, given its number of raw outputs.
    pub fn responses(self, outputs: usize) -> usize {
        if self == Self::Logit { 2 } else { outputs }
    }

    /// The responses of `n_rows` rows. Both they and `raw` hold one output after another.
    pub fn respond(self, raw: &[f64], n_rows: usize) -> Vec<f64> {
        let mut out = vec![0.0; self.responses(raw.len() / n_rows) * n_rows];
        vectorized!(_ => match self {
            Self::Identity => out.copy_from_slice(raw),
            Self::Log => {
                for (out, &f) in out.iter_mut().zip(raw) {
                    *out = exp(f);
                }
            }
            Self::Logit => {
                let (negative, positive) = out.split_at_mut(n_rows);
                for ((negative, positive), &f) in negative.iter_mut().zip(positive).zip(raw) {
                    (*positive, *negative) = sigmoid(f);
                }
            }
            Self::Softmax => {
                let raw: Vec<&[f64]> = raw.chunks_exact(n_rows).collect();
                // Subtracting a logarithm of the sum instead would lose it beside large scores.
                let mut shifts = vec![0.0; 2 * n_rows];
                let (shifts, sums) = shifts.split_at_mut(n_rows);
                write_largest(&raw, shifts);
                for (out, raw) in out.chunks_exact_mut(n_rows).zip(raw) {
                    for (((out, f), shift), sum) in out.iter_mut().zip(raw).zip(&*shifts).zip(&mut *sums) {
                        *out = exp(f - shift);
                        *sum += *out;
                    }
                }
                sums.iter_mut().for_each(|sum| *sum = sum.recip());
                for out in out.chunks_exact_mut(n_rows) {
                    out.iter_mut().zip(&*sums).for_each(|(out, scale)| *out *= scale);
                }
            }
        });
        out
    }
}

#[inline(always)]
fn write_largest(raw: &[&[f64]], out: &mut [f64]) {
    out.copy_from_slice(raw[0]);
    for raw in &raw[1..] {
        for (largest, &f) in out.iter_mut().zip(*raw) {
            *largest = if f > *largest { f } else { *largest };
        }
    }
}

/// Writes ln Σₖ exp(rawₖ) for each row, shifted by the largest term so that nothing overflows.
#[inline(always)]
pub(super) fn log_sum_exp(raw: &[&[f64]], out: &mut [f64], scratch: &mut [f64]) {
    write_largest(raw, out);
    scratch.fill(0.0);
    for raw in raw {
        for ((sum, largest), f) in scratch.iter_mut().zip(&*out).zip(*raw) {
            *sum += exp(f - largest);
        }
    }
    for (largest, &sum) in out.iter_mut().zip(&*scratch) {
        *largest += ln(sum);
    }
}
