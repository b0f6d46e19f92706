//! Names, each with a value for a few of the tags.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Names;
use crate::data::compressed::Compressed;
use crate::error::{Result, ensure};

#[derive(Default, Serialize, Deserialize)]
pub struct Lexicon {
    names: Names,
    /// Where each name's tags and values end.
    ends: Vec<usize>,
    #[serde(with = "crate::storage::packed")]
    tags: Vec<u32>,
    #[serde(with = "crate::storage::packed")]
    values: Vec<f64>,
}

impl Lexicon {
    /// Adds up amounts, each given with the number of a name and a tag.
    pub fn tally(
        names: Names,
        n_tags: usize,
        amounts: impl Iterator<Item = (usize, (u32, f32))> + Clone,
    ) -> Self {
        let grouped = Compressed::from_pairs(names.count(), amounts);
        let mut lexicon = Self { names, ..Self::default() };
        let mut sums: Vec<Option<f64>> = vec![None; n_tags];
        for name in 0..lexicon.count() {
            let start = lexicon.tags.len();
            for &(tag, amount) in grouped.group(name) {
                *sums[tag as usize].get_or_insert_with(|| {
                    lexicon.tags.push(tag);
                    0.0
                }) += f64::from(amount);
            }
            let tags = &mut lexicon.tags[start..];
            tags.sort_unstable();
            lexicon.values.extend(tags.iter().filter_map(|&tag| sums[tag as usize].take()));
            lexicon.ends.push(lexicon.tags.len());
        }
        lexicon
    }

    /// Adds a new name, unless it has no values.
    pub fn push(&mut self, name: &str, row: impl Iterator<Item = (usize, f64)>) {
        let start = self.tags.len();
        for (tag, value) in row {
            self.tags.push(tag as u32);
            self.values.push(value);
        }
        if self.tags.len() > start {
            self.names.number(name);
            self.ends.push(self.tags.len());
        }
    }

    pub fn count(&self) -> usize {
        self.names.count()
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    fn entries(&self, name: usize) -> Range<usize> {
        (if name == 0 { 0 } else { self.ends[name - 1] })..self.ends[name]
    }

    /// The tags of a name, in order, with their values.
    #[inline]
    pub fn row(&self, name: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let (tags, values) = (&self.tags[self.entries(name)], &self.values[self.entries(name)]);
        tags.iter().zip(values).map(|(&tag, &value)| (tag as usize, value))
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<impl Iterator<Item = (usize, f64)> + Clone + use<'_>> {
        self.names.find(name).map(|name| self.row(name))
    }

    pub fn validate(&self, n_tags: usize, is_allowed: impl Fn(f64) -> bool) -> Result<()> {
        let is_consistent = self.ends.len() == self.count()
            && self.ends.is_sorted()
            && self.ends.last().copied().unwrap_or(0) == self.tags.len()
            && self.values.len() == self.tags.len()
            && self.tags.iter().all(|&tag| (tag as usize) < n_tags)
            && self.values.iter().all(|&value| is_allowed(value));
        ensure!(is_consistent, Damaged, "its names do not match their values");
        Ok(())
    }
}
