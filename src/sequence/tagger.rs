//! A hidden Markov model of tagged words, learnt by counting.
//!
//! A word's tags are smoothed towards those of the same word in any case, and these towards the tags
//! of rare words with its shape and ending (after Brants 2000). Bayes' rule turns that into an
//! emission score, up to a constant for each word.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::lattice::{Chain, Lattice, MAX_STATES, Scores};
use super::text::template::{suffixes, write_lowered, write_shape};
use super::text::{Form, Lexicon, Names, Sentences};
use crate::error::{Result, ensure};
use crate::math::elementary::ln;
use crate::math::simd::vectorized;
use crate::math::vector::{padded, scale};
use crate::runtime::Context;
use crate::storage::Stored;

/// A word seen no more often than this shows what unknown words are like.
const RARE: f64 = 50.0;

#[derive(Clone, Copy)]
pub struct Params {
    /// Added to each count of a start or a transition.
    pub alpha: f64,
    pub max_suffix: usize,
}

/// How many observations the next coarser estimate counts for.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Smoothing {
    words: f64,
    lowered: f64,
    endings: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Counts {
    /// The probability of each tag: anywhere, at the start, and by row after each tag.
    shares: Vec<f64>,
    pub start: Vec<f64>,
    pub transitions: Vec<f64>,
    words: Lexicon,
    lowered: Lexicon,
    /// Keyed as in [`visit_endings`].
    endings: Lexicon,
    max_suffix: usize,
    smoothing: Smoothing,
}

impl Stored for Counts {
    fn validate(&self) -> Result<()> {
        let (n_tags, Smoothing { words, lowered, endings }) = (self.shares.len(), self.smoothing);
        let is_positive = |it: f64| (1e-200..1e50).contains(&it);
        let numbers =
            [&self.shares[..], &self.start, &self.transitions, &[words, lowered, endings]];
        let is_consistent = (1..=MAX_STATES).contains(&n_tags)
            && (self.start.len(), self.transitions.len()) == (n_tags, n_tags * n_tags)
            && numbers.into_iter().flatten().all(|&it| is_positive(it));
        ensure!(is_consistent, Damaged, "its probabilities do not match its tags");
        let lexicons = [&self.words, &self.lowered, &self.endings];
        lexicons.into_iter().try_for_each(|it| it.validate(n_tags, is_positive))
    }
}

/// Calls `visit` on a word's shape, and then on that with ever longer suffixes, while it says so.
fn visit_endings(
    (word, lowered): (&str, &str),
    max_suffix: usize,
    key: &mut String,
    mut visit: impl FnMut(&str) -> bool,
) {
    key.clear();
    write_shape(word, key);
    key.push(' ');
    let stem = key.len();
    for suffix in [""].into_iter().chain(suffixes(lowered).take(max_suffix)) {
        key.truncate(stem);
        key.push_str(suffix);
        if !visit(key) {
            return;
        }
    }
}

fn smoothed(counts: &[f64], n_tags: usize, alpha: f64) -> Vec<f64> {
    let rows = counts.chunks(n_tags).flat_map(|row| {
        let total = row.iter().sum::<f64>() + alpha * n_tags as f64;
        row.iter().map(move |count| (count + alpha) / total)
    });
    rows.collect()
}

pub fn fit(
    context: &Context,
    sentences: &Sentences,
    (tags, n_tags): (&[u32], usize),
    Params { alpha, max_suffix }: Params,
) -> Result<HmmTagger> {
    sentences.require(Form::Word)?;
    sentences.check_training(tags, n_tags)?;
    let (mut names, mut seen) = (Names::default(), Vec::with_capacity(tags.len()));
    let (mut shares, mut start) = (vec![0.0; n_tags], vec![0.0; n_tags]);
    for (token, &tag) in tags.iter().enumerate() {
        if token % 4096 == 0 {
            context.check()?;
        }
        seen.push((names.number(sentences.words.get(token)), (tag, 1.0)));
        shares[tag as usize] += 1.0;
    }
    let words = Lexicon::tally(names, n_tags, seen.into_iter());
    for tokens in sentences.sequences.iter().filter(|it| !it.is_empty()) {
        start[tags[tokens.start] as usize] += 1.0;
    }

    let [mut lowered, mut endings] = [(); 2].map(|()| (Names::default(), Vec::new()));
    let (mut small, mut key) = (String::new(), String::new());
    for number in 0..words.count() {
        context.check()?;
        let (word, row) = (words.names().get(number), words.row(number));
        let total: f64 = row.clone().map(|it| it.1).sum();
        small.clear();
        write_lowered(word, &mut small);
        let name = lowered.0.number(&small);
        lowered.1.extend(row.clone().map(|(tag, count)| (name, (tag as u32, count as f32))));
        if total <= RARE {
            // Each word has one vote, since an unknown word is a new word, not a new token.
            visit_endings((word, &small), max_suffix, &mut key, |key| {
                let name = endings.0.number(key);
                let votes = row.clone().map(|(tag, count)| (tag as u32, (count / total) as f32));
                endings.1.extend(votes.map(|vote| (name, vote)));
                true
            });
        }
    }
    let [lowered, endings] =
        [lowered, endings].map(|(names, seen)| Lexicon::tally(names, n_tags, seen.into_iter()));
    Ok(HmmTagger::new(Counts {
        shares: smoothed(&shares, n_tags, alpha),
        start: smoothed(&start, n_tags, alpha),
        transitions: smoothed(&sentences.count_pairs(tags, n_tags), n_tags, alpha),
        words,
        lowered,
        endings,
        max_suffix,
        smoothing: Smoothing { words: 0.5, lowered: 2.0, endings: 3.0 },
    }))
}

pub struct HmmTagger {
    pub counts: Counts,
    chain: Chain,
}

impl HmmTagger {
    pub fn new(counts: Counts) -> Self {
        Self { chain: Chain::from_probabilities(&counts.start, &counts.transitions), counts }
    }

    pub fn with_lattice<T>(
        &self,
        sentences: &Sentences,
        work: impl FnOnce(Lattice) -> Result<T>,
    ) -> Result<T> {
        sentences.require(Form::Word)?;
        let scores = &Words(&self.counts, sentences);
        work(Lattice { chain: &self.chain, sequences: &sentences.sequences, scores })
    }
}

/// Moves probabilities towards counts, if there are any, against which they count for `weight`.
fn refine(probabilities: &mut [f64], weight: f64, lexicon: &Lexicon, name: &str) -> bool {
    let Some(counts) = lexicon.find(name) else { return false };
    let unit = 1.0 / (weight + counts.clone().map(|it| it.1).sum::<f64>());
    scale(probabilities, weight * unit);
    counts.for_each(|(tag, count)| probabilities[tag] += count * unit);
    true
}

struct Words<'a>(&'a Counts, &'a Sentences);

impl Scores for Words<'_> {
    fn fill(&self, tokens: Range<usize>, rows: &mut [f64]) {
        let Counts { shares, words, lowered, endings, max_suffix, smoothing, .. } = self.0;
        let (mut small, mut key) = (String::new(), String::new());
        for (token, row) in tokens.zip(rows.chunks_exact_mut(padded(shares.len()))) {
            let (word, (row, padding)) = (self.1.words.get(token), row.split_at_mut(shares.len()));
            small.clear();
            write_lowered(word, &mut small);
            row.copy_from_slice(shares);
            visit_endings((word, &small), *max_suffix, &mut key, |key| {
                refine(row, smoothing.endings, endings, key)
            });
            refine(row, smoothing.lowered, lowered, &small);
            refine(row, smoothing.words, words, word);
            vectorized!(_ => for (it, share) in row.iter_mut().zip(shares) {
                *it = ln(*it / share);
            });
            padding.fill(f64::NEG_INFINITY);
        }
    }

    fn cost(&self) -> usize {
        200 + self.0.shares.len()
    }
}
