//! The linear-chain conditional random field.

mod corpus;
mod objective;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::corpus::Corpus;
pub use self::corpus::Support;
use self::objective::Likelihood;
use super::lattice::{Chain, Lattice, MAX_STATES, Scores, blank_row};
use super::text::{Form, LARGEST_VALUE, Lexicon, Sentences, template};
use crate::error::{Result, ensure};
use crate::loss::Penalty;
use crate::optim::smooth::{Method, Objective, minimise};
use crate::optim::{Limits, Outcome};
use crate::runtime::Context;
use crate::storage::Stored;

#[derive(Clone, Copy)]
pub struct Params {
    pub penalty: Penalty,
    pub support: Support,
    pub limits: Limits,
}

#[derive(Serialize, Deserialize)]
pub struct Weights {
    pub n_tags: usize,
    form: Form,
    /// The version of the features that words are given.
    template: u32,
    /// Those that are not zero.
    pub states: Lexicon,
    /// From each tag, by row, to each.
    #[serde(with = "crate::storage::packed")]
    pub transitions: Vec<f64>,
}

impl Stored for Weights {
    fn validate(&self) -> Result<()> {
        let is_allowed = |weight: f64| weight.abs() <= LARGEST_VALUE;
        let is_consistent = (1..=MAX_STATES).contains(&self.n_tags)
            && self.transitions.len() == self.n_tags * self.n_tags
            && self.transitions.iter().all(|&it| is_allowed(it));
        ensure!(is_consistent, Damaged, "its transitions do not match its tags");
        ensure!(self.template == template::VERSION, Damaged, "its word features are unknown");
        self.states.validate(self.n_tags, is_allowed)
    }
}

pub struct Crf {
    pub weights: Weights,
    chain: Chain,
}

/// Also returns the objective: the negative log likelihood of all sentences, plus the penalty.
pub fn fit(
    context: &Context,
    sentences: Sentences,
    (tags, n_tags): (&[u32], usize),
    params: Params,
) -> Result<(Crf, f64, Outcome)> {
    let form = sentences.check_training(tags, n_tags)?;
    let corpus = Corpus::new(context, sentences, (tags, n_tags), params.support)?;
    let objective = Likelihood::new(&corpus, params.penalty)?;
    let start = (vec![0.0; corpus.size()], None);
    let minimum = minimise(context, &objective, start, Method::Adaptive, params.limits)?;
    let l1_term = params.penalty.l1 * minimum.x.iter().map(|it| it.abs()).sum::<f64>();
    let value = objective.evaluate(context, &minimum.x)?.0 + l1_term;
    let (states, transitions) = corpus.unpack(&minimum.x);
    let weights = Weights { n_tags, form, template: template::VERSION, states, transitions };
    let is_usable = weights.validate().is_ok();
    ensure!(is_usable, Invalid, "The weights grew too large. Rescale the features, or raise c2.");
    Ok((Crf::new(weights), value, minimum.outcome))
}

impl Crf {
    pub fn new(weights: Weights) -> Self {
        let Weights { n_tags, ref transitions, .. } = weights;
        let chain = Chain::new(&vec![0.0; n_tags], |from, to| transitions[from * n_tags + to]);
        Self { weights, chain }
    }

    pub fn with_lattice<T>(
        &self,
        sentences: &Sentences,
        work: impl FnOnce(Lattice) -> Result<T>,
    ) -> Result<T> {
        sentences.require(self.weights.form)?;
        let scores = &Tokens(&self.weights, sentences);
        work(Lattice { chain: &self.chain, sequences: &sentences.sequences, scores })
    }
}

struct Tokens<'a>(&'a Weights, &'a Sentences);

impl Scores for Tokens<'_> {
    fn fill(&self, tokens: Range<usize>, rows: &mut [f64]) {
        let (blank, first) = (blank_row(self.0.n_tags), tokens.start);
        rows.chunks_exact_mut(blank.len()).for_each(|row| row.copy_from_slice(&blank));
        self.1.visit_features(tokens, |token, name, value| {
            if let Some(weights) = self.0.states.find(name) {
                let row = &mut rows[(token - first) * blank.len()..];
                weights.for_each(|(tag, weight)| row[tag] += value * weight);
            }
        });
    }

    fn cost(&self) -> usize {
        30 * self.1.features_per_token()
    }
}
