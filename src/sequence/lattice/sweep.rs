//! One pass along a sequence, a piece at a time, in memory that does not grow with its length.

use std::ops::Range;

use super::Lattice;
use super::chain::Ends;
use crate::error::Result;
use crate::math::simd::{sum, vectorized};
use crate::math::vector::{Aligned, LANES};
use crate::runtime::Context;

/// The rows of one stretch of steps.
#[derive(Default)]
pub(super) struct Workspace {
    pub rows: Aligned,
    pub alphas: Aligned,
    pub shifts: Vec<f64>,
    pub scales: Vec<f64>,
}

impl Workspace {
    pub fn reserve(&mut self, n_steps: usize, width: usize) {
        if self.shifts.len() < n_steps {
            let n_steps = n_steps.next_power_of_two();
            [self.rows, self.alphas] = [(); 2].map(|()| Aligned::zeros(n_steps * width));
            [self.shifts, self.scales] = [(); 2].map(|()| vec![0.0; n_steps]);
        }
    }
}

fn reverse_rows(rows: &mut [f64], width: usize) {
    let (front, back) = rows.split_at_mut(rows.len() / width / 2 * width);
    vectorized!(_ => for (front, back) in front.chunks_exact_mut(width).zip(back.rchunks_exact_mut(width)) {
        let vectors = front.as_chunks_mut::<LANES>().0.iter_mut().zip(back.as_chunks_mut().0);
        vectors.for_each(|(front, back)| (*front, *back) = (*back, *front));
    })
}

impl Lattice<'_> {
    /// The pieces of a sequence that is not empty. Each begins with the last step of the one before.
    pub(super) fn pieces(&self, sequence: usize) -> Vec<Range<usize>> {
        let (steps, stride) = (self.sequences.steps(sequence), self.longest().min(1024) - 1);
        let starts = (steps.start..(steps.end - 1).max(steps.start + 1)).step_by(stride);
        starts.map(|start| start..steps.end.min(start + stride + 1)).collect()
    }

    /// Passes over pieces in a direction of time, and returns the log of the total. `keep` gets the
    /// message that each piece leaves for the next.
    pub(super) fn sweep<'a>(
        &self,
        context: &Context,
        (pieces, direction): (impl Iterator<Item = &'a Range<usize>>, usize),
        work: &mut Workspace,
        mut keep: impl FnMut(&[f64]),
    ) -> Result<f64> {
        let (chain, width) = (self.chain, self.chain.width);
        let (mut total, mut message) = (0.0, Vec::new());
        for piece in pieces {
            let first = (!message.is_empty()).then_some(&message[..]);
            if first.is_some() {
                context.check()?;
            }
            let ends = Ends { is_start: first.is_none() && direction == 0, first, last: None };
            let (n_steps, size) = (piece.len(), piece.len() * width);
            work.reserve(n_steps, width);
            let (rows, alphas) = (&mut work.rows[..size], &mut work.alphas[..size]);
            let (shifts, scales) = (&mut work.shifts[..n_steps], &mut work.scales[..n_steps]);
            self.scores.weigh(piece.clone(), rows, shifts);
            if direction == 1 {
                reverse_rows(rows, width);
                shifts.reverse();
            }
            chain.close_weights(rows, shifts, ends);
            let forward = chain.forward(&chain.links[direction], rows, alphas, scales);
            let last = size - width..size - width + chain.n_states;
            if forward.is_safe {
                total += forward.log_total + sum(shifts);
                message.clear();
                message.extend(alphas[last].iter().map(|it| (it * scales[n_steps - 1]).ln()));
            } else {
                self.scores.fill(piece.clone(), rows);
                if direction == 1 {
                    reverse_rows(rows, width);
                }
                chain.close_scores(rows, ends);
                total += chain.log_forward(context, direction, rows, alphas)?;
                // A message adds up to one. In an impossible sequence it stays all minus infinity.
                let own = alphas[last.clone()].iter().map(|it| it.exp()).sum::<f64>().max(1.0).ln();
                message.clear();
                message.extend(alphas[last].iter().map(|it| it - own));
            }
            message.resize(width, f64::NEG_INFINITY);
            keep(&message);
        }
        Ok(total)
    }

    /// The sum over sequences of the log of the total weight of their paths.
    pub fn log_partition(&self, context: &Context) -> Result<f64> {
        let totals = context.map(self.groups(), self.cost(), |group| {
            let (mut work, mut total) = (Workspace::default(), 0.0);
            for sequence in group.filter(|&it| !self.sequences.steps(it).is_empty()) {
                let pieces = self.pieces(sequence);
                total += self.sweep(context, (pieces.iter(), 0), &mut work, |_| ())?;
            }
            Ok(total)
        })?;
        Ok(sum(&totals))
    }
}
