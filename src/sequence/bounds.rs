//! Where sequences that lie end to end begin.

use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Sequences(Vec<usize>);

impl Default for Sequences {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl FromIterator<usize> for Sequences {
    fn from_iter<I: IntoIterator<Item = usize>>(lengths: I) -> Self {
        let mut sequences = Self::default();
        lengths.into_iter().for_each(|length| sequences.push(length));
        sequences
    }
}

impl Sequences {
    pub fn push(&mut self, length: usize) {
        self.0.push(self.n_steps().saturating_add(length));
    }

    pub fn count(&self) -> usize {
        self.0.len() - 1
    }

    pub fn n_steps(&self) -> usize {
        self.0[self.count()]
    }

    pub fn steps(&self, sequence: usize) -> Range<usize> {
        self.span(&(sequence..sequence + 1))
    }

    /// The steps of several sequences.
    pub fn span(&self, sequences: &Range<usize>) -> Range<usize> {
        self.0[sequences.start]..self.0[sequences.end]
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.0.windows(2).map(|it| it[0]..it[1])
    }

    /// The sequence that a step belongs to.
    pub fn containing(&self, step: usize) -> usize {
        self.0.partition_point(|&start| start <= step) - 1
    }

    /// Runs of sequences that have at most `size` steps, or are one sequence.
    pub fn groups(&self, size: usize) -> Vec<Range<usize>> {
        let mut groups: Vec<Range<usize>> = Vec::new();
        for sequence in 0..self.count() {
            match groups.last_mut() {
                Some(last) if self.0[sequence + 1] - self.0[last.start] <= size => last.end += 1,
                _ => groups.push(sequence..sequence + 1),
            }
        }
        groups
    }
}
