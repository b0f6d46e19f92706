//! The penalised negative log likelihood of a corpus, for the shared L-BFGS.

use std::ops::Range;
use std::sync::Mutex;

use super::corpus::Corpus;
use crate::error::Result;
use crate::loss::Penalty;
use crate::math::vector::{Aligned, add_scaled, dot, reciprocal};
use crate::optim::smooth::{Detail, Diagonal, Objective};
use crate::runtime::{Context, reserve_memory};
use crate::sequence::lattice::{Chain, Lattice, Plan, Scores, Totals, blank_row};

/// The weights that one task merges.
const BAND: usize = 1 << 13;

struct States<'a> {
    corpus: &'a Corpus,
    blank: Aligned,
    /// A copy, since a row that straddles cache lines takes twice as long to read.
    rows: Aligned,
    singles: &'a [f64],
}

impl Scores for States<'_> {
    fn fill(&self, tokens: Range<usize>, rows: &mut [f64]) {
        rows.chunks_exact_mut(self.blank.len()).for_each(|row| row.copy_from_slice(&self.blank));
        self.corpus.multiply(tokens, (&self.rows, self.singles), rows);
    }

    fn cost(&self) -> usize {
        self.corpus.cost()
    }
}

fn with_lattice<T>(corpus: &Corpus, x: &[f64], work: impl FnOnce(Lattice) -> T) -> T {
    let (rows, singles) = x.split_at(corpus.is_free.len());
    let chain = &Chain::new(&vec![0.0; corpus.n_tags], |from, to| rows[from * corpus.width + to]);
    let blank = blank_row(corpus.n_tags);
    let mut scores = States { corpus, blank, rows: Aligned::zeros(rows.len()), singles };
    scores.rows.copy_from_slice(rows);
    work(Lattice { chain, sequences: &corpus.sequences, scores: &scores })
}

pub struct Likelihood<'a> {
    corpus: &'a Corpus,
    plan: Plan,
    /// Each shard's sums, which are zero between evaluations.
    tallies: Mutex<Vec<Aligned>>,
    l1: Vec<f64>,
    l2: f64,
}

impl<'a> Likelihood<'a> {
    pub fn new(corpus: &'a Corpus, Penalty { l1, l2 }: Penalty) -> Result<Self> {
        let size = corpus.size();
        let plan = with_lattice(corpus, &corpus.observed, |lattice| lattice.plan(size));
        reserve_memory(8.0 * (plan.n_shards() * size) as f64, || "The gradient of the CRF".into())?;
        let tallies = Mutex::new(vec![Aligned::zeros(size); plan.n_shards()]);
        Ok(Self { corpus, plan, tallies, l1: vec![l1; if l1 > 0.0 { size } else { 0 }], l2 })
    }

    /// What `visit` adds up from the marginals, for each weight.
    fn sums(
        &self,
        context: &Context,
        x: &[f64],
        visit: impl Fn(&mut Aligned, Range<usize>, &[f64]) + Sync,
    ) -> Result<(Totals, Vec<f64>)> {
        let mut tallies = self.tallies.lock().expect("a panic ends the fit");
        let totals =
            with_lattice(self.corpus, x, |it| it.smooth(context, &self.plan, &mut tallies, visit))?;
        let (mut sums, cost) = (vec![0.0; x.len()], x.len() * tallies.len());
        let mut parts: Vec<_> = tallies.iter_mut().map(|it| it.chunks_mut(BAND)).collect();
        let bands = sums
            .chunks_mut(BAND)
            .map(|band| (band, parts.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()));
        context.map(bands, cost, |(band, parts)| {
            for part in parts {
                add_scaled(band, 1.0, part);
                part.fill(0.0);
            }
            Ok(())
        })?;
        Ok((totals, sums))
    }

    fn mask(&self, values: &mut [f64]) {
        for (value, &is_free) in values.iter_mut().zip(&self.corpus.is_free) {
            *value = if is_free { *value } else { 0.0 };
        }
    }
}

impl Objective for Likelihood<'_> {
    type Curvature = Diagonal;

    fn evaluate(&self, context: &Context, x: &[f64]) -> Result<(f64, Vec<f64>)> {
        let corpus = self.corpus;
        let (totals, mut gradient) = self.sums(context, x, |sums, tokens, marginals| {
            corpus.accumulate(tokens, (marginals, |value| value), sums);
        })?;
        add_scaled(&mut gradient[..corpus.n_tags * corpus.width], 1.0, &totals.pairs);
        for ((slope, observed), x) in gradient.iter_mut().zip(&corpus.observed).zip(x) {
            *slope += self.l2 * x - observed;
        }
        self.mask(&mut gradient);
        let loss = (totals.log_partition - dot(x, &corpus.observed)).max(0.0);
        Ok((loss + 0.5 * self.l2 * dot(x, x), gradient))
    }

    /// Each feature's variance, as if the tags of different tokens were independent.
    fn curvature(&self, context: &Context, x: &[f64], _: Detail) -> Result<Diagonal> {
        let (corpus, width) = (self.corpus, self.corpus.width);
        let (totals, mut variances) = self.sums(context, x, |sums, tokens, marginals| {
            let variances: Vec<f64> = marginals.iter().map(|p| (p * (1.0 - p)).max(0.0)).collect();
            // The transitions' first row is free to hold each tag's variance.
            variances.chunks_exact(width).for_each(|row| add_scaled(sums, 1.0, row));
            corpus.accumulate(tokens, (&variances, |value| value * value), sums);
        })?;
        let doubt =
            variances[..corpus.n_tags].iter().sum::<f64>() / corpus.sequences.n_steps() as f64;
        for (variance, pairs) in variances[..corpus.n_tags * width].iter_mut().zip(&*totals.pairs) {
            *variance = pairs * (2.0 * doubt).min(1.0);
        }
        // Rare features come together, so each curves more than its own variance suggests.
        let least = 64.0 * self.l2;
        variances.iter_mut().for_each(|it| *it = reciprocal(*it + least));
        self.mask(&mut variances);
        Ok(Diagonal(variances))
    }

    fn curvature_cost(&self, detail: Detail) -> f64 {
        if detail == Detail::Diagonal { 1.0 } else { f64::INFINITY }
    }

    fn l1(&self) -> &[f64] {
        &self.l1
    }

    fn negligible(&self) -> f64 {
        1.0
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::runtime::random;
    use crate::sequence::crf::Support;

    #[test]
    fn the_gradient_equals_numerical_derivatives() {
        let (context, random) = (Context::new(2), &mut random::stream(0, &[]));
        let words = ["a", "Bb", "ccc", "d-4", "é", ""];
        let mut sentence = |length| (0..length).map(|_| words[random.random_range(0..6)]).collect();
        let sentences: Vec<Vec<&str>> = (0..60).map(|it| sentence(it % 7)).collect();
        let tags: Vec<u32> =
            sentences.iter().flatten().map(|_| random.random_range(0..9)).collect();
        let sentences = sentences.into_iter().collect();
        let corpus = Corpus::new(&context, sentences, (&tags, 9), Support::default()).unwrap();
        assert!(9 * 16 < corpus.is_free.len() && corpus.is_free.len() < corpus.size());
        let objective = Likelihood::new(&corpus, Penalty { l1: 0.0, l2: 0.3 }).unwrap();
        let mut draw = || {
            let mut x: Vec<f64> =
                (0..corpus.size()).map(|_| random.random::<f64>() - 0.5).collect();
            objective.mask(&mut x);
            x
        };
        for _ in 0..5 {
            let (x, direction) = (draw(), draw());
            let value = |length: f64| {
                let mut x = x.clone();
                add_scaled(&mut x, length, &direction);
                objective.evaluate(&context, &x).unwrap().0
            };
            let slope = dot(&objective.evaluate(&context, &x).unwrap().1, &direction);
            assert!(((value(1e-5) - value(-1e-5)) / 2e-5 - slope).abs() < 1e-5);
        }
    }
}
