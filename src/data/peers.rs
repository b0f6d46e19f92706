//! Processes that run the same fit, each on rows of its own, and add up what they find.

use bytemuck::Pod;

use crate::error::Result;
use crate::math::quantile::{Weighted, weighted_quantile};
use crate::math::rank::{ordered, ordered_key};
use crate::runtime::Context;

/// The one thing that peers do together. All must call it in step, on the context's own thread.
pub trait Relay: Sync {
    /// Replaces each value by its wrapping sum over all peers.
    fn add(&self, values: &mut [u64]) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Peers<'a> {
    pub rank: usize,
    pub count: usize,
    relay: Option<&'a dyn Relay>,
}

impl<'a> Peers<'a> {
    pub const ALONE: Self = Self { rank: 0, count: 1, relay: None };

    pub fn new(rank: usize, count: usize, relay: &'a dyn Relay) -> Self {
        Self { rank, count, relay: (count > 1).then_some(relay) }
    }

    pub fn is_alone(&self) -> bool {
        self.relay.is_none()
    }

    /// Adds up items that are made of 64-bit integers.
    pub fn add<T: Pod>(&self, items: &mut [T]) -> Result<()> {
        let relay = self.relay.filter(|_| !items.is_empty());
        relay.map_or(Ok(()), |relay| relay.add(bytemuck::cast_slice_mut(items)))
    }

    /// The values of one peer after another.
    pub fn gather(&self, own: &[f64]) -> Result<Vec<f64>> {
        let mut all = vec![0.0; own.len() * self.count];
        all[self.rank * own.len()..][..own.len()].copy_from_slice(own);
        self.add(&mut all).map(|()| all)
    }

    /// Adds up floats in the order of the ranks, so that every peer gets the same bits.
    pub fn sum<A: AsMut<[f64]>>(&self, mut own: A) -> Result<A> {
        if !self.is_alone() {
            let (all, size) = (self.gather(own.as_mut())?, own.as_mut().len());
            for (at, total) in own.as_mut().iter_mut().enumerate() {
                *total = all[at..].iter().step_by(size).sum();
            }
        }
        Ok(own)
    }

    /// The [`weighted_quantile`] of each group, over the items of all peers.
    pub fn quantiles(
        &self,
        context: &Context,
        groups: &mut [Vec<Weighted>],
        level: f64,
    ) -> Result<Vec<f64>> {
        let cost = 5 * groups.iter().map(Vec::len).sum::<usize>();
        if self.is_alone() {
            return context.map(groups, cost, |items| Ok(weighted_quantile(items, level)));
        }
        let mut searches: Vec<_> = groups.iter_mut().map(|it| Selection::new(it)).collect();
        let mut weights = vec![[[0; 256]; 2]; searches.len()];
        for shift in (0..64).step_by(8).rev() {
            context.map(searches.iter_mut().zip(&mut weights), cost, |(search, weights)| {
                *weights = search.weigh(shift);
                Ok(())
            })?;
            self.add(weights.as_flattened_mut().as_flattened_mut())?;
            searches.iter_mut().zip(&weights).for_each(|(it, all)| it.narrow(shift, all, level));
        }
        Ok(searches.iter().map(Selection::value).collect())
    }
}

/// Finds, a byte at a time, the least value at which the running weight reaches the level's share,
/// and the least at which it passes it. The quantile lies halfway between them.
struct Selection<'a> {
    /// Those that still agree with a prefix.
    items: &'a mut [Weighted],
    prefixes: [u64; 2],
    weights_before: [u64; 2],
    total: Option<u64>,
}

const SIGN: u64 = 1 << 63;

impl<'a> Selection<'a> {
    fn new(items: &'a mut [Weighted]) -> Self {
        Self { items, prefixes: [0; 2], weights_before: [0; 2], total: None }
    }

    /// For each prefix, the weight behind each value of the next byte.
    fn weigh(&mut self, shift: u32) -> [[u64; 256]; 2] {
        let (mut weights, mut kept) = ([[0; 256]; 2], 0);
        for at in 0..self.items.len() {
            let (key, weight) = (ordered_key(self.items[at].0), self.items[at].1);
            let agrees = self.prefixes.map(|prefix| (key ^ prefix) >> shift < 256);
            for (weights, agrees) in weights.iter_mut().zip(agrees) {
                weights[(key >> shift) as u8 as usize] += weight * u64::from(agrees);
            }
            if agrees.contains(&true) {
                self.items.swap(kept, at);
                kept += 1;
            }
        }
        self.items = &mut std::mem::take(&mut self.items)[..kept];
        weights
    }

    fn narrow(&mut self, shift: u32, weights: &[[u64; 256]; 2], level: f64) {
        let target = *self.total.get_or_insert_with(|| weights[0].iter().sum()) as f64 * level;
        for (side, weights) in weights.iter().enumerate() {
            let last = weights.iter().rposition(|&it| it > 0).unwrap_or(0);
            for (byte, &weight) in weights.iter().enumerate() {
                let reached = (self.weights_before[side] + weight) as f64;
                if byte == last || reached > target || (side == 0 && reached == target) {
                    self.prefixes[side] |= (byte as u64) << shift;
                    break;
                }
                self.weights_before[side] += weight;
            }
        }
    }

    fn value(&self) -> f64 {
        let [low, high] =
            self.prefixes.map(|it| f64::from_bits(ordered((it ^ SIGN) as i64) as u64));
        if self.total == Some(0) { 0.0 } else { low.midpoint(high) }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, Mutex};

    use rand::RngExt;

    use super::*;
    use crate::runtime::random::stream;

    struct Board(Mutex<Vec<u64>>, Barrier);

    impl Relay for Board {
        fn add(&self, values: &mut [u64]) -> Result<()> {
            let mut totals = self.0.lock().unwrap();
            totals.resize(values.len(), 0);
            totals
                .iter_mut()
                .zip(&*values)
                .for_each(|(total, it)| *total = total.wrapping_add(*it));
            drop(totals);
            self.1.wait();
            values.copy_from_slice(&self.0.lock().unwrap());
            if self.1.wait().is_leader() {
                self.0.lock().unwrap().clear();
            }
            self.1.wait();
            Ok(())
        }
    }

    #[test]
    fn three_peers_find_the_quantiles_of_one() {
        let random = &mut stream(1, &[]);
        let mut item = || (f64::from(random.random_range(-9..9)) / 7.0, random.random_range(1..3));
        let groups: Vec<Vec<Weighted>> =
            (0..60).map(|n| (0..n).map(|_| item()).collect()).collect();
        let board = Board(Mutex::default(), Barrier::new(3));
        for level in [0.01, 0.25, 0.5, 0.99] {
            let whole =
                Peers::ALONE.quantiles(&Context::new(1), &mut groups.clone(), level).unwrap();
            std::thread::scope(|scope| {
                let peers = [0, 1, 2].map(|rank| {
                    let own = |all: &Vec<_>| all.iter().copied().skip(rank).step_by(3).collect();
                    let mut own: Vec<_> = groups.iter().map(own).collect();
                    let peers = Peers::new(rank, 3, &board);
                    scope.spawn(move || peers.quantiles(&Context::new(1), &mut own, level))
                });
                peers.into_iter().for_each(|it| assert_eq!(it.join().unwrap().unwrap(), whole));
            });
        }
    }
}
