//! The few smallest of many numbered values. Of equal ones, the lower number comes first.

/// Up to this many are kept in order. More are gathered loosely and thinned now and then.
const SORTED: usize = 32;

pub type Numbered = (f64, u32);

#[inline(always)]
fn precedes(a: Numbered, b: Numbered) -> bool {
    (a.0 < b.0) | ((a.0 == b.0) & (a.1 < b.1))
}

/// An integer that orders like the item, and compares without a branch.
#[inline(always)]
fn key(&(value, number): &Numbered) -> u128 {
    u128::from(super::rank::ordered_key(value + 0.0)) << 32 | u128::from(number)
}

#[derive(Clone)]
pub struct Smallest {
    count: usize,
    items: Vec<Numbered>,
    bar: Numbered,
    /// How many loose items call for thinning.
    room: usize,
}

impl Smallest {
    /// Keeps `count` values, at least one, of those up to `limit`.
    pub fn new(count: usize, limit: f64) -> Self {
        let items = Vec::with_capacity(if count <= SORTED { count } else { 0 });
        Self { count, items, bar: (limit, u32::MAX), room: count }
    }

    pub fn prefetch(&self) {
        (0..2).for_each(|line| super::simd::prefetch(self.items.as_ptr().wrapping_add(4 * line)));
    }

    /// No larger value will be kept.
    #[inline(always)]
    pub fn limit(&self) -> f64 {
        self.bar.0
    }

    #[inline(always)]
    pub fn admits(&self, value: f64, number: u32) -> bool {
        precedes((value, number), self.bar)
    }

    #[inline(always)]
    pub fn offer(&mut self, value: f64, number: u32) {
        let item = (value, number);
        if !precedes(item, self.bar) {
            return;
        }
        if self.count > SORTED {
            self.items.push(item);
            if self.items.len() >= self.room {
                self.thin();
            }
            return;
        }
        if self.items.len() < self.count {
            self.items.push(item);
        }
        let mut at = self.items.len() - 1;
        while at > 0 && precedes(item, self.items[at - 1]) {
            self.items[at] = self.items[at - 1];
            at -= 1;
        }
        self.items[at] = item;
        if self.items.len() == self.count {
            self.bar = self.items[self.count - 1];
        }
    }

    fn thin(&mut self) {
        self.bar = *self.items.select_nth_unstable_by_key(self.count - 1, key).1;
        self.items.truncate(self.count);
        self.room = self.count + self.count / 2;
    }

    pub fn into_sorted(mut self) -> Vec<Numbered> {
        if self.count > SORTED {
            self.items.sort_unstable_by_key(key);
            self.items.truncate(self.count);
        }
        self.items
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_equals_a_stable_sort() {
        let values: Vec<Numbered> = (0..500).map(|i| (f64::from(i * 37 % 41) - 9.0, i)).collect();
        let mut sorted = values.clone();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        for count in [1, 7, 32, 33, 200, 900] {
            let mut smallest = Smallest::new(count, f64::INFINITY);
            values.iter().rev().for_each(|&(value, number)| smallest.offer(value, number));
            assert_eq!(smallest.into_sorted(), sorted[..count.min(500)]);
        }
    }
}
