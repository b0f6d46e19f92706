//! Normal densities and their tallies, with a state in each lane.

use std::f64::consts::TAU;

use fearless_simd::{f64x8, prelude::*};

use super::Density;
use super::factor::{factorise, log_peak};
use super::gaps::Gaps;
use super::gaussian::{Gaussian, triangular};
use crate::error::Result;
use crate::math::simd::vectorized;
use crate::math::vector::{Aligned, LANES, padded};
use crate::runtime::Context;
use crate::sequence::lattice::blank_row;

/// Steps that are whitened together, and that are tallied together.
const FEW: usize = 4;
const MANY: usize = 16;

/// Values by row and state, stored so that eight states' rows lie together.
struct Lanes(Aligned, usize);

impl Lanes {
    fn new(n_states: usize, n_rows: usize, value: impl Fn(usize, usize) -> f64) -> Self {
        let mut values = Aligned::zeros(padded(n_states) * n_rows);
        for (state, row) in (0..n_states).flat_map(|it| (0..n_rows).map(move |row| (it, row))) {
            values[(state / LANES * n_rows + row) * LANES + state % LANES] = value(state, row);
        }
        Self(values, n_rows)
    }

    /// The rows of the eight states from `first` on.
    #[inline(always)]
    fn of(&self, first: usize) -> &[[f64; LANES]] {
        self.0[first * self.1..][..LANES * self.1].as_chunks().0
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f64]) -> f64x8<S> {
    f64x8::from_slice(simd, &values[..LANES])
}

#[inline(always)]
fn add_to<S: Simd>(simd: S, out: &mut [f64], values: f64x8<S>) {
    (load(simd, out) + values).store_slice(&mut out[..LANES]);
}

fn lane_means(model: &Gaussian) -> Lanes {
    let size = model.n_columns;
    Lanes::new(model.n_states(), size, |state, column| model.means[state * size + column])
}

pub(super) struct Diagonal {
    n_columns: usize,
    blank: Aligned,
    means: Lanes,
    /// One over √(2 variance), and the log of the density at the mean.
    scales: Lanes,
    peaks: Lanes,
    tally_size: usize,
}

impl Diagonal {
    pub fn new(model: &Gaussian) -> Self {
        let (n_states, n_columns) = (model.n_states(), model.n_columns);
        let of_variances = |convert: fn(f64) -> f64| {
            Lanes::new(n_states, n_columns, |state, i| {
                convert(model.covariances[state * n_columns + i])
            })
        };
        Self {
            n_columns,
            blank: blank_row(n_states),
            means: lane_means(model),
            scales: of_variances(|it| std::f64::consts::FRAC_1_SQRT_2 / it.sqrt()),
            peaks: of_variances(|it| -0.5 * (TAU.ln() + it.ln())),
            tally_size: model.tally_size(),
        }
    }
}

impl Density for Diagonal {
    fn fill(&self, values: &[f64], rows: &mut [f64]) {
        let width = self.blank.len();
        vectorized!(simd => for first in (0..width).step_by(LANES) {
            let (means, scales) = (self.means.of(first), self.scales.of(first));
            for (values, row) in values.chunks_exact(self.n_columns).zip(rows.chunks_exact_mut(width)) {
                let mut score = load(simd, &self.blank[first..]);
                let terms = means.iter().zip(scales).zip(self.peaks.of(first));
                for (&value, ((mean, scale), peak)) in values.iter().zip(terms) {
                    if !value.is_nan() {
                        let z = (load(simd, mean) - value) * load(simd, scale);
                        score -= z.mul_sub(z, load(simd, peak));
                    }
                }
                score.store_slice(&mut row[first..first + LANES]);
            }
        })
    }

    fn cost(&self, _: bool) -> usize {
        (5 + self.n_columns) * self.blank.len() / LANES
    }

    fn tally_size(&self) -> usize {
        self.tally_size
    }

    fn tally(&self, values: &[f64], marginals: &[f64], sums: &mut [f64]) {
        let (width, size) = (self.blank.len(), self.n_columns);
        let blocks = values.chunks(4 * MANY * size).zip(marginals.chunks(4 * MANY * width));
        vectorized!(simd => for (values, marginals) in blocks {
            for first in (0..width).step_by(LANES) {
                for (column, mean) in self.means.of(first).iter().enumerate() {
                    let mut own = [f64x8::splat(simd, 0.0); 3];
                    for (row, marginals) in values.chunks_exact(size).zip(marginals.chunks_exact(width)) {
                        if !row[column].is_nan() {
                            let weight = load(simd, &marginals[first..]);
                            let deviation = f64x8::splat(simd, row[column]) - load(simd, mean);
                            let weighted = weight * deviation;
                            own = [own[0] + weight, own[1] + weighted, weighted.mul_add(deviation, own[2])];
                        }
                    }
                    for (part, own) in own.into_iter().enumerate() {
                        add_to(simd, &mut sums[(part * size + column) * width + first..], own);
                    }
                }
            }
        })
    }
}

pub(super) struct Full {
    model: Gaussian,
    means: Lanes,
    /// The Cholesky factors, negated, but with reciprocals on the diagonal.
    factors: Lanes,
    peaks: Aligned,
}

impl Full {
    pub fn new(context: &Context, model: &Gaussian) -> Result<Self> {
        let (factors, size) = (factorise(context, model)?, model.n_columns);
        let mut peaks = blank_row(factors.len());
        peaks.iter_mut().zip(&factors).for_each(|(it, factor)| *it = log_peak(factor));
        let pairs: Vec<_> = (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))).collect();
        let factors = Lanes::new(factors.len(), pairs.len(), |state, at| match pairs[at] {
            (i, j) if i == j => 1.0 / factors[state][i][i],
            (i, j) => -factors[state][i][j],
        });
        Ok(Self { model: model.clone(), means: lane_means(model), factors, peaks })
    }
}

#[inline(always)]
fn count_gaps(row: &[f64]) -> usize {
    row.iter().filter(|it| it.is_nan()).count()
}

impl Density for Full {
    fn fill(&self, values: &[f64], rows: &mut [f64]) {
        let (width, size) = (self.peaks.len(), self.model.n_columns);
        vectorized!(simd => {
            let zeros = [f64x8::splat(simd, 0.0); FEW];
            let mut whitened = vec![zeros; size];
            for (values, rows) in values.chunks(FEW * size).zip(rows.chunks_mut(FEW * width)) {
                let last = values.len() - size;
                for first in (0..width).step_by(LANES) {
                    let (mut squares, mut factors) = (zeros, self.factors.of(first));
                    for (i, mean) in self.means.of(first).iter().enumerate() {
                        let mut rests = zeros;
                        for (step, rest) in rests.iter_mut().enumerate() {
                            let value = f64x8::splat(simd, values[last.min(step * size) + i]);
                            *rest = value - load(simd, mean);
                        }
                        for (factor, earlier) in factors[..i].iter().zip(&whitened) {
                            for (rest, earlier) in rests.iter_mut().zip(earlier) {
                                *rest = earlier.mul_add(load(simd, factor), *rest);
                            }
                        }
                        for (step, square) in squares.iter_mut().enumerate() {
                            let z = rests[step] * load(simd, &factors[i]);
                            (whitened[i][step], *square) = (z, z.mul_add(z, *square));
                        }
                        factors = &factors[i + 1..];
                    }
                    for (square, row) in squares.into_iter().zip(rows.chunks_exact_mut(width)) {
                        // An overflow can leave NaN.
                        let score = load(simd, &self.peaks[first..]) - square * 0.5;
                        score.max_precise(f64::NEG_INFINITY).store_slice(&mut row[first..first + LANES]);
                    }
                }
            }
        });
        if vectorized!(_ => count_gaps(values)) > 0 {
            let mut gaps = Gaps::new(&self.model);
            for (values, row) in values.chunks_exact(size).zip(rows.chunks_exact_mut(width)) {
                if count_gaps(values) > 0 {
                    gaps.fill(values, row);
                }
            }
        }
    }

    fn cost(&self, has_gaps: bool) -> usize {
        let (size, width) = (self.model.n_columns, self.peaks.len());
        let partial = if has_gaps { width * size * (10 + size * size / 32) } else { 0 };
        (5 + size + size * size / 8) * width / LANES + partial
    }

    fn tally_size(&self) -> usize {
        self.model.tally_size()
    }

    fn tally(&self, values: &[f64], marginals: &[f64], sums: &mut [f64]) {
        let (width, size) = (self.peaks.len(), self.model.n_columns);
        let mut complete = Vec::with_capacity(marginals.len() / width);
        let mut gaps = Gaps::new(&self.model);
        let has_gaps = vectorized!(_ => count_gaps(values)) > 0;
        for step in values.chunks_exact(size).zip(marginals.chunks_exact(width)) {
            match if has_gaps { count_gaps(step.0) } else { 0 } {
                0 => complete.push(step),
                all if all == size => (),
                _ => gaps.tally(step.0, step.1, sums),
            }
        }
        vectorized!(simd => {
            let zero = f64x8::splat(simd, 0.0);
            let mut deviations = vec![[zero; MANY]; size];
            for steps in complete.chunks(MANY) {
                for first in (0..width).step_by(LANES) {
                    let (mut weights, mut total) = ([zero; MANY], zero);
                    for (weight, step) in weights.iter_mut().zip(steps) {
                        *weight = load(simd, &step.1[first..]);
                        total += *weight;
                    }
                    for (i, mean) in self.means.of(first).iter().enumerate() {
                        for (it, step) in deviations[i].iter_mut().zip(steps) {
                            *it = f64x8::splat(simd, step.0[i]) - load(simd, mean);
                        }
                        let (mut weighted, mut sum) = (weights, zero);
                        for (it, &deviation) in weighted.iter_mut().zip(&deviations[i]) {
                            *it *= deviation;
                            sum += *it;
                        }
                        add_to(simd, &mut sums[i * width + first..], total);
                        add_to(simd, &mut sums[(size + i) * width + first..], sum);
                        let products = sums[(2 * size + triangular(i, 0)) * width..].chunks_exact_mut(width);
                        for (others, out) in deviations[..=i].iter().zip(products) {
                            let mut halves = [zero; 2];
                            for step in 0..MANY {
                                halves[step % 2] = weighted[step].mul_add(others[step], halves[step % 2]);
                            }
                            add_to(simd, &mut out[first..], halves[0] + halves[1]);
                        }
                    }
                }
            }
        })
    }
}
