//! The start and transition scores, in the forms that the recursions read.

use fearless_simd::{f64x4, f64x8, prelude::*};

use crate::math::elementary::fused_exp2;
use crate::math::simd::vectorized;
use crate::math::vector::{Aligned, LANES, padded};

pub const MAX_STATES: usize = 2048;

/// The least weight, where the largest is one. A product of three is still a normal number.
pub const FLOOR: f64 = 1e-100;
const LOG_FLOOR: f64 = -100.0 * std::f64::consts::LN_10;

/// Up to this many states, the commonest case, fill only half a vector.
const HALF: usize = LANES / 2;

/// Scores of zero, padded.
pub fn blank_row(n_states: usize) -> Aligned {
    let mut row = Aligned::zeros(n_states);
    row[n_states..].fill(f64::NEG_INFINITY);
    row
}

/// The largest of a padded row, but never minus infinity, so that it can be subtracted.
#[inline(always)]
pub(super) fn peak<S: Simd>(simd: S, row: &[f64]) -> f64 {
    let mut most = f64x8::splat(simd, f64::MIN);
    for values in row.as_chunks::<LANES>().0.iter() {
        most = most.max(f64x8::from_slice(simd, values));
    }
    most.reduce_max()
}

/// Subtracts a row's [`peak`], and returns it.
#[inline(always)]
pub(super) fn lower<S: Simd>(simd: S, row: &mut [f64]) -> f64 {
    let shift = peak(simd, row);
    for values in row.as_chunks_mut::<LANES>().0.iter_mut() {
        (f64x8::from_slice(simd, values) - shift).store_slice(values);
    }
    shift
}

/// Turns each row of scores into weights between [`FLOOR`] and one, by subtracting its shift.
pub fn exponentiate(rows: &mut [f64], shifts: &mut [f64]) {
    const BLOCK: usize = 32;
    let width = rows.len() / shifts.len();
    vectorized!(simd => if width == LANES && are_half_empty(simd, rows) {
        let blocks = rows.as_chunks_mut::<LANES>().0.chunks_mut(BLOCK).zip(shifts.chunks_mut(BLOCK));
        let mut packed = [[0.0; HALF]; BLOCK];
        for (rows, shifts) in blocks {
            for ((row, shift), packed) in rows.iter().zip(shifts).zip(&mut packed) {
                let scores = f64x4::from_slice(simd, &row[..HALF]);
                *shift = scores.max(f64::MIN).reduce_max();
                (scores - *shift).store_slice(packed);
            }
            to_weights(simd, packed[..rows.len().next_multiple_of(2)].as_flattened_mut());
            for (row, packed) in rows.iter_mut().zip(&packed) {
                row[..HALF].copy_from_slice(packed);
                row[HALF..].fill(FLOOR);
            }
        }
    } else {
        for (row, shift) in rows.chunks_exact_mut(width).zip(shifts) {
            *shift = lower(simd, row);
        }
        to_weights(simd, rows);
    })
}

#[inline(always)]
fn are_half_empty<S: Simd>(simd: S, rows: &[f64]) -> bool {
    let mut most = f64x4::splat(simd, f64::NEG_INFINITY);
    for row in rows.as_chunks::<LANES>().0 {
        most = most.max(f64x4::from_slice(simd, &row[HALF..]));
    }
    most.reduce_max() == f64::NEG_INFINITY
}

/// The scores fill whole vectors.
#[inline(always)]
fn to_weights<S: Simd>(simd: S, scores: &mut [f64]) {
    let least = f64x8::splat(simd, LOG_FLOOR);
    for values in scores.as_chunks_mut::<LANES>().0 {
        let scores = f64x8::from_slice(simd, values);
        let floored = scores.simd_gt(least).select(scores, least);
        fused_exp2(simd, floored * std::f64::consts::LOG2_E).store_slice(values);
    }
}

/// The transitions out of each state, in one direction of time.
pub(super) struct Links {
    pub scores: Aligned,
    /// The padding is one, so that it is never the least of a prediction.
    weights: Aligned,
    /// The weights again, with rows of zeros, if there are few states.
    few: Option<[[f64; LANES]; HALF]>,
    pub width: usize,
    /// What was subtracted from the scores to make the weights.
    pub shift: f64,
}

impl Links {
    fn new(n_states: usize, score: impl Fn(usize, usize) -> f64) -> Self {
        let width = padded(n_states);
        let mut scores = Aligned::zeros(n_states * width);
        for (from, row) in scores.chunks_exact_mut(width).enumerate() {
            for (to, it) in row.iter_mut().enumerate() {
                *it = if to < n_states { score(from, to) } else { f64::NEG_INFINITY };
            }
        }
        let (mut weights, mut shift) = (scores.clone(), [0.0]);
        exponentiate(&mut weights, &mut shift);
        weights.chunks_exact_mut(width).for_each(|row| row[n_states..].fill(1.0));
        let row = |state| weights.as_chunks().0.get(state).copied().unwrap_or([0.0; LANES]);
        let few = (n_states <= HALF).then(|| std::array::from_fn(row));
        Self { scores, weights, few, width, shift: shift[0] }
    }

    /// Multiplies `from`, which has no padding, by the weights. `take` gets each vector of the
    /// product, and its first column.
    #[inline(always)]
    pub fn spread<S: Simd>(&self, simd: S, from: &[f64], mut take: impl FnMut(usize, f64x8<S>)) {
        let mut column = 0;
        while column < self.width {
            column += match (self.width - column) / LANES {
                1 => self.strip::<S, 1>(simd, from, column, &mut take),
                2 => self.strip::<S, 2>(simd, from, column, &mut take),
                _ => self.strip::<S, 3>(simd, from, column, &mut take),
            };
        }
    }

    /// [`Self::spread`] when `held` is the only vector of `from`, if it has only one. Few states are
    /// then read from that register, and do not wait for a trip through memory.
    #[inline(always)]
    pub fn spread_held<S: Simd>(
        &self,
        simd: S,
        (from, held): (&[f64], f64x8<S>),
        mut take: impl FnMut(usize, f64x8<S>),
    ) {
        let Some([a, b, c, d]) = &self.few else { return self.spread(simd, from, take) };
        let first =
            f64x8::from_slice(simd, a).mul_add(held[0], f64x8::from_slice(simd, b) * held[1]);
        let second =
            f64x8::from_slice(simd, c).mul_add(held[2], f64x8::from_slice(simd, d) * held[3]);
        take(0, first + second);
    }

    #[inline(always)]
    fn strip<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        from: &[f64],
        column: usize,
        take: &mut impl FnMut(usize, f64x8<S>),
    ) -> usize {
        // The next step waits for this one, so two short chains beat one long one.
        let mut sums = [[f64x8::splat(simd, 0.0); VECTORS]; 2];
        let (pairs, odd) = from.as_chunks::<2>();
        let mut rows = &self.weights[..];
        for pair in pairs {
            for (sums, &factor) in sums.iter_mut().zip(pair) {
                add_row(simd, sums, factor, &rows[column..]);
                rows = &rows[self.width..];
            }
        }
        if let [factor] = *odd {
            add_row(simd, &mut sums[0], factor, &rows[column..]);
        }
        for (v, (&even, &odd)) in sums[0].iter().zip(&sums[1]).enumerate() {
            take(column + v * LANES, even + odd);
        }
        VECTORS * LANES
    }
}

#[inline(always)]
fn add_row<S: Simd, const N: usize>(simd: S, sums: &mut [f64x8<S>; N], factor: f64, row: &[f64]) {
    for (sum, weights) in sums.iter_mut().zip(row[..N * LANES].as_chunks::<LANES>().0.iter()) {
        *sum = f64x8::from_slice(simd, weights).mul_add(f64x8::splat(simd, factor), *sum);
    }
}

pub struct Chain {
    pub n_states: usize,
    /// The padded length of a row.
    pub width: usize,
    pub(super) start: Aligned,
    start_weights: Aligned,
    start_shift: f64,
    /// Forwards in time, then backwards.
    pub(super) links: [Links; 2],
}

/// What a stretch of a sequence knows of the rest.
#[derive(Clone, Copy, Default)]
pub(super) struct Ends<'a> {
    pub is_start: bool,
    /// Replaces the first row: the scores of all paths up to it, itself included.
    pub first: Option<&'a [f64]>,
    /// Replaces the last row: the scores of all paths from it on.
    pub last: Option<&'a [f64]>,
}

impl Chain {
    /// `transition(from, to)` gives a score. Minus infinity forbids a start or a transition.
    pub fn new(start: &[f64], transition: impl Fn(usize, usize) -> f64) -> Self {
        let n_states = start.len();
        let mut scores = blank_row(n_states);
        scores[..n_states].copy_from_slice(start);
        let (mut start_weights, mut shift) = (scores.clone(), [0.0]);
        exponentiate(&mut start_weights, &mut shift);
        let links =
            [Links::new(n_states, &transition), Links::new(n_states, |i, j| transition(j, i))];
        let width = scores.len();
        Self { n_states, width, start: scores, start_weights, start_shift: shift[0], links }
    }

    /// From probabilities, with the transitions by row.
    pub fn from_probabilities(start: &[f64], transitions: &[f64]) -> Self {
        let scores: Vec<f64> = start.iter().map(|it| it.ln()).collect();
        Self::new(&scores, |from, to| transitions[from * start.len() + to].ln())
    }

    pub(super) fn close_scores(&self, rows: &mut [f64], ends: Ends) {
        if ends.is_start {
            rows.iter_mut().zip(&*self.start).for_each(|(score, start)| *score += start);
        }
        for (message, at) in [(ends.first, 0), (ends.last, rows.len() - self.width)] {
            if let Some(message) = message {
                rows[at..][..self.width].copy_from_slice(message);
            }
        }
    }

    pub(super) fn close_weights(&self, rows: &mut [f64], shifts: &mut [f64], ends: Ends) {
        if ends.is_start {
            for (weight, start) in rows.iter_mut().zip(&*self.start_weights) {
                *weight = (*weight * start).max(FLOOR);
            }
            shifts[0] += self.start_shift;
        }
        for (message, step) in [(ends.first, 0), (ends.last, shifts.len() - 1)] {
            if let Some(message) = message {
                let row = &mut rows[step * self.width..][..self.width];
                row.copy_from_slice(message);
                exponentiate(row, &mut shifts[step..=step]);
            }
        }
    }
}
