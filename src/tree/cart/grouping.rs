//! Numbers a node's ranks in order with few gaps, by whichever way is cheapest. None moves a row.

use fearless_simd::prelude::*;
use fearless_simd::{i32x16, u32x16};

/// Buffers of ranks and groups are padded to a multiple of this.
pub const LANES: usize = 16;

#[derive(Default)]
pub struct Grouper {
    /// A bit for each rank, and how many are set before each word.
    words: Vec<u64>,
    before: Vec<u32>,
    sorted: Vec<u32>,
}

/// The least and greatest of `count` ranks, whose padding this fills.
#[inline(always)]
pub fn extremes<S: Simd>(simd: S, ranks: &mut [u32], count: usize) -> (u32, u32) {
    let first = u32x16::splat(simd, ranks[0]);
    first.store_slice(&mut ranks[count..][..LANES]);
    let (mut low, mut high) = (first, first);
    for chunk in ranks[..count.next_multiple_of(LANES)].as_chunks::<LANES>().0.iter() {
        let chunk = u32x16::from_slice(simd, chunk);
        (low, high) = (low.min(chunk), high.max(chunk));
    }
    (low.reduce_min(), high.reduce_max())
}

impl Grouper {
    /// Writes a group for each of `count` ranks, such that equal ranks share one and order is kept,
    /// and returns a bound on them. Each group costs a little for each of `n_planes`.
    #[inline(always)]
    pub fn group<S: Simd>(
        &mut self,
        simd: S,
        ranks: &[u32],
        count: usize,
        (low, high): (u32, u32),
        n_planes: usize,
        groups: &mut [u32],
    ) -> usize {
        let span = (high - low) as usize + 1;
        let padded = count.next_multiple_of(LANES);
        let vectors =
            ranks[..padded].as_chunks::<LANES>().0.iter().zip(groups.as_chunks_mut::<LANES>().0);
        let fours = ranks[..count.next_multiple_of(4)].as_chunks::<4>().0;
        let ranks = &ranks[..count];
        if span <= 8 || span <= count || span * (n_planes + 1) <= 8 * count {
            for (from, to) in vectors {
                (u32x16::from_slice(simd, from) - low).store_slice(to);
            }
            span
        } else if count * count * LANES <= (64 * count + span / 2) * S::u32s::LEN {
            // How many ranks are smaller: quadratic, but sixteen at a time and without a branch.
            // Padding repeats a rank, which keeps the order.
            for (from, to) in vectors {
                let own = u32x16::from_slice(simd, from).cast_signed();
                let mut smaller = [i32x16::splat(simd, 0); 4];
                for others in fours {
                    for (smaller, &other) in smaller.iter_mut().zip(others) {
                        *smaller += own
                            .simd_gt(other as i32)
                            .select(i32x16::splat(simd, 1), i32x16::splat(simd, 0));
                    }
                }
                (smaller[0] + smaller[1] + smaller[2] + smaller[3]).cast_unsigned().store_slice(to);
            }
            4 * fours.len()
        } else if span <= 2048 * count {
            self.by_bitmap(ranks, low, span, groups)
        } else {
            self.by_sorting(ranks, groups)
        }
    }

    #[inline(always)]
    fn by_bitmap(&mut self, ranks: &[u32], low: u32, span: usize, groups: &mut [u32]) -> usize {
        self.words.clear();
        self.words.resize(span.div_ceil(64), 0);
        let words = &mut self.words[..];
        for &rank in ranks {
            words[(rank - low) as usize / 64] |= 1 << ((rank - low) % 64);
        }
        self.before.resize(self.before.len().max(words.len()), 0);
        let before = &mut self.before[..words.len()];
        let mut total = 0;
        for (before, word) in before.iter_mut().zip(&*words) {
            *before = total;
            total += word.count_ones();
        }
        for (group, &rank) in groups.iter_mut().zip(ranks) {
            let (word, bit) = ((rank - low) as usize / 64, (rank - low) % 64);
            *group = before[word] + (words[word] & ((1 << bit) - 1)).count_ones();
        }
        total as usize
    }

    fn by_sorting(&mut self, ranks: &[u32], groups: &mut [u32]) -> usize {
        self.sorted.clear();
        self.sorted.extend(ranks);
        self.sorted.sort_unstable();
        self.sorted.dedup();
        for (group, rank) in groups.iter_mut().zip(ranks) {
            *group = self.sorted.partition_point(|other| other < rank) as u32;
        }
        self.sorted.len()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::math::simd::vectorized;
    use crate::runtime::random::stream;

    #[test]
    fn every_way_keeps_order_and_equality() {
        let random = &mut stream(0, &[]);
        for (count, span) in [(2, 2), (40, 20), (17, 5000), (300, 5000), (2500, 5_300_000)] {
            let mut ranks: Vec<u32> =
                (0..count + LANES).map(|_| 7 + random.random_range(0..span)).collect();
            let mut groups = vec![0; count + LANES];
            let bound = vectorized!(simd => {
                let range = extremes(simd, &mut ranks, count);
                Grouper::default().group(simd, &ranks, count, range, 2, &mut groups)
            });
            let mut pairs: Vec<_> = ranks.into_iter().zip(groups).take(count).collect();
            pairs.sort_unstable();
            assert!(pairs.windows(2).all(|it| it[0].0.cmp(&it[1].0) == it[0].1.cmp(&it[1].1)));
            assert!((pairs[count - 1].1 as usize) < bound && bound <= 8 + 3 * count);
        }
    }
}
