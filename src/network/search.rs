//! Hill climbing over graphs: add, remove or reverse an edge while that raises the score.
//!
//! A greedy climb settles edges' directions early and by chance. So each variable's edges are then
//! turned outwards, and inwards, and the climb from there is kept if it ends higher.

use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::graph::{Parents, ancestry};
use super::records::Records;
use super::score::{Score, resolution};
use crate::error::Result;
use crate::runtime::Context;

pub struct Rules {
    pub score: Score,
    pub max_parents: usize,
    /// Free of cycles.
    pub required: Parents,
    pub forbidden: Parents,
}

/// A variable's parents, and the single changes to them that are worth a thought.
struct Family {
    parents: Vec<usize>,
    gain: f64,
    /// Each parent that may go, and what the score would rise by.
    removals: Vec<(usize, f64)>,
    /// Each further parent that would raise the score, and by how much.
    additions: Vec<(usize, f64)>,
}

type Graph = Vec<Rc<Family>>;

struct Search<'a> {
    context: &'a Context<'a>,
    records: &'a Records<'a>,
    rules: &'a Rules,
    forbidden: HashSet<(usize, usize)>,
    margin: f64,
    known: HashMap<(usize, Vec<usize>), Rc<Family>>,
}

/// Sorted parents, with `other` added or taken away.
fn toggled(parents: &[usize], other: usize) -> Vec<usize> {
    let mut changed = parents.to_vec();
    match changed.binary_search(&other) {
        Ok(at) => drop(changed.remove(at)),
        Err(at) => changed.insert(at, other),
    }
    changed
}

/// Whether `ancestor` is, or leads to, any variable in `from`.
fn leads(graph: &Graph, ancestor: usize, from: impl Iterator<Item = usize>) -> bool {
    ancestry(graph.len(), from, |it| &graph[it].parents)[ancestor]
}

fn can_reverse(graph: &Graph, parent: usize, child: usize) -> bool {
    !leads(graph, parent, graph[child].parents.iter().copied().filter(|&it| it != parent))
}

impl Search<'_> {
    fn family(&mut self, child: usize, parents: Vec<usize>) -> Result<Rc<Family>> {
        let key = (child, parents);
        if let Some(family) = self.known.get(&key) {
            return Ok(family.clone());
        }
        let (records, rules, parents) = (self.records, self.rules, &key.1);
        let gain = rules.score.gain(records, child, parents);
        let rises = |others: Vec<usize>| {
            let cost = others.len() * records.cost();
            self.context.map(others, cost, |other| {
                Ok((other, rules.score.gain(records, child, &toggled(parents, other)) - gain))
            })
        };
        let optional = parents.iter().copied().filter(|it| !rules.required[child].contains(it));
        let removals = rises(optional.collect())?;
        // A family that would do better with fewer parents sheds them before it takes any on.
        let may_grow =
            parents.len() < rules.max_parents && removals.iter().all(|it| it.1 <= self.margin);
        let is_open = |&other: &usize| {
            may_grow
                && other != child
                && !parents.contains(&other)
                && !self.forbidden.contains(&(other, child))
        };
        let mut additions = rises((0..records.sizes.len()).filter(is_open).collect())?;
        additions.retain(|it| it.1 > self.margin);
        additions.shrink_to_fit();
        let family = Rc::new(Family { parents: parents.clone(), gain, removals, additions });
        self.known.insert(key, family.clone());
        Ok(family)
    }

    fn toggle(&mut self, graph: &mut Graph, parent: usize, child: usize) -> Result<()> {
        graph[child] = self.family(child, toggled(&graph[child].parents, parent))?;
        Ok(())
    }

    /// The edge to add or remove, and whether its reverse is then added.
    fn best_move(&self, graph: &Graph) -> Option<(usize, usize, bool)> {
        let (mut best, mut bar) = (None, self.margin);
        for (child, family) in graph.iter().enumerate() {
            for &(parent, rise) in &family.additions {
                if rise > bar && !leads(graph, child, [parent].into_iter()) {
                    (best, bar) = (Some((parent, child, false)), rise + self.margin);
                }
            }
            for &(parent, rise) in &family.removals {
                if rise > bar {
                    (best, bar) = (Some((parent, child, false)), rise + self.margin);
                }
                if let Some((_, back)) = graph[parent].additions.iter().find(|it| it.0 == child)
                    && rise + back > bar
                    && can_reverse(graph, parent, child)
                {
                    (best, bar) = (Some((parent, child, true)), rise + back + self.margin);
                }
            }
        }
        best
    }

    fn climb(&mut self, graph: &mut Graph) -> Result<()> {
        while let Some((parent, child, reverses)) = self.best_move(graph) {
            self.context.check()?;
            self.toggle(graph, parent, child)?;
            if reverses {
                self.toggle(graph, child, parent)?;
            }
        }
        Ok(())
    }

    /// The graph with as many of a variable's edges turned as the rules allow.
    fn turned(&mut self, graph: &Graph, variable: usize, is_outwards: bool) -> Result<Graph> {
        let mut edges = Vec::new();
        for (child, family) in graph.iter().enumerate() {
            let optional = family.removals.iter().map(|it| (it.0, child));
            edges.extend(optional.filter(|it| variable == if is_outwards { it.1 } else { it.0 }));
        }
        // Scoring waits until the end, since the graphs on the way are of no interest.
        let mut parents: Parents = graph.iter().map(|it| it.parents.clone()).collect();
        edges.iter().for_each(|&(parent, child)| parents[child].retain(|&it| it != parent));
        for &(child, parent) in &edges {
            if parents[child].len() < self.rules.max_parents
                && !self.forbidden.contains(&(parent, child))
                && !ancestry(graph.len(), [parent].into_iter(), |it| &parents[it])[child]
            {
                parents[child] = toggled(&parents[child], parent);
            }
        }
        self.graph(parents)
    }

    fn graph(&mut self, parents: Parents) -> Result<Graph> {
        parents.into_iter().enumerate().map(|(child, it)| self.family(child, it)).collect()
    }
}

pub fn hill_climb(context: &Context, records: &Records, rules: &Rules) -> Result<Parents> {
    let forbidden = (rules.forbidden.iter().enumerate())
        .flat_map(|(child, parents)| parents.iter().map(move |&parent| (parent, child)))
        .collect();
    let margin = resolution(records);
    let mut search = Search { context, records, rules, forbidden, margin, known: HashMap::new() };
    let mut start = rules.required.clone();
    start.iter_mut().for_each(|parents| parents.sort_unstable());
    let mut graph = search.graph(start)?;
    search.climb(&mut graph)?;

    let n_turns = 2 * graph.len();
    let (mut turn, mut end) = (0, n_turns);
    while turn < end {
        let mut trial = search.turned(&graph, turn % n_turns / 2, turn % 2 == 0)?;
        search.climb(&mut trial)?;
        turn += 1;
        let changed = trial.iter().zip(&graph).filter(|(new, old)| !Rc::ptr_eq(new, old));
        if changed.map(|(new, old)| new.gain - old.gain).sum::<f64>() > margin {
            (graph, end) = (trial, turn + n_turns);
        }
        context.report(turn, end)?;
    }
    Ok(graph.iter().map(|family| family.parents.clone()).collect())
}
