//! Variable elimination. The whole order is planned first, so that a refusal comes before any work.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Network;
use super::factor::Factor;
use crate::error::{Result, ensure};
use crate::runtime::{Context, reserve_memory};

/// Smaller tables are left out of the account of memory.
const LARGE_CELLS: f64 = 1e5;
/// Even with two states each, a table over this many variables fits nowhere.
const HOPELESS: usize = 48;

/// A variable to sum out, and the variables of the table that this leaves.
type Step = (usize, Vec<usize>);

fn reserve(cells: f64) -> Result<()> {
    reserve_memory(8.0 * cells, || {
        "Too many unknown variables are linked or asked for. One step of exact inference".into()
    })?;
    // For a platform that does not tell its memory.
    ensure!(cells < 1e14, Invalid, "Exact inference needs {cells:.1e} numbers.");
    Ok(())
}

impl Network {
    pub(super) fn cells(&self, scope: &[usize]) -> f64 {
        scope.iter().map(|&it| self.size(it) as f64).product()
    }

    /// Greedily, the variable whose removal links the fewest others, and then the smallest table.
    fn plan(&self, context: &Context, factors: &[Factor], kept: &[usize]) -> Result<Vec<Step>> {
        let scopes = || factors.iter().flat_map(|it| &it.axes).map(|axis| axis.0);
        let mut hidden: Vec<_> = scopes().filter(|it| !kept.contains(it)).collect();
        if hidden.is_empty() {
            return reserve(self.cells(kept)).map(|()| Vec::new());
        }
        hidden.sort_unstable();
        hidden.dedup();
        let mut links = vec![Vec::new(); self.variables.len()];
        let link = |links: &mut Vec<usize>, other: usize| {
            if let Err(at) = links.binary_search(&other) {
                links.insert(at, other);
            }
        };
        for factor in factors {
            for &(a, _) in &factor.axes {
                factor.axes.iter().filter(|b| b.0 != a).for_each(|b| link(&mut links[a], b.0));
            }
        }
        let price = |links: &[Vec<usize>], variable: usize| {
            let around = &links[variable];
            if around.len() > HOPELESS {
                return (usize::MAX, around.len() as u64);
            }
            let unlinked = |(at, &a): (usize, &usize)| {
                around[..at].iter().filter(|b| links[a].binary_search(b).is_err()).count()
            };
            (around.iter().enumerate().map(unlinked).sum(), self.cells(around) as u64)
        };
        let (mut prices, mut queue) = (vec![None; links.len()], BinaryHeap::new());
        for &variable in &hidden {
            let price = price(&links, variable);
            prices[variable] = Some(price);
            queue.push(Reverse((price, variable)));
        }
        let (mut steps, mut held, mut peak) = (Vec::new(), Vec::<Vec<usize>>::new(), 0.0);
        let mut hold = |held: &[Vec<usize>], scope: &[usize]| {
            let cells = self.cells(scope) + held.iter().map(|it| self.cells(it)).sum::<f64>();
            if cells > peak {
                peak = cells;
                reserve(cells)?;
            }
            context.check()
        };
        while let Some(Reverse((quoted, variable))) = queue.pop() {
            if prices[variable].take_if(|price| *price == quoted).is_none() {
                continue;
            }
            let scope = std::mem::take(&mut links[variable]);
            let is_large = self.cells(&scope) > LARGE_CELLS;
            if is_large {
                hold(&held, &scope)?;
            }
            held.retain(|it| !it.contains(&variable));
            held.extend(is_large.then(|| scope.clone()));
            for &a in &scope {
                links[a].retain(|&it| it != variable);
                scope.iter().filter(|&&b| b != a).for_each(|&b| link(&mut links[a], b));
            }
            for &a in &scope {
                if let Some(old) = &mut prices[a] {
                    *old = price(&links, a);
                    queue.push(Reverse((*old, a)));
                }
            }
            steps.push((variable, scope));
        }
        hold(&held, kept)?;
        Ok(steps)
    }

    /// The logarithms of the factors' product over `kept`, with all other variables summed out.
    pub(super) fn eliminate<'a>(
        &self,
        context: &Context,
        factors: Vec<Factor<'a>>,
        kept: &[usize],
    ) -> Result<Vec<f64>> {
        let steps = self.plan(context, &factors, kept)?;
        if steps.is_empty() {
            return Ok(self.combine(context, &factors, kept, None)?.logs.into_owned());
        }
        let mut turns = vec![steps.len(); self.variables.len()];
        steps.iter().enumerate().for_each(|(turn, step)| turns[step.0] = turn);
        // A factor waits for the first of its variables to go.
        let mut buckets: Vec<Vec<Factor<'a>>> = (0..=steps.len()).map(|_| Vec::new()).collect();
        let file = |buckets: &mut [Vec<Factor<'a>>], factor: Factor<'a>| {
            let turn = factor.axes.iter().map(|axis| turns[axis.0]).min();
            buckets[turn.unwrap_or(steps.len())].push(factor);
        };
        factors.into_iter().for_each(|factor| file(&mut buckets, factor));
        for (turn, (variable, scope)) in steps.iter().enumerate() {
            let bucket = std::mem::take(&mut buckets[turn]);
            file(&mut buckets, self.combine(context, &bucket, scope, Some(*variable))?);
        }
        Ok(self.combine(context, &buckets[steps.len()], kept, None)?.logs.into_owned())
    }
}
