//! The probability of each state at each step, and the expected transitions.
//!
//! Short sequences are taken whole, many to a window. A long one is first swept from both ends at
//! once. Its pieces then know all they need of the rest, and threads share them like any window.

use std::ops::Range;

use super::chain::Ends;
use super::sweep::Workspace;
use super::{Lattice, impossible};
use crate::data::shard::Merge;
use crate::error::Result;
use crate::math::product::Product;
use crate::math::simd::sum;
use crate::math::vector::{Aligned, add_scaled};
use crate::runtime::{Context, reserve_memory, zeroed};

enum Window {
    Whole(Range<usize>),
    /// Positions among the long sequences, and among that one's pieces.
    Piece(usize, usize),
}

/// How the steps are divided. It never depends on the number of threads.
pub struct Plan {
    /// With the steps that each reports.
    windows: Vec<(Window, Range<usize>)>,
    /// The long sequences and their pieces.
    long: Vec<(usize, Vec<Range<usize>>)>,
    /// Runs of windows.
    shards: Vec<Range<usize>>,
}

impl Plan {
    pub fn n_shards(&self) -> usize {
        self.shards.len()
    }
}

/// Sums over all sequences. Rows are padded.
pub struct Totals {
    pub log_partition: f64,
    /// How often each state comes first.
    pub starts: Aligned,
    /// How often each state, by row, is followed by each.
    pub pairs: Aligned,
}

impl Merge for Totals {
    fn merge(&mut self, other: Self) {
        self.log_partition += other.log_partition;
        self.starts.merge(other.starts);
        self.pairs.merge(other.pairs);
    }
}

/// One shard's progress.
struct Smoother<'a> {
    lattice: Lattice<'a>,
    work: Workspace,
    marginals: Aligned,
    /// Pairs that have yet to be multiplied by the transitions' weights.
    products: Aligned,
    totals: Totals,
}

impl Smoother<'_> {
    /// Fills the marginals of consecutive stretches, each given with its sequence.
    fn run<'e>(
        &mut self,
        context: &Context,
        steps: Range<usize>,
        stretches: impl Iterator<Item = (usize, Range<usize>, Ends<'e>)>,
    ) -> Result<()> {
        let (Lattice { chain, scores, .. }, work) = (self.lattice, &mut self.work);
        let (width, size) = (chain.width, steps.len() * chain.width);
        work.reserve(steps.len(), width);
        if self.marginals.len() < size {
            self.marginals = Aligned::zeros(work.rows.len());
        }
        scores.weigh(steps.clone(), &mut work.rows[..size], &mut work.shifts[..steps.len()]);
        for (sequence, stretch, ends) in stretches.filter(|it| !it.1.is_empty()) {
            let own = stretch.start - steps.start..stretch.end - steps.start;
            let cells = own.start * width..own.end * width;
            let (shifts, scales) = (&mut work.shifts[own.clone()], &mut work.scales[own]);
            let (rows, alphas) = (&mut work.rows[cells.clone()], &mut work.alphas[cells.clone()]);
            let marginals = &mut self.marginals[cells];
            chain.close_weights(rows, shifts, ends);
            let mut total = chain.forward(&chain.links[0], rows, alphas, scales).log_total;
            total += shifts.iter().sum::<f64>();
            if !chain.backward(rows, (alphas, scales), marginals) {
                scores.fill(stretch, rows);
                chain.close_scores(rows, ends);
                total = chain.log_forward(context, 0, rows, alphas)?;
                if !total.is_finite() {
                    return Err(impossible(sequence));
                }
                chain.log_backward(context, (rows, alphas), marginals, &mut self.totals.pairs)?;
                rows.fill(0.0);
                alphas.fill(0.0);
            }
            if ends.is_start {
                add_scaled(&mut self.totals.starts, 1.0, marginals);
                self.totals.log_partition += if ends.last.is_none() { total } else { 0.0 };
            }
        }
        let (left, right) = (&work.alphas[..size], &work.rows[width..size]);
        Product { left, left_steps: (1, width), right, width, is_lower: false, upcoming: &[] }
            .add_to(&mut self.products);
        Ok(())
    }
}

impl Lattice<'_> {
    /// `tally_size` is the floats that each shard will add up, which must be worth merging.
    pub fn plan(&self, tally_size: usize) -> Plan {
        let (mut windows, mut long, width) = (Vec::new(), Vec::new(), self.chain.width);
        for group in self.sequences.groups(self.longest().min(4096 / width)) {
            let steps = self.sequences.span(&group);
            if steps.len() > self.longest() {
                let pieces = self.pieces(group.start);
                windows.extend(pieces.iter().enumerate().map(|(at, piece)| {
                    let end = piece.end - usize::from(piece.end < steps.end);
                    (Window::Piece(long.len(), at), piece.start..end)
                }));
                long.push((group.start, pieces));
            } else if !steps.is_empty() {
                windows.push((Window::Whole(group), steps));
            }
        }
        let n_steps = self.sequences.n_steps();
        let affordable = n_steps * width / (2 * (tally_size + 2 * width * width));
        let wanted = (1 << affordable.clamp(4, 64).ilog2()).min(self.cost() / 20_000 + 1);
        let cut =
            |shard: usize| windows.partition_point(|it| it.1.start * wanted < shard * n_steps);
        let shards = (0..wanted).map(|it| cut(it)..cut(it + 1)).filter(|it| !it.is_empty());
        Plan { shards: shards.collect(), windows, long }
    }

    /// Calls `visit(tally, steps, marginals)` on all steps, in order within each shard, which has a
    /// tally of its own. The marginals are padded rows.
    pub fn smooth<T: Send>(
        &self,
        context: &Context,
        plan: &Plan,
        tallies: &mut [T],
        visit: impl Fn(&mut T, Range<usize>, &[f64]) + Sync,
    ) -> Result<Totals> {
        assert_eq!(tallies.len(), plan.n_shards());
        let (chain, width) = (self.chain, self.chain.width);
        let sweeps = context.map(0..2 * plan.long.len(), self.cost(), |task| {
            let (sequence, pieces) = &plan.long[task / 2];
            let (work, mut messages) = (&mut Workspace::default(), Vec::new());
            let keep = |message: &[f64]| messages.extend_from_slice(message);
            let total = match task % 2 {
                0 => self.sweep(context, (pieces.iter(), 0), work, keep)?,
                _ => self.sweep(context, (pieces[1..].iter().rev(), 1), work, keep)?,
            };
            if total.is_finite() { Ok((total, messages)) } else { Err(impossible(*sequence)) }
        })?;
        let square = || Aligned::zeros(width * width);
        let nothing =
            || Totals { log_partition: 0.0, starts: Aligned::zeros(width), pairs: square() };
        let shards = plan.shards.iter().zip(tallies);
        let parts = context.map(shards, self.cost().saturating_mul(3), |(windows, tally)| {
            let (work, marginals) = Default::default();
            let mut it =
                Smoother { lattice: *self, work, marginals, products: square(), totals: nothing() };
            for (window, steps) in &plan.windows[windows.clone()] {
                context.check()?;
                match *window {
                    Window::Whole(ref group) => {
                        let ends = Ends { is_start: true, ..Ends::default() };
                        let whole = group.clone().map(|it| (it, self.sequences.steps(it), ends));
                        it.run(context, steps.clone(), whole)?;
                    }
                    Window::Piece(long, at) => {
                        let (sequence, pieces) = &plan.long[long];
                        let message = |direction: usize, passed: usize| {
                            let messages = &sweeps[2 * long + direction].1;
                            Some(&messages[passed.checked_sub(1)? * width..][..width])
                        };
                        let (first, last) = (message(0, at), message(1, pieces.len() - 1 - at));
                        let (piece, ends) = (&pieces[at], Ends { is_start: at == 0, first, last });
                        it.run(
                            context,
                            piece.clone(),
                            [(*sequence, piece.clone(), ends)].into_iter(),
                        )?;
                    }
                }
                visit(tally, steps.clone(), &it.marginals[..steps.len() * width]);
            }
            Ok((it.totals, it.products))
        })?;
        let (mut totals, mut products) = (nothing(), square());
        for part in parts {
            totals.merge(part.0);
            products.merge(part.1);
        }
        let links = &chain.links[0];
        for ((pair, product), score) in totals.pairs.iter_mut().zip(&*products).zip(&*links.scores)
        {
            *pair += product * (score - links.shift).exp();
        }
        totals.log_partition += sum(&sweeps.iter().step_by(2).map(|it| it.0).collect::<Vec<_>>());
        Ok(totals)
    }

    /// The log partition, and each step's probabilities, unpadded.
    pub fn marginals(&self, context: &Context) -> Result<(f64, Vec<f64>)> {
        // A state that is ruled out gets a trace from the floor of the weights.
        const TRACE: f64 = 1e-30;
        let (n_steps, n_states) = (self.sequences.n_steps(), self.chain.n_states);
        reserve_memory(8.0 * n_steps as f64 * n_states as f64, || {
            format!("A table of {n_steps} steps by {n_states} states")
        })?;
        let (plan, mut out) = (self.plan(0), zeroed(n_steps * n_states));
        let mut rest = &mut out[..];
        let parts = plan.shards.iter().map(|windows| {
            let length = plan.windows[windows.end - 1].1.end - plan.windows[windows.start].1.start;
            let part = rest.split_off_mut(..length * n_states).expect("shards divide the steps");
            part.chunks_exact_mut(n_states)
        });
        let totals =
            self.smooth(context, &plan, &mut parts.collect::<Vec<_>>(), |out, _, rows| {
                for (row, out) in rows.chunks_exact(self.chain.width).zip(out) {
                    for (out, &it) in out.iter_mut().zip(row) {
                        *out = if it > TRACE { it.min(1.0) } else { 0.0 };
                    }
                }
            })?;
        Ok((totals.log_partition, out))
    }
}
