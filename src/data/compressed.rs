//! Lists of varying length in one allocation.

/// Items grouped by a small integer key, as in a compressed sparse row matrix.
#[derive(Clone, Debug, Default)]
pub struct Compressed<T> {
    starts: Vec<usize>,
    items: Vec<T>,
}

impl<T: Copy + Default> Compressed<T> {
    /// Groups pairs by their key, below `keys`, keeping the order within each group.
    pub fn from_pairs(keys: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut starts = vec![0; keys + 2];
        pairs.clone().for_each(|(key, _)| starts[key + 2] += 1);
        for key in 2..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut items = vec![T::default(); starts[keys + 1]];
        pairs.for_each(|(key, item)| {
            items[starts[key + 1]] = item;
            starts[key + 1] += 1;
        });
        starts.pop();
        Self { starts, items }
    }

    #[inline(always)]
    pub fn group(&self, key: usize) -> &[T] {
        &self.items[self.starts[key]..self.starts[key + 1]]
    }
}
