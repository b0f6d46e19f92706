//! The path with the best score. Ties go to the lowest state.

use fearless_simd::{f64x8, prelude::*};

use super::chain::{Chain, lower, peak};
use super::{Lattice, impossible};
use crate::error::Result;
use crate::math::simd::{ROUNDER, sum, vectorized};
use crate::math::vector::{Aligned, LANES};
use crate::runtime::{Context, reserve_memory, zeroed};

impl Chain {
    /// Adds to some vectors of `row` the best score of a path into them, and notes where it is from.
    #[inline(always)]
    fn extend<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        (before, column): (&[f64], usize),
        row: &mut [f64],
        origins: &mut [u16],
    ) -> usize {
        let mut best = [f64x8::splat(simd, f64::NEG_INFINITY); VECTORS];
        // States are counted in the low bits of a float, so that one mask serves both.
        let mut state = f64x8::splat(simd, ROUNDER);
        let (mut from, mut links) = ([state; VECTORS], &self.links[0].scores[..]);
        for &score in &before[..self.n_states] {
            let strip = links[column..][..VECTORS * LANES].as_chunks::<LANES>().0.iter();
            for ((best, from), links) in best.iter_mut().zip(&mut from).zip(strip) {
                let candidate = f64x8::from_slice(simd, links) + score;
                *from = candidate.simd_gt(*best).select(state, *from);
                *best = candidate.max(*best);
            }
            (state, links) = (state + 1.0, &links[self.width..]);
        }
        for (v, (best, from)) in best.into_iter().zip(from).enumerate() {
            let at = column + v * LANES;
            let row = &mut row[at..at + LANES];
            (f64x8::from_slice(simd, row) + best).store_slice(row);
            for (origin, from) in origins[at..at + LANES].iter_mut().zip(from.as_slice()) {
                *origin = from.to_bits() as u16;
            }
        }
        VECTORS * LANES
    }

    /// Advances `best` over rows of scores, and returns what was subtracted to keep it near zero.
    fn advance(
        &self,
        is_start: bool,
        best: &mut [f64],
        rows: &mut [f64],
        origins: &mut [u16],
    ) -> f64 {
        let width = self.width;
        vectorized!(simd => {
            let (mut total, mut before) = (0.0, &*best);
            let steps = rows.chunks_exact_mut(width).zip(origins.chunks_exact_mut(width));
            for (step, (row, origins)) in steps.enumerate() {
                // An outlier's huge scores would swallow the differences between paths.
                total += lower(simd, row);
                let mut column = 0;
                if is_start && step == 0 {
                    row.iter_mut().zip(&*self.start).for_each(|(it, start)| *it += start);
                    column = width;
                }
                while column < width {
                    column += match (width - column) / LANES {
                        1 => self.extend::<_, 1>(simd, (before, column), row, origins),
                        2 => self.extend::<_, 2>(simd, (before, column), row, origins),
                        _ => self.extend::<_, 3>(simd, (before, column), row, origins),
                    };
                }
                // So would a transition that is forced and all but forbidden.
                if peak(simd, row) < -1e4 {
                    total += lower(simd, row);
                }
                before = row;
            }
            best.copy_from_slice(&rows[rows.len() - width..]);
            total + lower(simd, best)
        })
    }
}

impl Lattice<'_> {
    /// The sum of the best paths' scores, and their states.
    pub fn decode(&self, context: &Context) -> Result<(f64, Vec<u32>)> {
        let (width, n_steps) = (self.chain.width, self.sequences.n_steps());
        let mut states = zeroed(n_steps);
        let mut rest = &mut states[..];
        let tasks = self.groups().into_iter().map(|group| {
            let length = self.sequences.span(&group).len();
            (group, rest.split_off_mut(..length).expect("groups divide the steps"))
        });
        let totals = context.map(tasks, self.cost(), |(group, mut states)| {
            let longest = group.clone().map(|it| self.sequences.steps(it).len()).max().unwrap_or(0);
            reserve_memory(2.0 * (longest * width) as f64, || {
                format!("Decoding a sequence of {longest} steps")
            })?;
            let stride = self.longest().min(4096 / width);
            let mut rows = Aligned::zeros(longest.min(stride) * width);
            let (mut origins, mut best) = (zeroed(longest * width), Aligned::zeros(width));
            let mut total = 0.0;
            for sequence in group.filter(|&it| !self.sequences.steps(it).is_empty()) {
                let steps = self.sequences.steps(sequence);
                let origins = &mut origins[..steps.len() * width];
                for (part, origins) in origins.chunks_mut(stride * width).enumerate() {
                    if part > 0 {
                        context.check()?;
                    }
                    let (start, rows) = (steps.start + part * stride, &mut rows[..origins.len()]);
                    self.scores.fill(start..start + rows.len() / width, rows);
                    total += self.chain.advance(part == 0, &mut best, rows, origins);
                }
                let last = best[..self.chain.n_states].iter().position(|&it| it == 0.0);
                let mut state = last.ok_or_else(|| impossible(sequence))?;
                let path = states.split_off_mut(..steps.len()).expect("within the group");
                for (it, origins) in path.iter_mut().zip(origins.chunks_exact(width)).rev() {
                    (*it, state) = (state as u32, usize::from(origins[state]));
                }
            }
            Ok(total)
        })?;
        Ok((sum(&totals), states))
    }
}
