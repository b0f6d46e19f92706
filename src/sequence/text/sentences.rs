//! Sentences whose tokens are words, named features or both.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Strings;
use super::template::Template;
use crate::error::{Result, ensure};
use crate::sequence::Sequences;
use crate::sequence::lattice::MAX_STATES;

/// Limits features and weights, so that their products and squares add up to a finite number.
pub const LARGEST_VALUE: f64 = 1e100;

/// What every token consists of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    Word,
    Features,
    Both,
}

impl Form {
    pub fn description(self) -> &'static str {
        match self {
            Self::Word => "a word",
            Self::Features => "a dict or list of features",
            Self::Both => "a (word, features) pair",
        }
    }
}

#[derive(Default)]
pub struct Sentences {
    pub sequences: Sequences,
    /// Unknown until there is a token.
    pub form: Option<Form>,
    /// One for each token, or none.
    pub words: Strings,
    names: Strings,
    /// Those of the features up to the last that is not one.
    values: Vec<f64>,
    /// Where each token's features end.
    ends: Vec<usize>,
}

impl Sentences {
    /// Gives the next token a feature, whose name is in two parts.
    #[inline]
    pub fn add_feature(&mut self, prefix: &str, name: &str, value: f64) {
        if value != 1.0 {
            self.values.resize(self.names.count(), 1.0);
            self.values.push(value);
        }
        self.names.push_with(|text| text.extend([prefix, name]));
    }

    pub fn end_token(&mut self) {
        self.ends.push(self.names.count());
    }

    pub fn end_sentence(&mut self) {
        self.sequences.push(self.ends.len() - self.sequences.n_steps());
    }

    pub fn require(&self, expected: Form) -> Result<()> {
        let found = self.form.unwrap_or(expected);
        ensure!(
            found == expected,
            Invalid,
            "This model needs each token of X to be {}, but each is {}.",
            expected.description(),
            found.description()
        );
        Ok(())
    }

    /// Checks the tags to learn from, and returns the tokens' form.
    pub fn check_training(&self, tags: &[u32], n_tags: usize) -> Result<Form> {
        let n_tokens = self.sequences.n_steps();
        ensure!(
            n_tokens > 0,
            Invalid,
            "X has no tokens. Give at least one sentence that is not empty."
        );
        ensure!(
            n_tags <= MAX_STATES,
            Invalid,
            "y has {n_tags} different tags, and the limit is {MAX_STATES}. Are X and y swapped?"
        );
        let is_matched = tags.len() == n_tokens && tags.iter().all(|&tag| (tag as usize) < n_tags);
        ensure!(is_matched, Invalid, "The tags do not match the tokens.");
        Ok(self.form.unwrap_or(Form::Word))
    }

    /// Roughly how many features a token has.
    pub fn features_per_token(&self) -> usize {
        let own = self.names.count() / self.ends.len().max(1);
        1 + own + if self.words.count() > 0 { Template::SIZE } else { 0 }
    }

    /// Calls `visit(token, name, value)` on each feature of some tokens, their words' included.
    #[inline]
    pub fn visit_features(&self, tokens: Range<usize>, mut visit: impl FnMut(usize, &str, f64)) {
        let mut template = (self.words.count() > 0).then(|| Template::new(self, tokens.clone()));
        for token in tokens {
            if let Some(template) = &mut template {
                template.visit(token, |name, value| visit(token, name, value));
            }
            for at in (if token == 0 { 0 } else { self.ends[token - 1] })..self.ends[token] {
                visit(token, self.names.get(at), self.values.get(at).copied().unwrap_or(1.0));
            }
        }
    }

    /// How often each tag, by row, is followed by each.
    pub fn count_pairs(&self, tags: &[u32], n_tags: usize) -> Vec<f64> {
        let mut counts = vec![0.0; n_tags * n_tags];
        for pair in self.sequences.iter().flat_map(|tokens| tags[tokens].windows(2)) {
            counts[pair[0] as usize * n_tags + pair[1] as usize] += 1.0;
        }
        counts
    }
}

impl<'a, S: IntoIterator<Item = &'a str>> FromIterator<S> for Sentences {
    fn from_iter<I: IntoIterator<Item = S>>(lists_of_words: I) -> Self {
        let mut sentences = Self::default();
        for words in lists_of_words {
            for word in words {
                sentences.form = Some(Form::Word);
                sentences.words.push(word);
                sentences.end_token();
            }
            sentences.end_sentence();
        }
        sentences
    }
}
