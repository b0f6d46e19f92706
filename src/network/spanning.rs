//! Chow and Liu's tree: the likeliest network in which no variable has two parents.

use super::graph::Parents;
use super::records::Records;
use super::score::{MAX_CELLS, information, resolution};
use crate::error::Result;
use crate::runtime::Context;

/// Prim's algorithm from the first variable, which counts each pair once and stores none.
/// A variable that is `given` stays out of the tree, and is the first parent of every other.
pub fn chow_liu(context: &Context, records: &Records, given: Option<usize>) -> Result<Parents> {
    let n_variables = records.sizes.len();
    let (n_groups, margin) = (given.map_or(1, |it| records.sizes[it]), resolution(records));
    let mut parents = vec![Vec::new(); n_variables];
    // Each variable outside the tree, with its best link into it. One that tells nothing is no link.
    let mut outside: Vec<_> =
        (0..n_variables).filter(|&it| Some(it) != given).map(|it| (it, None, 0.0)).collect();
    while !outside.is_empty() {
        let better = |best: usize, at: usize| match outside[at].2 > outside[best].2 + margin {
            true => at,
            false => best,
        };
        let (joined, link, _) = outside.remove((0..outside.len()).fold(0, better));
        parents[joined] = given.into_iter().chain(link).collect();
        let cost = outside.len() * records.cost();
        context.map(outside.iter_mut(), cost, |(variable, link, best)| {
            let family: Vec<_> = given.into_iter().chain([joined, *variable]).collect();
            if records.cells(&family) <= MAX_CELLS {
                let gain = information(&records.count(&family), n_groups, records.sizes[*variable]);
                if gain > *best + margin {
                    (*link, *best) = (Some(joined), gain);
                }
            }
            Ok(())
        })?;
        context.report(n_variables - outside.len(), n_variables)?;
    }
    Ok(parents)
}
