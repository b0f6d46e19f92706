//! Finite differences whose steps suit each variable's effect, whatever its value and units.

use super::called::Function;
use crate::error::Result;
use crate::math::vector::dot;
use crate::optim::least_squares::Accuracy;

pub struct Differences<'a> {
    pub is_central: bool,
    pub rounding: f64,
    bounds: &'a [(f64, f64)],
    /// The size of the terms that cancel in the residuals, as the last derivatives showed it.
    terms: f64,
    /// The change of the residuals for each unit of a step, on two sides.
    slopes: [Vec<f64>; 2],
}

/// A point, its residuals, and the size of what they are made from.
type Base<'a> = (&'a [f64], &'a [f64], f64);

fn norm(values: &[f64]) -> f64 {
    dot(values, values).sqrt()
}

impl<'a> Differences<'a> {
    pub fn new(count: usize, rounding: f64, bounds: &'a [(f64, f64)]) -> Self {
        Self {
            is_central: false,
            rounding,
            bounds,
            terms: 0.0,
            slopes: [vec![0.0; count], vec![0.0; count]],
        }
    }

    /// Fills one of `slopes`, and returns the step as it was rounded.
    fn probe(
        &mut self,
        function: &mut impl Function,
        (x, residuals, _): Base,
        (j, step): (usize, f64),
        side: usize,
    ) -> Result<f64> {
        let mut moved = x.to_vec();
        moved[j] = (x[j] + step).clamp(self.bounds[j].0, self.bounds[j].1);
        function.values(&moved, &mut self.slopes[side])?;
        let inverse = 1.0 / (moved[j] - x[j]);
        self.slopes[side]
            .iter_mut()
            .zip(residuals)
            .for_each(|(out, it)| *out = (*out - it) * inverse);
        Ok(moved[j] - x[j])
    }

    /// Two steps of about this size that stay within the bounds.
    fn steps(&self, x: f64, j: usize, size: f64) -> [f64; 2] {
        let (below, above) = (x - self.bounds[j].0, self.bounds[j].1 - x);
        if below.min(above) >= size {
            return [size, -size];
        }
        let step = size.min(0.5 * below.max(above)).copysign(above - below);
        [step, 2.0 * step]
    }

    /// Leaves the slope of a parabola through three points in the first of `slopes`, or that of
    /// one side if the other is not finite. Returns how far the two sides differ.
    fn parabola(
        &mut self,
        function: &mut impl Function,
        base: Base,
        j: usize,
        size: f64,
    ) -> Result<f64> {
        let steps = self.steps(base.0[j], j, size);
        let (a, b) = (
            self.probe(function, base, (j, steps[0]), 0)?,
            self.probe(function, base, (j, steps[1]), 1)?,
        );
        let [first, second] = &mut self.slopes;
        if !norm(first).is_finite() {
            std::mem::swap(first, second);
        }
        if !norm(second).is_finite() {
            return Ok(1e-2 * norm(first));
        }
        for (first, second) in first.iter_mut().zip(second.iter_mut()) {
            *second -= *first;
            *first += *second * (a / (a - b));
        }
        Ok(norm(second))
    }

    fn column(
        &mut self,
        function: &mut impl Function,
        base: Base,
        j: usize,
        out: &mut [f64],
    ) -> Result<()> {
        let (x, level) = (base.0[j], base.2.max(self.terms));
        let share = if self.is_central { self.rounding.cbrt() } else { self.rounding.sqrt() };
        let mut size = share * if x == 0.0 { 1.0 } else { x.abs() };
        let mut disagreement = None;
        if self.is_central {
            disagreement = Some(self.parabola(function, base, j, size)?);
        } else {
            self.probe(function, base, (j, self.steps(x, j, size)[0]), 0)?;
        }
        out.copy_from_slice(&self.slopes[0]);
        if (1e-3 * share * level..=1e2 * share * level).contains(&(size * norm(out))) {
            return Ok(());
        }
        // The step was lost in rounding, or was no small change. Balance the two kinds of error.
        let (smallest, largest) =
            (64.0 * f64::EPSILON * x.abs(), (0.1 * x.abs().max(1.0)).max(1e-6 * level));
        let mut least_error = f64::INFINITY;
        for _ in 0..8 {
            let disagreement =
                disagreement.take().map_or_else(|| self.parabola(function, base, j, size), Ok)?;
            let slope = norm(&self.slopes[0]);
            let noise = self.rounding * level / size;
            let bend = if disagreement <= 2.0 * noise { 0.0 } else { disagreement };
            let (rounded, curved) = (noise / slope, (bend / slope).powi(2));
            if rounded + curved < least_error {
                least_error = rounded + curved;
                out.copy_from_slice(&self.slopes[0]);
            }
            let factor = match slope {
                0.0 if bend == 0.0 => 1e4,
                _ if curved.is_finite() => (rounded / curved).cbrt().clamp(1e-4, 1e4),
                _ => 1e-4,
            };
            let next = (size * factor).clamp(smallest, largest);
            if least_error < 100.0 * share * share || !(next < 0.3 * size || next > 3.0 * size) {
                break;
            }
            size = next;
        }
        Ok(())
    }

    /// Writes the derivatives, one variable after another.
    pub fn fill(
        &mut self,
        function: &mut impl Function,
        base: Base,
        out: &mut [f64],
    ) -> Result<Accuracy> {
        let mut effects = Vec::with_capacity(base.0.len());
        for (j, out) in out.chunks_exact_mut(base.1.len()).enumerate() {
            if self.bounds[j].0 < self.bounds[j].1 {
                self.column(function, base, j, out)?;
                effects.push(base.0[j].abs() * norm(out));
            }
        }
        // The largest may be a mere origin, such as a Unix time.
        effects.sort_by(|a, b| b.total_cmp(a));
        self.terms =
            effects.get(1).or(effects.first()).copied().filter(|it| it.is_finite()).unwrap_or(0.0);
        let error = if self.is_central {
            100.0 * self.rounding.cbrt().powi(2)
        } else {
            10.0 * self.rounding.sqrt()
        };
        Ok(Accuracy {
            rounding: self.rounding,
            dependence: error.min(1e-4),
            is_rough: !self.is_central,
        })
    }
}
