//! Searching the tree, whose leaves are scanned a vector at a time.
//!
//! A bound adds up differences in the same order as a distance, and none of them is larger, so
//! rounding cannot lift it above the distance.

use fearless_simd::{f64x8, prelude::*};

use super::{LEAF, NO_AXIS, Node, Tree};
use crate::error::Result;
use crate::math::simd::{prefetch, vectorized};
use crate::math::vector::LANES;
use crate::neighbors::metric::Norm;
use crate::neighbors::query::Query;
use crate::runtime::Context;

/// How much a search looked at.
#[derive(Default)]
pub struct Effort {
    pub rows: usize,
    pub boxes: usize,
}

/// Runs `$body` with `$norm` as a constant, so that its loops hold no choice.
macro_rules! for_norm {
    ($value:expr, $norm:ident, $simd:ident => $body:expr) => {
        for_norm!(@each $value, $norm, $simd, $body, Squares Sum Largest)
    };
    (@each $value:expr, $norm:ident, $simd:ident, $body:expr, $($kind:ident)*) => {
        match $value {$(
            Norm::$kind => vectorized!($simd => {
                let $norm = Norm::$kind;
                $body
            }),
        )*}
    };
}

impl Tree {
    #[inline(always)]
    fn scan<S: Simd>(&self, simd: S, norm: Norm, leaf: Node, query: &mut Query) {
        // Few columns do not repay a branch on the leaf's size.
        if self.width > 4 && leaf.count <= 24 {
            self.scan_vectors::<S, 3>(simd, norm, leaf, query);
        } else {
            self.scan_vectors::<S, { LEAF / LANES }>(simd, norm, leaf, query);
        }
    }

    /// Lanes beyond the leaf read whatever follows it, and are masked off.
    #[inline(always)]
    fn scan_vectors<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        norm: Norm,
        leaf: Node,
        query: &mut Query,
    ) {
        let (start, count) = (leaf.link as usize, leaf.count as usize);
        let (values, mut sums) =
            (&self.values[start * self.width..], [f64x8::splat(simd, 0.0); VECTORS]);
        for (column, &own) in query.point.values.iter().enumerate() {
            for (all, values) in sums
                .iter_mut()
                .zip(values[column * count..][..VECTORS * LANES].as_chunks::<LANES>().0.iter())
            {
                let difference = f64x8::from_slice(simd, values) - own;
                *all = match norm {
                    Norm::Squares => *all + difference * difference,
                    Norm::Sum => *all + difference.abs(),
                    Norm::Largest => all.max(difference.abs()),
                };
            }
        }
        let (mut near, mut norms) = (0, [0.0; LEAF]);
        for (at, (all, out)) in sums.into_iter().zip(norms.as_chunks_mut::<LANES>().0).enumerate() {
            near |= all.simd_le(query.best.limit()).to_bitmask() << (at * LANES);
            all.store_slice(out);
        }
        near &= (1 << count) - 1;
        while near != 0 {
            let lane = near.trailing_zeros() as usize;
            query.offer(norms[lane], self.order[start + lane]);
            near &= near - 1;
        }
    }

    /// The queries in the order of their leaves, so that each finds its rows in the cache.
    fn by_leaf(&self, queries: &[Query]) -> Vec<u64> {
        let mut keys = Vec::with_capacity(queries.len());
        // Several descend together, so that their loads overlap.
        for group in queries.chunks(16) {
            let (mut places, mut is_moving) = ([0; 16], true);
            while std::mem::take(&mut is_moving) {
                for (at, query) in places.iter_mut().zip(group) {
                    let node = self.nodes.nodes[*at];
                    let is_inner = node.axis != NO_AXIS;
                    let own = query.point.values[if is_inner { node.axis as usize } else { 0 }];
                    *at += usize::from(is_inner)
                        * std::hint::select_unpredictable(own <= node.split, 1, node.link as usize);
                    is_moving |= is_inner;
                }
            }
            let first = keys.len() as u64;
            keys.extend(
                (first..).zip(&places[..group.len()]).map(|(query, &at)| (at as u64) << 32 | query),
            );
        }
        keys.sort_unstable();
        keys
    }

    #[inline(always)]
    fn descend<S: Simd>(
        &self,
        simd: S,
        norm: Norm,
        query: &mut Query,
        stack: &mut Vec<(f64, usize)>,
        effort: &mut Effort,
    ) {
        let (nodes, point) = (&self.nodes.nodes, query.point.values);
        stack.push((0.0, 0));
        while let Some((bound, mut at)) = stack.pop() {
            if bound > query.best.limit() {
                continue;
            }
            let (lows, highs) =
                self.nodes.boxes[at * 2 * self.width..][..2 * self.width].split_at(self.width);
            let mut bound = 0.0;
            for ((own, low), high) in point.iter().zip(lows).zip(highs) {
                let (below, above) = (low - own, own - high);
                let outside = if below > above { below } else { above };
                bound = norm.add(bound, if outside > 0.0 { outside } else { 0.0 });
            }
            effort.boxes += 1;
            if !query.best.admits(bound, nodes[at].first) {
                continue;
            }
            while nodes[at].axis != NO_AXIS {
                let (difference, right) = (
                    point[nodes[at].axis as usize] - nodes[at].split,
                    at + nodes[at].link as usize,
                );
                let far;
                (at, far) = std::hint::select_unpredictable(
                    difference <= 0.0,
                    (at + 1, right),
                    (right, at + 1),
                );
                stack.push((norm.add(0.0, difference), far));
            }
            effort.rows += nodes[at].count as usize;
            self.scan(simd, norm, nodes[at], query);
        }
    }

    pub fn search(&self, context: &Context, queries: &mut [Query]) -> Result<Effort> {
        let (mut stack, mut effort, mut checked) = (Vec::new(), Effort::default(), 0);
        let is_many = queries.len() > 1_000;
        let order =
            if is_many { self.by_leaf(queries) } else { (0..queries.len() as u64).collect() };
        for (at, &key) in order.iter().enumerate() {
            if let Some(&[soon, _, later]) = order.get(at + 1..at + 4) {
                let (soon, later) = (
                    &queries[soon as u32 as usize],
                    std::ptr::from_ref(&queries[later as u32 as usize]),
                );
                prefetch(soon.point.values.as_ptr());
                soon.best.prefetch();
                (0..3).for_each(|line| prefetch(later.wrapping_byte_add(64 * line)));
            }
            let query = &mut queries[key as u32 as usize];
            for_norm!(query.metric.norm(), norm, simd => self.descend(simd, norm, query, &mut stack, &mut effort));
            if effort.rows > checked + 20_000 {
                checked = effort.rows;
                context.check()?;
            }
        }
        Ok(effort)
    }

    /// Brute force: every leaf, while it is in the cache, against all the queries.
    pub fn sweep(&self, context: &Context, queries: &mut [Query]) -> Result<()> {
        for &leaf in self.nodes.nodes.iter().filter(|it| it.axis == NO_AXIS) {
            context.check()?;
            for_norm!(queries[0].metric.norm(), norm, simd => for query in &mut *queries {
                self.scan(simd, norm, leaf, query);
            });
        }
        Ok(())
    }
}
