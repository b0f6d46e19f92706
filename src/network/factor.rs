//! Tables of logarithms over a few variables. In logarithms no amount of evidence underflows.

use std::borrow::Cow;

use super::{MISSING, Network, State};
use crate::error::Result;
use crate::math::elementary::{whole_exp, whole_ln};
use crate::math::simd::vectorized;
use crate::runtime::Context;

/// The terms of a product that are held at once, which stay in the fastest cache.
const TILE: usize = 2048;

pub(super) struct Factor<'a> {
    pub logs: Cow<'a, [f64]>,
    /// Each variable, with the step in `logs` between its states.
    pub axes: Vec<(usize, usize)>,
}

impl Factor<'_> {
    fn stride(&self, variable: usize) -> usize {
        self.axes.iter().find(|axis| axis.0 == variable).map_or(0, |axis| axis.1)
    }
}

/// Replaces the first `width` terms by the log of the sum of the exponentials down each column.
#[inline(always)]
pub(super) fn sum_columns(terms: &mut [f64], width: usize, tops: &mut Vec<f64>) {
    // Finite, so that a column of impossible terms gives no NaN.
    tops.clear();
    tops.resize(width, f64::MIN);
    for row in terms.chunks_exact(width) {
        tops.iter_mut().zip(row).for_each(|(top, &term)| *top = top.max(term));
    }
    for row in terms.chunks_exact_mut(width) {
        row.iter_mut().zip(&*tops).for_each(|(term, top)| *term -= top);
    }
    for term in terms.iter_mut() {
        *term = whole_exp(*term);
    }
    let (sums, rest) = terms.split_at_mut(width);
    for row in rest.chunks_exact(width) {
        sums.iter_mut().zip(row).for_each(|(sum, term)| *sum += term);
    }
    for (sum, top) in sums.iter_mut().zip(&*tops) {
        *sum = whole_ln(*sum) + top;
    }
}

/// Turns logarithms into shares of their total, and returns the logarithm of that.
pub(super) fn normalise(logs: &mut [f64]) -> f64 {
    let top = logs.iter().copied().fold(f64::MIN, f64::max);
    vectorized!(_ => for log in logs.iter_mut() {
        *log = whole_exp(*log - top);
    });
    let total: f64 = logs.iter().sum();
    logs.iter_mut().for_each(|share| *share /= total);
    total.ln() + top
}

impl Network {
    /// A variable's table, seen at the states that are known.
    pub(super) fn factor(&self, variable: usize, known: &[State]) -> Factor<'_> {
        let (mut axes, mut start, mut stride) = (Vec::new(), 0, 1);
        for member in self.family(variable).rev() {
            match known[member] {
                MISSING if self.size(member) == 1 => {}
                MISSING => axes.push((member, stride)),
                state => start += stride * usize::from(state),
            }
            stride *= self.size(member);
        }
        Factor { logs: Cow::Borrowed(&self.logs[variable][start..]), axes }
    }

    /// Where each cell of a table over `scope` lies in `factor`.
    pub(super) fn offsets(&self, factor: &Factor, scope: &[usize]) -> Vec<usize> {
        let mut offsets = Vec::with_capacity(scope.iter().map(|&it| self.size(it)).product());
        offsets.push(0);
        for &variable in scope.iter().rev() {
            let (length, stride) = (offsets.len(), factor.stride(variable));
            for at in 0..length * (self.size(variable) - 1) {
                offsets.push(offsets[at] + stride);
            }
        }
        offsets
    }

    /// The product of factors over `scope`, summed over one further variable if there is one.
    /// The product itself is never held whole.
    pub(super) fn combine(
        &self,
        context: &Context,
        factors: &[Factor],
        scope: &[usize],
        summed: Option<usize>,
    ) -> Result<Factor<'static>> {
        let depth = summed.map_or(1, |it| self.size(it));
        let (mut axes, mut n_cells, mut width, mut n_outer) = (Vec::new(), 1, 1, scope.len());
        for &variable in scope.iter().rev() {
            axes.push((variable, n_cells));
            n_cells *= self.size(variable);
            if n_cells * depth <= TILE {
                (width, n_outer) = (n_cells, n_outer - 1);
            }
        }
        let (outer, inner) = scope.split_at(n_outer);
        let inner: Vec<_> = summed.into_iter().chain(inner.iter().copied()).collect();
        let offsets: Vec<_> = factors.iter().map(|it| self.offsets(it, &inner)).collect();
        let tiles_per_task = (16 * TILE).div_ceil(width * depth);
        let mut logs = vec![0.0; n_cells];
        let tasks = logs.chunks_mut(width * tiles_per_task).enumerate();
        context.map(tasks, n_cells * depth * (2 + factors.len()), |(task, out)| {
            let (mut terms, mut tops) = (vec![0.0; width * depth], Vec::new());
            for (tile, out) in (task * tiles_per_task..).zip(out.chunks_exact_mut(width)) {
                terms.fill(0.0);
                for (factor, offsets) in factors.iter().zip(&offsets) {
                    let (mut start, mut rest) = (0, tile);
                    for &variable in outer.iter().rev() {
                        start += rest % self.size(variable) * factor.stride(variable);
                        rest /= self.size(variable);
                    }
                    let logs = &factor.logs[start..];
                    terms.iter_mut().zip(offsets).for_each(|(term, &at)| *term += logs[at]);
                }
                if depth > 1 {
                    vectorized!(_ => sum_columns(&mut terms, width, &mut tops));
                }
                out.copy_from_slice(&terms[..width]);
            }
            Ok(())
        })?;
        Ok(Factor { logs: Cow::Owned(logs), axes })
    }
}
