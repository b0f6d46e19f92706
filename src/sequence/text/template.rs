//! The features of a word in its sentence. They assume no language.
//!
//! Saved models hold these names, so other features need another [`VERSION`], beside this one.

use std::ops::Range;

use super::{Sentences, Strings};

pub const VERSION: u32 = 1;

/// The value of every feature. These do best with a ninth of CRFsuite's default penalty, and a value
/// of three gives them that.
const VALUE: f64 = 3.0;
/// How many words on each side are looked at.
const REACH: usize = 2;

pub fn write_lowered(word: &str, out: &mut String) {
    if word.is_ascii() {
        let start = out.len();
        out.push_str(word);
        out[start..].make_ascii_lowercase();
    } else {
        out.extend(word.chars().flat_map(char::to_lowercase));
    }
}

/// One character for each run of capitals, other letters, digits or one sign: "Xx-d" for "Covid-19".
pub fn write_shape(word: &str, out: &mut String) {
    let mut before = None;
    for character in word.chars() {
        let kind = match character {
            _ if character.is_uppercase() => 'X',
            _ if character.is_alphabetic() => 'x',
            _ if character.is_numeric() => 'd',
            _ => character,
        };
        if before.replace(kind) != Some(kind) {
            out.push(kind);
        }
    }
}

/// The last character, the last two and so on.
pub fn suffixes(word: &str) -> impl Iterator<Item = &str> {
    word.char_indices().rev().map(|(at, _)| &word[at..])
}

fn prefixes(word: &str) -> impl Iterator<Item = &str> {
    word.char_indices().map(|(at, character)| &word[..at + character.len_utf8()])
}

pub struct Template<'a> {
    sentences: &'a Sentences,
    /// The token that `lowered` and `shapes` begin with.
    first: usize,
    lowered: Strings,
    shapes: Strings,
    /// The tokens of the latest sentence.
    sentence: Range<usize>,
    name: String,
}

impl<'a> Template<'a> {
    /// The most features of one token.
    pub const SIZE: usize = 24;

    pub fn new(sentences: &'a Sentences, tokens: Range<usize>) -> Self {
        let (first, words) = (tokens.start.saturating_sub(REACH), &sentences.words);
        let (mut lowered, mut shapes) = (Strings::default(), Strings::default());
        for token in first..words.count().min(tokens.end + REACH) {
            lowered.push_with(|out| write_lowered(words.get(token), out));
            shapes.push_with(|out| write_shape(words.get(token), out));
        }
        Self { sentences, first, lowered, shapes, sentence: 0..0, name: String::new() }
    }

    /// Calls `visit(name, value)` on each feature of a token.
    #[inline]
    pub fn visit(&mut self, token: usize, mut visit: impl FnMut(&str, f64)) {
        if !self.sentence.contains(&token) {
            let sequences = &self.sentences.sequences;
            self.sentence = sequences.steps(sequences.containing(token));
        }
        // Beyond the sentence, words are empty.
        let near = |offset: isize| match token.checked_add_signed(offset) {
            Some(at) if self.sentence.contains(&at) => {
                (self.lowered.get(at - self.first), self.shapes.get(at - self.first))
            }
            _ => ("", ""),
        };
        let [
            (far_left, _),
            (left, left_shape),
            (word, shape),
            (right, right_shape),
            (far_right, _),
        ] = [-2, -1, 0, 1, 2].map(near);
        let mut emit = |parts: &[&str]| {
            self.name.clear();
            parts.iter().for_each(|part| self.name.push_str(part));
            visit(&self.name, VALUE);
        };
        emit(&["bias"]);
        emit(&["form:", self.sentences.words.get(token)]);
        emit(&["word:", word]);
        emit(&["shape:", shape]);
        suffixes(word).take(5).for_each(|suffix| emit(&["suffix:", suffix]));
        prefixes(word).take(4).for_each(|prefix| emit(&["prefix:", prefix]));
        emit(&["word[-2]:", far_left]);
        emit(&["word[-1]:", left]);
        emit(&["word[+1]:", right]);
        emit(&["word[+2]:", far_right]);
        emit(&["words[-1,0]:", left, " ", word]);
        emit(&["words[0,+1]:", word, " ", right]);
        emit(&["shapes[-1,0]:", left_shape, " ", shape]);
        emit(&["shapes[0,+1]:", shape, " ", right_shape]);
        emit(&["suffix[-1]:", suffixes(left).take(3).last().unwrap_or("")]);
        emit(&["suffix[+1]:", suffixes(right).take(3).last().unwrap_or("")]);
    }
}
