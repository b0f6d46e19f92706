//! The variables, and steps on pairs of them within one working set.

use fearless_simd::{f64x8, prelude::*};

use crate::math::vector::LANES;

/// Variables with their gradients and offsets, which are infinite where a bound forbids the move.
#[derive(Default)]
pub struct State {
    pub values: Vec<f64>,
    pub gradients: Vec<f64>,
    pub rises: Vec<f64>,
    pub falls: Vec<f64>,
}

impl State {
    #[inline(always)]
    pub fn set(&mut self, i: usize, value: f64, (low, high): (f64, f64), epsilon: f64) {
        self.values[i] = value;
        self.rises[i] = if value >= high {
            f64::NEG_INFINITY
        } else if value >= 0.0 {
            -epsilon
        } else {
            epsilon
        };
        self.falls[i] = if value <= low {
            f64::INFINITY
        } else if value > 0.0 {
            -epsilon
        } else {
            epsilon
        };
    }

    pub fn is_free(&self, i: usize) -> bool {
        self.rises[i] == self.falls[i]
    }

    /// The greatest gain and the least loss.
    pub fn extremes(&self, among: &[u32]) -> (f64, f64) {
        among.iter().map(|&i| i as usize).fold(
            (f64::NEG_INFINITY, f64::INFINITY),
            |(gain, loss), i| {
                (
                    gain.max(self.gradients[i] + self.rises[i]),
                    loss.min(self.gradients[i] + self.falls[i]),
                )
            },
        )
    }

    /// The state of a set, padded with variables that cannot move.
    pub fn take(&self, set: &[u32], length: usize) -> Self {
        let take = |all: &[f64], pad: f64| {
            set.iter()
                .map(|&i| all[i as usize])
                .chain(std::iter::repeat(pad))
                .take(length)
                .collect()
        };
        Self {
            values: take(&self.values, 0.0),
            gradients: take(&self.gradients, 0.0),
            rises: take(&self.rises, f64::NEG_INFINITY),
            falls: take(&self.falls, f64::INFINITY),
        }
    }
}

/// The largest of some vectors' lanes, and where it first was.
struct Best<S: Simd> {
    values: f64x8<S>,
    places: f64x8<S>,
    next: f64x8<S>,
}

impl<S: Simd> Best<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let next = f64x8::from_slice(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        Self { values: f64x8::splat(simd, f64::NEG_INFINITY), places: next, next }
    }

    #[inline(always)]
    fn offer(&mut self, values: f64x8<S>) {
        self.places = values.simd_gt(self.values).select(self.next, self.places);
        self.values = self.values.max(values);
        self.next += LANES as f64;
    }

    #[inline(always)]
    fn found(&self, simd: S) -> (f64, usize) {
        let best = self.values.reduce_max();
        let places = self.values.simd_eq(best).select(self.places, f64x8::splat(simd, 1e18));
        (best, places.reduce_min() as usize)
    }
}

/// The problem of a working set alone.
pub struct Local<'a> {
    pub state: State,
    pub bounds: Vec<(f64, f64)>,
    pub epsilon: f64,
    pub matrix: &'a [f64],
    pub diagonal: Vec<f64>,
}

impl Local<'_> {
    /// Takes up to `most` steps on the pairs that gain most (Fan, Chen and Lin 2005), until no gain
    /// exceeds a loss by the tolerance. Returns their number.
    #[inline(always)]
    pub fn descend<S: Simd>(&mut self, simd: S, tolerance: f64, most: usize) -> usize {
        let size = self.diagonal.len();
        let flattest =
            (1e-12 * self.diagonal.iter().fold(0.0, |all: f64, it| all.max(it.abs()))).max(1e-280);
        let (mut pair, mut length) = ((0, 0), 0.0);
        for steps in 0.. {
            let row = |i: usize| self.matrix[i * size..][..size].as_chunks::<LANES>().0;
            let (mut riser, state) = (Best::new(simd), &mut self.state);
            let gradients = state.gradients.as_chunks_mut::<LANES>().0;
            let changes =
                row(pair.0).iter().zip(row(pair.1)).zip(state.rises.as_chunks::<LANES>().0);
            for (gradients, ((first, second), rises)) in gradients.iter_mut().zip(changes) {
                let change = f64x8::from_slice(simd, second) - f64x8::from_slice(simd, first);
                let updated = change * length + f64x8::from_slice(simd, gradients);
                updated.store_slice(gradients);
                riser.offer(updated + f64x8::from_slice(simd, rises));
            }
            let (gain, i) = riser.found(simd);
            if steps == most || !gain.is_finite() {
                return steps;
            }
            let (mut faller, mut widest) = (Best::new(simd), f64x8::splat(simd, 0.0));
            let curvatures = row(i).iter().zip(self.diagonal.as_chunks::<LANES>().0);
            for ((gradients, falls), (entries, diagonal)) in
                gradients.iter().zip(state.falls.as_chunks::<LANES>().0).zip(curvatures)
            {
                let loss = f64x8::from_slice(simd, gradients) + f64x8::from_slice(simd, falls);
                let excess = (f64x8::splat(simd, gain) - loss).max(0.0);
                let curvature = f64x8::from_slice(simd, diagonal) + self.diagonal[i]
                    - f64x8::from_slice(simd, entries) * 2.0;
                widest = widest.max(excess);
                faller.offer(excess * excess / curvature.max(flattest));
            }
            let (worth, j) = faller.found(simd);
            if widest.reduce_max() <= tolerance || worth <= 0.0 {
                return steps;
            }
            let curvature = (self.diagonal[i] + self.diagonal[j] - 2.0 * self.matrix[i * size + j])
                .max(flattest);
            // A step ends at a bound, or at the kink at zero.
            let (rising, falling) = (state.values[i], state.values[j]);
            let top = if rising < 0.0 { 0.0 } else { self.bounds[i].1 };
            let bottom = if falling > 0.0 { 0.0 } else { self.bounds[j].0 };
            length = ((gain - state.gradients[j] - state.falls[j]) / curvature)
                .min(top - rising)
                .min(falling - bottom);
            state.set(
                i,
                if length == top - rising { top } else { top.min(rising + length) },
                self.bounds[i],
                self.epsilon,
            );
            state.set(
                j,
                if length == falling - bottom { bottom } else { bottom.max(falling - length) },
                self.bounds[j],
                self.epsilon,
            );
            pair = (i, j);
        }
        unreachable!("the steps are limited")
    }
}
