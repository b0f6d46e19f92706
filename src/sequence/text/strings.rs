//! Many short strings in one allocation.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Default)]
pub struct Strings {
    text: String,
    ends: Vec<usize>,
}

impl Strings {
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, at: usize) -> &str {
        &self.text[if at == 0 { 0 } else { self.ends[at - 1] }..self.ends[at]]
    }

    /// Appends the string that `write` adds to the end of its argument.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut String)) {
        write(&mut self.text);
        self.ends.push(self.text.len());
    }

    pub fn push(&mut self, string: &str) {
        self.push_with(|text| text.push_str(string));
    }
}

/// Distinct strings, numbered in the order in which they came. They are saved as a list.
#[derive(Default)]
pub struct Names {
    strings: Strings,
    numbers: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl Names {
    pub fn count(&self) -> usize {
        self.strings.count()
    }

    pub fn get(&self, number: usize) -> &str {
        self.strings.get(number)
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<usize> {
        let found =
            self.numbers.find(self.hasher.hash_one(name), |&it| self.get(it as usize) == name);
        found.map(|&it| it as usize)
    }

    /// The number of a name, which is added if it is new.
    #[inline]
    pub fn number(&mut self, name: &str) -> usize {
        self.find(name).unwrap_or_else(|| {
            let Self { strings, numbers, hasher } = self;
            let number = strings.count();
            strings.push(name);
            let hash = |&it: &u32| hasher.hash_one(strings.get(it as usize));
            numbers.insert_unique(hasher.hash_one(name), number as u32, hash);
            number
        })
    }
}

impl Serialize for Names {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.count()).map(|number| self.get(number)))
    }
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut names = Self::default();
        for (at, name) in Vec::<String>::deserialize(deserializer)?.iter().enumerate() {
            if names.number(name) != at {
                return Err(serde::de::Error::custom("a name is repeated"));
            }
        }
        Ok(names)
    }
}
