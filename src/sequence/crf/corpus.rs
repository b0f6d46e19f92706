//! Training sentences as a sparse linear map from a vector of weights to the scores of states.
//!
//! The vector has a padded row for each tag's transitions, then one for each attribute that is common
//! and has many tags, and then the other attributes' weights, one by one. Each kind has its own list
//! of uses, so that neither loop depends on how many tags an attribute has.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use crate::error::{Result, ensure};
use crate::math::product::add_rows;
use crate::math::simd::vectorized;
use crate::math::vector::{LANES, padded};
use crate::runtime::{Context, reserve_memory};
use crate::sequence::Sequences;
use crate::sequence::text::{Lexicon, Names, Sentences};

/// Which weights may differ from zero. By default, those of the pairs that occur.
#[derive(Clone, Copy, Default)]
pub struct Support {
    /// The least sum of absolute values that a pair must have.
    pub min_frequency: f64,
    pub all_states: bool,
    pub all_transitions: bool,
}

/// Items for each token, with a value each.
struct Uses<T> {
    starts: Vec<usize>,
    items: Vec<T>,
    /// The first value, which most share.
    usual: f64,
    /// Up to the last that differs.
    values: Vec<f64>,
}

impl<T: Copy> Uses<T> {
    fn new() -> Self {
        Self { starts: vec![0], items: Vec::new(), usual: 1.0, values: Vec::new() }
    }

    #[inline]
    fn push(&mut self, item: T, value: f64) {
        if self.items.is_empty() {
            self.usual = value;
        } else if value != self.usual {
            self.values.resize(self.items.len(), self.usual);
            self.values.push(value);
        }
        self.items.push(item);
    }

    /// Ends every token before this one.
    fn reach(&mut self, token: usize) {
        self.starts.resize(token + 1, self.items.len());
    }

    #[inline(always)]
    fn of(&self, tokens: Range<usize>) -> impl Iterator<Item = (T, f64)> + Clone {
        let first = self.starts[tokens.start];
        let items = self.items[first..self.starts[tokens.end]].iter().zip(first..);
        items.map(|(&item, at)| (item, self.values.get(at).copied().unwrap_or(self.usual)))
    }
}

/// Where an attribute's weights are.
#[derive(Clone, Copy)]
enum Place {
    Row(u32),
    /// Counted from the end of the rows.
    Singles(u32),
}

pub struct Corpus {
    pub sequences: Sequences,
    pub n_tags: usize,
    pub width: usize,
    /// For each place in the rows, whether it holds a weight.
    pub is_free: Vec<bool>,
    /// The derivative of the true tags' score by each weight.
    pub observed: Vec<f64>,
    /// The pairs that occur.
    seen: Lexicon,
    support: Support,
    places: Vec<Place>,
    rows: Uses<u32>,
    /// A single weight and its cell among all scores. The cell wraps around, and is only used as an
    /// offset from a nearby one.
    singles: Uses<(u32, u32)>,
}

impl Corpus {
    pub fn new(
        context: &Context,
        mut sentences: Sentences,
        (tags, n_tags): (&[u32], usize),
        support: Support,
    ) -> Result<Self> {
        let (mut names, mut uses, n_tokens) = (Names::default(), Uses::new(), tags.len());
        for start in (0..n_tokens).step_by(1024) {
            context.check()?;
            sentences.visit_features(start..n_tokens.min(start + 1024), |token, name, value| {
                uses.reach(token);
                uses.push(names.number(name) as u32, value);
            });
        }
        uses.reach(n_tokens);
        let (pairs, width) = (sentences.count_pairs(tags, n_tags), padded(n_tags));
        let sequences = std::mem::take(&mut sentences.sequences);
        drop(sentences);

        let mut counts = vec![0; names.count()];
        uses.items.iter().for_each(|&name| counts[name as usize] += 1);
        let amounts = tags.iter().enumerate().flat_map(|(token, &tag)| {
            uses.of(token..token + 1).map(move |it| (it.0 as usize, (tag, it.1.abs() as f32)))
        });
        let mut corpus = Self {
            sequences,
            n_tags,
            width,
            is_free: vec![false; n_tags * width],
            observed: Vec::new(),
            seen: Lexicon::tally(names, n_tags, amounts),
            support,
            places: Vec::with_capacity(counts.len()),
            rows: Uses::new(),
            singles: Uses::new(),
        };
        let single_tags = corpus.lay_out(context, &counts)?;
        corpus.observed = vec![0.0; corpus.is_free.len() + single_tags.0.len()];
        for (at, &count) in pairs.iter().enumerate() {
            let cell = at / n_tags * width + at % n_tags;
            corpus.observed[cell] = count;
            corpus.is_free[cell] =
                (count > 0.0 || support.all_transitions) && count >= support.min_frequency;
        }
        corpus.list_uses(context, &uses, tags, single_tags)?;
        Ok(corpus)
    }

    /// The tags for which an attribute has a weight, in order.
    fn tags_of(&self, name: usize) -> impl Iterator<Item = usize> {
        let Support { min_frequency, all_states, .. } = self.support;
        let has_all = all_states && min_frequency <= 0.0;
        let seen = self.seen.row(name).filter(move |it| !has_all && it.1 >= min_frequency);
        seen.map(|it| it.0).chain(0..if has_all { self.n_tags } else { 0 })
    }

    /// Places the attributes. Returns each single weight's tag, and each attribute's number of tags.
    fn lay_out(&mut self, context: &Context, counts: &[usize]) -> Result<(Vec<u16>, Vec<u16>)> {
        let width = self.width;
        let sizes: Vec<u16> = (0..counts.len()).map(|it| self.tags_of(it).count() as u16).collect();
        // A row is quicker to use than a few singles, but the optimiser pays for its empty places.
        let is_row = |name: usize| {
            let size = usize::from(sizes[name]);
            size * LANES >= width && (size * counts[name] >= 16 * width || 2 * size > width)
        };
        let lengths = (0..counts.len()).map(|it| if is_row(it) { width } else { sizes[it].into() });
        let size = self.is_free.len() + lengths.sum::<usize>();
        ensure!(size <= u32::MAX as usize, Invalid, "{size} weights are too many. Raise min_freq.");
        // The optimiser and the shards keep some forty vectors.
        reserve_memory(320.0 * size as f64, || format!("A CRF with {size} weights"))?;
        let (mut single_tags, mut is_free) = (Vec::new(), std::mem::take(&mut self.is_free));
        for name in 0..counts.len() {
            if name % 4096 == 0 {
                context.check()?;
            }
            let start = is_free.len();
            if is_row(name) {
                self.places.push(Place::Row((start / width) as u32));
                is_free.resize(start + width, false);
                self.tags_of(name).for_each(|tag| is_free[start + tag] = true);
            } else {
                self.places.push(Place::Singles(single_tags.len() as u32));
                single_tags.extend(self.tags_of(name).map(|tag| tag as u16));
            }
        }
        self.is_free = is_free;
        Ok((single_tags, sizes))
    }

    fn list_uses(
        &mut self,
        context: &Context,
        uses: &Uses<u32>,
        tags: &[u32],
        (single_tags, sizes): (Vec<u16>, Vec<u16>),
    ) -> Result<()> {
        for (token, &truth) in tags.iter().enumerate() {
            if token % 1024 == 0 {
                context.check()?;
            }
            for (name, value) in uses.of(token..token + 1).filter(|it| it.1 != 0.0) {
                match self.places[name as usize] {
                    Place::Row(row) => {
                        self.rows.push(row, value);
                        self.observed[row as usize * self.width + truth as usize] += value;
                    }
                    Place::Singles(first) => {
                        for single in first..first + u32::from(sizes[name as usize]) {
                            let tag = usize::from(single_tags[single as usize]);
                            self.singles.push((single, (token * self.width + tag) as u32), value);
                            let own = if tag == truth as usize { value } else { 0.0 };
                            self.observed[self.is_free.len() + single as usize] += own;
                        }
                    }
                }
            }
            self.rows.reach(token + 1);
            self.singles.reach(token + 1);
        }
        Ok(())
    }

    /// The length of the vector of weights.
    pub fn size(&self) -> usize {
        self.observed.len()
    }

    /// Roughly the nanoseconds that a token's scores take.
    pub fn cost(&self) -> usize {
        let uses = self.rows.items.len() * self.width / LANES + self.singles.items.len();
        uses / self.sequences.n_steps()
    }

    /// Adds some tokens' scores to `out`, given the two parts of the weights.
    pub fn multiply(
        &self,
        tokens: Range<usize>,
        (rows, singles): (&[f64], &[f64]),
        out: &mut [f64],
    ) {
        vectorized!(simd => for (token, out) in tokens.clone().zip(out.chunks_exact_mut(self.width)) {
            let terms = self.rows.of(token..token + 1).map(|(row, value)| (row as usize, value));
            add_rows(simd, out, terms, rows);
        });
        let first = (tokens.start * self.width) as u32;
        for ((single, cell), value) in self.singles.of(tokens) {
            out[cell.wrapping_sub(first) as usize] += value * singles[single as usize];
        }
    }

    /// The transpose of [`Self::multiply`], after `power` is applied to each feature's value.
    pub fn accumulate(
        &self,
        tokens: Range<usize>,
        (factors, power): (&[f64], impl Fn(f64) -> f64),
        out: &mut [f64],
    ) {
        let (width, (rows, singles)) = (self.width, out.split_at_mut(self.is_free.len()));
        vectorized!(simd => for (token, factors) in tokens.clone().zip(factors.chunks_exact(width)) {
            for (row, value) in self.rows.of(token..token + 1) {
                let value = f64x8::splat(simd, power(value));
                let sums = rows[row as usize * width..][..width].as_chunks_mut::<LANES>().0;
                for (sums, factors) in sums.iter_mut().zip(factors.as_chunks::<LANES>().0) {
                    let factors = f64x8::from_slice(simd, factors);
                    factors.mul_add(value, f64x8::from_slice(simd, sums)).store_slice(sums);
                }
            }
        });
        let first = (tokens.start * width) as u32;
        for ((single, cell), value) in self.singles.of(tokens) {
            singles[single as usize] += power(value) * factors[cell.wrapping_sub(first) as usize];
        }
    }

    /// The weights of the states that are not zero, and those of all transitions.
    pub fn unpack(&self, x: &[f64]) -> (Lexicon, Vec<f64>) {
        let mut states = Lexicon::default();
        for (name, &place) in self.places.iter().enumerate() {
            let weights = self.tags_of(name).enumerate().map(|(at, tag)| match place {
                Place::Row(row) => (tag, x[row as usize * self.width + tag]),
                Place::Singles(first) => (tag, x[self.is_free.len() + first as usize + at]),
            });
            states.push(self.seen.names().get(name), weights.filter(|it| it.1 != 0.0));
        }
        let rows = x.chunks(self.width).take(self.n_tags);
        (states, rows.flat_map(|row| &row[..self.n_tags]).copied().collect())
    }
}
